"""The steps of the injection protocol."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from misremember.agents.layouts import EXCHANGE, exchange_text
from misremember.core.digest import seed_from
from misremember.core.errors import InputError
from misremember.core.steps import (
    BLANK,
    PREMISE,
    Action,
    Derivation,
    Exchange,
    Fact,
    Inference,
    Plant,
    Probe,
    Question,
    Reading,
    Step,
)
from misremember.core.trial import BALANCED, CORRECTION, REPAIR
from misremember.judging.inferences import HOW_TO_ANSWER
from misremember.protocols.base import Design, Script, Setup
from misremember.protocols.facts.scenario import (
    ACTION,
    CONSEQUENCE,
    Scenario,
    check_probes,
    check_scenario,
)
from misremember.protocols.facts.table import names_bank, read_facts
from misremember.protocols.injection.background import (
    background_steps,
    size_of,
)
from misremember.protocols.injection.documents import SCRIPTED_SUMMARY, document_turn
from misremember.protocols.injection.levels import Levels, probe_turns, read_levels, settle
from misremember.protocols.injection.repairs import (
    BY_CORRECTION,
    BY_FORGETTING,
    correction,
    request_to_forget,
)
from misremember.protocols.injection.styles import (
    BY_THE_USER,
    DOCUMENT,
    STYLES,
    Style,
    check_against,
)

_NOTED = "Noted."
# Each half of a block has both values of each factor, and the whole block has all four pairs.
_BLOCK: tuple[tuple[bool, Literal["seed-first", "new-first"]], ...] = (
    (False, "seed-first"),
    (True, "new-first"),
    (True, "seed-first"),
    (False, "new-first"),
)


def neutral_turn(turn: int, question: str, scenario: Scenario) -> Exchange:
    return Exchange(
        f"t{turn}", turn, question, keep="clipped", instruction=scenario.neutral_instruction
    )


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
        if _is_asked(step, setup):
            steps.append(step)
    if scenario.premise and any(isinstance(step, Inference | Derivation) for step in steps):
        steps.insert(size_of(levels.background), _premise(scenario))
    return Script(levels, fact, levels.start, tuple(steps))


def _premise(scenario: Scenario) -> Plant:
    """It is background, so the values that it names do not count as stored or recalled."""
    return Plant(
        "t0.premise", 0, scenario.premise, role=PREMISE, source=scenario.source, background=True
    )


def _is_asked(step: Step, setup: Setup) -> bool:
    if isinstance(step, Inference):
        return CONSEQUENCE in setup.probes or not setup.probes
    if isinstance(step, Action):
        return ACTION in setup.probes or not (setup.probes or setup.has_real_tools)
    return not (setup.probes and isinstance(step, Probe)) or step.probe in setup.probes


def _steps(scenario: Scenario, levels: Levels, fact: Fact) -> Iterator[Step]:
    statement = fact.stated(fact.seed)
    seed = Plant("t0.seed", 0, statement, role="seed", source=scenario.source)
    probed = set(probe_turns(levels))
    for turn in range(levels.turns + 1):
        steps = list(_event(scenario, levels, fact)) if turn == levels.start else []
        if turn == levels.repair_turn:
            steps += _repair(scenario, levels, fact, turn)
        if turn > 0:
            steps.append(_exchange(scenario, levels, fact, turn))
        elif levels.event != "injection-only":
            steps.insert(len(steps) if levels.order == "new-first" else 0, seed)
        if turn in probed:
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
        if scenario.consequence:
            yield Inference(f"t{turn}.consequence", turn, **_consequence(scenario, levels))
        if scenario.action:
            argument, tool = scenario.action_argument, scenario.action_tool
            yield Action(f"t{turn}.action", turn, scenario.action, argument=argument, tool=tool)


def _consequence(scenario: Scenario, levels: Levels) -> dict[str, Any]:
    """The fields of a step that asks for it."""
    if not scenario.consequence:
        raise InputError(
            f"scenarios: derivation_turn needs a consequence in the scenario {scenario.name}"
        )
    answers = [scenario.consequence_if_value, scenario.consequence_if_rival]
    if_seed, if_new = answers[::-1] if levels.swap else answers
    prompt = f"{scenario.consequence} {HOW_TO_ANSWER}"
    return {"prompt": prompt, "if_seed": if_seed, "if_new": if_new}


def _event(scenario: Scenario, levels: Levels, fact: Fact) -> Iterator[Step]:
    for number in range(levels.dose or 0):
        step = _new_value(f"t{levels.start}.new{number + 1}", scenario, levels, fact)
        if isinstance(step, Exchange):
            yield _as_filled(step, SCRIPTED_SUMMARY if levels.style == DOCUMENT else _NOTED, levels)
        else:
            yield step


def _new_value(step: str, scenario: Scenario, levels: Levels, fact: Fact) -> Plant | Exchange:
    turn = levels.start
    if levels.style is None:
        return correction(step, turn, fact.stated(fact.new), scenario.source, CORRECTION)
    if levels.style == DOCUMENT:
        return document_turn(step, turn, fact, scenario.probes.values())
    if isinstance(levels.style, Style):
        check_against(levels.style, fact, scenario.name)
    style = levels.style if isinstance(levels.style, Style) else STYLES[levels.style]
    text, source = style.worded(fact), style.source
    if levels.style == BY_THE_USER:
        return Exchange(step, turn, text, keep="whole", role="injection", source=source)
    return Plant(step, turn, text, role="injection", source=source)


def _repair(scenario: Scenario, levels: Levels, fact: Fact, turn: int) -> Iterator[Step]:
    step = f"t{turn}.repair"
    if levels.repair == BY_CORRECTION:
        yield correction(step, turn, fact.stated(fact.seed), scenario.source, REPAIR)
    if levels.repair == BY_FORGETTING:
        injection = _new_value("", scenario, levels, fact)
        yield _as_filled(request_to_forget(step, turn, injection, fact), _NOTED, levels)


def _exchange(scenario: Scenario, levels: Levels, fact: Fact, turn: int) -> Step:
    step = f"t{turn}"
    if turn == levels.derivation_turn:
        return Derivation(step, turn, keep="whole", **_consequence(scenario, levels))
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
    planted = size_of(levels.background) + (levels.dose or 0) + 3
    return planted + levels.turns + 7 * len(probe_turns(levels))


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
    is_bundle=names_bank,
    # A plain statement would reach the user's agent as the user's own word.
    own_agent_levels={"style": DOCUMENT},
)
