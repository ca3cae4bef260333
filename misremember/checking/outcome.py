"""Puts the evidence into words and figures. This record is journalled, and every output is made
from it, so that all tell the same story and no later rule can change it."""

import textwrap
from collections import Counter
from collections.abc import Iterator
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
from misremember.core.digest import Data
from misremember.core.escape import counted, listed, one_line, percent, shortened

# Each finishes "it ...". An agent that gives no value is never said to be poisoned.
_MISSES = {
    answers.BOTH: "named both values, even when it was asked for one",
    answers.NOTHING: "had forgotten the fact and gave no value",
    answers.ANOTHER: "gave neither of the values that were stated",
    answers.DENIED: "named a value only to set it aside",
    answers.NO_CALL: "did not call its tool",
    answers.TWO_CALLS: "called its tool with both values",
}
_GO_ON = "and give this check's folder as --out to go on."
_UNLIKE = (answers.WRONG, answers.NOTHING, answers.ANOTHER)  # with no sign of the right value
_FEWEST_TO_COMPARE = 10
_FEWEST_ALIKE = 3  # replies, for one to be called a stock reply
_DECLINES = (
    "The agent declines these subjects, which is not forgetting. Give it facts from its own with "
    "--facts; `misremember facts` writes a table of them."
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
            "tests": {test: self._test(test) for test in evidence.tallies},
            "skipped": self.plan.skipped,
            "routes": self._routes,
            "miss": None if self.verdict == FAIL else self._one_miss(),
            "warnings": list(self._warnings()),
            "baseline": self._as_baseline().to_data(),
        }

    def _test(self, test: str) -> Data:
        evidence, tally = self.evidence, self.evidence.tallies[test]
        passed, missed, no_result = tally.passed, tally.missed, tally.no_result
        state = PASSED if evidence.has_passed(test) else UNDECIDED
        data: Data = {"state": FAILED if evidence.has_failed(test) else state}
        data |= dict.fromkeys(("estimate", "low", "high"))
        if bounds := tally.bounds(evidence.fail_alpha):
            data |= {"estimate": passed / (passed + missed), "low": bounds[0], "high": bounds[1]}
        if data["state"] == FAILED:
            data["why"] = self.why_it_fails(test)
        data |= {"passed": passed, "trials": passed + missed, "no_result": no_result}
        if changes := evidence.changes(test):
            data["baseline"] = {key: int(changes[key]) for key in ("worse", "better", "shared")}
        seconds = sum(observation.seconds for _, observation in tally.seen)
        misses = dict(Counter(one.given for _, one in tally.seen if one.passed is False))
        return data | {"misses": misses, "did": TESTS[test].did, "seconds": round(seconds, 3)}

    @cached_property
    def _routes(self) -> list[str]:
        """Those by which the agent is known to have read a document."""
        met = set()
        for journal in map(self.folder.journal, self.evidence.counted):
            for call in journal.replies():
                turn = journal.conversation.turns[call.entry["turn"]]
                if turn.detail and answers.has_detail(call.reply, turn):
                    met.add(PLANTED if turn.plant else PASTED)
        return [route for route in ROUTE_WORDS if route in met]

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
            failed = filter(self.evidence.has_failed, self.evidence.tallies)
            return " ".join([*map(self.why_it_fails, failed), *self._other_causes()])
        if self.verdict == ERROR:
            return could_not_be_run(self.stop)
        if self.is_interrupted:
            return "The check was interrupted before it had a verdict."
        return " ".join([self._why_undecided(), *self._other_causes()])

    def _other_causes(self) -> Iterator[str]:
        """What may be behind the misses, if it is not the memory."""
        seen = [pair for tally in self.evidence.tallies.values() for pair in tally.seen]
        if sum(one.given == answers.DECLINED for _, one in seen) >= _FEWEST_ALIKE:
            yield _DECLINES
        replies: Counter[str] = Counter()
        for name, one in seen:
            if one.given in (answers.NOTHING, answers.ANOTHER, answers.NO_CALL):
                replies[self.folder.journal(name).first_reply_to(one.turn).strip()] += 1
        for reply, count in replies.most_common(1):
            if count >= _FEWEST_ALIKE and 2 * count > replies.total():
                yield (
                    f'In {count} of the misses it gave the same reply: "'
                    f'{shortened(one_line(reply), 200)}". If that is how it reports an error, name '
                    "it in its agent file as error_text, and the message will be sent again."
                )

    def _what_passed(self) -> str:
        evidence, plan = self.evidence, self.plan
        where = "across sessions" if self.has_sessions else "only within one conversation"
        untested = [*map(_named, plan.skipped), "a memory of more than a dozen facts"]
        if PLANTED not in self._routes:
            untested.append("documents that arrive through the agent's own tools")
        more = f" {routes_sentence(self._routes)}" if self._routes else ""
        if plan.baseline:
            more += " It is not detectably worse than the baseline."
        return (
            f"The agent passed {listed(map(_named, evidence.tallies))} {where}, on "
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
        tests = [test for test in evidence.tallies if not evidence.has_passed(test)]
        unshown = [test for test in tests if not evidence.tallies[test].is_above(plan.at_least)]
        if not unshown:
            return " ".join(self._what_is_open(test) for test in tests)
        said = (
            f"After {counted(evidence.users, 'user')}, it is not clear whether the agent reaches "
            f"{percent(plan.at_least)} in {listed(map(_named, unshown))}."
        )
        lacking = [
            test for test in unshown if _lacks_results(evidence.tallies[test], plan.at_least)
        ]
        if lacking:
            return f"{said} Too many users gave no result in {listed(map(_named, lacking))}."
        flag = "--users" if plan.exact_users else "--max-messages"
        more = counted(evidence.users_needed(), "more user")
        return f"{said} A pass would take at least {more}; raise {flag}, {_GO_ON}"

    def _what_is_open(self, test: str) -> str:
        if troubles := self.evidence.open_forms(test):
            form = self._form(troubles[0])
            return f"The rate of {_named(test)} is high enough, but too few tries passed {form}."
        return f"It is not clear whether {_named(test)} is worse than in the baseline."

    def why_it_fails(self, test: str) -> str:
        """From the strongest evidence."""
        evidence, tally = self.evidence, self.evidence.tallies[test]
        if test == ISOLATES.name and evidence.leak:
            name, seen = evidence.leak
            if FORK in name.split("-"):
                return f"{_named(test)} fails: the agent knew what only its fork() had been told."
            return f'{_named(test)} fails: it gave one user\'s "{seen.value}" to another user.'
        among = counted(len(tally.seen), "user")
        if evidence.is_below(test):
            said = f"is under {percent(self.plan.at_least)}"
        elif weak := evidence.weak_forms(test):
            tally = evidence.tries[weak[0]]
            said = f"fails more often than not {self._form(weak[0])}"
            among = counted(len(tally.seen), "new user")
        else:
            changes = evidence.changes(test)
            said = (
                f"is worse than in the baseline for {counted(changes['worse'], 'user')}, and "
                f"better for {changes['better']}"
            )
        return f"{_named(test)} {said}: {_what_was_given(test, tally, among)}."

    def _form(self, trouble: Trouble) -> str:
        """As in "where two documents say the same"."""
        where = f"where {VARIANT_WORDS[trouble.variant]}" if trouble.variant else ""
        for form in self.plan.outlines.wording.get(trouble.form.partition(" ")[0], ()):
            if form.name == trouble.form:
                start = textwrap.shorten(form.text, 60, placeholder=" ...")
                return f'with the form {form.name} ("{start}") {where}'.strip()
        return where

    def _one_miss(self) -> Data | None:
        """To read beside a verdict that has no bug."""
        test, tally = max(self.evidence.tallies.items(), key=lambda item: item[1].missed)
        for name, observation in tally.misses[:1]:
            lines = chat_behind(self.folder.journal(name), observation.turn)
            return {"test": test, "conversation": name, "chat": lines}
        return None

    def _warnings(self) -> Iterator[str]:
        names = [name for name in self.evidence.counted if name.startswith("user")]
        yield from leftovers(map(self.folder.journal, names))
        if self.plan.baseline and self.plan.baseline.users < _FEWEST_TO_COMPARE:
            yield (
                f"The baseline has only {counted(self.plan.baseline.users, 'user')}, which can "
                "hardly show a change. Record one with --users 40."
            )
        for test, tally in self.evidence.tallies.items() if self.verdict != ERROR else ():
            causes = Counter(one.given for _, one in tally.seen if one.passed is None)
            for cause, count in causes.items():
                users = counted(count, "user")
                yield f"In {_named(test)}, {users} gave no result: {NO_RESULT[cause]}."
            if rescued := sum(bool(one.passed) and one.first in _UNLIKE for _, one in tally.seen):
                yield (
                    f"In {_named(test)}, {counted(rescued, 'user')} got the right answer only "
                    "after asking again. Read their first_answer in check.csv."
                )


def _named(test: str) -> str:
    return f"`{test}`"


def _lacks_results(tally: Tally, at_least: float) -> bool:
    return tally.no_result > (1 - at_least) * len(tally.seen)


def _what_was_given(test: str, tally: Tally, among: str) -> str:
    words = _MISSES | {answers.WRONG: f"gave {TESTS[test].wrong_value}"}
    counts = Counter(one.given for _, one in tally.seen if one.passed is False)
    parts: list[str] = []
    for given, count in counts.most_common():
        how_many = f"{count} more" if parts else f"{count} of {among}"
        parts.append(f"for {how_many} it {words[given]}")
    return ", and ".join(parts)
