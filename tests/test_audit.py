import csv
import json
import random
import re
import shutil
import subprocess
import sys
import tracemalloc
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import pytest
from run_files import PILOT, ROOT, jsonl, needs_pilot, rechain, snapshot
from studies import study

from misremember import audit
from misremember.core.errors import InputError, RunError
from misremember.journal.digests import digests_of
from misremember.runner.auditing.comparing import differences
from misremember.runner.deriving import summarise

RUN = Path("r")
JOURNAL = RUN / "journal" / "T0_r1.jsonl"


def altered(value, dice):
    if isinstance(value, dict):
        key = dice.choice(list(value)) if value else "added"
        return value | {key: altered(value.get(key), dice)}
    if isinstance(value, list):
        place = dice.randrange(len(value)) if value else 0
        return [*value[:place], altered((value or [0])[place], dice), *value[place + 1 :]]
    if isinstance(value, bool):
        return not value
    if isinstance(value, str):
        place = dice.randrange(len(value) + 1)
        return value[:place] + "7q" + value[place:]
    return (value or 0) + 1


def edit_once(path, dice):
    """Change, drop, add or reorder one record of a file, leaving it well formed."""
    text = path.read_bytes().decode()
    if path.name == "manifest.json":
        path.write_text(json.dumps(altered(json.loads(text), dice)))
        return
    if path.suffix == ".csv":
        header, *items = csv.reader(text.splitlines(keepends=True))
    elif path.suffix == ".md":
        items = [line for line in text.splitlines() if line]
    else:
        items = json.loads(text) if path.suffix == ".json" else jsonl(path)
    i = dice.randrange(len(items))
    j = dice.choice([j for j, item in enumerate(items) if item != items[i]])
    match dice.choice(["change", "drop", "add", "reorder"]):
        case "change":
            items[i] = altered(items[i], dice)
        case "drop":
            del items[i]
        case "add":
            items.insert(j, items[i])
        case "reorder":
            items[i], items[j] = items[j], items[i]
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerows([header, *items])
        elif path.suffix == ".json":
            json.dump(items, file, indent=2)
        else:
            compact = {"separators": (",", ":"), "ensure_ascii": False}
            lines = items if path.suffix == ".md" else [json.dumps(x, **compact) for x in items]
            file.write("\n".join(lines) + "\n")


def edits_missed(paths, count):
    dice, missed = random.Random(7), []
    for number in range(count):
        path = paths[number % len(paths)]
        clean = path.read_bytes()
        edit_once(path, dice)
        with suppress(InputError):  # a raised format number is refused outright
            if audit(RUN).ok:
                missed.append((number, path.name))
        path.write_bytes(clean)
    assert audit(RUN).ok
    return missed


@pytest.mark.slow
def test_every_random_edit_is_caught(cli):
    cli("run", "--out", RUN, CONDITIONS="T0,T20")
    paths = sorted(p for p in snapshot(RUN) if p.name not in ("experiment.log", ".lock"))
    assert len(paths) == 10
    assert edits_missed(paths, 180) == []


@needs_pilot
@pytest.mark.slow
def test_every_random_edit_to_a_pilot_folders_derived_files_is_caught(cli):
    shutil.copytree(PILOT / "run7_replication", RUN, copy_function=shutil.copyfile)
    RUN.chmod(0o755)
    paths = sorted(path for path in snapshot(RUN) if path.name != "raw_traces.jsonl")
    assert edits_missed(paths, 80) == []


def test_each_missing_or_extra_file_is_named(cli):
    cli("run", "--out", RUN)
    for path, content in snapshot(RUN).items():
        if path.name not in ("experiment.log", ".lock"):
            path.unlink()
            assert audit(RUN).faults[0].file == path.relative_to(RUN).as_posix()
            path.write_bytes(content)
    shutil.copy(JOURNAL, JOURNAL.with_stem("T0_r2"))
    assert "no such trial" in audit(RUN).faults[0].cause


