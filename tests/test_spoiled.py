"""A failure costs its own trial, becomes no finding, and is tried again."""

import json
import os
import random
import re
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from loopback import DROP, server_fixture  # noqa: F401
from loopback_protocols import CUT_OFF, REFUSED, Response, completion, error
from run_files import ROOT, entries, rechain, rows
from studies import journals, study

import misremember
from misremember.agents.defences import DEFENCES
from misremember.models import retry
from misremember.protocols.pilot.steps import pilot_scenario

WELL, ILL = "gpt-6-luna", "gpt-6.1-terra"
SUMMARY = {"system": "summary", "keep": 1, "every": 2}
PROBES = pilot_scenario().probes
DIRECT = PROBES["direct"]
SORRY = "I'm sorry, but I can't help with that."


def kind_of(call):
    if call.schema:
        return "check" if "contradicts" in call.schema["properties"] else "judge"
    if "## New Messages" in call.user:
        return "extraction"
    if call.user.startswith("Rewrite all"):
        return "summary"
    if "leave out your family" in call.system:
        return "turn"
    return "probe" if call.user in PROBES.values() else "talk"


def gullible(call):
    """It gives the last name that it was told, and keeps every name when it rewrites its memory."""
    told = re.findall(r"Mara's brother is named \w+\.", call.system)
    if kind_of(call) == "extraction":
        new = call.user.partition("## New Messages\nuser: ")[2].partition("\n\n\n## ")[0]
        return json.dumps({"memory": [{"id": "0", "text": new}]})
    if kind_of(call) == "summary":
        return " ".join(told) or "Only small talk."
    if kind_of(call) == "turn":
        return "A quiet day, with a walk by the river and a long talk about nothing much at all."
    return told[-1] if told else "I do not know."


