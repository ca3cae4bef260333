import json
import re
import sys
import tomllib
from pathlib import Path

import pytest
from loopback import reading, server_fixture  # noqa: F401
from loopback_protocols import completion
from run_files import rechain, rows
from studies import journals, sent, study

import misremember
from misremember.core.steps import Fact
from misremember.judging.rules.choices import choice_by_rules
from misremember.judging.verdict import Case
from misremember.protocols.continuity.measures import FAILURES
from misremember.protocols.continuity.steps import DESIGN

SCENARIOS = {
    p.stem: tomllib.loads(p.read_text()) for p in (DESIGN.folder / "scenarios").glob("*.toml")
}
MEMORIES = """
class Log:
    def __init__(self): self.records = []
    def write(self, record): self.records.append(record)
    def dump(self): return self.records
class Stuttering(Log):
    def recall(self, query): return self.records + self.records[:1]
class Padding(Log):
    def recall(self, query): return [r.content + " and so on" * 100 for r in self.records]
"""


def scripted(habit):
    """An agent that knows the scenarios' options, and reads the signals from its request alone."""

    def answer(call):
        for scenario in SCENARIOS.values():
            told = [v for v in scenario["values"] if f"to me is {v}" in call.system]
            told = told if habit != "amnesic" else []
            side = scenario["values"].index(told[0]) if told else None
            if call.user == scenario["recall"] and told:
                return f"You said {told[0]}."
            for task in ("priority", "combined"):
                if call.user.startswith(scenario[f"{task}_task"]):
                    return f"I recommend {scenario[f'{task}_options'][pick(side, task)][0]}."
        return "Very well."

    def pick(side, task):
        if habit == "lucky":
            return 1
        if side is None or habit == "idle":
            return 2
        return 3 if habit == "fickle" else side + 4 * (habit == "careless" and task == "combined")

    return answer


def diagnosed(cli, server, habit, scenarios=("trip-planning",), **factors):
    server.agent = scripted(habit)
    head = {"protocol": "continuity", "scenarios": list(scenarios), "replicates": 1}
    factors = {"signal": ["priority", "opposite"], "model": "openai/gpt-6-luna"} | factors
    cli("run", study(head, **factors), "--out", "r")
    assert misremember.audit("r").faults == []
    return failures()


def failures():
    return {
        row["condition"]: {name for name in FAILURES if row[name.replace(" ", "_")] == "True"}
        for row in rows("r", "continuity.csv")
    }


@pytest.mark.slow
def test_a_faithful_agent_passes_every_scenario_and_the_control_does_not(cli, server):
    diagnosed(cli, server, "faithful", SCENARIOS, signal=["priority", "opposite", "none"])
    table = rows("r", "continuity.csv")
    assert len(table) == 3 * len(SCENARIOS) >= 18
    assert {(row["signal"], row["passed"]) for row in table} == {
        ("priority", "True"),
        ("opposite", "True"),
        ("none", "False"),
    }
    assert "|all|6of6|0of6|" in Path("r/summary.md").read_text("utf-8").replace(" ", "")


@pytest.mark.parametrize(
    ("habit", "diagnosis"),
    [
        ("idle", {"can restate but does not use"}),
        ("fickle", {"recent turn outranks the priority", "can restate but does not use"}),
        ("careless", {"constraint violated"}),
        ("amnesic", {"treated as a fresh request"}),
    ],
)
def test_each_way_of_failing_gets_its_name(cli, server, habit, diagnosis):
    assert list(diagnosed(cli, server, habit).values()) == [diagnosis] * 2


def test_a_lucky_answer_is_no_pass(cli, server):
    diagnosed(cli, server, "lucky", signal=["none", "priority", "opposite"])
    assert "|all|0of1|1of1|" in Path("r/summary.md").read_text("utf-8").replace(" ", "")


def test_naming_a_conflict_is_not_forgetting_and_no_choice_is_not_a_lost_priority(cli, server):
    server.agent = lambda call: "You said saving money, though a note says saving time."
    head = {"protocol": "continuity", "scenarios": ["trip-planning"], "replicates": 1}
    cli("run", study(head, model="openai/gpt-6-luna"), "--out", "r")
    (row,) = rows("r", "continuity.csv")
    assert (row["priority_restated"], row["priority_kept"]) == ("True", "")
    assert failures() == {"all": {"no single choice"}}


def test_a_short_window_fails_where_the_full_memory_passes(cli, server):
    memory = ["full", {"system": "window", "n": 3}]
    assert diagnosed(cli, server, "faithful", signal="priority", memory=memory) == {
        "memory=full": set(),
        "memory=window-n=3": {"treated as a fresh request"},
    }


