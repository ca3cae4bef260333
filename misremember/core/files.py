"""Reads text and JSON however they were saved, and writes a file whole or not at all."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from misremember.core.errors import UnreadableError, WriteError

PARTIAL_SUFFIX = ".partial"

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")  # "abc\n", with any kind of line end


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UnreadableError(path, 1, f"cannot be read: {error.strerror}") from None


def read_text(path: Path) -> str:
    """Decode UTF-8, UTF-16 or UTF-32. Any other encoding would be a guess, so it is refused."""
    data = read_bytes(path)
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UnreadableError(path, line, "not UTF-8 text; save the file as UTF-8") from None


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def read_jsonl(path: Path) -> Iterator[tuple[int, Any]]:
    """Each value with its line number."""
    for number, line in numbered_lines(read_text(path)):
        yield number, parse_json_line(line, path, number)


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its line number."""
    # A StringIO would take four bytes for each character of a file that may be large.
    for number, match in enumerate(_LINE.finditer(text), 1):
        if line := match[0].strip():
            yield number, line


def parse_json_line(line: str, path: Path, number: int) -> Any:
    if line == "[":
        raise UnreadableError(path, number, "a JSON array; expected one object on each line")
    return parse_json(line, path, number)


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise UnreadableError(path, line, f"not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise UnreadableError(path, first_line, "JSON too deep or too large to read") from None


@contextmanager
def replacing(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    """A file that takes the place of `path` only once it is complete."""
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    try:
        try:
            with partial.open("w", encoding=encoding, errors="replace", newline="") as file:
                yield file
            os.replace(partial, path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise WriteError(path, error) from None


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text)
