#!/usr/bin/env python3
"""Talk to the agent of a finished trial. The same as `misremember chat`."""

import sys

from misremember.cli import program
from run_experiment import RUN_NAME

if __name__ == "__main__":
    sys.exit(program("chat", run_name=RUN_NAME))
