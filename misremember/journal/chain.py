"""An append-only JSONL file in which each line is chained to the one before by a hash."""

import codecs
import hashlib
import json
import os
import time
from contextlib import suppress
from io import FileIO
from pathlib import Path

from misremember.core.digest import Data
from misremember.core.errors import DamagedError, WriteError
from misremember.core.files import read_bytes, write_text

_HASH_KEY = b',"hash":"'
_HASH_LENGTH = 32
_SUFFIX = len(_HASH_KEY) + _HASH_LENGTH + len(b'"}')
_SECONDS_BETWEEN_SYNCS = 1.0
_compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def link(previous: str, body: bytes) -> str:
    return hashlib.sha256(previous.encode() + body).hexdigest()[:_HASH_LENGTH]


def _is_torn(line: bytes) -> bool:
    """It stops short of its hash, also if an editor has since ended it with a line break."""
    return not line.rstrip()[-_SUFFIX:].startswith(_HASH_KEY)


class Chain:
    """Reading never changes the file. A torn last line is cut off by the first append."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.hashes: list[str] = []
        self.torn = False
        self._whole_bytes = 0
        self._ends_in_newline = True
        self._recoded = ""  # the text of a file that is not UTF-8, until the first append
        self._file: FileIO | None = None
        self._synced_at = time.monotonic()

    @property
    def head(self) -> str:
        return self.hashes[-1] if self.hashes else ""

    def read(self) -> list[tuple[int, Data]]:
        """Each entry with its line number, once the whole chain is seen to hold."""
        data = read_bytes(self.path) if self.path.exists() else b""
        if not (encoding := json.detect_encoding(data)).startswith("utf-8"):
            self._recoded = data.decode(encoding, "replace")
            data = self._recoded.encode()
        lines = data.splitlines(keepends=True)
        entries = []
        for number, line in enumerate(lines, 1):
            if not (body := line.removeprefix(codecs.BOM_UTF8).strip()):
                continue
            if (entry := self._follow(body)) is not None:
                entries.append((number, entry))
            elif _is_torn(line) and not b"".join(lines[number:]).strip():
                self.torn, data = True, b"".join(lines[: number - 1])
            else:
                raise DamagedError(
                    self.path,
                    number,
                    "the hash chain breaks here: a line was changed, added, dropped or moved",
                )
        self._whole_bytes = len(data)
        self._ends_in_newline = not data or data.endswith((b"\n", b"\r"))
        return entries

    def append(self, entry: Data) -> None:
        """Hand the line to the system unbuffered, so that killing the process cannot lose it."""
        body = _compact(entry).encode(errors="replace")
        digest = link(self.head, body)
        line = body[:-1] + _HASH_KEY + digest.encode() + b'"}\n'
        line = line if self._ends_in_newline else b"\n" + line
        try:
            file = self._file or self._open()
            written = 0
            while written < len(line):
                written += file.write(line[written:])
        except OSError as error:
            self.close()  # reopening cuts off whatever part of the line was written
            raise WriteError(self.path, error) from None
        self.hashes.append(digest)
        self._whole_bytes += len(line)
        self._ends_in_newline, self.torn = True, False

    @property
    def is_sync_due(self) -> bool:
        """A slow reply is always synced, so a power cut costs at most a second of quick ones."""
        return time.monotonic() - self._synced_at >= _SECONDS_BETWEEN_SYNCS

    def sync(self) -> None:
        """Another thread may close the file meanwhile. Closing syncs it too, and reports errors."""
        self._synced_at = time.monotonic()
        if file := self._file:
            with suppress(OSError, ValueError):
                os.fsync(file.fileno())

    def close(self) -> None:
        if file := self._file:
            self._file = None
            try:
                with file:
                    os.fsync(file.fileno())
            except OSError as error:
                raise WriteError(self.path, error) from None

    def _open(self) -> FileIO:
        if self._recoded:
            write_text(self.path, self._recoded)
            self._recoded = ""
        self.path.parent.mkdir(exist_ok=True)
        self._file = FileIO(self.path, "a")
        self._file.truncate(self._whole_bytes)
        return self._file

    def _follow(self, line: bytes) -> Data | None:
        body = line[:-_SUFFIX] + b"}"
        digest = link(self.head, body)
        if line[-_SUFFIX:] != _HASH_KEY + digest.encode() + b'"}':
            return None
        try:
            entry: Data = json.loads(body.decode(errors="surrogatepass"))
        except (ValueError, RecursionError):
            return None
        self.hashes.append(digest)
        return entry
