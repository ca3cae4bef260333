"""Agents: whatever a trial's steps are put to."""

from misremember.agents.base import Agent
from misremember.agents.memory_agent import MemoryAgent
from misremember.core.trial import Trial


def agent_of(trial: Trial) -> Agent:
    """The one place that knows which kinds of agent there are."""
    return MemoryAgent(trial.agent)
