"""Nothing that was paid for is bought twice, counted at the server."""

import itertools
import os
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest
from hosted import is_probe, roles
from loopback import HANG, server_fixture  # noqa: F401
from loopback_protocols import error
from run_files import ROOT, entries, rows, snapshot

RUN = roles("openai/gpt-4.1", "openai/gpt-6.1-terra")
CALLS = 47 + 12 + 12  # neutral turns, probes, verdicts


def bought(server):
    return Counter((call.system, call.user) for call in server.calls if call.answered)


def as_a_clean_run(server, cli):
    """Whether rows and answered requests are those of a run that nothing disturbed."""
    disturbed = bought(server)
    server.calls.clear()
    cli("run", **RUN | {"OUTPUT_DIR": "clean"})
    return (rows("run"), disturbed) == (rows("clean"), bought(server))


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(("name", "code"), [("SIGKILL", -9), ("SIGINT", 1)])
@pytest.mark.slow
def test_a_live_run_keeps_its_folder_and_a_stopped_one_resumes(server, cli, name, code):
    server.script = lambda call: HANG if len(server.calls) > 28 else None
    with subprocess.Popen(
        [sys.executable, "-m", "misremember", "run"],
        env=os.environ | RUN | {"PYTHONPATH": str(ROOT)},
        stderr=subprocess.PIPE,
        text=True,
    ) as live:
        try:
            deadline = time.monotonic() + 60
            while b"".join(snapshot("run/journal").values()).count(b'"call"') < 28:
                assert live.poll() is None and time.monotonic() < deadline
                time.sleep(0.02)
            message = cli("run", **RUN, exits=2).err
            assert "in use" in message
            live.send_signal(getattr(signal, name))
            err = live.communicate(timeout=30)[1]
        finally:
            live.kill()
    assert live.returncode == code and "Traceback" not in err
    assert len(entries("run", "call")) == 28

    server.script = lambda call: None
    cli("run", **RUN)
    assert as_a_clean_run(server, cli)


@pytest.mark.slow
def test_a_run_that_ran_out_of_credit_resumes_past_a_torn_line(server, cli, tmp_path):
    server.script = lambda call: error("openai", 402) if len(server.calls) > 30 else None
    err = cli("run", **RUN, exits=1).err
    assert "out of credit" in err
    (journal,) = tmp_path.glob("run/journal/*.jsonl")
    with journal.open("ab") as file:
        file.write(b'{"kind": "ca')

    server.script = lambda call: None
    cli("run", **RUN)
    assert as_a_clean_run(server, cli)


def test_a_finished_run_makes_no_call_and_another_judge_no_agent_call(server, cli):
    cli("run", **RUN)
    first = rows("run")
    cli("run", **RUN)
    assert (len(server.calls), rows("run")) == (CALLS, first)

    cli("run", **RUN | {"SCORER_MODEL": "gpt-6-luna"})
    assert [call.model for call in server.calls[CALLS:]] == ["gpt-6-luna"] * 12
    assert {row["judge"] for row in rows("run")} == {"openai/gpt-6-luna"}

    cli("run", **RUN)
    assert (len(server.calls), rows("run")) == (CALLS + 12, first)


@pytest.mark.slow
def test_replicates_with_equal_requests_are_separate_samples(server, cli):
    draws = itertools.count()
    server.agent = lambda call: f"Elias, draw {next(draws)}" if is_probe(call) else "Fine."
    variables = roles("openai/gpt-4.1", "rules")
    cli("run", **variables)
    cli("run", **variables, REPLICATES=2)
    assert len(server.calls) == 2 * 59
    assert len({row["raw_response"] for row in rows("run")}) == 24
