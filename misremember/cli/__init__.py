"""The command line: parse, call, print.

A command's module, and any library that it needs, is imported only when it runs.
"""

import gc
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from misremember.cli.parser import build_parser
from misremember.cli.terminal import exit_code, tell
from misremember.core.errors import not_installed

# Each is the function NAME_command of its group's module.
_GROUPS = {
    "running": ("run", "plan", "init", "replay"),
    "checking": ("check", "hunt", "facts"),
    "judging": ("score", "judge-check", "review"),
    "reading": ("summary", "audit", "show", "report", "drift"),
    "diagnostics": ("chat", "probe", "check-memory"),
}


def program(*command: str, run_name: str = "") -> int:
    """The program. A script that stands for one command names it, and run_experiment.py's run."""
    if sys.getfilesystemencoding() != "utf-8" and "utf8" not in sys.orig_argv:
        # Run folders name their files in UTF-8, which Python can only be told as it starts.
        terminal = {"PYTHONIOENCODING": f"{sys.stdout.encoding}:replace"}
        restart = [sys.executable, "-X", "utf8", *sys.orig_argv[1:]]
        os.execve(sys.executable, restart, terminal | dict(os.environ))
    gc.set_threshold(50_000)  # a large run is millions of small objects, with hardly any cycles
    return main([*command, *sys.argv[1:]], run_name)


def main(argv: Sequence[str], run_name: str = "") -> int:
    arguments = build_parser().parse_args(argv)

    def work() -> int:
        command = _command_named(arguments.command)
        if "folder" in arguments and arguments.folder is None:
            arguments.folder = _pilots_folder(run_name)
        return int(command(arguments))

    return exit_code(work)


def _command_named(name: str) -> Any:
    group = next(group for group, names in _GROUPS.items() if name in names)
    try:
        return resolve_name(f"{__name__}.{group}:{name.replace('-', '_')}_command")
    except ImportError as error:
        raise not_installed(f"the command {name}", error) from None


def _pilots_folder(run_name: str) -> Path:
    from misremember.study.pilot import DEFAULT_NAME, last_folder
    from misremember.study.variables import Variables

    folder = last_folder(run_name or DEFAULT_NAME, Variables(os.environ))
    tell(f"reading {folder}")
    return folder
