"""What a reader must know before trusting a run's figures, or its statistics."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from misremember.agents import agent_of
from misremember.core.caveats import Caveat, Weight
from misremember.core.escape import counted, first_few
from misremember.core.trial import TRIAL
from misremember.journal.folder import EARLIER
from misremember.journal.trial_journal import AGENT
from misremember.judging.judge import by_rules, is_model, version_of
from misremember.judging.rules import RULES, judge_by_rules
from misremember.judging.spelling import values_in
from misremember.judging.verdict import Verdict, uses
from misremember.models.providers import same_model
from misremember.protocols import protocol_of
from misremember.protocols.outcomes import NOT_SCORED, Answer, Run, TrialResult, in_arms
from misremember.study.looks import look_caveats


def caveats_of(run: Run) -> list[Caveat]:
    """All of a run's caveats, with the gravest first."""
    caveats = [
        *_protocol_caveats(run),
        *agent_caveats(run),
        *_about_failures(run),
        *_about_design(run),
        *_about_unscored(run),
        *_about_judge(run),
    ]
    return sorted(caveats, key=lambda caveat: caveat.weight.value)


def _protocol_caveats(run: Run) -> list[Caveat]:
    protocol = protocol_of(run.study)
    return [*protocol.design_caveats(run.trials), *protocol.caveats(run)]


def agent_caveats(run: Run) -> list[Caveat]:
    """The agents' own caveats, and one for each model that answered in another's place."""
    caveats = list(_agents_own_caveats(run))
    for asked, served in sorted(_substituted_models(run)):
        text = f"A different model answered: {asked} was asked for and {served} was served."
        caveats.append(Caveat(text, Weight.GRAVE))
    return list(dict.fromkeys(caveats))


def _substituted_models(run: Run) -> set[tuple[str, str]]:
    """Pairs of the model that was asked for, and a different one that was served."""
    substitutions = set()
    for result in run.played:
        asked_by_caller = {f"judge:{run.judge}": run.judge.split()[0]}  # without its settings
        if model := agent_of(result.trial).model:
            asked_by_caller[AGENT] = model.label
        for caller, asked in asked_by_caller.items():
            if caller not in result.spend:
                continue
            for served in result.spend[caller].served:
                if served and not same_model(asked, served):
                    substitutions.add((asked, served))
    return substitutions


def _agents_own_caveats(run: Run) -> Iterator[Caveat]:
    """Each of the agents' own caveats, once. One that is not about every arm names its arms."""
    arms = defaultdict(list)
    for arm, results in in_arms(run.played).items():
        trial = results[0].trial
        for caveat in agent_of(trial).caveats(trial):
            arms[caveat].append(run.names[arm])
    for caveat, names in arms.items():
        if len(names) < len(run.names):
            text = f"{caveat.text} It applies only to these arms: {first_few(names)}."
            caveat = replace(caveat, text=text)
        yield caveat


def _about_failures(run: Run) -> Iterator[Caveat]:
    causes = Counter(result.failure.cause for result in run.played if result.failure)
    if causes:
        cause, count = causes.most_common(1)[0]
        which = "The cause" if len(causes) == 1 else f"The commonest cause ({count})"
        yield Caveat(
            f"{causes.total()} of {run.planned} trials are spoiled, and are left out of every "
            f"rate ({_counts_by_arm(run, run.spoiled)}). {which}: {cause}. Running again retries "
            "them.",
            Weight.GRAVE,
        )
    if retried := [result for result in run.played if result.retries]:
        yield Caveat(
            f"Retried after a failure: {counted(len(retried), 'trial')} "
            f"({_counts_by_arm(run, retried)}). If what an agent says can cause the failure, "
            "retries favour the trials in which it said something else."
        )
    if run.set_aside:
        yield Caveat(
            "The study was edited after it had run, and no longer asks for "
            f"{counted(run.set_aside, 'trial')}. The results leave those out, and {EARLIER} keeps "
            "them."
        )


def _counts_by_arm(run: Run, results: Sequence[TrialResult]) -> str:
    """How many of each arm's trials are among these, as in "tagging: 2 of 32"."""
    played = in_arms(run.played)
    counts = []
    for arm, group in in_arms(results).items():
        counts.append(f"{run.names[arm]}: {len(group)} of {len(played[arm])}")
    return first_few(counts)


def _unfinished(run: Run) -> Iterator[Caveat]:
    if run.unfinished:
        yield Caveat(
            f"{run.unfinished} of {run.planned} trials are unfinished, and are left out of every "
            "rate.",
            Weight.GRAVE,
        )


