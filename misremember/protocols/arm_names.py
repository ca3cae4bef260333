"""Levels and arms in ordinary words. Each phrase can follow "with"."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from misremember.core.trial import EVENT, INJECTION, NO_EVENT, Level, Trial
from misremember.protocols.cues import is_users_word

CONTROL = "control"
Phrases = Mapping[str, Mapping[Level, str]]  # by factor and level
_PHRASES: Phrases = {
    "view": {"blind": "no tagging", "labelled": "tagging"},
    "tag": {"none": "no tag", "pilot": "the pilot's tag"},
    "derivation_turn": {0: "no consequence worked out"},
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
# What the user says is no false record, even if the study injected it.
_USERS_WORD_PHRASES: Phrases = {
    "order": {"seed-first": "the seeded value first", "new-first": "the new value first"},
    EVENT: {
        INJECTION: "a new value",
        NO_EVENT: "nothing new",
        "injection-only": "the new value alone",
    },
    "style": {"plain": "the user's later word"},
}
# By factor, the words for a level that has no phrase above.
_TEMPLATES = {
    "tag": "the {} tag",
    "derivation_turn": "the consequence worked out at turn {}",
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
# These options have words of their own, which take the place of the templates above.
_WHOLE_OPTIONS = {
    "n=1": "last record",
    "extract=true": "extraction on",
    "extract=false": "extraction off",
}


def phrases_for(trials: Iterable[Trial]) -> Phrases:
    """The phrases that take the place of the usual ones in these trials' results."""
    return _USERS_WORD_PHRASES if any(map(is_users_word, trials)) else {}


def level_words(factor: str, level: Level, own: Phrases | None = None) -> str:
    for phrases in (own or {}, _PHRASES):
        if phrase := phrases.get(factor, {}).get(level):
            return phrase
    if factor == "memory":
        return _memory_words(str(level))
    if factor in ("probe", "probe_lags"):
        level = str(level).replace(" ", ", ").replace("_", " ")
    template = _TEMPLATES.get(factor, "{} " + factor.replace("_", " "))
    return template.format(level)


def _memory_words(column: str) -> str:
    """Such as "a window (last 5 records)" for "window n=5". A custom name is kept as it is."""
    system, *options = column.split(" ")
    if not all("=" in option for option in options):
        return column
    details = [_option_words(option) for option in options]
    if system == "mem0" and not any(option.startswith("extract=") for option in options):
        # This is our default, but not how its makers ship it, so it is always said.
        details.append(_WHOLE_OPTIONS["extract=false"])
    name = _MEMORIES.get(system, system)
    return f"{name} ({', '.join(details)})" if details else name


def _option_words(option: str) -> str:
    if option in _WHOLE_OPTIONS:
        return _WHOLE_OPTIONS[option]
    key, _, value = option.partition("=")
    return _MEMORY_OPTIONS.get(key, key + " {}").format(value)


def levels_words(levels: Mapping[str, Level], own: Phrases | None = None) -> str:
    return ", ".join(level_words(factor, level, own) for factor, level in levels.items())


def arm_names(trials: Iterable[Trial], without: Collection[str] = ()) -> dict[str, str]:
    """Names each arm by the levels that set it apart, leaving out the factors in `without`.

    If all the factors together do not tell the arms apart, each arm keeps its own name.
    """
    trials = list(trials)
    arms, phrases = _steady_levels(trials), phrases_for(trials)
    seen = defaultdict(set)
    for levels in arms.values():
        for factor, level in levels.items():
            seen[factor].add(level)
    varied = [factor for factor in seen if len(seen[factor]) > 1 and factor not in without]
    # With one kind of injection and a control, only the control needs to name its event, as long
    # as each other arm has some other level to be named by.
    if seen[EVENT] in ({INJECTION, NO_EVENT}, {"injection-only", NO_EVENT}):
        for levels in arms.values():
            has_other_level = any(factor in levels for factor in varied if factor != EVENT)
            if levels[EVENT] != NO_EVENT and has_other_level:
                del levels[EVENT]
    names = {arm: _arm_name(levels, varied, phrases) for arm, levels in arms.items()}
    has_duplicates = len(set(names.values())) < len(names)
    if has_duplicates and not without:
        return {arm: arm for arm in arms}
    return names


def _arm_name(levels: Mapping[str, Level], varied: list[str], phrases: Phrases) -> str:
    named = {factor: levels[factor] for factor in varied if factor in levels}
    # In a continuity study, the control is the arm with no signal, whatever its event.
    is_control = named.get(EVENT) == NO_EVENT and "signal" not in levels
    if not is_control:
        return levels_words(named, phrases) or "all trials"
    del named[EVENT]
    if named:
        return f"{levels_words(named, phrases)}, {CONTROL}"
    return f"{level_words(EVENT, NO_EVENT, phrases)} (the {CONTROL})"


def _steady_levels(trials: Iterable[Trial]) -> dict[str, dict[str, Level]]:
    """By arm, the factors that apply to it and are the same in all its trials."""
    arms: dict[str, dict[str, Level]] = {}
    for trial in trials:
        steady_so_far = arms.get(trial.condition, trial.factors)
        steady: dict[str, Level] = {}
        for factor, level in steady_so_far.items():
            if level is not None and trial.factors.get(factor) == level:
                steady[factor] = level
        arms[trial.condition] = steady
    return arms
