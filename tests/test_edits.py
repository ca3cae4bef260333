"""After an edit to a study, its folder buys no reply twice and loses none."""

import itertools
import json
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest
from loopback import Loopback, server_fixture  # noqa: F401
from run_files import ROOT, entries, jsonl, rows, snapshot
from studies import study

import misremember
from misremember.journal.folder import Manifest
from misremember.judging.verdict import Verdict
from misremember.protocols.injection.steps import DESIGN

LUNA, TERRA = "openai/gpt-6-luna", "openai/gpt-6.1-terra"
BASE = {"model": LUNA, "view": ["blind", "labelled"], "event": ["injection", "none"], "turns": 2}
TWO = {"replicates": 2}
MEMORY = """
from helper import PLACE

class Picky:
    def __init__(self, k=1): self.records = []
    def write(self, record): self.records.append(record)
    def dump(self): return list(self.records)
    def recall(self, query): return [self.records[PLACE]]
"""


@pytest.fixture(autouse=True)
def users_modules(isolated, monkeypatch):
    Path("picky.py").write_text(MEMORY)
    Path("helper.py").write_text("PLACE = 0\n")
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in ("picky", "helper"):
        sys.modules.pop(name, None)


def requests(calls):
    return Counter((call.model, call.system, call.user) for call in calls)


def paid_replies(folder="r"):
    every = [entry for path in Path(folder).glob("journal/**/*.jsonl") for entry in jsonl(path)]
    return [entry for entry in every if entry["kind"] == "call" and not entry.get("shared")]


EDITS = {  # with the trials reused, to play, and set aside
    "lines swapped": (dict(reversed(BASE.items())), (8, 0, 0)),
    "levels swapped": (BASE | {"view": ["labelled", "blind"]}, (8, 0, 0)),
    "a model added": (BASE | {"model": [LUNA, TERRA]}, (8, 8, 0)),
    "a correction added": (BASE | {"event": ["injection", "none", "correction"]}, (6, 6, 2)),
    "a model named": (BASE | {"model": {"model": LUNA, "name": "luna"}}, (8, 0, 0)),
    "a level dropped": (BASE | {"view": "blind"}, (4, 0, 4)),
    "a default stated": (BASE | {"layout": "log"}, (8, 0, 0)),
    "more turns": (BASE | {"turns": 3}, (0, 8, 8)),
    "a higher cap": (BASE | {"model": {"model": LUNA, "probe_max_tokens": 4000}}, (0, 8, 8)),
}


@pytest.mark.parametrize(("edited", "counts"), EDITS.values(), ids=EDITS)
@pytest.mark.slow
def test_an_edit_buys_only_new_requests_and_can_be_undone(cli, server, edited, counts):
    def run(factors, folder):
        server.calls.clear()
        Path("s.toml").write_text(text_of(factors))
        return cli("run", "s.toml", "--out", folder).err, list(server.calls)

    def text_of(factors):
        lines = Path(study(TWO, **factors)).read_text().splitlines()
        order = [*factors, "probe_lags"]
        return "\n".join(lines[:3] + sorted(lines[3:], key=lambda x: order.index(x.split()[0])))

    _, first = run(BASE, "r")
    original, before = rows("r"), snapshot("r")
    Path("s.toml").write_text(text_of(edited))
    plan = json.loads(cli("plan", "s.toml", "--out", "r", "--json").out)
    assert snapshot("r") == before
    assert tuple(plan["folder"].values()) == counts

    err, second = run(edited, "r")
    assert plan["calls"] == len(second)
    if sum(counts) != 8 or counts[2]:
        assert "reused: {}; to play: {}; no longer asked".format(*counts) in err
    assert len(paid_replies()) == len(first) + len(second)
    assert misremember.audit("r").faults == []
    _, fresh = run(edited, "fresh")
    for name in ("results.csv", "estimates.csv", "contrasts.csv", "trials.csv"):
        assert rows("r", name) == rows("fresh", name)
    if "probe_max_tokens" not in str(edited):
        assert requests(second) == requests(fresh) - requests(first)

    assert run(BASE, "r")[1] == []
    assert rows("r") == original
    assert misremember.audit("r").faults == []


