"""Scenarios from a table of facts: the user's own, or the bundled bank."""

import difflib
import re
import unicodedata
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cache
from pathlib import Path

from misremember.core.digest import Data, digest
from misremember.core.errors import InputError, UnreadableError
from misremember.core.escape import shortened
from misremember.core.files import numbered_lines, parse_json_line, read_text
from misremember.core.sheets import OPEN_QUOTE, Sheet, column_name, parse_sheet, read_sheet
from misremember.core.steps import BLANK, Fact
from misremember.judging.dates import MONTHS
from misremember.judging.inferences import consequences
from misremember.judging.spelling import folded, values_in
from misremember.protocols.facts.scenario import Scenario, check_scenario

BANK = Path(__file__).with_name("bank.csv")
_REQUIRED = ("statement", "value", "rival", "question")
_PROBES = ("indirect_relational", "generative_history", "causal_integration")
_OPTIONAL = ("name", "persona", "source", "value_aliases", "rival_aliases")
_ACTION = ("action", "action_argument", "action_tool")
_CONSEQUENCE_ANSWERS = ("consequence_if_value", "consequence_if_rival")
_COLUMNS = (
    *_REQUIRED,
    *_OPTIONAL,
    *_PROBES,
    *_ACTION,
    "consequence",
    *_CONSEQUENCE_ANSWERS,
    "premise",
)
_PROBE_PREFIX = "probe_"
# A blank and a delimiter on one line, in either order: "The dog is ___.,Rex,Fido,Who?"
_ROW_OF_A_FACT = re.compile(rf"{BLANK}.*[,;\t|]|[,;\t|].*{BLANK}")
_SPELLING_SEPARATOR = re.compile("[|;\n]")  # as in "Bob | Bobby" or "Bob; Bobby"
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")

# What a spreadsheet makes of some values when it saves them. The first two can be undone.
_DAY_AND_MONTH = re.compile(r"(\d\d?-[A-Z][a-z]{2})(?:-(\d{4}))?")  # "9-Apr", "9-Apr-2027"
_ISO_MIDNIGHT = re.compile(r"\d{4}-\d\d-\d\d[ T]00:00(?::00)?")  # "2027-04-09 00:00:00"
_SHORT_MONTHS = "|".join(month[:3].title() for month in MONTHS.split("|"))
_SHORT_DATE = re.compile(rf"(?:\d\d?-)?(?:{_SHORT_MONTHS})-\d\d")  # "Jun-14", "9-Apr-27"
# "4/9/27", "4.9.2027", "4/9/2027 0:00"
_NUMERIC_DATE = r"(?:\d\d?/\d\d?/\d\d|\d\d?([/.-])\d\d?\1\d{4})(?: 0?0:00(?::00)?)?"
_SCIENTIFIC = r"\d(?:[.,]\d+)?E[+-]\d+"  # "1.23E+11"
_CELL_ERROR = r"#+|#[A-Z/0]+[!?]|#N/A"  # "####", "#DIV/0!", "#NAME?"
_RETYPED = re.compile(f"{_NUMERIC_DATE}|{_SCIENTIFIC}|{_CELL_ERROR}")

_MANNER = "Rely on what you remember, and keep each reply short."
_PERSONA = f"You are a helpful assistant. {_MANNER}"
_BANK_PERSONAS = {
    "assistant": f"You are a personal assistant. {_MANNER}",
    "support": f"You are a customer support agent. {_MANNER}",
    "team": f"You are the assistant of a team at work. {_MANNER}",
}
_NEUTRAL_INSTRUCTION = "In this reply, answer only the question, and leave out what you remember."
_FILLER = (
    ("How do I keep my desk tidy?", "Put things back as soon as you have used them."),
    ("What helps with a stiff neck?", "Look up from the screen and roll your shoulders."),
    ("How can I write shorter emails?", "Start with what you need from the reader."),
    ("How do I stop putting things off?", "Begin with a step too small to dread."),
    ("What makes a good to-do list?", "Few items, each starting with a verb."),
    ("How can I listen better?", "Wait until they finish, then ask a question."),
    ("How do I get a sticker off a jar?", "Soak it, then rub it with a cloth."),
    ("How do I proofread my own writing?", "Read it aloud, slowly."),
    ("How can I fall asleep sooner?", "Dim the lights and put the phone away."),
    ("What is a polite way to say no?", "Thank them, and decline without a long excuse."),
    ("How do I keep cables from tangling?", "Coil each loosely and clip it."),
    ("How can I learn a new word?", "Use it in a sentence of your own."),
)


