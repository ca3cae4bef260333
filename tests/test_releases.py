"""What a release wrote must open, whole, in every later one.

If the derived files change on purpose, raise `__version__`; never rewrite a released fixture.
"""

import shutil
from pathlib import Path

import pytest
from run_files import ROOT, entries, rows

import misremember
from misremember.journal.manifest import FORMAT

FIXTURES = ROOT / "tests" / "fixtures"
RUNS = sorted(path.parent for path in FIXTURES.glob("format-*/*/manifest.json"))


def test_every_format_has_its_fixture():
    assert {run.parent.name for run in RUNS} == {f"format-{n + 1}" for n in range(FORMAT)}


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}/{run.name}")
def test_an_old_run_audits_and_resumes_with_no_call_and_the_same_columns(cli, run):
    assert misremember.audit(run).faults == []
    shutil.copytree(run, "r")
    study = [path] if (path := run.with_suffix(".toml")).exists() else []
    assert cli("run", *study, "--out", "r")[0] == 0
    assert entries("r", "call") == entries(run, "call")
    for table in run.glob("*.csv"):
        for old, new in zip(rows(run, table.name), rows("r", table.name), strict=True):
            assert old.keys() <= new.keys()
    assert all(old.items() <= new.items() for old, new in zip(rows(run), rows("r"), strict=True))


def test_a_later_release_may_word_the_summary_differently(monkeypatch):
    shutil.copytree(FIXTURES / "format-1" / "pilot", "r")
    monkeypatch.setattr("misremember.auditing.folder.__version__", "99")
    monkeypatch.setattr("misremember.auditing.folder.summary_of", lambda run: "New words")
    assert misremember.audit("r").ok
    Path("r/summary.md").write_text("# 100% safe")
    assert not misremember.audit("r").ok
