"""Runs a program with a limit on its time and its output. Past either, it is ended."""

import asyncio
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import psutil

from misremember.agents.user.bodies import LARGEST_BODY

_TERMINAL_CODE = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # a colour or a move of the cursor, such as ESC [31m
    r"|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)"  # a link or a window's title
)


@dataclass(frozen=True)
class Ended:
    status: int
    stdout: str
    stderr: str
    timed_out: bool
    printed_too_much: bool


async def run_program(
    words: Sequence[str], given: str, cwd: Path, env: Mapping[str, str], timeout: float
) -> Ended:
    """`given` is its standard input. Raises OSError or ValueError if it cannot be started."""
    # Files and not pipes: a child that stays behind to write the memory would hold a pipe open.
    with (
        tempfile.TemporaryFile() as stdin,
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as stderr,
    ):

        def is_too_much() -> bool:
            return _size(stdout) + _size(stderr) > LARGEST_BODY

        stdin.write(given.encode())
        stdin.seek(0)
        process = subprocess.Popen(
            words,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            cwd=cwd,
            env=env,
            start_new_session=True,
        )
        timed_out = False
        try:
            async with asyncio.timeout(timeout):
                while process.poll() is None and not is_too_much():
                    await asyncio.sleep(0.005)
        except TimeoutError:
            timed_out = True
        finally:  # also at Ctrl-C
            if process.returncode is None:
                _end_with_children(process)
        return Ended(process.returncode, _text(stdout), _text(stderr), timed_out, is_too_much())


def _end_with_children(process: subprocess.Popen[bytes]) -> None:
    """Both ways are needed: the group has the orphans, and the tree those that left the group."""
    children = []
    with suppress(psutil.Error):
        children = psutil.Process(process.pid).children(recursive=True)
    with suppress(AttributeError, OSError):  # Windows has no groups
        os.killpg(process.pid, signal.SIGKILL)
    for child in children:
        with suppress(psutil.Error):
            child.kill()
    process.kill()
    process.wait()


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return _TERMINAL_CODE.sub("", file.read(LARGEST_BODY).decode("utf-8-sig", "replace")).strip()
