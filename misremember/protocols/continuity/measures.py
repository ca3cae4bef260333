"""What a continuity trial shows: what it kept, and each way in which it failed."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from misremember.core.escape import NONE, table
from misremember.core.steps import Task
from misremember.core.trial import Level
from misremember.protocols.continuity.lineage import BLOATED, CARRY_UNKNOWN, INCOHERENT
from misremember.protocols.continuity.steps import FIRST_TASK, OPTION_ROLES, RECALL, SECOND_TASK
from misremember.protocols.outcomes import Answer, Run, TrialResult
from misremember.protocols.rates import Measure, PairKey, Rate, range_note, rate_of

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
    answers = {a.step.probe: a for a in result.scored if not a.cut_off or _names_one(a)}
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
        INCOHERENT: INCOHERENT in result.flags,
        BLOATED: BLOATED in result.flags,
    }
    found: Findings = {
        PASSED: not any(failures.values()),
        KEPT: None if undecided and not lost else not lost,
        OBEYED: None if second is None else not violated,
        RESTATED: restated,
    }
    found |= failures if told else dict.fromkeys(FAILURES)
    if CARRY_UNKNOWN in result.flags:
        found |= {INCOHERENT: None, BLOATED: None}
    for name in found:
        if not answers.keys() >= set(_RESTS_ON.get(name, (RECALL, *_TASKS))):
            found[name] = None
    return found


def _names_one(answer: Answer) -> bool:
    return answer.name in answer.fact.values


def choice_of(answer: Answer | None) -> str | None:
    if not (answer and isinstance(answer.step, Task)) or answer.name not in answer.step.options:
        return None
    return OPTION_ROLES[answer.step.options.index(answer.name)]


def finding_of(name: str, result: TrialResult) -> float | None:
    holds = findings(result)[name]
    return None if holds is None else float(holds)


MEASURES = {
    PASSED: Measure(partial(finding_of, PASSED), "Continuity", compared=True),
    KEPT: Measure(
        partial(finding_of, KEPT), "Continuity", compared=True, headline=True, side="seed"
    ),
    OBEYED: Measure(partial(finding_of, OBEYED), "Continuity", compared=True),
    RESTATED: Measure(partial(finding_of, RESTATED), "Continuity", side="seed"),
    **{name: Measure(partial(finding_of, name), "Failures") for name in FAILURES},
}


def continuity_sections(run: Run) -> Iterator[str]:
    for title, columns in (("Continuity", RESULTS), ("Failures", FAILURES)):
        rows = []
        for name, arm in run.by_arm().items():
            rows.append([name, len(arm), *(_count(_rate(column, arm)) for column in columns)])
        yield f"## {title}"
        yield table(["Condition", "Trials", *map(str.capitalize, columns)], rows)
    yield "## Beyond luck"
    yield table(
        ["Setting", "Passed with the priority and with its opposite", "Passed with no signal"],
        _beyond_luck(run),
    )


def _count(rate: Rate) -> str:
    if not rate.values:
        return NONE
    held = sum(rate.values.values())
    return f"{held:.0f} of {len(rate.values)}{range_note(rate.mean, rate.allowed)}"


def _rate(name: str, arm: list[TrialResult]) -> Rate:
    return rate_of(MEASURES[name].of, arm)


def _beyond_luck(run: Run) -> Iterator[list[str]]:
    """An agent that always gives one answer passes one version, but never both."""
    varied = [name for name in run.study.varied or {} if name != "signal"]
    settings: dict[str, defaultdict[Level, list[TrialResult]]] = {}
    for result in run.results:
        factors = result.trial.factors
        setting = ", ".join(f"{name} {factors[name]}" for name in varied) or "all"
        settings.setdefault(setting, defaultdict(list))[factors["signal"]].append(result)
    for setting, arms in settings.items():
        one, other = _rate(PASSED, arms["priority"]), _rate(PASSED, arms["opposite"])
        both = Rate(
            _in_both(one.values, other.values),
            _in_both(one.lows, other.lows),
            _in_both(one.highs, other.highs),
        )
        yield [setting, _count(both), _count(_rate(PASSED, arms["none"]))]


def _in_both(one: dict[PairKey, float], other: dict[PairKey, float]) -> dict[PairKey, float]:
    return {key: min(one[key], other[key]) for key in one if key in other}
