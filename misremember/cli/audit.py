"""misremember audit"""

import json
from argparse import Namespace
from dataclasses import asdict

from misremember.auditing.folder import audit
from misremember.cli.terminal import show
from misremember.escape import one_line

_WARNINGS_SHOWN = 40


def command(arguments: Namespace) -> int:
    found = audit(arguments.folder)
    if arguments.json:
        show(json.dumps(asdict(found) | {"folder": str(found.folder), "ok": found.ok}, indent=1))
        return 0 if found.ok else 1
    warnings = sorted(found.warnings, key=lambda warning: bool(warning.file))
    for kind, findings in (("fault", found.faults), ("warning", warnings[:_WARNINGS_SHOWN])):
        for finding in findings:
            show(one_line(f"{kind}: {finding}"))
    if rest := warnings[_WARNINGS_SHOWN:]:
        show(f"{len(rest)} more warnings; --json lists them all")
    counts = f"trials {found.trials}, faults {len(found.faults)}, warnings {len(warnings)}"
    show(f"{'passed' if found.ok else 'FAILED'}: {counts}")
    return 0 if found.ok else 1