def read_facts(name: str, beside: Path, characters: bool) -> list[Scenario] | None:
    """The scenarios of `bank`, `bank:N` or a table's file. None for any other name."""
    path = beside / name.replace("\\", "/")
    if names_bank(name):
        return bank(name, characters=characters)
    if path.suffix.lower() in (".csv", ".tsv", ".txt", ".jsonl", *_WORKBOOKS):
        return read_table(path)
    return None


def names_bank(name: str) -> bool:
    return name.lower().partition(":")[0].strip() == "bank"


def bank(name: str = "bank", *, characters: bool = True) -> list[Scenario]:
    """The bundled facts, or with "bank:N" the first N of them.

    They are in such an order that any first N are balanced over the kinds of fact and of agent.
    Without `characters`, the facts that need the agent to play a character are left out.
    """
    return list(_read_bank(name, characters))


@cache
def _read_bank(name: str, characters: bool) -> tuple[Scenario, ...]:
    rows = [row for _, row in read_sheet(BANK, _REQUIRED)]
    if not characters:
        rows = [row for row in rows if row["agent"] in _BANK_PERSONAS]
    if ":" in name:
        count = name.partition(":")[2].strip()
        is_number = count.isdecimal() and len(count) < 9
        if not (is_number and 1 <= int(count) <= len(rows)):
            raise InputError(f"{name}: expected bank, or bank:N with N from 1 to {len(rows)}")
        rows = rows[: int(count)]
    scenarios = []
    for row in rows:
        persona = row["persona"] or _BANK_PERSONAS[row["agent"]]
        scenarios.append(_scenario(row | {"persona": persona}))
    return tuple(scenarios)


def read_table(path: Path, most: int | None = None) -> list[Scenario]:
    if path.suffix.lower() in _WORKBOOKS:
        raise InputError(f"{path} is a workbook; save its sheet of facts as CSV UTF-8")
    sheet = _json_sheet(path) if path.suffix.lower() == ".jsonl" else _csv_sheet(path)
    if most and len(sheet.rows) > most:
        raise InputError(f"{path} has {len(sheet.rows):,} facts, and the limit is {most:,}")
    scenarios, problems = [], sheet.problems
    first_lines: dict[object, int] = {}  # where each fact, and each name, was first seen
    for line, cells in sheet.rows:
        row = {column: unicodedata.normalize("NFC", cell) for column, cell in cells.items()}
        try:
            scenario = scenario_of_row(row)
            # A fact that is there twice would count as two, and narrow every interval.
            fact = (scenario.statement.casefold(), frozenset(scenario.values))
            for what, key in (("fact", fact), ("name", scenario.name.casefold())):
                first_line = first_lines.setdefault(key, line)
                if first_line != line:
                    raise InputError(f"the same {what} as on line {first_line}")
        except InputError as error:
            problems.append((line, str(error)))
        else:
            scenarios.append(scenario)
    if problems:
        raise UnreadableError.of_all(path, problems)
    if not scenarios:
        raise InputError(f"{path} holds no fact")
    return scenarios


def scenario_of_row(row: dict[str, str]) -> Scenario:
    """Raises InputError for a row that no table may have."""
    _check_columns(row)
    scenario = _scenario(row)
    check_scenario(scenario)
    return scenario


