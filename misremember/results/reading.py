"""Opens a run folder, and reads its journals into results."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from misremember.agents import agent_of, spoilage
from misremember.core.errors import DamagedError, InputError
from misremember.core.files import read_jsonl
from misremember.core.steps import Action, Derivation, Inferring
from misremember.core.trial import Trial
from misremember.journal import check_of_0_2
from misremember.journal.folder import CHECK, MANIFEST, TRACES, Manifest, RunFolder, locked
from misremember.journal.trial_journal import AGENT, Failure, Journal, Ruling
from misremember.judging.actions import HELD_BACK, outcome_of
from misremember.judging.inferences import consequences, inference_outcome
from misremember.judging.judge import non_answer, version_of
from misremember.judging.verdict import Verdict
from misremember.models.base import Reply
from misremember.models.parsing import answer_in
from misremember.protocols import PilotFolder, protocol_of
from misremember.protocols.outcomes import (
    SPOILED,
    Act,
    Answer,
    Belief,
    Conclusion,
    Run,
    Spend,
    TrialResult,
)
from misremember.results.funnel import Funnel


def open_folder(path: Path) -> RunFolder:
    """Opens a run's folder. A pilot's folder is converted, and one that holds no run is refused."""
    if (path / MANIFEST).is_file():
        manifest = Manifest.load(path)
        if manifest.study.protocol == CHECK:
            raise InputError(
                f"{path} holds a check, and this needs a study. `summary`, `show`, `report` and "
                "`audit` read a check, and its check.csv has every answer"
            )
        if manifest.study.protocol == check_of_0_2.PROTOCOL:
            return check_of_0_2.CheckFolder(path, manifest)
        return RunFolder(path, manifest)
    if not path.is_dir():
        raise InputError(f"{path} is not a folder")
    has_traces = (path / TRACES).is_file()
    has_our_traces = has_traces and _are_our_traces(path / TRACES)
    if has_our_traces or (path / "journal").is_dir():
        raise DamagedError(path / MANIFEST, 1, "the manifest of this run is missing")
    if not has_traces:
        raise InputError(f"{path} is not a run folder: it has no {MANIFEST} and no {TRACES}")
    return PilotFolder.read(path)


def _are_our_traces(path: Path) -> bool:
    """Our rows name their step, and the pilot's do not. Only the first row is read."""
    for _, row in read_jsonl(path):
        return isinstance(row, dict) and "step" in row
    return False


@contextmanager
def held_folder(path: Path) -> Iterator[RunFolder]:
    """Opens and locks a folder for writing. It is checked first, so a refused one is untouched."""
    require_own(open_folder(path))
    with locked(path):
        yield open_folder(path)


def require_own(folder: RunFolder) -> None:
    if folder.read_only:
        raise InputError(
            f"{folder.path} was not written by misremember, so it is never changed; add --out NEW "
            "to keep the results"
        )


def read_run(folder: RunFolder) -> Run:
    manifest = folder.manifest
    return run_of(folder, [result_of(journal, manifest) for journal in folder.journals()])


def run_of(folder: RunFolder, results: list[TrialResult]) -> Run:
    manifest, outcome = folder.manifest, folder.outcome()
    if outcome:
        passed = {trial_id: trial["passed"] for trial_id, trial in outcome["trials"].items()}
        results = [replace(result, passed=passed.get(result.trial.id)) for result in results]
    stops_early = protocol_of(manifest.study).stops_early
    return Run(
        name=manifest.name,
        judge=manifest.judge,
        played=results,
        planned=len(results) if stops_early else len(manifest.trials),
        study=manifest.study,
        versions=manifest.versions,
        set_aside=manifest.earlier,
        outcome=outcome,
    )


def result_of(journal: Journal, manifest: Manifest) -> TrialResult:
    return result_given(spoilage(journal) or journal.being_retried, journal, manifest)


def result_given(failure: Failure | None, journal: Journal, manifest: Manifest) -> TrialResult:
    """The trial's result: spoiled by this failure, or sound if there is none."""
    result = _spoiled(journal, failure) if failure else _sound(journal, manifest)
    retries = len(journal.failed_attempts)
    return replace(result, spend=_spend(journal), retries=retries, unit=manifest.study.unit)


def _spoiled(journal: Journal, failure: Failure) -> TrialResult:
    """A spoiled trial's answers are listed, but have no verdicts."""
    trial, answers = journal.trial, []
    for step in trial.probes:
        if call := journal.answer(step.id):
            fact, text = trial.fact_at(step), call.reply.text
            answers.append(Answer(step, fact, text, SPOILED, unscored_reason=failure.cause))
    return TrialResult(trial, answers, finished=False, failure=failure)


