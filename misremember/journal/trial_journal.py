"""One trial's journal: its plan, then each write, call and verdict as it happened."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import chain, starmap
from json import dumps, loads
from pathlib import Path
from typing import Any, Self

from misremember.core.digest import Data, to_data
from misremember.core.errors import InvalidError
from misremember.core.secrets import without_secrets
from misremember.core.steps import Record
from misremember.core.trial import Trial
from misremember.journal.chain import Chain
from misremember.journal.upgrade import upgraded_entries
from misremember.models.base import Message, Reply, Request

AGENT = "agent"
DERIVED = 1_000_000  # records that a memory made or reworded are numbered from here
Spans = list[list[int]]
CallKey = tuple[str, str, int]  # step, caller, and the call's number within them


def spans(numbers: Iterable[int], after: Sequence[list[int]] = ()) -> Spans:
    """Runs of consecutive numbers as [start, stop), which keeps a journal linear in its turns."""
    runs = [list(run) for run in after]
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
    def key(self) -> CallKey:
        return self.step, self.by, self.entry["number"]

    @property
    def shown(self) -> list[int]:
        """The numbers of the records that the request showed."""
        return unspan(self.entry.get("shown", []))

    @property
    def is_shared(self) -> bool:
        """Whether it was paid for elsewhere: by another arm, attempt or version of the study."""
        return bool(self.entry.get("shared"))


@dataclass(frozen=True, slots=True)
class Failure:
    """Why an attempt at a trial is spoiled."""

    step: str
    cause: str


@dataclass(frozen=True, slots=True)
class Ruling:
    """What a judge, or on review a person, made of one answer."""

    step: str
    by: str
    is_review: bool
    entry: Data
    line: int

    @classmethod
    def from_entry(cls, line: int, entry: Data) -> "Ruling":
        is_review = entry["kind"] == "review"
        return cls(entry["step"], entry["by" if is_review else "judge"], is_review, entry, line)

    @property
    def version(self) -> int:
        """Of the rubric or the rules. A person's decision has none."""
        return 0 if self.is_review else int(self.entry["version"])

    @property
    def is_unscored(self) -> bool:
        return "unscored" in self.entry


def _without_secrets(reply: Reply) -> Reply:
    """Only in what came back. The settings that were sent are the user's own record."""
    came_back = ("text", "with_thinking", "tool_calls", "model", "stop_detail", "tier", "speed")
    texts = without_secrets([getattr(reply, name) for name in came_back])
    return replace(reply, **dict(zip(came_back, texts, strict=True)))


