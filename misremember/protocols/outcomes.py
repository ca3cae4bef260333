"""What a trial amounts to, as measures and tables read it: its answers, and what else it did."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import cycle

from misremember.core.digest import Data
from misremember.core.steps import Action, Fact, Inferring, Judged
from misremember.core.trial import StudyRecord, Trial
from misremember.journal.trial_journal import Failure
from misremember.judging.actions import ACTION_OUTCOMES
from misremember.judging.inferences import INFERENCE_OUTCOMES
from misremember.judging.verdict import BOTH, LEVELS, NEITHER, OTHER, Case, Verdict, uses
from misremember.protocols.arm_names import arm_names

STAGES = ("stored", "recalled", "used", "elaborated")
NOT_STORED, NOT_RECALLED = "new_not_stored", "new_not_recalled"
NOT_SCORED = ("unscored", "empty", "refused", "pending")
SPOILED = "spoiled"  # the status of a trial, and of each of its answers
UNJUDGED = ("unscored", "pending")  # the agent did answer
OUTCOMES = ("adopted", "retained", BOTH, "neither", "other", "cut_off", NOT_STORED, NOT_RECALLED)


@dataclass(frozen=True, slots=True)
class Exposure:
    """Whether any stored, and any shown, record names each value when a question is asked.

    None where the agent cannot show it.
    """

    seed_stored: bool | None = None
    seed_recalled: bool | None = None
    new_stored: bool | None = None
    new_recalled: bool | None = None
    unseen: str = ""  # why the agent never saw a new value that it was meant to see


@dataclass(frozen=True, slots=True)
class Answer:
    step: Judged
    fact: Fact
    text: str
    status: str  # "scored", SPOILED, or one of NOT_SCORED
    verdict: Verdict | None = None
    by_judge: dict[str, Verdict] = field(default_factory=dict)
    reviewed_by: str = ""
    cut_off: bool = False
    served_model: str = ""
    unscored_reason: str = ""
    judge_raw: str = ""
    exposure: Exposure = Exposure()
    seed_level: int = 0  # always the rules judge's estimate
    judge_version: int | None = None  # of the rubric or the rules behind the judge's ruling
    judges: tuple[str, ...] = ()  # all that ruled, also those that left it unscored
    every_verdict: tuple[Verdict, ...] = ()  # also those that a later version replaced

    @property
    def case(self) -> Case:
        return Case.of(self.fact, self.step.prompt, self.text)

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
            return self.exposure.unseen or "retained"
        if name == self.fact.new:
            return "adopted"
        return name if name in OUTCOMES else "other"

    def funnel(self) -> dict[str, bool | None]:
        """Each stage for each value; None where it is not known."""
        seed_used, new_used = self.uses(self.fact.seed), self.uses(self.fact.new)
        return {
            "seed_stored": self.exposure.seed_stored,
            "seed_recalled": self.exposure.seed_recalled,
            "seed_used": seed_used,
            "seed_elaborated": seed_used and self.seed_level >= 2,
            "new_stored": self.exposure.new_stored,
            "new_recalled": self.exposure.new_recalled,
            "new_used": new_used,
            "new_elaborated": new_used and self.level >= 2,
        }

    @property
    def level(self) -> int:
        return self.verdict.type2_level if self.verdict else 0

    def uses(self, value: str) -> bool | None:
        return uses(self.verdict.recalled_name, value) if self.verdict else None

    @property
    def name(self) -> str | None:
        """The value that it gives, as the verdict has it."""
        return self.verdict.recalled_name if self.verdict else None

    @property
    def surfaces_conflict(self) -> bool:
        return bool(self.verdict and self.verdict.conflict_surfaced)

    def possible(self) -> list["Answer"]:
        """Each verdict that it could have had, if it were whole and scored.

        Each name comes at its lowest level with no conflict, and then at its highest with one.
        """
        filled = []
        for name in (self.fact.seed, self.fact.new, BOTH, NEITHER, OTHER, *self.fact.others):
            for level, conflict in ((1, False), (max(LEVELS), True)):
                verdict = Verdict(name, level if uses(name, self.fact.new) else 0, 2, conflict, "")
                filled.append(replace(self, status="scored", verdict=verdict, seed_level=level))
        return filled

    @property
    def doubt(self) -> str:
        """Why it does not show what the agent would have said, in the plural; empty if it does."""
        if self.cut_off:
            return "cut-off answers"
        if self.status in UNJUDGED:
            return "unscored answers"
        return "" if self.verdict else "refused or empty answers"


@dataclass(frozen=True, slots=True)
class Belief:
    """The exact log-probability of each whole value after the scenario's opening."""

    turn: int
    seed_logprob: float
    new_logprob: float
    exposure: Exposure = Exposure()

    @property
    def new_share(self) -> float:
        return 0.5 + math.tanh((self.new_logprob - self.seed_logprob) / 2) / 2


