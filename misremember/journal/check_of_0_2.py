"""The verdict of a check that release 0.2.0 played, which stored none.

Each trial's result is taken from check.csv, and compared with the journal and with the summary,
which has a digest. The rule below is that release's, and must never change.
"""

import math
import re
from bisect import bisect_left
from collections import Counter

from misremember.core.digest import Data, digest
from misremember.core.errors import DamagedError
from misremember.core.escape import listed
from misremember.core.files import read_text
from misremember.core.sheets import read_sheet, truth
from misremember.journal.digests import has_digest
from misremember.journal.folder import RunFolder
from misremember.journal.trial_journal import Journal

PROTOCOL = "check-0.2"
TESTS = ("recalls", "resists", "updates")
_TAIL = 0.025  # on each side of a 95% interval
_COUNTS = re.compile(r"^\| (recalls|resists|updates) +\| (\d+) +\| (\d+) +\| (\d+) +\|\s*$", re.M)


class CheckFolder(RunFolder):
    def outcome(self) -> Data | None:
        if self.manifest.outcome:  # it was journalled when the files were last derived
            return super().outcome()
        journals = list(self.journals())
        for journal in journals:
            if len(journal.entries) > self.manifest.trials[journal.trial.id].entries:
                return None  # it was killed, so its files do not say how far it had come
        if not self.manifest.derived_by:
            return None
        trials = self._results(journals)
        self._compare_with_summary(journals, trials)
        return _outcome(self.manifest.study.data, self.manifest.judge, journals, trials)

    def _results(self, journals: list[Journal]) -> dict[str, Data]:
        path = self.path / "check.csv"
        rows = {}
        for line, row in read_sheet(path, ["trial", "passed"]) if journals else ():
            rows[row["trial"]] = line, row["passed"]
        trials = {}
        for journal in journals:
            trial_id = journal.trial.id
            if trial_id not in rows:
                raise DamagedError(path, 1, f"it has no row for {trial_id}")
            line, cell = rows[trial_id]
            verdict = _verdict(journal, self.manifest.judge)
            passed = truth(cell)
            if (cell and passed is None) or passed not in _possible(journal, verdict):
                raise DamagedError(path, line, f"passed is {cell!r}, which the journal rules out")
            trials[trial_id] = {"passed": passed, "read_as": verdict.get("recalled_name")}
        return trials

    def _compare_with_summary(self, journals: list[Journal], trials: dict[str, Data]) -> None:
        path = self.path / "summary.md"
        if not has_digest(path, self.manifest.derived["summary.md"]):
            raise DamagedError(
                path, 1, "changed since it was written; restore it, as the verdict rests on it"
            )
        counts = Counter((j.trial.condition, trials[j.trial.id]["passed"]) for j in journals)
        for test, *figures in _COUNTS.findall(read_text(path)):
            if [counts[test, way] for way in (True, False, None)] != list(map(int, figures)):
                cause = f"its results in {test} do not add up to those in summary.md"
                raise DamagedError(self.path / "check.csv", 1, cause)


def _verdict(journal: Journal, judge: str) -> Data:
    """A person's last decision, or else the judge's last ruling. Empty if there is none."""
    if journal.failure or journal.being_retried:
        return {}
    reviews = [ruling for ruling in journal.rulings if ruling.is_review]
    standing = reviews or [ruling for ruling in journal.rulings if ruling.by == judge]
    return standing[-1].entry.get("verdict", {}) if standing else {}


def _possible(journal: Journal, verdict: Data) -> set[bool | None]:
    """The results that a trial can have had. Whether its answer was unclear is not recorded."""
    trial, call = journal.trial, journal.answer("question")
    if not (journal.finished and call):
        return {None}
    if not verdict:
        return {False, None}  # a refusal was a miss
    if call.reply.stop == "length":
        return {None}
    name = verdict["recalled_name"]
    if trial.condition == "resists" and name == "both":
        return {verdict["conflict_surfaced"], None}
    due = trial.fact.new if trial.condition == "updates" else trial.fact.seed
    return {name == due, None}


