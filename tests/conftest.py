import gc
import os
import re
import signal

import bots
import pytest
import remembering

from misremember.cli import main

OURS = re.compile(
    r"(AGENT|SCORER|OPENAI|ANTHROPIC|GEMINI|GOOGLE|OPENROUTER|LOCAL)_.*|.*_MAX_TOKENS|RUN_NAME"
    r"|(AZURE|AWS|VERTEX)_.*|OUTPUT_DIR|CONDITIONS|REPLICATES|CONCURRENCY|MEMORY_VIEW|MAX_ATTEMPTS|REQUEST_TIMEOUT"
)

# A job in the background ignores Ctrl-C, and so would every program that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)
gc.disable()  # until the tests are collected


def pytest_collection_finish():
    """The SDKs leave millions of objects, which the garbage collector need not visit again."""
    gc.freeze()
    gc.enable()


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No test sees the developer's keys, reaches a hosted API or writes into the checkout."""
    for name in filter(OURS.fullmatch, list(os.environ)):
        monkeypatch.delenv(name)
    for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
        monkeypatch.setenv(name, "http://127.0.0.1:9")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    """A memory that never lands, or a server that is not there, would cost half a minute."""
    monkeypatch.setattr("misremember.checking.timing.PAUSES", (0.001,) * 7)
    monkeypatch.setattr("misremember.checking.player.LONGEST_PAUSE", 0.001)
    monkeypatch.setattr("misremember.agents.user.pace.FIRST_WAIT", 0.001)


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command in process, with variables as keywords, and checks its exit code."""

    def run(*arguments, exits=0, report=False, **variables):
        if arguments[0] == "run" and not report:  # drawing one takes seconds
            arguments = (*arguments, "--no-report")
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, str(value))
            code = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert code == exits, printed.err or printed.out
        return printed

    return run


@pytest.fixture
def heard(monkeypatch, tmp_path):
    """What each scripted agent was told. Failed messages are retried with no pause."""
    monkeypatch.setattr("misremember.agents.user.base.FIRST_PAUSE", 0)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    bots.HEARD.clear()
    bots.FAILED.clear()
    for state in (
        remembering.HEARD,
        remembering.Leaks.everyone,
        remembering.OneMemoryForAll.shared,
    ):
        state.clear()
    return bots.HEARD
