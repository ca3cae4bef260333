"""The user's agent as a command, which is run with no shell, and with a new home for each user."""

import asyncio
import os
import shlex
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from itertools import pairwise
from pathlib import Path
from typing import Any

from misremember.agents.base import Resources
from misremember.agents.user.base import Connection, Target, User
from misremember.agents.user.bodies import TOO_LARGE, Body
from misremember.agents.user.exchanges import ScriptConnection, ScriptUser
from misremember.agents.user.placeholders import (
    HOME,
    MESSAGES,
    PROMPT,
    Values,
    filled_text,
    is_waiting,
    placeholders_in,
    written_out,
)
from misremember.agents.user.processes import run_program
from misremember.agents.user.script import (
    MESSAGE,
    PLANT,
    SCRIPT_KEYS,
    SIDE_OCCASIONS,
    Exchange,
    Script,
    read_script,
)
from misremember.agents.user.streams import body_of
from misremember.core.digest import Data, digest
from misremember.core.errors import InputError, ModelDownError
from misremember.core.secrets import HIDDEN, hide_field, hide_url, is_secret_name, quoted
from misremember.core.trial import UserAgentSpec

KEYS = ("command", "env", "home", "cwd", *SCRIPT_KEYS)

_EXAMPLE = '["my-assistant", "--message", "{{prompt}}"]'


@dataclass(frozen=True)
class CommandLine:
    words: list[str] = field(repr=False)
    env: dict[str, str] = field(repr=False)
    cwd: str = ""
    reads_input: bool = False  # the text is in no argument, so it goes to its standard input

    @property
    def placeholders(self) -> set[str]:
        found = placeholders_in([self.words, self.env, self.cwd])
        return found | {PROMPT} if self.reads_input else found

    @property
    def cannot_wait(self) -> set[str]:
        """Only a whole option can be left out, as in --resume={{sessionId}}."""
        not_options = [word for word in self.words if not word.startswith("-")]
        return placeholders_in([self.cwd, *not_options])

    def filled(self, values: Values) -> "CommandLine":
        words = []
        for word in self.words:
            if is_waiting(word, values):
                continue
            text = filled_text(word, values)
            # With a space before it, no parser takes a message for an option or a file of options.
            is_message = PROMPT in placeholders_in(word) and not word.startswith(("-", "@"))
            if is_message and text.startswith(("-", "@")):
                text = f" {text}"
            words.append(text)
        env = {}
        for name, text in self.env.items():
            if not is_waiting(text, values):
                env[name] = filled_text(text, values)
        return CommandLine(words, env, filled_text(self.cwd, values), self.reads_input)


@dataclass(frozen=True)
class Command(Target):
    script: Script[CommandLine]
    beside: Path
    starting_home: Path | None

    def code(self, version: str) -> str:
        message = self.script.message
        seen = [_without_secrets(message.request), message.reply, message.tool_calls]
        return digest([*seen, *self.script.identity(_without_secrets)])

    def connect(self, spec: UserAgentSpec, resources: Resources) -> Connection:
        return _CommandConnection(spec, resources, self)


def _without_secrets(line: CommandLine) -> list[object]:
    return [line.words, {name: text for name, text in line.env.items() if not is_secret_name(name)}]


def read(table: Data, beside: Path) -> Target:
    beside, tables = beside.absolute(), dict(table)
    for occasion in SIDE_OCCASIONS:
        if occasion in table:
            tables[occasion] = _as_tables(table[occasion])
    script = read_script(tables, ["command", "env"], partial(_read_line, table), [HOME])
    if (given := table.get("home")) is None:
        return Command(script, beside, None)
    if not isinstance(given, str):
        raise InputError("home: expected the path of a folder, in quotes")
    if HOME not in script.placeholders:
        raise InputError("home: nothing holds {{home}}, so the command would not find its copy")
    home = beside / Path(given.strip().replace("\\", "/")).expanduser()
    if not home.is_dir():
        raise InputError(f"home: {home} is not a folder")
    return Command(script, beside, home)


def _as_tables(given: Any) -> list[Any]:
    """An occasion may be one command or a list of them, each bare or in a table.

    So `dump = ["cat", "notes"]` becomes `[{"command": ["cat", "notes"]}]`.
    """
    if isinstance(given, dict):
        if "command" not in given:
            return [dict(given)]
        return [given | table for table in _as_tables(given["command"])]
    is_several = (
        isinstance(given, list) and given and all(isinstance(one, list | dict) for one in given)
    )
    if not is_several:
        return [{"command": given}]
    tables = []
    for one in given:
        tables += _as_tables(one)
    return tables


def _are_words(values: Iterable[object]) -> bool:
    """A whole number may stand without quotes. True and false may not."""
    return all(type(value) in (str, int) for value in values)


def _read_line(whole: Data, table: Data, occasion: str) -> CommandLine:
    """`table` is one command of the file `whole`, whose `env` and `cwd` apply to all."""
    words = table.get("command")
    if not (isinstance(words, list) and words and _are_words(words)):
        raise InputError(f"command: expected a list of words, such as {_EXAMPLE}")
    env: dict[str, str] = {}
    for variables in (whole.get("env", {}), table.get("env", {})):
        if not (isinstance(variables, dict) and _are_words(variables.values())):
            raise InputError("env: expected a table of names, each with text in quotes")
        env |= {name: str(value) for name, value in variables.items()}
    if not isinstance(cwd := whole.get("cwd", ""), str):
        raise InputError("cwd: expected the path of a folder, in quotes")
    if {PROMPT, MESSAGES} & placeholders_in([words[0], cwd]):
        raise InputError("command: a message cannot stand in the program's name or in cwd")
    holds_text = {PROMPT, MESSAGES} & placeholders_in([words, env])
    reads_input = occasion in (MESSAGE, PLANT) and not holds_text
    return CommandLine(list(map(str, words)), env, cwd, reads_input)


