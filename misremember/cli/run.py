"""misremember run"""

from argparse import Namespace
from dataclasses import fields
from pathlib import Path

from misremember.cli.progress import watcher
from misremember.cli.terminal import show, tell
from misremember.errors import InputError
from misremember.models.pool import not_installed
from misremember.runner.deriving import Outcome
from misremember.runner.loop import finish
from misremember.runner.preparing import Flags, prepare
from misremember.runner.session import run_experiment
from misremember.runner.watcher import Watcher
from misremember.study.pilot import PilotDesign


def command(arguments: Namespace) -> int:
    return run_design(PilotDesign.published(), arguments, watcher(), report=not arguments.no_report)


def flags_of(arguments: Namespace) -> Flags:
    return Flags(**{flag.name: getattr(arguments, flag.name, None) for flag in fields(Flags)})


def run_design(
    design: PilotDesign, arguments: Namespace, progress: Watcher, *, report: bool = False
) -> int:
    experiment, setting = prepare(arguments.study or design, flags_of(arguments), progress)
    code = conclude(finish(run_experiment(experiment, setting)), setting.folder)
    if report and code == 0:
        _report(setting.folder)
    return code


def _report(folder: Path) -> None:
    """The run is whole without its report, so what stands in the way of one is only said."""
    try:
        from misremember.report.page import write_report

        tell(f"the report is {write_report([folder])}")
    except ImportError as error:
        tell(str(not_installed("the report", error)))
    except InputError as obstacle:
        tell(f"no report: {obstacle}")


def conclude(outcome: Outcome, folder: Path) -> int:
    for problem in outcome.problems:
        tell(problem if problem.startswith("stopped") else f"error: {problem}")
    if outcome.problems:
        tell(f"every reply so far is kept in {folder}; the same command resumes what it can")
        return 1
    show(outcome.text())
    tell(f"files are in {folder}")
    return 0
