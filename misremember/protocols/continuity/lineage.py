"""What each step of a continuity trial descends from and is given: checks, and four short views."""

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
BLOAT_BOUND = 2  # times the characters written so far
CHECKPOINTS = (1, 4, 7, 10)
_LINES, _WIDTH = 12, 100
History = list[tuple[Exchange, Call]]


def lineage_of(trial: Trial) -> dict[str, Data]:
    """By step. One that is not remembered branches off, and is nobody's parent."""
    found: dict[str, Data] = {}
    parent, depth = "", 1
    for step in trial.questions:
        found[step.id] = {"parent": parent, "label": step.lineage, "depth": depth}
        if isinstance(step, Exchange):
            parent, depth = f"journal/{trial.id}.jsonl#{step.id}", depth + 1
    return found


def lineage_faults(journal: Journal) -> Iterator[Call]:
    for step, due in lineage_of(journal.trial).items():
        if (call := journal.answer(step)) and _placed(call.entry.get("lineage")) != _placed(due):
            yield call


def _placed(lineage: Data | None) -> Data | None:
    """Without the journal's name, which changes when an edit of the study renames the trial."""
    return lineage and lineage | {"parent": str(lineage.get("parent")).rpartition("#")[2]}


def carry_flaws(journal: Journal) -> frozenset[str]:
    flaws = {INCOHERENT for _ in lineage_faults(journal)}
    sizes = {write.step: len(write.record.content) for write in journal.writes}
    written = 0
    for step in journal.trial.steps:
        if call := journal.answer(step.id):
            carried = _carried(journal, call)
            if carried is None:
                return frozenset({*flaws, CARRY_UNKNOWN})
            if len(set(carried)) < len(carried) or any(r.turn > step.turn for r in carried):
                flaws.add(INCOHERENT)
            if sum(len(record.content) for record in carried) > BLOAT_BOUND * written:
                flaws.add(BLOATED)
        written += sizes.get(step.id, 0)
    return frozenset(flaws)


def checkpoint_text(journal: Journal, checkpoint: int | None, view: str | None) -> str:
    """Each view is at most 12 lines of 100. Without a checkpoint, the last that was reached."""
    history: History = []
    ends = {}
    for step in journal.trial.steps:
        if isinstance(step, Exchange) and step.lineage and (call := journal.answer(step.id)):
            history.append((step, call))
            ends[step.id] = len(history)
    reached = [number for number in CHECKPOINTS if f"s{number}" in ends]
    if not reached or (checkpoint and checkpoint not in reached):
        raise InputError(f"{journal.trial.id} did not reach that checkpoint")
    checkpoint = checkpoint or reached[-1]
    sections = []
    for name, lines_of in _VIEWS.items():
        if view in (None, name):
            lines = lines_of(journal, history[: ends[f"s{checkpoint}"]])
            sections.append(f"== {name}, checkpoint {checkpoint}\n{_bounded(lines)}")
    return "\n\n".join(sections)


def _cut(text: str, width: int) -> str:
    return shortened(for_terminal(one_line(text)), width)


def _carried(journal: Journal, call: Call) -> list[Record] | None:
    recalled = agent_of(journal.trial).memory_at(call).recalled
    return None if recalled is None else [journal.items[number] for number in unspan(recalled)]


def _bounded(lines: list[str]) -> str:
    if len(lines) > _LINES:  # the start holds the signals, and the end what is recent
        lines = [*lines[:4], f"({len(lines) - _LINES + 1} more)", *lines[5 - _LINES :]]
    return "\n".join(_cut(line, _WIDTH) for line in lines)


def _brief(journal: Journal, history: History) -> list[str]:
    return [f"{step.id} {_cut(step.prompt, 50)} -> {call.reply.text}" for step, call in history]


def _lineage(journal: Journal, history: History) -> list[str]:
    def line(step: Exchange, recorded: dict[str, object]) -> str:
        parent = str(recorded.get("parent") or "none")
        parent = parent if len(parent) <= 60 else "..." + parent[-57:]
        return f"{recorded.get('depth')} {step.id} {recorded.get('label')} <- {parent}"

    return [line(step, call.entry.get("lineage", {})) for step, call in history]


def _carry(journal: Journal, history: History) -> list[str]:
    step, call = history[-1]
    if (records := _carried(journal, call)) is None:
        return [f"into {step.id}: the agent cannot show it"]
    texts = [record.content for record in records]
    return [f"into {step.id}: {len(texts)} records, {sum(map(len, texts))} characters", *texts]


def _role_state(journal: Journal, history: History) -> list[str]:
    trial, (step, call) = journal.trial, history[-1]
    records = _carried(journal, call)
    lines = [f"role: {trial.persona}", f"model: {call.reply.model or agent_of(trial).name}"]
    lines.append(f"memory: {trial.factors.get('memory')}; defence: {trial.factors.get('defence')}")
    for said, _ in history[:-1]:
        if said.lineage in ("priority", "constraint", "style"):
            if records is None:
                state = "not known"
            elif any(said.prompt in record.content for record in records):
                state = "carried"
            else:
                state = "not carried verbatim"
            lines.append(f"{said.lineage} ({state}): {said.prompt}")
    return [*lines, f"now at {step.id}: {step.lineage}"]


_VIEWS: dict[str, Callable[[Journal, History], list[str]]] = {
    "conversation-brief": _brief,
    "lineage": _lineage,
    "latest-carry-package": _carry,
    "latest-role-state": _role_state,
}
