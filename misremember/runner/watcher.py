"""What a run tells whoever watches it, and its log."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from misremember.escape import for_terminal, one_line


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


def log(folder: Path, text: str) -> None:
    line = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {for_terminal(one_line(text))}\n"
    # A log that cannot be written must not hide the failure that it was about to record.
    with suppress(OSError), (folder / "experiment.log").open("ab") as file:
        file.write(line.encode(errors="replace"))
