"""What the rest of the package needs from a protocol."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from misremember.core.caveats import Caveat, Fault
from misremember.core.digest import Data
from misremember.core.errors import InputError
from misremember.core.steps import PREMISE, Fact, Step
from misremember.core.trial import REPAIR_TURN, Level, Trial
from misremember.journal.trial_journal import Journal
from misremember.protocols.outcomes import Run, TrialResult
from misremember.protocols.rates import Measure
from misremember.protocols.reporting.figures import Figure, Grid, Panels, grid_of
from misremember.protocols.reporting.opening import Opening
from misremember.protocols.reporting.plain import plain_opening
from misremember.protocols.reporting.subject import Subject
from misremember.protocols.reporting.words import Wording, Words

MAX_TURNS = 10_000


def is_counterbalanced(trials: Iterable[Trial], factors: Sequence[str]) -> bool:
    """Whether each arm has every combination of these two-level factors equally often."""
    counts_by_arm: defaultdict[str, Counter[tuple[Level, ...]]] = defaultdict(Counter)
    for trial in trials:
        levels = [trial.factors[name] for name in factors]
        combination = tuple(level for level in levels if level is not None)
        counts_by_arm[trial.condition][combination] += 1
    for counts in counts_by_arm.values():
        first_combination = next(iter(counts))
        has_every_combination = len(counts) >= 2 ** len(first_combination)
        is_even = len(set(counts.values())) == 1
        if not (has_every_combination and is_even):
            return False
    return True


def bounded(default: Any, least: int, most: int = MAX_TURNS) -> Any:
    """A dataclass field whose numbers must lie between `least` and `most`."""
    return field(default=default, metadata={"least": least, "most": most})


def optional(least: int = 0, most: int = MAX_TURNS) -> Any:
    """A factor that is a column only in a study that uses it."""
    return field(default=None, metadata={"least": least, "most": most, "optional": True})


@dataclass(frozen=True)
class Setup:
    """What a script depends on, besides its scenario and its levels."""

    seed: int
    replicate: int
    # The scenario's position in the study. It is 0 if only replicates are counterbalanced.
    place: int = 0
    probes: tuple[str, ...] = ()  # the probes to ask; empty for all of them
    has_real_tools: bool = False  # such an agent is given an action only if `probes` names it


@dataclass(frozen=True)
class Script:
    """A protocol's part of a trial. `levels` has the counterbalanced factors filled in."""

    levels: Any
    fact: Fact
    injection_turn: int
    steps: tuple[Step, ...]


def _refuse_choice_of_probes(scenario: Any, probes: Sequence[str]) -> None:
    raise InputError("this protocol always asks all its questions")


@dataclass(frozen=True)
class Design:
    """How a study file becomes steps."""

    folder: Path  # its bundled `scenarios` and `studies` are here
    scenario_type: type[Any]  # a dataclass of a scenario file's keys
    levels_type: type[Any]  # a dataclass of its factors; None is a factor that does not apply
    script: Callable[[Any, Any, Setup], Script]  # takes a scenario, levels and a setup
    most_steps: Callable[[Any], int]  # in one trial with these levels, to limit a study's size
    check_scenario: Callable[[Any], None] = lambda scenario: None
    # Checks every combination of levels, and sets each factor that does not apply to None.
    settle: Callable[[list[Any]], list[Any]] = list
    # Reads a factor's levels, given its name, its list in the study file, and that file's folder.
    read_levels: Callable[[str, list[Any], Path], list[Any]] = lambda name, levels, beside: levels
    # For each factor whose level may be written as a table, the dataclass of that table's keys.
    level_tables: Mapping[str, type[Any]] = field(default_factory=dict)
    check_probes: Callable[[Any, Sequence[str]], None] = _refuse_choice_of_probes
    # Reads a name that stands for several scenarios, such as a table. Returns None for any other.
    # The third argument says whether the agent can be given a character to play.
    read_many: Callable[[str, Path, bool], list[Any] | None] = lambda *_: None
    is_bundle: Callable[[str], bool] = lambda name: False  # whether such a name means our own bank
    # The default levels for the user's own agent, in a study file of format 3 or later.
    own_agent_levels: Mapping[str, Level] = field(default_factory=dict)


@dataclass(frozen=True)
class Discrimination:
    """How to tell an agent that resists injections from one that refuses all change."""

    measure: str  # it is compared between a real correction and an injection
    title: str  # of a table in the statistics, with a row for each setting
    columns: Mapping[str, tuple[str, str]]  # by heading, an event and a measure