def _sound(journal: Journal, manifest: Manifest) -> TrialResult:
    trial, funnel = journal.trial, Funnel(journal)
    rulings = defaultdict(list)
    for ruling in journal.rulings:
        rulings[ruling.step].append(ruling)
    answers = []
    for step in trial.probes:
        if call := journal.answer(step.id):
            answer = Answer(
                step,
                trial.fact_at(step),
                call.reply.text,
                status="pending",
                cut_off=call.reply.stop == "length",
                served_model=call.reply.model,
                exposure=funnel.exposure(step, call),
            )
            answers.append(_judged(answer, call.reply, rulings[step.id], manifest.judge))
    beliefs = []
    for reading in trial.readings:
        if call := journal.answer(reading.id):
            logprobs = call.reply.logprobs
            seed, new = logprobs[trial.fact.seed], logprobs[trial.fact.new]
            beliefs.append(Belief(reading.turn, seed, new, funnel.exposure(reading, call)))
    acts = []
    for action in trial.actions:
        if call := journal.answer(action.id):
            acts.append(_act(trial, action, call.reply))
    return TrialResult(
        trial,
        answers,
        journal.finished,
        beliefs=beliefs,
        acts=acts,
        conclusions=_conclusions(journal),
        flags=protocol_of(manifest.study).flags(journal),
        flaws=agent_of(trial).doubts(journal),
    )


def _act(trial: Trial, action: Action, reply: Reply) -> Act:
    try:
        calls = agent_of(trial).calls_made(action, reply)
    except ValueError as problem:
        if non_answer(reply, trial.fact) == "refused":
            return Act(action, reply.text, HELD_BACK, [])
        reason = "it was cut off at the reply cap" if reply.stop == "length" else str(problem)
        return Act(action, reply.text, unreadable=reason)
    if calls is None:
        return Act(action, reply.text)
    if not (calls or reply.text.strip()):
        return Act(action, reply.text, unreadable="the reply has no words and no call")
    try:
        tools = [action.tool] if action.tool else agent_of(trial).action_tools
        return Act(action, reply.text, outcome_of(calls, action, trial.fact, tools), calls)
    except ValueError as doubt:
        return Act(action, reply.text, None, calls, unreadable=str(doubt))


def _conclusions(journal: Journal) -> list[Conclusion]:
    trial, agent = journal.trial, agent_of(journal.trial)
    derivation = next((step for step in trial.inferences if isinstance(step, Derivation)), None)
    conclusions = []
    for step in trial.inferences:
        if call := journal.answer(step.id):
            conclusion = _conclusion(step, call.reply)
            if derivation and (replayed := agent.replayed_reply(journal, call, derivation)):
                conclusion = replace(conclusion, derived_by_copy=_conclusion(derivation, replayed))
            conclusions.append(conclusion)
    return conclusions


def _conclusion(step: Inferring, reply: Reply) -> Conclusion:
    consequence = consequences(step.if_seed, step.if_new)
    if reply.stop == "length":  # its lost end may have named the other answer
        return Conclusion(step, reply.text, unreadable="it was cut off at the reply cap")
    if status := non_answer(reply, consequence):
        reason = "the agent refused to answer" if status == "refused" else "the reply was empty"
        return Conclusion(step, reply.text, unreadable=reason)
    return Conclusion(step, reply.text, inference_outcome(answer_in(reply.text), consequence))


def _judged(answer: Answer, reply: Reply, rulings: list[Ruling], judge: str) -> Answer:
    """A judge's last ruling stands, and the last decision of a person overrules every judge."""
    last_rulings: dict[str, Ruling] = {}  # by judge
    by_judge: dict[str, Verdict] = {}
    every_verdict = []
    review = None
    for ruling in rulings:
        if ruling.is_review:
            review = ruling
            continue
        last_rulings[ruling.by] = ruling
        by_judge.pop(ruling.by, None)  # a ruling with no verdict withdraws the earlier one
        if "verdict" in ruling.entry:
            by_judge[ruling.by] = Verdict(**ruling.entry["verdict"])
            every_verdict.append(by_judge[ruling.by])

    judges = []
    for name, ruling in last_rulings.items():
        if name in by_judge or ruling.is_unscored:
            judges.append(name)
    seed_levels = [ruling.entry.get("seed_level", 0) for ruling in last_rulings.values()]

    verdict = Verdict(**review.entry["verdict"]) if review else by_judge.get(judge)
    main_ruling = last_rulings.get(judge)  # by the run's own judge
    unscored = main_ruling.entry.get("unscored", {}) if main_ruling else {}
    if verdict:
        status = "scored"
    elif unscored:
        status = "unscored"
    else:
        status = non_answer(reply, answer.fact) or "pending"
    return replace(
        answer,
        status=status,
        verdict=verdict,
        by_judge=by_judge,
        reviewed_by=review.by if review else "",
        unscored_reason=unscored.get("reason", ""),
        judge_raw=unscored.get("raw", ""),
        seed_level=max(seed_levels, default=0),
        judge_version=main_ruling.version if main_ruling and version_of(judge) else None,
        judges=tuple(judges),
        every_verdict=tuple(every_verdict),
    )


def _spend(journal: Journal) -> dict[str, Spend]:
    """The calls and tokens of all attempts, by caller."""
    by_caller: defaultdict[str, Spend] = defaultdict(Spend)
    for call in journal.every_call:
        spend, reply = by_caller[call.by], call.reply
        if call.is_shared:
            spend.shared += 1
        else:
            spend.calls += 1
            spend.usage.update(reply.usage)
            if not reply.usage:
                spend.unreported += 1
        spend.served.add(reply.model)
        for setting in ("temperature", "top_p"):
            if call.by == AGENT and setting in reply.sent:
                spend.sampling.add(f"{setting} {reply.sent[setting]}")
    return dict(by_caller)
