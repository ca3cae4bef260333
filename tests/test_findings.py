"""The published runs, and the page that is derived from them."""

import re
import subprocess
import sys

import pytest
from matplotlib.image import imread
from run_files import ARCHIVES, OPEN_RUN, OUTPUT, ROOT, rows, unpacked

import misremember
from misremember.journal.folder import Manifest, holds_a_check
from misremember.study.as_played import as_played
from misremember.study.expand import expand


def assert_whole(run, study):
    assert misremember.audit(run).faults == []
    assert holds_a_check(run) or misremember.load_results(run).complete
    if study.exists():
        trials = expand(as_played(misremember.load_study(study), run, lambda notice: None)).trials
        listed = Manifest.load(run).trials
        assert {t.id: t.identity() for t in trials} == {
            n: one.identity for n, one in listed.items()
        }


def test_the_open_run_is_whole():
    assert_whole(OPEN_RUN, OPEN_RUN.with_suffix(".toml"))


def test_the_readme_quotes_the_open_runs_summary():
    readme = (ROOT / "README.md").read_text("utf-8")
    quoted = re.search(r"^\| T0 \|.*", readme, re.M)[0]
    row = re.search(r"^\| T0 .*", (OPEN_RUN / "summary.md").read_text("utf-8"), re.M)[0]
    assert {cell.strip() for cell in quoted.split("|")} < {cell.strip() for cell in row.split("|")}


@pytest.mark.slow
@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.name)
def test_an_archived_run_is_whole_and_is_what_its_study_file_gives(archive):
    name = archive.name.removesuffix(".tar.xz")
    assert_whole(unpacked(name), OUTPUT / f"{name}.toml")


def test_the_published_runs_stay_small():
    files = [*ARCHIVES, *OPEN_RUN.rglob("*")]
    assert sum(path.stat().st_size for path in files) < 10e6


@pytest.mark.slow
def test_the_findings_page_has_the_derived_tables_and_no_figure_of_its_own():
    command = [sys.executable, "-X", "utf8", ROOT / "scripts" / "findings.py"]
    derived = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    page = (ROOT / "docs" / "findings.md").read_text("utf-8")
    tables = re.compile(r"(?:^\|.*\n)+", re.M)
    assert tables.findall(page) == tables.findall(derived)
    figure = re.compile(r"\d+\.\d+(?![\dB]| 2B)|\d+ of \d+")
    readme = (ROOT / "README.md").read_text("utf-8").partition("![")[2].partition("\n## ")[0]
    prose = re.sub(r"`[^`]*`", "", page.replace("```", "`") + readme)  # settings are code
    assert set(figure.findall(prose)) <= set(figure.findall(derived))


@pytest.mark.slow
def test_the_figure_in_the_readme_is_the_derived_one():
    command = [sys.executable, ROOT / "scripts" / "findings.py", "--figure", "derived.png"]
    subprocess.run(command, check=True)
    published, derived = imread(ROOT / "docs" / "findings.png"), imread("derived.png")
    assert published.shape == derived.shape
    assert abs(published - derived).mean() < 1e-4


def test_show_gives_the_probabilities_behind_a_reading(cli):
    run = unpacked("label-smol1b7")
    row = rows(run, "beliefs.csv")[0]
    shown = cli("show", run, "--trial", row["trial"], "--step", "t1.belief").out
    assert "after: My brother's name is" in shown
    assert f'"Elias": {row["seed_logprob"]}' in shown
