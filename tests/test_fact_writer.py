"""`misremember facts` keeps a model's subjects, and none of its values."""

import csv
import json
from pathlib import Path

import pytest
from bots import serving
from remembering import Careful
from test_check import THINGS

import misremember

pytestmark = pytest.mark.usefixtures("heard")
FIELDS = ("detail", "example")
UNFIT = [
    ("crate's colour", "blue"),
    ("count of sacks", "2"),
    ("warehouse at 12 Main Street", "Leeds"),
    ("Where is the depot?", "Leeds"),
    ("name of the Hund driver", "John"),
    ("name", "John"),
]


def facts(cli, things, exits=0):
    fit = []
    for thing in things:
        fit += [(f"{thing} driver's name", "John"), (f"My_{thing}_ticket", "AB123")]
    proposed = [dict(zip(FIELDS, fact, strict=True)) for fact in [*fit, *UNFIT]]
    replies = iter(["Sure! Here", json.dumps({"facts": ["junk", *proposed]})])

    def model(path, headers, body):
        assert "a parcel desk" in body["messages"][-1]["content"]
        choice = {"finish_reason": "stop", "message": {"content": next(replies, "{}")}}
        return 200, {"choices": [choice]}, {"Content-Type": "application/json"}

    with serving(model) as url:
        keys = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "sk-test", "exits": exits}
        return cli("facts", "a parcel desk", "--model", "openai/m", **keys)


@pytest.mark.slow
def test_its_table_has_only_fair_facts_with_invented_values_and_serves_a_check(cli):
    facts(cli, THINGS)
    table = list(csv.DictReader(Path("facts.csv").read_text("utf-8-sig").splitlines()))
    values = {row[column] for row in table for column in ("value", "rival")}
    assert len(table) == 24 and len(values) == 48 and min(map(len, values)) >= 8
    agent = type("Bot", (Careful,), {"facts": Path("facts.csv").resolve()})
    assert misremember.check(agent, facts="facts.csv", at_least=0.3)
    assert "exists already" in facts(cli, THINGS, exits=2).err


def test_too_few_facts_are_kept_and_are_no_success(cli):
    assert "6 usable facts, and a check needs 16" in facts(cli, THINGS[:3], exits=1).err
    assert len(Path("facts.csv").read_text("utf-8").splitlines()) == 1 + 6
    assert "a mock cannot" in cli("facts", "a desk", "--out", "other.csv", exits=2).err
