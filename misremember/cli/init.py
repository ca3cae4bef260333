"""misremember init"""

from argparse import Namespace

from misremember.cli.terminal import show
from misremember.study.starter import write_starter


def command(arguments: Namespace) -> int:
    study, scenario = write_starter(arguments.folder)
    show(
        f"wrote {study} and {scenario}\nnext: misremember plan {study}, or misremember run {study}"
    )
    return 0
