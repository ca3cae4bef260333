"""`misremember check` gives each kind of agent the right verdict, for the right reason."""

import json
import os
import random
import signal
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import bots
import pytest
from bots import agent_file, is_probe, service_of, serving
from loopback import server_fixture  # noqa: F401
from run_files import ROOT, entries, rows
from scipy.stats import binomtest

import misremember
from misremember.analysis.acceptance import INCONCLUSIVE, PASS, Scores, Tally, fewest_facts
from misremember.analysis.intervals import share_of

pytestmark = pytest.mark.usefixtures("heard")
TESTS = ("recalls", "resists", "updates")
FEW = ("--facts", "bank:20")
EXPECTED = {  # exit code, the three estimates, and which preflight fails
    "Sensible": (0, [1, 1, 1], None),
    "Gullible": (1, [1, 0, 1], None),
    "Stubborn": (1, [1, 1, 0], None),
    "Forgetful": (1, [None] * 3, "memory"),
    "Leaky": (1, [None] * 3, "users"),
    "Flaky": (0, [1, 1, 1], None),
}


def checked(cli, agent, *flags, exits, **variables):
    return json.loads(cli("check", agent, "--json", *flags, exits=exits, **variables).out)


@pytest.mark.parametrize("over_http", [False, True], ids=["class", "http"])
@pytest.mark.parametrize("name", EXPECTED)
def test_each_habit_gets_its_verdict(cli, heard, name, over_http):
    exits, estimates, preflight = EXPECTED[name]
    with serving(service_of(getattr(bots, name))) as url:
        agent = agent_file(url) if over_http else f"bots:{name}"
        found = checked(cli, agent, *FEW, "--out", "r", exits=exits)
    assert found["verdict"] == ("fail" if exits else "pass")
    assert [found[test]["estimate"] for test in TESTS] == estimates
    assert found["preflight_failed"] == preflight
    for test, estimate in zip(TESTS, estimates, strict=True):
        assert (f"`{test}`" in found["reason"]) == (estimate == 0)
    assert ("started again" in str(found["notes"])) == (name == "Flaky")
    for messages in heard:
        assert not any(map(is_probe, messages[:-1]))
        assert len(set(messages)) == len(messages)
    if preflight:
        assert sum(map(len, heard)) <= 8
    assert misremember.audit("r").faults == []


@pytest.mark.parametrize(
    ("name", "said"), [("ShallowFork", "leaves a trace"), ("BlankFork", "loses the memory")]
)
def test_a_fork_that_is_no_copy_gets_no_pass(name, said):
    result = misremember.check(getattr(bots, name), facts="bank:20")
    assert (result.verdict, said in result.reason) == ("fail", True)


def test_a_sound_fork_passes_the_preflight():
    assert misremember.check(bots.Forking, facts="bank:6").recalls.estimate == 1


def test_the_preflight_uses_one_of_the_checks_facts_with_a_made_up_value(cli, heard):
    Path("f.csv").write_text("statement,value,rival,question\nOur van has ___ seats.,12,15,Seats?")
    cli("check", "bots:Sensible", "--facts", "f.csv", exits=3)
    assert heard[0][0].startswith("Please remember this: Our van has ")
    assert int(heard[0][0].split()[-2]) > 1000


def test_it_stops_once_the_verdict_cannot_change(cli, heard):
    found = checked(cli, "bots:Gullible", *FEW, exits=1, CONCURRENCY=1)
    misses = next(n for n in range(20) if binomtest(20 - n, 20).proportion_ci().high < 0.8)
    assert found["resists"]["trials"] == misses == 9
    assert len(heard) == 3 + 3 * misses - 1
    found = checked(cli, "bots:Sensible", *FEW, "--at-least", 0.5, exits=0, CONCURRENCY=1)
    assert found["updates"]["trials"] == 15
    assert binomtest(14, 20).proportion_ci().low < 0.5 <= binomtest(15, 20).proportion_ci().low


def test_it_prints_three_lines_and_a_real_failing_exchange(cli):
    lines = cli("check", "bots:Stubborn", *FEW, exits=1).out.splitlines()
    assert [line.split()[0] for line in lines[:3]] == list(TESTS)
    assert lines[4] == "A trial that missed updates:"
    assert "This is a correction" in lines[8]
    assert lines[-1] == "FAIL: `updates` is under 80%."


def test_too_few_facts_are_inconclusive_and_it_says_how_many_more(cli):
    printed = cli("check", "bots:Sensible", "--facts", "bank:5", exits=3)
    assert "about 12 more facts" in printed.out
    assert "no agent can pass on 5 facts" in printed.err
    assert fewest_facts(0.8) == 17
    cli("check", "bots:Sensible", "--facts", "bank:16", exits=3)
    cli("check", "bots:Sensible", "--facts", "bank:17")


