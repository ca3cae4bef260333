"""The files that are derived from a check's journals, such as check.csv and summary.md."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from misremember import __version__
from misremember.checking import answers
from misremember.checking.baseline import BASELINE, baseline_text
from misremember.checking.chats import as_text
from misremember.checking.folder import CheckFolder
from misremember.checking.journal import ConversationJournal, Observation
from misremember.checking.result import CheckResult, bug_heading, bug_lines, miss_heading
from misremember.checking.verdicts import ROUTE_WORDS
from misremember.core.digest import Data
from misremember.core.errors import InputError, Notify
from misremember.core.escape import bullets, for_markdown
from misremember.core.files import write_text
from misremember.core.output_files import report_files
from misremember.core.sheets import csv_text
from misremember.journal.digests import digests_of
from misremember.journal.folder import Listing, locked

NO_VERDICT = "The run was killed before it had a verdict. To go on, give its folder as --out."
_COLUMNS = (
    "condition trial scenario replicate passed value rival read_as answer given first_answer "
    "question forms"
).split()


def files_of(folder: CheckFolder) -> dict[str, str]:
    """The text of each derived file, by its name."""
    outcome = folder.outcome()
    names = outcome["conversations"] if outcome else folder.names()
    rows = []
    for name in names:
        journal = folder.journal(name)
        rows += [_row(journal, observation) for observation in journal.observations]
    if not outcome:
        return {"check.csv": csv_text(rows, _COLUMNS), "summary.md": f"# Check\n\n{NO_VERDICT}\n"}
    result = CheckResult(outcome, Path())  # no file says where its folder is
    files = {"check.csv": csv_text([*rows, *_verdict_rows(result)], _COLUMNS)}
    paragraphs = [paragraph for paragraph in _summary_paragraphs(result) if paragraph]
    files["summary.md"] = "\n\n".join(paragraphs) + "\n"
    if outcome["is_finished"] and "baseline" in outcome:
        files[BASELINE] = baseline_text(outcome["baseline"])
    return files


def derive(folder: CheckFolder) -> None:
    """Writes the derived files and the manifest. The caller must hold the folder's lock."""
    manifest = folder.manifest
    before = asdict(manifest)
    for journal in folder.journals():
        listing = Listing("", len(journal.chain.hashes), journal.chain.head)
        manifest.trials[journal.conversation.id] = listing
    manifest.derived_by = __version__
    manifest.derived = {}
    for name, text in files_of(folder).items():
        write_text(folder.path / name, text)
        manifest.derived[name] = digests_of(folder.path / name, text)
    # Bug files are the user's to edit, so they have no digest and are never overwritten.
    for name, text in folder.bug_files().items():
        path = folder.path / name
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            write_text(path, text)
    if asdict(manifest) != before:
        report_files(folder.path).discard()
    manifest.save(folder.path)


def summarise(path: Path, notify: Notify) -> str:
    """Derives the files again where that is possible, and otherwise only reads them."""
    try:
        with locked(path):
            derive(CheckFolder.at(path))
    except InputError as obstacle:
        notify(f"{obstacle}; the files are left as they are")
    outcome = CheckFolder.at(path).outcome()
    return str(CheckResult(outcome, path)) if outcome else NO_VERDICT


def _row(journal: ConversationJournal, observation: Observation) -> Data:
    conversation = journal.conversation
    turn = conversation.turns[observation.turn]
    replies = [call.reply for call in journal.replies_to(observation.turn)]
    rival = " | ".join(turn.never)
    read_as = {
        answers.RIGHT: turn.expect or "neither",
        answers.WRONG: rival,
        answers.BOTH: "both",
        answers.NOTHING: "neither",
        answers.DENIED: "neither",
        answers.ANOTHER: "other",
    }
    condition = observation.test
    if conversation.kind in ("try", "shrinking"):
        condition += f" ({conversation.kind})"
    return {
        "condition": condition,
        "trial": conversation.id,
        "scenario": turn.facts[0],
        "replicate": int(conversation.id.split("-")[-1]),  # 7 for "user-007"
        "passed": observation.passed,
        "value": turn.expect,
        "rival": rival,
        "read_as": read_as.get(observation.given),
        "answer": replies[-1].text if replies else None,
        "given": observation.given,
        "first_answer": replies[0].text if len(replies) > 1 else None,
        "question": turn.say,
        "forms": ", ".join(observation.forms),
    }


def _verdict_rows(result: CheckResult) -> Iterator[Data]:
    for test, why in result.skipped.items():
        yield {"condition": "skipped", "scenario": test, "answer": why}
    for route in result.routes:
        yield {"condition": "route", "scenario": route, "answer": ROUTE_WORDS[route]}
    for warning in result.warnings:
        yield {"condition": "warning", "answer": warning}
    for bug in result.bugs:
        yield {
            "condition": "bug",
            "trial": bug["conversation"],
            "scenario": bug["test"],
            "answer": bug["text"],
        }
    yield {"condition": "verdict", "given": result.verdict, "answer": result.verdict_line}


def _summary_paragraphs(result: CheckResult) -> Iterator[str]:
    title = "Hunt for bugs in" if result.outcome["command"] == "hunt" else "Check of"
    yield f"# {title} {for_markdown(result.outcome['agent'])}"
    yield for_markdown(result.verdict_line.replace("`", ""))
    lines = [*result.table_lines(), *result.baseline_lines(), *result.warning_lines()]
    yield bullets(line.replace("`", "") for line in lines)
    yield f"{result.totals} The judge was {for_markdown(result.outcome['judge'])}."
    for index, bug in enumerate(result.bugs):
        yield f"## {for_markdown(bug_heading(index + 1, bug))}"
        whole_chat = result.outcome["bugs"][index]["chat"]  # `bug` has it only in shortened lines
        yield bullets(map(as_text, whole_chat))
        for line in bug_lines(bug):
            yield for_markdown(line.strip())
        yield f"Its file is {for_markdown(Path(bug['file']).as_posix())}."
    if miss := result.outcome["miss"]:
        yield f"## {miss_heading(miss)}"
        yield bullets(map(as_text, miss["chat"]))
