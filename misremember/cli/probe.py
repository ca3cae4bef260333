"""misremember probe"""

import os
from argparse import Namespace

from misremember.cli.terminal import show, tell
from misremember.models.pool import ModelPool
from misremember.results.showing import exchange
from misremember.runner.diagnostics import two_record_requests
from misremember.runner.loop import finish
from misremember.study.pilot import PilotDesign, pilot_experiment
from misremember.study.variables import Variables


def command(arguments: Namespace) -> int:
    variables = Variables(os.environ, tell)
    agent = variables.agent(arguments.model)
    trial = pilot_experiment(PilotDesign.published(), agent, variables, 1).trials[0]

    async def fire() -> None:
        async with ModelPool(os.environ, variables.transport()) as pool:
            for name, request in two_record_requests(trial).items():
                reply = await pool.open(agent).complete(request)
                show(f"== {name} ({agent.label})\n{exchange(request, reply)}\n\n")

    finish(fire())
    return 0
