"""Works out all that a page shows of a run, and asks the run's protocol to word it."""

from dataclasses import replace
from pathlib import Path

from misremember.analysis.drift.detection import detections_of, traces_of
from misremember.analysis.drift.signals import ANSWERS, PROBABILITY
from misremember.analysis.drift.tiers import TierSettings
from misremember.analysis.tables import analyse
from misremember.analysis.wording import records
from misremember.protocols import protocol_of
from misremember.protocols.outcomes import Run
from misremember.protocols.reporting.opening import Opening
from misremember.protocols.reporting.subject import Detected, Subject
from misremember.protocols.reporting.words import Wording, Words


def subject_of(path: Path, run: Run) -> Subject:
    protocol, analysis = protocol_of(run.study), analyse(run)
    rates = {(row["arm"], row["measure"]): row for row in records(analysis.estimates)}
    return Subject(
        path=path,
        run=run,
        measures=protocol.measures,
        words=protocol.words(run.trials),
        rates=rates,
        contrast_rows=records(analysis.contrasts),
        effect_rows=records(analysis.effects),
        detections=_detections(run),
        failed_controls=protocol.failed_controls(run),
        caveats=analysis.caveats,
    )


def opening_of(subject: Subject) -> Opening:
    return protocol_of(subject.run.study).opening(subject)


def words_of(*runs: Run) -> Words:
    """One vocabulary for several runs, so that they call the two values by the same names."""
    trials = []
    for run in runs:
        trials += run.trials
    measures: dict[str, Wording] = {}
    for run in runs:
        words = protocol_of(run.study).words(trials)
        measures.update(words.measures)
    return replace(words, measures=measures)


def probe_words(run: Run, probe: str) -> str:
    return protocol_of(run.study).probe_words.get(probe, probe.replace("_", " "))


def _detections(run: Run) -> list[Detected]:
    signal = PROBABILITY if run.has_beliefs else ANSWERS
    traces = traces_of(run, signal, TierSettings(), notify=lambda notice: None)
    detections = detections_of(traces, notify=lambda notice: None)
    return [Detected(found.trial, found.rows) for found in detections if found.rows]
