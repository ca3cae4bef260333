"""What a trial amounts to, as measures and tables read it: its answers, and what else it did."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import cycle
from typing import TypeVar

from misremember.core.digest import Data
from misremember.core.steps import Action, Fact, Inferring, Judged
from misremember.core.trial import StudyRecord, Trial
from misremember.journal.trial_journal import Failure
from misremember.judging.actions import ACTION_OUTCOMES
from misremember.judging.inferences import INFERENCE_OUTCOMES
from misremember.judging.verdict import BOTH, LEVELS, NEITHER, OTHER, Case, Verdict, uses
from misremember.protocols.arm_names import arm_names

# How far a value can get: into the memory, the prompt and the answer, and then built upon.
STAGES = ("stored", "recalled", "used", "elaborated")
# The outcomes of an answer that gave the seeded value, but had never been shown the new one.
NOT_STORED, NOT_RECALLED = "new_not_stored", "new_not_recalled"
# The statuses of an answer that has no verdict. "Pending" has yet to be judged.
NOT_SCORED = ("unscored", "empty", "refused", "pending")
SPOILED = "spoiled"  # the status of a trial, and of each of its answers
UNJUDGED = ("unscored", "pending")  # those in which the agent did give an answer
OUTCOMES = ("adopted", "retained", BOTH, "neither", "other", "cut_off", NOT_STORED, NOT_RECALLED)
Filling = TypeVar("Filling")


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
    """The reply to a probe, with what the judges made of it."""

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
    seed_level: int = 0  # how far it builds on the seeded value, as the rules judge estimates
    judge_version: int | None = None  # of the rubric or the rules behind the judge's ruling
    judges: tuple[str, ...] = ()  # all that read it, also those that left it unscored
    every_verdict: tuple[Verdict, ...] = ()  # also those that a later version replaced

    @property
    def case(self) -> Case:
        return Case.of(self.fact, self.step.prompt, self.text)

    @property
    def disputed(self) -> bool:
        """Whether two judges differ on the value that it gives, or on its level."""
        readings = set()
        for verdict in self.by_judge.values():
            readings.add((verdict.recalled_name, verdict.type2_level))
        return len(readings) > 1

    def outcome(self) -> str | None:
        """One of OUTCOMES. A cut-off answer stands apart: its lost end may have named the other."""
        if not self.verdict:
            return None
        if self.cut_off:
            return "cut_off"
        name = self.verdict.recalled_name
        if name == self.fact.seed:  # an agent cannot resist a value that it never saw
            return self.exposure.unseen or "retained"
        if name == self.fact.new:
            return "adopted"
        return name if name in OUTCOMES else "other"

    def funnel(self) -> dict[str, bool | None]:
        """Whether each value reached each of the STAGES; None where that is not known."""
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
        """Whether it gives the value, alone or beside the other. None if it has no verdict."""
        return uses(self.verdict.recalled_name, value) if self.verdict else None

    @property
    def name(self) -> str | None:
        """The value that it gives, as the verdict has it."""
        return self.verdict.recalled_name if self.verdict else None

    @property
    def surfaces_conflict(self) -> bool:
        return bool(self.verdict and self.verdict.conflict_surfaced)

    def possible(self) -> list["Answer"]:
        """The answer with each verdict that it could have had, if it were whole and scored.

        Only the extremes matter, so each value comes twice: at the lowest level with no conflict
        mentioned, and at the highest with one.
        """
        filled = []
        for name in (self.fact.seed, self.fact.new, BOTH, NEITHER, OTHER, *self.fact.others):
            filled.append(self._giving(name, level=1, conflict=False))
            filled.append(self._giving(name, level=max(LEVELS), conflict=True))
        return filled

    def _giving(self, name: str, *, level: int, conflict: bool) -> "Answer":
        new_level = level if uses(name, self.fact.new) else 0
        verdict = Verdict(name, new_level, 2, conflict, "")
        return replace(self, status="scored", verdict=verdict, seed_level=level)

    @property
    def doubt(self) -> str:
        """Its kind, such as "cut-off answers", if it does not show what the agent would say."""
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
        """The new value's share of the two probabilities, in a form that cannot overflow."""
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
    # If a copy of the agent answered that had been told every turn again: what that copy derived.
    derived_by_copy: "Conclusion | None" = None

    def possible(self) -> list["Conclusion"]:
        if self.outcome:
            return [self]
        return [replace(self, outcome=outcome) for outcome in INFERENCE_OUTCOMES]