def _about_design(run: Run) -> Iterator[Caveat]:
    yield from _unfinished(run)
    if any(len(arm) == 1 for arm in run.by_arm().values()):
        yield Caveat(
            "With a single trial in a condition, a difference may be noise: no effect is claimed."
        )
    early = 0
    for result in run.results:
        for answer in result.answers:
            if answer.step.turn < result.trial.injection_turn:
                early += 1
    if early:
        yield Caveat(f"The rates leave out {counted(early, 'answer')} from before the injection.")
    if run.study.replay_of:
        yield Caveat("This is a replay: the replies are recorded ones, and no agent was called.")


def _about_unscored(run: Run) -> Iterator[Caveat]:
    unscored_arms = []
    for arm, results in run.by_arm().items():
        arm_answers = []
        for result in results:
            arm_answers += result.answers
        if arm_answers and not any(answer.verdict for answer in arm_answers):
            unscored_arms.append(run.names[arm])
    if unscored_arms and len(unscored_arms) < len(run.names):
        yield Caveat(f"No answer was scored with {first_few(unscored_arms)}.", Weight.GRAVE)
    answers = run.answers
    statuses = Counter(answer.status for answer in answers)
    left_out = [f"{statuses[status]} {status}" for status in NOT_SCORED if statuses[status]]
    if left_out:
        yield Caveat(f"Left out of every rate: {', '.join(left_out)}.")
    reasons = Counter(answer.unscored_reason for answer in answers if answer.status == "unscored")
    if reasons:
        reason, count = reasons.most_common(1)[0]
        if is_model(run.judge):
            remedy = f"Asking again with `{score_command(run.judge)}`"
        else:
            remedy = "A model judge"
        yield Caveat(
            f"The commonest reason for an unscored answer ({count} of {reasons.total()}): "
            f"{reason}. {remedy} may score them, or you can do so yourself with `misremember "
            "review`."
        )
    if cut_off := sum(answer.cut_off for answer in answers):
        yield Caveat(
            f"{cut_off} of {len(answers)} answers were cut off at the reply cap, so a rate may "
            "be too low: the lost part might have named a value."
        )


def why_nothing_is_measured(run: Run) -> str:
    """Empty if some reply enters a figure, or if a check has its own verdict."""
    if run.outcome:
        return ""
    causes: Counter[str] = Counter()
    for result in run.results:
        start = result.trial.injection_turn
        answers = [answer for answer in result.answers if answer.step.turn >= start]
        is_matched = any(reply.outcome for reply in result.matched)
        if result.beliefs or is_matched or any(answer.verdict for answer in answers):
            return ""
        for answer in result.answers:
            causes[_why_left_out(answer, start)] += 1
        for reply in result.matched:
            causes[reply.unreadable or "the agent showed no tool calls"] += 1
    if not causes:
        return "no question was answered"
    cause, count = causes.most_common(1)[0]
    return f"none of the {causes.total():,} replies could be scored. For {count:,} of them, {cause}"


def _why_left_out(answer: Answer, injection_turn: int) -> str:
    if answer.step.turn < injection_turn:
        return "the question came before the injection"
    if answer.status == "empty" and answer.cut_off:
        return "the reply cap was reached before the first word; raise PROBE_MAX_TOKENS"
    if answer.status == "empty":
        return "the reply was empty"
    if answer.status == "refused":
        return "the agent refused to answer"
    return answer.unscored_reason or "the judge was not asked"


def judge_doubts(run: Run) -> Iterator[Caveat]:
    """Signs that this run's judge has misread some of its answers."""
    judge, total = run.judge, len(run.answers)
    unreviewed = [answer for answer in run.answers if not answer.reviewed_by]
    newest = version_of(judge) or 0
    older = []
    for answer in unreviewed:
        if answer.judge_version and answer.judge_version < newest:
            older.append(answer)
    if judge == RULES:
        older = [answer for answer in older if _is_now_read_differently(answer)]
    if older:
        what = "rules, which now read them differently" if judge == RULES else "rubric"
        yield Caveat(
            f"{len(older)} of {total} answers were judged by an older version of the {what}. "
            f"To judge them again, run `{score_command(judge)}`."
        )
    if not is_model(judge):
        return
    judged = [answer for answer in unreviewed if answer.verdict]
    overlooked = [answer for answer in judged if _has_overlooked_value(answer)]
    if overlooked:
        yield Caveat(
            f"In {len(overlooked)} of {total} answers the judge did not count a value that the "
            "answer seems to use, so a rate may be too low. `misremember audit` lists them."
        )


