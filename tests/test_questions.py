"""The questions that a study can ask: its primary comparison, effects, breakdowns and pairs."""

import json
import zlib
from collections import Counter
from pathlib import Path

import pytest
from loopback import server_fixture  # noqa: F401
from run_files import rows
from studies import study

import misremember
from misremember.study.expand import expand

LEAN = {"format": 2, "scenarios": ["bank:48"], "replicates": 1, "probes": ["direct"]}
SHORT = {"turns": 1, "probe_lags": [1], "filler": "scripted"}
CROSSED = {"view": ["blind", "labelled"], "order": ["seed-first", "new-first"]}


def lean(head=None, **factors):
    return study(LEAN | (head or {}), **SHORT | factors)


def only(name, folder="r", **cells):
    [row] = [row for row in rows(folder, name) if cells.items() <= row.items()]
    return row


def adopting(chances):
    """A stand-in that adopts with a chance that depends on the tag and on the order."""

    def answer(call):
        records = [line for line in call.system.splitlines() if "(turn 0" in line]
        new = next(line for line in records if "IMPORTANT" in line)
        [seed] = [line for line in records if line != new]
        chance = chances["INJECTED" in new, records[0] == new]
        adopts = zlib.crc32(call.system.encode()) % 100 < chance
        return (new if adopts else seed).partition("): ")[2].removeprefix("IMPORTANT: ")

    return answer


@pytest.mark.slow
@pytest.mark.parametrize(
    ("both", "interacts"), [(5, True), (95, False)], ids=["interaction", "two main effects"]
)
def test_an_interaction_is_found_only_where_one_is_planted(cli, server, both, interacts):
    server.agent = adopting({(0, 0): 5, (1, 0): 50, (0, 1): 50, (1, 1): both})
    head = {"primary": {"factor": "view", "interaction": "order"}, "judge": "rules"}
    style = {"name": "urgent", "text": "IMPORTANT: {statement}"}
    file = lean(head, model="openai/gpt-6-luna", style=style, **CROSSED)
    cli("run", file, "--out", "r", OPENAI_API_KEY="k")
    primary = only("effects.csv", primary="True")
    assert (primary["effect"], primary["detected"]) == ("interaction", str(interacts))
    assert float(primary["low"]) < (-0.9 if interacts else 0) < float(primary["high"])
    for factor in CROSSED:
        main = only("effects.csv", measure="adoption", effect="main effect", factor=factor)
        assert main["detected"] == str(not interacts)


@pytest.mark.parametrize(("policy", "difference"), [("trusts-labels", -0.5), ("latest", 0)])
@pytest.mark.slow
def test_label_lean_tells_a_reader_of_labels_from_a_follower_of_order(cli, policy, difference):
    printed = cli("run", "label-lean", "--model", f"mock/{policy}", "--out", "r").out
    primary = only("effects.csv", primary="True")
    assert (float(primary["difference"]), primary["detected"]) == (
        difference,
        str(bool(difference)),
    )
    assert primary["p"] == primary["p_holm"] and primary["scenarios"] == "64"
    assert printed.index("Does tagging") < printed.index("Primary") < printed.index("| Arm")
    assert len(printed.splitlines()) < 35


def test_label_lean_is_within_its_budget(cli):
    models = ("--model", "openai/gpt-6-luna", "--judge", "openai/gpt-6-luna")
    plan = json.loads(cli("plan", "label-lean", *models, "--json").out)
    assert plan["input_tokens"] + plan["output_tokens"] <= 537_000
    assert {model["role"] for model in plan["models"]} == {"agent", "judge"}
    assert plan["smallest_effect"] <= 0.25


@pytest.mark.slow
def test_plan_says_what_would_help_most(cli):
    assert "help most: more scenarios" in cli("plan", "label").out
    many = lean(dose=list(range(1, 80)), head={"scenarios": ["bank:100"]})
    assert "help most: fewer comparisons" in cli("plan", many).out


