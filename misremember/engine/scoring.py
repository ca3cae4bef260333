"""Has a stored answer judged, and records which calls and which version gave the verdict."""

from dataclasses import asdict, dataclass, field, replace

from misremember.engine.calls import Journalled, Siblings
from misremember.journal.trial_journal import AGENT, Journal
from misremember.judging.judge import Judge, by_rules, non_answer, version_of
from misremember.judging.model_judge import judge_by_model
from misremember.judging.rules import judge_by_rules
from misremember.judging.verdict import FIRST_VERSION, Case, Unscored, Verdict, uses
from misremember.models.base import Reply, Request
from misremember.plain import Data
from misremember.steps import Ask


def is_due(journal: Journal, ask: Ask, judge: str) -> bool:
    answer = journal.answer(ask.id)
    if answer is None or (ask.id, judge) in journal.verdicts:
        return False
    return not non_answer(answer.reply, journal.trial.fact_at(ask))


async def score(journal: Journal, ask: Ask, judge: Judge, siblings: Siblings | None = None) -> None:
    """For a run: an answer on which this judge has ruled, in whatever way, is left alone."""
    if is_due(journal, ask, judge.name):
        await _rule(journal, ask, judge, siblings)


async def score_again(journal: Journal, ask: Ask, judge: Judge) -> None:
    """Also takes up an answer that was left unscored, or judged by an older version."""
    earlier = journal.verdicts.get((ask.id, judge.name))
    if earlier is None:
        await score(journal, ask, judge)
    elif earlier[-1].get("version", FIRST_VERSION) < version_of(judge.name) or (
        judge.model and "unscored" in earlier[-1]  # the rules would only say the same again
    ):
        await _rule(journal, ask, judge, None)


async def _rule(journal: Journal, ask: Ask, judge: Judge, siblings: Siblings | None) -> None:
    reply, fact = journal.calls[ask.id, AGENT, 0].reply, journal.trial.fact_at(ask)
    case = Case(fact, ask.prompt, reply.text)
    entry: Data = {"step": ask.id, "judge": judge.name, "version": version_of(judge.name)}
    if non_answer(reply, fact):  # an older version took it for an answer; this withdraws that
        journal.add("verdict", **entry)
        return
    if judge.model:
        earlier = journal.verdicts.get((ask.id, judge.name), [])
        failed = [e for e in earlier if "unscored" in e and e.get("version") == entry["version"]]
        calls = JudgeCalls(
            Journalled(judge.model, journal, ask.id, f"judge:{judge.name}", siblings)
        )
        ruling = await judge_by_model(case, calls, tried=len(failed))
        entry["calls"] = calls.used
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


@dataclass
class JudgeCalls:
    """The calls behind one ruling. A reply that an interrupted attempt left is used, not bought
    again. Replies to other requests, from an earlier ruling or rubric, are passed over."""

    calls: Journalled
    used: list[int] = field(default_factory=list)

    async def complete(self, request: Request) -> Reply:
        calls, journal = self.calls, self.calls.journal
        while stored := journal.calls.get((calls.step, calls.by, calls.made)):
            if journal.request(stored) == request:
                break
            calls.made += 1
        reply = await calls.complete(request)
        self.used.append(calls.made - 1)
        return reply
