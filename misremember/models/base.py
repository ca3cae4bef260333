"""The seam that agent, judge and diagnostics share: one request in, one reply out."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

from misremember.errors import InputError, RunError, expected_one_of
from misremember.plain import Data, to_data

HOSTED = ("openai", "anthropic", "gemini")
PROVIDERS = (*HOSTED, "local", "mock")
TRANSPORT_KEYS = ("base_url", "api_key_env")

Stop = Literal["end", "length", "refusal"]


@dataclass(frozen=True)
class ModelSpec:
    provider: str
    name: str = ""
    temperature: float | None = None
    top_p: float | None = None
    neutral_max_tokens: int | None = None
    probe_max_tokens: int | None = None
    max_tokens: int | None = None  # a judge's reply cap
    dtype: str | None = None
    alias: str | None = None  # tells apart two settings or servers of one model
    base_url: str | None = None
    api_key_env: str | None = None

    @classmethod
    def parse(cls, text: str) -> "ModelSpec":
        """Read `provider/model`. The model's own name may hold more slashes."""
        provider, _, name = text.strip().partition("/")
        if provider.lower() not in PROVIDERS:
            raise InputError(f"unknown provider: {expected_one_of(provider, PROVIDERS)}")
        return cls(provider.lower(), name)

    @property
    def label(self) -> str:
        return f"{self.provider}/{self.name}" if self.name else self.provider

    @property
    def column(self) -> str:
        return self.alias or self.label

    @property
    def sampling(self) -> Data:
        """The sampling settings that were asked for, and no others."""
        settings = {"temperature": self.temperature, "top_p": self.top_p}
        return {name: value for name, value in settings.items() if value is not None}

    def reply_cap(self, *, neutral: bool) -> int:
        # Hosted caps leave room for reasoning tokens; a small local model can ramble for minutes.
        if neutral:
            return self.neutral_max_tokens or (32 if self.provider == "local" else 2048)
        return self.probe_max_tokens or (160 if self.provider == "local" else 2048)

    def to_data(self) -> Data:
        """Without the transport: a run folder must not be able to say where a key is sent."""
        return {key: value for key, value in to_data(self).items() if key not in TRANSPORT_KEYS}


@dataclass(frozen=True, slots=True)
class Request:
    system: tuple[str, ...]  # blocks that later requests repeat, so a cache can hold them
    user: str
    max_tokens: int
    tail: str = ""  # the end of the system text, which changes from call to call
    schema: Data | None = None
    seed: int = 0  # for models that sample in process; never sent to a server
    opening: str = ""  # with `choices`: read the probability of each after this start of a reply
    choices: tuple[str, ...] = ()
    greedy: bool = False  # temperature 0, on an open model for which the user has set none

    @property
    def system_text(self) -> str:
        return "".join(self.system) + self.tail


@dataclass(frozen=True, slots=True)
class Reply:
    """`usage` counts `input` with its `cached` and `cache_write` parts, and `output` with its
    `reasoning` part. A count that the server did not give is absent, not zero."""

    text: str
    stop: Stop = "end"
    model: str = ""
    usage: dict[str, int] = field(default_factory=dict)
    sent: Data = field(default_factory=dict)
    stop_detail: str = ""
    logprobs: dict[str, float] = field(default_factory=dict)  # of each whole choice


class Model(Protocol):
    async def complete(self, request: Request) -> Reply: ...


class Backend(Model, Protocol):
    """A model that holds connections or weights."""

    async def close(self) -> None: ...


class PassingError(RunError):
    """Worth trying again, after `wait` seconds if the server named a time."""

    def __init__(self, message: str, wait: float | None = None, *, rate_limit: bool = False):
        super().__init__(message)
        self.wait = wait
        self.rate_limit = rate_limit


class ModelDownError(RunError):
    """No call to this model can succeed now: key, credit, name, settings or an outage."""


class ContextOverflowError(RunError):
    """This request is too long for the model; other requests may still fit."""
