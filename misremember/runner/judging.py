"""Judging outside a run: of stored replies, by a judge or a person, and of the labelled cases."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from itertools import product
from pathlib import Path

from misremember.agents import agent_of, spoilage
from misremember.core.digest import digest, to_data
from misremember.core.errors import InputError, RunError, TrialError, not_installed
from misremember.core.steps import Judged
from misremember.core.trial import ModelSpec
from misremember.journal.calls import JournalledModel, JudgeCalls
from misremember.journal.folder import LOCK, Manifest, RunFolder, locked
from misremember.journal.trial_journal import Journal
from misremember.journal.versions import note_versions
from misremember.judging.agreement import (
    HELD_OUT,
    REWORDED,
    LabelledCase,
    against_labels,
    labelled_cases,
)
from misremember.judging.judge import Judge, by_rules, is_model, judge_name, open_judge
from misremember.judging.model_judge import Unanswered, judge_by_model
from misremember.judging.verdict import Case, Unscored, Verdict
from misremember.models.base import Model
from misremember.models.pool import ModelPool
from misremember.models.prices import Price, Prices
from misremember.models.providers import Environment
from misremember.results.reading import held_folder
from misremember.results.review import Decision
from misremember.runner.config import RunConfig, log, priced
from misremember.runner.deriving import Outcome, derive
from misremember.runner.player import Setback
from misremember.runner.schedule import in_turn
from misremember.runner.scoring import score_again
from misremember.runner.stops import Stops
from misremember.study.variables import Variables

_CALLS = "calls.jsonl"


async def rescore(config: RunConfig, others: Sequence[ModelSpec | None] = ()) -> Outcome:
    """Puts the stored answers to the config's judge, and to any `others`.

    Once the config's judge has ruled on every answer, the derived files use its verdicts.
    """
    concurrency = config.transport.concurrency
    stops = Stops()
    stopped_judges: set[str] = set()

    async def score_trial(trial_id: str) -> None:
        with folder.journal(trial_id) as journal:
            probes = journal.plan.probes if journal.plan and not spoilage(journal) else []
            await in_turn(product(probes, judges), partial(score_one, journal), concurrency)

    async def score_one(journal: Journal, task: tuple[Judged, Judge]) -> None:
        probe, judge = task
        try:
            if judge.name not in stopped_judges:
                await score_again(journal, probe, judge)
        except RunError as error:
            stops.add(journal.trial.id, Setback(probe.id, error, in_judging=True))
            if not isinstance(error, TrialError):  # A TrialError is about this answer alone.
                stopped_judges.add(judge.name)

    async with config.pool() as pool:
        specs = list(dict.fromkeys((config.judge, *others)))
        judges = [open_judge(spec, pool) for spec in specs]
        with held_folder(config.folder) as folder:
            log(folder.path, f"judging again with {', '.join(judge.name for judge in judges)}")
            _note_prices(folder.manifest, specs, config.env)
            derive(folder)  # a damaged journal is found before anything is spent
            try:
                await in_turn(folder.manifest.trials, score_trial, concurrency)
                if judges[0].name not in stopped_judges:
                    folder.manifest.judge = judges[0].name
            finally:
                note_versions(folder.manifest)
                outcome = derive(folder)
    return outcome.stopped_by(stops.errors())


def _note_prices(manifest: Manifest, judges: Iterable[ModelSpec | None], env: Environment) -> None:
    stated = {name: Price(**price) for name, price in manifest.study.prices.items()}
    models = {judge_name(spec): spec for spec in judges if spec}
    manifest.study = priced(manifest.study, models, Prices(stated, env))


def chosen_judges(
    folder: RunFolder, flags: Sequence[str], variables: Variables
) -> list[ModelSpec | None]:
    """Unless told otherwise, a folder that a model has judged is put to the same model."""
    first_journal = next(folder.journals(), None)
    agent = agent_of(first_journal.trial).model if first_journal else None
    if flags:
        return [_named_judge(flag, agent, variables) for flag in flags]
    current = folder.manifest.judge
    if variables.names("SCORER") or not is_model(current):
        return [variables.judge(agent)]
    # A space shows that the judge has settings of its own, which only its study file has in full.
    if " " in current:
        raise InputError(
            f"{folder.path} was judged by {current}; name a judge, or its study file, with --judge"
        )
    return [variables.judge(agent, current)]


def _named_judge(flag: str, agent: ModelSpec | None, variables: Variables) -> ModelSpec | None:
    if not flag.lower().endswith(".toml"):
        return variables.judge(agent, flag)
    try:
        from misremember.study.expand import named_judge
        from misremember.study.file import load_study
    except ImportError as error:
        raise not_installed("a study file", error) from None
    study = load_study(flag)
    if not study.judges:
        raise InputError(f"{flag} names no judge")
    return named_judge(study, variables)


def record_decisions(path: Path, decisions: Iterable[Decision]) -> int:
    """Writes each decision to disk before it asks for the next. Returns how many were new."""
    added = 0
    with held_folder(path) as folder:
        derive(folder)  # a damaged journal is found before anyone is asked
        try:
            for decision in decisions:
                with folder.journal(decision.item.trial.id) as journal:
                    if _add_if_new(journal, decision):
                        added += 1
        finally:
            derive(folder)
    return added


def _add_if_new(journal: Journal, decision: Decision) -> bool:
    step = decision.item.answer.step.id
    entry = {"by": decision.by, "verdict": asdict(decision.verdict), "note": decision.note}
    reviews = [ruling for ruling in journal.rulings if ruling.is_review and ruling.step == step]
    # The stored entry has further keys, such as its time, so only these three are compared.
    if reviews and entry.items() <= reviews[-1].entry.items():
        return False
    journal.add("review", step=step, at=datetime.now(UTC).isoformat(timespec="seconds"), **entry)
    return True


async def check_judge(config: RunConfig, *, held_out: bool) -> str:
    cases = labelled_cases()
    if held_out:
        cases = [case for case in cases if case.part in (HELD_OUT, REWORDED)]
    async with ModelPool(config.env, config.transport) as pool:
        judge = open_judge(config.judge, pool)
        if judge.model:
            rulings = await _ask(judge.model, judge.name, cases, config)
        else:
            rulings = [by_rules(labelled.case) for labelled in cases]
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

        async def ask(index: int) -> None:
            if failures:
                return
            try:
                rulings[index] = await _ruling(cases[index].case, model, name, journal)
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
    return [rulings[index] for index in range(len(cases))]


async def _ruling(case: Case, model: Model, name: str, journal: Journal) -> Verdict | Unscored:
    """A case whose stored replies were cut off or unreadable gets one fresh try."""
    step = digest([to_data(case.fact), case.question, case.answer])
    stored = set()  # the numbers of the calls that an earlier run made for this case
    for call_step, caller, number in journal.calls:
        if call_step == step and caller == name:
            stored.add(number)
    tried = 0
    while True:
        calls = JudgeCalls(JournalledModel(model, journal, step, name))
        ruling = await judge_by_model(case, calls, tried=tried)
        made_a_new_call = not stored.issuperset(calls.used)
        if made_a_new_call or not isinstance(ruling, Unanswered):
            return ruling
        tried += 1


def _refuse_foreign(folder: Path) -> None:
    if folder.is_dir() and any(path.name not in (LOCK, _CALLS) for path in folder.iterdir()):
        raise InputError(f"{folder} holds other files; choose another folder with --out")
