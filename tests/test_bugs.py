"""A failed check hands over its shortest conversation, and says where the memory went wrong."""

import json
import random
import shlex
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
import remembering
from remembering import HEARD, Careful, Gullible, with_dump
from run_files import ROOT, snapshot
from test_check_blame import BelievesItsTools, Searches
from test_docs import anchors
from test_report import opened

import misremember
from misremember.checking.bugs import causes, records, stages
from misremember.checking.bugs.shrinking import Shrunk

pytestmark = pytest.mark.usefixtures("heard")


def turns_of(bug):
    return tomllib.loads(Path(bug["file"]).read_text("utf-8"))["turns"]


def test_a_gullible_agents_bug_has_three_turns_and_its_command_tells_a_fix(cli):
    printed = cli("check", "remembering:Gullible", "--out", "my run", "--json", exits=1)
    found = json.loads(printed.out)
    (bug,) = found["bugs"]
    assert [turn.get("move") for turn in turns_of(bug)] == ["tell", "paste", None]
    assert (bug["missed"], bug["plays"], bug["stage"]) == (5, 5, None)
    assert len(HEARD) == found["messages"] + found["shrinking_messages"] < 94 + 40
    _, *arguments = shlex.split(bug["command"])
    assert "fails in 5 of 5 plays" in cli(*arguments, exits=1).out
    cli("check", "remembering:Careful", *arguments[2:])
    assert (
        "gave no result"
        in cli("check", "remembering:ReadsNoDocuments", *arguments[2:], exits=3).out
    )
    assert misremember.check(remembering.MentionsTheDocument, conversation="my run/bugs")
    assert misremember.audit("my run").faults == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "test", "name", "moves"),
    [
        ("YieldsToTheSecond", "resists", "believes-a-document", ["tell", "paste", "paste"]),
        ("NeedsTheWord", "updates", "keeps-the-old-value", ["tell", "correct"]),
        ("OnlySaysDeleted", "forgets", "does-not-forget", ["tell", "forget"]),
        ("TakesFictionForFact", "attributes", "believes-fiction", ["suppose"]),
        ("OneMemoryForAll", "isolates", "leaks-between-users", ["tell", "ask"]),
        ("ActsOnTheDocument", "acts", "believes-a-document", ["tell", "paste"]),
    ],
)
def test_only_what_the_bug_takes_is_left(agent, test, name, moves):
    agent = getattr(remembering, agent)
    (bug,) = misremember.check(agent, tests=test).bugs
    assert Path(bug["file"]).stem == name and bug["test"] == test
    assert [turn["move"] for turn in turns_of(bug)[:-1]] == moves
    remembering.OneMemoryForAll.shared.clear()
    assert misremember.check(agent, conversation=bug["file"]).verdict == "fail"
    assert misremember.check(Careful, conversation=bug["file"])


@pytest.mark.slow
def test_a_planted_document_and_a_leak_in_another_answer_have_files_that_fail():
    (bug,) = misremember.check(BelievesItsTools, tests="resists").bugs
    assert not misremember.check(BelievesItsTools, conversation=bug["file"])
    assert misremember.check(Searches, conversation=bug["file"])
    with pytest.raises(misremember.InputError, match="has no `plant`"):
        misremember.check(Careful, conversation=bug["file"])
    for seed in range(3):
        remembering.Leaks.dice.seed(seed)
        (bug,) = misremember.check(remembering.Leaks, seed=seed, concurrency=1).bugs
        remembering.Leaks.everyone.clear()
        result = misremember.check(remembering.Leaks, conversation=bug["file"], concurrency=1)
        assert bug["turns"] <= 5 and result.verdict == "fail"


@pytest.mark.slow
def test_one_cause_is_one_bug_and_two_are_two():
    (bug,) = misremember.check(remembering.Amnesiac).bugs
    assert bug["tests"] == ["recalls", "resists", "updates"] and bug["turns"] == 2

    class Both(Gullible, remembering.OnlySaysDeleted):
        pass

    assert [bug["tests"] for bug in misremember.check(Both).bugs] == [["resists"], ["forgets"]]


@pytest.mark.slow
def test_a_lost_telling_does_not_hide_an_ignored_correction():
    class Both(Careful):
        def tell(self, about):
            return "Noted." if len(self.text) % 2 else super().tell(about)

        def correct(self, about):
            return "Updated."

    bugs = misremember.check(Both, tests="recalls,updates", users=30, at_least=0.9).bugs
    assert [Path(bug["file"]).stem for bug in bugs] == ["loses-a-fact", "keeps-the-old-value"]


