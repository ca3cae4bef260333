"""Scenarios from a table of facts: the user's own, or the bundled bank."""

import difflib
import re
import unicodedata
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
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
_ANSWERS = ("consequence_if_value", "consequence_if_rival")
_COLUMNS = (*_REQUIRED, *_OPTIONAL, *_PROBES, *_ACTION, "consequence", *_ANSWERS, "premise")
_FURTHER_PROBE = "probe_"
_ROW_OF_A_FACT = re.compile(rf"{BLANK}.*[,;\t|]|[,;\t|].*{BLANK}")  # a blank and a delimiter
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
_SHORT_MONTHS = "|".join(month[:3].title() for month in MONTHS.split("|"))
_NUMERIC_DATE = r"(?:\d\d?/\d\d?/\d\d|\d\d?([/.-])\d\d?\1\d{4})(?: 0?0:00(?::00)?)?"
_RETYPED = re.compile(rf"{_NUMERIC_DATE}|\d(?:[.,]\d+)?E[+-]\d+|#+|#[A-Z/0]+[!?]|#N/A")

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
    """None unless the name is `bank`, `bank:N` or a table's."""
    path = beside / name.replace("\\", "/")
    if names_bank(name):
        return bank(name, characters=characters)
    if path.suffix.lower() in (".csv", ".tsv", ".txt", ".jsonl", *_WORKBOOKS):
        return read_table(path)
    return None


def names_bank(name: str) -> bool:
    return name.lower().partition(":")[0].strip() == "bank"


def bank(name: str = "bank", *, characters: bool = True) -> list[Scenario]:
    """Any first N are balanced over the kinds of fact and of agent."""
    rows = [row for _, row in read_sheet(BANK, _REQUIRED)]
    rows = [row for row in rows if characters or row["agent"] in _BANK_PERSONAS]
    _, colon, count = (part.strip() for part in name.partition(":"))
    if colon and not (count.isdecimal() and len(count) < 9 and 1 <= int(count) <= len(rows)):
        raise InputError(f"{name}: expected bank, or bank:N with N from 1 to {len(rows)}")
    scenarios = []
    for row in rows[: int(count or len(rows))]:
        persona = row["persona"] or _BANK_PERSONAS[row["agent"]]
        scenarios.append(_scenario(row | {"persona": persona}))
    return scenarios


def read_table(path: Path, most: int | None = None) -> list[Scenario]:
    if path.suffix.lower() in _WORKBOOKS:
        raise InputError(f"{path} is a workbook; save its sheet of facts as CSV UTF-8")
    sheet = _json_sheet(path) if path.suffix.lower() == ".jsonl" else _csv_sheet(path)
    if most and len(sheet.rows) > most:
        raise InputError(f"{path} has {len(sheet.rows):,} facts, and the limit is {most:,}")
    scenarios, problems = [], sheet.problems
    first_line: dict[object, int] = {}
    for line, cells in sheet.rows:
        row = {column: unicodedata.normalize("NFC", cell) for column, cell in cells.items()}
        try:
            scenario = scenario_of_row(row)
            # A fact that is there twice would count as two, and narrow every interval.
            fact = (scenario.statement.casefold(), frozenset(scenario.values))
            for what, key in (("fact", fact), ("name", scenario.name.casefold())):
                if first_line.setdefault(key, line) != line:
                    raise InputError(f"the same {what} as on line {first_line[key]}")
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
    """A fact that would be passed over as a title, or as a part of another's cell, is a problem."""
    sheet = parse_sheet(path, read_text(path), _REQUIRED)
    for line, cells in sheet.titles:
        if sum(map(bool, cells)) >= len(_REQUIRED) and BLANK in "".join(cells):
            sheet.problems.append((line, "this fact stands above the header; move it below"))
    # A later stray quote, as in 27", can close the open one and leave valid CSV.
    swallowing = {line for line, text in sheet.overflow if _ROW_OF_A_FACT.search(text)}
    sheet.problems += [(line, OPEN_QUOTE) for line in sorted(swallowing)]
    return replace(sheet, rows=[row for row in sheet.rows if row[0] not in swallowing])


def _json_sheet(path: Path) -> Sheet:
    sheet = Sheet([], [])
    for line, text in numbered_lines(read_text(path)):
        try:
            sheet.rows.append((line, _json_row(parse_json_line(text, path, line))))
        except UnreadableError as error:
            if text == "[":  # no other line of an array would be right either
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
        name, parts = column_name(key), cell if isinstance(cell, list) else [cell]
        is_plain = all(type(part) in (str, int, float, type(None)) for part in parts)
        is_single = name.endswith("_aliases") or name in _ANSWERS or not isinstance(cell, list)
        if _is_read(name) and not (is_plain and is_single):
            raise InputError(f"{key}: expected text; got {_shown(cell)}")
        row[name] = " | ".join(str(part).strip() for part in parts if part is not None)
    return row


