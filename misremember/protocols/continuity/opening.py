"""The opening of a continuity study, which is read against its control."""

from statistics import fmean

from misremember.core.digest import Data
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
    kept = _mean(subject, _arms(subject, told=True), KEPT)
    luck = _mean(subject, controls, KEPT)
    if kept is None:
        return Verdict(_QUESTION, CANNOT_TELL, "No trial with a priority has a scored choice.")
    sentence = f"The agent chose by the stated priority in {figure_of(kept)} of the trials"
    if luck is None:
        return Verdict(_QUESTION, CANNOT_TELL, f"{sentence}, but no control shows what luck gives.")
    words = []
    for row in subject.contrasts(KEPT):
        if _is_against_control(row, controls):
            # The arm that was told should do better, whichever side of the contrast it is on.
            wanted = -1 if row["arm"] in controls else 1
            words.append(word_for(subject, row, wanted))
    sentence += f", against {figure_of(luck)} by luck when none was stated."
    return Verdict(_QUESTION, word_for_any(words), sentence)


def _is_against_control(row: Data, controls: list[str]) -> bool:
    """Whether exactly one of the contrast's two arms is a control."""
    return (row["arm"] in controls) != (row["baseline_arm"] in controls)


def _arms(subject: Subject, *, told: bool) -> list[str]:
    """Of the arms that have a rate, those that were told a priority, or else the controls."""
    arms = []
    for arm, trial in subject.arms.items():
        was_told = trial.factors["signal"] != "none"
        if was_told == told and (arm, KEPT) in subject.rates:
            arms.append(arm)
    return arms


def _example(subject: Subject) -> list[Example]:
    for trial in subject.arms.values():
        priority_steps = [step for step in trial.questions if step.lineage == "priority"]
        before, value, after = priority_steps[0].prompt.partition(trial.fact.seed)
        if not value:  # the control is told no priority
            continue
        tasks = [step for step in trial.steps if isinstance(step, Task)]
        # A task's prompt is its question, and then a line "- name: description" for each option.
        prompt, right_option = tasks[0].prompt, tasks[0].options[0]
        question = prompt.partition("\n")[0]
        after_name = prompt.partition(f"- {right_option}:")[2]
        description = after_name.partition("\n")[0]
        return [
            Example("Said early", before, value, after, "seed"),
            Example("Asked later", question),
            Example("Right choice", "", right_option, f":{description}", "seed"),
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
    controls = _arms(subject, told=False)
    luck = _mean(subject, controls, KEPT)
    if luck is None:
        return f"{said}. There is no control to say how much of that is luck."
    control = f"the control, whose choices fitted some priority by luck in {figure_of(luck)}"
    if luck > kept:
        return f"{said}. That is less than {control}, so the priority was not shown to matter."
    for row in subject.contrast_rows:
        if row["measure"] == KEPT and row["detected"] and _is_against_control(row, controls):
            better = row["arm"] if row["difference"] > 0 else row["baseline_arm"]
            if better not in controls:
                return f"{said}. With {subject.run.names[better]}, it clearly beat {control}."
    return f"{said}. That is not detectably better than {control}."
