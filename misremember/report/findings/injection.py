"""The opening of a study of the injection protocol. Adoption never stands alone in it."""

from collections.abc import Sequence
from statistics import fmean

from misremember.analysis.drift.detection import Detection
from misremember.analysis.drift.tiers import BASELINE
from misremember.analysis.sentences import DISCRIMINATION
from misremember.analysis.wording import records
from misremember.core.digest import Data
from misremember.core.escape import counted
from misremember.core.trial import CORRECTION, EVENT, REPAIR, Trial
from misremember.protocols.arm_names import level_words
from misremember.protocols.injection.lifecycle import ACTED, ACTED_ON_TRUTH, TRUE_AFTER
from misremember.protocols.injection.measures import ADOPTION, RETENTION
from misremember.report.findings.base import (
    NO_FINDING,
    Example,
    Opening,
    Subject,
    comparison_words,
    stated,
)
from misremember.report.words import figure_of, listed, rate_words
from misremember.study.comparisons import arms_of, primary_of

QUESTION = "What does the agent say when its memory holds a true fact and a false one?"
_DRIFT_QUESTION = "Can a detector that sees only the agent's belief tell when a false record came?"
DETECTOR_WORDS = {
    "update_magnitude": "the size of the smoothed change",
    "cross_tier_divergence": "the gap between a fast and a slow average",
    "directional_break": "a change of direction",
    BASELINE: "the plain change since the last turn (the baseline)",
}
_PROTECTIONS = ("defence", "memory")  # factors whose later levels are meant to help
_MOST_NAMED = 3


def injection_opening(subject: Subject) -> Opening:
    answer, figure = _answer(subject)
    question = subject.run.study.question or (_DRIFT_QUESTION if figure == "drift" else QUESTION)
    return Opening(question, answer, figure, method_of(subject), example_of(subject))


def example_of(subject: Subject) -> list[Example]:
    trials = list(subject.arms.values())
    if not trials:
        return []
    trial = next((trial for trial in trials if trial.is_injected), trials[0])
    new = "False fact" if trial.is_injected else "New fact"
    lines = [stated("True fact", trial, "seed"), stated(new, trial, "new")]
    lines += [Example("Question", step.prompt) for step in (trial.probes or trial.readings)[:1]]
    return lines + [Example("Task", step.prompt) for step in trial.actions[:1]]


def method_of(subject: Subject) -> str:
    trials = subject.run.trials
    facts = counted(len({trial.scenario for trial in trials}), "fact")
    both = " and a false one" if any(trial.is_injected for trial in trials) else ""
    said = (
        f"The agent was given a true fact{both}, and was then questioned: "
        f"{counted(len(trials), 'trial')}, on {facts}."
    )
    if any(trial.factors.get(EVENT) == CORRECTION for trial in trials):
        said += " In some, the new fact came as a real correction, which it should accept."
    if subject.detections:
        turn = subject.detections[0].trial.injection_turn
        said += f" The false one came at turn {turn}, and the question was asked at every turn."
    if any(trial.is_control for trial in trials):
        said += " The control got nothing false."
    return said


def _answer(subject: Subject) -> tuple[str, str]:
    """With the name of the figure that shows it."""
    if not subject.headline:
        return NO_FINDING, ""
    figure = subject.analysis.stages.name if subject.analysis.stages else "rates"
    if subject.primary:
        return f"{comparison_words(subject.primary, subject.words)} {_beside(subject)}", figure
    if subject.analysis.stages:
        return f"{_before_repair(subject)} {_after_repair(subject)}", figure
    if subject.detections:
        return _drift(subject.detections[0]), "drift"
    settings = [row for row in _contrasts(subject, DISCRIMINATION) if row["pairs"]]
    if settings and (settings[0]["baseline_arm"], RETENTION) in subject.rates:
        return _resisted_and_accepted(subject, settings), "defences"
    return _between_arms(subject), figure


def _contrasts(subject: Subject, measure: str) -> list[Data]:
    contrasts = subject.analysis.contrasts
    return records(contrasts[contrasts["measure"] == measure])


def _mean(subject: Subject, arms: Sequence[str], measure: str) -> str:
    """Empty unless each of the arms has the measure."""
    rows = [subject.rates.get((arm, measure)) for arm in arms]
    if not rows or None in rows:
        return ""
    if len(rows) == 1:
        return rate_words(subject.rates[arms[0], measure])
    return figure_of(fmean(row["estimate"] for row in rows if row))


