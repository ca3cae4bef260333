"""The entry points of `check` and `hunt`, for Python and for the command line."""

import secrets
import tempfile
from collections.abc import Callable
from dataclasses import asdict, fields
from datetime import UTC, datetime
from pathlib import Path

from misremember.agents.user.base import Connection
from misremember.checking.bugs.file import files_at
from misremember.checking.check import Check
from misremember.checking.engine import Job, Options, run_job
from misremember.checking.hunting.hunt import Hunt
from misremember.checking.plan import AT_LEAST, CheckOptions, PathLike, inputs_of, plan_of
from misremember.checking.regression import Regression
from misremember.checking.result import CheckResult
from misremember.checking.tests import Names
from misremember.core.errors import InputError
from misremember.core.watcher import Warnings, Watcher

Agent = Callable[..., object] | PathLike
_NOT_WITH_CONVERSATION = ("at_least", "baseline", "tests", "skip", "users", "seed")  # options


def check(
    agent: Agent,
    *,
    facts: PathLike | None = None,
    at_least: float = AT_LEAST,
    judge: str | None = None,
    baseline: PathLike | None = None,
    out: PathLike | None = None,
    tests: Names = None,
    skip: Names = None,
    wording: PathLike | None = None,
    users: int | None = None,
    concurrency: int | None = None,
    max_messages: int | None = None,
    seed: int | None = None,
    conversation: PathLike | None = None,
) -> CheckResult:
    """Check an agent as `misremember check` does. In a test: `assert misremember.check(Bot)`.

    `agent` is a class, a function, "module:name", an agent file or "provider/model". The result is
    true only for a pass; any other is also printed, so that a failed test shows why. Without `out`,
    the replies are kept in a new temporary folder.
    """
    common = Options(facts, wording, judge, concurrency, max_messages, seed)
    options = CheckOptions(
        **asdict(common),
        at_least=at_least,
        baseline=baseline,
        tests=tests,
        skip=skip,
        users=users,
        conversation=conversation,
    )
    folder = Path(out) if out else new_folder(Path(tempfile.gettempdir()), "check")
    return _printed_if_false(run_check(agent, options, folder, Warnings()))


def hunt(
    agent: Agent,
    *,
    facts: PathLike | None = None,
    wording: PathLike | None = None,
    judge: str | None = None,
    concurrency: int | None = None,
    max_messages: int | None = None,
    seed: int | None = None,
    out: PathLike | None = None,
) -> CheckResult:
    """Look for bugs as `misremember hunt` does. The result is true only if nothing was found."""
    options = Options(facts, wording, judge, concurrency, max_messages, seed)
    folder = Path(out) if out else new_folder(Path(tempfile.gettempdir()), "hunt")
    return _printed_if_false(run_hunt(agent, options, folder, Warnings()))


def _printed_if_false(result: CheckResult) -> CheckResult:
    if not result:
        print(result)
    return result


def new_folder(home: Path, command: str) -> Path:
    return home / f"{command}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def run_check(agent: object, options: CheckOptions, folder: Path, watcher: Watcher) -> CheckResult:
    if options.conversation is not None:
        return _run_files(agent, Path(options.conversation), options, folder, watcher)
    baseline = Path(options.baseline).resolve() if options.baseline else None
    if baseline and folder.resolve() in (baseline, baseline.parent):
        raise InputError("--baseline and --out must be different folders")
    inputs = inputs_of(options)

    def make_job(connection: Connection, judge: str) -> Job:
        return Check(plan_of(options, inputs, connection, judge))

    return run_job(agent, make_job, options, folder, watcher)


def _run_files(
    agent: object, path: Path, options: CheckOptions, folder: Path, watcher: Watcher
) -> CheckResult:
    for option in fields(CheckOptions):
        name = option.name
        if name in _NOT_WITH_CONVERSATION and getattr(options, name) != option.default:
            raise InputError(f"--{name.replace('_', '-')} does not go with --conversation")
    if options.conversation == "":  # as from a shell variable that is not set
        raise InputError("--conversation: expected a file or a folder")
    if path.resolve().is_relative_to(folder.resolve()):
        raise InputError("--conversation must not be inside --out, whose files would be moved")
    inputs, files = inputs_of(options), files_at(path)

    def make_job(connection: Connection, judge: str) -> Job:
        return Regression(files, inputs, options.max_messages, connection)

    return run_job(agent, make_job, options, folder, watcher)


def run_hunt(agent: object, options: Options, folder: Path, watcher: Watcher) -> CheckResult:
    inputs = inputs_of(CheckOptions(**asdict(options)))

    def make_job(connection: Connection, judge: str) -> Job:
        return Hunt(options, inputs, connection)

    return run_job(agent, make_job, options, folder, watcher)
