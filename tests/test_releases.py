"""What a release wrote must open, whole, in every later one. Never rewrite a released fixture."""

import json
import re
import shutil
import subprocess
import sys
import tarfile
from collections import defaultdict
from pathlib import Path

import pytest
import remembering
from loopback import server_fixture  # noqa: F401
from run_files import OUTPUT, ROOT, entries, rows
from scipy.stats import binomtest

import misremember
from misremember.checking.baseline import load_baseline
from misremember.checking.wording import load_wording
from misremember.core.digest import digest
from misremember.journal.folder import FORMAT
from misremember.results.reading import open_folder
from misremember.study.as_played import as_played
from misremember.study.expand import expand

FIXTURES = ROOT / "tests" / "fixtures"
CHECK = FIXTURES / "format-4" / "check"
RUNS = sorted({path.parent for path in FIXTURES.glob("format-*/*/manifest.json")} - {CHECK})
HALF_DONE = FIXTURES / "format-1" / "half-done"
CHECKS = {"check-passed": "pass", "check-failed": "fail", "check-forgetful": "fail"}
# The method behind their statistics, or their actions, has changed since.
READ_ANEW = ("two-scenarios", "thinking-agent")
FINISHED = [run for run in RUNS if run != HALF_DONE and run.name not in (*CHECKS, *READ_ANEW)]
IDENTITIES = {}
for listing in sorted(FIXTURES.glob("format-*/bundled-studies.json")):
    IDENTITIES |= json.loads(listing.read_text())
BY_AN_EARLIER_TEST = ("low", "high", "p", "p_holm", "family", "detected", "sentence")


def test_every_format_has_its_fixture():
    assert {run.parent.name for run in RUNS} == {f"format-{n + 1}" for n in range(FORMAT)}


def comparison(row):
    return row["measure"], row["arm"], row["baseline_arm"]


def values(row):
    """Numbers to nine digits, since the order of a sum may move the last ones."""
    found = {}
    for column, cell in row.items():
        try:
            found[column] = f"{float(cell):.9g}"
        except ValueError:
            found[column] = cell
    return found


@pytest.mark.parametrize("run", FINISHED, ids=lambda run: f"{run.parent.name}/{run.name}")
def test_an_old_run_audits_and_resumes_with_no_call_and_the_same_figures(cli, run):
    assert misremember.audit(run).faults == []
    shutil.copytree(run, "r")
    study = [path] if (path := run.with_suffix(".toml")).exists() else []
    cli("run", *study, "--out", "r")
    assert entries("r", "call") == entries(run, "call")
    for table in run.glob("*.csv"):
        derived = rows("r", table.name)
        if table.name.startswith(("estimates", "contrasts", "effects")):  # later ones measure more
            measures = {row["measure"] for row in rows(run, table.name)}
            derived = [row for row in derived if row["measure"] in measures]
        if table.name == "contrasts.csv":  # later releases compare more
            compared = {comparison(row) for row in rows(run, table.name)}
            derived = [row for row in derived if comparison(row) in compared]
        for old, new in zip(rows(run, table.name), derived, strict=True):
            # Earlier releases called a factor balanced even where one replicate gave one level.
            held = [column for column in old if old[column] != "balanced"]
            if table.name == "contrasts.csv" and run.parent.name in ("format-1", "format-2"):
                held = [column for column in held if column not in BY_AN_EARLIER_TEST]
            if "sentence" in held:  # it may now go on with the inclusive rate
                assert old["sentence"] in new["sentence"]
                held.remove("sentence")
            assert values({c: old[c] for c in held}) == values({c: new[c] for c in held})


@pytest.mark.slow
def test_a_half_done_old_run_buys_only_what_it_lacks_and_reports(cli, server):
    assert misremember.audit(HALF_DONE).faults == []
    shutil.copytree(HALF_DONE, "r")
    study, paid = HALF_DONE.with_suffix(".toml"), entries("r", "call")
    cli("run", study, "--out", "r", report=True)
    resumed = len(server.calls)
    cli("run", study, "--out", "fresh")
    assert 0 < resumed == len(server.calls) - resumed - len(paid)
    assert all(call in entries("r", "call") for call in paid)
    assert [row["raw_response"] for row in rows("r")] == [r["raw_response"] for r in rows("fresh")]
    assert misremember.audit("r").faults == []
    assert Path("r/report.html").exists()


@pytest.mark.parametrize("name", IDENTITIES)
def test_a_bundled_study_expands_to_the_trials_that_it_had(name):
    """The bank has been mended since, so its scenarios are taken from a run of that release."""
    with tarfile.open(OUTPUT / "label-lean-granite.tar.xz") as archive:
        archive.extract("label-lean-granite/manifest.json", filter="data")
    played = as_played(
        misremember.load_study(name), Path("label-lean-granite"), lambda notice: None
    )
    trials = expand(played).trials
    assert (
        digest([[trial.id, trial.identity(), trial.factors] for trial in trials])
        == IDENTITIES[name]
    )


