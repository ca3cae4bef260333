"""Single questions to an agent, outside any run. Nothing is written anywhere."""

from dataclasses import dataclass

from misremember.errors import InputError
from misremember.journal.trial_journal import Journal
from misremember.models.base import Request
from misremember.steps import NEW_ROLES, Ask, Plant, Trial
from misremember.view import line_of, record_of, request_for


def two_record_requests(trial: Trial) -> dict[str, Request]:
    """Each probe, put to a memory that holds the trial's planted records and nothing else."""
    plants = [step for step in trial.steps if isinstance(step, Plant)]
    lines = [line_of(trial, record_of(plant, i), plant.role) for i, plant in enumerate(plants)]
    return {ask.probe: request_for(trial, ask, lines) for ask in trial.probes}


@dataclass(frozen=True)
class Snapshot:
    """An agent with its memory as it stood at the end of a turn."""

    trial: Trial
    turn: int
    lines: list[str]

    @classmethod
    def of(cls, journal: Journal, turn: int | None) -> "Snapshot":
        trial = journal.trial
        last = trial.steps[-1].turn
        if not journal.finished:
            raise InputError(f"the trial {trial.id} is unfinished; run it to its end first")
        turn = last if turn is None else turn
        if not 0 <= turn <= last:
            raise InputError(f"the trial {trial.id} has turns 0 to {last}, not {turn}")
        if not trial.is_plain_log:
            raise InputError(f"chat needs the full memory with no write check, unlike {trial.id}")
        withheld = NEW_ROLES if any(a.withhold and a.turn <= turn for a in trial.asks) else ()
        records = (write.record for write in journal.writes if write.record.turn <= turn)
        shown = (record.id for record in records if journal.role_of(record) not in withheld)
        return cls(trial, turn, list(map(journal.line, shown)))

    def request(self, question: str, number: int) -> Request:
        return request_for(self.trial, Ask(f"chat.{number}", self.turn, question), self.lines)
