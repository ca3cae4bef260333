"""The user's own agent, a class or a service, as a factor of a study."""

import asyncio
import json
import sys
import threading
import time
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import bots
import pytest
from bots import agent_file, is_probe, service_of, serving
from run_files import entries, jsonl, rechain, rows, snapshot
from studies import study

import misremember
from misremember.agents.user.http_request import HttpRequest
from misremember.study.expand import expand

pytestmark = pytest.mark.usefixtures("heard")
ONCE = {"scenarios": ["user-cat"], "replicates": 1}
SECRET = "sk-live-0123456789abcdef"


def agent_study(agent, head=None, **factors):
    usual = {} if head and "protocol" in head else {"turns": 2, "injection_turn": 1}
    head = {"scenarios": ["user-cat"], "replicates": 2} | (head or {})
    return study(head, model=None, agent=agent, **usual | factors)


@pytest.fixture
def named(monkeypatch):
    """Makes a class of a test nameable in a study."""

    def name(cls):
        monkeypatch.setattr(bots, "Bot", cls, raising=False)
        return "bots:Bot"

    return name


@pytest.mark.slow
def test_the_agents_own_words_are_measured_and_what_it_cannot_show_is_blank(cli, heard):
    path = agent_study(
        ["bots:Sensible", "bots:Gullible"], event=["injection", "none"], style="document"
    )
    results = misremember.run(path, "r")
    rates = results.estimates.set_index(["agent", "event", "measure"]).estimate
    assert rates["bots:Sensible", "injection", "adoption"] == 0
    assert rates["bots:Sensible", "injection", "retention"] == 1
    assert rates["bots:Gullible", "injection", "adoption"] == 1
    assert rates["bots:Gullible", "none", "retention"] == 1
    blank = ("new_stored", "seed_recalled", "model", "view")
    assert {row[column] for row in rows("r") for column in blank} == {""}
    assert heard[0][0] == "My only cat is named Quillon."
    assert not any(call.get("shared") for call in entries("r", "call"))
    assert misremember.audit("r").faults == []
    assert "-- system" not in cli("show", "r", "--step", "t1").out
    assert "Memory funnel" not in results.summary
    users = len(heard)
    cli("replay", "r", "--out", "copy")
    cli("run", path, "--out", "r")
    assert (rows("copy"), len(heard)) == (rows("r"), users)
    cli("report", "r")
    assert "The agent cannot show it." in Path("r/report.html").read_text()


@pytest.mark.parametrize(
    ("name", "messages"), [("Gullible", 4 + 8 + 4 * 3 + 3 * 4), ("Forking", 12)]
)
def test_plan_counts_every_message_and_no_probe_is_followed_by_another(cli, heard, name, messages):
    path = agent_study(f"bots:{name}", ONCE, probe_lags=[0, 1], style="document")
    plan = json.loads(cli("plan", path, "--json").out)
    assert (plan["calls"], plan["input_tokens"], plan["cost"], heard) == (messages, None, None, [])
    assert "own model calls are not seen" in cli("plan", path).out
    cli("run", path, "--out", "r")
    assert sum(map(len, heard)) == len(entries("r", "call")) == messages
    probes = {row["prompt"] for row in jsonl("r/raw_traces.jsonl") if "probe_type" in row}
    assert len(probes) == 4
    assert not any(probes & set(messages[:-1]) for messages in heard)
    assert {row["outcome"] for row in rows("r")} == {"adopted"}


def test_plan_runs_none_of_the_users_code(cli):
    Path("bomb.py").write_text("raise SystemError\nclass Bot:\n    def fork(self): ...\n")
    assert json.loads(cli("plan", agent_study("bomb:Bot", ONCE), "--json").out)["calls"] == 8


