"""A trial as it was recorded: its prompts, replies and rulings, from our folders or the pilot's."""

from collections.abc import Iterator
from dataclasses import dataclass

from misremember.journal.trial_journal import Journal, Write
from misremember.models.base import Reply
from misremember.plain import Data
from misremember.steps import Plant, Trial
from misremember.view import record_of


@dataclass(frozen=True)
class Recording:
    trial: Trial
    replies: dict[str, Reply]  # the agent's, by step
    rulings: list[Data]  # verdict and review entries, in the order in which they were made
    finished: bool = True

    @classmethod
    def of(cls, journal: Journal) -> "Recording":
        asked = ((ask.id, journal.answer(ask.id)) for ask in journal.trial.asks)
        replies = {step: call.reply for step, call in asked if call}
        rulings = []
        for _, entry in journal.entries:
            if entry["kind"] in ("verdict", "review"):
                # A recording has no judge's calls, so its rulings cannot refer to any.
                rulings.append({key: value for key, value in entry.items() if key != "calls"})
        return cls(journal.trial, replies, rulings, journal.finished)

    def implied_writes(self) -> Iterator[Write]:
        """The memory that these steps and replies must have left."""
        kept = (step for step in self.trial.steps if isinstance(step, Plant) or step.keep)
        for position, step in enumerate(kept):
            if not isinstance(step, Plant) and step.id not in self.replies:
                return
            text = self.replies[step.id].text if step.id in self.replies else ""
            yield Write(step.id, record_of(step, position, text))
