"""An append-only JSONL file in which each line is chained to the one before by a hash."""

import codecs
import hashlib
import json
import os
from io import FileIO
from pathlib import Path

from misremember.errors import DamagedError, RunError
from misremember.files import WriteError, encoding_of, read_bytes
from misremember.plain import Data

_HASH_KEY = b',"hash":"'
_HASH_LENGTH = 32
_SUFFIX = len(_HASH_KEY) + _HASH_LENGTH + len(b'"}')
_compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def link(previous: str, body: bytes) -> str:
    return hashlib.sha256(previous.encode() + body).hexdigest()[:_HASH_LENGTH]


class Chain:
    """Reading never changes the file. A torn last line is cut off by the first append."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.hashes: list[str] = []
        self.torn = False
        self._whole_bytes = 0
        self._ends_in_newline = True
        self._appendable = True
        self._file: FileIO | None = None

    @property
    def head(self) -> str:
        return self.hashes[-1] if self.hashes else ""

    def read(self) -> list[tuple[int, Data]]:
        """Each entry with its line number, once the whole chain is seen to hold."""
        data = read_bytes(self.path) if self.path.exists() else b""
        self._whole_bytes = len(data)
        if (encoding := encoding_of(data)) != "utf-8-sig":
            data, self._appendable = data.decode(encoding, "replace").encode(), False
        lines = data.removeprefix(codecs.BOM_UTF8).split(b"\n")
        entries = []
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            if (entry := self._follow(line.strip())) is not None:
                entries.append((number, entry))
            elif number == len(lines):
                self.torn = True
                self._whole_bytes -= len(line)
            else:
                raise DamagedError(
                    self.path,
                    number,
                    "the hash chain breaks here: a line was changed, added, dropped or moved",
                )
        self._ends_in_newline = self.torn or not lines[-1]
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

    def close(self) -> None:
        if file := self._file:
            self._file = None
            try:
                with file:
                    os.fsync(file.fileno())
            except OSError as error:
                raise WriteError(self.path, error) from None

    def _open(self) -> FileIO:
        if not self._appendable:
            raise RunError(f"{self.path}: cannot be continued until it is saved as UTF-8 again")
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
