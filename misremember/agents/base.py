"""The agent seam: how the engine puts steps to an agent, and what the agent can show afterwards."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from misremember.agents.memory import open_memory
from misremember.agents.memory.base import MemoryFactory
from misremember.agents.soundness import turn_flaw
from misremember.core.caveats import Caveat, Fault
from misremember.core.digest import Data
from misremember.core.errors import Notify
from misremember.core.steps import Action, Exchange, Remembered, Step, Task
from misremember.core.trial import MemorySpec, ModelSpec, Trial
from misremember.journal.calls import Check, SharedCalls
from misremember.journal.trial_journal import AGENT, Call, CallKey, Failure, Journal, Spans
from misremember.models.base import Model, Reply, Request, Transport
from misremember.models.providers import Environment

CHARACTERS_A_TOKEN = 4
REPLY_TOKENS = 130  # the hundred words that the bundled personas allow
VERDICT_TOKENS = 40


@dataclass
class Resources:
    """What a run lends to its agents. Each model and memory system is opened once."""

    open_model: Callable[[ModelSpec], Model]
    env: Environment = field(default_factory=dict, repr=False)
    home: Path = Path()  # where a user's class is looked for
    transport: Transport = field(default_factory=Transport)
    log: Notify = lambda line: None
    trace: Notify | None = None  # is shown each request to the user's agent, and its reply
    # For calls that do not go through a model of ours. Raises LimitError if they do not all fit.
    reserve: Callable[[int], None] = lambda calls: None
    cleanup: AsyncExitStack = field(default_factory=AsyncExitStack)
    _memories: dict[MemorySpec, MemoryFactory] = field(default_factory=dict)

    def memory(self, spec: MemorySpec) -> MemoryFactory:
        if spec not in self._memories:
            self._memories[spec] = open_memory(spec, self.env, self.home)
        return self._memories[spec]


@dataclass(frozen=True)
class TrialContext:
    """What one trial's session may use."""

    journal: Journal
    folder: Path  # for its scratch files; it does not exist until it is made
    check: Check  # of each reply that the agent gets
    shared_calls: SharedCalls | None = None


@dataclass(frozen=True)
class Outgoing:
    """A step that is ready to be sent. The engine sends it, unless the journal has its reply."""

    request: Request
    recipient: Model
    notes: Data = field(default_factory=dict)  # journalled with the reply


class Session(Protocol):
    """An agent in the course of one trial."""

    async def prepare(self, step: Step) -> Outgoing | None:
        """None where the step needs no call.

        A step that is not remembered is sent while the conversation goes on. So it must be fixed
        here, as a whole request or as a copy of the agent, and sending it must leave no trace.
        """

    async def remember(self, step: Remembered, reply: str) -> None:
        """The step is over, and its reply, if it has one, is in the journal."""

    async def close(self) -> None: ...


SessionFactory = Callable[[TrialContext], Session]


@dataclass(frozen=True)
class MemoryState:
    """The journal's numbers of the records at one question. None is not known."""

    stored: Spans | None = None
    recalled: Spans | None = None


@dataclass(frozen=True)
class ExpectedCall:
    """For `plan`. Arms whose calls have the same `history` make them once."""

    step: Step
    history: int
    input_tokens: int | None  # None where the agent's own model calls are not seen
    output_tokens: int | None
    is_answer: bool = True  # or else a call that the agent makes on its own, or a replay


class Agent(ABC):
    """The defaults are those of an agent that can show nothing but what was said to it."""

    name: str
    model: ModelSpec | None = None  # where its calls go, if they go through us
    is_mock = False
    labels_injection = False
    shares_calls = False  # a reply depends on its request alone, so another arm's will do
    shows_requests = False  # the journal has what its model was sent, and what that used
    has_funnel = False  # its memory can lose a record, and it may be able to show that
    is_replayable = False  # all that it does follows from the steps and the replies
    action_tools: Sequence[str] = ()  # its tools that do a task, where a scenario names none

    @abstractmethod
    def open(self, resources: Resources) -> SessionFactory:
        """Once for a run. Whatever can be refused before a call is refused here."""

    @abstractmethod
    def expected_calls(self, trial: Trial) -> Iterator[ExpectedCall]: ...

    def check(self, trial: Trial) -> None:
        """Raises InputError if it cannot play these steps as they are meant."""
        return

    def whereabouts(self, resources: Resources) -> str:
        """A digest of what the study does not say about it. If it changes, so has the agent."""
        return ""

    def interruption(self, journal: Journal) -> Failure | None:
        """Why an unfinished attempt cannot go on from where it stopped, if it cannot."""
        return None

    def reply_check(self, trial: Trial) -> Check:
        """For one attempt at a trial. It sees the replies in the order in which they came."""
        remembered = {step.id for step in _turns_leaned_on(trial)}

        def check(key: CallKey, request: Request, reply: Reply) -> str:
            step, by, _ = key
            is_remembered = by == AGENT and step in remembered
            return turn_flaw(reply, request, trial.fact) if is_remembered else ""

        return check

    def doubts(self, journal: Journal) -> Counter[str]:
        """What did not spoil the trial, but may have changed its result; each in the plural."""
        cut = 0
        for step in _turns_leaned_on(journal.trial):
            call = journal.answer(step.id)
            cut += bool(step.keep == "whole" and call and call.reply.stop == "length")
        return +Counter({"remembered turns that were cut off": cut})

    def calls_made(self, action: Action, reply: Reply) -> list[Data] | None:
        """None where it cannot show them. Raises ValueError if the reply cannot be read."""
        return reply.tool_calls

    def replayed_reply(self, journal: Journal, answer: Call, earlier: Step) -> Reply | None:
        """If a replayed copy gave this answer, that copy's own reply to an earlier step."""
        return None

    def memory_at(self, call: Call) -> MemoryState:
        return MemoryState()

    def shown_at(self, journal: Journal, calls: Iterable[Call]) -> dict[str, list[str]]:
        """By step, the memory as it was put before the agent. A step is left out if not known."""
        return {}

    def faults(self, journal: Journal) -> Iterator[Fault]:
        """For an audit: where the journal is not what this agent would have left."""
        yield from ()

    def caveats(self, trial: Trial) -> Iterator[Caveat]:
        yield from ()


def _turns_leaned_on(trial: Trial) -> list[Exchange]:
    """A closing task is only an answer, like a probe's."""
    steps = trial.steps[:-1] if isinstance(trial.steps[-1], Task) else trial.steps
    return [step for step in steps if isinstance(step, Exchange)]
