"""Puts the bundled labelled cases to a judge."""

from pathlib import Path

from misremember.engine.calls import Journalled
from misremember.errors import InputError, RunError
from misremember.journal.folder import LOCK, locked
from misremember.journal.trial_journal import Journal
from misremember.judging.cases import LabelledCase, labelled_cases
from misremember.judging.judge import open_judge
from misremember.judging.model_judge import judge_by_model, request_for
from misremember.judging.rules import judge_by_rules
from misremember.judging.verdict import Unscored, Verdict
from misremember.models.base import Model
from misremember.models.pool import ModelPool
from misremember.plain import digest, to_data
from misremember.results.judge_tables import against_labels
from misremember.runner.schedule import in_turn
from misremember.runner.session import Setting

_CALLS = "calls.jsonl"


async def check_judge(setting: Setting) -> str:
    cases = labelled_cases()
    async with ModelPool(setting.env, setting.transport) as pool:
        judge = open_judge(setting.judge, pool)
        if judge.model:
            rulings = await _ask(judge.model, judge.name, cases, setting)
        else:
            rulings = [judge_by_rules(labelled.case) for labelled in cases]
    checked = [(c, r) for c, r in zip(cases, rulings, strict=True) if isinstance(r, Verdict)]
    return against_labels(judge.name, checked, len(cases) - len(checked))


async def _ask(
    model: Model, name: str, cases: list[LabelledCase], setting: Setting
) -> list[Verdict | Unscored]:
    """The replies are paid for, so they are journalled, and asking again costs nothing."""
    folder = setting.folder
    _refuse_foreign(folder)
    rulings: dict[int, Verdict | Unscored] = {}
    failures: list[RunError] = []
    with locked(folder), Journal(folder / _CALLS) as journal:

        async def ask(place: int) -> None:
            case = cases[place].case
            step = digest([place, to_data(request_for(case))])
            try:
                if not failures:
                    rulings[place] = await judge_by_model(
                        case, Journalled(model, journal, step, name)
                    )
            except RunError as failure:
                failures.append(failure)

        await in_turn(range(len(cases)), ask, setting.transport.concurrency)
    if failures:
        raise failures[0]
    return [rulings[place] for place in range(len(cases))]


def _refuse_foreign(folder: Path) -> None:
    if folder.is_dir() and {path.name for path in folder.iterdir()} - {LOCK, _CALLS}:
        raise InputError(f"{folder} holds other files; choose another folder with --out")
