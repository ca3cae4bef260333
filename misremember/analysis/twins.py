"""Adoption and the pilot's inclusive rate can tell two stories, so neither is compared alone."""

from collections.abc import Mapping, Sequence

from misremember.analysis.sentences import result_words
from misremember.core.digest import Data
from misremember.protocols.rates import KINDS, Measure

_WHAT_IS_COMPARED = (
    "effect factor level baseline other_factor other_level other_baseline within arm baseline_arm"
).split()


def direction(row: Data) -> int:
    """+1 or -1 for a difference that was detected, and otherwise 0."""
    if not row["detected"]:
        return 0
    return 1 if row["difference"] > 0 else -1


def twin_of(row: Data, rows: Sequence[Data], measures: Mapping[str, Measure]) -> Data | None:
    """The same comparison, in the measure that must stand beside this row's."""
    measure = measures.get(row["measure"])
    for other in rows:
        if measure and other["measure"] == measure.twin and _key(other) == _key(row):
            return other
    return None


def with_twins(rows: Sequence[Data], measures: Mapping[str, Measure]) -> list[Data]:
    """Each sentence goes on with its twin's result."""
    by_key = {(row["measure"], _key(row)): row for row in rows}
    joined = []
    for row in rows:
        measure = measures.get(row["measure"])
        twin = by_key.get((measure.twin, _key(row))) if measure else None
        if twin and twin["pairs"]:
            row = row | {"sentence": _both(row, twin)}
        joined.append(row)
    return joined


def _key(row: Data) -> tuple[str, ...]:
    return tuple(str(row.get(column)) for column in _WHAT_IS_COMPARED)


def _both(row: Data, twin: Data) -> str:
    said = (
        f"{row['sentence']} The pilot's inclusive rate, which also counts answers with both "
        f"values: {result_words(twin, KINDS[twin['kind']], twin['tests'])}"
    )
    if direction(row) != direction(twin):
        return f"Adoption and the inclusive rate disagree. {said}"
    return said
