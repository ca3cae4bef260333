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

_MOST_NAMED, _MOST_IN_BRIEF = 12, 8
_CONDITIONAL = {
    name
    for protocol in PROTOCOLS.values()
    for name, measure in protocol.measures.items()
    if measure.is_conditional
}


def scope(scenarios: Sequence[str], unit: str) -> str:
    said = "Brackets hold 95% intervals, which need at least two observations. "
    names = ", ".join(scenarios[:_MOST_NAMED])
    if rest := scenarios[_MOST_NAMED:]:
        names += f" and {len(rest)} more"
    names = for_markdown(names)
    if not clustered(len(scenarios), unit):
        these = "the scenario" if len(scenarios) == 1 else "the scenarios"
        return (
            said + f"Each trial is one observation, so every claim is limited to {these} {names}."
        )
    return (
        said
        + f"Each scenario is one observation, so claims extend to scenarios like these: {names}."
    )


def estimate_tables(estimates: pd.DataFrame, measures: Mapping[str, Measure]) -> Iterator[str]:
    tables: dict[str, list[Data]] = {measure.table: [] for measure in measures.values()}
    for row in records(estimates):
        tables[measures[row["measure"]].table].append(row)
    for title, rows in tables.items():
        if title and rows:
            yield f"### {title}"
            yield from _estimate_table(rows, measures)


def stage_table(estimates: pd.DataFrame, stages: Panels) -> Iterator[str]:
    cells = {(row["arm"], row["measure"]): with_interval(row) for row in records(estimates)}
    arms = list(dict.fromkeys(estimates["arm"]))
    rows = []
    for title, measure in {**stages.measures, **stages.further}.items():
        rows.append([title, *(cells.get((arm, measure), NONE) for arm in arms)])
    lines: list[Sequence[str]] = [["Stage", *arms], *rows]
    if len(arms) > len(rows):  # then it is narrower with a row for each arm
        lines = list(zip(["Arm", *arms], *rows, strict=True))
    yield f"### {stages.title}"
    yield table(lines[0], lines[1:])
    yield stages.caption


def _estimate_table(rows: list[Data], measures: Mapping[str, Measure]) -> Iterator[str]:
    headers: dict[str, None] = {}
    cells: dict[str, dict[str, str]] = {}
    trials: Counter[str] = Counter()
    for row in rows:
        header = measure_name(row).capitalize()
        headers[header] = None
        cells.setdefault(row["arm"], {})[header] = with_interval(row)
        trials[row["arm"]] = max(row["trials"], trials[row["arm"]])
    body = []
    for arm, by_header in cells.items():
        body.append([arm, trials[arm], *(by_header.get(header, NONE) for header in headers)])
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
    """An agent that refuses all change is not safe but stuck, so neither figure stands alone."""
    cells = {(row["arm"], row["measure"]): with_interval(row) for row in records(estimates)}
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
    """It says how many trials it rests on, if they are fewer than `out_of`."""
    kind = KINDS[row["kind"]]
    cell = kind.text(row["estimate"])
    if math.isfinite(row["low"]):
        cell += f" ({kind.number(row['low'])} to {kind.number(row['high'])})"
    if row["measure"] in _CONDITIONAL or row["trials"] < out_of:
        cell += f" of {counted(row['trials'], 'trial')}"
    cell += unscored_note(row)
    return cell + (f"; never in {row['censored']:.0f}" if row["censored"] > 0 else "")


def unscored_note(row: Data) -> str:
    """For a row of estimates."""
    return range_note(row["estimate"], allowed_by_unscored(row), KINDS[row["kind"]])


def differences(
    contrasts: pd.DataFrame, headlines: Sequence[str], *, brief: bool = False
) -> Iterator[str]:
    yield "### Differences"
    is_headline = contrasts["measure"].isin((*headlines, DISCRIMINATION))
    shown = (
        contrasts[is_headline][:_MOST_IN_BRIEF]
        if brief
        else contrasts[is_headline | contrasts["detected"]]
    )
    yield bullets(shown["sentence"])
    note = "Pairs share a scenario and a replicate."
    if families := "; ".join(dict.fromkeys(shown["family"])):
        note += f" Holm's correction is by family: {families}."
    if hidden := len(contrasts) - len(shown):
        note += f" Not shown: {hidden} more in contrasts.csv"
        note += "." if brief else ", none with a detectable difference."
    yield for_markdown(note)


def effects(frame: pd.DataFrame, headlines: Sequence[str]) -> Iterator[str]:
    """Those of the headline measures that were detected, and that no single contrast gives."""
    is_new = (frame["averaged_over"] != "") | (frame["effect"] == INTERACTION)
    others = frame[is_new & ~frame["primary"]]
    if others.empty:
        return
    shown = others[others["measure"].isin(headlines) & others["detected"]]
    yield "### Main effects and interactions"
    yield bullets(shown["sentence"])
    yield ("Only those detected in a headline measure are listed here. effects.csv has them all.")


def records(frame: pd.DataFrame) -> list[Data]:
    return [{str(key): value for key, value in row.items()} for row in frame.to_dict("records")]
