#!/usr/bin/env python3
"""Rebuild and print a run's summary. The same as `misremember summary`."""

import sys

from misremember.cli import program
from run_experiment import RUN_NAME

if __name__ == "__main__":
    sys.exit(program("summary", run_name=RUN_NAME))
