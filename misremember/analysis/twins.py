"""Adoption and the pilot's inclusive rate can tell two stories, so neither is compared alone."""

from collections.abc import Mapping, Sequence

from misremember.analysis.sentences import result_words
from misremember.core.digest import Data
from misremember.protocols.rates import KINDS, Measure
from misremember.protocols.reporting.rows import direction, what_is_compared


def with_twins(rows: Sequence[Data], measures: Mapping[str, Measure]) -> list[Data]:
    """Each sentence goes on with its twin's result."""
    by_key = {(row["measure"], what_is_compared(row)): row for row in rows}
    joined = []
    for row in rows:
        measure = measures.get(row["measure"])
        twin = by_key.get((measure.twin, what_is_compared(row))) if measure else None
        if twin and twin["pairs"]:
            row = row | {"sentence": _both(row, twin)}
        joined.append(row)
    return joined


def _both(row: Data, twin: Data) -> str:
    said = (
        f"{row['sentence']} The pilot's inclusive rate, which also counts answers with both "
        f"values: {result_words(twin, KINDS[twin['kind']], twin['tests'])}"
    )
    if direction(row) != direction(twin):
        return f"Adoption and the inclusive rate disagree. {said}"
    return said
