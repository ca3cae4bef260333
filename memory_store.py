#!/usr/bin/env python3
"""Audit a run folder. The same as `misremember audit`."""

import sys

from misremember.cli import program

if __name__ == "__main__":
    sys.exit(program("audit"))
