"""The commands that read a run: summary, audit, show, report and drift."""

import json
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from misremember.cli.terminal import show, tell
from misremember.core.errors import InputError
from misremember.core.output_files import OutputFiles
from misremember.folders import audit, summary
from misremember.journal.folder import holds_a_check
from misremember.protocols import protocol_of
from misremember.results.reading import open_folder, read_run
from misremember.results.show import memory_text, step_text


def summary_command(arguments: Namespace) -> int:
    show(summary(arguments.folder, tell))
    return 0


def audit_command(arguments: Namespace) -> int:
    found = audit(arguments.folder)
    show(json.dumps(found.to_data(), indent=1) if arguments.json else found.text())
    return 0 if found.ok else 1


def show_command(arguments: Namespace) -> int:
    wants_checkpoint = arguments.checkpoint or arguments.view
    if wants_checkpoint and arguments.step:
        raise InputError("--step does not go with --checkpoint or --view")
    if holds_a_check(arguments.folder):
        from misremember.checking.chats import conversation_text

        if wants_checkpoint or arguments.step:
            raise InputError("a check is shown one whole conversation at a time; give only --trial")
        show(conversation_text(arguments.folder, arguments.trial))
        return 0
    folder = open_folder(arguments.folder)
    journal = folder.chosen(arguments.trial)
    if wants_checkpoint:
        protocol = protocol_of(folder.manifest.study)
        show(protocol.checkpoint_text(journal, arguments.checkpoint, arguments.view))
    else:
        show(step_text(journal, arguments.step) if arguments.step else memory_text(journal))
    return 0


def report_command(arguments: Namespace) -> int:
    if all(map(holds_a_check, arguments.folders)):
        from misremember.report.check_page import write_check_report

        show(str(write_check_report(arguments.folders, arguments.out)))
        return 0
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
