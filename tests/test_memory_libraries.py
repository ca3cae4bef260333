"""Real mem0, real LangGraph and real MiniLM vectors. The agent is a mock or a loopback server."""

import asyncio
import json
import os
import runpy
import shutil
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from loopback import agent_text, server_fixture  # noqa: F401
from loopback_protocols import error
from run_files import ROOT, entries, rows
from studies import journals, sent, study

import misremember
from misremember.agents.memory import embeddings, open_memory
from misremember.agents.memory.base import MemoryServices
from misremember.agents.memory.embeddings import DEFAULT_EMBEDDINGS, open_embedder
from misremember.core.errors import RunError
from misremember.core.steps import Record
from misremember.models.base import Reply
from misremember.models.mock import MockModel
from misremember.study.factors import memory_levels

pytestmark = pytest.mark.slow

EXTRACTING = {"system": "mem0", "extract": True}
LIBRARIES = ["retrieval", "langgraph", "mem0", EXTRACTING]
EVERY = [
    "full",
    {"system": "window", "n": 3},
    {"system": "summary", "keep": 2, "every": 2},
    *LIBRARIES,
    "keyword_memory:KeywordMemory",
]
ONCE = {"replicates": 1}
KEY = "sk-embeddings-0123456789abcdef"
# Runs the command on another day, and refuses every socket that Python opens to an address.
ANOTHER_DAY = """
import datetime, sys
from misremember.cli import main
from misremember.agents.memory import mem0_store

class Later(datetime.datetime):
    @classmethod
    def now(cls, tz=None): return cls(2031, 5, 6, tzinfo=tz)

def imported(usual=mem0_store._import_mem0):
    usual()
    for name in ("mem0.configs.prompts", "mem0.memory.storage"):
        sys.modules[name].datetime = Later

def offline(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print("network:", arguments, file=sys.stderr)
        raise OSError("no network")

mem0_store._import_mem0 = imported
sys.addaudithook(offline)
sys.exit(main([*sys.argv[1:], "--no-report"]))
"""


@pytest.fixture(autouse=True)
def users_module(isolated, monkeypatch):
    shutil.copy(ROOT / "examples" / "keyword_memory.py", ".")
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("keyword_memory", None)


@pytest.fixture(scope="module")
def minilm():
    return open_embedder(DEFAULT_EMBEDDINGS, None, None, {})


def embed(embedder, *texts):
    return np.array(asyncio.run(embedder.embed(texts)))


def maker(level):
    return open_memory(memory_levels(level)[0], os.environ)


def fact(number, text):
    return Record(number, number, "fact", text, "the user")


def python(code, *arguments, **variables):
    env = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=200)


class Scripted:
    def __init__(self, *replies):
        self.replies = list(replies)

    async def complete(self, request):
        return self.replies.pop(0)


def filled(level, model, texts, *queries):
    """The dump, then what each query recalls."""

    async def play():
        memory = maker(level)(MemoryServices(model, Path("store")))
        try:
            for number, text in enumerate(texts):
                await memory.write(fact(number, text))
            return [list(await memory.dump())] + [list(await memory.recall(q)) for q in queries]
        finally:
            await memory.close()

    return asyncio.run(play())


def test_vectors_are_the_full_models_and_do_not_depend_on_the_batch(minilm):
    texts = ["The cat sleeps on the sofa.", "A kitten naps on the couch.", "Tax is due in May." * 9]
    together = embed(minilm, *texts)
    alone = open_embedder(DEFAULT_EMBEDDINGS, None, None, {})
    assert together.tolist() == [embed(alone, text)[0].tolist() for text in texts]
    assert together.shape == (3, 384)
    assert np.linalg.norm(together, axis=1) == pytest.approx(1)
    assert together[0] @ together[1] > 0.5 > 0.2 > together[0] @ together[2]


@pytest.mark.parametrize("words", [200, 1200])
def test_the_end_of_a_long_text_counts(minilm, words):
    start = "rain " * words
    boat, tax, asked = embed(minilm, start + "boat sail " * 40, start + "tax law " * 40, "sailing")
    assert boat @ asked > tax @ asked + 0.005


