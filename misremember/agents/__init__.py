"""Agents: whatever a trial's steps are put to."""

from misremember.agents.base import Agent
from misremember.agents.memory_agent import MemoryAgent
from misremember.agents.user import UserAgent
from misremember.core.trial import Trial, UserAgentSpec
from misremember.journal.trial_journal import Failure, Journal


def agent_of(trial: Trial) -> Agent:
    """The one place that knows which kinds of agent there are."""
    if isinstance(trial.agent, UserAgentSpec):
        return UserAgent(trial.agent)
    return MemoryAgent(trial.agent)


def spoilage(journal: Journal) -> Failure | None:
    """Why the journal's last attempt is spoiled, if it is.

    Replies that were not checked as they came, as after a crash, are checked now.
    """
    if journal.failure or journal.was_checked:
        return journal.failure
    check = agent_of(journal.trial).reply_check(journal.trial)
    for key, call in journal.calls.items():
        step, by, number = key
        was_asked_again = (step, by, number + 1) in journal.calls
        if not was_asked_again and (flaw := check(key, journal.request(call), call.reply)):
            return Failure(step, flaw)
    return None
