"""misremember run"""

from argparse import Namespace
from dataclasses import fields
from pathlib import Path

from misremember.cli.progress import watcher
from misremember.cli.terminal import show, tell
from misremember.runner.deriving import Outcome
from misremember.runner.loop import finish
from misremember.runner.preparing import Flags, prepare
from misremember.runner.session import run_experiment
from misremember.runner.watcher import Watcher
from misremember.study.pilot import PilotDesign


def command(arguments: Namespace) -> int:
    return run_design(PilotDesign.published(), arguments, watcher())


def flags_of(arguments: Namespace) -> Flags:
    return Flags(**{flag.name: getattr(arguments, flag.name, None) for flag in fields(Flags)})


def run_design(design: PilotDesign, arguments: Namespace, progress: Watcher) -> int:
    experiment, setting = prepare(arguments.study or design, flags_of(arguments), progress)
    return conclude(finish(run_experiment(experiment, setting)), setting.folder)


def conclude(outcome: Outcome, folder: Path) -> int:
    for problem in outcome.problems:
        tell(problem if problem.startswith("stopped") else f"error: {problem}")
    if outcome.problems:
        tell(f"every reply so far is kept in {folder}; the same command resumes what it can")
        return 1
    show(outcome.text())
    tell(f"files are in {folder}")
    return 0
