"""misremember run"""

import os
from argparse import Namespace
from pathlib import Path

from misremember.cli.progress import watcher
from misremember.cli.terminal import show, tell
from misremember.results.summary import summary_of
from misremember.runner.loop import finish
from misremember.runner.session import Outcome, Setting, run_experiment
from misremember.runner.watcher import Watcher
from misremember.study.pilot import PilotDesign, pilot_experiment
from misremember.study.variables import Variables


def command(arguments: Namespace) -> int:
    return run_design(PilotDesign.published(), arguments, watcher())


def run_design(design: PilotDesign, flags: Namespace, progress: Watcher) -> int:
    variables = Variables(os.environ, tell)
    agent = variables.agent(flags.model)
    experiment = pilot_experiment(design, agent, variables, flags.replicates)
    setting = Setting(
        folder=variables.folder(experiment.name, flags.out),
        judge=variables.judge(agent, flags.judge),
        transport=variables.transport(flags.concurrency),
        env=os.environ,
        watcher=progress,
    )
    return conclude(finish(run_experiment(experiment, setting)), setting.folder)


def conclude(outcome: Outcome, folder: Path) -> int:
    for problem in outcome.problems:
        tell(f"error: {problem}")
    if outcome.problems:
        tell(f"every reply so far is kept in {folder}; the same command resumes")
        return 1
    show(summary_of(outcome.run))
    tell(f"files are in {folder}")
    return 0
