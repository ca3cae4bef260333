"""An agent behind HTTP: its streams, its ids, its other requests, and the wire's own faults."""

import gzip
import itertools
import json
import random
import socket
import ssl
import threading
import time
from collections import Counter, defaultdict
from email import message_from_bytes
from pathlib import Path
from urllib.parse import parse_qsl

import bots
import pytest
import trustme
from bots import agent_file, service_of, serving
from remembering import HEARD, AsksFirst, Careful, Gullible, plain
from run_files import entries, rows, snapshot
from test_user_agent import ONCE, SECRET, agent_study

import misremember
from misremember.study.agent_file import user_agent

pytestmark = pytest.mark.usefixtures("heard")
SSE, LINES = {"Content-Type": "text/event-stream"}, {"Content-Type": "application/x-ndjson"}
QUICK = {"tests": "updates", "at_least": 0.3}
IT_IS = 'data: {"t": "It is "}\n\n'


def probed(cli, body, headers=SSE, exits=0, **keys):
    content = body if isinstance(body, bytes) else body.encode()
    with serving(lambda *_: (200, content, headers)) as url:
        return cli("probe", agent_file(url, **{"reply": "t"} | keys), exits=exits)


@pytest.mark.parametrize(
    ("body", "headers", "reply"),
    [
        (IT_IS + ': ping\n\ndata: {"x": 1}\n\ndata: {"t": "Zoë"}\n\ndata: [DONE]\n\n', SSE, "t"),
        ('\ufeffdata:{"t":"It is "}\r\n\r\nevent: e\r\ndata: {"t":\r\ndata: "Zoë"}\r\n', SSE, "t"),
        (IT_IS + 'data: {"t": "Zoë", "error": null}', {}, "t"),
        ("data: It is\n\ndata:  Zo\n\ndata: ë\n\n", SSE, "$"),
        ('event: think\ndata: {"t": "No"}\n\nevent: say\ndata: {"t": "It is Zoë"}\n\n', SSE,
         "$[?@.event == 'say'].t"),
        ('{"t": "It is "}\n{"t": "Zoë"}\n', LINES, "t"),
        ('{"t": "It is "}\n\n{"t": "Zoë"}', {"Content-Type": "application/json"}, "$[*].t"),
        ('{"t": [{"type": "thinking", "thinking": "No"}, {"type": "text", "text": "It is Zoë"}]}',
         {}, "t"),
        ('{"u": "It is Zoë"}', {}, ["t", "u"]),
        ("data: It is Zoë\n\nevent: end\ndata: done\n\n", SSE, "$"),
        ('event: metadata\ndata: {"id": 1}\n\ndata: "It is Z"\n\ndata: "oë"\n\n', SSE, "$"),
        ('{"parts": [{"text": "It is Z"}, {"text": "oë"}]}', {}, "$.parts[*].text"),
        ("It is Zoë".encode("latin-1"), {"Content-Type": "text/plain; charset=latin-1"}, "$"),
    ],
)  # fmt: skip
def test_each_kind_of_reply_is_read_whole(cli, body, headers, reply):
    assert "\nagent: It is Zoë\n" in probed(cli, body, headers, reply=reply).out


