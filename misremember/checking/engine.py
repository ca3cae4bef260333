"""Plays conversations to an agent and journals the outcome, for a check, a hunt or a set of files.

Which conversations are played, and what they show, is the affair of a `Job`.
"""

import asyncio
import os
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from itertools import count, cycle
from pathlib import Path

from misremember import __version__
from misremember.agents.base import Resources
from misremember.agents.user.base import Connection
from misremember.agents.user.model import ModelConnection
from misremember.checking import answers
from misremember.checking.dealing import deal
from misremember.checking.files import derive
from misremember.checking.folder import CheckFolder, Claim, claimed
from misremember.checking.journal import ConversationJournal, Played
from misremember.checking.leaks import DECOY, Leaks
from misremember.checking.moves import Card, Conversation
from misremember.checking.outlines import Outlines
from misremember.checking.player import Player, Table
from misremember.checking.reaching import AnyAgent, agent_given, as_argument, connect_to
from misremember.checking.result import CheckResult
from misremember.checking.tests import Test
from misremember.checking.timing import Timer, Timings
from misremember.checking.verdicts import NO_SESSIONS, NOTHING_FOUND, PASS
from misremember.checking.wording import Wording
from misremember.core.digest import Data, digest
from misremember.core.errors import InputError, RunError
from misremember.core.escape import counted
from misremember.core.secrets import never_hide
from misremember.core.trial import MOCK
from misremember.core.watcher import Standing, Watcher
from misremember.journal.trial_journal import Failure
from misremember.journal.versions import note_versions
from misremember.judging.judge import open_judge
from misremember.models.providers import same_model
from misremember.runner.config import RunConfig, log
from misremember.runner.session import finish
from misremember.study.variables import Variables

_SECONDS_BETWEEN_STANDINGS = 0.2  # bounds take time to work out


class Job(ABC):
    """It is made before anything is sent, and refuses there what it cannot do."""

    wording: Wording
    facts: Sequence[Card]
    seed = 0
    timed: Sequence[Test] = ()  # the tests whose moves are timed first
    looks_for_leaks = False
    max_messages: int
    expected_messages: int
    warnings: Sequence[str] = ()  # that are known at the start
    setup: Data  # what must be the same for an earlier run's conversations to be used
    limits: Data  # those that, once raised, let an inconclusive run go on

    @abstractmethod
    def opening(self, agent: str, folder: Path) -> str: ...

    @abstractmethod
    async def run(self, engine: "Engine") -> None: ...

    @abstractmethod
    def standings(self) -> list[Standing]: ...

    @abstractmethod
    def outcome(self, engine: "Engine") -> Data:
        """Its `verdict`, `reason`, `users`, `bugs` and `warnings`, and whatever is its own."""


@dataclass(frozen=True)
class Options:
    """What a check, a hunt and a set of files all take, as the commands' flags."""

    facts: str | os.PathLike[str] | None = None
    wording: str | os.PathLike[str] | None = None
    judge: str | None = None
    concurrency: int | None = None
    max_messages: int | None = None
    seed: int | None = None


JobMaker = Callable[[Connection, str], Job]  # from the agent, and the judge's name


def run_job(
    agent: object, make_job: JobMaker, options: Options, folder: Path, watcher: Watcher
) -> CheckResult:
    variables = Variables(os.environ, watcher.notice)
    judge, transport = (
        variables.named_judge(options.judge),
        variables.transport(options.concurrency),
    )
    config = RunConfig(folder.absolute(), judge, transport, os.environ, watcher)
    given = agent_given(agent, variables)
    arguments = [as_argument(agent)]
    for name in ("facts", "wording", "judge", "concurrency"):
        if value := getattr(options, name):
            arguments += [f"--{name}", str(value)]
    return CheckResult(finish(_run(given, make_job, config, folder, arguments)), folder)


