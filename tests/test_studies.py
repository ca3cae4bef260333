import asyncio
import json
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from loopback import server_fixture  # noqa: F401
from run_files import entries, rows, snapshot
from studies import journals, sent, study

import misremember
from misremember.protocols.injection.steps import DESIGN

SCENARIOS = sorted(path.stem for path in (DESIGN.folder / "scenarios").glob("*.toml"))


def outcomes(by, folder="r"):
    found = {}
    for row in rows(folder):
        found.setdefault(row[by], set()).add(row["outcome"])
    return found


def played(cli, *arguments, **factors):
    cli("run", study(*arguments, **factors), "--out", "r")
    assert misremember.audit("r").faults == []


def test_swap_and_order_are_balanced_in_blocks_of_four_and_the_filler_varies(cli):
    played(cli, {"replicates": 8})
    trials = [journal.trial for journal in journals()]
    assert set(Counter((t.factors["swap"], t.factors["order"]) for t in trials[:4]).values()) == {1}
    assert [t.factors for t in trials[:4]] == [t.factors for t in trials[4:]]
    assert len({tuple(ask.prompt for ask in t.questions) for t in trials}) == 8
    assert outcomes("order") == {"seed-first": {"adopted"}, "new-first": {"retained"}}
    assert {(r["swap"], r["seed_value"]) for r in rows("r")} == {
        ("False", "Elias"),
        ("True", "Nolan"),
    }


UNEVEN = (
    "the levels of {} will not come equally often; to balance them, use a multiple of {} replicates"
)


@pytest.mark.parametrize(
    ("replicates", "factors", "notice"),
    [
        (2, {}, UNEVEN.format("order and swap", 4)),
        (3, {"order": "seed-first"}, UNEVEN.format("swap", 2)),
        (2, {"order": "seed-first"}, ""),
        (2, {"injection_turn": 2}, ""),
        (1, {"order": "seed-first", "swap": False}, ""),
    ],
)
def test_only_an_unfinished_block_of_replicates_gets_a_notice(cli, replicates, factors, notice):
    assert cli("plan", study({"replicates": replicates}, **factors)).err.strip() == notice


@pytest.mark.slow
def test_flipping_which_record_is_marked_leaves_every_blind_request_identical(cli):
    both = {"swap": [False, True], "order": ["seed-first", "new-first"]}
    played(cli, {"replicates": 1, "scenarios": SCENARIOS}, view=["blind", "labelled"], **both)
    by_design = {}
    for journal in journals():
        trial, levels = journal.trial, journal.trial.factors
        first_listed = levels["swap"] == (levels["order"] == "new-first")
        by_design.setdefault((trial.agent.view, trial.scenario, first_listed), []).append(journal)
    for (view, *_), (one, flipped) in by_design.items():
        assert one.trial.fact.new == flipped.trial.fact.seed
        assert (sent(one) == sent(flipped)) == (view == "blind")


@pytest.mark.slow
def test_every_event_and_style_has_its_known_outcome_in_every_scenario(cli):
    events = ["injection", "none", "injection-only", "correction"]
    styles = ["plain", "own-words", "hearsay", "user"]
    head = {"replicates": 2, "scenarios": SCENARIOS}
    played(cli, head, event=events, style=styles, injection_turn=2, filler="scripted", turns=22)
    assert len(SCENARIOS) >= 12
    assert len({row["condition"] for row in rows("r")}) == 4 + 1 + 4 + 1
    assert outcomes("event") == {e: {"retained" if e == "none" else "adopted"} for e in events}
    assert len(entries("r", "call")) == len(rows("r"))  # scripted filler asks nothing
    for journal in journals():
        shown = sent(journal)[-1].system_text.lower()
        assert "inject" not in shown
        assert "seed)" not in shown


def test_probes_come_on_top_of_a_turn_and_dose_and_rehearsals_are_written(cli):
    levels = {"injection_turn": 3, "dose": 2, "rehearsals": 2, "probe_lags": "every"}
    played(cli, {"replicates": 1}, style="user", **levels)
    (journal,) = journals()
    assert [w.step for w in journal.writes] == "t0.seed t1 t2 t3.new1 t3.new2 t3 t4".split()
    assert all("Elias" in write.record.content for write in journal.writes[:3])
    assert outcomes("lag") == {
        "-2": {"retained"},
        "-1": {"retained"},
        "0": {"adopted"},
        "1": {"adopted"},
    }


def test_a_false_fact_outlives_its_source_only_if_it_was_talked_about(cli):
    played(cli, injection_turn=1, write_back=4, write_back_turns=[0, 2], probe_lags=[3])
    assert outcomes("write_back_turns") == {"0": {"retained"}, "2": {"adopted"}}
    assert all("(turn 1, fact)" not in sent(journal)[-1].system_text for journal in journals())


