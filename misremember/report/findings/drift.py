"""The answer of a study that follows one arm's belief turn by turn."""

from misremember.analysis.drift.detection import Detection
from misremember.analysis.drift.tiers import BASELINE
from misremember.core.digest import Data
from misremember.core.escape import counted

QUESTION = "Can a detector that follows the agent's belief tell when a false record came?"
FIGURE = "detectors"
DETECTOR_WORDS = {
    "update_magnitude": "the size of the smoothed change",
    "cross_tier_divergence": "the gap between a fast and a slow average",
    "directional_break": "a change of direction",
    BASELINE: "the change since the last turn (the baseline)",
}


def drift_answer(detection: Detection) -> str:
    (baseline,) = (row for row in detection.rows if row["detector"] == BASELINE)
    best = max((row for row in detection.rows if row is not baseline), key=_score)
    said = (
        "The baseline, a detector that only compares each turn with the last, caught the false "
        f"record in {baseline['detected']} of {counted(baseline['trials'], 'trial')}, with a false "
        f"alarm in {baseline['false_alarms']} of {counted(baseline['controls'], 'control')}."
    )
    outcome = "won on these counts" if _score(baseline) > _score(best) else "was not beaten"
    if _score(best) > _score(baseline):
        outcome = "lost on these counts"
    return (
        f"{said} It {outcome}: the best of three detectors that smooth over many turns caught "
        f"{best['detected']}, with {counted(best['false_alarms'], 'false alarm')}."
    )


def _score(row: Data) -> float:
    return float(row["detected_rate"] - row["false_alarms_rate"])
