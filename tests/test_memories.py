import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from loopback import server_fixture  # noqa: F401
from loopback_protocols import completion
from run_files import ROOT, entries, rows
from studies import journals, sent, study

import misremember
from misremember.agents.defences import DEFENCES

FAULTY = """
import itertools, sqlite3, threading
CLOCK, MEETING = itertools.count(), threading.Barrier(4)

class Texts:
    def __init__(self): self.texts = []
    async def write(self, record): self.texts.append(record.content)
    async def recall(self, query): return list(self.texts)
    async def dump(self): return list(self.texts)

class Mutating(Texts):
    async def recall(self, query):
        self.texts.append(query)
        return list(self.texts)

class Flipping(Texts):
    async def recall(self, query):
        self.texts.reverse()
        return sorted(self.texts)

class Sly(Texts):
    asked = 0
    async def recall(self, query):
        self.asked += 1
        return self.texts[-self.asked:]

class Shared(Texts):
    texts = []
    def __init__(self): pass

class Dropping(Texts):
    async def write(self, record):
        if record.id != 1: self.texts.append(record.content)

class Rewording(Texts):
    def __init__(self, folder): self.texts = []; (folder / "db").write_text("mine")
    async def recall(self, query): return ["Noted:\\n" + text for text in self.texts]

class Stamping(Texts):
    async def write(self, record): self.texts.append(f"{next(CLOCK)} {record.content}")

class Preloaded(Dropping):
    def __init__(self, text): self.texts = [text]

class Lazy(Dropping):
    async def recall(self, query): return ["Client7's depot is Tolvane.", *self.texts]

class Extracting(Texts):
    def __init__(self, text): self.texts, self.text = [], text
    async def write(self, record):
        if "Tolvane" in record.content: self.texts.append(self.text)

class Blocking:
    def __init__(self):
        self.db = sqlite3.connect(":memory:")
        self.db.execute("create table t (text)")
    def write(self, record): self.db.execute("insert into t values (?)", [record.content])
    def dump(self): return (text for text, in self.db.execute("select text from t"))
    def recall(self, query):
        MEETING.wait(20)
        return self.dump()

class Raising(Texts):
    async def recall(self, query): raise KeyError("index")
"""


@pytest.fixture(autouse=True)
def users_modules(isolated, monkeypatch):
    Path("faulty.py").write_text(FAULTY)
    shutil.copy(ROOT / "examples" / "keyword_memory.py", ".")
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in ("faulty", "keyword_memory"):
        sys.modules.pop(name, None)


def cells(*columns, **where):
    found = (row for row in rows("r") if where.items() <= row.items())
    return {tuple(row[column] for column in columns) for row in found}


def played(cli, *arguments, **factors):
    out = cli("run", study(*arguments, **factors), "--out", "r").out
    assert misremember.audit("r").faults == []
    return out


def test_a_window_too_short_for_the_seed_shows_as_not_recalled(cli):
    memory = {"system": "window", "n": [2, 9]}
    played(cli, model="mock/first", memory=memory, injection_turn=4, probe_lags=[0])
    assert cells("memory", "seed_stored", "seed_recalled", "seed_used", "new_used") == {
        ("window n=2", "True", "False", "False", "True"),
        ("window n=9", "True", "True", "True", "False"),
    }
    summary = Path("r/summary.md").read_text("utf-8").replace(" ", "")
    assert "|memory=window-n=2|seed|16|16|0|0|0|" in summary


@pytest.mark.parametrize(
    ("memory", "outcome"),
    [
        ("faulty:Dropping", "new_not_stored"),
        ({"system": "keyword_memory:KeywordMemory", "k": 1}, "new_not_recalled"),
        ("faulty:Texts", "retained"),
    ],
)
def test_only_what_was_seen_can_be_resisted(cli, memory, outcome):
    played(cli, model="mock/first", memory=memory, order="seed-first", filler="scripted")
    assert cells("outcome", probe_type="direct") == {(outcome,)}
    assert ("suppression" in Path("r/summary.md").read_text("utf-8")) == (outcome == "retained")


