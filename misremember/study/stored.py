"""A trial that a run folder already holds, as far as it matters for reusing its replies."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from misremember.agents import agent_of, spoilage
from misremember.core.trial import Experiment, ModelSpec, Trial
from misremember.journal.folder import EARLIER
from misremember.journal.trial_journal import Journal


@dataclass(eq=False)
class StoredTrial:
    path: Path  # of its journal
    trial: Trial
    server: str  # a digest of where its agent was. Empty in a folder of release 0.1.0
    head: str  # the digest of its journal's last line
    has_replies: bool
    is_done: bool  # finished, and not spoiled
    is_spoiled: bool  # also while a retry is under way
    answered: set[str]  # the steps that have their replies, up to any failure
    model: ModelSpec | None = None  # which of the new experiment's models gave them, if any did

    @classmethod
    def of(cls, journal: Journal) -> "StoredTrial":
        failure = spoilage(journal)
        sound_steps = set()
        for step in journal.trial.steps:
            if failure and failure.step == step.id:
                break
            sound_steps.add(step.id)
        return cls(
            path=journal.chain.path,
            trial=journal.trial,
            server=journal.server,
            head=journal.chain.head,
            has_replies=bool(journal.every_call),
            is_done=journal.finished and not failure,
            is_spoiled=bool(failure or journal.being_retried),
            answered={call.step for call in journal.every_call} & sound_steps,
        )

    @property
    def is_set_aside(self) -> bool:
        """Whether an earlier edit of the study stopped asking for it."""
        return self.path.parent.match(EARLIER)

    def has_agent_changed(self, experiment: Experiment) -> bool:
        """Whether the user's agent of its name is now at another address, or has other code."""
        if self.trial.agent.model or not self.has_replies:
            return False
        now = experiment.server_of(self.trial.agent)
        return bool(self.server and now and self.server != now)

    def histories(self) -> Iterator[int]:
        """One for each call that it has made. Two calls with one history are the same request."""
        if not self.model:
            return
        # Under the model's present name and address, but with the caps that the trial had.
        agent = self.trial.our_agent
        model = replace(
            self.model,
            neutral_max_tokens=agent.model.neutral_max_tokens,
            probe_max_tokens=agent.model.probe_max_tokens,
        )
        trial = replace(self.trial, agent=replace(agent, model=model))
        for call in agent_of(trial).expected_calls(trial):
            if self.is_done or call.step.id in self.answered:
                yield call.history