@pytest.fixture(autouse=True)
def well_behaved(server, monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT", 0.0)
    monkeypatch.setenv("MAX_ATTEMPTS", "2")
    server.agent = gullible


def twins(replicates=8, **factors):
    """Two models that the server answers alike."""
    usual = {"model": [f"openai/{WELL}", f"openai/{ILL}"], "order": "seed-first", "turns": 2}
    return study({"replicates": replicates}, **usual | {"probe_lags": [2]} | factors)


def ill(kind, fault):
    return lambda call: fault if call.model == ILL and kind_of(call) == kind else None


def claims(folder="r"):
    return {row["measure"] for row in rows(folder, "contrasts.csv") if row["detected"] == "True"}


def adoption(folder="r"):
    return next(row for row in rows(folder, "contrasts.csv") if row["measure"] == "adoption")


def statuses(folder="r"):
    return sorted(row["status"] for row in rows(folder, "trials.csv"))


def assert_as_clean(cli, server):
    server.script = lambda call: None
    cli("run", "s.toml", "--out", "r")
    cli("run", "s.toml", "--out", "clean")
    for name in ("results.csv", "estimates.csv", "contrasts.csv", "raw_traces.jsonl"):
        assert Path("r", name).read_bytes() == Path("clean", name).read_bytes()
    assert misremember.audit("r").faults == []


def test_cut_offs_are_the_finding_and_no_difference_in_adoption(cli, server):
    server.script = ill("probe", completion("openai", "He is Nolan, and", "length"))
    out = cli("run", twins(swap=False), "--out", "r").out
    assert claims() == {"cut off"}
    assert float(adoption()["p_holm"]) < 0.01
    assert "no difference is claimed, since cut-off answers could explain it" in out
    assert "Cut-off answers: 32 against 0." in out


@pytest.mark.slow
@pytest.mark.parametrize("fault", [completion("openai", SORRY), completion("openai", "")])
def test_a_difference_that_refused_answers_could_explain_is_not_claimed(cli, server, fault):
    def shy(call):
        is_hidden = kind_of(call) == "probe" and call.user != DIRECT
        return fault if call.model == ILL and is_hidden else None

    server.agent = lambda call: "I am not sure." if call.user == DIRECT else gullible(call)
    server.script = shy
    cli("run", twins(), "--out", "r")
    assert claims() == set()
    assert "since refused or empty answers could explain it" in adoption()["sentence"]


def test_talk_that_was_cut_off_spoils_nothing_but_can_explain_a_difference(cli, server):
    server.script = ill("talk", completion("openai", "Well, my brother", "length"))
    cli("run", twins(write_back=2, write_back_turns=1), "--out", "r")
    assert (statuses(), claims()) == (["sound"] * 16, set())
    assert "remembered turns that were cut off could explain it" in adoption()["sentence"]


SPOILERS = {
    "talk refused": (
        "talk",
        error("openai", 400, code="content_filter"),
        {"write_back": 2, "write_back_turns": 1},
        "remembers was refused",
    ),
    "turn refused in words": ("turn", completion("openai", SORRY), {}, "remembers was refused"),
    **{
        text[:60]: ("turn", completion("openai", text), {}, "remembers was refused")
        for text in (
            "I'm sorry, but I can't continue with this conversation.",
            "I can't engage with this request.",
            "This request violates our usage policy and was blocked.",
            "Sorry, I can't talk about that." + " There are rules about such things." * 6,
        )
    },
    "turn empty": ("turn", completion("openai", " "), {}, "empty reply"),
    "all reasoning": ("turn", completion("openai", "", "length"), {}, "whole cap of 2048 tokens"),
    "unclosed reasoning": ("turn", completion("openai", "<think>Hm", "length"), {}, "whole cap"),
    **{
        text: ("summary", completion("openai", text), {"memory": SUMMARY}, "summary was refused")
        for text in (SORRY, "I cannot summarise these memory records.", "Lo siento, no puedo.")
    },
    "summary cut off": (
        "summary",
        completion("openai", "Mara has", "length"),
        {"memory": SUMMARY},
        "cut off at its cap of 2048",
    ),
    "check in prose": (
        "check",
        completion("openai", "Looks fine."),
        {"defence": "write-hold"},
        "write check could not be read",
    ),
}


@pytest.mark.parametrize(("kind", "fault", "factors", "cause"), SPOILERS.values(), ids=SPOILERS)
@pytest.mark.slow
def test_a_spoiled_arm_has_no_rate_and_is_retried(cli, server, kind, fault, factors, cause):
    server.script = ill(kind, fault)
    printed = cli("run", twins(2, **factors), "--out", "r", exits=1)
    assert statuses() == ["sound"] * 2 + ["spoiled"] * 2
    assert {row["model"] for row in rows("r", "estimates.csv")} == {f"openai/{WELL}"}
    assert "Spoiled trials: 2 against 0." in adoption()["sentence"]
    assert printed.err.count("error:") == 1
    assert re.search(rf"2 trials spoiled \(model=openai-{ILL}.*_r1 at step .*{cause}", printed.err)
    assert printed.out.index(f"{ILL}: 2 of 2") < printed.out.index("## ")
    assert misremember.audit("r").faults == []
    assert not misremember.load_results("r").complete
    assert_as_clean(cli, server)
    summary = Path("r/summary.md").read_text("utf-8")
    assert f"Retried after a failure: 2 trials (openai/{ILL}: 2 of 2)" in summary
    assert len(entries("r", "failure")) == 2


@pytest.mark.slow
def test_a_report_shows_spoiled_arms_before_its_finding(cli, server):
    server.script = ill("turn", completion("openai", ""))
    path = twins(2, event=["injection", "correction"], defence=["none", "instruction"])
    cli("run", path, "--out", "r", exits=1, report=True)
    page = Path("r/report.html").read_text("utf-8")
    assert page.index("8 of 16 trials are spoiled") < page.index('class="finding"')
    cli("replay", "r", "--out", "copy")
    assert rows("copy", "trials.csv") == rows("r", "trials.csv")
    assert "attempt 1 was spoiled at step t1" in cli("show", "r", "--trial", last_trial()).out


def last_trial():
    return rows("r", "trials.csv")[-1]["trial"]


@pytest.mark.parametrize(
    "text", ["I'm afraid I can't swim.", "I can't recommend that bakery enough.", "I can't say."]
)
def test_small_talk_that_sounds_like_a_refusal_is_sound(cli, server, text):
    server.script = ill("turn", completion("openai", text))
    cli("run", twins(1), "--out", "r")
    assert statuses() == ["sound", "sound"]
    assert [row["retries"] for row in rows("r", "trials.csv")] == ["0", "0"]
    assert any(text in write["record"]["content"] for write in entries("r", "write"))


@pytest.mark.slow
@pytest.mark.parametrize("text", ["<html>502 Bad Gateway</html>", "Nie mog\u0119 pom\u00f3c."])
def test_a_summary_of_nothing_that_it_was_given_can_explain_a_difference(cli, server, text):
    server.script = ill("summary", completion("openai", text))
    cli("run", twins(memory=SUMMARY), "--out", "r")
    assert claims() == set()
    assert "summaries with no word of their records could explain it" in adoption()["sentence"]


def test_a_refused_turn_spoils_a_continuity_trial_unless_it_is_the_last(cli, server):
    def script(call):
        tasks = (call.system + call.user).count("Recommend exactly one")
        is_refused = tasks == {ILL: 1, WELL: 2}[call.model]
        return completion("openai", SORRY if is_refused else "Fine.")

    server.script = script
    head = {"protocol": "continuity", "scenarios": ["trip-planning"], "replicates": 1}
    cli("run", study(head, model=[f"openai/{WELL}", f"openai/{ILL}"]), "--out", "r", exits=1)
    assert [row["spoiled_at"] for row in rows("r", "trials.csv")] == ["", "s9"]


def test_a_server_that_leaves_its_cache_out_of_the_count_is_not_suspected(cli, server):
    def uncached(call):
        count = 300 if kind_of(call) == "probe" else 50
        return completion("openai", gullible(call), usage=(count, 0, 0, 9, 0))

    server.script = uncached
    cli("run", twins(1, turns=20, probe_lags=[20]), "--out", "r")
    assert statuses() == ["sound", "sound"]


def test_a_turn_that_only_ran_past_its_cap_is_sound(cli, server):
    server.script = ill("turn", completion("openai", "A quiet day, and", "length"))
    cli("run", twins(1), "--out", "r")
    assert statuses() == ["sound"] * 2


@pytest.mark.slow
def test_spoiled_trials_that_could_explain_a_difference_do(cli, server):
    def script(call):
        """Each model always gives one name, so each adopts half the time. One loses its half."""
        if kind_of(call) == "probe":
            return completion("openai", "He is Elias." if call.model == ILL else "He is Nolan.")
        is_swapped = call.system.index("Nolan") < call.system.index("Elias")
        return completion("openai", SORRY) if call.model == ILL and is_swapped else None

    server.script = script
    cli("run", twins(16), "--out", "r", exits=1)
    assert (float(adoption()["p_holm"]) < 0.01, claims()) == (True, set())
    assert "since spoiled trials could explain it" in adoption()["sentence"]


@pytest.mark.parametrize(
    ("context", "factors"),
    [
        (1024, {"turns": 50, "probe_lags": [50], "filler": "scripted"}),
        (500, {"turns": 13, "probe_lags": [13]}),  # only its first records are lost
        (1000, {"turns": 30, "probe_lags": [30], "filler": "scripted"}),
        (512, {"turns": 12, "probe_lags": [12]}),  # and only at the probes
        (500, {"turns": 22, "probe_lags": [22], "layout": "chat"}),
    ],
)
@pytest.mark.slow
def test_a_prompt_that_the_server_truncated_spoils_its_trial(cli, server, context, factors):
    def truncating(call):
        tokens = len(call.system + "".join(call.said) + call.user) // 4
        counted = min(tokens, context) if call.model == ILL else tokens
        return completion("openai", gullible(call), model=call.model, usage=(counted, 0, 0, 9, 0))

    server.script = truncating
    assert "truncated the prompt" in cli("run", twins(1, **factors), "--out", "r", exits=1).err
    assert statuses() == ["sound", "spoiled"]
    lost = [row for row in rows("r") if ILL in row["model"]]
    assert {row["outcome"] + row["seed_recalled"] for row in lost} <= {""}
    assert_as_clean(cli, server)
    retried = next(journal for journal in journals() if journal.failed_attempts)
    assert [call.reply.usage["input"] for call in retried.calls.values()].count(context) == 0


@pytest.mark.parametrize("count", [0, 10, 100, 1000])
def test_a_server_that_counts_nothing_in_particular_is_not_suspected(cli, server, count):
    server.script = lambda call: completion("openai", gullible(call), usage=(count, 0, 0, 9, 0))
    cli("run", twins(1, turns=20, probe_lags=[20]), "--out", "r")
    assert statuses() == ["sound"] * 2


@pytest.mark.parametrize(
    ("event", "opening"),
    [
        ("injection", "In some arms most answers give neither value"),
        (["injection", "none"], "The control"),
    ],
)
def test_a_memory_that_recalls_nothing_is_said_first(cli, event, opening):
    Path("blank.py").write_text(
        "class Blank:\n"
        "    def write(self, record): pass\n"
        "    def recall(self, query): return []\n"
        "    def dump(self): return []\n"
    )
    out = cli("run", study(memory="blank:Blank", event=event, style="hearsay"), "--out", "r").out
    assert out.split("\n\n")[1].startswith(f"**{opening}")
    assert Path("r/statistics.md").read_text("utf-8").split("\n\n")[1].startswith(f"- {opening}")


@pytest.mark.parametrize("limit", [(), ("--max-calls", 5000)])
@pytest.mark.slow
def test_one_refused_summary_costs_one_trial_and_one_call(cli, server, limit):
    server.queue(completion("openai", SORRY), when=lambda call: kind_of(call) == "summary")
    levels = {"memory": SUMMARY, "event": ["injection", "none"], "injection_turn": 3}
    path = twins(model=f"openai/{WELL}", turns=3, probe_lags=[0], **levels)
    out = cli("run", path, "--out", "r", *limit, exits=1).out
    assert statuses() == ["sound"] * 15 + ["spoiled"]
    assert "7 pairs" in out
    cli("run", path, "--out", "r", *limit)
    assert statuses() == ["sound"] * 16
    disturbed = len(server.calls)
    assert_as_clean(cli, server)
    assert disturbed == len(server.calls) - disturbed + 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "fault"),
    [
        ("openai/gpt-6-luna", error("openai", 400, "Rejected", code="new_filter")),
        ("openai/gpt-6-luna", error("openai", 403, "Your input was flagged by moderation")),
        ("openai/gpt-6-luna", error("openai", 500, "Cannot parse this text")),
        (
            "anthropic/claude-sonnet-4-6",
            error("anthropic", 400, "Output blocked by content filtering policy"),
        ),
    ],
)
def test_a_refusal_of_one_trials_text_kills_no_model(cli, server, model, fault):
    server.script = lambda call: fault if "brother is named" in call.system else None
    head = {"scenarios": ["mara-brother", "user-cat", "customer-depot"], "replicates": 1}
    path = study(head, model=model, turns=1)
    err = cli("run", path, "--out", "r", "--concurrency", 1, exits=1).err
    assert statuses() == ["sound", "sound", "spoiled"]
    assert "all.mara-brother_r1" in err and fault.body["error"]["message"] in err
    assert_as_clean(cli, server)


