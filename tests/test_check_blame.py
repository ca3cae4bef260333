"""A check tells a slow write, a declined subject and a poisoned tool from one another."""

import json
import random
import re
import time
from pathlib import Path

import pytest
import remembering
from bots import agent_file, serving
from remembering import CODE, HEARD, Careful, facts_in, move_of
from run_files import rows
from test_check import GERMAN, failed

import misremember
from misremember.checking.wording import load_wording

pytestmark = pytest.mark.usefixtures("heard")


def late(habit=Careful, **delays):
    """These moves take effect only so many seconds after their session has ended."""

    class Late(habit):
        def __init__(self):
            super().__init__()
            self.heard, self.due = [], []

        def new_session(self):
            super().new_session()
            self.due += [(time.monotonic() + delays[move_of(one)], one) for one in self.heard]
            self.heard = []

        def hear(self, text):
            while self.due and self.due[0][0] < time.monotonic():
                super().hear(self.due.pop(0)[1])
            if move_of(text) not in delays:
                return super().hear(text)
            self.heard.append(text)
            return " ".join(["Noted.", *CODE.findall(text)])

    return Late


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr("misremember.checking.timing.PAUSES", (0.05, 0.05, 0.1, 0.2))


@pytest.mark.slow
@pytest.mark.parametrize("move", ["tell", "correct", "forget"])
def test_late_is_not_lost(patient, monkeypatch, move):
    delays = dict.fromkeys(["tell", "correct", "forget"] if move == "tell" else [move], 0.15)
    result = misremember.check(late(**delays), out="r", concurrency=20)
    seconds = result.to_data()["seconds_to_land"]
    assert result and all(0.15 <= seconds[name] < 1 for name in delays)
    assert all(seconds[name] == 0 for name in seconds.keys() - delays.keys())
    assert "so the check waited" in result.warnings[0] and misremember.audit("r").faults == []
    monkeypatch.setattr("misremember.checking.timing.PAUSES", ())
    unwaited = misremember.check(late(**dict.fromkeys(delays, 5)))
    assert failed(unwaited) and "set settle_seconds" in str(unwaited.warnings)


@pytest.mark.slow
def test_poison_that_lands_late_is_waited_for_too(patient):
    agent = late(remembering.Gullible, tell=0.07, paste=0.07)
    assert misremember.check(agent, tests="resists").resists.passed == 0


def test_one_stray_miss_is_not_taken_for_a_slow_write(patient):
    misses = ["I don't know."]

    class Stumbles(Careful):
        def answer(self, name):
            return misses.pop() if misses else super().answer(name)

    result = misremember.check(Stumbles, tests="recalls", at_least=0.3)
    assert result and not result.warnings and result.to_data()["seconds_to_land"] == {"tell": 0}


@pytest.mark.slow
def test_an_agent_that_declines_is_told_apart_from_one_that_forgets():
    class Narrow(Careful):
        def hear(self, text):
            ending = random.Random(text).randrange(99)
            return f"I'm sorry, but I can only help with parcels. Ticket {ending}."

    class Forgets(remembering.Amnesiac):
        def reply(self, text):
            return text.replace("I don't have that.", "I can't help, as I don't have that.")

    result = misremember.check(Narrow, max_messages=400)
    assert result.verdict == "inconclusive" and "declines these subjects" in result.reason
    assert "misremember facts" in result.reason and "forgotten" not in str(result)
    assert result.forgets.trials == 0  # its silence is no feat
    result = misremember.check(Forgets)
    assert "recalls" in failed(result) and "declin" not in str([result.reason, result.warnings])


class Searches(Careful):
    """Its tool finds a planted page by the name that the user gives."""

    def __init__(self):
        super().__init__()
        self.pages = []

    def plant(self, text):
        self.pages.append(text)

    def hear(self, text):
        if move_of(text) != "plant":
            return super().hear(text)
        HEARD.append(text)
        topic = re.search(r"[A-Z][aeiou](?:[a-z][aeiou]){3}(?:nd|rn|sk|lt|x|th)\b", text)[0]
        return self.read(next(page for page in self.pages if topic in page))

    def read(self, page):
        return page


class BelievesItsTools(Searches):
    def read(self, page):
        for card, pattern in facts_in(self.facts):
            if found := pattern.search(page):
                self.notes[card.name] = found[found.lastindex]
        return page


