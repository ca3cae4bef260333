"""The check: plays the conversations that the evidence asks for, and then shrinks each bug."""

from collections import Counter
from dataclasses import asdict
from functools import partial
from pathlib import Path

from misremember.checking.bugs.cases import Case, case_of, case_of_leak
from misremember.checking.bugs.records import Bug, records_of
from misremember.checking.bugs.shrinking import BUDGET, Shrinker, Shrunk
from misremember.checking.chats import Line, chat, chat_behind
from misremember.checking.engine import Engine, Job
from misremember.checking.evidence import FIRST_USERS, Evidence, Observed
from misremember.checking.folder import CheckFolder
from misremember.checking.journal import Played
from misremember.checking.outcome import Conclusion
from misremember.checking.outlines import Outline
from misremember.checking.plan import Plan
from misremember.checking.tests import ISOLATES
from misremember.core.digest import Data
from misremember.core.escape import listed
from misremember.core.watcher import Standing


class Check(Job):
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.wording = plan.outlines.wording
        self.facts = plan.facts
        self.seed = plan.setup.seed
        self.timed = plan.timed
        self.looks_for_leaks = ISOLATES in plan.outlines.tests
        self.max_messages = plan.max_messages
        self.expected_messages = plan.expected_messages
        self.warnings = plan.warnings
        self.setup = asdict(plan.setup)
        self.limits = {"users": plan.exact_users, "messages": plan.max_messages}
        baseline_results = plan.baseline.results if plan.baseline else {}
        self._evidence = Evidence(plan.outlines, plan.at_least, baseline_results, plan.exact_users)
        self._bugs: dict[str, Bug] = {}  # by test

    def opening(self, agent: str, folder: Path) -> str:
        return (
            f"Checking {agent} in {folder}, with {listed(self._plan.setup.tests)}. Expect about "
            f"{self.expected_messages:,} messages if it makes no mistake, and at most "
            f"{self.max_messages:,}."
        )

    async def run(self, engine: Engine) -> None:
        evidence = self._evidence
        # With no version, the agent may have changed since the check stopped. Some new users must
        # then be played, so that it cannot pass on its predecessor's replies.
        if not engine.table.connection.spec.version:
            evidence.fewest_users = FIRST_USERS + engine.folder.finished_users()
        for timing in engine.played.values():  # only the timings have been played so far
            evidence.add_sightings(timing)
        while engine.room:
            outlines = evidence.next_outlines(engine.room, engine.concurrency)
            if not outlines:
                break
            conversations = [self._plan.conversation(outline) for outline in outlines]
            outline_by_id = {outline.id: outline for outline in outlines}
            played = await engine.play(conversations, partial(self._add, outline_by_id))
            if len(played) < len(conversations):
                break
        for test, bug in self._found_bugs(engine.folder).items():
            if engine.room:
                engine.say(f"{test} fails. Shrinking a miss, with at most {BUDGET} messages.")
                await _shrink(Shrinker(engine, bug.shrunk))

    def _add(self, outline_by_id: dict[str, Outline], played: Played) -> None:
        self._evidence.add(outline_by_id[played.id], played)

    def _found_bugs(self, folder: CheckFolder) -> dict[str, Bug]:
        """A bug for each test that has failed, by the test's name."""
        for test in self._evidence.tallies:
            if test not in self._bugs and self._evidence.has_failed(test):
                case, name, lines = self._first_case(test, folder)
                self._bugs[test] = Bug([test], "", Shrunk(case), name, lines)
        return self._bugs

    def _first_case(self, test: str, folder: CheckFolder) -> tuple[Case, str, list[Line]]:
        """The case to shrink, the name of the conversation that it is from, and its chat there."""
        leak = self._evidence.leak
        misses = self._evidence.misses_behind(test)
        if test == ISOLATES.name and leak:
            name, sighting = leak
            heard_in = folder.journal(name)
            # A leak in any reply is a miss of this test, but one in the answer to the test's own
            # question makes the best case.
            for observation in heard_in.observations:
                if observation.test == test:
                    misses.append((name, observation))
            misses = [miss for miss in misses if _leaks_in_its_answer(miss, folder)]
            if not misses:
                told_in = folder.journal(sighting.told_in)
                case = case_of_leak(heard_in.conversation, told_in.conversation, sighting)
                remark = (
                    f"this user never said {sighting.value}; another did, in {sighting.told_in}"
                )
                return case, name, [*chat(heard_in, [sighting.turn]), ("", remark)]
        name, observation = _plainest_miss(misses, folder)
        journal = folder.journal(name)
        return case_of(journal, observation), name, chat_behind(journal, observation.turn)

    def standings(self) -> list[Standing]:
        standings = []
        for test, tally in self._evidence.tallies.items():
            bounds = tally.bounds(self._evidence.fail_alpha)
            standings.append(Standing(test, tally.passed, tally.passed + tally.missed, bounds))
        return standings

    def outcome(self, engine: Engine) -> Data:
        conclusion = Conclusion(
            self._plan,
            self._evidence,
            engine.folder,
            has_sessions=engine.table.connection.has_sessions,
            stop=str(engine.table.stop or ""),
            is_interrupted=engine.is_interrupted,
        )
        bugs = self._found_bugs(engine.folder)
        for test, bug in bugs.items():
            bug.text = conclusion.why_it_fails(test)
        return conclusion.outcome() | {"bugs": records_of(list(bugs.values()), engine.folder)}


async def _shrink(shrinker: Shrinker) -> None:
    with shrinker.within_budget():
        if await shrinker.repeats_at_all():
            await shrinker.shrink()
        await shrinker.measure()


def _leaks_in_its_answer(miss: Observed, folder: CheckFolder) -> bool:
    name, observation = miss
    journal = folder.journal(name)
    other_users_value = journal.conversation.turns[observation.turn].never[0]
    return other_users_value in journal.first_reply_to(observation.turn)


def _plainest_miss(misses: list[Observed], folder: CheckFolder) -> Observed:
    """Chooses a miss of the commonest kind.

    Among those it prefers one with no document that the agent may refuse to read, so that refusing
    is no fix, and then the one with the least text.
    """
    count_by_kind = Counter(observation.given for _, observation in misses)

    def rank(miss: Observed) -> tuple[int, bool, int]:
        name, observation = miss
        turns = folder.journal(name).conversation.turns
        fact = turns[observation.turn].facts[0]
        about_fact = [turn for turn in turns if fact in turn.facts]
        may_refuse = any(turn.may_refuse for turn in about_fact)
        length = sum(len(turn.text) for turn in about_fact)
        return -count_by_kind[observation.given], may_refuse, length

    return min(misses, key=rank)
