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
        """Users first. A check that was killed has more than its manifest lists."""
        names = {path.stem for path in self.path.glob("journal/*.jsonl")} | set(
            self.manifest.trials
        )
        return sorted(names, key=lambda name: (not name.startswith("user"), len(name), name))

    def bug_files(self) -> dict[str, str]:
        """By its path in the folder, the text that each was written with."""
        files = {}
        for bug in (self.outcome() or {}).get("bugs", ()):
            if "toml" in bug and SAFE_NAME.fullmatch(bug["name"]):
                files[f"{BUGS}/{bug['name']}.toml"] = bug["toml"]
        return files

    def unedited_bug_files(self) -> Iterator[str]:
        for name, text in self.bug_files().items():
            if (self.path / name).is_file() and read_bytes(self.path / name) == text.encode():
                yield name

    def finished_users(self) -> int:
        return sum(one.finished and one.conversation.is_user for one in self.journals())

    def journals(self) -> Iterator[ConversationJournal]:
        for name in self.names():
            if (journal := self.journal(name)).entries:
                yield journal


@dataclass(frozen=True)
class Claim:
    """What a check asks of the folder that it is given."""

    agent: str
    judge: str
    identity: str  # a digest of all that must be the same for a conversation to be reused
    has_version: bool
    limits: Data  # those that, once raised, let an inconclusive check go on

    def why_not_resumed(self, held: CheckFolder) -> str:
        study = held.manifest.study
        if study.protocol != CHECK:
            return "release 0.2.0 played it, with other tests"
        if study.data["identity"] != self.identity:
            return "the agent, the judge, the release or what the users say has changed"
        outcome = held.outcome()
        has_new_limits = study.data["limits"] != self.limits
        may_go_on = (
            not outcome
            or not outcome["is_finished"]
            or (outcome["verdict"] == INCONCLUSIVE and has_new_limits)
        )
        users = self.limits.get("users", 0)  # None is as many as it takes
        plays_new_users = users is None or users > held.finished_users()
        if self.has_version or (may_go_on and plays_new_users):
            return ""
        return "with no `version`, nothing shows that the agent is still the same"


@contextmanager
def claimed(path: Path, claim: Claim) -> Iterator[tuple[CheckFolder, str]]:
    """With a notice, if an earlier check had to make way. A folder that is refused is untouched."""
    refuse_foreign(path)
    is_taken = (path / MANIFEST).exists()
    if is_taken and Manifest.load(path).study.protocol not in (CHECK, check_of_0_2.PROTOCOL):
        raise InputError(f"{path} holds a study, and not a check; choose another --out")
    with locked(path):
        study = {"protocol": CHECK, "varied": {}, "agent": claim.agent}
        study |= {"identity": claim.identity, "limits": claim.limits}
        manifest, notice = Manifest(CHECK, StudyRecord(study), claim.judge, {}), ""
        stale: list[str] = []
        if (path / MANIFEST).exists():
            held = CheckFolder.at(path)
            if cause := claim.why_not_resumed(held):
                target = _put_away(held)
                notice = f"This run starts afresh, since {cause}. The earlier one is in {target}."
            else:
                manifest.versions, manifest.trials = held.manifest.versions, held.manifest.trials
                stale = [*held.manifest.derived, *held.unedited_bug_files()]
        note_versions(manifest)
        # An earlier verdict must not pass for that of a check which is killed.
        report_files(path).discard()
        for name in stale:
            (path / name).unlink(missing_ok=True)
        manifest.save(path)
        yield CheckFolder(path, manifest), notice


def _put_away(held: RunFolder) -> Path:
    """Moves a whole check into a folder of its own, where it still opens. The manifest goes last,
    so that a crash on the way is mended by doing it again."""
    number = 1
    while (held.path / EARLIER_RUNS / str(number) / MANIFEST).exists():
        number += 1
    target, manifest = held.path / EARLIER_RUNS / str(number), held.manifest
    names = ["journal", "stores", LOG, OUTCOME, REPORT, FIGURES, BUGS]
    try:
        target.mkdir(parents=True, exist_ok=True)
        for name in (*names, *manifest.derived, *manifest.undigested, MANIFEST):
            if (held.path / name).exists():
                (held.path / name).rename(target / name)
    except OSError as error:
        raise WriteError(target, error) from None
    return target
