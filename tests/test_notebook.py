from pathlib import Path

import nbclient
import nbformat
import pytest
from hosted import KEY
from loopback import server_fixture  # noqa: F401
from run_files import ROOT, copy_checkout, rows, snapshot

NOTEBOOK = ROOT / "notebooks" / "demo.ipynb"


def executed():
    Path("notebooks").mkdir(exist_ok=True)
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    nbclient.execute(notebook, cwd="notebooks", timeout=600)
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def test_the_notebook_is_stored_without_outputs():
    assert not any(cell.get("outputs") for cell in nbformat.read(NOTEBOOK, as_version=4).cells)


@pytest.mark.slow
def test_it_runs_with_no_keys_and_with_keys_pays_only_for_the_reproductions(server, monkeypatch):
    copy_checkout()
    published = snapshot("output")
    outputs = executed()
    printed = "".join(output.get("text", "") for output in outputs)
    assert printed.count("Skipped run") == 3
    assert "The audit passed." in printed
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 5
    assert server.calls == []
    assert published.items() <= snapshot("output").items()

    for provider in ("OPENAI", "ANTHROPIC", "GOOGLE"):
        monkeypatch.setenv(f"{provider}_API_KEY", KEY)
    executed()
    traces = {"run7_replication": 2, "run8_gemini_t0": 1, "run9_claude_t0": 1}
    assert {name: len(rows(f"output/{name}")) // 12 for name in traces} == traces
    agents = [call.model for call in server.calls if not call.schema]
    assert {model: agents.count(model) for model in agents} == {
        "gpt-4o-mini": 118,
        "gemini-2.5-flash": 59,
        "claude-sonnet-4-6": 59,
    }
    claude = [call for call in server.calls if call.model == "claude-sonnet-4-6"]
    assert {call.body.get("temperature") for call in claude} == {0}
