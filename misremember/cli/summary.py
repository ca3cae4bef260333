"""misremember summary"""

from argparse import Namespace

from misremember.cli.terminal import show, tell
from misremember.errors import InputError
from misremember.journal.folder import locked
from misremember.results.reading import is_pilots, read_manifest, read_run
from misremember.runner.deriving import Outcome, derive


def command(arguments: Namespace) -> int:
    folder, outcome = arguments.folder, None
    if not is_pilots(folder):
        read_manifest(folder)  # what is refused is refused before the lock touches the folder
        try:
            with locked(folder):
                outcome = derive(folder, read_manifest(folder))
        except InputError as obstacle:
            tell(f"{obstacle}; the files are left as they are")
    show((outcome or Outcome(read_run(folder))).text())
    return 0
