"""A rate can tell another story once answers with both values count, so neither stands alone."""

from collections.abc import Mapping, Sequence

from misremember.analysis.sentences import result_words
from misremember.core.digest import Data
from misremember.protocols.rates import KINDS, Measure
from misremember.protocols.reporting.rows import direction, what_is_compared


def with_twins(rows: Sequence[Data], measures: Mapping[str, Measure]) -> list[Data]:
    """Adds to each row's sentence the result of the same comparison in the measure's twin."""
    by_key = {(row["measure"], what_is_compared(row)): row for row in rows}
    joined = []
    for row in rows:
        if measure := measures.get(row["measure"]):
            twin = by_key.get((measure.twin, what_is_compared(row)))
            if twin and twin["pairs"]:
                row = row | {"sentence": _sentence_with_twin(row, twin)}
        joined.append(row)
    return joined


def _sentence_with_twin(row: Data, twin: Data) -> str:
    text = (
        f"{row['sentence']} The inclusive rate, which also counts answers with both "
        f"values: {result_words(twin, KINDS[twin['kind']], twin['tests'])}"
    )
    if direction(row) != direction(twin):
        return f"The two measures disagree. {text}"
    return text
