"""Puts the bundled labelled cases to a judge."""

from pathlib import Path

from misremember.core.digest import digest, to_data
from misremember.core.errors import InputError, RunError
from misremember.journal.calls import JournalledModel, JudgeCalls
from misremember.journal.folder import LOCK, locked
from misremember.journal.trial_journal import Journal
from misremember.judging.agreement import (
    HELD_OUT,
    REWORDED,
    LabelledCase,
    against_labels,
    labelled_cases,
)
from misremember.judging.judge import open_judge
from misremember.judging.model_judge import Unanswered, judge_by_model
from misremember.judging.rules import judge_by_rules
from misremember.judging.verdict import Case, Unscored, Verdict
from misremember.models.base import Model
from misremember.models.pool import ModelPool
from misremember.runner.config import RunConfig
from misremember.runner.schedule import in_turn

_CALLS = "calls.jsonl"


async def check_judge(config: RunConfig, *, held_out: bool) -> str:
    cases = labelled_cases()
    if held_out:
        cases = [case for case in cases if case.part in (HELD_OUT, REWORDED)]
    async with ModelPool(config.env, config.transport) as pool:
        judge = open_judge(config.judge, pool)
        if judge.model:
            rulings = await _ask(judge.model, judge.name, cases, config)
        else:
            rulings = [judge_by_rules(labelled.case) for labelled in cases]
    return against_labels(judge.name, list(zip(cases, rulings, strict=True)))


async def _ask(
    model: Model, name: str, cases: list[LabelledCase], config: RunConfig
) -> list[Verdict | Unscored]:
    """The replies are paid for, so they are journalled, and asking again costs nothing."""
    folder = config.folder
    _refuse_foreign(folder)
    rulings: dict[int, Verdict | Unscored] = {}
    failures: list[RunError] = []
    with locked(folder), Journal(folder / _CALLS) as journal:

        async def ask(place: int) -> None:
            try:
                if not failures:
                    rulings[place] = await _ruling(cases[place].case, model, name, journal)
                    config.watcher.advance()
            except RunError as failure:
                failures.append(failure)

        config.watcher.begin(f"putting {len(cases)} cases to {name}", len(cases))
        try:
            await in_turn(range(len(cases)), ask, config.transport.concurrency)
        finally:
            config.watcher.end()
    if failures:
        raise failures[0]
    return [rulings[place] for place in range(len(cases))]


async def _ruling(case: Case, model: Model, name: str, journal: Journal) -> Verdict | Unscored:
    """A case whose stored replies were cut off or unreadable gets one fresh try."""
    step = digest([to_data(case.fact), case.question, case.answer])
    stored = {number for (at, by, number) in journal.calls if (at, by) == (step, name)}
    tried = 0
    while True:
        calls = JudgeCalls(JournalledModel(model, journal, step, name))
        ruling = await judge_by_model(case, calls, tried=tried)
        if not isinstance(ruling, Unanswered) or not stored.issuperset(calls.used):
            return ruling
        tried += 1


def _refuse_foreign(folder: Path) -> None:
    if folder.is_dir() and {path.name for path in folder.iterdir()} - {LOCK, _CALLS}:
        raise InputError(f"{folder} holds other files; choose another folder with --out")
