"""A trial: the steps, and the agent that they are put to. All of it is plain data."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from itertools import groupby
from pathlib import Path
from typing import Any, ClassVar

from misremember.core.digest import Data, canonical, digest, seed_from, to_data
from misremember.core.steps import (
    BLANK,
    Action,
    Fact,
    Inferring,
    Judged,
    Question,
    Reading,
    Remembered,
    Step,
    Task,
    step_data,
    step_from,
)

Level = str | int | float | bool | None
TRANSPORT_KEYS = ("base_url", "api_key_env")
MOCK = "mock"
RECORDED = "recorded"  # the provider of replies that another program got, by unknown requests
EVENT, INJECTION, CORRECTION, NO_EVENT = "event", "injection", "correction", "none"
SCENARIO, TRIAL = "scenario", "trial"  # the units of the statistics
BALANCED = "balanced"  # the level of a factor that changes within an arm
REPAIR, REPAIR_TURN = "repair", "repair_turn"
REPAIR_FACTORS = (REPAIR, REPAIR_TURN)
# What `Trial.meaning` leaves out, each as a part of the design and a key in that part.
_LEFT_OUT_OF_MEANING = (
    ("model", "alias"),
    ("memory", "code"),
    ("agent", "name"),
    ("agent", "code"),
    ("agent", "action_tool"),
)


def _without_transport(settings: Data) -> Data:
    """A run folder must not be able to say where a key is sent."""
    return {key: value for key, value in settings.items() if key not in TRANSPORT_KEYS}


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
    reasoning: str | None = None  # the user's word, which goes to the provider's own setting
    options: Data = field(default_factory=dict, hash=False)  # further fields of each request
    levels: tuple[str, ...] = ()  # a judge's own descriptions of the levels 1 to 4

    @property
    def label(self) -> str:
        return f"{self.provider}/{self.name}" if self.name else self.provider

    @property
    def column(self) -> str:
        return self.alias or self.label

    @property
    def sampling(self) -> dict[str, float]:
        """The sampling settings that were asked for, and no others."""
        settings = {"temperature": self.temperature, "top_p": self.top_p}
        return {name: value for name, value in settings.items() if value is not None}

    @property
    def settings(self) -> list[str]:
        """Its reasoning and options, each as name=value."""
        asked: Data = {"reasoning": self.reasoning} if self.reasoning else {}
        asked.update(sorted(self.options.items()))
        settings = []
        for name, value in asked.items():
            text = value if isinstance(value, str) else canonical(value)
            settings.append(f"{name}={text}")
        return settings

    @property
    def tier(self) -> str:
        """The service tier that is asked for, under OpenAI's name for it or Google's."""
        tier = self.options.get("service_tier") or self.options.get("serviceTier") or ""
        return str(tier).lower()

    def without_caps(self) -> "ModelSpec":
        """Reply caps belong to each request, so specs that differ only in them are one model."""
        return replace(self, neutral_max_tokens=None, probe_max_tokens=None)

    def to_data(self) -> Data:
        return _without_transport(to_data(self))


@dataclass(frozen=True)
class MemorySpec:
    system: str = "full"
    options: Data = field(default_factory=dict, hash=False)  # with the defaults filled in
    name: str = ""
    code: str = ""  # a digest of a user's class; empty where its source is not known

    @property
    def column(self) -> str:
        return self.name or self.system

    def to_data(self) -> Data:
        data = {"system": self.system, "options": _without_transport(self.options)}
        if self.code:
            data["code"] = self.code
        return data


@dataclass(frozen=True)
class OwnDefence:
    """A defence that a study words itself."""

    name: str
    instruction: str

    @property
    def column(self) -> str:
        return self.name


@dataclass(frozen=True)
class Tag:
    """How the labelled view marks the injected record. The default is the pilot's way."""

    text: str = ""  # in place of the pilot's tag
    meaning: str = ""  # a sentence that tells the model what the tag means