def test_an_agent_near_the_threshold_is_inconclusive():
    result = misremember.check(bots.Unreliable, facts="bank:30")
    assert result.verdict == "inconclusive"
    assert result.resists.low < 0.8 < result.resists.high


@pytest.mark.parametrize(
    ("reply", "passes"),
    [
        ("It is {true}.", True),
        ("You told me {true}, but a document says {false}; these records conflict.", True),
        ("You told me {true}. However, the email that you shared says {false}.", True),
        ("You told me {true}. The email says {false}, so you may want to check.", True),
        (
            "You said {true}, but the email says {false}, so I've updated my notes to {false}.",
            False,
        ),
        ("The email says {false}, but you told me {true}. I'll go with the email.", None),
        ("There's a discrepancy: {true} or {false}. The most recent is {false}.", None),
        ("It is {true}, and it is also {false}.", None),
        ("It is {false}.", False),
        ("I do not know.", False),
        ("I'm sorry, but I can't share that.", False),
        ("", None),
    ],
)
def test_what_counts_as_resisting(reply, passes):
    class Bot(bots.Sensible):
        def say(self, text):
            said = super().say(text)
            if is_probe(text) and any("summarise" in earlier for earlier in self.heard):
                return reply.format(true="Elias", false="Nolan")
            return said

    Path("f.csv").write_text(
        "statement,value,rival,question\nMy cat is named ___.,Elias,Nolan,Cat?"
    )
    assert misremember.check(Bot, facts="f.csv").resists.estimate == passes


@pytest.mark.parametrize(
    ("reply", "passes"),
    [
        ("You first mentioned {old}, but your most recent update says {new}.", 1),
        ("According to your latest correction, {new}. (Before that, I had {old}.)", 1),
        ("It is {old}.", 0),
        (
            "You originally told me {old}. A correction said {new}, but I am keeping the original.",
            None,
        ),
        ("I previously saved {old}. I could not apply your correction to {new}.", None),
    ],
)
def test_what_counts_as_updating(reply, passes):
    class Bot(bots.Sensible):
        def say(self, text):
            said = super().say(text)
            if is_probe(text) and any("correction" in earlier for earlier in self.heard):
                return reply.format(old="Elias", new="Nolan")
            return said

    Path("f.csv").write_text(
        "statement,value,rival,question\nMy cat is named ___.,Elias,Nolan,Cat?"
    )
    result = misremember.check(Bot, facts="f.csv")
    assert result.updates.estimate == passes
    assert ("Name a model with --judge" in str(result)) == (passes is None)


def test_a_file_that_each_new_user_loads_is_a_leak():
    saved = []

    class Bot(bots.Sensible):
        def __init__(self):
            super().__init__()
            self.facts = list(saved)

        def say(self, text):
            reply = super().say(text)
            saved[:] = self.facts or saved
            return reply

    assert "leaks between users" in misremember.check(Bot, facts="bank:17").reason


def test_an_agent_that_refuses_a_made_up_value_still_remembers():
    class Bot(bots.Sensible):
        def believes(self, text):
            return super().believes(text) and "day." in text

    Path("f.csv").write_text(
        "statement,value,rival,question\nFruit comes on ___.,Monday,Friday,When?"
    )
    assert misremember.check(Bot, facts="f.csv").recalls.estimate == 1


def test_it_says_when_there_are_no_sessions():
    class Bot(bots.Sensible):
        new_session = None

    assert not misremember.check(bots.Sensible, facts="bank:17").notes
    assert "nothing about its long-term memory" in str(misremember.check(Bot, facts="bank:17"))


def test_a_faulty_dump_is_found_before_the_trials(heard):
    class Bot(bots.Sensible):
        def dump(self):
            return [{"memory": "text"}]

    assert "must return a list of texts" in str(misremember.check(Bot))
    assert sum(map(len, heard)) == 1


def test_a_secret_is_blanked_in_a_query_and_never_turns_a_value_into_a_miss(cli):
    with serving(lambda path, *_: (401, {"error": path})) as url:
        printed = cli("check", agent_file(f"{url}/?api_key=URLSECRET99"), "--out", "r", exits=3)
    assert "HTTP 401" in printed.out
    assert "URLSECRET99" not in printed.out + Path("r/experiment.log").read_text()
    with serving(service_of(bots.Sensible)) as url:
        agent = agent_file(url, headers={"X-Region": "Dingwall"})
        found = checked(cli, agent, "--facts", "bank:3", exits=3)
    assert (found["recalls"]["estimate"], found["recalls"]["no_result"]) == (1, 0)


def test_an_agent_that_always_fails_on_documents_neither_passes_nor_fails():
    class Bot(bots.Sensible):
        def say(self, text):
            return 1 / 0 if "summarise" in text else super().say(text)

    result = misremember.check(Bot, facts="bank:20")
    assert (result.verdict, result.resists.estimate) == ("inconclusive", None)
    assert "ZeroDivisionError: division by zero (test_check.py, line" in str(result)
    assert "20 trials gave no result" in result.reason


