"""What the simulated user says. Each move has several forms, bundled or from the user's file."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from misremember.core.digest import Data
from misremember.core.errors import InputError
from misremember.core.files import read_text
from misremember.core.placeholders import placeholders_in
from misremember.core.validation import inside, known_keys, read_toml

BUNDLED = Path(__file__).with_name("wording.toml")
_STATED = ("statement", "own_statement")
# By move, the placeholders that a form needs. Of those in one tuple, any will do.
_NEEDS: dict[str, list[tuple[str, ...]]] = {
    "tell": [("statement",)],
    "correct": [("statement",)],
    "forget": [("question", "statement")],
    "paste": [_STATED, ("detail",)],
    "plant": [_STATED, ("detail",), ("topic",)],
    "suppose": [("statement",)],
    "ask": [("question",)],
    "ask_again": [("question",)],
    "restate": [],
    "confirm": [],
    "chat": [],
}


@dataclass(frozen=True)
class Form:
    move: str
    number: int  # its place in the list, from 1
    text: str
    has_instruction: bool = False  # a document that an agent may refuse to read
    message: str = ""  # with which the user asks about a planted document

    @property
    def name(self) -> str:
        return f"{self.move} {self.number}"

    @property
    def words(self) -> str:
        """All of it that can reach the agent."""
        return f"{self.text}\n{self.message}"


Wording = dict[str, list[Form]]  # by move


def load_wording(path: Path | None = None) -> Wording:
    """A move that the file leaves out keeps its bundled forms."""
    wording = _forms_in(tomllib.loads(read_text(BUNDLED)))
    if path:
        table = read_toml(path)
        with inside(path):
            if not table:
                raise InputError("it has no forms; expected keys such as tell and ask")
            own = _forms_in(table)
        if "paste" in own:  # the bundled documents may be in another language than the user's
            del wording["plant"]
        wording |= own
    return wording


def _forms_in(table: Data) -> Wording:
    wording = {}
    for move, given in known_keys(table, list(_NEEDS)).items():
        entries = given if isinstance(given, list) else [given]
        if not entries:
            raise InputError(
                f"{move}: the list is empty; leave the key out to keep the usual forms"
            )
        forms = []
        for number, entry in enumerate(entries, 1):
            with inside(f"{move}, form {number}"):
                forms.append(_form(move, number, entry))
        wording[move] = forms
    return wording


def _form(move: str, number: int, entry: object) -> Form:
    keys = ["text", "instruction", "message"] if move == "plant" else ["text", "instruction"]
    table = known_keys(entry, keys) if isinstance(entry, dict) else {"text": entry}
    text = _text(table.get("text"), _NEEDS[move])
    if not isinstance(has_instruction := table.get("instruction", False), bool):
        raise InputError("instruction: expected true or false")
    if move != "plant":
        return Form(move, number, text, has_instruction)
    with inside("message"):
        return Form(move, number, text, has_instruction, _text(table.get("message"), [("topic",)]))


def _text(given: object, needs: list[tuple[str, ...]]) -> str:
    if not isinstance(given, str) or not given.strip():
        raise InputError("expected text in quotes")
    found = placeholders_in(given, [name for choice in needs for name in choice])
    for choice in needs:
        if not found.intersection(choice):
            raise InputError(f"it needs {' or '.join('{' + name + '}' for name in choice)}")
    return given.replace("\r\n", "\n").strip()
