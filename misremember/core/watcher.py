"""What a run tells whoever watches it."""

import warnings


class Watcher:
    """Silent. The command line overrides it."""

    def begin(self, opening: str, answers: int) -> None:
        """The run has its folder, and this many agent replies are due."""

    def advance(self) -> None:
        """One more reply is in the journal."""

    def notice(self, text: str) -> None:
        """Something that the user should know now."""

    def end(self) -> None:
        """No more replies will come."""


class Warnings(Watcher):
    """For the Python functions."""

    def notice(self, text: str) -> None:
        warnings.warn(text, stacklevel=2)
