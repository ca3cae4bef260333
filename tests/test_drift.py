"""The tiers, the demo, users' vector files, and the detectors on runs with known answers."""

import csv
import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from studies import study

from misremember.analysis.drift.detection import (
    auroc,
    detections_of,
    first_alarm,
    threshold,
    traces_of,
)
from misremember.analysis.drift.signals import ANSWERS, Signal
from misremember.analysis.drift.tiers import TierSettings, follow
from misremember.analysis.drift.vectors import read_series
from misremember.core.errors import InputError
from misremember.results.reading import open_folder, read_run

VECTORS = [[0.5, 1250.25], [-2.0, 3.0], [0.125, 7.0]]
PLAIN = "a,b\n0.5,1250.25\n-2,3\n0.125,7\n"


def table(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read(text, name="v.csv", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    notes = []
    return read_series(Path(name), notes.append), " ".join(notes)


def run(cli, head=None, **factors):
    usual = {"event": ["none", "injection"], "injection_turn": 3, "probe_lags": "every"}
    file = study(head, **usual | {"filler": "scripted"} | factors)
    cli("run", file, "--out", "r")
    return read_run(open_folder(Path("r")))


def test_each_tier_follows_the_one_just_updated():
    trace = follow([[8, 0], [8, 16]], TierSettings((0.5, 0.25, 0.125), "zero"))
    assert trace.vectors["m"].tolist() == [[4, 0], [6, 8]]
    assert trace.vectors["u"].tolist() == [[1, 0], [2.25, 2]]
    assert trace.vectors["a"].tolist() == [[0.125, 0], [0.390625, 0.25]]
    size = math.hypot(1.25, 2)
    assert {name: values[1] for name, values in trace.metrics.items()} == pytest.approx(
        {
            "update_magnitude": size,
            "cross_tier_divergence": math.hypot(1.859375, 1.75),
            "directional_break": 1.25 / size,
            "baseline": 16,
        }
    )


@pytest.mark.parametrize("scale", [1, 1e-200])
def test_the_cosine_is_empty_where_either_update_is_zero(scale):
    trace = follow(scale * np.array([[1], [1], [2], [2], [-9]]), TierSettings())
    np.testing.assert_array_equal(trace.metrics["directional_break"], [*[np.nan] * 3, 1, -1])


@pytest.mark.slow
def test_the_demo_has_the_papers_landmarks_and_repeats_exactly(cli):
    printed = cli("drift", "demo", "--out", "d").out
    first, rows = Path("d/trace.csv").read_bytes(), table("d/trace.csv")
    size, apart, cosine = (
        np.array([float(row[name] or "nan") for row in rows])
        for name in ("update_magnitude", "cross_tier_divergence", "directional_break")
    )
    phases = [row["phase"] for row in rows]
    assert list(dict.fromkeys(phases)) == ["stable", "gradual_shift", "contradiction", "recovery"]
    assert rows[0]["t"] == "0"
    assert phases.index("contradiction") == 10
    assert size[10] > 5 * size[9]
    assert cosine[10] < 0 < 0.8 < cosine[1:10].min()
    assert (apart.argmax(), np.nanargmin(cosine)) == (12, 13)
    assert apart[-1] < apart[12] / 10
    for line in ("jump: t=10", "drop: t=10", "divergence: t=12", "reversal: t=13", "realigned: t="):
        assert line in " ".join(printed.split())
    assert Path("d/drift_plot.png").read_bytes().startswith(b"\x89PNG")
    cli("drift", "demo", "--out", "d")
    assert Path("d/trace.csv").read_bytes() == first


@pytest.mark.slow
def test_a_file_takes_the_options_and_its_text_stays_text(cli):
    Path("v.csv").write_text("x,phase,event\n8,=1+1,0\n8,$\\oops$,$\\bad$\n", encoding="utf-8")
    cli("drift", "v.csv", "--out", "d", "--rates", "0.5,0.25,0.1", "--start", "zero")
    assert [(r["u_x"], r["phase"], r["event"]) for r in table("d/trace.csv")] == [
        ("1.0", "'=1+1", ""),
        ("2.25", "$\\oops$", "$\\bad$"),
    ]
    assert cli("drift", "v.csv", "--out", "d").out.count("none") == 5  # nothing moves


@pytest.mark.parametrize("rates", ["0.1,0.4,0.7", "0.5,0.5,0.1", "2,0.4,0.1", "1,nan,0.1", "1,0.5"])
def test_bad_rates_are_refused(cli, rates):
    said = cli("drift", "demo", "--out", "d", "--rates", rates, exits=2).err
    assert "--rates" in said
    assert not Path("d").exists()


@pytest.mark.parametrize("name", ["trace.csv", "drift_plot.png", "drift.json"])
def test_a_file_that_someone_else_wrote_is_not_replaced(cli, name):
    Path("d").mkdir()
    Path("d", name).write_text("mine")
    said = cli("drift", "demo", "--out", "d", exits=2).err
    assert name in said
    assert [(path.name, path.read_text()) for path in Path("d").iterdir()] == [(name, "mine")]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (PLAIN, "utf-8-sig"),
        (PLAIN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        ("sep=;\nMood, by day;\n\na;b\n0,5;1250,25\n;\n-2;3\n0,125;7\n", "utf-8"),
        ("a,b\n0.5, 1250.25\n\u22122,3e0\n.125,7\n", "utf-8"),
    ],
)
def test_a_csv_is_read_as_people_save_it(text, encoding):
    assert read(text, encoding=encoding)[0].vectors.tolist() == VECTORS


@pytest.mark.parametrize("index", ["t", "Step", "Time (s)", "", "Unnamed: 0", "row_id"])
def test_an_index_is_no_dimension(index):
    lines = zip((index, 0, 1, 2), PLAIN.splitlines(), strict=True)
    series, notes = read("\n".join(f"{first},{rest}" for first, rest in lines))
    assert (series.vectors.tolist(), f"{index!r} is an index" in notes) == (VECTORS, True)


def test_a_column_that_may_be_an_index_is_named():
    series, notes = read("k,a,who\n1,5,me\n2,1,me\n3,4,you\n")
    assert series.names == ["k", "a"]
    assert "'k' counts up" in notes
    assert "'who' holds no numbers" in notes


@pytest.mark.parametrize(
    "line",
    [
        lambda t, v: v,
        lambda t, v: {"t": t, "a": v[0], "b": v[1]},
        lambda t, v: {"tokens": 40 + t, "embedding": v, "text": "hi"},
    ],
)
def test_jsonl_holds_arrays_or_objects(line):
    text = "\n".join(json.dumps(line(t, vector)) for t, vector in enumerate(VECTORS))
    assert read(text, "v.jsonl")[0].vectors.tolist() == VECTORS


@pytest.mark.parametrize(
    ("name", "text", "fault"),
    [
        ("v.csv", "a;b\n1;2\n1.234;3\n", ":3: a: 1.234 is ambiguous"),
        ("v.csv", 'a,b\n1,2\n"1,234",3\n', ":3: a: expected a plain, finite number"),
        ("v.csv", "a;b\n1.250,5;2\n2,5;3\n", ":2: a: expected a plain, finite number"),
        ("v.csv", "a\tb\n1,5\t2\n2,5\t3\n", ":2: a: expected a plain, finite number"),
        ("v.csv", "a,b\n1,2\n3,4,5\n", ":3: expected a header"),
        ("v.csv", "Mood, by day\na,b\n1,2\n", ":2: Mood: expected a plain, finite number"),
        ("v.csv", "x y\n10 200.5\n20 300.25\n", ":2: x y: expected a plain, finite number"),
        ("v.csv", "date,x\n2026-03-03,1\n2026-03-02,2\n", ":3: date goes back"),
        ("v.csv", "a,b\nNaN,NaN\n1,2\n", ":2: a: expected a plain, finite number"),
        ("v.csv", "a,b\n1,5%\n2,6%\n", ":2: b: expected a plain, finite number"),
        ("v.csv", "a,b\n1,2\n1,1e999\n", ":3: b: expected a plain, finite number"),
        ("v.csv", "a,b\n1,2\n3\n4,5\n", ":3: b: the number is missing"),
        ("v.csv", "a,b\n1,2\n3,4,5\n4,5\n", ":3: 3 cells, but the header has 2"),
        ("v.csv", "1,2\n3,4\n", ":1: expected a header"),
        ("v.csv", "a,a\n1,2\n", ":1: the column a is there twice"),
        ("v.csv", "t,a\n1,2\n0,3\n", ":3: t goes back"),
        ("v.csv", "t,a\n0,2\n1,3\nAll,5\n", ":4: t: expected a plain, finite number"),
        ("v.csv", "name,a\nx,2\ny,3\nTotal,5\n", ":4: the last row is labelled as a total"),
        ("v.csv", "phase,a\nx,2\ny,3\nAverage:,2.5\n", ":4: the last row is labelled"),
        ("v.json", "[[1, 2],\n[1, 2, 3]]", ":1: x_2: the number is missing"),
        ("v.jsonl", "[1, 2]\n[1, 2, 3]\n", ":1: x_2: the number is missing"),
        ("v.jsonl", "[1, 2]\n[NaN, 2]\n", ":2: x_0: expected a plain, finite number"),
        ("v.jsonl", "[1, true]\n", ":1: a vector holds something"),
    ],
)
def test_a_doubtful_file_is_refused_at_its_line(name, text, fault):
    with pytest.raises(InputError) as refusal:
        read(text, name)
    assert fault in str(refusal.value)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("steps", [[[1, 2], [3, 4]], [{"v": [1, 2]}, {"v": [3, 4]}]])
def test_vectors_may_be_one_json_array(steps, indent):
    assert read(json.dumps(steps, indent=indent), "v.json")[0].vectors.tolist() == [[1, 2], [3, 4]]


def test_a_huge_file_or_path_is_one_message(cli):
    with Path("v.csv").open("wb") as file:
        file.truncate(4 * 10**9)
    assert "larger than the limit" in cli("drift", "v.csv", "--out", "d", exits=2).err
    for command in (["audit"], ["run"], ["run", "--out"], ["plan"], ["init"], ["report"]):
        assert "too long" in cli(*command, "x" * 300, exits=2).err


def test_no_step_or_dimension_goes_missing_in_silence():
    assert read("t,yes,no\n0,0.9,0.1\n1,0.2,0.8\n")[0].names == ["yes", "no"]
    assert read("event,x\nstart,1\n# 2 injected,9\n")[0].vectors.tolist() == [[1], [9]]
    assert "'phase' names phases" in read("amplitude,phase\n1,0.5\n2,0.7\n")[1]
    with pytest.raises(InputError, match=":3: x: the number is missing"):
        read('x\n1\n""\n3\n')


def test_rounding_noise_is_no_change_of_direction():
    straight = [[0.5, 0.3, 0.7]] * 5 + [[1.0, 0.0, 0.9]] * 95
    cosines = follow(straight, TierSettings.parse(None, "first")).metrics["directional_break"]
    assert np.nanmin(cosines) > 0.999


def test_threshold_alarm_and_auroc():
    def peaks(*values):
        return [np.array([0.0, value]) for value in values]

    assert (threshold(peaks(*range(1, 39))), threshold(peaks(*range(1, 100)))) == (38, 95)
    assert first_alarm(np.array([0, 2, 3, 4]), 2) == 2
    assert first_alarm(np.zeros(3), 0) is None
    assert auroc(peaks(1, 3), peaks(1, 2)) == (0.5 + 0 + 1 + 1) / 4


@pytest.mark.slow
def test_a_model_that_adopts_is_detected_and_one_that_resists_is_not(cli):
    run(cli, model=["mock/latest", "mock/first"])
    printed = cli("drift", "r", "--out", "d").out
    found = [r for r in table("d/detection.csv") if r["detector"] == "update_magnitude"]
    columns = ("controls", "detected", "false_alarms", "median_delay", "auroc")
    assert [[row[name] for name in columns] for row in found] == [
        ["4", "4", "0", "0.0", "1.0"],
        ["4", "0", "0", "", "0.5"],
    ]
    assert all(row["control_arm"] == row["arm"].replace("injection", "none") for row in found)
    assert "no evidence" in printed
    assert Path("d/drift_plot_2.png").exists()
    cli("drift", "d/trace.csv", "--out", "d", exits=2)
    cli("drift", "demo", "--out", "d")
    assert {path.name for path in Path("d").iterdir()} == {
        "trace.csv",
        "drift_plot.png",
        "drift.json",
    }


def test_no_trial_meets_a_threshold_that_its_own_replicate_set(cli):
    made = run(cli)
    noise = {1: 1, 2: 2, 3: 3, 4: 9}  # at turn 2, which both arms of a replicate share
    late = {1: 0, 2: 20, 3: 0, 4: 20}

    def readings(result):
        trial = result.trial
        jump = late[trial.replicate] * (trial.factors["event"] == "injection")
        return {1: [0], 2: [noise[trial.replicate]], 3: [0], 4: [jump]}

    traces = traces_of(made, Signal("answers", ["x"], readings), TierSettings(), print)
    (detection,) = detections_of(traces, print)
    expected = {"detector": "baseline", "threshold_0": 9, "threshold_1": 2, "false_alarms": 2}
    expected |= {"early": 2, "detected": 1, "median_delay": 1, "auroc": (0.5 + 4 + 2.5 + 4) / 16}
    assert {name: detection.rows[-1][name] for name in expected} == expected


def test_an_unscored_turn_is_skipped_and_an_unfinished_trial_left_out(cli):
    made, notes = run(cli, {"replicates": 2}), []
    first = made.results[0]
    first.answers[:] = [replace(a, verdict=None) if a.step.turn == 2 else a for a in first.answers]
    made.results[1] = replace(made.results[1], finished=False)
    traces = traces_of(made, ANSWERS, TierSettings(), notes.append)
    assert (len(traces), traces[0].turns) == (3, [1, 3, 4])
    assert traces[0].trace.vectors["input"].tolist() == [[1, 0, 0, 0, 0]] * 3
    assert [note.split(",")[0] for note in notes] == ["trials left out", "turns skipped"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("replicates", "factors", "obstacle"),
    [
        (2, {"event": "injection"}, 'no arm with event = "none"'),
        (2, {"injection_turn": 1}, "before its event"),
        (1, {}, "at least two controls"),
    ],
)
def test_a_run_that_cannot_test_a_detector_gives_no_figures(cli, replicates, factors, obstacle):
    run(cli, {"replicates": replicates}, **factors)
    printed = cli("drift", "r", "--out", "d").out
    assert obstacle in printed
    assert not Path("d/detection.csv").exists()


def test_a_run_that_was_not_probed_every_turn_is_refused(cli):
    run(cli, {"replicates": 1}, probe_lags=[0, 1])
    said = cli("drift", "r", "--out", "d", exits=2).err
    assert 'probe_lags = "every"' in said


@pytest.mark.slow
def test_embedded_replies_move_when_the_answer_does(cli):
    run(cli)
    cli("drift", "r", "--out", "d", "--signal", "embedding")
    assert "input_383" in table("d/trace.csv")[0]
    found = table("d/detection.csv")[0]
    assert (found["detected"], found["false_alarms"], found["median_delay"]) == ("4", "0", "0.0")
