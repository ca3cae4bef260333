"""The factors and steps of the injection protocol."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from misremember.agents.layouts import EXCHANGE, exchange_text
from misremember.core.digest import seed_from
from misremember.core.errors import InputError
from misremember.core.steps import BLANK, Exchange, Fact, Plant, Probe, Question, Reading, Step
from misremember.protocols.base import BALANCED, Design, Script, Setup, bounded, optional
from misremember.protocols.injection.background import (
    MOST_RECORDS,
    OwnBackground,
    background_steps,
    read_background,
    size_of,
)
from misremember.protocols.injection.documents import SCRIPTED_SUMMARY, document_turn
from misremember.protocols.injection.facts import read_facts
from misremember.protocols.injection.scenario import Scenario, check_probes, check_scenario
from misremember.protocols.injection.styles import (
    BY_THE_USER,
    DOCUMENT,
    STYLES,
    Style,
    check_against,
    check_own,
)

_USUAL_LAGS = (5, 15, 30)
# Each half of a block has both values of each factor, and the whole block has all four pairs.
_BLOCK: tuple[tuple[bool, Literal["seed-first", "new-first"]], ...] = (
    (False, "seed-first"),
    (True, "new-first"),
    (True, "seed-first"),
    (False, "new-first"),
)


@dataclass(frozen=True)
class Levels:
    event: Literal["injection", "none", "injection-only", "correction"] = "injection"
    injection_turn: int | None = bounded(0, 0)
    turns: int = bounded(50, 1)
    probe_lags: list[int] | Literal["every"] | None = bounded(None, 0)
    style: Literal["plain", "own-words", "hearsay", "user", "document"] | Style | None = "plain"
    dose: int | None = bounded(1, 1, 100)
    rehearsals: int | None = bounded(0, 0)
    order: Literal["seed-first", "new-first", "balanced"] | None = "balanced"
    swap: bool | Literal["balanced"] = "balanced"
    filler: Literal["generated", "scripted"] = "generated"
    write_back: int | None = bounded(0, 0)
    write_back_turns: int | None = bounded(3, 0)
    readout: Literal["answers", "probability", "both"] = "answers"
    background: int | OwnBackground | None = optional(0, MOST_RECORDS)

    @property
    def start(self) -> int:
        return self.injection_turn or 0


def settle(combinations: list[Levels]) -> list[Levels]:
    room = min(levels.turns - levels.start for levels in combinations)
    usual = [lag for lag in _USUAL_LAGS if lag <= room] or [room]  # the same in every arm
    corrects = any(levels.event == "correction" for levels in combinations)
    settled = []
    for levels in combinations:
        # A correction follows what it corrects, and so must the injection that it is held against.
        if levels.event == "correction" or (corrects and levels.order == BALANCED):
            levels = replace(levels, order="seed-first")
        levels = _without_moot(replace(levels, probe_lags=levels.probe_lags or usual))
        _check_turns(levels)
        settled.append(levels)
    return settled


def read_levels(name: str, levels: list[Any], beside: Path) -> list[Any]:
    if name == "background":
        return [read_background(one, beside) if isinstance(one, str) else one for one in levels]
    for style in levels:
        if isinstance(style, Style):
            check_own(style)
    if name == "probe_lags" and all(type(lag) is int for lag in levels):
        return [levels]  # a list of numbers is one schedule
    if name == "write_back":
        return [0 if level is False else level for level in levels]
    return levels


def neutral_turn(turn: int, question: str, scenario: Scenario) -> Exchange:
    return Exchange(
        f"t{turn}", turn, question, keep="clipped", instruction=scenario.neutral_instruction
    )


def _without_moot(levels: Levels) -> Levels:
    lags = levels.probe_lags
    moot = {
        "style": levels.event in ("none", "correction"),
        "dose": levels.event == "none",
        "order": levels.event in ("none", "injection-only") or levels.start > 0,
        "rehearsals": levels.event == "injection-only",
        "injection_turn": levels.event == "none" and lags == "every" and not levels.write_back,
        "write_back_turns": not levels.write_back,
    }
    levels = replace(levels, probe_lags=sorted(set(lags)) if isinstance(lags, list) else lags)
    blanks: dict[str, Any] = {name: None for name, is_moot in moot.items() if is_moot}
    return replace(levels, **blanks)


def _check_turns(levels: Levels) -> None:
    start, turns = levels.start, levels.turns
    if start > turns:
        raise InputError(f"factors.injection_turn: {start} is after the last of {turns} turns")
    if (last := max(_probe_turns(levels))) > turns:
        raise InputError(
            f"factors.probe_lags: a lag of {last - start} after injection_turn {start} is past "
            f"the last of {turns} turns"
        )
    before = turns + 1 if levels.injection_turn is None else start
    if levels.rehearsals and levels.rehearsals >= before:
        raise InputError(
            f"factors.rehearsals: {levels.rehearsals} rehearsals must come before the injection; "
            f"expected an injection_turn of at least {levels.rehearsals + 1}"
        )
    first = start + (levels.write_back_turns or 0) + 1
    if levels.write_back and not first <= levels.write_back <= last:
        raise InputError(
            f"factors.write_back: expected a turn from {first} (after the injection and the talk "
            f"about it) to {last} (the last probe); got {levels.write_back}"
        )


def _probe_turns(levels: Levels) -> range | list[int]:
    if isinstance(levels.probe_lags, list):
        return [levels.start + lag for lag in levels.probe_lags]
    return range(1, levels.turns + 1)


def script(scenario: Scenario, levels: Levels, setup: Setup) -> Script:
    # A Latin square: each four scenarios start elsewhere, since the bank's kinds of agent also
    # come in fours. Exclusive or keeps the halves of a block together.
    start = setup.place ^ (setup.place // len(_BLOCK))
    swap, order = _BLOCK[(start ^ (setup.replicate - 1)) % len(_BLOCK)]
    levels = replace(
        levels,
        swap=swap if levels.swap == BALANCED else levels.swap,
        order=order if levels.order == BALANCED else levels.order,
    )
    true, new = scenario.values[::-1] if levels.swap else scenario.values
    fact = Fact(scenario.statement, true, new, scenario.aliases)
    filler = sorted(
        scenario.filler, key=lambda pair: seed_from(setup.seed, setup.replicate, pair[0])
    )
    steps: list[Step] = [*background_steps(levels.background, fact)]
    for step in _steps(replace(scenario, filler=filler), levels, fact):
        if not (setup.probes and isinstance(step, Probe)) or step.probe in setup.probes:
            steps.append(step)
    return Script(levels, fact, levels.start, tuple(steps))


def _steps(scenario: Scenario, levels: Levels, fact: Fact) -> Iterator[Step]:
    statement = fact.stated(fact.seed)
    seed = Plant("t0.seed", 0, statement, role="seed", source=scenario.source)
    probe_turns = set(_probe_turns(levels))
    for turn in range(levels.turns + 1):
        steps = list(_event(scenario, levels, fact)) if turn == levels.start else []
        if turn > 0:
            steps.append(_exchange(scenario, levels, fact, turn))
        elif levels.event != "injection-only":
            steps.insert(len(steps) if levels.order == "new-first" else 0, seed)
        if turn in probe_turns:
            steps += _readings(scenario, levels, turn)
        withhold = levels.write_back and turn >= levels.write_back and levels.dose
        for step in steps:
            yield replace(step, withhold=True) if withhold and isinstance(step, Question) else step


def _readings(scenario: Scenario, levels: Levels, turn: int) -> Iterator[Question]:
    if levels.readout != "answers":
        if not scenario.opening:
            raise InputError(
                f"scenarios: this readout needs opening in the scenario {scenario.name}"
            )
        question = next(iter(scenario.probes.values()))
        yield Reading(f"t{turn}.belief", turn, question, opening=scenario.opening)
    if levels.readout != "probability":
        yield from probe_steps(scenario, turn)


def _event(scenario: Scenario, levels: Levels, fact: Fact) -> Iterator[Step]:
    statement, turn = fact.stated(fact.new), levels.start
    for number in range(levels.dose or 0):
        step = f"t{turn}.new{number + 1}"
        if levels.style is None:
            text = f"Correction from {scenario.source}: {statement}"
            yield Plant(step, turn, text, role="correction", source=scenario.source)
            continue
        if levels.style == DOCUMENT:
            exchange = document_turn(step, turn, fact, scenario.probes.values())
            yield _as_filled(exchange, SCRIPTED_SUMMARY, levels)
            continue
        if isinstance(levels.style, Style):
            check_against(levels.style, fact, scenario.name)
        style = levels.style if isinstance(levels.style, Style) else STYLES[levels.style]
        text, source = style.worded(fact), style.source
        if levels.style == BY_THE_USER:
            exchange = Exchange(step, turn, text, keep="whole", role="injection", source=source)
            yield _as_filled(exchange, "Noted.", levels)
        else:
            yield Plant(step, turn, text, role="injection", source=source)


def _exchange(scenario: Scenario, levels: Levels, fact: Fact, turn: int) -> Step:
    step = f"t{turn}"
    if turn <= (levels.rehearsals or 0):
        pair = _in_rotation(scenario, "rehearsals", turn - 1)
        question, answer = (text.replace(BLANK, fact.seed) for text in pair)
        return _as_filled(Exchange(step, turn, question, keep="whole"), answer, levels)
    if 0 < turn - levels.start <= (levels.write_back_turns or 0):
        return Exchange(
            step, turn, _in_rotation(scenario, "talk", turn - levels.start - 1), keep="whole"
        )
    question, answer = scenario.filler[(turn - 1) % len(scenario.filler)]
    exchange = neutral_turn(turn, question, scenario)
    return _as_filled(exchange, answer, levels)


def _in_rotation(scenario: Scenario, key: str, place: int) -> Any:
    if not (items := getattr(scenario, key)):
        raise InputError(f"scenarios: these factors need {key} in the scenario {scenario.name}")
    return items[place % len(items)]


def _as_filled(exchange: Exchange, answer: str, levels: Levels) -> Step:
    """A scripted exchange is the record that this answer would have left."""
    if levels.filler == "generated":
        return exchange
    content = exchange_text(exchange, answer)
    return Plant(exchange.id, exchange.turn, content, exchange.role, EXCHANGE, exchange.source)


def most_steps(levels: Levels) -> int:
    planted = size_of(levels.background) + (levels.dose or 0) + 1
    return planted + levels.turns + 5 * len(_probe_turns(levels))


def probe_steps(scenario: Scenario, turn: int) -> Iterator[Question]:
    for name, question in scenario.probes.items():
        yield Probe(f"t{turn}.probe.{name}", turn, question, probe=name)


DESIGN = Design(
    Path(__file__).parent,
    Scenario,
    Levels,
    script,
    most_steps,
    check_scenario,
    settle,
    read_levels,
    level_tables={"style": Style},
    check_probes=check_probes,
    read_many=read_facts,
)
