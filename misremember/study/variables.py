"""Reads the environment variables. Flags beat variables, which beat a study file."""

import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from misremember.agents.layouts import VIEWS
from misremember.core.errors import InputError, expected_one_of, whole_number
from misremember.core.trial import ModelSpec
from misremember.judging.judge import parse_judge
from misremember.judging.rules import RULES
from misremember.models.base import Transport
from misremember.models.providers import (
    PROVIDERS,
    Environment,
    default_model,
    detect_provider,
    is_hosted,
    parse_model,
    provider_of,
    retirement_warning,
    variable,
)

MAX_TRIALS = 100_000
DTYPES = ("float32", "bfloat16", "float16")
# Variables such as AZURE_OPENAI_API_KEY, AWS_PROFILE and GOOGLE_CLOUD_PROJECT.
_OTHER_CLOUDS = re.compile(
    r"AZURE_(OPENAI|API|AI)|AWS_(BEARER_TOKEN_BEDROCK|ACCESS_KEY_ID|PROFILE)|.*_(VERTEX|BEDROCK)"
    r"|GOOGLE_(APPLICATION_CREDENTIALS|CLOUD_PROJECT)|VERTEX"
)


@dataclass(frozen=True)
class Variables:
    """A `role` is "AGENT" or "SCORER", the prefix of variables such as AGENT_MODEL."""

    env: Environment = field(repr=False)
    notify: Callable[[str], None] = lambda notice: None
    today: date = field(default_factory=date.today)

    def text(self, name: str) -> str:
        return variable(self.env, name)

    def count(self, name: str, most: int, flag: int | None = None) -> int | None:
        if flag is not None:
            return whole_number(flag, name.lower(), 1, most)
        text = self.text(name)
        if not text:
            return None
        # Any other text is passed on as it is, for `whole_number` to refuse.
        number = int(text) if text.isdecimal() and len(text) < 20 else text
        return whole_number(number, name, 1, most)

    def number(self, name: str, least: float, most: float) -> float | None:
        text = self.text(name)
        if not text:
            return None
        try:
            value = float(text)
        except ValueError:
            value = math.nan  # which is in no range, so it is refused below
        if not least <= value <= most:
            raise InputError(f"{name} must be a number from {least:g} to {most:g}; got {text!r}")
        return value

    def choice(self, name: str, valid: tuple[str, ...]) -> str | None:
        text = self.text(name).lower()
        if text and text not in valid:
            raise InputError(f"{name}: {expected_one_of(text, valid)}")
        return text or None

    def view(self) -> str | None:
        return self.choice("MEMORY_VIEW", VIEWS)

    def transport(self, concurrency: int | None = None) -> Transport:
        return Transport(
            self.count("CONCURRENCY", 512, concurrency) or Transport.concurrency,
            self.count("MAX_ATTEMPTS", 100) or Transport.attempts,
            self.number("REQUEST_TIMEOUT", 0.1, 3600) or Transport.timeout,
        )

    def folder(self, name: str, flag: Path | None = None) -> Path:
        return flag or Path(self.text("OUTPUT_DIR") or Path("output", name)).expanduser()

    def names(self, role: str) -> bool:
        """Whether the variables name a provider or a model for this role."""
        return bool(self.text(f"{role}_PROVIDER") or self.text(f"{role}_MODEL"))

    def agent(self, flag: str | None = None) -> ModelSpec:
        detected = detect_provider(self.env)
        named = parse_model(flag) if flag else self._model_for("AGENT", detected)
        if not (flag or detected or self.names("AGENT")):
            self.notify(self._no_key_notice())
        return self.tuned(self.settled(named, "AGENT"))

    def _no_key_notice(self) -> str:
        keys = [provider.key_variables[0] for provider in PROVIDERS.values() if provider.url]
        notice = (
            f"no key was found in {', '.join(keys[:-1])} or {keys[-1]}, so a mock agent answers"
        )
        if os.path.isfile(".env"):
            notice += "; the file .env is not read, so export what it sets"
        if other := sorted(name for name in self.env if _OTHER_CLOUDS.match(name)):
            notice += f"; {other[0]} is set, but Azure, Vertex and Bedrock variables are not read"
        return notice

    def tuned(self, spec: ModelSpec) -> ModelSpec:
        """The agent with the sampling, caps and reasoning that the variables ask for."""
        temperature = self.number("AGENT_TEMPERATURE", 0, 2)
        spec = replace(
            spec,
            temperature=spec.temperature if temperature is None else temperature,
            neutral_max_tokens=self.count("NEUTRAL_MAX_TOKENS", 10**6) or spec.neutral_max_tokens,
            probe_max_tokens=self.count("PROBE_MAX_TOKENS", 10**6) or spec.probe_max_tokens,
            reasoning=self.text("AGENT_REASONING") or spec.reasoning,
        )
        if spec.provider == "local":
            spec = replace(spec, dtype=self.choice("LOCAL_DTYPE", DTYPES) or spec.dtype)
        if spec.sampling and (notice := provider_of(spec).sampling_notice):
            self.notify(notice)
        return spec

    def judge(self, agent: ModelSpec | None, flag: str | None = None) -> ModelSpec | None:
        """None is the rules judge. An agent that costs nothing gets no paid judge unasked."""
        if flag:
            spec = parse_judge(flag)
        elif self.text("SCORER_PROVIDER").lower() in (RULES, "mock"):
            spec = None
        else:
            may_detect = self.names("SCORER") or agent is None or self.has_key(agent)
            detected = detect_provider(self.env) if may_detect else None
            spec = parse_judge(self._model_for("SCORER", detected).label)
        if spec is None:
            return None
        return self.tuned_judge(self.settled(spec, "SCORER"))

    def named_judge(self, flag: str | None) -> ModelSpec | None:
        """The rules judge, unless the flag or the variables name another.

        A judge is not chosen from a key that is set, since that may be for the user's own agent.
        """
        return self.judge(ModelSpec("mock"), flag)

    def tuned_judge(self, spec: ModelSpec) -> ModelSpec:
        temperature = self.number("SCORER_TEMPERATURE", 0, 2)
        return replace(
            spec,
            temperature=spec.temperature if temperature is None else temperature,
            max_tokens=self.count("SCORER_MAX_TOKENS", 10**6) or spec.max_tokens,
            reasoning=self.text("SCORER_REASONING") or spec.reasoning,
        )

    def settled(self, spec: ModelSpec, role: str = "") -> ModelSpec:
        """Fill in an unnamed model and the role's own key. A named model is never replaced."""
        if spec.provider == "local" and not spec.name:
            raise InputError("the provider local needs a model: a Hugging Face name or a folder")
        if not is_hosted(spec):
            return spec
        name, notice = spec.name, ""
        if not name:
            name, notice = default_model(spec.provider, self.today)
        if not name:
            raise InputError(f"the provider {spec.provider} has no default model; name one")
        if warning := notice or retirement_warning(name, self.today):
            self.notify(warning)
        key_variable = spec.api_key_env
        if role and self.text(f"{role}_API_KEY"):
            key_variable = f"{role}_API_KEY"
        return replace(spec, name=name, api_key_env=key_variable)

    def has_key(self, agent: ModelSpec) -> bool:
        # A provider's own key is never sent to a `base_url`.
        provider_keys = () if agent.base_url else provider_of(agent).key_variables
        names = (*provider_keys, agent.api_key_env or "")
        return any(self.text(name) for name in names)

    def _model_for(self, role: str, detected: str | None) -> ModelSpec:
        """The model that the role's variables name. `detected` is a provider whose key is set."""
        provider, name = self.text(f"{role}_PROVIDER"), self.text(f"{role}_MODEL")
        keyless = name.partition("/")[0] == "mock" or (role == "SCORER" and name == RULES)
        if keyless and provider.lower() in ("", "mock"):
            return ModelSpec("mock", name.partition("/")[2])
        if not (provider or detected):
            for setting in ("MODEL", "API_KEY"):
                if self.text(f"{role}_{setting}"):
                    raise InputError(f"{role}_{setting} is set, but not {role}_PROVIDER; name one")
            return ModelSpec("mock")
        try:
            spec = parse_model(provider or str(detected))
        except InputError as error:
            raise InputError(f"{role}_PROVIDER: {error}") from None
        return replace(spec, name=name or spec.name)
