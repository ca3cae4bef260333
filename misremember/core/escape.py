"""Keeps users' and models' text as text wherever we write it: terminal, Markdown and CSV."""

import re
from collections.abc import Iterable, Sequence

# Any character at which str.splitlines breaks a line, with the white space around it.
_LINE_BREAKS = re.compile(r"\s*[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]\s*")
# Control characters such as ESC, but not tab or line feed, and those that set the text's direction.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SURROGATES = re.compile(r"[\ud800-\udfff]")
_MARKDOWN = re.compile(
    r"[\\`*\[\]>|~&#$]"
    r"|<(?! )"  # "<b>", but not "p < 0.05"
    r"|(?<![^\W_])_|_(?![^\W_])"  # "_word_", but not "snake_case"
    r"|:(?=//)|(?<=www)\.|@"  # "https://", "www." and "a@b.org", which would become links
)
# The start of "=SUM(A1)", "+1", "-1" or "@A1", also with full-width signs. Any apostrophes in front
# match too, so that `from_csv` can tell the text's own from the one that `for_csv` adds.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])")
# Where a semicolon or a tab separates cells, a formula can also start inside one of ours: "a;=1+1".
_INNER_FORMULA = re.compile(r"(?<=[;\t\n])(?='*(?:[=@+]|-\S))")
_INNER_GUARD = re.compile(r"(?<=[;\t\n])'(?='*(?:[=@+]|-\S))")  # the apostrophe of "a;'=1+1"
NONE = "n/a"


def well_formed(text: str) -> str:
    """Replace lone surrogates, which no UTF-8 file or later request could hold."""
    return _SURROGATES.sub("\ufffd", text)


def one_line(text: str) -> str:
    return _LINE_BREAKS.sub(" ", text)


def for_terminal(text: str) -> str:
    """Spell out escape codes and direction overrides; keep line feeds and tabs."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def for_markdown(text: str) -> str:
    return _MARKDOWN.sub(lambda match: "\\" + match[0], for_terminal(one_line(text)))


def for_csv(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    text = _INNER_FORMULA.sub("'", text)
    return "'" + text if _FORMULA.match(text) else text


def from_csv(cell: str) -> str:
    """Remove the apostrophes that `for_csv` added."""
    if cell.startswith("'") and _FORMULA.match(cell):
        cell = cell[1:]
    return _INNER_GUARD.sub("", cell)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table, with the columns lined up."""
    escaped_rows = []
    widths = [3] * len(header)
    for row in (header, *rows):
        cells = [for_markdown(str(cell)) for cell in row]
        escaped_rows.append(cells)
        widths = [max(width, len(cell)) for width, cell in zip(widths, cells, strict=True)]
    escaped_rows.insert(1, ["-" * width for width in widths])
    lines = []
    for cells in escaped_rows:
        padded = [cell.ljust(width) for cell, width in zip(cells, widths, strict=True)]
        lines.append(f"| {' | '.join(padded)} |")
    return "\n".join(lines)


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {for_markdown(line)}" for line in lines)


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def percent(share: float) -> str:
    return f"{100 * share:g}%"


def listed(items: Iterable[str]) -> str:
    """As in "a, b and c"."""
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def first_few(items: Sequence[str], most: int = 5) -> str:
    more = f"; and {len(items) - most} more" if len(items) > most else ""
    return "; ".join(items[:most]) + more


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."
