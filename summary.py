#!/usr/bin/env python3
"""Rebuild and print a run's summary. The same as `misremember summary`."""

import sys

from misremember.cli import program

if __name__ == "__main__":
    sys.exit(program("summary"))
