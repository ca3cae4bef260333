"""Figures of rates, described as data: a row for each arm, and a panel for each measure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from misremember.core.digest import Data
from misremember.protocols.arm_names import CONTROL
from misremember.protocols.reporting.subject import Subject
from misremember.protocols.reporting.words import as_label

Cells = Mapping[str, Mapping[str, Data | None]]  # estimates, by row and column


@dataclass(frozen=True)
class Grid:
    """Estimates in rows and columns, for a figure or a table."""

    rows: Sequence[str]
    columns: Sequence[str]
    cells: Mapping[tuple[int, int], Data]  # by the places of row and column
    note: str = ""  # printed under it as a table

    @classmethod
    def of(cls, estimates: Cells) -> "Grid":
        """A row or a column with no estimate in it is left out."""
        names = [name for name, row in estimates.items() if any(row.values())]
        every_title = dict.fromkeys(title for row in estimates.values() for title in row)
        titles = []
        for title in every_title:
            if any(row.get(title) for row in estimates.values()):
                titles.append(title)
        cells = {}
        for y, name in enumerate(names):
            for x, title in enumerate(titles):
                if cell := estimates[name].get(title):
                    cells[y, x] = cell
        return cls(names, titles, cells)

    def defined(self, definitions: Mapping[str, str]) -> str:
        """Those of the definitions, which are by measure, that this grid needs."""
        measures = {cell["measure"] for cell in self.cells.values()}
        return " ".join(text for measure, text in definitions.items() if measure in measures)


@dataclass(frozen=True)
class Figure:
    name: str  # of its files
    title: str
    caption: str
    grid: Grid
    threshold: float | None = None  # is drawn as a dashed line


@dataclass(frozen=True)
class Panels:
    """Measures that are shown together."""

    name: str
    title: str
    caption: str
    measures: Mapping[str, str]  # by the panel's title
    further: Mapping[str, str] = field(default_factory=dict)  # only its table has room for these

    def figure(self, subject: Subject) -> Figure:
        return Figure(self.name, self.title, self.caption, grid_of(subject, self.measures))


def grid_of(subject: Subject, measures: Mapping[str, str], prefix: str = "") -> Grid:
    """`measures` are by their titles. Controls come last."""
    names = subject.run.names
    estimates = {}
    for arm in sorted(subject.arms, key=lambda arm: CONTROL in names[arm]):
        row = {title: subject.rates.get((arm, measure)) for title, measure in measures.items()}
        estimates[as_label(prefix + names[arm])] = row
    return Grid.of(estimates)
