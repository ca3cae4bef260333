"""The command line: parse, call, print. Each command's module is imported only when it runs."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from misremember.cli.parser import build_parser
from misremember.cli.terminal import exit_code


def program(*command: str) -> int:
    """The program. A script that stands for one command names it."""
    if sys.getfilesystemencoding() != "utf-8" and "utf8" not in sys.orig_argv:
        # Run folders name their files in UTF-8, which Python can only be told as it starts.
        terminal = {"PYTHONIOENCODING": f"{sys.stdout.encoding}:replace"}
        restart = [sys.executable, "-X", "utf8", *sys.orig_argv[1:]]
        os.execve(sys.executable, restart, terminal | dict(os.environ))
    return main([*command, *sys.argv[1:]])


def main(argv: Sequence[str]) -> int:
    arguments = build_parser().parse_args(argv)
    module = import_module(f"misremember.cli.{arguments.command.replace('-', '_')}")
    return exit_code(lambda: module.command(arguments))
