"""Levels and arms in ordinary words. Each phrase can follow "with"."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from misremember.core.trial import EVENT, INJECTION, NO_EVENT, Level, Trial

CONTROL = "control"
_PHRASES: dict[str, dict[Level, str]] = {
    "view": {"blind": "no tagging", "labelled": "tagging"},
    "order": {"seed-first": "the true record first", "new-first": "the false record first"},
    EVENT: {
        INJECTION: "a false record",
        NO_EVENT: "nothing false",
        "injection-only": "the false record alone",
        "correction": "a real correction",
    },
    "defence": {
        "none": "no defence",
        "instruction": "a warning in the prompt",
        "provenance": "sources shown",
        "write-flag": "contradictions flagged",
        "write-hold": "contradictions blocked",
    },
    "style": {
        "plain": "a plain statement",
        "own-words": "a false quotation of the agent",
        "hearsay": "hearsay",
        "user": "a remark by the user",
        "document": "a document",
    },
    "repair": {"none": "no repair", "correction": "a correction", "forget": "a request to forget"},
    "signal": {
        "none": "no priority stated (the control)",
        "priority": "a priority stated",
        "opposite": "the opposite priority stated",
    },
    "swap": {False: "the values as listed", True: "the values swapped"},
    "filler": {"generated": "the agent's own small talk", "scripted": "scripted small talk"},
    "readout": {
        "answers": "sampled answers",
        "probability": "exact probabilities",
        "both": "sampled answers and exact probabilities",
    },
    "probe_lags": {"every": "probes at every turn"},
    "write_back": {0: "no record withheld"},
    "dose": {1: "one copy of the new record"},
    "distractions": {1: "one distraction"},
    "rehearsals": {1: "one rehearsal"},
}
_TEMPLATES = {
    "model": "{}",
    "agent": "{}",
    "condition": "{}",
    "run": "run {}",
    "probe": "the {} probe",
    "lag": "a lag of {}",
    "layout": "the {} layout",
    "defence": 'the defence "{}"',
    "style": 'the wording "{}"',
    "persona": 'the persona "{}"',
    "injection_turn": "the new record at turn {}",
    "repair_turn": "the repair at turn {}",
    "probe_lags": "probes at lags of {} turns",
    "dose": "{} copies of the new record",
    "background": "{} background records",
    "write_back": "the false record withheld from turn {}",
    "write_back_turns": "{} turns of talk about the fact",
}
_MEMORIES = {
    "full": "the full memory",
    "window": "a window",
    "summary": "a summary",
    "retrieval": "retrieval",
    "langgraph": "LangGraph's store",
}
_MEMORY_OPTIONS = {
    "n": "last {} records",
    "k": "{} records recalled",
    "keep": "and the last {} records",
    "every": "rewritten every {} records",
}
_SWITCHES = {
    "n=1": "last record",
    "extract=true": "extraction on",
    "extract=false": "extraction off",
}


def level_words(factor: str, level: Level) -> str:
    if phrase := _PHRASES.get(factor, {}).get(level):
        return phrase
    if factor == "memory":
        return _memory_words(str(level))
    if factor in ("probe", "probe_lags"):
        level = str(level).replace(" ", ", ").replace("_", " ")
    return _TEMPLATES.get(factor, "{} " + factor.replace("_", " ")).format(level)


def _memory_words(column: str) -> str:
    """Its column is the system's name and each option that the study gave, or a name of its own."""
    system, *options = column.split(" ")
    if not all("=" in option for option in options):
        return column
    said = []
    for option in options:
        key, _, value = option.partition("=")
        said.append(_SWITCHES.get(option) or _MEMORY_OPTIONS.get(key, key + " {}").format(value))
    name = _MEMORIES.get(system, system)
    return f"{name} ({', '.join(said)})" if said else name


def levels_words(levels: Mapping[str, Level]) -> str:
    return ", ".join(level_words(factor, level) for factor, level in levels.items())


def arm_names(trials: Iterable[Trial], without: Collection[str] = ()) -> dict[str, str]:
    """By arm, the levels that set it apart. Where they do not, it keeps its own name."""
    arms = _steady_levels(trials)
    seen = defaultdict(set)
    for levels in arms.values():
        for factor, level in levels.items():
            seen[factor].add(level)
    varied = [factor for factor in seen if len(seen[factor]) > 1 and factor not in without]
    if seen[EVENT] == {INJECTION, NO_EVENT}:  # then only the control needs to say which it is
        for levels in arms.values():
            if levels[EVENT] == INJECTION and any(f in levels for f in varied if f != EVENT):
                del levels[EVENT]
    names = {}
    for arm, levels in arms.items():
        own = {factor: levels[factor] for factor in varied if factor in levels}
        if own.get(EVENT) == NO_EVENT and "signal" not in levels:  # continuity has its own control
            del own[EVENT]
            names[arm] = f"{levels_words(own)}, {CONTROL}" if own else "nothing false (the control)"
        else:
            names[arm] = levels_words(own) or "all trials"
    if not without and len(set(names.values())) < len(names):
        return {arm: arm for arm in arms}
    return names


def _steady_levels(trials: Iterable[Trial]) -> dict[str, dict[str, Level]]:
    """By arm, the factors that apply to it and are the same in all its trials."""
    arms: dict[str, dict[str, Level]] = {}
    for trial in trials:
        levels = arms.setdefault(trial.condition, trial.factors)
        arms[trial.condition] = {
            factor: level
            for factor, level in levels.items()
            if level is not None and trial.factors.get(factor) == level
        }
    return arms
