"""misremember score"""

import os
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from misremember.cli.replay import writable
from misremember.cli.run import conclude
from misremember.cli.terminal import show, tell
from misremember.results.judge_tables import between_judges
from misremember.results.reading import is_pilots, recordings
from misremember.results.summary import summary_of
from misremember.runner.deriving import Outcome
from misremember.runner.loop import finish
from misremember.runner.rescoring import rescore
from misremember.runner.session import Setting
from misremember.study.variables import Variables


def command(arguments: Namespace) -> int:
    folder, out = arguments.folder, arguments.out
    variables = Variables(os.environ, tell)
    agent = next((recording.trial.model for recording in recordings(folder)), None)
    judges = [variables.judge(agent, flag) for flag in arguments.judge or [None]]
    transport = variables.transport(arguments.concurrency)

    def judge_in(place: Path | None) -> Outcome:
        setting = Setting(writable(folder, place), judges[0], transport, os.environ)
        return finish(rescore(setting, judges[1:]))

    if is_pilots(folder) and not out and not any(judges):
        with TemporaryDirectory() as scratch:  # the rules judge costs nothing, so nothing is lost
            outcome = judge_in(Path(scratch))
        show(summary_of(outcome.run))
    elif conclude(outcome := judge_in(out), out or folder):
        return 1
    show("\n" + between_judges(outcome.run))
    return 0