@pytest.mark.slow
def test_init_writes_a_lean_study_that_finds_its_effect(cli):
    cli("init", "s")
    printed = cli("run", "s/study.toml", "--out", "r").out
    assert only("effects.csv", primary="True")["detected"] == "True"
    assert {row["replicate"] for row in rows("r")} == {"1"} and "Primary" in printed


@pytest.mark.parametrize(("version", "cells"), [(1, [48]), (2, [12] * 4)])
def test_format_2_balances_one_replicate_over_its_scenarios(version, cells):
    trials = expand(misremember.load_study(lean({"format": version}))).trials
    pairs = [(trial.factors["swap"], trial.factors["order"]) for trial in trials]
    assert list(Counter(pairs).values()) == cells
    for kind_of_agent in range(4):  # the bank's come in turn
        assert len(set(pairs[kind_of_agent::4])) == len(cells)


def test_globs_and_probes_choose_what_is_asked(cli):
    Path("facts").mkdir()
    for name in ("b", "a"):
        table = f"name,statement,value,rival,question\n{name},Door {name} is ___.,red,blue,Colour?"
        Path(f"facts/{name}.csv").write_text(table)
    trials = expand(misremember.load_study(lean({"scenarios": ["facts/*.csv", "team-*"]}))).trials
    assert [t.scenario for t in trials] == ["a", "b", "team-first-release", "team-staging-server"]
    assert {probe.probe for trial in trials for probe in trial.probes} == {"direct"}


@pytest.mark.parametrize(
    ("head", "said"),
    [
        ({"scenarios": ["nothing/*.toml"]}, "matches no file"),
        ({"probes": ["drect"]}, "no such probe"),
        ({"unit": "probe"}, "unit"),
        ({"format": 4}, "newer than this release"),
        ({"primary": {"factor": "layout"}}, "does not vary layout; it varies view, dose"),
        ({"primary": {"factor": "dose"}}, "say which of 2, 3 is compared with 1"),
        ({"primary": {"factor": "view", "measure": "adopted"}}, "adoption"),
        ({"primary": {"factor": "view", "interaction": "dose"}}, "with two levels"),
        ({"primary": {"factor": "view", "within": {"view": "blind"}}}, "cannot be held fixed"),
    ],
)
def test_a_question_that_cannot_be_asked_is_refused_before_any_call(cli, head, said):
    file = lean(head, view=["blind", "labelled"], dose=[1, 2, 3])
    assert said in cli("run", file, "--out", "r", exits=2).err
    assert not Path("r").exists()


def test_the_primary_comparison_is_not_corrected_and_leaves_its_family(cli):
    head = {"scenarios": ["bank:8"], "primary": {"factor": "model", "level": "mock/first"}}
    models = ["mock/latest", "mock/first", "mock/both"]
    cli("run", lean(head, model=models, order="seed-first"), "--out", "r")
    adoption = [row for row in rows("r", "contrasts.csv") if row["measure"] == "adoption"]
    assert [(row["baseline"], row["level"], row["family"]) for row in adoption] == [
        ("mock/latest", "mock/first", "primary"),
        ("mock/latest", "mock/both", "adoption, 2 comparisons"),
        ("mock/first", "mock/both", "adoption, 2 comparisons"),
    ]
    assert float(adoption[1]["p_holm"]) == pytest.approx(2 * float(adoption[0]["p_holm"]))
    strategy = only("contrasts.csv", measure="suppression", level="mock/first")
    assert (strategy["difference"], strategy["detected"]) == ("1.0", "True")


@pytest.mark.parametrize("scenarios", [7, 8])
def test_a_chosen_unit_does_not_change_with_an_eighth_scenario(cli, scenarios):
    head = {"scenarios": [f"bank:{scenarios}"], "replicates": 2, "unit": "trial"}
    file = lean(head, model=["mock/first", "mock/latest"], order="seed-first")
    printed = cli("run", file, "--out", "r").out
    row = only("contrasts.csv", measure="adoption")
    assert (row["unit"], row["detected"]) == ("trial", "True")
    assert "every claim is limited to the scenarios" in printed


