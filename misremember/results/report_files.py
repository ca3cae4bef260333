"""Where a report lies."""

from pathlib import Path

from misremember.owned import OwnedFiles

REPORT, FIGURES = "report.html", "figures"


def report_files(folder: Path) -> OwnedFiles:
    return OwnedFiles(folder, f"{FIGURES}/written.json")
