"""The commands that give verdicts: score, judge-check and review."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from misremember.cli.running import conclude
from misremember.cli.terminal import show, tell, watcher
from misremember.core.errors import InputError
from misremember.core.escape import well_formed
from misremember.judging.rules import RULES
from misremember.judging.verdict import names
from misremember.results.reading import open_folder, read_run
from misremember.results.review import Decision, Item, amended, queue, read_decisions, write_sheet
from misremember.results.summary import between_judges, summary_of
from misremember.runner.config import RunConfig
from misremember.runner.deriving import Outcome
from misremember.runner.judging import check_judge, chosen_judges, record_decisions, rescore
from misremember.runner.replay import writable
from misremember.runner.session import finish
from misremember.study.variables import Variables


def score_command(arguments: Namespace) -> int:
    folder, out = open_folder(arguments.folder), arguments.out
    variables = Variables(os.environ, tell)
    judges = chosen_judges(folder, arguments.judge or (), variables)
    transport = variables.transport(arguments.concurrency)

    def judge_in(place: Path | None) -> Outcome:
        config = RunConfig(writable(folder.path, place), judges[0], transport, os.environ)
        return finish(rescore(config, judges[1:]))

    if folder.read_only and not out and not any(judges):
        with TemporaryDirectory() as scratch:  # the rules judge costs nothing, so nothing is lost
            outcome = judge_in(Path(scratch))
        show(summary_of(outcome.run))
    elif conclude(outcome := judge_in(out), out or folder.path):
        return 1
    show("\n" + between_judges(outcome.run))
    return 0


def judge_check_command(arguments: Namespace) -> int:
    variables = Variables(os.environ, tell)
    judge = variables.judge(None, arguments.judge)
    folder = arguments.out or Path("output", "judge-check")
    config = RunConfig(folder, judge, variables.transport(), os.environ, watcher())
    show(finish(check_judge(config, held_out=arguments.held_out)))
    return 0


def review_command(arguments: Namespace) -> int:
    by = (arguments.by or "").strip()
    if well_formed(by) != by:
        raise InputError("--by must be given in UTF-8")
    if arguments.sample < 0:
        raise InputError("--sample cannot be negative")
    if not (by or arguments.to_csv or arguments.from_csv):
        raise InputError("say who is reviewing, with --by NAME")
    run = read_run(open_folder(arguments.folder))
    if run.outcome:
        raise InputError(f"{arguments.folder} holds a check, whose verdict no review can change")
    if arguments.to_csv:
        items = queue(run, arguments.sample, arguments.seed)
        write_sheet(arguments.to_csv, items, run.judge)
        show(f"{len(items)} answers to review are in {arguments.to_csv}")
        return 0
    decisions: Iterable[Decision] = []
    if arguments.from_csv:
        decisions = read_decisions(arguments.from_csv, run, by)
    folder = writable(arguments.folder, arguments.out)
    if not arguments.from_csv:
        decisions = _interview(
            queue(read_run(open_folder(folder)), arguments.sample, arguments.seed), by, run.judge
        )
    show(f"{record_decisions(folder, decisions)} decisions added to {folder}")
    return 0


def _interview(items: list[Item], by: str, judge: str) -> Iterator[Decision]:
    for number, item in enumerate(items, 1):
        fact, answer = item.answer.fact, item.answer
        judged = ", ".join(f"{short} {cell}" for short, cell in item.judged().items())
        estimate = " (the level is an estimate)" if judge == RULES else ""
        show(
            f"\n[{number}/{len(items)}] {item.trial.id} {answer.step.id} ({item.why})\n"
            f"Fact: {fact.statement} Levels rate {fact.new}.\n"
            f"Question: {answer.step.prompt}\nAnswer: {answer.text}\n"
            f"Judge {judge}: {judged if answer.verdict else 'unscored'}{estimate}"
        )
        try:
            if decision := _decide(item, by):
                yield decision
        except EOFError:
            return


def _decide(item: Item, by: str) -> Decision | None:
    fact, judged = item.answer.fact, item.judged()
    hints = {
        "name": ", ".join(names(fact)),
        "level": "0-4",
        "confidence": "0-3",
        "conflict": "y, n",
    }
    while (choice := _ask("(a)gree, (c)hange, (s)kip or (q)uit?")[:1].lower()) != "s":
        if choice == "q":
            raise EOFError
        if choice in ("a", "c"):
            changes = {}
            if choice == "c":
                for name, hint in hints.items():
                    changes[name] = _ask(f"{name} ({hint}); Enter keeps {judged[name]!r}")
            try:
                return Decision(item, amended(judged, changes, fact), by)
            except ValueError as error:
                tell(f"not recorded: {error}")
    return None


def _ask(prompt: str) -> str:
    tell(prompt)
    if not (line := sys.stdin.readline()):
        raise EOFError
    return line.strip()
