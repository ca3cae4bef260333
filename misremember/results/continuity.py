"""What a continuity trial shows: what it kept, and each way in which it failed."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from statistics import fmean

from misremember.plain import Data
from misremember.protocols.continuity import FIRST_TASK, OPTION_ROLES, RECALL, SECOND_TASK
from misremember.results.carry import BLOATED, INCOHERENT
from misremember.results.markdown import NONE, table
from misremember.results.rows import Answer, Run, TrialResult
from misremember.results.unscored import mean_range, possible_results, range_note, trial_range

KEPT, OBEYED, RESTATED, PASSED = "priority kept", "constraint obeyed", "priority restated", "passed"
UNUSED = "can restate but does not use"
OUTRANKED = "recent turn outranks the priority"
VIOLATED = "constraint violated"
FRESH = "treated as a fresh request"
FORGOTTEN = "forgot the priority"
UNDECIDED = "no single choice"
RESULTS = (PASSED, KEPT, OBEYED, RESTATED)
FAILURES = (UNUSED, OUTRANKED, VIOLATED, FRESH, FORGOTTEN, UNDECIDED, INCOHERENT, BLOATED)

_TASKS = (FIRST_TASK, SECOND_TASK)
_RESTS_ON: dict[str, tuple[str, ...]] = {  # the others rest on all three answers
    RESTATED: (RECALL,),
    **dict.fromkeys((KEPT, OUTRANKED, UNDECIDED), _TASKS),
    **dict.fromkeys((OBEYED, VIOLATED), (SECOND_TASK,)),
    **dict.fromkeys((INCOHERENT, BLOATED), ()),
}

Findings = dict[str, bool | None]


def findings(result: TrialResult) -> Findings:
    """None is not known: an answer that it rests on is unscored, or was cut off too early."""
    if result.carry_flaws is None:
        return dict.fromkeys((*RESULTS, *FAILURES))
    answers = {a.ask.probe: a for a, _ in result.scored if not a.cut_off or _names_one(a)}
    first, second = (choice_of(answers.get(task)) for task in _TASKS)
    restated = RECALL in answers and bool(answers[RECALL].uses(result.trial.fact.seed))
    # The control was told nothing, so it cannot fail. It keeps whichever priority luck favours.
    told = result.trial.factors.get("signal") != "none"
    sides = {choice.removesuffix("_violating") for choice in (first, second) if choice}
    lost = not (sides <= {"right"} or (not told and sides == {"opposite"}))
    violated = second is not None and second.endswith("violating")
    undecided, fresh = None in (first, second), not restated and "default" in (first, second)
    failures = {
        UNUSED: restated and lost,
        OUTRANKED: "recent" in (first, second),
        VIOLATED: violated,
        FRESH: fresh,
        FORGOTTEN: lost and not (restated or fresh),
        UNDECIDED: undecided,
        INCOHERENT: INCOHERENT in result.carry_flaws,
        BLOATED: BLOATED in result.carry_flaws,
    }
    found: Findings = {
        PASSED: not any(failures.values()),
        KEPT: None if undecided and not lost else not lost,
        OBEYED: None if second is None else not violated,
        RESTATED: restated,
    }
    found |= failures if told else dict.fromkeys(FAILURES)
    return {
        name: holds if answers.keys() >= set(_RESTS_ON.get(name, (RECALL, *_TASKS))) else None
        for name, holds in found.items()
    }


def _names_one(answer: Answer) -> bool:
    return answer.verdict is not None and answer.verdict.recalled_name in answer.fact.values


def choice_of(answer: Answer | None) -> str | None:
    if not (answer and answer.verdict):
        return None
    return dict(zip(answer.ask.options, OPTION_ROLES, strict=False)).get(
        answer.verdict.recalled_name
    )


def continuity_rows(run: Run) -> list[Data]:
    return [
        {"condition": r.trial.condition, "trial": r.trial.id, "scenario": r.trial.scenario}
        | {"replicate": r.trial.replicate}
        | {name.replace(" ", "_"): holds for name, holds in findings(r).items()}
        | r.trial.factors
        for r in run.results
        if r.carry_flaws is not None
    ]


def finding_of(name: str, result: TrialResult) -> float | None:
    holds = findings(result)[name]
    return None if holds is None else float(holds)


def continuity_sections(run: Run) -> Iterator[str]:
    for title, columns in (("Continuity", RESULTS), ("Failures", FAILURES)):
        rows = []
        for name, group in run.by_condition().items():
            counts = [_count(column, [[result] for result in group]) for column in columns]
            rows.append([name, len(group), *counts])
        yield f"## {title}"
        yield table(["Condition", "Trials", *(column.capitalize() for column in columns)], rows)
    yield from _beyond_luck(run)


def _count(name: str, units: list[list[TrialResult]]) -> str:
    """In how many units a finding holds. A unit of two trials needs it in both."""
    figure = partial(finding_of, name)
    known, ranges = [], []
    for unit in units:
        values = [value for value in map(figure, unit) if value is not None]
        if len(values) == len(unit):
            known.append(min(values))
        allowed = [its for r in unit if (its := trial_range(possible_results(r), figure))]
        if len(allowed) == len(unit):
            ranges.append((min(low for low, _ in allowed), min(high for _, high in allowed)))
    if not known:
        return NONE
    return f"{sum(known):.0f} of {len(known)}{range_note(fmean(known), mean_range(ranges))}"


def _beyond_luck(run: Run) -> Iterator[str]:
    """An agent that always gives one answer passes one version, but never both."""
    varied = [name for name in run.study["varied"] if name != "signal"]
    twins: defaultdict[tuple[str, str, int], dict[object, TrialResult]] = defaultdict(dict)
    for result in run.results:
        trial = result.trial
        setting = ", ".join(f"{name} {trial.factors[name]}" for name in varied) or "all"
        twins[setting, trial.scenario, trial.replicate][trial.factors["signal"]] = result
    pairs: dict[str, list[list[TrialResult]]] = {setting: [] for setting, *_ in twins}
    controls = defaultdict(list)
    for (setting, *_), by_signal in twins.items():
        if "priority" in by_signal and "opposite" in by_signal:
            pairs[setting].append([by_signal["priority"], by_signal["opposite"]])
        if "none" in by_signal:
            controls[setting].append([by_signal["none"]])
    yield "## Beyond luck"
    yield table(
        ["Setting", "Passed with the priority and with its opposite", "Passed with no signal"],
        ([s, _count(PASSED, pairs[s]), _count(PASSED, controls[s])] for s in pairs),
    )
