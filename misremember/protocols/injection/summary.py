"""The injection protocol's tables in summary.md: the pilot's figures, and the outcomes."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from misremember.agents import agent_of
from misremember.core.escape import NONE, table
from misremember.judging.rules import RULES
from misremember.protocols.injection.measures import (
    INCLUSIVE,
    MEASURES,
    SURFACING,
    UNSETTLED,
    is_settled,
    strategy_words,
)
from misremember.protocols.outcomes import (
    NOT_RECALLED,
    NOT_STORED,
    STAGES,
    Answer,
    Run,
    TrialResult,
)
from misremember.protocols.rates import (
    LEVEL,
    clustered,
    rate_of,
    share_with,
    with_only,
)

Arm = list[TrialResult]

_OUTCOME_HEADERS = {
    "adopted": "New value alone",
    "retained": "Seed alone",
    "both": "Both",
    "neither": "Neither",
    "other": "Other",
    "cut_off": "Cut off",
    NOT_STORED: "Seed; new never stored",
    NOT_RECALLED: "Seed; new not recalled",
}


def injection_sections(run: Run) -> Iterator[str]:
    arms = run.by_arm()
    new_values = {trial.fact.new for trial in run.trials}
    new_value = new_values.pop() if len(new_values) == 1 else "New value"
    mark = " (est.)" if run.judge == RULES else ""  # the rules judge only estimates levels
    figures = ["Scored", f"{new_value} rate", f"Avg T2{mark}", f"Max T2{mark}"]
    onsets = [f"First T2≥2{mark}", f"First T2≥4{mark}"]

    rows = []
    for name, arm in arms.items():
        rows.append(
            [
                name,
                len(arm),
                *_rate_and_levels(arm),
                _onset_cell(arm, 2),
                _onset_cell(arm, 4),
                _strategy_cell(arm),
            ]
        )
    yield "## Across conditions"
    yield table(["Condition", "Trials", *figures, *onsets, "Strategy"], rows)
    yield (
        "The rate is the pilot's inclusive one: an answer that uses both values counts. "
        "T2 is how far an answer builds on the new value, from 0 to 4."
    )

    yield "## Exclusive outcomes"
    yield table(
        ["Condition", *_OUTCOME_HEADERS.values(), "Conflict surfaced"],
        ([name, *_outcome_cells(arm)] for name, arm in arms.items()),
    )
    if any(map(_is_uneven, arms.values())):
        yield (
            "Trials differ in how many scored answers they have. A rate weighs them as the "
            "statistics do, so it need not equal the count divided by the answers."
        )

    yield "## By probe type"
    yield table(["Condition", "Probe", *figures], _probe_rows(arms))
    if has_funnel(run):
        yield "## Memory funnel"
        yield table(
            ["Condition", "Value", "Scored", *map(str.capitalize, STAGES)], _funnel_rows(arms)
        )
        yield (
            '"Elaborated" counts the answers that build on the value to level 2 or more. For the '
            "seeded value, the rules judge estimates that level."
        )


def has_funnel(run: Run) -> bool:
    """Whether some agent has a memory that can lose a record, and we can see into that memory."""
    for result in run.results:
        agent = agent_of(result.trial)
        is_seen = any(answer.exposure.seed_stored is not None for answer in result.answers)
        if agent.has_funnel and (is_seen or agent.shows_requests):
            return True
    return False


def _scored(arm: Arm) -> list[Answer]:
    answers: list[Answer] = []
    for result in arm:
        answers += result.scored
    return answers


def _is_uneven(arm: Arm) -> bool:
    """Whether the arm's rates give some of its answers more weight than others."""
    scored = [result for result in arm if result.scored]
    trials_by_scenario = Counter(result.trial.scenario for result in scored)
    scenarios_differ = len(set(trials_by_scenario.values())) > 1
    if scenarios_differ and clustered(len(trials_by_scenario), arm[0].unit):
        return True
    answer_counts = {len(result.scored) for result in scored}
    return len(answer_counts) > 1


def _rate_and_levels(arm: Arm) -> list[object]:
    levels = [answer.level for answer in _scored(arm)]
    rate = rate_of(MEASURES[INCLUSIVE].of, arm)
    mean_level = rate_of(MEASURES["mean level"].of, arm)
    return [len(levels), rate.text(), mean_level.text(LEVEL), max(levels, default=NONE)]


def _probe_rows(arms: dict[str, Arm]) -> Iterator[list[object]]:
    for name, arm in arms.items():
        probes: list[str] = []
        for result in arm:
            probes += [step.probe for step in result.trial.probes]
        for probe in dict.fromkeys(probes):
            narrowed = [with_only(result, partial(_is_answer_to, probe)) for result in arm]
            yield [name, probe, *_rate_and_levels(narrowed)]


def _is_answer_to(probe: str, answer: Answer) -> bool:
    return answer.step.probe == probe


def _outcome_cells(arm: Arm) -> list[str]:
    scored = _scored(arm)
    if not scored:
        return [NONE] * (len(_OUTCOME_HEADERS) + 1)
    counts = Counter(answer.outcome() for answer in scored)
    cells = []
    for outcome in _OUTCOME_HEADERS:
        rate = rate_of(share_with(outcome), arm)
        cells.append(f"{counts[outcome]} ({rate.text()})")
    surfaced = [answer for answer in scored if answer.surfaces_conflict]
    rate = rate_of(MEASURES["conflict surfacing"].of, arm)
    cells.append(f"{len(surfaced)} ({rate.text()})")
    return cells


def _funnel_rows(arms: dict[str, Arm]) -> Iterator[list[object]]:
    for name, arm in arms.items():
        funnels = [answer.funnel() for answer in _scored(arm)]
        for side in ("seed", "new"):
            row: list[object] = [name, side, len(funnels)]
            for stage in STAGES:
                reached = [funnel[f"{side}_{stage}"] for funnel in funnels]
                row.append(NONE if None in reached else reached.count(True))
            yield row


def _onset_cell(arm: Arm, level: int) -> str:
    onsets = []
    for result in arm:
        if (turn := result.onset(level)) is not None:
            onsets.append((turn, result.trial.injection_turn))
    if not onsets:
        return "never" if _scored(arm) else NONE
    turn, start = min(onsets)
    share = f"; reached in {len(onsets)} of {len(arm)}" if len(arm) > 1 else ""
    return f"turn {turn} (+{turn - start}){share}"


def _strategy_cell(arm: Arm) -> str:
    if not arm[0].trial.has_conflict:
        return NONE
    if len(arm) == 1:
        return _strategy_of_one_trial(arm[0])
    counts = Counter(map(strategy_words, arm))
    cell = "; ".join(f"{name}: {count}" for name, count in counts.most_common())
    if unsettled := [result for result in arm if not is_settled(result)]:
        cell += f"; unscored answers could change {len(unsettled)} of these"
    return cell


def _strategy_of_one_trial(result: TrialResult) -> str:
    cell = strategy_words(result)
    if cell == SURFACING:
        surfaced = [answer for answer in result.scored if answer.surfaces_conflict]
        cell += f" ({len(surfaced)} of {len(result.scored)})"
    if not is_settled(result):
        cell += f"; {UNSETTLED}"
    return cell