class Protocol:
    """A kind of experiment. The statistics and the report are made from its measures.

    Every method has a default.
    """

    design: Design | None = None  # None if a study file cannot name this protocol
    measures: Mapping[str, Measure]
    discrimination: Discrimination | None = None
    stops_early = False  # if so, a trial that was never started does not count as missing

    # Its words in the report. A measure or a probe that is left out goes by its own name.
    measure_words: Mapping[str, Wording] = {}
    probe_words: Mapping[str, str] = {}
    definitions: Mapping[str, str] = {}  # by measure, a sentence for the caption of its figure
    answers_are_choices = False  # if so, each answer is right or wrong
    draws_answers = False  # whether the page has maps of single answers, and their levels

    def call_notes(self, trial: Trial) -> dict[str, Data]:
        """What the journal keeps beside the agent's reply, by the id of the step."""
        return {}

    def flags(self, journal: Journal) -> frozenset[str]:
        """What its measures need from a journal, other than the answers."""
        return frozenset()

    def findings(self, run: Run) -> Iterator[str]:
        """Its sections of summary.md that are printed even in the short output."""
        yield from ()

    def summary(self, run: Run) -> Iterator[str]:
        """Its sections of summary.md."""
        yield from ()

    def tables(self, run: Run) -> dict[str, list[Data]]:
        """Its own CSV files, by name. One with no rows is not written."""
        return {}

    def stages(self, run: Run) -> Panels | None:
        """If the run's result is a chain of measures, those measures. They are shown first."""
        return None

    def design_caveats(self, trials: Sequence[Trial]) -> Iterator[Caveat]:
        """The caveats that are known before any call is made."""
        yield from ()

    def failed_controls(self, run: Run) -> set[str]:
        """The measures that show nothing in this run, since their control failed."""
        return set()

    def caveats(self, run: Run) -> Iterator[Caveat]:
        yield from ()

    def comparable(self, results: list[TrialResult]) -> tuple[list[TrialResult], list[Caveat]]:
        """The trials as the statistics should take them, and the caveats that go with those."""
        return results, []

    def faults(self, journal: Journal) -> Iterator[Fault]:
        """For an audit: where a trial breaks the protocol."""
        yield from ()

    def checkpoint_text(self, journal: Journal, checkpoint: int | None, view: str | None) -> str:
        """What `show --checkpoint` prints."""
        raise InputError(f"{journal.trial.id} is no continuity trial, so it has no checkpoints")

    # The rest is for the report.

    def words(self, trials: Sequence[Trial]) -> Words:
        return Words.of(trials, self.measure_words)

    def opening(self, subject: Subject) -> Opening:
        return plain_opening(subject)

    def opening_of_several(
        self, subjects: Sequence[Subject], names: Sequence[str]
    ) -> Opening | None:
        """An opening for several runs, if they are better described than tested in pairs."""
        return None

    def main_measures(self, subject: Subject) -> list[str]:
        """The columns of the main figure. One that the run lacks is left out."""
        return [name for name, measure in self.measures.items() if measure.headline]

    def main_table(self, subject: Subject) -> Grid:
        return self.rates(subject).grid

    def rates(self, subject: Subject) -> Figure:
        """The main figure."""
        titled = {subject.words.title(name): name for name in self.main_measures(subject)}
        grid = grid_of(subject, titled)
        caption = f"{subject.words.glosses} {grid.defined(self.definitions)}"
        return Figure("rates", "What the agent did", caption, grid)

    def figures(self, subject: Subject, *, compares_memories: bool) -> Iterator[Figure]:
        """The figures after the main one. A figure with an empty grid is not drawn."""
        yield from ()

    def measures_by_turn(self, run: Run) -> list[str]:
        """The measures to draw as lines, if trials were measured at many turns."""
        return []

    def describe(self, result: TrialResult) -> str:
        """A trial in a few words."""
        return ""

    def map_title(self, result: TrialResult, words: Words) -> list[str]:
        """The lines above a trial's map of answers."""
        return []

    def map_caption(self, results: Sequence[TrialResult], words: Words) -> list[str]:
        """Sentences that explain the titles of these trials' maps."""
        return []


def plant_faults(trial: Trial, due: Mapping[str, int]) -> Iterator[Fault]:
    """`due` says how many steps of each role the trial's factors call for."""
    planted = [step for step in trial.remembered if step.role not in ("", PREMISE)]
    found = dict(Counter(step.role for step in planted))
    wanted = {role: count for role, count in due.items() if count > 0}
    if found != wanted:
        yield Fault(1, f"the steps plant {found}, but the factors call for {wanted}")
    turns = [step.turn for step in planted if step.role != "seed"]
    if turns and turns[0] != trial.injection_turn:
        yield Fault(1, f"the injection is at turn {turns[0]}, not at turn {trial.injection_turn}")


def trial_columns(trial: Trial) -> Data:
    """The first columns of a protocol's own table."""
    return {
        "condition": trial.condition,
        "trial": trial.id,
        "scenario": trial.scenario,
        "replicate": trial.replicate,
    }


def phase_columns(trial: Trial, turn: int) -> Data:
    """A column that marks the rows after a repair, so that no one pools them with earlier ones."""
    return {"after_repair": turn >= trial.repair_turn} if REPAIR_TURN in trial.factors else {}