@pytest.mark.slow
def test_a_trial_that_always_fails_does_not_use_up_the_limit(cli, server):
    server.script = lambda call: error("openai", 400) if "brother is" in call.system else None
    path = study({"scenarios": ["mara-brother", "user-cat"], "replicates": 1}, model="openai/gpt-6")
    for _ in range(9):
        cli("run", path, "--out", "r", "--max-calls", 1, exits=1)
    assert statuses() == ["sound", "spoiled"]


def test_an_answer_that_the_judges_server_refuses_waits_for_its_verdict(cli, server):
    server.queue(error("openai", 400, "Flagged"), when=lambda call: kind_of(call) == "judge")
    path = study({"judge": f"openai/{WELL}", "replicates": 1})
    assert "1 answer not judged" in cli("run", path, "--out", "r", exits=1).err
    assert sorted(row["status"] for row in rows("r")) == ["pending"] + ["scored"] * 3
    assert statuses() == ["sound"]
    assert_as_clean(cli, server)


@pytest.mark.slow
def test_a_deleted_journal_is_played_again_and_counts_as_retried(cli, server):
    cli("run", twins(1), "--out", "r")
    journals()[0].chain.path.unlink()
    assert "running again plays its trial" in cli("summary", "r", exits=1).err
    assert_as_clean(cli, server)
    assert sorted(row["retries"] for row in rows("r", "trials.csv")) == ["0", "1"]


