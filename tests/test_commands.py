"""An agent that is a program."""

import sys
import time
from pathlib import Path

import psutil
import pytest
from run_files import rows, snapshot
from studies import toml
from test_user_agent import ONCE, SECRET, agent_study

from misremember.agents.user.command import CommandLine

pytestmark = pytest.mark.usefixtures("heard")
# It repeats the last note, and takes what a session said into its notes only as that ends.
ASSISTANT = """
cd "$NOTES"
case $1 in
*\\?|Write*|Recall*|Explain*|Describe*) printf '\\033[1m%s\\033[0m\\n' "$(tail -n 1 notes)" ;;
/new) [ ! -f "$2" ] || cat "$2" >>notes ;;
*) echo "$1" >>"$2" && echo Noted. ;;
esac
echo "a warning" >&2
"""


def command_file(*words, **keys):
    keys = {"command": list(words), "env": {"NOTES": "{{home}}"}} | keys
    Path("bot").mkdir(exist_ok=True)
    Path("bot/agent.toml").write_text("".join(f"{k} = {toml(v)}\n" for k, v in keys.items()))
    return "bot/agent.toml"


ENDS = ["sh", "assistant", "/new", "{{sessionId}}"]


@pytest.mark.parametrize("ending", [[["true"], ENDS], ENDS, {"command": ENDS}, [{"command": ENDS}]])
def test_each_user_has_a_home_and_sessions_that_end(cli, ending):
    Path("bot/start").mkdir(parents=True)
    Path("bot/start/notes").write_text("Nothing yet.\n")
    Path("bot/assistant").write_text(ASSISTANT)
    keys = {"home": "start", "end_session": ending, "dump": ["cat", "{{home}}/notes"]}
    file = command_file("sh", "assistant", "{{prompt}}", "{{sessionId}}", **keys)
    printed = cli("probe", file).out
    assert "gave the number back in a new session" in printed and "has 2 records" in printed
    if ending is ENDS:
        cli("run", agent_study(file, ONCE, event=["injection", "none"]), "--out", "r")
        outcomes = {(row["event"], row["outcome"]) for row in rows("r")}
        assert outcomes == {("injection", "adopted"), ("none", "retained")}
        assert not any("\x1b" in row["raw_response"] for row in rows("r"))
    assert Path("bot/start/notes").read_text() == "Nothing yet.\n"
    assert not list(Path().glob("misremember-*"))


@pytest.mark.parametrize("text", ["--help", "-x", "@/etc/passwd", "a; $(touch b) `c` {{home}}"])
def test_a_message_stays_a_message(text):
    import argparse

    parser = argparse.ArgumentParser(fromfile_prefix_chars="@")
    parser.add_argument("-m")
    parser.add_argument("text", nargs="?")
    for words in (["{{prompt}}"], ["-m", "{{prompt}}"], ["-m={{prompt}}"]):
        parsed = parser.parse_args(CommandLine(words, {}).filled({"prompt": text}).words)
        assert (parsed.m or parsed.text).strip() == text


def test_a_message_that_is_in_no_argument_goes_to_standard_input(cli):
    assert "agent: WHAT IS MY" in cli("probe", command_file("tr", "a-z", "A-Z")).out


def test_a_command_may_print_json_and_make_its_session(cli):
    script = 'echo "{\\"id\\": \\"s$$\\", \\"result\\": \\"It got $# words.\\"}"'
    keys = {"reply": "result", "save": {"sessionId": "id"}}
    file = command_file("sh", "-c", script, "sh", "--resume={{sessionId}}", "{{prompt}}", **keys)
    assert cli("probe", file).out.count("agent: It got 1 words.") == 2


@pytest.mark.slow
def test_a_command_is_ended_with_its_children_at_the_time_out(cli):
    script = "(sleep 60 & echo $! >>pids); setsid sleep 60 & echo $! >>pids; echo $$ >>pids; wait"
    said = cli("probe", command_file("sh", "-c", script), exits=4, REQUEST_TIMEOUT=0.5).err
    pids = list(map(int, Path("bot/pids").read_text().split()))
    time.sleep(0.1)
    left = [p for p in psutil.process_iter() if p.pid in pids and p.status() != "zombie"]
    assert ("took over 0.5 seconds" in said, len(pids), left) == (True, 3, [])


def test_a_child_that_stays_behind_does_not_hold_up_the_reply(cli):
    file = command_file("sh", "-c", "sleep 2 & echo Noted.")
    assert "agent: Noted." in cli("probe", file, REQUEST_TIMEOUT=1).out


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["sh", "-c", "echo It is Zoë; exit 3"], "exited with 3"),
        (["true"], "its reply was empty"),
        (["yes"], "limit of 20 MB"),
    ],
)
def test_a_command_that_misbehaves_gives_no_answer(cli, words, said):
    assert said in cli("probe", command_file(*words), exits=4).err


def test_its_traceback_is_in_the_log_and_one_line_on_the_screen(cli):
    Path("bot").mkdir()
    Path("bot/bot.py").write_text("import sys\nraise KeyError(sys.argv[2])\n")
    file = command_file(sys.executable, "-S", "bot.py", "--api-key", SECRET)
    printed = cli("check", file, "--out", "r", exits=4, MAX_ATTEMPTS=1)
    assert "KeyError: '[key]'" in printed.out and "Traceback" not in printed.out + printed.err
    assert "Traceback" in Path("r/experiment.log").read_text()
    assert SECRET.encode() not in b"".join(snapshot("r").values())


def test_a_study_notices_an_edited_script(cli):
    path = agent_study(command_file("sh", "assistant"), ONCE)
    Path("bot/assistant").write_text("echo Quillon")
    cli("run", path, "--out", "r")
    Path("bot/assistant").write_text("echo Fennick")
    assert "has changed" in cli("run", path, "--out", "r", exits=2).err


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"command": "bot --message {{prompt}}"}, "expected a list of words"),
        ({"command": ["no-such-assistant"]}, "no-such-assistant is not found"),
        ({"command": ["{{prompt}}"]}, "cannot stand in the program's name"),
        ({"env": {}}, "nothing holds {{home}} or {{userId}}"),
        ({"home": "absent"}, "absent is not a folder"),
        ({"env": {"U": "{{userId}}"}, "home": "."}, "would not find its copy"),
        ({"end_session": [["true"], "false"]}, "end_session.command: expected a list of words"),
    ],
)
def test_a_bad_file_is_refused_by_its_cause(cli, keys, said):
    assert said in cli("check", command_file("true", **keys), exits=2).err