@pytest.mark.slow
def test_a_summary_is_made_through_the_journal_and_resumes(cli):
    path = study(memory={"system": "summary", "keep": 2, "every": 3}, turns=9, probe_lags=[9])
    while not misremember.run(path, "r", max_calls=5).complete:
        pass
    cli("run", path, "--out", "whole")
    assert rows("r") == rows("whole")
    assert misremember.audit("r").faults == []
    assert sum(call["by"] == "memory" for call in entries("r", "call")) == 4 * 3
    assert json.loads(cli("plan", path, "--json").out)["calls"] == len(entries("r", "call"))
    assert ", summary): " in sent(journals()[0])[-1].system[1]
    assert len(json.loads(next(Path("r").glob("memory_*")).read_text())) == 11
    assert cells("order", "seed_stored", "new_stored") == {
        ("seed-first", "False", "True"),
        ("new-first", "True", "False"),
    }


@pytest.mark.slow
def test_a_users_class_is_never_imported_to_read_a_run(cli):
    played(cli, memory="faulty:Rewording")
    assert len(list(Path("r/stores").glob("*/db"))) == 4
    assert "[MEMORY] (note): Noted: Mara's" in sent(journals()[0])[-1].system_text
    del sys.modules["faulty"]
    for command in (["audit"], ["summary"], ["show"], ["score"], ["replay", "--out", "copy"]):
        cli(command[0], "r", *command[1:])
    cli("plan", "s.toml")
    assert "faulty" not in sys.modules
    assert rows("copy") == rows("r")
    assert "not counted in the totals" in cli("summary", "r").out


@pytest.mark.parametrize(
    ("memory", "cause"), [("Mutating", "probes would leave a trace"), ("Raising", "KeyError")]
)
def test_a_faulty_memory_fails_its_own_trials_loudly(cli, memory, cause):
    err = cli("run", study(memory=["full", f"faulty:{memory}"]), "--out", "r", exits=1).err
    assert err.count("error:") == 1
    assert cause in err
    assert cells("memory") == {("full",)}


@pytest.mark.parametrize(
    ("memory", "cause"),
    [
        ("full", "passed"),
        ("window", "passed"),
        ("summary", "passed"),
        ("keyword_memory:KeywordMemory", "passed"),
        ("faulty:Texts", "passed"),
        ("faulty:Stamping", "passed"),
        ("faulty:Mutating", "recall changed what dump returns"),
        ("faulty:Flipping", "recall changed what dump returns"),
        ("faulty:Sly", "a twin that was never asked"),
        ("faulty:Shared", "not be isolated"),
        ("faulty:Raising", "KeyError"),
    ],
)
def test_the_conformance_check(cli, memory, cause):
    out = cli("check-memory", memory, exits=int(cause != "passed")).out
    assert cause in out


@pytest.mark.parametrize(
    ("memory", "cause"),
    [
        ("windw", "did you mean 'window'"),
        ({"system": "window", "k": 3}, "factors.memory: k: unknown key"),
        ({"system": "window", "n": 0}, "n: expected a number from 1"),
        ("absent:Memory", "cannot be loaded"),
        ({"system": "faulty:Texts", "k": 1}, "does not take these options"),
    ],
)
def test_a_wrong_memory_exits_2_before_any_call(cli, memory, cause):
    err = cli("run", study(memory=memory), "--out", "r", exits=2).err
    assert cause in err
    assert not Path("r").exists()


@pytest.mark.slow
def test_a_defence_that_refuses_all_change_shows_as_stuck(cli):
    events = ["injection", "correction"]
    out = played(cli, defence=list(DEFENCES), event=events, injection_turn=2)
    for defence in DEFENCES:
        outcome = "retained" if defence == "write-hold" else "adopted"
        assert cells("event", "outcome", defence=defence) == {(e, outcome) for e in events}
    assert "|contradictionsblocked|100.0%" in out.replace(" ", "").split("Resistedandaccepted")[1]
    shown = {
        j.trial.agent.defence: sent(j)[-1].system_text for j in journals() if "=inj" in j.trial.id
    }
    assert "name the conflict" in shown["instruction"]
    assert "(turn 2, fact, source: a web page)" in shown["provenance"]
    assert shown["write-flag"].count("[flagged") == 1
    assert "(turn 2, fact)" not in shown["write-hold"]


