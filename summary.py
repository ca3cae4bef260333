#!/usr/bin/env python3
"""Rebuild and print a run's summary. The same as `misremember summary`."""

import sys

from misremember.cli import main

if __name__ == "__main__":
    sys.exit(main(["summary", *sys.argv[1:]]))
