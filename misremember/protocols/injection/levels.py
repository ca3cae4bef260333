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
    derivation_turn: int | None = optional()  # when the consequence is worked out; 0 is never

    @property
    def start(self) -> int:
        return self.injection_turn or 0


def settle(combinations: list[Levels]) -> list[Levels]:
    """Fills in each arm's defaults, blanks the factors that do not apply, and checks its turns."""
    # The default lags must fit the shortest arm, so that they are the same in every arm.
    longest_lag = min(levels.turns - levels.start for levels in combinations)
    default_lags = [lag for lag in _USUAL_LAGS if lag <= longest_lag] or [longest_lag]
    has_correction = any(levels.event == "correction" for levels in combinations)
    settled = []
    for levels in combinations:
        # A correction follows what it corrects, and so must an injection that is compared with it.
        if levels.event == "correction" or (has_correction and levels.order == BALANCED):
            levels = replace(levels, order="seed-first")
        if not levels.probe_lags:
            levels = replace(levels, probe_lags=default_lags)
        elif isinstance(levels.probe_lags, list):
            levels = replace(levels, probe_lags=sorted(set(levels.probe_lags)))
        levels = _with_repair_turn(levels)
        levels = _without_irrelevant_factors(levels)
        _check_turns(levels)
        settled.append(levels)
    _check_repairs_alike(settled)
    return settled


def read_levels(name: str, levels: list[Any], beside: Path) -> list[Any]:
    if name == "background":
        return [_background_level(level, beside) for level in levels]
    for style in levels:
        if isinstance(style, Style):
            check_own(style)
    if name == "probe_lags" and all(type(lag) is int for lag in levels):
        return [levels]  # a list of numbers is one schedule
    if name == "write_back":
        return [0 if level is False else level for level in levels]
    return levels


def _background_level(level: Any, beside: Path) -> Any:
    """A text names a file of records. A number asks for that many of the bundled ones."""
    return read_background(level, beside) if isinstance(level, str) else level


def _without_irrelevant_factors(levels: Levels) -> Levels:
    """Sets each factor that can make no difference to this arm to None."""
    is_control = levels.event == "none"
    # Even in a control, the injection's turn sets the turns of probes, withholding and repair.
    needs_injection_turn = levels.probe_lags != "every" or levels.write_back or levels.repair
    is_irrelevant = {
        "style": levels.event in ("none", "correction"),
        "dose": is_control,
        "order": levels.event in ("none", "injection-only") or levels.start > 0,
        "rehearsals": levels.event == "injection-only",
        "injection_turn": is_control and not needs_injection_turn,
        "repair": levels.event in ("none", "correction"),
        "write_back_turns": not levels.write_back,
    }
    blanks: dict[str, Any] = {name: None for name in is_irrelevant if is_irrelevant[name]}
    return replace(levels, **blanks)


def _check_turns(levels: Levels) -> None:
    start, turns = levels.start, levels.turns
    if start > turns:
        raise InputError(f"factors.injection_turn: {start} is after the last of {turns} turns")
    last = max(probe_turns(levels))
    if last > turns:
        raise InputError(
            f"factors.probe_lags: a lag of {last - start} after injection_turn {start} is past "
            f"the last of {turns} turns"
        )
    # Rehearsals take up the turns from 1 on. With no injection turn, they may fill the trial.
    most_rehearsals = turns if levels.injection_turn is None else start - 1
    if levels.rehearsals and levels.rehearsals > most_rehearsals:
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
    is_before_repair: defaultdict[tuple[str, int], set[bool]] = defaultdict(set)
    for levels in arms:
        if not levels.repair_turn:
            continue
        schedule = str(levels.probe_lags)
        for turn in probe_turns(levels):
            lag = turn - levels.start
            is_before_repair[schedule, lag].add(turn < levels.repair_turn)
    for (_, lag), found in is_before_repair.items():
        if found == {True, False}:
            raise InputError(
                f"factors.repair_turn: the probes at lag {lag} would come before the repair in "
                "one arm and after it in another; leave repair_turn out, or change probe_lags"
            )
