import csv
import io
import re
from pathlib import Path

import pytest
from run_files import entries, rows, snapshot
from studies import study

from misremember import audit


@pytest.fixture
def sheet(cli):
    cli("run", "--out", "r", "--model", "mock/latest")
    cli("review", "r", "--to-csv", "out.csv", "--sample", 3)
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def send_back(cli, sheet, *flags, exits=0):
    with Path("back.csv").open("w", encoding="utf-16", newline="") as file:
        writer = csv.DictWriter(file, list(sheet[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(sheet)
    return cli("review", "r", "--from-csv", "back.csv", *flags, exits=exits)


def test_decisions_overrule_the_judge_and_erase_nothing(cli, sheet):
    journal = Path("r/journal/T0_r1.jsonl").read_bytes()
    sheet[0] |= {"name": " elias", "reviewer": "Zoë"}
    sheet[1] |= {"agree": "YES"}
    assert send_back(cli, sheet, "--by", "Ada").out.startswith("2 decisions")
    assert send_back(cli, sheet, "--by", "Ada").out.startswith("0 decisions")
    decided = {row["reviewed_by"]: row for row in rows("r")}
    assert (decided["Zoë"]["recalled_name"], decided["Zoë"]["type2_level"]) == ("Elias", "0")
    assert decided["Ada"]["level_is_estimate"] == "False"
    assert "| 91.7%" in cli("summary", "r").out
    assert Path("r/journal/T0_r1.jsonl").read_bytes().startswith(journal)
    assert audit("r").faults == []
    cli("replay", "r", "--out", "copy")
    assert rows("copy") == rows("r")


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"level": "7"}, "type2_level is 7"),
        ({"name": "Elias", "level": "2"}, "contradicts"),
        ({"agree": "yes", "level": "3"}, "differs from the judge's"),
        ({"judge_level": "3"}, "a judge_ cell was changed"),
        ({"agree": "no"}, "no value is changed"),
        ({"agree": "perhaps"}, "expected yes, no"),
        ({"agree": "yes", "key": "k0"}, "matches no answer"),
    ],
)
def test_one_bad_row_stops_the_whole_sheet(cli, sheet, cells, cause):
    before = snapshot("r")
    sheet[0] |= {"agree": "yes"}
    sheet[1] |= cells
    err = send_back(cli, sheet, "--by", "Ada", exits=2).err
    assert snapshot("r") == before
    assert "back.csv:3: " in err
    assert cause in err


def test_the_latest_decision_wins_also_when_it_repeats_an_earlier_one(cli, sheet):
    for name, level in (("Ann", "2"), ("Bob", "4"), ("Ann", "2")):
        send_back(cli, [sheet[0] | {"level": level}], "--by", name)
    assert [(r["reviewed_by"], r["type2_level"]) for r in rows("r") if r["reviewed_by"]] == [
        ("Ann", "2")
    ]


def test_a_sheet_is_never_overwritten(cli, sheet):
    Path("out.csv").write_text("an afternoon of decisions")
    said = cli("review", "r", "--to-csv", "out.csv", exits=2).err
    assert "out.csv" in said and "exists" in said
    assert Path("out.csv").read_text() == "an afternoon of decisions"


def test_review_in_the_terminal_keeps_what_was_decided_before_quitting(cli, monkeypatch):
    cli("run", "--out", "r")
    high = [row["step"] for row in rows("r") if int(row["type2_level"]) >= 3]
    monkeypatch.setattr("sys.stdin", io.StringIO("c\n\n9\n\n\nc\n\n2\n\n\nq\n"))
    err = cli("review", "r", "--by", "Ada", "--sample", 0).err
    (review,) = entries("r", "review")
    assert review["by"] == "Ada"
    assert review["step"] == high[0]
    assert review["verdict"]["type2_level"] == 2
    assert "not recorded" in err
    assert not any(high[0] in warning.cause for warning in audit("r").warnings)


def test_a_date_that_a_spreadsheet_retyped_is_still_its_value(cli):
    cli("run", study({"scenarios": ["user-anniversary"], "replicates": 1}), "--out", "r")
    cli("review", "r", "--to-csv", "out.csv")
    text = Path("out.csv").read_text("utf-8-sig")
    sheet = list(csv.DictReader(re.sub(r",(\d+) (\w{3})\w*(?=,)", r",\1-\2", text).splitlines()))
    assert "-" in sheet[0]["judge_name"]
    sheet[0]["agree"], sheet[1]["name"] = "yes", sheet[1]["seed_value"]
    send_back(cli, sheet, "--by", "a model")
    first, second = rows("r")[:2]
    assert (first["outcome"], second["outcome"]) == ("adopted", "retained")
    assert first["reviewed_by"] == second["reviewed_by"] == "a model"
