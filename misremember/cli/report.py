"""misremember report"""

from argparse import Namespace

from misremember.cli.terminal import show
from misremember.report.page import write_report


def command(arguments: Namespace) -> int:
    show(str(write_report(arguments.folders, arguments.out)))
    return 0
