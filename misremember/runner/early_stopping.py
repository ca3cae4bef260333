"""A hook by which a run can end before its last trial."""

from misremember.agents.base import Resources
from misremember.journal.folder import RunFolder
from misremember.journal.trial_journal import Journal


class EarlyStopping:
    """This one never stops. Trials that are under way always finish."""

    has_stopped = False

    def starts_afresh(self, held: RunFolder) -> bool:
        """Whether the run that the folder holds is put away, rather than resumed."""
        return False

    async def begin(self, folder: RunFolder, resources: Resources) -> None:
        """The folder is claimed, and no trial has been started."""

    def note(self, journal: Journal) -> None:
        """This run has done what it can for a trial."""

    def conclude(self, folder: RunFolder) -> None:
        """No more trials will be played, and the files are about to be derived."""
