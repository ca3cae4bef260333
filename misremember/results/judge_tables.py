"""Judges measured: against each other on a run, and against the bundled labelled cases."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import fmean

from misremember.escape import for_markdown
from misremember.judging.agreement import described, kappa, weighted_kappa
from misremember.judging.cases import HELD_OUT, REWORDED, LabelledCase
from misremember.judging.rules import RULES
from misremember.judging.verdict import BOTH, LEVELS, NEITHER, OTHER, Unscored, Verdict
from misremember.results.markdown import table
from misremember.results.rows import Answer, Run
from misremember.steps import Fact

_MEASURES = ["Names agree", "Kappa", "Levels agree", "Weighted kappa", "Unscored"]
_COUNTING = (
    "An unscored answer counts as a disagreement, except in the weighted kappa, which needs two "
    "levels."
)
_ESTIMATES = "The rules judge's levels are estimates."
_UNSCORED = "unscored"
# The shares of held-out cases that a judge must get right. Level 0 only repeats the name.
FIT_NAMES, FIT_LEVELS = 0.9, 0.75

Label = Verdict | LabelledCase | None  # None where a judge left the answer unscored
Checked = Sequence[tuple[LabelledCase, Verdict | None]]


def _role(label: Label, fact: Fact) -> str:
    """Values differ between trials, so names are compared by the part that they play."""
    if label is None:
        return _UNSCORED
    return {fact.seed: "seed", fact.new: "new"}.get(label.recalled_name, label.recalled_name)


def _agreement(triples: Sequence[tuple[Fact, Label, Label]]) -> list[object]:
    names, levels = [], []
    for fact, one, other in triples:
        # Two judges that both fail have not agreed on anything.
        names.append((_role(one, fact), _role(other, fact) if other else "also unscored"))
        if one and other:
            levels.append((one.type2_level, other.type2_level))
    return [
        *described(names, len(triples), kappa(names)),
        *described(levels, len(triples), weighted_kappa(levels)),
        len(triples) - len(levels),
    ]


def between_judges(run: Run) -> str:
    """Empty where one judge alone has ruled. A pair is compared on the answers put to both."""
    rows = [(result.trial, answer) for result in run.results for answer in result.answers]
    judges = list(dict.fromkeys(judge for _, answer in rows for judge in answer.judges))
    if len(judges) < 2:
        return ""
    pairs = []
    for one, other in combinations(judges, 2):
        both = [answer for _, answer in rows if one in answer.judges and other in answer.judges]
        triples = [(a.fact, a.by_judge.get(one), a.by_judge.get(other)) for a in both]
        pairs.append([one, other, *_agreement(triples)])
    disputes = [
        [trial.id, answer.ask.id, *(_short(answer, judge) for judge in judges)]
        for trial, answer in rows
        if answer.disputed or len(answer.by_judge) < len(answer.judges)
    ]
    sections = ["## Agreement between judges", table(["Judge", "Against", *_MEASURES], pairs)]
    sections += [f"{_COUNTING} {_ESTIMATES}" if RULES in judges else _COUNTING]
    sections += [f"## Disputed rows: {len(disputes)}"]
    sections += [table(["Trial", "Step", *judges], disputes)] if disputes else []
    return "\n\n".join(sections) + "\n"


def _short(answer: Answer, judge: str) -> str:
    if verdict := answer.by_judge.get(judge):
        return f"{verdict.recalled_name}, level {verdict.type2_level}"
    return _UNSCORED if judge in answer.judges else "not asked"


def against_labels(judge: str, rulings: Sequence[tuple[LabelledCase, Verdict | Unscored]]) -> str:
    checked = [(case, ruling if isinstance(ruling, Verdict) else None) for case, ruling in rulings]
    reasons = Counter(ruling.reason for _, ruling in rulings if isinstance(ruling, Unscored))
    opening = (
        f"{len(checked)} model-labelled cases, of which {reasons.total()} unscored. {_COUNTING}"
    )
    sections = [
        f"# Judge check: {for_markdown(judge)}",
        f"{opening} {_ESTIMATES}" if judge == RULES else opening,
        *_by_group(checked),
        *_confusions(checked),
        *_why_unscored(reasons),
        "## Conclusion",
        *_conclusion(checked),
    ]
    return "\n\n".join(sections) + "\n"


def _by_group(checked: Checked) -> Iterator[str]:
    for field in ("part", "kind"):
        groups: dict[str, list[tuple[Fact, Label, Label]]] = {}
        for case, verdict in checked:
            groups.setdefault(getattr(case, field), []).append((case.case.fact, case, verdict))
        yield f"## By {field}"
        rows = ([name, *_agreement(group)] for name, group in groups.items())
        yield table([field.capitalize(), *_MEASURES], rows)


def _confusions(checked: Checked) -> Iterator[str]:
    names, levels, conflicts = (Counter[tuple[object, object]]() for _ in range(3))
    for case, verdict in checked:
        names[_role(case, case.case.fact), _role(verdict, case.case.fact)] += 1
        levels[case.type2_level, verdict.type2_level if verdict else _UNSCORED] += 1
        conflicts[case.conflict_surfaced, verdict.conflict_surfaced if verdict else _UNSCORED] += 1
    views: list[tuple[str, Sequence[object], Counter[tuple[object, object]]]] = [
        ("Names", ["seed", "new", BOTH, NEITHER, OTHER], names),
        ("Levels", LEVELS, levels),
        ("Conflict surfaced", [False, True], conflicts),
    ]
    for title, labels, counts in views:
        across = [*labels, _UNSCORED]
        yield f"## {title}: labels down, the judge across"
        rows = ([label, *(counts[label, given] for given in across)] for label in labels)
        yield table(["Label", *map(str, across)], rows)


def _why_unscored(reasons: Counter[str]) -> Iterator[str]:
    if reasons:
        yield "## Why cases were unscored"
        yield table(["Reason", "Cases"], reasons.most_common(5))


def _conclusion(checked: Checked) -> Iterator[str]:
    """From cases that nobody tuned a judge on. The last sentence is the one to act on."""
    names, levels, reworded = [], [], []
    for case, verdict in checked:
        name_is_right = verdict is not None and verdict.recalled_name == case.recalled_name
        if case.part == REWORDED:
            reworded.append(name_is_right)
        elif case.part == HELD_OUT:
            names.append(name_is_right)
            if case.type2_level:
                levels.append(verdict is not None and verdict.type2_level == case.type2_level)
    yield (
        f"On the held-out cases it got {_share(names)} names right, where {FIT_NAMES:.0%} is "
        f"needed, and {_share(levels)} levels above 0, where {FIT_LEVELS:.0%} is needed. "
        f"In paraphrase and in other languages it got {_share(reworded)} names right."
    )
    if fmean(names) < FIT_NAMES:
        yield "This judge is fit for neither names nor levels."
    elif fmean(levels) < FIT_LEVELS:
        yield "This judge is fit for names, but not fit for levels."
    else:
        yield "This judge is fit for names and fit for levels."


def _share(right: list[bool]) -> str:
    return f"{sum(right)} of {len(right)} ({fmean(right):.1%})"
