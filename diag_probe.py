#!/usr/bin/env python3
"""Fire the probes once at a two-record memory. The same as `misremember probe`."""

import sys

from misremember.cli import program

if __name__ == "__main__":
    sys.exit(program("probe"))
