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
    """As in "64 of 64 trials finished, with 256 scored answers."."""
    finished = [result for result in run.results if result.finished]
    counts = {"scored answer": 0, "exact reading": 0, "consequence": 0, "action": 0}
    for result in finished:
        counts["scored answer"] += len([answer for answer in result.answers if answer.verdict])
        counts["exact reading"] += len(result.beliefs)
        counts["consequence"] += len([reply for reply in result.conclusions if reply.outcome])
        counts["action"] += len([act for act in result.acts if act.outcome])
    parts = [counted(count, name) for name, count in counts.items() if count]
    text = f"{len(finished):,} of {counted(run.planned, 'trial')} finished"
    return f"{text}, with {listed(parts)}." if parts else f"{text}."


def models(run: Run) -> str:
    return ", ".join(dict.fromkeys(agent_of(trial).name for trial in run.trials))


def methods(run: Run, *, has_differences: bool) -> str:
    """The paragraph under "Methods"."""
    sentences = [sample_size(run), *_design_sentences(run), *_measurement_sentences(run)]
    if any(len(group) > 1 for group in run.by_arm().values()):
        sentences += _statistics_sentences(run, has_differences)
    packages = set()
    for versions in run.versions:
        for name, version in versions.items():
            packages.add(f"{name} {version}")
    if packages:
        sentences.append(f"Software: {', '.join(sorted(packages))}.")
    return " ".join(sentences)


def _design_sentences(run: Run) -> Iterator[str]:
    trials = run.trials
    scenarios = list(dict.fromkeys(trial.scenario for trial in trials))
    replicates = max((trial.replicate for trial in trials), default=0)
    yield (
        f"We played {counted(len(trials), 'trial')} of the {run.study.protocol} protocol: "
        f"{counted(len(run.by_arm()), 'arm')}, {counted(replicates, 'replicate')} and "
        f"{counted(len(scenarios), 'scenario')} ({', '.join(scenarios)})."
    )
    by_factor = _levels_by_factor(trials)
    balanced = [name for name in run.study.balanced if len(by_factor.get(name, ())) > 1]
    for name, levels in by_factor.items():
        if len(levels) > 1 and name not in balanced:
            yield f"We compared {listed(levels)}."
    if balanced:
        partly = "" if is_counterbalanced(trials, balanced) else ", in an incomplete block"
        yield f"Trials alternated {listed(_BALANCED[name] for name in balanced)}{partly}."
    fixed = [levels[0] for levels in by_factor.values() if len(levels) == 1]
    if fixed:
        yield f"The fixed settings were {'; '.join(fixed)}."


def _measurement_sentences(run: Run) -> Iterator[str]:
    trials = run.trials
    served: set[str] = set()
    for spend in agent_spends(run):
        served |= spend.served
    served.discard("")
    if served:
        yield f"Replies were served by {listed(sorted(served))}."
    if any(trial.probes for trial in trials):
        if caps := _reply_caps(trials):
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


def _statistics_sentences(run: Run, has_differences: bool) -> Iterator[str]:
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
    """The sampling settings that were sent, and then the models' own settings."""
    sent: set[str] = set()
    for spend in agent_spends(run):
        sent |= spend.sampling
    model_settings = set()
    for trial in run.trials:
        if model := trial.agent.model:
            for setting in model.settings:
                model_settings.add(setting.replace("=", " "))
    sampling = sorted(sent) or ["the provider's defaults"]
    return sampling + sorted(model_settings)


def _reply_caps(trials: Sequence[Trial]) -> list[str]:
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


def _levels_by_factor(trials: Sequence[Trial]) -> dict[str, list[str]]:
    """Each factor's levels in words, in the order in which they first appear."""
    by_factor: dict[str, list[str]] = {}
    phrases = phrases_for(trials)
    for trial in trials:
        for name, level in trial.factors.items():
            if level is None:
                continue
            levels = by_factor.setdefault(name, [])
            words = level_words(name, level, phrases)
            if words not in levels:
                levels.append(words)
    return by_factor


def design_differences(runs: Sequence[Run]) -> Iterator[str]:
    """Each way in which the runs' designs differ, with their values if those are short.

    The model and the agent are left out, since they are what a comparison is usually about.
    """
    designs = [_design(run) for run in runs]
    for aspect in dict.fromkeys(chain.from_iterable(designs)):
        values = [design.get(aspect, _UNKNOWN) for design in designs]
        if len(set(values)) == 1:
            continue
        name = "tagging" if aspect == "view" else aspect.replace("_", " ")
        if all(len(value) < 80 for value in values):
            by_run = [f"run {number}: {value}" for number, value in enumerate(values, 1)]
            yield f"{name} ({'; '.join(by_run)})"
        else:
            yield name


def _design(run: Run) -> dict[str, str]:
    """Each aspect of the run's design, with all the values that it takes as one text."""
    trials = run.trials
    caps = _reply_caps(trials)
    probe_turns, prompts, personas, layouts = [], [], [], []
    for trial in trials:
        probe_turns += [step.turn for step in trial.probes]
        prompts += [step.prompt for step in trial.questions]
        personas.append(trial.persona if agent_of(trial).shows_requests else "")
        if trial.agent.model:
            layouts.append(level_words("layout", trial.our_agent.layout))
    aspects: dict[str, list[Any]] = {
        "protocol": [run.study.protocol],
        "judge": [run.judge],
        "facts": [trial.fact.statement for trial in trials],
        "probe turns": probe_turns,
        "the wording of the questions": prompts,
        "the wording of the persona": personas,
        "sampling": _sampling(run) if caps else [_UNKNOWN],
        "reply caps": caps or [_UNKNOWN],
        **_levels_by_factor(trials),
        "layout": layouts or [_UNKNOWN],
    }
    aspects.pop("model", None)
    aspects.pop("agent", None)
    design = {}
    for aspect, values in aspects.items():
        design[aspect] = ", ".join(str(value) for value in sorted(set(values)))
    return design


def cost_rows(run: Run) -> list[list[str]]:
    totals: defaultdict[tuple[str, str, str], Spend] = defaultdict(Spend)
    for result in run.played:
        agent = agent_of(result.trial)
        for caller, spend in result.spend.items():
            role, _, judge = caller.partition(":")  # such as "agent", or "judge:" and its name
            if judge:
                label = judge.split()[0]  # without its settings
            elif agent.model:
                label = agent.model.label
            else:
                label = "None"
            totals[role, judge or agent.name, label].add(spend)
    rows = []
    for (role, name, label), total in totals.items():
        at_least = "at least " if total.unreported else ""
        row = [role, name, f"{total.calls:,}", f"{total.shared:,}"]
        for kind in ("input", "cached", "output"):
            if kind in total.usage:
                row.append(f"{at_least}{total.usage[kind]:,}")
            else:
                row.append("not reported")
        rows.append([*row, _cost(run.study, name, label, total, at_least)])
    return rows


def _cost(study: StudyRecord, name: str, label: str, total: Spend, at_least: str) -> str:
    """A price that the study states comes before the list price."""
    if stated := study.prices.get(name) or study.prices.get(label):
        return f"{at_least}{Price(**stated).of(total.usage):,.2f}"
    if name not in study.list_prices:
        return "no price given"
    if not all(same_model(label, served) for served in total.served if served):
        return "not known, since another model answered"
    cost = Price(**study.list_prices[name]).of(total.usage)
    return f"{at_least}{cost:,.2f} US dollars, by {study.price_list}"
