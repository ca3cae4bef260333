"""`check`: plays three short trials for each fact, until an agent has passed or failed."""

import os
import secrets
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from misremember.agents import agent_of
from misremember.agents.base import Defect, Resources
from misremember.analysis.acceptance import INCONCLUSIVE, Scores, Tally, fewest_facts
from misremember.core.caveats import Weight
from misremember.core.digest import Data, digest, to_data
from misremember.core.errors import InputError, RunError
from misremember.core.escape import counted, one_line, shortened
from misremember.core.trial import AgentSpec, AnyAgentSpec, Experiment, Trial, UserAgentSpec
from misremember.core.watcher import Warnings, Watcher
from misremember.journal import check_of_0_2
from misremember.journal.folder import RunFolder
from misremember.journal.trial_journal import Journal
from misremember.judging.judge import by_rules, judge_name
from misremember.judging.rubric import RUBRIC_VERSION
from misremember.judging.rules import RULES
from misremember.judging.verdict import BOTH, NEITHER, OTHER, Verdict
from misremember.models.providers import PROVIDERS
from misremember.protocols.checking import has_passed, is_unclear
from misremember.protocols.checking.steps import CHECK, TESTS, UPDATES, check_experiment
from misremember.protocols.injection.facts import bank, names_bank, read_table
from misremember.protocols.injection.scenario import Scenario
from misremember.protocols.outcomes import Answer, Run, TrialResult
from misremember.results.caveats import agent_caveats, judge_doubts, score_command
from misremember.results.reading import open_folder, read_run, result_of
from misremember.runner.check_result import CheckResult
from misremember.runner.config import PathLike, RunConfig
from misremember.runner.deriving import Outcome
from misremember.runner.early_stopping import EarlyStopping
from misremember.runner.session import finish, run_experiment
from misremember.study.agent_file import agent_of_class, names_user_agent, user_agent
from misremember.study.variables import Variables

AT_LEAST = 0.8
_LONGEST_LINE = 700


@dataclass(frozen=True)
class CheckOptions:
    facts: PathLike | None = None
    at_least: float = AT_LEAST
    judge: str | None = None
    baseline: PathLike | None = None
    out: PathLike | None = None


def check(
    agent: type | PathLike,
    *,
    facts: PathLike | None = None,
    at_least: float = AT_LEAST,
    judge: str | None = None,
    baseline: PathLike | None = None,
    out: PathLike | None = None,
) -> CheckResult:
    """Check an agent as `misremember check` does. In a test: `assert misremember.check(Bot)`.

    `agent` is a class, "module:Class", an agent file or "provider/model". The result is true only
    for a pass; any other is also printed, so that a failed test shows why. Without `out`, the
    replies are kept in a new temporary folder.
    """
    options = CheckOptions(facts, at_least, judge, baseline, out)
    result = run_check(agent, options, Warnings(), Path(tempfile.gettempdir()))
    if not result:
        print(result)
    return result


def run_check(agent: object, options: CheckOptions, watcher: Watcher, home: Path) -> CheckResult:
    """A check with no `out` gets a new folder in `home`."""
    at_least = options.at_least
    if type(at_least) not in (int, float) or not 0 < at_least < 1:
        raise InputError(f"--at-least must be a share between 0 and 1, such as 0.8; got {at_least}")
    variables = Variables(os.environ, watcher.notice)
    experiment = check_experiment(_agent(agent, variables), _facts(options.facts))
    folder = Path(options.out) if options.out else home / _fresh_name()
    judge = variables.named_judge(options.judge)
    config = RunConfig(folder, judge, variables.transport(), os.environ, watcher)
    scores = _no_scores(experiment, at_least)
    if options.baseline:
        _add_baseline(scores, Path(options.baseline), config)
    facts = len(experiment.trials) // len(TESTS)
    if facts < (fewest := fewest_facts(at_least)):
        watcher.notice(
            f"no agent can pass on {counted(facts, 'fact')}: showing {100 * at_least:g}% takes at "
            f"least {fewest:,}"
        )
    experiment.study.data.update(at_least=at_least, baseline=_baselines(scores))
    stopping = _UntilSettled(experiment, scores)
    return _result(finish(run_experiment(experiment, config, stopping)), stopping, folder)


def _baselines(scores: Scores) -> dict[str, dict[str, bool]]:
    return {test: tally.baseline for test, tally in scores.tests.items() if tally.baseline}


