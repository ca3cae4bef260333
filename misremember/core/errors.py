"""The errors that users see. Each message is one line that names the cause."""

import difflib
from collections.abc import Callable, Iterable
from pathlib import Path

Notify = Callable[[str], None]  # tells the user something that is no error
_MOST_CAUSES, _MOST_LINES = 50, 50  # that one message names


class InputError(Exception):
    """Bad usage or input, found before anything was spent. The command exits 2."""


class RunError(Exception):
    """Work is left or a file is damaged; what was paid for is on disk. The command exits 1."""

    # One cause can give many messages, each naming its own step or file. Errors with the same
    # common cause are reported together.
    common_cause = ""

    def because(self, common_cause: str) -> "RunError":
        self.common_cause = common_cause
        return self


class LimitError(RunError):
    """The run stopped at a limit that the user set. Nothing failed."""


class UnmeteredError(RunError):
    """A reply came without its token counts, so a limit on cost cannot be kept."""


class NothingMeasuredError(RunError):
    """Every trial was played, and no reply enters any figure."""


class TrialError(RunError):
    """An error that spoils one trial. The other trials go on."""


class RefusedError(TrialError):
    """The server refused this request, and did not say that it would refuse any other."""


class SuspectRefusalError(RefusedError):
    """A refusal that is usually about the model or the account, and sometimes about one request."""


class MessageError(TrialError):
    """The user's agent failed. The message may have arrived, so only a new user can go on."""

    def __init__(self, message: str, wait: float | None = None):
        super().__init__(message)
        self.wait = wait


class ModelDownError(RunError):
    """No call to this model can succeed now: key, credit, name, settings or an outage."""


class JudgeDownError(RunError):
    """The judge's model is down. Every trial needs it, so the whole run stops."""


class ContextOverflowError(TrialError):
    """This request is too long for the model; other requests may still fit."""


class TransientError(RunError):
    """Worth trying again, after `wait` seconds if the server named a time."""

    def __init__(self, message: str, wait: float | None = None):
        super().__init__(message)
        self.wait = wait


class RateLimitError(TransientError):
    """The server asks for fewer calls."""


class TimedOutError(TransientError):
    """No reply came in time, perhaps because our own calls are waiting for each other."""


class WriteError(RunError):
    """A file could not be written. The run stops, so as not to pay for replies it cannot keep."""

    def __init__(self, path: Path, error: OSError) -> None:
        super().__init__(f"{path}: cannot be written: {error.strerror}")
        self.common_cause = str(error.strerror)


class FileError(Exception):
    """An error at a line of a file, which an audit can list as a fault."""

    def __init__(self, path: Path, line: int, cause: str) -> None:
        super().__init__(f"{path}:{line}: {cause}" if path.is_file() else f"{path}: {cause}")
        self.path, self.line, self.cause = path, line, cause


class UnreadableError(FileError, InputError):
    """A file that is missing, or not in the format that its name promises."""

    @classmethod
    def of_all(cls, path: Path, problems: Iterable[tuple[int, str]]) -> "UnreadableError":
        """One message for all the bad lines of a file, so that they can be mended in one go."""
        lines_by_cause: dict[str, list[int]] = {}
        for line, cause in sorted(problems):
            lines_by_cause.setdefault(cause, []).append(line)
        first_cause, *other_causes = lines_by_cause
        first_line, *repeats = lines_by_cause[first_cause]
        parts = [f"{first_cause} (also on {_lines(repeats)})" if repeats else first_cause]
        for cause in other_causes[:_MOST_CAUSES]:
            parts.append(f"On {_lines(lines_by_cause[cause])}: {cause}")
        remaining_lines: list[int] = []
        for cause in other_causes[_MOST_CAUSES:]:
            remaining_lines += lines_by_cause[cause]
        if remaining_lines:
            parts.append(f"There are more problems on {_lines(remaining_lines)}")
        return cls(path, first_line, ". ".join(parts))


def _lines(numbers: list[int]) -> str:
    named = ", ".join(map(str, numbers[:_MOST_LINES]))
    if len(numbers) > _MOST_LINES:
        named += f" and {len(numbers) - _MOST_LINES:,} more"
    return f"line {named}" if len(numbers) == 1 else f"lines {named}"


class DamagedError(FileError, RunError):
    """One of a run's own records has changed since it was written."""


class InvalidError(DamagedError):
    """A record is unchanged since it was written, but its content makes no sense."""


def expected_one_of(given: object, valid: Iterable[str]) -> str:
    """Finish a message about an unknown name, with the nearest valid one."""
    names = list(valid)
    nearest = difflib.get_close_matches(str(given).strip().lower(), names, n=1, cutoff=0.5)
    hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
    return f"got {given!r}{hint}; expected one of: {', '.join(names)}"


def not_installed(what: str, error: ImportError, extra: str = "") -> InputError:
    if not error.name:  # a library's own complaint, which says what it lacks
        return InputError(f"{what} cannot be loaded: {error}")
    target = f"'.[{extra}]'" if extra else "."
    return InputError(
        f"{what} needs the package {error.name}; in the misremember checkout run: "
        f"pip install {target}"
    )


def whole_number(value: object, what: str, least: int, most: int) -> int:
    if type(value) is not int or not least <= value <= most:
        raise InputError(f"{what} must be a whole number from {least} to {most}; got {value!r}")
    return value
