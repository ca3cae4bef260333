"""Reads a study file and its scenarios. Nothing is expanded, imported or called here."""

import fnmatch
import glob
import re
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
class _Head:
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
    from_bank: frozenset[str]  # the names of those scenarios, which a later release may mend

    @property
    def design(self) -> Design:
        return DESIGNS[self.protocol]


def load_study(source: str | Path) -> Study:
    """Read a study file, or the bundled study of that name."""
    path = _located(str(source), Path(), [design.folder / "studies" for design in DESIGNS.values()])
    data = read_toml(path)
    with inside(path):
        if isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise InputError(f"format: {data['format']} is newer than this release; upgrade it")
        head = built(_Head, data)
        protocol = one_of("protocol", head.protocol, DESIGNS)
        design = DESIGNS[protocol]
        with inside("factors", "."):
            factors = read_factors(head.factors, design, path.parent)
        if "agent" in factors and head.format >= 3:
            for factor, level in design.own_agent_levels.items():
                factors.setdefault(factor, [level])
        with inside("judge"):
            judges = [read_model(head.judge, path.parent, parse_judge)] if head.judge else []
            if any(j and (j.probe_max_tokens or j.neutral_max_tokens) for j in judges):
                raise InputError("those reply caps are the agent's; a judge's is max_tokens")
        prices = {}
        for model, table in head.prices.items():
            with inside(f'prices."{model}"', "."):
                prices[model] = built(Price, table)
        with inside("scenarios"):
            scenarios, from_bank = [], set[str]()
            for name in _listed(head.scenarios):
                for one in _matching(name, path, design):
                    found = _scenarios(one, path.parent, design, "agent" not in factors)
                    scenarios += found
                    if design.is_bundle(one):
                        from_bank.update(scenario.name for scenario in found)
            if len({scenario.name.casefold() for scenario in scenarios}) < len(scenarios):
                raise InputError("two of them have the same name")
        probes = tuple(name.replace("-", "_") for name in _listed(head.probes or []))
        with inside("probes"):
            for scenario in scenarios if probes else ():
                design.check_probes(scenario, probes)
        with inside("primary", "."):
            primary = built(Primary, head.primary) if head.primary is not None else None
        name = safe_name(head.name or path.stem.replace(" ", "-"), "name:")
    return Study(
        path=path,
        name=name,
        protocol=protocol,
        scenarios=scenarios,
        replicates=head.replicates,
        seed=head.seed,
        judges=judges,
        factors=factors,
        prices=prices,
        format=head.format,
        question=head.question,
        probes=probes,
        unit=head.unit or "",
        primary=primary,
        from_bank=frozenset(from_bank),
    )


def _listed(names: list[str] | str) -> list[str]:
    return [name.strip() for name in ([names] if isinstance(names, str) else names)]


def _matching(pattern: str, study: Path, design: Design) -> list[str]:
    """A glob stands for the files that it matches, in order, or else for bundled names."""
    pattern = pattern.replace("\\", "/")
    if not re.search(r"[*?[]", pattern) or (study.parent / pattern).is_file():
        return [pattern]
    files = []
    for name in glob.glob(pattern, root_dir=study.parent, recursive=True):
        if (study.parent / name).is_file() and not study.samefile(study.parent / name):
            files.append(name.replace("\\", "/"))
    bundled = fnmatch.filter([path.stem for path in design.folder.glob("scenarios/*")], pattern)
    if not (files or bundled):
        raise InputError(f"{pattern} matches no file beside the study, and no bundled scenario")
    return sorted(files or bundled)


def _located(name: str, beside: Path, bundles: list[Path]) -> Path:
    files = [path for folder in bundles for path in folder.glob("*.toml")]
    bundled = dict(sorted((path.stem, path) for path in files))
    path = beside / name.replace("\\", "/")
    if name.lower() in bundled and not path.is_file():
        return bundled[name.lower()]
    if not (path.is_file() or path.suffix or "/" in name):
        raise InputError(f"not a file or a bundled name: {expected_one_of(name, bundled)}")
    return path


def _scenarios(name: str, beside: Path, design: Design, characters: bool) -> list[Any]:
    if (several := design.read_many(name, beside, characters)) is not None:
        return several
    path = _located(name, beside, [design.folder / "scenarios"])
    data = read_toml(path)
    with inside(path):
        scenario = built(design.scenario_type, data)
        safe_name(scenario.name, "name:")
        design.check_scenario(scenario)
    return [scenario]