async def _run(
    agent: AnyAgent, make_job: JobMaker, config: RunConfig, shown_folder: Path, arguments: list[str]
) -> Data:
    watcher, path = config.watcher, config.folder
    async with config.pool() as pool, AsyncExitStack() as cleanup:
        resources = Resources(
            pool.open, config.env, Path(), config.transport, pool.log, cleanup=cleanup
        )
        connection, judge = connect_to(agent, resources), open_judge(config.judge, pool)
        job = make_job(connection, judge.name)
        _keep_readable(job.facts, connection)
        leaks = Leaks() if job.looks_for_leaks else None
        table = Table(connection, job.wording, judge, leaks, job.max_messages, watcher)
        with claimed(path, _claim(job, connection, judge.name)) as (folder, notice):
            opening = job.opening(connection.spec.name, shown_folder)
            for line in filter(None, [notice, opening]):
                log(path, line)
            for line in filter(None, [notice, *job.warnings]):
                watcher.notice(line)
            watcher.begin(opening, job.expected_messages)
            try:
                return await Engine(job, table, folder, arguments).run()
            finally:
                watcher.end()


def _keep_readable(facts: Sequence[Card], connection: Connection) -> None:
    """A value or a tool's name that is taken for a secret would turn an answer into a miss."""
    never_hide(connection.tools)
    for card in facts:
        never_hide([card.action_tool])
        for value in card.fact.values:
            never_hide(card.fact.spellings(value))


def _claim(job: Job, connection: Connection, judge: str) -> Claim:
    spec = connection.spec
    # A stated version names the agent wherever it is. A model's name does not.
    is_named = spec.version and not isinstance(connection, ModelConnection)
    agent = [spec.to_data(), "" if is_named else connection.whereabouts()]
    identity = digest([__version__, agent, judge, job.setup])
    return Claim(spec.name, judge, identity, bool(spec.version), job.limits)