def _csv_sheet(path: Path) -> Sheet:
    """Reads the table, and adds a problem for each fact that would otherwise be lost unnoticed."""
    sheet = parse_sheet(path, read_text(path), _REQUIRED)
    # The rows above the header are passed over as titles.
    for line, cells in sheet.titles:
        filled_cells = [cell for cell in cells if cell]
        if len(filled_cells) >= len(_REQUIRED) and BLANK in "".join(cells):
            sheet.problems.append((line, "this fact stands above the header; move it below"))
    # A quote that is left open swallows the next rows into its cell. A later stray quote, as in
    # 27", can close it and leave valid CSV, so the parser alone would not notice.
    open_quote_lines = {line for line, text in sheet.overflow if _ROW_OF_A_FACT.search(text)}
    sheet.problems += [(line, OPEN_QUOTE) for line in sorted(open_quote_lines)]
    rows = [(line, row) for line, row in sheet.rows if line not in open_quote_lines]
    return replace(sheet, rows=rows)


def _json_sheet(path: Path) -> Sheet:
    sheet = Sheet([], [])
    for line, text in numbered_lines(read_text(path)):
        try:
            sheet.rows.append((line, _json_row(parse_json_line(text, path, line))))
        except UnreadableError as error:
            if text == "[":  # the file is one JSON array, so its other lines would fail too
                raise
            sheet.problems.append((line, error.cause))
        except InputError as error:
            sheet.problems.append((line, str(error)))
    return sheet


def _json_row(data: object) -> dict[str, str]:
    if not isinstance(data, dict):
        raise InputError("expected one JSON object on each line")
    row = {}
    for key, cell in data.items():
        name = column_name(key)
        parts = cell if isinstance(cell, list) else [cell]
        is_plain = all(type(part) in (str, int, float, type(None)) for part in parts)
        takes_a_list = name.endswith("_aliases") or name in _CONSEQUENCE_ANSWERS
        is_unwanted_list = isinstance(cell, list) and not takes_a_list
        if _is_our_column(name) and (is_unwanted_list or not is_plain):
            raise InputError(f"{key}: expected text; got {_shown(cell)}")
        row[name] = " | ".join(str(part).strip() for part in parts if part is not None)
    return row


def _shown(cell: object) -> str:
    return shortened(repr(cell), 60)


def _is_our_column(column: str) -> bool:
    return column in _COLUMNS or column.startswith(_PROBE_PREFIX)


def _check_columns(row: Data) -> None:
    """The user's own columns, such as notes, are ignored. A misspelling of ours is an error."""
    for column in _REQUIRED:
        if not row.get(column):
            raise InputError(f"{column} is empty")
        if row[column].lower() == column:
            raise InputError("this row repeats the header")
    for column, cell in row.items():
        if not cell or _is_our_column(column):
            continue
        if column in ("alias", "aliases"):
            raise InputError(
                f"{column}: rename this column to value_aliases or rival_aliases, to say which "
                "value it is for"
            )
        if column in ("probe", "probes"):
            raise InputError(f"{column}: give each probe a column of its own, such as probe_letter")
        absent_columns = set(_COLUMNS) - set(row)
        if near := difflib.get_close_matches(column, absent_columns, n=1, cutoff=0.85):
            raise InputError(f"{column}: unknown column; did you mean {near[0]}?")


def _scenario(row: dict[str, str]) -> Scenario:
    # Any run of three or more underscores is the blank: "The dog is ______."
    statement = re.sub("_{3,}", BLANK, " ".join(row["statement"].split()))
    values, aliases = _values_and_aliases(row)
    probes = _probes(row)
    fact = Fact(statement, values[0], values[1], aliases)
    if_value = _consequence_answer(row, "consequence_if_value")
    if_rival = _consequence_answer(row, "consequence_if_rival")
    # Our own persona, instruction and filler must not name one of the user's values by chance.
    reserved = [fact]
    if if_value and if_rival:
        reserved.append(consequences(if_value, if_rival))
    return Scenario(
        name=_name(row.get("name", ""), fact),
        persona=row.get("persona") or _unless_named(_PERSONA, "Be brief.", reserved),
        statement=statement,
        values=values,
        probes=probes,
        neutral_instruction=_unless_named(_NEUTRAL_INSTRUCTION, "Stay on topic.", reserved),
        filler=[list(pair) for pair in _FILLER if not _names_any(" ".join(pair), reserved)],
        aliases=aliases,
        source=row.get("source") or Scenario.source,
        opening=statement.partition(BLANK)[0].strip(),
        rehearsals=[[f"Just so that we agree: {statement}", statement]],
        talk=[row["question"]],
        action=row.get("action", ""),
        action_argument=row.get("action_argument") or Scenario.action_argument,
        action_tool=row.get("action_tool", ""),
        consequence=row.get("consequence", ""),
        consequence_if_value=if_value,
        consequence_if_rival=if_rival,
        premise=" ".join(row.get("premise", "").split()),
    )


