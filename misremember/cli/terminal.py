"""Results to stdout, progress and all else to stderr, and errors to exit codes."""

import errno
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from types import FrameType
from typing import TextIO

from misremember.core.errors import InputError, RunError
from misremember.core.escape import for_terminal, one_line, shortened
from misremember.core.watcher import Standing, Watcher

_SECONDS_BETWEEN_LINES = 10


def _write(stream: TextIO, text: str) -> None:
    encoding = stream.encoding or "utf-8"
    if not encoding.lower().startswith("utf"):
        text = text.replace("≥", ">=")
    print(
        for_terminal(text).encode(encoding, "backslashreplace").decode(encoding),
        file=stream,
        flush=True,
    )


def show(text: str) -> None:
    _write(sys.stdout, text.removesuffix("\n"))


def tell(text: str) -> None:
    _write(sys.stderr, one_line(text))


@contextmanager
def prints_to_stderr() -> Iterator[None]:
    """What an agent prints, or any program that it starts, must not get into our result."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


@contextmanager
def termination_as_interrupt() -> Iterator[None]:
    """A CI job that is cancelled stops as at Ctrl-C, and so ends the agent's commands too."""

    def interrupt(number: int, frame: FrameType | None) -> None:
        handler = signal.getsignal(signal.SIGINT)
        (handler if callable(handler) else signal.default_int_handler)(number, frame)

    earlier = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


def exit_code(command: Callable[[], int]) -> int:
    try:
        return command()
    except (InputError, RunError) as error:
        tell(f"error: {error}")
        return 2 if isinstance(error, InputError) else 1
    except UnicodeEncodeError as error:
        tell(f"error: this locale cannot spell {error.object[:80]!r}; set PYTHONUTF8=1")
        return 1
    except KeyboardInterrupt:
        tell("interrupted; the same command resumes where this one stopped")
        return 1
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:  # such as a path that is too long even to look for
        place = f"{shortened(str(error.filename), 100)}: " if error.filename else ""
        tell(f"error: {place}{error.strerror or error}")
        return 2 if error.errno == errno.ENAMETOOLONG else 1
    except MemoryError:
        tell("error: this machine's memory is too small for that input")
        return 1


def _standing(one: Standing) -> str:
    bounds = f" ({one.bounds[0]:.0%} to {one.bounds[1]:.0%})" if one.bounds else ""
    return f"{one.passed} of {one.trials}{bounds}"


class Lines(Watcher):
    """For a log, as in CI."""

    _standings: Sequence[Standing] = ()

    def begin(self, opening: str, answers: int) -> None:
        tell(opening)
        self._due, self._done, self._told = answers, 0, time.monotonic()

    def advance(self) -> None:
        self._done += 1
        if time.monotonic() - self._told > _SECONDS_BETWEEN_LINES:
            self._told = time.monotonic()
            due = f" of {self._due}" if self._done <= self._due else ""
            standings = [f"; {one.name} {_standing(one)}" for one in self._standings if one.trials]
            tell(f"{self._done}{due} replies{''.join(standings)}")

    def stand(self, standings: Sequence[Standing]) -> None:
        self._standings = standings

    def remark(self, text: str) -> None:
        tell(text)

    def phase(self, text: str) -> None:
        self._due = 0
        tell(text)

    def notice(self, text: str) -> None:
        tell(text)


class Bar(Lines):
    """For a terminal, where the standings are drawn again in place."""

    def begin(self, opening: str, answers: int) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.progress import MofNCompleteColumn, Progress

        tell(opening)
        self._due, self._done = answers, 0
        self._bar = Progress(*Progress.get_default_columns(), MofNCompleteColumn())
        self._task = self._bar.add_task("replies", total=answers)
        self._live = Live(self._bar, console=Console(stderr=True), redirect_stdout=False)
        self._live.start()

    def advance(self) -> None:
        self._done += 1
        self._bar.update(self._task, completed=self._done, total=max(self._done, self._due))

    def stand(self, standings: Sequence[Standing]) -> None:
        from rich.console import Group
        from rich.text import Text

        width = max((len(one.name) for one in standings), default=0)
        lines = [for_terminal(f"{one.name:{width}}  {_standing(one)}") for one in standings]
        self._live.update(Group(*map(Text, lines), self._bar))

    def end(self) -> None:
        self._live.stop()


def watcher() -> Watcher:
    return Bar() if sys.stderr.isatty() else Lines()