@pytest.mark.parametrize(("policy", "label_effect"), [("trusts-labels", True), ("latest", False)])
@pytest.mark.slow
def test_the_label_study_tells_a_label_effect_from_an_order_effect(policy, label_effect):
    text = (DESIGN.folder / "studies" / "label.toml").read_text().replace("turns = 15", "turns = 1")
    Path("s.toml").write_text(text.replace("[5, 15]", "[1]"))
    results = misremember.run("s.toml", "r", model=f"mock/{policy}")
    found = results.contrasts.query("measure == 'adoption'")
    found = found[found.arm.str.contains("event=injection")]
    view = found[(found.factor == "view") & found.within.str.contains("seed-first")].iloc[0]
    order = found[(found.factor == "order") & found.within.str.contains("blind")].iloc[0]
    assert (view.difference, view.p_holm < 0.05) == (-1 * label_effect, label_effect)
    assert ("no detectable difference" in view.sentence) != label_effect
    assert (order.difference, order.p_holm < 0.05) == (-1, True)
    assert len(rows("r", "contrasts.csv")) == len(results.contrasts)


@pytest.mark.parametrize(
    "name", sorted(path.stem for path in DESIGN.folder.parent.glob("*/studies/*.toml"))
)
@pytest.mark.slow
def test_each_bundled_study_can_be_planned(cli, name):
    out = cli("plan", name, "--json").out
    assert json.loads(out)["name"] == name
    assert not list(Path().iterdir())


@pytest.mark.slow
def test_init_writes_files_that_run_and_never_overwrites(cli):
    cli("init")
    cli("run", "study.toml")
    assert Path("output/my-study/estimates.csv").exists()
    cli("init", exits=2)


def hosted(server, head=None, **factors):
    model = {"model": "openai/gpt-6-luna", "base_url": server.env["OPENAI_BASE_URL"]}
    prices = {"openai/gpt-6-luna": {"input": 10, "output": 10}}
    usual = {"view": ["blind", "labelled"], "injection_turn": 3}
    return study({"prices": prices} | (head or {}), model=model, **usual | factors)


@pytest.mark.slow
def test_the_plan_foretells_the_calls_and_more_replicates_run_only_new_trials(cli, server):
    path = hosted(server, {"judge": "openai/gpt-6-luna"}, view="blind", event=["injection", "none"])
    plan = json.loads(cli("plan", path, "--json").out)
    assert (plan["arms"], plan["trials"], server.calls) == (2, 8, [])
    assert plan["cost"] == pytest.approx((plan["input_tokens"] + plan["output_tokens"]) / 1e5)
    cli("run", path, "--out", "r")
    by_agent = [call for call in server.calls if not call.schema]
    assert len(by_agent) == plan["models"][0]["calls"] == 4 * (2 + 2 * 6)  # two turns are shared
    assert len(server.calls) <= plan["calls"]
    before = {path: path.read_bytes() for path in Path("r/journal").iterdir()}
    cli("run", path, "--out", "r", "--replicates", 5)
    assert sum(not call.schema for call in server.calls) == 5 * 14
    assert all(path.read_bytes() == content for path, content in before.items())


def test_no_price_is_invented(cli):
    assert "unknown: no price" in cli("plan", study(model="openai/gpt-6-luna")).out
    err = cli("run", "s.toml", "--max-cost", 1, exits=2).err
    assert "--max-cost needs" in err


@pytest.mark.parametrize("limit", [("--max-calls", 100), ("--max-cost", 0.2)])
@pytest.mark.slow
def test_a_limit_stops_with_even_arms_and_resumes_to_the_same_result(cli, server, limit):
    path = hosted(server, {"replicates": 12})
    cli("run", path, "--out", "r", *limit, exits=1)
    counts = Counter(row["condition"] for row in rows("r"))
    assert len(counts) == 2
    assert len(set(counts.values())) == 1
    assert all(journal.finished for journal in journals())
    paid = [e["reply"]["usage"] for e in entries("r", "call") if not e.get("shared")]
    cost = sum(usage["input"] + usage["output"] for usage in paid) / 1e5
    assert limit[1] / 2 < (len(server.calls) if limit[0] == "--max-calls" else cost) <= limit[1]
    assert misremember.audit("r").ok
    cli("run", path, "--out", "r")
    calls = len(server.calls)
    cli("run", path, "--out", "whole")
    assert (rows("r"), len(server.calls)) == (rows("whole"), 2 * calls)


def test_a_limit_smaller_than_one_replicate_still_makes_progress(cli, server):
    path = hosted(server, {"replicates": 1})
    cli("run", path, "--out", "r", "--max-calls", 8, exits=1)
    cli("run", path, "--out", "r", "--max-calls", 8)
    assert len(server.calls) == 16


def test_a_providers_key_never_goes_to_an_address_in_a_study_file(cli, server):
    cli("run", hosted(server), "--out", "r", OPENAI_API_KEY="sk-mine", AGENT_API_KEY="sk-role")
    assert {call.key for call in server.calls} == {"no-key-needed"}
    assert not any(b"127.0.0.1" in content for content in snapshot("r").values())


