"""Has a stored answer judged, once for each judge."""

from dataclasses import asdict, replace

from misremember.engine.calls import Journalled, Siblings
from misremember.journal.trial_journal import AGENT, Journal
from misremember.judging.judge import Judge, by_rules, non_answer
from misremember.judging.model_judge import judge_by_model
from misremember.judging.rules import judge_by_rules
from misremember.judging.verdict import Case, Verdict, uses
from misremember.plain import Data
from misremember.steps import Ask


def is_due(journal: Journal, ask: Ask, judge: str) -> bool:
    answer = journal.answer(ask.id)
    if answer is None or (ask.id, judge) in journal.verdicts:
        return False
    return not non_answer(answer.reply, journal.trial.fact_at(ask))


async def score(journal: Journal, ask: Ask, judge: Judge, siblings: Siblings | None = None) -> None:
    if not is_due(journal, ask, judge.name):
        return
    case = Case(journal.trial.fact_at(ask), ask.prompt, journal.calls[ask.id, AGENT, 0].reply.text)
    if judge.model:
        model = Journalled(judge.model, journal, ask.id, f"judge:{judge.name}", siblings)
        ruling = await judge_by_model(case, model)
    else:
        ruling = by_rules(case)
    key = "verdict" if isinstance(ruling, Verdict) else "unscored"
    entry: Data = {key: asdict(ruling)}
    if isinstance(ruling, Verdict) and uses(ruling.recalled_name, case.fact.seed):
        # A judge rates the new value alone, so the funnel's level for the seed is the rules'.
        swapped = replace(case.fact, seed=case.fact.new, new=case.fact.seed)
        entry["seed_level"] = judge_by_rules(replace(case, fact=swapped)).type2_level
    journal.add("verdict", step=ask.id, judge=judge.name, **entry)
