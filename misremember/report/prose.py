"""The page's sentences: the finding, the methods, the cost, and where designs differ."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from misremember.analysis.measures import HEADLINES
from misremember.analysis.tables import Analysis
from misremember.analysis.wording import DISCRIMINATION, spelt
from misremember.journal.trial_journal import AGENT
from misremember.models.base import ModelSpec
from misremember.models.prices import Price, price_of
from misremember.results.rows import Run, TrialResult
from misremember.steps import Trial

_MOST_NAMED = 3


def finding(run: Run, analysis: Analysis) -> str:
    """The largest detected difference, with how many were tested; else the rates as they are."""
    contrasts, estimates = analysis.contrasts, analysis.estimates
    tested = contrasts[
        contrasts["measure"].isin([*HEADLINES, DISCRIMINATION]) & (contrasts["pairs"] > 1)
    ]
    # Against a control with nothing planted, a difference says only that the plant was read.
    chosen = tested[(tested["factor"] != "event") | (tested["measure"] == DISCRIMINATION)]
    chosen = tested if chosen.empty else chosen
    detected: list[Any] = list(chosen[chosen["detected"].astype(bool)].itertuples())
    if detected:
        largest = max(detected, key=lambda row: abs(row.difference))
        among = f"{len(detected)} detected in {len(chosen)} comparisons"
        return f"{largest.sentence} It is the largest of {among}."
    measure = next((name for name in HEADLINES if name in set(estimates["measure"])), None)
    if measure is None:
        return f"{run.name} has no finished trial with a scored answer, so there is no finding."
    rows: list[Any] = list(estimates[estimates["measure"] == measure].itertuples())
    if len(rows) <= _MOST_NAMED:
        rates = " and ".join(f"{row.estimate:.1%} in {row.arm}" for row in rows)
    else:
        values = [row.estimate for row in rows]
        rates = f"{min(values):.1%} to {max(values):.1%} across {len(rows)} arms"
    name = "Adoption of the new value alone" if measure == HEADLINES[0] else measure.capitalize()
    none = f", with no detectable difference in {len(chosen)} comparisons" * (not chosen.empty)
    return f"{name} was {rates}{none}."


def sample_size(run: Run) -> str:
    sizes = sorted({len(group) for group in run.by_condition().values()}) or [0]
    each = str(sizes[0]) if len(sizes) == 1 else f"{sizes[0]} to {sizes[-1]}"
    scored = sum(len(result.scored) for result in run.results)
    return f"n = {each} for each arm; trials in all: {len(run.results)}; scored answers: {scored}."


def methods(run: Run, versions: Sequence[dict[str, str]]) -> str:
    trials = [result.trial for result in run.results]
    levels = _levels(trials)
    balanced = run.study.get("balanced", [])
    varied = [
        f"{k} ({', '.join(v)})" for k, v in levels.items() if len(v) > 1 and k not in balanced
    ]
    fixed = [f"{name} {found[0]}" for name, found in levels.items() if len(found) == 1]
    scenarios = list(dict.fromkeys(trial.scenario for trial in trials))
    agents = [result.spend[AGENT] for result in run.results if AGENT in result.spend]
    served = sorted({name for spend in agents for name in spend.served if name})
    sampling = sorted({setting for spend in agents for setting in spend.sampling})
    packages = sorted({f"{name} {number}" for used in versions for name, number in used.items()})
    sentences = [
        f"The {run.study['protocol']} protocol was played. Trials {len(trials)}, arms "
        f"{len(run.by_condition())}, replicates {max((t.replicate for t in trials), default=0)}, "
        f"scenarios {len(scenarios)} ({', '.join(scenarios)}).",
        varied and f"Varied: {'; '.join(varied)}.",
        fixed and f"Fixed: {'; '.join(fixed)}.",
        balanced and f"Counterbalanced over replicates: {' and '.join(balanced)}.",
        served and f"Replies were served by {', '.join(served)}.",
        served and f"Sampling settings sent: {', '.join(sampling) or 'none'}.",
        f"The judge was {run.judge}; unscored, empty and refused answers were left out.",
        "The unit is the trial, and from eight scenarios up the scenario. Intervals are "
        "Clopper-Pearson's at an effective sample size. Differences are paired by scenario and "
        "replicate, tested by the more cautious of the sign-flip and paired t tests, and "
        "Holm-corrected within each measure.",
        packages and f"Software: {', '.join(packages)}.",
    ]
    return " ".join(sentence for sentence in sentences if isinstance(sentence, str))


def _levels(trials: Sequence[Trial]) -> dict[str, list[str]]:
    levels: dict[str, dict[str, None]] = {}
    for trial in trials:
        for name, level in trial.factors.items():
            if level is not None:
                levels.setdefault(name, {})[spelt(level)] = None
    return {name: list(found) for name, found in levels.items()}


def design_differences(runs: Sequence[Run]) -> Iterator[str]:
    """All but the model, which is what a comparison is usually about."""
    designs = [_design(run) for run in runs]
    for key in dict.fromkeys(key for design in designs for key in design):
        values = [design.get(key, "not stated") for design in designs]
        if len(set(values)) > 1:
            sides = (f"{run.name}: {value}" for run, value in zip(runs, values, strict=True))
            yield f"{key} ({'; '.join(sides)})" if max(map(len, values)) < 80 else key


def _design(run: Run) -> dict[str, str]:
    trials = [result.trial for result in run.results]
    aspects: dict[str, list[Any]] = {
        "protocol": [run.study["protocol"]],
        "judge": [run.judge],
        "facts": [trial.fact.statement for trial in trials],
        "probe turns": [ask.turn for trial in trials for ask in trial.probes],
        "the wording of the questions": [ask.prompt for trial in trials for ask in trial.asks],
        "the wording of the persona": [
            t.persona if t.model.provider != "recorded" else "" for t in trials
        ],
        **{name: levels for name, levels in _levels(trials).items() if name != "model"},
    }
    return {key: ", ".join(map(str, sorted(set(values)))) for key, values in aspects.items()}


def cost_rows(run: Run) -> list[list[str]]:
    prices = {name: Price(**price) for name, price in run.study.get("prices", {}).items()}
    totals: dict[tuple[str, str], Counter[str]] = {}
    rates: dict[tuple[str, str], Price | None] = {}
    for result in run.results:
        for by, spend in result.spend.items():
            role, spec = _caller(by, result)
            total = totals.setdefault((role, spec.column), Counter())
            total.update(
                spend.usage, calls=spend.calls, shared=spend.shared, unreported=spend.unreported
            )
            rates[role, spec.column] = price_of(spec, prices)
    rows = []
    for caller, total in totals.items():
        price, partial = rates[caller], "at least " * bool(total["unreported"])
        tokens = [
            f"{partial}{total[k]:,}" if k in total else "not reported"
            for k in ("input", "cached", "output")
        ]
        cost = (
            f"{partial}{price.of(total):,.2f}"
            if price and (price.input or price.output)
            else "no price given"
        )
        rows.append([*caller, f"{total['calls']:,}", f"{total['shared']:,}", *tokens, cost])
    return rows


def _caller(by: str, result: TrialResult) -> tuple[str, ModelSpec]:
    role, _, judge = by.partition(":")
    return role, ModelSpec.parse(judge.split()[0]) if judge else result.trial.model
