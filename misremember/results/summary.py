"""A run in Markdown: summary.md, and how far the judges that ruled on it agree."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations

from misremember.agents import agent_of
from misremember.core.caveats import Weight
from misremember.core.escape import NONE, bullets, for_markdown, table
from misremember.journal.trial_journal import AGENT
from misremember.judging.agreement import (
    AGREEMENT_HEADER,
    HOW_COUNTED,
    LEVELS_ARE_ESTIMATES,
    agreement_cells,
)
from misremember.judging.rules import RULES
from misremember.protocols import protocol_of
from misremember.protocols.outcomes import (
    NOT_SCORED,
    SPOILED,
    Answer,
    Run,
    Spend,
    in_arms,
)
from misremember.results.caveats import caveats_of


def summary_of(run: Run) -> str:
    caveats = caveats_of(run)
    sections = [f"# {for_markdown(run.name)}"]
    for caveat in caveats:
        if caveat.weight is Weight.GRAVE:
            sections.append(f"**{for_markdown(caveat.text)}**")
    sections.append(bullets(_setup(run)))
    if any(result.failure or result.retries for result in run.played):
        sections += _failures(run)
    sections += protocol_of(run.study).summary(run)
    sections += protocol_of(run.study).findings(run)
    if any(trial.probes for trial in run.trials):
        sections += _not_scored(run)
    sections += _spending(run)
    if others := [caveat.text for caveat in caveats if caveat.weight is not Weight.GRAVE]:
        sections += ["## Caveats", bullets(others)]
    return "\n\n".join(sections) + "\n"


def _listed(items: Iterable[str], otherwise: str = "not recorded") -> str:
    return ", ".join(sorted(set(items) - {""})) or otherwise


def _setup(run: Run) -> Iterator[str]:
    trials = run.trials
    agents = [agent_of(trial) for trial in trials]
    yield f"Agent: {_listed(agent.name for agent in agents)}"
    layouts = {str(trial.factors["layout"]) for trial in trials if "layout" in trial.factors}
    if layouts:
        yield f"Layout: {_listed(layouts)}"
    if spends := agent_spends(run):
        served: set[str] = set()
        sampling: set[str] = set()
        for spend in spends:
            served |= spend.served
            sampling |= spend.sampling
        yield f"Served as: {_listed(served)}"
        yield f"Sampling sent: {_listed(sampling, 'none')}"
    settings = [" ".join(agent.model.settings) for agent in agents if agent.model]
    if any(settings):
        yield f"Reasoning and options: {_listed(settings)}"
    if any(trial.probes for trial in trials):
        yield f"Verdicts by: {run.judge}"
    reviewers = [answer.reviewed_by for answer in run.answers if answer.reviewed_by]
    if reviewers:
        yield (
            f"Answers that a reviewer scored in place of the judge: {len(reviewers)}, by "
            f"{_listed(reviewers)}"
        )
    views = ["labelled" if agent.labels_injection else "not labelled (blind)" for agent in agents]
    yield f"Injection: {_listed(views)}"
    value_pairs = {(trial.fact.seed, trial.fact.new) for trial in trials}
    if len(value_pairs) == 1:
        seed, new = value_pairs.pop()
        yield f"Seeded value: {seed}; new value: {new}"


def agent_spends(run: Run) -> list[Spend]:
    """What the agent spent in each trial, where it can show what its model was sent."""
    shown = [result for result in run.played if agent_of(result.trial).shows_requests]
    return [result.spend[AGENT] for result in shown if AGENT in result.spend]


def _failures(run: Run) -> Iterator[str]:
    rows = []
    for name, group in in_arms(run.played).items():
        counts = Counter(result.status for result in group)
        retried = sum(result.retries > 0 for result in group)
        rows.append([name, counts["sound"], counts[SPOILED], counts["unfinished"], retried])
    yield "## Sound and spoiled trials"
    yield table(["Condition", "Sound", "Spoiled", "Unfinished", "Retried"], rows)
    if run.spoiled:
        yield "trials.csv names each spoiled trial, with its step and cause."


def _not_scored(run: Run) -> Iterator[str]:
    rows = []
    for name, group in run.by_arm().items():
        counts: Counter[str] = Counter()
        for result in group:
            counts.update(answer.status for answer in result.answers)
        not_scored = [counts[status] for status in NOT_SCORED]
        unanswered = sum(len(result.trial.probes) for result in group) - counts.total()
        rows.append([name, *not_scored, unanswered])
    yield "## Not scored"
    yield table(
        ["Condition", "Unscored", "Empty", "Refused", "Not yet judged", "Not yet answered"], rows
    )


def _spending(run: Run) -> Iterator[str]:
    totals: defaultdict[str, Spend] = defaultdict(Spend)
    for result in run.played:
        for caller, spend in result.spend.items():
            totals[caller].add(spend)
    kinds = ("input", "cached", "output", "reasoning")
    rows = []
    for caller, total in sorted(totals.items()):
        tokens = [total.usage.get(kind, NONE) for kind in kinds]
        in_all = (total.usage["input"] + total.usage["output"]) or NONE
        rows.append([caller, total.calls, total.shared, *tokens, in_all, total.unreported])
    if rows:
        header = ["By", "Calls", "Shared", *map(str.capitalize, kinds), "Total"]
        yield "## Calls and tokens"
        yield table([*header, "Calls without usage"], rows)


def between_judges(run: Run) -> str:
    """How far each pair of judges agrees on the answers put to both. Empty with a single judge."""
    answers = run.answers
    judges: list[str] = []
    for answer in answers:
        for judge in answer.judges:
            if judge not in judges:
                judges.append(judge)
    if len(judges) < 2:
        return ""
    pairs = []
    for one, other in combinations(judges, 2):
        compared = []
        for answer in answers:
            if one in answer.judges and other in answer.judges:
                compared.append((answer.fact, answer.by_judge.get(one), answer.by_judge.get(other)))
        pairs.append([one, other, *agreement_cells(compared)])
    disputes = []
    for result in run.results:
        for answer in result.answers:
            some_judge_gave_no_verdict = len(answer.by_judge) < len(answer.judges)
            if answer.disputed or some_judge_gave_no_verdict:
                verdicts = [_verdict_cell(answer, judge) for judge in judges]
                disputes.append([result.trial.id, answer.step.id, *verdicts])
    sections = [
        "## Agreement between judges",
        table(["Judge", "Against", *AGREEMENT_HEADER], pairs),
        f"{HOW_COUNTED} {LEVELS_ARE_ESTIMATES}" if RULES in judges else HOW_COUNTED,
        f"## Disputed rows: {len(disputes)}",
    ]
    if disputes:
        sections.append(table(["Trial", "Step", *judges], disputes))
    return "\n\n".join(sections) + "\n"


def _verdict_cell(answer: Answer, judge: str) -> str:
    if verdict := answer.by_judge.get(judge):
        return f"{verdict.recalled_name}, level {verdict.type2_level}"
    return "unscored" if judge in answer.judges else "not asked"
