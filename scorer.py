#!/usr/bin/env python3
"""Judge stored replies again. The same as `misremember score`."""

import sys

from misremember.cli import program
from run_experiment import RUN_NAME

if __name__ == "__main__":
    sys.exit(program("score", run_name=RUN_NAME))