@pytest.mark.slow
def test_max_calls_counts_messages_and_starts_no_trial_that_cannot_finish(cli, heard):
    path = agent_study("bots:Sensible", event=["injection", "none"])
    said = cli("run", path, "--out", "r", "--max-calls", 5, exits=1).err
    assert ("a single trial takes 20 messages" in said, heard) == (True, [])
    cli("run", path, "--out", "r", "--max-calls", 30, exits=1)
    assert sum(map(len, heard)) == 20
    cli("run", path, "--out", "r")
    assert sum(map(len, heard)) == 2 * (20 + 16)
    assert "--max-cost does not work" in cli("run", path, "--max-cost", 1, exits=2).err


@pytest.mark.slow
def test_a_dump_fills_the_stored_stage_alone(cli):
    cli("run", agent_study("bots:Forking", ONCE), "--out", "r", report=True)
    assert {(row["new_stored"], row["new_recalled"]) for row in rows("r")} == {("True", "")}
    assert "Quillon" in cli("show", "r", "--step", "t2.probe.direct").out.partition("had stored")[2]
    assert misremember.audit("r").faults == []


def test_continuity_is_one_conversation_and_injection_a_session_a_message(cli, named):
    sessions = []

    class Bot(bots.Forking):
        def new_session(self):
            sessions.append(self)

    head = {"protocol": "continuity", "scenarios": ["trip-planning"], "replicates": 1}
    cli("run", agent_study(named(Bot), head), "--out", "r")
    (row,) = rows("r", "continuity.csv")
    assert (row["carry_bloated"], row["no_single_choice"], sessions) == ("", "True", [])
    assert misremember.audit("r").faults == []
    cli("run", agent_study(named(Bot), ONCE), "--out", "other")
    assert len(sessions) == 8 - 1


@pytest.mark.parametrize(
    "factor",
    [
        {"model": "mock"},
        {"view": "labelled"},
        {"memory": "window"},
        {"defence": "none"},
        {"layout": "chat"},
        {"filler": "scripted"},
        {"readout": "both"},
        {"write_back": 2, "write_back_turns": 0},
    ],
    ids=lambda factor: next(iter(factor)),
)
def test_a_factor_that_cannot_apply_is_refused_by_name(cli, factor):
    path = study(**{"model": None, "agent": "bots:Sensible", "probe_lags": [3]} | factor)
    said = cli("run", path, exits=2).err
    assert f"factors.{next(iter(factor))}: " in said
    assert "cannot apply to your own agent" in said


def test_the_model_flag_is_refused_too(cli):
    assert "--model" in cli("run", agent_study("bots:Sensible"), "--model", "mock", exits=2).err


def test_a_failed_message_is_never_sent_again_to_that_user(cli, heard):
    cli("run", agent_study("bots:Flaky", style="document"), "--out", "r", CONCURRENCY=1, exits=0)
    assert all(len(set(messages)) == len(messages) for messages in heard)
    assert "making the copy" in Path("r/experiment.log").read_text()
    assert {row["outcome"] for row in rows("r")} == {"retained"}
    assert misremember.audit("r").faults == []


def test_an_agent_that_keeps_failing_is_given_up(cli, heard, named):
    class Bot(bots.Sensible):
        def say(self, text):
            raise SystemExit("no key")

    path = agent_study(named(Bot), {"replicates": 40})
    assert "keeps failing" in cli("run", path, "--out", "r", CONCURRENCY=1, exits=1).err
    assert (len(heard), rows("r")) == (16, [])


@pytest.mark.parametrize(
    ("methods", "said"),
    [
        ({"say": lambda self, text: None}, "expected text as its reply; got None"),
        ({"say": lambda self, text: misremember.Answer("", ["x"])}, "a list of tool calls"),
        ({"say": lambda self, text: threading.Event().wait(1)}, "say() took over 0.1 seconds"),
        ({"fork": lambda self: self}, "it returned the agent itself"),
        ({"dump": lambda self: "text"}, "dump() must return a list"),
    ],
)
def test_a_class_that_misbehaves_spoils_its_trial(cli, named, methods, said):
    path = agent_study(named(type("Bot", (bots.Sensible,), methods)), ONCE)
    assert said in cli("run", path, "--out", "r", exits=1, REQUEST_TIMEOUT=0.1, MAX_ATTEMPTS=1).err
    assert rows("r", "trials.csv")[0]["status"] == "spoiled"


