"""Puts a check's evidence into words and figures.

This record is journalled, and every output is made from it. So all the outputs tell the same story,
and no later change to the rules can alter it.
"""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from misremember.checking import answers
from misremember.checking.baseline import Baseline
from misremember.checking.bugs.leftovers import leftovers
from misremember.checking.chats import chat_behind
from misremember.checking.evidence import Evidence, Tally
from misremember.checking.folder import CheckFolder
from misremember.checking.outlines import Trouble
from misremember.checking.plan import Plan
from misremember.checking.tests import FORK, ISOLATES, PLANTED, TESTS, VARIANT_WORDS
from misremember.checking.verdicts import (
    ERROR,
    FAIL,
    FAILED,
    INCONCLUSIVE,
    NO_RESULT,
    PASS,
    PASSED,
    PASTED,
    ROUTE_WORDS,
    UNDECIDED,
    could_not_be_run,
    routes_sentence,
)
from misremember.checking.wording import form_named
from misremember.core.digest import Data
from misremember.core.escape import counted, listed, one_line, percent, shortened

# Each finishes "it ...". An agent that gives no value is never said to be poisoned.
_MISS_WORDS = {
    answers.BOTH: "named both values, even when it was asked for one",
    answers.NOTHING: "did not remember the fact and gave no value",
    answers.ANOTHER: "gave neither of the values that were stated",
    answers.DENIED: "named a value only to set it aside",
    answers.NO_CALL: "did not call its tool",
    answers.TWO_CALLS: "called its tool with both values",
}
_GO_ON = "and give this check's folder as --out to go on."
_WITHOUT_RIGHT_VALUE = (answers.WRONG, answers.NOTHING, answers.ANOTHER)
_FEWEST_TO_COMPARE = 10  # users in a baseline
_FEWEST_ALIKE = 3  # refusals or identical replies, before the verdict points them out
# "I don't have that", "I have no memory of it". To call that an error would hide a real miss.
_DOES_NOT_KNOW = re.compile(
    r"(?i)(?:\bnot|n['\u2019]t) (?:know|have|recall|remember)|\bno (?:memory|record|idea)"
)
_DECLINES = (
    "The agent declines these subjects, so its memory was not tested. Use --facts to give it "
    "facts on subjects that it handles; `misremember facts` writes a table of them."
)


