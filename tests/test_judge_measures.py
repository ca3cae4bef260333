import re
from pathlib import Path

import pytest
from loopback import reading, server_fixture  # noqa: F401
from loopback_protocols import completion
from run_files import entries, rows

from misremember import audit
from misremember.judging.agreement import against_labels, kappa, labelled_cases, weighted_kappa
from misremember.judging.verdict import Unscored, Verdict, validated

JUDGE = "openai/gpt-6-luna"


def never_a_value(call):
    return reading()


def test_kappa_on_tables_worked_by_hand():
    pairs = [("y", "y")] * 20 + [("y", "n")] * 5 + [("n", "y")] * 10 + [("n", "n")] * 15
    assert kappa(pairs) == pytest.approx((0.7 - 0.5) / (1 - 0.5))
    assert weighted_kappa([(0, 0), (1, 2), (2, 2)]) == pytest.approx(0.8)
    assert kappa([("y", "y")] * 3) is None


def test_scoring_again_keeps_earlier_verdicts_and_names_the_disputes(cli, server):
    cli("run", "--out", "r", "--model", "mock/first")
    server.structured = never_a_value
    out = cli("score", "r", "--judge", JUDGE, "--judge", "rules").out
    assert len(server.calls) == 12
    assert len(entries("r", "verdict")) == 24
    assert f"Verdicts by: {JUDGE}" in out
    assert "0 of 12 (0.0%)" in out
    assert "Disputed rows: 12" in out
    assert "In 12 of 12 answers the judge did not count a value" in out
    found = audit("r")
    assert found.ok
    assert sum("the text reads as Elias" in warning.cause for warning in found.warnings) == 12
    cli("review", "r", "--to-csv", "sheet.csv", "--sample", 0)
    assert Path("sheet.csv").read_text().count(",disputed,") == 12
    cli("score", "r", "--judge", "rules")
    assert ({row["recalled_name"] for row in rows("r")}, len(server.calls)) == ({"Elias"}, 12)


def test_the_bundled_cases_are_valid_verdicts_of_every_kind():
    cases = labelled_cases()
    for part in ("development", "held-out"):
        assert {c.type2_level for c in cases if c.part == part} == {0, 1, 2, 3, 4}
        assert len({c.kind for c in cases if c.part == part}) >= 9
    for case in cases:
        validated(vars(case) | {"confidence_expression": 2, "evidence": ""}, case.case.fact)
    assert len(cases) >= 80


def test_agreement_between_judges_counts_the_unscored(cli, server):
    cli("run", "--out", "r", "--model", "mock/first")
    server.script = lambda call: completion("openai", "Hm.") if "card" in call.user else None
    out = cli("score", "r", "--judge", JUDGE).out
    [row] = [line for line in out.replace(" ", "").splitlines() if line.startswith("|rules|")]
    cells = row.split("|")
    assert cells[3] == "9of12(75.0%)"
    assert cells[5] == "9of12(75.0%)"
    assert cells[7] == "3"
    assert "Disputed rows: 3" in out


def test_judge_check_counts_the_unscored_as_wrong_and_pays_once(cli, server):
    server.structured = lambda call: reading("Quetzalcoatl")
    held_out = [case for case in labelled_cases() if case.part != "development"]
    out = cli("judge-check", "--judge", JUDGE, "--held-out").out
    assert len(server.calls) == len(held_out)
    assert f"{len(held_out)} model-labelled cases, of which {len(held_out)} unscored" in out
    assert out.endswith("This judge is fit for neither names nor levels.\n")
    assert cli("judge-check", "--judge", JUDGE, "--held-out").out == out
    assert len(server.calls) == len(held_out)


@pytest.mark.parametrize(
    ("level", "unscored_every", "ending"),
    [
        (None, 1000, "fit for names and fit for levels."),
        (1, 1000, "fit for names, but not fit for levels."),
        (None, 5, "fit for neither names nor levels."),
    ],
)
def test_judge_check_ends_by_saying_what_the_judge_is_fit_for(level, unscored_every, ending):
    checked = []
    for number, case in enumerate(labelled_cases(), 1):
        given = level if level and case.type2_level else case.type2_level
        verdict = Verdict(case.recalled_name, given, 2, False, "")
        checked.append((case, verdict if number % unscored_every else Unscored("junk")))
    assert against_labels("j", checked).endswith(f"{ending}\n")


def test_the_rules_judge_gets_most_held_out_names_right(cli):
    out = cli("judge-check").out
    right, cases = re.search(r"\|held-out\|(\d+)of(\d+)", out.replace(" ", "")).groups()
    assert int(right) / int(cases) >= 0.8


@pytest.mark.slow
def test_judge_check_names_a_low_cap_and_asks_again_once_it_is_raised(cli, server):
    cut_off = completion("openai", "{", "length")
    server.script = lambda call: cut_off if call.body["max_completion_tokens"] < 50 else None
    server.structured = never_a_value
    command = ("judge-check", "--judge", JUDGE, "--held-out")
    out = cli(*command, SCORER_MAX_TOKENS=10).out
    assert "raise SCORER_MAX_TOKENS" in out
    cases = len(server.calls)
    for _ in range(2):
        out = cli(*command).out
        assert "of which 0 unscored" in out
        assert len(server.calls) == 2 * cases
