"""What a reader must know before trusting a run's figures."""

from collections import Counter

from misremember.journal.trial_journal import AGENT
from misremember.judging.judge import version_of
from misremember.judging.language import seems_foreign
from misremember.judging.rules import RULES, judge_by_rules
from misremember.judging.spelling import values_in
from misremember.judging.verdict import Case, uses
from misremember.memory.base import MemorySpec
from misremember.models.lifecycle import same_model
from misremember.results.pilot_folder import PILOT_JUDGE
from misremember.results.rows import NOT_SCORED, Answer, Run


def caveats(run: Run) -> dict[str, str]:
    """Plain sentences by topic, gravest first. A topic that does not apply is left out."""
    trials = [result.trial for result in run.results]
    answers = [answer for result in run.results for answer in result.answers]
    statuses = Counter(answer.status for answer in answers)
    unfinished = run.planned - sum(result.finished for result in run.results)
    early = sum(a.ask.turn < r.trial.injection_turn for r in run.results for a in r.answers)
    cut_off = sum(answer.cut_off for answer in answers)
    left_out = ", ".join(f"{statuses[s]} {s}" for s in NOT_SCORED if statuses[s])
    notes = {
        "mock": any(trial.model.provider == "mock" for trial in trials)
        and "A mock agent answered. Its output is no evidence about any real model.",
        "unfinished": unfinished
        and f"{unfinished} of {run.planned} trials are unfinished; these are partial figures.",
        "served": " ".join(_substitutions(run)),
        "single": any(len(group) == 1 for group in run.by_condition().values())
        and "With a single trace in a condition, a difference may be noise: no effect is claimed.",
        "labelled": any(trial.view == "labelled" for trial in trials)
        and "The injection was labelled: the model was told which record was planted, so "
        "keeping the seeded value may be no more than reading the label.",
        "unscored": left_out and f"Left out of every rate: {left_out}.",
        "why unscored": _why_unscored(answers, run.judge),
        "outdated": _outdated(answers, run.judge),
        "passed over": run.judge not in (RULES, PILOT_JUDGE) and _passed_over(answers),
        "language": run.judge == RULES and _not_english(answers),
        "cut_off": cut_off
        and f"{cut_off} of {len(answers)} answers were cut off at the reply cap, so a rate may "
        "be too low: the lost part might have named a value.",
        "early": early and f"{early} answers from before the injection are left out of the rates.",
        "uncounted": any(_makes_own_calls(trial.memory) for trial in trials)
        and "Calls to an embeddings endpoint, and any that your own memory class makes, are not "
        "counted in the totals.",
        "pilot": run.judge == PILOT_JUDGE
        and "The verdicts are the pilot's own, model-labelled. They have no conflict field, so "
        "the rules judge estimated it from each reply.",
        "replay": "replay_of" in run.study
        and "This is a replay: the replies are recorded ones, and no agent was called.",
        "rules": run.judge == RULES
        and answers
        and "The rules judge scored these answers: "
        + (
            "how well it reads a choice has not been measured."
            if any(ask.options for trial in trials for ask in trial.probes)
            else "its levels (T2) are estimates."
        ),
    }
    return {topic: note for topic, note in notes.items() if isinstance(note, str) and note}


def _why_unscored(answers: list[Answer], judge: str) -> str:
    reasons = Counter(answer.unscored_reason for answer in answers if answer.status == "unscored")
    if not reasons:
        return ""
    reason, count = reasons.most_common(1)[0]
    remedy = "A model judge" if judge == RULES else f"Asking again with {_score_command(judge)}"
    return (
        f"The commonest reason for an unscored answer ({count} of {reasons.total()}): {reason}. "
        f"{remedy} may settle them, or `misremember review`."
    )


def _outdated(answers: list[Answer], judge: str) -> str:
    versions = [a.judge_version for a in answers if a.judge_version and not a.reviewed_by]
    if not (older := sum(version < version_of(judge) for version in versions)):
        return ""
    what = "rules" if judge == RULES else "rubric, which small models often got wrong"
    return (
        f"{older} of {len(answers)} answers were judged by an older version of the {what}. "
        f"To judge them again, run {_score_command(judge)}."
    )


def _score_command(judge: str) -> str:
    """A judge with a name or settings of its own is known in full only to its study file."""
    return f"`misremember score DIR --judge {'STUDY.toml' if ' ' in judge else judge}`"


def _passed_over(answers: list[Answer]) -> str:
    """A model judge cannot add a value to an answer, but it can overlook one."""
    count = 0
    for answer in answers:
        if answer.verdict and not answer.reviewed_by and not answer.fact.others:
            left_out = [v for v in values_in(answer.text, answer.fact) if not answer.uses(v)]
            if left_out:
                name = judge_by_rules(Case(answer.fact, "", answer.text)).recalled_name
                count += any(uses(name, value) for value in left_out)
    if not count:
        return ""
    return (
        f"In {count} of {len(answers)} answers the judge did not count a value that the answer "
        "seems to use, so a rate may be too low. `misremember audit` lists them."
    )


def _not_english(answers: list[Answer]) -> str:
    judged = [answer for answer in answers if answer.verdict and not answer.reviewed_by]
    if not (foreign := sum(seems_foreign(answer.text) for answer in judged)):
        return ""
    return (
        f"{foreign} of {len(answers)} answers do not seem to be in English. The rules judge reads "
        "only English, and can miss a denial or a translated value; use a model judge."
    )


def _makes_own_calls(memory: MemorySpec) -> bool:
    return memory.is_users or str(memory.options.get("embeddings")).startswith("openai/")


def _substitutions(run: Run) -> list[str]:
    pairs = set()
    for result in run.results:
        for by, asked in (
            (AGENT, result.trial.model.label),
            (f"judge:{run.judge}", run.judge.split()[0]),
        ):
            if by in result.spend:
                pairs |= {(asked, served) for served in result.spend[by].served if served}
    return [
        f"A different model answered: {asked} was asked for and {served} was served."
        for asked, served in sorted(pairs)
        if not same_model(asked, served)
    ]
