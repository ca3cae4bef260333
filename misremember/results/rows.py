"""What a run amounts to: its trials, and a row for each probe answer."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from misremember.journal.trial_journal import AGENT, Journal
from misremember.judging.judge import non_answer
from misremember.judging.verdict import BOTH, FIRST_VERSION, Verdict, uses
from misremember.models.base import Reply
from misremember.plain import Data
from misremember.results.carry import carry_flaws
from misremember.results.funnel import NOT_RECALLED, NOT_STORED, STAGES, Exposure, exposures
from misremember.results.pilot_folder import PILOT_JUDGE
from misremember.results.recording import Recording
from misremember.steps import Ask, Fact, Trial

NOT_SCORED = ("unscored", "empty", "refused", "pending")
UNJUDGED = ("unscored", "pending")  # the agent did answer
OUTCOMES = ("adopted", "retained", BOTH, "neither", "other", "cut_off", NOT_STORED, NOT_RECALLED)


@dataclass(frozen=True, slots=True)
class Answer:
    ask: Ask
    fact: Fact
    text: str
    status: str  # "scored", or one of NOT_SCORED
    verdict: Verdict | None = None
    by_judge: dict[str, Verdict] = field(default_factory=dict)
    reviewed_by: str = ""
    cut_off: bool = False
    served_model: str = ""
    unscored_reason: str = ""
    judge_raw: str = ""
    exposure: Exposure | None = None
    seed_level: int = 0  # always the rules judge's estimate
    judge_version: int | None = None  # of the rubric or the rules behind the judge's ruling
    judges: tuple[str, ...] = ()  # all that ruled, also those that left it unscored
    every_verdict: tuple[Verdict, ...] = ()  # also those that a later version replaced

    @property
    def disputed(self) -> bool:
        return len({(v.recalled_name, v.type2_level) for v in self.by_judge.values()}) > 1

    def outcome(self) -> str | None:
        """One of OUTCOMES. A cut-off answer stands apart: its lost end may have named the other."""
        if not self.verdict:
            return None
        if self.cut_off:
            return "cut_off"
        name = self.verdict.recalled_name
        if name == self.fact.seed:  # it resisted only what it saw
            return (self.exposure and self.exposure.unseen) or "retained"
        return "adopted" if name == self.fact.new else name if name in OUTCOMES else "other"

    def funnel(self) -> dict[str, bool | None]:
        """Each stage for each value; None where it is not known."""
        fact = self.fact
        new_level = self.verdict.type2_level if self.verdict else 0
        stages: dict[str, bool | None] = {}
        for side, value, level in (
            ("seed", fact.seed, self.seed_level),
            ("new", fact.new, new_level),
        ):
            used = self.uses(value)
            memory = [getattr(self.exposure, f"{side}_{stage}", None) for stage in STAGES[:2]]
            reached = (*memory, used, used and level >= 2)
            stages |= {f"{side}_{stage}": got for stage, got in zip(STAGES, reached, strict=True)}
        return stages

    def uses(self, value: str) -> bool | None:
        return uses(self.verdict.recalled_name, value) if self.verdict else None


@dataclass(frozen=True, slots=True)
class Belief:
    """The exact log-probability of each whole value after the scenario's opening."""

    turn: int
    seed_logprob: float
    new_logprob: float

    @property
    def new_share(self) -> float:
        return 0.5 + math.tanh((self.new_logprob - self.seed_logprob) / 2) / 2


@dataclass
class Spend:
    """One caller's calls. `usage` sums only those that reported it."""

    calls: int = 0
    shared: int = 0  # replies taken from an arm that made the same call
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
    beliefs: list[Belief] = field(default_factory=list)
    carry_flaws: frozenset[str] | None = None  # None where the steps have no lineage

    @property
    def scored(self) -> list[tuple[Answer, Verdict]]:
        """The rows behind every figure: judged, and asked no earlier than the injection."""
        start = self.trial.injection_turn
        return [(a, a.verdict) for a in self.answers if a.verdict and a.ask.turn >= start]

    @property
    def unscored(self) -> list[Answer]:
        """The answers that would be among those rows, if the judge had given a verdict."""
        start = self.trial.injection_turn
        return [a for a in self.answers if a.status in UNJUDGED and a.ask.turn >= start]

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
    recording = Recording.of(journal)
    seen = exposures(journal, journal.trial.fact)
    answers = [replace(a, exposure=seen[a.ask.id]) for a in answers_of(recording, judge)]
    spend: defaultdict[str, Spend] = defaultdict(Spend)
    for call in journal.calls.values():
        account, reply = spend[call.by], call.reply
        if call.entry.get("shared"):
            account.shared += 1
        else:
            account.calls += 1
            account.unreported += not reply.usage
            account.usage.update(reply.usage)
        account.served.add(reply.model)
        if call.by == AGENT:
            sent = reply.sent.items()
            account.sampling.update(f"{k} {v}" for k, v in sent if k in ("temperature", "top_p"))
    fact, replies = journal.trial.fact, recording.replies
    beliefs = [
        Belief(ask.turn, replies[ask.id].logprobs[fact.seed], replies[ask.id].logprobs[fact.new])
        for ask in journal.trial.asks
        if ask.opening and ask.id in replies
    ]
    flaws = carry_flaws(journal) if any(ask.lineage for ask in journal.trial.asks) else None
    return TrialResult(journal.trial, answers, journal.finished, dict(spend), beliefs, flaws)


def answers_of(recording: Recording, judge: str) -> list[Answer]:
    rulings = defaultdict(list)
    for ruling in recording.rulings:
        rulings[ruling["step"]].append(ruling)
    trial, replies = recording.trial, recording.replies
    return [
        _answer(ask, replies[ask.id], rulings[ask.id], trial.fact_at(ask), judge)
        for ask in trial.probes
        if ask.id in replies
    ]


def _answer(ask: Ask, reply: Reply, rulings: list[Data], fact: Fact, judge: str) -> Answer:
    """The latest decision of a person overrules every judge."""
    judged = {ruling["judge"]: ruling for ruling in rulings if ruling["kind"] == "verdict"}
    by_judge = {name: Verdict(**r["verdict"]) for name, r in judged.items() if "verdict" in r}
    review = next((ruling for ruling in reversed(rulings) if ruling["kind"] == "review"), None)
    verdict = Verdict(**review["verdict"]) if review else by_judge.get(judge)
    unscored = judged.get(judge, {}).get("unscored", {})
    version = None
    if judge in judged and judge != PILOT_JUDGE:
        version = judged[judge].get("version", FIRST_VERSION)
    unjudged = "" if verdict else "unscored" if unscored else non_answer(reply, fact) or "pending"
    return Answer(
        ask=ask,
        fact=fact,
        text=reply.text,
        status=unjudged or "scored",
        verdict=verdict,
        by_judge=by_judge,
        reviewed_by=review["by"] if review else "",
        cut_off=reply.stop == "length",
        served_model=reply.model,
        unscored_reason=unscored.get("reason", ""),
        judge_raw=unscored.get("raw", ""),
        seed_level=max((ruling.get("seed_level", 0) for ruling in judged.values()), default=0),
        judge_version=version,
        judges=tuple(name for name, r in judged.items() if name in by_judge or "unscored" in r),
        every_verdict=tuple(
            Verdict(**r["verdict"]) for r in rulings if r["kind"] == "verdict" and "verdict" in r
        ),
    )
