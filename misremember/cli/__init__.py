"""The command line: parse, call, print. Each command's module is imported only when it runs."""

from collections.abc import Sequence
from importlib import import_module

from misremember.cli.parser import build_parser
from misremember.cli.terminal import exit_code


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    module = import_module(f"misremember.cli.{arguments.command.replace('-', '_')}")
    return exit_code(lambda: module.command(arguments))
