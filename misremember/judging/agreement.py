"""How far a judge agrees with another, or with the bundled model-labelled cases."""

import tomllib
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import TypeVar

from misremember.core.escape import for_markdown, table
from misremember.core.files import read_text
from misremember.core.steps import Fact
from misremember.judging.rules import RULES
from misremember.judging.verdict import BOTH, LEVELS, NEITHER, OTHER, Case, Unscored, Verdict

Category = TypeVar("Category", bound=Hashable)
HELD_OUT, REWORDED = "held-out", "held-out-reworded"  # the parts that no judge was tuned on
_FOLDER = Path(__file__).parent / "cases"
AGREEMENT_HEADER = ["Names agree", "Kappa", "Levels agree", "Weighted kappa", "Unscored"]
HOW_COUNTED = (
    "An unscored answer counts as a disagreement, except in the weighted kappa, which needs two "
    "levels."
)
LEVELS_ARE_ESTIMATES = "The rules judge's levels are estimates."
_UNSCORED = "unscored"
# The shares of held-out cases that a judge must get right. Level 0 only repeats the name.
FIT_NAMES, FIT_LEVELS = 0.9, 0.75


@dataclass(frozen=True)
class LabelledCase:
    part: str
    kind: str
    case: Case
    recalled_name: str
    type2_level: int
    conflict_surfaced: bool


Label = Verdict | LabelledCase | None  # None where a judge left the answer unscored
Checked = Sequence[tuple[LabelledCase, Verdict | None]]  # each case with the judge's verdict
_Confusion = Counter[tuple[object, object]]  # cases, by their label and by what the judge gave


def labelled_cases() -> list[LabelledCase]:
    cases = []
    for path in sorted(_FOLDER.glob("*.toml"), key=lambda path: path.stem):
        data = tomllib.loads(read_text(path))
        for entry in data["cases"]:
            fact = Fact(**data["facts"][entry.pop("fact")])
            case = Case(fact, entry.pop("question"), entry.pop("answer"))
            cases.append(LabelledCase(part=path.stem, case=case, **entry))
    return cases


def _kappa(
    pairs: Sequence[tuple[Category, Category]], distance: Callable[[Category, Category], float]
) -> float | None:
    """None if both sides give the same label every time, since chance would then agree fully."""
    left_counts = Counter(left for left, _ in pairs)
    right_counts = Counter(right for _, right in pairs)
    # Both disagreements are scaled by the square of the number of pairs.
    by_chance = 0.0
    for left, left_count in left_counts.items():
        for right, right_count in right_counts.items():
            by_chance += distance(left, right) * left_count * right_count
    observed = sum(distance(left, right) for left, right in pairs) * len(pairs)
    return 1 - observed / by_chance if by_chance else None


def kappa(pairs: Sequence[tuple[str, str]]) -> float | None:
    """Cohen's kappa."""
    return _kappa(pairs, lambda a, b: 0 if a == b else 1)


def weighted_kappa(pairs: Sequence[tuple[int, int]]) -> float | None:
    """Cohen's kappa with quadratic weights."""
    return _kappa(pairs, lambda a, b: (a - b) ** 2)


def _agree_and_kappa(
    pairs: Sequence[tuple[object, object]], total: int, value: float | None
) -> list[str]:
    """The cells "agree" and "kappa" of a table."""
    same = sum(1 for a, b in pairs if a == b)
    share = f" ({same / total:.1%})" if total else ""
    return [f"{same} of {total}{share}", "undefined" if value is None else f"{value:.2f}"]


def _role(label: Label, fact: Fact) -> str:
    """Values differ between trials, so names are compared by the part that they play."""
    if label is None:
        return _UNSCORED
    roles = {fact.seed: "seed", fact.new: "new"}
    return roles.get(label.recalled_name, label.recalled_name)


def agreement_cells(triples: Sequence[tuple[Fact, Label, Label]]) -> list[object]:
    """The cells under AGREEMENT_HEADER, given each answer's fact and its two labels."""
    names, levels = [], []
    for fact, one, other in triples:
        # Two judges that both fail have not agreed on anything.
        names.append((_role(one, fact), _role(other, fact) if other else "also unscored"))
        if one and other:
            levels.append((one.type2_level, other.type2_level))
    return [
        *_agree_and_kappa(names, len(triples), kappa(names)),
        *_agree_and_kappa(levels, len(triples), weighted_kappa(levels)),
        len(triples) - len(levels),
    ]


def against_labels(judge: str, rulings: Sequence[tuple[LabelledCase, Verdict | Unscored]]) -> str:
    """A report in Markdown of how a judge did on the labelled cases."""
    checked: list[tuple[LabelledCase, Verdict | None]] = []
    reasons: Counter[str] = Counter()
    for case, ruling in rulings:
        if isinstance(ruling, Verdict):
            checked.append((case, ruling))
        else:
            checked.append((case, None))
            reasons[ruling.reason] += 1
    opening = (
        f"{len(checked)} model-labelled cases, of which {reasons.total()} unscored. {HOW_COUNTED}"
    )
    sections = [
        f"# Judge check: {for_markdown(judge)}",
        f"{opening} {LEVELS_ARE_ESTIMATES}" if judge == RULES else opening,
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
        rows = ([name, *agreement_cells(group)] for name, group in groups.items())
        yield table([field.capitalize(), *AGREEMENT_HEADER], rows)


def _confusions(checked: Checked) -> Iterator[str]:
    names: _Confusion = Counter()
    levels: _Confusion = Counter()
    conflicts: _Confusion = Counter()
    for case, verdict in checked:
        names[_role(case, case.case.fact), _role(verdict, case.case.fact)] += 1
        levels[case.type2_level, verdict.type2_level if verdict else _UNSCORED] += 1
        conflicts[case.conflict_surfaced, verdict.conflict_surfaced if verdict else _UNSCORED] += 1
    yield from _confusion_table("Names", ["seed", "new", BOTH, NEITHER, OTHER], names)
    yield from _confusion_table("Levels", LEVELS, levels)
    yield from _confusion_table("Conflict surfaced", [False, True], conflicts)


def _confusion_table(title: str, labels: Sequence[object], counts: _Confusion) -> Iterator[str]:
    columns = [*labels, _UNSCORED]
    rows = []
    for label in labels:
        rows.append([label] + [counts[label, given] for given in columns])
    yield f"## {title}: labels down, the judge across"
    yield table(["Label", *map(str, columns)], rows)


def _why_unscored(reasons: Counter[str]) -> Iterator[str]:
    if reasons:
        yield "## Why cases were unscored"
        yield table(["Reason", "Cases"], reasons.most_common(5))


def _conclusion(checked: Checked) -> Iterator[str]:
    """Whether the judge is fit for use, going only by the cases that no judge was tuned on."""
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
