"""What tokens cost. Prices come from the user's study file; none is built in."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from misremember.core.trial import ModelSpec
from misremember.models.providers import is_hosted

_RANGE = {"least": 0, "most": 1_000_000}


@dataclass(frozen=True)
class Price:
    """For a million tokens, in any one currency. The cache's rates default to that of input."""

    input: float = field(metadata=_RANGE)
    output: float = field(metadata=_RANGE)
    cached: float | None = field(default=None, metadata=_RANGE)
    cache_write: float | None = field(default=None, metadata=_RANGE)

    def of(self, usage: Mapping[str, int]) -> float:
        total = usage.get("input", 0) * self.input + usage.get("output", 0) * self.output
        for part, rate in (("cached", self.cached), ("cache_write", self.cache_write)):
            if rate is not None:
                total += usage.get(part, 0) * (rate - self.input)
        return total / 1e6


FREE = Price(0, 0)


def price_of(spec: ModelSpec, prices: Mapping[str, Price]) -> Price | None:
    unlisted = None if is_hosted(spec) else FREE
    return prices.get(spec.column) or prices.get(spec.label) or unlisted
