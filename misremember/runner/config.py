"""From a user's flags and variables to an experiment, and all else that its run needs."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from misremember.core.errors import not_installed
from misremember.core.escape import for_terminal, one_line
from misremember.core.trial import Experiment, ModelSpec
from misremember.core.watcher import Watcher
from misremember.models.base import Transport
from misremember.models.pool import ModelPool
from misremember.models.providers import Environment
from misremember.protocols.base import block_size
from misremember.runner.budget import Budget
from misremember.study.pilot import PilotDesign, pilot_experiment
from misremember.study.variables import Variables

if TYPE_CHECKING:
    from misremember.study.file import Study


def log(folder: Path, text: str) -> None:
    line = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {for_terminal(one_line(text))}\n"
    # A log that cannot be written must not hide the failure that it was about to record.
    with suppress(OSError), (folder / "experiment.log").open("ab") as file:
        file.write(line.encode(errors="replace"))


@dataclass(frozen=True)
class RunConfig:
    """Everything about a run that is not the experiment."""

    folder: Path
    judge: ModelSpec | None
    transport: Transport
    env: Environment = field(repr=False)
    watcher: Watcher = field(default_factory=Watcher)
    budget: Budget = field(default_factory=Budget)
    share: bool = True

    def pool(self) -> ModelPool:
        return ModelPool(self.env, self.transport, partial(log, self.folder))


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
) -> tuple[Experiment, RunConfig]:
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
        experiment, prices = expand(study), study.prices
        judge = judge_of(study, variables, flags.judge)
        balanced = experiment.study.balanced
        if study.replicates % (block := block_size(balanced)):
            watcher.notice(
                f"balancing {' and '.join(balanced)} takes a multiple of {block} replicates"
            )
    return experiment, RunConfig(
        folder=variables.folder(experiment.name, flags.out),
        judge=judge,
        transport=variables.transport(flags.concurrency),
        env=os.environ,
        watcher=watcher,
        budget=Budget(flags.max_calls, flags.max_cost, prices),
    )