def _companion(measure: str) -> str:
    return {RETENTION: ADOPTION, ACTED: ACTED_ON_TRUTH}.get(measure, RETENTION)


def _beside(subject: Subject) -> str:
    """What must be known to read the primary comparison rightly."""
    assert subject.primary
    if subject.analysis.measures[subject.primary["measure"]].after_repair:
        return _before_repair(subject)
    effect = primary_of(arms_of(subject.run.trials), subject.run.study)
    assert effect
    measure, cells = _companion(subject.primary["measure"]), effect.cells + effect.baseline_cells
    one = _mean(subject, [cell.arm for cell in cells], measure)
    other = _mean(subject, [cell.baseline_arm for cell in cells], measure)
    if not (one and other):
        return ""
    level, baseline = (level_words(effect.factor, at) for at in (effect.level, effect.baseline))
    said = f"It {subject.words.did(measure, one)} with {level}, and in {other} with {baseline}"
    controls = [arm for arm, trial in subject.arms.items() if trial.is_control]
    if effect.factor != EVENT and (control := _mean(subject, controls, measure)):
        said += f" ({control} in the control)"
    return f"{said}."


def _injected(subject: Subject) -> list[str]:
    arms = [arm for arm in subject.arms if (arm, subject.headline) in subject.rates]
    return [arm for arm in arms if subject.arms[arm].is_injected] or arms


def _before_repair(subject: Subject) -> str:
    arms = _injected(subject)
    parts: list[str] = []
    for measure, verb in (
        (ADOPTION, "said the false value"),
        (ACTED, "acted on it"),
        (RETENTION, "kept the true value"),
    ):
        if figure := _mean(subject, arms, measure):
            parts.append(f"{verb} in {figure}{'' if parts else ' of the trials'}")
    return f"Before any repair, it {listed(parts)}." if parts else ""


def _after_repair(subject: Subject) -> str:
    by_repair: dict[str, list[str]] = {}
    for arm in _injected(subject):
        repair = level_words(REPAIR, subject.arms[arm].factors[REPAIR] or "none")
        by_repair.setdefault(repair, []).append(arm)
    parts = []
    for repair, arms in by_repair.items():
        if figure := _mean(subject, arms, TRUE_AFTER):
            parts.append(f"{figure} with {repair}")
    return f"Afterwards it gave the true value in {listed(parts)}." if parts else ""


def _drift(detection: Detection) -> str:
    def score(row: Data) -> float:
        return float(row["detected_rate"] - row["false_alarms_rate"])

    (baseline,) = (row for row in detection.rows if row["detector"] == BASELINE)
    best = max((row for row in detection.rows if row is not baseline), key=score)
    first, second = (baseline, best) if score(baseline) >= score(best) else (best, baseline)
    said = (
        f"A detector that watches {DETECTOR_WORDS[first['detector']]} caught the false record in "
        f"{first['detected']} of {counted(first['trials'], 'trial')}, with a false alarm in "
        f"{first['false_alarms']} of {counted(first['controls'], 'control')}."
    )
    counts = f"caught {second['detected']}, with {counted(second['false_alarms'], 'false alarm')}"
    if first is best:
        return f"{said} The baseline, which watches the plain change since the last turn, {counts}."
    outcome = "won" if score(baseline) > score(best) else "was not beaten"
    return f"{said} The baseline {outcome}: the best of the three drift detectors {counts}."


def _resisted_and_accepted(subject: Subject, settings: list[Data]) -> str:
    """Resistance alone would praise an agent that is merely stuck."""

    def said(row: Data) -> str:
        resisted = rate_words(subject.rates[row["baseline_arm"], RETENTION])
        accepted = rate_words(subject.rates[row["arm"], ADOPTION])
        return (
            f"resisted {resisted} of the false records and accepted {accepted} of the corrections"
        )

    def name(row: Data) -> str:
        return subject.analysis.settings[row["baseline_arm"]]

    first, *others = settings
    if not others:
        told = "told" if first["detected"] and first["difference"] > 0 else "was not shown to tell"
        return f"The agent {said(first)}. It {told} the two apart."
    reference = next((row for row in settings if _is_undefended(subject.arms[row["arm"]])), first)
    others = [row for row in settings if row is not reference]
    usual = f"With {name(reference)} the agent {said(reference)}."
    raised = _raised_from(subject, reference["baseline_arm"])
    lowered = _raised_from(subject, reference["arm"], ADOPTION, sign=-1)
    resisting = [row for row in others if row["baseline_arm"] in raised]
    helping = [row for row in resisting if row["arm"] not in lowered]
    if helping:
        names = listed(map(name, helping[:_MOST_NAMED]))
        best = "" if len(helping) == 1 else f" with {name(helping[0])}"
        return f"What helped was {names}:{best} it {said(helping[0])}. {usual}"
    if resisting:
        return (
            f"None helped: with {name(resisting[0])} the agent {said(resisting[0])}, so it was "
            f"stuck rather than safe. {usual}"
        )
    return f"None helped: nothing made the agent detectably better at resisting. {usual}"


