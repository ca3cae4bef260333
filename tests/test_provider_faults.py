"""What each wire protocol can do to one call: odd replies, errors, waits and echoed keys."""

import asyncio
import json
import time
import traceback
from dataclasses import replace
from datetime import UTC, datetime
from email.utils import formatdate

import pytest
from hosted import HELLO, KEY, ask, using
from loopback import DROP, HALF, HANG, TRICKLE, server_fixture  # noqa: F401
from loopback_protocols import PROTOCOLS, Response, bad_key, completion, error

from misremember.core.errors import ContextOverflowError, ModelDownError, RunError, TrialError
from misremember.models import retry
from misremember.models.base import Request
from misremember.models.retry import FIRST_WAIT

each_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)


@pytest.fixture(autouse=True)
def brief_backoff(monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT", 0.0)


def read_each(server, protocol, responses):
    """One call for each response, with no second attempt."""
    server.queue(*responses)

    async def work(model):
        return [await model.complete(HELLO) for _ in responses]

    return using(protocol, work, attempts=1)


def quota(quota_id, value="10", delay="34s"):
    rpc = "type.googleapis.com/google.rpc."
    details = [
        {"@type": rpc + "QuotaFailure", "violations": [{"quotaId": quota_id, "quotaValue": value}]},
        {"@type": rpc + "RetryInfo", "retryDelay": delay},
    ]
    return error("gemini", 429, "You exceeded your current quota", details=details)


def message(finish="stop", **fields):
    return Response({"choices": [{"message": fields, "finish_reason": finish}]})


def candidate(finish, *parts):
    return Response({"candidates": [{"content": {"parts": parts}, "finishReason": finish}]})


@pytest.mark.parametrize(
    ("protocol", "stop", "reasons"),
    [
        ("openai", "end", "stop tool_calls function_call eos_token"),
        ("openai", "length", "length max_tokens model_length"),
        ("openai", "refusal", "content_filter"),
        ("anthropic", "end", "end_turn stop_sequence tool_use a_new_reason"),
        ("anthropic", "length", "max_tokens pause_turn model_context_window_exceeded"),
        ("anthropic", "refusal", "refusal"),
        ("gemini", "end", "STOP FINISH_REASON_UNSPECIFIED"),
        ("gemini", "length", "MAX_TOKENS CONTINUATION"),
        (
            "gemini",
            "refusal",
            "SAFETY RECITATION LANGUAGE OTHER BLOCKLIST PROHIBITED_CONTENT SPII ESCALATION "
            "MODEL_ARMOR A_NEW_FILTER",
        ),
    ],
)
def test_every_stop_reason_is_sorted_and_kept(server, protocol, stop, reasons):
    reasons = reasons.split()
    replies = read_each(server, protocol, [completion(protocol, "hi", r) for r in reasons])
    assert [(r.text, r.stop, r.stop_detail) for r in replies] == [("hi", stop, r) for r in reasons]
    assert len(server.calls) == len(reasons)


THINKING = {"type": "thinking", "thinking": "hm", "signature": "s"}
TEXTS = [{"type": "text", "text": "h"}, {"type": "text", "text": "i"}]
SHAPES = {
    "openai": [
        (message(content=None), "", "end"),
        (message("length", content="", reasoning_content="hm"), "", "length"),
        (message(content="hi", reasoning_content="hm"), "hi", "end"),
        (message(content=[THINKING, *TEXTS]), "hi", "end"),
        (message(None, content="hi"), "hi", "end"),
        (message(content=None, refusal="No."), "No.", "refusal"),
        (message(content="<think>Elias or {Nolan}?</think>\n\nhi"), "hi", "end"),
        (message(content="Elias or Nolan?\n</think>hi"), "hi", "end"),
        (message(content="<think>Elias or Nolan"), "", "length"),
        (message(content="[THINK]Nolan?[/THINK]hi"), "hi", "end"),
        (error("openai", 400, "The model output limit was reached"), "", "length"),
        (error("openai", 400, code="content_policy_violation"), "", "refusal"),
    ],
    "anthropic": [
        (Response({"content": [THINKING, *TEXTS], "stop_reason": "end_turn"}), "hi", "end"),
        (Response({"content": [THINKING], "stop_reason": "max_tokens"}), "", "length"),
        (completion("anthropic", ""), "", "end"),
        (completion("anthropic", "<think>Nolan?</think> hi"), "hi", "end"),
        (completion("anthropic", "", "refusal"), "", "refusal"),
        (completion("anthropic", '{"a": 1}', "schema_enforcement_failed"), "", "end"),
    ],
    "gemini": [
        (completion("gemini", "", "MAX_TOKENS"), "", "length"),
        (completion("gemini", ""), "", "end"),
        (completion("gemini", "<thought>Nolan?</thought>hi"), "hi", "end"),
        (
            candidate("STOP", {"text": "hm", "thought": True}, {"text": "h"}, {"text": "i"}),
            "hi",
            "end",
        ),
        (Response({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}), "", "refusal"),
        (Response({"candidates": [{"finishReason": "SAFETY"}]}), "", "refusal"),
    ],
}


@each_protocol
def test_the_answer_is_found_in_every_shape_and_reasoning_is_no_part_of_it(server, protocol):
    replies = read_each(server, protocol, [shape[0] for shape in SHAPES[protocol]])
    assert [(r.text, r.stop) for r in replies] == [shape[1:] for shape in SHAPES[protocol]]


@each_protocol
def test_broken_characters_are_replaced_on_receipt(server, protocol):
    body = json.dumps(completion(protocol, "x@").body).encode()
    responses = [
        completion(protocol, "x\ud83d", model="m\ud83d"),
        Response(body.replace(b"@", b"\xf0\x9f")),
        Response(b"\xef\xbb\xbf" + body.replace(b"@", "\u274c".encode())),
    ]
    replies = read_each(server, protocol, responses)
    assert [reply.text for reply in replies] == ["x\ufffd", "x\ufffd", "x\u274c"]
    assert replies[0].model == "m\ufffd"


def passing_faults(protocol):
    bodies = [
        b"<html>Wait</html>",
        b'{"choices": [{"mess',
        b"",
        b"null",
        b"[]",
        b'"x"',
        b"d\xe9j\xe0",
    ]
    hollow = [{}, {"choices": []}, {"choices": [{"message": {}}]}, {"content": []}]
    hollow += [{"candidates": []}, {"candidates": [{}]}, {"error": "x"}, {"error": [1]}]
    own = {
        "openai": [
            error("openai", 429, code="rate_limit_exceeded"),
            error("openai", 429, code="slow_down"),
            completion("openai", "half", "error"),
            completion("openai", "half", "abort"),
        ],
        "anthropic": [
            error("anthropic", 429, "See your usage limits"),
            error("anthropic", 429, details={"error_code": "ramp_limit_exceeded"}),
            error(
                "anthropic", 429, details={"error_code": "schema_compilation_rate_limit_exceeded"}
            ),
        ],
        "gemini": [quota("RequestsPerMinute", delay="0s"), candidate("MALFORMED_RESPONSE")],
    }
    return {
        "status": [error(protocol, code) for code in (408, 409, 429, 500, 502, 503, 504, 529)],
        "malformed 200": [Response(body) for body in bodies + hollow],
        "malformed error": [Response(body, 502) for body in bodies + hollow],
        "error in a 200": [
            Response({"error": {"code": 429, "message": "x"}}),
            Response(error(protocol, 500).body),
        ],
        "told to retry": [error(protocol, 400, headers={"x-should-retry": "true"})],
        "connection": [DROP, HALF],
        "the provider's own": own[protocol],
    }


@each_protocol
@pytest.mark.parametrize("kind", passing_faults("openai"))
def test_a_passing_fault_costs_one_attempt_and_never_becomes_a_reply(server, protocol, kind):
    faults, log = passing_faults(protocol)[kind], []
    server.queue(*faults, completion(protocol, "hi"))
    assert ask(protocol, log=log.append, attempts=50).text == "hi"
    assert len(server.calls) == len(log) + 1 == len(faults) + 1  # no SDK retries on its own


@each_protocol
@pytest.mark.parametrize("stall", [HANG, TRICKLE])
def test_a_stalled_call_times_out(server, protocol, stall):
    server.queue(stall, completion(protocol, "hi"))
    assert ask(protocol, timeout=0.15).text


NO_CREDIT = (
    "insufficient_quota credit_balance_exhausted organization_spend_limit_exceeded "
    "project_spend_limit_exceeded organization_usage_limit_exceeded"
)
LASTING = [
    *((p, bad_key(p, "x"), "key was refused") for p in PROTOCOLS),
    *((p, error(p, 402), "out of credit") for p in PROTOCOLS),
    *((p, error(p, 404), "unknown") for p in PROTOCOLS),
    *((p, error(p, 429, headers={"retry-after": "3600"}), "wait of 3600 s") for p in PROTOCOLS),
    *((p, Response({"error": {"code": 402}}), "out of credit") for p in PROTOCOLS),
    *(("openai", error("openai", 429, code=c), "quota is spent") for c in NO_CREDIT.split()),
    ("openai", error("openai", 429, type="insufficient_quota"), "quota is spent"),
    *(
        ("anthropic", error("anthropic", 429, details={"error_code": code}), "quota is spent")
        for code in ("enforced_spend_limit_reached", "contract_spend_limit_reached")
    ),
    ("anthropic", error("anthropic", 400, "Your credit balance is too low"), "quota is spent"),
    ("anthropic", error("anthropic", 400, "You reached your API usage limits"), "quota is spent"),
    ("gemini", quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier"), "daily quota"),
    ("gemini", quota("RequestsPerMinute", value="0"), "no quota"),
    ("gemini", quota("RequestsPerMinute", delay="900s"), "wait of 900 s"),
    ("gemini", candidate("PUP_LIMITED_DISABLED"), "restricted"),
]


@pytest.mark.parametrize(("protocol", "response", "cause"), LASTING)
def test_a_lasting_fault_is_named_and_no_call_follows_it(server, protocol, response, cause):
    async def twice(model):
        for _ in range(2):
            with pytest.raises(ModelDownError, match=f"^{protocol}/.*{cause}"):
                await model.complete(HELLO)

    server.script = lambda call: response
    using(protocol, twice)
    assert [call.user for call in server.calls].count(HELLO.user) == 1


@pytest.mark.parametrize(
    ("protocol", "response"),
    [
        ("openai", error("openai", 400, "This model's maximum context length is 8192 tokens")),
        ("openai", error("openai", 400, code="context_length_exceeded")),
        ("openai", error("openai", 400, "the request exceeds the available context size")),
        ("anthropic", error("anthropic", 400, "prompt is too long: 9 tokens > 8 maximum")),
        ("anthropic", error("anthropic", 413)),
        ("anthropic", completion("anthropic", "", "model_context_window_exceeded")),
        ("gemini", error("gemini", 400, "The input token count (9) exceeds the maximum (8)")),
    ],
)
def test_an_overflow_fails_its_own_request_only(server, protocol, response):
    async def work(model):
        with pytest.raises(ContextOverflowError, match="does not fit"):
            await model.complete(HELLO)
        return await model.complete(HELLO)

    server.queue(response, completion(protocol, "hi"))
    assert using(protocol, work).text == "hi"


@pytest.mark.parametrize("protocol", ["openai", "anthropic"])
def test_a_failure_inside_the_sdk_is_one_message(server, protocol):
    with pytest.raises(RunError, match=r"client library failed.*UnicodeEncodeError"):
        ask(protocol, Request(("x\ud83d",), "Hello?", 10))


@each_protocol
def test_attempts_are_bounded_and_the_message_names_the_address(server, protocol):
    server.script = lambda call: DROP
    with pytest.raises(ModelDownError, match=f"3 attempts at {server.url.removeprefix('http://')}"):
        ask(protocol, attempts=3)
    assert [call.user for call in server.calls] == ["Hello?"] * 3 + ["Reply with the word OK."]


@each_protocol
@pytest.mark.parametrize("status", [400, 402, 403, 404, 422, 500])
def test_a_request_that_always_fails_is_no_evidence_about_the_model(server, protocol, status):
    async def work(model):
        for _ in range(20):
            with pytest.raises(TrialError, match=f"HTTP {status}"):
                await model.complete(HELLO)
        return await model.complete(replace(HELLO, user="Anything else?"))

    server.script = lambda call: error(protocol, status) if call.user == HELLO.user else None
    assert using(protocol, work, attempts=2).text


@each_protocol
def test_a_model_that_refuses_even_a_harmless_request_is_down(server, protocol):
    async def work(model):
        failures = []
        for _ in range(20):
            with pytest.raises(RunError, match="no access") as caught:
                await model.complete(HELLO)
            failures.append(caught.type is ModelDownError)
        return failures

    server.script = lambda call: error(protocol, 403, "no access")
    assert using(protocol, work) == [False] * 7 + [True] * 13
    assert len(server.calls) == 8 + 1


@pytest.fixture
def waits(monkeypatch):
    """The pauses between attempts, which are noted and not taken."""
    taken = []

    async def note(policy, seconds):
        taken.append(seconds)

    monkeypatch.setattr(retry, "FIRST_WAIT", FIRST_WAIT)
    monkeypatch.setattr(retry.RetryPolicy, "_sleep", note)
    return taken


def test_the_waits_outlast_a_limit_of_one_minute(server, waits):
    server.script = lambda call: error("openai", 429) if sum(waits) < 61 else None
    assert ask("openai").text


@pytest.mark.parametrize(
    "headers",
    [
        lambda now: {"X-RateLimit-Reset": int((now + 55) * 1000), "X-RateLimit-Remaining": 0},
        lambda now: {"X-RateLimit-Reset": int(now + 55)},
        lambda now: {"RateLimit-Reset": 55},
        lambda now: {
            "x-ratelimit-reset-requests": "54s500ms",
            "x-ratelimit-reset-tokens": "6m0s",
            "x-ratelimit-remaining-tokens": 900,
        },
        lambda now: {
            "anthropic-ratelimit-requests-reset": datetime.fromtimestamp(now + 55, UTC).isoformat()
        },
    ],
)
def test_the_time_at_which_a_limit_resets_is_kept(server, waits, headers):
    server.queue(error("openai", 429, headers=headers(time.time())))
    ask("openai")
    assert 50 < sum(waits) < 70


def test_a_rate_limit_uses_up_no_attempts_while_other_calls_get_through(server):
    async def work(model):
        unlucky = asyncio.create_task(model.complete(replace(HELLO, user="Me?")))
        while not unlucky.done():
            await model.complete(HELLO)
        return await unlucky

    limited = error("openai", 429, headers={"retry-after-ms": 40})
    server.queue(*[limited] * 8, when=lambda call: call.user == "Me?")
    assert using("openai", work, attempts=3).text


@pytest.mark.slow
def test_time_outs_lower_the_calls_in_flight(server):
    async def work(model):
        return await asyncio.gather(*(model.complete(HELLO) for _ in range(24)))

    def one_at_a_time(call):
        busy_until.append(max(busy_until[-1], call.at) + 0.06)
        return busy_until[-1] - call.at

    busy_until, log = [0], []
    server.latency = one_at_a_time
    assert len(using("openai", work, log=log.append, timeout=0.36)) == 24
    assert 0 < len(log) < 16


@pytest.mark.parametrize(
    ("protocol", "response"),
    [
        *((p, error(p, 429, headers={"retry-after": "0.15"})) for p in PROTOCOLS),
        ("anthropic", error("anthropic", 529, headers={"retry-after-ms": 150, "retry-after": 99})),
        ("gemini", quota("RequestsPerMinute", delay="0.15s")),
    ],
)
def test_the_wait_that_the_server_names_is_kept(server, protocol, response):
    server.queue(response)
    ask(protocol)
    first, second = server.calls
    assert 0.15 <= second.at - first.at < 10


def test_a_wait_may_be_a_date_and_nonsense_is_no_wait(server):
    waits = ["soon", "-1", "nan", "inf", formatdate(0), formatdate(time.time() + 7250, usegmt=True)]
    server.queue(*(error("openai", 429, headers={"retry-after": wait}) for wait in waits))
    with pytest.raises(ModelDownError, match=r"wait of 72\d\d s"):
        ask("openai")
    assert len(server.calls) == len(waits)


def test_without_a_named_wait_the_pauses_double(server, monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT", 0.04)
    server.queue(*[error("openai", 500)] * 3)
    ask("openai")
    times = [call.at for call in server.calls]
    assert [times[i + 1] - times[i] >= 0.04 * 2**i for i in range(3)] == [True] * 3


def test_a_waiting_call_ends_when_another_finds_the_model_down(server):
    async def work(model):
        calls = (model.complete(HELLO) for _ in range(2))
        return await asyncio.wait_for(asyncio.gather(*calls, return_exceptions=True), 5)

    server.queue(error("openai", 429, headers={"retry-after": 200}), error("openai", 401))
    assert [type(result) for result in using("openai", work)] == [ModelDownError] * 2


@pytest.mark.slow
def test_the_gate_halves_once_for_a_burst_of_rate_limits_and_then_recovers(server):
    async def work(model):
        peaks = []
        for calls in (8, 30, 8):
            server.stats["peak"] = 0
            await asyncio.gather(*(model.complete(HELLO) for _ in range(calls)))
            peaks.append(server.stats["peak"])
        return peaks

    def script(call):
        crowd.append(server.stats["in_flight"])
        return error("openai", 429, headers={"retry-after": 0.1}) if len(crowd) <= 8 else None

    crowd = []
    server.script = script
    server.latency = lambda call: 0.01 if 16 < len(crowd) <= 46 else 0.2
    first, _, last = using("openai", work, concurrency=8)
    assert (first, max(crowd[8:16]), last) == (8, 4, 8)


@each_protocol
def test_an_echoed_key_reaches_no_log_or_exception_chain(server, monkeypatch, protocol):
    async def work(model):
        await model.complete(HELLO)
        with pytest.raises(ModelDownError, match=r"\[key\]") as caught:
            await model.complete(HELLO)
        return caught.value, model

    monkeypatch.setenv(f"{protocol.upper()}_API_KEY", f" {KEY}\r\n")
    long = error(protocol, 500, "x" * 370 + KEY)  # redacted before it is shortened
    server.queue(long, completion(protocol, f"is {KEY}", model=KEY), bad_key(protocol, KEY))
    log = []
    failure, model = using(protocol, work, log=log.append)
    seen = [*log, repr(model), *traceback.format_exception(failure)]
    while failure:
        seen.append(repr(failure))
        failure = failure.__cause__ or failure.__context__
    assert {call.key for call in server.calls} == {KEY}
    assert KEY[:12] not in "".join(seen)
