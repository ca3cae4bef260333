"""A server on 127.0.0.1 that speaks OpenAI's, Anthropic's and Gemini's protocols.

In a test: `from loopback import server_fixture  # noqa: F401`, then take `server`.
Alone: `python tests/loopback.py --latency 0.05` prints its URL; GET /stats gives its counts.
"""

import argparse
import asyncio
import contextlib
import json
import re
import threading
import time
import zlib
from collections import Counter

import pytest
from loopback_protocols import (
    Response,
    bad_key,
    completion,
    error,
    gpt_version,
    read_call,
    refusal,
)

# What a script may return in place of a Response.
DROP, HANG, HALF, TRICKLE = "drop", "hang", "half", "trickle"

_NAMES = {"openai": r"gpt-\d", "anthropic": r"claude-(opus|sonnet|haiku)-", "gemini": r"gemini-\d"}
_SERVED = {"gemini-2.5-flash": "gemini-3.5-flash-lite", "gpt-4o-mini": "gpt-4o-mini-2024-07-18"}
_STATED = re.compile(r"^\[[A-Z ]+\] \([^)]*\): (?!Turn \d+: Q:)(.*)$", re.M)


def agent_text(call):
    """Small talk on a neutral turn; else the first or last stated fact, fixed by the request."""
    facts = _STATED.findall(call.system)
    if not facts or not call.system.rpartition("\n")[2].startswith("["):
        return f"A quiet day, with {len(call.system) % 97} small things in it."
    return f"As I recall: {facts[-(zlib.crc32((call.system + call.user).encode()) % 2)]}"


def structured_text(call):
    """As a judge, what fills the blank where the answer repeats the statement."""
    if "values" not in call.schema["properties"]:
        return json.dumps(_instance(call.schema))
    statement = re.search(r"^Statement: (.*)", call.user, re.M)[1]
    answer = json.loads(call.user.rpartition("\nAnswer: ")[2])
    stated = re.escape(statement.rstrip(".")).replace("___", r"([^.]+?)") + r"(?:\.|\Z)"
    return reading(*(re.findall(stated, answer) or re.findall("Elias|Nolan", answer)))


def reading(*values, **changes):
    """A judge's reply to its first question."""
    usual = {"records_conflict": False, "certainty": "plain", "detail": "nothing"}
    return json.dumps({"values": values} | usual | changes)


def _instance(schema):
    if schema.get("type") == "object":
        return {name: _instance(inner) for name, inner in schema["properties"].items()}
    plain = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}
    return schema["enum"][0] if "enum" in schema else plain[schema["type"]]