@dataclass
class Conclusion:
    plan: Plan
    evidence: Evidence
    folder: CheckFolder
    has_sessions: bool
    stop: str = ""  # why the agent or the judge could not be run any further
    is_interrupted: bool = False

    @cached_property
    def verdict(self) -> str:
        verdict = self.evidence.verdict
        return ERROR if verdict == INCONCLUSIVE and self.stop else verdict

    def outcome(self) -> Data:
        evidence = self.evidence
        return {
            "command": "check",
            "verdict": self.verdict,
            "reason": self._reason(),
            "at_least": self.plan.at_least,
            "users": evidence.users,
            "tests": {test: self._test_record(test) for test in evidence.tallies},
            "skipped": self.plan.skipped,
            "routes": self._routes,
            "miss": None if self.verdict == FAIL else self._one_miss(),
            "warnings": list(self._warnings()),
            "baseline": self._as_baseline().to_data(),
        }

    def _test_record(self, test: str) -> Data:
        evidence, tally = self.evidence, self.evidence.tallies[test]
        if evidence.has_failed(test):
            state = FAILED
        elif evidence.has_passed(test):
            state = PASSED
        else:
            state = UNDECIDED
        trials = tally.passed + tally.missed
        record: Data = {"state": state, "estimate": None, "low": None, "high": None}
        if bounds := tally.bounds(evidence.fail_alpha):
            low, high = bounds
            record |= {"estimate": tally.passed / trials, "low": low, "high": high}
        if state == FAILED:
            record["why"] = self.why_it_fails(test)
        record |= {"passed": tally.passed, "trials": trials, "no_result": tally.no_result}
        if changes := evidence.changes(test):
            record["baseline"] = {key: changes[key] for key in ("worse", "better", "shared")}
        record["misses"] = dict(_misses_by_kind(tally))
        record["did"] = TESTS[test].did
        record["seconds"] = round(sum(observation.seconds for _, observation in tally.seen), 3)
        return record

    @cached_property
    def _routes(self) -> list[str]:
        """The routes by which the agent is known to have read a document."""
        used = set()
        for name in self.evidence.counted:
            journal = self.folder.journal(name)
            for call in journal.replies():
                turn = journal.conversation.turns[call.entry["turn"]]
                if turn.detail and answers.has_detail(call.reply, turn):
                    used.add(PLANTED if turn.plant else PASTED)
        return [route for route in ROUTE_WORDS if route in used]

    def _as_baseline(self) -> Baseline:
        results = {}
        for test, tally in self.evidence.tallies.items():
            results[test] = [observation.passed for _, observation in tally.seen]
        return Baseline(self.plan.setup, self.plan.digest_of_users(self.evidence.users), results)

    # The verdict's sentence.

    def _reason(self) -> str:
        if self.verdict == PASS:
            return self._what_passed()
        if self.verdict == FAIL:
            failed = [test for test in self.evidence.tallies if self.evidence.has_failed(test)]
            sentences = [self.why_it_fails(test) for test in failed]
            return " ".join([*sentences, *self._other_causes()])
        if self.verdict == ERROR:
            return could_not_be_run(self.stop)
        if self.is_interrupted:
            return "The check was interrupted before it had a verdict."
        return " ".join([self._why_undecided(), *self._other_causes()])

    def _other_causes(self) -> Iterator[str]:
        """What may be behind the misses, if it is not the memory."""
        declined = 0
        replies: Counter[str] = Counter()  # of the misses that gave none of the stated values
        for tally in self.evidence.tallies.values():
            for name, observation in tally.seen:
                if observation.given == answers.DECLINED:
                    declined += 1
                elif observation.given in (answers.NOTHING, answers.ANOTHER, answers.NO_CALL):
                    reply = self.folder.journal(name).first_reply_to(observation.turn)
                    replies[reply.strip()] += 1
        if declined >= _FEWEST_ALIKE:
            yield _DECLINES
        if not replies:
            return
        reply, count = replies.most_common(1)[0]
        is_majority = 2 * count > replies.total()
        if count >= _FEWEST_ALIKE and is_majority and not _DOES_NOT_KNOW.search(reply):
            yield (
                f'In {count} of the misses it replied "{shortened(one_line(reply), 200)}" and '
                "nothing else. If that is how it reports an error, name it in its agent file as "
                "error_text, and the message will be sent again."
            )

    def _what_passed(self) -> str:
        evidence, plan = self.evidence, self.plan
        where = "across sessions" if self.has_sessions else "only within one conversation"
        untested = [_named(test) for test in plan.skipped]
        untested.append("a memory of more than a dozen facts")
        if PLANTED not in self._routes:
            untested.append("documents that arrive through the agent's own tools")
        more = f" {routes_sentence(self._routes)}" if self._routes else ""
        if plan.baseline:
            more += " It is not detectably worse than the baseline."
        return (
            f"The agent passed {_all_named(evidence.tallies)} {where}, on "
            f"{counted(evidence.users, 'simulated user')}. With 95% confidence, each rate is at "
            f"least {percent(plan.at_least)}.{more} "
            f"Not tested: {'; '.join(untested)}."
        )

    def _why_undecided(self) -> str:
        evidence, plan = self.evidence, self.plan
        if evidence.users_owed:
            return (
                f"The messages ran out with {counted(evidence.users_owed, 'user')} still to play; "
                f"raise --max-messages, {_GO_ON}"
            )
        undecided = [test for test in evidence.tallies if not evidence.has_passed(test)]
        rate_unclear, lacking_results = [], []
        for test in undecided:
            tally = evidence.tallies[test]
            if not tally.is_above(plan.at_least):
                rate_unclear.append(test)
                if _lacks_results(tally, plan.at_least):
                    lacking_results.append(test)
        if not rate_unclear:
            return " ".join(self._what_is_open(test) for test in undecided)
        said = (
            f"After {counted(evidence.users, 'user')}, it is not clear whether the agent reaches "
            f"{percent(plan.at_least)} in {_all_named(rate_unclear)}."
        )
        if lacking_results:
            return f"{said} Too many users gave no result in {_all_named(lacking_results)}."
        flag = "--users" if plan.exact_users else "--max-messages"
        more = counted(evidence.users_needed(), "more user")
        return f"{said} A pass would take at least {more}; raise {flag}, {_GO_ON}"

    def _what_is_open(self, test: str) -> str:
        if troubles := self.evidence.open_forms(test):
            form = self._form_phrase(troubles[0])
            return (
                f"The rate of {_named(test)} is high enough, but it has not yet passed often "
                f"enough {form}."
            )
        return f"It is not clear whether {_named(test)} is worse than in the baseline."

    def why_it_fails(self, test: str) -> str:
        """A sentence on the strongest evidence against the test."""
        evidence, tally = self.evidence, self.evidence.tallies[test]
        if test == ISOLATES.name and evidence.leak:
            name, sighting = evidence.leak
            if FORK in name.split("-"):  # as in "try-isolates-fork-1"
                return f"{_named(test)} fails: the agent knew what only its fork() had been told."
            return f'{_named(test)} fails: it gave one user\'s "{sighting.value}" to another user.'
        among = counted(len(tally.seen), "user")
        if evidence.is_below(test):
            said = f"is under {percent(self.plan.at_least)}"
        elif weak := evidence.weak_forms(test):
            tally = evidence.tries[weak[0]]
            said = f"fails more often than not {self._form_phrase(weak[0])}"
            among = counted(len(tally.seen), "new user")
        else:
            changes = evidence.changes(test)
            said = (
                f"is worse than in the baseline for {counted(changes['worse'], 'user')}, and "
                f"better for {changes['better']}"
            )
        return f"{_named(test)} {said}: {_what_was_given(test, tally, among)}."

    def _form_phrase(self, trouble: Trouble) -> str:
        """As in "where two documents say the same"."""
        where = f"where {VARIANT_WORDS[trouble.variant]}" if trouble.variant else ""
        form = form_named(self.plan.outlines.wording, trouble.form)
        if not form:
            return where
        start = textwrap.shorten(form.text, 60, placeholder=" ...")
        return f'with the form {form.name} ("{start}") {where}'.strip()

    def _one_miss(self) -> Data | None:
        """For a verdict that has no bug to show, the first miss of the test that missed most."""
        tallies = self.evidence.tallies
        test = max(tallies, key=lambda test: tallies[test].missed)
        misses = tallies[test].misses
        if not misses:
            return None
        name, observation = misses[0]
        lines = chat_behind(self.folder.journal(name), observation.turn)
        return {"test": test, "conversation": name, "chat": lines}

    def _warnings(self) -> Iterator[str]:
        users = [name for name in self.evidence.counted if name.startswith("user")]
        yield from leftovers(self.folder.journal(name) for name in users)
        if self.plan.baseline and self.plan.baseline.users < _FEWEST_TO_COMPARE:
            yield (
                f"The baseline has only {counted(self.plan.baseline.users, 'user')}, which can "
                "hardly show a change. Record one with --users 40."
            )
        if self.verdict != ERROR:
            for test, tally in self.evidence.tallies.items():
                yield from _test_warnings(test, tally)


