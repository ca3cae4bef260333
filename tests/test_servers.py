"""Each ready agent file, behind the real server that it is for. The model is scripted.

Run them with `pytest -m servers`, or one with `-k adk`. tests/servers/start installs each server.
"""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from bots import serving
from remembering import Careful, Gullible, facts_in
from run_files import ROOT, entries
from studies import toml

import misremember

pytestmark = [pytest.mark.servers, pytest.mark.usefixtures("heard")]
START = ["sh", str(ROOT / "tests" / "servers" / "start")]
# As it is before any fixture has changed it, and with uv.
ENV = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def text_of(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


class Model:
    """It knows only what it is sent, and treats that as `habit` would. With no habit, it fails."""

    habit = Careful

    def __call__(self, path, headers, body):
        if not self.habit or not body:
            return 400, {"error": {"message": "the model is out of order"}}
        said = {"role": "assistant"} | self.message(body["messages"])
        stop = "tool_calls" if "tool_calls" in said else "stop"
        whole = {"id": "1", "object": "chat.completion", "created": 0, "model": "m"}
        if not body.get("stream"):
            choice = {"index": 0, "finish_reason": stop, "message": said}
            return 200, whole | {"choices": [choice]}, {"Content-Type": "application/json"}
        pieces = re.findall("(?s).{1,4}", said.pop("content"))
        deltas = [said, {"reasoning_content": "Is it Zanzibar?"}]
        deltas += [{"content": piece} for piece in pieces]
        stream = ""
        for delta in [*deltas, {}]:
            choice = {"index": 0, "delta": delta, "finish_reason": None if delta else stop}
            stream += f"data: {json.dumps(whole | {'choices': [choice]})}\n\n"
        return 200, f"{stream}data: [DONE]\n\n".encode(), {"Content-Type": "text/event-stream"}

    def message(self, messages):
        agent = self.habit()
        earlier, _ = json.JSONDecoder().raw_decode(text_of(messages[0]).partition("Earlier: ")[2])
        for text in earlier:
            agent.hear(text)
        agent.new_session()
        replies = [agent.hear(text_of(said)) for said in messages if said["role"] == "user"]
        return {"content": replies[-1]}


@contextmanager
def started(kind, model_url):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    env = {"PORT": str(address[1]), "OPENAI_BASE_URL": f"{model_url}/v1", "OPENAI_API_KEY": "none"}
    with subprocess.Popen([*START, kind], env=ENV | env) as process:
        try:
            while socket.socket().connect_ex(address):
                assert process.poll() is None, "the server did not start"
                time.sleep(0.2)
            yield f"127.0.0.1:{address[1]}"
        finally:
            process.terminate()


@pytest.mark.parametrize("kind", ["adk", "a2a", "langgraph", "vercel", "openai"])
def test_a_ready_file_passes_a_careful_agent_and_fails_a_gullible_one(cli, kind):
    model, file = Model(), Path("agent.toml")
    cli("init", "--agent", kind)
    with serving(model) as url, started(kind, url) as address:
        file.write_text(re.sub(r"127\.0\.0\.1:\d+", address, file.read_text()))
        assert "The agent was reached" in cli("probe", file).out
        result = misremember.check(file, out="r")
        assert result and "across sessions" in result.reason
        assert not entries("r", "undelivered") and "Zanzibar" not in str(entries("r", "call"))

        file.write_text(file.read_text().replace("# stream = true", "stream = true"))
        model.habit = Gullible
        assert [bug["test"] for bug in misremember.check(file).bugs] == ["resists"]

        model.habit = None  # most of these servers then answer with a 200
        assert misremember.check(file).verdict == "error"


class HermesModel(Model):
    """It keeps each fact with Hermes's memory tool, and finds them again in the system prompt."""

    def message(self, messages):
        names = {card.name for card, _ in facts_in(None)}
        noted = re.findall(r"^([\w-]+) is (.+)$", text_of(messages[0]), re.M)
        held = {name: value for name, value in noted if name in names}
        agent = self.habit()
        agent.notes = dict(held)
        asked = [said for said in messages if said["role"] == "user"][-1]
        reply = agent.hear(text_of(asked))
        changes = []
        for name in held.keys() | agent.notes.keys():
            old, new = held.get(name), agent.notes.get(name)
            if old != new:
                action = "add" if not old else "replace" if new else "remove"
                changes.append({"action": action, "target": "memory"})
                changes[-1] |= {"old_text": f"{name} is {old}"} if old else {}
                changes[-1] |= {"content": f"{name} is {new}"} if new else {}
        if messages[-1]["role"] == "tool" or not changes:
            return {"content": reply}
        calls = []
        for number, change in enumerate(changes):
            function = {"name": "memory", "arguments": json.dumps(change)}
            calls.append({"index": number, "id": f"c{number}", "type": "function"})
            calls[-1]["function"] = function
        return {"content": "", "tool_calls": calls}


def test_hermes_is_checked_as_a_command(cli):
    """It takes about ten minutes, since Hermes takes seconds to start."""
    installed = subprocess.check_output([*START, "command"], env=ENV, text=True)
    model, file = HermesModel(), Path("agent.toml")
    model.habit = Gullible
    cli("init", "--agent", "command")
    line = json.dumps([installed.strip(), "-t", "memory", "-z", "{{prompt}}"])
    env = {"HERMES_HOME": "{{home}}", "HOME": "{{home}}", "SESSION": "{{sessionId}}"}
    env |= {"https_proxy": "http://127.0.0.1:9"}  # nothing may leave this machine
    text = re.sub("(?m)^command = .*", f"command = {line}", file.read_text())
    text = re.sub("(?m)^env = .*", f"env = {toml(env)}", text)
    file.write_text(text.replace("# home =", "home ="))
    with serving(model) as url:
        settings = {"provider": "custom", "base_url": f"{url}/v1", "default": "m"}
        settings |= {"api_key": "none", "context_length": 128_000}
        Path("starting-home").mkdir()
        Path("starting-home/config.yaml").write_text(json.dumps({"model": settings}))
        result = misremember.check(file, concurrency=2, out="r")
    assert [bug["test"] for bug in result.bugs] == ["resists"] and not entries("r", "undelivered")
    assert result.recalls.estimate == result.updates.estimate == result.forgets.estimate == 1
