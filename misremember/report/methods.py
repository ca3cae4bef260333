"""How a run was made: its methods, its cost, and where its design differs from another's."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from misremember.agents import agent_of
from misremember.analysis.wording import spelt
from misremember.core.escape import counted
from misremember.core.steps import Exchange, Reading
from misremember.core.trial import Trial
from misremember.models.prices import Price, price_of
from misremember.models.providers import parse_model, reply_cap
from misremember.protocols.base import block_size
from misremember.protocols.outcomes import Run, Spend
from misremember.results.summary import agent_spends

_UNKNOWN = "not stated"


def models(run: Run) -> str:
    return ", ".join(dict.fromkeys(agent_of(trial).name for trial in run.trials))


def methods(run: Run) -> str:
    versions = chain(*(used.items() for used in run.versions))
    packages = sorted({f"{name} {number}" for name, number in versions})
    software = [f"Software: {', '.join(packages)}."] if packages else []
    return " ".join([*_design_said(run), *_measurement_said(run), *software])


def _design_said(run: Run) -> Iterator[str]:
    trials = run.trials
    scenarios = list(dict.fromkeys(trial.scenario for trial in trials))
    replicates = max((trial.replicate for trial in trials), default=0)
    yield (
        f"We played {counted(len(trials), 'trial')} of the {run.study.protocol} protocol: "
        f"{counted(len(run.by_arm()), 'arm')}, {counted(replicates, 'replicate')} and "
        f"{counted(len(scenarios), 'scenario')} ({', '.join(scenarios)})."
    )
    levels = _levels(trials)
    balanced = [name for name in run.study.balanced if len(levels.get(name, ())) > 1]
    if varied := [name for name, found in levels.items() if found[1:] and name not in balanced]:
        yield f"We varied {' and '.join(f'{k} ({_listed(levels[k])})' for k in varied)}."
    if balanced:
        partly = ", in an incomplete block" if replicates % block_size(balanced) else ""
        yield f"Replicates alternated {' and '.join(balanced)}{partly}."
    if fixed := [f"{name} = {found[0]}" for name, found in levels.items() if len(found) == 1]:
        yield f"The fixed factors were {'; '.join(fixed)}."


def _measurement_said(run: Run) -> Iterator[str]:
    trials = run.trials
    spends = agent_spends(run)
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
    if any(len(group) > 1 for group in run.by_arm().values()):
        yield (
            "The unit is the trial, and from eight scenarios up the scenario. Intervals are "
            "Clopper-Pearson's at an effective sample size. Differences are paired by scenario and "
            "replicate, tested by the more cautious of the sign-flip and paired t tests, and "
            "Holm-corrected within each measure."
        )


def _listed(items: Sequence[str]) -> str:
    return ", ".join(items)


def _sampling(run: Run) -> list[str]:
    sent = {setting for spend in agent_spends(run) for setting in spend.sampling}
    return sorted(sent) or ["the provider's defaults"]


def _caps(trials: Sequence[Trial]) -> list[str]:
    caps = set()
    for trial in trials:
        agent = agent_of(trial)
        if not (agent.model and agent.shows_requests):
            continue
        for step in trial.questions:
            if isinstance(step, Exchange) and step.instruction:
                caps.add(f"{reply_cap(agent.model, neutral=True)} tokens a neutral turn")
            elif not isinstance(step, Reading):
                caps.add(f"{reply_cap(agent.model, neutral=False)} tokens a reply")
    return sorted(caps)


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
    trials = run.trials
    caps = _caps(trials)
    aspects: dict[str, list[Any]] = {
        "protocol": [run.study.protocol],
        "judge": [run.judge],
        "facts": [trial.fact.statement for trial in trials],
        "probe turns": [step.turn for trial in trials for step in trial.probes],
        "the wording of the questions": [step.prompt for t in trials for step in t.questions],
        "the wording of the persona": [
            t.persona if agent_of(t).shows_requests else "" for t in trials
        ],
        "sampling": _sampling(run) if caps else [_UNKNOWN],
        "reply caps": caps or [_UNKNOWN],
        **_levels(trials),
        "layout": [trial.agent.layout for trial in trials],  # a study need not name it
    }
    aspects.pop("model", None)
    return {key: ", ".join(map(str, sorted(set(values)))) for key, values in aspects.items()}


def cost_rows(run: Run) -> list[list[str]]:
    prices = {name: Price(**price) for name, price in run.study.prices.items()}
    totals: defaultdict[tuple[str, str, Price | None], Spend] = defaultdict(Spend)
    for result in run.results:
        agent = agent_of(result.trial)
        for caller, spend in result.spend.items():
            role, _, judge = caller.partition(":")
            model = parse_model(judge.split()[0]) if judge else agent.model
            price = price_of(model, prices) if model else None
            totals[role, model.column if model else agent.name, price].add(spend)
    rows = []
    for (role, name, price), total in totals.items():
        at_least = "at least " if total.unreported else ""
        row = [role, name, f"{total.calls:,}", f"{total.shared:,}"]
        for kind in ("input", "cached", "output"):
            row.append(
                f"{at_least}{total.usage[kind]:,}" if kind in total.usage else "not reported"
            )
        if price and (price.input or price.output):
            row.append(f"{at_least}{price.of(total.usage):,.2f}")
        else:
            row.append("no price given")
        rows.append(row)
    return rows
