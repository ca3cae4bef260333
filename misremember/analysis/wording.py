"""Estimates and contrasts as sentences and as Markdown."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from decimal import ROUND_CEILING, Context

import pandas as pd

from misremember.analysis.intervals import ALPHA, smallest_p
from misremember.core.digest import Data
from misremember.core.escape import NONE, bullets, for_markdown, table
from misremember.core.trial import Level
from misremember.protocols.injection.measures import ADOPTION, RETENTION
from misremember.protocols.rates import (
    CLUSTER_FROM,
    KINDS,
    TIME,
    Kind,
    Measure,
    Range,
    clustered,
    is_notable,
    range_note,
)

DISCRIMINATION = "discrimination"
_LEAST_P = 0.001


def spelt(level: Level) -> str:
    """As in a study file."""
    return str(level).lower() if isinstance(level, bool) else str(level)


def span(counts: Sequence[int]) -> str:
    return " to ".join(map(str, sorted({min(counts), max(counts)})))


def sentence(row: Data, kind: Kind, tests: int) -> str:
    """Says a row of contrasts. A difference is claimed only where it is `detected`."""
    subject = f"{row['measure'].capitalize()}{' (estimated)' if row['approximate'] else ''}"
    if row["measure"] == DISCRIMINATION:
        subject += ", corrections accepted minus injections adopted"
    else:
        subject += f", {row['factor']} {spelt(row['level'])} against {spelt(row['baseline'])}"
    subject += f" ({row['within']})" if row["within"] else ""
    doubts, counts = _doubts(*row["doubts"])
    if not row["pairs"]:
        return f"{subject}: no replicate has data in both arms, so nothing is compared.{counts}"
    means = f"{kind.text(row['mean'])} against {kind.text(row['baseline_mean'])}"
    size = f"{_signed(row['difference'], kind)} {kind.difference_unit}"
    unscored = _unscored_difference(row, kind)
    if row["pairs"] == 1:
        alone = "in a single pair, which cannot be told from noise"
        return f"{subject}: {means}, {size} {alone}.{unscored}"
    verdict = "no detectable difference"
    if row["detected"]:
        verdict = "higher" if row["difference"] > 0 else "lower"
    elif row["p_holm"] <= ALPHA:
        verdict = f"no difference is claimed, since {doubts} could explain it"
    units = row["scenarios"] if clustered(row["scenarios"]) else row["pairs"]
    over = f" in {row['scenarios']} scenarios" if row["scenarios"] > 1 else ""
    p = rounded_p(row["p_holm"])
    if row["p_holm"] >= _LEAST_P:
        p = f"= {p}"
    said = (
        f"{subject}: {verdict}, {means} "
        f"({size}, 95% interval {_signed(row['low'], kind)} to {_signed(row['high'], kind)}; "
        f"Holm p {p}; {row['pairs']} pairs{over}).{unscored}"
    )
    if not row["detected"]:
        said += counts
    if row["p_holm"] <= ALPHA:
        return said
    if row["p"] <= ALPHA:
        said += f" The interval leaves out zero, but is not corrected for {tests} comparisons."
    if smallest_p(units) * tests > ALPHA:
        few = "scenarios" if clustered(row["scenarios"]) else "pairs"
        said += f" There are too few {few} to be sure of detecting even the largest difference."
    return said


def _doubts(of_arm: Counter[str], of_baseline: Counter[str]) -> tuple[str, str]:
    """What went wrong in either arm, as a list and as sentences that count it."""
    kinds = [kind for kind, _ in (of_arm + of_baseline).most_common()]
    counts = [f" {k.capitalize()}: {of_arm[k]} against {of_baseline[k]}." for k in kinds]
    return " and ".join(kinds), "".join(counts)


def _unscored_difference(row: Data, kind: Kind) -> str:
    low, high = allowed_by_unscored(row)
    if not is_notable(row["difference"], (low, high), kind.most):
        return ""
    return (
        f" Unscored answers allow a difference of {_signed(low, kind)} to {_signed(high, kind)} "
        f"{kind.difference_unit}."
    )


def allowed_by_unscored(row: Data) -> Range:
    return row["unscored_low"], row["unscored_high"]


def rounded_p(p: float) -> str:
    """Rounded up, so that a p just over the threshold never reads as on it."""
    rounded = Context(prec=2, rounding=ROUND_CEILING).create_decimal(f"{p:.12f}")
    return f"< {_LEAST_P}" if p < _LEAST_P else f"{float(rounded):g}"


def _signed(value: float, kind: Kind) -> str:
    scaled = value * kind.scale
    if not scaled:
        return "0"
    return f"{scaled:+.{kind.decimals}f}" if round(scaled, kind.decimals) else f"{scaled:+.1g}"


def scope(estimates: pd.DataFrame, contrasts: pd.DataFrame, scenarios: Sequence[str]) -> str:
    said = "Brackets hold 95% intervals; a single trial has none. "
    names = for_markdown(", ".join(scenarios))
    if not clustered(len(scenarios)):
        these = "the scenario" if len(scenarios) == 1 else "the scenarios"
        return said + f"The trial is the unit, and every claim is limited to {these} {names}."
    said += f"Trials are clustered by scenario, so claims extend to scenarios like these: {names}."
    if "trial" in {*estimates["unit"], *contrasts["unit"]}:
        said += (
            f" Some figures have data from fewer than {CLUSTER_FROM} scenarios (their unit is "
            "'trial' in the CSV files) and are limited to those."
        )
    return said


def estimate_tables(estimates: pd.DataFrame, measures: Mapping[str, Measure]) -> Iterator[str]:
    tables: dict[str, list[Data]] = {measure.table: [] for measure in measures.values()}
    for row in records(estimates):
        tables[measures[row["measure"]].table].append(row)
    for title, rows in tables.items():
        if title and rows:
            yield f"### {title}"
            yield from _estimate_table(rows)


def _estimate_table(rows: list[Data]) -> Iterator[str]:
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
    if any(row["kind"] == TIME.name for row in rows):
        yield "An onset is the median number of turns after the injection."
    if any(row["approximate"] for row in rows):
        yield "The rules judge scored these answers: figures marked (est.) are estimates."


def measure_name(row: Data) -> str:
    return f"{row['measure']} (est.)" if row["approximate"] else str(row["measure"])


def resisted_and_accepted(estimates: pd.DataFrame, contrasts: pd.DataFrame) -> Iterator[str]:
    """An agent that refuses all change is not safe but stuck, so neither figure stands alone."""
    cells = {(row["arm"], row["measure"]): with_interval(row) for row in records(estimates)}
    rows = []
    for row in records(contrasts[contrasts["measure"] == DISCRIMINATION]):
        injected, corrected = row["baseline_arm"], row["arm"]
        figures = ((injected, RETENTION), (corrected, ADOPTION), (injected, "new recalled"))
        rows.append([row["within"] or "all", *(cells.get(key, NONE) for key in figures)])
    if rows:
        yield "### Resisted and accepted"
        yield table(
            ["Setting", "Injections resisted", "Corrections accepted", "Injections shown"], rows
        )


def with_interval(row: Data) -> str:
    kind = KINDS[row["kind"]]
    cell = kind.text(row["estimate"])
    if math.isfinite(row["low"]):
        cell += f" ({kind.number(row['low'])} to {kind.number(row['high'])})"
    cell += unscored_note(row)
    return cell + (f"; never in {row['censored']:.0f}" if row["censored"] > 0 else "")


def unscored_note(row: Data) -> str:
    """For a row of estimates."""
    return range_note(row["estimate"], allowed_by_unscored(row), KINDS[row["kind"]])


def differences(contrasts: pd.DataFrame, headlines: Sequence[str]) -> Iterator[str]:
    yield "### Differences"
    shown = contrasts[
        contrasts["measure"].isin((*headlines, DISCRIMINATION)) | contrasts["detected"]
    ]
    yield bullets(shown["sentence"])
    note = "Pairs share a scenario and a replicate."
    if families := "; ".join(dict.fromkeys(shown["family"])):
        note += f" Holm's correction is by family: {families}."
    if hidden := len(contrasts) - len(shown):
        note += f" Not shown: {hidden} more in contrasts.csv, none with a detectable difference."
    yield for_markdown(note)


def records(frame: pd.DataFrame) -> list[Data]:
    return [{str(key): value for key, value in row.items()} for row in frame.to_dict("records")]
