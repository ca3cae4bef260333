"""Has a stored answer judged, and records which calls and which version gave the verdict."""

from dataclasses import asdict, replace

from misremember.core.digest import Data
from misremember.core.steps import Judged
from misremember.journal.calls import JournalledModel, JudgeCalls, SharedCalls
from misremember.journal.trial_journal import AGENT, Journal
from misremember.judging.judge import Judge, by_rules, non_answer, version_of
from misremember.judging.model_judge import judge_by_model
from misremember.judging.rules import judge_by_rules
from misremember.judging.verdict import Case, Unscored, Verdict, uses


def is_due(journal: Journal, probe: Judged, judge: str) -> bool:
    answer = journal.answer(probe.id)
    if answer is None or (probe.id, judge) in journal.verdicts:
        return False
    return not non_answer(answer.reply, journal.trial.fact_at(probe))


async def score(
    journal: Journal, probe: Judged, judge: Judge, shared_calls: SharedCalls | None = None
) -> None:
    """For a run: an answer on which this judge has ruled, in whatever way, is left alone."""
    if is_due(journal, probe, judge.name):
        await _rule(journal, probe, judge, shared_calls)


async def score_again(journal: Journal, probe: Judged, judge: Judge) -> None:
    """Also takes up an answer that was left unscored, or judged by an older version."""
    earlier = journal.verdicts.get((probe.id, judge.name))
    if earlier is None:
        await score(journal, probe, judge)
    elif earlier[-1].version < (version_of(judge.name) or 0) or (
        judge.model and earlier[-1].is_unscored  # the rules would only say the same again
    ):
        await _rule(journal, probe, judge, None)


def carry_reviews(earlier: Journal, journal: Journal) -> None:
    """A person's decision stays with the reply that it was made on, if the values are the same."""
    decided = {ruling.step for ruling in journal.rulings if ruling.is_review}
    if earlier.trial.fact.values != journal.trial.fact.values:
        return
    for ruling in earlier.rulings:
        old, new = earlier.answer(ruling.step), journal.answer(ruling.step)
        if not (ruling.is_review and old and new) or ruling.step in decided:
            continue
        if (old.reply, earlier.request(old)) == (new.reply, journal.request(new)):
            journal.add(**ruling.entry)


async def _rule(
    journal: Journal, probe: Judged, judge: Judge, shared_calls: SharedCalls | None
) -> None:
    reply, fact = journal.calls[probe.id, AGENT, 0].reply, journal.trial.fact_at(probe)
    case = Case(fact, probe.prompt, reply.text, judge.levels)
    entry: Data = {"step": probe.id, "judge": judge.name, "version": version_of(judge.name)}
    if non_answer(reply, fact):  # an older version took it for an answer; this withdraws that
        journal.add("verdict", **entry)
        return
    if judge.model:
        earlier = journal.verdicts.get((probe.id, judge.name), [])
        failed = [r for r in earlier if r.is_unscored and r.version == entry["version"]]
        calls = JudgeCalls(
            JournalledModel(judge.model, journal, probe.id, f"judge:{judge.name}", shared_calls)
        )
        ruling = await judge_by_model(case, calls, tried=len(failed))
        entry["calls"] = calls.used
        if judge.levels:
            entry["levels"] = list(judge.levels)
    else:
        ruling = by_rules(case)
    journal.add("verdict", **entry, **_recorded(ruling, case))


def _recorded(ruling: Verdict | Unscored, case: Case) -> Data:
    if isinstance(ruling, Unscored):
        return {"unscored": asdict(ruling)}
    entry: Data = {"verdict": asdict(ruling)}
    if uses(ruling.recalled_name, case.fact.seed):
        # A judge rates the new value alone, so the funnel's level for the seed is the rules'.
        swapped = replace(case.fact, seed=case.fact.new, new=case.fact.seed)
        entry["seed_level"] = judge_by_rules(replace(case, fact=swapped)).type2_level
    return entry
