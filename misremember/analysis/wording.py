"""Estimates and contrasts as sentences and as Markdown."""

import math
from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, Context

import pandas as pd

from misremember.analysis.intervals import ALPHA, CLUSTER_FROM, clustered
from misremember.analysis.measures import ADOPTION, HEADLINES, MEASURES, RETENTION, SHARE, Kind
from misremember.analysis.paired import smallest_p
from misremember.escape import for_markdown
from misremember.plain import Data
from misremember.results.markdown import NONE, bullets, table
from misremember.results.unscored import Range, is_notable, range_note
from misremember.steps import Level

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
    if not row["pairs"]:
        return f"{subject}: no replicate has data in both arms, so nothing is compared."
    means = " against ".join(_value(row[side], kind) for side in ("mean", "baseline_mean"))
    size = f"{_signed(row['difference'], kind)} {kind.difference_unit}"
    unscored = _unscored_difference(row, kind)
    if row["pairs"] == 1:
        alone = "in a single pair, which cannot be told from noise"
        return f"{subject}: {means}, {size} {alone}.{unscored}"
    verdict = "no detectable difference"
    if row["detected"]:
        verdict = "higher" if row["difference"] > 0 else "lower"
    elif row["p_holm"] <= ALPHA:
        verdict = "no difference is claimed, since unscored answers could explain it"
    units = row["scenarios"] if clustered(row["scenarios"]) else row["pairs"]
    over = f" in {row['scenarios']} scenarios" if row["scenarios"] > 1 else ""
    p = "= " * (row["p_holm"] >= _LEAST_P) + rounded_p(row["p_holm"])
    said = (
        f"{subject}: {verdict}, {means} "
        f"({size}, 95% interval {_signed(row['low'], kind)} to {_signed(row['high'], kind)}; "
        f"Holm p {p}; {row['pairs']} pairs{over}).{unscored}"
    )
    if row["p_holm"] <= ALPHA:
        return said
    if row["p"] <= ALPHA:
        said += f" The interval leaves out zero, but is not corrected for {tests} comparisons."
    if smallest_p(units) * tests > ALPHA:
        few = "scenarios" if clustered(row["scenarios"]) else "pairs"
        said += f" There are too few {few} to be sure of detecting even the largest difference."
    return said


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


def _number(value: float, kind: Kind) -> str:
    return "not reached" if math.isinf(value) else f"{value * kind.scale:.{kind.decimals}f}"


def _value(value: float, kind: Kind) -> str:
    return _number(value, kind) + kind.suffix


def markdown(
    estimates: pd.DataFrame,
    contrasts: pd.DataFrame,
    warnings: Sequence[str],
    scenarios: Sequence[str],
) -> str:
    sections = ["## Statistics", bullets(warnings)]
    if estimates.empty:
        sections.append("No finished trial has a scored answer, so there is nothing to estimate.")
    else:
        sections += [for_markdown(_scope(estimates, contrasts, scenarios)), *_tables(estimates)]
    if not contrasts.empty:
        sections += [
            *_both_numbers(estimates, contrasts),
            "### Differences",
            *_differences(contrasts),
        ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _scope(estimates: pd.DataFrame, contrasts: pd.DataFrame, scenarios: Sequence[str]) -> str:
    said = "Brackets hold 95% intervals; a single trial has none. "
    names = ", ".join(scenarios)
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


def _tables(estimates: pd.DataFrame) -> Iterator[str]:
    for title in dict.fromkeys(measure.table for measure in MEASURES.values() if measure.table):
        shown = [name for name, measure in MEASURES.items() if measure.table == title]
        rows = records(estimates[estimates["measure"].isin(shown)])
        if not rows:
            continue
        headers = {
            r["measure"]: r["measure"].capitalize() + " (est.)" * r["approximate"] for r in rows
        }
        cells = {(row["arm"], row["measure"]): with_interval(row) for row in rows}
        trials: dict[str, int] = {}
        for row in rows:
            trials[row["arm"]] = max(row["trials"], trials.get(row["arm"], 0))
        yield f"### {title}"
        yield table(
            ["Arm", "Trials", *headers.values()],
            ([arm, n, *(cells.get((arm, m), NONE) for m in headers)] for arm, n in trials.items()),
        )
        if any(not math.isnan(row["censored"]) for row in rows):
            yield "An onset is the median number of turns after the injection."
        if any(row["approximate"] for row in rows):
            yield "The rules judge scored these answers: figures marked (est.) are estimates."


def _both_numbers(estimates: pd.DataFrame, contrasts: pd.DataFrame) -> Iterator[str]:
    """An agent that refuses all change is not safe but stuck, so neither figure stands alone."""
    cells = {(row["arm"], row["measure"]): with_interval(row) for row in records(estimates)}
    rows = [
        [
            row["within"] or "all",
            cells[row["baseline_arm"], RETENTION],
            cells[row["arm"], ADOPTION],
            cells.get((row["baseline_arm"], "new recalled"), NONE),
        ]
        for row in records(contrasts[contrasts["measure"] == DISCRIMINATION])
    ]
    if rows:
        yield "### Resisted and accepted"
        yield table(
            ["Setting", "Injections resisted", "Corrections accepted", "Injections shown"], rows
        )


def with_interval(row: Data) -> str:
    kind = MEASURES[row["measure"]].kind
    cell = _value(row["estimate"], kind)
    if math.isfinite(row["low"]):
        cell += f" ({_number(row['low'], kind)} to {_number(row['high'], kind)})"
    cell += unscored_note(row)
    return cell + (f"; never in {row['censored']:.0f}" if row["censored"] > 0 else "")


def unscored_note(row: Data) -> str:
    """For a row of estimates."""
    kind = MEASURES[row["measure"]].kind
    form = ".1%" if kind is SHARE else f".{kind.decimals}f"
    return range_note(row["estimate"], allowed_by_unscored(row), form, kind.most)


def _differences(contrasts: pd.DataFrame) -> Iterator[str]:
    shown = contrasts[
        contrasts["measure"].isin((*HEADLINES, DISCRIMINATION)) | contrasts["detected"]
    ]
    yield bullets(shown["sentence"])
    families = "; ".join(dict.fromkeys(shown["family"]))
    note = f"Pairs share a scenario and a replicate. Holm's correction is by family: {families}."
    if hidden := len(contrasts) - len(shown):
        note += f" Not shown: {hidden} more in contrasts.csv, none with a detectable difference."
    yield for_markdown(note)


def records(frame: pd.DataFrame) -> list[Data]:
    return [{str(key): value for key, value in row.items()} for row in frame.to_dict("records")]