class _CommandConnection(ScriptConnection[CommandLine]):
    def __init__(self, spec: UserAgentSpec, resources: Resources, command: Command) -> None:
        super().__init__(spec, resources, command.script)
        self._command = command
        self.read_variables(self.script.placeholders)
        for exchange in self.script.on():
            self._hide_secrets(exchange.request)
            self._require_program(exchange)
        homes = tempfile.TemporaryDirectory(prefix="misremember-", ignore_cleanup_errors=True)
        self._homes = Path(resources.cleanup.enter_context(homes))

    def _hide_secrets(self, line: CommandLine) -> None:
        for before, word in pairwise(line.words):  # as in --token=X or --token X
            option, _, value = word.rpartition("=")
            if option.startswith("-") or before.startswith("-"):
                for _, text in written_out(value):
                    hide_field(option or before, text)
        for name, text in written_out(line.env):
            hide_field(name, text)
        hide_url(" ".join([*line.words, *line.env.values()]))

    def _require_program(self, exchange: Exchange[CommandLine]) -> None:
        if HOME in placeholders_in(exchange.request.words[0]):  # no home is there yet
            return
        line = exchange.request.filled(self.for_anyone(with_secrets=True))
        if not shutil.which(self._program(line), path=line.env.get("PATH")):
            cause = f"the program {exchange.request.words[0]} is not found, or may not be run"
            raise InputError(f"{self.spec.name}: {exchange.about(cause)}")

    def _program(self, line: CommandLine) -> str:
        program = line.words[0]
        return str(self._command.beside / program) if "/" in program else program

    def whereabouts(self) -> str:
        """With the contents of each file that the command names, and of the starting home."""
        line = self.script.message.request.filled(self.for_anyone(with_secrets=False))
        files = [self._command.beside / word for word in line.words]
        if home := self._command.starting_home:
            files += sorted(home.rglob("*"))
        contents = [sha256(file.read_bytes()).hexdigest() for file in files if os.path.isfile(file)]
        return digest([_without_secrets(line), contents])

    async def new_user(self) -> User:
        try:
            home = Path(tempfile.mkdtemp(dir=self._homes))
            if start := self._command.starting_home:  # links are followed, or users would share
                await asyncio.to_thread(shutil.copytree, start, home, dirs_exist_ok=True)
        except OSError as error:
            raise ModelDownError(f"{self.spec.name}: no home can be made: {error}") from None
        return _CommandUser(self, home)

    async def send(self, exchange: Exchange[CommandLine], values: Values) -> Body:
        line, trace = exchange.request.filled(values), self.resources.trace
        given = values[PROMPT] if line.reads_input else ""
        if trace:
            trace(_shown(exchange.request.filled({**values, **self.unfilled_variables()}), given))
        words, cwd = [self._program(line), *line.words[1:]], self._command.beside / line.cwd
        env = {**self.resources.env, "PWD": str(cwd), **line.env}
        try:
            ended = await run_program(words, given, cwd, env, self.resources.transport.timeout)
        except (OSError, ValueError) as error:
            cause = f"the command cannot be started: {quoted(error)}"
            raise self.failure(exchange.about(cause)) from None
        if ended.timed_out:
            raise self.timed_out(exchange.about("the command"), ended.stderr)
        if ended.printed_too_much:
            raise self.failure(TOO_LARGE)
        if trace:
            self.hide_secrets_in(ended.stdout, exchange)
            lines = [f"<- exit code {ended.status}", ended.stdout, ended.stderr]
            trace("\n".join(filter(None, lines)))
        if ended.status:
            complaint = ended.stderr or ended.stdout
            last_line = quoted(complaint.rpartition("\n")[2]) or "it printed nothing"
            cause = exchange.about(f"the command exited with {ended.status}: {last_line}")
            raise self.failure(cause, details=complaint)
        return self._body(exchange, ended.stdout)

    def _body(self, exchange: Exchange[CommandLine], printed: str) -> Body:
        """What it prints is the reply, and is read as JSON only if the file has a path into it."""
        if exchange.reply == ("$",) and not (exchange.save or exchange.tool_calls):
            return Body(printed)
        try:
            return body_of(printed)
        except ValueError as problem:
            raise self.failure(exchange.about(str(problem))) from None


class _CommandUser(ScriptUser):
    def __init__(self, connection: _CommandConnection, home: Path) -> None:
        super().__init__(connection)
        self._home = home

    def _values(self) -> Data:
        return super()._values() | {HOME: str(self._home)}

    async def close(self) -> None:
        await super().close()
        shutil.rmtree(self._home, ignore_errors=True)


def _shown(line: CommandLine, given: str) -> str:
    variables = []
    for name, text in line.env.items():
        variables.append(f"{name}={HIDDEN if is_secret_name(name) else shlex.quote(text)}")
    shown = " ".join(["->", *variables, shlex.join(line.words)])
    return f"{shown}\nstandard input: {given}" if given else shown
