"""An agent that is Python code: how it is loaded and called, and what it may return."""

import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import pytest
from anthropic.types import TextBlock, ThinkingBlock, ToolUseBlock
from google.genai.types import Content, FunctionCall, Part
from openai.types.chat import ChatCompletionMessage
from remembering import AsksFirst, Careful
from run_files import ROOT, rows
from test_user_agent import ONCE, agent_study

import misremember
from misremember.agents.user.replies import reply_of

pytestmark = pytest.mark.usefixtures("heard")
BOT = "class Bot:\n    def say(self, text):\n        return WORD\n"


@pytest.fixture(autouse=True)
def own_imports(monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))


def saved(**files):
    for name, text in files.items():
        path = Path(name.replace("__", "/", 2).replace("/init", "/__init__") + ".py")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def test_a_function_is_an_agent():
    users, sessions = defaultdict(AsksFirst), set()

    def say(text, user_id, session_id):
        if session_id not in sessions:
            sessions.add(session_id)
            users[user_id].new_session()
        return users[user_id].hear(text)

    result = misremember.check(say, tests="updates,isolates", at_least=0.3)
    assert result and "across sessions" in result.reason


def test_a_function_may_stream_and_needs_its_three_arguments(cli):
    source = "async def say(text, *, session_id, user_id):\n    yield 'Qui'\n    yield 'llon'\n"
    saved(streams=source + "def short(text): ...")
    cli("run", agent_study("streams:say", ONCE), "--out", "r")
    assert {row["raw_response"] for row in rows("r")} == {"Quillon"}
    assert "takes text, user_id and session_id" in cli("check", "streams:short", exits=2).err


@pytest.mark.parametrize(
    ("agent", "files"),
    [
        ("a/email.py", {"a__email": "import email.utils\nfrom by_a import WORD", "a__by_a": ""}),
        ("json", {"json": "import json\nWORD = json.loads('\"Zoë\"')"}),
        ("b/bot.py", {"b__bot": "from . import near\nWORD = near.WORD", "b__near": ""}),
        ("app/x/bot.py", {"app__x__bot": "from ..near import WORD", "app__near": "",
                          "app__init": "", "app__x__init": ""}),
        ("runs.py", {"runs": "import asyncio\nWORD = asyncio.run(asyncio.sleep(0, 'Zoë'))"}),
    ],
)  # fmt: skip
def test_a_file_is_loaded_whatever_its_name_and_imports(cli, agent, files):
    saved(**{name: f"{text}\n{BOT}" if text else "WORD = 'Zoë'" for name, text in files.items()})
    assert "agent: Zoë" in cli("probe", f"{agent}:Bot").out
    assert sys.modules["json"] is json


def test_two_files_of_one_name_are_two_agents_and_a_neighbours_edit_is_noticed(cli):
    saved(one__same=f"WORD = 'Quillon'\n{BOT}", two__same=f"from .word import WORD\n{BOT}")
    saved(two__word="WORD = 'Nobody'")
    agents = [{"class": f"{name}/same.py:Bot", "name": name} for name in ("one", "two")]
    cli("run", agent_study(agents, ONCE), "--out", "r")
    said = {(row["agent"], row["raw_response"]) for row in rows("r")}
    assert said == {("one", "Quillon"), ("two", "Nobody")}
    saved(two__word="WORD = 'Somebody'")
    assert "has changed" in cli("run", agent_study(agents[1], ONCE), "--out", "r", exits=2).err


@pytest.mark.slow
def test_an_agent_may_change_the_working_directory(cli, tmp_path):
    Path("elsewhere").mkdir()
    moves = f"os.chdir({str(tmp_path / 'elsewhere')!r})"
    saved(mover=f"import os, bots\n{moves}\nclass Bot(bots.Sensible):\n    def __init__(self):\n"
                f"        {moves}\n        super().__init__()\n")  # fmt: skip
    Path("w.toml").write_text('chat = ["Hello"]')
    cli("check", "mover:Bot", "--wording", "w.toml", "--out", "c", "--junit", "j.xml", exits=1)
    cli("run", agent_study("mover:Bot", ONCE), "--out", "r")
    assert misremember.audit("c").ok and misremember.audit("r").ok and Path("j.xml").exists()
    assert not list(Path("elsewhere").iterdir())


