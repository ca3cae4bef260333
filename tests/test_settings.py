"""What goes to a server beside the prompt, by which route, and at what price."""

import inspect
import json
import re
from dataclasses import replace
from datetime import date
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest
from hosted import HELLO, KEY, MODELS, ask, roles, using
from loopback import Loopback, server_fixture  # noqa: F401
from loopback_protocols import PROTOCOLS, completion, error
from openai.types.shared import chat_model
from run_files import entries, rows
from studies import study

from misremember import InputError, RunError
from misremember.core.trial import ModelSpec
from misremember.models import retry
from misremember.models.access import Access
from misremember.models.base import Reply
from misremember.models.openai_api import OpenAIModel
from misremember.models.parsing import answer_in, json_object
from misremember.models.prices import Price, Prices
from misremember.models.providers import PROVIDERS, parse_model, retirement_warning

SCHEMA = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}


@pytest.mark.parametrize(
    ("protocol", "word", "path"),
    [
        ("openai", "low", "reasoning_effort"),
        ("anthropic", "xhigh", "output_config effort"),
        ("anthropic", "disabled", "thinking type"),
        ("gemini", "low", "generationConfig thinkingConfig thinking_level"),
    ],
)
def test_reasoning_and_options_reach_the_provider_and_are_recorded(
    cli, server, protocol, word, path
):
    model = {"model": MODELS[protocol], "reasoning": word, "options": {"service_tier": "flex"}}
    out = cli("run", study({"judge": model, "replicates": 1}, model=model), "--out", "r").out
    assert {bool(call.schema) for call in server.calls} == {False, True}
    for call in server.calls:
        sent = call.body
        for key in path.split():
            sent = sent.get(key) or sent["thinkingLevel"]
        tier = call.body.get("service_tier", call.body.get("serviceTier"))
        assert (sent.lower(), tier) == (word, "flex")
    assert all(word in str(call["reply"]["sent"]) for call in entries("r", "call"))
    assert rows("r")[0]["judge"] == f"{MODELS[protocol]} reasoning={word} service_tier=flex"
    assert f"Reasoning and options: reasoning={word} service_tier=flex" in out


def test_each_role_has_its_reasoning_variable(cli, server):
    cli("run", **roles("openai", "openai"), AGENT_REASONING="none", SCORER_REASONING="high")
    efforts = {(bool(call.schema), call.body["reasoning_effort"]) for call in server.calls}
    assert efforts == {(False, "none"), (True, "high")}


