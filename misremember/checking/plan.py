"""Turns a check's options into its plan. Bad input is refused here, before any message is sent."""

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
from misremember.checking.moves import Card, Conversation
from misremember.checking.outlines import Outline, Outlines, Trouble
from misremember.checking.tests import ISOLATES, LATER, TESTS, USER, Names, Test, skipped_tests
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
    skipped: dict[str, str]  # by test, why it does not run
    at_least: float
    exact_users: int | None
    baseline: Baseline | None
    timed: list[Test] = field(default_factory=list)  # the tests whose moves are timed first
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
        data = {}
        for move, forms in self.wording.items():
            data[move] = [to_data(form) for form in forms]
        return digest(data)


def inputs_of(options: CheckOptions) -> Inputs:
    _check_numbers(options)
    skipped = skipped_tests(options.tests, options.skip)
    tests = [test for name, test in TESTS.items() if name not in skipped]
    return Inputs(
        load_facts(options.facts, tests),
        load_wording(Path(options.wording) if options.wording else None),
        load_baseline(Path(options.baseline)) if options.baseline else None,
    )


def plan_of(options: CheckOptions, inputs: Inputs, connection: Connection, judge: str) -> Plan:
    skipped = _skipped(options, connection)
    tests = [test for name, test in TESTS.items() if name not in skipped]
    facts, wording, baseline = inputs.facts, inputs.wording, inputs.baseline
    default_seed = baseline.setup.seed if baseline else 0
    setup = Setup(
        tests=[test.name for test in tests],
        seed=default_seed if options.seed is None else options.seed,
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
                "--baseline: it was recorded by a release that sent other messages; record the "
                "baseline again"
            )
    if connection.may_write_late:
        plan.timed = tests_to_time(tests)
    _set_budget(plan, options.max_messages)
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
    """By name, why each test is left out, whether by the options or because of the agent."""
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


def _set_budget(plan: Plan, cap: int | None) -> None:
    """Sets the plan's `max_messages` and `expected_messages`.

    A check with a low cap or few users gets only a warning, since it can still show a fail. An
    --at-least that is out of reach is refused as a mistake.
    """
    messages_per_user = _messages_in(plan.first_users(FIRST_USERS)) / FIRST_USERS
    timings = [plan.conversation(plan.outlines.timing(test, 0)) for test in plan.timed]
    timing_messages = _messages_in(timings)
    users_to_pass = passes_needed(0, 0, plan.at_least)
    baseline_users = plan.baseline.users if plan.baseline else 0
    # Twice what these users' turns take, since follow-ups may add half as much again.
    room_for_users = round(2 * messages_per_user * (plan.exact_users or baseline_users))
    plan.max_messages = cap or max(MAX_MESSAGES, room_for_users)

    messages_to_pass = users_to_pass * messages_per_user
    cost_of_a_pass = (
        f"showing a rate of {percent(plan.at_least)} takes at least "
        f"{counted(users_to_pass, 'user')} and about {round(messages_to_pass):,} messages"
    )
    if messages_to_pass > max(MAX_MESSAGES, plan.max_messages):
        raise InputError(
            f"--at-least: {cost_of_a_pass}, and the limit is {plan.max_messages:,}; lower "
            "--at-least, or raise --max-messages"
        )
    fewest_users = plan.exact_users or FIRST_USERS
    fewest_messages = fewest_users * messages_per_user + timing_messages
    if fewest_messages > plan.max_messages:
        raise InputError(
            f"--max-messages: {counted(fewest_users, 'user')} must be played, which takes about "
            f"{round(fewest_messages):,} messages"
        )

    users = plan.exact_users or max(users_to_pass, baseline_users, FIRST_USERS)
    # Dealing to all these users here finds a table whose values collide, before any cost is paid.
    needed = timing_messages + _messages_in(plan.first_users(users))
    for test in plan.outlines.tests:
        if LATER in plan.outlines.forms_to_meet(test):
            paused_try = plan.outlines.alone(Trouble(test.name, LATER, LATER), 0)
            needed += len(plan.conversation(paused_try).turns)
    plan.expected_messages = min(needed, plan.max_messages)
    if users < users_to_pass or needed > plan.max_messages:
        plan.warnings.append(f"This check is too short for any agent to pass: {cost_of_a_pass}.")


def _messages_in(conversations: list[Conversation]) -> int:
    """Without follow-ups."""
    return sum(len(conversation.turns) for conversation in conversations)
