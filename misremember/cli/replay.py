"""misremember replay"""

import os
from argparse import Namespace
from pathlib import Path

from misremember.cli.progress import watcher
from misremember.cli.run import conclude
from misremember.cli.terminal import tell
from misremember.errors import InputError
from misremember.results.reading import is_pilots
from misremember.runner.loop import finish
from misremember.runner.replay import recorded_prompts, replay
from misremember.runner.session import Setting, run_experiment
from misremember.study.variables import Variables


def command(arguments: Namespace) -> int:
    folder, out = arguments.folder, arguments.out
    if not arguments.model:
        if arguments.judge:
            raise InputError("--judge goes with --model; to judge recorded replies, use score")
        return conclude(finish(replay(folder, out)), out)
    variables = Variables(os.environ, tell)
    agent = variables.agent(arguments.model)
    judge, transport = variables.judge(agent, arguments.judge), variables.transport()
    setting = Setting(out, judge, transport, os.environ, watcher())
    return conclude(finish(run_experiment(recorded_prompts(folder, out, agent), setting)), out)


def writable(folder: Path, out: Path | None) -> Path:
    """The folder that takes new verdicts: the run's own, or a replay of it."""
    if out:
        finish(replay(folder, out))
    elif is_pilots(folder):
        raise InputError(f"{folder} is not ours to change; add --out NEW to keep the results")
    return out or folder
