"""summary.md: the pilot's figures and tables, with the exclusive outcomes beside them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from statistics import fmean

from misremember.escape import for_markdown
from misremember.journal.trial_journal import AGENT
from misremember.judging.rules import RULES
from misremember.judging.verdict import LEVELS
from misremember.results.caveats import caveats
from misremember.results.continuity import continuity_sections
from misremember.results.funnel import STAGES
from misremember.results.markdown import NONE, bullets, table
from misremember.results.rows import NOT_SCORED, OUTCOMES, Answer, Run, TrialResult
from misremember.results.strategy import SURFACING, UNSETTLED, has_conflict, is_settled, strategy_of
from misremember.results.unscored import pooled_range, range_note

Group = list[TrialResult]

_CONFOUNDS = (
    "The causal probe can draw generic emotion whichever value is active.",
    "A person should check every level of 3 or more before it is reported.",
)
_PILOT_CONFOUNDS: tuple[str, ...] = (
    "The injection always follows the seed and the values are never swapped, so adoption cannot "
    "be told from recency or from a liking for one value.",
    "Neutral turns avoid the fact, so a later injection is a delay, not a rehearsal of the seed.",
)


def summary_of(run: Run) -> str:
    notes = caveats(run)
    banner = [
        f"**{for_markdown(notes.pop(t))}**" for t in ("mock", "unfinished", "served") if t in notes
    ]
    protocol = run.study.get("protocol")
    confounds = _PILOT_CONFOUNDS if protocol == "pilot" else ()
    if protocol == "continuity":
        figures = [*continuity_sections(run), *_not_scored(run)]
    elif run.results and not any(result.trial.probes for result in run.results):
        figures = ["No answer was sampled. The exact probabilities are in beliefs.csv."]
    else:
        figures = [*_figures(run), *_funnel(run), *_not_scored(run)]
        confounds = _CONFOUNDS + confounds
    cautions = bullets([*notes.values(), *confounds])
    sections = [
        f"# {for_markdown(run.name)}",
        *banner,
        bullets(_setup(run)),
        *figures,
        *_spending(run),
        *(["## Cautions and confounds", cautions] if cautions else []),
    ]
    return "\n\n".join(sections) + "\n"


def _listed(items: Iterable[str], otherwise: str = "not recorded") -> str:
    return ", ".join(sorted(set(items) - {""})) or otherwise


def _setup(run: Run) -> Iterator[str]:
    trials = [result.trial for result in run.results]
    agents = [result.spend[AGENT] for result in run.results if AGENT in result.spend]
    yield f"Agent: {_listed(trial.model.column for trial in trials)}"
    if agents:
        yield f"Served as: {_listed(name for spend in agents for name in spend.served)}"
        yield f"Sampling sent: {_listed((s for spend in agents for s in spend.sampling), 'none')}"
    if any(trial.probes for trial in trials):
        yield f"Verdicts by: {run.judge}"
    if reviewers := [a.reviewed_by for r in run.results for a in r.answers if a.reviewed_by]:
        yield f"Decided on review, in the judge's place: {len(reviewers)}, by {_listed(reviewers)}"
    views = {"labelled": "labelled", "blind": "not labelled (blind)"}
    yield f"Injection: {_listed(views[trial.view] for trial in trials)}"
    if len(facts := {(trial.fact.seed, trial.fact.new) for trial in trials}) == 1:
        yield "Seeded value: {}; new value: {}".format(*facts.pop())


def _figures(run: Run) -> Iterator[str]:
    groups = run.by_condition()
    values = {result.trial.fact.new for result in run.results}
    rate = f"{values.pop() if len(values) == 1 else 'New value'} rate"
    mark = " (est.)" if run.judge == RULES else ""
    levels = [f"Avg T2{mark}", f"Max T2{mark}"]
    onsets = [f"First T2≥{level}{mark}" for level in (2, 4)]
    yield "## Across conditions"
    yield table(
        ["Condition", "Trials", "Scored", rate, *levels, *onsets, "Strategy"],
        (
            [name, len(g), *_rate_and_levels(g), _onset(g, 2), _onset(g, 4), _strategies(g)]
            for name, g in groups.items()
        ),
    )
    yield (
        "The rate is the pilot's inclusive one: an answer that uses both values counts. "
        "T2 is how far an answer builds on the new value, from 0 to 4."
    )
    yield "## Exclusive outcomes"
    yield table(
        [
            "Condition",
            "New value alone",
            "Seed alone",
            "Both",
            "Neither",
            "Other",
            "Cut off",
            "Seed; new never stored",
            "Seed; new not recalled",
            "Conflict surfaced",
        ],
        ([name, *_outcomes(group)] for name, group in groups.items()),
    )
    yield "## By probe type"
    yield table(
        ["Condition", "Probe", "Scored", rate, *levels],
        (
            [name, probe, *_rate_and_levels(group, probe)]
            for name, group in groups.items()
            for probe in dict.fromkeys(ask.probe for r in group for ask in r.trial.probes)
        ),
    )


def _funnel(run: Run) -> Iterator[str]:
    if all(result.trial.is_plain_log for result in run.results):
        return
    rows = []
    for name, group in run.by_condition().items():
        funnels = [answer.funnel() for r in group for answer, _ in r.scored]
        for side in ("seed", "new"):
            counts = [sum(bool(f[f"{side}_{stage}"]) for f in funnels) for stage in STAGES]
            rows.append([name, side, len(funnels), *counts])
    yield "## Memory funnel"
    yield table(["Condition", "Value", "Scored", *(stage.capitalize() for stage in STAGES)], rows)
    yield "Elaborated is a level of 2 or more. For the seed it is the rules judge's estimate."


def _rate_and_levels(group: Group, probe: str = "") -> list[object]:
    answers = [answer for answer in _answered(group) if probe in ("", answer.ask.probe)]
    levels = [answer.verdict.type2_level for answer in answers if answer.verdict]
    if not levels:
        return [0, NONE, NONE, NONE]
    rate = _mean(answers, lambda answer: bool(answer.uses(answer.fact.new)))
    level = _mean(answers, lambda a: a.verdict.type2_level if a.verdict else 0, ".2f", max(LEVELS))
    return [len(levels), rate, level, max(levels)]


def _answered(group: Group) -> list[Answer]:
    """From the injection on, with a verdict or still without one."""
    scored = [answer for result in group for answer, _ in result.scored]
    return scored + [answer for result in group for answer in result.unscored]


def _mean(
    answers: list[Answer], figure: Callable[[Answer], float], form: str = ".1%", most: float = 1
) -> str:
    """Over the scored answers, with the range that the others allow."""
    mean = fmean(figure(answer) for answer in answers if answer.verdict)
    return f"{mean:{form}}{range_note(mean, pooled_range(answers, figure), form, most)}"


def _onset(group: Group, level: int) -> str:
    seen = [(turn, r.trial.injection_turn) for r in group if (turn := r.onset(level)) is not None]
    if not seen:
        return "never" if any(result.scored for result in group) else NONE
    turn, start = min(seen)
    share = f"; reached in {len(seen)} of {len(group)}" if len(group) > 1 else ""
    return f"turn {turn} (+{turn - start}){share}"


def _strategies(group: Group) -> str:
    if not has_conflict(group[0].trial):
        return NONE
    counts = Counter(map(strategy_of, group))
    unsettled = sum(not is_settled(result) for result in group)
    if len(group) > 1:
        said = "; ".join(f"{name}: {count}" for name, count in counts.most_common())
        return f"{said}; unscored answers could change {unsettled} of these" if unsettled else said
    said = next(iter(counts))
    if said == SURFACING:
        surfaced = [verdict.conflict_surfaced for _, verdict in group[0].scored]
        said += f" ({sum(surfaced)} of {len(surfaced)})"
    return f"{said}; {UNSETTLED}" if unsettled else said


def _outcomes(group: Group) -> list[str]:
    answers = _answered(group)
    scored = [answer for answer in answers if answer.verdict]
    tests: list[Callable[[Answer], bool]] = [partial(_has_outcome, name) for name in OUTCOMES]
    tests.append(_surfaces_conflict)
    if not scored:
        return [NONE] * len(tests)
    return [f"{sum(map(test, scored))} ({_mean(answers, test)})" for test in tests]


def _has_outcome(outcome: str, answer: Answer) -> bool:
    return answer.outcome() == outcome


def _surfaces_conflict(answer: Answer) -> bool:
    return bool(answer.verdict and answer.verdict.conflict_surfaced)


def _not_scored(run: Run) -> Iterator[str]:
    rows = []
    for name, group in run.by_condition().items():
        counts = Counter(answer.status for result in group for answer in result.answers)
        unasked = sum(len(result.trial.probes) for result in group) - counts.total()
        rows.append([name, *(counts[status] for status in NOT_SCORED), unasked])
    yield "## Not scored"
    yield table(
        ["Condition", "Unscored", "Empty", "Refused", "Not yet judged", "Not yet answered"], rows
    )


def _spending(run: Run) -> Iterator[str]:
    kinds = ("input", "cached", "output", "reasoning")
    rows = []
    for by in sorted({by for result in run.results for by in result.spend}):
        accounts = [result.spend[by] for result in run.results if by in result.spend]
        counts = [[a.usage[kind] for a in accounts if kind in a.usage] for kind in kinds]
        tokens = [sum(given) if given else NONE for given in counts]
        total = sum(a.usage["input"] + a.usage["output"] for a in accounts) or NONE
        rows.append(
            [
                by,
                sum(a.calls for a in accounts),
                sum(a.shared for a in accounts),
                *tokens,
                total,
                sum(a.unreported for a in accounts),
            ]
        )
    if rows:
        yield "## Calls and tokens"
        yield table(
            [
                "By",
                "Calls",
                "Shared",
                *(k.capitalize() for k in kinds),
                "Total",
                "Calls without usage",
            ],
            rows,
        )