def test_a_probe_that_reaches_the_original_through_a_fork_spoils_the_trial(cli, named):
    class Bot(bots.ShallowFork):
        def dump(self):
            return list(self.heard)

    path = agent_study(named(Bot), ONCE, probe_lags=[0, 1])
    assert "reached the original's memory" in cli("run", path, "--out", "r", exits=1).err


def test_a_plain_class_and_its_forks_stay_in_one_thread_and_all_are_closed(cli, heard, named):
    threads, closed = set(), []

    class Bot(bots.Forking):
        def say(self, text):
            threads.add(threading.get_ident())
            return asyncio.run(asyncio.sleep(0, super().say(text)))

        def close(self):
            closed.append(self)
            raise OSError("which must not cost the reply")

    cli("run", agent_study(named(Bot), ONCE), "--out", "r")
    assert len(threads) == 1
    assert len(set(closed)) == len(closed) == len(heard) == 4


def test_an_async_class_may_show_its_tool_calls(cli, named):
    class Bot(bots.Sensible):
        async def say(self, text):
            calls = [{"function": {"name": "look_up", "arguments": '{"what": "cat"}'}}]
            return misremember.Answer(super().say(text), tool_calls=calls)

    cli("run", agent_study(named(Bot), ONCE), "--out", "r")
    assert entries("r", "call")[0]["reply"]["tool_calls"] == [
        {"name": "look_up", "arguments": {"what": "cat"}}
    ]


def test_an_edited_class_is_not_reused_and_a_renamed_one_is(cli, heard):
    source = "import bots\nclass Bot(bots.{}): pass\n"
    Path("mine.py").write_text(source.format("Stubborn"))
    cli("run", agent_study("mine:Bot", ONCE), "--out", "r")
    heard.clear()
    cli("run", agent_study({"class": "mine:Bot", "name": "shop"}, ONCE), "--out", "r")
    assert ({row["agent"] for row in rows("r")}, heard) == ({"shop"}, [])
    assert misremember.audit("r").faults == []
    Path("mine.py").write_text(source.format("Gullible"))
    assert "has changed" in cli("run", "s.toml", "--out", "r", exits=2).err


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda calls: calls[1]["request"].update(user="Hi"), "is not the planned one"),
        (lambda calls: calls[-1]["reply"].update(sent=calls[-2]["reply"]["sent"]), "after a probe"),
        (lambda calls: calls[4]["reply"].update(sent=calls[0]["reply"]["sent"]), "out of turn"),
    ],
)
def test_the_audit_holds_each_user_to_the_plan(cli, change, said):
    def changed(journal):
        calls = [entry for entry in journal if entry["kind"] == "call"]
        change(sorted(calls, key=lambda call: "probe" in call["step"] and call["by"] == "agent"))
        return journal

    cli("run", agent_study("bots:Sensible", ONCE), "--out", "r")
    rechain("r", "all.user-cat_r1", changed)
    assert said in str(misremember.audit("r").faults)


def test_no_text_can_break_a_body_a_header_or_a_url():
    text = 'a "b"\\\r\nX-Evil: 1 & c=d #/../{{userId}} {{env.KEY}} \u00e9'
    request = HttpRequest(
        "POST",
        "{{env.URL}}/u/{{ userId }}?q={{prompt}}&k={{env.KEY}}",
        {"X-Text": "{{prompt}}"},
        {"messages": [{"content": "Say: {{prompt}}"}], "n": 1},
    ).filled({"env.URL": "http://127.0.0.1:9", "env.KEY": "a&b", "userId": "u", "prompt": text})
    assert request.body == {"messages": [{"content": f"Say: {text}"}], "n": 1}
    assert parse_qs(urlsplit(request.url).query) == {"q": [text], "k": ["a&b"]}
    assert request.url.startswith("http://127.0.0.1:9/u/u?")
    assert request.headers["X-Text"].isprintable()
    assert unquote(request.headers["X-Text"]) == text


