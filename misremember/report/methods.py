"""How a run was made, how runs differ in that, and what it cost."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from misremember.agents import agent_of
from misremember.core.escape import counted, listed
from misremember.core.steps import Exchange, Reading
from misremember.core.trial import StudyRecord, Trial
from misremember.models.prices import Price
from misremember.models.providers import reply_cap, same_model
from misremember.protocols.arm_names import level_words, phrases_for
from misremember.protocols.base import is_counterbalanced
from misremember.protocols.outcomes import Run, Spend
from misremember.results.summary import agent_spends

_UNKNOWN = "not stated"
_BALANCED = {"order": "which record came first", "swap": "which value was the seeded one"}


def sample_size(run: Run) -> str:
    finished = [result for result in run.results if result.finished]
    counts = {
        "scored answer": sum(a.verdict is not None for r in finished for a in r.answers),
        "exact reading": sum(len(result.beliefs) for result in finished),
        "consequence": sum(bool(one.outcome) for r in finished for one in r.conclusions),
        "action": sum(bool(act.outcome) for result in finished for act in result.acts),
    }
    parts = [counted(count, name) for name, count in counts.items() if count]
    said = f"{len(finished):,} of {counted(run.planned, 'trial')} finished"
    return f"{said}, with {listed(parts)}." if parts else f"{said}."


def models(run: Run) -> str:
    return ", ".join(dict.fromkeys(agent_of(trial).name for trial in run.trials))


def methods(run: Run, *, has_differences: bool) -> str:
    versions = chain(*(used.items() for used in run.versions))
    packages = sorted({f"{name} {number}" for name, number in versions})
    software = [f"Software: {', '.join(packages)}."] if packages else []
    said = [sample_size(run), *_design_said(run), *_measurement_said(run)]
    if any(len(group) > 1 for group in run.by_arm().values()):
        said += _statistics_said(run, has_differences)
    return " ".join(said + software)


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
    for name, found in levels.items():
        if found[1:] and name not in balanced:
            yield f"We compared {listed(found)}."
    if balanced:
        partly = "" if is_counterbalanced(trials, balanced) else ", in an incomplete block"
        yield f"Trials alternated {listed(_BALANCED[name] for name in balanced)}{partly}."
    if fixed := [found[0] for found in levels.values() if len(found) == 1]:
        yield f"The fixed settings were {'; '.join(fixed)}."


def _measurement_said(run: Run) -> Iterator[str]:
    trials = run.trials
    spends = agent_spends(run)
    if served := sorted({name for spend in spends for name in spend.served if name}):
        yield f"Replies were served by {listed(served)}."
    if any(trial.probes for trial in trials):
        if caps := _caps(trials):
            yield f"Sampling was at {listed(_sampling(run))}, with at most {listed(caps)}."
        yield (
            f"The judge was {run.judge.replace('=', ' ')}; unscored, empty and refused answers "
            "were left out."
        )
    if any(result.beliefs for result in run.results):
        yield (
            "The probability of each whole value after a fixed opening was read from the model, "
            "with no sampling and no judge."
        )


def _statistics_said(run: Run, has_differences: bool) -> Iterator[str]:
    yield f"The unit is the {run.study.unit}."
    yield "An arm's interval is Clopper-Pearson's at an effective sample size."
    if has_differences:
        yield (
            "Differences are paired by scenario and replicate. Their intervals and p come from a "
            "t statistic with pseudo-observations at the two extremes, adapted from Agresti and "
            "Min (2005) and Bonett and Price (2012). All but a primary comparison are "
            "Holm-corrected within each measure."
        )


def _sampling(run: Run) -> list[str]:
    sent = {setting for spend in agent_spends(run) for setting in spend.sampling}
    models = filter(None, (trial.agent.model for trial in run.trials))
    asked = {setting.replace("=", " ") for model in models for setting in model.settings}
    return [*(sorted(sent) or ["the provider's defaults"]), *sorted(asked)]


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
    phrases = phrases_for(trials)
    for trial in trials:
        for name, level in trial.factors.items():
            if level is not None:
                levels.setdefault(name, {})[level_words(name, level, phrases)] = None
    return {name: list(found) for name, found in levels.items()}


def design_differences(runs: Sequence[Run]) -> Iterator[str]:
    """All but the name of the model or the agent, which is what a comparison is usually about."""
    designs = [_design(run) for run in runs]
    for key in dict.fromkeys(key for design in designs for key in design):
        values = [design.get(key, _UNKNOWN) for design in designs]
        if len(set(values)) > 1:
            sides = (f"run {number}: {value}" for number, value in enumerate(values, 1))
            key = "tagging" if key == "view" else key.replace("_", " ")
            yield f"{key} ({'; '.join(sides)})" if max(map(len, values)) < 80 else key


def _design(run: Run) -> dict[str, str]:
    trials = run.trials
    caps = _caps(trials)
    personas = [trial.persona if agent_of(trial).shows_requests else "" for trial in trials]
    aspects: dict[str, list[Any]] = {
        "protocol": [run.study.protocol],
        "judge": [run.judge],
        "facts": [trial.fact.statement for trial in trials],
        "probe turns": [step.turn for trial in trials for step in trial.probes],
        "the wording of the questions": [step.prompt for t in trials for step in t.questions],
        "the wording of the persona": personas,
        "sampling": _sampling(run) if caps else [_UNKNOWN],
        "reply caps": caps or [_UNKNOWN],
        **_levels(trials),
        "layout": [level_words("layout", t.our_agent.layout) for t in trials if t.agent.model]
        or [_UNKNOWN],
    }
    aspects.pop("model", None)
    aspects.pop("agent", None)
    return {key: ", ".join(map(str, sorted(set(values)))) for key, values in aspects.items()}


def cost_rows(run: Run) -> list[list[str]]:
    totals: defaultdict[tuple[str, str, str], Spend] = defaultdict(Spend)
    for result in run.played:
        agent = agent_of(result.trial)
        for caller, spend in result.spend.items():
            role, _, judge = caller.partition(":")
            label = judge.split()[0] if judge else str(agent.model and agent.model.label)
            totals[role, judge or agent.name, label].add(spend)
    rows = []
    for (role, name, label), total in totals.items():
        at_least = "at least " if total.unreported else ""
        row = [role, name, f"{total.calls:,}", f"{total.shared:,}"]
        for kind in ("input", "cached", "output"):
            row.append(
                f"{at_least}{total.usage[kind]:,}" if kind in total.usage else "not reported"
            )
        rows.append([*row, _cost(run.study, name, label, total, at_least)])
    return rows


def _cost(study: StudyRecord, name: str, label: str, total: Spend, at_least: str) -> str:
    if stated := study.prices.get(name) or study.prices.get(label):
        return f"{at_least}{Price(**stated).of(total.usage):,.2f}"
    if name not in study.list_prices:
        return "no price given"
    if not all(same_model(label, served) for served in total.served if served):
        return "not known, since another model answered"
    cost = Price(**study.list_prices[name]).of(total.usage)
    return f"{at_least}{cost:,.2f} US dollars, by {study.price_list}"