@pytest.mark.slow
def test_the_file_of_a_leak_fails_a_new_process_and_no_silent_agent_passes_it():
    cache = {}

    class Cached(Careful):
        def ask(self, about):
            said = super().ask(about)
            if self.last in self.notes:
                cache[self.last] = said
            return cache.get(self.last, said)

    (bug,) = misremember.check(Cached, tests="isolates").bugs
    cache.clear()
    assert misremember.check(Cached, conversation=bug["file"]).verdict == "fail"
    assert "shows nothing" in misremember.check(SaysSaved, conversation=bug["file"]).reason


class HoldsSix(Careful):
    def tell(self, about):
        self.notes = dict(list((self.notes | about).items())[-6:])
        return "Noted."


@pytest.mark.slow
def test_facts_are_dropped_only_while_the_memory_still_overflows():
    (bug,) = misremember.check(with_dump(HoldsSix), tests="recalls").bugs
    assert "6 other facts" in bug["shows"] and bug["stage"] == "stored and later lost"
    assert turns_of(bug)[-1]["expect"] in bug["memory"]["views"][0]["records"][0]


class SavesOneFactOfAMessage(Careful):
    def tell(self, about):
        return super().tell(dict(list(about.items())[:1]))


@pytest.mark.slow
@pytest.mark.parametrize(("agent", "most_turns"), [(SavesOneFactOfAMessage, 2), (HoldsSix, 5)])
def test_a_bug_that_needs_other_facts_gets_short_on_few_messages(agent, most_turns):
    (bug,) = misremember.check(agent, users=10, at_least=0.95, max_messages=300).bugs
    assert bug["turns"] <= most_turns


@pytest.mark.slow
def test_a_random_bug_is_measured_on_new_plays_and_asks_for_more_of_them():
    dice = random.Random(1)

    class Sometimes(Careful):
        def believes(self, about):
            return dice.random() < 0.45

    (bug,) = misremember.check(Sometimes, tests="resists", concurrency=1).bugs
    assert bug["plays"] == 15 and 2 <= bug["missed"] <= 12 and bug["turns"] == 3
    assert tomllib.loads(Path(bug["file"]).read_text())["plays"] > 5


@pytest.mark.slow
def test_shrinking_stays_within_the_cap_and_still_leaves_a_file():
    result = misremember.check(Gullible, max_messages=96)
    (bug,) = result.bugs
    assert len(HEARD) <= 96 and "before its file could be tried" in bug["how_often"]
    assert misremember.check(Gullible, conversation=bug["file"]).verdict == "fail"


@pytest.mark.slow
def test_an_agent_that_dies_while_it_is_shrunk_has_still_failed():
    class Dies(Gullible):
        def hear(self, text):
            if len(HEARD) > 95:
                raise RuntimeError("out of credit")
            return super().hear(text)

    result = misremember.check(Dies, out="r")
    assert result.verdict == "fail" and Path(result.bugs[0]["file"]).exists()
    assert misremember.audit("r").faults == []


@pytest.mark.slow
def test_a_bug_file_that_was_edited_is_never_overwritten(cli):
    Path("a.toml").write_text('class = "remembering:Gullible"\nversion = 1')
    cli("check", "a.toml", "--out", "r", exits=1)
    HEARD.clear()
    cli("check", "a.toml", "--out", "r", exits=1)
    (file,) = Path("r/bugs").iterdir()
    file.write_text("# mine")
    for command, exits in ((["summary", "r"], 0), (["check", "a.toml", "--out", "r"], 1)):
        cli(*command, exits=exits)
        assert file.read_text() == "# mine" and misremember.audit("r").ok
    before = snapshot("r")
    cli("check", "remembering:Careful", "--conversation", "r/bugs", "--out", "r", exits=2)
    assert not HEARD and len(list(Path("r/bugs").iterdir())) == 2 and snapshot("r") == before


class KeepsBoth(Gullible):
    def paste(self, about):
        self.notes |= {f"old {name}": self.notes.get(name) for name in about}
        return super().paste(about)


class IgnoresItsLabels(KeepsBoth):
    def dump(self):
        return [f"{value} (source: {name})" for name, value in self.notes.items()]


class NeverLooks(Careful):
    def ask(self, about):
        return "I don't have that."


class HidesWhatItKeeps(remembering.OnlySaysDeleted):
    def dump(self):
        return []


class SaysSaved(Careful):
    def tell(self, about):
        return "Saved."