@dataclass
class Engine:
    job: Job
    table: Table
    folder: CheckFolder
    arguments: list[str]  # of a command that reaches the same agent in the same way
    timings: Timings = field(default_factory=Timings)
    played: dict[str, Played] = field(default_factory=dict)  # by name, in order
    is_interrupted: bool = False
    _reused: int = 0
    _stood_at: float = 0

    @property
    def room(self) -> int:
        """The messages that may still be sent."""
        return 0 if self.table.stop else max(0, self.table.max_messages - self.table.messages)

    @property
    def width(self) -> int:
        return self.table.connection.resources.transport.concurrency

    async def run(self) -> Data:
        try:
            await self._time()
            await self.job.run(self)
        except asyncio.CancelledError:
            self.is_interrupted = True
            self._conclude()
            raise
        except InputError as error:  # a later conversation could not be dealt its facts
            self.table.stop = RunError(str(error))
        self.table.watcher.stand(self.job.standings())
        return self._conclude()

    async def _time(self) -> None:
        if not self.table.connection.may_write_late:
            return
        for number in count():
            tests = [test for test in self.job.timed if self.timings.needs_another(test, number)]
            if not (tests and await self._play_timings([(test, number) for test in tests])):
                break
        # Writes that wait in a queue land later when many users talk at once.
        if any(self.timings.landings.values()) and self.width > len(self.job.timed):
            tests = self.timings.that_landed(self.job.timed)
            await self._play_timings(
                list(zip(cycle(tests), range(number, number + self.width), strict=False))
            )
        self.table.waits = self.timings.waits

    async def _play_timings(self, tests: list[tuple[Test, int]]) -> bool:
        """Each with its number. False if the run stopped before all of them could start."""
        job = self.job
        outlines = Outlines([], job.wording, job.seed)
        due = [deal(outlines.timing(*test), job.facts, job.wording) for test in tests]
        played = await self.play(due, lambda one: self.timings.add(one.landings))
        return len(played) == len(due)

    async def play(
        self,
        conversations: Sequence[Conversation],
        on_played: Callable[[Played], None] = lambda played: None,
    ) -> list[Played]:
        """In the order given. The list is shorter if the run stopped before all could start."""
        at_once = 1
        for conversation in conversations:
            at_once = max(at_once, *map(len, conversation.moments))
            if self.table.leaks:
                self.table.leaks.learn(conversation)
        turn = asyncio.Semaphore(max(1, self.width // at_once))
        tasks = [asyncio.create_task(self._play(one, turn)) for one in conversations]
        results = []
        try:
            for task in tasks:
                if (played := await task) is None:  # no later user may count in its place
                    await asyncio.wait(tasks)
                    break
                results.append(played)
                self.played[played.id] = played
                on_played(played)
                if time.monotonic() - self._stood_at > _SECONDS_BETWEEN_STANDINGS:
                    self.table.watcher.stand(self.job.standings())
                    self._stood_at = time.monotonic()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        return results

    async def _play(self, conversation: Conversation, turn: asyncio.Semaphore) -> Played | None:
        """None if the run has stopped before this one could start."""
        async with turn:
            await asyncio.sleep(0)  # an agent that never waits must still let Ctrl-C through
            with self.folder.journal(conversation.id) as journal:
                self.table.messages += journal.messages
                if _is_settled(journal):
                    self._reused += 1
                    return journal.played
                if not self.room:
                    return None
                if journal.entries:
                    journal.retry(Failure("", "it was not played to its end"))
                else:
                    journal.add_conversation(conversation)
                player = Timer if conversation.kind == "timing" else Player
                await player(self.table, journal, conversation.is_diagnosed).play()
                return journal.played

    def say(self, text: str) -> None:
        log(self.folder.path, text)
        self.table.watcher.stand(self.job.standings())
        self.table.watcher.phase(text)

    def _conclude(self) -> Data:
        folder, stop = self.folder, self.table.stop
        messages: Counter[bool] = Counter()
        failures: Counter[str] = Counter()
        served = set()
        for journal in folder.journals():
            messages[journal.conversation.kind == "shrinking"] += journal.messages
            failures.update(journal.failures)
            served |= {call.reply.model for call in journal.replies() if call.reply.model}
        own = self.job.outcome(self)
        warnings = [*self.job.warnings, *self._of_a_model(served), *self._warnings(failures)]
        warnings += self.timings.warnings(has_passed=own["verdict"] in (PASS, NOTHING_FOUND))
        outcome = {
            "kind": "outcome",
            "release": __version__,
            "is_finished": not (stop or self.is_interrupted),
            "agent": folder.manifest.study.data["agent"],
            "arguments": self.arguments,
            "judge": folder.manifest.judge,
            "seed": self.job.seed,
            "messages": messages[False],
            "shrinking_messages": messages[True],
            "landings": self.timings.landings,
            "errors": [str(stop)] if stop else [],
            "conversations": list(self.played),
        }
        outcome |= {"tests": {}, "skipped": {}, "routes": [], "miss": None} | own
        folder.add_outcome(outcome | {"warnings": [*warnings, *own["warnings"]]})
        note_versions(folder.manifest)
        derive(folder)
        log(folder.path, f"{own['verdict'].upper()}: {own['reason']}")
        return folder.outcome() or {}

    def _warnings(self, failures: Counter[str]) -> Iterator[str]:
        connection = self.table.connection
        if self._reused:
            yield (
                f"{counted(self._reused, 'conversation')} came from an earlier run in this "
                "folder. If the agent has changed since, use a new folder."
            )
        if turned_away := connection.pace.turned_away:
            yield (
                f"The agent turned {counted(turned_away, 'request')} away unseen, by a rate limit "
                "or a refused connection. The check slowed down, and none counts against it."
            )
        for cause, _ in failures.most_common(1):
            yield f"{counted(failures.total(), 'message')} failed. The commonest cause: {cause}"
        if self.table.dump_failure:
            yield f"Its memory could not always be read: {self.table.dump_failure}"
        if not connection.has_sessions:
            yield NO_SESSIONS

    def _of_a_model(self, served: set[str]) -> Iterator[str]:
        if not isinstance(connection := self.table.connection, ModelConnection):
            return
        if connection.model.provider == MOCK:
            yield "A mock agent answered. Its output is no evidence about any real model."
        for model in sorted(served):
            if not same_model(asked := connection.model.label, model):
                yield f"A different model answered: {asked} was asked for and {model} was served."


def _is_settled(journal: ConversationJournal) -> bool:
    """One that lost a result to a failed message is played again, unless that could undo a miss."""
    given = {observation.given for observation in journal.observations}
    may_have_leaked = any(seen.kind != DECOY for seen in journal.sightings)
    has_miss = may_have_leaked or not given.isdisjoint(answers.MISSES)
    is_untimed = not journal.observations and journal.failures and not journal.landings
    return journal.finished and (has_miss or not (answers.UNDELIVERED in given or is_untimed))
