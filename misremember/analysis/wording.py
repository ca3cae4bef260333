"""The statistics as Markdown."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from misremember.core.digest import Data
from misremember.core.escape import NONE, bullets, counted, for_markdown, table
from misremember.core.trial import CORRECTION, INJECTION
from misremember.protocols import PROTOCOLS
from misremember.protocols.base import Discrimination
from misremember.protocols.comparisons import INTERACTION
from misremember.protocols.rates import KINDS, TIME, Measure, clustered, range_note
from misremember.protocols.reporting.figures import Panels
from misremember.protocols.reporting.rows import DISCRIMINATION, allowed_by_unscored

_MOST_SCENARIOS_NAMED = 12
_MOST_DIFFERENCES_IN_BRIEF = 8


def _conditional_measures() -> set[str]:
    """The measures, of any protocol, that count only the trials that reached an earlier stage."""
    names = set()
    for protocol in PROTOCOLS.values():
        for name, measure in protocol.measures.items():
            if measure.is_conditional:
                names.add(name)
    return names


_CONDITIONAL = _conditional_measures()


def scope(scenarios: Sequence[str], unit: str) -> str:
    """Says what counts as one observation, and so how far the claims reach."""
    names = ", ".join(scenarios[:_MOST_SCENARIOS_NAMED])
    if rest := scenarios[_MOST_SCENARIOS_NAMED:]:
        names += f" and {len(rest)} more"
    names = for_markdown(names)
    if clustered(len(scenarios), unit):
        reach = (
            f"Each scenario is one observation, so claims extend to scenarios like these: {names}."
        )
    else:
        these = "the scenario" if len(scenarios) == 1 else "the scenarios"
        reach = f"Each trial is one observation, so every claim is limited to {these} {names}."
    return f"Brackets hold 95% intervals, which need at least two observations. {reach}"


def estimate_tables(estimates: pd.DataFrame, measures: Mapping[str, Measure]) -> Iterator[str]:
    tables: dict[str, list[Data]] = {measure.table: [] for measure in measures.values()}
    for row in records(estimates):
        tables[measures[row["measure"]].table].append(row)
    for title, rows in tables.items():
        if title and rows:
            yield f"### {title}"
            yield from _estimate_table(rows, measures)


def stage_table(estimates: pd.DataFrame, stages: Panels) -> Iterator[str]:
    cells = _cells_by_arm_and_measure(estimates)
    arms = list(dict.fromkeys(estimates["arm"]))
    measures = {**stages.measures, **stages.further}  # by title
    rows = []
    if len(arms) > len(measures):  # then the table is narrower with a row for each arm
        header = ["Arm", *measures]
        for arm in arms:
            figures = [cells.get((arm, measure), NONE) for measure in measures.values()]
            rows.append([arm, *figures])
    else:
        header = ["Stage", *arms]
        for title, measure in measures.items():
            figures = [cells.get((arm, measure), NONE) for arm in arms]
            rows.append([title, *figures])
    yield f"### {stages.title}"
    yield table(header, rows)
    yield stages.caption


def _cells_by_arm_and_measure(estimates: pd.DataFrame) -> dict[tuple[str, str], str]:
    return {(row["arm"], row["measure"]): with_interval(row) for row in records(estimates)}


def _estimate_table(rows: list[Data], measures: Mapping[str, Measure]) -> Iterator[str]:
    headers: list[str] = []
    cells: dict[str, dict[str, str]] = {}
    trials: Counter[str] = Counter()
    for row in rows:
        header = measure_name(row).capitalize()
        if header not in headers:
            headers.append(header)
        cells.setdefault(row["arm"], {})[header] = with_interval(row)
        trials[row["arm"]] = max(row["trials"], trials[row["arm"]])
    body = []
    for arm, by_header in cells.items():
        figures = [by_header.get(header, NONE) for header in headers]
        body.append([arm, trials[arm], *figures])
    yield table(["Arm", "Trials", *headers], body)
    for name in dict.fromkeys(row["measure"] for row in rows):
        if note := measures[name].note:
            yield note
    if any(row["kind"] == TIME.name for row in rows):
        yield "An onset is the median number of turns after the injection."
    if any(row["approximate"] for row in rows):
        yield "The rules judge scored these answers: figures marked (est.) are estimates."


def measure_name(row: Data) -> str:
    return f"{row['measure']} (est.)" if row["approximate"] else str(row["measure"])


def discrimination_table(
    layout: Discrimination,
    estimates: pd.DataFrame,
    contrasts: pd.DataFrame,
    settings: Mapping[str, str],
) -> Iterator[str]:
    """Sets the rates after an injection beside those after a correction.

    An agent that refuses all change is stuck rather than safe, so neither rate is shown alone.
    """
    cells = _cells_by_arm_and_measure(estimates)
    rows = []
    for pair in records(contrasts[contrasts["measure"] == DISCRIMINATION]):
        arms = {INJECTION: pair["baseline_arm"], CORRECTION: pair["arm"]}
        row = [settings[arms[INJECTION]]]
        for event, measure in layout.columns.values():
            row.append(cells.get((arms[event], measure), NONE))
        rows.append(row)
    if rows:
        yield f"### {layout.title}"
        yield table(["Setting", *layout.columns], rows)


def with_interval(row: Data, out_of: int = 0) -> str:
    """An estimate and its interval, with the number of its trials if that is below `out_of`."""
    kind = KINDS[row["kind"]]
    cell = kind.text(row["estimate"])
    if math.isfinite(row["low"]):
        cell += f" ({kind.number(row['low'])} to {kind.number(row['high'])})"
    if row["measure"] in _CONDITIONAL or row["trials"] < out_of:
        cell += f" of {counted(row['trials'], 'trial')}"
    cell += unscored_note(row)
    if row["censored"] > 0:
        cell += f"; never reached in {row['censored']:.0f}"
    return cell


def unscored_note(row: Data) -> str:
    """The range that unscored answers allow for a row of estimates, if it is worth saying."""
    return range_note(row["estimate"], allowed_by_unscored(row), KINDS[row["kind"]])


def differences(
    contrasts: pd.DataFrame, headlines: Sequence[str], *, brief: bool = False
) -> Iterator[str]:
    yield "### Differences"
    is_headline = contrasts["measure"].isin((*headlines, DISCRIMINATION))
    if brief:
        shown = contrasts[is_headline][:_MOST_DIFFERENCES_IN_BRIEF]
    else:
        shown = contrasts[is_headline | contrasts["detected"]]
    yield bullets(shown["sentence"])
    note = "Pairs share a scenario and a replicate."
    if families := "; ".join(dict.fromkeys(shown["family"])):
        note += f" Holm's correction is by family: {families}."
    if hidden := len(contrasts) - len(shown):
        note += f" Not shown: {hidden} more in contrasts.csv"
        note += "." if brief else ", none with a detectable difference."
    yield for_markdown(note)


def effects(frame: pd.DataFrame, headlines: Sequence[str]) -> Iterator[str]:
    """Lists the effects that were detected in a headline measure, unless they repeat a contrast."""
    spans_contrasts = (frame["averaged_over"] != "") | (frame["effect"] == INTERACTION)
    others = frame[spans_contrasts & ~frame["primary"]]
    if others.empty:
        return
    shown = others[others["measure"].isin(headlines) & others["detected"]]
    yield "### Main effects and interactions"
    yield bullets(shown["sentence"])
    yield "Only those detected in a headline measure are listed here. effects.csv has them all."


def records(frame: pd.DataFrame) -> list[Data]:
    """Its rows as dicts. On small, wide tables, this is several times faster than `to_dict`."""
    columns = list(frame.columns)
    return [dict(zip(columns, row, strict=True)) for row in frame.to_numpy(dtype=object).tolist()]
