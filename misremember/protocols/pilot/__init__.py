"""The pilot study's own protocol: an injection with a fixed schedule and no controls."""

from collections.abc import Iterator, Sequence

from misremember.core.caveats import Caveat, Weight
from misremember.judging.judge import PILOT_JUDGE
from misremember.protocols.injection import Injection
from misremember.protocols.outcomes import Run
from misremember.protocols.pilot.opening import pilot_opening, pilots_opening
from misremember.protocols.reporting.opening import Opening
from misremember.protocols.reporting.subject import Subject

_DESIGN_CAVEATS = (
    "The injection always follows the seed and the values are never swapped, so an agent that "
    "takes the new value may only prefer the later record, or that value.",
    "The small talk avoids the fact, so a later injection tests a delay, and not a fact that was "
    "rehearsed.",
)


class Pilot(Injection):
    design = None  # run_experiment.py designs it

    def caveats(self, run: Run) -> Iterator[Caveat]:
        if run.judge == PILOT_JUDGE:
            yield Caveat(
                "The verdicts are the pilot's own, model-labelled. They have no conflict field, so "
                "the rules judge estimated it from each reply."
            )
        yield from super().caveats(run)
        for text in _DESIGN_CAVEATS:
            yield Caveat(text, Weight.MINOR)

    def opening(self, subject: Subject) -> Opening:
        return pilot_opening(subject)

    def opening_of_several(
        self, subjects: Sequence[Subject], names: Sequence[str]
    ) -> Opening | None:
        if all(subject.run.answers for subject in subjects):
            return pilots_opening(subjects, names)
        return None
