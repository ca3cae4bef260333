"""From a check's options to its plan. All that can be refused without a message is refused here."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from misremember.agents.user.base import Connection
from misremember.agents.user.model import ModelConnection
from misremember.checking.baseline import Baseline, Setup, load_baseline
from misremember.checking.bounds import passes_needed
from misremember.checking.dealing import deal, load_facts
from misremember.checking.engine import Options
from misremember.checking.evidence import FIRST_USERS
from misremember.checking.moves import USER, Card, Conversation
from misremember.checking.outlines import Outline, Outlines, Trouble
from misremember.checking.tests import ISOLATES, LATER, TESTS, Names, Test, skipped_tests
from misremember.checking.timing import tests_to_time
from misremember.checking.values import Kind, kind_of
from misremember.checking.wording import Wording, load_wording
from misremember.core.digest import digest, to_data
from misremember.core.errors import InputError, whole_number
from misremember.core.escape import counted, percent
from misremember.judging.judge import version_of

PathLike = str | os.PathLike[str]
AT_LEAST, MAX_MESSAGES = 0.8, 2000
_MOST_USERS, _MOST_MESSAGES = 2000, 100_000


@dataclass(frozen=True)
class CheckOptions(Options):
    at_least: float = AT_LEAST
    baseline: PathLike | None = None
    tests: Names = None
    skip: Names = None
    users: int | None = None
    conversation: PathLike | None = None


@dataclass
class Plan:
    outlines: Outlines
    facts: list[Card]
    setup: Setup
    skipped: dict[str, str]  # by test, why
    at_least: float
    exact_users: int | None
    baseline: Baseline | None
    timed: list[Test] = field(default_factory=list)  # those whose moves are timed first
    max_messages: int = MAX_MESSAGES
    expected_messages: int = 0  # for a faultless agent
    warnings: list[str] = field(default_factory=list)
    _dealt: dict[str, Conversation] = field(default_factory=dict)

    def conversation(self, outline: Outline) -> Conversation:
        if outline.id not in self._dealt:
            self._dealt[outline.id] = deal(outline, self.facts, self.outlines.wording)
        return self._dealt[outline.id]

    def first_users(self, count: int) -> list[Conversation]:
        return [self.conversation(self.outlines.user(number)) for number in range(count)]

    def digest_of_users(self, count: int) -> str:
        return digest([conversation.to_data() for conversation in self.first_users(count)])


@dataclass(frozen=True)
class Inputs:
    """The user's files. They are read before any of the agent's code runs, which may call chdir."""

    facts: list[Card]
    wording: Wording
    baseline: Baseline | None

    @property
    def facts_digest(self) -> str:
        return digest([to_data(card) for card in self.facts])

    @property
    def wording_digest(self) -> str:
        return digest({move: list(map(to_data, forms)) for move, forms in self.wording.items()})


def inputs_of(options: CheckOptions) -> Inputs:
    _check_numbers(options)
    skipped = skipped_tests(options.tests, options.skip)
    return Inputs(
        load_facts(options.facts, [test for name, test in TESTS.items() if name not in skipped]),
        load_wording(Path(options.wording) if options.wording else None),
        load_baseline(Path(options.baseline)) if options.baseline else None,
    )


def plan_of(options: CheckOptions, inputs: Inputs, connection: Connection, judge: str) -> Plan:
    skipped = _skipped(options, connection)
    tests = [test for name, test in TESTS.items() if name not in skipped]
    facts, wording, baseline = inputs.facts, inputs.wording, inputs.baseline
    usual_seed = baseline.setup.seed if baseline else 0
    setup = Setup(
        tests=[test.name for test in tests],
        seed=usual_seed if options.seed is None else options.seed,
        facts=inputs.facts_digest,
        wording=inputs.wording_digest,
        judge=judge,
        judge_version=version_of(judge),
        plants=connection.plants and "plant" in wording,
    )
    outlines = Outlines(
        tests, wording, setup.seed, connection.forks, setup.plants, connection.may_write_late
    )
    plan = Plan(outlines, facts, setup, skipped, options.at_least, options.users, baseline)
    if baseline:
        baseline.require(setup)
        if plan.digest_of_users(baseline.users) != baseline.conversations:
            raise InputError(
                "--baseline: another release dealt its users other facts or forms; record the "
                "baseline again"
            )
    if connection.may_write_late:
        plan.timed = tests_to_time(tests)
    _budget(plan, options.max_messages)
    if connection.plants and not setup.plants:
        plan.warnings.append(
            "No document is planted, since your wording has its own paste forms and none for plant."
        )
    if ISOLATES in tests and not any(kind_of(card.value) is Kind.UNIQUE for card in facts):
        plan.warnings.append(
            "No fact has a name or a code as its value, so a rare leak could go unseen. Add some."
        )
    return plan


def _check_numbers(options: CheckOptions) -> None:
    at_least = options.at_least
    if type(at_least) not in (int, float) or not 0 < at_least < 1:
        raise InputError(f"--at-least must be a share between 0 and 1, such as 0.8; got {at_least}")
    if options.users is not None:
        whole_number(options.users, "--users", 1, _MOST_USERS)
    if options.max_messages is not None:
        whole_number(options.max_messages, "--max-messages", 1, _MOST_MESSAGES)
    if options.seed is not None:
        whole_number(options.seed, "--seed", 0, 2**53)


def _skipped(options: CheckOptions, connection: Connection) -> dict[str, str]:
    skipped = skipped_tests(options.tests, options.skip)
    for name, test in TESTS.items():
        if name in skipped:
            continue
        if test.told_by != USER and connection.has_one_memory:
            skipped[name] = "the service has one memory, so it cannot have two users"
        if test.asks_for_action and isinstance(connection, ModelConnection):
            raise InputError(f"--tests: `{name}` needs an agent with tools, and a model has none")
    if len(skipped) == len(TESTS):
        raise InputError("--tests and --skip leave no test that can run on this agent")
    return {name: skipped[name] for name in TESTS if name in skipped}


def _budget(plan: Plan, cap: int | None) -> None:
    """A low cap or few users can still show a fail. A bar that is out of reach is a mistake."""
    first_messages = sum(len(user.turns) for user in plan.first_users(FIRST_USERS))
    each = first_messages / FIRST_USERS
    timings = [plan.conversation(plan.outlines.timing(test, 0)) for test in plan.timed]
    timing = sum(len(one.turns) for one in timings)
    fewest = passes_needed(0, 0, plan.at_least)
    paired = plan.baseline.users if plan.baseline else 0
    users = plan.exact_users or max(fewest, paired, FIRST_USERS)
    # Follow-ups may add half as much again.
    plan.max_messages = cap or max(MAX_MESSAGES, round(2 * each * (plan.exact_users or paired)))
    showing = (
        f"showing {percent(plan.at_least)} takes at least {counted(fewest, 'user')} and about "
        f"{round(fewest * each):,} messages"
    )
    if fewest * each > max(MAX_MESSAGES, plan.max_messages):
        raise InputError(
            f"--at-least: {showing}, and the limit is {plan.max_messages:,}; lower --at-least, or "
            "raise --max-messages"
        )
    if (least := plan.exact_users or FIRST_USERS) * each + timing > plan.max_messages:
        raise InputError(
            f"--max-messages: {counted(least, 'user')} must be played, which takes about "
            f"{round(least * each + timing):,} messages"
        )
    # Dealing them now finds a table whose values collide before anything is paid for.
    needed = timing + sum(len(user.turns) for user in plan.first_users(users))
    for test in plan.outlines.tests:
        if LATER in plan.outlines.forms_to_meet(test):
            paused = plan.outlines.alone(Trouble(test.name, LATER, LATER), 0)
            needed += len(plan.conversation(paused).turns)
    plan.expected_messages = min(needed, plan.max_messages)
    if users < fewest or needed > plan.max_messages:
        plan.warnings.append(f"This check is too short for any agent to pass: {showing}.")
