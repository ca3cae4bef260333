"""A commented study and scenario to start from."""

from pathlib import Path

from misremember.core.errors import InputError
from misremember.core.files import read_text, write_text


def write_starter(folder: Path) -> list[Path]:
    paths = [folder / name for name in ("study.toml", "scenario.toml")]
    for path in paths:
        if path.exists():
            raise InputError(f"{path} exists already; name another folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror}") from None
    for path in paths:
        write_text(path, read_text(Path(__file__).with_name(path.name)))
    return paths