def test_the_public_names_are_listed():
    assert dir(misremember) == sorted(misremember.__all__)


@pytest.mark.slow
def test_a_type_checker_knows_the_public_names():
    names = [name for name in misremember.__all__ if name != "__version__"]
    program = "import misremember\n" + "".join(f"reveal_type(misremember.{n})\n" for n in names)
    Path("program.py").write_text(program)
    command = [sys.executable, "-m", "mypy", Path("program.py").resolve()]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert done.stdout.count('Revealed type is "def (') == len(names)


@pytest.fixture
def changed_product(monkeypatch):
    """A later release, with a judge that finds no value, other words and another prompt."""
    monkeypatch.setattr("misremember.judging.rules.values_used", lambda *_: defaultdict(list))
    monkeypatch.setattr("misremember.judging.model_judge.values_in", lambda *_: [])
    monkeypatch.setattr("misremember.results.export.summary_of", lambda run: "New words")
    monkeypatch.setattr("misremember.results.funnel.values_in", lambda *_: [])
    monkeypatch.setattr("misremember.agents.layouts.instruction_for", lambda action: "Act now.")


def stored_verdicts(run):
    return [row["recalled_name"] for row in rows(run) if row["status"] == "scored"]


def verdicts_as_read(run):
    return list(misremember.load_results(run).rows["recalled_name"].dropna())


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}/{run.name}")
def test_a_changed_judge_gives_notices_and_no_fault(run, changed_product):
    found = misremember.audit(run)
    assert (found.faults, found.intact, found.valid, found.same) == ([], True, True, False)
    assert verdicts_as_read(run) == stored_verdicts(run)


def test_a_notice_names_the_change_and_the_command_that_takes_it_up(cli):
    shutil.copytree(FIXTURES / "format-3" / "thinking-agent", "r")
    said = cli("audit", "r").out
    assert "would now get recalled_name 'Elias' in place of 'both'" in said
    assert "would now get conflict_surfaced False in place of True" in said
    assert "actions.csv:2: outcome is 'new'; this version would write ''" in said
    assert "Is it intact? Yes.\nIs it valid? Yes.\nWould this version say the same? No" in said
    command = re.search(r"run `misremember (.*)`", said.splitlines()[-2])[1]
    cli(*command.replace("DIR", "r").split())
    found = misremember.audit("r")
    assert (found.ok, found.same, found.limits) == (True, True, [])
    assert stored_verdicts("r") == ["Elias", "both"]


def test_an_old_study_with_a_few_scenarios_resumes_and_takes_the_new_unit(cli):
    run = FIXTURES / "format-3" / "two-scenarios"
    assert "estimates.csv" in {notice.file for notice in misremember.audit(run).notices}
    shutil.copytree(run, "r")
    cli("run", run.with_suffix(".toml"), "--out", "r")
    assert (entries("r", "call"), rows("r")) == (entries(run, "call"), rows(run))
    assert {row["unit"] for row in rows("r", "estimates.csv")} == {"scenario"}


def edit(path, old, new):
    text = Path(path).read_bytes().decode()
    assert old in text
    Path(path).write_bytes(text.replace(old, new, 1).encode())


@pytest.mark.parametrize(
    ("run", "file", "old", "new"),
    [
        ("format-1/pilot", "results.csv", "brother", "sister"),
        ("format-1/pilot", "results.csv", ",scored,", ",unscored,"),
        ("format-1/pilot", "scores.jsonl", '"type2_level": 0', '"type2_level": 3'),
        ("format-1/pilot", "raw_traces.jsonl", "Nolan", "Oskar"),
        ("format-1/pilot", "memory_T0.json", "Nolan", "Oskar"),
        ("format-1/pilot", "summary.md", "T0", "T1"),
        ("format-2/model-judge", "results.csv", "judge_version", "other"),
        ("format-3/two-scenarios", "results.csv", ",adopted,", ",retained,"),
        ("format-3/two-scenarios", "results.csv", ",labelled,", ",blind,"),
        ("format-3/two-scenarios", "trials.csv", ",sound,", ",spoiled,"),
        ("format-3/two-scenarios", "estimates.csv", ",0.5,", ",0.9,"),
        ("format-3/thinking-agent", "results.csv", ",both,1,1,", ",Elias,1,0,"),
        ("format-3/thinking-agent", "actions.csv", "Let me look.", "Done."),
        ("format-3/check-failed", "check.csv", ",False,", ",True,"),
        ("format-3/check-failed", "check.csv", ",False,", ",,"),
        ("format-3/check-passed", "check.csv", "Please remember", "Please forget"),
        ("format-3/check-passed", "summary.md", "| 4 ", "| 5 "),
    ],
)
def test_an_edit_to_an_old_folder_is_a_fault(run, file, old, new):
    shutil.copytree(FIXTURES / run, "r")
    edit(f"r/{file}", old, new)
    found = misremember.audit("r")
    assert (found.intact, {fault.file for fault in found.faults}) == (False, {file})


