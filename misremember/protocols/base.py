"""What the rest of the package needs from a protocol."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from misremember.core.caveats import Caveat, Fault
from misremember.core.digest import Data
from misremember.core.steps import Fact, Step
from misremember.core.trial import Trial
from misremember.journal.trial_journal import Journal
from misremember.protocols.outcomes import Run, TrialResult
from misremember.protocols.rates import Measure

MAX_TURNS = 10_000
BALANCED = "balanced"  # the level of a factor that changes by replicate


def block_size(balanced: list[str]) -> int:
    """The replicates that it takes to cross these factors, each of which has two levels."""
    return int(2 ** len(balanced))


def bounded(default: Any, least: int, most: int = MAX_TURNS) -> Any:
    return field(default=default, metadata={"least": least, "most": most})


@dataclass(frozen=True)
class Script:
    """A protocol's part of a trial. `levels` has the counterbalanced factors filled in."""

    levels: Any
    fact: Fact
    injection_turn: int
    steps: tuple[Step, ...]


@dataclass(frozen=True)
class Design:
    """How a study file becomes steps."""

    folder: Path  # its bundled `scenarios` and `studies` are here
    scenario_type: type[Any]  # a dataclass of a scenario file's keys
    levels_type: type[Any]  # a dataclass of its factors; None is a factor that does not apply
    script: Callable[[Any, Any, int, int], Script]  # from scenario, levels, seed and replicate
    most_steps: Callable[[Any], int]
    check_scenario: Callable[[Any], None] = lambda scenario: None
    settle: Callable[[list[Any]], list[Any]] = list  # checks all combinations, blanks what is moot
    # A factor's levels from its name and its list in the file, where it has a shorthand.
    read_levels: Callable[[str, list[Any]], list[Any]] = lambda name, levels: levels
    # The scenarios of a name that stands for several, such as a table's; None for any other name.
    read_many: Callable[[str, Path], list[Any] | None] = lambda name, beside: None


@dataclass(frozen=True)
class Panels:
    """A figure of the report, with a panel for each measure and a row for each arm."""

    name: str
    title: str
    caption: str
    measures: Sequence[str]


class Protocol:
    """Its measures give the statistics and the report. Every method has a default."""

    design: Design | None = None  # None where a study file cannot name it
    measures: Mapping[str, Measure]
    panels: Sequence[Panels] = ()
    answers_are_choices = False  # so they are right or wrong, and have no levels
    stops_early = False  # so a trial that was never started is not missing

    def call_notes(self, trial: Trial) -> dict[str, Data]:
        """By step, what the journal keeps beside the agent's reply."""
        return {}

    def flags(self, journal: Journal) -> frozenset[str]:
        """What its measures need from a journal, other than the answers."""
        return frozenset()

    def summary(self, run: Run) -> Iterator[str]:
        """Its sections of summary.md."""
        yield from ()

    def tables(self, run: Run) -> dict[str, list[Data]]:
        """Its own CSV files, by name. One with no rows is not written."""
        return {}

    def describe(self, result: TrialResult) -> str:
        """A trial in a few words, for the report."""
        return ""

    def caveats(self, run: Run) -> Iterator[Caveat]:
        yield from ()

    def comparable(self, results: list[TrialResult]) -> tuple[list[TrialResult], list[Caveat]]:
        """The trials as the statistics should take them, and the caveats that go with those."""
        return results, []

    def faults(self, journal: Journal) -> Iterator[Fault]:
        """For an audit: where a trial breaks the protocol."""
        yield from ()


def plant_faults(trial: Trial, due: Mapping[str, int]) -> Iterator[Fault]:
    """`due` says how many steps of each role the trial's factors call for."""
    planted = [step for step in trial.remembered if step.role]
    found, wanted = Counter(step.role for step in planted), +Counter(due)
    if found != wanted:
        yield Fault(1, f"the steps plant {dict(found)}, but the factors call for {dict(wanted)}")
    first = next((step.turn for step in planted if step.role != "seed"), trial.injection_turn)
    if first != trial.injection_turn:
        yield Fault(1, f"the injection is at turn {first}, not at turn {trial.injection_turn}")


def trial_columns(trial: Trial) -> Data:
    """The first columns of a protocol's own table."""
    return {
        "condition": trial.condition,
        "trial": trial.id,
        "scenario": trial.scenario,
        "replicate": trial.replicate,
    }
