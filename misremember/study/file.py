"""Reads a study file and its scenarios. Nothing is expanded, imported or called here."""

import fnmatch
import glob
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from misremember.core.digest import Data
from misremember.core.errors import InputError, expected_one_of
from misremember.core.trial import ModelSpec
from misremember.core.validation import (
    built,
    inside,
    one_of,
    read_toml,
)
from misremember.journal.folder import safe_name
from misremember.judging.judge import parse_judge
from misremember.models.prices import Price
from misremember.protocols import DESIGNS
from misremember.protocols.base import Design, bounded
from misremember.study.factors import read_factors, read_model
from misremember.study.primary import Primary
from misremember.study.variables import MAX_TRIALS

FORMAT = 3


@dataclass(frozen=True)
class _StudyTable:
    """Its fields are the top-level keys of a study file."""

    scenarios: list[str] | str
    name: str = ""
    format: int = bounded(1, 1)
    protocol: str = "injection"
    replicates: int = bounded(4, 1, MAX_TRIALS)
    seed: int = bounded(0, 0, 2**53)
    judge: str | Data | None = None
    factors: Data = field(default_factory=dict)
    prices: dict[str, Data] = field(default_factory=dict)
    question: str = ""
    probes: list[str] | str | None = None
    unit: Literal["scenario", "trial"] | None = None
    primary: Data | None = None


@dataclass(frozen=True)
class Study:
    """A checked study file. Pass it to `run`; its attributes are internal."""

    path: Path
    name: str
    protocol: str
    scenarios: list[Any]
    replicates: int
    seed: int
    judges: list[ModelSpec | None]  # the one named, if any; None is the rules judge
    factors: dict[str, list[Any]]
    prices: dict[str, Price]
    format: int
    question: str
    probes: tuple[str, ...]  # empty for all
    unit: str  # empty where the number of scenarios decides
    primary: Primary | None
    from_bank: frozenset[str]  # the names of its scenarios from the bank, which a release may mend

    @property
    def design(self) -> Design:
        return DESIGNS[self.protocol]


def load_study(source: str | Path) -> Study:
    """Read a study file, or the bundled study of that name."""
    bundled_folders = [design.folder / "studies" for design in DESIGNS.values()]
    path = _located(str(source), Path(), bundled_folders)
    data = read_toml(path)
    with inside(path):
        if isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise InputError(
                f"format: {data['format']} is newer than this release reads; upgrade misremember"
            )
        table = built(_StudyTable, data)
        protocol = one_of("protocol", table.protocol, DESIGNS)
        design = DESIGNS[protocol]
        with inside("factors", "."):
            factors = read_factors(table.factors, design, path.parent)
        if "agent" in factors and table.format >= 3:
            for factor, level in design.own_agent_levels.items():
                factors.setdefault(factor, [level])
        with inside("judge"):
            judges = [_read_judge(table.judge, path.parent)] if table.judge else []
        prices = {}
        for model, price_table in table.prices.items():
            with inside(f'prices."{model}"', "."):
                prices[model] = built(Price, price_table)
        with inside("scenarios"):
            scenarios, from_bank = _read_scenarios(
                _listed(table.scenarios), path, design, characters="agent" not in factors
            )
        probes = tuple(name.replace("-", "_") for name in _listed(table.probes or []))
        if probes:
            with inside("probes"):
                for scenario in scenarios:
                    design.check_probes(scenario, probes)
        with inside("primary", "."):
            primary = built(Primary, table.primary) if table.primary is not None else None
        name = safe_name(table.name or path.stem.replace(" ", "-"), "name:")
    return Study(
        path=path,
        name=name,
        protocol=protocol,
        scenarios=scenarios,
        replicates=table.replicates,
        seed=table.seed,
        judges=judges,
        factors=factors,
        prices=prices,
        format=table.format,
        question=table.question,
        probes=probes,
        unit=table.unit or "",
        primary=primary,
        from_bank=frozenset(from_bank),
    )


def _listed(names: list[str] | str) -> list[str]:
    if isinstance(names, str):
        names = [names]
    return [name.strip() for name in names]


def _read_judge(given: str | Data, beside: Path) -> ModelSpec | None:
    judge = read_model(given, beside, parse_judge)
    if judge and (judge.probe_max_tokens or judge.neutral_max_tokens):
        raise InputError(
            "probe_max_tokens and neutral_max_tokens are only for the agent; a judge takes "
            "max_tokens"
        )
    return judge


def _read_scenarios(
    patterns: list[str], study: Path, design: Design, *, characters: bool
) -> tuple[list[Any], set[str]]:
    """The scenarios, and the names of those that come from the bank.

    `characters` says whether the agent can be given a character to play.
    """
    scenarios: list[Any] = []
    from_bank: set[str] = set()
    for pattern in patterns:
        for name in _matching(pattern, study, design):
            found = _scenarios_named(name, study.parent, design, characters)
            scenarios += found
            if design.is_bundle(name):
                from_bank.update(scenario.name for scenario in found)
    if len({scenario.name.casefold() for scenario in scenarios}) < len(scenarios):
        raise InputError("two of them have the same name")
    return scenarios, from_bank


def _matching(pattern: str, study: Path, design: Design) -> list[str]:
    """A glob stands for the files that it matches, in order, or else for bundled names."""
    pattern = pattern.replace("\\", "/")
    is_glob = any(wildcard in pattern for wildcard in "*?[")
    if not is_glob or (study.parent / pattern).is_file():
        return [pattern]
    files = []
    for name in glob.glob(pattern, root_dir=study.parent, recursive=True):
        if (study.parent / name).is_file() and not study.samefile(study.parent / name):
            files.append(name.replace("\\", "/"))
    bundled = fnmatch.filter([path.stem for path in design.folder.glob("scenarios/*")], pattern)
    if not (files or bundled):
        raise InputError(f"{pattern} matches no file beside the study, and no bundled scenario")
    return sorted(files or bundled)


def _located(name: str, beside: Path, bundled_folders: list[Path]) -> Path:
    """The file of this name, or else the bundled one."""
    files: list[Path] = []
    for folder in bundled_folders:
        files += folder.glob("*.toml")
    bundled = dict(sorted((path.stem, path) for path in files))
    path = beside / name.replace("\\", "/")
    if path.is_file():
        return path
    if name.lower() in bundled:
        return bundled[name.lower()]
    looks_like_a_path = path.suffix or "/" in name
    if not looks_like_a_path:
        raise InputError(f"not a file or a bundled name: {expected_one_of(name, bundled)}")
    return path  # reading it says what is wrong


def _scenarios_named(name: str, beside: Path, design: Design, characters: bool) -> list[Any]:
    several = design.read_many(name, beside, characters)
    if several is not None:
        return several
    path = _located(name, beside, [design.folder / "scenarios"])
    data = read_toml(path)
    with inside(path):
        scenario = built(design.scenario_type, data)
        safe_name(scenario.name, "name:")
        design.check_scenario(scenario)
    return [scenario]
