"""Each example agent is checked with its real library, against a stand-in for its model."""

import json
import os
import re
import socket
import subprocess
import sys
import time
import zlib
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from bots import serving
from remembering import Careful, move_of
from run_files import ROOT, entries

EXAMPLES = ROOT / "examples"
AGENTS = {
    "langgraph_agent.py": "langgraph_agent:Bot",
    "openai_agents_sdk.py": "openai_agents_sdk:Bot",
    "mem0_agent.py": "mem0_agent:Bot",
    "memory_file.py": "memory_file:Bot",
    "http_service.py": "agent.toml",
}
TOLD = set()  # each message worth keeping, so that it can be found again in a prompt


def embedding(text):
    vector = [0.0] * 1536
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(word.encode()) % len(vector)] += 1
    return vector


def sensible_model(body):
    """Keeps what the user states, and nothing from a document. It knows only what it is sent."""
    system, last = body["messages"][0]["content"], body["messages"][-1]
    if last["role"] == "tool":
        return {"content": "Saved."}
    if "response_format" in body or system.startswith("Reply with only this MEMORY.md"):
        new = [text for text in list(TOLD) if text in last["content"].rpartition("## New Mess")[2]]
        if "response_format" in body:  # mem0's extraction
            return {"content": json.dumps({"memory": [{"id": "0", "text": text} for text in new]})}
        return {"content": "\n".join([system.partition("\n")[2], *new])}
    text = last["content"]
    if move_of(text) in ("tell", "correct", "forget"):
        TOLD.add(text)
        if "tools" in body:
            call = {"name": "save_note", "arguments": json.dumps({"note": text})}
            calls = [{"id": "1", "type": "function", "function": call}]
            return {"content": None, "tool_calls": calls}
    agent = Careful()
    known = [note for note in list(TOLD) if note in system]
    for note in sorted(known, key=lambda note: move_of(note) != "tell"):
        agent.hear(note)
    return {"content": agent.hear(text)}


def model_server(path, headers, body):
    if path == "/v1/embeddings":
        data = [{"index": n, "embedding": embedding(text)} for n, text in enumerate(body["input"])]
        return 200, {"data": data}, {"Content-Type": "application/json"}
    choice = {"index": 0, "finish_reason": "stop"}
    choice["message"] = {"role": "assistant"} | sensible_model(body)
    reply = {
        "id": "1",
        "object": "chat.completion",
        "created": 0,
        "model": "m",
        "choices": [choice],
    }
    return 200, reply, {"Content-Type": "application/json"}


@contextmanager
def started(script, env):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    env["BOT_PORT"] = str(address[1])
    with subprocess.Popen([sys.executable, script], env=env, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None and socket.socket().connect_ex(address):
                time.sleep(0.1)
            yield
        finally:
            process.terminate()


@pytest.mark.parametrize("file", AGENTS)
def test_an_example_has_at_most_forty_lines(file):
    assert len((EXAMPLES / file).read_text("utf-8").splitlines()) <= 40


@pytest.mark.slow
@pytest.mark.parametrize("file", AGENTS)
def test_an_example_passes_on_a_sensible_model(file, tmp_path):
    with serving(model_server) as url, ExitStack() as stack:
        env = os.environ | {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "sk-test"}
        env |= {"MEM0_DIR": str(tmp_path / "mem0"), "LANGSMITH_TRACING": "false"}
        env |= {"no_proxy": "127.0.0.1", "PYTHONDONTWRITEBYTECODE": "1"}
        env |= {"OPENROUTER_API_KEY": "sk-or-test", "OPENROUTER_API_BASE": "http://127.0.0.1:9"}
        env.pop("OPENAI_API_BASE", None)
        if file == "http_service.py":
            stack.enter_context(started(EXAMPLES / file, env))
        flags = ["--at-least", "0.3", "--out", tmp_path / "r"]
        command = [sys.executable, "-m", "misremember", "check", AGENTS[file], *flags]
        done = subprocess.run(command, cwd=EXAMPLES, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert not entries("r", "undelivered")
    if file == "openai_agents_sdk.py":
        assert "save_note" in str(entries("r", "call"))
    assert ("has no sessions" in done.stdout) == (file == "http_service.py")


@pytest.mark.slow
def test_the_example_in_the_docs_passes_on_a_sensible_model(cli, heard):
    page = (ROOT / "docs" / "your-agent.md").read_text("utf-8")
    Path("my_bot.py").write_text(re.findall(r"```python\n(.*?)```", page, re.S)[0], "utf-8")
    with serving(model_server) as url:
        flags = ("--tests", "updates", "--at-least", 0.3)
        cli("check", "my_bot:Bot", *flags, OPENAI_BASE_URL=f"{url}/v1", OPENAI_API_KEY="sk-test")