def test_the_cache_is_bounded(monkeypatch):
    computed = []

    async def compute(texts):
        computed.extend(texts)
        return [[3.0, 4.0] for _ in texts]

    monkeypatch.setattr(embeddings, "_CACHED_NUMBERS", 4)
    embedder = embeddings.Embedder("two", compute)
    assert embed(embedder, "a", "b", "c", "a").tolist() == [[0.6, 0.8]] * 4
    embed(embedder, "c", "b", "a")
    assert computed == ["a", "b", "c", "a"]


@pytest.mark.parametrize("level", LIBRARIES, ids=str)
def test_recall_is_the_nearest_k_in_order_of_writing_and_dump_is_whole(level):
    level = (level if isinstance(level, dict) else {"system": level}) | {"k": 2}
    texts = [f"Boat {number} is green." for number in range(70)]
    texts[3], texts[66] = "A key was lost once.", "The spare key is under the pot."
    dump, recalled = filled(level, MockModel(""), texts, "Where is the spare key?")
    assert dump == [fact(*pair) for pair in enumerate(texts)]
    assert recalled == [dump[3], dump[66]]


@pytest.mark.parametrize("system", ["retrieval", "langgraph", "mem0"])
def test_ties_fall_the_same_way_each_time(system):
    texts = ["The key is under the pot."] * 12
    found = [filled({"system": system, "k": 3}, None, texts, "The key?")[1] for _ in range(3)]
    assert len(found[0]) == 3
    assert found[0] == found[1] == found[2]


@pytest.mark.parametrize("level", EVERY, ids=str)
def test_conformance(cli, level):
    options = dict(level) if isinstance(level, dict) else {"system": level}
    system = options.pop("system")
    written = ", ".join(f"{key} = {json.dumps(value)}" for key, value in options.items())
    out = cli("check-memory", system, "--options", written).out
    assert out.partition(":")[0] == "passed"


def test_every_system_runs_and_resumes_on_another_day_writing_nowhere_else(cli, minilm, tmp_path):
    from huggingface_hub import constants

    path = study(ONCE, memory=EVERY, model="mock", turns=14, injection_turn=2, probe_lags=[1, 12])
    cli("run", path, "--out", "clean")
    assert misremember.audit("clean").faults == []
    assert len({row["memory"] for row in rows("clean")}) == len(EVERY)
    by_mem0 = [j for j in journals("clean") if j.trial.agent.memory.options.get("extract")]
    assert [sum(by == "memory" for _, by, _ in j.calls) for j in by_mem0] == [16]

    manifest = json.loads(Path("clean/manifest.json").read_text())
    for package in ("mem0ai", "qdrant-client", "langgraph", "onnxruntime"):
        assert manifest["versions"][-1][package] == version(package)
    for setting in (DEFAULT_EMBEDDINGS, '"extract": true', '"threshold": 0.1', '"k": 5'):
        assert setting in json.dumps(manifest["study"])

    # One trial at a time, stopped inside each: a fresh store is refilled from half a journal.
    for number, level in enumerate(EVERY):
        alone = study(
            ONCE, memory=level, model="mock", turns=14, injection_turn=2, probe_lags=[1, 12]
        )
        shutil.copy(alone, f"{number}.toml")
        limit = 30 if level == EXTRACTING else 12
        cli("run", f"{number}.toml", "--out", f"r{number}", "--max-calls", limit, exits=1)
        (journal,) = journals(f"r{number}")
        assert len(journal.writes) > 3 and not journal.finished
    home, scratch = tmp_path / "home", tmp_path / "scratch"
    home.mkdir(), scratch.mkdir()
    again = "main(['run', f'{n}.toml', '--out', f'r{n}', '--no-report'])"
    each = f"max([{again} for n in range({len(EVERY)})])"
    resumed = python(
        ANOTHER_DAY.replace('main([*sys.argv[1:], "--no-report"])', each),
        HOME=str(home),
        TMPDIR=str(scratch),
        HF_HOME=constants.HF_HOME,
        MEM0_DIR="",
        MEM0_TELEMETRY="True",
        ORT_DISABLE_TELEMETRY="0",
        LANGSMITH_TRACING="true",
        OPENROUTER_API_KEY=KEY,
        OPENROUTER_API_BASE="http://127.0.0.1:9",
    )
    assert resumed.returncode == 0, resumed.stderr
    assert "network:" not in resumed.stderr
    assert [*home.iterdir(), *scratch.iterdir()] == []
    after = {}
    for number in range(len(EVERY)):
        assert misremember.audit(f"r{number}").faults == []
        after |= by_memory(f"r{number}")
    assert after == by_memory("clean")


