"""What a model's tokens cost: by the study's own table, or else by genai-prices."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

from misremember.core.errors import not_installed
from misremember.core.trial import ModelSpec
from misremember.models.access import is_at_home
from misremember.models.base import Reply
from misremember.models.providers import Environment, is_hosted, provider_of

_RANGE = {"least": 0, "most": 1_000_000}
_SAMPLE = 1000  # tokens; far below the length from which some providers charge more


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


@dataclass(frozen=True)
class Prices:
    given: Mapping[str, Price] = field(default_factory=dict)  # by the study
    env: Environment = field(default_factory=dict, repr=False)

    def of(self, spec: ModelSpec) -> Price | None:
        """None is not known."""
        return self.stated(spec) or self.listed(spec) or (None if is_hosted(spec) else FREE)

    def listed(self, spec: ModelSpec, reply: Reply | None = None) -> Price | None:
        """In US dollars, where the study gives none. A reply names the model and tier to pay for.

        Any other address may serve the same name at any price.
        """
        if self.stated(spec) or not (is_hosted(spec) and is_at_home(spec, self.env)):
            return None
        name, tier, speed = spec.name, spec.tier, str(spec.options.get("speed", ""))
        if reply:
            name, tier, speed = reply.model or name, reply.tier or tier, reply.speed or speed
        try:
            return _price_at(provider_of(spec).price_list, name, tier.lower(), speed.lower())
        except ImportError as error:
            raise not_installed(spec.label, error) from None

    def stated(self, spec: ModelSpec) -> Price | None:
        return self.given.get(spec.column) or self.given.get(spec.label)


def price_list_name() -> str:
    from genai_prices import __version__

    return f"genai-prices {__version__}"


@cache
def _price_at(provider: str, model: str, tier: str, speed: str) -> Price | None:
    """Where the list has no rate for a dearer service, it gives the standard one without a word."""
    context = {"service_tier": tier, "speed": speed}
    if provider == "google" and tier == "flex":  # Google bills it at the batch rate
        context["processing"] = "batch"
    price = _list_price(provider, model, {key: value for key, value in context.items() if value})
    is_dearer = tier in ("priority", "fast") or speed == "fast"
    return None if is_dearer and price == _list_price(provider, model, {}) else price


def _list_price(provider: str, model: str, context: dict[str, str]) -> Price | None:
    """From the table inside the package. Nothing is fetched."""
    from genai_prices import Usage, calc_price

    def rate(usage: Usage) -> float:
        cost = calc_price(usage, model, provider_id=provider, price_context=context).total_price
        return float(cost * 1_000_000 / _SAMPLE)

    try:
        price = Price(
            input=rate(Usage(input_tokens=_SAMPLE)),
            output=rate(Usage(output_tokens=_SAMPLE)),
            cached=rate(Usage(input_tokens=_SAMPLE, cache_read_tokens=_SAMPLE)),
            cache_write=rate(Usage(input_tokens=_SAMPLE, cache_write_tokens=_SAMPLE)),
        )
    except LookupError:
        return None
    return price if price.input or price.output else None  # an empty entry is not a gift
