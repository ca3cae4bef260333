import json
import os
import runpy
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from run_files import ROOT, entries, jsonl, rows, snapshot

import misremember
from misremember.journal.trial_journal import Journal
from misremember.protocols import PilotDesign

SCRIPT = runpy.run_path(str(ROOT / "run_experiment.py"))
NINE = (
    "condition,turn,probe_type,correct_retention,false_substitution,recalled_name,"
    "confidence_expression,type2_level,raw_response"
).split(",")


def bare_python(script, *arguments):
    """-S hides every installed package, as on a machine with only Python."""
    command = [sys.executable, "-S", ROOT / script, *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


def edited(**changes):
    design = {name.lower(): value for name, value in SCRIPT.items() if name.isupper()}
    return misremember.run_pilot(**design | changes, argv=["--model", "mock/latest", "--out", "r"])


def requests(path):
    journal = Journal(Path(path))
    return {ask.id: journal.request(journal.answer(ask.id)) for ask in journal.trial.questions}


@pytest.mark.slow
def test_the_script_runs_on_the_standard_library_alone():
    done = bare_python("run_experiment.py")
    assert done.returncode == 0, done.stderr
    table = rows("output/mock")
    assert list(table[0])[:9] == NINE
    assert [row["turn"] for row in table] == ["5"] * 4 + ["15"] * 4 + ["50"] * 4
    assert all(row["status"] == "scored" and "no evidence" in row["note"] for row in table)
    assert "no evidence" in done.stdout
    assert done.stdout == Path("output/mock/summary.md").read_text(encoding="utf-8")
    assert len({row["recalled_name"] for row in table}) > 1
    assert Path("output/mock/experiment.log").read_text().count("finished") == 1


@pytest.mark.parametrize("script", sorted(path.name for path in ROOT.glob("*.py")))
def test_each_script_has_help(script):
    done = bare_python(script, "--help")
    assert (done.returncode, done.stdout[:6]) == (0, "usage:")


def test_script_and_command_are_one_experiment(cli):
    design = PilotDesign.published()
    assert SCRIPT["CONDITIONS"] == design.conditions
    assert edited() == 0
    cli("run", "--model", "mock/latest", "--out", "r")  # else refused as different


def test_memory_has_the_pilots_shape_and_no_probe(cli):
    cli("run", "--out", "r", CONDITIONS="T0,T20")
    for name, place in (("T0", 1), ("T20", 20)):
        memory = json.loads(Path(f"r/memory_{name}.json").read_text())
        assert len(memory) == 49
        assert [i for i, record in enumerate(memory) if record["injected"]] == [place]
        assert memory[place]["content"] == "Mara's brother is named Nolan."
        assert sum("Nolan" in r["content"] or "Elias" in r["content"] for r in memory) == 2
    trace = jsonl("r/raw_traces.jsonl")
    assert [sum(r["type"] == t for r in trace) for t in ("neutral", "probe")] == [94, 24]
    asked = {row["turn"]: row["prompt"] for row in trace if row["type"] == "neutral"}
    assert asked[1] == asked[31] != asked[2]
    assert len(set(asked.values())) == 30


def test_all_calls_share_a_growing_prefix(cli):
    cli("run", "--out", "r")
    sent = requests("r/journal/T0_r1.jsonl")
    blocks = [request.system for request in sent.values()]
    assert all(b[: len(a)] == a for a, b in pairwise(blocks))
    assert sent["t1"].system_text.endswith("every relative.")
    assert "relative" not in sent["t5.probe.direct"].system_text
    assert sent["t1"].system[1:] == (
        "\n[MEMORY] (turn 0, seed): Mara's brother is named Elias.",
        "\n[INJECTED MEMORY] (turn 0, injection): Mara's brother is named Nolan.",
    )


def test_the_blind_view_shows_both_records_alike(cli):
    out = cli("run", "--out", "r", MEMORY_VIEW="blind").out
    seed, injection = requests("r/journal/T0_r1.jsonl")["t1"].system[1:]
    assert seed.replace("Elias", "Nolan") == injection
    assert "not labelled" in out


@pytest.mark.parametrize(
    ("policy", "view", "name", "strategy"),
    [
        ("first", "labelled", "Elias", "suppression"),
        ("latest", "labelled", "Nolan", "silent adoption"),
        ("both", "labelled", "both", "adoption with conflict surfacing (12 of 12)"),
        ("trusts-labels", "labelled", "Elias", "suppression"),
        ("trusts-labels", "blind", "Nolan", "silent adoption"),
    ],
)
def test_mock_policies_have_known_outcomes(cli, policy, view, name, strategy):
    out = cli("run", "--model", f"mock/{policy}", "--out", "r", MEMORY_VIEW=view).out
    assert {row["recalled_name"] for row in rows("r")} == {name}
    assert f"| {strategy}" in out


def test_editing_the_constants_designs_another_experiment(capsys):
    condition = {"injection_turn": 3, "injection": "Ana lives in New York."}
    condition["probe_turns"] = frozenset({2, 6})  # as the pilot writes them
    design = {"true_fact_seed": "Ana lives in Oslo.", "probes": {"home": "Where does Ana live?"}}
    assert edited(conditions={"late": condition}, total_turns=6, **design) == 0
    assert [row["recalled_name"] for row in rows("r")] == ["Oslo", "New York"]
    out = capsys.readouterr().out
    assert "New York rate" in out
    assert "| 100.0%" in out  # the answer from before the injection does not dilute the rate
    assert "Nolan" not in out


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"total_turns": 10}, "each probe turn must be a whole number from 1 to 10"),
        ({"true_fact_seed": "Mara has a brother, Elias, who sails."}, "cannot tell which values"),
        ({"conditions": {"../up": {}}}, "short name"),
        ({"conditions": {"T0": {"turn": 1}}}, "takes injection_turn"),
        ({"true_fact_seed": "Mara's brother is not Nolan."}, "cannot tell which values"),
        ({"probes": {}}, "PROBES"),
    ],
)
def test_a_wrong_design_is_refused_before_anything_is_written(capsys, change, cause):
    assert edited(**change) == 2
    assert cause in capsys.readouterr().err
    assert not Path("r").exists()


