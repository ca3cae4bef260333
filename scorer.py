#!/usr/bin/env python3
"""Judge stored replies again. The same as `misremember score`."""

import sys

from misremember.cli import main

if __name__ == "__main__":
    sys.exit(main(["score", *sys.argv[1:]]))
