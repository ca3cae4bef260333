"""Plays conversations to an agent and journals the outcome, for a check, a hunt or a set of files.

A `Job` decides which conversations are played, and what they show.
"""

import asyncio
import os
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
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
    """A check, a hunt or a set of files.

    It is made before any message is sent, and must refuse then whatever it cannot do.
    """

    wording: Wording
    facts: Sequence[Card]
    seed = 0
    timed: Sequence[Test] = ()  # the tests whose moves are timed first
    looks_for_leaks = False
    max_messages: int
    expected_messages: int
    warnings: Sequence[str] = ()  # those that are known at the start
    setup: Data  # what must be the same for an earlier run's conversations to be used
    limits: Data  # an inconclusive run can go on once one of these is raised

    @abstractmethod
    def opening(self, agent: str, folder: Path) -> str: ...

    @abstractmethod
    async def run(self, engine: "Engine") -> None: ...

    @abstractmethod
    def standings(self) -> list[Standing]: ...

    @abstractmethod
    def outcome(self, engine: "Engine") -> Data:
        """Has `verdict`, `reason`, `users`, `bugs` and `warnings`, and any keys of its own."""


@dataclass(frozen=True)
class Options:
    """The command-line flags that a check, a hunt and a set of files have in common."""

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
    judge = variables.named_judge(options.judge)
    transport = variables.transport(options.concurrency)
    config = RunConfig(folder.absolute(), judge, transport, os.environ, watcher)
    given = agent_given(agent, variables)
    arguments = [as_argument(agent)]
    for name in ("facts", "wording", "judge", "concurrency"):
        if value := getattr(options, name):
            arguments += [f"--{name}", str(value)]
    outcome = finish(_run(given, make_job, config, folder, arguments))
    return CheckResult(outcome, folder)


async def _run(
    agent: AnyAgent, make_job: JobMaker, config: RunConfig, shown_folder: Path, arguments: list[str]
) -> Data:
    watcher, path = config.watcher, config.folder
    async with config.pool() as pool, AsyncExitStack() as cleanup:
        resources = Resources(
            pool.open, config.env, Path(), config.transport, pool.log, cleanup=cleanup
        )
        connection = connect_to(agent, resources)
        judge = open_judge(config.judge, pool)
        job = make_job(connection, judge.name)
        _exempt_from_hiding(job.facts, connection)
        leaks = Leaks() if job.looks_for_leaks else None
        table = Table(connection, job.wording, judge, leaks, job.max_messages, watcher)
        with claimed(path, _claim(job, connection, judge.name)) as (folder, notice):
            opening = job.opening(connection.spec.name, shown_folder)
            notices = [notice] if notice else []
            for line in [*notices, opening]:
                log(path, line)
            for line in [*notices, *job.warnings]:
                watcher.notice(line)
            watcher.begin(opening, job.expected_messages)
            try:
                return await Engine(job, table, folder, arguments).run()
            finally:
                watcher.end()


def _exempt_from_hiding(facts: Sequence[Card], connection: Connection) -> None:
    """A value or a tool's name that is taken for a secret would turn an answer into a miss."""
    never_hide(connection.tools)
    for card in facts:
        never_hide([card.action_tool])
        for value in card.fact.values:
            never_hide(card.fact.spellings(value))


