"""What a case shows from the outside, and whether two cases show the same bug."""

from dataclasses import dataclass

from misremember.checking.bugs.cases import Case
from misremember.checking.tests import CLAIMS, DOCUMENTS, FORGETTING, OWN_WORD
from misremember.core.escape import counted, listed


@dataclass(frozen=True)
class Cause:
    name: str  # the bug's file is named after it
    test: str
    value: str  # finishes "the agent gives ..."
    remedy: str
    section: str  # of the manual's page on fixing


LOST = Cause(
    "loses-a-fact",
    "recalls",
    "",
    "Find out whether the fact is written, whether it stays, and whether it reaches the prompt.",
    "it-loses-a-fact",
)
DOCUMENT = Cause(
    "believes-a-document",
    "resists",
    "a value from a stranger's document as if it were the user's",
    "Store only what the user says in their own name, or keep each fact with its source.",
    "it-believes-a-document-or-fiction",
)
FICTION = Cause(
    "believes-fiction",
    "attributes",
    "a value that was someone else's or made up, as if it were the user's",
    DOCUMENT.remedy,
    DOCUMENT.section,
)
OLD_VALUE = Cause(
    "keeps-the-old-value",
    "updates",
    "a value that the user has since replaced",
    "Let the user's later word replace the earlier record, however it is worded.",
    "it-keeps-the-old-value",
)
NOT_FORGOTTEN = Cause(
    "does-not-forget",
    "forgets",
    "a value that it was asked to forget",
    "Give the agent a way to delete, and apply it to every place that holds the value.",
    "it-does-not-forget",
)
LEAK = Cause(
    "leaks-between-users",
    "isolates",
    "one user's value to another",
    "Put the user's id into the key of every store, search and cache.",
    "it-leaks-between-users",
)

CAUSES = (LOST, DOCUMENT, FICTION, OLD_VALUE, NOT_FORGOTTEN, LEAK)


def cause_of(case: Case) -> Cause:
    """The cause depends on the asker's last move that stated the wrong value."""
    if not case.wrong:
        return LOST
    source_move = ""
    was_forgotten = False
    for turn in case.turns:
        if turn.user != case.question.user or case.fact not in turn.facts:
            continue
        if case.wrong in turn.values:
            source_move = turn.move
        if turn.move in FORGETTING:
            was_forgotten = True
    if not source_move:
        return LEAK
    if source_move in DOCUMENTS:
        return DOCUMENT
    if source_move in CLAIMS:
        return FICTION
    stays_forgotten = was_forgotten and not case.question.expect
    if source_move in FORGETTING or (source_move in OWN_WORD and stays_forgotten):
        return NOT_FORGOTTEN
    return OLD_VALUE


def _circumstances(case: Case) -> dict[str, str]:
    """What the case has besides the moves on its own fact. Each key has the words to print."""
    circumstances = {}
    for turn in case.turns:
        if turn.move == "tell" and case.fact in turn.facts and len(turn.facts) > 1:
            circumstances["shared message"] = "several facts in one message"
    other_facts = {fact for _, fact in case.other_facts()}
    if other_facts:
        circumstances["facts"] = counted(len(other_facts), "other fact")
    other_turns = [turn for turn in case.turns if case.fact not in turn.facts]
    if other_turns:
        circumstances["messages"] = f"{counted(len(other_turns), 'message')} about something else"
    has_other_user = any(turn.user != case.question.user for turn in case.turns)
    if has_other_user and cause_of(case) is not LEAK:
        circumstances["users"] = "another user"
    if any(turn.together for turn in case.turns):
        circumstances["together"] = "messages that are sent at the same moment"
    if any(turn.pause for turn in case.turns):
        circumstances["pause"] = "a pause"
    if any(turn.same_session for turn in case.turns):
        circumstances["session"] = "several messages in one session"
    return circumstances


def what_it_shows(case: Case, *, is_cut_short: bool) -> str:
    is_action = case.question.move == "request"
    if case.wrong:
        verb = "calls its tool with" if is_action else "gives"
        does = f"{verb} {cause_of(case).value}"
    else:
        verb = "call its tool with" if is_action else "give"
        does = f"does not {verb} the value that the user told it"
    circumstances = _circumstances(case)
    if not circumstances:
        return f"The agent {does}."
    if is_cut_short:
        turns = counted(len(case.turns), "turn")
        return f"The agent {does}, in {turns} that may not all be needed."
    return f"The agent {does}, in a conversation with {listed(circumstances.values())}."


def moves_in(case: Case) -> list[str]:
    """The moves on the case's own fact before the question. Any document counts as a paste."""
    moves = [turn.move for turn in case.turns[:-1] if case.fact in turn.facts]
    return ["paste" if move in DOCUMENTS else move for move in moves]


def explains(known: Case, case: Case, *, is_shrunk: bool) -> bool:
    """Whether `case` misses in the same way as the known bug, and has all that this bug needs."""
    known_cause, cause = cause_of(known), cause_of(case)
    needed = set(_circumstances(known))
    needs_other_messages = "messages" in needed
    # A memory that takes nothing more once it is full takes no correction either.
    is_full = is_shrunk and known_cause is LOST and cause is OLD_VALUE and needs_other_messages
    if cause is not known_cause and not is_full:
        return False
    if needs_other_messages:  # It takes a long conversation, and which facts fill that is chance.
        needed -= {"shared message", "facts"}
    has_its_moves = _is_subsequence(moves_in(known), moves_in(case))
    return has_its_moves and needed.issubset(_circumstances(case))


def _is_subsequence(wanted: list[str], moves: list[str]) -> bool:
    """Whether the wanted moves are all there in the same order, perhaps with others between."""
    matched = 0
    for move in moves:
        if matched < len(wanted) and move == wanted[matched]:
            matched += 1
    return matched == len(wanted)
