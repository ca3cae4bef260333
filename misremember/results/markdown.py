"""Markdown in which every cell and line stays text."""

from collections.abc import Iterable, Sequence

from misremember.escape import for_markdown

NONE = "n/a"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [[for_markdown(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {for_markdown(line)}" for line in lines)
