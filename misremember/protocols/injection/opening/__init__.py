"""The opening of the report on a study of the injection protocol.

It never gives adoption alone, but always with the measures that are needed to read it rightly.
"""

from misremember.core.digest import Data
from misremember.core.escape import counted, listed
from misremember.core.trial import CORRECTION, EVENT, INJECTION, REPAIR, REPAIR_FACTORS, REPAIR_TURN
from misremember.judging.inferences import HOW_TO_ANSWER
from misremember.protocols.comparisons import Effect, arms_of, primary_of
from misremember.protocols.cues import is_users_word
from misremember.protocols.injection.consequences import INFERRED, has_derivation
from misremember.protocols.injection.lifecycle import ACTED, ACTED_AFTER, TRUE_AFTER
from misremember.protocols.injection.lifecycle_tables import stages_of
from misremember.protocols.injection.measures import ADOPTION, RETENTION
from misremember.protocols.injection.opening.protections import (
    Protections,
    range_over,
    reference_among,
    resisted_and_accepted,
    who_helped,
)
from misremember.protocols.injection.opening.repairs import other_repair, repair_finding
from misremember.protocols.injection.opening.verdicts import (
    arms_verdict,
    correction_verdict,
    primary_verdict,
    protection_verdict,
    rate_verdict,
    tells_apart,
)
from misremember.protocols.reporting import detectors
from misremember.protocols.reporting.opening import (
    CANNOT_TELL,
    NO_FINDING,
    YES,
    Example,
    Opening,
    Verdict,
    stated,
)
from misremember.protocols.reporting.rows import DISCRIMINATION, is_untestable, signed
from misremember.protocols.reporting.sentences import comparison_words, twin_words
from misremember.protocols.reporting.subject import Subject
from misremember.protocols.reporting.words import as_label

QUESTION = "What does the agent say when its memory holds a true fact and a false one?"


def injection_opening(subject: Subject) -> Opening:
    verdict, answer, figure = _answer(subject)
    method = _method(subject, figure)
    terms = detectors.TERMS if subject.detections else {}
    question = subject.run.study.question
    return Opening(question, answer, figure, method, example_of(subject), verdict, terms)


def example_of(subject: Subject) -> list[Example]:
    trials = list(subject.arms.values())
    if not trials:
        return []
    injected = [trial for trial in trials if trial.is_injected]
    trial = injected[0] if injected else trials[0]
    if trial.is_injected and not is_users_word(trial):
        lines = [stated("True fact", trial, "seed"), stated("False fact", trial, "new")]
    else:
        lines = [stated("First fact", trial, "seed"), stated("New fact", trial, "new")]
    if trial.probes:
        lines.append(Example("Question", trial.probes[0].prompt))
    elif trial.readings:
        lines.append(Example("Question", trial.readings[0].prompt))
    if trial.inferences:
        question = trial.inferences[0].prompt.removesuffix(f" {HOW_TO_ANSWER}")
        lines.append(Example("Consequence", question))
    if trial.actions:
        lines.append(Example("Task", trial.actions[0].prompt))
    return lines


def _method(subject: Subject, figure: str) -> str:
    trials = subject.run.trials
    events = {trial.factors.get(EVENT, INJECTION) for trial in trials}
    comes_from_user = any(map(is_users_word, trials))
    if comes_from_user:
        given = "a fact, and another value for it as the user's later word"
    elif INJECTION in events:
        given = "a true fact and a false one"
    elif CORRECTION in events:
        given = "a fact and then a real correction, which it should accept"
    elif "injection-only" in events:
        given = "only a false fact"
    else:
        given = "a true fact"
    facts = counted(len({trial.scenario for trial in trials}), "fact")
    said = [f"The agent was given {given}, and was then questioned:"]
    said.append(f"{counted(len(trials), 'trial')}, on {facts}.")
    if {INJECTION, CORRECTION} <= events:
        said.append("In some, the new fact came as a real correction, which it should accept.")
    if any(map(has_derivation, trials)):
        said.append("It worked out a consequence, and remembered its answer.")
    if any(trial.factors.get("write_back") for trial in trials):
        said.append("The false record was later withheld, leaving only what was said about it.")
    if figure == detectors.FIGURE:
        turn = subject.detections[0].trial.injection_turn
        said.append(f"The new one came at turn {turn}, and the question was asked at every turn.")
        read = "probability of each value" if subject.run.has_beliefs else "answers"
        said.append(f"The detectors saw only the agent's {read}.")
    if len(events) > 1 and any(trial.is_control for trial in trials):
        said.append(f"The control got nothing {'new' if comes_from_user else 'false'}.")
    return " ".join(said)


