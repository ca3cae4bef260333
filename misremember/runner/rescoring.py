"""Judges stored replies again. No agent is opened, and earlier verdicts stay."""

from collections.abc import Sequence
from dataclasses import replace

from misremember.engine.scoring import score_again
from misremember.errors import RunError
from misremember.journal.folder import locked, open_journal
from misremember.judging.judge import Judge, open_judge
from misremember.models.base import ModelSpec
from misremember.results.reading import read_manifest
from misremember.runner.claim import note_versions
from misremember.runner.deriving import Outcome, derive
from misremember.runner.schedule import in_turn
from misremember.runner.session import Setting
from misremember.runner.watcher import log
from misremember.steps import Ask


async def rescore(setting: Setting, others: Sequence[ModelSpec | None] = ()) -> Outcome:
    """Once the setting's judge has ruled on every answer, the derived files use its verdicts."""
    folder, width = setting.folder, setting.transport.concurrency
    read_manifest(folder)
    problems: dict[str, str] = {}
    async with setting.pool() as pool:
        judges = [open_judge(spec, pool) for spec in dict.fromkeys((setting.judge, *others))]
        with locked(folder):
            manifest = read_manifest(folder)
            log(folder, f"judging again with {', '.join(judge.name for judge in judges)}")

            async def score_trial(trial_id: str) -> None:
                async def score_one(task: tuple[Ask, Judge]) -> None:
                    try:
                        if task[1].name not in problems:
                            await score_again(journal, *task)
                    except RunError as error:
                        problems.setdefault(task[1].name, str(error))

                with open_journal(folder, trial_id, manifest.trials[trial_id]) as journal:
                    asks = journal.plan.probes if journal.plan else []
                    await in_turn([(ask, j) for ask in asks for j in judges], score_one, width)

            derive(folder, manifest)  # a damaged journal is found before anything is spent
            try:
                await in_turn(manifest.trials, score_trial, width)
                if judges[0].name not in problems:
                    manifest.judge = judges[0].name
            finally:
                note_versions(manifest)
                outcome = derive(folder, manifest)
    return replace(outcome, problems=list(problems.values()))
