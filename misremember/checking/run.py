"""Runs a check: plays the conversations that the evidence asks for, until it asks for no more."""

import asyncio
import os
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from misremember import __version__
from misremember.agents.base import Resources
from misremember.agents.user.base import Connection
from misremember.agents.user.model import ModelConnection
from misremember.checking import answers
from misremember.checking.evidence import FIRST_USERS, Evidence
from misremember.checking.files import derive
from misremember.checking.folder import CheckFolder, Claim, claimed
from misremember.checking.journal import ConversationJournal, Played
from misremember.checking.leaks import DECOY, Leaks
from misremember.checking.outcome import Conclusion
from misremember.checking.outlines import Outline
from misremember.checking.plan import AT_LEAST, CheckOptions, PathLike, Plan, inputs_of, plan_of
from misremember.checking.player import Player, Table
from misremember.checking.reaching import AnyAgent, agent_given, connect_to
from misremember.checking.result import CheckResult
from misremember.checking.tests import ISOLATES, Names
from misremember.checking.timing import Timer, Timings
from misremember.core.digest import digest
from misremember.core.errors import InputError, RunError
from misremember.core.escape import counted, listed
from misremember.core.secrets import never_hide
from misremember.core.trial import MOCK
from misremember.core.watcher import Warnings, Watcher
from misremember.journal.trial_journal import Failure
from misremember.journal.versions import note_versions
from misremember.judging.judge import open_judge
from misremember.models.providers import same_model
from misremember.runner.config import RunConfig, log
from misremember.runner.session import finish
from misremember.study.variables import Variables


def check(
    agent: Callable[..., object] | PathLike,
    *,
    facts: PathLike | None = None,
    at_least: float = AT_LEAST,
    judge: str | None = None,
    baseline: PathLike | None = None,
    out: PathLike | None = None,
    tests: Names = None,
    skip: Names = None,
    wording: PathLike | None = None,
    users: int | None = None,
    concurrency: int | None = None,
    max_messages: int | None = None,
    seed: int | None = None,
) -> CheckResult:
    """Check an agent as `misremember check` does. In a test: `assert misremember.check(Bot)`.

    `agent` is a class, a function, "module:name", an agent file or "provider/model". The result is
    true only for a pass; any other is also printed, so that a failed test shows why. Without `out`,
    the replies are kept in a new temporary folder.
    """
    options = CheckOptions(
        facts,
        at_least,
        judge,
        baseline,
        tests,
        skip,
        wording,
        users,
        concurrency,
        max_messages,
        seed,
    )
    folder = Path(out) if out else new_folder(Path(tempfile.gettempdir()))
    result = run_check(agent, options, folder, Warnings())
    if not result:
        print(result)
    return result


def new_folder(home: Path) -> Path:
    return home / f"check-{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def run_check(agent: object, options: CheckOptions, folder: Path, watcher: Watcher) -> CheckResult:
    baseline = Path(options.baseline).resolve() if options.baseline else None
    if baseline and folder.resolve() in (baseline, baseline.parent):
        raise InputError("--baseline and --out must be different folders")
    variables = Variables(os.environ, watcher.notice)
    judge = variables.named_judge(options.judge)
    transport = variables.transport(options.concurrency)
    config = RunConfig(folder.absolute(), judge, transport, os.environ, watcher)
    result = finish(_run(agent_given(agent, variables), options, config, folder))
    return CheckResult(result.outcome, folder)


async def _run(
    agent: AnyAgent, options: CheckOptions, config: RunConfig, shown_folder: Path
) -> CheckResult:
    watcher, path, inputs = config.watcher, config.folder, inputs_of(options)
    async with config.pool() as pool, AsyncExitStack() as cleanup:
        resources = Resources(
            pool.open, config.env, Path(), config.transport, pool.log, cleanup=cleanup
        )
        connection = connect_to(agent, resources)
        judge = open_judge(config.judge, pool)
        plan = plan_of(options, inputs, connection, judge.name)
        _keep_readable(plan, connection)
        leaks = Leaks() if ISOLATES in plan.outlines.tests else None
        table = Table(
            connection, plan.outlines.wording, judge, leaks, plan.max_messages, watcher.advance
        )
        with claimed(path, _claim(plan, connection)) as (folder, notice):
            opening = _opening(plan, connection, shown_folder)
            for line in filter(None, [notice, opening]):
                log(path, line)
            for line in filter(None, [notice, *plan.warnings]):
                watcher.notice(line)
            watcher.begin(opening, plan.expected_messages)
            try:
                return await _Check(plan, table, folder).run()
            finally:
                watcher.end()


def _keep_readable(plan: Plan, connection: Connection) -> None:
    """A value or a tool's name that is taken for a secret would turn an answer into a miss."""
    never_hide(connection.tools)
    for card in plan.facts:
        never_hide([card.action_tool])
        for value in card.fact.values:
            never_hide(card.fact.spellings(value))


def _claim(plan: Plan, connection: Connection) -> Claim:
    spec = connection.spec
    # A stated version names the agent wherever it is. A model's name does not.
    is_named = spec.version and not isinstance(connection, ModelConnection)
    agent = [spec.to_data(), "" if is_named else connection.whereabouts()]
    identity = digest([__version__, agent, asdict(plan.setup)])
    limits = {"users": plan.exact_users, "messages": plan.max_messages}
    return Claim(spec.name, plan.setup.judge, identity, bool(spec.version), limits)


