"""What a run tells whoever watches it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Standing:
    """How one test of a check, or one story of a hunt, has gone so far."""

    name: str
    passed: int
    trials: int
    bounds: tuple[float, float] | None = None


class Watcher:
    """Ignores every event. The command line overrides these methods to show progress."""

    def begin(self, opening: str, answers: int) -> None:
        """The run has its folder, and this many agent replies are due."""

    def advance(self) -> None:
        """One more reply is in the journal."""

    def stand(self, standings: Sequence[Standing]) -> None:
        """More results are in."""

    def remark(self, text: str) -> None:
        """The run is waiting, and the text says why."""

    def phase(self, text: str) -> None:
        """Work of another kind starts. Its replies are not among those that `begin` counted."""

    def notice(self, text: str) -> None:
        """Something that the user should know now."""

    def end(self) -> None:
        """No more replies will come."""


class Warnings(Watcher):
    """Turns notices into Python warnings, for those who call misremember from Python."""

    def notice(self, text: str) -> None:
        warnings.warn(text, stacklevel=2)