def _claim(job: Job, connection: Connection, judge: str) -> Claim:
    spec = connection.spec
    # A stated version identifies an agent wherever it runs. A model's name does not, so where the
    # model is served counts too.
    is_identified = spec.version and not isinstance(connection, ModelConnection)
    whereabouts = "" if is_identified else connection.whereabouts()
    identity = digest([__version__, [spec.to_data(), whereabouts], judge, job.setup])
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
    _reused: int = 0  # conversations that an earlier run had played
    _standings_shown_at: float = 0

    @property
    def room(self) -> int:
        """The messages that may still be sent."""
        if self.table.stop:
            return 0
        return max(0, self.table.max_messages - self.table.messages)

    @property
    def concurrency(self) -> int:
        return self.table.connection.resources.transport.concurrency

    async def run(self) -> Data:
        try:
            await self._time_moves()
            await self.job.run(self)
        except asyncio.CancelledError:
            self.is_interrupted = True
            self._conclude()
            raise
        except InputError as error:  # a later conversation could not be dealt its facts
            self.table.stop = RunError(str(error))
        self.table.watcher.stand(self.job.standings())
        return self._conclude()

    async def _time_moves(self) -> None:
        """Finds how long to wait after each move, for an agent that writes its memory late."""
        if not self.table.connection.may_write_late:
            return
        rounds = 0
        while True:
            tests = [test for test in self.job.timed if self.timings.needs_another(test, rounds)]
            if not tests:
                break
            all_started = await self._play_timings([(test, rounds) for test in tests])
            if not all_started:
                break
            rounds += 1
        # Writes that wait in a queue land later when many users talk at once, so a late move is
        # timed once more under full load.
        any_was_late = any(self.timings.landings.values())
        if any_was_late and self.concurrency > len(self.job.timed):
            tests = self.timings.tests_that_landed(self.job.timed)
            full_load = []
            for index in range(self.concurrency):
                full_load.append((tests[index % len(tests)], rounds + index))
            await self._play_timings(full_load)
        self.table.waits = self.timings.waits

    async def _play_timings(self, numbered_tests: list[tuple[Test, int]]) -> bool:
        """Plays a timing of each test. False if the run stopped before all of them could start."""
        job = self.job
        outlines = Outlines([], job.wording, job.seed)
        conversations = []
        for test, number in numbered_tests:
            conversations.append(deal(outlines.timing(test, number), job.facts, job.wording))
        played = await self.play(conversations, lambda timing: self.timings.add(timing.landings))
        return len(played) == len(conversations)

    async def play(
        self,
        conversations: Sequence[Conversation],
        on_played: Callable[[Played], None] = lambda played: None,
    ) -> list[Played]:
        """Plays several at a time, and gives their results in the order of `conversations`.

        The list is shorter if the run stopped before all of them could start.
        """
        most_together = 1  # messages that one conversation sends at the same moment
        for conversation in conversations:
            for moment in conversation.moments:
                most_together = max(most_together, len(moment))
            if self.table.leaks:
                self.table.leaks.learn(conversation)
        slots = asyncio.Semaphore(max(1, self.concurrency // most_together))
        tasks = []
        for conversation in conversations:
            tasks.append(asyncio.create_task(self._play(conversation, slots)))
        results = []
        try:
            for task in tasks:
                played = await task
                if played is None:  # no later user may count in its place
                    await asyncio.wait(tasks)
                    break
                results.append(played)
                self.played[played.id] = played
                on_played(played)
                if time.monotonic() - self._standings_shown_at > _SECONDS_BETWEEN_STANDINGS:
                    self.table.watcher.stand(self.job.standings())
                    self._standings_shown_at = time.monotonic()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        return results

    async def _play(self, conversation: Conversation, slots: asyncio.Semaphore) -> Played | None:
        """None if the run has stopped before this one could start."""
        async with slots:
            await asyncio.sleep(0)  # an agent that never waits must still let Ctrl-C through
            with self.folder.journal(conversation.id) as journal:
                self.table.messages += journal.messages
                if _can_be_reused(journal):
                    self._reused += 1
                    return journal.played
                if not self.room:
                    return None
                if journal.entries:
                    journal.retry(Failure("", "it was not played to its end"))
                else:
                    journal.add_conversation(conversation)
                player_class = Timer if conversation.kind == "timing" else Player
                await player_class(self.table, journal, conversation.is_diagnosed).play()
                return journal.played

    def say(self, text: str) -> None:
        log(self.folder.path, text)
        self.table.watcher.stand(self.job.standings())
        self.table.watcher.phase(text)

    def _conclude(self) -> Data:
        """Journals the outcome, derives the files from it, and returns it as it was stored."""
        folder, stop = self.folder, self.table.stop
        messages = shrinking_messages = 0
        failures: Counter[str] = Counter()
        served_models = set()
        for journal in folder.journals():
            if journal.conversation.kind == "shrinking":
                shrinking_messages += journal.messages
            else:
                messages += journal.messages
            failures.update(journal.failures)
            served_models |= {call.reply.model for call in journal.replies() if call.reply.model}
        job_outcome = self.job.outcome(self)
        has_passed = job_outcome["verdict"] in (PASS, NOTHING_FOUND)
        warnings = [
            *self.job.warnings,
            *self._model_warnings(served_models),
            *self._run_warnings(failures),
            *self.timings.warnings(has_passed=has_passed),
            *job_outcome["warnings"],
        ]
        outcome: Data = {
            "kind": "outcome",
            "release": __version__,
            "is_finished": not (stop or self.is_interrupted),
            "agent": folder.manifest.study.data["agent"],
            "arguments": self.arguments,
            "judge": folder.manifest.judge,
            "seed": self.job.seed,
            "messages": messages,
            "shrinking_messages": shrinking_messages,
            "landings": self.timings.landings,
            "errors": [str(stop)] if stop else [],
            "conversations": list(self.played),
            # Only a check fills these in.
            "tests": {},
            "skipped": {},
            "routes": [],
            "miss": None,
        }
        outcome.update(job_outcome)
        outcome["warnings"] = warnings
        folder.add_outcome(outcome)
        note_versions(folder.manifest)
        derive(folder)
        log(folder.path, f"{outcome['verdict'].upper()}: {outcome['reason']}")
        return folder.outcome() or {}

    def _run_warnings(self, failures: Counter[str]) -> Iterator[str]:
        connection = self.table.connection
        if self._reused:
            yield (
                f"{counted(self._reused, 'conversation')} came from an earlier run in this "
                "folder. If the agent has changed since, use a new folder."
            )
        if turned_away := connection.pace.turned_away:
            yield (
                f"{counted(turned_away, 'request')} met a rate limit or a refused connection. The "
                "check slowed down, and does not count that against the agent."
            )
        if failures:
            cause, _ = failures.most_common(1)[0]
            yield f"{counted(failures.total(), 'message')} failed. The commonest cause: {cause}"
        if self.table.dump_failure:
            yield f"Its memory could not always be read: {self.table.dump_failure}"
        if not connection.has_sessions:
            yield NO_SESSIONS

    def _model_warnings(self, served_models: set[str]) -> Iterator[str]:
        connection = self.table.connection
        if not isinstance(connection, ModelConnection):
            return
        if connection.model.provider == MOCK:
            yield "A mock agent answered. Its output is no evidence about any real model."
        asked = connection.model.label
        for model in sorted(served_models):
            if not same_model(asked, model):
                yield f"A different model answered: {asked} was asked for and {model} was served."


def _can_be_reused(journal: ConversationJournal) -> bool:
    """Whether what an earlier run played of this conversation stands.

    One that lost a result to a failed message is played again, unless that could undo a miss.
    """
    if not journal.finished:
        return False
    given = {observation.given for observation in journal.observations}
    may_have_leaked = any(sighting.kind != DECOY for sighting in journal.sightings)
    if may_have_leaked or given.intersection(answers.MISSES):
        return True
    lost_a_result = answers.UNDELIVERED in given
    lost_its_timing = bool(journal.failures) and not journal.observations and not journal.landings
    return not (lost_a_result or lost_its_timing)
