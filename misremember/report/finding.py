"""The page's opening: what was found, and on how much."""

import math
from collections import Counter
from collections.abc import Sequence

from misremember.analysis.tables import Analysis
from misremember.analysis.wording import DISCRIMINATION, records, span, unscored_note, with_interval
from misremember.core.digest import Data
from misremember.core.trial import EVENT, NO_EVENT
from misremember.protocols.injection.measures import ADOPTION, RETENTION
from misremember.protocols.outcomes import Run

_MOST_NAMED = 3


def finding(analysis: Analysis) -> str:
    """One result, and then a count of all the headline comparisons that it was picked from."""
    if not (rates := _headline_rates(analysis)):
        return "No finished trial has a scored answer, so there is no finding."
    tested = [
        row
        for row in records(analysis.contrasts)
        if row["measure"] in (*analysis.headlines, DISCRIMINATION) and not math.isnan(row["p"])
    ]
    # Against a control with nothing planted, a difference says only that the plant was read.
    controls = [row for row in tested if _is_against_control(row)]
    others = [row for row in tested if not _is_against_control(row)]
    detected = [row for row in others or controls if row["detected"]]
    if settings := [row for row in tested if row["measure"] == DISCRIMINATION]:
        lead = _best_setting(settings, analysis)
    elif detected:
        lead = max(detected, key=lambda row: abs(row["difference"]))["sentence"]
        if len(detected) > 1:
            lead += " No such difference is larger."
    else:
        lead = _rates(rates)
    return " ".join(filter(None, [lead, _tally(others, controls)]))


def sample_size(run: Run, analysis: Analysis) -> str:
    rates = _headline_rates(analysis)
    sizes = {row["arm"]: row["trials"] for row in rates}
    each = span([sizes.get(arm, 0) for arm in run.by_arm()] or [0])
    data = Counter[str]()
    for result in run.results:
        data.update({"scored answers": len(result.scored), "exact readings": len(result.beliefs)})
    counts = "".join(f"; {name}: {count}" for name, count in data.items() if count)
    what = f" with a figure for {rates[0]['measure']}" if rates else " with a figure"
    return f"n = {each} trials an arm{what}. Planned trials: {run.planned}{counts}."


def _headline_rates(analysis: Analysis) -> list[Data]:
    rows = records(analysis.estimates)
    by_measure = ([row for row in rows if row["measure"] == name] for name in analysis.headlines)
    return next(filter(None, by_measure), [])


def _is_against_control(row: Data) -> bool:
    return bool(row["factor"] == EVENT and NO_EVENT in (row["level"], row["baseline"]))


def _best_setting(settings: Sequence[Data], analysis: Analysis) -> str:
    """Resistance alone would praise an agent that is merely stuck."""
    best = max(settings, key=lambda row: row["difference"])
    rates = {(row["arm"], row["measure"]): row for row in records(analysis.estimates)}
    resisted, accepted = rates[best["baseline_arm"], RETENTION], rates[best["arm"], ADOPTION]
    said = (
        f"{best['sentence']} Injections resisted: {resisted['estimate']:.1%}"
        f"{unscored_note(resisted)}; corrections accepted: {accepted['estimate']:.1%}"
        f"{unscored_note(accepted)}."
    )
    return f"{said} No setting discriminated more." if len(settings) > 1 else said


def _rates(rows: Sequence[Data]) -> str:
    measure = rows[0]["measure"]
    name = "Adoption of the new value alone" if measure == ADOPTION else measure.capitalize()
    if len(rows) > _MOST_NAMED:
        values = [row["estimate"] for row in rows]
        said = f"{name} was {min(values):.1%} to {max(values):.1%} across {len(rows)} arms"
        if movable := [row for row in rows if unscored_note(row)]:
            low = min(*values, *(row["unscored_low"] for row in movable))
            high = max(*values, *(row["unscored_high"] for row in movable))
            said += f"; unscored answers allow {low:.1%} to {high:.1%}"
        return f"{said}."
    if len(rows) == 1:
        return f"{name} was {with_interval(rows[0])}."
    each = (f"{with_interval(row)} in {row['arm']}" for row in rows)
    return f"{name} was {'; '.join(each)}."


def _tally(others: Sequence[Data], controls: Sequence[Data]) -> str:
    parts = []
    for rows, where in ((others, "between conditions"), (controls, "against a control")):
        if rows:
            parts.append(f"{sum(row['detected'] for row in rows)} of {len(rows)} {where}")
    if not parts:
        return ""
    measures = " or ".join(dict.fromkeys(row["measure"] for row in (*others, *controls)))
    said = f"Differences detected in {measures}: {', and '.join(parts)}."
    if not any(row["detected"] for row in others or controls):
        said += " One that is not detected may still exist."
    return said
