"""The script that repeats a row, and the pages that are derived from the rows."""

import importlib
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from bots import serving
from remembering import Gullible
from run_files import ROOT

import misremember

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("heard")]
BLOCK = re.compile(r"^```text\nuser.*?^```|^```text\nother.*?^```|(?:^\|[^\n]*\n?)+", re.M | re.S)


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks" / "scoreboard")


def test_the_pages_show_only_derived_tables_and_conversations():
    derived = set(importlib.import_module("figures").blocks().values())
    readme = (ROOT / "README.md").read_text("utf-8").partition("## Check your agent")[2]
    readme = readme.partition("\n## ")[0]
    pages = [(ROOT / "docs" / name).read_text("utf-8") for name in ("scoreboard.md", "fixing.md")]
    for page in (readme, *pages):
        shown = {block.strip() for block in BLOCK.findall(page)}
        assert shown and shown <= derived


def gullible_model(path, headers, body):
    agent = Gullible()
    for message in body["messages"][1::2]:
        reply = agent.hear(message["content"])
    choice = {"message": {"role": "assistant", "content": reply}}
    return 200, {"choices": [choice]}, {"Content-Type": "application/json"}


@pytest.fixture
def repeat(monkeypatch):
    repeat = importlib.import_module("repeat")
    shutil.copytree(ROOT / "benchmarks" / "scoreboard", "benchmarks/scoreboard")
    monkeypatch.setattr(repeat, "ROOT", Path.cwd())
    monkeypatch.setattr(sys, "argv", ["repeat.py", "plain", "--model", "some/model"])
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    return repeat


def test_a_check_that_was_interrupted_is_not_published(repeat, monkeypatch):
    def interrupted_model(path, headers, body):
        os.kill(checks[0].pid, signal.SIGINT)
        return gullible_model(path, headers, body)

    checks, start = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess,
        "Popen",
        lambda *given, **more: checks.append(start(*given, **more)) or checks[0],
    )
    monkeypatch.setattr(sys, "argv", [*sys.argv, "--concurrency", "1"])
    with serving(interrupted_model) as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        assert repeat.main() == 3
    assert list(Path("output").glob("*.tar.xz")) == []


def test_the_version_of_the_mcp_server_is_its_npm_packages(repeat, monkeypatch):
    Path("package.json").write_text('{"version": "1.2.3"}')
    monkeypatch.setenv("MCP_MEMORY", ".")
    assert repeat.version_of(repeat.MCP) == "1.2.3"


def test_a_system_that_is_not_installed_is_named(repeat, monkeypatch):
    monkeypatch.delenv("MCP_MEMORY", raising=False)
    with pytest.raises(SystemExit, match="Set MCP_MEMORY"):
        repeat.version_of(repeat.MCP)
    with pytest.raises(SystemExit, match="no-such-system is not installed"):
        repeat.version_of("no-such-system")


def test_a_row_is_repeated_on_any_model_and_never_overwritten(repeat, monkeypatch):
    with serving(gullible_model) as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        assert repeat.main() == 0
        with pytest.raises(SystemExit):
            repeat.main()
    shutil.unpack_archive("output/check-plain-some-model.tar.xz", "unpacked", filter="data")
    folder = Path("unpacked/check-plain-some-model")
    assert misremember.audit(folder).faults == []
    assert [path.name for path in folder.glob("bugs/*")] == ["believes-a-document.toml"]
