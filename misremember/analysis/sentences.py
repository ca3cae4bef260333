"""A contrast as a sentence."""

from collections import Counter
from decimal import ROUND_CEILING, Context

from misremember.core.digest import Data
from misremember.core.escape import counted
from misremember.core.trial import SCENARIO, Level
from misremember.protocols.arm_names import Phrases, level_words
from misremember.protocols.rates import Kind, is_notable
from misremember.protocols.reporting.rows import ALPHA, DISCRIMINATION, allowed_by_unscored, signed

_LEAST_P = 0.001


def spelt(level: Level) -> str:
    """A level as it is written in a study file."""
    return str(level).lower() if isinstance(level, bool) else str(level)


def sentence(row: Data, kind: Kind, tests: int) -> str:
    """A row of contrasts or effects in words. A difference is claimed only if it is `detected`."""
    return f"{_subject(row)}: {result_words(row, kind, tests)}"


def _subject(row: Data) -> str:
    """As in "Adoption with tagging against no tagging (given a false record)"."""
    subject: str = row["measure"].capitalize()
    if row["approximate"]:
        subject += " (estimated)"
    compared = _against(row["factor"], row["level"], row["baseline"], row["phrases"])
    if row["measure"] == DISCRIMINATION:
        subject += ", corrections accepted minus injections adopted"
    elif other := row.get("other_factor"):
        settings = _against(other, row["other_level"], row["other_baseline"], row["phrases"])
        subject += f", the effect of {compared}, compared with {settings}"
    else:
        subject += f" with {compared}"
    setting = []
    if row["setting"]:
        setting.append(f"given {row['setting']}")
    if averaged := row.get("averaged_over"):
        setting.append(f"averaged over {averaged.replace(', ', ' and ').replace('_', ' ')}")
    return f"{subject} ({'; '.join(setting)})" if setting else subject


def _against(factor: str, level: Level, baseline: Level, phrases: Phrases) -> str:
    return f"{level_words(factor, level, phrases)} against {level_words(factor, baseline, phrases)}"


def result_words(row: Data, kind: Kind, tests: int) -> str:
    """What follows the colon, as in "lower, 0.0% against 50.0% (-50.0 points, ...)."."""
    doubts, doubt_counts = _doubts(*row["doubts"])
    if not row["pairs"]:
        arms = "every arm" if "effect" in row else "both arms"
        return f"no replicate has data in {arms}, so nothing is compared.{doubt_counts}"
    if row.get("other_factor"):  # an interaction's two means are differences themselves
        means = f"{signed(row['mean'], kind)} against {signed(row['baseline_mean'], kind)}"
    else:
        means = f"{kind.text(row['mean'])} against {kind.text(row['baseline_mean'])}"
    size = f"{signed(row['difference'], kind)} {kind.difference_unit}"
    unscored = _unscored_difference(row, kind)
    if row["pairs"] == 1:
        return f"{means}, {size} in a single pair, which cannot be told from noise.{unscored}"
    if trial_row := row.get("by_trial"):
        these = "this scenario" if row["scenarios"] == 1 else f"these {row['scenarios']} scenarios"
        result_by_trial = result_words(trial_row, kind, tests)
        return f"too few scenarios to test. For {these} alone: {result_by_trial}"

    interval = f"95% interval {signed(row['low'], kind)} to {signed(row['high'], kind)}"
    sample = counted(row["pairs"], "pair")
    if row["scenarios"] > 1:
        sample += f" in {row['scenarios']} scenarios"
    details = f"{size}, {interval}; {_p_words(row)}; {sample}"
    text = f"{_verdict(row, doubts)}, {means} ({details}).{unscored}"
    if not row["detected"]:
        text += doubt_counts
    if row["p"] <= ALPHA < row["p_holm"]:
        text += f" The interval leaves out zero, but is not corrected for {tests} comparisons."
    return text


def _verdict(row: Data, doubts: str) -> str:
    if row["detected"]:
        return "higher" if row["difference"] > 0 else "lower"
    if row["too_few"]:
        return f"too few {'scenarios' if row['unit'] == SCENARIO else 'pairs'} to test"
    if row["p_holm"] <= ALPHA:
        return f"no difference is claimed, since {doubts} could explain it"
    return "no detectable difference"


def _p_words(row: Data) -> str:
    """As in "p < 0.001", or "Holm p = 0.04"."""
    name = "p" if row["is_alone"] else "Holm p"
    p = rounded_p(row["p_holm"])
    return f"{name} = {p}" if row["p_holm"] >= _LEAST_P else f"{name} {p}"


def _doubts(of_arm: Counter[str], of_baseline: Counter[str]) -> tuple[str, str]:
    """What went wrong in either arm, as a list and as sentences that count it.

    For example "spoiled trials", and " Spoiled trials: 2 against 0."
    """
    doubts = [doubt for doubt, _ in (of_arm + of_baseline).most_common()]
    counts = ""
    for doubt in doubts:
        counts += f" {doubt.capitalize()}: {of_arm[doubt]} against {of_baseline[doubt]}."
    return " and ".join(doubts), counts


def _unscored_difference(row: Data, kind: Kind) -> str:
    low, high = allowed_by_unscored(row)
    if not is_notable(row["difference"], (low, high), kind.most):
        return ""
    return (
        f" Unscored answers allow a difference of {signed(low, kind)} to {signed(high, kind)} "
        f"{kind.difference_unit}."
    )


def rounded_p(p: float) -> str:
    """Two digits, rounded up, so that a p just over the threshold never reads as on it."""
    if p < _LEAST_P:
        return f"< {_LEAST_P}"
    rounded = Context(prec=2, rounding=ROUND_CEILING).create_decimal(f"{p:.12f}")
    return f"{float(rounded):g}"
