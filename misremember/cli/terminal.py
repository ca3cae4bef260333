"""Results to stdout, everything else to stderr, and errors to exit codes."""

import os
import sys
from collections.abc import Callable
from typing import TextIO

from misremember.errors import InputError, RunError
from misremember.escape import for_terminal, one_line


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
