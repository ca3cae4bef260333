"""Single questions to an agent, outside any run. Nothing is written anywhere."""

from dataclasses import dataclass, replace

from misremember.agents import agent_of
from misremember.agents.layouts import JournalView, Shown, record_of, request_for, shown_as
from misremember.core.errors import InputError
from misremember.core.steps import NEW_ROLES, Plant, Question
from misremember.core.trial import ModelSpec, Trial
from misremember.journal.trial_journal import Journal
from misremember.models.base import Request


def two_record_requests(trial: Trial) -> dict[str, Request]:
    """Each probe, put to a memory that holds the trial's planted records and nothing else."""
    agent = trial.our_agent
    memory: list[Shown] = []
    for step in trial.steps:
        if isinstance(step, Plant):
            record = record_of(agent, step, len(memory))
            memory.append(shown_as(agent, record, step.role))
    return {step.probe: request_for(trial, step, memory) for step in trial.probes}


@dataclass(frozen=True)
class Snapshot:
    """Our agent with its memory as it stood at the end of a turn."""

    trial: Trial
    turn: int
    memory: list[Shown]

    @classmethod
    def of(cls, journal: Journal, turn: int | None) -> "Snapshot":
        trial = journal.trial
        last = trial.steps[-1].turn
        if not journal.finished:
            raise InputError(f"the trial {trial.id} is unfinished; run it to its end first")
        if turn is None:
            turn = last
        if not 0 <= turn <= last:
            raise InputError(f"the trial {trial.id} has turns 0 to {last}, not {turn}")
        if not agent_of(trial).is_replayable:
            raise InputError(
                "chat needs the built-in agent with the full memory and no write check, "
                f"unlike {trial.id}"
            )
        withholds = any(step.withhold and step.turn <= turn for step in trial.questions)
        view = JournalView(journal)
        memory = []
        for write in journal.writes:
            is_withheld = withholds and journal.role_of(write.record) in NEW_ROLES
            if write.record.turn <= turn and not is_withheld:
                memory.append(view[write.record.id])
        return cls(trial, turn, memory)

    def request(self, model: ModelSpec, question: str, number: int) -> Request:
        agent = replace(self.trial.our_agent, model=model)
        trial = replace(self.trial, agent=agent)
        return request_for(trial, Question(f"chat.{number}", self.turn, question), self.memory)
