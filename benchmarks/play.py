"""Plays a study as `misremember run` does, and prints what the command line does not show.

Usage: play.py STUDY (shared | naive). Prints the seconds of play, without the loading of a model,
and the output tokens of the calls that were made.
"""

import asyncio
import json
import sys
import time
from dataclasses import replace

from misremember.core.watcher import Watcher
from misremember.runner.config import Flags, prepare
from misremember.runner.session import run_experiment


class Stopwatch(Watcher):
    def begin(self, opening: str, answers: int) -> None:
        self._started = time.perf_counter()

    def end(self) -> None:
        self.seconds = time.perf_counter() - self._started


def main(study: str, mode: str) -> None:
    watch = Stopwatch()
    experiment, config = prepare(study, Flags(), watch)
    outcome = asyncio.run(run_experiment(experiment, replace(config, share=mode == "shared")))
    if outcome.stops:
        sys.exit("\n".join(map(str, outcome.stops)))
    spent = [spend for result in outcome.run.results for spend in result.spend.values()]
    print(json.dumps({"seconds": watch.seconds, "output": sum(s.usage["output"] for s in spent)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
