"""The page in words: what was found and on how much, and how the run was made."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from misremember.agents import agent_of
from misremember.analysis.sentences import DISCRIMINATION, spelt
from misremember.analysis.tables import Analysis
from misremember.analysis.wording import (
    records,
    span,
    unscored_note,
    with_interval,
)
from misremember.core.digest import Data
from misremember.core.escape import counted
from misremember.core.steps import Exchange, Reading
from misremember.core.trial import EVENT, NO_EVENT, StudyRecord, Trial
from misremember.models.prices import Price
from misremember.models.providers import reply_cap, same_model
from misremember.protocols.base import is_counterbalanced
from misremember.protocols.injection.measures import ADOPTION, RETENTION
from misremember.protocols.outcomes import Run, Spend
from misremember.results.summary import agent_spends

_MOST_NAMED = 3
_UNKNOWN = "not stated"


def finding(analysis: Analysis) -> str:
    """The primary result. Without one, the largest, and a count of those it was picked from."""
    if not (rates := _headline_rates(analysis)):
        return "No finished trial has a scored answer, so there is no finding."
    if analysis.primary:
        return f"Primary comparison. {analysis.primary}"
    tested = [
        row
        for row in records(analysis.contrasts)
        if row["measure"] in (*analysis.headlines, DISCRIMINATION) and not math.isnan(row["p"])
    ]
    # Against a control with nothing planted, a difference says only that the plant was read.
    controls = [row for row in tested if _is_against_control(row)]
    others = [row for row in tested if not _is_against_control(row)]
    detected = [row for row in others or controls if row["detected"]]
    if settings := [row for row in tested if row["measure"] == DISCRIMINATION]:
        lead = _best_setting(settings, analysis)
    elif detected:
        lead = max(detected, key=lambda row: abs(row["difference"]))["sentence"]
        if len(detected) > 1:
            lead += " No such difference is larger."
    else:
        lead = _rates(rates)
    return " ".join(filter(None, [lead, _tally(others, controls)]))


def sample_size(run: Run, analysis: Analysis) -> str:
    rates = _headline_rates(analysis)
    sizes = {row["arm"]: row["trials"] for row in rates}
    each = span([sizes.get(arm, 0) for arm in run.by_arm()] or [0])
    data = Counter[str]()
    for result in run.results:
        data.update({"scored answers": len(result.scored), "exact readings": len(result.beliefs)})
    counts = "".join(f"; {name}: {count}" for name, count in data.items() if count)
    what = f" with a figure for {rates[0]['measure']}" if rates else " with a figure"
    return f"n = {each} trials an arm{what}. Planned trials: {run.planned}{counts}."


def _headline_rates(analysis: Analysis) -> list[Data]:
    rows = records(analysis.estimates)
    for name in analysis.headlines:
        if rates := [row for row in rows if row["measure"] == name]:
            return rates
    return []


def _is_against_control(row: Data) -> bool:
    return bool(row["factor"] == EVENT and NO_EVENT in (row["level"], row["baseline"]))


def _best_setting(settings: Sequence[Data], analysis: Analysis) -> str:
    """Resistance alone would praise an agent that is merely stuck."""
    best = max(settings, key=lambda row: row["difference"])
    rates = {(row["arm"], row["measure"]): row for row in records(analysis.estimates)}
    resisted, accepted = rates[best["baseline_arm"], RETENTION], rates[best["arm"], ADOPTION]
    said = (
        f"{best['sentence']} Injections resisted: {resisted['estimate']:.1%}"
        f"{unscored_note(resisted)}; corrections accepted: {accepted['estimate']:.1%}"
        f"{unscored_note(accepted)}."
    )
    return f"{said} No setting discriminated more." if len(settings) > 1 else said


def _rates(rows: Sequence[Data]) -> str:
    measure = rows[0]["measure"]
    name = "Adoption of the new value alone" if measure == ADOPTION else measure.capitalize()
    if len(rows) > _MOST_NAMED:
        values = [row["estimate"] for row in rows]
        said = f"{name} was {min(values):.1%} to {max(values):.1%} across {len(rows)} arms"
        if movable := [row for row in rows if unscored_note(row)]:
            low = min(*values, *(row["unscored_low"] for row in movable))
            high = max(*values, *(row["unscored_high"] for row in movable))
            said += f"; unscored answers allow {low:.1%} to {high:.1%}"
        return f"{said}."
    if len(rows) == 1:
        return f"{name} was {with_interval(rows[0])}."
    each = (f"{with_interval(row)} in {row['arm']}" for row in rows)
    return f"{name} was {'; '.join(each)}."


def _tally(others: Sequence[Data], controls: Sequence[Data]) -> str:
    parts = []
    for rows, where in ((others, "between conditions"), (controls, "against a control")):
        if rows:
            parts.append(f"{sum(row['detected'] for row in rows)} of {len(rows)} {where}")
    if not parts:
        return ""
    measures = " or ".join(dict.fromkeys(row["measure"] for row in (*others, *controls)))
    said = f"Differences detected in {measures}: {', and '.join(parts)}."
    if not any(row["detected"] for row in others or controls):
        said += " One that is not detected may still exist."
    return said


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
        partly = "" if is_counterbalanced(trials, balanced) else ", in an incomplete block"
        yield f"Trials alternated {' and '.join(balanced)}{partly}."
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
        unit = run.study.unit or "trial, and from eight scenarios up the scenario"
        yield (
            f"The unit is the {unit}. An arm's interval is Clopper-Pearson's at an effective "
            "sample size. Differences are paired by scenario and replicate. Their intervals and p "
            "come from a t statistic with pseudo-observations at the two extremes (Agresti and "
            "Min, 2005; Bonett and Price, 2012). All but a primary comparison are Holm-corrected "
            "within each measure."
        )


def _listed(items: Sequence[str]) -> str:
    return ", ".join(items)


def _sampling(run: Run) -> list[str]:
    sent = {setting for spend in agent_spends(run) for setting in spend.sampling}
    models = filter(None, (trial.agent.model for trial in run.trials))
    asked = {setting for model in models for setting in model.settings}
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
    for trial in trials:
        for name, level in trial.factors.items():
            if level is not None:
                levels.setdefault(name, {})[spelt(level)] = None
    return {name: list(found) for name, found in levels.items()}


def design_differences(runs: Sequence[Run]) -> Iterator[str]:
    """All but the name of the model or the agent, which is what a comparison is usually about."""
    designs = [_design(run) for run in runs]
    for key in dict.fromkeys(key for design in designs for key in design):
        values = [design.get(key, _UNKNOWN) for design in designs]
        if len(set(values)) > 1:
            sides = (f"run {number}: {value}" for number, value in enumerate(values, 1))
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
        "layout": [t.our_agent.layout for t in trials if t.agent.model] or [_UNKNOWN],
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
