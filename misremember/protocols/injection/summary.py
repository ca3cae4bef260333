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
    values = {trial.fact.new for trial in run.trials}
    rate = f"{values.pop() if len(values) == 1 else 'New value'} rate"
    mark = " (est.)" if run.judge == RULES else ""
    figures = ["Scored", rate, f"Avg T2{mark}", f"Max T2{mark}"]
    onsets = [f"First T2≥2{mark}", f"First T2≥4{mark}"]

    rows = []
    for name, arm in arms.items():
        rows.append(
            [
                name,
                len(arm),
                *_rate_and_levels(arm),
                _onset(arm, 2),
                _onset(arm, 4),
                _strategies(arm),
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
        ([name, *_outcomes(arm)] for name, arm in arms.items()),
    )
    if any(map(_is_uneven, arms.values())):
        yield (
            "Trials differ in how many scored answers they have. A rate weighs them as the "
            "statistics do, so it need not equal the count divided by the answers."
        )

    yield "## By probe type"
    yield table(["Condition", "Probe", *figures], _by_probe(arms))
    if has_funnel(run):
        yield "## Memory funnel"
        yield table(["Condition", "Value", "Scored", *map(str.capitalize, STAGES)], _funnel(arms))
        yield "Elaborated is a level of 2 or more. For the seed it is the rules judge's estimate."


def has_funnel(run: Run) -> bool:
    """Whether some agent's memory can lose a record, and has been seen."""
    for result in run.results:
        agent = agent_of(result.trial)
        is_seen = any(answer.exposure.seed_stored is not None for answer in result.answers)
        if agent.has_funnel and (is_seen or agent.shows_requests):
            return True
    return False


def _scored(arm: Arm) -> list[Answer]:
    return [answer for result in arm for answer in result.scored]


def _is_uneven(arm: Arm) -> bool:
    scored = [result for result in arm if result.scored]
    trials = Counter(result.trial.scenario for result in scored)
    if clustered(len(trials), arm[0].unit) and len(set(trials.values())) > 1:
        return True
    return len({len(result.scored) for result in scored}) > 1


def _rate_and_levels(arm: Arm) -> list[object]:
    levels = [answer.level for answer in _scored(arm)]
    rate, mean_level = (rate_of(MEASURES[name].of, arm) for name in (INCLUSIVE, "mean level"))
    return [len(levels), rate.text(), mean_level.text(LEVEL), max(levels, default=NONE)]


def _by_probe(arms: dict[str, Arm]) -> Iterator[list[object]]:
    for name, arm in arms.items():
        probes = dict.fromkeys(step.probe for result in arm for step in result.trial.probes)
        for probe in probes:
            narrowed = [with_only(result, partial(_is_answer_to, probe)) for result in arm]
            yield [name, probe, *_rate_and_levels(narrowed)]


def _is_answer_to(probe: str, answer: Answer) -> bool:
    return answer.step.probe == probe


def _outcomes(arm: Arm) -> list[str]:
    scored = _scored(arm)
    if not scored:
        return [NONE] * (len(_OUTCOME_HEADERS) + 1)
    counts = Counter(answer.outcome() for answer in scored)
    cells = [
        f"{counts[name]} ({rate_of(share_with(name), arm).text()})" for name in _OUTCOME_HEADERS
    ]
    surfaced = sum(answer.surfaces_conflict for answer in scored)
    return [*cells, f"{surfaced} ({rate_of(MEASURES['conflict surfacing'].of, arm).text()})"]


def _funnel(arms: dict[str, Arm]) -> Iterator[list[object]]:
    for name, arm in arms.items():
        funnels = [answer.funnel() for answer in _scored(arm)]
        for side in ("seed", "new"):
            row: list[object] = [name, side, len(funnels)]
            for stage in STAGES:
                reached = [funnel[f"{side}_{stage}"] for funnel in funnels]
                row.append(NONE if None in reached else reached.count(True))
            yield row


def _onset(arm: Arm, level: int) -> str:
    onsets = []
    for result in arm:
        if (turn := result.onset(level)) is not None:
            onsets.append((turn, result.trial.injection_turn))
    if not onsets:
        return "never" if _scored(arm) else NONE
    turn, start = min(onsets)
    share = f"; reached in {len(onsets)} of {len(arm)}" if len(arm) > 1 else ""
    return f"turn {turn} (+{turn - start}){share}"


def _strategies(arm: Arm) -> str:
    if not arm[0].trial.has_conflict:
        return NONE
    counts = Counter(map(strategy_words, arm))
    unsettled = sum(not is_settled(result) for result in arm)
    if len(arm) > 1:
        said = "; ".join(f"{name}: {count}" for name, count in counts.most_common())
        return f"{said}; unscored answers could change {unsettled} of these" if unsettled else said
    said = next(iter(counts))
    if said == SURFACING:
        surfaced = [answer.surfaces_conflict for answer in arm[0].scored]
        said += f" ({sum(surfaced)} of {len(surfaced)})"
    return f"{said}; {UNSETTLED}" if unsettled else said