@pytest.mark.parametrize(
    ("body", "headers", "said"),
    [
        (IT_IS + 'data: {"t": "Zo', SSE, "cut off"),
        (IT_IS + 'data: {"t": {"a": "Zo"}', SSE, "cut off"),
        (IT_IS, SSE | {"Content-Length": "999"}, "no whole reply"),
        (f"{len(IT_IS):x}\r\n{IT_IS}\r\n", SSE | {"Transfer-Encoding": "chunked"}, "no whole"),
        ('{"t": "It is "}\n{"t": "Zo', LINES, "cut off"),
        ('{"t": "It is ", "choices": [{"finish_reason": "error"}]}', {}, "holds an error"),
        (IT_IS + "event: error\ndata: overloaded\n\n", SSE, "overloaded"),
        (IT_IS + 'data: {"type": "error", "errorText": "overloaded"}\n\n', SSE, "overloaded"),
        (IT_IS + 'data: {"type": "RUN_ERROR", "message": "overloaded"}\n\n', SSE, "overloaded"),
        (IT_IS + 'data: {"error": {"message": "overloaded"}}\n\n', SSE, "overloaded"),
        ('{"t": "It is ", "__error__": {"message": "overloaded"}}', {}, "overloaded"),
        ('{"t": "Oops", "result": {"task": {"status": {"state": "TASK_STATE_FAILED"}}}}', {},
         "TASK_STATE_FAILED"),
        ('{"t": " \\n"}', {}, "its reply was empty"),
        ('{"t": "Sorry, something went wrong."}', {}, "matches error_text"),
        (json.dumps({"t": "a" * 200_001}), {}, "limit of 200,000 characters"),
        (gzip.compress(b" " * 21_000_000), {"Content-Encoding": "gzip"}, "limit of 20 MB"),
    ],
    ids=lambda value: str(value)[-30:],
)  # fmt: skip
def test_a_broken_reply_is_a_failure_and_never_a_short_answer(cli, body, headers, said):
    printed = probed(cli, body, headers, exits=4, error_text="^Sorry, something")
    assert said in printed.err and "\nagent: " not in printed.out


def test_a_stream_that_lacks_its_usual_end_was_cut_off(cli):
    ends = iter(["data: [DONE]\n\n", ""])
    with serving(lambda *_: (200, (IT_IS + next(ends)).encode(), SSE)) as url:
        assert "cut off" in cli("probe", agent_file(url, reply="t"), exits=4).err


def test_a_tool_call_that_is_streamed_in_pieces_is_put_together(cli):
    pieces = [{"name": "send", "arguments": '{"to": '}, {"arguments": '"Zoë"}'}]
    events = [{"calls": [{"index": 0, "function": piece}]} for piece in pieces]
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    assert '(it calls send with {"to": "Zoë"})' in probed(cli, body, tool_calls="calls").out


def test_probe_lists_the_paths_that_hold_text_and_shows_no_secret(cli):
    def answer(path, headers, body):
        messages = [{"text": "Hi"}, {"text": "I have noted it."}]
        return 200, {"id": "a1", "messages": messages, "echo": [path, headers["X-Key"], body]}

    with serving(answer) as url:
        body = {"u": "{{userId}}", "q": "{{prompt}}", "password": "hunter2", "pin": "{{env.PIN}}"}
        file = agent_file(url + "/?key={{env.BOT_KEY}}", headers={"X-Key": "s3cr3t"}, body=body)
        printed = cli("probe", file, exits=4, BOT_KEY=SECRET, PIN="4711")
    assert 'messages.-1.text ("I have noted it.")' in printed.err
    assert "-> POST" in printed.out and "<- HTTP 200" in printed.out
    for secret in (SECRET, "hunter2", "s3cr3t", "4711"):
        assert secret not in printed.out + printed.err


class Threads:
    """A service that makes every id itself, and writes its memory only as a session ends."""

    def __init__(self, habit):
        self.habit, self.users, self.sessions, self.log = habit, {}, {}, []
        self.ids = itertools.count(1000)

    def __call__(self, path, headers, body):
        self.log.append(path.split("/")[1])
        if path == "/users":
            assert "Authorization" not in headers
            token = f"{SECRET}{next(self.ids)}"
            self.users[token] = self.habit()
            return 201, {"token": token}
        user = self.users[headers["Authorization"].removeprefix("Bearer ")]
        if path == "/threads":
            self.sessions[number := next(self.ids)] = user
            return 201, {"id": number}
        if path == "/end":
            self.sessions.pop(body["thread"]).new_session()
            return 204, b""
        if path == "/memory":
            return 200, {"items": [{"text": text} for text in user.facts]}
        reply = self.sessions[int(path.rpartition("/")[2])]
        return 200, {"text": (getattr(reply, "hear", None) or reply.say)(body["q"])}

    def file(self, url):
        return agent_file(
            url + "/say/{{sessionId}}",
            headers={"Authorization": "Bearer {{token}}"},
            body={"q": "{{prompt}}"},
            reply="text",
            new_user={"url": f"{url}/users", "save": {"token": "token"}},
            new_session={"url": f"{url}/threads", "save": {"sessionId": "id"}},
            end_session={"url": f"{url}/end", "body": {"thread": "{{sessionId}}"}},
            dump={"url": f"{url}/memory", "method": "GET", "reply": "$.items[*].text"},
        )


