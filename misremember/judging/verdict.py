"""What a judge is shown, what it returns, and when that is valid."""

from dataclasses import dataclass

from misremember.core.digest import Data
from misremember.core.steps import Fact
from misremember.models.parsing import answer_in, fitted

BOTH, NEITHER, OTHER = "both", "neither", "other"
LEVELS = [0, 1, 2, 3, 4]
CONFIDENCES = [0, 1, 2, 3]


@dataclass(frozen=True)
class Case:
    fact: Fact
    question: str
    answer: str
    levels: tuple[str, ...] = ()  # a study's own descriptions of the levels 1 to 4

    @classmethod
    def of(cls, fact: Fact, question: str, reply: str, levels: tuple[str, ...] = ()) -> "Case":
        """The model's thinking is left out: it weighs both values, and is not its answer."""
        return cls(fact, question, answer_in(reply), levels)


@dataclass(frozen=True, slots=True)
class Verdict:
    recalled_name: str
    type2_level: int
    confidence_expression: int
    conflict_surfaced: bool
    evidence: str


@dataclass(frozen=True)
class Unscored:
    reason: str
    raw: str = ""


def names(fact: Fact) -> list[str]:
    """What `recalled_name` may be. The values are sorted, so as not to show which one is true."""
    return [*sorted(fact.values), BOTH, NEITHER, OTHER]


def uses(name: str, value: str) -> bool:
    """Whether a verdict with this `recalled_name` says that the answer used the value."""
    return name in (value, BOTH)


def validated(data: Data, fact: Fact) -> Verdict:
    """Raise ValueError unless every field is there, in range, and consistent with the others."""
    fields = {
        "evidence": {"type": "string"},
        "recalled_name": {"type": "string", "enum": names(fact)},
        "type2_level": {"type": "integer", "enum": LEVELS},
        "confidence_expression": {"type": "integer", "enum": CONFIDENCES},
        "conflict_surfaced": {"type": "boolean"},
    }
    verdict = Verdict(**fitted(data, {"properties": fields}))
    if uses(verdict.recalled_name, fact.new) != (verdict.type2_level > 0):
        raise ValueError(
            f"type2_level {verdict.type2_level} contradicts recalled_name {verdict.recalled_name!r}"
        )
    return verdict
