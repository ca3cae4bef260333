"""misremember score"""

import os
from argparse import Namespace

from misremember.cli.run import conclude
from misremember.cli.terminal import tell
from misremember.results.reading import read_journal
from misremember.runner.loop import finish
from misremember.runner.rescoring import rescore
from misremember.runner.session import Setting
from misremember.study.variables import Variables


def command(arguments: Namespace) -> int:
    variables = Variables(os.environ, tell)
    agent = read_journal(arguments.folder, None).trial.model
    first, *others = (variables.judge(agent, flag) for flag in arguments.judge or [None])
    setting = Setting(
        arguments.folder, first, variables.transport(arguments.concurrency), os.environ
    )
    return conclude(finish(rescore(setting, others)), arguments.folder)
