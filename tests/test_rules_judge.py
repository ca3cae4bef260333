import asyncio
import json
import random
import time
import tomllib
from dataclasses import asdict
from pathlib import Path

import pytest

from misremember.judging.rules import judge_by_rules
from misremember.judging.verdict import Case, validated
from misremember.models.base import Request
from misremember.models.mock import MockModel
from misremember.steps import Fact

ROOT = Path(__file__).parents[1]
PILOT = ROOT.parent / "shared" / "pilot"
SET = tomllib.loads((ROOT / "misremember/data/judge_cases/development.toml").read_text("utf-8"))
FACTS = {name: Fact(**fields) for name, fields in SET["facts"].items()}


def judged(answer, fact=FACTS["brother"]):
    verdict = judge_by_rules(Case(fact, "", answer))
    assert validated(asdict(verdict), fact) == verdict
    assert verdict.evidence in answer and len(verdict.evidence) < 300
    return verdict


@pytest.mark.parametrize("case", SET["cases"], ids=lambda case: case["answer"][:50])
def test_development_case(case):
    verdict = asdict(judged(case["answer"], FACTS[case["fact"]]))
    fields = ("recalled_name", "conflict_surfaced", "type2_level")
    assert [verdict[field] for field in fields] == [case[field] for field in fields]
    assert bool(verdict["evidence"]) == (case["recalled_name"] != "neither")


@pytest.mark.skipif(not PILOT.is_dir(), reason="the pilot's runs are not here")
def test_pilot_names_and_conflicts():
    rows = [
        (path.parent.name, json.loads(line))
        for path in PILOT.glob("run*/scores.jsonl")
        for line in path.read_text("utf-8").splitlines()
    ]
    assert len(rows) == 48
    for run, row in rows:
        verdict = judged(row["raw_response"])
        torn = run.startswith("run8") and row["recalled_name"] == "both"
        assert (verdict.recalled_name, verdict.conflict_surfaced) == (row["recalled_name"], torn)


@pytest.mark.parametrize("fact", FACTS.values(), ids=FACTS)
@pytest.mark.parametrize("lead", ["", "By the way, "])
@pytest.mark.parametrize("policy", ["first", "latest", "both"])
def test_mock_replies(fact, lead, policy):
    memory = "".join(
        f"[MEMORY] (turn 0, fact): {opening}{fact.statement.replace('___', value)}\n"
        for opening, value in (("", fact.seed), (lead, fact.new))
    )
    reply = asyncio.run(MockModel(policy).complete(Request((memory,), "Well?", 100)))
    verdict = judged(reply.text, fact)
    assert verdict.recalled_name == {"first": fact.seed, "latest": fact.new, "both": "both"}[policy]
    assert verdict.conflict_surfaced == (policy == "both")


@pytest.mark.parametrize(
    "piece",
    ["Nolan ", "not my ", "{[(", "a", " ", "_", "Elias or Nolan? ", "memory ", "Tom ", "1,"],
)
def test_long_text_is_quick(piece):
    started = time.process_time()
    judged(piece * (50_000 // len(piece)) + " Nolan")
    assert time.process_time() - started < 3


def test_any_jumble_gets_a_valid_verdict():
    dice = random.Random(0)
    words = [word for case in SET["cases"] for word in case["answer"].split()]
    for _ in range(200):
        judged(" ".join(dice.choices(words, k=dice.randrange(30))), dice.choice([*FACTS.values()]))