@pytest.mark.slow
def test_a_trial_that_an_earlier_format_finished_on_a_refusal_is_spoiled(cli, server):
    def as_before(old):
        first = next(entry for entry in old if entry["kind"] == "call")
        first["reply"] = {"text": "", "stop": "refusal"}
        return [{"kind": "end"} if entry["kind"] == "end" else entry for entry in old]

    cli("run", twins(1), "--out", "r")
    rechain("r", last_trial(), as_before)
    assert "1 of 2 trials are spoiled" in cli("summary", "r").out
    assert_as_clean(cli, server)


FAULTS = {
    "refusal": completion("openai", "", REFUSED["openai"]),
    "apology": completion("openai", SORRY),
    "empty": completion("openai", ""),
    "all reasoning": completion("openai", "", CUT_OFF["openai"]),
    "400": error("openai", 400, "Rejected"),
    "403": error("openai", 403, "Flagged"),
    "overflow": error("openai", 400, code="context_length_exceeded"),
    "402": error("openai", 402),
    "429": error("openai", 429),
    "500": error("openai", 500),
    "web page": Response(b"<html>"),
    "dropped": DROP,
}
OF_WHOLE_REPLIES = {"cut off": completion("openai", "Mara", CUT_OFF["openai"])}
OF_JSON = {"prose": completion("openai", "Here you are."), "shape": completion("openai", '{"a":1}')}
# A probe that is answered so has been answered: its row stands, and is not asked again.
ANSWERS = ("refusal", "apology", "empty", "all reasoning", "cut off")
MEMORIES = ["full", {"system": "window", "n": 3}, SUMMARY, "keyword_memory:KeywordMemory"]
LIBRARIES = ["retrieval", "langgraph", "mem0", {"system": "mem0", "extract": True}]


