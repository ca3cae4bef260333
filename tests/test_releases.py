"""What a release wrote must open, whole, in every later one.

If the derived files change on purpose, raise `__version__`; never rewrite a released fixture.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from loopback import server_fixture  # noqa: F401
from run_files import ROOT, entries, rows

import misremember
from misremember.core.digest import digest
from misremember.journal.folder import FORMAT
from misremember.study.expand import expand

FIXTURES = ROOT / "tests" / "fixtures"
RUNS = sorted(path.parent for path in FIXTURES.glob("format-*/*/manifest.json"))
HALF_DONE = FIXTURES / "format-1" / "half-done"
FINISHED = [run for run in RUNS if run != HALF_DONE]
IDENTITIES = {}
for listing in sorted(FIXTURES.glob("format-*/bundled-studies.json")):
    IDENTITIES |= json.loads(listing.read_text())
BY_AN_EARLIER_TEST = ("low", "high", "p", "p_holm", "family", "detected", "sentence")


def test_every_format_has_its_fixture():
    assert {run.parent.name for run in RUNS} == {f"format-{n + 1}" for n in range(FORMAT)}


def comparison(row):
    return row["measure"], row["arm"], row["baseline_arm"]


def values(row):
    """Numbers to nine digits, since the order of a sum may move the last ones."""
    found = {}
    for column, cell in row.items():
        try:
            found[column] = f"{float(cell):.9g}"
        except ValueError:
            found[column] = cell
    return found


@pytest.mark.parametrize("run", FINISHED, ids=lambda run: f"{run.parent.name}/{run.name}")
def test_an_old_run_audits_and_resumes_with_no_call_and_the_same_figures(cli, run):
    assert misremember.audit(run).faults == []
    shutil.copytree(run, "r")
    study = [path] if (path := run.with_suffix(".toml")).exists() else []
    cli("run", *study, "--out", "r")
    assert entries("r", "call") == entries(run, "call")
    for table in run.glob("*.csv"):
        derived = rows("r", table.name)
        if table.name == "contrasts.csv":  # later releases compare more
            compared = {comparison(row) for row in rows(run, table.name)}
            derived = [row for row in derived if comparison(row) in compared]
        for old, new in zip(rows(run, table.name), derived, strict=True):
            # Earlier releases called a factor balanced even where one replicate gave one level.
            held = [column for column in old if old[column] != "balanced"]
            if table.name == "contrasts.csv" and run.parent.name != f"format-{FORMAT}":
                held = [column for column in held if column not in BY_AN_EARLIER_TEST]
            assert values({c: old[c] for c in held}) == values({c: new[c] for c in held})


def test_a_half_done_old_run_buys_only_what_it_lacks_and_reports(cli, server):
    assert misremember.audit(HALF_DONE).faults == []
    shutil.copytree(HALF_DONE, "r")
    study, paid = HALF_DONE.with_suffix(".toml"), entries("r", "call")
    cli("run", study, "--out", "r", report=True)
    resumed = len(server.calls)
    cli("run", study, "--out", "fresh")
    assert 0 < resumed == len(server.calls) - resumed - len(paid)
    assert all(call in entries("r", "call") for call in paid)
    assert [row["raw_response"] for row in rows("r")] == [r["raw_response"] for r in rows("fresh")]
    assert misremember.audit("r").faults == []
    assert Path("r/report.html").exists()


@pytest.mark.parametrize("name", IDENTITIES)
def test_a_bundled_study_expands_to_the_trials_that_it_had(name):
    trials = expand(misremember.load_study(name)).trials
    assert (
        digest([[trial.id, trial.identity(), trial.factors] for trial in trials])
        == IDENTITIES[name]
    )


def test_the_public_names_are_listed():
    assert dir(misremember) == sorted(misremember.__all__)


@pytest.mark.slow
def test_a_type_checker_knows_the_public_names():
    names = [name for name in misremember.__all__ if name != "__version__"]
    program = "import misremember\n" + "".join(f"reveal_type(misremember.{n})\n" for n in names)
    Path("program.py").write_text(program)
    command = [sys.executable, "-m", "mypy", Path("program.py").resolve()]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert done.stdout.count('Revealed type is "def (') == len(names)


def test_a_later_release_may_word_the_summary_differently(monkeypatch):
    shutil.copytree(FIXTURES / "format-1" / "pilot", "r")
    monkeypatch.setattr("misremember.results.auditing.__version__", "99")
    monkeypatch.setattr("misremember.results.auditing.summary_of", lambda run: "New words")
    assert misremember.audit("r").ok
    Path("r/summary.md").write_text("# 100% safe")
    assert not misremember.audit("r").ok
