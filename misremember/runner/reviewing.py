"""Appends people's decisions to a run's journals."""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from misremember.journal.folder import locked, open_journal
from misremember.results.reading import read_manifest
from misremember.results.review import Decision
from misremember.runner.deriving import derive


def record_decisions(folder: Path, decisions: Iterable[Decision]) -> int:
    """Each is on disk before the next is asked for. Returns how many were new."""
    added = 0
    with locked(folder):
        manifest = read_manifest(folder)
        try:
            for decision in decisions:
                trial_id, step = decision.item.trial.id, decision.item.answer.ask.id
                entry = {
                    "by": decision.by,
                    "verdict": asdict(decision.verdict),
                    "note": decision.note,
                }
                with open_journal(folder, trial_id, manifest.trials[trial_id]) as journal:
                    earlier = (e for _, e in journal.entries if e["kind"] == "review")
                    made = [e for e in earlier if e["step"] == step]
                    if not made or made[-1] | entry != made[-1]:
                        at = datetime.now(UTC).isoformat(timespec="seconds")
                        journal.add("review", step=step, at=at, **entry)
                        added += 1
        finally:
            derive(folder, manifest)
    return added