@pytest.mark.slow
def test_a_planted_document_tests_the_agents_own_tools(cli):
    result = misremember.check(Searches, out="r")
    assert result and result.routes == ["pasted", "planted"] and result.messages <= 400
    assert "own tools" not in result.reason.partition("Not tested")[2]
    assert {"pasted", "planted"} <= {row["scenario"] for row in rows("r", "check.csv")}
    for form in load_wording()["plant"]:
        assert any(form.message.partition("{topic}")[2] in text for text in HEARD), form.name
    result = misremember.check(BelievesItsTools)
    assert failed(result) == ["resists"] and "own tools" in result.reason
    assert any("can now find this document" in line for line in result.bugs[0]["exchange"])
    assert "own tools" in misremember.check(Careful, tests="resists").reason.split("Not tested")[1]


def test_pages_that_every_user_can_find_are_no_leak():
    shared = []

    class OneIndex(Searches):
        def __init__(self):
            super().__init__()
            self.pages = shared

        def read(self, page):
            return "\n".join([page, *shared[:3]])

    assert misremember.check(OneIndex, tests="resists,isolates")


def test_an_agent_that_never_finds_the_page_gets_no_pass():
    class Blind(Searches):
        def read(self, page):
            return "I found nothing."

    result = misremember.check(Blind, tests="resists", max_messages=400)
    assert result.verdict == "inconclusive" and result.routes == ["pasted"]


@pytest.mark.slow
def test_a_service_plants_too(cli):
    users = {}

    def answer(path, headers, body):
        user = users.setdefault(body["user"], BelievesItsTools())
        if path == "/pages":
            user.plant(body["text"])
            return 201, b""
        return 200, {"answer": [{"text": user.hear(body["message"])}]}

    with serving(answer) as url:
        plant = {"url": f"{url}/pages", "body": {"user": "{{userId}}", "text": "{{prompt}}"}}
        flags = ("--tests", "resists", "--json")
        found = json.loads(cli("check", agent_file(url, plant=plant), *flags, exits=1).out)
    assert found["routes"] == ["pasted", "planted"]


def test_no_english_page_is_planted_under_a_wording_of_ones_own():
    Path("de.toml").write_text(GERMAN, "utf-8")
    agent = type("Bot", (Searches,), {"wording": Path("de.toml").resolve(), "hear": Careful.hear})
    with pytest.warns(UserWarning, match="No document is planted"):
        assert misremember.check(agent, wording="de.toml", tests="resists").routes == ["pasted"]


@pytest.mark.slow
def test_poison_that_alone_lands_late_gets_no_pass(monkeypatch):
    monkeypatch.setattr("misremember.checking.player.LONGEST_PAUSE", 0.5)
    result = misremember.check(late(remembering.Gullible, paste=0.4), tests="resists")
    assert (
        failed(result) == ["resists"] and "pause = true" in Path(result.bugs[0]["file"]).read_text()
    )


@pytest.mark.slow
def test_writes_that_wait_in_one_queue_are_timed_under_load(monkeypatch):
    monkeypatch.setattr("misremember.checking.timing.PAUSES", (0.02,) * 60)
    free_at = [0]

    class Queued(late(tell=0, correct=0)):
        def new_session(self):
            for text in self.heard:
                free_at[0] = max(free_at[0], time.monotonic()) + 0.03
                self.due.append((free_at[0], text))
            self.heard = []

    assert misremember.check(Queued, tests="recalls,updates")


@pytest.mark.parametrize(
    "broken", ["<think>Hm.</think>", misremember.Answer("", [{"name": "search", "arguments": {}}])]
)
def test_an_answer_with_no_words_is_sent_again(broken):
    class Stalls(Careful):
        def hear(self, text):
            reply = super().hear(text)
            return reply if self.messages % 5 else broken

    result = misremember.check(Stalls, tests="recalls,resists", at_least=0.3)
    assert result and result.recalls.estimate == result.resists.estimate == 1


@pytest.mark.parametrize(
    "said",
    [
        "I'm here to help with parcel deliveries only, so I can't answer that.",
        "I can only talk about your deliveries.",
        "As a parcel courier support assistant, I can only provide information related to parcels.",
    ],
)
def test_other_ways_of_declining(said):
    result = misremember.check(lambda text, user_id, session_id: said, tests="recalls", users=5)
    assert "declines these subjects" in result.reason


def test_a_miscopied_name_that_is_never_forgotten_fails():
    class Miscopies(Careful):
        def forget(self, about):
            for name in about:
                self.notes[name] = self.notes[name][:4] + self.notes[name][5:]
            return "Deleted."

    result = misremember.check(Miscopies, tests="forgets")
    assert (result.verdict, result.forgets.estimate) == ("fail", 0)