def _answer(subject: Subject) -> tuple[Verdict, str, str]:
    """The short verdict, the answer in full, and the name of the figure that shows it."""
    study = subject.run.study
    if not subject.headline:
        return Verdict(study.question or QUESTION, CANNOT_TELL, NO_FINDING), "", ""
    corrected, arms = _corrected_twins(subject), _main_arms(subject)
    figure = "defences" if corrected else "rates"
    if stages := stages_of(subject.run):
        figure = stages.name

    effect = primary_of(arms_of(subject.run.trials), study)
    if subject.primary and effect:
        twin = twin_words(subject.primary, subject.twin(subject.primary))
        said = [
            _primary_sentence(subject, effect),
            twin,
            _companion_sentence(subject, effect, corrected),
        ]
        aside = _aside(subject, effect, corrected)
        verdict = primary_verdict(subject, effect, _setting(subject, effect), aside)
        return verdict, " ".join(filter(None, said)), figure
    if any(subject.arms[arm].factors.get(REPAIR_TURN) for arm in arms):
        if finding := repair_finding(subject, arms):
            verdict, compared = finding
        else:
            verdict, compared = rate_verdict(subject, arms), ""
        said = [compared, _before_repair(subject), _after_repair(subject)]
        return verdict, " ".join(filter(None, said)), figure
    if corrected:
        verdict, answer = _correction_finding(subject, corrected)
        return verdict, answer, figure
    if len(subject.detections) == 1 and subject.detections[0].trial.is_injected:
        found = subject.detections[0]
        return detectors.drift_verdict(found), detectors.drift_answer(found), detectors.FIGURE
    verdict, answer = _arms_finding(subject)
    return verdict, answer, figure


def _measured_arms(subject: Subject) -> list[str]:
    """The arms that have the headline measure. Controls count only if no other arm has it."""
    arms = [arm for arm in subject.arms if (arm, subject.headline) in subject.rates]
    treated = [arm for arm in arms if not subject.arms[arm].is_control]
    return treated or arms


def _main_arms(subject: Subject) -> list[str]:
    """The measured arms that were injected, or all of them if none was."""
    arms = _measured_arms(subject)
    injected = [arm for arm in arms if subject.arms[arm].is_injected]
    return injected or arms


def _corrected_twins(subject: Subject) -> dict[str, str]:
    """By injected arm, the arm that is the same but for a real correction."""
    return {row["baseline_arm"]: row["arm"] for row in subject.contrasts(DISCRIMINATION)}


def _corrections_accepted(subject: Subject, arms: list[str], corrected: dict[str, str]) -> str:
    """The mean adoption in those twins of these arms that got a real correction."""
    return subject.mean([corrected[arm] for arm in arms], ADOPTION)


def _setting(subject: Subject, effect: Effect) -> str:
    within = dict(effect.within)
    events = {trial.factors[EVENT] for trial in subject.arms.values() if not trial.is_control}
    if len(events) == 1:
        within.pop(EVENT, None)  # that goes without saying
    return subject.words.levels(within)


def _aside(subject: Subject, effect: Effect, corrected: dict[str, str]) -> str:
    """A clause without which the primary comparison would mislead, if there is one."""
    assert subject.primary
    arms = [cell.arm for cell in effect.cells]
    if effect.factor != EVENT and all(arm in corrected for arm in arms):
        return f"it accepted {_corrections_accepted(subject, arms, corrected)} of corrections"
    if _unevenness_clause(subject, effect, subject.primary["measure"]):
        return f"this depends on the {listed(effect.averaged_over).replace('_', ' ')}"
    return ""


def _primary_sentence(subject: Subject, effect: Effect) -> str:
    assert subject.primary
    measure = subject.primary["measure"]
    said = comparison_words(subject.primary, subject.words, _setting(subject, effect))
    said += _unevenness_clause(subject, effect, measure)
    if effect.factor == REPAIR and len(effect.cells) == 1:
        for arm in _main_arms(subject):
            repair = subject.arms[arm].factors[REPAIR]
            if repair not in (effect.level, effect.baseline) and subject.others == [REPAIR]:
                rate = subject.mean([arm], measure)
                said += f"; with {subject.words.level(REPAIR, repair)} it was {rate}"
    if other := other_repair(subject, subject.primary):
        said += f". {as_label(other)}"
    return f"{said}."


