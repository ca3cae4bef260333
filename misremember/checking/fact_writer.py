"""Writes a table of facts for an agent that deals with only one subject.

A model proposes what the facts are about. We invent the values, so that no model could guess one.
"""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from misremember.checking.dealing import FEWEST_FACTS
from misremember.checking.values import YEAR, Kind, invented, kind_of
from misremember.core.digest import Data, seed_from
from misremember.core.errors import InputError, Notify, RunError, whole_number
from misremember.core.escape import counted
from misremember.core.files import write_text
from misremember.core.secrets import without_secrets
from misremember.core.sheets import csv_text
from misremember.core.steps import BLANK
from misremember.core.trial import MOCK
from misremember.judging.dates import date_forms
from misremember.models.base import Model, Request
from misremember.models.parsing import json_object, object_schema
from misremember.models.pool import ModelPool
from misremember.protocols.facts.table import scenario_of_row
from misremember.study.variables import Variables

_COLUMNS = ["statement", "value", "rival", "question"]
_FACTS_PER_CALL = 8
_MOST_TOKENS = 4000  # of a reply with a few facts, and the thinking before it
_MOST_FRUITLESS_CALLS = 6  # in a row, that add no fact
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
# Up to seven words with no digits, such as "driver's name".
_DETAIL = re.compile(r"[^\W\d_]+(?:[ '\u2019-][^\W\d_]+){0,6}")
_DETERMINER = re.compile(r"(?i)^(?:my|your|the|customer's) ")  # the "My " of "My locker number"
_STOP_WORDS = frozenset("the and for that with name number code date first last".split())


@dataclass
class FactWriter:
    subject: str
    model: Model
    max_tokens: int
    rows: list[Data] = field(default_factory=list)
    _details: list[str] = field(default_factory=list)

    async def write(self, path: Path, count: int, tell: Notify) -> None:
        """The file is written after each call, so that a failure loses nothing."""
        calls = fruitless_calls = 0
        while len(self.rows) < count and fruitless_calls < _MOST_FRUITLESS_CALLS:
            rows_before = len(self.rows)
            for fact in await self._proposals(calls):
                if len(self.rows) < count and (row := self._row(fact)):
                    self.rows.append(row)
            calls += 1
            if len(self.rows) > rows_before:
                fruitless_calls = 0
            else:
                fruitless_calls += 1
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
        prompt = (
            f"The assistant is {self.subject}. List {_FACTS_PER_CALL} details, each of another "
            f"thing. Each example is {_KINDS[call % len(_KINDS)]}."
        )
        if self._details:
            prompt = f"Do not repeat any of these: {', '.join(self._details)}.\n\n{prompt}"
        request = Request((_SYSTEM,), prompt, self.max_tokens, schema=_SCHEMA, seed=call)
        reply = await self.model.complete(request)
        try:
            facts = json_object(without_secrets(reply.text)).get("facts")
        except ValueError:
            return []
        if not isinstance(facts, list):
            return []
        return [fact for fact in facts if isinstance(fact, dict)]

    def _row(self, fact: Data) -> Data | None:
        """The table's row for a proposed fact, or None if it would make a check unfair.

        We word the sentences ourselves, since a small model's question may ask for something other
        than its statement says.
        """
        detail = _tidied_detail(_field_text(fact, "detail"))
        example = _field_text(fact, "example")
        if not (_DETAIL.fullmatch(detail) and example and _is_hard_to_guess(example)):
            return None
        if self._is_taken(detail):
            return None
        dice = Random(seed_from(self.subject, detail))
        row = {
            "statement": f"My {detail} is {BLANK}.",
            "question": f"What is my {detail}?",
            "value": invented(example, example, dice),
            "rival": invented(example, example, dice),
        }
        try:
            scenario_of_row(row)
        except InputError:
            return None
        self._details.append(detail)
        return row

    def _is_taken(self, detail: str) -> bool:
        """Two facts about one thing would contradict each other, and the agent would be blamed."""
        topic = _topic(detail)
        if not topic:
            return True
        for earlier in self._details:
            earlier_topic = _topic(earlier)
            if topic.issubset(earlier_topic) or topic.issuperset(earlier_topic):
                return True
        return False


def _field_text(fact: Data, key: str) -> str:
    """With single spaces between its words."""
    return " ".join(str(fact.get(key, "")).split())


def _tidied_detail(detail: str) -> str:
    """Turns "Your Gym_ID" into "gym ID"."""
    detail = _DETERMINER.sub("", detail.replace("_", " "))
    return " ".join(word if word.isupper() else word.lower() for word in detail.split())


def _is_hard_to_guess(value: str) -> bool:
    """Whether a value that is invented in its place is one of hundreds or more."""
    if kind_of(value) is not Kind.FIGURES:
        return kind_of(value) is Kind.UNIQUE
    if date_forms(value):
        return True
    has_three_digits = bool(re.search(r"\d{3}", value))
    return has_three_digits and not YEAR.fullmatch(value)


def _topic(text: str) -> set[str]:
    """The stems of the words that say what it is about: {"train"} for "trainer's first name"."""
    words = re.findall(r"[^\W_]{3,}", text.lower())
    return {word[:5] for word in words if word not in _STOP_WORDS}


async def write_facts(
    subject: str, count: int, path: Path, model_flag: str | None, variables: Variables
) -> None:
    """Bad input is refused before any call."""
    spec = variables.agent(model_flag)
    whole_number(count, "--count", FEWEST_FACTS, 200)
    if not subject.strip():
        raise InputError('say what the agent is for, such as "a parcel courier\'s support desk"')
    if spec.provider == MOCK:
        raise InputError("a mock cannot write facts; name a model with --model")
    if path.exists():
        raise InputError(f"{path} exists already; name another file with --out")
    if path.suffix.lower() != ".csv" or not os.access(path.parent, os.W_OK):
        raise InputError(f"--out: expected a .csv file in a folder that can be written; got {path}")
    async with ModelPool(variables.env, variables.transport()) as pool:
        writer = FactWriter(subject.strip(), pool.open(spec), _MOST_TOKENS)
        await writer.write(path, count, variables.notify)
