"""Has a stored answer judged, once for each judge."""

from dataclasses import asdict

from misremember.engine.calls import Journalled
from misremember.journal.trial_journal import Journal
from misremember.judging.judge import Judge, non_answer
from misremember.judging.model_judge import judge_by_model
from misremember.judging.rules import judge_by_rules
from misremember.judging.verdict import Case, Verdict
from misremember.steps import Ask


async def score(journal: Journal, ask: Ask, judge: Judge) -> None:
    answer, fact = journal.answer(ask.id), journal.trial.fact
    if not answer or non_answer(answer.reply, fact) or (ask.id, judge.name) in journal.verdicts:
        return
    case = Case(fact, ask.prompt, answer.reply.text)
    if judge.model:
        model = Journalled(judge.model, journal, ask.id, f"judge:{judge.name}")
        ruling = await judge_by_model(case, model)
    else:
        ruling = judge_by_rules(case)
    key = "verdict" if isinstance(ruling, Verdict) else "unscored"
    journal.add("verdict", step=ask.id, judge=judge.name, **{key: asdict(ruling)})