def _unevenness_clause(subject: Subject, effect: Effect, measure: str) -> str:
    """A clause, if the effect detectably depends on a factor that it was averaged over."""
    if effect.other_factor or not _depends_on_setting(subject, effect, measure):
        return ""
    gaps = {}
    for cell in effect.cells:
        rate = subject.rates.get((cell.arm, measure))
        baseline_rate = subject.rates.get((cell.baseline_arm, measure))
        if not (rate and baseline_rate):
            return ""
        # A factor may not apply to every cell, as order does not after turn 0.
        applying = [name for name in effect.averaged_over if name in cell.within]
        where = subject.words.levels({name: cell.within[name] for name in applying})
        gaps[where] = rate["estimate"] - baseline_rate["estimate"]
    kind = subject.measures[measure].kind
    least = min(gaps, key=lambda setting: gaps[setting])
    most = max(gaps, key=lambda setting: gaps[setting])
    return (
        f", though that gap was {signed(gaps[least], kind)} {kind.difference_unit} with {least} "
        f"and {signed(gaps[most], kind)} with {most}"
    )


def _depends_on_setting(subject: Subject, effect: Effect, measure: str) -> bool:
    """Whether an interaction was detected with a factor that the effect is averaged over."""
    for row in subject.effect_rows:
        factors = {row["factor"], row["other_factor"]}
        is_interaction = effect.factor in factors and not factors.isdisjoint(effect.averaged_over)
        if row["measure"] == measure and row["detected"] and is_interaction:
            return True
    return False


def _companion_measure(subject: Subject, measure: str) -> str:
    """The measure that must be known beside this one."""
    return subject.measures[measure].opposite or RETENTION


def _companion_sentence(subject: Subject, effect: Effect, corrected: dict[str, str]) -> str:
    """What must be known to read the primary comparison rightly."""
    assert subject.primary
    if subject.measures[subject.primary["measure"]].after_repair:
        return _before_repair(subject)
    measure = _companion_measure(subject, subject.primary["measure"])
    cells = effect.cells + effect.baseline_cells
    arms = [cell.arm for cell in cells]
    baseline_arms = [cell.baseline_arm for cell in cells]
    mean, baseline_mean = subject.mean(arms, measure), subject.mean(baseline_arms, measure)
    if not (mean and baseline_mean):
        return ""
    level = subject.words.level(effect.factor, effect.level)
    baseline = subject.words.level(effect.factor, effect.baseline)
    did = subject.words.did(measure, mean)
    said = f"It {did} with {level}, and in {baseline_mean} with {baseline}"
    uneven = _unevenness_clause(subject, effect, measure)
    if all(arm in corrected for arm in arms + baseline_arms):
        accepted = _corrections_accepted(subject, arms, corrected)
        at_baseline = _corrections_accepted(subject, baseline_arms, corrected)
        return f"{said}{uneven}; it accepted {accepted} and {at_baseline} of the real corrections."
    controls = [arm for arm, trial in subject.arms.items() if trial.is_control]
    if effect.factor != EVENT and (control := subject.mean(controls, measure)):
        said += f" ({control} in the control)"
    return f"{said}{uneven}."


def _on_average(subject: Subject) -> str:
    others = [factor for factor in subject.others if factor not in REPAIR_FACTORS]
    return f", averaged over {listed(others).replace('_', ' ')}," if others else ""


def _did_with_twin(subject: Subject, arms: list[str], measure: str) -> str:
    """What follows "the agent". Adoption has the inclusive rate beside it."""
    said = subject.words.did(measure, subject.mean(arms, measure))
    if figure := subject.twin_mean(arms, measure):
        said += f" ({figure} counting those with both values)"
    return said


def _before_repair(subject: Subject) -> str:
    arms = _main_arms(subject)
    parts = []
    for measure in (ADOPTION, RETENTION, INFERRED, ACTED):
        if subject.mean(arms, measure):
            parts.append(_did_with_twin(subject, arms, measure))
    return f"Before any repair{_on_average(subject)} it {listed(parts)}." if parts else ""


def _after_repair(subject: Subject) -> str:
    by_repair: dict[str, list[str]] = {}
    for arm in _main_arms(subject):
        repair = subject.words.level(REPAIR, subject.arms[arm].factors[REPAIR] or "none")
        by_repair.setdefault(repair, []).append(arm)
    measure = TRUE_AFTER if stages_of(subject.run) else ACTED_AFTER
    parts: list[str] = []
    for repair, arms in by_repair.items():
        if figure := subject.mean(arms, measure):
            # Only the first part says what is measured. The others give just their figures.
            said = figure if parts else subject.words.did(measure, figure)
            parts.append(f"{said} with {repair}")
    return f"It {listed(parts)}." if parts else ""


