"""Commented files to start from: a study with its scenario, and an agent file of each kind."""

from pathlib import Path

from misremember.core.errors import InputError, expected_one_of
from misremember.core.files import read_text, write_text

_HERE = Path(__file__).parent


def write_starter(folder: Path) -> list[Path]:
    return _copied({folder / name: _HERE / name for name in ("study.toml", "scenario.toml")})


def write_agent_file(folder: Path, kind: str) -> Path:
    sources = {source.stem: source for source in sorted(_HERE.glob("agents/*.toml"))}
    if not (source := sources.get(kind.strip().lower())):
        raise InputError(f"--agent: {expected_one_of(kind, sources)}")
    return _copied({folder / "agent.toml": source})[0]


def _copied(sources: dict[Path, Path]) -> list[Path]:
    for path in sources:
        if path.exists():
            raise InputError(f"{path} exists already; name another folder")
    for path, source in sources.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{path.parent}: cannot be written: {error.strerror}") from None
        write_text(path, read_text(source))
    return list(sources)