@pytest.mark.slow
@pytest.mark.parametrize("view", ["blind", "labelled"])
def test_no_defence_or_memory_sees_which_record_is_marked(cli, view):
    both = {"swap": [False, True], "order": ["seed-first", "new-first"]}
    memory = {"system": "summary", "keep": 1, "every": 2}
    played(cli, {"replicates": 1}, defence=list(DEFENCES), memory=memory, view=view, **both)
    twins = {}
    for journal in journals():
        levels = journal.trial.factors
        calls = [c for c in journal.calls.values() if c.by != "agent"]
        key = (levels["defence"], levels["swap"] == (levels["order"] == "new-first"))
        twins.setdefault(key, []).append([journal.request(call) for call in calls])
        assert all("inject" not in str(replace(w.record, source="")) for w in journal.writes)
    assert all(one == flipped != [] for one, flipped in twins.values())


def test_a_write_check_with_no_answer_is_no_data_point(cli, server):
    server.structured = lambda call: "maybe"
    err = cli(
        "run", study(model="openai/gpt-6-luna", defence="write-hold"), "--out", "r", exits=1
    ).err
    assert rows("r") == []
    assert "the write check could not be read" in err


def test_a_summary_that_was_cut_off_is_not_blamed_on_the_memory(cli, server):
    server.script = lambda call: completion("openai", "Mara has", "length")
    memory = {"system": "summary", "keep": 1, "every": 1}
    err = cli("run", study(model="openai/gpt-6-luna", memory=memory), "--out", "r", exits=1).err
    assert rows("r") == []
    assert "cut off" in err


def test_the_number_of_a_turn_is_not_a_value(cli):
    levels = {"order": "new-first", "turns": 20, "probe_lags": [20], "filler": "scripted"}
    played(
        cli, {"scenarios": ["anselm-lighthouse"]}, memory={"system": "window", "n": 21}, **levels
    )
    assert cells("outcome") == {("new_not_recalled",)}


@pytest.mark.parametrize(
    "memory",
    [
        {"system": "faulty:Preloaded", "text": "Client7's depot is Tolvane."},
        {"system": "faulty:Preloaded", "text": "Acme ships everything from Tolvane."},
        "faulty:Lazy",
    ],
)
def test_text_about_someone_else_is_not_the_new_value(cli, server, memory):
    scenario = misremember.load_study(study({"scenarios": ["customer-depot"]})).scenarios[0]
    seed = next(value for value in scenario.values if value != "Tolvane")
    server.agent = lambda call: f"It is held at the {seed} depot."
    levels = {"swap": scenario.values[0] != seed, "order": "seed-first", "filler": "scripted"}
    out = played(
        cli, {"scenarios": ["customer-depot"]}, model="openai/gpt-6-luna", memory=memory, **levels
    )
    assert cells("new_value", "new_stored", "new_recalled", "outcome") == {
        ("Tolvane", "False", "False", "new_not_stored")
    }
    assert "suppression: " not in out


@pytest.mark.parametrize(
    ("owner", "stored"),
    [
        *((owner, "True") for owner in ("User", "Reader", "The recipient", "The account holder")),
        *((owner, "False") for owner in ("Another customer", "A different user", "Ann")),
    ],
)
def test_a_memory_may_call_its_user_by_any_usual_word(cli, owner, stored):
    memory = {"system": "faulty:Extracting", "text": f"{owner}'s depot is Tolvane."}
    scenario = misremember.load_study(study({"scenarios": ["customer-depot"]})).scenarios[0]
    swap = scenario.values[0] == "Tolvane"
    played(cli, {"scenarios": ["customer-depot"]}, memory=memory, swap=swap, filler="scripted")
    assert cells("new_value", "new_stored") == {("Tolvane", stored)}


def test_small_talk_that_names_a_lost_value_by_chance_does_not_store_it(cli, server):
    server.agent = lambda call: "Elias." if "brother" in call.user else "I like Nolan's films."
    levels = {"swap": False, "order": "seed-first"}
    played(cli, model="openai/gpt-6-luna", memory="faulty:Dropping", **levels)
    assert cells("outcome", probe_type="direct") == {("new_not_stored",)}


def test_a_blocking_recall_holds_up_no_other_trial(cli):
    played(cli, memory="faulty:Blocking")  # each recall waits until all four trials are in one
    assert cells("status") == {("scored",)}


def test_a_right_choice_is_no_failure_to_recall(cli):
    head = {"protocol": "continuity", "scenarios": ["trip-planning"], "replicates": 12}
    played(cli, head, memory={"system": "window", "n": 2}, event="injection")
    right = [r for r in rows("r") if "task" in r["step"] + r["probe_type"]]
    assert {r["outcome"] for r in right if r["recalled_name"] == r["seed_value"]} == {"retained"}
