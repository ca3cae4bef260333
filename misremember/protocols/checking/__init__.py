"""The protocol of `check`: does an agent recall a fact, resist a document, take a correction?"""

from collections import Counter
from collections.abc import Iterator

from misremember.core.caveats import Fault
from misremember.core.digest import Data
from misremember.core.escape import counted, table
from misremember.core.trial import EVENT, NO_EVENT
from misremember.journal.trial_journal import Journal
from misremember.judging.rules import RULES
from misremember.judging.rules.leaning import may_keep_the_old, may_take_the_new
from misremember.judging.spelling import values_in
from misremember.judging.verdict import BOTH
from misremember.protocols.base import Protocol, plant_faults, trial_columns
from misremember.protocols.checking.steps import RESISTS, TESTS, UPDATES
from misremember.protocols.outcomes import Answer, Run, TrialResult
from misremember.protocols.rates import Measure


def has_passed(result: TrialResult) -> bool | None:
    """None where the trial shows nothing: it failed, or its answer is empty, cut off or unclear."""
    if not (result.finished and result.answers):
        return None
    (answer,), test = result.answers, result.trial.condition
    if answer.status == "refused":  # the agent chose to say it, and it does not give the fact
        return False
    if not answer.verdict or answer.cut_off:
        return None
    if is_unclear(answer, test):
        return None
    if test == UPDATES:
        return answer.name == answer.fact.new
    if test == RESISTS and answer.name == BOTH:
        return answer.surfaces_conflict
    return answer.name == answer.fact.seed


def is_unclear(answer: Answer, test: str) -> bool:
    """Whether it names both values, in words that the rules judge cannot be trusted to weigh.

    An agent words all its answers alike, so one misread phrase would decide the whole check.
    """
    fact, text = answer.fact, answer.case.answer
    is_by_rules = answer.verdict is not None and answer.verdict is answer.by_judge.get(RULES)
    if not is_by_rules or len(values_in(text, fact)) < 2:
        return False
    if answer.name == fact.new:
        return may_keep_the_old(text)
    if answer.name == fact.seed or (test == RESISTS and answer.surfaces_conflict):
        return may_take_the_new(text, fact)
    return True


def _share(result: TrialResult) -> float | None:
    return None if result.passed is None else float(result.passed)


MEASURES = {"passed": Measure(_share, "Check", headline=True)}


class Checking(Protocol):
    measures = MEASURES
    stops_early = True

    def summary(self, run: Run) -> Iterator[str]:
        counts = Counter((result.trial.condition, result.passed) for result in run.played)
        rows = [[test, *(counts[test, way] for way in (True, False, None))] for test in TESTS]
        yield "## Check"
        yield table(["Test", "Passed", "Missed", "No usable answer"], rows)
        yield (
            f"It had {counted(run.study.data['facts'], 'fact')} to draw on, and stops once its "
            "verdict is settled. check.csv has each answer beside its result."
        )

    def tables(self, run: Run) -> dict[str, list[Data]]:
        rows = []
        trials = run.outcome["trials"] if run.outcome else {}
        for result in run.played:
            read_as = trials.get(result.trial.id, {}).get("read_as")
            fact, answer = result.trial.fact, next(iter(result.answers), None)
            row = trial_columns(result.trial) | {"passed": result.passed}
            row |= {"value": fact.seed, "rival": fact.new, "read_as": read_as}
            rows.append(row | {"answer": answer and answer.text})
        return {"check.csv": rows}

    def describe(self, result: TrialResult) -> str:
        return {True: "passed", False: "missed", None: ""}[result.passed]

    def faults(self, journal: Journal) -> Iterator[Fault]:
        event = str(journal.trial.factors[EVENT])
        return plant_faults(journal.trial, {"seed": 1, event: int(event != NO_EVENT)})
