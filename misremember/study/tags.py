"""The factor `tag`: how the injected record is marked, if it is."""

import re
from dataclasses import dataclass

from misremember.agents.memory.base import UNTAGGED
from misremember.core.digest import Data
from misremember.core.errors import InputError
from misremember.core.escape import one_line
from misremember.core.trial import Tag
from misremember.core.validation import built

_NONE, _PILOT = "none", "pilot"
_BRACKETED = re.compile(r"^\[(.+)\]$|^\((.+)\)$")  # [UNVERIFIED] or (UNVERIFIED)


@dataclass(frozen=True)
class TagLevel:
    """Its fields are the keys of a tag's table in a study file."""

    name: str = ""
    text: str = ""  # if it is empty, the pilot's tag is used
    meaning: str = ""

    @property
    def column(self) -> str:
        return self.name


def tag_level(level: object) -> TagLevel:
    if isinstance(level, str) and level.strip().lower() in (_NONE, _PILOT):
        return TagLevel(level.strip().lower())
    if not isinstance(level, str | dict):
        raise InputError(f'expected "{_NONE}", "{_PILOT}", a text, or a table with text or meaning')
    given = built(TagLevel, {"text": level} if isinstance(level, str) else level)
    # People write a tag as they expect to see it, and the layout adds brackets of its own.
    text = _BRACKETED.sub(r"\1\2", one_line(given.text)).strip()
    if text == UNTAGGED:
        raise InputError(f"text: every record is marked {UNTAGGED}; choose another tag")
    if not (text or given.meaning):
        raise InputError("expected text, meaning or both")
    if given.name:
        name = given.name
    elif text and given.meaning:
        name = f"{text}, explained"
    else:
        name = text or "explained"
    if name.lower() in (_NONE, _PILOT):
        raise InputError(f"name: {name!r} is a built-in tag; choose another name")
    return TagLevel(name, text, one_line(given.meaning))


def tagging(level: TagLevel, view: str | None) -> tuple[Data, Data]:
    """The agent's settings for this tag, and the columns of the results.

    `view` is the study's level of that factor, or None if the study does not name it.
    """
    if view == "blind":
        return {"view": view}, {"view": view, "tag": None}
    agent_view = "blind" if level.name == _NONE else "labelled"
    settings: Data = {"view": agent_view, "tag": Tag(level.text, level.meaning)}
    return settings, {"view": view, "tag": level}
