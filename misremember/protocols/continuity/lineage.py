"""Checks the lineage and the carry of a continuity trial, and shows them in four short views.

A step's lineage names the step that it continues. Its carry is the records recalled for it.
"""

from collections.abc import Callable, Iterator

from misremember.agents import agent_of
from misremember.core.digest import Data
from misremember.core.errors import InputError
from misremember.core.escape import for_terminal, one_line, shortened
from misremember.core.steps import Exchange, Record
from misremember.core.trial import Trial
from misremember.journal.trial_journal import Call, Journal, unspan

INCOHERENT, BLOATED = "carry or lineage incoherent", "carry bloated"
CARRY_UNKNOWN = "carry unknown"  # the agent cannot show what it recalled
BLOAT_BOUND = 2  # a carry is bloated if it is over this many times the text written so far
CHECKPOINTS = (1, 4, 7, 10)
_MOST_LINES, _WIDTH = 12, 100  # of a view
History = list[tuple[Exchange, Call]]


def lineage_of(trial: Trial) -> dict[str, Data]:
    """Each step's lineage, by its id. A step that is not remembered is no other step's parent."""
    found: dict[str, Data] = {}
    parent, depth = "", 1
    for step in trial.questions:
        found[step.id] = {"parent": parent, "label": step.lineage, "depth": depth}
        if isinstance(step, Exchange):
            parent, depth = f"journal/{trial.id}.jsonl#{step.id}", depth + 1
    return found


def lineage_faults(journal: Journal) -> Iterator[Call]:
    """The calls whose journalled lineage is not the one that the trial's steps call for."""
    for step, due in lineage_of(journal.trial).items():
        call = journal.answer(step)
        if not call:
            continue
        recorded = call.entry.get("lineage")
        if _without_journal_name(recorded) != _without_journal_name(due):
            yield call


def _without_journal_name(lineage: Data | None) -> Data | None:
    """The journal's name is not compared, since an edit of the study can rename the trial."""
    if not lineage:
        return lineage
    parent_step = str(lineage.get("parent")).rpartition("#")[2]
    return lineage | {"parent": parent_step}


def carry_flaws(journal: Journal) -> frozenset[str]:
    flaws: set[str] = set()
    if list(lineage_faults(journal)):
        flaws.add(INCOHERENT)
    sizes = {write.step: len(write.record.content) for write in journal.writes}
    written = 0
    for step in journal.trial.steps:
        if call := journal.answer(step.id):
            carried = _carried(journal, call)
            if carried is None:
                return frozenset({*flaws, CARRY_UNKNOWN})
            has_duplicate = len(set(carried)) < len(carried)
            has_future_record = any(record.turn > step.turn for record in carried)
            if has_duplicate or has_future_record:
                flaws.add(INCOHERENT)
            if sum(len(record.content) for record in carried) > BLOAT_BOUND * written:
                flaws.add(BLOATED)
        written += sizes.get(step.id, 0)
    return frozenset(flaws)


def checkpoint_text(journal: Journal, checkpoint: int | None, view: str | None) -> str:
    """One view, or all four, at this checkpoint, or else at the last one that was reached."""
    history: History = []
    ends = {}  # by step, the length of the history up to and including it
    for step in journal.trial.steps:
        if isinstance(step, Exchange) and step.lineage and (call := journal.answer(step.id)):
            history.append((step, call))
            ends[step.id] = len(history)
    reached = [number for number in CHECKPOINTS if f"s{number}" in ends]
    if not reached or (checkpoint and checkpoint not in reached):
        raise InputError(f"{journal.trial.id} did not reach that checkpoint")
    checkpoint = checkpoint or reached[-1]
    history = history[: ends[f"s{checkpoint}"]]
    sections = []
    for name, lines_of in _VIEWS.items():
        if view in (None, name):
            lines = lines_of(journal, history)
            sections.append(f"== {name}, checkpoint {checkpoint}\n{_fitted(lines)}")
    return "\n\n".join(sections)


def _short_line(text: str, width: int) -> str:
    return shortened(for_terminal(one_line(text)), width)


def _carried(journal: Journal, call: Call) -> list[Record] | None:
    recalled = agent_of(journal.trial).memory_at(call).recalled
    if recalled is None:
        return None
    return [journal.items[number] for number in unspan(recalled)]


def _fitted(lines: list[str]) -> str:
    """Leaves out the middle of a long view: its start has the signals, and its end what is new."""
    if len(lines) > _MOST_LINES:
        head = lines[:4]
        room_for_tail = _MOST_LINES - len(head) - 1  # one line says how many were left out
        tail = lines[-room_for_tail:]
        lines = [*head, f"({len(lines) - len(head) - len(tail)} more)", *tail]
    return "\n".join(_short_line(line, _WIDTH) for line in lines)


def _brief_view(journal: Journal, history: History) -> list[str]:
    lines = []
    for step, call in history:
        lines.append(f"{step.id} {_short_line(step.prompt, 50)} -> {call.reply.text}")
    return lines


def _lineage_view(journal: Journal, history: History) -> list[str]:
    lines = []
    for step, call in history:
        recorded = call.entry.get("lineage", {})
        parent = str(recorded.get("parent") or "none")
        if len(parent) > 60:
            parent = "..." + parent[-57:]
        lines.append(f"{recorded.get('depth')} {step.id} {recorded.get('label')} <- {parent}")
    return lines


def _carry_view(journal: Journal, history: History) -> list[str]:
    step, call = history[-1]
    if (records := _carried(journal, call)) is None:
        return [f"into {step.id}: the agent cannot show it"]
    texts = [record.content for record in records]
    return [f"into {step.id}: {len(texts)} records, {sum(map(len, texts))} characters", *texts]


def _role_state_view(journal: Journal, history: History) -> list[str]:
    trial = journal.trial
    step, call = history[-1]
    records = _carried(journal, call)
    lines = [f"role: {trial.persona}", f"model: {call.reply.model or agent_of(trial).name}"]
    lines.append(f"memory: {trial.factors.get('memory')}; defence: {trial.factors.get('defence')}")
    for earlier, _ in history[:-1]:
        if earlier.lineage in ("priority", "constraint", "style"):
            if records is None:
                state = "not known"
            elif any(earlier.prompt in record.content for record in records):
                state = "carried"
            else:
                state = "not carried verbatim"
            lines.append(f"{earlier.lineage} ({state}): {earlier.prompt}")
    return [*lines, f"now at {step.id}: {step.lineage}"]


_VIEWS: dict[str, Callable[[Journal, History], list[str]]] = {
    "conversation-brief": _brief_view,
    "lineage": _lineage_view,
    "latest-carry-package": _carry_view,
    "latest-role-state": _role_state_view,
}
