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
    """As in a study file."""
    return str(level).lower() if isinstance(level, bool) else str(level)


def sentence(row: Data, kind: Kind, tests: int) -> str:
    """Says a row of contrasts or of effects. A difference is claimed only if it is `detected`."""
    return f"{_subject(row)}: {result_words(row, kind, tests)}"


def _subject(row: Data) -> str:
    subject = f"{row['measure'].capitalize()}{' (estimated)' if row['approximate'] else ''}"
    compared = _against(row["factor"], row["level"], row["baseline"], row["phrases"])
    if row["measure"] == DISCRIMINATION:
        subject += ", corrections accepted minus injections adopted"
    elif other := row.get("other_factor"):
        settings = _against(other, row["other_level"], row["other_baseline"], row["phrases"])
        subject += f", the effect of {compared}, compared with {settings}"
    else:
        subject += f" with {compared}"
    setting = [f"given {row['setting']}"] if row["setting"] else []
    if averaged := row.get("averaged_over"):
        setting.append(f"averaged over {averaged.replace(', ', ' and ').replace('_', ' ')}")
    return f"{subject} ({'; '.join(setting)})" if setting else subject


def _against(factor: str, level: Level, baseline: Level, own: Phrases) -> str:
    return f"{level_words(factor, level, own)} against {level_words(factor, baseline, own)}"


def result_words(row: Data, kind: Kind, tests: int) -> str:
    doubts, counts = _doubts(*row["doubts"])
    if not row["pairs"]:
        arms = "every arm" if "effect" in row else "both arms"
        return f"no replicate has data in {arms}, so nothing is compared.{counts}"
    means = f"{kind.text(row['mean'])} against {kind.text(row['baseline_mean'])}"
    if row.get("other_factor"):
        means = f"{signed(row['mean'], kind)} against {signed(row['baseline_mean'], kind)}"
    size = f"{signed(row['difference'], kind)} {kind.difference_unit}"
    unscored = _unscored_difference(row, kind)
    if row["pairs"] == 1:
        return f"{means}, {size} in a single pair, which cannot be told from noise.{unscored}"
    if for_these := row.get("by_trial"):
        these = "this scenario" if row["scenarios"] == 1 else f"these {row['scenarios']} scenarios"
        return (
            f"too few scenarios to test. For {these} alone: {result_words(for_these, kind, tests)}"
        )
    verdict = "no detectable difference"
    if row["detected"]:
        verdict = "higher" if row["difference"] > 0 else "lower"
    elif row["too_few"]:
        verdict = f"too few {'scenarios' if row['unit'] == SCENARIO else 'pairs'} to test"
    elif row["p_holm"] <= ALPHA:
        verdict = f"no difference is claimed, since {doubts} could explain it"
    over = f" in {row['scenarios']} scenarios" if row["scenarios"] > 1 else ""
    p = rounded_p(row["p_holm"])
    if row["p_holm"] >= _LEAST_P:
        p = f"= {p}"
    said = (
        f"{verdict}, {means} "
        f"({size}, 95% interval {signed(row['low'], kind)} to {signed(row['high'], kind)}; "
        f"{'p' if row['is_alone'] else 'Holm p'} {p}; {counted(row['pairs'], 'pair')}{over})."
        f"{unscored}"
    )
    if not row["detected"]:
        said += counts
    if row["p"] <= ALPHA < row["p_holm"]:
        said += f" The interval leaves out zero, but is not corrected for {tests} comparisons."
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
        f" Unscored answers allow a difference of {signed(low, kind)} to {signed(high, kind)} "
        f"{kind.difference_unit}."
    )


def rounded_p(p: float) -> str:
    """Rounded up, so that a p just over the threshold never reads as on it."""
    rounded = Context(prec=2, rounding=ROUND_CEILING).create_decimal(f"{p:.12f}")
    return f"< {_LEAST_P}" if p < _LEAST_P else f"{float(rounded):g}"