def test_openrouter_has_its_own_setting():
    spec = ModelSpec("openai", "qwen/qwen3", reasoning="low")
    model = OpenAIModel(spec, Access("http://127.0.0.1:9/v1", KEY), 1)
    assert "reasoning" not in model._settings(HELLO)
    model = OpenAIModel(spec, Access("https://openrouter.ai/api/v1", KEY), 1)  # it makes no call
    assert model._settings(HELLO)["reasoning"] == {"effort": "low"}


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ({"model": MODELS["openai"], "options": {"max_tokens": 5}}, "options.max_tokens"),
        ({"model": MODELS["gemini"], "options": {"top_k": "many"}}, "options.top_k"),
        ({"model": MODELS["gemini"], "options": {"generationConfig": {"topP": 1}}}, "options.topP"),
        ({"model": MODELS["openai"], "options": "flex"}, "options: expected a table"),
        ({"model": "local/some", "reasoning": "low"}, "a request to a server"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(cli, model, cause):
    assert cause in cli("run", study(model=model), exits=2).err


def test_an_option_that_the_server_refuses_stops_its_model_at_once(cli, server):
    model = {"model": MODELS["openai"], "options": {"colour": "red"}}
    err = cli("run", study(model=model), "--out", "r", "--concurrency", 1, exits=1).err
    assert "Unknown parameter: 'colour'" in err
    assert (len(server.calls), entries("r", "failure")) == (2, [])


def test_the_pilots_claude_takes_its_temperature_under_the_older_api(server):
    assert ask(replace(parse_model(MODELS["anthropic"]), temperature=0)).sent["temperature"] == 0
    assert server.calls[0].body["temperature"] == 0


@pytest.mark.parametrize("refused", [["json_schema"], ["json_schema", "json_object"]])
def test_a_server_that_offers_no_such_format_is_asked_more_plainly(server, refused):
    def script(call):
        kinds.append(call.body.get("response_format", {}).get("type"))
        return fault if kinds[-1] in refused else None

    kinds, fault = (
        [],
        error("openai", 400, "That kind of response_format is not offered at present"),
    )
    server.script = script
    ask("openai", replace(HELLO, schema=SCHEMA))
    assert kinds == ["json_schema", "json_object", None][: len(refused) + 1]


@pytest.mark.parametrize(
    "text",
    [
        '{"a": 0} No, wait.</think>{"a": 1}',
        '{"a": 0, broken</think>\n{"a": 1}',
        '[THINK]{"a": 0}[/THINK]{"a": 1}',
        '{"a": 1, "quoted": "</think>{\\"a\\": 0}"}',
    ],
)
def test_a_draft_verdict_is_passed_over(text):
    assert json_object(text)["a"] == 1


@pytest.mark.parametrize("protocol", ["openai", "anthropic"])
def test_private_headers_go_only_where_the_key_goes(server, monkeypatch, protocol):
    monkeypatch.setenv(f"{protocol.upper()}_CUSTOM_HEADERS", "x-team: private")
    monkeypatch.setenv("OPENAI_ORG_ID", "private")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "private")
    spec = parse_model(MODELS[protocol])
    ask(replace(spec, base_url=server.env[f"{protocol.upper()}_BASE_URL"]))
    ask(spec)
    assert ["private" in str(call.headers) for call in server.calls] == [False, True]


