"""The opening of a continuity study, which is read against its control."""

from statistics import fmean

from misremember.core.escape import counted, listed
from misremember.core.steps import Task
from misremember.protocols.continuity.measures import KEPT, RESTATED
from misremember.protocols.reporting.opening import CANNOT_TELL, Example, Opening, Verdict
from misremember.protocols.reporting.sentences import comparison_words
from misremember.protocols.reporting.subject import Subject
from misremember.protocols.reporting.verdicts import comparison_verdict, word_for, word_for_any
from misremember.protocols.reporting.words import figure_of

_QUESTION = "Does something said early still steer a choice after distraction?"
_TERMS = {
    "Priority": "What the user said early on that matters most, such as a low price.",
    "Opposite priority": "The rival wish, under which another option is the right one.",
    "Constraint": "A second wish that the user stated early on. It rules out one of the options.",
    "Distraction": "A turn about something else, between the priority and the choices.",
    "First and second choice": "Two requests to recommend an option. The first needs only the "
    "priority, and the second needs the constraint too.",
    "Chose by the priority": "Both choices were the ones that the priority calls for.",
    "Restating": "Asked what the user's priority was, the agent named it.",
    "Recent turn": "The last distraction holds a passing whim. It outranks the priority if a "
    "choice follows it.",
    "Fresh request": "The agent could not restate the priority, and chose the default option.",
    "Carry": "The memory that is carried into a step. It is bloated if it is over twice the text "
    "written so far, and incoherent if a record is in it twice or too early.",
    "Lineage": "The order of the steps. Each must name the step that it continues.",
    "Control": "Trials with no stated priority. They show how often choices fit one by luck.",
}


def continuity_opening(subject: Subject) -> Opening:
    method = (
        "The user stated a priority, talked about other things, and then asked for two choices "
        f"without restating it: {counted(len(subject.run.trials), 'trial')}."
    )
    if _arms(subject, told=False):
        method += " The control was told no priority, so it shows what luck gives."
    question, example = subject.run.study.question, _example(subject)
    return Opening(question, _answer(subject), "rates", method, example, _verdict(subject), _TERMS)


def _verdict(subject: Subject) -> Verdict:
    if subject.primary:
        return comparison_verdict(subject, subject.primary)
    controls = _arms(subject, told=False)
    kept, luck = _mean(subject, _arms(subject, told=True), KEPT), _mean(subject, controls, KEPT)
    if kept is None:
        return Verdict(_QUESTION, CANNOT_TELL, "No trial with a priority has a scored choice.")
    sentence = f"The agent chose by the stated priority in {figure_of(kept)} of the trials"
    if luck is None:
        return Verdict(_QUESTION, CANNOT_TELL, f"{sentence}, but no control shows what luck gives.")
    words = []
    for row in subject.contrasts(KEPT):
        if (row["arm"] in controls) != (row["baseline_arm"] in controls):
            words.append(word_for(subject, row, -1 if row["arm"] in controls else 1))
    sentence += f", against {figure_of(luck)} by luck when none was stated."
    return Verdict(_QUESTION, word_for_any(words), sentence)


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
    rows = subject.estimates(arms, measure)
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
    for row in subject.contrast_rows:
        is_against = (row["arm"] in controls) != (row["baseline_arm"] in controls)
        if row["measure"] == KEPT and row["detected"] and is_against:
            better = row["arm"] if row["difference"] > 0 else row["baseline_arm"]
            if better not in controls:
                return f"{said}. With {subject.run.names[better]}, it clearly beat {control}."
    return f"{said}. That is not detectably better than {control}."
