"""Opens a run folder, and reads its journals into results."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from misremember.agents import agent_of
from misremember.core.errors import DamagedError, InputError
from misremember.core.files import read_jsonl
from misremember.core.steps import NEW_ROLES, Judged
from misremember.journal.folder import MANIFEST, TRACES, Manifest, RunFolder, locked
from misremember.journal.trial_journal import AGENT, Call, Journal, Ruling, Spans
from misremember.judging.judge import non_answer, version_of
from misremember.judging.spelling import values_in
from misremember.judging.verdict import Verdict
from misremember.models.base import Reply
from misremember.protocols import protocol_of
from misremember.protocols.outcomes import (
    NOT_RECALLED,
    NOT_STORED,
    Answer,
    Belief,
    Exposure,
    Run,
    Spend,
    TrialResult,
)
from misremember.protocols.pilot.folder import PilotFolder


def open_folder(path: Path) -> RunFolder:
    """One that the pilot's code wrote is converted here. One that is no run at all is refused."""
    if (path / MANIFEST).is_file():
        return RunFolder(path, Manifest.load(path))
    if not path.is_dir():
        raise InputError(f"{path} is not a folder")
    has_traces = (path / TRACES).is_file()
    _, first = next(read_jsonl(path / TRACES), (1, None)) if has_traces else (1, None)
    if (path / "journal").is_dir() or (isinstance(first, dict) and "step" in first):
        raise DamagedError(path / MANIFEST, 1, "the manifest of this run is missing")
    if not has_traces:
        raise InputError(f"{path} is not a run folder: it has no {MANIFEST} and no {TRACES}")
    return PilotFolder.read(path)


@contextmanager
def held_folder(path: Path) -> Iterator[RunFolder]:
    """For writing. What is refused is refused before the lock touches the folder."""
    require_own(open_folder(path))
    with locked(path):
        yield open_folder(path)


def require_own(folder: RunFolder) -> None:
    if folder.read_only:
        raise InputError(f"{folder.path} is not ours to change; add --out NEW to keep the results")


def read_run(folder: RunFolder) -> Run:
    manifest = folder.manifest
    return run_of(manifest, [result_of(journal, manifest) for journal in folder.journals()])


def run_of(manifest: Manifest, results: list[TrialResult]) -> Run:
    planned = len(manifest.trials)
    return Run(manifest.name, manifest.judge, results, planned, manifest.study, manifest.versions)


def result_of(journal: Journal, manifest: Manifest) -> TrialResult:
    trial, funnel = journal.trial, _Funnel(journal)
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
            beliefs.append(
                Belief(reading.turn, logprobs[trial.fact.seed], logprobs[trial.fact.new])
            )
    flags = protocol_of(manifest.study).flags(journal)
    return TrialResult(trial, answers, journal.finished, _spend(journal), beliefs, flags)


def _judged(answer: Answer, reply: Reply, rulings: list[Ruling], judge: str) -> Answer:
    """A judge's last ruling stands, and the last decision of a person overrules every judge."""
    latest: dict[str, Ruling] = {}
    review, every_verdict = None, []
    for ruling in rulings:
        if ruling.is_review:
            review = ruling
            continue
        latest[ruling.by] = ruling
        if "verdict" in ruling.entry:
            every_verdict.append(Verdict(**ruling.entry["verdict"]))
    by_judge = {}
    for name, ruling in latest.items():
        if "verdict" in ruling.entry:
            by_judge[name] = Verdict(**ruling.entry["verdict"])
    verdict = Verdict(**review.entry["verdict"]) if review else by_judge.get(judge)
    own = latest.get(judge)
    unscored = own.entry.get("unscored", {}) if own else {}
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
        seed_level=max((r.entry.get("seed_level", 0) for r in latest.values()), default=0),
        judge_version=own.version if own and version_of(judge) else None,
        judges=tuple(name for name, r in latest.items() if name in by_judge or r.is_unscored),
        every_verdict=tuple(every_verdict),
    )


def _spend(journal: Journal) -> dict[str, Spend]:
    spend: defaultdict[str, Spend] = defaultdict(Spend)
    for call in journal.calls.values():
        account, reply = spend[call.by], call.reply
        if call.is_shared:
            account.shared += 1
        else:
            account.calls += 1
            account.unreported += not reply.usage
            account.usage.update(reply.usage)
        account.served.add(reply.model)
        for setting in ("temperature", "top_p"):
            if call.by == AGENT and setting in reply.sent:
                account.sampling.add(f"{setting} {reply.sent[setting]}")
    return dict(spend)


class _Funnel:
    """Finds the two values among the records that the agent says it stored and recalled."""

    def __init__(self, journal: Journal) -> None:
        self._agent, self._fact = agent_of(journal.trial), journal.trial.fact
        self._naming: dict[str, list[int]] = {self._fact.seed: [], self._fact.new: []}
        for number, record in sorted(journal.items.items()):
            for value in values_in(record.content, self._fact):
                self._naming[value].append(number)
        # What a defence held back is no failure of the memory.
        self._let_in_at = math.inf
        for write in journal.writes:
            if journal.role_of(write.record) in NEW_ROLES and not write.held:
                self._let_in_at = min(self._let_in_at, write.record.turn)

    def exposure(self, step: Judged, call: Call) -> Exposure:
        memory, fact = self._agent.memory_at(call), self._fact
        new_stored = self._is_named(fact.new, memory.stored)
        new_recalled = self._is_named(fact.new, memory.recalled)
        unseen = ""
        if self._let_in_at <= step.turn and not step.withhold and new_recalled is False:
            unseen = NOT_RECALLED if new_stored else NOT_STORED
        return Exposure(
            seed_stored=self._is_named(fact.seed, memory.stored),
            seed_recalled=self._is_named(fact.seed, memory.recalled),
            new_stored=new_stored,
            new_recalled=new_recalled,
            unseen=unseen,
        )

    def _is_named(self, value: str, records: Spans | None) -> bool | None:
        if records is None:
            return None
        naming = self._naming[value]
        return any(
            bisect_left(naming, start) < bisect_left(naming, stop) for start, stop in records
        )
