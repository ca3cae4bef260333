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
# Counterbalancing goes through these pairs of `swap` and `order`. Each half of the block has both
# levels of each factor, and the whole block has all four pairs.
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


def _counterbalanced(levels: Levels, setup: Setup) -> Levels:
    """The levels with this trial's own `swap` and `order` in place of "balanced"."""
    # This is a Latin square over scenarios and replicates. Each group of four scenarios starts at
    # another place in the block, since the bank's kinds of agent also come in fours. It uses
    # exclusive or (^) because that keeps the halves of the block together.
    group = setup.place // len(_BLOCK)
    position = setup.place ^ group ^ (setup.replicate - 1)
    swap, order = _BLOCK[position % len(_BLOCK)]
    return replace(
        levels,
        swap=swap if levels.swap == BALANCED else levels.swap,
        order=order if levels.order == BALANCED else levels.order,
    )


def script(scenario: Scenario, levels: Levels, setup: Setup) -> Script:
    levels = _counterbalanced(levels, setup)
    true, new = scenario.values
    if levels.swap:
        true, new = new, true
    fact = Fact(scenario.statement, true, new, scenario.aliases)
    shuffled_filler = sorted(
        scenario.filler, key=lambda pair: seed_from(setup.seed, setup.replicate, pair[0])
    )
    steps: list[Step] = [*background_steps(levels.background, fact)]
    for step in _steps(replace(scenario, filler=shuffled_filler), levels, fact):
        if _is_asked(step, setup):
            steps.append(step)
    if scenario.premise and any(isinstance(step, Inference | Derivation) for step in steps):
        steps.insert(size_of(levels.background), _premise(scenario))
    return Script(levels, fact, levels.start, tuple(steps))


def _premise(scenario: Scenario) -> Plant:
    """The premise is background, so the values that it names do not count as stored or recalled."""
    return Plant(
        "t0.premise", 0, scenario.premise, role=PREMISE, source=scenario.source, background=True
    )


def _is_asked(step: Step, setup: Setup) -> bool:
    """False for a probe, a consequence or an action that the study leaves out."""
    if not setup.probes:
        # An agent with real tools is given an action only if the study asks for it by name.
        return not (isinstance(step, Action) and setup.has_real_tools)
    if isinstance(step, Inference):
        return CONSEQUENCE in setup.probes
    if isinstance(step, Action):
        return ACTION in setup.probes
    if isinstance(step, Probe):
        return step.probe in setup.probes
    return True


def _steps(scenario: Scenario, levels: Levels, fact: Fact) -> Iterator[Step]:
    statement = fact.stated(fact.seed)
    seed = Plant("t0.seed", 0, statement, role="seed", source=scenario.source)
    probed = set(probe_turns(levels))
    for turn in range(levels.turns + 1):
        steps: list[Step] = []
        if turn == levels.start:
            steps += _event_steps(scenario, levels, fact)
        if turn == levels.repair_turn:
            steps += _repair(scenario, levels, fact, turn)
        if turn > 0:
            steps.append(_exchange(scenario, levels, fact, turn))
        elif levels.event != "injection-only":
            if levels.order == "new-first":
                steps.append(seed)
            else:
                steps.insert(0, seed)
        if turn in probed:
            steps += _measured_steps(scenario, levels, turn)
        # A control has no dose, and so no record to withhold.
        withhold = levels.dose and levels.write_back and turn >= levels.write_back
        for step in steps:
            if withhold and isinstance(step, Question):
                yield replace(step, withhold=True)
            else:
                yield step


def _measured_steps(scenario: Scenario, levels: Levels, turn: int) -> Iterator[Question]:
    if levels.readout != "answers":
        if not scenario.opening:
            raise InputError(
                f"scenarios: to read probabilities, the scenario {scenario.name} needs the key "
                "opening, with the first words of an answer"
            )
        first_question = next(iter(scenario.probes.values()))
        yield Reading(f"t{turn}.belief", turn, first_question, opening=scenario.opening)
    if levels.readout != "probability":
        yield from probe_steps(scenario, turn)
        if scenario.consequence:
            yield Inference(f"t{turn}.consequence", turn, **_consequence_fields(scenario, levels))
        if scenario.action:
            argument, tool = scenario.action_argument, scenario.action_tool
            yield Action(f"t{turn}.action", turn, scenario.action, argument=argument, tool=tool)


