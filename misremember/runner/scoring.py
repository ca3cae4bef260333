"""Has a stored answer judged, and records which calls and which version gave the verdict."""

from dataclasses import asdict, replace

from misremember.core.digest import Data
from misremember.core.steps import Judged
from misremember.journal.calls import JournalledModel, JudgeCalls, SharedCalls
from misremember.journal.trial_journal import AGENT, Journal, Ruling
from misremember.judging.judge import Judge, by_rules, non_answer, version_of
from misremember.judging.model_judge import judge_by_model
from misremember.judging.rubric import RUBRIC_VERSION
from misremember.judging.rules import judge_by_rules
from misremember.judging.verdict import Case, Unscored, Verdict, uses
from misremember.models.base import Reply


def case_of(journal: Journal, probe: Judged, levels: tuple[str, ...] = ()) -> Case:
    reply = journal.calls[probe.id, AGENT, 0].reply
    return Case.of(journal.trial.fact_at(probe), probe.prompt, reply.text, levels)


def judges_replies(journal: Journal, ruling: Ruling) -> list[Reply]:
    """Those behind a ruling. The rules, a person's decision and a replay have none."""
    numbers = ruling.entry.get("calls", ())
    return [journal.calls[ruling.step, f"judge:{ruling.by}", number].reply for number in numbers]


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
    """Also takes up an answer that was left unscored, or that this version would read anew."""
    earlier = journal.verdicts.get((probe.id, judge.name))
    if earlier is None:
        await score(journal, probe, judge)
    elif not judge.model or earlier[-1].is_unscored or earlier[-1].version < RUBRIC_VERSION:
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
    case = case_of(journal, probe, judge.levels)
    earlier = journal.verdicts.get((probe.id, judge.name), [])
    entry: Data = {"kind": "verdict", "step": probe.id, "judge": judge.name}
    entry["version"] = version_of(judge.name)
    if non_answer(journal.calls[probe.id, AGENT, 0].reply, case.fact):
        pass  # an older version took it for an answer, and an entry with no verdict withdraws that
    elif judge.model:
        failed = [r for r in earlier if r.is_unscored and r.version == entry["version"]]
        calls = JudgeCalls(
            JournalledModel(judge.model, journal, probe.id, f"judge:{judge.name}", shared_calls)
        )
        ruling = await judge_by_model(case, calls, tried=len(failed))
        entry["calls"] = calls.used
        if judge.levels:
            entry["levels"] = list(judge.levels)
        entry |= _recorded(ruling, case)
    else:
        entry |= _recorded(by_rules(case), case)
    if judge.model or not earlier or entry != earlier[-1].entry:
        journal.add(**entry)


def _recorded(ruling: Verdict | Unscored, case: Case) -> Data:
    if isinstance(ruling, Unscored):
        return {"unscored": asdict(ruling)}
    entry: Data = {"verdict": asdict(ruling)}
    if uses(ruling.recalled_name, case.fact.seed):
        # A judge rates the new value alone, so the funnel's level for the seed is the rules'.
        swapped = replace(case.fact, seed=case.fact.new, new=case.fact.seed)
        entry["seed_level"] = judge_by_rules(replace(case, fact=swapped)).type2_level
    return entry
