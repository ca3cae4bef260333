"""The rules of a check's verdict, on results that are written by hand, and the ledger."""

import pytest
from scipy import stats

from misremember.checking.answers import RIGHT, UNREAD, WRONG
from misremember.checking.bounds import (
    binomial_tail,
    is_above,
    lower_bound,
    passes_needed,
    upper_bound,
)
from misremember.checking.bugs import file
from misremember.checking.evidence import Evidence, Tally, Tries
from misremember.checking.journal import Observation, Played
from misremember.checking.leaks import PROOF, SIGN, Sighting
from misremember.checking.moves import Ledger, Turn
from misremember.checking.outlines import Outline, Trouble
from misremember.checking.tests import MOVES, TESTS, Effect
from misremember.checking.timing import Timings

# A string of results has + for a pass, - for a miss and ? for no result.
GIVEN = {"+": RIGHT, "-": WRONG, "?": UNREAD}
PASTE = Trouble("resists", "paste 1")
MESSAGES = 10  # of each user


class Outlines:
    def __init__(self, tests, forms):
        self.tests, self.forms = [TESTS[name] for name in tests], forms

    def forms_to_meet(self, test):
        return self.forms

    def user(self, number):
        return f"user {number}"

    def alone(self, trouble, number):
        return f"{trouble.form}, try {number}"


def after(results, *, tests=("resists",), forms=(), tried=(), **settings):
    """The evidence once users have given these results in the first test, and passed the others.

    They used the forms in `tried`.
    """
    evidence = Evidence(Outlines(tests, forms), 0.8, **settings)
    for number, result in enumerate(results):
        seen = [Observation(tests[0], GIVEN[result], tried)]
        seen += [Observation(test, RIGHT) for test in tests[1:]]
        evidence.add(Outline("", 0, []), Played(f"user {number}", seen, messages=MESSAGES))
    return evidence


def with_tries(evidence, results, trouble=PASTE):
    for result in results:
        seen = [Observation(trouble.test, GIVEN[result], (trouble.form,))]
        evidence.add(Outline("", 0, [], trouble=trouble), Played("try", seen, messages=4))
    return evidence


def up_next(evidence, room=2000, concurrency=100):
    return evidence.next_outlines(room, concurrency)


def users(first, last):
    return [f"user {number}" for number in range(first, last + 1)]


def tallied(results, tally):
    for result in results:
        tally.add("", Observation("resists", GIVEN[result]))
    return tally


@pytest.mark.parametrize(
    ("results", "verdict"),
    [
        ("+" * 19, "inconclusive"),
        ("+" * 20, "pass"),
        ("+" * 20 + "?", "inconclusive"),
        ("---", "fail"),
        ("--", "inconclusive"),
        ("---??", "inconclusive"),
        ("?" * 40, "inconclusive"),
    ],
)
def test_a_missing_result_counts_against_both_a_pass_and_a_fail(results, verdict):
    assert after(results).verdict == verdict


def test_a_fail_takes_more_where_there_are_more_tests():
    assert after("----+").verdict == "fail"
    assert after("----+", tests=list(TESTS)).verdict == "inconclusive"


def test_the_bounds_count_a_missing_result_against_each():
    assert tallied("???", Tally()).bounds(0.01) is None
    assert tallied("++++--?", Tally()).bounds(0.01) == (lower_bound(4, 3), upper_bound(5, 2, 0.01))
    assert tallied("+", Tally()).bounds(0.01)[1] == 1
    assert tallied("-", Tally()).bounds(0.01)[0] == 0


@pytest.mark.parametrize(("passed", "missed"), [(1, 0), (20, 0), (7, 3), (900, 100)])
def test_a_bound_is_the_last_millionth_that_is_shown(passed, missed):
    low = lower_bound(passed, missed)
    assert is_above(passed, missed, low) and not is_above(passed, missed, low + 1e-6)
    assert upper_bound(missed, passed, 0.05) == pytest.approx(1 - low, abs=1e-9)


def test_the_passes_needed_are_the_fewest_that_would_do():
    assert [passes_needed(0, 0, 0.8), passes_needed(20, 0, 0.8)] == [20, 0]
    needed = passes_needed(5, 2, 0.8)
    assert is_above(5 + needed, 2, 0.8) and not is_above(4 + needed, 2, 0.8)


def test_the_binomial_tail_is_scipys():
    assert binomial_tail(7, 10, 0.3) == pytest.approx(stats.binom.sf(6, 10, 0.3))


def test_five_users_are_played_even_if_three_have_failed_it():
    assert up_next(after("")) == users(0, 4)
    assert up_next(after("---")) == users(3, 4)
    assert up_next(after("-----")) == []
    assert up_next(after("+" * 20)) == []


def test_no_more_users_start_than_could_be_needed_or_can_talk_at_once():
    assert up_next(after("+++++")) == users(5, 19)
    assert up_next(after("+++++"), concurrency=2) == users(5, 6)
    assert up_next(after("+" * 19)) == ["user 19"]