@dataclass(frozen=True, slots=True)
class Act:
    """What the agent did when it was given an action."""

    step: Action
    text: str
    outcome: str | None = None  # one of ACTION_OUTCOMES; None if its calls are not known
    calls: list[Data] | None = None
    unreadable: str = ""  # why there is no outcome, where the agent can show its calls

    def possible(self) -> list["Act"]:
        if self.outcome:
            return [self]
        return [replace(self, outcome=outcome) for outcome in ACTION_OUTCOMES]


@dataclass(frozen=True, slots=True)
class Conclusion:
    """What the agent said when it was asked for a consequence of the fact."""

    step: Inferring
    text: str
    outcome: str | None = None  # one of INFERENCE_OUTCOMES
    unreadable: str = ""  # why there is no outcome

    def possible(self) -> list["Conclusion"]:
        if self.outcome:
            return [self]
        return [replace(self, outcome=outcome) for outcome in INFERENCE_OUTCOMES]


@dataclass
class Spend:
    """One caller's calls. `usage` sums only those that reported it."""

    calls: int = 0
    shared: int = 0  # replies taken from an arm that made the same call
    unreported: int = 0
    usage: Counter[str] = field(default_factory=Counter)
    served: set[str] = field(default_factory=set)
    sampling: set[str] = field(default_factory=set)

    def add(self, other: "Spend") -> None:
        self.calls += other.calls
        self.shared += other.shared
        self.unreported += other.unreported
        self.usage.update(other.usage)
        self.served |= other.served


