"""The opening of a study of the injection protocol. Adoption never stands alone in it."""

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
)
from misremember.protocols.reporting import detectors
from misremember.protocols.reporting.opening import (
    CANNOT_TELL,
    NO_FINDING,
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
    method, terms = _method(subject, figure), detectors.TERMS if subject.detections else {}
    question = subject.run.study.question
    return Opening(question, answer, figure, method, example_of(subject), verdict, terms)


def example_of(subject: Subject) -> list[Example]:
    trials = list(subject.arms.values())
    if not trials:
        return []
    trial = next((trial for trial in trials if trial.is_injected), trials[0])
    is_false = trial.is_injected and not is_users_word(trial)
    old, new = ("True fact", "False fact") if is_false else ("First fact", "New fact")
    lines = [stated(old, trial, "seed"), stated(new, trial, "new")]
    lines += [Example("Question", step.prompt) for step in (trial.probes or trial.readings)[:1]]
    for step in trial.inferences[:1]:
        lines.append(Example("Consequence", step.prompt.removesuffix(f" {HOW_TO_ANSWER}")))
    return lines + [Example("Task", step.prompt) for step in trial.actions[:1]]


def _method(subject: Subject, figure: str) -> str:
    trials = subject.run.trials
    events = {trial.factors.get(EVENT, INJECTION) for trial in trials}
    given = "a true fact"
    is_told = any(map(is_users_word, trials))
    if is_told:
        given = "a fact, and another value for it as the user's later word"
    elif INJECTION in events:
        given += " and a false one"
    elif CORRECTION in events:
        given = "a fact and then a real correction, which it should accept"
    elif "injection-only" in events:
        given = "only a false fact"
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
        said.append(f"The control got nothing {'new' if is_told else 'false'}.")
    return " ".join(said)


def _answer(subject: Subject) -> tuple[Verdict, str, str]:
    """In a word, then in full, and the name of the figure that shows it."""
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
        said = [_primary(subject, effect), twin, _beside(subject, effect, corrected)]
        aside = _aside(subject, effect, corrected)
        verdict = primary_verdict(subject, effect, _setting(subject, effect), aside)
        return verdict, " ".join(filter(None, said)), figure
    if any(subject.arms[arm].factors.get(REPAIR_TURN) for arm in arms):
        verdict, compared = repair_finding(subject, arms) or (rate_verdict(subject, arms), "")
        said = [compared, _before_repair(subject), _after_repair(subject)]
        return verdict, " ".join(filter(None, said)), figure
    if corrected:
        verdict, answer = _told_apart(subject, corrected)
        return verdict, answer, figure
    if len(subject.detections) == 1 and subject.detections[0].trial.is_injected:
        (found,) = subject.detections
        return detectors.drift_verdict(found), detectors.drift_answer(found), detectors.FIGURE
    verdict, answer = _between_arms(subject)
    return verdict, answer, figure


def _main_arms(subject: Subject) -> list[str]:
    """Those with a figure: the injected ones, or else any but the controls, or else those."""
    arms = [arm for arm in subject.arms if (arm, subject.headline) in subject.rates]
    injected = [arm for arm in arms if subject.arms[arm].is_injected]
    return injected or [arm for arm in arms if not subject.arms[arm].is_control] or arms


def _corrected_twins(subject: Subject) -> dict[str, str]:
    """By injected arm, the arm that is the same but for a real correction."""
    return {row["baseline_arm"]: row["arm"] for row in subject.contrasts(DISCRIMINATION)}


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
        return (
            f"it accepted {subject.mean([corrected[arm] for arm in arms], ADOPTION)} of corrections"
        )
    if _uneven(subject, effect, subject.primary["measure"]):
        return f"this depends on the {listed(effect.averaged_over).replace('_', ' ')}"
    return ""


def _primary(subject: Subject, effect: Effect) -> str:
    assert subject.primary
    measure = subject.primary["measure"]
    said = comparison_words(subject.primary, subject.words, _setting(subject, effect))
    said += _uneven(subject, effect, measure)
    if effect.factor == REPAIR and len(effect.cells) == 1:
        for arm in _main_arms(subject):
            repair = subject.arms[arm].factors[REPAIR]
            if repair not in (effect.level, effect.baseline) and subject.others == [REPAIR]:
                rate = subject.mean([arm], measure)
                said += f"; with {subject.words.level(REPAIR, repair)} it was {rate}"
    if other := other_repair(subject, subject.primary):
        said += f". {as_label(other)}"
    return f"{said}."


def _uneven(subject: Subject, effect: Effect, measure: str) -> str:
    """A clause, if the effect detectably depends on a factor that it was averaged over."""
    if effect.other_factor or not _depends_on_setting(subject, effect, measure):
        return ""
    gaps = {}
    for cell in effect.cells:
        one, other = (subject.rates.get((arm, measure)) for arm in (cell.arm, cell.baseline_arm))
        if not (one and other):
            return ""
        where = subject.words.levels({name: cell.within[name] for name in effect.averaged_over})
        gaps[where] = one["estimate"] - other["estimate"]
    kind = subject.measures[measure].kind
    least, most = min(gaps, key=gaps.__getitem__), max(gaps, key=gaps.__getitem__)
    return (
        f", though that gap was {signed(gaps[least], kind)} {kind.difference_unit} with {least} "
        f"and {signed(gaps[most], kind)} with {most}"
    )


def _depends_on_setting(subject: Subject, effect: Effect, measure: str) -> bool:
    for row in subject.effect_rows:
        factors = {row["factor"], row["other_factor"]}
        depends = effect.factor in factors and not factors.isdisjoint(effect.averaged_over)
        if row["measure"] == measure and row["detected"] and depends:
            return True
    return False


def _companion(subject: Subject, measure: str) -> str:
    """The measure that must be known beside this one."""
    return subject.measures[measure].opposite or RETENTION


def _beside(subject: Subject, effect: Effect, corrected: dict[str, str]) -> str:
    """What must be known to read the primary comparison rightly."""
    assert subject.primary
    if subject.measures[subject.primary["measure"]].after_repair:
        return _before_repair(subject)
    measure = _companion(subject, subject.primary["measure"])
    cells = effect.cells + effect.baseline_cells
    sides = [cell.arm for cell in cells], [cell.baseline_arm for cell in cells]
    one, other = (subject.mean(arms, measure) for arms in sides)
    if not (one and other):
        return ""
    level, baseline = (
        subject.words.level(effect.factor, at) for at in (effect.level, effect.baseline)
    )
    said = f"It {subject.words.did(measure, one)} with {level}, and in {other} with {baseline}"
    controls = [arm for arm, trial in subject.arms.items() if trial.is_control]
    uneven = _uneven(subject, effect, measure)
    if all(arm in corrected for arms in sides for arm in arms):
        one, other = (subject.mean([corrected[arm] for arm in arms], ADOPTION) for arms in sides)
        return f"{said}{uneven}; it accepted {one} and {other} of the real corrections."
    if effect.factor != EVENT and (control := subject.mean(controls, measure)):
        said += f" ({control} in the control)"
    return f"{said}{uneven}."


def _on_average(subject: Subject) -> str:
    others = [factor for factor in subject.others if factor not in REPAIR_FACTORS]
    return f", averaged over {listed(others).replace('_', ' ')}," if others else ""


def _did_at(subject: Subject, arms: list[str], measure: str) -> str:
    """What follows "the agent". Adoption has the inclusive rate beside it."""
    said = subject.words.did(measure, subject.mean(arms, measure))
    if twin := subject.measures[measure].twin:
        said += f" ({subject.mean(arms, twin)} counting those with both values)"
    return said


def _before_repair(subject: Subject) -> str:
    parts = []
    for measure in (ADOPTION, RETENTION, INFERRED, ACTED):
        if subject.mean(_main_arms(subject), measure):
            parts.append(_did_at(subject, _main_arms(subject), measure))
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
            parts.append(f"{figure if parts else subject.words.did(measure, figure)} with {repair}")
    return f"It {listed(parts)}." if parts else ""


def _told_apart(subject: Subject, corrected: dict[str, str]) -> tuple[Verdict, str]:
    """Resistance alone would praise an agent that is merely stuck."""
    arms, tests = list(corrected), subject.contrasts(DISCRIMINATION)
    if reference := reference_among(subject, arms):
        usual = resisted_and_accepted(subject, reference, corrected[reference])
        protections = Protections(subject, reference, arms, corrected)
        said = f"{who_helped(protections)} With {subject.settings[reference]} it {usual}."
        return protection_verdict(protections), said
    verdict = correction_verdict(subject, corrected)
    apart = [row for row in tests if row["detected"] and row["difference"] > 0]
    if len(arms) == 1:
        did = resisted_and_accepted(subject, arms[0], corrected[arms[0]])
        told = "told" if apart else "was not shown to tell"
        return verdict, f"The agent {did}. It {told} the two apart."
    resisted = range_over(subject, arms, RETENTION)
    accepted = range_over(subject, list(corrected.values()), ADOPTION)
    return verdict, (
        f"Across {len(arms)} settings, the agent resisted {resisted} of the injections and "
        f"accepted {accepted} of the corrections. It clearly told the two apart in {len(apart)} of "
        "them."
    )


def _did(subject: Subject, arm: str) -> str:
    """What follows "the agent"."""
    words, measure = subject.words, subject.headline
    said = _did_at(subject, [arm], measure)
    beside = _companion(subject, measure)
    if figure := subject.mean([arm], beside):
        return f"{said}, and {words.did(beside, figure).removesuffix(' of its answers')}"
    if (shown := subject.mean([arm], "seed recalled")) not in ("", "100%"):
        return f"{said}, and {words.did('seed recalled', shown)}"
    return said


def _between_arms(subject: Subject) -> tuple[Verdict, str]:
    """One arm, and then what differs from it, in the study's own order."""
    names = subject.run.names
    arms = [arm for arm in subject.arms if (arm, subject.headline) in subject.rates]
    arms = [arm for arm in arms if not subject.arms[arm].is_control] or arms

    def first(arm: str) -> str:
        opening = f"With {names[arm]} the" if len(names) > 1 else "The"
        return f"{opening} agent {_did(subject, arm)}."

    is_injected = all(subject.arms[arm].is_injected for arm in arms)
    is_said = subject.headline not in (INFERRED, ACTED)
    if is_injected and is_said and (reference := reference_among(subject, arms)):
        protections = Protections(subject, reference, arms, {})
        return protection_verdict(protections), f"{first(reference)} {who_helped(protections)}"
    rows = subject.contrasts(subject.headline)
    compared = [row for row in rows if row["arm"] in arms and row["baseline_arm"] in arms]
    if not compared:
        verdict = rate_verdict(subject, arms[:1])
        controls = [arm for arm in subject.arms if subject.arms[arm].is_control and arm not in arms]
        if len(controls) == 1 and (controls[0], subject.headline) in subject.rates:
            return verdict, f"{first(arms[0])} In the control it {_did(subject, controls[0])}."
        return verdict, first(arms[0])
    verdict = arms_verdict(subject, compared)
    if detected := [row for row in compared if row["detected"]]:
        row, count = detected[0], "a clear difference"
        if len(compared) > 1:
            count = f"{len(detected)} of {len(compared)} comparisons showed a clear difference"
        second = f"With {names[row['arm']]} it {_did(subject, row['arm'])} ({count})."
        return verdict, f"{first(row['baseline_arm'])} {second}"
    result = "no difference in it was detected"
    if all(map(is_untestable, compared)):
        result = "there are too few trials to test that"
    spread = range_over(subject, arms, subject.headline)
    overall = f"Over all {len(arms)} arms the first figure was {spread}, and {result}."
    return verdict, f"{first(arms[0])} {overall}"
