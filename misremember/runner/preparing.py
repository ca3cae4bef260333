"""From what a user asks for, with the variables, to an experiment and its setting."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from misremember.models.pool import not_installed
from misremember.protocols.base import block_size
from misremember.runner.budget import Budget
from misremember.runner.session import Setting
from misremember.runner.watcher import Watcher
from misremember.steps import Experiment
from misremember.study.pilot import PilotDesign, pilot_experiment
from misremember.study.variables import Variables

if TYPE_CHECKING:
    from misremember.study.file import Study


@dataclass(frozen=True)
class Flags:
    out: Path | None = None
    model: str | None = None
    judge: str | None = None
    replicates: int | None = None
    concurrency: int | None = None
    max_calls: int | None = None
    max_cost: float | None = None


def prepare(
    source: "PilotDesign | Study | str", flags: Flags, watcher: Watcher
) -> tuple[Experiment, Setting]:
    variables = Variables(os.environ, watcher.notice)
    prices = {}
    if isinstance(source, PilotDesign):
        agent = variables.agent(flags.model)
        experiment = pilot_experiment(source, agent, variables, flags.replicates)
        judge = variables.judge(agent, flags.judge)
    else:
        try:
            from misremember.study.expand import expand, judge_of, overridden
            from misremember.study.file import load_study
        except ImportError as error:
            raise not_installed("a study file", error) from None
        study = load_study(source) if isinstance(source, str) else source
        study = overridden(study, variables, flags.model, flags.replicates)
        experiment, judge, prices = (
            expand(study),
            judge_of(study, variables, flags.judge),
            study.prices,
        )
        balanced = experiment.study["balanced"]
        if study.replicates % (block := block_size(balanced)):
            watcher.notice(
                f"balancing {' and '.join(balanced)} takes a multiple of {block} replicates"
            )
    return experiment, Setting(
        folder=variables.folder(experiment.name, flags.out),
        judge=judge,
        transport=variables.transport(flags.concurrency),
        env=os.environ,
        watcher=watcher,
        budget=Budget(flags.max_calls, flags.max_cost, prices),
    )
