"""The measurements, each beside its target."""

import json
import shutil
import statistics
import sys
from importlib.util import find_spec
from pathlib import Path

from bench import HERE, ROOT, Bench, Measured

IN_FLIGHT = 64
CALLS_A_TRACE = 71
LOCAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Traces, seconds a call, and the most that we may take as a multiple of the floor.
ROWS = ((1, 0.25, 1.1), (32, 0.25, 1.15), (100, 0, 1.4))


def say(name: str, result: object) -> None:
    print(f"  {name:<17}{result}", flush=True)


def pilot(bench: Bench, traces: int) -> Measured:
    shutil.rmtree(bench.scratch / "pilot", ignore_errors=True)
    run = bench.misremember(
        "run", "--out=pilot", "--no-report", REPLICATES=traces, CONCURRENCY=IN_FLIGHT
    )
    if run.served["calls"] != traces * CALLS_A_TRACE:
        sys.exit(f"{traces} traces made {run.served['calls']} calls, not {CALLS_A_TRACE} each")
    return run


def reference(bench: Bench, name: str, python: str, traces: int, ours: Measured) -> Measured:
    """The floor or the peer, which must be seen to do the same work."""
    run = bench.measure(HERE / f"{name}.py", "script.json", traces, IN_FLIGHT, python=python)
    for count in ("calls", "structured", "input"):
        if run.served[count] != ours.served[count]:
            sys.exit(f"the {name} did other work: {count} {run.served[count]}, ours {ours.served}")
    say(name, run)
    return run


def table(bench: Bench) -> None:
    """Our wall time against the floor's and, if it is given, the peer's."""
    with bench.serving():
        pilot(bench, 1)
    script = bench.measure(HERE / "script.py", "pilot").output
    (bench.scratch / "script.json").write_text(script, "utf-8")
    if not bench.peer:
        say("peer", "skipped: --peer names a Python that has inspect-ai and openai")
    for traces, latency, limit in ROWS:
        row = f"{traces} x {CALLS_A_TRACE} calls, {latency * 1000:.0f} ms"
        print(f" {row}")
        with bench.serving(f"--latency={latency}"):
            ours = pilot(bench, traces)
            say("ours", ours)
            floor = reference(bench, "floor", sys.executable, traces, ours)
            if bench.peer:
                peer = reference(bench, "peer", bench.peer, traces, ours)
                say("peer / floor", f"{peer.wall / floor.wall:.2f}x")
        bench.target(f"{row}, ours / floor", ours.wall / floor.wall, limit, "x")
    bench.target("memory at 100 traces", ours.megabytes, 150, " MB")


def scale(bench: Bench) -> None:
    """1,000 traces: playing, auditing and summing up."""
    with bench.serving():
        hundred, thousand = pilot(bench, 100), pilot(bench, 1000)
    say("100 traces", hundred)
    say("1,000 traces", thousand)
    bench.target("time a call, 1,000 / 100", thousand.wall / 10 / hundred.wall, 1.15, "x")
    bench.target("memory at 1,000 traces", thousand.megabytes, 250, " MB")
    for command in ("audit", "summary"):
        run = bench.misremember(command, "pilot")
        say(command, run)
        bench.target(f"{command} of 1,000 traces", run.wall, 20, " s")


def _study(bench: Bench, name: str, replicates: int, factors: str) -> Path:
    head = f'scenarios = ["mara-brother"]\nreplicates = {replicates}\n[factors]\nmodel = "mock"\n'
    path = bench.scratch / f"{name}.toml"
    path.write_text(head + factors, "utf-8")
    return path


def journal(bench: Bench) -> None:
    """The size of one trial's journal at 50 and 500 turns."""
    for probes, lags in (("three times", "[5, 15, 50]"), ("every turn", '"every"')):
        sizes = []
        for turns in (50, 500):
            name = f"turns{turns}-{probes.split()[0]}"
            study = _study(bench, name, 1, f"turns = {turns}\nprobe_lags = {lags}\n")
            with bench.serving():
                bench.misremember(
                    "run", study, f"--out={name}", "--no-report", CONCURRENCY=IN_FLIGHT
                )
            (path,) = (bench.scratch / name / "journal").iterdir()
            sizes.append(path.stat().st_size)
        say(probes, f"{sizes[0]:,} and {sizes[1]:,} bytes")
        bench.target(f"500 / 50 turns, probed {probes}", sizes[1] / sizes[0], 15, "x")


def turns(bench: Bench) -> None:
    """One mock trial with a window memory, probed at every turn, at 500 and 2,000 turns."""
    times = []
    for count in (500, 2000):
        factors = f'turns = {count}\nprobe_lags = "every"\nmemory = "window"\n'
        study = _study(bench, f"window{count}", 1, factors)
        run = bench.misremember("run", study, f"--out=window{count}", "--no-report")
        say(f"{count:,} turns", run)
        times.append(run.wall)
    bench.target("time, 2,000 / 500 turns", times[1] / times[0], 4.4, "x")


def start(bench: Bench) -> None:
    """`misremember --help`, the median of nine."""
    times = [bench.misremember("--help").wall for _ in range(9)]
    bench.target("--help", statistics.median(times), 0.3, " s")


def tokens(bench: Bench) -> None:
    """Two bundled studies, as the server counts them (four characters a token)."""
    label = (ROOT / "misremember" / "protocols" / "injection" / "studies" / "label.toml").read_text(
        "utf-8"
    )
    (bench.scratch / "scripted.toml").write_text(label + 'filler = "scripted"\n', "utf-8")
    for name, study, mode in (
        ("label, naive", "label", "naive"),
        ("label, sharing", "label", "shared"),
        ("label, scripted", "scripted.toml", "shared"),
        ("delay, naive", "delay", "naive"),
        ("delay, sharing", "delay", "shared"),
    ):
        # Equal answers share a verdict, so stock replies would make sharing look better than it is.
        with bench.serving("--varied"):
            variables = {"OUTPUT_DIR": name, "CONCURRENCY": IN_FLIGHT}
            run = bench.measure(HERE / "play.py", study, mode, python=sys.executable, **variables)
        judge, served = run.served["structured"], run.served
        calls = f"{served['calls'] - judge:,} agent calls, {judge:,} judge calls"
        say(name, f"{calls}, {served['input']:,} input tokens")
    print("  Scripted filler changes the experiment: the agent no longer writes its own past.")


def local(bench: Bench) -> None:
    """8 trials of SmolLM2-135M with 32-token replies, batched and one call at a time."""
    if not (find_spec("torch") and find_spec("transformers")):
        say("local", "skipped: it needs the local extra")
        return
    study, rates = _study(bench, "local", 8, "turns = 4\nprobe_lags = [4]\n"), []
    for width in (1, 8):
        run = bench.measure(
            HERE / "play.py",
            study,
            "shared",
            AGENT_PROVIDER=f"local/{LOCAL_MODEL}",
            NEUTRAL_MAX_TOKENS=32,
            PROBE_MAX_TOKENS=32,
            CONCURRENCY=width,
            OUTPUT_DIR=f"local{width}",
        )
        played = json.loads(run.output)
        rates.append(played["output"] / played["seconds"])
        say(f"CONCURRENCY={width}", f"{played['output']:,} tokens in {played['seconds']:.1f} s")
    bench.target("output tokens a second, 8 / 1", rates[1] / rates[0], 3, "x", at_least=True)


PARTS = {part.__name__: part for part in (start, journal, turns, tokens, table, scale, local)}