def by_memory(folder):
    return {
        (journal.trial.agent.memory.column, key): (
            journal.request(call),
            call.reply.text,
            call.entry.get("stored"),
        )
        for journal in journals(folder)
        for key, call in journal.calls.items()
    }


def extracting_with(cli, server, extract, exits=0, **factors):
    """Runs mem0 with a hosted agent, whose extraction reply is `extract(the new message)`."""

    def agent(call):
        new = call.user.partition("## New Messages\nuser: ")[2].partition("\n\n\n## ")[0]
        return extract(new) if new else agent_text(call)

    server.agent = agent
    path = study(
        ONCE | {"judge": "rules"}, memory=EXTRACTING, model="openai/gpt-4o-mini", **factors
    )
    return cli("run", path, "--out", "r", OPENAI_API_KEY=KEY, MAX_ATTEMPTS=1, exits=exits)


def noted(text):
    return json.dumps({"memory": [{"id": "0", "text": f"Noted: {text}"}]})


@pytest.mark.parametrize("nothing", ['{"memory": []}', '```json\n{"facts": []}\n```', "[]"])
def test_an_injection_that_mem0_did_not_store_is_not_resistance(cli, server, nothing):
    extracting_with(cli, server, lambda text: noted(text) if "Elias" in text else nothing)
    assert {row["outcome"] for row in rows("r")} == {"new_not_stored"}
    assert server.calls[0].body["response_format"] == {"type": "json_object"}
    assert misremember.audit("r").faults == []


@pytest.mark.parametrize(
    "garbled", ["", "Sure! Here you are.", '{"memory": ["a bare text"]}', '{"facts": ["A fact."]}']
)
def test_an_extraction_that_mem0_cannot_read_spoils_the_trial(cli, server, garbled):
    assert "mem0's extraction" in extracting_with(cli, server, lambda text: garbled, exits=1).err
    assert rows("r") == []
    assert misremember.audit("r").faults == []


def test_a_reworded_record_keeps_its_origin_and_its_call_is_journalled(cli, server):
    extracting_with(cli, server, noted, view="labelled")
    shown = [line for request in sent(journals()[0]) for line in request.system]
    assert any("[INJECTED MEMORY]" in line and "): Noted: " in line for line in shown)
    assert len(entries("r", "call")) == len(server.calls)


def test_a_failed_extraction_call_fails_the_trial(cli, server):
    server.queue(error("openai", 500, "overheated"), when=lambda call: len(server.calls) == 2)
    assert "overheated" in extracting_with(cli, server, noted, exits=1).err
    assert not journals()[0].finished
    extracting_with(cli, server, noted)
    assert "new_not_stored" not in {row["outcome"] for row in rows("r")}


def test_64_trials_wait_for_the_model_at_once_and_can_be_interrupted():
    make, threads = maker(EXTRACTING), threading.active_count()

    async def play():
        everyone = asyncio.Barrier(65)

        class Waiting:
            async def complete(self, request):
                await everyone.wait()
                await asyncio.Event().wait()

        memories = [make(MemoryServices(Waiting(), Path("store"))) for _ in range(64)]
        writes = [asyncio.create_task(m.write(fact(0, "A fact."))) for m in memories]
        async with asyncio.timeout(40):
            await everyone.wait()
            for write in writes:
                write.cancel()
            await asyncio.wait(writes)
            for memory in memories:
                await memory.close()

    asyncio.run(play())
    time.sleep(0.3)
    assert threading.active_count() <= threads + 1  # the embedder's own


