"""Every command and flag."""

from argparse import ArgumentParser
from functools import cache
from pathlib import Path

from misremember import __version__

_MODEL = "provider/model, such as openai/gpt-6-luna, local/NAME or mock/latest"
_JUDGE = "provider/model, or rules for the keyless judge"
_JUDGE_AGAIN = "provider/model, rules, or a study file for its judge; may be repeated"
_STUDY = "a study file, or the name of a bundled one"
_FOLDER = "a run folder; without it, the one that run_experiment.py wrote"
_COPY = "work on a replay in this folder, and leave DIR as it is"


@cache
def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="misremember",
        description="Measure what an LLM agent does when its memory holds contradictory records.",
        epilog="Exit 0: done. 1: faults found, or work is left. 2: bad input, nothing spent.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, *, folder: bool = False) -> ArgumentParser:
        added = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        if folder:
            added.add_argument("folder", metavar="DIR", type=Path, nargs="?", help=_FOLDER)
        return added

    run = command("run", "run or resume a study; without one, the pilot experiment")
    run.add_argument("study", metavar="STUDY", nargs="?", help=_STUDY)
    plan = command("plan", "print a study's arms, calls, cost and power, with no call")
    plan.add_argument("study", metavar="STUDY", help=_STUDY)
    plan.add_argument("--json", action="store_true", help="print the plan as JSON")
    plan.add_argument("--out", metavar="DIR", type=Path, help="count only what this folder lacks")
    for either in (run, plan):
        either.add_argument("--model", metavar="M", help=_MODEL)
        either.add_argument("--judge", metavar="M", help=_JUDGE)
        either.add_argument("--replicates", metavar="N", type=int, help="for each arm and scenario")
    run.add_argument("--out", metavar="DIR", type=Path, help="the run folder (output/NAME)")
    run.add_argument("--concurrency", metavar="N", type=int, help="calls in flight per endpoint")
    run.add_argument("--max-calls", metavar="N", type=int, help="stop within this many new calls")
    run.add_argument("--max-cost", metavar="X", type=float, help="stop at this much new cost")
    run.add_argument("--no-report", action="store_true", help="do not write report.html")

    test = command("check", "pass or fail an agent's memory, with simulated users")
    test.epilog = "Exit 0: pass. 1: fail. 2: bad input. 3: inconclusive. 4: it could not be run."
    hunt = command("hunt", "look for rarer bugs in an agent's memory, with longer stories")
    hunt.epilog = "Exit 0: nothing found. 1: a bug. 2: bad input. 3: inconclusive. 4: not run."
    _add_agent_flags(test)
    _add_agent_flags(hunt)
    test.add_argument(
        "--conversation", metavar="PATH", help="play only this bug file, or this folder of them"
    )
    test.add_argument(
        "--at-least", metavar="X", type=float, default=0.8, help="the share to reach (0.8)"
    )
    test.add_argument("--tests", metavar="A,B", help="the tests to run (all but acts)")
    test.add_argument("--skip", metavar="A,B", help="tests to leave out")
    test.add_argument("--users", metavar="N", type=int, help="play exactly this many users")
    test.add_argument(
        "--baseline", metavar="PATH", help="an earlier check or its baseline.json; fail if worse"
    )

    init = command("init", "write a commented study and scenario, or an agent file")
    init.add_argument("folder", metavar="DIR", type=Path, nargs="?", default=Path(), help="(here)")
    init.add_argument(
        "--agent", metavar="KIND", help="openai, langgraph, adk, a2a, vercel or command"
    )

    command("summary", "rebuild and print a run's summary", folder=True)

    score = command("score", "judge stored replies again, with no agent call", folder=True)
    score.add_argument("--judge", metavar="M", action="append", help=_JUDGE_AGAIN)
    score.add_argument("--concurrency", metavar="N", type=int, help="calls in flight per endpoint")
    score.add_argument("--out", metavar="NEW", type=Path, help=_COPY)

    audit = command("audit", "check that a run's files are intact and valid", folder=True)
    audit.add_argument("--json", action="store_true", help="print the findings as JSON")

    show = command("show", "print a trial's memory, or the request behind a reply", folder=True)
    show.add_argument("--trial", help="which trial (the first)")
    show.add_argument("--step", help="a step, such as t7 or t5.probe.direct")
    show.add_argument("--checkpoint", type=int, choices=(1, 4, 7, 10), help="of a continuity trial")
    show.add_argument(
        "--view",
        choices=("conversation-brief", "lineage", "latest-carry-package", "latest-role-state"),
        help="one view of the checkpoint (all four)",
    )

    replay = command("replay", "play a recorded run through the engine again", folder=True)
    replay.add_argument("--out", metavar="NEW", type=Path, required=True, help="the new folder")
    replay.add_argument("--model", metavar="M", help="put the recorded prompts to this model")
    replay.add_argument("--judge", metavar="M", help=f"with --model: {_JUDGE}")

    review = command("review", "check high levels, disputes and a sample yourself", folder=True)
    review.add_argument("--by", metavar="NAME", help="who decides")
    review.add_argument("--sample", metavar="N", type=int, default=10, help="random answers (10)")
    review.add_argument("--seed", metavar="N", type=int, default=0, help="draws the sample (0)")
    review.add_argument("--out", metavar="NEW", type=Path, help=_COPY)
    sheet = review.add_mutually_exclusive_group()
    sheet.add_argument("--to-csv", metavar="FILE", type=Path, help="write a sheet to fill in")
    sheet.add_argument("--from-csv", metavar="FILE", type=Path, help="take a filled sheet back")

    check = command("judge-check", "measure a judge on the bundled model-labelled cases")
    check.add_argument("--judge", metavar="M", default="rules", help=_JUDGE)
    check.add_argument("--held-out", action="store_true", help="skip the development cases")
    check.add_argument("--out", metavar="DIR", type=Path, help="keeps replies (output/judge-check)")

    memory = command(
        "check-memory", "look for signs that a memory is shared, or that recall leaves a trace"
    )
    memory.add_argument("memory", metavar="MEMORY", help="module:Class, or a built-in's name")
    memory.add_argument("--options", default="", help="as in a study file: 'k = 3, extract = true'")

    drift = command("drift", "trace how a belief, or any series of vectors, drifts")
    drift.add_argument(
        "source", metavar="SOURCE", help="demo, a CSV or JSONL file, or a run folder"
    )
    drift.add_argument("--out", metavar="DIR", type=Path, required=True, help="for trace and plot")
    drift.add_argument("--rates", metavar="A,B,C", help="the three tiers' rates, falling")
    drift.add_argument("--start", choices=("first", "zero"), help="where the tiers start")
    drift.add_argument(
        "--signal",
        choices=("auto", "answers", "probability", "embedding"),
        help="for a run: what stands for the agent's belief (auto)",
    )

    report = command("report", "write a self-contained report.html, and its figures as files")
    report.add_argument("folders", metavar="DIR", type=Path, nargs="+", help="one run, or several")
    report.add_argument("--out", metavar="DIR", type=Path, help="where to write (the run's folder)")

    chat = command("chat", "talk to the agent of a finished trial; nothing is kept", folder=True)
    chat.add_argument("--trial", help="which trial (the first)")
    chat.add_argument("--turn", metavar="N", type=int, help="its memory after this turn (the last)")
    chat.add_argument("--model", metavar="M", help=f"{_MODEL} (the trial's own)")

    probe = command("probe", "send your agent two messages, and show what goes out and comes back")
    probed = probe.add_mutually_exclusive_group()
    probed.add_argument(
        "agent", metavar="AGENT", nargs="?", help="without one, the pilot's probes go to a model"
    )
    probed.add_argument("--model", metavar="M", help=_MODEL)

    facts = command("facts", "have a model write a table of facts for a narrow agent")
    facts.add_argument(
        "subject", metavar="SUBJECT", help='such as "a parcel courier\'s support desk"'
    )
    facts.add_argument("--model", metavar="M", help=_MODEL)
    facts.add_argument("--count", metavar="N", type=int, default=30, help="how many facts (30)")
    facts.add_argument(
        "--out", metavar="FILE", type=Path, default=Path("facts.csv"), help="(facts.csv)"
    )
    return parser


def _add_agent_flags(command: ArgumentParser) -> None:
    add = command.add_argument
    add(
        "agent", metavar="AGENT", help="agent.toml, module:Class, module:function or provider/model"
    )
    add("--facts", metavar="FILE", help="a CSV or JSONL table, or bank:N (the bank)")
    add("--wording", metavar="FILE", help="what the users say, such as in German")
    add("--judge", metavar="M", help=f"{_JUDGE} (rules)")
    add("--max-messages", metavar="N", type=int, help="send no more than this (2000)")
    add("--concurrency", metavar="N", type=int, help="users at a time (8)")
    add("--seed", metavar="N", type=int, help="deals the facts and the forms (0)")
    add("--out", metavar="DIR", help="keep or resume it here (a new one in output/)")
    add("--json", action="store_true", help="print the result as JSON")
    add("--junit", metavar="FILE", type=Path, help="also write it as JUnit XML")
