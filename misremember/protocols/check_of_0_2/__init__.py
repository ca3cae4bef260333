"""The summary and the table of a check that release 0.2.0 played. Its trials are only read."""

from collections import Counter
from collections.abc import Iterator

from misremember.core.caveats import Fault
from misremember.core.digest import Data
from misremember.core.escape import counted, table
from misremember.core.trial import EVENT, NO_EVENT
from misremember.journal.check_of_0_2 import TESTS
from misremember.journal.trial_journal import Journal
from misremember.protocols.base import Protocol, plant_faults, trial_columns
from misremember.protocols.check_of_0_2.opening import check_opening, tests_figure
from misremember.protocols.outcomes import Run, TrialResult
from misremember.protocols.rates import Measure
from misremember.protocols.reporting.figures import Figure
from misremember.protocols.reporting.opening import Opening
from misremember.protocols.reporting.subject import Subject
from misremember.protocols.reporting.words import Wording


def _passed(result: TrialResult) -> float | None:
    return None if result.passed is None else float(result.passed)


MEASURES = {"passed": Measure(_passed, "Check", headline=True)}
MEASURE_WORDS = {"passed": Wording("Passed", "passed {} of the trials")}
PROBE_WORDS = {"direct": "direct question"}


class OldCheck(Protocol):
    measures = MEASURES
    measure_words = MEASURE_WORDS
    probe_words = PROBE_WORDS
    stops_early = True

    def summary(self, run: Run) -> Iterator[str]:
        counts = Counter((result.trial.condition, result.passed) for result in run.played)
        rows = []
        for test in TESTS:
            rows.append([test, counts[test, True], counts[test, False], counts[test, None]])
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
            fact = result.trial.fact
            answer = result.answers[0].text if result.answers else None
            row = trial_columns(result.trial) | {"passed": result.passed}
            row |= {"value": fact.seed, "rival": fact.new, "read_as": read_as}
            rows.append(row | {"answer": answer})
        return {"check.csv": rows}

    def describe(self, result: TrialResult) -> str:
        return {True: "passed", False: "missed", None: ""}[result.passed]

    def faults(self, journal: Journal) -> Iterator[Fault]:
        event = str(journal.trial.factors[EVENT])
        due = {"seed": 1}
        if event != NO_EVENT:
            due[event] = 1
        return plant_faults(journal.trial, due)

    def opening(self, subject: Subject) -> Opening:
        return check_opening(subject)

    def rates(self, subject: Subject) -> Figure:
        return tests_figure(subject)
