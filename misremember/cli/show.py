"""misremember show"""

from argparse import Namespace

from misremember.cli.terminal import show
from misremember.results.showing import memory_text, step_text


def command(arguments: Namespace) -> int:
    folder, trial = arguments.folder, arguments.trial
    show(step_text(folder, trial, arguments.step) if arguments.step else memory_text(folder, trial))
    return 0
