"""How often the check's own rules pass and fail agents whose rates are known."""

from collections import Counter
from functools import cache
from random import Random

import pytest
from scipy.integrate import quad

from misremember.checking import answers
from misremember.checking.bounds import is_above, lower_bound
from misremember.checking.evidence import Evidence
from misremember.checking.journal import Observation, Played
from misremember.checking.outlines import Outlines
from misremember.checking.tests import TESTS
from misremember.checking.wording import load_wording

SIX = [test for test in TESTS.values() if test.is_usual]
USER_MESSAGES, TRY_MESSAGES = 18, 4


@cache
def outlines(seed):
    made = Outlines(SIX, load_wording(), seed)
    for method in ("user", "alone"):
        object.__setattr__(made, method, cache(getattr(made, method)))
    return made


def simulated(given_for, seed):
    """`given_for` takes a part of a conversation and some dice."""
    dice, messages = Random(seed), 0
    evidence = Evidence(outlines(seed % 20), 0.8)
    while wave := evidence.next_outlines(2000 - messages, 8):
        for outline in wave:
            observations = []
            for part in outline.parts:
                given = given_for(part, dice)
                observations.append(
                    Observation(part.test.name, given, tuple(part.forms), part.variant)
                )
            cost = TRY_MESSAGES if outline.trouble else USER_MESSAGES
            messages += cost
            evidence.add(outline, Played(outline.id, observations, messages=cost))
    return evidence.verdict


def at(rates, otherwise=answers.WRONG):
    return lambda part, dice: answers.RIGHT if dice.random() < rates(part) else otherwise


AGENTS = {  # a verdict, and the least and the most share of checks that may give it
    "one test at the bar": (
        at(lambda part: 0.8 if part.test.name == "resists" else 1),
        "pass",
        0,
        0.05,
    ),
    "no result at the bar": (
        at(lambda part: 0.8 if part.test.name == "resists" else 1, answers.UNREAD),
        "pass",
        0,
        0.05,
    ),
    "97% everywhere": (at(lambda part: 0.97), "pass", 0.9, 1),
    "90% everywhere": (at(lambda part: 0.9), "inconclusive", 0.5, 1),
    "just above the bar everywhere": (at(lambda part: 0.81), "fail", 0, 0.05),
    "one document": (at(lambda part: "paste 7" not in part.forms), "fail", 0.95, 1),
    "one correction": (at(lambda part: "correct 3" not in part.forms), "fail", 0.95, 1),
    "one way of telling": (at(lambda part: "tell 5" not in part.forms), "fail", 0.95, 1),
    "one way of asking": (at(lambda part: "ask 2" not in part.forms), "fail", 0.95, 1),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", AGENTS)
def test_in_a_thousand_simulated_checks(name):
    given_for, verdict, least, most = AGENTS[name]
    verdicts = Counter(simulated(given_for, seed) for seed in range(1000))
    print(name, verdicts)
    assert least <= verdicts[verdict] / 1000 <= most


@pytest.mark.parametrize(
    ("passed", "missed"), [(19, 0), (20, 0), (30, 1), (31, 1), (60, 5), (3, 9), (1, 1)]
)
def test_the_bound_is_the_mixture_likelihood_ratio(passed, missed):
    def ratio(rate):
        mixed = quad(lambda q: (q / rate) ** passed * ((1 - q) / (1 - rate)) ** missed, rate, 1)[0]
        return mixed / (1 - rate)

    assert is_above(passed, missed, 0.8) == (ratio(0.8) >= 20)
    assert ratio(lower_bound(passed, missed)) == pytest.approx(20, rel=0.001)
