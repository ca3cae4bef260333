"""The command that passes or fails an agent: check."""

import json
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path

from misremember.cli.terminal import show, tell, watcher
from misremember.core.errors import InputError, RunError, not_installed
from misremember.core.files import read_bytes, write_text

_EXIT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3}


def check_command(arguments: Namespace) -> int:
    try:
        from misremember.runner.checking import CheckOptions, run_check
    except ImportError as error:
        raise not_installed("check", error) from None
    options = CheckOptions(
        arguments.facts, arguments.at_least, arguments.judge, arguments.baseline, arguments.out
    )
    if arguments.junit:
        _make_room_for_junit(arguments.junit)
    try:
        with redirect_stdout(sys.stderr):  # an agent's own prints must not get into --json
            result = run_check(arguments.agent, options, watcher(), Path("output"))
    except (RunError, KeyboardInterrupt) as error:  # exit 1 would say that the agent had failed
        tell(f"error: {error}" if str(error) else "interrupted; give --out its folder to resume")
        return _EXIT_CODES["inconclusive"]
    show(json.dumps(result.to_data(), indent=1) if arguments.json else str(result))
    if arguments.junit:
        write_text(arguments.junit, result.junit())
    tell(f"files are in {result.folder}")
    return _EXIT_CODES[result.verdict]


def _make_room_for_junit(path: Path) -> None:
    """An earlier report goes first, so that it cannot pass for this check's."""
    if path.exists() and (content := read_bytes(path)) and b"<testsuite" not in content:
        raise InputError(f"--junit: {path} exists, and is no JUnit report; name another file")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"--junit: {path} cannot be written: {error.strerror}") from None