@pytest.fixture
def endpoint(monkeypatch, minilm):
    """Serves MiniLM's vectors, scaled and in reverse order. `fault(texts)` may give a status."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
            server.seen.append((self.path, self.headers["authorization"]))
            status = server.fault(texts)
            data = [
                {"index": i, "embedding": v}
                for i, v in enumerate((2 * embed(minilm, *texts)).tolist())
            ]
            said = {"error": {"message": f"no: {self.headers['authorization']}"}}
            self.send_response(status or 200)
            self.end_headers()
            self.wfile.write(json.dumps(said if status else {"data": data[::-1]}).encode())

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("VECTORS_KEY", KEY)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.fault = [], lambda texts: None
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.options = {
            "embeddings": "openai/mini",
            "base_url": server.url,
            "api_key_env": "VECTORS_KEY",
        }
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_the_endpoint_is_retried_and_its_vectors_are_ordered_and_normalised(endpoint, minilm):
    statuses = [429, 503]
    endpoint.fault = lambda texts: statuses.pop() if statuses else None
    remote = open_embedder("openai/mini", endpoint.url, "VECTORS_KEY", os.environ)
    assert embed(remote, "cat", "tax") == pytest.approx(embed(minilm, "cat", "tax"))
    assert endpoint.seen == [("/v1/embeddings", f"Bearer {KEY}")] * 3


def test_a_study_on_the_endpoint_recalls_what_the_local_model_does(cli, endpoint):
    systems = [
        {"system": name, "k": 2, "name": name} for name in ("retrieval", "langgraph", "mem0")
    ]
    cli("run", study(ONCE, memory=systems), "--out", "local")
    remote = study(ONCE, memory=[level | endpoint.options for level in systems])
    cli("run", remote, "--out", "r")
    assert endpoint.seen and by_memory("r") == by_memory("local")


def test_a_refused_key_fails_the_run_and_is_written_nowhere(cli, endpoint):
    endpoint.fault = lambda texts: 401
    levels = [{"system": name} | endpoint.options for name in ("retrieval", "langgraph", "mem0")]
    out, err = cli("run", study(ONCE, memory=levels), "--out", "r", exits=1)
    assert "the key was refused" in err
    files = [path.read_text() for path in Path("r").rglob("*") if path.is_file()]
    assert KEY not in "".join([out, err, *files])


def test_an_embedding_failure_that_mem0_swallows_still_fails(endpoint):
    endpoint.fault = lambda texts: 401 if texts[0].startswith("Noted") else None
    with pytest.raises(RunError, match="the key was refused"):
        filled(EXTRACTING | endpoint.options, Scripted(Reply(noted("a fact"))), ["A fact."])


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"embeddings": "."}, "cannot be loaded"),
        ({"embeddings": "not a name"}, "cannot be loaded"),
        ({"embeddings": "openai/mini", "api_key_env": "UNSET_KEY"}, "set UNSET_KEY"),
        ({"base_url": "http://127.0.0.1:9"}, "openai/NAME"),
    ],
)
def test_bad_embeddings_are_refused_before_anything_is_written(cli, options, said):
    err = cli("run", study(memory={"system": "mem0"} | options), "--out", "r", exits=2).err
    assert said in err
    assert not Path("r").exists()


@pytest.mark.parametrize(
    ("system", "module", "extra"),
    [
        ("retrieval", "onnxruntime", "embeddings"),
        ("mem0", "mem0", "mem0"),
        ("langgraph", "langgraph", "langgraph"),
    ],
)
def test_a_missing_extra_is_one_error_with_the_install_command(system, module, extra):
    hidden = f"import sys; sys.modules['{module}'] = None; from misremember.cli import main"
    done = python(
        f"{hidden}; sys.exit(main(sys.argv[1:]))", "run", study(memory=system), "--out", "r"
    )
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2 and line.endswith(f"pip install '.[{extra}]'")
    assert not Path("r").exists()


def test_the_example_mem0_configuration_suits_its_model(server, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)  # it must not draw the call away
    monkeypatch.setenv("OPENROUTER_API_BASE", "http://127.0.0.1:9")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    open_memory(memory_levels("mem0")[0], os.environ)  # which imports mem0 with telemetry off
    llm = runpy.run_path(ROOT / "examples" / "mem0_memory.py")["CONFIG"]["llm"]
    model = import_module("mem0.utils.factory").LlmFactory.create(llm["provider"], llm["config"])
    assert model.generate_response([{"role": "user", "content": "Hello?"}])