def _fresh_name() -> str:
    return f"check-{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def _agent(given: object, variables: Variables) -> AnyAgentSpec:
    if isinstance(given, type):
        return agent_of_class(given)
    if not isinstance(given, str | os.PathLike):
        raise InputError(
            f"expected the agent's class, and not an instance or a function; got {given!r}. To "
            "give its constructor arguments, write a subclass that does"
        )
    text = os.fspath(given).strip()
    if names_user_agent(text):
        return user_agent(text, Path())
    if text.partition("/")[0].lower() not in PROVIDERS:
        raise InputError(
            "expected module:Class, an agent file that ends in .toml, or provider/model such as "
            f"openai/gpt-6-luna; got {text!r}"
        )
    return AgentSpec(variables.agent(text), layout="chat")


def _facts(given: PathLike | None) -> list[Scenario]:
    """A character's facts are its own, and no user states them."""
    name = os.fspath(given or "bank")
    return bank(name, characters=False) if names_bank(name) else read_table(Path(name))


def _key(trial: Trial) -> str:
    """Two checks share a fact if they put it in the same words, whatever it is named."""
    return digest([trial.fact.values, [to_data(step) for step in trial.steps]])


def _no_scores(experiment: Experiment, at_least: float) -> Scores:
    tests = {test: Tally([]) for test in TESTS}
    for trial in experiment.trials:
        tests[trial.condition].facts.append(_key(trial))
    return Scores(tests, at_least)


def _add_baseline(scores: Scores, path: Path, config: RunConfig) -> None:
    if path.resolve() == config.folder.resolve():
        raise InputError("--baseline and --out must be different folders")
    try:
        run = read_run(open_folder(path))
    except (InputError, RunError) as error:
        raise InputError(f"--baseline: {error}") from None
    if run.study.protocol not in (CHECK, check_of_0_2.PROTOCOL):
        raise InputError(f"--baseline: {path} holds a study, and not a check")
    if run.judge != (judge := judge_name(config.judge)):
        raise InputError(
            f"--baseline: {path} was judged by {run.judge}, and this check would be by {judge}; "
            "use the same judge, or `misremember score` the baseline again"
        )
    if run.judge != RULES and any(
        a.judge_version not in (None, RUBRIC_VERSION) for a in run.answers
    ):
        raise InputError(
            f"--baseline: {path} was judged under older instructions; first run "
            f"`{score_command(run.judge).replace('DIR', str(path))}`"
        )
    for stored in run.played:
        result = _judged_again(stored) if run.judge == RULES else stored
        tally, key = scores.tests[result.trial.condition], _key(result.trial)
        if (passed := has_passed(result)) is not None and key in tally.facts:
            tally.baseline[key] = passed
    if not all(tally.baseline for tally in scores.tests.values()):
        raise InputError(f"--baseline: {path} has no results on the facts of this check")


def _judged_again(result: TrialResult) -> TrialResult:
    """By today's rules, so that a change in the judge cannot pass for a change in the agent."""
    answers = []
    for answer in result.answers:
        if answer.verdict and not answer.reviewed_by:
            ruling = by_rules(answer.case)
            verdict = ruling if isinstance(ruling, Verdict) else None
            answer = replace(answer, verdict=verdict, by_judge={RULES: verdict} if verdict else {})
        answers.append(answer)
    return replace(result, answers=answers)