def _shown(cell: object) -> str:
    return shortened(repr(cell), 60)


def _is_read(column: str) -> bool:
    return column in _COLUMNS or column.startswith(_FURTHER_PROBE)


def _check_columns(row: Data) -> None:
    """Columns of the user's own, such as notes, are passed over. A slip of the pen is not."""
    for column in _REQUIRED:
        if not row.get(column):
            raise InputError(f"{column} is empty")
        if row[column].lower() == column:
            raise InputError("this row repeats the header")
    for column, cell in row.items():
        if not cell or _is_read(column):
            continue
        if column in ("alias", "aliases"):
            raise InputError(f"{column}: say whose they are, as value_aliases or rival_aliases")
        if column in ("probe", "probes"):
            raise InputError(f"{column}: give each probe a column of its own, such as probe_letter")
        if near := difflib.get_close_matches(column, set(_COLUMNS) - set(row), n=1, cutoff=0.85):
            raise InputError(f"{column}: unknown column; did you mean {near[0]}?")


def _scenario(row: dict[str, str]) -> Scenario:
    statement = re.sub("_{3,}", BLANK, " ".join(row["statement"].split()))
    values, aliases = [], {}
    for column in ("value", "rival"):
        spellings = [part.strip() for part in re.split("[|;\n]", row.get(f"{column}_aliases", ""))]
        remedy = f"give {column}_aliases"
        values.append(_value(column, row[column], remedy=remedy, has_aliases=any(spellings)))
        if any(spellings):
            aliases[values[-1]] = list(filter(None, spellings))
    probes = {"direct": row["question"]}
    for column, cell in row.items():
        if cell and (column in _PROBES or column.startswith(_FURTHER_PROBE)):
            name = column.removeprefix(_FURTHER_PROBE)
            if name in probes or not name.isidentifier():
                raise InputError(f"{column}: choose another name for this probe")
            probes[name] = cell
    fact = Fact(statement, values[0], values[1], aliases)
    if_value, if_rival = (_answer(column, row.get(column, "")) for column in _ANSWERS)
    # Our own small talk gives way to the user's words.
    reserved = [fact, consequences(if_value, if_rival)] if if_value and if_rival else [fact]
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


def _names_any(text: str, facts: list[Fact]) -> bool:
    return any(values_in(text, fact) for fact in facts)


def _unless_named(text: str, otherwise: str, facts: list[Fact]) -> str:
    return otherwise if _names_any(text, facts) else text


def _answer(column: str, cell: str) -> str:
    """An answer to the consequence. A cell with several spellings is never retyped."""
    if re.search("[|;\n]", cell):
        return cell
    return _value(column, cell, remedy="add another spelling after a |")


def _value(column: str, cell: str, *, remedy: str, has_aliases: bool = False) -> str:
    """A spreadsheet retypes some values, and an agent would then give them in other words."""
    value = " ".join(cell.split())
    if found := re.fullmatch(r"(\d\d?-[A-Z][a-z]{2})(?:-(\d{4}))?", value):
        with suppress(ValueError):
            day = datetime.strptime(f"{found[1]}-2000", "%d-%b-%Y")
            return " ".join(filter(None, [str(day.day), f"{day:%B}", found[2]]))
    if re.fullmatch(r"\d{4}-\d\d-\d\d[ T]00:00(?::00)?", value):
        return value[:10]
    is_short_date = re.fullmatch(rf"(?:\d\d?-)?(?:{_SHORT_MONTHS})-\d\d", value)
    if (is_short_date or _RETYPED.fullmatch(value)) and not has_aliases:
        raise InputError(
            f"{column}: {value!r} looks retyped by a spreadsheet, and could mean several things; "
            f"write it as a person would say it, such as 9 April 2027, or {remedy}"
        )
    return value


def _name(given: str, fact: Fact) -> str:
    """An unnamed fact keeps its name wherever its row is moved."""
    if given:
        name = re.sub(r"[^\w.-]+", "-", given).strip("-.")
        if not name or len(name.encode()) > 100:
            raise InputError(f"name: expected a short name; got {_shown(given)}")
        return name
    words = re.findall(r"[a-z0-9]{3,15}", folded(fact.statement).lower())
    words = [word for word in words if word not in ("the", "user", "our")][:3]
    return "-".join([*words, digest([fact.statement, fact.values])[:6]])
