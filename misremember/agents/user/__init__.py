"""The user's agent: code, a service or a command that owns its prompt, its memory and its tools.

base.py says what all kinds have in common, and session.py plays a study's trial on any of them.
python_code.py calls a class or a function. service.py and command.py each send one request of an
agent file; script.py reads those requests, and exchanges.py decides when each is sent.
"""

import os
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from misremember.agents.base import (
    Agent,
    ExpectedCall,
    MemoryState,
    Resources,
    SessionFactory,
)
from misremember.agents.user.base import Connection, Target, message
from misremember.agents.user.session import REPLAY, UserSession, messages_of, text_of
from misremember.core.caveats import Caveat, Fault
from misremember.core.errors import InputError
from misremember.core.steps import Plant, Remembered, Step
from misremember.core.trial import Trial, UserAgentSpec
from misremember.journal.calls import Check, no_check
from misremember.journal.trial_journal import AGENT, Call, Failure, Journal
from misremember.models.base import Reply

_UNSEEN_CAVEAT = Caveat(
    "The agent has its own prompt and memory. The totals count the messages that it was sent; "
    "its own model calls, their tokens and their cost are not seen."
)
_INTERRUPTED = Failure("", "it was stopped halfway, and its last message may have arrived")
# By factor, the only level that works without reaching inside the agent, and why no other does.
_ONLY_LEVELS = {
    "filler": ("generated", "it would put our words in the agent's mouth"),
    "write_back": (0, "no record can be withheld from its memory"),
    "readout": ("answers", "its probabilities cannot be read"),
}


def connect(spec: UserAgentSpec, resources: Resources) -> Connection:
    """An agent may change the working directory, so it is put back once the run is over."""
    resources.cleanup.callback(os.chdir, Path.cwd())
    target: Target = spec.target
    return target.connect(spec, resources)


class UserAgent(Agent):
    has_funnel = True

    def __init__(self, spec: UserAgentSpec) -> None:
        self._spec, self.name = spec, spec.name
        self.action_tools = spec.action_tool.split()

    def open(self, resources: Resources) -> SessionFactory:
        return partial(UserSession, connect(self._spec, resources))

    def whereabouts(self, resources: Resources) -> str:
        """Empty if the agent states a version, which then identifies it at any address."""
        return "" if self._spec.version else connect(self._spec, resources).whereabouts()

    def check(self, trial: Trial) -> None:
        for factor, (usual, reason) in _ONLY_LEVELS.items():
            if (level := trial.factors.get(factor, usual)) != usual:
                raise InputError(
                    f"factors.{factor}: {level!r} cannot apply to your own agent, since {reason}"
                )

    def expected_calls(self, trial: Trial) -> Iterator[ExpectedCall]:
        forks = self._spec.target.seems_to_fork
        for step, replays in messages_of(trial, forks=forks):
            for _ in range(replays):
                yield ExpectedCall(step, 0, None, None, is_answer=False)
            yield ExpectedCall(step, 0, None, None)

    def interruption(self, journal: Journal) -> Failure | None:
        is_whole = all(journal.answer(step.id) for step in journal.trial.steps)
        return _INTERRUPTED if journal.calls and not is_whole else None

    def reply_check(self, trial: Trial) -> Check:
        """None is needed, since we never write one of its replies to its memory."""
        return no_check

    def doubts(self, journal: Journal) -> Counter[str]:
        return Counter()

    def replayed_reply(self, journal: Journal, answer: Call, earlier: Step) -> Reply | None:
        text = text_of(earlier, journal.trial)
        for call in journal.every_call:
            is_same_copy = (
                call.by == REPLAY and call.reply.sent["user"] == answer.reply.sent["user"]
            )
            if is_same_copy and journal.request(call).user == text:
                return call.reply
        return None

    def memory_at(self, call: Call) -> MemoryState:
        return MemoryState(stored=call.entry.get("stored"))

    def caveats(self, trial: Trial) -> Iterator[Caveat]:
        yield _UNSEEN_CAVEAT

    def faults(self, journal: Journal) -> Iterator[Fault]:
        trial = journal.trial
        for step in trial.steps:
            call = journal.answer(step.id)
            if call and journal.request(call) != message(text_of(step, trial)):
                yield Fault(call.line, f"the message at step {step.id} is not the planned one")
            if not call and journal.finished and isinstance(step, Plant):
                yield Fault(len(journal.entries), f"the step {step.id} was never sent")
        yield from _user_faults(journal)


def _user_faults(journal: Journal) -> Iterator[Fault]:
    """No user hears a step twice, or anything after a probe. A replayed copy hears every step."""
    trial = journal.trial
    planned = [text_of(step, trial) for step in trial.remembered]
    replays_due = dict(messages_of(trial, forks=False))
    steps = {step.id: step for step in trial.steps}
    messages_heard: Counter[str] = Counter()  # by user
    probed, copies = set(), set()
    for call in journal.every_call:
        if call.by not in (AGENT, REPLAY):
            continue
        user, step = call.reply.sent["user"], steps[call.step]
        heard = messages_heard[user]
        if call.by == REPLAY:
            copies.add(user)
        if user in probed:
            yield Fault(call.line, f"at step {call.step}, a user is sent a message after a probe")
        elif call.by == REPLAY or isinstance(step, Remembered):
            messages_heard[user] += 1
            if heard >= len(planned) or journal.request(call).user != planned[heard]:
                yield Fault(call.line, f"at step {call.step}, a user is sent a message out of turn")
        else:
            probed.add(user)
            if user in copies and heard != replays_due[step]:
                yield Fault(call.line, f"the copy for step {call.step} was not told every turn")
