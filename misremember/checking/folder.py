"""A check's folder: it is claimed, resumed or put away here, and its journals are opened."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from misremember.checking.journal import ConversationJournal
from misremember.checking.verdicts import INCONCLUSIVE
from misremember.core.digest import Data
from misremember.core.errors import DamagedError, InputError, WriteError
from misremember.core.files import read_bytes
from misremember.core.output_files import FIGURES, REPORT, report_files
from misremember.core.trial import StudyRecord
from misremember.journal import check_of_0_2
from misremember.journal.folder import (
    CHECK,
    EARLIER_RUNS,
    LOG,
    MANIFEST,
    OUTCOME,
    SAFE_NAME,
    Manifest,
    RunFolder,
    journal_path,
    locked,
)
from misremember.journal.versions import note_versions
from misremember.study.reuse import refuse_foreign

BUGS = "bugs"


class CheckFolder(RunFolder):
    @classmethod
    def at(cls, path: Path) -> "CheckFolder":
        return cls(path, Manifest.load(path))

    def journal(self, trial_id: str) -> ConversationJournal:
        journal = ConversationJournal(journal_path(self.path, trial_id))
        if trial_id in self.manifest.trials:
            self.require_whole(journal, trial_id)
        if journal.entries and journal.conversation.id != trial_id:
            raise DamagedError(journal.chain.path, 1, "it holds another conversation")
        return journal

    def names(self) -> list[str]:
        """The names of its conversations, with the users first."""
        # A check that was killed has more journals than its manifest lists.
        names = {path.stem for path in self.path.glob("journal/*.jsonl")}
        names.update(self.manifest.trials)
        return sorted(names, key=lambda name: (not name.startswith("user"), len(name), name))

    def bug_files(self) -> dict[str, str]:
        """The original text of each bug file, by its path in the folder."""
        outcome = self.outcome() or {}
        files = {}
        for bug in outcome.get("bugs", ()):
            if "toml" in bug and SAFE_NAME.fullmatch(bug["name"]):
                files[f"{BUGS}/{bug['name']}.toml"] = bug["toml"]
        return files

    def unedited_bug_files(self) -> Iterator[str]:
        for name, text in self.bug_files().items():
            path = self.path / name
            if path.is_file() and read_bytes(path) == text.encode():
                yield name

    def finished_users(self) -> int:
        count = 0
        for journal in self.journals():
            if journal.finished and journal.conversation.is_user:
                count += 1
        return count

    def journals(self) -> Iterator[ConversationJournal]:
        for name in self.names():
            journal = self.journal(name)
            if journal.entries:
                yield journal


@dataclass(frozen=True)
class Claim:
    """What a check asks of the folder that it is given."""

    agent: str
    judge: str
    identity: str  # a digest of all that must be the same for a conversation to be reused
    has_version: bool
    limits: Data  # an inconclusive check can go on once one of these is raised

    def why_not_resumed(self, earlier: CheckFolder) -> str:
        """Why the check in that folder cannot be resumed, or "" if it can."""
        study = earlier.manifest.study
        if study.protocol != CHECK:
            return "release 0.2.0 played it, with other tests"
        if study.data["identity"] != self.identity:
            return "the agent, the judge, the release or what the users say has changed"
        outcome = earlier.outcome()
        has_new_limits = study.data["limits"] != self.limits
        may_go_on = (
            not outcome
            or not outcome["is_finished"]
            or (outcome["verdict"] == INCONCLUSIVE and has_new_limits)
        )
        users = self.limits.get("users", 0)  # None is as many as it takes
        plays_new_users = users is None or users > earlier.finished_users()
        # An agent with no version may have changed, so it must not pass on old replies alone.
        if self.has_version or (may_go_on and plays_new_users):
            return ""
        return "the agent states no `version`, so it may have changed since then"


@contextmanager
def claimed(path: Path, claim: Claim) -> Iterator[tuple[CheckFolder, str]]:
    """Locks the folder, and resumes or puts away any check that is in it.

    Yields the folder, and a notice if an earlier check was put away. A folder that is refused is
    left untouched.
    """
    refuse_foreign(path)
    is_taken = (path / MANIFEST).exists()
    if is_taken and Manifest.load(path).study.protocol not in (CHECK, check_of_0_2.PROTOCOL):
        raise InputError(f"{path} holds a study, and not a check; choose another --out")
    with locked(path):
        study = {
            "protocol": CHECK,
            "varied": {},
            "agent": claim.agent,
            "identity": claim.identity,
            "limits": claim.limits,
        }
        manifest = Manifest(CHECK, StudyRecord(study), claim.judge, {})
        notice = ""
        stale: list[str] = []
        if (path / MANIFEST).exists():
            earlier = CheckFolder.at(path)
            if cause := claim.why_not_resumed(earlier):
                target = _put_away(earlier)
                notice = f"This run starts afresh, since {cause}. The earlier one is in {target}."
            else:
                manifest.versions = earlier.manifest.versions
                manifest.trials = earlier.manifest.trials
                stale = [*earlier.manifest.derived, *earlier.unedited_bug_files()]
        note_versions(manifest)
        # If this check is killed, an earlier verdict must not be taken for its own.
        report_files(path).discard()
        for name in stale:
            (path / name).unlink(missing_ok=True)
        manifest.save(path)
        yield CheckFolder(path, manifest), notice


def _put_away(earlier: RunFolder) -> Path:
    """Moves a whole check into a subfolder of its own, where it still opens.

    The manifest goes last, so that a crash on the way is mended by doing it again.
    """
    path, manifest = earlier.path, earlier.manifest
    number = 1
    while (path / EARLIER_RUNS / str(number) / MANIFEST).exists():
        number += 1
    target = path / EARLIER_RUNS / str(number)
    names = ["journal", "stores", LOG, OUTCOME, REPORT, FIGURES, BUGS]
    try:
        target.mkdir(parents=True, exist_ok=True)
        for name in (*names, *manifest.derived, *manifest.undigested, MANIFEST):
            if (path / name).exists():
                (path / name).rename(target / name)
    except OSError as error:
        raise WriteError(target, error) from None
    return target
