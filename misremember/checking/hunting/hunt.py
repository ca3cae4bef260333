"""Plays stories until the messages are spent. A miss is a bug only once it repeats."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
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
_MOST_WITHOUT_RESULT = 0.2  # as a share of the answers that gave one


@dataclass
class _Coverage:
    """How much of one kind of story has been played."""

    plot: Plot
    skipped: str = ""  # why this agent cannot play it
    played: int = 0
    most_facts: int = 0
    most_turns: int = 0
    passed: int = 0  # answers
    missed: int = 0

    @property
    def answers(self) -> int:
        """Those that gave a result."""
        return self.passed + self.missed

    def _why_not_covered(self) -> str:
        if self.skipped:
            return self.skipped
        if self.answers:
            return ""
        return "none of its answers gave a result" if self.played else "the messages ran out"

    def to_data(self) -> Data:
        return {
            "story": self.plot.name,
            "about": self.plot.about,
            "skipped": self._why_not_covered(),
            "played": self.played,
            "answers": self.answers,
            "missed": self.missed,
            "most_facts": self.most_facts,
            "most_messages": self.most_turns,
        }


def _what_it_lacks(agent: Connection) -> dict[str, str]:
    """Each need of a story that this agent cannot meet, with the reason."""
    lacks = {}
    if not agent.has_sessions:
        lacks[stories.SESSIONS] = "the agent has no sessions"
    if agent.has_one_memory:
        lacks[stories.TWO_USERS] = "the service has one memory"
    if not agent.has_parallel_sessions:
        lacks[stories.TWO_SESSIONS] = (
            "it needs an agent that is a function, or an agent file that names the session"
        )
    if agent.resources.transport.concurrency < 2:
        lacks[stories.AT_ONCE] = "--concurrency is 1"
    return lacks


def _why_skipped(plot: Plot, lacks: dict[str, str]) -> str:
    for need in plot.needs:
        if need in lacks:
            return lacks[need]
    return ""


class Hunt(Job):
    def __init__(self, options: Options, inputs: Inputs, agent: Connection) -> None:
        self.wording = inputs.wording
        self.facts = inputs.facts
        self.seed = options.seed or 0
        self.max_messages = options.max_messages or MAX_MESSAGES
        self.expected_messages = self.max_messages
        if self.max_messages < _FEWEST_MESSAGES:
            raise InputError(f"--max-messages: a hunt needs at least {_FEWEST_MESSAGES}")
        self.timed = tests_to_time(list(TESTS.values()))
        self.looks_for_leaks = True
        self._plants = agent.plants and "plant" in self.wording
        self._lacks = _what_it_lacks(agent)
        self._coverage = {}
        for plot in PLOTS:
            self._coverage[plot.name] = _Coverage(plot, _why_skipped(plot, self._lacks))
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
        self._no_result: Counter[str] = Counter()  # questions, by why they gave none
        self._unrepeated_misses = 0  # played again on new users, who did not miss
        self._untried_misses = 0  # still to be played again

    def opening(self, agent: str, folder: Path) -> str:
        return (
            f"Hunting for bugs in {agent} in {folder}, with at most {self.max_messages:,} messages."
        )

    def _round(self, number: int) -> list[Conversation]:
        """One story of each kind, the shortest first."""
        written = []
        has_two_users = stories.TWO_USERS not in self._lacks
        for name, coverage in self._coverage.items():
            if coverage.skipped:
                continue
            dice = Random(seed_from(self.seed, name, number))
            writer = Writer(
                name, number, dice, self.facts, self.wording, self._plants, has_two_users
            )
            coverage.plot.write(writer)
            if any(turn.test for turn in writer.story.turns):
                written.append(writer.conversation())
        return sorted(written, key=lambda story: len(story.turns))

    async def run(self, engine: Engine) -> None:
        reserved = self.max_messages // 20  # in case the last stories have several misses
        for number in count():
            written = self._round(number) if number else self._first_round
            unplayed = list(written)
            while batch := _affordable(unplayed, engine.room - reserved):
                unplayed = unplayed[len(batch) :]
                results = await engine.play(batch, partial(self._record, batch))
                await self._look_into(results, engine)
            played_none = len(unplayed) == len(written)
            if played_none or not _affordable(written, engine.room - reserved):
                return

    def _record(self, batch: list[Conversation], played: Played) -> None:
        story = next(story for story in batch if story.id == played.id)
        # A story's questions carry its name in place of a test's.
        coverage = self._coverage[played.observations[0].test]
        coverage.played += 1
        coverage.most_turns = max(coverage.most_turns, len(story.turns))
        told: set[str] = set()
        for turn in story.turns:
            if turn.move == "tell":
                told.update(turn.facts)
        coverage.most_facts = max(coverage.most_facts, len(told))
        for observation in played.observations:
            if observation.passed is None:
                self._no_result[observation.given] += 1
            elif observation.passed:
                coverage.passed += 1
            else:
                coverage.missed += 1

    async def _look_into(self, results: list[Played], engine: Engine) -> None:
        """Tries to repeat each miss, unless a bug that was already found explains it."""
        cases: list[Case] = []
        for played in results:
            cases.extend(_cases_in(played, engine))
        self._untried_misses += len(cases)
        # Cases in which a value is due come first, and among them the shortest.
        cases.sort(key=lambda case: (not case.question.expect, len(case.turns)))
        for case in cases:
            is_known = any(explains(bug.shrunk.case, case, is_shrunk=False) for bug in self._bugs)
            if not is_known:
                if engine.room < _REPEATS * (len(case.turns) + 1):
                    continue
                await self._repeat(case, engine)
            self._untried_misses -= 1

    async def _repeat(self, case: Case, engine: Engine) -> None:
        """If new users miss too, the case becomes a bug and is shrunk."""
        shrinker = Shrinker(engine, Shrunk(case))
        if not await shrinker.repeats():
            if shrinker.is_out_of_messages:
                self._untried_misses += 1
            else:
                self._unrepeated_misses += 1
            return
        bug = Bug(
            tests=[cause_of(case).test],
            text="",
            shrunk=shrinker.found,
            conversation=shrinker.found.shown,
            chat=[],
        )
        self._bugs.append(bug)
        engine.say(
            f"A miss in `{bug.tests[0]}` has repeated, in a conversation of {len(case.turns)} "
            f"turns. Shrinking it, with at most {BUDGET} messages."
        )
        with shrinker.within_budget():
            await shrinker.shrink()
            bug.tests = [cause_of(shrinker.found.case).test]
            await shrinker.measure()

    def standings(self) -> list[Standing]:
        standings = []
        for coverage in self._coverage.values():
            if not coverage.skipped:
                standings.append(Standing(coverage.plot.name, coverage.passed, coverage.answers))
        return standings

    def outcome(self, engine: Engine) -> Data:
        bugs = records_of(self._bugs, engine.folder)
        verdict, reason = self._verdict(engine, bugs)
        return {
            "command": "hunt",
            "verdict": verdict,
            "reason": reason,
            "users": sum(coverage.played for coverage in self._coverage.values()),
            "stories": [coverage.to_data() for coverage in self._coverage.values()],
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
        if self._untried_misses:
            return INCONCLUSIVE, "The messages ran out before a wrong answer could be repeated."
        covered = [coverage for coverage in self._coverage.values() if coverage.answers]
        answers = sum(coverage.answers for coverage in covered)
        if not answers or self._no_result.total() > _MOST_WITHOUT_RESULT * answers:
            return INCONCLUSIVE, ("Too many answers gave no result, so the hunt shows nothing.")
        where = "" if engine.table.connection.has_sessions else ", only within one conversation"
        most_facts = max(coverage.most_facts for coverage in covered)
        subjects = "; ".join(coverage.plot.about for coverage in covered)
        reason = (
            f"No miss repeated in {counted(answers, 'answer')}{where}, with up to {most_facts} "
            f"facts in a memory. That does not show that there is no bug. Covered: {subjects}."
        )
        left = [coverage.plot.about for coverage in self._coverage.values() if not coverage.answers]
        if left:
            reason += f" Not covered: {'; '.join(left)}."
        return NOTHING_FOUND, reason

    def _warnings(self) -> Iterator[str]:
        if self._unrepeated_misses:
            unrepeated = counted(self._unrepeated_misses, "wrong answer")
            yield (
                f"{unrepeated} did not repeat on new users, and may be chance. A check measures "
                "how often that happens."
            )
        if self._untried_misses and not self._bugs:
            untried = counted(self._untried_misses, "wrong answer")
            yield f"The hunt ended before it could repeat {untried}. Raise --max-messages."
        for cause, number in self._no_result.items():
            yield f"{counted(number, 'question')} gave no result: {NO_RESULT[cause]}."


def _affordable(waiting: list[Conversation], room: int) -> list[Conversation]:
    """The first stories, as many as leave enough messages to repeat and shrink a miss in them."""
    chosen = []
    messages = 0
    for story in waiting:
        messages += len(story.turns) + 1
        if (1 + _REPEATS) * messages > room:
            break
        chosen.append(story)
    return chosen


def _cases_in(played: Played, engine: Engine) -> Iterator[Case]:
    """A case for each miss, and one for the first proven leak."""
    leaks = [seen for seen in played.sightings if seen.kind == PROOF]
    if played.passed is not False and not leaks:
        return
    journal = engine.folder.journal(played.id)
    for observation in played.observations:
        if observation.passed is False:
            yield case_of(journal, observation)
    if leaks:
        told_in = engine.folder.journal(leaks[0].told_in)
        if told_in.entries:
            yield case_of_leak(journal.conversation, told_in.conversation, leaks[0])