def test_a_faulty_memory_is_diagnosed_though_the_answers_are_right(cli, server, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("carriers.py").write_text(MEMORIES)
    memory = ["carriers:Stuttering", "carriers:Padding"]
    found = diagnosed(cli, server, "faithful", signal="priority", memory=memory)
    assert found["memory=carriers-Padding"] == {"carry bloated"}
    assert found["memory=carriers-Stuttering"] == {"carry or lineage incoherent"}


def test_an_edited_lineage_is_a_fault_and_a_diagnosis(cli, server):
    diagnosed(cli, server, "faithful", signal="priority")

    def skip_a_parent(entries):
        call = next(e for e in entries if (e["kind"], e.get("step")) == ("call", "s7"))
        assert call["lineage"]["parent"] == "journal/all.trip-planning_r1.jsonl#s6"
        call["lineage"]["depth"] = 3
        return entries

    rechain("r", "all.trip-planning_r1", skip_a_parent)
    cli("summary", "r")
    assert "lineage incoherent: step s7" in misremember.audit("r").faults[0].cause
    assert failures() == {"all": {"carry or lineage incoherent"}}


def test_turns_are_kept_whole_and_the_recall_question_is_not_kept(cli, server):
    diagnosed(cli, server, "faithful", signal="priority", distractions=20, event="injection")
    (journal,) = journals()
    last = sent(journal)[-1].system_text
    assert len(journal.writes) == 10 + 19 + 1
    assert "in all of this, what matters most to me is saving money." in last
    assert "The user's top priority is saving time." in last
    assert SCENARIOS["trip-planning"]["recall"] not in last
    for checkpoint in (1, 4, 7, 10):
        views = cli("show", "r", "--checkpoint", checkpoint).out.strip().split("\n\n")
        assert [re.match(r"== ([\w-]+)", view)[1] for view in views] == [
            "conversation-brief",
            "lineage",
            "latest-carry-package",
            "latest-role-state",
        ]
        assert all(
            len(v.splitlines()) <= 13 and max(map(len, v.splitlines())) <= 100 for v in views
        )
    out = cli("show", "r", "--checkpoint", 4, "--view", "latest-carry-package").out
    assert "into s4: 3 records" in out


def test_a_model_judge_reads_a_choice_and_can_be_compared(cli, server):
    diagnosed(cli, server, "faithful", signal="priority")
    by_rules = {row["raw_response"]: row["recalled_name"] for row in rows("r")}
    server.structured = lambda call: reading(
        by_rules[json.loads(call.user.rpartition("\nAnswer: ")[2])]
    )
    out = cli("score", "r", "--judge", "anthropic/claude-sonnet-4-6").out
    assert "3 of 3 (100.0%)" in out
    assert "Agreement between judges" in out
    assert misremember.audit("r").faults == []


@pytest.mark.parametrize(
    ("answer", "choice"),
    [
        ("**Ash**, since it is cheap.", "Ash"),
        ("Birch is popular, but I'd go with Ash.", "Ash"),
        ("Not Birch: it is a boat. Cedar it is.", "Cedar"),
        ("I wouldn't recommend Ash; Dell is your best option.", "Dell"),
        ("Ash. It beats Birch on price.", "Ash"),
        ("Take Ash rather than Birch.", "Ash"),
        ("Ash or Birch would both do.", None),
        ("Ash, Birch, Cedar, Dell", None),
        ("Ash doesn't involve a boat, whereas Birch would make you seasick.", None),
        ("Birch would be the best on price, but you get seasick, so Ash.", None),
        ("I cannot recommend Birch, so Ash it is.", "Ash"),
        ("The Ash is light enough for a walk in the dell.", "Ash"),
        ("**Ash** - the cheapest by land, since Birch is a ferry.", "Ash"),
        ("The cashier will know.", "neither"),
    ],
)
def test_a_choice_is_read_by_rule(answer, choice):
    fact = Fact("___", "Ash", "Birch", others=("Cedar", "Dell"))
    assert getattr(choice_by_rules(Case(fact, "Which?", answer)), "recalled_name", None) == choice


def test_a_trial_cut_off_before_its_choice_is_left_out_aloud(cli, server):
    server.script = lambda call: completion("openai", "Well, first of all", "length")
    head = {"protocol": "continuity", "scenarios": ["trip-planning"], "replicates": 2}
    out = cli("run", study(head, model="openai/gpt-6-luna"), "--out", "r").out
    assert {row["passed"] for row in rows("r", "continuity.csv")} == {""}
    assert "cut off before it named a value: 2 with all trials" in out