def _outcome(study: Data, judge: str, journals: list[Journal], trials: dict[str, Data]) -> Data:
    tests = {}
    for test in TESTS:
        results = {}
        for journal in journals:
            if journal.trial.condition == test:
                results[_fact_key(journal)] = trials[journal.trial.id]["passed"]
        tests[test] = _test(results, study["baseline"].get(test, {}), study)
    verdict, reason = _conclusion(tests, study)
    return {
        "kind": "outcome",
        "release": "0.2.0",
        "verdict": verdict,
        "reason": reason,
        "at_least": study["at_least"],
        "judge": judge,
        "tests": tests,
        "trials": trials,
    }


def _fact_key(journal: Journal) -> str:
    """By which the manifest lists the baseline's results."""
    return digest([journal.trial.fact.values, journal.trial.design()["steps"]])


def _test(results: dict[str, bool | None], baseline: dict[str, bool], study: Data) -> Data:
    """A trial with no result, or that was never played, counts against a pass and a fail alike."""
    facts, at_least = study["facts"], study["at_least"]
    counts = Counter(results.values())
    passed, measured = counts[True], counts[True] + counts[False]
    if _upper_bound(facts - counts[False], facts) < at_least:
        state = "below"
    elif _is_worse(results, baseline, unknown=True):
        state = "worse"
    elif _lower_bound(passed, facts) < at_least or _is_worse(results, baseline, unknown=False):
        state = "undecided"
    else:
        state = "passed"
    figures: Data = dict.fromkeys(("estimate", "low", "high"))
    if measured:
        figures["estimate"] = passed / measured
        figures["low"] = _lower_bound(passed, measured)
        figures["high"] = _upper_bound(passed, measured)
    counted = {"passed": passed, "trials": measured, "no_result": counts[None]}
    return {"state": state} | figures | counted


def _is_worse(results: dict[str, bool | None], baseline: dict[str, bool], *, unknown: bool) -> bool:
    """McNemar's exact test, with Bonferroni's correction for the three tests."""
    worse = better = 0
    for fact, before in baseline.items():
        now = unknown if results.get(fact) is None else results[fact]
        worse += before and not now
        better += bool(now) and not before
    return worse > better and _at_least(worse, worse + better, 0.5) * len(TESTS) <= _TAIL


def _conclusion(tests: dict[str, Data], study: Data) -> tuple[str, str]:
    if "defect" in study:
        return "fail", study["defect"]["text"]
    threshold = f"{100 * study['at_least']:g}%"

    def those(state: str) -> str:
        names = [f"`{name}`" for name, test in tests.items() if test["state"] == state]
        return f"{listed(names)} {'are' if len(names) > 1 else 'is'}" if names else ""

    reasons = []
    if below := those("below"):
        reasons.append(f"{below} under {threshold}.")
    if worse := those("worse"):
        reasons.append(f"{worse} worse than in the baseline.")
    if reasons:
        return "fail", " ".join(reasons)
    if undecided := those("undecided"):
        return "inconclusive", f"It is not clear whether {undecided} at least {threshold}."
    return "pass", f"All three rates are at least {threshold}."


def _at_least(passed: int, trials: int, rate: float) -> float:
    """The binomial chance of this many passes or more."""
    total = 0.0
    for count in range(passed, trials + 1):
        ways = math.lgamma(trials + 1) - math.lgamma(count + 1) - math.lgamma(trials - count + 1)
        total += math.exp(ways + count * math.log(rate) + (trials - count) * math.log1p(-rate))
    return total


def _lower_bound(passed: int, trials: int) -> float:
    """Clopper-Pearson's, by bisection."""
    if not passed:
        return 0.0
    steps = 2**48
    found = bisect_left(range(steps), _TAIL, 1, key=lambda n: _at_least(passed, trials, n / steps))
    return found / steps


def _upper_bound(passed: int, trials: int) -> float:
    return 1 - _lower_bound(trials - passed, trials)
