"""The commands for the user's own agent: check, hunt, probe, and facts."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from pathlib import Path

from misremember.checking.engine import Options
from misremember.checking.fact_writer import write_facts
from misremember.checking.junit import junit, make_room_for_junit
from misremember.checking.plan import CheckOptions
from misremember.checking.probing import probe
from misremember.checking.result import CheckResult
from misremember.checking.run import new_folder, run_check, run_hunt
from misremember.cli.terminal import prints_to_stderr, show, tell, termination_as_interrupt, watcher
from misremember.core.digest import Data
from misremember.core.errors import InputError, RunError
from misremember.core.files import write_text
from misremember.core.secrets import quoted
from misremember.core.watcher import Watcher
from misremember.runner.session import finish
from misremember.study.variables import Variables

_EXIT_CODES = {"pass": 0, "nothing found": 0, "fail": 1, "inconclusive": 3, "error": 4}


def check_command(arguments: Namespace) -> int:
    options = CheckOptions(**_flags(arguments, CheckOptions))
    return _run(partial(run_check, arguments.agent, options), arguments)


def hunt_command(arguments: Namespace) -> int:
    options = Options(**_flags(arguments, Options))
    return _run(partial(run_hunt, arguments.agent, options), arguments)


def _flags(arguments: Namespace, options: type[Options]) -> Data:
    return {one.name: getattr(arguments, one.name) for one in fields(options)}


def _run(run: Callable[[Path, Watcher], CheckResult], arguments: Namespace) -> int:
    """Exit 1 says that the agent failed, so nothing else may end with it."""
    folder = Path(arguments.out) if arguments.out else new_folder(Path("output"), arguments.command)
    try:
        if arguments.junit:
            make_room_for_junit(arguments.junit)
        with prints_to_stderr(), termination_as_interrupt():
            result = run(folder, watcher())
    except InputError:
        raise
    except KeyboardInterrupt:
        if getattr(arguments, "conversation", None):  # the agent may be mended by the next run
            tell(f"interrupted; the replies so far are in {folder}")
        else:
            tell(f"interrupted; the same command with --out {folder} resumes it")
        return _EXIT_CODES["inconclusive"]
    except Exception as error:
        cause = error if isinstance(error, RunError) else quoted(repr(error))
        tell(f"error: the {arguments.command} could not be run: {cause}")
        return _EXIT_CODES["error"]
    _hand_over(result, arguments)
    return _EXIT_CODES[result.verdict]


def _hand_over(result: CheckResult, arguments: Namespace) -> None:
    """An output that cannot be written does not change the verdict."""
    if arguments.junit:
        try:
            write_text(arguments.junit, junit(result))
        except RunError as error:
            tell(f"error: {error}")
    try:
        show(json.dumps(result.to_data(), indent=1) if arguments.json else str(result))
    except OSError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    tell(f"files are in {result.folder}; `misremember report` makes a page of them")


def probe_agent(agent: str) -> int:
    try:
        finish(probe(agent, Variables(os.environ, tell), show))
    except RunError as error:
        tell(f"error: {error}")
        return _EXIT_CODES["error"]
    return 0


def facts_command(arguments: Namespace) -> int:
    variables, path = Variables(os.environ, tell), arguments.out
    finish(write_facts(arguments.subject, arguments.count, path, arguments.model, variables))
    show(f"wrote {path}; read it, and then run: misremember check AGENT --facts {path}")
    return 0
