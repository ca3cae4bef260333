"""Results to stdout, progress and all else to stderr, and errors to exit codes."""

import errno
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TextIO

from misremember.core.errors import InputError, RunError
from misremember.core.escape import for_terminal, one_line, shortened
from misremember.core.watcher import Watcher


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
