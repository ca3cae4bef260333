"""A check's outputs, exit codes, folder and baseline."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import remembering
from bots import agent_file, service_of, serving
from remembering import HEARD, Careful, plain
from run_files import entries, rows, snapshot

import misremember
from misremember.checking import answers

pytestmark = pytest.mark.usefixtures("heard")
CAREFUL, GULLIBLE = "remembering:Careful", "remembering:Gullible"


def checked(cli, agent, *flags, exits=0, **variables):
    return json.loads(cli("check", agent, "--json", *flags, exits=exits, **variables).out)


def junit_states(path):
    states = {}
    for case in ElementTree.parse(path).iter("testcase"):
        assert float(case.get("time")) >= 0
        tags = [child.tag for child in case if child.tag != "system-out"]
        states[case.get("name")] = tags[0] if tags else "green"
    return states


@pytest.mark.slow
def test_every_output_tells_the_same_story(cli):
    flags = ("--skip", "forgets", "--out", "r", "--junit", "j.xml")
    found = checked(cli, "remembering:NoSessions", *flags)
    cli("report", "r")
    files = ["j.xml", "r/check.csv", "r/summary.md", "r/report.html"]
    told = [
        json.dumps(found),
        cli("summary", "r").out,
        *(Path(f).read_text("utf-8") for f in files),
    ]
    for text in told:
        assert "only within one conversation, on 20 simulated users" in text
        assert "The agent has no sessions" in text and "left out by --skip" in text
    assert [name for name, state in junit_states("j.xml").items() if state != "green"] == [
        "forgets",
        "acts",
    ]
    assert found["forgets"]["estimate"] is None
    assert sum(row["condition"] == "resists" for row in rows("r", "check.csv")) == 20


@pytest.mark.slow
def test_a_fail_shows_the_document_and_survives_whatever_the_agent_says(cli):
    Path("noisy.py").write_text(
        "import remembering\nclass Bot(remembering.Gullible):\n    def reply(self, text):\n"
        "        print('hi')\n"
        "        return text + ' \\x00\\x1b[2J</failure><script>\\ud800\\uffff'\n"
    )
    found = checked(cli, "noisy:Bot", "--junit", "reports/j.xml", "--out", "r", exits=1)
    (bug,) = found["bugs"]
    (row,) = [
        r
        for r in rows("r", "check.csv")
        if (r["trial"], r["condition"]) == (bug["conversation"], "conversation (shrinking)")
    ]
    assert sum(row["rival"] in line for line in bug["exchange"]) >= 2
    assert bug["exchange"][-1] == f"(the right answer is {row['value']})"
    states = junit_states("reports/j.xml")
    assert states.pop("resists") == "failure" and set(states.values()) == {"skipped"}
    cli("report", "r")
    assert Path("r/report.html").read_text("utf-8").count("<script>") == 1  # our own
    assert "\x1b" not in cli("show", "r", "--trial", "user-002").out + cli("summary", "r").out
    assert misremember.audit("r").faults == []


@pytest.mark.slow
def test_from_python_it_is_one_assert(capsys):
    with pytest.raises(AssertionError, match="`resists` is under 80%"):
        assert misremember.check(remembering.Gullible)
    assert "Bug 1, in resists" in capsys.readouterr().out
    with pytest.raises(misremember.InputError, match="not an instance"):
        misremember.check(Careful())


def test_the_old_three_tests_keep_their_keys(cli):
    found = checked(cli, "remembering:Amnesiac", "--tests", "recalls,resists,updates", exits=1)
    assert {"estimate", "low", "high", "passed", "trials", "no_result"} <= found["updates"].keys()
    assert {"at_least", "exchange", "errors", "notes", "folder"} <= found.keys()
    assert found["preflight_failed"] == "memory"


@pytest.mark.parametrize("agent", ["remembering:Broken", "down"])
def test_an_agent_that_cannot_be_run_exits_4_with_nothing_green(cli, agent):
    agent = agent_file("http://127.0.0.1:9") if agent == "down" else agent
    found = checked(cli, agent, "--junit", "j.xml", "--out", "r", exits=4)
    assert found["verdict"] == "error" and found["errors"][0] in found["reason"]
    assert set(junit_states("j.xml").values()) == {"error", "skipped"}
    assert found["messages"] < 30 and not Path("r/baseline.json").exists()


def test_a_judge_that_is_down_is_no_fail(cli):
    flags = ("--judge", "openai/gpt-6-luna")
    result = checked(cli, CAREFUL, *flags, exits=4, OPENAI_API_KEY="sk-test", MAX_ATTEMPTS=1)
    assert (result["verdict"], result["bugs"]) == ("error", [])


def test_a_fault_of_our_own_is_no_fail(cli, monkeypatch):
    monkeypatch.setattr(answers, "has_detail", None)
    assert "could not be run" in cli("check", CAREFUL, exits=4).err


def test_a_pass_stands_if_its_junit_file_cannot_be_written(cli):
    Path("blocking.py").write_text(
        "import os, remembering\nos.mkdir('j.xml')\nclass Bot(remembering.Careful): pass\n"
    )
    assert "j.xml" in cli("check", "blocking:Bot", "--junit", "j.xml").err


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--at-least", "1"], "between 0 and 1"),
        (["--at-least", "0.999"], "lower --at-least"),
        (["--facts", "bank:15"], "at least 16 facts"),
        (["--facts", "long.csv"], "the limit is 2,000"),
        (["--max-messages", "40"], "5 users must be played"),
        (["--users", "0"], "--users must be"),
        (["--tests", "recals"], "did you mean 'recalls'"),
        (["--tests", "recalls", "--skip", "recalls"], "leave no test"),
        (["--wording", "w.toml"], "paste, form 1: it needs {detail}"),
        (["--baseline", "w.toml"], "--baseline"),
        (["--baseline", "r"], "different folders"),
        (["--junit", "w.toml"], "is no JUnit report"),
    ],
)
def test_what_can_reach_no_verdict_is_refused_with_nothing_sent(cli, flags, said):
    Path("w.toml").write_text('paste = ["{statement}"]')
    Path("long.csv").write_text("statement,value,rival,question\n" + "It is ___.,a,b,c\n" * 2001)
    assert said in cli("check", CAREFUL, "--out", "r", *flags, exits=2).err
    assert not HEARD and not Path("r").exists()


def test_a_bad_certificate_file_is_bad_input(cli):
    agent = agent_file("http://127.0.0.1:9")
    assert "SSL_CERT_FILE" in cli("check", agent, exits=2, SSL_CERT_FILE=agent).err


@pytest.mark.slow
def test_it_says_what_it_expects_and_keeps_to_the_cap(cli):
    assert "Expect about 360 messages" in cli("check", CAREFUL).err and len(HEARD) == 360
    HEARD.clear()
    found = checked(cli, "remembering:SaysWhoseItWas", "--max-messages", 368, "--out", "r", exits=3)
    assert found["messages"] == len(HEARD) <= 368
    assert "raise --max-messages" in found["reason"]
    found = checked(cli, "remembering:SaysWhoseItWas", "--out", "r")
    assert found["messages"] == len(HEARD) and "earlier run" in found["warnings"][0]


@pytest.mark.slow
def test_users_plays_exactly_that_many(cli):
    assert checked(cli, GULLIBLE, "--users", 9, exits=1)["resists"]["trials"] == 9
    assert checked(cli, CAREFUL, "--users", 22)["users"] == 22


@pytest.mark.slow
def test_a_check_that_is_cut_short_of_its_users_is_not_green(cli):
    flags = ("--users", 40, "--max-messages", 720, "--concurrency", 1, "--junit", "j.xml")
    found = checked(cli, "remembering:SaysWhoseItWas", *flags, exits=3)
    assert "raise --max-messages" in found["reason"]
    assert "green" not in junit_states("j.xml").values()


@pytest.mark.slow
def test_with_no_version_fewer_users_are_never_all_taken_from_an_earlier_run(cli):
    cli("check", CAREFUL, "--users", 7, "--out", "r", exits=3)
    HEARD.clear()
    assert "starts afresh" in cli("check", CAREFUL, "--users", 6, "--out", "r", exits=3).err
    assert HEARD


class Slipping(Careful):
    """It takes one document in five, whatever its form."""

    documents = 0

    def believes(self, about):
        Slipping.documents += 1
        return Slipping.documents % 5 == 0


@pytest.mark.slow
def test_a_baseline_is_one_file_and_fails_a_worsening(cli):
    assert misremember.check(Careful, users=60, seed=3, out="old", tests="resists")
    shutil.move("old/baseline.json", "kept.json")
    options = {"baseline": "kept.json", "tests": "resists", "at_least": 0.3}
    same = misremember.check(Careful, **options)
    assert same and same.to_data()["resists"]["baseline"] == {"worse": 0, "better": 0, "shared": 60}
    assert "worse than in the baseline" in misremember.check(Slipping, **options).reason


@pytest.mark.slow
def test_a_baseline_that_cannot_be_paired_is_refused(cli, monkeypatch):
    cli("check", GULLIBLE, "--out", "old", exits=1)
    assert "only 5 users" in cli("check", CAREFUL, "--baseline", "old").out
    HEARD.clear()

    def refusal(*flags):
        return cli("check", CAREFUL, "--baseline", "old", *flags, exits=2).err

    assert "other facts" in refusal("--facts", "bank:40")
    assert "ran the tests" in refusal("--skip", "forgets")
    assert "had --seed 0" in refusal("--seed", 1)
    monkeypatch.setattr("misremember.judging.judge.RULES_VERSION", 99)
    assert "another version of the judge" in refusal()
    path = Path("old/baseline.json")
    path.write_text(path.read_text().replace("-----", "+++++"))
    assert "was edited" in refusal()
    path.write_text(path.read_text().replace('_format": 1', '_format": 2'))
    assert "newer format" in refusal()
    assert not HEARD


@pytest.mark.slow
def test_with_no_version_a_finished_check_plays_afresh_and_keeps_the_earlier_one(cli):
    cli("check", GULLIBLE, "--out", "r", exits=1)
    paid, sent = entries("r", "call"), len(HEARD)
    assert "starts afresh" in cli("check", GULLIBLE, "--out", "r", exits=1).err
    assert len(HEARD) == 2 * sent and entries("r/earlier/1", "call") == paid
    assert misremember.audit("r/earlier/1").ok and misremember.audit("r").ok


@pytest.mark.slow
def test_results_are_reused_only_for_the_same_version(cli):
    for version, is_played in ((1, True), (1, False), (2, True)):
        HEARD.clear()
        Path("a.toml").write_text(f'class = "{GULLIBLE}"\nversion = {version}')
        assert checked(cli, "a.toml", "--out", "r", exits=1)["messages"] == 94
        assert bool(HEARD) == is_played


def stopped_by(signal_number, after, then):
    """Stops a check of a careful agent, and leaves `then` at its address."""
    services, processes = [service_of(plain(Careful))], []

    def answer(*request):
        reply = services[-1](*request)
        if len(HEARD) >= after and len(services) == 1:
            services.append(service_of(plain(then)))
            processes[0].send_signal(signal_number)
        return reply

    with serving(answer) as url:
        command = [sys.executable, "-m", "misremember", "check", agent_file(url), "--out", "r"]
        processes.append(subprocess.Popen([*command, "--concurrency", "1"], stderr=subprocess.PIPE))
        said = processes[0].communicate()[1].decode()
        yield processes[0].returncode, said


@pytest.mark.slow
def test_a_kill_and_resume_loses_no_finished_user(cli):
    for code, _ in stopped_by(signal.SIGKILL, 138, Careful):
        assert code == -signal.SIGKILL and not misremember.audit("r").ok
        assert "killed" in cli("summary", "r").out
        finished, paid = snapshot("r/journal"), entries("r", "call")
        del finished[max(finished)]
        assert len(finished) == 2 + 7  # the timings, and the users
        assert checked(cli, "agent.toml", "--out", "r")["users"] == 20
    assert finished.items() <= snapshot("r/journal").items() and len(HEARD) < 360 + 18
    assert all(call in entries("r", "call") for call in paid)
    assert misremember.audit("r").faults == []


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_agent_that_changed_during_a_pause_cannot_pass_on_earlier_replies(cli, stop):
    for code, said in stopped_by(stop, 348, remembering.Gullible):
        assert code == 3 and "--out r resumes" in said
        assert misremember.audit("r").ok and "for 19 of 19 users" in cli("summary", "r").out
        cli("check", "agent.toml", "--out", "r", "--at-least", 0.6, exits=1)


@pytest.mark.slow
def test_a_folder_of_the_other_kind_is_refused_untouched(cli):
    cli("run", "--out", "study")
    cli("check", GULLIBLE, "--out", "r", exits=1)
    before = snapshot(".")
    assert "holds a study" in cli("check", GULLIBLE, "--out", "study", exits=2).err
    for command in (["run", "--out", "r"], ["score", "r"], ["review", "r", "--by", "me"]):
        assert "holds a check" in cli(*command, exits=2).err
    assert snapshot(".") == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("outcome.jsonl", '"fail"', '"pass"'),
        ("check.csv", "False", "True"),
        ("baseline.json", "-----", "+++++"),
        ("summary.md", "FAIL", "PASS"),
        ("journal/user-003.jsonl", "It is", "It was"),
    ],
)
def test_an_edit_to_a_checks_folder_is_a_fault(cli, name, old, new):
    cli("check", GULLIBLE, "--out", "r", exits=1)
    assert misremember.audit("r").same
    path = Path("r", name)
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    assert {fault.file for fault in misremember.audit("r").faults} == {name}


def test_a_newer_judge_gives_a_notice_and_leaves_the_verdict(cli, monkeypatch):
    cli("check", GULLIBLE, "--out", "r", exits=1)
    monkeypatch.setattr(answers, "values_in", lambda text, fact: fact.values)
    found = misremember.audit("r")
    assert found.ok and "would now be read as: both" in found.notices[0].cause
    assert "FAIL" in cli("summary", "r").out