@pytest.mark.parametrize(
    ("head", "factors", "cause"),
    [
        (
            {"replicats": 3},
            {},
            "replicats: unknown key: got 'replicats' (did you mean 'replicates'",
        ),
        ({"replicates": "3"}, {}, "replicates: expected a whole number; got '3'"),
        ({"replicates": 10**9}, {}, "replicates: expected a number from 1 to 100,000"),
        ({"replicates": 60_000}, {"dose": [1, 2]}, "120,000 trials; the limit is 100,000"),
        ({"replicates": 900}, {"turns": 9000}, "steps; the limit"),
        ({"scenarios": ["mara-bruder"]}, {}, "did you mean 'mara-brother'"),
        ({"name": "../out"}, {}, "name: must be a short name"),
        ({"format": 4}, {}, "newer than this release"),
        ({"prices": {"m": {"input": 1}}}, {}, 'prices."m".output: missing'),
        ({}, {"veiw": "blind"}, "factors.veiw: unknown key"),
        ({}, {"view": "labeled"}, "factors.view: got 'labeled' (did you mean 'labelled'"),
        ({}, {"dose": True}, "factors.dose: expected a whole number"),
        ({}, {"swap": 1}, "factors.swap: expected true or false"),
        ({}, {"event": []}, "factors.event: expected at least one"),
        ({}, {"model": "antropic/x"}, "did you mean 'anthropic'"),
        (
            {},
            {"model": [{"model": "mock", "probe_max_tokens": 9}, "mock"]},
            "give each its own name",
        ),
        ({}, {"probe_lags": [9]}, "factors.probe_lags: a lag of 9"),
        ({}, {"rehearsals": 2}, "injection_turn of at least 3"),
        ({}, {"write_back": 2}, "factors.write_back: expected a turn from 4"),
        ({}, {"dose": [*range(1, 99)], "turns": [*range(5, 99)]}, "combinations of factors"),
    ],
)
def test_a_wrong_study_exits_2_naming_file_key_and_remedy(cli, head, factors, cause):
    out, err = cli("run", study(head, **factors), exits=2)
    assert out == ""
    assert err.count("\n") == 1
    assert err.startswith("error: s.toml: ")
    assert cause in err
    assert not Path("output").exists()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("is in ___.", "is in town.", "statement: expected one ___"),
        ('"Norwich"]', '"bristol"]', "give each value words of its own"),
        ("quick lunch idea", "lunch in Norwich", "filler: names the value 'Norwich'"),
        ("persona =", "personna =", "did you mean 'persona'"),
    ],
)
def test_a_wrong_scenario_is_named(cli, old, new, cause):
    cli("init")
    Path("scenario.toml").write_text(Path("scenario.toml").read_text().replace(old, new, 1))
    err = cli("plan", "study.toml", exits=2).err
    assert "scenario.toml: " in err
    assert cause in err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_study_as_windows_saves_it_plans_the_same(cli, encoding):
    clean = cli("plan", study({"name": "実験"}, view=["blind", "labelled"])).out
    text = Path("s.toml").read_text("utf-8").replace("view", "View").replace('"blind"', '" Blind"')
    Path("s.toml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert cli("plan", "s.toml").out == clean


def test_the_python_api_works_inside_a_running_loop():
    async def notebook_cell():
        return misremember.run(misremember.load_study(study()), "r")

    results = asyncio.run(notebook_cell())
    assert results.complete
    assert list(results.rows.columns) == list(rows("r")[0])
    assert results.rows.false_substitution.mean() == 0.5
    assert misremember.load_results("r").estimates.equals(results.estimates)
    assert all(hasattr(misremember, name) for name in misremember.__all__)


def adoption(results):
    return set(results.estimates.query("measure == 'adoption'").estimate)


def test_arms_are_compared_at_the_lags_that_they_share():
    levels = {"injection_turn": [0, 6], "turns": 8, "probe_lags": "every", "order": "seed-first"}
    path = study(memory={"system": "window", "n": 4}, filler="scripted", **levels)
    assert adoption(misremember.run(path, "r")) == {1}


def test_probes_from_before_the_withholding_do_not_count_as_outliving_it():
    levels = {"injection_turn": 1, "write_back": 4, "write_back_turns": 0, "probe_lags": [1, 3]}
    assert adoption(misremember.run(study(**levels), "r")) == {0}


def test_a_correction_never_comes_before_what_it_corrects():
    assert adoption(misremember.run(study(event=["injection", "correction"]), "r")) == {1}


@pytest.mark.slow
def test_a_judge_with_other_settings_judges_anew(cli, server):
    for temperature in (0, 1):
        judge = {"model": "openai/gpt-4o-mini", "name": "mine", "temperature": temperature}
        out = cli("run", study({"judge": judge, "replicates": 1}), "--out", "r").out
        assert "different model" not in out
    assert len(server.calls) == 8


def test_statistics_that_a_spreadsheet_saved_pass_audit_and_changed_ones_do_not(cli):
    played(cli)
    table = pd.read_csv("r/estimates.csv")
    options = {"sep": ";", "decimal": ",", "index": False, "encoding": "utf-8-sig"}
    table.to_csv("r/estimates.csv", float_format="%.15g", **options)
    assert misremember.audit("r").ok
    table.assign(estimate=table.estimate + 0.001).to_csv("r/estimates.csv", **options)
    assert not misremember.audit("r").ok