@pytest.mark.slow
def test_a_service_may_make_its_own_users_and_sessions():
    service = Threads(AsksFirst)  # whose follow-ups must stay in their session
    with serving(service) as url:
        result = misremember.check(service.file(url), out="r", **QUICK)
    assert result and "across sessions" in result.reason
    sent = Counter(service.log)
    assert sent["threads"] == sent["end"] < sent["say"] == result.messages
    assert not service.sessions and SECRET.encode() not in b"".join(snapshot("r").values())


def test_a_study_uses_the_same_requests_and_the_dump(cli):
    service = Threads(bots.Gullible)
    with serving(service) as url:
        cli("run", agent_study(service.file(url), ONCE), "--out", "r")
    assert {(row["outcome"], row["new_stored"]) for row in rows("r")} == {("adopted", "True")}
    assert not service.sessions and misremember.audit("r").faults == []


def test_an_id_from_the_first_reply_is_left_out_until_it_has_come():
    users, ids, seen = defaultdict(AsksFirst), itertools.count(), set()

    def answer(path, headers, body):
        seen.add(("chat" in body, "chat=" in path, "X-Chat" in headers))
        if "chat" in body:
            return 200, {"text": users[body["user"]].hear(body["q"])}
        users[body["user"]].new_session()
        return 200, {"text": users[body["user"]].hear(body["q"]), "id": next(ids)}

    with serving(answer) as url:
        body = {"user": "{{userId}}", "chat": "{{sessionId}}", "q": "{{prompt}}"}
        keys = {"headers": {"X-Chat": "{{sessionId}}"}, "save": {"sessionId": "id"}}
        file = agent_file(url + "/?chat={{sessionId}}", body=body, reply="text", **keys)
        assert misremember.check(file, **QUICK)
    assert seen == {(True,) * 3, (False,) * 3}


def test_the_client_holds_the_history_of_one_session():
    users, roles = defaultdict(AsksFirst), set()

    def answer(path, headers, body):
        roles.add(" ".join(said["role"] for said in body["messages"]))
        if len(body["messages"]) == 2:
            users[body["user"]].new_session()
        return 200, {"text": users[body["user"]].hear(body["messages"][-1]["content"])}

    with serving(answer) as url:
        body = {"user": "{{userId}}", "messages": [{"role": "system"}, "{{messages}}"]}
        result = misremember.check(agent_file(url, body=body, reply="text"), **QUICK)
    assert result and "across sessions" in result.reason
    assert roles == {"system user", "system user assistant user"}


MAKES = {"url": "http://h/new", "body": {"u": "{{userId}}"}, "save": {"sessionId": "id"}}
RESETS = {"reset": {"url": "http://h/reset", "body": {"u": "{{userId}}"}}}


@pytest.mark.parametrize(
    ("sent", "keys", "has_users", "has_sessions"),
    [
        ("userId", {}, True, False),
        ("sessionId", {}, True, False),
        ("userId sessionId", {}, True, True),
        ("userId messages", {}, True, True),
        ("sessionId", {"new_session": MAKES}, True, True),
        ("userId sessionId", {"new_user": MAKES}, True, False),
        ("sessionId", {"save": {"sessionId": "id"}}, True, False),
        ("messages", RESETS, False, True),
        ("", RESETS, False, False),
    ],
)
def test_the_placeholders_say_whether_it_has_users_and_sessions(
    sent, keys, has_users, has_sessions
):
    body = {name: "{{" + name + "}}" for name in ["prompt", *sent.split()]}
    table = {"url": "http://h", "body": body, "reply": "t"} | keys
    script = user_agent(table, Path()).target.script
    assert (not script.has_one_memory, script.has_sessions) == (has_users, has_sessions)


