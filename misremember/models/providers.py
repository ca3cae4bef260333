"""The one table of providers, with their keys, addresses, models and prices."""

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from urllib.parse import quote, urlsplit

from misremember.core.errors import InputError, expected_one_of
from misremember.core.trial import MOCK, ModelSpec

Environment = Mapping[str, str]
# Given no key, the SDKs would look for credentials of their own and send those.
NO_KEY = "no-key-needed"
RETIREMENTS = {
    "gpt-5-mini": (date(2026, 12, 11), "gpt-6.1-terra"),
    "gpt-4o-mini": (date(2027, 1, 14), "gpt-6-luna"),
    "gemini-2.5-flash": (date(2026, 12, 1), "gemini-3.5-flash-lite"),
}
_SNAPSHOT = re.compile(
    r":latest$|[-@](\d{4}-\d\d-\d\d|\d{8}|\d\d-\d\d|0\d\d|[01]\d[0-3]\d|latest)$"
)


@dataclass(frozen=True)
class Provider:
    """One with a `url` is hosted. Its adapter is called with the spec, an Access and a time-out;
    any other's with the spec, a batch size and a function that raises once the run has stopped."""

    adapter: str  # as module:name under misremember.models, imported only when it is chosen
    url: str = ""
    url_variable: str = ""
    key_variables: tuple[str, ...] = ()
    default_model: str = ""
    packages: tuple[str, ...] = ()  # as module or module=package; a run records their versions
    extra: str = ""
    # The usual caps leave room for reasoning tokens.
    neutral_cap: int = 2048
    probe_cap: int = 2048
    reads_probabilities: bool = False
    sampling_notice: str = ""  # for a user who sets a temperature


# With several keys set and no provider named, the first of these is used.
PROVIDERS = {
    "openai": Provider(
        "openai_api:OpenAIModel",
        url="https://api.openai.com/v1",
        url_variable="OPENAI_BASE_URL",
        key_variables=("OPENAI_API_KEY",),
        default_model="gpt-4o-mini",
        packages=("openai",),
    ),
    "anthropic": Provider(
        "anthropic_api:AnthropicModel",
        url="https://api.anthropic.com",
        url_variable="ANTHROPIC_BASE_URL",
        key_variables=("ANTHROPIC_API_KEY",),
        default_model="claude-opus-4-8",
        packages=("anthropic",),
    ),
    "gemini": Provider(
        "gemini_api:GeminiModel",
        url="https://generativelanguage.googleapis.com/",
        url_variable="GOOGLE_GEMINI_BASE_URL",
        key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        default_model="gemini-2.5-flash",
        packages=("google.genai=google-genai",),
        sampling_notice="sampling settings are sent, but Gemini models from 3.5 on ignore them",
    ),
    "local": Provider(
        "local:LocalModel",
        packages=("transformers", "torch"),
        extra="local",
        neutral_cap=32,  # a small model can ramble for minutes
        probe_cap=160,
        reads_probabilities=True,
    ),
    MOCK: Provider(
        "mock:open_mock", sampling_notice="a mock agent has no use for sampling settings"
    ),
}
_UNKNOWN = Provider("")  # a run folder may name a provider that this release cannot call


def provider_of(spec: ModelSpec) -> Provider:
    return PROVIDERS.get(spec.provider, _UNKNOWN)


def is_hosted(spec: ModelSpec) -> bool:
    return bool(provider_of(spec).url)


def parse_model(text: str) -> ModelSpec:
    """Read `provider/model`. The model's own name may hold more slashes."""
    provider, _, name = text.strip().partition("/")
    if provider.lower() not in PROVIDERS:
        raise InputError(f"unknown provider: {expected_one_of(provider, PROVIDERS)}")
    return ModelSpec(provider.lower(), name)


def reply_cap(spec: ModelSpec, *, neutral: bool) -> int:
    if neutral:
        return spec.neutral_max_tokens or provider_of(spec).neutral_cap
    return spec.probe_max_tokens or provider_of(spec).probe_cap


@dataclass(frozen=True)
class Access:
    base_url: str = field(repr=False)
    key: str = field(repr=False)

    @property
    def address(self) -> str:
        """Host and port: the part of the URL that cannot be a secret."""
        return urlsplit(self.base_url).netloc.rpartition("@")[2]

    def redact(self, text: str, shortest: int = 4) -> str:
        for secret in (self.key, urlsplit(self.base_url).password or ""):
            if len(secret) >= shortest:  # shorter ones are stand-ins, which may be plain words
                for spelling in (secret, quote(secret, safe=""), repr(secret)[1:-1]):
                    text = text.replace(spelling, "[key]")
        return text


def variable(env: Environment, name: str) -> str:
    return env.get(name, "").strip()


def detect_provider(env: Environment) -> str | None:
    for name, provider in PROVIDERS.items():
        if any(variable(env, key) for key in provider.key_variables):
            return name
    return None


def access_for(spec: ModelSpec, env: Environment) -> Access:
    """A model's own key variable wins. A provider's key never goes to an address in a study."""
    provider = provider_of(spec)
    url = spec.base_url or variable(env, provider.url_variable) or provider.url
    host = _host(url, "base_url" if spec.base_url else provider.url_variable)
    inherited = () if spec.base_url else provider.key_variables
    names = (spec.api_key_env,) if spec.api_key_env else inherited
    for name in names:
        if key := variable(env, name):
            if not (key.isascii() and key.isprintable()) or " " in key:
                raise InputError(f"{name} holds a space or a character that no key has")
            return Access(url, key)
    if _is_local(host) and not spec.api_key_env:
        return Access(url, NO_KEY)
    raise InputError(f"{spec.label} needs a key: set {' or '.join(names) or 'its api_key_env'}")


def _host(url: str, origin: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.hostname
    except ValueError:
        pass
    raise InputError(f"{origin} must be a URL such as http://127.0.0.1:8080/v1")


def _is_local(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".local", ".localhost", ".internal", ".lan"))


def _family(name: str) -> str:
    return _SNAPSHOT.sub("", name.lower().rpartition("/")[2])


def same_model(asked: str, served: str) -> bool:
    """A dated snapshot of a model is that model, unless another snapshot was asked for."""
    bare = re.sub(r"[-:]latest$", "", asked.lower().rpartition("/")[2])
    return bare in (served.lower().rpartition("/")[2], _family(served))


def default_model(provider: str, today: date) -> tuple[str, str]:
    """The model to use when none is named, and a notice if it is a successor."""
    name, notice = PROVIDERS[provider].default_model, ""
    while name in RETIREMENTS and today >= RETIREMENTS[name][0]:
        end, successor = RETIREMENTS[name]
        name, notice = successor, f"the default {name} ended on {end}; using {successor}"
    return name, notice


def retirement_warning(name: str, today: date) -> str:
    if _family(name) not in RETIREMENTS:
        return ""
    end, successor = RETIREMENTS[_family(name)]
    return f"{name} {'ended' if today >= end else 'ends'} on {end}; its successor is {successor}"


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