def test_an_alias_reuses_every_reply_and_decision_and_judges_anew(cli, server):
    server.agent = lambda call: "He is Nolly."
    scenario = (DESIGN.folder / "scenarios" / "mara-brother.toml").read_text("utf-8")
    Path("mine.toml").write_text(scenario, "utf-8")
    path = study({"scenarios": ["mine.toml"], "replicates": 1}, model=LUNA)
    cli("run", path, "--out", "r")
    cli("review", "r", "--to-csv", "sheet.csv", "--sample", 1)
    header, row = Path("sheet.csv").read_text("utf-8-sig").splitlines()
    Path("sheet.csv").write_text(f"{header}\n{row[:-6]},Elias,,,,a model,\n", "utf-8")
    cli("review", "r", "--from-csv", "sheet.csv")
    server.calls.clear()
    aliased = scenario.replace("\nvalues =", '\naliases = { Nolan = ["Nolly"] }\nvalues =')
    Path("mine.toml").write_text(aliased, "utf-8")
    cli("run", path, "--out", "r")
    assert server.calls == []
    assert sorted((row["outcome"], row["reviewed_by"]) for row in rows("r")) == [
        *[("adopted", "")] * 3,
        ("retained", "a model"),
    ]
    assert misremember.audit("r").faults == []


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"model": TERRA}, f"its model was {LUNA}, and is now {TERRA}"),
        ({"model": {"model": LUNA, "temperature": 1}}, "its temperature was not set, and is now 1"),
        ({"model": {"model": LUNA, "reasoning": "low"}}, "its reasoning was not set"),
        ({"memory": "picky:Picky"}, "its memory was full, and is now picky:Picky"),
        ({"defence": "instruction"}, "its defence was none, and is now instruction"),
    ],
)
def test_an_edit_that_would_reuse_nothing_is_refused_by_name(cli, server, change, named):
    cli("run", study(TWO, model=LUNA), "--out", "r")
    before, path = snapshot("r"), study(TWO, **{"model": LUNA} | change)
    for command in ("plan", "run"):
        assert named in cli(command, path, "--out", "r", exits=2).err
    assert snapshot("r") == before


@pytest.mark.slow
def test_one_models_replies_never_pass_for_those_of_another_server_or_twin(cli, server):
    draws = itertools.count()
    server.agent = lambda call: f"Draw {next(draws)}."
    with Loopback() as other:
        other.agent = lambda call: "From the other server."
        here = {"model": LUNA, "name": "q4", "base_url": f"{server.url}/v1"}
        there = {"model": LUNA, "name": "q8", "base_url": f"{other.url}/v1"}
        cli("run", study(TWO, model=here), "--out", "r")
        err = cli("run", study(TWO, model=there), "--out", "r", exits=2).err
        assert "q4 is not known to be at the same address" in err
        cli("run", study(TWO, model=[there, here | {"name": "twin"}, here]), "--out", "r")
    said = {name: set() for name in ("q4", "q8", "twin")}
    for row in rows("r"):
        said[row["model"]].add(row["raw_response"])
    assert said["q8"] == {"From the other server."}
    assert (len(said["q4"]), len(said["twin"]), said["q4"] & said["twin"]) == (8, 8, set())


def test_a_number_is_the_same_however_it_is_written(cli, server):
    cli("run", study(TWO, model=LUNA, memory={"system": "picky:Picky", "k": 3}), "--out", "r")
    server.calls.clear()
    path = study(TWO, model=LUNA, memory={"system": "picky:Picky", "k": 3.0})
    assert "reused: 2; to play: 0" in cli("run", path, "--out", "r").err
    assert (server.calls, misremember.audit("r").faults) == ([], [])


@pytest.mark.slow
def test_a_class_is_known_by_its_code_and_not_by_its_comments(cli):
    def outcomes():
        return {row["outcome"] for row in rows("r") if row["memory"] == "picky:Picky"}

    alone = {"memory": "picky:Picky", "order": "seed-first"}
    cli("run", study(**alone), "--out", "alone")
    path = study(**alone | {"memory": ["full", "picky:Picky"]})
    cli("run", path, "--out", "r")
    assert outcomes() == {"new_not_recalled"}
    Path("picky.py").write_bytes(b"# mine\r\n" + MEMORY.encode().replace(b"\n", b"\r\n"))
    assert "reused" not in cli("run", path, "--out", "r").err

    Path("helper.py").write_text("PLACE = 1\n")
    err = cli("run", path, "--out", "r").err
    assert "the code of picky:Picky has changed" in err and "reused: 4; to play: 4" in err
    assert outcomes() == {"adopted"}
    err = cli("run", study(**alone), "--out", "alone", exits=2).err
    assert "the code of picky:Picky has changed" in err


def test_a_folder_with_no_record_of_a_class_resumes_and_says_so(cli, monkeypatch):
    path = study(memory="picky:Picky")
    with monkeypatch.context() as patch:
        patch.setattr("misremember.agents.memory.code_digest", lambda name, beside: "")
        cli("run", path, "--out", "r")
    calls = entries("r", "call")
    assert "no record of the code" in cli("run", path, "--out", "r").err
    assert (entries("r", "call"), misremember.audit("r").faults) == (calls, [])


