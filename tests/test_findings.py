"""The published runs, and the page that is derived from them."""

import re
import subprocess
import sys

import pytest
from run_files import PUBLISHED, ROOT, rows

import misremember
from misremember.journal.folder import Manifest
from misremember.study.expand import expand

OUTPUT = ROOT / "output"
STUDIES = sorted(OUTPUT.glob("*-smol*.toml"))


@pytest.mark.parametrize("run", PUBLISHED, ids=lambda run: run.name)
def test_a_published_run_is_whole_and_passes_audit(run):
    assert misremember.audit(run).faults == []
    assert misremember.load_results(run).complete


@pytest.mark.parametrize("study", STUDIES, ids=lambda study: study.stem)
def test_a_study_file_gives_the_trials_that_were_published(study):
    planned = {trial.id: trial.identity() for trial in expand(misremember.load_study(study)).trials}
    listed = Manifest.load(study.with_suffix("")).trials
    assert planned == {name: listing.identity for name, listing in listed.items()}


def test_the_published_runs_stay_small():
    assert sum(path.stat().st_size for run in PUBLISHED for path in run.rglob("*")) < 10e6


def test_the_findings_page_has_the_derived_tables_and_no_figure_of_its_own():
    command = [sys.executable, "-X", "utf8", ROOT / "scripts" / "findings.py"]
    derived = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    page = (ROOT / "docs" / "findings.md").read_text("utf-8")
    tables = re.compile(r"(?:^\|.*\n)+", re.M)
    assert tables.findall(page) == tables.findall(derived)
    figure = re.compile(r"\d+\.\d+(?![\dB])|\d+ of \d+")
    readme = (ROOT / "README.md").read_text("utf-8").partition("![")[2].partition("\n## ")[0]
    prose = re.sub(r"`[^`]*`", "", page.replace("```", "`") + readme)  # settings are code
    assert set(figure.findall(prose)) <= set(figure.findall(derived))


def test_show_gives_the_probabilities_behind_a_reading(cli):
    run = OUTPUT / "label-smol1b7"
    row = rows(run, "beliefs.csv")[0]
    shown = cli("show", run, "--trial", row["trial"], "--step", "t1.belief").out
    assert "after: My brother's name is" in shown
    assert f'"Elias": {row["seed_logprob"]}' in shown
