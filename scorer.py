#!/usr/bin/env python3
"""Judge stored replies again. The same as `misremember score`."""

import sys

from misremember.cli import program

if __name__ == "__main__":
    sys.exit(program("score"))
