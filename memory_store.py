#!/usr/bin/env python3
"""Audit a run folder. The same as `misremember audit`."""

import sys

from misremember.cli import program
from run_experiment import RUN_NAME

if __name__ == "__main__":
    sys.exit(program("audit", run_name=RUN_NAME))
