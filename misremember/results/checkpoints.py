"""Four short views of a continuity trial at a checkpoint. Each is at most 12 lines of 100."""

from collections.abc import Callable
from pathlib import Path

from misremember.errors import InputError
from misremember.escape import for_terminal, one_line
from misremember.journal.trial_journal import Call, Journal
from misremember.results.reading import read_journal
from misremember.steps import Ask

CHECKPOINTS = (1, 4, 7, 10)
_LINES, _WIDTH = 12, 100
History = list[tuple[Ask, Call]]


def checkpoint_text(
    folder: Path, trial: str | None, checkpoint: int | None, view: str | None
) -> str:
    """Without a checkpoint, the last one that the trial has reached."""
    journal = read_journal(folder, trial)
    answered = ((ask, journal.answer(ask.id)) for ask in journal.trial.asks)
    history = [(ask, call) for ask, call in answered if call and ask.lineage and ask.keep]
    ends = {ask.id: place for place, (ask, _) in enumerate(history, 1)}
    reached = [number for number in CHECKPOINTS if f"s{number}" in ends]
    if not reached or (checkpoint and checkpoint not in reached):
        raise InputError(f"{journal.trial.id} is no continuity trial that reached that checkpoint")
    checkpoint = checkpoint or reached[-1]
    return "\n\n".join(
        f"== {name}, checkpoint {checkpoint}\n"
        + _bounded(lines(journal, history[: ends[f"s{checkpoint}"]]))
        for name, lines in _VIEWS.items()
        if view in (None, name)
    )


def _cut(text: str, width: int) -> str:
    text = for_terminal(one_line(text))
    return text if len(text) <= width else text[: width - 3] + "..."


def _bounded(lines: list[str]) -> str:
    if len(lines) > _LINES:  # the start holds the signals, and the end what is recent
        lines = [*lines[:4], f"({len(lines) - _LINES + 1} more)", *lines[5 - _LINES :]]
    return "\n".join(_cut(line, _WIDTH) for line in lines)


def _brief(journal: Journal, history: History) -> list[str]:
    return [f"{ask.id} {_cut(ask.prompt, 50)} -> {call.reply.text}" for ask, call in history]


def _lineage(journal: Journal, history: History) -> list[str]:
    def line(ask: Ask, recorded: dict[str, object]) -> str:
        parent = str(recorded.get("parent") or "none")
        parent = parent if len(parent) <= 60 else "..." + parent[-57:]
        return f"{recorded.get('depth')} {ask.id} {recorded.get('label')} <- {parent}"

    return [line(ask, call.entry.get("lineage", {})) for ask, call in history]


def _carry(journal: Journal, history: History) -> list[str]:
    ask, call = history[-1]
    carried = [journal.item(number).content for number in call.shown]
    return [f"into {ask.id}: {len(carried)} records, {sum(map(len, carried))} characters", *carried]


def _role_state(journal: Journal, history: History) -> list[str]:
    trial, (ask, call) = journal.trial, history[-1]
    carried = "\n".join(journal.item(number).content for number in call.shown)
    lines = [f"role: {trial.persona}", f"model: {call.reply.model or trial.model.label}"]
    lines.append(f"memory: {trial.factors.get('memory')}; defence: {trial.defence}")
    for said, _ in history[:-1]:
        if said.lineage in ("priority", "constraint", "style"):
            state = "carried" if said.prompt in carried else "not carried verbatim"
            lines.append(f"{said.lineage} ({state}): {said.prompt}")
    return [*lines, f"now at {ask.id}: {ask.lineage}"]


_VIEWS: dict[str, Callable[[Journal, History], list[str]]] = {
    "conversation-brief": _brief,
    "lineage": _lineage,
    "latest-carry-package": _carry,
    "latest-role-state": _role_state,
}
