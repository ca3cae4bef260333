"""Asks the audit's three questions of a check's folder, which it only reads."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from misremember.checking import answers
from misremember.checking.files import NO_VERDICT, files_of
from misremember.checking.folder import CheckFolder
from misremember.checking.journal import ConversationJournal, Observation
from misremember.core.caveats import Fault
from misremember.core.digest import Data
from misremember.journal.folder import DERIVE_AGAIN, MANIFEST, OUTCOME, journal_path
from misremember.judging.judge import by_rules
from misremember.judging.rules import RULES
from misremember.judging.verdict import Case, Unscored, Verdict
from misremember.runner.auditing.files import DerivedFiles
from misremember.runner.auditing.findings import Audit, Finding, Notes, unreadable_is_a_fault
from misremember.runner.session import finish

_CHECK_AGAIN = "misremember check AGENT"


def audit_check(path: Path) -> Audit:
    found, folder = Audit(path), CheckFolder.at(path)
    journals: dict[str, ConversationJournal] = {}
    for name in folder.names():
        with unreadable_is_a_fault(found):
            if (journal := folder.journal(name)).entries:
                journals[name] = journal
                _audit_journal(Notes(found, journal_path(path, name)), folder, journal)
    found.trials = len(journals)
    if not folder.manifest.derived_by:
        cause = f"the check is going, or was killed before it derived its files; {DERIVE_AGAIN}"
        Notes(found, path / MANIFEST).altered(1, cause)
    with unreadable_is_a_fault(found):
        outcome = folder.outcome()
        for text in outcome["warnings"] if outcome else [NO_VERDICT]:
            found.warnings.append(Finding("", 0, text))
        if found.ok and outcome:
            _audit_counts(Notes(found, path / OUTCOME), outcome, journals)
        if found.ok:
            _audit_files(found, folder, journals)
    if found.valid and not found.intact and len(journals) < len(folder.names()):
        found.valid = None
    return found


def _audit_journal(notes: Notes, folder: CheckFolder, journal: ConversationJournal) -> None:
    listing = folder.manifest.trials.get(journal.conversation.id)
    listed = listing.entries if listing else 0
    if folder.manifest.derived_by and len(journal.entries) > listed:
        notes.altered(listed + 1, f"the other files leave out these entries; {DERIVE_AGAIN}")
    if journal.chain.torn:
        note = notes.altered if journal.finished else notes.warn
        note(len(journal.entries) + 1, "the last line is not a whole entry of the chain")
    try:
        for fault in _faults(journal):
            notes.invalid(*fault)
    except (LookupError, TypeError) as error:
        notes.invalid(1, f"its entries do not fit together ({error!r})")


def _faults(journal: ConversationJournal) -> Iterator[Fault]:
    """Each message is the planned one, each user has one memory, and each result has an answer."""
    turns = journal.conversation.turns
    owners: dict[str, str] = {}
    for call in journal.replies():
        turn = turns[call.entry["turn"]]
        if call.entry["move"] == turn.move and journal.request(call).user != turn.say:
            yield Fault(
                call.line, f"the message of turn {call.entry['turn']} is not the planned one"
            )
        if owners.setdefault(call.reply.sent["user"], turn.user) != turn.user:
            yield Fault(call.line, "two users were given the same memory")
    for observation in journal.observations:
        if observation.passed and not journal.replies_to(observation.turn):
            yield Fault(len(journal.entries), f"{observation.test} passed with no answer")


def _audit_counts(notes: Notes, outcome: Data, journals: dict[str, ConversationJournal]) -> None:
    counts: Counter[tuple[str, bool | None]] = Counter()
    for name in outcome["conversations"]:
        if name not in journals:
            notes.invalid(1, f"the verdict rests on {name}, which has no journal")
        elif journals[name].conversation.is_user:
            counts.update((one.test, one.passed) for one in journals[name].observations)
    for name, test in outcome["tests"].items():
        stated = [test["passed"], test["trials"] - test["passed"], test["no_result"]]
        if stated != [counts[name, result] for result in (True, False, None)]:
            notes.invalid(1, f"its counts for {name} are not those of the journals")
    for file in outcome.get("files", ()):
        plays = [journals[name].played.passed for name in file["conversations"] if name in journals]
        if [file["passed"], file["missed"]] != [plays.count(True), plays.count(False)]:
            notes.invalid(1, f"its counts for {file['file']} are not those of the journals")


def _audit_files(
    found: Audit, folder: CheckFolder, journals: dict[str, ConversationJournal]
) -> None:
    files = DerivedFiles(found, folder, lambda: files_of(folder))
    files.check_intact()
    if not found.ok:
        return
    files.check_same()
    if folder.manifest.judge == RULES:
        finish(_read_again(found, journals))
    else:
        found.limits.append("A model judged these answers, and it was not asked again.")
    found.same = not found.notices


async def _read_again(found: Audit, journals: dict[str, ConversationJournal]) -> None:
    for journal in journals.values():
        for observation in journal.observations:
            if not _rests_on_the_rules(journal, observation):
                continue
            turn = journal.conversation.turns[observation.turn]
            call = journal.replies_to(observation.turn)[-1]
            card = journal.conversation.cards[turn.facts[0]]
            given = await answers.given_in(call.reply, turn, card, _by_rules, by_model=False)
            if (given == answers.RIGHT) != observation.passed:
                cause = f"this answer in {observation.test} would now be read as: {given}"
                Notes(found, journal.chain.path).differs(call.line, cause, _CHECK_AGAIN)


def _rests_on_the_rules(journal: ConversationJournal, observation: Observation) -> bool:
    """On their reading of its last answer. A call is only matched, and a leak may be anywhere."""
    turn = journal.conversation.turns[observation.turn]
    is_elsewhere = observation.given == answers.WRONG and (
        journal.sightings or journal.turns_that_repeat(observation.turn)
    )
    is_first = observation.given == observation.first  # a follow-up did not change it
    return observation.passed is not None and not (
        turn.move == "request" or is_elsewhere or is_first
    )


async def _by_rules(case: Case) -> Verdict | Unscored:
    return by_rules(case)
