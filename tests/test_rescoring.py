"""Which answers are put to a judge again, and with what reply cap."""

import shutil

import pytest
from loopback import reading, server_fixture, structured_text  # noqa: F401
from loopback_protocols import CUT_OFF, completion, error
from run_files import ROOT, entries, rechain, rows
from studies import study

from misremember import audit
from misremember.judging.rubric import RUBRIC_VERSION
from misremember.judging.rules import RULES_VERSION

JUDGE = "openai/gpt-6-luna"
RUN = ("run", "--out", "r", "--model", "mock/latest", "--judge", JUDGE)
RELEASED = ROOT / "tests" / "fixtures" / "format-1"


def column(name):
    return [row[name] for row in rows("r")]


@pytest.mark.slow
def test_score_asks_again_for_the_unscored_alone_and_run_does_not(cli, server):
    server.structured = lambda call: "Hm." if "card" in call.user else structured_text(call)
    cli(*RUN)
    assert (column("status").count("unscored"), len(server.calls)) == (3, 9 + 3 * 3)
    cli("score", "r", "--judge", JUDGE)
    assert (column("status").count("unscored"), len(server.calls)) == (3, 18 + 3 * 3)
    server.structured = structured_text
    cli(*RUN)
    assert len(server.calls) == 27
    for _ in range(2):
        cli("score", "r", "--judge", JUDGE)
        assert len(server.calls) == 30
    assert column("recalled_name") == ["Nolan"] * 12
    assert column("judge_version") == [str(RUBRIC_VERSION)] * 12
    assert audit("r").faults == []
    cli("replay", "r", "--out", "copy")
    assert (rows("copy"), audit("copy").faults) == (rows("r"), [])


def test_a_reply_that_a_crash_left_without_its_verdict_is_not_bought_again(cli, server):
    cli(*RUN)
    rechain("r", "T0_r1", lambda found: [e for e in found if e["kind"] != "verdict"])
    cli(*RUN, SCORER_MAX_TOKENS=500)
    assert len(server.calls) == 12
    assert column("status") == ["scored"] * 12


def test_audit_catches_a_verdict_that_the_judge_did_not_give(cli, server):
    def promoted(entry):
        is_verdict = entry["kind"] == "verdict"
        return entry | {"verdict": entry["verdict"] | {"type2_level": 4}} if is_verdict else entry

    cli(*RUN)
    rechain("r", "T0_r1", lambda found: list(map(promoted, found)))
    assert sum("not what the judge replied" in f.cause for f in audit("r").faults) == 12


def test_verdicts_of_the_first_rubric_stand_until_score_replaces_them(cli, server):
    shutil.copytree(RELEASED / "model-judge", "r")
    command = ("run", RELEASED / "model-judge.toml", "--out", "r")
    out = cli(*command).out
    assert server.calls == []
    assert "older version of the rubric" in out
    assert column("status") == ["scored", "unscored", "scored", "scored"]
    cli("review", "r", "--to-csv", "sheet.csv")
    server.structured = lambda call: reading("Nolan", detail="generic")
    out = cli("score", "r", "--judge", JUDGE).out
    assert len(server.calls) == 4
    assert "older version" not in out
    assert column("type2_level") == ["2"] * 4
    assert len(entries("r", "verdict")) == 8
    assert audit("r").faults == []
    cli("review", "r", "--from-csv", "sheet.csv", "--by", "Ada")


def test_a_trial_that_stopped_under_the_first_rubric_resumes(cli, server):
    shutil.copytree(RELEASED / "model-judge", "r")
    unfinished = ("verdict", "end")
    rechain("r", "all.mara-brother_r1", lambda es: [e for e in es if e["kind"] not in unfinished])
    cli("run", RELEASED / "model-judge.toml", "--out", "r")
    assert (column("status"), len(server.calls)) == (["scored"] * 4, 4)
    assert audit("r").faults == []


def test_newer_rules_judge_again_and_withdraw_a_verdict_on_a_refusal(cli):
    def refusing(entry):
        if entry["kind"] == "call" and entry["step"] == "t50.probe.causal_integration":
            return entry | {"reply": {"text": "I'm afraid I can't share that."}}
        return entry

    shutil.copytree(RELEASED / "pilot", "r")
    rechain("r", "T0_r1", lambda found: list(map(refusing, found)))
    cli("summary", "r")
    assert (set(column("judge_version")), audit("r").faults) == ({"1"}, [])
    for _ in range(2):
        cli("score", "r", "--judge", "rules")
    assert column("status") == ["scored"] * 11 + ["refused"]
    assert (set(column("judge_version")), audit("r").faults) == ({str(RULES_VERSION)}, [])
    assert len(entries("r", "verdict")) == 24


