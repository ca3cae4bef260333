"""The commands that try something and keep nothing: chat, probe and check-memory."""

import asyncio
import os
import sys
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from misremember.agents.memory import open_memory
from misremember.agents.memory.conformance import conformance
from misremember.cli.terminal import show, tell
from misremember.core.escape import well_formed
from misremember.core.secrets import without_secrets
from misremember.models.mock import MockModel
from misremember.models.pool import ModelPool
from misremember.protocols import PilotDesign
from misremember.results.reading import open_folder
from misremember.results.show import exchange
from misremember.runner.diagnostics import Snapshot, two_record_requests
from misremember.runner.session import finish
from misremember.study.pilot import pilot_experiment
from misremember.study.variables import Variables


def chat_command(arguments: Namespace) -> int:
    variables = Variables(os.environ, tell)
    snapshot = Snapshot.of(open_folder(arguments.folder).chosen(arguments.trial), arguments.turn)
    trial = snapshot.trial
    spec = (
        variables.agent(arguments.model)
        if arguments.model
        else variables.settled(trial.our_agent.model, "AGENT")
    )
    # The loop runs only during a call, so that Ctrl-C at the prompt ends the chat at once.
    with asyncio.Runner() as runner, suppress(KeyboardInterrupt):
        model = ModelPool(os.environ, variables.transport()).open(spec)
        tell(f"{trial.id} after turn {snapshot.turn}, as {spec.label}: Ctrl-D ends")
        try:
            for number, line in enumerate(sys.stdin):
                if question := well_formed(line.strip()):
                    reply = runner.run(model.complete(snapshot.request(spec, question, number)))
                    stopped = "" if reply.stop == "end" else f" [stopped: {reply.stop}]"
                    show(without_secrets(reply.text) + stopped)
        finally:
            runner.run(model.close())
    return 0


def probe_command(arguments: Namespace) -> int:
    if arguments.agent:
        from misremember.cli.checking import probe_agent  # it needs more than the standard library

        return probe_agent(arguments.agent)
    variables = Variables(os.environ, tell)
    agent = variables.agent(arguments.model)
    trial = pilot_experiment(PilotDesign.published(), agent, variables, 1).trials[0]

    async def fire() -> None:
        async with ModelPool(os.environ, variables.transport()) as pool:
            for name, request in two_record_requests(trial).items():
                reply = await pool.open(agent).complete(request)
                show(f"== {name} ({agent.label})\n{without_secrets(exchange(request, reply))}\n\n")

    finish(fire())
    return 0


def check_memory_command(arguments: Namespace) -> int:
    from misremember.core.validation import inline_table
    from misremember.study.factors import memory_levels

    failed = False
    for spec in memory_levels({"system": arguments.memory} | inline_table(arguments.options)):
        with TemporaryDirectory() as folder:
            make = open_memory(spec, os.environ)
            found = finish(conformance(make, MockModel("latest"), Path(folder)))
        for kind, texts in (("fault", found.faults), ("note", found.limits)):
            for text in texts:
                show(f"{kind}: {text}")
        show(f"{'FAILED' if found.faults else 'passed'}: {spec.column}")
        failed |= bool(found.faults)
    if not failed:
        tell("this check cannot see what a class sends to a service or keeps outside its methods")
    return int(failed)