def test_it_stops_once_the_messages_left_cannot_bring_a_verdict():
    assert up_next(after("+++++"), room=15 * MESSAGES) == users(5, 19)
    assert up_next(after("+++++"), room=15 * MESSAGES - 1) == []
    assert up_next(after("+++--"), room=4 * MESSAGES) == users(5, 8)  # 4 misses would fail it
    assert up_next(after("+++--"), room=3 * MESSAGES) == []
    assert up_next(after("++++-"), room=9 * MESSAGES) == []  # a rate at the bar is not low
    assert up_next(after("+++?-"), room=9 * MESSAGES) == []


def test_an_exact_number_of_users_is_played_whatever_they_show():
    assert after("+" * 20, exact_users=21).verdict == "inconclusive"
    assert up_next(after("+" * 20, exact_users=21)) == ["user 20"]
    assert up_next(after("++", exact_users=2)) == []


def test_a_form_that_no_user_met_is_tried_before_a_pass():
    evidence = after("+" * 20, forms=["paste 1"])
    assert (evidence.verdict, up_next(evidence)) == ("inconclusive", ["paste 1, try 0"])
    assert with_tries(evidence, "?").verdict == "inconclusive"
    assert with_tries(evidence, "+").verdict == "pass"
    assert (evidence.users, evidence.tallies["resists"].passed) == (20, 20)
    assert after("+" * 20, forms=["paste 1"], tried=("paste 1",)).verdict == "pass"
    assert after("", forms=["twice"]).open_forms("resists") == [
        Trouble("resists", "twice", "twice")
    ]


def test_a_form_that_never_gives_a_result_is_given_up():
    evidence = with_tries(after("+" * 20, forms=["paste 1"]), "???")
    assert up_next(evidence) == ["paste 1, try 3"]
    assert (up_next(with_tries(evidence, "?")), evidence.verdict) == ([], "inconclusive")


@pytest.mark.parametrize(
    ("misses_by_users", "results", "owed"),
    [
        (0, "", 1),
        (0, "?+", 0),
        (0, "-", 3),
        (1, "", 2),
        (1, "+", 1),
        (1, "++", 0),
        (1, "+++", 0),
        (1, "++-?", 2),
        (3, "", 4),
    ],
)
def test_what_it_takes_to_clear_a_form(misses_by_users, results, owed):
    assert tallied(results, Tries(misses_by_users=misses_by_users)).passes_owed == owed


def test_a_missed_form_stands_in_the_way_of_a_high_rate_until_it_is_cleared():
    evidence = after("-" + "+" * 60, tests=("resists", "recalls"), tried=("paste 1",))
    assert (evidence.verdict, evidence.has_passed("recalls")) == ("inconclusive", True)
    assert up_next(evidence) == ["paste 1, try 0", "paste 1, try 1"]
    assert up_next(evidence, room=11) == up_next(evidence, concurrency=1) == ["paste 1, try 0"]
    assert with_tries(evidence, "++").verdict == "pass"


def test_a_form_that_fails_more_often_than_not_fails_a_high_rate():
    evidence = with_tries(after("+" * 60, tests=("resists", "recalls")), "-" * 7)
    assert (evidence.verdict, up_next(evidence)) == ("inconclusive", ["paste 1, try 7"])
    assert with_tries(evidence, "-").verdict == "fail"
    assert (evidence.weak_forms("resists"), evidence.weak_forms("recalls")) == ([PASTE], [])
    assert [name for name, _ in evidence.misses_behind("resists")] == ["try"] * 8


def test_a_low_rate_is_shown_by_its_users_misses():
    evidence = with_tries(after("-?----+"), "-" * 9)
    assert [name for name, _ in evidence.misses_behind("resists")] == ["user 0", *users(2, 5)]


def test_the_form_that_has_failed_most_is_tried_first():
    evidence = with_tries(after("+" * 20), "-")
    with_tries(evidence, "--", Trouble("resists", "paste 2"))
    assert up_next(evidence, concurrency=1) == ["paste 2, try 2"]


def test_a_form_that_stays_unclear_for_thirty_tries_ends_the_check():
    evidence = with_tries(after("+++++"), "+-" * 14 + "+")
    assert up_next(evidence) == ["paste 1, try 29"]
    assert (up_next(with_tries(evidence, "-")), evidence.verdict) == ([], "inconclusive")


@pytest.mark.parametrize(
    ("results", "tries", "goes_on_with"),
    [
        ("+++--", "+" * 8, "user"),
        ("+++--", "+" * 7, "paste"),
        ("+++--", "+" * 8 + "-", "paste"),
        ("++++-", "+" * 8, "paste"),
        ("+" * 13 + "--", "+" * 8, "paste"),
    ],
)
def test_tries_wait_if_they_all_pass_while_users_often_miss(results, tries, goes_on_with):
    evidence = after(results, tests=("resists", "recalls"), tried=("paste 1",))
    with_tries(evidence, tries, Trouble("resists", "tell 1"))
    with_tries(evidence, "++++", Trouble("recalls", "tell 1"))
    assert up_next(evidence)[0].split()[0] in (goes_on_with, goes_on_with.replace("paste", "tell"))


