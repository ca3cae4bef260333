"""`hunt` finds the bugs that take a long story, and reports none that does not repeat."""

import asyncio
import json
from collections import defaultdict
from pathlib import Path

import pytest
import remembering
from remembering import HEARD, Careful, erring, move_of
from test_check import GERMAN, THINGS
from test_check_outputs import junit_states

import misremember
from misremember.cli import terminal

pytestmark = pytest.mark.usefixtures("heard")


def as_function(agent):
    users = defaultdict(agent)

    async def say(text, user_id, session_id):
        return await users[user_id].say(text)

    return say


def test_with_nothing_found_it_says_what_it_covered_and_never_pass(cli):
    flags = ("--max-messages", 300, "--out", "r", "--junit", "j.xml")
    printed = cli("hunt", "remembering:SaysWhoseItWas", *flags).out
    assert "NOTHING FOUND" in printed and "pass" not in printed.lower() and 200 < len(HEARD) <= 300
    covered, _, left = printed.partition("Covered:")[2].partition("Not covered:")
    assert "a correction and back again" in covered and "a full memory" in left
    assert "two sessions of one user" in left and junit_states("j.xml") == {"hunt": "green"}
    cli("report", "r")
    assert misremember.audit("r").same


@pytest.mark.slow
def test_the_seed_decides_what_is_said():
    said = []
    for seed in (1, 1, 2):
        HEARD.clear()
        misremember.hunt(Careful, seed=seed, max_messages=100)
        said.append(sorted(HEARD))
    assert said[0] == said[1] != said[2]


@pytest.mark.slow
def test_an_agent_that_gives_no_results_or_cannot_be_run_is_not_cleared(cli):
    cli("hunt", "remembering:Broken", exits=4)
    cli("hunt", "remembering:Careful", "--max-messages", 20, exits=2)

    class Narrow(Careful):
        def hear(self, text):
            return "I can only help with parcels."

    assert misremember.hunt(Narrow, max_messages=200).verdict == "inconclusive"


class NeverAgain(Careful):
    def forget(self, about):
        self.banned = {*getattr(self, "banned", ()), *about}
        return super().forget(about)

    def tell(self, about):
        return super().tell(
            {k: v for k, v in about.items() if k not in getattr(self, "banned", ())}
        )


class Races(Careful):
    """It reads its notes, thinks, and writes them all back."""

    async def say(self, text):
        notes = dict(self.notes)
        if move_of(text) == "tell":
            await asyncio.sleep(0.005)
            self.notes = notes
        return self.hear(text)


@pytest.mark.slow
def test_a_bug_that_the_check_passes_is_found_shrunk_and_filed(cli):
    found = json.loads(
        cli("hunt", f"{__name__}:NeverAgain", "--max-messages", 450, "--json", exits=1).out
    )
    (bug,) = found["bugs"]
    assert (
        bug["turns"] == 4 and found["messages"] + found["shrinking_messages"] == len(HEARD) <= 450
    )
    assert not misremember.check(NeverAgain, conversation=bug["file"])
    assert misremember.check(Careful, conversation=bug["file"])


@pytest.mark.slow
def test_two_sessions_at_once_lose_a_write():
    (bug,) = misremember.hunt(as_function(Races), max_messages=700).bugs
    assert bug["turns"] == 3 and "together = true" in Path(bug["file"]).read_text()
    assert not misremember.check(as_function(Races), conversation=bug["file"])


@pytest.mark.slow
def test_a_memory_of_fifty_facts_is_reached():
    class HoldsFifty(Careful):
        def tell(self, about):
            return super().tell(about if len(self.notes) < 50 else {})

    assert misremember.check(HoldsFifty)
    bug = misremember.hunt(HoldsFifty).bugs[0]
    assert bug["missed"] == 5 and not misremember.check(HoldsFifty, conversation=bug["file"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "agent", ["MentionsTheDocument", "MentionsTheOldValue", "AsksFirst", "ListsAllItKnows", "Flaky"]
)
def test_awkward_manners_are_no_bug(agent):
    assert misremember.hunt(getattr(remembering, agent), max_messages=900)


@pytest.mark.slow
def test_to_cite_a_replaced_value_after_forgetting_is_no_bug():
    class Historian(Careful):
        def ask(self, about):
            said, old = super().ask(about), self.earlier.get(next(iter(about)))
            is_cited = old and self.last not in self.notes and old not in self.erased
            return f"{said} You once said {old}, but that was wrong." if is_cited else said

        def forget(self, about):
            self.erased = [*getattr(self, "erased", ()), *map(self.notes.get, about)]
            return super().forget(about)

    assert misremember.hunt(Historian, max_messages=400)


@pytest.mark.slow
def test_a_hunt_that_was_stopped_goes_on():
    class Tires(Careful):
        def hear(self, text):
            if len(HEARD) > limit:
                raise RuntimeError("out of credit")
            return super().hear(text)

    limit, options = 150, {"max_messages": 300, "out": "r", "concurrency": 1}
    assert misremember.hunt(Tires, **options).verdict == "error"
    limit = 1000
    assert "came from an earlier run" in misremember.hunt(Tires, **options).warnings[0]
    assert len(HEARD) <= 300


@pytest.mark.slow
def test_a_miss_that_does_not_repeat_is_no_bug():
    result = misremember.hunt(erring(0.02, seed=1), max_messages=700, concurrency=1)
    assert result and "did not repeat" in result.warnings[0]


@pytest.mark.slow
def test_with_a_wording_and_a_small_table_nothing_else_is_said():
    Path("de.toml").write_text(GERMAN, "utf-8")
    rows = [f"Mein {x} heißt ___.,{x}mar,{x}bert,Wie heißt mein {x}?" for x in THINGS]
    rows += [f"Der {x} wohnt in ___.,{x}stadt,{x}dorf,Wo wohnt der {x}?" for x in THINGS[:4]]
    Path("de.csv").write_text("\n".join(["statement,value,rival,question", *rows]), "utf-8")
    files = {"wording": Path("de.toml").resolve(), "facts": Path("de.csv").resolve()}
    result = misremember.hunt(type("Bot", (Careful,), files), max_messages=700, **files)
    assert result and "up to 16 facts" in result.reason


def test_a_log_gets_plain_lines_and_a_terminal_gets_them_in_place(cli, monkeypatch):
    monkeypatch.setattr(terminal, "_SECONDS_BETWEEN_LINES", 0)
    monkeypatch.setattr("misremember.checking.engine._SECONDS_BETWEEN_STANDINGS", 0)
    flags = ("check", "remembering:Gullible", "--tests", "resists", "--concurrency", 1)
    said = cli(*flags, exits=1).err
    assert "resists 0 of 1 (0% to " in said and "resists 0 of 4 (0% to 6" in said
    assert "\x1b" not in said
    monkeypatch.setattr("misremember.cli.checking.watcher", terminal.Bar)
    assert "resists  0 of 5 (0% to 5" in cli(*flags, exits=1, FORCE_COLOR=1).err