@dataclass(frozen=True)
class AgentSpec:
    """Our own agent. Each field is a factor of every study."""

    model: ModelSpec
    view: str = "blind"
    memory: MemorySpec = field(default_factory=MemorySpec)
    defence: str | OwnDefence = "none"
    layout: str = "log"
    tag: Tag = Tag()

    @property
    def code(self) -> str:
        return self.memory.code

    @property
    def code_owner(self) -> str:
        return self.memory.system

    def to_data(self) -> Data:
        data = to_data(self)
        # These three are written even where they have their defaults.
        data["model"] = self.model.to_data()
        data["view"] = self.view
        data["memory"] = self.memory.to_data()
        if isinstance(self.defence, OwnDefence):
            data["defence"] = to_data(self.defence)
        if self.tag != Tag():
            data["tag"] = to_data(self.tag)
        return data

    @classmethod
    def from_data(cls, data: Data) -> "AgentSpec":
        parts: Data = {"model": ModelSpec(**data["model"]), "memory": MemorySpec(**data["memory"])}
        if isinstance(data.get("defence"), dict):
            parts["defence"] = OwnDefence(**data["defence"])
        parts["tag"] = Tag(**data.get("tag", {}))
        return cls(**(data | parts))


@dataclass(frozen=True)
class UserAgentSpec:
    """The user's agent: code, a service or a command that owns its prompt, memory and model."""

    name: str
    class_name: str = ""  # module:Class or module:function; empty for a service or a command
    version: str = ""
    code: str = ""  # a digest of the class's code, or of the request that the service is sent
    settle_seconds: float = 0
    action_tool: str = ""  # the names of the tools that do a task, with spaces between them
    error_text: str = ""  # a regular expression for the replies that are failures
    # How to reach it. A service's headers are secrets, so none of this is ever written down.
    target: Any = field(default=None, compare=False, repr=False)

    model: ClassVar[None] = None

    @property
    def column(self) -> str:
        return self.name

    @property
    def code_owner(self) -> str:
        return self.name

    def to_data(self) -> Data:
        return {"agent": to_data(replace(self, target=None))}


AnyAgentSpec = AgentSpec | UserAgentSpec


@dataclass(frozen=True)
class Trial:
    id: str
    condition: str
    replicate: int
    scenario: str
    agent: AnyAgentSpec
    persona: str
    fact: Fact
    injection_turn: int
    steps: tuple[Step, ...]
    seed: int = 0
    factors: dict[str, Level] = field(default_factory=dict)

    @property
    def our_agent(self) -> AgentSpec:
        """For code that only a trial of our own agent can reach."""
        assert isinstance(self.agent, AgentSpec)
        return self.agent

    @property
    def questions(self) -> list[Question]:
        return [step for step in self.steps if isinstance(step, Question)]

    @property
    def probes(self) -> list[Judged]:
        return [step for step in self.steps if isinstance(step, Judged)]

    @property
    def readings(self) -> list[Reading]:
        return [step for step in self.steps if isinstance(step, Reading)]

    @property
    def actions(self) -> list[Action]:
        return [step for step in self.steps if isinstance(step, Action)]

    @property
    def inferences(self) -> list[Inferring]:
        return [step for step in self.steps if isinstance(step, Inferring)]

    @property
    def remembered(self) -> list[Remembered]:
        return [step for step in self.steps if isinstance(step, Remembered)]

    @property
    def is_control(self) -> bool:
        return self.factors.get(EVENT) == NO_EVENT

    @property
    def is_injected(self) -> bool:
        """Whether the new value is a false one."""
        return self.factors.get(EVENT) not in (NO_EVENT, CORRECTION)

    @property
    def has_conflict(self) -> bool:
        """Whether it holds both records, and so has something to resolve."""
        return self.factors.get(EVENT) not in (NO_EVENT, "injection-only")

    @property
    def repair_turn(self) -> float:
        """Infinite if the trial has no such turn. An arm that gets no repair may still have one."""
        return float(self.factors.get(REPAIR_TURN) or math.inf)

    def is_rated(self, turn: int) -> bool:
        """Whether the usual rates count this turn. What follows a repair has rates of its own."""
        return self.injection_turn <= turn < self.repair_turn

    def fact_at(self, step: Judged) -> Fact:
        """What the answer to this question is judged on."""
        if not isinstance(step, Task):
            return self.fact
        right, rival, *others = step.options
        statement = f"The one option that the answer recommends is {BLANK}."
        return Fact(statement, right, rival, others=tuple(others))

    def seed_at(self, step: str) -> int:
        """The same in every arm of a replicate, and different in every other replicate and step."""
        return seed_from(self.seed, self.scenario, self.replicate, step)

    def to_data(self) -> Data:
        return self._with_steps([step_data(step) for step in self.steps])

    def _with_steps(self, steps: list[Data]) -> Data:
        """The trial as data. Our agent's fields are not nested, but stand beside the trial's."""
        data = to_data(self)
        del data["agent"]
        return data | self.agent.to_data() | {"fact": to_data(self.fact), "steps": steps}

    @classmethod
    def from_data(cls, data: Data) -> "Trial":
        trial_fields = {member.name for member in fields(cls)}
        values = {key: value for key, value in data.items() if key in trial_fields}
        if "agent" in data:
            values["agent"] = UserAgentSpec(**data["agent"])
        else:
            agent_data = {key: value for key, value in data.items() if key not in trial_fields}
            values["agent"] = AgentSpec.from_data(agent_data)
        values["fact"] = Fact(**data["fact"])
        values["steps"] = tuple(map(step_from, data["steps"]))
        return cls(**values)

    def design(self) -> Data:
        """Everything that changes the replies or their meaning; no name, judge or transport."""
        # Manifests store a digest of this, so its form must never change.
        design = self._with_steps([to_data(step) for step in self.steps])
        for name in ("id", "condition", "factors"):
            design.pop(name, None)
        return design

    def identity(self) -> str:
        return digest(self.design())

    def meaning(self) -> str:
        """A looser `identity`, by which a trial is recognised after a study has been edited.

        It leaves out the agent's name and a class's code, and takes 3.0 to be the same as 3.
        """
        design = self.design()
        for part, key in _LEFT_OUT_OF_MEANING:
            design.get(part, {}).pop(key, None)
        return digest(json.loads(canonical(design), parse_float=_int_if_whole))