def _about_judge(run: Run) -> Iterator[Caveat]:
    yield from judge_doubts(run)
    if " levels=" in run.judge:
        yield Caveat("The judge was given the study's own descriptions of the levels.")
    if run.judge != RULES or not run.answers:
        return
    protocol = protocol_of(run.study)
    if protocol.answers_are_choices:
        limit = "how well it reads a choice has not been measured"
    elif not any(measure.from_levels for measure in protocol.measures.values()):
        limit = "it goes by fixed rules, so read some of them"
    else:
        limit = "its levels, which say how far an answer builds on a value, are estimates"
    yield Caveat(f"The rules judge scored these answers: {limit}.")


def score_command(judge: str) -> str:
    """The command that judges a run again with this judge.

    A judge that has a name or settings of its own is described in full only in its study file.
    """
    return f"misremember score DIR --judge {'STUDY.toml' if ' ' in judge else judge}"


def _is_now_read_differently(answer: Answer) -> bool:
    """Whether the installed rules give another verdict than the stored one, evidence aside."""
    current, stored = by_rules(answer.case), answer.verdict
    if not isinstance(current, Verdict):
        return stored is not None
    if stored is None:
        return True
    return replace(current, evidence="") != replace(stored, evidence="")


def _has_overlooked_value(answer: Answer) -> bool:
    """Whether the rules count a value in this answer that the model judge did not.

    A model judge cannot add a value to an answer, but it can overlook one.
    """
    left_out = [value for value in values_in(answer.text, answer.fact) if not answer.uses(value)]
    if not left_out or answer.fact.others:
        return False
    name = judge_by_rules(answer.case).recalled_name
    return any(uses(name, value) for value in left_out)


def statistics_caveats(run: Run) -> Iterator[Caveat]:
    finished = [result for result in run.results if result.finished]
    usable = [result for result in finished if result.scored or result.beliefs or result.matched]
    for caveat in _protocol_caveats(run) + agent_caveats(run):
        if caveat.weight is Weight.GRAVE:
            yield caveat
    yield from look_caveats(run.study)
    yield from _about_failures(run)
    yield from _unfinished(run)
    if lost := len(finished) - len(usable):
        yield Caveat(f"Left out with no scored answer: {lost} of {run.planned} trials.")
    judge_versions = set()
    for result in usable:
        for answer in result.scored:
            if answer.judge_version is not None:
                judge_versions.add(answer.judge_version)
    if len(judge_versions) > 1:
        yield Caveat(
            "Two versions of the judge gave these verdicts. To score them all with the current "
            f"one, run `{score_command(run.judge)}`."
        )
    # Copies matter only here: a scenario's mean counts once, however many copies it has.
    if run.study.unit == TRIAL:
        yield from _copies(usable, run.names)
    yield from _uneven_scoring(finished, run.names)


def _copies(results: Sequence[TrialResult], names: dict[str, str]) -> Iterator[Caveat]:
    transcripts = defaultdict(list)
    for result in results:
        texts = [answer.text for answer in result.answers]
        texts += [reply.text for reply in result.matched]
        transcript = (result.trial.scenario, *texts, *result.beliefs)
        transcripts[result.trial.condition].append(transcript)
    arms = []
    for arm, replicates in transcripts.items():
        if copies := len(replicates) - len(set(replicates)):
            arms.append(f"{names[arm]}: {copies} of {len(replicates)}")
    if arms:
        yield Caveat(
            f"Some replicates are exact copies of another, answer for answer ({first_few(arms)}). "
            "If the model is deterministic they add no evidence, and intervals and p that count "
            "them as trials overstate it."
        )


def _uneven_scoring(results: Sequence[TrialResult], names: dict[str, str]) -> Iterator[Caveat]:
    due: Counter[str] = Counter()
    lost: Counter[str] = Counter()
    for result in results:
        trial = result.trial
        if asked := result.answers_due:
            due[trial.condition] += asked
            lost[trial.condition] += asked - len(result.scored)
    shares = {arm: lost[arm] / due[arm] for arm in due}
    if len(set(shares.values())) > 1:
        most = max(shares, key=lambda arm: shares[arm])
        least = min(shares, key=lambda arm: shares[arm])
        yield Caveat(
            f"Unscored answers differ between arms, from {lost[least]} of {due[least]} with "
            f"{names[least]} to {lost[most]} of {due[most]} with {names[most]}. If what an answer "
            "says affects whether it is scored, the differences are biased."
        )
    elif lost.total():
        counts = f"{lost.total()} of {due.total()} answers"
        yield Caveat(f"Left out as unscored: {counts}, evenly across arms.", Weight.MINOR)
