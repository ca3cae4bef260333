"""misremember summary"""

from argparse import Namespace

from misremember.cli.terminal import show, tell
from misremember.errors import InputError
from misremember.journal.folder import locked
from misremember.results.export import export
from misremember.results.reading import is_pilots, read_manifest, read_run
from misremember.results.summary import summary_of


def command(arguments: Namespace) -> int:
    folder = arguments.folder
    run = read_run(folder)
    try:
        if not is_pilots(folder):
            with locked(folder):
                run = export(folder, read_manifest(folder))
    except InputError as busy:
        tell(f"{busy}; its files are left as they are")
    show(summary_of(run))
    return 0
