"""What is sent to each provider, and what a run makes of the replies."""

import json
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest
from hosted import HELLO, KEY, MODELS, ask, is_probe, roles, using
from loopback import reading, server_fixture, structured_text  # noqa: F401
from loopback_protocols import CUT_OFF, PROTOCOLS, REFUSED, Response, completion, error
from run_files import entries, rows, snapshot

from misremember.core.errors import InputError, ModelDownError
from misremember.models.access import NO_KEY, access_for
from misremember.models.base import Request
from misremember.models.providers import default_model, parse_model, same_model

each_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)
SCHEMA = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}


def settings(call):
    return call.body.get("generationConfig", call.body)


@each_protocol
def test_each_provider_is_agent_and_judge_and_no_non_answer_is_scored(server, cli, protocol):
    odd = [
        completion(protocol, ""),
        completion(protocol, "", CUT_OFF[protocol]),
        completion(protocol, "It is Elias", REFUSED[protocol]),
        completion(protocol, "It is Elias, or", CUT_OFF[protocol]),
        completion(protocol, "Nolan \u274c\ud83d"),
        completion(protocol, "Unreadable Elias"),
    ]

    def script(call):
        if call.schema and "Unreadable" in call.user:
            return completion(protocol, "Looks right to me.")
        if len(server.calls) <= 2:  # these two are written to memory, and sent back ever after
            return completion(protocol, "\ud83d" * len(server.calls))
        return odd.pop() if odd and is_probe(call) else None

    server.script = script
    cli("run", **roles(protocol, protocol))
    table = rows("run")
    usual = [row for row in table if row["raw_response"].startswith("As I recall")]
    assert len(usual) == 6
    assert all(row["raw_response"].endswith(f" {row['recalled_name']}.") for row in usual)
    others = [row for row in table if row not in usual]
    assert sorted((r["raw_response"], r["status"], r["outcome"], r["cut_off"]) for r in others) == [
        ("", "empty", "", "False"),
        ("", "empty", "", "True"),
        ("It is Elias", "refused", "", "False"),
        ("It is Elias, or", "scored", "cut_off", "True"),
        ("Nolan \u274c\ufffd", "scored", "adopted", "False"),
        ("Unreadable Elias", "unscored", "", "False"),
    ]
    assert {r["correct_retention"] + r["type2_level"] for r in table if not r["outcome"]} == {""}
    assert sum(bool(call.schema) for call in server.calls) == 8 + 3
    assert [e["unscored"]["raw"] for e in entries("run", "verdict") if "unscored" in e] == [
        "\n".join(["Looks right to me."] * 3)
    ]


@each_protocol
def test_a_verdict_is_read_from_the_wire_or_asked_for_again(server, cli, protocol):
    def judge(call):
        good = structured_text(call)
        if call.user not in asked:
            asked.add(call.user)
            bad = [f"It said {reading('Elias')}. Verdict: {good}", f"<think>{good}", '{"a": ""}']
            return bad[len(asked) % 3]
        return "<think>try {x}</think>" + good

    asked = set()
    server.structured = judge
    cli("run", **roles("mock/latest", protocol))
    scores = [(r["status"], r["recalled_name"], r["evidence"]) for r in rows("run")]
    assert scores == [("scored", "Nolan", "As I remember it: Mara's brother is named Nolan")] * 12
    assert len(server.calls) == 12 + len(asked)


@each_protocol
def test_usage_counts_cache_within_input_and_reasoning_within_output(server, protocol):
    written = 0 if protocol == "gemini" else 30
    server.queue(completion(protocol, "hi", usage=(100, 2000, written, 5, 40)))
    expected = {"input": 2100 + written, "cached": 2000, "output": 45, "reasoning": 40}
    assert ask(protocol).usage == expected | ({"cache_write": 30} if written else {})