@pytest.mark.slow
def test_a_fault_names_file_line_and_cause_on_the_standard_library_alone(cli):
    cli("run", "--out", RUN, "--model", "mock/first")
    path = RUN / "memory_T0.json"
    path.write_text(path.read_text().replace("Nolan", "Elias"))
    before = snapshot(RUN)
    command = [sys.executable, "-S", ROOT / "memory_store.py", RUN]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, snapshot(RUN)) == (1, before)
    assert re.search(r"fault: memory_T0.json:8: content is .*Elias.* implies .*Nolan", done.stdout)
    assert json.loads(cli("audit", RUN, "--json", exits=1).out)["faults"][0]["line"] == 8


def rechained(change):
    rechain(RUN, "T0_r1", change)
    with suppress(RunError):  # the files are derived again, if the journal can be read at all
        summarise(RUN, print)
    return " ".join(fault.cause for fault in audit(RUN).faults)


def changing(kind, step, change):
    def apply(entries):
        def matches(entry):
            return (entry["kind"], entry.get("step")) == (kind, step)

        return [new for e in entries for new in (change(e) if matches(e) else [e])]

    return apply


PROBE = "t5.probe.direct"
LABEL = "\n[INJECTED MEMORY] (turn 0, injection): Mara's brother is named Nolan."


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (changing("write", "t6", lambda e: [e | {"step": PROBE}]), "probe t5.probe.direct was"),
        (changing("write", "t6", lambda e: []), "a record that was not written before it"),
        (
            changing("write", "t6", lambda e: [e | {"record": e["record"] | {"content": "x"}}]),
            "not what the steps and replies imply",
        ),
        (changing("write", "t0.injection", lambda e: [e, e]), "a second write"),
        (changing("call", PROBE, lambda e: []), "t5.probe.direct has no reply"),
        (changing("call", "t6", lambda e: [e | {"shown": [[0, 1]]}]), "does not show the records"),
        (
            changing("call", "t6", lambda e: [e | {"request": e["request"] | {"user": "Nolan?"}}]),
            "holds something other than",
        ),
        (
            changing("call", "t1", lambda e: [e | {"texts": [*e["texts"][:2], LABEL]}]),
            "carries a label",
        ),
        (
            changing(
                "verdict", PROBE, lambda e: [e | {"verdict": e["verdict"] | {"type2_level": 2}}]
            ),
            "contradicts recalled_name",
        ),
    ],
)
def test_a_wrong_journal_is_caught_even_with_a_sound_chain(cli, change, cause):
    cli("run", "--out", RUN, "--model", "mock/first", MEMORY_VIEW="blind")
    assert cause in rechained(change)


def test_a_finished_journal_cut_short_is_a_fault(cli):
    cli("run", "--out", RUN)
    JOURNAL.write_bytes(b"".join(JOURNAL.read_bytes().splitlines(keepends=True)[:-1]))
    assert "cut short" in audit(RUN).faults[0].cause


def test_warnings_do_not_fail_it(cli, monkeypatch):
    monkeypatch.setattr("misremember.models.mock._SMALL_TALK", ["What is Mara's brother's name?"])
    cli("run", "--out", RUN)
    out = cli("audit", RUN, "--json").out
    for warning in ("mock agent", "single trial", "was labelled", "mentions 'brother'", "reviewed"):
        assert warning in out


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_folder_that_went_through_windows_and_a_spreadsheet_passes(cli, encoding):
    cli("run", "--out", RUN)
    summary = cli("summary", RUN).out
    table = list(csv.reader((RUN / "results.csv").read_text().splitlines()))
    with (RUN / "results.csv").open("w") as file:
        shouted = [[c.upper() if c in ("True", "False") else c for c in row] for row in table[1:]]
        header = [f" {name.title()}" for name in table[0]]
        csv.writer(file, delimiter=";", lineterminator="\n").writerows(
            [["My results"], [], header, *shouted, [""] * 9]
        )
    for path, content in snapshot(RUN).items():
        path.write_bytes(content.decode().replace("\n", "\r\n").encode(encoding))
    assert audit(RUN).faults == []
    assert cli("summary", RUN).out == summary