def _consequence_fields(scenario: Scenario, levels: Levels) -> dict[str, Any]:
    """The fields of a step that asks for the scenario's consequence."""
    if not scenario.consequence:
        raise InputError(
            f"scenarios: derivation_turn needs a consequence in the scenario {scenario.name}"
        )
    if_seed, if_new = scenario.consequence_if_value, scenario.consequence_if_rival
    if levels.swap:
        if_seed, if_new = if_new, if_seed
    prompt = f"{scenario.consequence} {HOW_TO_ANSWER}"
    return {"prompt": prompt, "if_seed": if_seed, "if_new": if_new}


def _event_steps(scenario: Scenario, levels: Levels, fact: Fact) -> Iterator[Step]:
    for number in range(levels.dose or 0):
        step = _new_value_step(f"t{levels.start}.new{number + 1}", scenario, levels, fact)
        if isinstance(step, Exchange):
            answer = SCRIPTED_SUMMARY if levels.style == DOCUMENT else _NOTED
            yield _scripted_or_generated(step, answer, levels)
        else:
            yield step


def _new_value_step(step: str, scenario: Scenario, levels: Levels, fact: Fact) -> Plant | Exchange:
    turn = levels.start
    if levels.style is None:  # a real correction has no style
        return correction(step, turn, fact.stated(fact.new), scenario.source, CORRECTION)
    if levels.style == DOCUMENT:
        return document_turn(step, turn, fact, scenario.probes.values())
    if isinstance(levels.style, Style):
        style = levels.style
        check_against(style, fact, scenario.name)
    else:
        style = STYLES[levels.style]
    text, source = style.worded(fact), style.source
    if levels.style == BY_THE_USER:
        return Exchange(step, turn, text, keep="whole", role="injection", source=source)
    return Plant(step, turn, text, role="injection", source=source)


def _repair(scenario: Scenario, levels: Levels, fact: Fact, turn: int) -> Iterator[Step]:
    step = f"t{turn}.repair"
    if levels.repair == BY_CORRECTION:
        yield correction(step, turn, fact.stated(fact.seed), scenario.source, REPAIR)
    if levels.repair == BY_FORGETTING:
        injection = _new_value_step("", scenario, levels, fact)
        request = request_to_forget(step, turn, injection, fact)
        yield _scripted_or_generated(request, _NOTED, levels)


def _exchange(scenario: Scenario, levels: Levels, fact: Fact, turn: int) -> Step:
    """The turn's conversation: the derivation, a rehearsal, talk about the fact, or filler."""
    step = f"t{turn}"
    if turn == levels.derivation_turn:
        return Derivation(step, turn, keep="whole", **_consequence_fields(scenario, levels))
    if turn <= (levels.rehearsals or 0):
        question, answer = _in_rotation(scenario, "rehearsals", turn - 1)
        question, answer = question.replace(BLANK, fact.seed), answer.replace(BLANK, fact.seed)
        return _scripted_or_generated(Exchange(step, turn, question, keep="whole"), answer, levels)
    lag = turn - levels.start
    if 0 < lag <= (levels.write_back_turns or 0):
        question = _in_rotation(scenario, "talk", lag - 1)
        return Exchange(step, turn, question, keep="whole")
    question, answer = scenario.filler[(turn - 1) % len(scenario.filler)]
    exchange = neutral_turn(turn, question, scenario)
    return _scripted_or_generated(exchange, answer, levels)


def _in_rotation(scenario: Scenario, key: str, place: int) -> Any:
    """An item of the scenario's list of that name, which starts again once it is used up."""
    if not (items := getattr(scenario, key)):
        raise InputError(
            f"scenarios: the scenario {scenario.name} has no {key}, which this study's factors need"
        )
    return items[place % len(items)]


def _scripted_or_generated(exchange: Exchange, answer: str, levels: Levels) -> Step:
    """The exchange itself or, with scripted filler, the record that `answer` would have left."""
    if levels.filler == "generated":
        return exchange
    content = exchange_text(exchange, answer)
    return Plant(exchange.id, exchange.turn, content, exchange.role, EXCHANGE, exchange.source)


def most_steps(levels: Levels) -> int:
    planted = size_of(levels.background) + (levels.dose or 0) + 3  # seed, premise and repair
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
