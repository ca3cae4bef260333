#!/usr/bin/env python3
"""Talk to the agent of a finished trial. The same as `misremember chat`."""

import sys

from misremember.cli import program

if __name__ == "__main__":
    sys.exit(program("chat"))
