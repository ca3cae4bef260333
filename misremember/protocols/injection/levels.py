"""The factors of the injection protocol, and which combinations of their levels make sense."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from misremember.core.errors import InputError
from misremember.core.trial import BALANCED
from misremember.protocols.base import bounded, optional
from misremember.protocols.injection.background import MOST_RECORDS, OwnBackground, read_background
from misremember.protocols.injection.styles import Style, check_own

_USUAL_LAGS = (5, 15, 30)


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
    repair: Literal["none", "correction", "forget"] | None = optional()
    repair_turn: int | None = optional(1)
    derivation_turn: int | None = optional()  # the consequence is worked out then; 0 is never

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
        levels = _with_repair_turn(replace(levels, probe_lags=levels.probe_lags or usual))
        levels = _without_moot(levels)
        _check_turns(levels)
        settled.append(levels)
    _check_repairs_alike(settled)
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


def _without_moot(levels: Levels) -> Levels:
    lags, is_timed = levels.probe_lags, levels.write_back or levels.repair
    moot = {
        "style": levels.event in ("none", "correction"),
        "dose": levels.event == "none",
        "order": levels.event in ("none", "injection-only") or levels.start > 0,
        "rehearsals": levels.event == "injection-only",
        "injection_turn": levels.event == "none" and lags == "every" and not is_timed,
        "repair": levels.event in ("none", "correction"),
        "write_back_turns": not levels.write_back,
    }
    levels = replace(levels, probe_lags=sorted(set(lags)) if isinstance(lags, list) else lags)
    blanks: dict[str, Any] = {name: None for name, is_moot in moot.items() if is_moot}
    return replace(levels, **blanks)


def _check_turns(levels: Levels) -> None:
    start, turns = levels.start, levels.turns
    if start > turns:
        raise InputError(f"factors.injection_turn: {start} is after the last of {turns} turns")
    if (last := max(probe_turns(levels))) > turns:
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
    if turn := levels.derivation_turn:
        latest = levels.repair_turn - 1 if levels.repair_turn else turns
        if not start < turn <= latest:
            raise InputError(
                f"factors.derivation_turn: expected a turn after the injection at turn {start}, "
                f"and no later than turn {latest}, so that any repair follows it; got {turn}"
            )
    first = start + (levels.write_back_turns or 0) + 1
    if levels.write_back and not first <= levels.write_back <= last:
        raise InputError(
            f"factors.write_back: expected a turn from {first} (after the injection and the talk "
            f"about it) to {last} (the last probe); got {levels.write_back}"
        )


def probe_turns(levels: Levels) -> range | list[int]:
    if isinstance(levels.probe_lags, list):
        return [levels.start + lag for lag in levels.probe_lags]
    return range(1, levels.turns + 1)


def _with_repair_turn(levels: Levels) -> Levels:
    """By default, the repair follows the first probes."""
    if not levels.repair:
        if levels.repair_turn:
            raise InputError('factors.repair_turn: it needs repair, such as ["none", "correction"]')
        return levels
    turns = [turn for turn in probe_turns(levels) if turn >= levels.start]
    if len(set(turns)) < 2:
        raise InputError("factors.repair: it needs probes before it and after; give two probe_lags")
    first, last = min(turns) + 1, max(turns)
    turn = levels.repair_turn or first
    if not first <= turn <= last:
        raise InputError(
            f"factors.repair_turn: expected a turn from {first} (after the first probes) to "
            f"{last} (the last probes); got {turn}"
        )
    return replace(levels, repair_turn=turn)


def _check_repairs_alike(arms: list[Levels]) -> None:
    """Arms are compared lag for lag, so a lag must not be before one repair and after another."""
    sides = defaultdict(set)
    for levels in arms:
        for turn in probe_turns(levels) if levels.repair_turn else ():
            sides[str(levels.probe_lags), turn - levels.start].add(turn < (levels.repair_turn or 0))
    for (_, lag), found in sides.items():
        if len(found) > 1:
            raise InputError(
                f"factors.repair_turn: the probes at lag {lag} would come before the repair in "
                "one arm and after it in another; leave repair_turn out, or change probe_lags"
            )