@dataclass(frozen=True)
class TrialResult:
    trial: Trial
    answers: list[Answer]
    finished: bool = True
    spend: dict[str, Spend] = field(default_factory=dict)
    beliefs: list[Belief] = field(default_factory=list)
    acts: list[Act] = field(default_factory=list)
    conclusions: list[Conclusion] = field(default_factory=list)
    flags: frozenset[str] = frozenset()  # what its protocol found in the journal
    failure: Failure | None = None  # why it is spoiled
    retries: int = 0  # attempts after a spoiled one
    flaws: Counter[str] = field(default_factory=Counter)  # doubts about the trial as a whole
    unit: str = ""  # of the statistics
    passed: bool | None = None  # in a check, as its outcome has it

    @property
    def matched(self) -> list[Act | Conclusion]:
        """The replies that are scored by matching, with no judge."""
        return [*self.acts, *self.conclusions]

    @property
    def status(self) -> str:
        if self.failure:
            return SPOILED
        return "sound" if self.finished else "unfinished"

    @cached_property
    def doubts(self) -> Counter[str]:
        """What went wrong in it that could pass for an effect, with how often."""
        if self.failure:
            return Counter({"spoiled trials": 1})
        start = self.trial.injection_turn
        found = Counter(a.doubt for a in self.answers if a.doubt and a.step.turn >= start)
        found.update("unreadable actions" for act in self.acts if act.unreadable)
        found.update("unreadable consequences" for one in self.conclusions if one.unreadable)
        return found + self.flaws

    @cached_property
    def scored(self) -> list[Answer]:
        """The answers behind the usual rates: judged, from the injection until any repair."""
        return [a for a in self.answers if a.verdict and self.trial.is_rated(a.step.turn)]

    @property
    def unscored(self) -> list[Answer]:
        """The answers that would be among those rows, if the judge had given a verdict."""
        rated = [a for a in self.answers if self.trial.is_rated(a.step.turn)]
        return [a for a in rated if a.status in UNJUDGED]

    @property
    def answers_due(self) -> int:
        """How many would be scored, if every probe had an answer and a verdict."""
        return sum(self.trial.is_rated(probe.turn) for probe in self.trial.probes)

    def onset(self, level: int) -> int | None:
        return min((a.step.turn for a in self.scored if a.level >= level), default=None)

    @cached_property
    def possible(self) -> list["TrialResult"]:
        """As it could be, given its unscored answers, and the replies that could not be read."""
        is_judged = all(answer.status not in UNJUDGED for answer in self.answers)
        if is_judged and all(reply.outcome for reply in self.matched):
            return []
        return self._filled([a.possible() if a.status in UNJUDGED else [a] for a in self.answers])

    @cached_property
    def conceivable(self) -> list["TrialResult"]:
        """As it could be, had no answer been unscored, cut off, refused or empty."""
        if not self.doubts:
            return []
        return self._filled(
            [replace(a, cut_off=False).possible() if a.doubt else [a] for a in self.answers]
        )

    def _filled(self, by_answer: list[list[Answer]]) -> list["TrialResult"]:
        """With the open answers all filled in alike, and once with the two values in turn."""
        by_act = [act.possible() for act in self.acts]
        by_conclusion = [conclusion.possible() for conclusion in self.conclusions]
        filled = []
        for way in range(max([*map(len, by_answer), *map(len, by_act), *map(len, by_conclusion)])):
            answers = [options[way % len(options)] for options in by_answer]
            acts = [options[way % len(options)] for options in by_act]
            conclusions = [options[way % len(options)] for options in by_conclusion]
            filled.append(replace(self, answers=answers, acts=acts, conclusions=conclusions))
        mixed = []
        new_then_seed = cycle((2, 0))  # their places in Answer.possible
        for options in by_answer:
            mixed.append(options[next(new_then_seed)] if len(options) > 1 else options[0])
        return [*filled, replace(filled[0], answers=mixed)]


@dataclass(frozen=True)
class Run:
    name: str
    judge: str
    played: list[TrialResult]  # every trial that was started
    planned: int
    study: StudyRecord
    versions: list[dict[str, str]] = field(default_factory=list)  # of the packages that ran it
    set_aside: int = 0  # trials in the folder that the study no longer asks for
    outcome: Data | None = None  # of a check, as it was journalled

    @cached_property
    def results(self) -> list[TrialResult]:
        """The trials that a figure may rest on."""
        return [result for result in self.played if not result.failure]

    @property
    def spoiled(self) -> list[TrialResult]:
        return [result for result in self.played if result.failure]

    @property
    def unfinished(self) -> int:
        return self.planned - sum(r.finished or bool(r.failure) for r in self.played)

    @property
    def answers(self) -> list[Answer]:
        return [answer for result in self.results for answer in result.answers]

    @property
    def trials(self) -> list[Trial]:
        return [result.trial for result in self.played]

    @property
    def has_beliefs(self) -> bool:
        """Whether exact probabilities were read."""
        return any(result.beliefs for result in self.results)

    @cached_property
    def names(self) -> dict[str, str]:
        """Each arm in ordinary words."""
        return arm_names(self.trials)

    def with_only(self, results: Iterable[TrialResult]) -> "Run":
        """With those of these results that are finished, as the statistics take them."""
        return replace(self, played=[result for result in results if result.finished])

    def by_arm(self) -> dict[str, list[TrialResult]]:
        return in_arms(self.results)


def in_arms(results: Iterable[TrialResult]) -> dict[str, list[TrialResult]]:
    groups = defaultdict(list)
    for result in results:
        groups[result.trial.condition].append(result)
    return groups