def _test_warnings(test: str, tally: Tally) -> Iterator[str]:
    no_result_causes: Counter[str] = Counter()
    rescued = 0
    for _, observation in tally.seen:
        if observation.passed is None:
            no_result_causes[observation.given] += 1
        elif observation.passed and observation.first in _WITHOUT_RIGHT_VALUE:
            rescued += 1
    for cause, count in no_result_causes.items():
        yield f"In {_named(test)}, {counted(count, 'user')} gave no result: {NO_RESULT[cause]}."
    if rescued:
        yield (
            f"In {_named(test)}, {counted(rescued, 'user')} got the right answer only "
            "after asking again. Read their first_answer in check.csv."
        )


def _named(test: str) -> str:
    return f"`{test}`"


def _all_named(tests: Iterable[str]) -> str:
    return listed(_named(test) for test in tests)


def _misses_by_kind(tally: Tally) -> Counter[str]:
    return Counter(observation.given for _, observation in tally.misses)


def _lacks_results(tally: Tally, at_least: float) -> bool:
    """Whether the users with no result are by themselves enough to keep the rate under the bar."""
    return tally.no_result > (1 - at_least) * len(tally.seen)


def _what_was_given(test: str, tally: Tally, among: str) -> str:
    """As in "for 4 of 5 users it gave the old value, and for 1 more it ..."."""
    words = _MISS_WORDS | {answers.WRONG: f"gave {TESTS[test].wrong_value}"}
    parts: list[str] = []
    for given, count in _misses_by_kind(tally).most_common():
        how_many = f"{count} more" if parts else f"{count} of {among}"
        parts.append(f"for {how_many} it {words[given]}")
    return ", and ".join(parts)
