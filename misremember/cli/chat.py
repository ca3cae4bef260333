"""misremember chat"""

import asyncio
import os
import sys
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace

from misremember.cli.terminal import show, tell
from misremember.escape import well_formed
from misremember.models.pool import ModelPool
from misremember.results.reading import read_journal
from misremember.runner.diagnostics import Snapshot
from misremember.study.variables import Variables


def command(arguments: Namespace) -> int:
    variables = Variables(os.environ, tell)
    snapshot = Snapshot.of(read_journal(arguments.folder, arguments.trial), arguments.turn)
    trial = snapshot.trial
    spec = (
        variables.agent(arguments.model)
        if arguments.model
        else variables.settled(trial.model, "AGENT")
    )
    snapshot = replace(snapshot, trial=replace(trial, model=spec))
    # The loop runs only during a call, so that Ctrl-C at the prompt ends the chat at once.
    with asyncio.Runner() as runner, suppress(KeyboardInterrupt):
        model = ModelPool(os.environ, variables.transport()).open(spec)
        tell(f"{trial.id} after turn {snapshot.turn}, as {spec.label}: Ctrl-D ends")
        try:
            for number, line in enumerate(sys.stdin):
                if question := well_formed(line.strip()):
                    reply = runner.run(model.complete(snapshot.request(question, number)))
                    show(reply.text + ("" if reply.stop == "end" else f" [stopped: {reply.stop}]"))
        finally:
            runner.run(model.close())
    return 0
