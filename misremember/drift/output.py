"""The files of one drift command."""

import csv
import io
import math
from collections.abc import Iterator, Sequence

from misremember.drift.tiers import Trace
from misremember.escape import for_csv
from misremember.plain import Data

TRACE, PLOT, RECORD = "trace.csv", "drift_plot.png", "drift.json"


def trace_rows(trace: Trace, names: Sequence[str], beside: Data) -> Iterator[Data]:
    """`beside` holds more columns, each with a value for every step."""
    columns = dict(beside)
    for tier, vectors in trace.vectors.items():
        columns |= {f"{tier}_{n}": c for n, c in zip(names, vectors.T.tolist(), strict=True)}
    columns |= {metric: values.tolist() for metric, values in trace.metrics.items()}
    for t, row in enumerate(zip(*columns.values(), strict=True)):
        yield {"t": t} | dict(zip(columns, row, strict=True))


def as_csv(rows: Sequence[Data]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(rows[0])
    writer.writerows(map(_cell, row.values()) for row in rows)
    return text.getvalue().encode(errors="replace")


def _cell(value: object) -> object:
    if isinstance(value, float) and math.isnan(value):
        return ""
    return for_csv(value) if isinstance(value, str) else value
