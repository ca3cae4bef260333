"""Why work is left when a run ends, with each cause told once."""

from dataclasses import dataclass, field

from misremember.core.errors import ContextOverflowError, RunError, TrialError
from misremember.core.escape import counted, first_few
from misremember.runner.player import Setback

_MOST_CAUSES = 10
_OVERFLOW_REMEDY = (
    "; such a trial cannot finish unless the server is given a longer context. "
    "Otherwise use fewer turns or a smaller memory"
)


_Group = list[tuple[str, Setback]]  # setbacks with one cause, each with the id of its trial


@dataclass
class Stops:
    # Errors that stop a model or the whole run, by cause.
    general: dict[str, RunError] = field(default_factory=dict)
    # Errors of single trials, by whether they came in judging and by cause.
    _of_trials: dict[tuple[bool, str], _Group] = field(default_factory=dict)

    def add(self, trial_id: str, setback: Setback) -> bool:
        """Returns False if it is a general error whose cause is already known."""
        if not isinstance(setback.error, TrialError):
            return self.add_general(setback.error)
        key = (setback.in_judging, _cause(setback.error))
        self._of_trials.setdefault(key, []).append((trial_id, setback))
        return True

    def add_general(self, error: RunError) -> bool:
        """Returns whether its cause is new."""
        cause = _cause(error)
        if cause in self.general:
            return False
        self.general[cause] = error
        return True

    def errors(self) -> list[RunError]:
        """One for each cause: those of single trials, commonest first, and then the general."""
        groups = sorted(self._of_trials.values(), key=len, reverse=True)
        errors: list[RunError] = [_as_one_error(group) for group in groups[:_MOST_CAUSES]]
        if rest := groups[_MOST_CAUSES:]:
            errors.append(TrialError(f"{counted(len(rest), 'more cause')}; see experiment.log"))
        errors.extend(self.general.values())
        return errors


def _cause(error: RunError) -> str:
    return error.common_cause or str(error)


def _as_one_error(group: _Group) -> TrialError:
    _, first = group[0]
    places = sorted(f"{trial_id} at step {setback.step}" for trial_id, setback in group)
    if first.in_judging:
        loss = f"{counted(len(group), 'answer')} not judged"
    else:
        loss = f"{counted(len(group), 'trial')} spoiled"
    remedy = _OVERFLOW_REMEDY if isinstance(first.error, ContextOverflowError) else ""
    return TrialError(f"{loss} ({first_few(places, 3)}): {first.error}{remedy}")
