"""What keeps a large study small and cheap. Times are measured by benchmarks/, not here."""

import asyncio
import cProfile
import itertools
import pstats
import shutil
import subprocess
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pytest
from loopback import server_fixture  # noqa: F401
from run_files import ROOT, entries, rows
from studies import journals, sent, study

from misremember.core.steps import Fact
from misremember.core.watcher import Watcher
from misremember.journal.trial_journal import Journal, spans, unspan
from misremember.judging.spelling import values_in
from misremember.runner.config import Flags, prepare
from misremember.runner.session import run_experiment

MODEL = "openai/gpt-4o-mini"


@pytest.fixture
def play(server, monkeypatch):
    """Two replicates of two arms that part at turn 3. Gives the calls that the server got."""
    monkeypatch.setenv("OPENAI_API_KEY", "loopback")
    arms = {"event": ["injection", "none"], "injection_turn": 3, "swap": False}
    path = study({"replicates": 2}, model=MODEL, **arms)

    def run(folder, share=True):
        server.calls.clear()
        experiment, config = prepare(path, Flags(Path(folder), judge=MODEL), Watcher())
        assert not asyncio.run(run_experiment(experiment, replace(config, share=share))).stops
        return list(server.calls)

    return run


@pytest.mark.slow
@pytest.mark.parametrize("lags", [[5, 15], "every"])
def test_a_journal_grows_in_line_with_its_turns(cli, lags):
    sizes = []
    for turns in (15, 150):
        path = study({"replicates": 1}, turns=turns, probe_lags=lags)
        cli("run", path, "--out", turns)
        (journal,) = Path(str(turns), "journal").iterdir()
        sizes.append(journal.stat().st_size)
    assert 3 < sizes[1] / sizes[0] < 11


@pytest.mark.parametrize(
    ("numbers", "runs"),
    [
        ([], []),
        ([3, 4, 5], [[3, 6]]),
        ([0, 2, 1, 3], [[0, 1], [2, 3], [1, 2], [3, 4]]),
        ([1, 1, 3], [[1, 2], [1, 2], [3, 4]]),
    ],
)
def test_spans_keep_order_and_repeats(numbers, runs):
    assert spans(iter(numbers)) == runs
    assert unspan(runs) == numbers


@pytest.mark.parametrize(
    ("seed", "new", "text", "named"),
    [
        ("Zoe", "Ida", "A quiet day.", []),
        ("Zoe", "Ida", "It was **Zoë**, or IDA.", ["Zoe", "Ida"]),
        ("Zoë", "Ida", "Zoe and Idaho", ["Zoë"]),
        ("Zoe", "Ida", "Only Zoë.", ["Zoe"]),
        ("York", "New York", "In New  'York'.", ["New York"]),
        ("12", "40", "Forty, not 12.5.", ["40"]),
        ("Zoe", "Ida", "We call her Iddy.", ["Ida"]),
    ],
)
def test_the_search_for_values_misses_no_mention(seed, new, text, named):
    fact = Fact("It is ___.", seed, new, {"Ida": ["Iddy"]})
    assert values_in(text, fact) == named


def test_arms_share_their_common_turns_and_no_others(server, play):
    counter = itertools.count()
    server.agent = lambda call: f"Reply number {next(counter)}."
    calls = play("r")
    replies = defaultdict(set)
    for journal in journals():
        for ask in journal.trial.questions:
            replies[journal.trial.replicate, ask.id].add(journal.answer(ask.id).reply.text)
    for (_, step), texts in replies.items():
        assert len(texts) == (1 if step in ("t1", "t2") else 2), step
    said = [text for texts in replies.values() for text in texts]
    assert len(set(said)) == len(said) == sum(not call.schema for call in calls)
    assert len(calls) == sum(not entry.get("shared") for entry in entries("r", "call"))


@pytest.mark.slow
def test_replicates_pay_for_their_own_calls_even_when_all_are_alike(server, cli):
    flags = ("--out", "r", "--model", MODEL, "--judge", MODEL, "--replicates", 2)
    cli("run", *flags, OPENAI_API_KEY="loopback")
    one, other = ([(r.system_text, r.user) for r in sent(journal)] for journal in journals())
    assert one == other
    assert len(server.calls) == 2 * 71


def test_a_journal_with_shared_calls_stands_alone(play):
    asked = {(call.system, call.user) for call in play("r")}
    paths = [shutil.copy(journal.chain.path, ".") for journal in journals()]
    assert sum(bool(entry.get("shared")) for entry in entries("r", "call")) >= 4
    shutil.rmtree("r")
    for journal in map(Journal, map(Path, paths)):
        assert journal.finished
        assert {(request.system_text, request.user) for request in sent(journal)} <= asked
        assert all(journal.answer(ask.id).reply.text for ask in journal.trial.questions)


@pytest.mark.slow
def test_sharing_changes_the_bill_and_no_result(play, cli):
    shared, naive = play("shared"), play("naive", share=False)
    assert len(shared) < len(naive) == len(entries("naive", "call"))
    assert {row["status"] for row in rows("shared")} == {"scored"}
    for name in ("results.csv", "raw_traces.jsonl", "estimates.csv", "contrasts.csv"):
        assert Path("shared", name).read_bytes() == Path("naive", name).read_bytes(), name
    cli("audit", "shared")


@pytest.mark.parametrize("lags", [[5, 15], "every"])
@pytest.mark.slow
def test_work_grows_in_line_with_the_turns_of_a_window_memory(cli, lags):
    """Function calls are counted, since they do not vary with the machine's load."""
    calls = {}
    for turns in (20, 25, 100, 400):  # the first run also pays for imports
        path = study({"replicates": 1}, turns=turns, probe_lags=lags, memory="window")
        with cProfile.Profile() as profile:
            cli("run", path, "--out", turns)
        calls[turns] = pstats.Stats(profile).total_calls
    growth = (calls[400] - calls[100]) / (calls[100] - calls[25])
    assert growth == pytest.approx(4, abs=0.3)


def test_help_imports_the_standard_library_alone():
    program = (
        "import atexit, sys\n"
        "before = set(sys.modules)\n"
        "atexit.register(lambda: print(*set(sys.modules) - before, file=sys.stderr))\n"
        "from misremember.cli import main\n"
        "main(['--help'])"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0 and "usage:" in done.stdout
    packages = {name.partition(".")[0] for name in done.stderr.split()}
    assert packages - sys.stdlib_module_names == {"misremember"}
