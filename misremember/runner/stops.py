"""Why work is left when a run ends, with each cause told once."""

from collections import defaultdict
from dataclasses import dataclass, field

from misremember.core.errors import ContextOverflowError, RunError, TrialError
from misremember.core.escape import counted, first_few
from misremember.runner.player import Setback

_MOST_CAUSES = 10
_OVERFLOW_REMEDY = (
    "; such a trial cannot finish unless the server is given a longer context. "
    "Otherwise use fewer turns or a smaller memory"
)


@dataclass
class Stops:
    general: dict[str, RunError] = field(default_factory=dict)  # by cause
    # What befell single trials, by whether it was in judging and by cause.
    _particular: dict[tuple[bool, str], list[tuple[str, Setback]]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def add(self, trial_id: str, setback: Setback) -> bool:
        """Returns whether it is news."""
        if not isinstance(setback.error, TrialError):
            return self.add_general(setback.error)
        self._particular[setback.in_judging, _cause(setback.error)].append((trial_id, setback))
        return True

    def add_general(self, error: RunError) -> bool:
        is_news = _cause(error) not in self.general
        self.general.setdefault(_cause(error), error)
        return is_news

    def errors(self) -> list[RunError]:
        groups = sorted(self._particular.values(), key=len, reverse=True)
        told: list[RunError] = [_told(group) for group in groups[:_MOST_CAUSES]]
        if rest := groups[_MOST_CAUSES:]:
            told.append(TrialError(f"{counted(len(rest), 'more cause')}; see experiment.log"))
        return [*told, *self.general.values()]


def _cause(error: RunError) -> str:
    return error.common_cause or str(error)


def _told(group: list[tuple[str, Setback]]) -> TrialError:
    first = group[0][1]
    places = sorted(f"{trial_id} at step {setback.step}" for trial_id, setback in group)
    what = "not judged" if first.in_judging else "spoiled"
    many = counted(len(group), "answer" if first.in_judging else "trial")
    remedy = _OVERFLOW_REMEDY if isinstance(first.error, ContextOverflowError) else ""
    return TrialError(f"{many} {what} ({first_few(places, 3)}): {first.error}{remedy}")
