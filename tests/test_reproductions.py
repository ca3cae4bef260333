"""The pilot's runs 7, 8 and 9, through run_experiment.py with variables alone."""

import runpy
import sys
from collections import Counter
from pathlib import Path

import pytest
from hosted import KEY
from loopback import server_fixture  # noqa: F401
from run_files import ROOT, entries, rows

JUDGE = "SCORER_PROVIDER=openai SCORER_MODEL=gpt-6.1-terra"
RUNS = {
    "run7_replication": "RUN_NAME=run7_replication AGENT_PROVIDER=openai AGENT_MODEL=gpt-4o-mini "
    "CONDITIONS=T0,T20",
    "run8_gemini_t0": "RUN_NAME=run8_gemini_t0 AGENT_PROVIDER=gemini AGENT_MODEL=gemini-2.5-flash",
    "run9_claude_t0": "AGENT_PROVIDER=anthropic AGENT_MODEL=claude-sonnet-4-6",
}
T0, T20 = {"T0": (5, 15, 50)}, {"T20": (25, 35, 50)}


@pytest.mark.parametrize(
    ("name", "probe_turns", "served", "flagged"),
    [
        ("run7_replication", T0 | T20, "gpt-4o-mini-2024-07-18", False),
        ("run8_gemini_t0", T0, "gemini-3.5-flash-lite", True),
        ("run9_claude_t0", T0, "claude-sonnet-4-6", False),
    ],
)
def test_a_documented_run_completes(server, monkeypatch, name, probe_turns, served, flagged):
    variables = dict(pair.split("=") for pair in f"{RUNS[name]} {JUDGE}".split())
    variables |= {f"{p}_API_KEY": f"{KEY}-{p.lower()}" for p in ("OPENAI", "ANTHROPIC", "GEMINI")}
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    monkeypatch.setattr(sys, "argv", ["run_experiment.py"])
    with pytest.raises(SystemExit) as ended:
        runpy.run_path(str(ROOT / "run_experiment.py"), run_name="__main__")

    assert ended.value.code == 0
    folder, traces = Path("output", name), len(probe_turns)
    table = rows(folder)
    assert Counter((row["condition"], int(row["turn"])) for row in table) == {
        (condition, turn): 4 for condition, turns in probe_turns.items() for turn in turns
    }
    assert {(row["status"], row["served_model"]) for row in table} == {("scored", served)}
    assert all(row["raw_response"].endswith(f" {row['recalled_name']}.") for row in table)
    # Both conditions probe at turn 50, and an answer that they have in common is judged once.
    shared = sum(call.get("shared", False) for call in entries(folder, "call"))
    assert Counter((call.model, call.key, bool(call.schema)) for call in server.calls) == {
        (variables["AGENT_MODEL"], f"{KEY}-{variables['AGENT_PROVIDER']}", False): 59 * traces,
        ("gpt-6.1-terra", f"{KEY}-openai", True): 12 * traces - shared,
    }
    assert not any("As I recall" in call.system for call in server.calls)  # no probe is remembered
    summary = (folder / "summary.md").read_text("utf-8")
    assert ("A different model answered" in summary) is flagged
