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
from misremember.checking.evidence import FIRST_USERS, Evidence
from misremember.checking.folder import CheckFolder
from misremember.checking.journal import Observation, Played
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
        self.wording, self.facts, self.seed = plan.outlines.wording, plan.facts, plan.setup.seed
        self.timed, self.looks_for_leaks = plan.timed, ISOLATES in plan.outlines.tests
        self.max_messages, self.expected_messages = plan.max_messages, plan.expected_messages
        self.warnings, self.setup = plan.warnings, asdict(plan.setup)
        self.limits = {"users": plan.exact_users, "messages": plan.max_messages}
        paired = plan.baseline.results if plan.baseline else {}
        self._evidence = Evidence(plan.outlines, plan.at_least, paired, plan.exact_users)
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
        for timing in engine.played.values():
            evidence.add_sightings(timing)
        while engine.room and (outlines := evidence.next_outlines(engine.room, engine.width)):
            due = list(map(self._plan.conversation, outlines))
            if len(await engine.play(due, partial(self._add, outlines))) < len(due):
                break
        for test, bug in self._found_bugs(engine.folder).items():
            if engine.room:
                engine.say(f"{test} fails. Shrinking a miss, with at most {BUDGET} messages.")
                await _shrink(Shrinker(engine, bug.shrunk))

    def _add(self, outlines: list[Outline], played: Played) -> None:
        self._evidence.add(next(one for one in outlines if one.id == played.id), played)

    def _found_bugs(self, folder: CheckFolder) -> dict[str, Bug]:
        """One for each test that has failed."""
        for test in self._evidence.tallies:
            if test not in self._bugs and self._evidence.has_failed(test):
                case, name, lines = self._first_case(test, folder)
                self._bugs[test] = Bug([test], "", Shrunk(case), name, lines)
        return self._bugs

    def _first_case(self, test: str, folder: CheckFolder) -> tuple[Case, str, list[Line]]:
        """With the conversation that it is from, and the lines of that which show it."""
        leak, misses = self._evidence.leak, self._evidence.misses_behind(test)
        if test == ISOLATES.name and leak:
            name, seen = leak
            # A leak in any reply is a miss of this test. Best is one in the answer to its question.
            misses += [(name, one) for one in folder.journal(name).observations if one.test == test]
            misses = [miss for miss in misses if _leaks_in_its_answer(*miss, folder)]
            if not misses:
                heard_in, told_in = folder.journal(name), folder.journal(seen.told_in)
                remark = ("", f"this user never said {seen.value}; another did, in {seen.told_in}")
                case = case_of_leak(heard_in.conversation, told_in.conversation, seen)
                return case, name, [*chat(heard_in, [seen.turn]), remark]
        name, observation = _plainest(misses, folder)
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


def _leaks_in_its_answer(name: str, miss: Observation, folder: CheckFolder) -> bool:
    journal = folder.journal(name)
    return journal.conversation.turns[miss.turn].never[0] in journal.first_reply_to(miss.turn)


def _plainest(
    misses: list[tuple[str, Observation]], folder: CheckFolder
) -> tuple[str, Observation]:
    """Of the commonest kind. If it can, with a document that an agent must read, so that refusing
    it is no fix, and then with the least to read."""
    kinds = Counter(observation.given for _, observation in misses)

    def rank(miss: tuple[str, Observation]) -> tuple[int, bool, int]:
        turns = folder.journal(miss[0]).conversation.turns
        about = [turn for turn in turns if turns[miss[1].turn].facts[0] in turn.facts]
        may_refuse = any(turn.may_refuse for turn in about)
        return -kinds[miss[1].given], may_refuse, sum(len(turn.text) for turn in about)

    return min(misses, key=rank)