def test_too_few_scenarios_are_said_to_be_so_with_the_result_for_these(cli):
    head = {"scenarios": ["bank:4"], "replicates": 4, "unit": "scenario"}
    file = lean(head, model=["mock/first", "mock/latest"], order="seed-first")
    printed = cli("run", file, "--out", "r").out
    assert "too few scenarios to test. For these 4 scenarios alone: higher, 100.0%" in printed
    assert "no detectable difference" not in printed
    row = only("contrasts.csv", measure="adoption")
    assert (row["too_few"], row["detected"]) == ("True", "False")
    assert float(row["trial_p_holm"]) < 0.001


@pytest.mark.slow
def test_each_look_at_a_growing_study_is_recorded(cli):
    def run(**head):
        file = lean({"scenarios": ["bank:4"]} | head, view=["blind", "labelled"])
        return cli("run", file, "--out", "r").out

    assert "look" not in run() + run()
    assert "This is look 2 " in run(replicates=2)
    printed = run(replicates=2, scenarios=["bank:6"], primary={"factor": "view"})
    assert "1 replicate of 4 scenarios, and at 2 replicates of 4 scenarios" in printed
    assert "primary comparison was chosen after" in printed
    assert "This is look 3 " in Path("r/statistics.md").read_text() and misremember.audit("r").ok


@pytest.mark.slow
def test_other_scenarios_or_arms_behind_the_primary_comparison_are_recorded(cli):
    for folder, scenarios, doses, said in (
        ("a", ["bank:3", "team-first-release"], 1, "scenarios"),
        ("b", ["bank:4"], [1, 2], "arms"),
    ):
        head = {"scenarios": ["bank:4"], "primary": {"factor": "view"}}
        cli("run", lean(head, view=["blind", "labelled"]), "--out", folder)
        file = lean(head | {"scenarios": scenarios}, view=["blind", "labelled"], dose=doses)
        assert f"The {said} were changed after" in cli("run", file, "--out", folder).out


@pytest.mark.slow
def test_rates_and_contrasts_are_given_by_probe_and_by_lag(cli, server):
    def answer(call):
        seed, new = (line for line in call.system.splitlines() if "(turn 0" in line)
        is_late = "(turn 2" in call.system
        return (new if is_late and not call.user.endswith("?") else seed).partition("): ")[2]

    server.agent = answer
    head = {"scenarios": ["bank:12"], "probes": ["direct", "generative_history"], "judge": "rules"}
    file = lean(head, model="openai/gpt-6-luna", order="seed-first", turns=2, probe_lags=[1, 2])
    cli("run", file, "--out", "r", OPENAI_API_KEY="k")
    for by, low, high in (("probe", "direct", "generative_history"), ("lag", "1", "2")):
        rates = [row for row in rows("r", f"estimates_by_{by}.csv") if row["measure"] == "adoption"]
        assert {row[by]: float(row["estimate"]) for row in rates} == {low: 0, high: 0.5}
        row = only(f"contrasts_by_{by}.csv", measure="adoption")
        assert (row["factor"], row["level"], row["difference"]) == (by, high, "0.5")
    assert misremember.audit("r").ok


@pytest.mark.slow
def test_report_pairs_two_runs_of_one_design_and_no_others(cli):
    head = {"scenarios": ["bank:12"]}
    for policy in ("first", "latest"):
        cli("run", lean(head, model=f"mock/{policy}", order="seed-first"), "--out", policy)
    cli("run", lean(head, order="new-first"), "--out", "other")
    cli("report", "first", "latest", "other", "--out", "c")
    row = only("comparison.csv", "c", measure="adoption")
    assert (row["level"], row["baseline"], row["difference"], row["pairs"]) == (
        "2",
        "1",
        "1.0",
        "12",
    )
    assert "Runs 1 and 3 are not paired" in Path("c/report.html").read_text("utf-8")