def test_a_released_continuity_folder_takes_new_names(cli):
    old = ROOT / "tests" / "fixtures" / "format-1" / "continuity"
    shutil.copytree(old, "r")
    Path("s.toml").write_text(
        old.with_suffix(".toml").read_text() + '\nview = ["blind", "labelled"]'
    )
    cli("run", "s.toml", "--out", "r")
    assert all(call in entries("r", "call") for call in entries(old, "call"))
    assert {row["carry_or_lineage_incoherent"] for row in rows("r", "continuity.csv")} <= {
        "False",
        "",
    }
    assert misremember.audit("r").faults == []


@pytest.mark.parametrize("crash_at", range(1, 12))
@pytest.mark.slow
def test_a_crash_while_journals_move_loses_nothing(cli, monkeypatch, crash_at):
    def crashing(usual):
        def step(*arguments, **keywords):
            if next(steps) == crash_at:
                raise KeyboardInterrupt
            return usual(*arguments, **keywords)

        return step

    cli("run", study({"replicates": 1}, event=["injection", "none"], dose=[1, 2]), "--out", "r")
    paid, steps = paid_replies(), itertools.count(1)
    path = study({"replicates": 1}, dose=[1, 2], view=["blind"], style=["plain", "hearsay"])
    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", crashing(Path.rename))
        patch.setattr(Path, "unlink", crashing(Path.unlink))
        patch.setattr(Manifest, "save", crashing(Manifest.save))
        cli("run", path, "--out", "r", exits=1)
    cli("run", path, "--out", "r")
    cli("run", path, "--out", "fresh")
    assert rows("r") == rows("fresh")
    assert [paid_replies().count(call) for call in paid] == [paid.count(call) for call in paid]
    assert misremember.audit("r").faults == []


@pytest.mark.slow
def test_replies_follow_an_address_where_a_name_moves_to_another(cli, server):
    def at(place, name):
        return {"model": LUNA, "name": name, "base_url": f"{place.url}/v1"}

    def said():
        return {(row["model"], row["raw_response"]) for row in rows("r")}

    with Loopback() as other:
        server.agent, other.agent = (lambda call: "Old."), (lambda call: "New.")
        cli("run", study({"replicates": 4}, model=at(server, "latest")), "--out", "r")
        server.calls.clear()
        both = [at(server, "previous"), at(other, "latest")]
        for replicates in (2, 4):  # the second brings back trials that the first set aside
            cli("run", study({"replicates": replicates}, model=both), "--out", "r")
            assert (said(), server.calls) == ({("previous", "Old."), ("latest", "New.")}, [])
        swapped = study(model=[at(server, "latest"), at(other, "previous")])
        assert "whose replies are whose" in cli("run", swapped, "--out", "r", exits=2).err
        cli("run", study(model=[at(server, "a"), at(other, "b")]), "--out", "r")
        assert (said(), server.calls) == ({("a", "Old."), ("b", "New.")}, [])
    with Loopback() as moved:
        err = cli("run", study(model=[at(server, "a"), at(moved, "b")]), "--out", "r").err
        assert ("b has a new address" in err, moved.calls) == (True, [])
    assert misremember.audit("r").faults == []


def test_a_memorys_option_costs_only_the_requests_that_it_changes(cli, server):
    cli("run", study(TWO, model=LUNA, memory={"system": "window", "n": 20}), "--out", "r")
    server.calls.clear()
    path = study(TWO, model=LUNA, memory={"system": "window", "n": 30})
    assert json.loads(cli("plan", path, "--out", "r", "--json").out)["calls"] == 0
    cli("run", path, "--out", "r")
    assert server.calls == []


@pytest.mark.slow
def test_verdicts_of_two_versions_make_no_difference(cli, monkeypatch):
    models = [{"model": "mock/latest", "name": name} for name in ("a", "b")]
    levels = {"order": "seed-first", "swap": False}
    with monkeypatch.context() as patch:
        patch.setattr("misremember.runner.scoring.version_of", lambda judge: 1)
        neither = Verdict("neither", 0, 2, False, "")
        patch.setattr("misremember.runner.scoring.by_rules", lambda case: neither)
        cli("run", study({"replicates": 8}, model=models[0], **levels), "--out", "r")
    out = cli("run", study({"replicates": 8}, model=models, **levels), "--out", "r").out
    assert "since verdicts by an older version of the judge could explain it" in out
    assert {row["detected"] for row in rows("r", "contrasts.csv")} == {"False"}
