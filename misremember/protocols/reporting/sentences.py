"""A comparison in full, with its interval, as the details of a page give it."""

from misremember.core.digest import Data
from misremember.core.trial import SCENARIO
from misremember.protocols.rates import KINDS, is_notable
from misremember.protocols.reporting.rows import (
    ALPHA,
    allowed_by_unscored,
    direction,
    is_untestable,
    signed,
)
from misremember.protocols.reporting.words import Words, figure_of, given


def levels_of(row: Data, words: Words) -> tuple[str, str]:
    """The level that is compared, and the one that it is compared with."""
    return words.level(row["factor"], row["level"]), words.level(row["factor"], row["baseline"])


def other_levels_of(row: Data, words: Words) -> tuple[str, str]:
    """The two levels of an interaction's second factor."""
    factor = row["other_factor"]
    return words.level(factor, row["other_level"]), words.level(factor, row["other_baseline"])


def means_of(row: Data) -> tuple[str, str]:
    """The two sides of a comparison. Those of an interaction are differences themselves."""
    if row.get("other_factor"):
        kind = KINDS[row["kind"]]
        return signed(row["mean"], kind), signed(row["baseline_mean"], kind)
    return figure_of(row["mean"], row["kind"]), figure_of(row["baseline_mean"], row["kind"])


def comparison_words(row: Data, words: Words, setting: str = "") -> str:
    """A row of contrasts or of effects, as a sentence without its full stop."""
    level, baseline = levels_of(row, words)
    mean, baseline_mean = means_of(row)
    if row.get("other_factor"):
        here, there = other_levels_of(row, words)
        unit = KINDS[row["kind"]].difference_unit
        said = (
            f'Going from {baseline} to {level} moved "{words.title(row["measure"]).lower()}" by '
            f"{mean} {unit} with {here}, and by {baseline_mean} with {there}"
        )
    else:
        did = words.did(row["measure"], mean)
        said = f"With {level} the agent {did}, against {baseline_mean} with {baseline}"
    return f"{given(setting, said)}: {_result(row)}"


def twin_words(row: Data, twin: Data | None) -> str:
    """A sentence on the inclusive rate, to follow one on a measure such as adoption."""
    if not twin:
        return ""
    means = means_of(twin)
    does = "agrees" if direction(row) == direction(twin) else "disagrees"
    return (
        f"The inclusive rate, which also counts answers with both values, {does}. It was "
        f"{means[0]} against {means[1]}: {_result(twin)}."
    )


def _result(row: Data) -> str:
    kind = KINDS[row["kind"]]
    if is_untestable(row):
        units = "scenarios" if row["unit"] == SCENARIO else "trials"
        return f"there are too few {units} to tell whether that is chance"
    low, high = (signed(row[end], kind) for end in ("low", "high"))
    size = f"{signed(row['difference'], kind)} {kind.difference_unit}"
    interval = f"{size}, 95% interval {low} to {high}"
    if is_notable(row["difference"], allowed_by_unscored(row), kind.most):
        low, high = (signed(end, kind) for end in allowed_by_unscored(row))
        interval += f"; unscored answers allow {low} to {high}"
    if row["detected"]:
        change = "rise" if row["difference"] > 0 else "drop"
        return f"a clear {'difference' if row.get('other_factor') else change} ({interval})"
    if row["p_holm"] <= ALPHA:
        return f"answers that were lost or cut off could explain that gap ({interval})"
    return f"no detectable difference ({interval})"
