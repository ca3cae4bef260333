"""Every command and flag."""

from argparse import ArgumentParser
from pathlib import Path

from misremember import __version__

_MODEL = "provider/model, such as openai/gpt-6-luna, local/NAME or mock/latest"
_JUDGE = "provider/model, or rules for the keyless judge"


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
            added.add_argument("folder", metavar="DIR", type=Path, help="a run folder")
        return added

    run = command("run", "run the pilot experiment, or resume it")
    run.add_argument("--out", metavar="DIR", type=Path, help="the run folder (output/NAME)")
    run.add_argument("--model", metavar="M", help=_MODEL)
    run.add_argument("--judge", metavar="M", help=_JUDGE)
    run.add_argument("--replicates", metavar="N", type=int, help="trials for each condition")
    run.add_argument("--concurrency", metavar="N", type=int, help="calls in flight per endpoint")

    command("summary", "rebuild and print a run's summary", folder=True)

    score = command("score", "judge stored replies again, with no agent call", folder=True)
    score.add_argument("--judge", metavar="M", action="append", help=f"{_JUDGE}; may be repeated")
    score.add_argument("--concurrency", metavar="N", type=int, help="calls in flight per endpoint")

    chat = command("chat", "talk to the agent of a finished trial; nothing is kept", folder=True)
    chat.add_argument("--trial", help="which trial (the first)")
    chat.add_argument("--turn", metavar="N", type=int, help="its memory after this turn (the last)")
    chat.add_argument("--model", metavar="M", help=f"{_MODEL} (the trial's own)")

    probe = command("probe", "fire the probes once at a two-record memory and show everything")
    probe.add_argument("--model", metavar="M", help=_MODEL)
    return parser
