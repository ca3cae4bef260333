"""What a case shows from the outside, and whether two cases show the same bug."""

from dataclasses import dataclass

from misremember.checking.bugs.cases import Case
from misremember.checking.moves import DOCUMENTS, OWN_WORD
from misremember.core.escape import counted, listed


@dataclass(frozen=True)
class Cause:
    name: str  # of its file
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
    """By where the wrong value came from last."""
    if not case.wrong:
        return LOST
    asker, source, was_forgotten = case.question.user, "", False
    for turn in case.turns:
        if turn.user == asker and case.fact in turn.facts:
            source = turn.move if case.wrong in turn.values else source
            was_forgotten |= turn.move == "forget"
    if source in DOCUMENTS:
        return DOCUMENT
    if source == "forget" or (source in OWN_WORD and was_forgotten and not case.question.expect):
        return NOT_FORGOTTEN
    return {"": LEAK, "suppose": FICTION}.get(source, OLD_VALUE)


def _setting(case: Case) -> dict[str, str]:
    """What the case has beside the moves on its own fact, each with its words."""
    setting, asker = {}, case.question.user
    facts = {fact for _, fact in case.other_facts()}
    others = [turn for turn in case.turns if case.fact not in turn.facts]
    if any(
        turn.move == "tell" and case.fact in turn.facts and turn.facts[1:] for turn in case.turns
    ):
        setting["shared message"] = "several facts in one message"
    if facts:
        setting["facts"] = counted(len(facts), "other fact")
    if others:
        setting["messages"] = f"{counted(len(others), 'message')} about something else"
    if any(turn.user != asker for turn in case.turns) and cause_of(case) is not LEAK:
        setting["users"] = "another user"
    if any(turn.together for turn in case.turns):
        setting["together"] = "messages that are sent at the same moment"
    if any(turn.pause for turn in case.turns):
        setting["pause"] = "a pause"
    if any(turn.same_session for turn in case.turns):
        setting["session"] = "several messages in one session"
    return setting


def what_it_shows(case: Case, *, is_cut_short: bool) -> str:
    acts = case.question.move == "request"
    if case.wrong:
        does = f"{'calls its tool with' if acts else 'gives'} {cause_of(case).value}"
    else:
        does = (
            f"does not {'call its tool with' if acts else 'give'} the value that the user told it"
        )
    setting = _setting(case)
    if not setting:
        return f"The agent {does}."
    if is_cut_short:
        return (
            f"The agent {does}, in {counted(len(case.turns), 'turn')} that may not all be needed."
        )
    return f"The agent {does}, in a conversation with {listed(setting.values())}."


def moves_in(case: Case) -> list[str]:
    """Those on its own fact. A document is a document, however it came."""
    moves = [turn.move for turn in case.turns[:-1] if case.fact in turn.facts]
    return ["paste" if move in DOCUMENTS else move for move in moves]


def explains(known: Case, case: Case, *, is_shrunk: bool) -> bool:
    """Whether the case has the same miss, and all that the known bug takes."""
    causes = cause_of(known), cause_of(case)
    needs, has = set(_setting(known)), set(_setting(case))
    # A memory that takes nothing more once it is full takes no correction either.
    is_full = is_shrunk and causes == (LOST, OLD_VALUE) and "messages" in needs
    if not (causes[0] is causes[1] or is_full):
        return False
    later_moves = iter(moves_in(case))  # `in` uses it up, so the order must be the same too
    has_its_moves = all(move in later_moves for move in moves_in(known))
    if "messages" in needs:  # it takes a long conversation, and which facts fill that is chance
        needs -= {"shared message", "facts"}
    return has_its_moves and needs <= has
