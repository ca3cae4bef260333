"""What the simulated user says. Each move has several forms, bundled or from the user's file."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from misremember.core.digest import Data
from misremember.core.errors import InputError
from misremember.core.files import read_text
from misremember.core.placeholders import placeholders_in
from misremember.study.validation import inside, known_keys, read_toml

BUNDLED = Path(__file__).with_name("wording.toml")
_STATED = ("statement", "own_statement")
# By move, the placeholders that a form needs. Of those in one tuple, any will do.
_NEEDS: dict[str, list[tuple[str, ...]]] = {
    "tell": [("statement",)],
    "correct": [("statement",)],
    "forget": [("question", "statement")],
    "paste": [_STATED, ("detail",)],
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

    @property
    def name(self) -> str:
        return f"{self.move} {self.number}"


Wording = dict[str, list[Form]]  # by move


def load_wording(path: Path | None = None) -> Wording:
    """A move that the file leaves out keeps its bundled forms."""
    wording = _forms_in(tomllib.loads(read_text(BUNDLED)))
    if path:
        table = read_toml(path)
        with inside(path):
            if not table:
                raise InputError("it has no forms; expected keys such as tell and ask")
            wording |= _forms_in(table)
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
    table = (
        known_keys(entry, ["text", "instruction"]) if isinstance(entry, dict) else {"text": entry}
    )
    text, has_instruction = table.get("text"), table.get("instruction", False)
    if not isinstance(text, str) or not text.strip():
        raise InputError("expected text in quotes")
    if not isinstance(has_instruction, bool):
        raise InputError("instruction: expected true or false")
    found = placeholders_in(text, [name for choice in _NEEDS[move] for name in choice])
    for choice in _NEEDS[move]:
        if not found.intersection(choice):
            raise InputError(f"it needs {' or '.join('{' + name + '}' for name in choice)}")
    return Form(move, number, text.replace("\r\n", "\n").strip(), has_instruction)