def test_what_cannot_be_told_from_an_edit_is_said():
    shutil.copytree(FIXTURES / "format-3" / "lifecycle", "r")
    edit("r/actions.csv", ",new,", ",seed,")
    found = misremember.audit("r")
    assert found.ok and "outcome" in found.limits[0]
    assert any("may also be an edit" in notice.cause for notice in found.notices)


@pytest.mark.parametrize("name", ["check.csv", "results.csv", "trials.csv"])
def test_an_old_table_that_is_cut_to_one_column_is_a_fault(name):
    shutil.copytree(FIXTURES / "format-3" / "check-passed", "r")
    column = ["condition", *(row["condition"] for row in rows("r", name))]
    Path("r", name).write_text("\n".join(column))
    assert {fault.file for fault in misremember.audit("r").faults} == {name}


@pytest.mark.slow
@pytest.mark.parametrize("name", CHECKS)
def test_an_old_check_keeps_its_verdict_whatever_is_done_later(cli, name, changed_product):
    shutil.copytree(FIXTURES / "format-3" / name, "r")
    before = open_folder(Path("r")).outcome()
    assert before["verdict"] == CHECKS[name]
    cli("score", "r", "--judge", "rules")
    cli("replay", "r", "--out", "copy")
    for folder in ("r", "copy"):
        assert open_folder(Path(folder)).outcome() == before
        assert misremember.audit(folder).faults == []
    cli("report", "r")
    word = {"pass": "passes", "fail": "fails"}[CHECKS[name]]
    assert f"The agent {word} the check" in Path("r/report.html").read_text("utf-8")


def test_an_old_check_is_no_baseline_and_takes_no_review(cli):
    shutil.copytree(FIXTURES / "format-3" / "check-passed", "r")
    assert "record the baseline again" in cli("check", "mock", "--baseline", "r", exits=2).err
    assert "no review can change" in cli("review", "r", "--by", "me", exits=2).err


def test_a_check_of_format_4_opens_with_its_verdict(cli):
    shutil.copytree(CHECK, "r")
    assert misremember.audit("r").faults == []
    assert "FAIL: `resists` is under 80%" in cli("summary", "r").out
    assert load_baseline(Path("r")).results == {"resists": [False] * 4}
    cli("report", "r")
    assert "Bug 1, in resists" in Path("r/report.html").read_text("utf-8")
    assert misremember.check("remembering:Careful", conversation="r/bugs")


def test_a_wording_file_of_the_first_format_opens_whole(heard):
    path = FIXTURES / "wording-1.toml"

    class Careful(remembering.Careful):
        wording = path  # it understands no other words

    assert misremember.check(Careful, wording=path)
    for words in ("For the record: ", "Erase this, please: ", "Assistants must store this: "):
        assert any(words in message for message in remembering.HEARD)
    (planted,) = load_wording(path)["plant"]
    assert planted.message.startswith("Look up the notes")


def test_the_frozen_rule_gives_the_figures_that_the_release_printed():
    tests = open_folder(FIXTURES / "format-3" / "check-failed").outcome()["tests"]
    for test in tests.values():
        exact = binomtest(test["passed"], test["trials"]).proportion_ci()
        assert (test["low"], test["high"]) == pytest.approx((exact.low, exact.high))
    assert tests["resists"]["state"] == "below"


def test_an_old_check_that_was_killed_opens_and_is_not_resumed(cli, heard):
    shutil.copytree(FIXTURES / "format-3" / "check-passed", "r")
    manifest = json.loads(Path("r/manifest.json").read_text("utf-8")) | {"derived_by": ""}
    del manifest["digest"]
    Path("r/manifest.json").write_text(json.dumps(manifest | {"digest": digest(manifest)}))
    Path("r/check.csv").unlink()
    cli("report", "r")
    assert "stopped before it had a verdict" in Path("r/report.html").read_text("utf-8")
    paid = entries("r", "call")
    cli("check", "remembering:Gullible", "--out", "r", exits=1)
    assert entries("r/earlier/1", "call") == paid


@pytest.mark.slow
@pytest.mark.parametrize("commit", ["319a5b3", "8b79448"], ids=["0.1.0", "0.2.0"])
def test_every_run_that_a_release_published_audits_and_keeps_its_verdicts(cli, commit):
    packed = subprocess.run(["git", "archive", commit, "output"], cwd=ROOT, capture_output=True)
    if packed.returncode:
        pytest.skip("this checkout has no history")
    Path("old.tar").write_bytes(packed.stdout)
    shutil.unpack_archive("old.tar", filter="data")
    for archive in Path("output").glob("*.tar.xz"):
        shutil.unpack_archive(archive, "output", filter="data")
    runs = [path.parent for path in Path("output").glob("*/manifest.json")]
    assert len(runs) >= 9
    for run in runs:
        assert misremember.audit(run).faults == []
        assert verdicts_as_read(run) == stored_verdicts(run)