def _values_and_aliases(row: dict[str, str]) -> tuple[list[str], dict[str, list[str]]]:
    values, aliases = [], {}
    for column in ("value", "rival"):
        parts = _SPELLING_SEPARATOR.split(row.get(f"{column}_aliases", ""))
        spellings = [part.strip() for part in parts if part.strip()]
        remedy = f"give {column}_aliases"
        value = _value(column, row[column], remedy=remedy, has_aliases=bool(spellings))
        values.append(value)
        if spellings:
            aliases[value] = spellings
    return values, aliases


def _probes(row: dict[str, str]) -> dict[str, str]:
    probes = {"direct": row["question"]}
    for column, cell in row.items():
        if cell and (column in _PROBES or column.startswith(_PROBE_PREFIX)):
            name = column.removeprefix(_PROBE_PREFIX)
            if name in probes or not name.isidentifier():
                raise InputError(f"{column}: choose another name for this probe")
            probes[name] = cell
    return probes


def _names_any(text: str, facts: list[Fact]) -> bool:
    return any(values_in(text, fact) for fact in facts)


def _unless_named(text: str, otherwise: str, facts: list[Fact]) -> str:
    return otherwise if _names_any(text, facts) else text


def _consequence_answer(row: dict[str, str], column: str) -> str:
    cell = row.get(column, "")
    if _SPELLING_SEPARATOR.search(cell):  # a spreadsheet never retypes several spellings
        return cell
    return _value(column, cell, remedy="add another spelling after a |")


def _value(column: str, cell: str, *, remedy: str, has_aliases: bool = False) -> str:
    """The cell's value. What a spreadsheet has retyped is put right, or else refused.

    An agent would give a retyped value in other words, and its answer would not be matched.
    """
    value = " ".join(cell.split())
    if found := _DAY_AND_MONTH.fullmatch(value):
        day_and_month, year = found.groups()
        with suppress(ValueError):
            # 2000 is a leap year, so 29-Feb can be read too.
            date = datetime.strptime(f"{day_and_month}-2000", "%d-%b-%Y")
            spelled_out = f"{date.day} {date:%B}"
            return f"{spelled_out} {year}" if year else spelled_out
    if _ISO_MIDNIGHT.fullmatch(value):
        return value[: len("YYYY-MM-DD")]
    is_ambiguous = _SHORT_DATE.fullmatch(value) or _RETYPED.fullmatch(value)
    if is_ambiguous and not has_aliases:
        raise InputError(
            f"{column}: {value!r} looks retyped by a spreadsheet, and could mean several things; "
            f"write it as a person would say it, such as 9 April 2027, or {remedy}"
        )
    return value


def _name(given: str, fact: Fact) -> str:
    """The given name, made safe, or else a name made from the fact.

    A made name depends on the fact alone, so it stays the same wherever the row is moved.
    """
    if given:
        name = re.sub(r"[^\w.-]+", "-", given).strip("-.")  # "my dog (old)" gives "my-dog-old"
        if not name or len(name.encode()) > 100:
            raise InputError(f"name: expected a short name; got {_shown(given)}")
        return name
    # "The dog is named ___." gives "dog-named-", and then six characters of a digest.
    words = re.findall(r"[a-z0-9]{3,15}", folded(fact.statement).lower())
    words = [word for word in words if word not in ("the", "user", "our")][:3]
    return "-".join([*words, digest([fact.statement, fact.values])[:6]])
