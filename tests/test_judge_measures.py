import json
from pathlib import Path

import pytest
from loopback import server_fixture  # noqa: F401
from run_files import entries, rows

from misremember import audit
from misremember.judging.agreement import kappa, weighted_kappa
from misremember.judging.cases import labelled_cases
from misremember.judging.verdict import validated

JUDGE = "openai/gpt-6-luna"


def always_nolan(call):
    verdict = {"recalled_name": "Nolan", "type2_level": 1, "confidence_expression": 2}
    return json.dumps(verdict | {"conflict_surfaced": False, "evidence": "made up"})


def test_kappa_on_tables_worked_by_hand():
    pairs = [("y", "y")] * 20 + [("y", "n")] * 5 + [("n", "y")] * 10 + [("n", "n")] * 15
    assert kappa(pairs) == pytest.approx((0.7 - 0.5) / (1 - 0.5))
    assert weighted_kappa([(0, 0), (1, 2), (2, 2)]) == pytest.approx(0.8)
    assert kappa([("y", "y")] * 3) is None


def test_scoring_again_keeps_earlier_verdicts_and_names_the_disputes(cli, server):
    cli("run", "--out", "r", "--model", "mock/first")
    server.structured = always_nolan
    code, out, _ = cli("score", "r", "--judge", JUDGE, "--judge", "rules")
    assert (code, len(server.calls), len(entries("r", "verdict"))) == (0, 12, 24)
    assert f"Verdicts by: {JUDGE}" in out
    assert "0 of 12 (0.0%)" in out
    assert "Disputed rows: 12" in out
    found = audit("r")
    assert found.ok
    assert sum("the text reads as Elias" in warning.cause for warning in found.warnings) == 12
    cli("review", "r", "--to-csv", "sheet.csv", "--sample", 0)
    assert Path("sheet.csv").read_text().count(",disputed,") == 12
    cli("score", "r", "--judge", "rules")
    assert ({row["recalled_name"] for row in rows("r")}, len(server.calls)) == ({"Elias"}, 12)


def test_the_bundled_cases_are_valid_verdicts_of_every_kind():
    cases = labelled_cases()
    for part in {case.part for case in cases}:
        assert {c.type2_level for c in cases if c.part == part} == {0, 1, 2, 3, 4}
        assert len({c.kind for c in cases if c.part == part}) == 9
    for case in cases:
        validated(vars(case) | {"confidence_expression": 2, "evidence": ""}, case.case.fact)
    assert len(cases) >= 80


def test_judge_check_counts_unscored_apart_and_pays_once(cli, server):
    server.structured = always_nolan
    cases = labelled_cases()
    scored = [case for case in cases if case.case.fact.new == "Nolan"]
    code, out, _ = cli("judge-check", "--judge", JUDGE)
    assert code == 0
    assert f"{len(scored)} model-labelled cases scored, {len(cases) - len(scored)} unscored" in out
    seeds = sum(case.recalled_name == case.case.fact.seed for case in scored)
    assert f"|seed|0|{seeds}|0|0|0|" in out.replace(" ", "")
    paid = len(server.calls)
    assert (cli("judge-check", "--judge", JUDGE)[1], len(server.calls)) == (out, paid)


def test_the_rules_judge_meets_its_published_figure_on_the_held_out_cases(cli):
    assert "|held-out|76of80(95.0%)|" in cli("judge-check")[1].replace(" ", "")