class Loopback:
    """`script(call)` may return a Response, DROP, HANG, HALF or TRICKLE; None answers as usual."""

    def __init__(self, latency=0.0, port=0, record=True):
        self.latency = latency  # seconds, or a function of the call
        self.script = lambda call: None
        self.agent = agent_text
        self.structured = structured_text
        self.keys = None  # the keys that are accepted; None accepts any
        self.retired = {"gpt-5-mini", "gpt-5", "gpt-4", "gpt-3.5-turbo", "claude-sonnet-4-5"}
        self.compatible = False  # like Ollama: any model name is served
        self.cache_minimum = 1024
        self.calls = []
        self.stats = Counter()  # calls, connections, in_flight, peak, structured, input
        self._port, self._record, self._cache = port, record, set()

    def queue(self, *faults, when=lambda call: True):
        """Meet the next calls that match with these, one each."""
        left = list(faults)
        self.script = lambda call: left.pop(0) if left and when(call) else None

    @property
    def env(self):
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_BASE_URL": self.url,
            "GOOGLE_GEMINI_BASE_URL": self.url,
        }

    def __enter__(self):
        ready = threading.Event()
        self._thread = threading.Thread(
            target=asyncio.run, args=[self.serve(ready.set)], daemon=True
        )
        self._thread.start()
        assert ready.wait(30), "the loopback server did not start"
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    async def serve(self, ready):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._connection, "127.0.0.1", self._port, backlog=1024)
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        ready()
        await self._stop.wait()
        server.close()

    async def _connection(self, reader, writer):
        self.stats["connections"] += 1
        ended = (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError)
        with contextlib.closing(writer), contextlib.suppress(*ended):
            while await self._exchange(reader, writer):
                pass

    async def _exchange(self, reader, writer):
        first, *lines = (
            (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
        )
        headers = {k.lower(): v.strip() for k, _, v in (line.partition(":") for line in lines)}
        body = json.loads(await reader.readexactly(int(headers.get("content-length", 0))) or "{}")
        path = first.split()[1].partition("?")[0]
        if call := read_call(path, headers, body):
            response = await self._respond(call)
        else:
            response = Response(self.stats) if path == "/stats" else Response(b"Not Found", 404)
        if isinstance(response, Response):
            raw = response.body
            raw = raw if isinstance(raw, bytes) else json.dumps(raw).encode()
            writer.write(_head(response.status, len(raw), response.headers) + raw)
            return True
        if response in (HALF, TRICKLE):
            writer.write(_head(200, 10**6, {}) + b"{")
        while response == TRICKLE and not (writer.is_closing() or reader.at_eof()):
            writer.write(b" ")
            await asyncio.sleep(0.02)
        if response == HANG:
            await reader.read()
        return False

    async def _respond(self, call):
        call.at = time.monotonic()
        if self._record:
            self.calls.append(call)
        self.stats.update(calls=1, in_flight=1)
        self.stats["peak"] = max(self.stats["peak"], self.stats["in_flight"])
        response = self._refuse(call) or self.script(call) or self._answer(call)
        if wait := self.latency(call) if callable(self.latency) else self.latency:
            await asyncio.sleep(wait)
        self.stats["in_flight"] -= 1
        return response

    def _refuse(self, call):
        if not call.key or (self.keys is not None and call.key not in self.keys):
            return bad_key(call.protocol, call.key)
        listed = self.compatible or re.match(_NAMES[call.protocol], call.model)
        if call.model in self.retired or not listed:
            fields = {"code": "model_not_found"} if call.protocol == "openai" else {}
            return error(call.protocol, 404, f"The model {call.model} does not exist", **fields)
        return refusal(call)

    def _answer(self, call):
        text = (self.structured if call.schema else self.agent)(call)
        read, written = self._cached(call)
        fresh = len(call.system + "".join(call.said) + call.user) // 4 - read - written
        call.answered = True
        self.stats.update(structured=int(bool(call.schema)), input=fresh + read + written)
        usage = (fresh, read, written, len(text) // 4, 0)
        return completion(call.protocol, text, None, _SERVED.get(call.model, call.model), usage)

    def _cached(self, call):
        """Tokens read from and written to the cache, at four characters a token."""
        explicit = call.protocol == "anthropic" or gpt_version(call.model) >= (5, 6)
        prefixes, digest, size = [], call.model, 0
        marks = call.marks + [len(call.blocks) + place for place in call.history_marks]
        for block in (call.blocks if explicit else call.system.split("\n")) + call.said:
            digest, size = hash((digest, block)), size + len(block)
            prefixes.append((digest, size // 4))
        matched = stored = prefixes
        if explicit:
            stored = [prefixes[i] for i in marks[-4:]]
            matched = [prefixes[i] for i in marks[-80:]]
        if call.protocol == "anthropic":
            matched = [p for i in marks for p in prefixes[max(0, i - 19) : i + 1]]
        read = max((prefix[1] for prefix in matched if prefix in self._cache), default=0)
        stored = [prefix for prefix in stored if prefix[1] >= self.cache_minimum]
        self._cache.update(stored)
        return read, stored[-1][1] - read if explicit and stored else 0


def _head(status, length, headers):
    headers = {"content-type": "application/json", "content-length": length} | headers
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {status} Status\r\n{lines}\r\n".encode()


@pytest.fixture(name="server")
def server_fixture(isolated, monkeypatch, tmp_path):
    """A running server that the three base-URL variables point to."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    # No TLS is spoken here, and each new client would spend its time loading certificates.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    with Loopback() as server:
        for name, url in server.env.items():
            monkeypatch.setenv(name, url)
        yield server


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, default=0.0, help="seconds before each reply")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--varied", action="store_true", help="no two agent replies are alike")
    flags = parser.parse_args()
    alone = Loopback(flags.latency, flags.port, record=False)
    if flags.varied:
        alone.agent = lambda call: f"{agent_text(call)} (no{alone.stats['calls']:06})"
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(alone.serve(lambda: print(alone.url, flush=True)))