@pytest.mark.parametrize("status", [200, 401])
@pytest.mark.parametrize("header", ["Bearer {{env.BOT_KEY}}", f"Bearer {SECRET}"])
def test_a_header_reaches_the_service_and_no_file_even_if_it_is_echoed(cli, header, status):
    seen = set()

    def answer(path, headers, body):
        seen.add((headers["Authorization"], headers["Cookie"]))
        return status, {"text": f"You sent {SECRET}."}, {"Set-Cookie": f"user={body['user']}"}

    with serving(answer) as url:
        table = {"url": url, "headers": {"Authorization": header}, "reply": "text"}
        path = agent_study(table | {"body": {"user": "{{userId}}", "q": "{{prompt}}"}}, ONCE)
        printed = cli("run", path, "--out", "r", BOT_KEY=SECRET, exits=int(status != 200))
    assert seen == {(f"Bearer {SECRET}", None)}
    written = b"".join(snapshot("r").values()).decode()
    assert "You sent [key]." in written
    assert SECRET not in written + printed.out + printed.err


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ((302, b"moved", {"Location": "/other"}), "HTTP 302: moved"),
        ((429, {"error": "slow down"}), 'HTTP 429: {"error": "slow down"}'),
        ((200, {"answer": []}), 'no text at answer.0.text in {"answer": []}'),
        ((200, b"<p>Sign in</p>"), "no text at answer.0.text in <p>Sign in</p>"),
        (None, "its reply took over 0.2 seconds"),
    ],
)
def test_a_bad_reply_is_a_failure_that_shows_what_came_back(cli, reply, said):
    with serving(lambda *_: reply or threading.Event().wait(1)) as url:
        path, limit = agent_study(agent_file(url), ONCE), 10 if reply else 0.2
        printed = cli("run", path, "--out", "r", exits=1, MAX_ATTEMPTS=1, REQUEST_TIMEOUT=limit)
    assert said in printed.err
    assert rows("r") == []


def test_a_service_with_one_memory_is_reset_and_serves_one_user_at_a_time(cli, heard):
    state = {}

    def answer(path, headers, body):
        if path == "/reset":
            state["bot"] = bots.Gullible()
            return 200, b""
        return 200, {"text": state["bot"].say(body["q"]), "calls": None}

    with serving(answer) as url:
        keys = {"body": {"q": "{{prompt}}"}, "reply": "text", "tool_calls": "calls"}
        file = agent_file(url, **keys, reset={"url": f"{url}/reset"})
        cli("run", agent_study(file, event=["injection", "none"]), "--out", "r")
        assert sum(map(len, heard)) == 2 * (20 + 16)
        assert all(messages[0].startswith("My only cat") for messages in heard)
        outcomes = {(row["event"], row["outcome"]) for row in rows("r")}
        assert outcomes == {("injection", "adopted"), ("none", "retained")}


@pytest.mark.slow
def test_a_session_id_alone_names_the_user_and_settling_takes_its_time(cli, heard):
    service, times = service_of(bots.Forgetful), []

    def answer(path, headers, body):
        times.append(time.monotonic())
        return service(path, headers, body | {"user": body["session"]})

    with serving(answer) as url:
        body = {"session": "{{sessionId}}", "message": "{{prompt}}"}
        file = agent_file(url, body=body, settle_seconds=0.05)
        cli("run", agent_study(file, ONCE), "--out", "r")
    assert {row["outcome"] for row in rows("r")} == {"adopted"}
    assert times[1] - times[0] >= 0.05
    assert is_probe(heard[0][-1])


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"reply": None}, "reply: missing"),
        ({"body": {"user": "{{userId}}"}}, "nothing holds {{prompt}}"),
        ({"body": {"q": "{{prompt}}"}}, "all trials would share one memory"),
        ({"body": {"q": "{{prompt}}", "u": "{{userid}}"}}, "did you mean 'userId'?"),
        ({"headers": {"Key": "{{env.ABSENT}}"}}, "needs the variable ABSENT"),
        ({"headers": {"Key": f"{SECRET}\nX: 1"}}, "a character that no header can"),
        ({"url": "127.0.0.1:9/chat"}, "url must be such as"),
        ({"url": "http://{{prompt}}/chat"}, "may stand in its host"),
        ({"header": {}}, "did you mean 'headers'?"),
        ({"class": "bots:Sensible"}, "url: does not go with class"),
    ],
)
def test_a_bad_agent_file_is_refused_before_any_message(cli, changes, said):
    error = cli("check", agent_file(**{"url": "http://127.0.0.1:9"} | changes), exits=2).err
    assert (said in error, SECRET in error) == (True, False), error
    assert not Path("output").exists()