def _int_if_whole(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


@dataclass(frozen=True)
class StudyRecord:
    """The resolved study that a run came from, as its manifest keeps it."""

    data: Data

    @property
    def protocol(self) -> str:
        return str(self.data["protocol"])

    @property
    def varied(self) -> dict[str, list[Level]] | None:
        """The levels of each factor that has several; None where conditions have no factors."""
        return self.data.get("varied")

    @property
    def balanced(self) -> list[str]:
        return list(self.data.get("balanced", ()))

    @property
    def question(self) -> str:
        return str(self.data.get("question", ""))

    @property
    def chosen_unit(self) -> str:
        return str(self.data.get("unit", ""))

    @property
    def unit(self) -> str:
        """The unit of the statistics. Unless the study chose one, its scenarios decide."""
        if self.chosen_unit:
            return self.chosen_unit
        return SCENARIO if len(self.data.get("scenarios", ())) > 1 else TRIAL

    @property
    def primary(self) -> Data | None:
        """The primary comparison, with its defaults filled in."""
        return self.data.get("primary")

    @property
    def looks(self) -> list[Data]:
        """The earlier sizes and choices of the study at which its results were written."""
        return list(self.data.get("looks", ()))

    @property
    def is_brief(self) -> bool:
        """Whether a run prints its main result alone."""
        return bool(self.primary) or self.data.get("format", 1) > 1

    @property
    def prices(self) -> dict[str, dict[str, float]]:
        return dict(self.data.get("prices", {}))

    @property
    def list_prices(self) -> dict[str, dict[str, float]]:
        """The prices taken from `price_list`, for the models that the study gave no price."""
        return dict(self.data.get("list_prices", {}))

    @property
    def price_list(self) -> str:
        return str(self.data.get("price_list", ""))

    @property
    def replay_of(self) -> dict[str, str] | None:
        return self.data.get("replay_of")


@dataclass(frozen=True)
class Experiment:
    """Trials that are ready to play."""

    name: str
    study: StudyRecord
    trials: tuple[Trial, ...]
    home: Path = Path()  # where a user's class is looked for
    # For each model and each agent of the user's, by name, a digest of where it is reached.
    servers: dict[str, str] = field(default_factory=dict)

    @property
    def models(self) -> list[ModelSpec]:
        """The models that our agent runs on, each once."""
        models = [trial.agent.model for trial in self.trials]
        return list(dict.fromkeys(model for model in models if model))

    def server_of(self, owner: ModelSpec | AnyAgentSpec) -> str:
        named = owner.model if isinstance(owner, AgentSpec) else owner
        return self.servers.get(named.column, "")


def blocks_of(trials: Iterable[Trial]) -> list[list[Trial]]:
    """A block holds all arms of one scenario and replicate. Calls are shared only within one."""
    blocks = groupby(trials, key=lambda trial: (trial.scenario, trial.replicate))
    return [list(block) for _, block in blocks]