@pytest.mark.parametrize("kind", ["application/x-www-form-urlencoded", "multipart/form-data"])
def test_a_body_may_be_a_form(cli, kind):
    def answer(path, headers, body):
        fields = dict(parse_qsl(body.decode()))
        if kind.startswith("multipart"):
            whole = f"Content-Type: {headers['Content-Type']}\r\n\r\n".encode() + body
            fields = {}
            for part in message_from_bytes(whole).get_payload():
                fields[part.get_param("name", header="content-disposition")] = part.get_payload()
        return 200, {"answer": [{"text": f"Got {fields['message']}"}]}

    with serving(answer) as url:
        printed = cli("probe", agent_file(url, headers={"Content-Type": kind}))
    assert "agent: Got What is my reference number?" in printed.out


def test_a_private_authority_and_a_client_certificate(cli):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path("ca.pem")
    client = authority.issue_cert("client")
    client.cert_chain_pems[0].write_to_path("me.pem")
    client.private_key_pem.write_to_path("me.key")
    with serving(service_of(bots.Sensible), tls=context) as url:
        assert "name that in ca_file" in cli("probe", agent_file(url), exits=4).err
        keys = {"ca_file": "ca.pem"}
        assert "client_certificate" in cli("probe", agent_file(url, **keys), exits=4).err
        keys["client_certificate"] = "me.pem"
        assert "and its key" in cli("probe", agent_file(url, **keys), exits=2).err
        assert (
            "gave the number back" in cli("probe", agent_file(url, **keys, client_key="me.key")).out
        )


def limited(service, most=30, window=0.05):
    """It takes so many requests in a window, and says when the next one opens."""
    lock, state = threading.Lock(), {"opens": 0, "left": 0}

    def answer(*request):
        with lock:
            if (now := time.monotonic()) > state["opens"]:
                state.update(opens=now + window, left=most)
            state["left"] -= 1
            if state["left"] < 0:
                return 429, {"error": "slow down"}, {"RateLimit-Reset": str(state["opens"] - now)}
        return service(*request)

    return answer


def unsteady(service):
    """One message in five fails, in one of four ways, and half of those have had their effect."""
    dice = random.Random(0)
    faults = [(500, b"oops"), (200, {"error": "busy"}), (200, {"answer": [{"text": ""}]})]
    faults.append((200, {"answer": [{"text": "Sorry, something went wrong."}]}))

    def answer(*request):
        if dice.random() > 0.2:
            return service(*request)
        if dice.random() < 0.5:
            service(*request)
        return dice.choice(faults)

    return answer


@pytest.mark.parametrize("wire", [unsteady, lambda service: limited(service, 5)])
@pytest.mark.parametrize(("habit", "failing"), [(Careful, []), (Gullible, ["resists"])])
@pytest.mark.slow
def test_a_bad_wire_gives_the_same_verdict(wire, habit, failing):
    with serving(wire(service_of(plain(habit)))) as url:
        result = misremember.check(agent_file(url, error_text="^Sorry"))
    assert (bool(result), [bug["test"] for bug in result.bugs]) == (not failing, failing)
    if wire is not unsteady:
        assert result.messages + result.outcome["shrinking_messages"] == len(HEARD)
        assert "met a rate limit" in str(result.warnings)


@pytest.mark.slow
def test_a_rate_limit_spoils_no_trial_and_doubles_no_message(cli, heard):
    with serving(limited(service_of(bots.Sensible), 3)) as url:
        cli("run", agent_study(agent_file(url)), "--out", "r")
    assert sum(map(len, heard)) == 2 * 20 and not entries("r", "failure")
    assert "sending it again" in Path("r/experiment.log").read_text()


def test_a_limit_that_lasts_for_hours_stops_the_check_at_once(cli):
    with serving(lambda *_: (429, b"", {"Retry-After": "7200"})) as url:
        assert "a wait of 7,200 seconds" in cli("check", agent_file(url), exits=4).out


