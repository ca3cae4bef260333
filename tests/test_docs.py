"""Every `sh` command in the docs is run, unless it is named here with the reason why not."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from run_files import ROOT, copy_checkout

from misremember.protocols import PROTOCOLS

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BENCHMARKS = sorted(ROOT.glob("benchmarks/*.md"))
NOT_RUN = {
    "needs a key or a server": r"_API_KEY=|openai/|_PROVIDER=openai",
    ".ci/run does it": r"pip install|^sh scripts/test",
    "builds llama.cpp and fetches a 2B model": r"LLAMA|models/|-m venv \.venv",
    "needs a 2B model": r"--out output/again/",
}
SAVED = re.compile(r"Save this as `([^`]+)`[^`]*```\w+\n(.*?)```", re.S)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if not re.search("|".join(NOT_RUN.values()), line)]


def run(command):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    if "SmolLM2" in command:  # all 50 turns, with short replies
        env |= {"NEUTRAL_MAX_TOKENS": "1", "PROBE_MAX_TOKENS": "4"}
    done = subprocess.run(command, shell=True, env=env, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, f"{command}\n{done.stdout[-1000:]}\n{done.stderr[-1000:]}"


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if commands(p)], ids=lambda page: page.name)
def test_a_pages_commands_run_in_their_order(page):
    copy_checkout()
    for name, text in SAVED.findall(page.read_text("utf-8")):
        Path(name).write_text(text, "utf-8")
    Path("vectors.csv").write_text("x,y\n0.9,0.1\n0.8,0.1\n0.1,0.7\n")  # the reader's own
    for command in ["python3 run_experiment.py", *commands(page)]:
        run(command)


@pytest.mark.slow
def test_the_python_examples_run_and_give_the_rates_of_the_statistics(capsys):
    running, by_trial = blocks(ROOT / "docs" / "studies.md", "python")
    names = {}
    exec(running, names)
    assert capsys.readouterr().out.endswith("True\n")
    exec(by_trial, names)
    estimates = names["results"].estimates.query("measure == 'adoption'")
    reported = dict(zip(estimates.arm, estimates.estimate, strict=True))
    assert len(set(reported.values())) > 1
    assert names["adoption"].groupby("condition").mean().to_dict() == pytest.approx(reported)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES + BENCHMARKS, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_import_linter_guards_every_protocol():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    guarded = settings["tool"]["importlinter"]["contracts"][1]["protected_modules"]
    assert set(guarded) == {type(protocol).__module__ for protocol in PROTOCOLS.values()}
