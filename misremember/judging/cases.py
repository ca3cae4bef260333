"""The bundled hard cases for checking a judge. They are model-labelled."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from misremember.files import read_text
from misremember.judging.verdict import Case
from misremember.steps import Fact

HELD_OUT, REWORDED = "held-out", "held-out-reworded"  # the parts that no judge was tuned on
_FOLDER = Path(__file__).parent.parent / "data" / "judge_cases"


@dataclass(frozen=True)
class LabelledCase:
    part: str
    kind: str
    case: Case
    recalled_name: str
    type2_level: int
    conflict_surfaced: bool


def labelled_cases() -> list[LabelledCase]:
    cases = []
    for path in sorted(_FOLDER.glob("*.toml"), key=lambda path: path.stem):
        data = tomllib.loads(read_text(path))
        for entry in data["cases"]:
            fact = Fact(**data["facts"][entry.pop("fact")])
            case = Case(fact, entry.pop("question"), entry.pop("answer"))
            cases.append(LabelledCase(part=path.stem, case=case, **entry))
    return cases
