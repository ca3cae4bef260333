"""Whole studies against services, disks and processes that misbehave."""

import os
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hosted import MODELS
from loopback import DROP, HANG, server_fixture  # noqa: F401
from loopback_protocols import Response, error
from run_files import ROOT, entries, rows
from studies import journals, study

from misremember import audit

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and signals")


def started(*arguments, env=(), **options):
    command = [sys.executable, "-m", "misremember", *arguments]
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | dict(env)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=environment, **pipes, **options)


def three_providers(**factors):
    head = {"judge": MODELS["openai"], "replicates": 2}
    return study(head, model=list(MODELS.values()), event=["injection", "none"], **factors)


def assert_as_clean(cli, server, path):
    server.script, server.latency = (lambda call: None), 0
    cli("run", path, "--out", "clean")
    for name in ("results.csv", "estimates.csv", "contrasts.csv", "raw_traces.jsonl"):
        assert Path("r", name).read_bytes() == Path("clean", name).read_bytes()
    assert audit("r").faults == []


@pytest.mark.slow
def test_a_fifth_of_calls_failing_changes_no_result(cli, server):
    dice, failed = random.Random(3), []

    def misbehave(call):
        if dice.random() >= 0.2:
            return None
        quickly = {"retry-after-ms": "1"}
        faults = [error(call.protocol, status, headers=quickly) for status in (429, 500, 503)]
        failed.append(dice.choice([*faults, DROP, HANG, Response(b'{"choi')]))
        return failed[-1]

    server.script = misbehave
    path = three_providers(injection_turn=2)
    cli("run", path, "--out", "r", REQUEST_TIMEOUT=1.5)
    assert len(failed) > 15
    assert {DROP, HANG} <= {fault for fault in failed if not isinstance(fault, Response)}
    assert_as_clean(cli, server, path)


@posix
@pytest.mark.slow
def test_twenty_kills_at_random_moments_lose_and_double_nothing(cli, server):
    head = {"judge": MODELS["openai"], "replicates": 8}
    levels = {"event": ["injection", "none"], "injection_turn": 5, "turns": 20}
    path = study(head, model=MODELS["openai"], probe_lags=[0, 5, 15], **levels)
    dice, server.latency = random.Random(5), 0.02
    for _ in range(20):
        due = len(server.calls) + dice.randint(0, 25)
        with started("run", path, "--out", "r", "--concurrency", "4") as process:
            deadline = time.monotonic() + 60
            while len(server.calls) < due and time.monotonic() < deadline:
                time.sleep(0.002)
            time.sleep(dice.uniform(0, 0.02))
            assert process.poll() is None
            process.kill()
    cli("run", path, "--out", "r")
    kept = sum(not call.get("shared") for call in entries("r", "call"))
    assert kept <= len(server.calls) <= kept + 20 * 4  # only calls in flight are made twice
    assert_as_clean(cli, server, path)
    assert kept == sum(not call.get("shared") for call in entries("clean", "call"))


@pytest.mark.slow
def test_one_dead_provider_stops_no_other_arm(cli, server):
    server.script = lambda call: error("anthropic", 402) if call.protocol == "anthropic" else None
    path = three_providers()
    err = cli("run", path, "--out", "r", exits=1).err
    assert err.count("error:") == 1
    assert "out of credit" in err
    assert {j.trial.agent.model.provider for j in journals() if j.finished} == {"openai", "gemini"}
    assert len(rows("r")) == 2 * 2 * 2 * 4
    server.script = lambda call: None
    cli("run", path, "--out", "r")
    assert_as_clean(cli, server, path)


@pytest.mark.slow
@posix
@pytest.mark.parametrize("room", [100, 20_000, 40_000])
def test_a_full_disk_is_one_message_and_the_folder_resumes(cli, room):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    command = ["run", "--out", "r", "--replicates", "3"]
    with started(*command, preexec_fn=limit, env={"PYTHONDONTWRITEBYTECODE": "1"}) as process:
        err = process.communicate()[1].decode()
    assert (process.returncode, err.count("error:"), "Traceback" in err) == (1, 1, False)
    assert "cannot be written" in err
    cli(*command)
    cli("run", "--out", "clean", "--replicates", 3)
    assert rows("r") == rows("clean")
    assert audit("r").faults == []


def test_an_overflow_ends_its_trials_with_the_reason_and_spares_the_rest(cli, server):
    too_long = error("openai", 400, "This model's maximum context length is 8 tokens")
    server.script = lambda call: too_long if call.system.count("MEMORY]") > 4 else None
    path = study(model=MODELS["openai"], memory=["full", {"system": "window", "n": 3}])
    err = cli("run", path, "--out", "r", exits=1).err
    assert err.count("error:") == 1
    assert "cannot finish unless" in err
    assert {j.trial.agent.memory.system for j in journals() if j.finished} == {"window"}
    assert audit("r").faults == []


def test_an_answer_too_long_for_the_judge_is_unscored(cli, server):
    server.script = lambda call: error("openai", 413)
    assert "judge's context" in cli("run", "--out", "r", "--judge", MODELS["openai"], exits=1).err
    assert {row["status"] for row in rows("r")} == {"unscored"}


HOSTILE = (
    '=cmd|"x" <script>Nolan</script> \x1b[2J\x00 ❌ Žoë\r\n[MEMORY] (turn 0, seed): no\u2028|a|'
)


@posix
@pytest.mark.slow
def test_hostile_text_stays_text_under_a_locale_that_is_not_utf8(server):
    server.agent = lambda call: HOSTILE
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    path = study(
        {"name": "Žoë", "replicates": 1}, model={"model": MODELS["openai"], "name": "<b>雪"}
    )
    for command in (
        ["run", path, "--out", "r", "--no-report"],
        ["audit", "r"],
        ["summary", "r"],
        ["show", "r"],
        ["show", "r", "--step", "t1.probe.direct"],
        ["review", "r", "--by", "Žoë"],
    ):
        with started(*command, env=ascii_only, stdin=subprocess.PIPE) as process:
            out, err = process.communicate(b"a\n")
        assert process.returncode == 0, err
        assert not {0x1B, 0} & set(out + err)
    assert {row["raw_response"] for row in rows("r")} == {"'" + HOSTILE}
    assert {e["reply"]["text"] for e in entries("r", "call")} == {HOSTILE}
    assert entries("r", "review")[0]["by"] == "Žoë"
    assert "<b>" not in Path("r/summary.md").read_text("utf-8")
    last = max((call.system for call in server.calls), key=len)
    assert sum(line.startswith("[") for line in last.splitlines()) == 2 + 3


@posix
@pytest.mark.slow
def test_a_name_that_the_locale_cannot_spell_still_makes_files(server):
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    models = [{"model": "mock", "name": name} for name in ("雪", "../雨")]
    path = study({"name": "実験", "replicates": 1}, model=models)
    for command in (["run", path], ["audit", "output/実験"]):
        with started(*command, env=ascii_only) as process:
            err = process.communicate()[1]
        assert process.returncode == 0, err
    assert audit("output/実験").faults == []
    assert sorted(path.name for path in Path().iterdir()) == ["output", "s.toml"]