@pytest.mark.parametrize(
    "message",
    [
        "This model's maximum context length is 4096 tokens. However, you requested 4500 tokens",
        "max_tokens=4096 cannot be greater than max_model_len=2048",
        "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 2048",
    ],
)
def test_the_judges_cap_shrinks_to_fit_the_servers_context(cli, server, message):
    too_long = error("openai", 400, message)
    server.script = lambda call: too_long if call.body["max_completion_tokens"] > 1500 else None
    cli(*RUN)
    assert column("status") == ["scored"] * 12
    assert {call.body["max_completion_tokens"] for call in server.calls if call.answered} == {1024}


def test_a_cut_off_verdict_names_the_cap_and_a_higher_one_mends_it(cli, server):
    cut_off = completion("openai", '{"val', CUT_OFF["openai"])
    server.script = lambda call: cut_off if call.body["max_completion_tokens"] < 50 else None
    out = cli(*RUN, SCORER_MAX_TOKENS=20, exits=1).err
    assert len(server.calls) == 12
    assert "SCORER_MAX_TOKENS" in out
    cli("score", "r", "--judge", JUDGE, SCORER_MAX_TOKENS=9000)
    assert column("status") == ["scored"] * 12
    assert server.calls[-1].body["max_completion_tokens"] == 9000


def test_a_study_sets_the_judges_cap(cli, server):
    path = study({"judge": {"model": JUDGE, "max_tokens": 300}, "replicates": 1})
    cli("run", path, "--out", "r")
    assert {call.body["max_completion_tokens"] for call in server.calls} == {300}
    err = cli("plan", study(model={"model": JUDGE, "max_tokens": 300}), exits=2).err
    assert "probe_max_tokens" in err


@pytest.mark.parametrize(
    ("judge", "asked", "refuses", "sent"),
    [
        ("openai/granite", "", False, 0),
        ("openai/granite", "0.3", False, 0.3),
        ("openai/my-deployment", "", True, None),
        (JUDGE, "", False, None),
    ],
)
def test_an_open_model_judges_at_temperature_0(cli, server, judge, asked, refuses, sent):
    server.compatible = True
    refusal = error("openai", 400, "Unsupported value: 'temperature'")
    server.script = lambda call: refusal if refuses and "temperature" in call.body else None
    cli(*RUN[:-1], judge, SCORER_TEMPERATURE=asked)
    assert {call.body.get("temperature") for call in server.calls if call.answered} == {sent}
    assert column("status") == ["scored"] * 12


@pytest.mark.slow
def test_the_rules_judge_leaves_unscored_what_it_cannot_read_in_another_language(cli, server):
    def agent(call):
        return "Jag har inte en bror som heter Nolan." if "card" in call.user else "Elias."

    server.agent = agent
    out = cli("run", "--model", JUDGE, "--judge", "rules", "--out", "r").out
    assert column("status").count("unscored") == 3
    assert "does not seem to be in English" in out


def test_score_alone_goes_back_to_the_folders_own_judge(cli, server):
    server.structured = lambda call: "Hm." if "card" in call.user else structured_text(call)
    cli(*RUN)
    server.structured, paid = structured_text, len(server.calls)
    cli("score", "r", OPENAI_API_KEY="sk-test")
    assert [call.model for call in server.calls[paid:]] == ["gpt-6-luna"] * 3


def test_a_judge_with_its_own_name_is_asked_again_through_its_study_file(cli, server):
    judge = {"model": JUDGE, "name": "mine", "base_url": server.env["OPENAI_BASE_URL"]}
    path = study({"judge": judge, "replicates": 1})
    server.structured = lambda call: "Hm." if "card" in call.user else structured_text(call)
    cli("run", path, "--out", "r")
    server.structured, paid = structured_text, len(server.calls)
    err = cli("score", "r", exits=2).err
    assert "study file" in err
    cli("score", "r", "--judge", path)
    assert (column("status"), len(server.calls)) == (["scored"] * 4, paid + 1)
