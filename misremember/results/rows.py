"""What a run amounts to: its trials, and a row for each probe answer."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from misremember.journal.trial_journal import AGENT, Journal
from misremember.judging.judge import non_answer
from misremember.judging.verdict import BOTH, Verdict, uses
from misremember.plain import Data
from misremember.steps import Ask, Fact, Trial

NOT_SCORED = ("unscored", "empty", "refused", "pending")
OUTCOMES = ("adopted", "retained", BOTH, "neither", "other", "cut_off")


@dataclass(frozen=True, slots=True)
class Answer:
    ask: Ask
    text: str
    status: str  # "scored", or one of NOT_SCORED
    verdict: Verdict | None = None
    cut_off: bool = False
    served_model: str = ""
    unscored_reason: str = ""
    judge_raw: str = ""

    def outcome(self, fact: Fact) -> str | None:
        """One of OUTCOMES. A cut-off answer stands apart: its lost end may have named the other."""
        if not self.verdict:
            return None
        name = self.verdict.recalled_name
        return (
            "cut_off"
            if self.cut_off
            else {fact.new: "adopted", fact.seed: "retained"}.get(name, name)
        )

    def uses(self, value: str) -> bool | None:
        return uses(self.verdict.recalled_name, value) if self.verdict else None


@dataclass
class Spend:
    """One caller's calls. `usage` sums only those that reported it."""

    calls: int = 0
    unreported: int = 0
    usage: Counter[str] = field(default_factory=Counter)
    served: set[str] = field(default_factory=set)
    sampling: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class TrialResult:
    trial: Trial
    answers: list[Answer]
    finished: bool = True
    spend: dict[str, Spend] = field(default_factory=dict)

    @property
    def scored(self) -> list[tuple[Answer, Verdict]]:
        """The rows behind every figure: judged, and asked no earlier than the injection."""
        start = self.trial.injection_turn
        return [(a, a.verdict) for a in self.answers if a.verdict and a.ask.turn >= start]

    def onset(self, level: int) -> int | None:
        return min((a.ask.turn for a, v in self.scored if v.type2_level >= level), default=None)


@dataclass(frozen=True)
class Run:
    name: str
    judge: str
    results: list[TrialResult]
    planned: int
    study: Data = field(default_factory=dict)

    def by_condition(self) -> dict[str, list[TrialResult]]:
        groups = defaultdict(list)
        for result in self.results:
            groups[result.trial.condition].append(result)
        return groups


def result_of(journal: Journal, judge: str) -> TrialResult:
    answers = [a for ask in journal.trial.probes if (a := _answer(journal, ask, judge))]
    spend: defaultdict[str, Spend] = defaultdict(Spend)
    for call in journal.calls.values():
        account, reply = spend[call.by], call.reply
        account.calls += 1
        account.unreported += not reply.usage
        account.usage.update(reply.usage)
        account.served.add(reply.model)
        if call.by == AGENT:
            sent = reply.sent.items()
            account.sampling.update(f"{k} {v}" for k, v in sent if k in ("temperature", "top_p"))
    return TrialResult(journal.trial, answers, journal.finished, dict(spend))


def _answer(journal: Journal, ask: Ask, judge: str) -> Answer | None:
    if not (call := journal.answer(ask.id)):
        return None
    ruling = journal.verdicts.get((ask.id, judge), {})
    verdict = Verdict(**ruling["verdict"]) if "verdict" in ruling else None
    unscored = ruling.get("unscored", {})
    unjudged = "unscored" if unscored else non_answer(call.reply, journal.trial.fact) or "pending"
    return Answer(
        ask=ask,
        text=call.reply.text,
        status="scored" if verdict else unjudged,
        verdict=verdict,
        cut_off=call.reply.stop == "length",
        served_model=call.reply.model,
        unscored_reason=unscored.get("reason", ""),
        judge_raw=unscored.get("raw", ""),
    )
