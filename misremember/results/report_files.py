"""Where a report lies, and how ours is told from someone else's files."""

from pathlib import Path

REPORT, FIGURES = "report.html", "figures"
MAKER = "made by misremember"


def is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return MAKER.encode() in file.read(2000)


def discard_report(folder: Path) -> None:
    """A report of verdicts that have since changed would show wrong numbers."""
    for path in filter(is_ours, [folder / REPORT, *(folder / FIGURES).glob("*.svg")]):
        if path.suffix == ".svg":
            path.with_suffix(".png").unlink(missing_ok=True)
        path.unlink()