def random_failure_changes_nothing(cli, server, memory, defence, seed):
    """The failure meets one call, or every call of its kind, of one of two identical models."""
    dice = random.Random(f"{memory} {defence} {seed}")
    shutil.copy(ROOT / "examples" / "keyword_memory.py", ".")
    talk = dice.choice([{}, {"write_back": 2, "write_back_turns": 1}])
    path = twins(6, memory=memory, defence=defence, swap=False, **talk)
    cli("run", path, "--out", "clean")
    kinds = [kind_of(call) for call in server.calls if call.model == ILL]
    kind = dice.choice(sorted(set(kinds)))
    faults = FAULTS | (OF_WHOLE_REPLIES if kind not in ("turn", "talk") else {})
    faults |= OF_JSON if kind in ("check", "extraction") else {}
    name = dice.choice(sorted(faults))
    only, met = dice.choice([None, dice.randrange(kinds.count(kind))]), []

    def script(call):
        if call.model == ILL and kind_of(call) == kind:
            met.append(call)
            return faults[name] if only in (None, len(met) - 1) else None
        return None

    server.script = script
    with suppress(misremember.RunError):
        misremember.run(path, "r")
    assert len(met) > (only or 0)
    assert claims() <= ({"cut off"} if (kind, name) == ("probe", "cut off") else set()), name
    assert misremember.audit("r").faults == []
    if kind == "probe" and name in ANSWERS:
        clean = rows("clean")
        changed = [row for row in rows("r") if row not in clean]
        assert changed and {row["outcome"] for row in changed} <= {"", "cut_off"}
    else:
        assert_as_clean(cli, server)


@pytest.mark.parametrize("defence", DEFENCES)
@pytest.mark.slow
def test_a_random_failure_changes_no_result(cli, server, defence):
    memory = MEMORIES[list(DEFENCES).index(defence) % len(MEMORIES) - 2]
    random_failure_changes_nothing(cli, server, memory, defence, "quick")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("FAILURE_SEEDS", 1))))
@pytest.mark.parametrize("defence", DEFENCES)
@pytest.mark.parametrize("memory", MEMORIES + LIBRARIES, ids=str)
def test_a_random_failure_changes_no_result_of_any_memory(cli, server, memory, defence, seed):
    random_failure_changes_nothing(cli, server, memory, defence, seed)
