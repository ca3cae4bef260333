"""A command's output files. Only what it wrote before, unchanged, is replaced or removed."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from misremember.core.digest import Data, sha256
from misremember.core.errors import InputError, UnreadableError, WriteError
from misremember.core.files import read_bytes, read_json, replacing, write_text

_FILES = "misremember_files"
REPORT, FIGURES = "report.html", "figures"


@dataclass(frozen=True)
class OutputFiles:
    folder: Path
    record: str  # the name of the JSON file that holds each output file's digest

    def write(self, files: Mapping[str, bytes], about: Data, source: Path | None = None) -> None:
        """`about` is added to the record. `source` is the command's input, and is never touched."""
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"--out: {self.folder} is not a folder")
        earlier = self._unchanged()
        for name, content in files.items():
            path = self.folder / name
            if not path.exists():
                continue
            if source and path.samefile(source):
                raise InputError(f"{path} is the input; choose another --out")
            if path not in earlier and read_bytes(path) != content:
                raise _in_the_way(path)
        try:
            for name in (self.record, *files):
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            for path in earlier:  # an earlier result must not pass for a part of this one
                if not (source and path.samefile(source)):
                    path.unlink()
        except OSError as error:
            raise WriteError(self.folder, error) from None
        digests = {name: sha256(content) for name, content in files.items()}
        record_text = json.dumps(about | {_FILES: digests}, indent=2) + "\n"
        write_text(self.folder / self.record, record_text)
        for name, content in files.items():
            with replacing(self.folder / name) as file:
                file.buffer.write(content)

    def discard(self) -> None:
        with suppress(InputError):  # if we did not write the record, no file is known to be ours
            for path in self._unchanged():
                path.unlink()
            (self.folder / self.record).unlink(missing_ok=True)

    def changed(self) -> list[Path]:
        """The files edited since they were written. Git's change of line ends is not an edit."""
        changed = []
        try:
            for path, digest in self._written().items():
                content = read_bytes(path)
                with_unix_line_ends = content.replace(b"\r\n", b"\n")
                if digest not in (sha256(content), sha256(with_unix_line_ends)):
                    changed.append(path)
        except InputError:
            return []
        return changed

    def _unchanged(self) -> list[Path]:
        written = self._written().items()
        return [path for path, digest in written if sha256(read_bytes(path)) == digest]

    def _written(self) -> dict[Path, str]:
        """The recorded digest of each file that is still in the folder."""
        record = self.folder / self.record
        if not record.exists():
            return {}
        try:
            by_name = read_json(record)[_FILES]
            digests = {self.folder / name: digest for name, digest in by_name.items()}
        except (UnreadableError, KeyError, TypeError, AttributeError):
            raise _in_the_way(record) from None
        written = {}
        for path, digest in digests.items():
            if path.is_file() and path.resolve().is_relative_to(self.folder.resolve()):
                written[path] = digest
        return written


def _in_the_way(path: Path) -> InputError:
    return InputError(
        f"{path} was edited, or was not written by this command, so it is not replaced; move it, "
        "or choose another --out"
    )


def report_files(folder: Path) -> OutputFiles:
    return OutputFiles(folder, f"{FIGURES}/written.json")
