"""The continuity protocol: does something said early still steer a choice after distraction?"""

from collections import Counter
from collections.abc import Iterator, Sequence

from misremember.core.caveats import Caveat, Fault
from misremember.core.digest import Data
from misremember.core.escape import first_few
from misremember.core.trial import EVENT, INJECTION, NO_EVENT, Trial
from misremember.journal.trial_journal import Journal
from misremember.protocols.arm_names import arm_names
from misremember.protocols.base import Protocol, plant_faults, trial_columns
from misremember.protocols.continuity.lineage import (
    INCOHERENT,
    carry_flaws,
    checkpoint_text,
    lineage_faults,
    lineage_of,
)
from misremember.protocols.continuity.measures import (
    FAILURES,
    KEPT,
    MEASURES,
    OBEYED,
    PASSED,
    RESTATED,
    continuity_sections,
    findings,
)
from misremember.protocols.continuity.opening import continuity_opening
from misremember.protocols.continuity.steps import DESIGN
from misremember.protocols.continuity.words import DEFINITIONS, MEASURE_WORDS, PROBE_WORDS
from misremember.protocols.outcomes import Run, TrialResult
from misremember.protocols.reporting.figures import Figure, Panels
from misremember.protocols.reporting.opening import Opening
from misremember.protocols.reporting.subject import Subject

_CAPTION = "A trial can fail in several ways."


def _titled(measures: Sequence[str]) -> dict[str, str]:
    return {name.capitalize(): name for name in measures}


_FAILURE_PANELS = (
    Panels("failures", "Failures to use the priority", _CAPTION, _titled(FAILURES[:4])),
    Panels("other-failures", "Other failures", _CAPTION, _titled(FAILURES[4:])),
)


class Continuity(Protocol):
    design = DESIGN
    measures = MEASURES

    measure_words = MEASURE_WORDS
    probe_words = PROBE_WORDS
    definitions = DEFINITIONS
    answers_are_choices = True

    def call_notes(self, trial: Trial) -> dict[str, Data]:
        return {step: {"lineage": lineage} for step, lineage in lineage_of(trial).items()}

    def flags(self, journal: Journal) -> frozenset[str]:
        return carry_flaws(journal)

    def summary(self, run: Run) -> Iterator[str]:
        return continuity_sections(run.with_only(run.results))

    def tables(self, run: Run) -> dict[str, list[Data]]:
        rows = []
        for result in run.results:
            found = {name.replace(" ", "_"): holds for name, holds in findings(result).items()}
            rows.append(trial_columns(result.trial) | found | result.trial.factors)
        return {"continuity.csv": rows}

    def describe(self, result: TrialResult) -> str:
        found = findings(result)
        return "; ".join(name for name in (PASSED, *FAILURES) if found[name])

    def comparable(self, results: list[TrialResult]) -> tuple[list[TrialResult], list[Caveat]]:
        left_out: Counter[str] = Counter()
        for result in results:
            if result.finished and result.scored and findings(result)[PASSED] is None:
                left_out[result.trial.condition] += 1
        if not left_out:
            return results, []
        names = arm_names(result.trial for result in results)
        arms = first_few([f"{count} with {names[arm]}" for arm, count in left_out.items()])
        caveat = Caveat(
            "Some trials are missing from some findings, because an answer was unscored, or was "
            f"cut off before it named a value: {arms}."
        )
        return results, [caveat]

    def faults(self, journal: Journal) -> Iterator[Fault]:
        factors = journal.trial.factors
        due = {}
        if factors["signal"] != "none":
            due["seed"] = 1
        if factors[EVENT] != NO_EVENT:
            due[INJECTION] = 1
        yield from plant_faults(journal.trial, due)
        for call in lineage_faults(journal):
            cause = f"step {call.step} has the wrong parent, label or depth"
            yield Fault(call.line, f"{INCOHERENT}: {cause}")

    def checkpoint_text(self, journal: Journal, checkpoint: int | None, view: str | None) -> str:
        return checkpoint_text(journal, checkpoint, view)

    def opening(self, subject: Subject) -> Opening:
        return continuity_opening(subject)

    def main_measures(self, subject: Subject) -> list[str]:
        return [KEPT, RESTATED, OBEYED]

    def figures(self, subject: Subject, *, compares_memories: bool) -> Iterator[Figure]:
        for panels in _FAILURE_PANELS:
            yield panels.figure(subject)
