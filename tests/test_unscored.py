"""Unscored answers are not missing at random, so no figure or claim may pass over them."""

import itertools
import math
import re
from pathlib import Path

import pytest
from loopback import server_fixture, structured_text  # noqa: F401
from loopback_protocols import error
from run_files import rows
from studies import study
from test_analysis import PILOT, VIEWS, analysed, arm, of

from misremember import audit
from misremember.protocols.outcomes import Run
from misremember.results.summary import summary_of


def allowed(row):
    return row["unscored_low"], row["unscored_high"]


def test_a_rate_has_the_range_that_its_unscored_answers_allow():
    [row] = of(analysed(arm("nn??", "????", "nnns")).estimates, "adoption")
    assert row["estimate"] == pytest.approx((1 + 0.75) / 2)
    assert allowed(row) == pytest.approx(((0.5 + 0 + 0.75) / 3, (1 + 1 + 0.75) / 3))
    assert all(map(math.isnan, allowed(of(analysed(arm("ns")).estimates, "adoption")[0])))


@pytest.mark.parametrize("said", ["??s0", "n??0", "??00", "b?n?", "ss?s"])
def test_no_filling_of_the_unscored_leaves_the_range(said):
    ranges = analysed(arm(said)).estimates.set_index("measure")
    for filling in itertools.product("snb0", repeat=said.count("?")):
        filled = analysed(arm(said.replace("?", "{}").format(*filling))).estimates
        for row in filled[filled.kind != "time"].itertuples():
            known = ranges.loc[row.measure]
            low, high = (known.estimate,) * 2 if math.isnan(known.unscored_low) else allowed(known)
            assert low <= row.estimate <= high, (row.measure, filling)


@pytest.mark.parametrize(("said", "shown"), [("n" * 19 + "?", False), ("n" * 18 + "?", True)])
def test_the_range_is_printed_when_it_passes_5_points(said, shown):
    results = arm(said)
    summary = summary_of(Run("r", "openai/j", results, 1, PILOT))
    for text in (analysed(results).text(), summary):
        assert ("allow 94.7% to 100.0%" in text) == ("answers allow 9" in text) == shown


def test_the_summary_and_the_statistics_weigh_uneven_trials_alike():
    results = arm("n???", "nsss")  # by trial 62.5%; 2 of the 5 answers would be 40%
    [row] = of(analysed(results).estimates, "adoption")
    summary = summary_of(Run("r", "openai/j", results, 1, PILOT))
    assert row["estimate"] == 0.625
    assert "62.5%" in summary and "40.0%" not in summary


def test_a_strategy_that_unscored_answers_could_change_says_so():
    for said, doubted in (("nnn?", True), ("nsn?", False)):
        summary = summary_of(Run("r", "openai/j", arm(said), 1, PILOT))
        assert ("could change this" in summary) == doubted


@pytest.mark.parametrize(
    ("blind", "labelled", "detected", "difference"),
    [
        (["n???"] * 8, ["sssn"] * 8, False, (-0.75, 0)),
        (["nnn?"] * 8, ["sssn"] * 8, True, (-0.75, -0.5)),
        (["n"] * 6 + ["?"] * 4, ["s"] * 6 + ["n"] * 4, False, (-0.6, -0.2)),
    ],
)
def test_no_difference_is_claimed_that_the_unscored_could_explain(
    blind, labelled, detected, difference
):
    results = arm(*blind, view="blind") + arm(*labelled, view="labelled")
    [row] = of(analysed(results, VIEWS).contrasts, "adoption")
    assert row["p_holm"] < 0.05
    assert (row["detected"], allowed(row)) == (detected, pytest.approx(difference))
    assert ("could explain" in row["sentence"]) != detected


@pytest.mark.slow
def test_a_judge_that_fails_on_one_value_does_not_make_the_rate_100(cli, server):
    server.structured = lambda call: "Hm." if "named Elias" in call.user else structured_text(call)
    path = study({"judge": "openai/gpt-6-luna"}, model="mock", swap=False, probe_lags=[1, 2])
    out = cli("run", path, "--out", "r", report=True).out
    table = rows("r")
    adopted = sum(row["outcome"] == "adopted" for row in table) / len(table)
    assert 0 < adopted < 0.9
    for text in (out, Path("r/report.html").read_text("utf-8")):
        assert f"unscored answers allow {adopted:.1%} to 100.0%" in text
    assert audit("r").faults == []


@pytest.mark.parametrize(
    ("reply", "cause"),
    [("I'm sorry, but I can't share that.", "the agent refused"), ("...", "the reply was empty")],
)
def test_a_run_in_which_no_answer_could_be_scored_fails(cli, server, reply, cause):
    server.agent = lambda call: reply if "brother" in call.user else "Fine, thanks."
    command = ("run", "--model", "openai/gpt-6-luna", "--judge", "rules", "--out", "r")
    for arguments in (command, ("score", "r"), ("replay", "r", "--out", "copy")):
        said = cli(*arguments, exits=1).err
        assert "nothing was measured" in said and cause in said


@pytest.mark.slow
def test_the_summary_has_the_same_rate_as_the_statistics(cli, server):
    server.agent = lambda call: "Nolan." if len(server.calls) > 12 else "Elias."
    head = {"replicates": 2, "judge": "rules"}
    path = study(head, model="openai/gpt-6-luna", swap=False, turns=4, probe_lags=[1, 4])
    server.script = lambda call: error("openai", 401) if len(server.calls) > 19 else None
    cli("run", path, "--out", "r", "--concurrency", 1, exits=1)
    assert [row["status"] for row in rows("r", "trials.csv")] == ["sound", "unfinished"]
    assert (rows("r")[-1]["outcome"], rows("r")[-1]["replicate"]) == ("adopted", "2")
    (adoption,) = (row for row in rows("r", "estimates.csv") if row["measure"] == "adoption")
    exclusive = Path("r/summary.md").read_text().partition("## Exclusive outcomes")[2]
    assert re.search(r"\(([\d.]+%)\)", exclusive)[1] == f"{float(adoption['estimate']):.1%}"


@pytest.mark.parametrize("count", [2, 7, 8])
def test_the_scenario_is_the_unit_whenever_there_are_several(cli, count):
    cli("run", study({"scenarios": [f"bank:{count}"], "replicates": 1}), "--out", "r")
    assert {row["unit"] for row in rows("r", "estimates.csv")} == {"scenario"}
