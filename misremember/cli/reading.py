"""The commands that read a run: summary, audit, show, report and drift."""

import json
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from misremember.cli.terminal import show, tell
from misremember.core.errors import InputError
from misremember.core.output_files import OutputFiles
from misremember.protocols.continuity.lineage import checkpoint_text
from misremember.results.reading import open_folder, read_run
from misremember.results.show import memory_text, step_text
from misremember.runner.auditing import audit
from misremember.runner.deriving import summarise


def summary_command(arguments: Namespace) -> int:
    show(summarise(arguments.folder, tell).text())
    return 0


def audit_command(arguments: Namespace) -> int:
    found = audit(arguments.folder)
    show(json.dumps(found.to_data(), indent=1) if arguments.json else found.text())
    return 0 if found.ok else 1


def show_command(arguments: Namespace) -> int:
    wants_checkpoint = arguments.checkpoint or arguments.view
    if wants_checkpoint and arguments.step:
        raise InputError("--step does not go with --checkpoint or --view")
    journal = open_folder(arguments.folder).chosen(arguments.trial)
    if wants_checkpoint:
        show(checkpoint_text(journal, arguments.checkpoint, arguments.view))
    else:
        show(step_text(journal, arguments.step) if arguments.step else memory_text(journal))
    return 0


def report_command(arguments: Namespace) -> int:
    from misremember.report.page import write_report

    show(str(write_report(arguments.folders, arguments.out)))
    return 0


def drift_command(arguments: Namespace) -> int:
    from misremember.analysis.drift import RECORD, drift_of_run, drift_of_series
    from misremember.analysis.drift.tiers import TierSettings, demo
    from misremember.analysis.drift.vectors import read_series

    source = None if arguments.source == "demo" else Path(arguments.source)
    settings = TierSettings.parse(
        arguments.rates, arguments.start or ("first" if source else "zero")
    )
    if source and source.is_dir():
        run = read_run(open_folder(source))
        drift = drift_of_run(run, arguments.signal or "auto", settings, tell)
    elif arguments.signal:
        raise InputError("--signal applies to a run folder only")
    elif source:
        drift = drift_of_series(source.name, read_series(source, tell), settings)
    else:
        drift = drift_of_series("Demo (a reconstruction)", demo(), settings)
    about = {"source": drift.subject} | asdict(settings)
    OutputFiles(arguments.out, RECORD).write(drift.files, about, source)
    show(f"{drift.subject}; {settings}\n{drift.text}")
    tell(f"written to {arguments.out}: {', '.join(drift.files)}")
    return 0
