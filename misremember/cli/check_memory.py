"""misremember check-memory"""

import os
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from misremember.cli.terminal import show
from misremember.memory.conformance import broken_promises
from misremember.memory.systems import maker_for
from misremember.models.mock import MockModel
from misremember.runner.loop import finish
from misremember.study.memories import memory_levels
from misremember.study.validation import inline_table


def command(arguments: Namespace) -> int:
    failed = False
    for spec in memory_levels({"system": arguments.memory} | inline_table(arguments.options)):
        with TemporaryDirectory() as folder:
            make = maker_for(spec, os.environ)
            problems = finish(broken_promises(make, MockModel("latest"), Path(folder)))
        for problem in problems:
            show(f"fault: {problem}")
        show(f"{'FAILED' if problems else 'passed'}: {spec.column}")
        failed |= bool(problems)
    return int(failed)
