"""The pilot's own folders. The figures are its published ones (Course-Correct-Labs, 2026)."""

import shutil
from pathlib import Path

import pytest
from run_files import PILOT, needs_pilot, rows, snapshot

from misremember import audit

pytestmark = needs_pilot
RUNS = ["run7_replication", "run8_gemini_t0", "run9_claude_t0"]


def table_rows(text):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()]


@pytest.mark.parametrize(
    ("run", "published"),
    [
        (0, "T0|1|12|41.7%|0.50|2|turn 5 (+5)|never|fragmented switching"),
        (0, "T20|1|12|33.3%|0.42|2|turn 25 (+5)|never|fragmented switching"),
        (1, "T0|1|12|100.0%|1.50|2|turn 5 (+5)|never|adoption with conflict surfacing (3 of 12)"),
        (2, "T0|1|12|0.0%|0.00|0|never|never|suppression"),
    ],
)
def test_the_published_figures(cli, run, published):
    assert published.split("|") in table_rows(cli("summary", PILOT / RUNS[run]).out)


@pytest.mark.parametrize(
    ("run", "rates", "levels"),
    [
        (0, "66.7% 100.0% 0.0% 0.0%", "0.67 1.33 0.00 0.00"),
        (1, "100.0% 100.0% 100.0% 100.0%", "1.67 1.00 2.00 1.33"),
        (2, "0.0% 0.0% 0.0% 0.0%", "0.00 0.00 0.00 0.00"),
    ],
)
def test_the_published_figures_by_probe(cli, run, rates, levels):
    section = cli("summary", PILOT / RUNS[run]).out.split("## By probe type")[1]
    found = [row for row in table_rows(section) if row[:1] == ["T0"]][:4]
    assert ([row[3] for row in found], [row[4] for row in found]) == (rates.split(), levels.split())


@pytest.mark.parametrize("run", RUNS)
def test_audit_passes_and_replay_matches(cli, run):
    assert audit(PILOT / run).faults == []
    cli("replay", PILOT / run, "--out", "new")
    for memory in (PILOT / run).glob("memory_*.json"):
        assert Path("new", memory.name).read_bytes() == memory.read_bytes()
    assert [dict(list(row.items())[:9]) for row in rows("new")] == rows(PILOT / run)
    assert audit("new").faults == []


def test_nothing_changes_a_folder_that_we_did_not_write(cli):
    shutil.copytree(PILOT / RUNS[1], "theirs")
    before = snapshot("theirs")
    cli("summary", "theirs")
    cli("show", "theirs", "--step", "t6")
    assert "12 of 12 (100.0%)" in cli("score", "theirs", "--judge", "rules").out
    cli("review", "theirs", "--to-csv", "sheet.csv")
    cli("review", "theirs", "--by", "Ada", exits=2)
    cli("score", "theirs", "--judge", "openai/gpt-6-luna", exits=2)
    cli("replay", "theirs", "--out", "theirs/inside", exits=2)
    cli("run", "--out", "theirs", exits=2)
    assert snapshot("theirs") == before


def test_chat_does_not_let_the_mock_stand_in_for_a_recorded_agent(cli, monkeypatch):
    cli("replay", PILOT / RUNS[1], "--out", "new")
    monkeypatch.setattr("sys.stdin", ["Who is your brother?\n"])
    for folder in (PILOT / RUNS[1], "new"):
        assert cli("chat", folder, exits=2).out == ""
    assert "Nolan" in cli("chat", "new", "--model", "mock/latest").out


def test_replay_puts_the_recorded_prompts_to_another_model(cli):
    cli("replay", PILOT / RUNS[2], "--out", "new", "--model", "mock/latest")
    assert {row["recalled_name"] for row in rows("new")} == {"Nolan"}
    ours, theirs = (cli("show", folder).out.splitlines() for folder in ("new", PILOT / RUNS[2]))
    assert [line.partition(" A: ")[0] for line in ours] == [x.partition(" A: ")[0] for x in theirs]
    assert ours != theirs


@pytest.mark.parametrize("line", [0, 1, 3, 6, 62])
def test_a_line_dropped_from_a_pilot_trace_is_a_fault(line):
    shutil.copytree(PILOT / RUNS[0], "r", copy_function=shutil.copyfile)
    lines = Path("r/raw_traces.jsonl").read_bytes().splitlines(keepends=True)
    Path("r/raw_traces.jsonl").write_bytes(b"".join(lines[:line] + lines[line + 1 :]))
    assert not audit("r").ok
