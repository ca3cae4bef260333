"""misremember show"""

from argparse import Namespace

from misremember.cli.terminal import show
from misremember.errors import InputError
from misremember.results.checkpoints import checkpoint_text
from misremember.results.showing import memory_text, step_text


def command(arguments: Namespace) -> int:
    folder, trial, step = arguments.folder, arguments.trial, arguments.step
    if arguments.checkpoint or arguments.view:
        if step:
            raise InputError("--step does not go with --checkpoint or --view")
        show(checkpoint_text(folder, trial, arguments.checkpoint, arguments.view))
    else:
        show(step_text(folder, trial, step) if step else memory_text(folder, trial))
    return 0
