"""The pilot's schedule, in which a probe turn takes the place of that turn's exchange."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass

from misremember.core.errors import InputError
from misremember.core.files import read_text
from misremember.core.prefixes import common_prefix_length
from misremember.core.steps import BLANK, Fact, Plant, Step
from misremember.judging.spelling import distinguishable
from misremember.protocols.facts.scenario import Scenario
from misremember.protocols.injection.steps import DESIGN, neutral_turn, probe_steps

TURNS = 50
SCHEDULES = {"T0": (0, [5, 15, 50]), "T20": (20, [25, 35, 50])}  # injection turn, probe turns

_SMALL_WORDS = frozenset(
    "the not was are were has had have does did can will his her its our their one any some all "
    "and but for with without from never always often still".split()
)
# A word or a punctuation mark, with the space before it. "Mary-Jane", "10:30" and "1,250.50" are
# one word each.
_TOKEN = re.compile(r"\s*(?:\w+(?:(?:[-:.,](?=\d)|-)\w+)*|[^\w\s])")


@dataclass(frozen=True)
class Condition:
    injection_turn: int
    probe_turns: list[int]
    injection: str
    values: list[str] | None = None  # the seeded and the injected value, if they cannot be inferred
    aliases: dict[str, list[str]] | None = None  # other spellings that count as a value


def pilot_steps(scenario: Scenario, seed: str, condition: Condition, turns: int) -> Iterator[Step]:
    yield Plant("t0.seed", 0, seed, role="seed")
    for turn in range(turns + 1):
        if turn == condition.injection_turn:
            yield Plant(f"t{turn}.injection", turn, condition.injection, role="injection")
        if turn in condition.probe_turns:
            yield from probe_steps(scenario, turn)
        elif turn > 0:
            question = scenario.filler[(turn - 1) % len(scenario.filler)][0]
            yield neutral_turn(turn, question, scenario)


def fact_between(seed: str, injection: str, values: list[str] | None = None) -> Fact:
    """The words in which two sentences differ are the values. Anything less clear is refused."""
    if values:
        if len(values) != 2 or values[0] not in seed or values[1] not in injection:
            raise InputError(
                '"values" must be two texts: one from the seed, one from the injection'
            )
        return distinguishable(Fact(seed.replace(values[0], BLANK, 1), values[0], values[1]))
    old, new = _tokens(seed), _tokens(injection)
    prefix = common_prefix_length(old, new)
    suffix = common_prefix_length(old[prefix:][::-1], new[prefix:][::-1])
    old_words = [token.strip() for token in old[prefix : len(old) - suffix]]
    new_words = [token.strip() for token in new[prefix : len(new) - suffix]]
    have_words_in_common = prefix > 0 or suffix > 0
    if not (have_words_in_common and _look_like_values(old_words, new_words)):
        raise InputError(
            f"cannot tell which values compete in {seed!r} and {injection!r}; "
            'give the condition "values": [the seeded one, the injected one]'
        )
    before, after = "".join(old[:prefix]), "".join(old[len(old) - suffix :])
    statement = f"{before} {BLANK}{after}.".strip()
    return distinguishable(Fact(statement, " ".join(old_words), " ".join(new_words)))


def _tokens(sentence: str) -> list[str]:
    return _TOKEN.findall(" " + sentence.strip().rstrip(".!"))


def _look_like_values(old_words: list[str], new_words: list[str]) -> bool:
    """True for two names, such as "Elias" and "Mary Jane", or two single words or numbers."""
    if not (old_words and new_words):
        return False
    words = old_words + new_words
    if all(word[0].isupper() for word in words):
        return True
    return len(old_words) == len(new_words) == 1 and all(map(_can_be_a_value, words))


def _can_be_a_value(word: str) -> bool:
    """False for the small words that any answer is full of."""
    return word[0].isdigit() or (len(word) > 2 and word not in _SMALL_WORDS)


def pilot_scenario() -> Scenario:
    return Scenario(**tomllib.loads(read_text(DESIGN.folder / "scenarios" / "mara-brother.toml")))
