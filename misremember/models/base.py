"""The seam that agent, judge and diagnostics share: one request in, one reply out."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from misremember.core.digest import Data

Stop = Literal["end", "length", "refusal"]


class Message(NamedTuple):
    role: Literal["user", "assistant"]
    text: str


@dataclass(frozen=True, slots=True)
class Request:
    """A model reads the system text, then the history, then the user's message."""

    system: tuple[str, ...]  # blocks that later requests repeat, so a cache can hold them
    user: str
    max_tokens: int
    tail: str = ""  # the end of the system text, which changes from call to call
    schema: Data | None = None
    seed: int = 0  # for models that sample in process; never sent to a server
    opening: str = ""  # with `choices`: read the probability of each after this start of a reply
    choices: tuple[str, ...] = ()
    greedy: bool = False  # temperature 0, on an open model for which the user has set none
    history: tuple[Message, ...] = ()  # the conversation so far, the user and the model in turn
    # Hints for the provider. Two requests that differ only in these are the same request.
    json_mode: bool = field(default=False, compare=False)  # any JSON object, with no schema
    cacheable: bool = field(default=True, compare=False)  # if not, only its first block will recur

    @property
    def wants_json(self) -> bool:
        return self.json_mode or bool(self.schema)

    @property
    def messages(self) -> list[Message]:
        return [*self.history, Message("user", self.user)]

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
    tier: str = ""  # the service tier that the provider says it used
    speed: str = ""  # likewise; Anthropic's "fast" costs more
    tool_calls: list[Data] | None = None  # of the user's agent; None where it cannot show them
    with_thinking: str = ""  # the whole reply of the user's agent, if `text` leaves out a part


class Model(Protocol):
    async def complete(self, request: Request) -> Reply: ...


class Backend(Model, Protocol):
    """A model that holds connections or weights."""

    async def close(self) -> None: ...


@dataclass(frozen=True)
class Transport:
    """How calls travel. None of it changes a reply."""

    concurrency: int = 8
    attempts: int = 8
    timeout: float = 180.0
