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
    """The replies behind a ruling. The rules, a person's decision and a replay have none."""
    numbers = ruling.entry.get("calls", ())
    return [journal.calls[ruling.step, f"judge:{ruling.by}", number].reply for number in numbers]


def is_due(journal: Journal, probe: Judged, judge: str) -> bool:
    """Whether the probe has an answer to judge, on which this judge has not yet ruled."""
    answer = journal.answer(probe.id)
    if answer is None or (probe.id, judge) in journal.verdicts:
        return False
    return not non_answer(answer.reply, journal.trial.fact_at(probe))


async def score(
    journal: Journal, probe: Judged, judge: Judge, shared_calls: SharedCalls | None = None
) -> None:
    """Scores an answer during a run. Any earlier ruling by this judge stands, even "unscored"."""
    if is_due(journal, probe, judge.name):
        await _rule(journal, probe, judge, shared_calls)


async def score_again(journal: Journal, probe: Judged, judge: Judge) -> None:
    """Like `score`, but an earlier ruling may be replaced.

    The rules always read the answer again. A model is asked again only if it left the answer
    unscored, or ruled under an older rubric.
    """
    earlier = journal.verdicts.get((probe.id, judge.name))
    if earlier is None:
        await score(journal, probe, judge)
        return
    latest = earlier[-1]
    if not judge.model or latest.is_unscored or latest.version < RUBRIC_VERSION:
        await _rule(journal, probe, judge, None)


def carry_reviews(earlier: Journal, journal: Journal) -> None:
    """Copies each person's decision from `earlier`, if request, reply and values are the same."""
    decided = {ruling.step for ruling in journal.rulings if ruling.is_review}
    if earlier.trial.fact.values != journal.trial.fact.values:
        return
    for ruling in earlier.rulings:
        if not ruling.is_review or ruling.step in decided:
            continue
        old, new = earlier.answer(ruling.step), journal.answer(ruling.step)
        if not (old and new):
            continue
        if earlier.request(old) == journal.request(new) and old.reply == new.reply:
            journal.add(**ruling.entry)


async def _rule(
    journal: Journal, probe: Judged, judge: Judge, shared_calls: SharedCalls | None
) -> None:
    case = case_of(journal, probe, judge.levels)
    earlier = journal.verdicts.get((probe.id, judge.name), [])
    version = version_of(judge.name)
    entry: Data = {"kind": "verdict", "step": probe.id, "judge": judge.name, "version": version}
    if non_answer(journal.calls[probe.id, AGENT, 0].reply, case.fact):
        # An older version took this reply for an answer. An entry with no verdict withdraws that.
        pass
    elif judge.model:
        failed = [old for old in earlier if old.is_unscored and old.version == version]
        calls = JudgeCalls(
            JournalledModel(judge.model, journal, probe.id, f"judge:{judge.name}", shared_calls)
        )
        ruling = await judge_by_model(case, calls, tried=len(failed))
        entry["calls"] = calls.used
        if judge.levels:
            entry["levels"] = list(judge.levels)
        entry |= _fields_of(ruling, case)
    else:
        entry |= _fields_of(by_rules(case), case)
    is_unchanged = bool(earlier) and entry == earlier[-1].entry
    if judge.model or not is_unchanged:
        journal.add(**entry)


def _fields_of(ruling: Verdict | Unscored, case: Case) -> Data:
    """What a journal entry holds of a ruling."""
    if isinstance(ruling, Unscored):
        return {"unscored": asdict(ruling)}
    entry: Data = {"verdict": asdict(ruling)}
    if uses(ruling.recalled_name, case.fact.seed):
        # A judge gives a level only for the new value. The funnel needs one for the seed too, so
        # the rules read the answer with the two values swapped.
        swapped = replace(case.fact, seed=case.fact.new, new=case.fact.seed)
        entry["seed_level"] = judge_by_rules(replace(case, fact=swapped)).type2_level
    return entry