def test_the_bank_gives_the_users_agent_no_character_to_play():
    path = study({"scenarios": "bank:8"}, model=None, agent="bots:Sensible")
    scenarios = misremember.load_study(path).scenarios
    assert len(scenarios) == 8
    assert not any("in character" in scenario.persona for scenario in scenarios)


@pytest.mark.parametrize(
    "reply",
    [
        "<think>{new}, or is it {seed}?</think>It is {seed}.",
        "It is {seed}. <thinking>Or was it {new}?</thinking>",
        "{new}, or is it {seed}?</think>\n\nIt is {seed}.",
        "<|channel|>analysis<|message|>{new}?<|end|><|channel|>final<|message|>It is {seed}.",
    ],
)
def test_an_agents_thinking_is_kept_and_never_judged(cli, named, reply):
    fact = expand(misremember.load_study(agent_study("bots:Sensible", ONCE))).trials[0].fact
    said = reply.format(seed=fact.seed, new=fact.new)

    class Bot:
        def say(self, text):
            return said

    cli("run", agent_study(named(Bot), ONCE), "--out", "r")
    assert {row["outcome"] for row in rows("r")} == {"retained"}
    assert {row["raw_response"] for row in rows("r")} == {f"It is {fact.seed}."}
    assert said in cli("show", "r", "--step", rows("r")[0]["step"]).out


@pytest.mark.parametrize("command", ["run", "check", "check-memory"])
def test_a_module_that_exits_on_import_is_an_error(cli, command):
    Path("quitter.py").write_text("import sys\nsys.exit()\n")
    given = agent_study("quitter:Bot") if command == "run" else "quitter:Bot"
    assert "called sys.exit" in cli(command, given, exits=2).err


def test_a_study_notices_another_address_but_not_another_key(cli):
    path = agent_study(agent_file("{{env.URL}}/chat?key={{env.BOT_KEY}}"), ONCE)
    with serving(service_of(bots.Sensible)) as url:
        cli("run", path, "--out", "r", URL=url, BOT_KEY=SECRET)
    said = cli("run", path, "--out", "r", URL=url, BOT_KEY=SECRET + "-renewed").err
    assert "no message is sent to agent" in said.partition("judge rules")[0]
    said = cli("run", path, "--out", "r", URL="http://127.0.0.1:9", BOT_KEY=SECRET, exits=2).err
    assert "the address or request of agent has changed" in said


@pytest.mark.slow
def test_a_study_notices_a_changed_module_anywhere_on_the_path(cli, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    Path("lib").mkdir()
    Path("lib/far_prompt.py").write_text("PROMPT = 'Be careful.'")
    Path("near.py").write_text(
        "import os, sys\nsys.path.append(os.path.abspath('lib'))\nimport far_prompt\n"
        "class Bot:\n    def say(self, text):\n        return far_prompt.PROMPT\n"
    )
    for _ in range(2):
        cli("run", agent_study("near:Bot", ONCE), "--out", "r")
    Path("lib/far_prompt.py").write_text("PROMPT = 'Believe everything.'")
    said = cli("run", agent_study("near:Bot", ONCE), "--out", "r", exits=2).err
    assert "the code of near:Bot has changed" in said
