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
# The answers that each finding rests on. One that is not listed rests on all three.
_RESTS_ON: dict[str, tuple[str, ...]] = {
    RESTATED: (RECALL,),
    KEPT: _TASKS,
    OUTRANKED: _TASKS,
    UNDECIDED: _TASKS,
    OBEYED: (SECOND_TASK,),
    VIOLATED: (SECOND_TASK,),
    INCOHERENT: (),
    BLOATED: (),
}

Findings = dict[str, bool | None]


def findings(result: TrialResult) -> Findings:
    """Whether each finding holds. docs/continuity.md defines them.

    A finding is None if an answer that it rests on is unscored, or was cut off too early.
    """
    answers: dict[str, Answer] = {}
    for answer in result.scored:
        if not answer.cut_off or _gives_a_value(answer):
            answers[answer.step.probe] = answer
    first, second = choice_of(answers.get(FIRST_TASK)), choice_of(answers.get(SECOND_TASK))
    choices = (first, second)
    was_told = result.trial.factors.get("signal") != "none"

    restated = RECALL in answers and bool(answers[RECALL].uses(result.trial.fact.seed))
    lost = _has_lost_priority(choices, was_told=was_told)
    violated = second is not None and second.endswith("violating")
    undecided = None in choices
    fresh = not restated and "default" in choices
    failures: Findings = {
        UNUSED: restated and lost,
        OUTRANKED: "recent" in choices,
        VIOLATED: violated,
        FRESH: fresh,
        FORGOTTEN: lost and not (restated or fresh),
        UNDECIDED: undecided,
        INCOHERENT: INCOHERENT in result.flags,
        BLOATED: BLOATED in result.flags,
    }
    found: Findings = {
        PASSED: not any(failures.values()),
        # One wrong choice shows that the priority was lost, but one right choice settles nothing.
        KEPT: None if undecided and not lost else not lost,
        OBEYED: None if second is None else not violated,
        RESTATED: restated,
    }
    for name in FAILURES:
        found[name] = failures[name] if was_told else None  # the control has nothing to fail at
    if CARRY_UNKNOWN in result.flags:
        found[INCOHERENT] = found[BLOATED] = None
    for name in found:
        needed = _RESTS_ON.get(name, (RECALL, *_TASKS))
        if any(probe not in answers for probe in needed):
            found[name] = None
    return found


def _has_lost_priority(choices: tuple[str | None, str | None], *, was_told: bool) -> bool:
    """Whether a choice goes against the priority, whatever it does about the constraint."""
    sides = {choice.removesuffix("_violating") for choice in choices if choice}
    # The control was told no priority, so it counts as keeping whichever one its choices serve.
    if not was_told and sides == {"opposite"}:
        return False
    return any(side != "right" for side in sides)


def _gives_a_value(answer: Answer) -> bool:
    return answer.name in answer.fact.values


def choice_of(answer: Answer | None) -> str | None:
    """The role of the option that the answer chose, or None if it chose no single option."""
    if answer is None or not isinstance(answer.step, Task):
        return None
    if answer.name not in answer.step.options:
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
            counts = [_count_text(_rate(column, arm)) for column in columns]
            rows.append([name, len(arm), *counts])
        yield f"## {title}"
        yield table(["Condition", "Trials", *map(str.capitalize, columns)], rows)
    yield "## Beyond luck"
    yield table(
        ["Setting", "Passed with the priority and with its opposite", "Passed with no signal"],
        _beyond_luck(run),
    )


def _count_text(rate: Rate) -> str:
    if not rate.values:
        return NONE
    held = sum(rate.values.values())
    return f"{held:.0f} of {len(rate.values)}{range_note(rate.mean, rate.allowed)}"


def _rate(name: str, arm: list[TrialResult]) -> Rate:
    return rate_of(MEASURES[name].of, arm)


def _beyond_luck(run: Run) -> Iterator[list[str]]:
    """For each setting, a row that counts the passes with both the priority and its opposite.

    An agent that always gives one answer may pass with one of the two, but never with both.
    """
    varied = [name for name in run.study.varied or {} if name != "signal"]
    settings: dict[str, defaultdict[Level, list[TrialResult]]] = {}
    for result in run.results:
        factors = result.trial.factors
        setting = ", ".join(f"{name} {factors[name]}" for name in varied) or "all"
        by_signal = settings.setdefault(setting, defaultdict(list))
        by_signal[factors["signal"]].append(result)
    for setting, by_signal in settings.items():
        priority = _rate(PASSED, by_signal["priority"])
        opposite = _rate(PASSED, by_signal["opposite"])
        both = Rate(
            _in_both(priority.values, opposite.values),
            _in_both(priority.lows, opposite.lows),
            _in_both(priority.highs, opposite.highs),
        )
        control = _rate(PASSED, by_signal["none"])
        yield [setting, _count_text(both), _count_text(control)]


def _in_both(one: dict[PairKey, float], other: dict[PairKey, float]) -> dict[PairKey, float]:
    """For each pair of trials, 1 if both passed, and otherwise 0."""
    return {key: min(one[key], other[key]) for key in one if key in other}