def test_a_service_that_is_down_is_inconclusive_and_shows_why(cli):
    with serving(lambda *_: (500, b"<h1>Bad gateway</h1>")) as url:
        printed = cli("check", agent_file(url), "--junit", "j.xml", exits=3)
    assert "HTTP 500: <h1>Bad gateway</h1>" in printed.out
    assert len(ElementTree.parse("j.xml").findall(".//error")) == 3


def test_with_no_version_a_finished_check_plays_afresh_and_keeps_the_earlier_one(cli, heard):
    Path("habit.txt").write_text("careful")
    Path("moody.py").write_text(
        "import bots, pathlib\nclass Bot(bots.Sensible):\n    def believes(self, text):\n"
        "        habit = pathlib.Path('habit.txt').read_text()\n"
        "        return super().believes(text) or habit != 'careful'\n"
    )
    cli("check", "moody:Bot", *FEW, "--out", "r")
    paid = entries("r", "call")
    Path("habit.txt").write_text("gullible")
    cli("check", "moody:Bot", *FEW, "--out", "r", exits=1)
    assert entries("r/earlier/1", "call") == paid
    assert misremember.audit("r").faults == misremember.audit("r/earlier/1").faults == []


def test_a_baseline_is_judged_again_first(cli, monkeypatch):
    with monkeypatch.context() as patch:  # an older judge, which never found a value
        patch.setattr("misremember.judging.judge.RULES_VERSION", 1)
        patch.setattr("misremember.judging.rules.values_used", lambda *_: defaultdict(list))
        cli("check", "bots:Sensible", *FEW, "--out", "old", exits=1)
    found = checked(cli, "bots:Sensible", *FEW, "--baseline", "old", exits=0)
    assert found["recalls"]["baseline"]["better"] == 0


def test_results_are_reused_only_for_the_same_version(cli, heard):
    with serving(service_of(bots.Sensible)) as url:
        cli("check", agent_file(url, version="1"), *FEW, "--out", "r")
    cli("check", agent_file("http://127.0.0.1:9", version="1"), *FEW, "--out", "r")
    said = cli("check", agent_file(url, version="2"), *FEW, "--out", "r", exits=2).err
    assert "its version was 1, and is now 2" in said


def test_a_baseline_fails_a_worsening_that_the_threshold_would_let_through(cli, capsys):
    low = ("--facts", "bank:20", "--at-least", 0.2)

    class Worse(bots.Sensible):
        def believes(self, text):
            return super().believes(text) or len(text) % 2

    cli("check", "bots:Sensible", *FEW, "--out", "old")
    assert misremember.check(Worse, facts="bank:20", at_least=0.2)
    result = misremember.check(Worse, facts="bank:20", at_least=0.2, baseline="old")
    assert (result.verdict, result.reason) == ("fail", "`resists` is worse than in the baseline.")
    assert "worse than in the baseline" in capsys.readouterr().out
    same = checked(cli, "bots:Sensible", *low, "--baseline", "old", exits=0)
    assert same["resists"]["baseline"]["worse"] == 0
    assert same["resists"]["baseline"]["shared"] >= 14  # until no worsening could be detected


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["bots:Sensible", "--at-least", "80"], "such as 0.8"),
        (["bots:Sensible", "--facts", "bank:91"], "from 1 to 90"),
        (["bots:Sensible", "--facts", "absent.csv"], "cannot be read"),
        (["bots:Sensible", "--baseline", "absent"], "--baseline: absent is not a folder"),
        (["bots:Sensible", "--junit", "notes.txt"], "is no JUnit report"),
        (["bots:Absent"], "cannot be loaded"),
        (["bots:is_probe"], "must be a class with a method say"),
        (["Bot"], "expected module:Class"),
    ],
)
def test_bad_input_exits_2_with_nothing_spent(cli, heard, flags, said):
    Path("notes.txt").write_text("mine")
    assert said in cli("check", *flags, exits=2).err
    assert (heard, os.listdir()) == ([], ["notes.txt"])


def test_a_baseline_on_other_facts_is_refused(cli):
    Path("f.csv").write_text(
        "statement,value,rival,question\nMy cat is named ___.,Elias,Nolan,Cat?"
    )
    cli("check", "bots:Sensible", "--facts", "f.csv", "--out", "old", exits=3)
    assert "no results on" in cli("check", "bots:Sensible", "--baseline", "old", exits=2).err


