"""From a user's flags and variables to an experiment, and the settings and limits of its run."""

import math
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from misremember.core.errors import (
    InputError,
    LimitError,
    RunError,
    UnmeteredError,
    not_installed,
    whole_number,
)
from misremember.core.escape import for_terminal, one_line
from misremember.core.secrets import without_secrets
from misremember.core.trial import Experiment, ModelSpec, StudyRecord
from misremember.core.watcher import Watcher
from misremember.journal.folder import LOG
from misremember.judging.judge import judge_name
from misremember.models.access import server_digest
from misremember.models.base import Model, Reply, Request, Transport
from misremember.models.pool import ModelPool
from misremember.models.prices import FREE, Price, Prices, price_list_name
from misremember.models.providers import Environment
from misremember.protocols import PilotDesign
from misremember.protocols.base import is_counterbalanced
from misremember.study.pilot import pilot_experiment
from misremember.study.variables import Variables

if TYPE_CHECKING:
    from misremember.study.file import Study

PathLike = str | os.PathLike[str]


@dataclass
class Budget:
    max_calls: int | None = None
    max_cost: float | None = None
    prices: Prices = field(default_factory=Prices)
    calls: int = 0
    cost: float = 0.0

    def __post_init__(self) -> None:
        if self.max_calls is not None:
            whole_number(self.max_calls, "--max-calls", 1, 10**12)
        cost = self.max_cost
        if cost is not None and not (isinstance(cost, int | float) and 0 < cost < math.inf):
            raise InputError(f"--max-cost must be a number above 0; got {cost!r}")

    @property
    def limited(self) -> bool:
        return bool(self.max_calls or self.max_cost)

    @property
    def used(self) -> float:
        """The share that has been spent of whichever limit is nearer."""
        share_of_calls = self.calls / self.max_calls if self.max_calls else 0.0
        share_of_cost = self.cost / self.max_cost if self.max_cost else 0.0
        return max(share_of_calls, share_of_cost)

    @property
    def stop(self) -> LimitError:
        limits = {"--max-calls": self.max_calls, "--max-cost": self.max_cost}
        given = [f"{flag} {limit:.15g}" for flag, limit in limits.items() if limit]
        return LimitError(f"stopped by {' and '.join(given)}")

    def reserve(self, messages: int) -> None:
        """Counts a whole trial of the user's agent in advance, since it cannot resume halfway."""
        if self.max_calls and messages > self.max_calls:
            raise LimitError(f"{self.stop}: a single trial takes {messages:,} messages")
        if self.max_calls and self.calls + messages > self.max_calls:
            raise self.stop
        self.calls += messages

    def metered(self, model: Model, spec: ModelSpec, halt: Callable[[RunError], None]) -> Model:
        """The model, with its calls counted against the limits if there are any."""
        price = self.prices.of(spec) if self.max_cost else FREE
        if price is None:
            raise InputError(
                f'--max-cost needs [prices."{spec.column}"] in a study file, since no price is '
                "known for that model at its address"
            )
        return _Metered(model, spec, self, price, halt) if self.limited else model


@dataclass
class _Metered:
    model: Model
    spec: ModelSpec
    budget: Budget
    price: Price
    halt: Callable[[RunError], None]

    async def complete(self, request: Request) -> Reply:
        budget = self.budget
        if budget.used >= 1:
            raise budget.stop
        budget.calls += 1
        reply = await self.model.complete(request)
        # The reply may name another model or tier than was asked for, and that is what is paid for.
        served_price = budget.prices.listed(self.spec, reply) if budget.max_cost else None
        price = served_price or self.price
        budget.cost += price.of(reply.usage)
        has_usage = "input" in reply.usage and "output" in reply.usage
        if self.price != FREE and not has_usage:
            self.halt(
                UnmeteredError(
                    "stopped: a reply came without its usage, so --max-cost cannot be kept"
                )
            )
        if budget.max_cost and budget.cost >= budget.max_cost:
            self.halt(budget.stop)  # This also stops the calls that are waiting for a connection.
        return reply


def log(folder: Path, text: str) -> None:
    safe_text = for_terminal(one_line(without_secrets(text)))
    line = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {safe_text}\n"
    # A log that cannot be written must not hide the failure that it was about to record.
    with suppress(OSError), (folder / LOG).open("ab") as file:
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

    def placed(self, experiment: Experiment) -> Experiment:
        """Adds what the folder should record of each model: where it is served, and its price."""
        models = {model.column: model for model in experiment.models}
        servers = {name: server_digest(spec, self.env) for name, spec in models.items()}
        if self.judge:
            models[judge_name(self.judge)] = self.judge
        study = priced(experiment.study, models, self.budget.prices)
        return replace(experiment, study=study, servers=experiment.servers | servers)


def priced(study: StudyRecord, models: Mapping[str, ModelSpec], prices: Prices) -> StudyRecord:
    """Adds each model's price to the study, under the name that the results give the model."""
    given, listed = study.prices, study.list_prices
    for name, spec in models.items():
        if price := prices.listed(spec):
            listed[name] = asdict(price)
        elif price := prices.stated(spec):
            given[name] = asdict(price)
    data = dict(study.data)
    if given:
        data["prices"] = given
    if listed:
        data["list_prices"] = listed
        data["price_list"] = price_list_name()
    return StudyRecord(data)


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
            from misremember.study.as_played import as_played
            from misremember.study.expand import expand, judge_of, overridden
            from misremember.study.file import load_study
        except ImportError as error:
            raise not_installed("a study file", error) from None
        study = load_study(source) if isinstance(source, str) else source
        study = overridden(study, variables, flags.model, flags.replicates)
        study = as_played(study, variables.folder(study.name, flags.out), watcher.notice)
        experiment = expand(study)
        prices = study.prices
        judge = judge_of(study, variables, flags.judge)
        if flags.max_cost and not experiment.models:
            raise InputError(
                "--max-cost does not work with your own agent, since its model calls are not "
                "seen; use --max-calls, which counts messages"
            )
        _warn_if_unbalanced(experiment, study, watcher)
    return experiment, RunConfig(
        folder=variables.folder(experiment.name, flags.out),
        judge=judge,
        transport=variables.transport(flags.concurrency),
        env=os.environ,
        watcher=watcher,
        budget=Budget(flags.max_calls, flags.max_cost, Prices(prices, os.environ)),
    )


def _warn_if_unbalanced(experiment: Experiment, study: "Study", watcher: Watcher) -> None:
    factors = experiment.study.balanced
    if is_counterbalanced(experiment.trials, factors):
        return
    combinations = 2 ** len(factors)
    of_what = "replicates or of scenarios" if study.format > 1 else "replicates"
    watcher.notice(
        f"the levels of {' and '.join(factors)} will not come equally often; to balance them, use "
        f"a multiple of {combinations} {of_what}"
    )