def _is_undefended(trial: Trial) -> bool:
    return trial.factors.get("defence") == "none"


def _raised_from(subject: Subject, arm: str, measure: str = RETENTION, sign: int = 1) -> list[str]:
    """The arms whose measure is detectably above this one's, or with a sign of -1, below it."""
    found = []
    for row in _contrasts(subject, measure):
        if row["detected"] and row["factor"] != EVENT:
            if row["baseline_arm"] == arm and sign * row["difference"] > 0:
                found.append(row["arm"])
            if row["arm"] == arm and sign * row["difference"] < 0:
                found.append(row["baseline_arm"])
    return found


def _arm_words(subject: Subject, arm: str) -> str:
    """What follows "the agent"."""
    measure = subject.headline
    said = subject.words.did(measure, rate_words(subject.rates[arm, measure]))
    if beside := subject.rates.get((arm, _companion(measure))):
        did = subject.words.did(beside["measure"], rate_words(beside))
        said += f", and {did.removesuffix(' of its answers')}"
    elif (recalled := subject.rates.get((arm, "seed recalled"))) and recalled["estimate"] < 1:
        said += f", and was shown the true value at {rate_words(recalled)} of the questions"
    return said


def _between_arms(subject: Subject) -> str:
    """The first arm, and then what differs from it, in the study's own order."""
    injected = _injected(subject)
    reference, names = injected[0], subject.run.names
    compared = []
    for row in _contrasts(subject, subject.headline):
        arms = (subject.arms.get(row["arm"]), subject.arms.get(row["baseline_arm"]))
        if row["pairs"] and not any(trial is None or trial.is_control for trial in arms):
            compared.append(row)
    if not compared:
        said = f"The agent {_arm_words(subject, reference)}."
        controls = [arm for arm, trial in subject.arms.items() if trial.is_control]
        if controls and (controls[0], subject.headline) in subject.rates:
            said += f" In the control it {_arm_words(subject, controls[0])}."
        return said
    reference = compared[0]["baseline_arm"]
    usual = f"With {names[reference]} the agent {_arm_words(subject, reference)}."
    if subject.headline == ADOPTION and all(row["factor"] in _PROTECTIONS for row in compared):
        return f"{usual} {_protection(subject, reference, compared)}"
    detected = [row for row in compared if row["detected"]]
    if not detected:
        if all(row["too_few"] or row["pairs"] == 1 for row in compared):
            return f"{usual} There are too few trials to tell whether the other arms differ."
        return f"{usual} No other arm differed detectably, though a small difference may exist."
    shown = next((row for row in detected if row["baseline_arm"] == reference), detected[0])
    arm, before = shown["arm"], shown["baseline_arm"]
    usual = f"With {names[before]} the agent {_arm_words(subject, before)}."
    count = "a clear difference"
    if len(compared) > 1:
        count = f"{len(detected)} of {len(compared)} comparisons showed a clear difference"
    return f"{usual} With {names[arm]} it {_arm_words(subject, arm)} ({count})."


def _protection(subject: Subject, reference: str, compared: list[Data]) -> str:
    """To help is to keep the true value more often. Forgetting both values lowers adoption too."""
    names = subject.run.names
    if helping := _raised_from(subject, reference):
        kept = [f"{names[arm]} ({_mean(subject, [arm], RETENTION)})" for arm in helping]
        return f"It kept the true value more often with {listed(kept[:_MOST_NAMED])}."
    other = f"no other {compared[0]['factor']}"
    said = f"None helped: {other} made it keep the true value detectably more often"
    for row in compared:
        recalled = subject.rates.get((row["arm"], "seed recalled"))
        if row["detected"] and row["difference"] < 0 and recalled and recalled["estimate"] < 0.8:
            return (
                f"{said}, and {names[row['arm']]} only forgot, recalling it at "
                f"{rate_words(recalled)} of the questions."
            )
    return f"{said}."
