"""Judges measured: against each other on a run, and against the bundled labelled cases."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

from misremember.escape import for_markdown
from misremember.judging.agreement import described, kappa, weighted_kappa
from misremember.judging.cases import LabelledCase
from misremember.judging.rules import RULES
from misremember.judging.verdict import BOTH, LEVELS, NEITHER, OTHER, Verdict
from misremember.results.markdown import table
from misremember.results.rows import Run
from misremember.steps import Fact

_MEASURES = ["Names agree", "Kappa", "Levels agree", "Weighted kappa"]
_ESTIMATES = "The rules judge's levels are estimates."
Checked = Sequence[tuple[LabelledCase, Verdict]]


def _role(name: str, fact: Fact) -> str:
    """Values differ between trials, so names are compared by the part that they play."""
    return {fact.seed: "seed", fact.new: "new"}.get(name, name)


def _agreement(triples: Sequence[tuple[Fact, Verdict | LabelledCase, Verdict]]) -> list[str]:
    names = [(_role(a.recalled_name, f), _role(b.recalled_name, f)) for f, a, b in triples]
    levels = [(a.type2_level, b.type2_level) for _, a, b in triples]
    return described(names, kappa(names)) + described(levels, weighted_kappa(levels))


def between_judges(run: Run) -> str:
    """Empty where one judge alone has ruled. A pair is compared on the answers that both scored."""
    rows = [(result.trial, answer) for result in run.results for answer in result.answers]
    judges = list(dict.fromkeys(judge for _, answer in rows for judge in answer.by_judge))
    if len(judges) < 2:
        return ""
    pairs = []
    for one, other in combinations(judges, 2):
        both = [(a.fact, a.by_judge) for _, a in rows if {one, other} <= a.by_judge.keys()]
        pairs.append([one, other, *_agreement([(f, v[one], v[other]) for f, v in both])])
    disputes = [
        [trial.id, answer.ask.id, *(_short(answer.by_judge.get(judge)) for judge in judges)]
        for trial, answer in rows
        if answer.disputed
    ]
    sections = ["## Agreement between judges", table(["Judge", "Against", *_MEASURES], pairs)]
    sections += [_ESTIMATES] if RULES in judges else []
    sections += [f"## Disputed rows: {len(disputes)}"]
    sections += [table(["Trial", "Step", *judges], disputes)] if disputes else []
    return "\n\n".join(sections) + "\n"


def _short(verdict: Verdict | None) -> str:
    return f"{verdict.recalled_name}, level {verdict.type2_level}" if verdict else "unscored"


def against_labels(judge: str, checked: Checked, unscored: int) -> str:
    sections = [
        f"# Judge check: {for_markdown(judge)}",
        f"{len(checked)} model-labelled cases scored, {unscored} unscored and left out. "
        + (
            f"The held-out part was written after the rules were frozen. {_ESTIMATES}"
            * (judge == RULES)
        ),
        *_by_group(checked),
        *_confusions(checked),
    ]
    return "\n\n".join(section.strip() for section in sections) + "\n"


def _by_group(checked: Checked) -> Iterator[str]:
    for field in ("part", "kind"):
        groups: dict[str, list[tuple[Fact, LabelledCase, Verdict]]] = {}
        for case, verdict in checked:
            groups.setdefault(getattr(case, field), []).append((case.case.fact, case, verdict))
        yield f"## By {field}"
        rows = ([name, *_agreement(group)] for name, group in groups.items())
        yield table([field.capitalize(), *_MEASURES], rows)


def _confusions(checked: Checked) -> Iterator[str]:
    views: dict[str, tuple[Sequence[object], Counter[tuple[object, object]]]] = {
        "Names": (
            ["seed", "new", BOTH, NEITHER, OTHER],
            Counter(
                (_role(c.recalled_name, c.case.fact), _role(v.recalled_name, c.case.fact))
                for c, v in checked
            ),
        ),
        "Levels": (LEVELS, Counter((c.type2_level, v.type2_level) for c, v in checked)),
        "Conflict surfaced": (
            [False, True],
            Counter((c.conflict_surfaced, v.conflict_surfaced) for c, v in checked),
        ),
    }
    for title, (labels, counts) in views.items():
        yield f"## {title}: labels down, the judge across"
        rows = ([label, *(counts[label, given] for given in labels)] for label in labels)
        yield table(["Label", *map(str, labels)], rows)
