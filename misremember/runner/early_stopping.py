"""A hook by which a run can end before its last trial."""

from misremember.agents.base import Resources
from misremember.journal.folder import RunFolder
from misremember.journal.trial_journal import Journal


class EarlyStopping:
    """This one never stops. Trials that are under way always finish."""

    has_stopped = False

    async def begin(self, folder: RunFolder, resources: Resources) -> None:
        """The folder is claimed, and no trial has been started."""

    def note(self, journal: Journal) -> None:
        """This run has done what it can for a trial."""
