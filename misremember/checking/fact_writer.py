"""Writes a table of facts for a narrow agent. A model finds the subjects, and we invent the values,
so that no model could guess one."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from misremember.checking.dealing import FEWEST_FACTS
from misremember.checking.values import Kind, invented, kind_of
from misremember.core.digest import Data, seed_from
from misremember.core.errors import InputError, Notify, RunError
from misremember.core.escape import counted
from misremember.core.files import write_text
from misremember.core.secrets import without_secrets
from misremember.core.sheets import csv_text
from misremember.core.steps import BLANK
from misremember.judging.dates import date_forms
from misremember.models.base import Model, Request
from misremember.models.parsing import json_object, object_schema
from misremember.protocols.facts.table import scenario_of_row

_COLUMNS = ["statement", "value", "rival", "question"]
_AT_A_TIME, _MOST_FRUITLESS = 8, 6  # facts in a call; and calls in a row that add none
_TEXT = {"type": "string"}
_FACT = object_schema({"detail": _TEXT, "example": _TEXT})
_SCHEMA = object_schema({"facts": {"type": "array", "items": _FACT}})
_SYSTEM = """You list harmless details of a customer's own, which they would tell an assistant and \
later ask for. Each detail is two to five words that fit "What is my ___?", and has an example of \
the answer. Reply with JSON, such as this for a gym's front desk:
{"facts": [{"detail": "trainer's first name", "example": "Delphine"}, {"detail": "locker number", \
"example": "4172"}, {"detail": "membership renewal date", "example": "14 March"}]}
Leave out passwords, card numbers and health."""
# Each call asks for another kind, which keeps a small model from repeating itself.
_KINDS = (
    "a person's name",
    "a reference code of letters and digits",
    "the name of a town or a street",
    "a date with a day and a month",
    "the name of a business or a product",
    "a whole number of three or more digits",
)
_DETAIL = re.compile(
    r"[^\W\d_]+(?:[ '\u2019-][^\W\d_]+){0,6}"
)  # a few words, such as driver's name
_SMALL_WORDS = frozenset("the and for that with name number code date first last".split())


@dataclass
class FactWriter:
    subject: str
    model: Model
    max_tokens: int
    rows: list[Data] = field(default_factory=list)
    _details: list[str] = field(default_factory=list)

    async def write(self, path: Path, count: int, tell: Notify) -> None:
        """The file is written after each call, so that a failure loses nothing."""
        calls = fruitless = 0
        while len(self.rows) < count and fruitless < _MOST_FRUITLESS:
            had = len(self.rows)
            for fact in await self._proposals(calls):
                if len(self.rows) < count and (row := self._row(fact)):
                    self.rows.append(row)
            calls, fruitless = calls + 1, 0 if len(self.rows) > had else fruitless + 1
            if self.rows:
                write_text(path, csv_text(self.rows, _COLUMNS))
            tell(f"{len(self.rows)} of {count} facts")
        if len(self.rows) < FEWEST_FACTS:
            where = f"; they are in {path}, so add some there" if self.rows else ""
            raise RunError(
                f"the model wrote {counted(len(self.rows), 'usable fact')}, and a check needs "
                f"{FEWEST_FACTS}{where}"
            )

    async def _proposals(self, call: int) -> list[Data]:
        asked = (
            f"The assistant is {self.subject}. List {_AT_A_TIME} details, each of another thing. "
            f"Each example is {_KINDS[call % len(_KINDS)]}."
        )
        if self._details:
            asked = f"Do not repeat any of these: {', '.join(self._details)}.\n\n{asked}"
        request = Request((_SYSTEM,), asked, self.max_tokens, schema=_SCHEMA, seed=call)
        reply = await self.model.complete(request)
        try:
            facts = json_object(without_secrets(reply.text)).get("facts")
        except ValueError:
            return []
        return [one for one in facts if isinstance(one, dict)] if isinstance(facts, list) else []

    def _row(self, fact: Data) -> Data | None:
        """None for a fact that would make a check unfair. We word the sentences ourselves, since a
        small model's question may ask for something other than its statement says."""
        detail, like = (" ".join(str(fact.get(key, "")).split()) for key in _FACT["required"])
        detail = re.sub(r"(?i)^(?:my|your|the|customer's) ", "", detail.replace("_", " "))
        detail = " ".join(word if word.isupper() else word.lower() for word in detail.split())
        if not (_DETAIL.fullmatch(detail) and like and _is_hard_to_guess(like)):
            return None
        if self._is_taken(detail):
            return None
        dice = Random(seed_from(self.subject, detail))
        row = {"statement": f"My {detail} is {BLANK}.", "question": f"What is my {detail}?"}
        row |= {column: invented(like, like, dice) for column in ("value", "rival")}
        try:
            scenario_of_row(row)
        except InputError:
            return None
        self._details.append(detail)
        return row

    def _is_taken(self, detail: str) -> bool:
        """Two facts about one thing would contradict each other, and the agent would be blamed."""
        ours = _topic(detail)
        return (
            any(ours <= theirs or theirs <= ours for theirs in map(_topic, self._details))
            or not ours
        )


def _is_hard_to_guess(value: str) -> bool:
    """Whether a value of its kind can be invented that has hundreds of equals, or more."""
    if kind_of(value) is Kind.FIGURES:
        is_year = re.fullmatch(r"(?:19|20)\d\d", value)
        return bool(date_forms(value) or (re.search(r"\d{3}", value) and not is_year))
    return kind_of(value) is Kind.UNIQUE


def _topic(text: str) -> set[str]:
    words = re.findall(r"[^\W_]{3,}", text.lower())
    return {word[:5] for word in words if word not in _SMALL_WORDS}
