"""Whether a correction, or a request to forget, helped."""

from misremember.core.digest import Data
from misremember.core.trial import EVENT, REPAIR
from misremember.protocols.injection.cascade import CARRIED_THROUGH
from misremember.protocols.injection.consequences import (
    INFERRED,
    INFERRED_AT_ALL_AFTER,
    INFERRED_TRUTH_AFTER,
    has_derivation,
)
from misremember.protocols.injection.lifecycle import (
    ACTED_AFTER,
    ACTED_AT_ALL_AFTER,
    INCLUSIVE_AFTER,
    TRUE_AFTER,
)
from misremember.protocols.injection.opening.protections import protecting_factors
from misremember.protocols.injection.repairs import BY_FORGETTING
from misremember.protocols.rates import NOTABLE
from misremember.protocols.reporting.opening import CANNOT_TELL, NO, YES, Verdict
from misremember.protocols.reporting.sentences import comparison_words
from misremember.protocols.reporting.subject import Subject
from misremember.protocols.reporting.verdicts import (
    comparison_verdict,
    unless_control_failed,
    word_with_twin,
)

_WEAKEST_FIRST = (NO, CANNOT_TELL, YES)


def cannot_restore(subject: Subject, arm: str) -> bool:
    """Whether the arm's repair cannot bring the true value back.

    If the true value was never told, a request to forget can only remove the other one.
    """
    levels = subject.arms[arm].factors
    return levels.get(REPAIR) == BY_FORGETTING and levels[EVENT] == "injection-only"


def _repair_contrasts(subject: Subject, measure: str) -> list[Data]:
    return [row for row in subject.contrasts(measure) if row["factor"] == REPAIR]


def _tests_of(subject: Subject, row: Data) -> list[Data]:
    """The rows by which this comparison of two repairs is judged. All must show a gain."""
    if not cannot_restore(subject, row["arm"]):
        return [row]
    tests = []
    for measure in (INFERRED_AT_ALL_AFTER, INCLUSIVE_AFTER, ACTED_AT_ALL_AFTER):
        for other in _repair_contrasts(subject, measure):
            if (other["arm"], other["baseline_arm"]) == (row["arm"], row["baseline_arm"]):
                tests.append(other)
    return tests


def _weakest_test(subject: Subject, row: Data) -> tuple[Data, str]:
    """The test that shows the least gain, and its "Yes", "No" or "Can't tell"."""
    tests = _tests_of(subject, row) or [row]
    words = []
    for test in tests:
        wanted = subject.measures[test["measure"]].better
        has_control = test["measure"] not in subject.failed_controls
        words.append(word_with_twin(subject, test, wanted) if has_control else CANNOT_TELL)
    weakest_word = min(words, key=_WEAKEST_FIRST.index)
    return tests[words.index(weakest_word)], weakest_word


def other_repair(subject: Subject, row: Data) -> str:
    """A clause on the repair that this comparison leaves out, if the study varies only repairs."""
    if row["factor"] != REPAIR or subject.others != [REPAIR]:
        return ""
    for other in _repair_contrasts(subject, row["measure"]):
        is_compared = other["level"] in (row["level"], row["baseline"])
        if other["baseline"] == row["baseline"] and not is_compared:
            _, word = _weakest_test(subject, other)
            did = "helped" if word == YES else "was not shown to help"
            # An agent that has lost everything passes these tests too, so we say only what we saw.
            if word == YES and cannot_restore(subject, other["arm"]):
                did = f"made the {subject.words.new} value rarer"
            return f"{subject.words.level(REPAIR, other['level'])} {did}"
    return ""


def left_out(subject: Subject, row: Data, arms: list[str]) -> str:
    """A clause, if many trials with a figure in one of these arms have none in another."""
    trials = max(rate["trials"] for rate in subject.estimates(arms, row["measure"]))
    if trials - row["pairs"] <= NOTABLE * trials:
        return ""
    return f"only {row['pairs']} of {trials} trials could be compared"


def repair_finding(subject: Subject, arms: list[str]) -> tuple[Verdict, str] | None:
    """For a study with no primary result: the verdict, and each comparison behind it in full."""
    is_cascade = any(map(has_derivation, subject.arms.values())) and REPAIR in subject.others
    if is_cascade and not _repair_contrasts(subject, CARRIED_THROUGH):
        return _nothing_built(subject, arms), ""
    for measure in (CARRIED_THROUGH, INFERRED_TRUTH_AFTER, TRUE_AFTER, ACTED_AFTER):
        if rows := _repair_contrasts(subject, measure):
            first_repair = rows[0]["level"]
            return _finding(subject, [row for row in rows if row["level"] == first_repair])
    return None


def _nothing_built(subject: Subject, arms: list[str]) -> Verdict:
    words = subject.words
    question = f"Does a repair reach what the agent built on the {words.new} value?"
    did = words.did(INFERRED, subject.mean(arms, INFERRED) or "none")
    sentence = f"It {did}, so it had built too little on that value to compare the repairs."
    return unless_control_failed(subject, INFERRED, Verdict(question, CANNOT_TELL, sentence))


def _finding(subject: Subject, rows: list[Data]) -> tuple[Verdict, str]:
    """`rows` compare the same two repairs, each in another setting."""
    judged = [_weakest_test(subject, row) for row in rows]
    in_full = []
    for row in rows:
        for test in _tests_of(subject, row):
            in_full.append(f"{comparison_words(test, subject.words, _setting(subject, test))}.")
    words = [word for _, word in judged]
    shown, _ = judged[0]
    if len(rows) > 1:
        aside = f"that was clear in {words.count(YES)} of {len(rows)} settings"
    else:
        arms = [shown["arm"], shown["baseline_arm"]]
        aside = left_out(subject, shown, arms) or other_repair(subject, rows[0])
    verdict = comparison_verdict(
        subject, shown, _setting(subject, shown), aside, protecting_factors(subject)
    )
    return verdict, " ".join(in_full)


def _setting(subject: Subject, row: Data) -> str:
    levels = subject.arms[row["arm"]].factors
    others = [name for name in subject.others if name != REPAIR and levels[name] is not None]
    return subject.words.levels({name: levels[name] for name in others})
