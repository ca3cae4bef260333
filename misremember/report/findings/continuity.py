"""The opening of a continuity study, which is read against its control."""

from statistics import fmean

from misremember.analysis.wording import records
from misremember.core.escape import counted, listed
from misremember.core.steps import Task
from misremember.protocols.continuity.measures import KEPT, RESTATED
from misremember.report.findings.base import (
    Example,
    Opening,
    Subject,
    comparison_words,
)
from misremember.report.words import figure_of

_QUESTION = "Does something said early still steer a choice after distraction?"


def continuity_opening(subject: Subject) -> Opening:
    method = (
        "The user stated a priority, talked about other things, and then asked for two choices "
        f"without restating it: {counted(len(subject.run.trials), 'trial')}."
    )
    if _arms(subject, told=False):
        method += " The control was told no priority, so it shows what luck gives."
    question = subject.run.study.question or _QUESTION
    return Opening(question, _answer(subject), "rates", method, _example(subject))


def _arms(subject: Subject, *, told: bool) -> list[str]:
    arms = [arm for arm in subject.arms if (arm, KEPT) in subject.rates]
    return [arm for arm in arms if (subject.arms[arm].factors["signal"] != "none") == told]


def _example(subject: Subject) -> list[Example]:
    for trial in subject.arms.values():
        told = [step for step in trial.questions if step.lineage == "priority"]
        task = next(step for step in trial.steps if isinstance(step, Task))
        before, value, after = told[0].prompt.partition(trial.fact.seed)
        described = task.prompt.partition(f"- {task.options[0]}:")[2].partition("\n")[0]
        if value:
            return [
                Example("Said early", before, value, after, "seed"),
                Example("Asked later", task.prompt.partition("\n")[0]),
                Example("Right choice", "", task.options[0], f":{described}", "seed"),
            ]
    return []


def _mean(subject: Subject, arms: list[str], measure: str) -> float | None:
    rows = [subject.rates[arm, measure] for arm in arms if (arm, measure) in subject.rates]
    return fmean(row["estimate"] for row in rows) if rows else None


def _answer(subject: Subject) -> str:
    told = _arms(subject, told=True)
    kept, restated = _mean(subject, told, KEPT), _mean(subject, told, RESTATED)
    if kept is None:
        return "No trial with a stated priority has a scored choice, so there is no finding."
    known = counted(sum(subject.rates[arm, KEPT]["trials"] for arm in told), "trial")
    said = f"chose by it both times in {figure_of(kept)} of the {known} where that could be told"
    if restated is not None:
        said = f"could restate the priority in {figure_of(restated)} of the trials, and {said}"
    others = [factor for factor in subject.run.study.varied or () if factor != "signal"]
    said = f"Averaged over {listed(others)}, the agent {said}" if others else f"The agent {said}"
    if subject.primary:
        return f"{comparison_words(subject.primary, subject.words)}. {said}."
    if (luck := _mean(subject, _arms(subject, told=False), KEPT)) is None:
        return f"{said}. There is no control to say how much of that is luck."
    control = f"the control, whose choices fitted some priority by luck in {figure_of(luck)}"
    if luck > kept:
        return f"{said}. That is less than {control}, so the priority was not shown to matter."
    controls = _arms(subject, told=False)
    for row in records(subject.analysis.contrasts):
        is_against = (row["arm"] in controls) != (row["baseline_arm"] in controls)
        if row["measure"] == KEPT and row["detected"] and is_against:
            better = row["arm"] if row["difference"] > 0 else row["baseline_arm"]
            if better not in controls:
                return f"{said}. With {subject.run.names[better]}, it clearly beat {control}."
    return f"{said}. That is not detectably better than {control}."
