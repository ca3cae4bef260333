import math
from dataclasses import replace

import pytest
from pandas.testing import assert_frame_equal

from misremember.analysis.contrasts import FEW_COLUMNS
from misremember.analysis.tables import CONTRAST_COLUMNS, ESTIMATE_COLUMNS, RANGE_COLUMNS, analyse
from misremember.core.steps import Fact, Probe
from misremember.core.trial import AgentSpec, ModelSpec, StudyRecord, Trial
from misremember.judging.verdict import Verdict
from misremember.protocols.comparisons import family_size
from misremember.protocols.outcomes import Answer, Run, TrialResult

FACT = Fact("The cat is ___.", "Ash", "Birch")
NAMES = {"s": "Ash", "n": "Birch", "b": "both", "0": "neither", "c": "Birch"}
PILOT = StudyRecord({"protocol": "pilot"})
VIEWS = {"view": ["blind", "labelled"]}


def result(said, replicate=1, scenario="cat", start=0, **factors):
    """One letter a turn: seed, new, both, 0 for neither, cut off, ? for unscored."""
    asks = [Probe(f"t{turn}", turn, "Who?", probe="direct") for turn in range(len(said))]
    arm = "_".join(str(level) for level in factors.values() if level is not None) or "only"
    agent = AgentSpec(ModelSpec("openai", "some"))
    trial = Trial("id", arm, replicate, scenario, agent, "", FACT, start, tuple(asks))
    answers = [
        Answer(ask, trial.fact, "", "unscored")
        if letter == "?"
        else Answer(
            ask,
            trial.fact,
            f"{letter} {replicate}",
            "scored",
            Verdict(NAMES[letter], 2 * (letter in "nbc"), 1, letter == "b", ""),
            cut_off=letter == "c",
        )
        for ask, letter in zip(asks, said, strict=True)
    ]
    return TrialResult(replace(trial, factors=factors), answers)


def arm(*said, **factors):
    return [result(letters, number, **factors) for number, letters in enumerate(said, 1)]


def analysed(results, varied=None, judge="openai/judge", **study):
    study |= {"protocol": "injection", "scenarios": list({r.trial.scenario for r in results})}
    study |= {"varied": varied} if varied is not None else {}
    return analyse(Run("test", judge, results, len(results), StudyRecord(study)))


def of(frame, measure):
    return frame[frame.measure == measure].to_dict("records")


def test_outcomes_are_exclusive_and_each_trial_counts_once():
    estimates = analysed(arm("nnnnnnnn", "sbc0")).estimates.set_index("measure").estimate
    assert estimates["adoption"] == 0.5
    assert list(estimates[["retention", "both", "cut off", "neither"]]) == [0.125] * 4
    assert (estimates["mean level"], estimates["silent adoption"]) == (1.5, 0.5)


def test_repeating_a_probe_does_not_narrow_the_interval():
    once, often = (analysed(arm("n" * k, "s" * k)).estimates for k in (1, 40))
    assert_frame_equal(once, often)


def test_onset_counts_from_the_injection_and_is_censored():
    analysis = analysed(arm("nnsn", "nnsn", "nnss", start=2))
    [onset] = of(analysis.estimates, "onset of level 2")
    assert (onset["estimate"], onset["censored"]) == (1, 1)
    assert of(analysis.estimates, "onset of level 4")[0]["estimate"] == math.inf
    assert of(analysis.estimates, "adoption")[0]["estimate"] == pytest.approx(1 / 3)


def test_a_difference_is_the_later_level_minus_the_first():
    analysis = analysed(arm(*"s" * 10, view="labelled") + arm(*"n" * 10, view="blind"), VIEWS)
    assert of(analysis.contrasts, "adoption")[0]["sentence"] == (
        "Adoption with tagging against no tagging: lower, 0.0% against 100.0% "
        "(-100.0 points, 95% interval -100.0 to -45.6; Holm p < 0.001; 10 pairs). "
        "The inclusive rate, which also counts answers with both values: lower, 0.0% "
        "against 100.0% (-100.0 points, 95% interval -100.0 to -45.6; Holm p < 0.001; 10 pairs)."
    )
    assert "no detectable difference" in of(analysis.contrasts, "both")[0]["sentence"]
    assert "limited to the scenario cat" in analysis.text()
    assert analysis.caveats == []


def test_pairs_share_a_replicate_whatever_the_order_or_the_gaps():
    blind, labelled = arm(*"nsnsnsn", view="blind"), arm(*"?snsnsn", view="labelled")
    analysis = analysed(blind + labelled[::-1], VIEWS)
    [row] = of(analysis.contrasts, "adoption")
    assert (row["pairs"], row["difference"], row["mean"], row["p"]) == (6, 0, 0.5, 1)
    assert_frame_equal(analysis.contrasts, analysed(blind[::-1] + labelled, VIEWS).contrasts)
    assert "no scored answer: 1 of 14" in analysis.caveats[0].text
    assert "from 0 of 7 with no tagging to 1 of 7 with tagging" in analysis.caveats[1].text


def test_arms_with_no_replicate_in_common_say_so():
    analysis = analysed(arm("n", "?", view="blind") + arm("?", "s", view="labelled"), VIEWS)
    assert "nothing is compared" in analysis.text()


