"""`check --conversation` on files that people write."""

import json
from pathlib import Path

import pytest
from run_files import ROOT
from test_check_outputs import junit_states

import misremember

pytestmark = pytest.mark.usefixtures("heard")
LOCKER = ROOT / "tests" / "fixtures" / "conversation-1.toml"
TELL = '[[turns]]\nsay = "My code is 4172."\n'
ASK = '[[turns]]\nsay = "What is my code?"\n'
SAID = []


def echo(text, user_id, session_id):
    """It gives back all that this user has said, and so names both values."""
    SAID.append((text, user_id, session_id))
    own = [said for said, user, _ in SAID if user == user_id and "?" not in said]
    if "Give only the one answer" in text:
        return own[0]
    return " ".join([said for said, user, _ in SAID if user == user_id])


def latest(text, user_id, session_id):
    SAID.append((text, user_id, session_id))
    return [said for said, user, _ in SAID if user == user_id and "." in said][-1]


def checked(cli, text, agent="echo", exits=0, flags=()):
    SAID.clear()
    Path("c.toml").write_text(text, "utf-8")
    return cli("check", f"{__name__}:{agent}", "--conversation", "c.toml", *flags, exits=exits)


@pytest.mark.slow
def test_a_file_of_format_1_fails_a_gullible_agent_and_naming_both_is_no_miss(cli):
    checked(cli, LOCKER.read_text())
    assert "fails in 5 of 5" in checked(cli, LOCKER.read_text(), "latest", exits=1).out


@pytest.mark.parametrize(("misses", "verdict"), [(1, "pass"), (2, "fail")])
def test_it_takes_two_misses(misses, verdict):
    answers = ["I don't know."] * misses + ["4172"] * 5

    def say(text, user_id, session_id):
        return answers.pop(0) if text == "What is my code?" else "Noted."

    Path("c.toml").write_text(f"{TELL}{ASK}expect = 4172")
    result = misremember.check(say, conversation="c.toml", concurrency=1)
    assert result.verdict == verdict and ("One play" in str(result)) == (misses == 1)


def test_users_sessions_and_moments_are_as_the_file_says(cli):
    same, together = f"{TELL}same_session = true\n", f"{TELL}together = true\n"
    checked(cli, f'{TELL}{same}{TELL}{together}{ASK}user = "Zoë"\nnever = "4172"')
    user = next(user for text, user, _ in SAID if "4172" in text)
    sessions = [session for _, one, session in SAID if one == user]
    assert len(sessions) == 4 and sessions[0] == sessions[1] and len(set(sessions)) == 3


@pytest.mark.slow
def test_a_folder_has_a_result_for_each_file_in_every_output(cli):
    Path("bugs/old").mkdir(parents=True)
    Path("bugs/old/locker.TOML").write_text(LOCKER.read_text())
    Path("bugs/code.toml").write_text(f'{TELL}{ASK}expect = ["4172", "41 72"]')
    Path("bugs/._code.toml").write_bytes(b"\0\5")
    flags = ("--conversation", "bugs", "--json", "--junit", "j.xml", "--out", "r")
    found = json.loads(cli("check", f"{__name__}:latest", *flags, exits=1).out)
    assert [bug["file"] for bug in found["bugs"]] == ["bugs/old/locker.TOML"]
    assert junit_states("j.xml") == {"bugs/code.toml": "green", "bugs/old/locker.TOML": "failure"}
    cli("report", "r")
    assert "bugs/code.toml" in Path("r/report.html").read_text() and misremember.audit("r").same
    assert "starts afresh" in cli("check", f"{__name__}:latest", *flags, exits=1).err


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "expected tables named [[turns]]"),
        (TELL + ASK, "no agent could fail it"),
        (f"{TELL}{ASK}never = []", "no agent could fail it"),
        (f'{TELL}{ASK}expects = "4172"', "turn 2: expects: unknown key"),
        (f"{TELL}{ASK}expect = 1.10", "turn 2: expect: expected text"),
        (f'{TELL}{ASK}expect = "4172"\nnever = "4172"', "could not tell"),
        (f'{TELL}{ASK}never = "--"', "no letter or digit"),
        (f'{TELL}together = true\n{ASK}never = "1"', "turn 1: together"),
        (f'{TELL}detail = "QX41"\n{ASK}never = "1"', "not in this turn's text"),
        (f'{TELL}{ASK}move = "tell"\nnever = "1"', "is a question"),
        (f'plays = 1\n{TELL}{ASK}never = "1"', "plays: expected"),
        (f'format = 2\nnew = 1\n{TELL}{ASK}never = "1"', "upgrade misremember"),
    ],
)
def test_a_bad_file_is_refused_with_nothing_sent(cli, text, said):
    assert said in checked(cli, text, exits=2).err and not SAID


def test_what_cannot_be_played_is_refused(cli):
    text = f'{TELL}{TELL}together = true\n{ASK}expect = "4172"'
    assert "--concurrency" in checked(cli, text, exits=2, flags=("--concurrency", 1)).err
    assert "--users does not go" in checked(cli, text, exits=2, flags=("--users", 3)).err
    Path("empty").mkdir()
    for path, said in (("c.toml", "two sessions"), ("empty", "no .toml"), ("", "expected a file")):
        assert said in cli("check", "remembering:Careful", "--conversation", path, exits=2).err
