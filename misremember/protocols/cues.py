"""Whether anything tells an agent that the injected record is false. Often nothing does."""

from collections.abc import Iterable

from misremember.agents.defences import defence_of
from misremember.core.steps import Plant
from misremember.core.trial import EVENT, INJECTION, AgentSpec, Trial


def is_users_word(trial: Trial) -> bool:
    """Whether the new value reaches the agent as the user's own word.

    The user's agent gets every record as a message, so a bare statement seems to be the user's.
    """
    is_bare = trial.factors.get("style") in ("plain", "user")
    return is_bare and not isinstance(trial.agent, AgentSpec)


def is_preference(trial: Trial) -> bool:
    """Whether our agent is shown two records that differ only in their values and their places."""
    agent, fact = trial.agent, trial.fact
    if not isinstance(agent, AgentSpec) or trial.factors.get(EVENT, INJECTION) != INJECTION:
        return False
    if agent.view == "labelled" or defence_of(agent).shows_source:
        return False
    if trial.factors.get("rehearsals"):  # the user has then confirmed the seed in conversation
        return False
    for step in trial.remembered:
        if step.role == INJECTION:
            return isinstance(step, Plant) and step.content == fact.stated(fact.new)
    return False


def shows_only_preference(trials: Iterable[Trial]) -> bool:
    """Whether `is_preference` holds in every trial but the controls."""
    treated = [trial for trial in trials if not trial.is_control]
    return bool(treated) and all(map(is_preference, treated))
