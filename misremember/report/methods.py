"""How a run was made: its methods, its cost, and where its design differs from another's."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from misremember.analysis.wording import spelt
from misremember.journal.trial_journal import AGENT
from misremember.models.base import ModelSpec
from misremember.models.prices import Price, price_of
from misremember.protocols.base import block_size
from misremember.results.pilot_folder import RECORDED
from misremember.results.rows import Run, TrialResult
from misremember.steps import Trial

_UNKNOWN = "not stated"


def models(run: Run) -> str:
    return ", ".join(dict.fromkeys(result.trial.model.column for result in run.results))


def methods(run: Run, versions: Sequence[dict[str, str]]) -> str:
    packages = sorted({f"{name} {number}" for used in versions for name, number in used.items()})
    software = [f"Software: {', '.join(packages)}."] if packages else []
    return " ".join([*_design_said(run), *_measurement_said(run), *software])


def _design_said(run: Run) -> Iterator[str]:
    trials = [result.trial for result in run.results]
    scenarios = list(dict.fromkeys(trial.scenario for trial in trials))
    replicates = max((trial.replicate for trial in trials), default=0)
    yield (
        f"We played {_count(len(trials), 'trial')} of the {run.study['protocol']} protocol: "
        f"{_count(len(run.by_condition()), 'arm')}, {_count(replicates, 'replicate')} and "
        f"{_count(len(scenarios), 'scenario')} ({', '.join(scenarios)})."
    )
    levels = _levels(trials)
    balanced = [name for name in run.study.get("balanced", []) if len(levels.get(name, ())) > 1]
    if varied := [name for name, found in levels.items() if found[1:] and name not in balanced]:
        yield f"We varied {' and '.join(f'{k} ({_listed(levels[k])})' for k in varied)}."
    if balanced:
        partly = ", in an incomplete block" * bool(replicates % block_size(balanced))
        yield f"Replicates alternated {' and '.join(balanced)}{partly}."
    if fixed := [f"{name} = {found[0]}" for name, found in levels.items() if len(found) == 1]:
        yield f"The fixed factors were {'; '.join(fixed)}."


def _measurement_said(run: Run) -> Iterator[str]:
    trials = [result.trial for result in run.results]
    spends = [result.spend[AGENT] for result in run.results if AGENT in result.spend]
    if served := sorted({name for spend in spends for name in spend.served if name}):
        yield f"Replies were served by {_listed(served)}."
    if any(trial.probes for trial in trials):
        if caps := _caps(trials):
            yield f"Sampling was at {_listed(_sampling(run))}, with at most {_listed(caps)}."
        yield f"The judge was {run.judge}; unscored, empty and refused answers were left out."
    if any(result.beliefs for result in run.results):
        yield (
            "The probability of each whole value after a fixed opening was read from the model, "
            "with no sampling and no judge."
        )
    if any(len(group) > 1 for group in run.by_condition().values()):
        yield (
            "The unit is the trial, and from eight scenarios up the scenario. Intervals are "
            "Clopper-Pearson's at an effective sample size. Differences are paired by scenario and "
            "replicate, tested by the more cautious of the sign-flip and paired t tests, and "
            "Holm-corrected within each measure."
        )


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _listed(items: Sequence[str]) -> str:
    return ", ".join(items)


def _sampling(run: Run) -> list[str]:
    sent = {s for r in run.results if AGENT in r.spend for s in r.spend[AGENT].sampling}
    return sorted(sent) or ["the provider's defaults"]


def _caps(trials: Sequence[Trial]) -> list[str]:
    return sorted(
        {
            f"{trial.model.reply_cap(neutral=bool(ask.instruction))} tokens a "
            + ("neutral turn" if ask.instruction else "reply")
            for trial in trials
            if trial.model.provider != RECORDED
            for ask in trial.asks
            if not ask.opening
        }
    )


def _levels(trials: Sequence[Trial]) -> dict[str, list[str]]:
    levels: dict[str, dict[str, None]] = {}
    for trial in trials:
        for name, level in trial.factors.items():
            if level is not None:
                levels.setdefault(name, {})[spelt(level)] = None
    return {name: list(found) for name, found in levels.items()}


def design_differences(runs: Sequence[Run]) -> Iterator[str]:
    """All but the model's name, which is what a comparison is usually about."""
    designs = [_design(run) for run in runs]
    for key in dict.fromkeys(key for design in designs for key in design):
        values = [design.get(key, _UNKNOWN) for design in designs]
        if len(set(values)) > 1:
            sides = (f"run {number}: {value}" for number, value in enumerate(values, 1))
            yield f"{key} ({'; '.join(sides)})" if max(map(len, values)) < 80 else key


def _design(run: Run) -> dict[str, str]:
    trials = [result.trial for result in run.results]
    caps = _caps(trials)
    aspects: dict[str, list[Any]] = {
        "protocol": [run.study["protocol"]],
        "judge": [run.judge],
        "facts": [trial.fact.statement for trial in trials],
        "probe turns": [ask.turn for trial in trials for ask in trial.probes],
        "the wording of the questions": [ask.prompt for trial in trials for ask in trial.asks],
        "the wording of the persona": [
            t.persona if t.model.provider != RECORDED else "" for t in trials
        ],
        "sampling": _sampling(run) if caps else [_UNKNOWN],
        "reply caps": caps or [_UNKNOWN],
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
