"""misremember score"""

import os
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from misremember.cli.replay import writable
from misremember.cli.run import conclude
from misremember.cli.terminal import show, tell
from misremember.errors import InputError
from misremember.judging.rules import RULES
from misremember.models.base import ModelSpec
from misremember.models.pool import not_installed
from misremember.results.judge_tables import between_judges
from misremember.results.pilot_folder import PILOT_JUDGE
from misremember.results.reading import is_pilots, read_manifest, recordings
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
    flags = arguments.judge or [_own_judge(folder, variables)]
    judges = [_judge(flag, agent, variables) for flag in flags]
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


def _own_judge(folder: Path, variables: Variables) -> str | None:
    """Unless told otherwise, a folder that a model has judged is put to the same model."""
    if variables.names("SCORER") or is_pilots(folder):
        return None
    name = read_manifest(folder).judge
    if " " in name:
        raise InputError(
            f"{folder} was judged by {name}; name a judge, or its study file, with --judge"
        )
    return None if name in (RULES, PILOT_JUDGE) else name


def _judge(flag: str | None, agent: ModelSpec | None, variables: Variables) -> ModelSpec | None:
    if not (flag and flag.lower().endswith(".toml")):
        return variables.judge(agent, flag)
    try:
        from misremember.study.expand import named_judge
        from misremember.study.file import load_study
    except ImportError as error:
        raise not_installed("a study file", error) from None
    study = load_study(flag)
    if not study.judges:
        raise InputError(f"{flag} names no judge")
    return named_judge(study, variables)
