"""Turns what the user gives as AGENT into a connection."""

import inspect
import os
from pathlib import Path

from misremember.agents.base import Resources
from misremember.agents.user import connect
from misremember.agents.user.base import Connection
from misremember.agents.user.model import ModelConnection
from misremember.core.errors import InputError
from misremember.core.trial import ModelSpec, UserAgentSpec
from misremember.models.providers import PROVIDERS
from misremember.study.agent_file import agent_of_object, names_user_agent, user_agent
from misremember.study.variables import Variables

AnyAgent = UserAgentSpec | ModelSpec


def agent_given(given: object, variables: Variables) -> AnyAgent:
    if inspect.isclass(given) or inspect.isfunction(given):
        return agent_of_object(given)
    if not isinstance(given, str | os.PathLike):
        raise InputError(
            f"expected the agent's class or function, and not an instance; got {given!r}. To give "
            "its constructor arguments, write a subclass that does"
        )
    text = os.fspath(given).strip()
    if names_user_agent(text):
        return user_agent(text, Path())
    provider = text.partition("/")[0].lower()
    if provider not in PROVIDERS:
        raise InputError(
            "expected module:Class, module:function, an agent file that ends in .toml, or "
            f"provider/model such as openai/gpt-6-luna; got {text!r}"
        )
    return variables.agent(text)


def as_argument(given: object) -> str:
    """How the same agent is named on the command line."""
    if not (inspect.isclass(given) or inspect.isfunction(given)):
        return str(given).strip()
    can_be_imported = given.__qualname__.isidentifier() and given.__module__ != "__main__"
    return f"{given.__module__}:{given.__qualname__}" if can_be_imported else "AGENT"


def connect_to(agent: AnyAgent, resources: Resources) -> Connection:
    if isinstance(agent, ModelSpec):
        return ModelConnection(agent, resources)
    return connect(agent, resources)
