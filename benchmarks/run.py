"""Measures misremember beside its targets, on Linux or macOS. Exits 1 if one is missed."""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from bench import ROOT, Bench
from parts import PARTS

# Without bytecode, each start would be charged for compiling the SDK.
COMPILE = (
    "import compileall, sys, sysconfig\n"
    "for folder in (sysconfig.get_path('purelib'), *sys.argv[1:]):\n"
    "    compileall.compile_dir(folder, quiet=2, workers=0)"
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all if none is named")
    parser.add_argument("--peer", metavar="PYTHON", help="a Python that has inspect-ai and openai")
    parser.add_argument("--model", default="gpt-4o-mini", help="the OpenAI model that is asked for")
    flags = parser.parse_args()
    if unknown := [name for name in flags.parts if name not in PARTS]:
        parser.error(f"no such part: {unknown[0]}")
    peer = flags.peer and os.path.abspath(flags.peer)  # resolving the link would leave its venv
    if peer and not Path(peer).is_file():
        parser.error(f"--peer: no such file: {peer}")
    for python in filter(None, (sys.executable, peer)):
        subprocess.run([python, "-c", COMPILE, str(ROOT / "misremember")], check=True)
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), flags.model, peer)
        for name in flags.parts or PARTS:
            print(f"\n{name} (load {os.getloadavg()[0]:.1f}): {PARTS[name].__doc__}", flush=True)
            PARTS[name](bench)
    print(f"\nTargets missed: {len(bench.missed)} (load {os.getloadavg()[0]:.1f})")
    return int(bool(bench.missed))


if __name__ == "__main__":
    sys.exit(main())
