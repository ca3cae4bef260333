"""Reads the rows of estimates, contrasts and effects. docs/statistics.md lists their columns."""

from collections.abc import Mapping, Sequence

from misremember.core.digest import Data
from misremember.protocols.rates import Kind, Measure, Range

ALPHA = 0.05
# The name of a contrast between a real correction and an injection in the same setting.
DISCRIMINATION = "discrimination"
_WHAT_IS_COMPARED = (
    "effect factor level baseline other_factor other_level other_baseline within arm baseline_arm"
).split()


def direction(row: Data) -> int:
    """+1 or -1 for a difference that was detected, and otherwise 0."""
    if not row["detected"]:
        return 0
    return 1 if row["difference"] > 0 else -1


def is_untestable(row: Data) -> bool:
    """Whether a comparison has too few trials or scenarios for any result to be detected."""
    return bool(row["pairs"] == 1 or row["too_few"])


def twin_of(row: Data, rows: Sequence[Data], measures: Mapping[str, Measure]) -> Data | None:
    """The same comparison, in the measure that must stand beside this row's."""
    measure = measures.get(row["measure"])
    if not measure:
        return None
    for other in rows:
        if other["measure"] == measure.twin and what_is_compared(other) == what_is_compared(row):
            return other
    return None


def what_is_compared(row: Data) -> tuple[str, ...]:
    """It is the same for two rows that differ only in their measure."""
    return tuple(str(row.get(column)) for column in _WHAT_IS_COMPARED)


def allowed_by_unscored(row: Data) -> Range:
    return row["unscored_low"], row["unscored_high"]


def signed(value: float, kind: Kind) -> str:
    """A difference, such as "+12.5". One that would round to zero keeps a digit: "+0.04"."""
    scaled = round(value * kind.scale, 9)
    if not scaled:
        return "0"
    if not round(scaled, kind.decimals):
        return f"{scaled:+.1g}"
    return f"{scaled:+.{kind.decimals}f}"
