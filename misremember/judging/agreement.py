"""How far two sets of labels agree beyond chance."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

Label = TypeVar("Label", bound=Hashable)


def _kappa(
    pairs: Sequence[tuple[Label, Label]], distance: Callable[[Label, Label], float]
) -> float | None:
    """None where both sides always give one same label: chance alone would then agree fully."""
    left, right = Counter(a for a, _ in pairs), Counter(b for _, b in pairs)
    by_chance = sum(distance(a, b) * left[a] * right[b] for a in left for b in right)
    observed = sum(distance(a, b) for a, b in pairs) * len(pairs)
    return 1 - observed / by_chance if by_chance else None


def kappa(pairs: Sequence[tuple[str, str]]) -> float | None:
    """Cohen's kappa."""
    return _kappa(pairs, lambda a, b: a != b)


def weighted_kappa(pairs: Sequence[tuple[int, int]]) -> float | None:
    """Cohen's kappa with quadratic weights."""
    return _kappa(pairs, lambda a, b: (a - b) ** 2)


def described(pairs: Sequence[tuple[object, object]], total: int, value: float | None) -> list[str]:
    """The cells "agree" and "kappa" of a table."""
    same = sum(a == b for a, b in pairs)
    share = f" ({same / total:.1%})" if total else ""
    return [f"{same} of {total}{share}", "undefined" if value is None else f"{value:.2f}"]
