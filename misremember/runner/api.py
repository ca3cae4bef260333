"""The public functions that run a study and read it back as DataFrames."""

import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from misremember.analysis.tables import analyse
from misremember.core.errors import LimitError, RunError
from misremember.core.watcher import Warnings
from misremember.protocols import PilotDesign
from misremember.protocols.outcomes import Run
from misremember.results.export import PILOT_COLUMNS, result_rows
from misremember.results.reading import open_folder, read_run
from misremember.results.summary import summary_of
from misremember.runner.config import Flags, PathLike, prepare
from misremember.runner.session import finish, run_experiment
from misremember.study.file import Study


@dataclass(frozen=True, eq=False)
class Results:
    """`rows`, `estimates`, `contrasts` and `effects` have the columns of the CSV files."""

    folder: Path
    complete: bool
    rows: pd.DataFrame
    estimates: pd.DataFrame
    contrasts: pd.DataFrame
    summary: str
    effects: pd.DataFrame


def run(
    study: Study | PathLike | None = None,
    out: PathLike | None = None,
    *,
    model: str | None = None,
    judge: str | None = None,
    replicates: int | None = None,
    concurrency: int | None = None,
    max_calls: int | None = None,
    max_cost: float | None = None,
) -> Results:
    """Run or resume a study, as `misremember run` does; without one, the pilot.

    A stop at `max_calls` or `max_cost` returns results that are not `complete`. Any other stop,
    or a spoiled trial, raises RunError once the other trials have finished. `load_results` then
    gives the results so far, and calling again resumes.
    """
    source = os.fspath(study) if isinstance(study, os.PathLike) else study
    folder = Path(out) if out else None
    flags = Flags(folder, model, judge, replicates, concurrency, max_calls, max_cost)
    experiment, config = prepare(source or PilotDesign.published(), flags, Warnings())
    outcome = finish(run_experiment(experiment, config))
    failures = [str(stop) for stop in outcome.stops if not isinstance(stop, LimitError)]
    if failures:
        raise RunError("; ".join(failures))
    return _results(config.folder, outcome.run)


def load_results(folder: PathLike) -> Results:
    """Read a run folder, ours or the pilot's, without changing it."""
    return _results(Path(folder), read_run(open_folder(Path(folder))))


def _results(folder: Path, run: Run) -> Results:
    rows = result_rows(run)
    columns = None if rows else list(PILOT_COLUMNS)  # with None, pandas takes them from the rows
    frame = pd.DataFrame(rows, columns=columns).convert_dtypes()
    analysis = analyse(run)
    return Results(
        folder=folder,
        complete=not (run.unfinished or run.spoiled),
        rows=frame,
        estimates=analysis.estimates,
        contrasts=analysis.contrasts,
        summary=summary_of(run),
        effects=analysis.effects,
    )
