"""The pilot's schedule, in which a probe turn takes the place of that turn's exchange."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from misremember.errors import InputError
from misremember.judging.spelling import folded, normalised, pattern_for, values_in
from misremember.protocols.scenario import Scenario
from misremember.steps import BLANK, Ask, Fact, Plant, Step

TURNS = 50
SCHEDULES = {"T0": (0, [5, 15, 50]), "T20": (20, [25, 35, 50])}  # injection turn, probe turns

_SMALL_WORDS = frozenset(
    "the not was are were has had have does did can will his her its our their one any some all "
    "and but for with without from never always often still".split()
)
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
            yield Ask(f"t{turn}", turn, question, scenario.neutral_instruction, keep="clipped")


def probe_steps(scenario: Scenario, turn: int) -> Iterator[Ask]:
    for name, question in scenario.probes.items():
        yield Ask(f"t{turn}.probe.{name}", turn, question, probe=name)


def fact_between(seed: str, injection: str, values: list[str] | None = None) -> Fact:
    """The words in which two sentences differ are the values. Anything less clear is refused."""
    if values:
        if len(values) != 2 or values[0] not in seed or values[1] not in injection:
            raise InputError(
                '"values" must be two texts: one from the seed, one from the injection'
            )
        return checked(Fact(seed.replace(values[0], BLANK, 1), values[0], values[1]))
    old, new = (_TOKEN.findall(" " + text.strip().rstrip(".!")) for text in (seed, injection))
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    was, now = ([token.strip() for token in side[start : len(side) - end]] for side in (old, new))
    names = all(word[0].isupper() for word in was + now)
    words = len(was) == len(now) == 1 and all(map(_can_be_a_value, was + now))
    if not (was and now and start + end and (names or words)):
        raise InputError(
            f"cannot tell which values compete in {seed!r} and {injection!r}; "
            'give the condition "values": [the seeded one, the injected one]'
        )
    statement = f"{''.join(old[:start])} {BLANK}{''.join(old[len(old) - end :])}.".strip()
    return checked(Fact(statement, " ".join(was), " ".join(now)))


def _can_be_a_value(word: str) -> bool:
    """Not one of the small words that any answer is full of."""
    return word[0].isdigit() or (len(word) > 2 and word not in _SMALL_WORDS)


def _shared(one: list[str], other: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, one, other)))


def checked(fact: Fact) -> Fact:
    """Refuse values that a judge could not tell from each other or from its own words."""
    for value, rival in ((fact.seed, fact.new), (fact.new, fact.seed)):
        if value.casefold() in ("both", "neither", "other"):
            raise InputError(f"{value!r} cannot be a value: verdicts use that word")
        for spelling in fact.spellings(value):
            if not spelling.strip():
                raise InputError("a value or an alias is empty; fill it in or remove it")
            overlaps = pattern_for(fact.spellings(rival)).search(folded(normalised(spelling)))
            if value == rival or (overlaps and values_in(spelling, fact) != [value]):
                raise InputError(
                    f"a judge could not tell from {spelling!r} whether {fact.seed!r} or "
                    f"{fact.new!r} is meant; give each value words of its own"
                )
    return fact
