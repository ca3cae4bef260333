"""The one table of providers, with their keys, addresses and models."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

from misremember.core.errors import InputError, expected_one_of
from misremember.core.trial import MOCK, ModelSpec

Environment = Mapping[str, str]
# When each ends and, where the provider has named one that we could check, the successor. A dated
# snapshot ends with its alias, unless it is listed. The SDKs' own lists are the source.
RETIREMENTS = {
    "gpt-4o-2024-05-13": (date(2026, 10, 23), ""),
    "gpt-4.1-nano": (date(2026, 10, 23), ""),
    "o1": (date(2026, 10, 23), ""),
    "o3-mini": (date(2026, 10, 23), ""),
    "o4-mini": (date(2026, 10, 23), ""),
    "gemini-2.5-flash": (date(2026, 12, 1), "gemini-3.5-flash-lite"),
    "gpt-5": (date(2026, 12, 11), "gpt-6.1-sol"),
    "gpt-5-mini": (date(2026, 12, 11), "gpt-6.1-terra"),
    "gpt-5-nano": (date(2026, 12, 11), ""),
    "o3": (date(2026, 12, 11), ""),
    "gpt-4o": (date(2027, 1, 14), "gpt-6-luna"),
    "gpt-4o-mini": (date(2027, 1, 14), "gpt-6-luna"),
    "gpt-4.1": (date(2027, 1, 14), "gpt-6-luna"),
    "gpt-4.1-mini": (date(2027, 1, 14), "gpt-6-luna"),
    "claude-opus-4-5": (date(2027, 1, 22), ""),
    "gpt-5.1": (date(2027, 4, 1), ""),
    "gpt-5.4-nano": (date(2027, 4, 1), ""),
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
    private_variables: tuple[str, ...] = ()  # its SDK sends these too, and they are as secret
    price_list: str = ""  # its name in genai-prices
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
        private_variables=("OPENAI_CUSTOM_HEADERS", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"),
        price_list="openai",
        default_model="gpt-4o-mini",
        packages=("openai",),
    ),
    "anthropic": Provider(
        "anthropic_api:AnthropicModel",
        url="https://api.anthropic.com",
        url_variable="ANTHROPIC_BASE_URL",
        key_variables=("ANTHROPIC_API_KEY",),
        private_variables=("ANTHROPIC_CUSTOM_HEADERS",),
        price_list="anthropic",
        default_model="claude-opus-4-8",
        packages=("anthropic",),
    ),
    "gemini": Provider(
        "gemini_api:GeminiModel",
        url="https://generativelanguage.googleapis.com/",
        url_variable="GOOGLE_GEMINI_BASE_URL",
        key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        price_list="google",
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


def variable(env: Environment, name: str) -> str:
    return env.get(name, "").strip()


def detect_provider(env: Environment) -> str | None:
    for name, provider in PROVIDERS.items():
        if any(variable(env, key) for key in provider.key_variables):
            return name
    return None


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
    listed = RETIREMENTS.get(name.lower().rpartition("/")[2]) or RETIREMENTS.get(_family(name))
    if not listed:
        return ""
    end, successor = listed
    warning = f"{name} {'ended' if today >= end else 'ends'} on {end}"
    return f"{warning}; its successor is {successor}" if successor else warning