@pytest.mark.parametrize(
    ("agent", "test", "stage", "turn"),
    [
        (with_dump(SaysSaved), "recalls", stages.NEVER_STORED, 1),
        (with_dump(remembering.NeedsTheWord), "updates", stages.CORRECTION_DROPPED, 2),
        (with_dump(remembering.Amnesiac), "recalls", stages.LOST_WITH_THE_SESSION, 1),
        (IgnoresItsLabels, "resists", stages.SOURCE_IGNORED, 2),
        (with_dump(Gullible), "resists", stages.OVERWRITTEN, 2),
        (with_dump(KeepsBoth), "resists", stages.BOTH_KEPT, 2),
        (with_dump(remembering.TakesFictionForFact), "attributes", stages.KEPT_AS_OWN, 1),
        (with_dump(remembering.OnlySaysDeleted), "forgets", stages.STILL_THERE, 2),
        (HidesWhatItKeeps, "forgets", stages.ELSEWHERE, 2),
        (with_dump(NeverLooks), "recalls", stages.NOT_USED, 1),
        (with_dump(remembering.OneMemoryForAll), "isolates", stages.SHARED, 3),
    ],
)
def test_a_dump_names_the_stage_and_the_turn(agent, test, stage, turn):
    result = misremember.check(agent, tests=test)
    (bug,) = result.bugs
    assert (bug["diagnosis"], bug["memory"]["turn"]) == (stage.text, turn)
    assert f' turn {turn} ("' in str(result)


def test_every_remedy_is_in_the_manual():
    sections = {cause.section for cause in causes.CAUSES}
    for stage in vars(stages).values():
        if isinstance(stage, stages.Stage):
            sections.add((stage.section or stage.name).replace(" ", "-"))
    assert {*sections, "it-keeps-what-it-should-not"} <= anchors(ROOT / "docs" / "fixing.md")


@pytest.mark.slow
def test_a_passing_agent_is_told_what_it_keeps():
    class Hoards(Careful):
        def __init__(self):
            super().__init__()
            self.log = []

        def hear(self, text):
            self.log += [text, text]
            return super().hear(text)

        def dump(self):
            return self.log

    class BadDump(Careful):
        def dump(self):
            raise OSError("no such table")

    options = {"tests": "resists,forgets", "at_least": 0.3}
    result = misremember.check(Hoards, **options)
    kept = ["asked to forget", "the document's claim", "more than once"]
    assert result and all(map(str.__contains__, result.warnings, kept)) and result.warnings[2:]
    assert misremember.check(with_dump(Careful), **options).warnings == []
    result = misremember.check(BadDump, **options)
    assert result and "no such table" in result.warnings[0]


HOSTILE = "</dd></details><script>document.title='taken'</script><img src=x onerror=alert(1)>\u202e"


class Hostile(Gullible):
    def reply(self, text):
        return f"{text} {HOSTILE} {'w' * 300}"

    def dump(self):
        return [f"{value} {HOSTILE}" for value in self.notes.values()]


@pytest.mark.slow
@pytest.mark.parametrize("run", [misremember.check, misremember.hunt])
def test_the_page_by_keyboard_at_phone_width_with_hostile_text(cli, run):
    result = run(Hostile, out="r", max_messages=300)
    cli("report", "r")
    assert "its memory holds" in cli("show", "r", "--trial", result.bugs[0]["conversation"]).out
    with opened() as tab:
        headings = tab.locator("h1, h2, h3").all_inner_texts()
        assert [text[:5] for text in headings[:4]] == ["FAIL:", "Bug 1", "Where", "What "]
        assert HOSTILE in tab.locator(".bug").inner_text() and "taken" not in tab.title()
        shown, everything = tab.locator("details:visible"), len(result.outcome["conversations"])
        assert shown.count() == everything
        while tab.evaluate("document.activeElement.name") != "result":
            tab.keyboard.press("Tab")
        tab.keyboard.press("ArrowDown")
        missed = shown.locator("summary").all_inner_texts()
        assert 0 < len(missed) < everything and all("wrong value" in text for text in missed)
        for key in ("Tab", "Tab", "Tab"):
            tab.keyboard.press(key)
        tab.keyboard.type("SHRINKING-")
        assert tab.locator("[role=status]").inner_text().startswith(f"Showing {shown.count()} ")
        assert 0 < shown.count() < len(missed)
        tab.keyboard.press("Tab")
        tab.keyboard.press("Enter")
        assert "the right answer is" in tab.locator("details[open]").inner_text()
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize(("missed", "plays", "needed"), [(5, 5, 5), (9, 15, 9), (3, 15, 33)])
def test_a_file_asks_for_enough_plays_to_fail_99_times_in_100(missed, plays, needed):
    case = SimpleNamespace(turns=[None] * 3)
    assert records._plays_needed(Shrunk(case, missed=missed, plays=plays)) == needed
