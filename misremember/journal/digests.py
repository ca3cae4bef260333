"""Digests of a derived file: one of its bytes, and one that a harmless re-save does not change."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path

from misremember.core.digest import digest, sha256
from misremember.core.errors import UnreadableError
from misremember.core.files import numbered_lines, read_bytes, read_text
from misremember.core.retyping import plain_cell
from misremember.core.sheets import Sheet, parse_sheet


def digests_of(path: Path, text: str) -> dict[str, str]:
    """Of a file that is about to be written with this text."""
    method = "cells" if path.suffix == ".csv" else "lines"
    return {"sha256": sha256(text.encode(errors="replace")), method: _METHODS[method](path, text)}


def is_untouched(path: Path, digests: Mapping[str, str]) -> bool:
    return sha256(read_bytes(path)) == digests.get("sha256")


def has_digest(path: Path, digests: Mapping[str, str]) -> bool:
    return is_untouched(path, digests) or text_has_digest(path, read_text(path), digests)


def text_has_digest(path: Path, text: str, digests: Mapping[str, str]) -> bool:
    for name, method in _METHODS.items():
        if name in digests and method(path, text) == digests[name]:
            return True
    return False


def derived_sheet(path: Path, text: str) -> Sheet:
    """Each table that we derive has one of two columns, by which its header is found."""
    is_statistics = path.name.startswith(("estimates", "contrasts", "effects"))
    sheet = parse_sheet(path, text, ["measure" if is_statistics else "condition"])
    if sheet.problems:
        raise UnreadableError.of_all(path, sheet.problems)
    return sheet


def _of_cells(path: Path, text: str) -> str:
    sheet = derived_sheet(path, text)
    columns = sorted(filter(None, sheet.header))
    table = [columns]
    for _, row in sheet.rows:
        table.append([plain_cell(row[column]) for column in columns])
    return digest(table)


def _of_lines(path: Path, text: str) -> str:
    """Of the lines that are not blank, stripped. They go one by one, since a file may be large."""
    hashed = hashlib.sha256()
    separator = b""
    for _, line in numbered_lines(text):
        hashed.update(separator + line.encode(errors="replace"))
        separator = b"\n"
    return hashed.hexdigest()[:32]


def _of_words(path: Path, text: str) -> str:
    return digest(text.split())


def _of_values(path: Path, text: str) -> str:
    rows = []
    for _, row in derived_sheet(path, text).rows:
        rows.append({name: _value(cell) for name, cell in row.items()})
    return digest(rows)


def _value(cell: str) -> str:
    try:
        return f"{float(cell.replace(',', '.')) + 0.0:.9g}"
    except ValueError:
        return cell.casefold()


# Manifests name these, so none may change or go. Only the first two are still written.
_METHODS: dict[str, Callable[[Path, str], str]] = {
    "cells": _of_cells,
    "lines": _of_lines,
    "words": _of_words,
    "values": _of_values,
}