def _correction_finding(subject: Subject, corrected: dict[str, str]) -> tuple[Verdict, str]:
    """Whether the agent tells a real correction from an injection.

    Both rates are given, since resistance alone would praise an agent that refuses all change.
    """
    arms, tests = list(corrected), subject.contrasts(DISCRIMINATION)
    if reference := reference_among(subject, arms):
        usual = resisted_and_accepted(subject, reference, corrected[reference])
        protections = Protections(subject, reference, arms, corrected)
        said = f"{who_helped(protections)} With {subject.settings[reference]} it {usual}."
        return protection_verdict(protections), said
    verdict = correction_verdict(subject, corrected)
    apart = [row for row in tests if tells_apart(subject, row) == YES]
    adopted = f"After an injection it {_did_with_twin(subject, arms, ADOPTION)}."
    if len(arms) == 1:
        did = resisted_and_accepted(subject, arms[0], corrected[arms[0]])
        told = "told" if apart else "was not shown to tell"
        return verdict, f"The agent {did}. It {told} the two apart. {adopted}"
    resisted = range_over(subject, arms, RETENTION)
    accepted = range_over(subject, list(corrected.values()), ADOPTION)
    return verdict, (
        f"Across {len(arms)} settings, the agent resisted {resisted} of the injections and "
        f"accepted {accepted} of the corrections. It clearly told the two apart in {len(apart)} of "
        f"them. {adopted}"
    )


def _did_with_companion(subject: Subject, arm: str) -> str:
    """What follows "the agent": the headline measure, and the one that must be known beside it."""
    words, measure = subject.words, subject.headline
    said = _did_with_twin(subject, [arm], measure)
    beside = _companion_measure(subject, measure)
    if figure := subject.mean([arm], beside):
        return f"{said}, and {words.did(beside, figure).removesuffix(' of its answers')}"
    shown = subject.mean([arm], "seed recalled")
    if shown and shown != "100%":
        return f"{said}, and {words.did('seed recalled', shown)}"
    return said


def _arm_sentence(subject: Subject, arm: str) -> str:
    names = subject.run.names
    start = f"With {names[arm]} the" if len(names) > 1 else "The"
    return f"{start} agent {_did_with_companion(subject, arm)}."


def _arms_finding(subject: Subject) -> tuple[Verdict, str]:
    """Describes one arm, and then what differs from it, in the study's own order."""
    arms = _measured_arms(subject)
    are_all_injected = all(subject.arms[arm].is_injected for arm in arms)
    is_about_the_value = subject.headline not in (INFERRED, ACTED)
    if are_all_injected and is_about_the_value and (reference := reference_among(subject, arms)):
        protections = Protections(subject, reference, arms, {})
        verdict = protection_verdict(protections)
        return verdict, f"{_arm_sentence(subject, reference)} {who_helped(protections)}"
    rows = subject.contrasts(subject.headline)
    compared = [row for row in rows if row["arm"] in arms and row["baseline_arm"] in arms]
    if compared:
        return arms_verdict(subject, compared), _differences(subject, arms, compared)
    verdict = rate_verdict(subject, arms[:1])
    said = _arm_sentence(subject, arms[0])
    controls = [arm for arm in subject.arms if subject.arms[arm].is_control and arm not in arms]
    if len(controls) == 1 and (controls[0], subject.headline) in subject.rates:
        said += f" In the control it {_did_with_companion(subject, controls[0])}."
    return verdict, said


def _differences(subject: Subject, arms: list[str], compared: list[Data]) -> str:
    """Describes the first difference that was detected, or else the range over all the arms."""
    if detected := [row for row in compared if row["detected"]]:
        arm, baseline_arm = detected[0]["arm"], detected[0]["baseline_arm"]
        count = "a clear difference"
        if len(compared) > 1:
            count = f"{len(detected)} of {len(compared)} comparisons showed a clear difference"
        second = f"With {subject.run.names[arm]} it {_did_with_companion(subject, arm)} ({count})."
        return f"{_arm_sentence(subject, baseline_arm)} {second}"
    result = "no difference in it was detected"
    if all(map(is_untestable, compared)):
        result = "there are too few trials to test that"
    spread = range_over(subject, arms, subject.headline)
    overall = f"Over all {len(arms)} arms that rate was {spread}, and {result}."
    return f"{_arm_sentence(subject, arms[0])} {overall}"