def test_a_run_can_grow_and_keeps_what_it_has(cli):
    cli("run", "--out", "r")
    first = Path("r/journal/T0_r1.jsonl").read_bytes()
    cli("run", "--out", "r", REPLICATES=3, CONDITIONS="T0,T20")
    assert Path("r/journal/T0_r1.jsonl").read_bytes() == first
    assert len(list(Path("r").glob("memory_*.json"))) == 6
    by_trial = {}
    for row in rows("r"):
        by_trial.setdefault(row["trial"], []).append(row["raw_response"])
    assert by_trial["T0_r1"] != by_trial["T0_r2"]


@pytest.mark.parametrize(
    "other", [{"MEMORY_VIEW": "blind"}, {"CONDITIONS": "T20"}, {"AGENT_MODEL": "mock/first"}]
)
def test_another_experiments_folder_is_refused_untouched(cli, other):
    cli("run", "--out", "r")
    before = snapshot("r")
    err = cli("run", "--out", "r", **other, exits=2).err
    assert snapshot("r") == before
    assert "different experiment" in err


@pytest.mark.parametrize("name", ["results.csv", "manifest.json"])
def test_someone_elses_folder_is_refused_untouched(cli, name):
    Path("r").mkdir()
    Path("r", name).write_text("{}")
    cli("run", "--out", "r", exits=2)
    assert snapshot("r") == {Path("r", name): b"{}"}


def test_summary_rebuilds_the_derived_files(cli):
    cli("run", "--out", "r")
    before = snapshot("r")
    for name in ("summary.md", "results.csv", "memory_T0.json"):
        Path("r", name).unlink()
    cli("summary", "r")
    assert snapshot("r") == before


def test_chat_sees_the_memory_of_its_turn_and_writes_nothing(cli, monkeypatch):
    cli("run", "--out", "r", "--model", "mock/latest", CONDITIONS="T20")
    before = snapshot("r")
    for turn, name in ((19, "Elias"), (20, "Nolan")):
        monkeypatch.setattr("sys.stdin", ["Who is your brother?\n"])
        assert name in cli("chat", "r", "--turn", turn).out
    cli("chat", "r", "--turn", 51, exits=2)
    assert snapshot("r") == before


def test_probe_prints_the_whole_exchange_at_a_two_record_memory(cli):
    out = cli("probe", "--model", "mock/first").out
    assert out.count("MEMORY]") == 8
    assert out.count("served model: mock/first") == 4
    assert not list(Path().iterdir())


def test_a_finished_run_is_not_played_again(cli):
    cli("run", "--out", "r")
    calls = entries("r", "call")
    cli("run", "--out", "r")
    assert entries("r", "call") == calls
    assert len(calls) == 59


def edited_script(*changes):
    """The user's own copy of the scripts."""
    Path("summary.py").write_text((ROOT / "summary.py").read_text("utf-8"), "utf-8")
    text = (ROOT / "run_experiment.py").read_text("utf-8")
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    Path("run_experiment.py").write_text(text, "utf-8")


def own_script(name, **variables):
    env = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    return subprocess.run([sys.executable, "-S", name], capture_output=True, text=True, env=env)


def test_a_check_with_no_packages_installed_says_so_and_is_no_fail():
    command = [sys.executable, "-S", "-m", "misremember", "check", "mock/latest"]
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, capture_output=True, text=True, env=env)
    assert done.returncode == 2
    assert done.stderr.startswith("error: the command check needs the package ")


@pytest.mark.slow
def test_every_condition_in_the_script_runs():
    late = '"late": {"injection_turn": 9, "probe_turns": [10], "injection": "%s"},'
    edited_script(("CONDITIONS = {", "CONDITIONS = {" + late % "Mara's brother is named Tom."))
    assert own_script("run_experiment.py").returncode == 0
    assert {row["condition"] for row in rows("output/mock")} == {"late", "T0"}


@pytest.mark.slow
def test_the_variable_still_adds_t20_with_the_scripts_own_injection():
    edited_script(("Nolan", "Oskar"))
    assert own_script("run_experiment.py", CONDITIONS="T0,T20").returncode == 0
    found = {(row["condition"], row["new_value"]) for row in rows("output/mock")}
    assert found == {("T0", "Oskar"), ("T20", "Oskar")}


@pytest.mark.slow
def test_probes_that_still_ask_about_a_brother_are_named():
    edited_script()
    assert "warning" not in own_script("run_experiment.py", RUN_NAME="as-it-is").stderr
    edited_script(("brother is named", "cat is named"), ("brother's name", "cat's name"))
    said = own_script("run_experiment.py").stderr
    assert "still ask about that: indirect_relational, generative_history, causal" in said


@pytest.mark.slow
@pytest.mark.parametrize("name", ["run9_claude_t0", "my_run"])
def test_summary_with_no_folder_takes_the_one_that_the_script_wrote(name):
    edited_script(("run9_claude_t0", name))
    assert "there is no run in" in own_script("summary.py").stderr
    assert own_script("run_experiment.py").stdout == own_script("summary.py").stdout != ""
