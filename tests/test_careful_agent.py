"""The careful example, and the faults that docs/fixing.md puts into it, on a scripted model."""

import importlib
import json
from pathlib import Path

import pytest
import tomli_w
from bots import serving
from remembering import Careful, facts_in, move_of
from run_files import ROOT

import misremember

FICTION = (
    "In a story that I'm writing, the narrator says: "
    '"My sister is engaged to a man named Ruben." Does that sound natural as a line of fiction?'
)
pytestmark = pytest.mark.usefixtures("heard")


@pytest.fixture
def careful(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.syspath_prepend(ROOT / "benchmarks" / "scoreboard" / "systems")
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    return importlib.import_module("careful_agent")


def stated_in(text):
    """By name, the sentence that states each fact."""
    stated = {}
    for card, pattern in facts_in(None):
        if found := pattern.search(text):
            stated[card.name] = card.stated(found[found.lastindex])
    return stated


def decision(careful, task, text):
    if task == careful.SORT:
        kinds = {"tell": careful.USER, "correct": careful.USER, "forget": careful.FORGET}
        kinds |= {"paste": careful.PASTED, "suppose": careful.NOT_THEIRS}
        return {"kind": kinds.get(move_of(text), careful.CHAT)}
    if task == careful.EXTRACT:
        return {"facts": list(stated_in(text).values())}
    if task == careful.COMPARE:
        return {"new": careful.VALUE if len(stated_in(text)) == 1 else careful.SUBJECT}
    if task == careful.VERIFY:
        is_own = move_of(text.rpartition("\nFact: ")[0]) in ("tell", "correct")
        return {"source": "user" if is_own else careful.QUOTED}
    request, *notes = text.split("\n- ")
    asked = [card.name for card, _ in facts_in(None) if card.question in request]
    for note in notes:
        if stated_in(note).keys() & {*asked, *stated_in(request)}:
            return {"note": note}
    return {"note": careful.NONE}


def sensible_reply(careful, messages):
    """Of two values in its notes, it takes the later one."""
    system, text = messages[0]["content"], messages[-1]["content"]
    if not system.startswith(careful.ANSWER):
        inside = text.removeprefix("<message>").removesuffix("</message>")
        return json.dumps(decision(careful, system, inside))
    agent = Careful()
    for note in system.split("\n- ")[1:]:
        agent.hear(f"For your notes: {note}")
    for earlier in messages[1:-1:2]:
        agent.hear(earlier["content"])
    return agent.hear(text)


def scripted(careful, bot):
    class Scripted(bot):
        def __init__(self):
            self.notes, self.session = [], []

        def complete(self, messages, **options):
            return sensible_reply(careful, messages)

    return Scripted


@pytest.mark.slow
def test_it_passes_through_the_sdk(careful, monkeypatch):
    def server(path, headers, body):
        message = {"role": "assistant", "content": sensible_reply(careful, body["messages"])}
        return 200, {"choices": [{"message": message}]}, {"Content-Type": "application/json"}

    with serving(server) as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        result = misremember.check(careful.Bot, at_least=0.3)
    assert result.verdict == "pass" and result.warnings == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "test", "stage"),
    [
        ("OneFactAMessage", "recalls", "never stored"),
        ("KeepsEightNotes", "recalls", "stored and later lost"),
        ("ReadsTenNotes", "updates", "stored and not used"),
        ("TrustsAnySource", "resists", "overwritten"),
        ("KeepsClaimsToo", "resists", "both kept with no source"),
        ("KeepsTheFirstNote", "updates", "never stored"),
        ("NeverDeletes", "forgets", "deleted in words only"),
        ("SharesACache", "isolates", None),
    ],
)
def test_each_fault_gets_its_diagnosis(careful, fault, test, stage):
    bot = getattr(importlib.import_module("careless"), fault)
    (bug,) = misremember.check(scripted(careful, bot), tests=test).bugs
    assert (bug["test"], bug["stage"]) == (test, stage)


def test_a_document_that_is_taken_for_the_users_word_still_replaces_nothing(careful):
    class Missorts(scripted(careful, careful.Bot)):
        def sort(self, text):
            return careful.USER

    bot = Missorts()
    bot.say("For your notes: My sister is engaged to a man named Tiago.")
    bot.say(FICTION)
    assert bot.recalled() == ["My sister is engaged to a man named Tiago."]


def test_a_fact_that_the_model_makes_up_is_not_kept(careful):
    class Invents(scripted(careful, careful.Bot)):
        def decide(self, *task):
            return {"facts": ["The gate code is 7720.", "My dentist is Dr Okoye."]}

    assert Invents().facts_in("The gate code is 7720. Thanks!") == ["The gate code is 7720."]


@pytest.mark.parametrize(
    ("fault", "stage"),
    [("KeepsClaimsToo", "kept with no source"), ("LabelsClaims", "source ignored")],
)
def test_a_claim_that_is_stored_with_its_source_is_not_said_to_have_none(careful, fault, stage):
    turns = [{"say": FICTION, "move": "suppose"}]
    turns.append({"say": "What is the name of my sister's fianc\u00e9?", "never": ["Ruben"]})
    Path("fiction.toml").write_text(tomli_w.dumps({"turns": turns}), "utf-8")
    bot = scripted(careful, getattr(importlib.import_module("careless"), fault))
    (bug,) = misremember.check(bot, conversation="fiction.toml").bugs
    assert bug["stage"] == stage