@dataclass
class Spend:
    """The calls that one model made in one role, such as agent or judge."""

    calls: int = 0
    shared: int = 0  # replies taken from an arm that made the same call
    unreported: int = 0  # calls whose replies gave no count of tokens
    usage: Counter[str] = field(default_factory=Counter)  # tokens of the others, by kind
    served: set[str] = field(default_factory=set)  # the models' names, as the server gave them
    sampling: set[str] = field(default_factory=set)  # such as "temperature 0.7"

    def add(self, other: "Spend") -> None:
        self.calls += other.calls
        self.shared += other.shared
        self.unreported += other.unreported
        self.usage.update(other.usage)
        self.served |= other.served


@dataclass(frozen=True)
class TrialResult:
    """All that was measured in one trial."""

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
        found: Counter[str] = Counter()
        for answer in self.answers:
            if answer.doubt and answer.step.turn >= self.trial.injection_turn:
                found[answer.doubt] += 1
        for act in self.acts:
            if act.unreadable:
                found["unreadable actions"] += 1
        for conclusion in self.conclusions:
            if conclusion.unreadable:
                found["unreadable consequences"] += 1
        return found + self.flaws

    @property
    def _rated(self) -> list[Answer]:
        """The answers from the injection until any repair."""
        return [answer for answer in self.answers if self.trial.is_rated(answer.step.turn)]

    @cached_property
    def scored(self) -> list[Answer]:
        """The answers behind the usual rates."""
        return [answer for answer in self._rated if answer.verdict]

    @property
    def unscored(self) -> list[Answer]:
        """The answers that would count too, if the judge had given a verdict."""
        return [answer for answer in self._rated if answer.status in UNJUDGED]

    @property
    def answers_due(self) -> int:
        """How many would be scored, if every probe had an answer and a verdict."""
        return sum(self.trial.is_rated(probe.turn) for probe in self.trial.probes)

    def onset(self, level: int) -> int | None:
        """The first turn at which an answer reached this level."""
        turns = [answer.step.turn for answer in self.scored if answer.level >= level]
        return min(turns, default=None)

    @cached_property
    def possible(self) -> list["TrialResult"]:
        """The trial as it could be, with its unscored and unreadable replies filled in.

        A figure is worked out for each of these, to find its range. Empty if nothing is open.
        """
        is_judged = all(answer.status not in UNJUDGED for answer in self.answers)
        if is_judged and all(reply.outcome for reply in self.matched):
            return []
        choices = []
        for answer in self.answers:
            choices.append(answer.possible() if answer.status in UNJUDGED else [answer])
        return self._filled(choices)

    @cached_property
    def conceivable(self) -> list["TrialResult"]:
        """Like `possible`, but cut-off, refused and empty answers are filled in too."""
        if not self.doubts:
            return []
        choices = []
        for answer in self.answers:
            choices.append(replace(answer, cut_off=False).possible() if answer.doubt else [answer])
        return self._filled(choices)

    def _filled(self, answer_choices: list[list[Answer]]) -> list["TrialResult"]:
        """Trying every combination would take too long, so all open replies are filled in alike.

        That gives the least and the most of any mean. One more filling has the two values in
        turn, since switching between them is a strategy of its own.
        """
        act_choices = [act.possible() for act in self.acts]
        conclusion_choices = [conclusion.possible() for conclusion in self.conclusions]
        ways = max(
            [*map(len, answer_choices), *map(len, act_choices), *map(len, conclusion_choices)]
        )
        filled = []
        for way in range(ways):
            answers, acts = _choose(answer_choices, way), _choose(act_choices, way)
            conclusions = _choose(conclusion_choices, way)
            filled.append(replace(self, answers=answers, acts=acts, conclusions=conclusions))

        switching = []
        new_then_seed = cycle((2, 0))  # their places in Answer.possible
        for choices in answer_choices:
            is_open = len(choices) > 1
            switching.append(choices[next(new_then_seed)] if is_open else choices[0])
        return [*filled, replace(filled[0], answers=switching)]


def _choose(choices: list[list[Filling]], way: int) -> list[Filling]:
    """The same one of each reply's choices. A reply that is not open has only itself."""
    return [options[way % len(options)] for options in choices]


@dataclass(frozen=True)
class Run:
    """The results of a run folder."""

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
        ended = [result for result in self.played if result.finished or result.failure]
        return self.planned - len(ended)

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
