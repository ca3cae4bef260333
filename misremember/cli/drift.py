"""misremember drift"""

import asyncio
import os
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from misremember.analysis import drift_report, signals
from misremember.analysis.drifting import contests_of, traces_of
from misremember.cli.terminal import show, tell
from misremember.drift.demo import demo
from misremember.drift.landmarks import landmarks, lines
from misremember.drift.output import PLOT, RECORD, TRACE, as_csv, trace_rows
from misremember.drift.plot import series_plot
from misremember.drift.tiers import Series, Settings, follow
from misremember.drift.vectors import read_series
from misremember.errors import InputError
from misremember.memory.embeddings import DEFAULT_EMBEDDINGS, open_embedder
from misremember.models.pool import not_installed
from misremember.owned import OwnedFiles
from misremember.results.reading import read_run
from misremember.results.rows import Run

Made = tuple[str, str, dict[str, bytes]]  # what was traced, the text, and the files


def command(arguments: Namespace) -> int:
    source = None if arguments.source == "demo" else Path(arguments.source)
    settings = Settings.parse(arguments.rates, arguments.start or ("first" if source else "zero"))
    if source and source.is_dir():
        subject, text, files = _of_run(read_run(source), arguments.signal or "auto", settings)
    elif arguments.signal:
        raise InputError("--signal applies to a run folder only")
    elif source:
        subject, text, files = _of_series(source.name, read_series(source, tell), settings)
    else:
        subject, text, files = _of_series("Demo (a reconstruction)", demo(), settings)
    OwnedFiles(arguments.out, RECORD).write(files, {"source": subject} | asdict(settings), source)
    show(f"{subject}; {settings}\n{text}")
    tell(f"written to {arguments.out}: {', '.join(files)}")
    return 0


def _of_series(name: str, series: Series, settings: Settings) -> Made:
    trace = follow(series.vectors, settings)
    found, names = landmarks(trace), series.names
    listed = ", ".join(names if len(names) <= 12 else [*names[:3], "...", names[-1]])
    size = f"steps: {len(series.vectors)}; dimensions: {len(names)} ({listed})"
    files = {
        TRACE: as_csv(list(trace_rows(trace, names, series.labels))),
        PLOT: series_plot(f"{name}; {settings}", series, trace, found),
    }
    return name, "\n".join([size, *lines(trace, found)]), files


def _of_run(run: Run, asked: str, settings: Settings) -> Made:
    signal = _signal(run, asked)
    traces = traces_of(run, signal, settings, tell)
    if not traces:
        raise InputError(f"{run.name} has no finished trial with two turns that could be read")
    contests = contests_of(traces, run.study, tell)
    files = drift_report.files_of(traces, contests, signal, f"signal {signal.name}; {settings}")
    text = "\n\n".join(drift_report.paragraphs(contests))
    return f"{run.name}; signal {signal.name}", f"\n{text}", files


def _signal(run: Run, asked: str) -> signals.Signal:
    def covered(name: str) -> int:
        return sum(signals.reads_every_turn(result.trial, name) for result in run.results)

    name = max(("probability", "answers"), key=covered) if asked == "auto" else asked
    if not covered(name):
        readout = {"auto": "", "probability": ' and readout = "probability" or "both"'}.get(
            asked, ' and readout = "answers" or "both"'
        )
        raise InputError(
            f'{run.name} was not read at every turn; drift needs probe_lags = "every"{readout}'
        )
    if name == "embedding":
        return signals.embedded(asyncio.run(_embeddings(run)))
    return signals.PROBABILITY if name == "probability" else signals.ANSWERS


async def _embeddings(run: Run) -> dict[str, list[float]]:
    try:
        embedder = open_embedder(DEFAULT_EMBEDDINGS, None, None, os.environ)
    except ImportError as error:
        raise not_installed("--signal embedding", error, "embeddings") from None
    texts = sorted({text for result in run.results for _, text in signals.replies_of(result)})
    return dict(zip(texts, await embedder.embed(texts), strict=True))
