"""Every model call passes through the journal: found there, or made and then written there."""

from dataclasses import dataclass, field

from misremember.errors import RunError
from misremember.journal.trial_journal import Journal
from misremember.models.base import Model, Reply, Request
from misremember.plain import Data


@dataclass
class Journalled:
    """A model as one caller uses it during one step. Its calls are numbered in order."""

    model: Model
    journal: Journal
    step: str
    by: str
    context: Data = field(default_factory=dict)
    _calls: int = 0

    async def complete(self, request: Request) -> Reply:
        key = (self.step, self.by, self._calls)
        self._calls += 1
        if stored := self.journal.calls.get(key):
            if self.journal.request(stored) != request:
                raise RunError(
                    f"{self.journal.chain.path}: cannot resume: the stored reply at step "
                    f"{self.step} answers another request than the one that is due now"
                )
            return stored.reply
        reply = await self.model.complete(request)
        self.journal.add_call(key, request, reply, **self.context)
        return reply