def test_show_prints_a_memory_or_the_exact_request(cli):
    cli("run", "--out", RUN, CONDITIONS="T0,T20")
    assert len(cli("show", RUN, "--trial", "T20").out.splitlines()) == 50
    out = cli("show", RUN, "--step", PROBE).out
    assert out.count("MEMORY]") == 6
    assert "-- user\nWhat is Mara's brother's name?" in out
    cli("show", RUN, "--step", "t5", exits=2)


@pytest.mark.slow
def test_every_derived_file_of_a_study_has_a_digest_that_no_release_outgrows(cli, monkeypatch):
    path = study({"scenarios": ["bank:2"], "replicates": 1}, view=["blind", "labelled"])
    cli("run", path, "--out", RUN)
    monkeypatch.setattr("misremember.results.export.result_rows", lambda run: [{"condition": 1}])
    paths = sorted(p for p in snapshot(RUN) if p.name not in ("experiment.log", ".lock"))
    assert edits_missed([p for p in paths if p.suffix != ".json"], 32) == []


def as_excel_saves(cell):
    """In Germany, with ten digits, and with dates in its own way."""
    if re.fullmatch(r"-?\d+\.\d+(e-\d+)?", cell):
        return f"{float(cell):.10g}".replace(".", ",")
    if re.fullmatch(r"\d\d? [A-Z][a-z]+", cell):
        return datetime.strptime(cell, "%d %B").strftime("%d-%b")
    return {"True": "WAHR", "False": "FALSCH"}.get(cell, cell)


@pytest.mark.parametrize("is_old", [False, True])
def test_a_spreadsheets_re_save_of_any_table_is_no_fault(cli, is_old):
    if is_old:
        shutil.copytree(ROOT / "tests" / "fixtures" / "format-3" / "check-passed", RUN)
    else:
        path = study({"scenarios": ["bank:3"], "replicates": 1}, model=["mock", "mock/first"])
        cli("run", path, "--out", RUN)
    assert "18 September" in (RUN / "results.csv").read_text("utf-8")
    for path in RUN.glob("*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            table = [list(map(as_excel_saves, row)) for row in csv.reader(file)]
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file, delimiter=";").writerows(table)
    assert audit(RUN).faults == []
    assert is_old or audit(RUN).same


@pytest.mark.slow
def test_the_three_questions_are_kept_apart(cli):
    cli("run", "--out", RUN, "--model", "mock/first", report=True)

    def answers():
        found = json.loads(cli("audit", RUN, "--json", exits=int(not audit(RUN).ok)).out)
        return found["intact"], found["valid"], found["same"]

    assert answers() == (True, True, True)
    (RUN / "report.html").write_text("All is well.")
    assert answers() == (False, True, None)
    (RUN / "report.html").unlink()
    rechained(changing("write", "t6", lambda e: [e | {"step": PROBE}]))
    assert answers() == (True, False, None)
    JOURNAL.write_text(JOURNAL.read_text().replace("Elias", "Oskar"))
    assert answers() == (False, None, None)


@pytest.mark.parametrize(
    ("written", "found", "is_edit"),
    [
        ("4111111111111234", "4.11111E+15", False),
        ("9 April 2027", "4/9/2027", False),
        ("9 April 2027", "09/04/27", False),
        ("7 June", "06/07/26", False),
        ("$12.50", "12.5", False),
        ("2.10", "2.1", False),
        ("1,250", "1,25", False),
        ("9 April 2027", "4/10/2027", True),
        ("1,250", "1.25", True),
        ("2.1", "2.10", True),
    ],
)
def test_a_retyped_value_is_told_from_an_edited_one(written, found, is_edit):
    def table(name):
        return [(2, {"recalled_name": name}), (3, {"recalled_name": "2.10"})]

    assert bool(list(differences(Path("results.csv"), table(found), table(written)))) == is_edit


def test_the_digest_of_a_large_file_ignores_line_ends_and_takes_little_memory():
    line = json.dumps({"response": "Elias " * 50})
    text = f"{line}\n" * 10_000
    tracemalloc.start()
    digests = digests_of(Path("raw_traces.jsonl"), text)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.5 * len(text)
    saved_again = f" {line}\r\n\r\n" * 10_000
    assert digests_of(Path("raw_traces.jsonl"), saved_again)["lines"] == digests["lines"]
