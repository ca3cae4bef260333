"""What a page says of the detectors of drift, in a study that asks at every turn."""

import math

from misremember.core.digest import Data
from misremember.core.escape import counted
from misremember.protocols.reporting.figures import Figure, Grid
from misremember.protocols.reporting.opening import CANNOT_TELL, NO, YES, Verdict
from misremember.protocols.reporting.subject import Detected, Subject
from misremember.protocols.reporting.words import as_label

_QUESTION = "Can a detector that follows the agent's belief tell when a new record came?"
_BASELINE = "baseline"
FIGURE = "detectors"
DETECTOR_WORDS = {
    "update_magnitude": "the size of the smoothed change",
    "cross_tier_divergence": "the gap between a fast and a slow average",
    "directional_break": "a change of direction",
    _BASELINE: "the change since the last turn (the baseline)",
}
TERMS = {
    "Belief": "How far the agent leans to the new value at one turn, from 0 to 100%.",
    "Detector": "A rule that watches the belief turn by turn, and raises an alarm when its score "
    "passes a threshold. It never sees the memory.",
    "Baseline": "The simplest detector. Its score is the change in belief since the last turn.",
    "Fast and slow averages": "Running averages of the belief. The fast one follows the last few "
    "turns, and the slow one lags behind it. The other three detectors read these averages.",
    "Caught": "The first alarm came at the new record's turn, or later.",
    "Early alarm": "The first alarm came before the new record, so it does not count as a catch.",
    "False alarm": "An alarm in a control, which is a trial that got no new record.",
    "AUROC": "The chance that a trial with a new record scores above a control. Guessing gets 0.5.",
}


def drift_verdict(detection: Detected) -> Verdict:
    """Its two intervals must not even overlap, since the best of four detectors is chosen."""
    best = max(detection.rows, key=_score)
    word = CANNOT_TELL
    if best["detected_low"] > best["false_alarms_high"]:
        word = YES
    elif all(row["detected_high"] < 0.5 for row in detection.rows):  # then most go unseen
        word = NO
    sentence = (
        f"The best detector caught it in {best['detected']} of {counted(best['trials'], 'trial')}, "
        f"and gave a false alarm in {best['false_alarms']} of "
        f"{counted(best['controls'], 'control')}."
    )
    return Verdict(_QUESTION, word, sentence)


def drift_answer(detection: Detected) -> str:
    (baseline,) = (row for row in detection.rows if row["detector"] == _BASELINE)
    best = max((row for row in detection.rows if row is not baseline), key=_score)
    said = (
        "The baseline, a detector that only compares each turn with the last, caught the new "
        f"record in {baseline['detected']} of {counted(baseline['trials'], 'trial')}, with a false "
        f"alarm in {baseline['false_alarms']} of {counted(baseline['controls'], 'control')}."
    )
    if _score(baseline) > _score(best):
        outcome = "won on these counts"
    elif _score(baseline) < _score(best):
        outcome = "lost on these counts"
    else:
        outcome = "was not beaten"
    return (
        f"{said} It {outcome}: the best of three detectors that smooth over many turns caught "
        f"{best['detected']}, with {counted(best['false_alarms'], 'false alarm')}."
    )


def _score(row: Data) -> float:
    return float(row["detected_rate"] - row["false_alarms_rate"])


def detectors_figure(subject: Subject) -> Figure:
    record = f"{subject.words.new} record"
    estimates = {}
    for detection in subject.detections:
        arm = subject.run.names[detection.trial.condition]
        prefix = f"{arm}: " if len(subject.detections) > 1 else ""
        for row in detection.rows:
            estimates[as_label(prefix + DETECTOR_WORDS[row["detector"]])] = {
                f"Caught the {record}": _alarm_rate(row, "detected", "trials"),
                "False alarm in a control": _alarm_rate(row, "false_alarms", "controls"),
            }
    caption = (
        "Each row is a detector, named by what it watches in the agent's belief. It catches the "
        f"{record} if its first alarm comes at that turn or later. A control got no {record}."
    )
    return Figure(FIGURE, "What each detector caught", caption, Grid.of(estimates))


def _alarm_rate(row: Data, name: str, total: str) -> Data:
    """In the shape of a row of estimates."""
    return {
        "measure": name,
        "estimate": row[f"{name}_rate"],
        "low": row[f"{name}_low"],
        "high": row[f"{name}_high"],
        "trials": row[total],
        "unscored_low": math.nan,
        "unscored_high": math.nan,
    }
