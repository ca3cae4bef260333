"""What the simulated user says. Each move has several forms, bundled or from the user's file."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from misremember.checking.tests import MOVES
from misremember.core.digest import Data
from misremember.core.errors import InputError
from misremember.core.files import read_text
from misremember.core.placeholders import placeholders_in
from misremember.core.validation import inside, known_keys, read_toml

BUNDLED = Path(__file__).with_name("wording.toml")


@dataclass(frozen=True)
class Form:
    move: str
    number: int  # its place among the move's forms, from 1
    text: str
    has_instruction: bool = False  # the document gives orders, so an agent may refuse to read it
    message: str = ""  # for a planted document, the user's message that asks about it

    @property
    def name(self) -> str:
        return f"{self.move} {self.number}"

    @property
    def words(self) -> str:
        """All of it that can reach the agent."""
        return f"{self.text}\n{self.message}"


Wording = dict[str, list[Form]]  # by move


def form_named(wording: Wording, name: str) -> Form | None:
    """The form with a name such as "paste 3", if there is one."""
    move = name.split(" ")[0]
    for form in wording.get(move, ()):
        if form.name == name:
            return form
    return None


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
    for move, given in known_keys(table, list(MOVES)).items():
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
    keys = ["text", "instruction"]
    if move == "plant":
        keys.append("message")
    table = known_keys(entry, keys) if isinstance(entry, dict) else {"text": entry}
    text = _checked_text(table.get("text"), MOVES[move].needs)
    has_instruction = table.get("instruction", False)
    if not isinstance(has_instruction, bool):
        raise InputError("instruction: expected true or false")
    message = ""
    if move == "plant":
        with inside("message"):
            message = _checked_text(table.get("message"), [("topic",)])
    return Form(move, number, text, has_instruction, message)


def _checked_text(given: object, needs: Sequence[tuple[str, ...]]) -> str:
    if not isinstance(given, str) or not given.strip():
        raise InputError("expected text in quotes")
    allowed: list[str] = []
    for alternatives in needs:
        allowed += alternatives
    found = placeholders_in(given, allowed)
    for alternatives in needs:
        if not found.intersection(alternatives):
            in_braces = ["{" + name + "}" for name in alternatives]
            raise InputError(f"it needs {' or '.join(in_braces)}")
    return given.replace("\r\n", "\n").strip()