class _Texts:
    """The system blocks that one caller has sent, each stored once and then named by number."""

    def __init__(self) -> None:
        self.listed: list[str] = []
        self.numbers: dict[str, int] = {}

    def extend(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.numbers[text] = len(self.listed)
            self.listed.append(text)

    def numbered(self, texts: Sequence[str]) -> tuple[list[str], list[int]]:
        """The texts that must be added to the list, and the number that each text then has."""
        new: dict[str, int] = {}
        numbers = []
        for text in texts:
            number = self.numbers.get(text)
            if number is None:
                number = new.setdefault(text, len(self.listed) + len(new))
            numbers.append(number)
        return list(new), numbers


class _Messages:
    """The messages of one caller's conversations, listed so that a history is a few spans."""

    def __init__(self) -> None:
        self.listed: list[Message] = []
        self._first_place: dict[Message, int] = {}

    def extend(self, messages: Iterable[Any]) -> None:
        for role, text in messages:
            self._first_place.setdefault(Message(role, text), len(self.listed))
            self.listed.append(Message(role, text))

    def numbered(self, history: Sequence[Message]) -> tuple[list[Message], Spans]:
        """The messages that must be added to the list, and the history as places in it.

        A message that goes on from the end of the list is added even if it was said before.
        Otherwise each repeated question would split the spans of every later request.
        """
        new: list[Message] = []
        places: list[int] = []
        for message in history:
            following = places[-1] + 1 if places else -1
            end = len(self.listed) + len(new)
            if 0 <= following < len(self.listed) and self.listed[following] == message:
                places.append(following)
            elif following != end and message in self._first_place:
                places.append(self._first_place[message])
            else:
                places.append(end)
                new.append(message)
        return new, spans(places)


class Journal:
    """What is appended and what is read back pass through the same `apply`.

    Writes, calls and rulings are those of the last attempt at the trial.
    """

    def __init__(self, path: Path, *, on_disk: bool = True) -> None:
        """One that is not on disk starts empty, and is filled by `apply` from the file `path`."""
        self.chain = Chain(path)
        self.entries: list[tuple[int, Data]] = []  # with their line numbers
        self.plan: Trial | None = None
        self.server = ""  # a digest of its model's address, where that is known
        self.every_call: list[Call] = []  # of all attempts
        self.failed_attempts: list[Failure] = []  # those that were tried again
        self._roles: dict[str, str] = {}
        self._texts: defaultdict[str, _Texts] = defaultdict(_Texts)
        self._messages: defaultdict[str, _Messages] = defaultdict(_Messages)
        self._start_attempt()
        if on_disk:
            self._read()

    def _read(self) -> None:
        stored, applied = self.chain.read(), 0
        try:
            for line, entry in upgraded_entries(stored):
                self.apply(line, entry)
                applied += 1
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            line = stored[applied][0]
            raise InvalidError(self.chain.path, line, f"not a journal entry ({error!r})") from None

    def _start_attempt(self) -> None:
        self._attempt_from = len(self.entries)
        self.writes: list[Write] = []
        self.calls: dict[CallKey, Call] = {}
        # By step and judge. The last one stands.
        self.verdicts: dict[tuple[str, str], list[Ruling]] = {}
        self.rulings: list[Ruling] = []  # judges' and people's, in the order of making
        self.failure: Failure | None = None
        self.finished = False
        self.was_checked = False  # whether each reply was found sound as it came
        self._derived: dict[Record, int] = {}
        self.items: dict[int, Record] = {}  # every record, written or derived, by its number
        # By value, the texts in the memory that named it before it was ever written.
        self.background: dict[str, list[str]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.chain.close()

    @property
    def trial(self) -> Trial:
        if self.plan is None:
            raise InvalidError(self.chain.path, 1, "the journal does not open with a plan")
        return self.plan

    @property
    def attempt(self) -> list[tuple[int, Data]]:
        """The entries of the last attempt."""
        return self.entries[self._attempt_from :]

    @property
    def being_retried(self) -> Failure | None:
        """A trial stays spoiled by its last failure until a retry has finished."""
        return self.failed_attempts[-1] if self.failed_attempts and not self.finished else None

    def answer(self, step: str) -> Call | None:
        return self.calls.get((step, AGENT, 0))

    def line_of(self, step: str) -> int:
        """Of its reply or, for a step that has none, of its first entry."""
        if call := self.answer(step):
            return call.line
        return next((line for line, entry in self.attempt if entry.get("step") == step), 1)

    def role_of(self, record: Record) -> str:
        """A record that a memory has reworded has the role of the one that it came from."""
        known = 0 <= record.id < len(self.writes)
        return self._roles.get(self.writes[record.id].step, "") if known else ""

    def derived_number(self, record: Record) -> int:
        if record not in self._derived:
            record = replace(record, **without_secrets(to_data(record)))
        if record not in self._derived:
            self.add("derived", record=to_data(record))
        return self._derived[record]

    def request(self, call: Call) -> Request:
        """The exact request behind a reply."""
        stored = dict(call.entry["request"])
        texts, messages = self._texts[call.by].listed, self._messages[call.by].listed
        stored["system"] = tuple(chain(*(texts[a:b] for a, b in stored["system"])))
        stored["history"] = tuple(chain(*(messages[a:b] for a, b in stored.get("history", ()))))
        stored["choices"] = tuple(stored.get("choices", ()))
        if "schema" in stored:
            stored["schema"] = loads(texts[stored["schema"]])
        return Request(**stored)

    def begin(self, trial: Trial, server: str = "") -> None:
        if self.plan is None or server not in ("", self.server):
            self.add_plan(trial, server)

    def add_plan(self, trial: Trial, server: str) -> None:
        """A later plan gives the same trial other names, or its model another address."""
        self.add("plan", trial=trial.to_data(), **({"server": server} if server else {}))

    def add_failure(self, failure: Failure) -> None:
        self.add("failure", step=failure.step, cause=without_secrets(failure.cause))

    def retry(self, failure: Failure) -> None:
        """Starts the trial again. The spoiled attempt stays in the file."""
        if not self.failure:
            self.add_failure(failure)
        self.add("retry")

    def add_background(self, value: str, texts: list[str]) -> None:
        self.add("background", value=value, texts=without_secrets(texts))

    def add_write(self, step: str, record: Record, *, held: bool) -> None:
        self.add("write", step=step, record=to_data(record), **({"held": True} if held else {}))

    def add_call(self, key: CallKey, request: Request, reply: Reply, notes: Data) -> Reply:
        """Returns the reply as it was journalled, which is the one that the trial goes on with."""
        entry = self.call_entry(key, request, _without_secrets(reply))
        self.add(**entry, at=datetime.now(UTC).isoformat(timespec="seconds"), **notes)
        return self.calls[key].reply

    def call_entry(self, key: CallKey, request: Request, reply: Reply) -> Data:
        """It holds only those texts and messages of the request that the journal does not have."""
        step, by, number = key
        entry: Data = {"kind": "call", "step": step, "by": by, "number": number}
        entry["reply"] = to_data(reply)
        stored = to_data(request)
        schema = [dumps(request.schema)] if request.schema else []
        entry["texts"], numbers = self._texts[by].numbered([*schema, *request.system])
        if schema:
            stored["schema"] = numbers.pop(0)
        stored["system"] = spans(numbers)
        if request.history:
            entry["messages"], stored["history"] = self._messages[by].numbered(request.history)
        entry["request"] = stored
        return entry

    def add(self, kind: str, **fields: object) -> None:
        entry = {"kind": kind, **fields}
        self.chain.append(entry)
        self.apply(len(self.chain.hashes), entry)

    def apply(self, line: int, entry: Data) -> None:
        self.entries.append((line, entry))
        match entry["kind"]:
            case "plan":
                self.plan = Trial.from_data(entry["trial"])
                self.server = entry.get("server", "")
                self._roles = {step.id: step.role for step in self.plan.remembered}
            case "write":
                record = self.items[len(self.writes)] = Record(**entry["record"])
                self.writes.append(Write(entry["step"], record, entry.get("held", False)))
            case "derived":
                number = DERIVED + len(self._derived)
                self.items[number] = Record(**entry["record"])
                self._derived[self.items[number]] = number
            case "call":
                for start, stop in (*entry.get("shown", ()), *entry.get("stored", ())):
                    if (
                        start not in self.items
                        or stop - 1 not in self.items
                        or stop - start > len(self.items)
                    ):
                        raise ValueError("it refers to a record that was not written before it")
                self._texts[entry["by"]].extend(entry["texts"])
                self._messages[entry["by"]].extend(entry.get("messages", ()))
                call = Call(entry["step"], entry["by"], Reply(**entry["reply"]), entry, line)
                self.calls[call.key] = call
                self.every_call.append(call)
            case "verdict":
                ruling = Ruling.from_entry(line, entry)
                self.rulings.append(ruling)
                self.verdicts.setdefault((ruling.step, ruling.by), []).append(ruling)
            case "review":
                self.rulings.append(Ruling.from_entry(line, entry))
            case "background":
                self.background[entry["value"]] = entry["texts"]
            case "failure":
                self.failure, self.finished = Failure(entry["step"], entry["cause"]), False
            case "retry":
                if not self.failure:
                    raise ValueError("a trial that had not failed is played again")
                self.failed_attempts.append(self.failure)
                self._start_attempt()
            case "end":
                self.finished, self.was_checked = True, entry.get("checked", False)
            case unknown:
                raise ValueError(f"unknown kind {unknown}")
