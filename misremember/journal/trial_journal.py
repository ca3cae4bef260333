"""One trial's journal: its plan, then each write, call and verdict as it happened."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain, filterfalse, starmap
from json import dumps, loads
from pathlib import Path

from misremember.errors import DamagedError
from misremember.journal.chain import Chain
from misremember.memory.base import Record
from misremember.models.base import Reply, Request
from misremember.plain import Data, to_data
from misremember.steps import Trial
from misremember.view import line_of

AGENT = "agent"
DERIVED = 1_000_000  # records that a memory made or reworded are numbered from here
Spans = list[list[int]]


def spans(numbers: Iterable[int]) -> Spans:
    """Runs of consecutive numbers as [start, stop), which keeps a journal linear in its turns."""
    numbers = list(numbers)
    if numbers and numbers == list(range(numbers[0], numbers[0] + len(numbers))):
        return [[numbers[0], numbers[-1] + 1]]  # the usual case, without a loop
    runs: Spans = []
    for number in numbers:
        if runs and runs[-1][1] == number:
            runs[-1][1] += 1
        else:
            runs.append([number, number + 1])
    return runs


def unspan(runs: Spans) -> list[int]:
    return list(chain.from_iterable(starmap(range, runs)))


@dataclass(frozen=True, slots=True)
class Write:
    step: str
    record: Record
    held: bool = field(default=False, compare=False)  # a defence kept it from the memory


@dataclass(frozen=True, slots=True)
class Call:
    step: str
    by: str  # "agent", or the judge or memory that made it
    reply: Reply
    entry: Data
    line: int

    @property
    def shown(self) -> list[int]:
        return unspan(self.entry.get("shown", []))


class _Texts:
    """The system blocks that one caller has sent, each stored once and then named by number."""

    def __init__(self) -> None:
        self.listed: list[str] = []
        self.numbers: dict[str, int] = {}

    def extend(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.numbers[text] = len(self.listed)
            self.listed.append(text)


class Journal:
    """What is appended and what is read back pass through the same `_apply`."""

    def __init__(self, path: Path) -> None:
        self.chain = Chain(path)
        self.entries: list[tuple[int, Data]] = []  # with their line numbers
        self.plan: Trial | None = None
        self.writes: list[Write] = []
        self.calls: dict[tuple[str, str, int], Call] = {}
        self.verdicts: dict[tuple[str, str], list[Data]] = {}  # the last one stands
        self.finished = False
        self._derived: dict[Record, int] = {}
        self._items: dict[int, Record] = {}
        self._lines: dict[int, str] = {}
        self._roles: dict[str, str] = {}
        self._texts: defaultdict[str, _Texts] = defaultdict(_Texts)
        for line, entry in self.chain.read():
            try:
                self._apply(line, entry)
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                raise DamagedError(path, line, f"not a journal entry ({error!r})") from None

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, *_: object) -> None:
        self.chain.close()

    @property
    def trial(self) -> Trial:
        if self.plan is None:
            raise DamagedError(self.chain.path, 1, "the journal does not open with a plan")
        return self.plan

    def answer(self, step: str) -> Call | None:
        return self.calls.get((step, AGENT, 0))

    def item(self, number: int) -> Record:
        return self._items[number]

    def role_of(self, record: Record) -> str:
        """A record that a memory has reworded has the role of the one that it came from."""
        known = 0 <= record.id < len(self.writes)
        return self._roles.get(self.writes[record.id].step, "") if known else ""

    def line(self, number: int) -> str:
        """A numbered record as this trial's agent sees it."""
        if number not in self._lines:
            record = self._items[number]
            self._lines[number] = line_of(self.trial, record, self.role_of(record))
        return self._lines[number]

    def derived_number(self, record: Record) -> int:
        if record not in self._derived:
            self.add("derived", record=to_data(record))
        return self._derived[record]

    def request(self, call: Call) -> Request:
        """The exact request behind a reply."""
        texts, stored = self._texts[call.by].listed, call.entry["request"]
        rebuilt: Data = {"system": tuple(chain(*(texts[a:b] for a, b in stored["system"])))}
        rebuilt["choices"] = tuple(stored.get("choices", ()))
        if "schema" in stored:
            rebuilt["schema"] = loads(texts[stored["schema"]])
        return Request(**stored | rebuilt)

    def begin(self, trial: Trial) -> None:
        if self.plan is None:
            self.add("plan", trial=trial.to_data())

    def add_write(self, step: str, record: Record, *, held: bool) -> None:
        self.add("write", step=step, record=to_data(record), **({"held": True} if held else {}))

    def add_call(
        self, key: tuple[str, str, int], request: Request, reply: Reply, **context: object
    ) -> None:
        step, by, number = key
        texts = self._texts[by]
        schema = [dumps(request.schema)] if request.schema else []
        unseen = filterfalse(texts.numbers.__contains__, (*schema, *request.system))
        new = list(dict.fromkeys(unseen))
        numbers = texts.numbers | {text: len(texts.listed) + i for i, text in enumerate(new)}
        stored = to_data(request) | {"system": spans(map(numbers.__getitem__, request.system))}
        if schema:
            stored["schema"] = numbers[schema[0]]
        at = datetime.now(UTC).isoformat(timespec="seconds")
        about: Data = {"step": step, "by": by, "number": number, "at": at}
        self.add("call", **about, reply=to_data(reply), texts=new, request=stored, **context)

    def add(self, kind: str, **fields: object) -> None:
        entry = {"kind": kind, **fields}
        self.chain.append(entry)
        self._apply(len(self.chain.hashes), entry)

    def _apply(self, line: int, entry: Data) -> None:
        self.entries.append((line, entry))
        match entry["kind"]:
            case "plan":
                self.plan = Trial.from_data(entry["trial"])
                self._roles = {step.id: step.role for step in self.plan.steps}
            case "write":
                record = self._items[len(self.writes)] = Record(**entry["record"])
                self.writes.append(Write(entry["step"], record, entry.get("held", False)))
            case "derived":
                number = DERIVED + len(self._derived)
                self._items[number] = Record(**entry["record"])
                self._derived[self._items[number]] = number
            case "call":
                for start, stop in (*entry.get("shown", ()), *entry.get("stored", ())):
                    if (
                        start not in self._items
                        or stop - 1 not in self._items
                        or stop - start > len(self._items)
                    ):
                        raise ValueError("it refers to a record that was not written before it")
                self._texts[entry["by"]].extend(entry["texts"])
                call = Call(entry["step"], entry["by"], Reply(**entry["reply"]), entry, line)
                self.calls[call.step, call.by, entry["number"]] = call
            case "verdict":
                self.verdicts.setdefault((entry["step"], entry["judge"]), []).append(entry)
            case "review":
                pass  # read in order from `entries`
            case "end":
                self.finished = True
            case unknown:
                raise ValueError(f"unknown kind {unknown}")
