"""Checks that a wheel holds every file of the package and nothing else. Run it in the checkout."""

import sys
from pathlib import Path
from zipfile import ZipFile

with ZipFile(sys.argv[1]) as wheel:
    held = {name for name in wheel.namelist() if not name.split("/")[0].endswith(".dist-info")}
expected = {
    path.as_posix()
    for path in Path("misremember").rglob("*")
    if path.is_file() and "__pycache__" not in path.parts
}
faults = [f"missing from the wheel: {name}" for name in sorted(expected - held)]
faults += [f"not part of the package: {name}" for name in sorted(held - expected)]
sys.exit("\n".join(faults) or None)
