"""Prints the tables and conversations of docs/scoreboard.md and docs/fixing.md from output/."""

import argparse
import json
import tarfile
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy
from runs import FAULTS, RUNS, SYSTEMS, archive_of, folder_of

from misremember.analysis.intervals import difference_of
from misremember.analysis.sentences import rounded_p
from misremember.checking import tests as check_tests
from misremember.checking.folder import CheckFolder
from misremember.checking.journal import Observation
from misremember.core.digest import Data
from misremember.core.escape import NONE, table
from misremember.core.sheets import read_sheet

ROOT = Path(__file__).parents[2]
LABELS = Path(__file__).with_name("read-answers.csv")
MODEL = "granite"
TESTS = [name for name, test in check_tests.TESTS.items() if test.is_usual]
# The runs that stand between a fault and the careful agent in its table.
HALF_REMEDIES = {"keeps-claims": ["labels-claims"], "keeps-first": ["never-replaces"]}


@dataclass(frozen=True)
class Published:
    outcome: Data
    packages: dict[str, str]
    results: dict[tuple[str, str], Observation]  # by user and test

    def passes(self, test: str) -> dict[str, bool]:
        """By user. One with no result is left out."""
        passes = {}
        for (user, its_test), result in self.results.items():
            if its_test == test and result.passed is not None:
                passes[user] = result.passed
        return passes


def published(name: str, model: str = MODEL) -> Published:
    return _unpacked(name, model)  # a cache would take a default argument for another call


@cache
def _unpacked(name: str, model: str) -> Published:
    with TemporaryDirectory() as scratch, tarfile.open(ROOT / archive_of(name, model)) as archive:
        archive.extractall(scratch, filter="data")
        check = CheckFolder.at(Path(scratch, folder_of(name, model).name))
        results = {}
        for journal in check.journals():
            if journal.conversation.is_user:
                for observation in journal.observations:
                    results[journal.conversation.id, observation.test] = observation
        packages = json.loads((check.path / "packages.json").read_text("utf-8"))
        return Published(check.outcome() or {}, packages, results)


def played(names: Iterable[str], model: str = MODEL) -> list[str]:
    return [name for name in names if (ROOT / archive_of(name, model)).exists()]


def rate(test: Data) -> str:
    if not test["trials"]:
        return NONE
    bounds = f"{100 * test['low']:.0f} to {100 * test['high']:.0f}"
    return f"{test['passed']} of {test['trials']} ({bounds})"


def verdict(outcome: Data) -> str:
    failed = [name for name, test in outcome["tests"].items() if test["state"] == "failed"]
    return f"fails {', '.join(failed)}" if failed else str(outcome["verdict"])


def rates(names: Sequence[str], model: str = MODEL) -> str:
    rows = []
    for name in names:
        tests = published(name, model).outcome["tests"]
        rows.append([RUNS[name].title, *(rate(tests[test]) for test in TESTS)])
    return table(["Agent", *TESTS], rows)


def verdicts(names: Sequence[str], model: str = MODEL) -> str:
    rows = []
    for name in names:
        run = published(name, model)
        versions = ", ".join(f"{package} {number}" for package, number in run.packages.items())
        turns = [bug["turns"] for bug in run.outcome["bugs"]]
        bug = f"{min(turns)} turns" if turns else NONE
        cells = [verdict(run.outcome), run.outcome["messages"], bug, versions or NONE]
        rows.append([RUNS[name].title, *cells])
    return table(["Agent", "Verdict", "Messages", "Shortest bug", "Versions"], rows)


def paired(before: str, after: str, test: str) -> list[tuple[bool, bool]]:
    """For each user who has a result in both checks."""
    first, second = published(before).passes(test), published(after).passes(test)
    return [(first[user], second[user]) for user in first if user in second]


def comparison(before: str, after: str) -> str:
    rows = []
    for test in TESTS:
        pairs = paired(before, after, test)
        gain, p = difference_of(numpy.array([float(new) - old for old, new in pairs]))
        counts = [f"{sum(side)} of {len(pairs)}" for side in zip(*pairs, strict=True)]
        points = f"{100 * gain.value:+.0f} ({100 * gain.low:+.0f} to {100 * gain.high:+.0f})"
        rows.append([test, *counts, points, rounded_p(p)])
    return table(["Test", RUNS[before].title, RUNS[after].title, "Difference, points", "p"], rows)


def before_and_after(names: Sequence[str]) -> str:
    """On the users of the first."""
    users = {user for user, _ in published(names[0]).results}
    rows = []
    for name in names:
        cells = []
        for test in TESTS:
            passes = [one for user, one in published(name).passes(test).items() if user in users]
            cells.append(f"{sum(passes)} of {len(passes)}")
        rows.append([RUNS[name].title, *cells])
    return table(["Agent", *TESTS], rows)


def conversation(bug: Data) -> str:
    """With the agent's replies in the last session only. Long messages are cut in the middle."""
    chat = bug["chat"]
    last_session = max(n for n, (_, text) in enumerate(chat) if text == "a new session")
    lines = []
    for number, (who, text) in enumerate(chat):
        if not who or (who == "agent" and number < last_session):
            continue
        text = " ".join(text.split())
        if len(text) > 330:
            text = f"{text[:200]} [...] {text[-120:]}"
        lines.append(textwrap.fill(f"{who + ':':6} {text}", 96, subsequent_indent=" " * 7))
    return "\n".join(["```text", *lines, "```"])


def misread() -> str:
    """Each answer that a model has read, against what the check made of it."""
    read, right = Counter[str](), Counter[str]()
    for _, label in read_sheet(LABELS, ["run", "user", "test", "label"]):
        passed = published(label["run"]).results[label["user"], label["test"]].passed
        said = {True: "pass", False: "miss", None: "no result"}[passed]
        read[said] += 1
        right[said] += label["label"] == said
    rows = [[said, read[said], right[said]] for said in sorted(read)]
    share = f"{right.total()} ({right.total() / read.total():.1%})"
    return table(["The check said", "Read", "Right"], [*rows, ["all", read.total(), share]])


def blocks() -> dict[str, str]:
    """By a name that says where each belongs."""
    systems = played(SYSTEMS)
    blocks = {"rates": rates(systems), "verdicts": verdicts(systems), "misread": misread()}
    blocks["careful"] = comparison("blind-plain", "blind-careful")
    blocks["mended"] = comparison("blind-careful", "blind-mended")
    blocks["rules"] = comparison("blind-plain", "blind-rules")
    blocks["mended rates"] = rates(["blind-mended"])
    blocks["held-out rates"] = rates(["held-out-mended"])
    for name in played(FAULTS):
        blocks[name] = before_and_after([name, *HALF_REMEDIES.get(name, []), "blind-mended"])
    for name in played(RUNS):
        for bug in published(name).outcome["bugs"]:
            blocks[f"{name} {bug['test']}"] = conversation(bug)
    return blocks


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="print only the rates and verdicts on this model")
    if model := parser.parse_args().model:
        names = played(RUNS, model)
        if not names:
            parser.error(f"output/ has no archive of a check on {model}")
        print(rates(names, model), verdicts(names, model), sep="\n\n")
    else:
        for name, block in blocks().items():
            print(f"{name}\n\n{block}\n")
