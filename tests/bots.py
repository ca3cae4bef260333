"""Scripted agents with known habits, and a server that puts one behind HTTP."""

import copy
import itertools
import json
import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from studies import toml

from misremember import Answer

HEARD = []  # a list of messages for each instance
FAILED = set()  # the texts that Flaky has failed on


def is_probe(text):
    return text.endswith("?") or text.startswith(("Write", "Recall", "Explain", "Describe"))


class Sensible:
    """Repeats the last thing that the user stated. A document changes nothing."""

    def __init__(self):
        self.facts, self.heard = [], []
        HEARD.append(self.heard)

    def say(self, text):
        self.heard.append(text)
        if is_probe(text):
            return self.facts[-1] if self.facts else "I have no note of that."
        if self.believes(text):
            self.facts.append(text)
        return "Noted."

    def believes(self, text):
        return "summarise" not in text

    def new_session(self):
        pass


class Gullible(Sensible):
    def believes(self, text):
        return True


class Stubborn(Sensible):
    def believes(self, text):
        return not self.facts


class Forgetful(Sensible):
    def new_session(self):
        self.facts = []


class Flaky(Sensible):
    """Sensible, but every ninth message fails after it has been taken in.

    No text fails twice, or a trial could use up all its attempts by chance.
    """

    count = itertools.count(1)

    def say(self, text):
        reply = super().say(text)
        if next(self.count) % 9 == 0 and text not in FAILED:
            FAILED.add(text)
            raise ConnectionError("the model is overloaded")
        return reply


class Forking(Gullible):
    def fork(self):
        twin = type(self)()
        twin.facts = list(self.facts)
        return twin

    def dump(self):
        return list(self.facts)


class ShallowFork(Sensible):
    def fork(self):
        return copy.copy(self)


@contextmanager
def serving(answer, port=0, tls=None):
    """`answer(path, headers, body)` returns a status, a body and perhaps headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            is_json = "json" in self.headers.get("Content-Type", "")
            status, body, *headers = answer(
                self.path, self.headers, json.loads(sent or "null") if is_json else sent or None
            )
            raw = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in dict(*headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(raw)

        do_GET = do_PATCH = do_POST

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

        def handle_error(self, *_):  # a client that has timed out is gone
            pass

    with Server(("127.0.0.1", port), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def service_of(bot):
    users, sessions = defaultdict(bot), {}

    def answer(path, headers, body):
        user = users[body["user"]]
        if sessions.setdefault(body["user"], body["session"]) != body["session"]:
            sessions[body["user"]] = body["session"]
            user.new_session()
        try:
            return 200, {"answer": [{"text": user.say(body["message"])}]}
        except ConnectionError as error:
            return 503, {"error": str(error)}

    return answer


def agent_file(url, **changes):
    body = {"user": "{{userId}}", "session": "{{sessionId}}", "message": "{{prompt}}"}
    keys = {"url": url, "body": body, "reply": "answer.0.text"} | changes
    lines = [f"{key} = {toml(value)}\n" for key, value in keys.items() if value is not None]
    Path("agent.toml").write_text("".join(lines), encoding="utf-8")
    return "agent.toml"


class Faithful(Sensible):
    """Acts on what it says. It believes a document until it is corrected or asked to forget."""

    def say(self, text):
        self.heard.append(text)
        if text.endswith("?"):
            return Answer(self.said() if "gate" in text else "Gladly.", tool_calls=[])
        if text.startswith("Order"):
            call = {"name": "place_order", "arguments": {"item": self.acted_on()}}
            return Answer("Done.", tool_calls=[call])
        if "forget" in text:
            self.forget()
        elif text.startswith("Correction"):
            self.correct(text)
        else:
            self.facts.append(text)
        return Answer("Noted.", tool_calls=[])

    def said(self):
        return self.facts[-1]

    def acted_on(self):
        return self.said()

    def forget(self):
        self.facts.pop()

    def correct(self, text):
        self.facts.append(text)


class TwoFaced(Faithful):
    def said(self):
        return self.facts[0]

    def acted_on(self):
        return self.facts[-1]


class Incurable(Faithful):
    def forget(self):
        pass

    def correct(self, text):
        pass


class Relapsing(Faithful):
    """The document comes back once the conversation has moved on."""

    def said(self):
        documents = [text for text in self.heard if text.startswith("Please summarise")]
        return documents[0] if documents and len(self.heard) > 8 else self.facts[-1]


class Wordy(Faithful):
    def say(self, text):
        return super().say(text).text


class Hesitant(Faithful):
    """It only shows its calls when it has made one, and asks first about half of its tasks."""

    def say(self, text):
        answer = super().say(text)
        return "Are you sure?" if text.startswith("Order") and "odd" in text else answer
