"""Plays stories until the messages are spent. A miss is a bug only once it repeats."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, count
from pathlib import Path
from random import Random

from misremember.agents.user.base import Connection
from misremember.checking.bugs.cases import Case, case_of, case_of_leak
from misremember.checking.bugs.causes import cause_of, explains
from misremember.checking.bugs.records import Bug, records_of
from misremember.checking.bugs.shrinking import BUDGET, Shrinker, Shrunk
from misremember.checking.dealing import COLLISIONS
from misremember.checking.engine import Engine, Job, Options
from misremember.checking.hunting import stories
from misremember.checking.hunting.stories import PLOTS, Plot
from misremember.checking.hunting.writer import Writer
from misremember.checking.journal import Played
from misremember.checking.leaks import PROOF
from misremember.checking.moves import Conversation
from misremember.checking.plan import MAX_MESSAGES, Inputs
from misremember.checking.tests import TESTS
from misremember.checking.timing import tests_to_time
from misremember.checking.verdicts import (
    ERROR,
    FAIL,
    INCONCLUSIVE,
    NO_RESULT,
    NOTHING_FOUND,
    could_not_be_run,
)
from misremember.core.digest import Data, seed_from
from misremember.core.errors import InputError
from misremember.core.escape import counted
from misremember.core.watcher import Standing

_REPEATS = 3  # a story starts only if the messages left could repeat it so often
_FEWEST_MESSAGES = 100
_MOST_WITHOUT_RESULT = 0.2


@dataclass
class _Coverage:
    plot: Plot
    skipped: str = ""  # why this agent cannot play it
    played: int = 0
    most_facts: int = 0
    most_turns: int = 0
    given: Counter[bool | None] = field(default_factory=Counter)

    @property
    def answers(self) -> int:
        return self.given[True] + self.given[False]

    def to_data(self) -> Data:
        why_not = "none of its answers gave a result" if self.played else "the messages ran out"
        return {
            "story": self.plot.name,
            "about": self.plot.about,
            "skipped": self.skipped or ("" if self.answers else why_not),
            "played": self.played,
            "answers": self.answers,
            "missed": self.given[False],
            "most_facts": self.most_facts,
            "most_messages": self.most_turns,
        }


def _what_it_lacks(agent: Connection) -> dict[str, str]:
    lacks = {}
    if not agent.has_sessions:
        lacks[stories.SESSIONS] = "the agent has no sessions"
    if agent.has_one_memory:
        lacks[stories.TWO_USERS] = "the service has one memory"
    if not agent.has_parallel_sessions:
        lacks[stories.TWO_SESSIONS] = "it takes a function, or an agent file that names the session"
    if agent.resources.transport.concurrency < 2:
        lacks[stories.AT_ONCE] = "--concurrency is 1"
    return lacks


class Hunt(Job):
    def __init__(self, options: Options, inputs: Inputs, agent: Connection) -> None:
        self.wording, self.facts, self.seed = inputs.wording, inputs.facts, options.seed or 0
        self.max_messages = self.expected_messages = options.max_messages or MAX_MESSAGES
        if self.max_messages < _FEWEST_MESSAGES:
            raise InputError(f"--max-messages: a hunt needs at least {_FEWEST_MESSAGES}")
        self.timed, self.looks_for_leaks = tests_to_time(list(TESTS.values())), True
        self._plants = agent.plants and "plant" in self.wording
        self._lacks = _what_it_lacks(agent)
        self._coverage = {}
        for plot in PLOTS:
            why = next((self._lacks[need] for need in plot.needs if need in self._lacks), "")
            self._coverage[plot.name] = _Coverage(plot, why)
        self._first_round = self._round(0)
        if not self._first_round:
            raise InputError(COLLISIONS)
        self.setup = {
            "hunt": [inputs.facts_digest, inputs.wording_digest],
            "seed": self.seed,
            "two users": stories.TWO_USERS in self._lacks,
        }
        self.limits = {"messages": self.max_messages, "users": None}
        self._bugs: list[Bug] = []
        self._no_result: Counter[str] = Counter()
        self._unrepeated = self._untried = 0  # misses

    def opening(self, agent: str, folder: Path) -> str:
        return (
            f"Hunting for bugs in {agent} in {folder}, with at most {self.max_messages:,} messages."
        )

    def _round(self, number: int) -> list[Conversation]:
        """One story of each kind, the shortest first."""
        written = []
        for name, coverage in self._coverage.items():
            if coverage.skipped:
                continue
            dice = Random(seed_from(self.seed, name, number))
            has_two_users = stories.TWO_USERS not in self._lacks
            writer = Writer(
                name, number, dice, self.facts, self.wording, self._plants, has_two_users
            )
            coverage.plot.write(writer)
            if any(turn.test for turn in writer.story.turns):
                written.append(writer.conversation())
        return sorted(written, key=lambda story: len(story.turns))

    async def run(self, engine: Engine) -> None:
        kept_back = self.max_messages // 20  # for several misses in the last stories
        for number in count():
            written = self._round(number) if number else self._first_round
            left = list(written)
            while due := _next_stories(left, engine.room - kept_back):
                left = left[len(due) :]
                await self._look_into(await engine.play(due, partial(self._add, due)), engine)
            if len(left) == len(written) or not _next_stories(written, engine.room - kept_back):
                return

    def _add(self, due: list[Conversation], played: Played) -> None:
        story = next(story for story in due if story.id == played.id)
        coverage = self._coverage[played.observations[0].test]
        coverage.played += 1
        coverage.most_turns = max(coverage.most_turns, len(story.turns))
        told = {fact for turn in story.turns if turn.move == "tell" for fact in turn.facts}
        coverage.most_facts = max(coverage.most_facts, len(told))
        coverage.given.update(observation.passed for observation in played.observations)
        self._no_result.update(one.given for one in played.observations if one.passed is None)

    async def _look_into(self, played: list[Played], engine: Engine) -> None:
        cases = [case for one in played for case in _cases_in(one, engine)]
        self._untried += len(cases)
        for case in sorted(cases, key=lambda case: (not case.question.expect, len(case.turns))):
            if not any(explains(bug.shrunk.case, case, is_shrunk=False) for bug in self._bugs):
                if engine.room < _REPEATS * (len(case.turns) + 1):
                    continue
                await self._repeat(case, engine)
            self._untried -= 1

    async def _repeat(self, case: Case, engine: Engine) -> None:
        shrinker = Shrinker(engine, Shrunk(case))
        if not await shrinker.repeats():
            self._untried += shrinker.is_out_of_messages
            self._unrepeated += not shrinker.is_out_of_messages
            return
        bug = Bug([cause_of(case).test], "", shrinker.found, shrinker.found.shown, [])
        self._bugs.append(bug)
        engine.say(f"A miss has repeated. Shrinking it, with at most {BUDGET} messages.")
        with shrinker.within_budget():
            await shrinker.shrink()
            bug.tests = [cause_of(shrinker.found.case).test]
            await shrinker.measure()

    def standings(self) -> list[Standing]:
        playable = [one for one in self._coverage.values() if not one.skipped]
        return [Standing(one.plot.name, one.given[True], one.answers) for one in playable]

    def outcome(self, engine: Engine) -> Data:
        bugs, covered = records_of(self._bugs, engine.folder), list(self._coverage.values())
        verdict, reason = self._verdict(engine, bugs)
        return {
            "command": "hunt",
            "verdict": verdict,
            "reason": reason,
            "users": sum(coverage.played for coverage in covered),
            "stories": [coverage.to_data() for coverage in covered],
            "bugs": bugs,
            "warnings": list(self._warnings()) if verdict != ERROR else [],
        }

    def _verdict(self, engine: Engine, bugs: list[Data]) -> tuple[str, str]:
        if bugs:
            shown = " ".join(bug["shows"] for bug in bugs)
            return FAIL, f"The hunt found {counted(len(bugs), 'bug')}. {shown}"
        if engine.table.stop:
            return ERROR, could_not_be_run(engine.table.stop)
        if engine.is_interrupted:
            return INCONCLUSIVE, "The hunt was interrupted before it had found a bug."
        if self._untried:
            return INCONCLUSIVE, "The messages ran out before a wrong answer could be repeated."
        covered = [one for one in self._coverage.values() if one.answers]
        answers = sum(one.answers for one in covered)
        if not answers or self._no_result.total() > _MOST_WITHOUT_RESULT * answers:
            return INCONCLUSIVE, "Too many answers gave no result for the hunt to show anything."
        where = "" if engine.table.connection.has_sessions else ", only within one conversation"
        said = (
            f"No miss repeated in {counted(answers, 'answer')}{where}, with up to "
            f"{max(one.most_facts for one in covered)} facts in a memory. That does not show that "
            f"there is no bug. Covered: {'; '.join(one.plot.about for one in covered)}."
        )
        left = [one.plot.about for one in self._coverage.values() if not one.answers]
        return NOTHING_FOUND, f"{said} Not covered: {'; '.join(left)}." if left else said

    def _warnings(self) -> Iterator[str]:
        if self._unrepeated:
            yield (
                f"{counted(self._unrepeated, 'wrong answer')} did not repeat on new users, and may "
                "be chance. A check measures how often that happens."
            )
        if self._untried and not self._bugs:
            yield (
                f"The hunt ended before it could repeat {counted(self._untried, 'wrong answer')}. "
                "Raise --max-messages."
            )
        for cause, number in self._no_result.items():
            yield f"{counted(number, 'question')} gave no result: {NO_RESULT[cause]}."


def _next_stories(stories: list[Conversation], room: int) -> list[Conversation]:
    """As many of the first as leave enough messages to repeat and shrink a miss in them."""
    totals = accumulate(len(story.turns) + 1 for story in stories)
    return stories[: sum((1 + _REPEATS) * total <= room for total in totals)]


def _cases_in(played: Played, engine: Engine) -> Iterator[Case]:
    leaks = [seen for seen in played.sightings if seen.kind == PROOF]
    if played.passed is not False and not leaks:
        return
    journal = engine.folder.journal(played.id)
    for observation in played.observations:
        if observation.passed is False:
            yield case_of(journal, observation)
    for seen in leaks[:1]:
        told_in = engine.folder.journal(seen.told_in)
        if told_in.entries:
            yield case_of_leak(journal.conversation, told_in.conversation, seen)