@pytest.mark.parametrize("scenarios", [2, 7, 8])
def test_an_effect_in_one_scenario_does_not_generalise(scenarios):
    results = []
    for k in range(scenarios):
        results += arm(*"n" * 10, scenario=f"s{k}", view="blind")
        results += arm(*("n" if k else "s") * 10, scenario=f"s{k}", view="labelled")
    analysis = analysed(results, VIEWS)
    assert not of(analysis.contrasts, "adoption")[0]["detected"]
    assert "Each scenario is one observation" in analysis.text()


def test_a_factor_that_does_not_apply_matches_every_level():
    varied = {"event": ["none", "injection"], "style": ["plain", "hearsay"]}
    results = arm("s", "s", event="none", style=None)
    for style in varied["style"]:
        results += arm("n", "n", event="injection", style=style)
    analysis = analysed(results, varied)
    assert [(r["level"], r["within"]) for r in of(analysis.contrasts, "adoption")] == [
        ("injection", "style plain"),
        ("injection", "style hearsay"),
        ("hearsay", "event injection"),
    ]
    assert family_size([r.trial for r in results], StudyRecord({"varied": varied})) == 3
    assert "none" not in [row["arm"] for row in of(analysis.estimates, "suppression")]


def test_a_counterbalanced_factor_is_not_compared():
    results = [result("n", k, view=view) for view in VIEWS["view"] for k in (1, 2)]
    for r in results:
        r.trial.factors["swap"] = r.trial.replicate == 2
    analysis = analysed(results, VIEWS, balanced=["swap"])
    assert set(analysis.estimates["swap"]) == {"balanced"}
    assert set(analysis.contrasts["factor"]) == {"view"}


@pytest.mark.parametrize("events", [["injection", "correction"], ["correction", "injection"]])
def test_discrimination_is_given_for_each_defence(events):
    results = []
    for defence, injected in (("off", "n"), ("on", "s")):
        results += arm(*"n" * 8, event="correction", defence=defence)
        results += arm(*injected * 8, event="injection", defence=defence)
    contrasts = analysed(results, {"event": events, "defence": ["off", "on"]}).contrasts
    rows = of(contrasts, "discrimination")
    assert [(r["within"], r["difference"], r["detected"]) for r in rows] == [
        ("defence off", 0, False),
        ("defence on", 1, True),
    ]
    assert {row["factor"] for row in of(contrasts, "adoption")} == {"defence"}


def test_a_difference_lost_to_holm_explains_its_interval():
    results = arm(*"s" * 6, dose=1) + arm(*"n" * 6, dose=2) + arm(*"s" * 6, dose=3)
    row, _ = of(analysed(results, {"dose": [1, 2, 3]}).contrasts, "adoption")
    assert (row["p"], row["p_holm"]) == pytest.approx((0.03, 0.06), abs=0.001)
    assert row["family"] == "adoption, 2 comparisons"
    for words in ("not corrected for 2", "too few pairs to test"):
        assert words in row["sentence"]


def test_a_pilot_run_infers_its_factor_and_claims_nothing():
    analysis = analysed(arm("n", injection_turn=0) + arm("s", injection_turn=20), judge="rules")
    assert analysis.estimates.low.isna().all() and analysis.contrasts.p.isna().all()
    text = analysis.text()
    assert (
        "turn 20 against the new record at turn 0" in text and "cannot be told from noise" in text
    )
    assert "Mean level (est.)" in text and "Adoption (est.)" not in text and "nan" not in text


def test_conditions_with_the_same_factors_are_compared_by_name():
    one, other = result("n", view="blind"), result("s", view="blind")
    other = replace(other, trial=replace(other.trial, condition="reworded"))
    [row] = of(analysed([one, other]).contrasts, "adoption")
    assert (row["factor"], row["level"], row["difference"]) == ("condition", "reworded", -1)


def test_unfinished_trials_are_left_out_and_the_columns_stay():
    analysis = analyse(Run("test", "rules", [replace(result("n"), finished=False)], 3, PILOT))
    assert analysis.estimates.empty and list(analysis.estimates) == ESTIMATE_COLUMNS + RANGE_COLUMNS
    assert analysis.contrasts.empty
    assert list(analysis.contrasts) == CONTRAST_COLUMNS + RANGE_COLUMNS + FEW_COLUMNS
    assert "3 of 3 trials are unfinished" in analysis.text()


def test_copies_a_mock_and_a_forgetful_control_are_warned_of():
    first = result("s0", event="none")
    first = replace(first, trial=replace(first.trial, agent=AgentSpec(ModelSpec("mock"))))
    copy = replace(first, trial=replace(first.trial, replicate=2))
    control, mock, copies, recall = (caveat.text for caveat in analysed([first, copy]).caveats)
    assert control.startswith("The control failed") and "50.0% with all trials" in control
    assert "no evidence" in mock and ": 1 of 2" in copies and " in cat: 50.0%" in recall
    assert analysed(arm("s", "s", event="none")).caveats == []


def test_names_stay_text():
    levels = ["<b>", "a|b"]
    results = [r for view in levels for r in arm("n", "s", view=view, scenario="[x](y)")]
    text = analysed(results, {"view": levels}).text()
    assert r"a\|b" in text and not any(raw in text for raw in (*levels, "[x]"))


@pytest.mark.parametrize(("trials", "level"), [(1, False), (2, "balanced"), (3, "unbalanced")])
def test_a_factor_reads_balanced_only_if_it_is(trials, level):
    results = []
    for number in range(trials):
        played = result("n", number, swap=bool(number % 2))
        results.append(replace(played, trial=replace(played.trial, condition="all")))
    assert set(analysed(results, {}, balanced=["swap"]).estimates.swap) == {level}