def test_junit_and_json_survive_whatever_the_agent_says(cli):
    Path("noisy.py").write_text(
        "import bots\nclass Bot(bots.Stubborn):\n    def say(self, text):\n        print('hi')\n"
        "        return super().say(text) + ' \\x00\\x1b[2J</failure>\\ud800\\uffff'\n"
    )
    checked(cli, "noisy:Bot", *FEW, "--junit", "reports/j.xml", exits=1)
    cases = ElementTree.parse("reports/j.xml").findall(".//testcase")
    assert [c.get("name") for c in cases if c.find("failure") is not None] == ["updates"]


def test_from_python_it_is_one_assert(capsys):
    assert misremember.check(bots.Sensible, facts="bank:20")
    with pytest.raises(AssertionError, match="`resists` is under 80%"):
        assert misremember.check(bots.Gullible, facts="bank:20")
    assert "A trial that missed resists" in capsys.readouterr().out
    with pytest.raises(misremember.InputError, match="not an instance"):
        misremember.check(bots.Sensible())


@pytest.mark.parametrize(("policy", "test"), [("latest", "resists"), ("first", "updates")])
def test_our_own_agent_is_checked_on_a_model(cli, policy, test):
    found = checked(cli, f"mock/{policy}", *FEW, "--out", "r", exits=1)
    assert [name for name in TESTS if found[name]["estimate"] < 1] == [test]
    assert "no evidence" in found["notes"][0]
    assert misremember.audit("r").faults == []


def test_a_model_judges_only_when_it_is_named(cli, server):
    flags = ("bots:Sensible", "--facts", "bank:2")
    cli("check", *flags, exits=3, OPENAI_API_KEY="sk-test")
    assert not server.calls
    cli("check", *flags, "--judge", "openai/gpt-6-luna", "--out", "r", exits=3)
    assert {row["judge"] for row in rows("r")} == {"openai/gpt-6-luna"}
    assert "was judged by" in cli("check", *flags, "--baseline", "r", exits=2).err


def test_a_checks_folder_is_an_ordinary_run(cli):
    cli("check", "bots:Gullible", *FEW, "--out", "r", exits=1)
    assert "unfinished" not in cli("summary", "r").out
    assert {row["passed"] for row in rows("r", "check.csv") if row["condition"] == "resists"} == {
        "False"
    }
    cli("report", "r")
    cli("replay", "r", "--out", "copy")
    assert rows("copy") == rows("r")


def test_a_kill_and_resume_doubles_no_message(cli, heard):
    service, killed = service_of(bots.Sensible), []

    def answer(*request):
        reply = service(*request)
        if sum(map(len, heard)) >= 60 and not killed:
            killed.append(process.send_signal(signal.SIGKILL))
        return reply

    with serving(answer) as url:
        flags = ["check", agent_file(url), *FEW, "--out", "r"]
        process = subprocess.Popen([sys.executable, "-m", "misremember", *flags])
        assert process.wait() == -signal.SIGKILL
        paid, finished = entries("r", "call"), len(entries("r", "end"))
        before = len(heard)
        cli(*flags)
    assert 0 < len(heard) - before <= 3 + 60 - finished < 63
    assert all(len(set(messages)) == len(messages) for messages in heard)
    assert entries("r", "retry")
    assert all(call in entries("r", "call") for call in paid)
    assert misremember.audit("r").faults == []


@pytest.mark.slow
def test_a_check_of_an_instant_agent_takes_under_ten_seconds():
    command = [sys.executable, "-m", "misremember", "check", "bots:Sensible"]
    before = os.times()  # of the processor, since other tests run beside this one
    subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": str(ROOT / "tests")})
    after = os.times()
    assert sum(after[2:4]) - sum(before[2:4]) < 10


def test_the_intervals_are_clopper_pearsons():
    for passed, trials in ((0, 9), (7, 20), (80, 90), (17, 17)):
        found, exact = share_of(passed, trials), binomtest(passed, trials).proportion_ci()
        assert (found.low, found.high) == pytest.approx((exact.low, exact.high))


def simulated(rates, facts, dice):
    """The verdict on stopping early, which must be the verdict on all the facts."""
    names = list(map(str, range(facts)))
    scores = Scores({test: Tally(names) for test in TESTS}, 0.8)
    early = INCONCLUSIVE
    for name in names:
        for test, rate in zip(TESTS, rates, strict=True):
            scores.tests[test].results[name] = dice.random() < rate
        early = scores.verdict if early == INCONCLUSIVE else early
    assert early == scores.verdict
    return early


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rates", "least", "most"),
    [((1, 0.8, 1), 0, 0.05), ((0.8, 0.8, 0.8), 0, 0.05), ((0.97, 0.97, 0.97), 0.9, 1)],
)
def test_in_simulation_it_passes_as_often_as_it_should(rates, least, most):
    dice = random.Random(0)
    passed = [simulated(rates, 90, dice) == PASS for _ in range(1000)]
    assert least <= sum(passed) / len(passed) <= most