def _opening(plan: Plan, connection: Connection, path: Path) -> str:
    return (
        f"Checking {connection.spec.name} in {path}, with {listed(plan.setup.tests)}. Expect about "
        f"{plan.expected_messages:,} messages if it makes no mistake, and at most "
        f"{plan.max_messages:,}."
    )


@dataclass
class _Check:
    plan: Plan
    table: Table
    folder: CheckFolder
    _reused: list[str] = field(default_factory=list)
    _timings: Timings = field(default_factory=Timings)

    async def run(self) -> CheckResult:
        plan, table = self.plan, self.table
        paired = plan.baseline.results if plan.baseline else {}
        evidence = Evidence(
            plan.outlines, plan.at_least, paired, plan.exact_users, self._fewest_users()
        )
        try:
            await self._time(evidence)
            await self._gather(evidence)
        except asyncio.CancelledError:
            self._conclude(evidence, is_interrupted=True)
            raise
        except InputError as error:  # a later user could not be dealt its facts
            table.stop = RunError(str(error))
        return self._conclude(evidence, is_interrupted=False)

    def _fewest_users(self) -> int:
        """With no version, the agent may have changed since the check stopped. Some new users
        must then be played, so that it cannot pass on its predecessor's replies."""
        has_version = self.table.connection.spec.version
        return FIRST_USERS + (0 if has_version else self.folder.finished_users())

    async def _time(self, evidence: Evidence) -> None:
        timings = self._timings
        for number in count():
            tests = [test for test in self.plan.timed if timings.needs_another(test, number)]
            outlines = [self.plan.outlines.timing(test, number) for test in tests]
            if not (outlines and await self._play_all(outlines, evidence)):
                break
        self.table.waits = timings.waits

    async def _gather(self, evidence: Evidence) -> None:
        table = self.table
        width = table.connection.resources.transport.concurrency
        while not table.stop and table.messages < table.max_messages:
            outlines = evidence.next_outlines(table.max_messages - table.messages, width)
            if not (outlines and await self._play_all(outlines, evidence)):
                return

    async def _play_all(self, outlines: list[Outline], evidence: Evidence) -> bool:
        """False if the check stopped before all of them could start."""
        table = self.table
        turn = asyncio.Semaphore(table.connection.resources.transport.concurrency)
        for conversation in map(self.plan.conversation, outlines):
            if table.leaks:
                table.leaks.learn(conversation)
        tasks = [asyncio.create_task(self._play(outline, turn)) for outline in outlines]
        try:
            for outline, task in zip(outlines, tasks, strict=True):
                if (played := await task) is None:  # no later user may count in its place
                    await asyncio.wait(tasks)
                    return False
                evidence.add(outline, played)
                self._timings.add(played.landings)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        return True

    async def _play(self, outline: Outline, turn: asyncio.Semaphore) -> Played | None:
        """None if the check has stopped before this one could start."""
        table, conversation = self.table, self.plan.conversation(outline)
        async with turn:
            await asyncio.sleep(0)  # an agent that never waits must still let Ctrl-C through
            with self.folder.journal(outline.id) as journal:
                table.messages += journal.messages
                if _is_settled(journal):
                    self._reused.append(outline.id)
                    return journal.played
                if table.stop or table.messages >= table.max_messages:
                    return None
                if journal.entries:
                    journal.retry(Failure("", "it was not played to its end"))
                else:
                    journal.add_conversation(conversation)
                parts = {part.test.name: part for part in outline.parts}
                await (Timer if outline.is_timing else Player)(table, journal, parts).play()
                return journal.played

    def _conclude(self, evidence: Evidence, *, is_interrupted: bool) -> CheckResult:
        folder, table = self.folder, self.table
        conclusion = Conclusion(
            self.plan,
            evidence,
            folder,
            self._timings,
            has_sessions=table.connection.has_sessions,
            stop=str(table.stop or ""),
            is_interrupted=is_interrupted,
            warnings=list(self._warnings()),
        )
        folder.add_outcome(conclusion.outcome())
        note_versions(folder.manifest)
        derive(folder)
        result = CheckResult(folder.outcome() or {}, folder.path)
        log(folder.path, result.verdict_line)
        return result

    def _warnings(self) -> Iterator[str]:
        connection = self.table.connection
        if self._reused:
            yield (
                f"{counted(len(self._reused), 'conversation')} came from an earlier run in this "
                "folder. If the agent has changed since, use a new folder."
            )
        if turned_away := connection.pace.turned_away:
            yield (
                f"The agent turned {counted(turned_away, 'request')} away unseen, by a rate limit "
                "or a refused connection. The check slowed down, and none counts against it."
            )
        if not isinstance(connection, ModelConnection):
            return
        if connection.model.provider == MOCK:
            yield "A mock agent answered. Its output is no evidence about any real model."
        asked, served = connection.model.label, set()
        for journal in self.folder.journals():
            served |= {call.reply.model for call in journal.replies() if call.reply.model}
        for model in sorted(served):
            if not same_model(asked, model):
                yield f"A different model answered: {asked} was asked for and {model} was served."


def _is_settled(journal: ConversationJournal) -> bool:
    """One that lost a result to a failed message is played again, unless that could undo a miss."""
    given = {observation.given for observation in journal.observations}
    may_have_leaked = any(seen.kind != DECOY for seen in journal.sightings)
    has_miss = may_have_leaked or not given.isdisjoint(answers.MISSES)
    is_untimed = not journal.observations and journal.failures and not journal.landings
    return journal.finished and (has_miss or not (answers.UNDELIVERED in given or is_untimed))