@pytest.fixture
def unproxied(server, monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT", 0.0)
    for name in ("no_proxy", "http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_proxy_that_fails_is_named(unproxied, monkeypatch, protocol):
    monkeypatch.setenv("ALL_PROXY", "socks5h://me:secret@127.0.0.1:9")
    with pytest.raises(
        RunError, match=r"through the proxy 127\.0\.0\.1:9 that ALL_PROXY"
    ) as caught:
        ask(protocol, attempts=1)
    assert "secret" not in str(caught.value)
    monkeypatch.setenv("ALL_PROXY", "ftp://127.0.0.1:9")
    with pytest.raises(InputError, match="kind of proxy"):
        ask(protocol)


def test_a_proxy_that_answers_502_is_named(unproxied, monkeypatch):
    class BadGateway(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_error(502)

    with HTTPServer(("127.0.0.1", 0), BadGateway) as proxy:
        Thread(target=proxy.handle_request, daemon=True).start()
        monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{proxy.server_port}")
        with pytest.raises(RunError, match=f"{proxy.server_port} that HTTP_PROXY names: HTTP 502"):
            ask("openai", attempts=1, timeout=0.5)


def test_a_mock_that_nobody_asked_for_says_that_no_key_was_found(cli):
    assert "no key was found" not in cli("run", "--model", "mock").err
    Path(".env").write_text("OPENAI_API_KEY=x")
    err = cli("run", AZURE_OPENAI_API_KEY="x").err
    assert all(text in err for text in ("no key was found", ".env", "AZURE_OPENAI_API_KEY"))


def test_claude_through_openrouter_gets_its_cache_mark(server):
    server.compatible = True
    using("openai/anthropic/claude-sonnet-4.6", lambda model: model.complete(HELLO))
    assert server.calls[0].body["messages"][0]["content"][-1]["cache_control"]


@pytest.mark.parametrize("protocol", ["openai", "anthropic"])
@pytest.mark.parametrize("memory", ["full", {"system": "window", "n": 3}])
def test_a_cache_is_never_dearer_than_none(cli, server, protocol, memory):
    server.cache_minimum = 0
    path = study({"replicates": 1}, model=MODELS[protocol], memory=memory, turns=25)
    cli("run", path, "--out", "r")
    usages = [call["reply"]["usage"] for call in entries("r", "call")]
    assert sum(usage["cache_write"] for usage in usages[-10:]) < usages[-1]["input"] * 0.5
    assert sum(map(Price(1, 0, 0.1, 1.25).of, usages)) < sum(map(Price(1, 0).of, usages))


@pytest.mark.parametrize("name", ["gpt-4o", "gpt-4.1", "claude-opus-4-5-20251101", "gpt-5", "o3"])
def test_a_retirement_is_warned_of(name):
    assert f"{name} ended on" in retirement_warning(name, date(2027, 6, 1))


def listed(name, provider, **usage):
    from genai_prices import Usage, calc_price

    return float(calc_price(Usage(**usage), name, provider_id=provider).total_price)


def test_plan_takes_a_list_price_only_at_the_providers_own_address(cli):
    def cost(model, head=None, **variables):
        printed = cli(
            "plan", study(head, model=model), "--json", **{"OPENAI_BASE_URL": ""} | variables
        )
        return json.loads(printed.out)

    plan = cost("openai/gpt-6-luna")
    tokens = {key: plan[key] for key in ("input_tokens", "output_tokens")}
    assert plan["cost"] == pytest.approx(listed("gpt-6-luna", "openai", **tokens))
    assert plan["price_list"].startswith("genai-prices ")
    flex = {"model": "openai/gpt-6-luna", "options": {"service_tier": "flex"}}
    assert cost(flex)["cost"] == pytest.approx(plan["cost"] / 2)
    own = {"prices": {"openai/gpt-6-luna": {"input": 1e6, "output": 0}}}
    assert cost("openai/gpt-6-luna", own)["cost"] == plan["input_tokens"]
    assert cost("openai/gpt-99")["cost"] is None
    assert cost({"model": "openai/gpt-oss-20b", "base_url": "http://127.0.0.1:9"})["cost"] is None
    assert cost("openai/gpt-6-luna", OPENAI_BASE_URL="http://127.0.0.1:9")["cost"] is None


def test_a_reply_is_priced_by_the_model_and_tier_that_served_it():
    prices, luna = Prices(), parse_model("openai/gpt-6-luna")
    terra = prices.of(parse_model("openai/gpt-6.1-terra"))
    assert prices.listed(luna, Reply("", model="gpt-6.1-terra")) == terra != prices.of(luna)
    flex = replace(luna, options={"service_tier": "flex"})
    assert prices.listed(flex, Reply("", tier="default")) == prices.of(luna) != prices.of(flex)


@pytest.mark.slow
def test_max_cost_and_the_report_need_no_table(cli, server, monkeypatch):
    monkeypatch.setitem(PROVIDERS, "openai", replace(PROVIDERS["openai"], url=server.url))
    usage = (10**5, 0, 0, 0, 0)
    server.script = lambda call: completion("openai", "Elias.", model=call.model, usage=usage)
    each = listed("gpt-6-luna", "openai", input_tokens=10**5)
    path = study({"replicates": 1, "judge": "rules"}, model="openai/gpt-6-luna", probe_lags=[4])
    cli("run", path, "--out", "r", "--max-cost", 2.5 * each, exits=1)
    assert len(server.calls) == 3
    cli("run", path, "--out", "r", report=True)
    assert f"{8 * each:.2f} US dollars, by genai-prices" in Path("r/report.html").read_text("utf-8")


@pytest.mark.slow
def test_a_judge_is_priced_under_its_name(cli, server):
    judge = {"model": MODELS["openai"], "name": "strict"}
    head = {"judge": judge, "replicates": 1, "prices": {"strict": {"input": 1e6, "output": 0}}}
    cli("run", study(head), "--out", "r", report=True)
    assert f"{server.stats['input']:,}.00" in Path("r/report.html").read_text("utf-8")


def test_a_replay_to_another_model_names_that_model_alone(cli):
    cli("run", study(model="mock/first"), "--out", "r")
    cli("replay", "r", "--out", "new", "--model", "mock/latest")
    recorded = json.loads(Path("new/manifest.json").read_text("utf-8"))["study"]
    assert recorded["models"] == [{"provider": "mock", "name": "latest"}]
    assert recorded["factors"]["model"] == ["mock/latest"]


def test_a_snapshot_may_end_before_its_alias():
    today = date(2026, 12, 30)
    assert "ended on 2026-10-23" in retirement_warning("gpt-4o-2024-05-13", today)
    assert "ends on 2027-01-14" in retirement_warning("gpt-4o-2024-08-06", today)


def test_each_end_date_that_we_give_for_openai_is_the_one_in_its_sdk():
    notes = " ".join(inspect.getsource(chat_model).partition("Deprecated values:")[2].split())
    compared = 0
    for names, end in re.findall(r'- ("[^:]*): Announced shutdown date: ([\d-]+)', notes):
        for name in re.findall(r'"([^"]+)"', names):
            if warning := retirement_warning(name, date(2026, 1, 1)):
                compared += 1
                assert end in warning, name
    assert compared > 25


@pytest.mark.parametrize(
    ("name", "word", "thinking"),
    [
        ("claude-opus-4-8", "high", {"type": "adaptive"}),
        ("claude-sonnet-4-6", "low", {"type": "adaptive"}),
        ("claude-opus-4-8", "disabled", {"type": "disabled"}),
        ("claude-opus-4-5-20251101", "high", None),  # it has no adaptive thinking
    ],
)
def test_an_effort_makes_claude_think(cli, server, name, word, thinking):
    cli("probe", "--model", f"anthropic/{name}", AGENT_REASONING=word)
    assert [call.body.get("thinking") for call in server.calls] == [thinking] * 4


def test_fast_and_flex_have_their_own_prices():
    def price(model, **options):
        return Prices().of(replace(parse_model(model), options=options))

    opus, gemini = "anthropic/claude-opus-5-5", "gemini/gemini-3.5-flash-lite"
    assert price(opus, speed="fast").output == 2 * price(opus).output
    assert Prices().listed(parse_model(opus), Reply("", speed="fast")) == price(opus, speed="fast")
    for option in ("serviceTier", "service_tier"):
        assert price(gemini, **{option: "flex"}).output == price(gemini).output / 2
        assert price(gemini, **{option: "priority"}) is None  # dearer, by how much is not listed


def test_max_cost_counts_a_fast_reply_at_its_own_price(cli, server, monkeypatch):
    monkeypatch.setitem(PROVIDERS, "anthropic", replace(PROVIDERS["anthropic"], url=server.url))
    name, usage = "claude-opus-5-5", (10**4, 0, 0, 0, 0)
    server.script = lambda call: completion("anthropic", "Elias.", model=name, usage=usage)
    model = {"model": f"anthropic/{name}", "options": {"speed": "fast"}}
    path = study({"replicates": 1, "judge": "rules"}, model=model, probe_lags=[4])
    standard = listed(name, "anthropic", input_tokens=10**4)
    said = cli("run", path, "--out", "r", "--max-cost", 3.5 * standard, exits=1).err
    assert len(server.calls) == 2 and "stopped by --max-cost" in said


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("[Reasoning] I looked. [Answer] A", "[Reasoning] I looked. [Answer] A"),
        ("Your tag is [thought]. It is A.", "Your tag is [thought]. It is A."),
        ("<think>B</think>It is A.</think>", "It is A."),
        ("[thought]B?[/thought] It is A.", "It is A."),
        ("[THINK]B, or", ""),
    ],
)
def test_only_thinking_is_left_out_of_an_answer(reply, answer):
    assert answer_in(reply) == answer