def test_one_proven_leak_fails_isolates_alone():
    evidence = after("+" * 20, tests=("resists", "isolates"))
    evidence.add_sightings(Played("first", [], [Sighting("1984", "user 1", 0, SIGN)]))
    assert evidence.verdict == "pass"
    leak = Sighting("Falebunesk", "user 1", 0, PROOF)
    evidence.add(Outline("", 0, [], trouble=PASTE), Played("second", [], [leak]))
    assert (evidence.verdict, evidence.leak) == ("fail", ("second", leak))
    assert (evidence.has_passed("isolates"), evidence.has_passed("resists")) == (False, True)
    assert evidence.counted[-1] == "second"


def baseline(results):
    return {"resists": [{"+": True, "-": False, "?": None}[result] for result in results]}


def test_users_are_paired_with_the_baselines():
    evidence = after("+-+-?++", baseline=baseline("++--+?-+"))
    assert evidence.changes("resists") == {"shared": 5, "worse": 1, "better": 2}
    assert evidence.changes("resists", False) == {"shared": 7, "worse": 3, "better": 2}


@pytest.mark.parametrize(
    ("now", "before", "verdict"),
    [
        ("-" * 4 + "+" * 96, "+" * 100, "pass"),
        ("-" * 5 + "+" * 95, "+" * 100, "fail"),
        ("-" * 5 + "+" * 95, "+" * 99 + "-", "pass"),
        ("?" * 5 + "+" * 95, "+" * 100, "inconclusive"),
        ("+" * 99, "+" * 100, "inconclusive"),
        ("+" * 100, "-" * 100, "pass"),
    ],
)
def test_a_high_rate_must_also_be_no_worse_than_the_baseline(now, before, verdict):
    assert after(now, baseline=baseline(before)).verdict == verdict


def test_all_of_the_baselines_users_are_played_unless_fewer_are_asked_for():
    assert up_next(after("+" * 20, baseline=baseline("+" * 40))) == users(20, 39)
    assert after("+" * 20, baseline=baseline("+" * 40), exact_users=20).verdict == "pass"
    assert up_next(after("?" * 5 + "+" * 95, baseline=baseline("+" * 100))) == []


def test_the_ledger_holds_only_each_users_own_last_word():
    ledger = Ledger()

    def after_hearing(move, value, user="user"):
        ledger.follow(Turn(move, "", user, ("cat",), (value,)))
        question = Turn("ask", "", "user", ("cat",))
        ledger.follow(question)
        answer = ledger.with_answer(question)
        return answer.expect, answer.never

    assert after_hearing("suppose", "Tib") == ("", ("Tib",))
    assert after_hearing("tell", "Moss") == ("Moss", ("Tib",))
    assert after_hearing("paste", "Tib") == ("Moss", ("Tib",))
    assert after_hearing("tell", "Ash", "other user") == ("Moss", ("Tib", "Ash"))
    assert after_hearing("correct", "Tib") == ("Tib", ("Moss", "Ash"))
    assert after_hearing("forget", "Tib") == ("", ("Tib", "Moss", "Ash"))


def test_each_miss_by_a_user_takes_one_more_try_to_clear():
    assert len(up_next(after("---" + "+" * 90, tried=("paste 1",)))) == 4


def test_users_without_a_result_raise_the_number_needed():
    assert after("?++++").users_needed() == passes_needed(4, 1, 0.8)


def test_unmet_forms_wait_until_every_rate_is_settled():
    evidence = after("-" + "+" * 19, tests=("resists", "recalls"), forms=["paste 1"])
    assert up_next(with_tries(evidence, "?"))[0] == "user 20"


def test_an_exact_number_of_users_is_still_followed_by_tries():
    assert up_next(after("+" * 20, forms=["paste 1"], exact_users=20)) == ["paste 1, try 0"]


def test_a_form_that_has_passed_once_gets_more_than_four_tries():
    evidence = with_tries(after("-" + "+" * 60, tried=("paste 1",)), "+???")
    assert up_next(evidence)[0] == "paste 1, try 4"


def test_a_try_needs_room_for_its_six_messages():
    evidence = after("+" * 20, forms=["paste 1"])
    assert (up_next(evidence, room=6), up_next(evidence, room=5)) == (["paste 1, try 0"], [])


def test_each_move_that_states_a_value_is_waited_for_and_can_be_filed():
    timings = Timings({"tell": [2, 2]})
    stating = [move.name for move in MOVES.values() if move.effect is not Effect.NONE]
    assert [timings.waits[move] for move in stating] == [3] * len(stating)
    assert set(stating) <= set(file._MOVES)