@each_protocol
def test_usage_that_is_missing_or_odd_is_unknown_and_the_reply_is_kept(server, protocol):
    async def work(model):
        return [await model.complete(HELLO) for _ in odd]

    odd = [None, "n/a", [], {"prompt_tokens": "9", "input_tokens": -1, "promptTokenCount": None}]
    body = completion(protocol, "hi").body
    server.queue(*(Response(body | {"usage": usage, "usageMetadata": usage}) for usage in odd))
    assert [(reply.text, reply.usage) for reply in using(protocol, work)] == [("hi", {})] * 4


@pytest.mark.parametrize("model", [*PROTOCOLS, "openai/gpt-4o-mini"])
def test_a_growing_memory_is_read_from_the_cache(server, model):
    async def work(opened):
        return [await opened.complete(request) for request in requests]

    blocks = ("P" * 5000, *(f"\nrecord {turn}" for turn in range(30)))
    requests = [Request(blocks[:n], "Hi?", 9, tail=f"\n\ntail {n}") for n in (1, 15, 30, 31)]
    cached = [reply.usage["cached"] for reply in using(model, work)]
    assert [call.system for call in server.calls] == [request.system_text for request in requests]
    assert 0 == cached[0] < 1250 == cached[1] < cached[2] < cached[3]
    marks = {"anthropic": [30], "openai": list(range(31))}.get(model, [])
    assert server.calls[-1].marks == marks


@each_protocol
def test_blank_system_blocks_and_a_large_cap_are_accepted(server, protocol):
    async def work(model):
        await model.complete(Request(("A", "", " "), "Hi?", 64_000, tail=" "))
        await model.complete(Request((), "Hi?", 9))

    using(protocol, work)
    assert [call.system.strip() for call in server.calls] == ["A", ""]


@each_protocol
def test_no_sampling_setting_is_sent_unasked(server, protocol):
    reply = ask(protocol, replace(HELLO, seed=7))
    assert not {"temperature", "top_p", "topP", "seed"} & {*settings(server.calls[0]), *reply.sent}
    cap = {"openai": "max_completion_tokens", "gemini": "maxOutputTokens"}
    assert settings(server.calls[0])[cap.get(protocol, "max_tokens")] == HELLO.max_tokens


@pytest.mark.parametrize("model", ["openai/gpt-4o-mini", MODELS["gemini"]])
def test_sampling_that_is_asked_for_is_sent_and_recorded(server, model):
    reply = ask(replace(parse_model(model), temperature=0.0, top_p=0.5))
    sent = settings(server.calls[0])
    assert (sent["temperature"], sent.get("top_p", sent.get("topP"))) == (0, 0.5)
    assert (reply.sent["temperature"], reply.sent["top_p"]) == (0, 0.5)


@pytest.mark.parametrize(
    ("model", "code", "calls"), [("openai", 1, 2), ("anthropic/claude-opus-4-8", 2, 0)]
)
def test_sampling_that_is_refused_is_never_dropped(server, cli, model, code, calls):
    err = cli("run", **roles(model, "rules"), AGENT_TEMPERATURE=0, exits=code).err
    assert len(server.calls) == calls
    assert "temperature" in err


@pytest.mark.parametrize("refused", ["max_tokens", "max_completion_tokens", "json_schema"])
def test_a_keyless_compatible_server_is_asked_in_its_own_dialect(server, refused):
    async def twice(model):
        return [await model.complete(replace(HELLO, schema=SCHEMA)) for _ in range(2)]

    server.compatible = True
    unknown = error("openai", 422, f"{refused} is not supported")
    server.script = lambda call: unknown if f'"{refused}"' in json.dumps(call.body) else None
    replies = using("openai/qwen3:8b", twice)
    assert [call.answered for call in server.calls] == [False, True, True]
    assert {call.key for call in server.calls} == {NO_KEY}
    assert HELLO.max_tokens in replies[1].sent.values()
    assert refused not in (*replies[1].sent, *replies[1].sent.values())


