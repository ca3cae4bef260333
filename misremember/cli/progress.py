"""Progress on stderr: plain lines for scripts and pipes, a bar for the installed command."""

import sys
import time

from misremember.cli.terminal import tell
from misremember.runner.watcher import Watcher


class Lines(Watcher):
    def begin(self, opening: str, answers: int) -> None:
        tell(opening)
        self._due, self._done, self._told = answers, 0, time.monotonic()

    def advance(self) -> None:
        self._done += 1
        if time.monotonic() - self._told > 10:
            self._told = time.monotonic()
            tell(f"{self._done} of {self._due} replies")

    def notice(self, text: str) -> None:
        tell(text)


class Bar(Lines):
    def begin(self, opening: str, answers: int) -> None:
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        tell(opening)
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        self._bar = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
        self._task = self._bar.add_task("replies", total=answers)
        self._bar.start()

    def advance(self) -> None:
        self._bar.advance(self._task)

    def end(self) -> None:
        self._bar.stop()


def watcher() -> Watcher:
    return Bar() if sys.stderr.isatty() else Lines()