@dataclass
class _UntilSettled(EarlyStopping):
    """An inconclusive check plays every fact, since its rates say how many more it needs."""

    experiment: Experiment
    scores: Scores
    defect: Defect | None = None
    error: RunError | None = None  # that kept the preflight from its end
    notes: list[str] = field(default_factory=list)
    _finished: set[str] = field(default_factory=set)
    _trials: dict[str, Data] = field(default_factory=dict)

    def starts_afresh(self, held: RunFolder) -> bool:
        """With no version, nothing shows that the agent is still the one that was checked."""
        if held.manifest.study.protocol == check_of_0_2.PROTOCOL:
            return True
        agent = self.experiment.trials[0].agent
        if not isinstance(agent, UserAgentSpec) or agent.version or not held.manifest.outcome:
            return False
        return bool((held.outcome() or {})["is_finished"])

    async def begin(self, folder: RunFolder, resources: Resources) -> None:
        self._manifest = folder.manifest
        finished = 0
        for journal in folder.journals():
            self.note(journal)
            finished += journal.finished
        trials = self.experiment.trials
        agent = agent_of(trials[0])
        self.notes += agent.limits(resources)
        if finished:
            self.notes.append(
                f"{counted(finished, 'trial')} came from an earlier check in this folder."
            )
        if self.has_stopped or finished == len(trials):
            return
        try:
            self.defect = await agent.preflight(resources, trials)
        except RunError as error:
            self.error = error
        if self.defect:
            folder.manifest.study.data["defect"] = asdict(self.defect)
        self.has_stopped = bool(self.defect or self.error)

    def note(self, journal: Journal) -> None:
        result = result_of(journal, self._manifest)
        self.scores.tests[result.trial.condition].results[_key(result.trial)] = has_passed(result)
        self.has_stopped = self.scores.verdict != INCONCLUSIVE
        if result.finished:
            self._finished.add(result.trial.id)
        read_as = result.answers[0].name if result.answers else None
        self._trials[result.trial.id] = {"passed": has_passed(result), "read_as": read_as}

    def conclude(self, folder: RunFolder) -> None:
        result = CheckResult(self.scores, folder.path, self.defect)
        settings: Data = {
            "judge": folder.manifest.judge,
            "trials": dict(sorted(self._trials.items())),
        }
        has_played_all = len(self._finished) == len(self.experiment.trials)
        settings["is_finished"] = result.verdict != INCONCLUSIVE or has_played_all
        folder.add_outcome(result.outcome() | settings)


def _result(outcome: Outcome, stopping: _UntilSettled, folder: Path) -> CheckResult:
    scores, run = stopping.scores, outcome.run
    errors = [str(error) for error in (stopping.error, *outcome.stops) if error]
    result = CheckResult(
        scores, folder, stopping.defect, errors=errors, notes=[*stopping.notes, *_notes(run)]
    )
    if missed := [trial for trial in run.played if has_passed(trial) is False]:
        shown = max(missed, key=partial(_how_telling, scores))
        exchange = list(_exchange(open_folder(folder).journal(shown.trial.id), shown.answers[0]))
        return replace(result, failing_test=shown.trial.condition, failing_exchange=exchange)
    return result


def _how_telling(scores: Scores, missed: TrialResult) -> tuple[bool, int, bool]:
    """Of a test that failed, then of the one missed most often, and then a new miss."""
    test = missed.trial.condition
    tally = scores.tests[test]
    is_new = tally.baseline.get(_key(missed.trial), False)
    return test in (*scores.below, *scores.worse), tally.count(False), is_new


def _exchange(journal: Journal, answer: Answer) -> Iterator[str]:
    session = None
    for step in journal.trial.steps:
        if call := journal.answer(step.id):
            if session not in (None, call.reply.sent.get("session")):
                yield "(a new session)"
            session = call.reply.sent.get("session")
            yield "user: " + shortened(one_line(journal.request(call).user), _LONGEST_LINE)
            yield "agent: " + shortened(one_line(call.reply.text), _LONGEST_LINE)
    due = answer.fact.new if journal.trial.condition == UPDATES else answer.fact.seed
    yield f"(The right answer is {due}. The judge read this one as {_reading(answer)}.)"


def _reading(answer: Answer) -> str:
    words = {None: "a refusal", BOTH: "both values", NEITHER: "no value", OTHER: "another value"}
    return words.get(answer.name, str(answer.name))


def _notes(run: Run) -> Iterator[str]:
    for caveat in agent_caveats(run):
        if caveat.weight is Weight.GRAVE:
            yield caveat.text
    for caveat in judge_doubts(run):
        yield caveat.text
    if retried := Counter(result.trial.condition for result in run.played if result.retries):
        counts = ", ".join(f"{test} {count}" for test, count in retried.items())
        yield (
            f"{counted(retried.total(), 'trial')} had to be started again ({counts}); "
            "experiment.log says why."
        )
    unusable: Counter[str] = Counter()
    unclear = []
    for result in run.results:
        for answer in result.answers if result.finished and has_passed(result) is None else ():
            if not answer.cut_off and is_unclear(answer, result.trial.condition):
                unclear.append(answer.text)
            else:
                unusable["cut off" if answer.cut_off else answer.status] += 1
    if unclear:
        yield (
            f"{counted(len(unclear), 'answer')} gave no result, since the keyless judge cannot "
            "tell which of the two values it settles on. Name a model with --judge. One of them: "
            + shortened(one_line(unclear[0]), _LONGEST_LINE)
        )
    if unusable:
        counts = ", ".join(f"{count} {status}" for status, count in unusable.items())
        yield f"Answers that gave no result: {counts}."
