"""Limits on what one invocation may spend."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from misremember.core.errors import InputError, LimitError, RunError, UnmeteredError
from misremember.core.trial import ModelSpec
from misremember.models.base import Model, Reply, Request
from misremember.models.prices import FREE, Price, price_of
from misremember.study.variables import whole_number


@dataclass
class Budget:
    max_calls: int | None = None
    max_cost: float | None = None
    prices: Mapping[str, Price] = field(default_factory=dict)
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
        """The share that is gone of whichever limit is nearer."""
        return max(
            self.calls / (self.max_calls or math.inf), self.cost / (self.max_cost or math.inf)
        )

    @property
    def stop(self) -> LimitError:
        limits = {"--max-calls": self.max_calls, "--max-cost": self.max_cost}
        given = [f"{flag} {limit:g}" for flag, limit in limits.items() if limit]
        return LimitError(f"stopped by {' and '.join(given)}")

    def metered(self, model: Model, spec: ModelSpec, halt: Callable[[RunError], None]) -> Model:
        price = price_of(spec, self.prices) if self.max_cost else FREE
        if price is None:
            raise InputError(f'--max-cost needs [prices."{spec.column}"] in the study file')
        return _Metered(model, self, price, halt) if self.limited else model


@dataclass
class _Metered:
    model: Model
    budget: Budget
    price: Price
    halt: Callable[[RunError], None]

    async def complete(self, request: Request) -> Reply:
        budget = self.budget
        if budget.used >= 1:
            raise budget.stop
        budget.calls += 1
        reply = await self.model.complete(request)
        budget.cost += self.price.of(reply.usage)
        if self.price != FREE and not {"input", "output"} <= reply.usage.keys():
            self.halt(
                UnmeteredError(
                    "stopped: a reply came without its usage, so --max-cost cannot be kept"
                )
            )
        if budget.max_cost and budget.cost >= budget.max_cost:
            self.halt(budget.stop)  # also for the calls that still wait for a connection
        return reply
