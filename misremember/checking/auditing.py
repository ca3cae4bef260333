"""Audits a check's folder without changing it.

As for a study, it asks: is the folder intact, is it valid, and would this version say the same?
"""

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
    audit = Audit(path)
    folder = CheckFolder.at(path)
    journals: dict[str, ConversationJournal] = {}
    for name in folder.names():
        with unreadable_is_a_fault(audit):
            journal = folder.journal(name)
            if journal.entries:
                journals[name] = journal
                _audit_journal(Notes(audit, journal_path(path, name)), folder, journal)
    audit.trials = len(journals)
    if not folder.manifest.derived_by:
        cause = f"the check is going, or was killed before it derived its files; {DERIVE_AGAIN}"
        Notes(audit, path / MANIFEST).altered(1, cause)
    with unreadable_is_a_fault(audit):
        outcome = folder.outcome()
        warnings = outcome["warnings"] if outcome else [NO_VERDICT]
        for warning in warnings:
            audit.warnings.append(Finding("", 0, warning))
        if audit.ok and outcome:
            _audit_counts(Notes(audit, path / OUTCOME), outcome, journals)
        if audit.ok:
            _audit_files(audit, folder, journals)
    if audit.valid and not audit.intact and len(journals) < len(folder.names()):
        audit.valid = None  # a journal that could not be read may or may not be valid
    return audit


def _audit_journal(notes: Notes, folder: CheckFolder, journal: ConversationJournal) -> None:
    listing = folder.manifest.trials.get(journal.conversation.id)
    listed_entries = listing.entries if listing else 0
    if folder.manifest.derived_by and len(journal.entries) > listed_entries:
        cause = (
            "the journal has entries that were added after the other files were written; "
            f"{DERIVE_AGAIN}"
        )
        notes.altered(listed_entries + 1, cause)
    if journal.chain.torn:
        note = notes.altered if journal.finished else notes.warn
        note(len(journal.entries) + 1, "the last line is not a whole entry of the chain")
    try:
        for fault in _faults(journal):
            notes.invalid(*fault)
    except (LookupError, TypeError) as error:
        notes.invalid(1, f"its entries do not fit together ({error!r})")


def _faults(journal: ConversationJournal) -> Iterator[Fault]:
    """Each message must be the planned one, no memory may be shared, and a pass needs an answer."""
    turns = journal.conversation.turns
    user_by_memory: dict[str, str] = {}
    for call in journal.replies():
        number = call.entry["turn"]
        turn = turns[number]
        is_follow_up = call.entry["move"] != turn.move
        if not is_follow_up and journal.request(call).user != turn.say:
            yield Fault(call.line, f"the message of turn {number} is not the planned one")
        first_user = user_by_memory.setdefault(call.reply.sent["user"], turn.user)
        if first_user != turn.user:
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
            for observation in journals[name].observations:
                counts[observation.test, observation.passed] += 1
    for name, test in outcome["tests"].items():
        stated = [test["passed"], test["trials"] - test["passed"], test["no_result"]]
        if stated != [counts[name, True], counts[name, False], counts[name, None]]:
            notes.invalid(1, f"its counts for {name} are not those of the journals")
    for file in outcome.get("files", ()):
        plays = []
        for name in file["conversations"]:
            if name in journals:
                plays.append(journals[name].played.passed)
        if [file["passed"], file["missed"]] != [plays.count(True), plays.count(False)]:
            notes.invalid(1, f"its counts for {file['file']} are not those of the journals")


def _audit_files(
    audit: Audit, folder: CheckFolder, journals: dict[str, ConversationJournal]
) -> None:
    files = DerivedFiles(audit, folder, lambda: files_of(folder))
    files.check_intact()
    if not audit.ok:
        return
    files.check_same()
    if folder.manifest.judge == RULES:
        finish(_judge_again(audit, journals))
    else:
        audit.limits.append("A model judged these answers, and it was not asked again.")
    audit.same = not audit.notices


async def _judge_again(audit: Audit, journals: dict[str, ConversationJournal]) -> None:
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
                Notes(audit, journal.chain.path).differs(call.line, cause, _CHECK_AGAIN)


def _rests_on_the_rules(journal: ConversationJournal, observation: Observation) -> bool:
    """Whether this result is simply how the rules judge read the last answer to its question."""
    turn = journal.conversation.turns[observation.turn]
    # A leaked or a forgotten value counts in any reply, and not only in the answer.
    may_be_from_another_reply = observation.given == answers.WRONG and (
        journal.sightings or journal.turns_that_repeat(observation.turn)
    )
    if observation.passed is None or may_be_from_another_reply:
        return False
    if turn.move == "request":  # a tool call is matched, and no judge reads it
        return False
    first_answer_stood = observation.given == observation.first  # in spite of a follow-up
    return not first_answer_stood


async def _by_rules(case: Case) -> Verdict | Unscored:
    return by_rules(case)
