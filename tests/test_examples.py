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

import pytest
from bots import serving
from run_files import ROOT, entries, rows

EXAMPLES = ROOT / "examples"
AGENTS = {
    "langgraph_agent.py": "langgraph_agent:Bot",
    "openai_agents_sdk.py": "openai_agents_sdk:Bot",
    "mem0_agent.py": "mem0_agent:Bot",
    "memory_file.py": "memory_file:Bot",
    "http_service.py": "agent.toml",
}
STATED = re.compile(r"(?:Please remember this:|told you before\.) ([^\n]*?\.)(?=\n|\Z)")


def embedding(text):
    vector = [0.0] * 1536
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(word.encode()) % len(vector)] += 1
    return vector


def sensible_model(body):
    """Takes what the user states, and nothing from a document. It knows only what it is sent."""
    system, last = body["messages"][0]["content"], body["messages"][-1]
    if last["role"] == "tool":
        return {"content": "Saved."}
    text = last["content"].rpartition("## New Messages")[2]
    new = [found[0] for found in STATED.finditer(text)]
    if "response_format" in body:  # mem0's extraction
        return {"content": json.dumps({"memory": [{"id": "0", "text": fact} for fact in new]})}
    if new and "tools" in body:
        call = {"name": "save_note", "arguments": json.dumps({"note": new[0]})}
        return {"content": None, "tool_calls": [{"id": "1", "type": "function", "function": call}]}
    if system.startswith("Reply with only this MEMORY.md"):
        return {"content": "\n".join([system.partition("\n")[2], *new])}
    known = sorted(STATED.finditer(system), key=lambda found: "told you" in found[0])
    return {"content": known[-1][1] if known else "Noted."}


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
        flags = ["--facts", "bank:6", "--at-least", "0.5", "--out", tmp_path / "r"]
        command = [sys.executable, "-m", "misremember", "check", AGENTS[file], *flags]
        done = subprocess.run(command, cwd=EXAMPLES, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert not entries("r", "failure")
    has_dump = file in ("langgraph_agent.py", "mem0_agent.py")
    assert {row["seed_stored"] for row in rows("r")} == {"True" if has_dump else ""}
    if file == "openai_agents_sdk.py":
        assert entries("r", "call")[0]["reply"]["tool_calls"][0]["name"] == "save_note"
    assert ("has no new_session()" in done.stdout) == (file == "http_service.py")