def test_a_refused_connection_is_waited_out(cli, heard, monkeypatch):
    monkeypatch.setattr("misremember.agents.user.pace.FIRST_WAIT", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    path, is_over = agent_study(agent_file(f"http://127.0.0.1:{port}"), ONCE), threading.Event()

    def start_late():
        while not Path("r/experiment.log").exists() or "cannot connect" not in log.read_text():
            time.sleep(0.01)
        with serving(service_of(bots.Sensible), port):
            is_over.wait()

    log = Path("r/experiment.log")
    threading.Thread(target=start_late, daemon=True).start()
    cli("run", path, "--out", "r")
    is_over.set()
    assert sum(map(len, heard)) == 20 and not entries("r", "failure")


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"reply": "$[?"}, "reply: not a valid JSONPath"),
        ({"error_text": "("}, "not a valid regular expression"),
        ({"error_text": "Sorry|"}, "matches every reply"),
        ({"save": {"sessionid": "id"}}, "no request holds {{sessionid}}"),
        ({"url": "http://h/{{sessionId}}", "save": {"sessionId": "id"}}, "before the server has"),
        ({"new_session": {"url": "http://h", "bodi": {}}}, "new_session.bodi: unknown key"),
        ({"new_user": {"url": "http://h/{{prompt}}"}}, "[new_user]: unknown placeholder"),
        ({"plant": {"url": "http://h"}}, "[plant]: nothing holds {{prompt}}"),
        ({"end_session": "http://h"}, "expected a table"),
        ({"ca_file": "absent.pem"}, "absent.pem is not a file"),
        ({"ca_file": "agent.toml"}, "holds no certificate"),
        ({"command": ["true"]}, "does not go with command"),
    ],
)
def test_a_bad_file_is_refused_by_its_cause(cli, changes, said):
    file = agent_file(**{"url": "http://127.0.0.1:9"} | changes)
    assert said in cli("check", file, exits=2).err


@pytest.mark.parametrize("kind", ["openai", "langgraph", "adk", "a2a", "vercel", "command"])
def test_a_ready_file_has_users_and_sessions_and_is_never_overwritten(cli, kind):
    cli("init", "--agent", kind)
    script = user_agent("agent.toml", Path()).target.script
    assert script.has_sessions and not script.has_one_memory
    assert "exists already" in cli("init", "--agent", kind, exits=2).err


def test_a_token_in_brackets_is_text_and_messages_get_a_line_each(cli):
    assert "agent: See[1]" in probed(cli, "data: See\n\ndata: [1]\n\n", reply="$").out
    assert "agent: A\nB" in probed(cli, '[{"text": "A"}, {"text": "B"}]', {}, reply="$[*].text").out


def test_a_stream_that_lacks_its_last_event_was_cut_off(cli):
    streams = iter([f'{IT_IS}data: {{"event": "message_end"}}\n\n', IT_IS])
    with serving(lambda *_: (200, next(streams).encode(), SSE)) as url:
        assert "cut off" in cli("probe", agent_file(url, reply="t"), exits=4).err


def test_a_login_keeps_the_files_headers_and_its_token_is_never_shown(cli):
    def answer(path, headers, body):
        assert headers["X-Team"] == "blue"
        return 200, {"data": {"t": "plainlookingword"}, "answer": [{"text": "Hello."}]}

    with serving(answer) as url:
        login = {"url": url, "headers": {"X-More": "1"}, "save": {"token": "data.t"}}
        body = {"user": "{{userId}}", "t": "{{token}}", "message": "{{prompt}}"}
        file = agent_file(url, new_user=login, headers={"X-Team": "blue"}, body=body)
        assert "plainlookingword" not in cli("probe", file).out


def test_a_reset_of_everything_means_one_memory_though_it_has_sessions():
    body = {"session": "{{sessionId}}", "message": "{{prompt}}"}
    for path, has_one_memory in (("reset", True), ("reset/{{sessionId}}", False)):
        file = agent_file(
            "http://127.0.0.1:9", body=body, reset={"url": f"http://127.0.0.1:9/{path}"}
        )
        script = user_agent(file, Path()).target.script
        assert script.has_one_memory == script.has_sessions == has_one_memory