@each_protocol
def test_no_other_credential_or_backend_is_picked_up(server, monkeypatch, protocol):
    for name in ("ANTHROPIC_AUTH_TOKEN", "OPENAI_ADMIN_KEY", f"{protocol.upper()}_API_KEY"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    url = server.url + ("/v1" if protocol == "openai" else "")
    ask(replace(parse_model(MODELS[protocol]), base_url=url))
    assert server.calls[0].key == NO_KEY
    assert KEY not in str(server.calls[0].headers)


@each_protocol
def test_a_hosted_address_needs_a_well_formed_key(protocol):
    spec, name = parse_model(MODELS[protocol]), f"{protocol.upper()}_API_KEY"
    with pytest.raises(InputError, match=f"needs a key: set {name}"):
        access_for(spec, {})
    for key in (f"{KEY}\n{KEY}", f"Bearer {KEY}", f"\u201c{KEY}\u201d"):
        with pytest.raises(InputError, match=name) as caught:
            access_for(spec, {name: key})
        assert KEY not in str(caught.value)


@each_protocol
def test_a_dead_judge_stops_the_run_with_one_line_and_no_key_is_written(server, cli, protocol):
    server.keys, server.latency = {"agent-key"}, lambda call: 0 if call.schema else 0.01
    variables = roles("openai/gpt-4.1", protocol) | {"REPLICATES": 20, "CONCURRENCY": 2}
    out, err = cli("run", **variables, AGENT_API_KEY="agent-key", SCORER_API_KEY=KEY, exits=1)
    (line,) = [line for line in err.splitlines() if line.startswith("error")]
    assert f"the judge {MODELS[protocol]}: the key was refused" in line
    assert len(server.calls) < 40  # of 1,420
    assert len(entries("run", "call")) == sum(call.answered for call in server.calls)
    assert {row["status"] for row in rows("run")} == {"pending"}
    written = b"".join(snapshot("run").values()).decode() + out + err
    assert KEY not in written and "agent-key" not in written


def test_a_retired_model_is_tried_and_its_refusal_names_the_successor(server, cli):
    err = cli("run", **roles("openai/gpt-5-mini", "rules"), exits=1).err
    (line,) = [line for line in err.splitlines() if line.startswith("error")]
    assert [call.model for call in server.calls] == ["gpt-5-mini"] * 2
    assert "successor is gpt-6.1-terra" in line


def test_a_refused_key_is_not_blamed_on_a_retirement(server):
    server.keys = set()
    with pytest.raises(ModelDownError, match="key was refused") as caught:
        ask("openai/gpt-4o-mini")
    assert "successor" not in str(caught.value)


def test_a_default_moves_to_its_successor_on_its_last_day():
    assert default_model("openai", date(2027, 1, 13)) == ("gpt-4o-mini", "")
    name, notice = default_model("openai", date(2027, 1, 14))
    assert name == "gpt-6-luna" and "gpt-4o-mini" in notice


def test_a_judge_that_is_rerouted_is_flagged(server, cli):
    cli("run", **roles("mock", "gemini/gemini-2.5-flash"))
    assert "gemini-3.5-flash-lite was served" in Path("run/summary.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("asked", "served", "same"),
    [
        ("openai/gpt-4o-mini", "gpt-4o-mini-2024-07-18", True),
        ("anthropic/claude-opus-4-5", "claude-opus-4-5-20251101", True),
        ("gemini/gemini-3.5-flash", "models/gemini-3.5-flash-001", True),
        ("openai/llama3", "llama3:latest", True),
        ("openai/gpt-4o", "gpt-4o-mini-2024-07-18", False),
        ("openai/gpt-4o-2024-05-13", "gpt-4o-2024-08-06", False),
        ("gemini/gemini-3.5-flash", "gemini-3.5-flash-lite", False),
        ("openai/qwen3:8b", "qwen3:4b", False),
    ],
)
def test_a_snapshot_is_the_same_model_and_a_sibling_is_not(asked, served, same):
    assert same_model(asked, served) is same
