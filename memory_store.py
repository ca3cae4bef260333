#!/usr/bin/env python3
"""Audit a run folder. The same as `misremember audit`."""

import sys

from misremember.cli import main

if __name__ == "__main__":
    sys.exit(main(["audit", *sys.argv[1:]]))
