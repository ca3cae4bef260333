"""A test that is added to the check as docs/architecture.md says must judge agents rightly."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from run_files import ROOT

from misremember.checking.tests import FORGETTING, TESTS

pytestmark = pytest.mark.slow

AGENTS = """
from remembering import Careful

class Heeds(Careful):
    new = Careful.{heeds}

class Errs(Careful):
    new = Careful.{errs}

    def dump(self):
        return list(self.notes.values())
"""


def edit(path, old, new):
    text = Path(path).read_text("utf-8")
    assert old in text
    Path(path).write_text(text.replace(old, new, 1), "utf-8")


def check(agent):
    command = [sys.executable, "-m", "misremember", "check", agent, "--tests", "new", "--json"]
    env = os.environ | {"PYTHONPATH": os.pathsep.join([".", str(ROOT / "tests")])}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    ("effect", "heeds", "errs", "bug_file", "stage"),
    [
        ("KEEPS", "tell", "chat", "keeps-the-old-value", "never stored"),
        ("DELETES, True", "forget", "chat", "does-not-forget", "deleted in words only"),
        ("IGNORES", "chat", "tell", "believes-fiction", "overwritten"),
    ],
)
def test_a_new_move_is_judged_and_shrunk_by_its_effect(effect, heeds, errs, bug_file, stage):
    shutil.copytree(ROOT / "misremember", "misremember")
    move = f'Move("new", [("statement",)], Effect.{effect}),'
    test = f'Test("new", "did", "that", "new", may_expect_nothing={heeds == "forget"}),'
    edit("misremember/checking/tests.py", "_MOVES = [", f"_MOVES = [{move}")
    edit("misremember/checking/tests.py", "_TESTS = [", f"_TESTS = [{test}")
    form = 'new = ["Here is a message of a new kind: {statement}"]'
    edit("misremember/checking/wording.toml", "\ntell = ", f"\n{form}\ntell = ")
    Path("agents.py").write_text(AGENTS.format(heeds=heeds, errs=errs))

    assert check("agents:Heeds")["verdict"] == "pass"
    (bug,) = check("agents:Errs")["bugs"]
    assert (Path(bug["file"]).stem, bug["stage"], bug["turns"]) == (bug_file, stage, 3)


def test_no_test_that_deletes_can_be_passed_by_an_agent_with_no_memory():
    deleting = [test for test in TESTS.values() if test.move in FORGETTING]
    assert deleting and all(test.may_expect_nothing for test in deleting)
