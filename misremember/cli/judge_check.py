"""misremember judge-check"""

import os
from argparse import Namespace
from pathlib import Path

from misremember.cli.progress import watcher
from misremember.cli.terminal import show, tell
from misremember.runner.judge_check import check_judge
from misremember.runner.loop import finish
from misremember.runner.session import Setting
from misremember.study.variables import Variables


def command(arguments: Namespace) -> int:
    variables = Variables(os.environ, tell)
    judge = variables.judge(None, arguments.judge)
    folder = arguments.out or Path("output", "judge-check")
    setting = Setting(folder, judge, variables.transport(), os.environ, watcher())
    show(finish(check_judge(setting, held_out=arguments.held_out)))
    return 0