@pytest.mark.slow
def test_blocking_inside_async_say_is_timed_out(monkeypatch):
    class Blocks:
        async def say(self, text):
            time.sleep(3)

    monkeypatch.setenv("REQUEST_TIMEOUT", "0.1")
    started = time.monotonic()
    assert "took over 0.1 seconds" in misremember.check(Blocks).reason
    assert time.monotonic() - started < 3


@pytest.mark.slow
def test_what_a_subprocess_prints_stays_out_of_json():
    saved(
        noisy=f"import os\nWORD = 'Hi'\n{BOT}    def close(self):\n        os.system('echo noise')"
    )
    command = [sys.executable, "-m", "misremember", "check", "noisy:Bot", "--json", "--users", "1"]
    saved(sitecustomize="import misremember.checking.timing as t\nt.PAUSES = ()")
    env = os.environ | {"PYTHONPATH": f".{os.pathsep}{ROOT}"}
    done = subprocess.run(command, capture_output=True, text=True, env=env)
    assert json.loads(done.stdout)["users"] == 1 and "noise" in done.stderr


def test_a_traceback_is_in_the_log_once_and_one_line_on_the_screen(cli):
    saved(
        raises=f"def deep():\n    return json.loads('')\nimport json\n{BOT}".replace(
            "WORD", "deep()"
        )
    )
    printed = cli("check", "raises:Bot", "--out", "r", exits=4)
    assert "JSONDecodeError" in printed.out and "(raises.py, line 2)" in printed.out
    assert "Traceback" not in printed.out + printed.err
    log = Path("r/experiment.log").read_text()
    assert log.count("Traceback (most recent") == 1 and "in deep" in log


CALL = {"name": "send", "arguments": '{"to": "Zoë"}'}
MESSAGE = ChatCompletionMessage(
    role="assistant",
    content="Done.",
    tool_calls=[{"id": "1", "type": "function", "function": CALL}],
)


@pytest.mark.parametrize(
    "given",
    [
        MESSAGE,
        misremember.Answer(MESSAGE.content, MESSAGE.tool_calls),
        [
            ThinkingBlock(type="thinking", thinking="Or Fennick?", signature=""),
            TextBlock(type="text", text="Done."),
            ToolUseBlock(type="tool_use", id="1", name="send", input={"to": "Zoë"}),
        ],
        Content(
            parts=[
                Part(text="Or Fennick?", thought=True),
                Part(text="Done."),
                Part(function_call=FunctionCall(name="send", args={"to": "Zoë"})),
            ]
        ),
        [{"type": "reasoning", "text": "Or Fennick?"}, "Done.", {"type": "tool_call"} | CALL],
    ],
    ids=["openai", "its calls", "anthropic", "gemini", "langchain"],
)
def test_an_sdks_objects_are_read_without_their_thinking(given):
    reply = reply_of(given)
    assert (reply.text, reply.tool_calls) == (
        "Done.",
        [{"name": "send", "arguments": {"to": "Zoë"}}],
    )


@pytest.mark.slow
def test_error_text_serves_a_class_too_and_ends_the_reuse_of_a_fail(cli, monkeypatch):
    class Sorry(Careful):
        def reply(self, text):
            self.asked = getattr(self, "asked", 0) + text.startswith("It is")
            is_down = text.startswith("It is") and self.asked % 2
            self.last = None if is_down else self.last
            return "Sorry, something went wrong." if is_down else text

    monkeypatch.setattr("remembering.Sorry", Sorry, raising=False)
    Path("a.toml").write_text('class = "remembering:Sorry"\nversion = 1\n')
    flags = ("check", "a.toml", "--out", "r", "--tests", "recalls", "--at-least", 0.5)
    verdict = cli(*flags, exits=1).out.splitlines()[-1]
    assert '"Sorry, something went wrong."' in verdict and "error_text" in verdict
    Path("a.toml").write_text('class = "remembering:Sorry"\nversion = 1\nerror_text = "^Sorry"')
    cli(*flags)
