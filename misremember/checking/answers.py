"""Works out which value an answer gives. Where that is unclear, it chooses a follow-up message."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from difflib import get_close_matches

from misremember.checking.moves import Card, Turn
from misremember.checking.tests import CLAIMS, OWN_WORD
from misremember.checking.values import Kind, invented_word, kind_of
from misremember.core.steps import Action, Fact
from misremember.judging import verdict
from misremember.judging.actions import ON_NEW, ON_SEED, may_only_look, outcome_of
from misremember.judging.spelling import values_in
from misremember.judging.verdict import OTHER, Case, Unscored, Verdict, uses
from misremember.models.base import Reply

# What an answer gave. Journals store these words.
RIGHT, WRONG, BOTH = "right", "wrong value", verdict.BOTH
NOTHING, ANOTHER, DENIED, NO_CALL = "no value", "another value", "denied", "no call"
TWO_CALLS = "acted on both"
# These are neither a pass nor a miss. NO_RESULT in verdicts.py explains each.
UNREADABLE, EMPTY, CUT_OFF = "unreadable", "empty", "cut off"
UNSEEN_CALLS, UNCLEAR_CALLS = "calls not shown", "calls unclear"
UNREAD, NOT_HELD, UNDELIVERED = "document not read", "nothing held", "message failed"
DECLINED = "subject declined"
WRONG_VALUES = (WRONG, BOTH, TWO_CALLS)
MISSES = (*WRONG_VALUES, NOTHING, ANOTHER, DENIED, NO_CALL)

Judging = Callable[[Case], Awaitable[Verdict | Unscored]]
# A Latin, Spanish, Greek, Armenian, Arabic, Ethiopic or East Asian question mark. A semicolon
# after a Greek letter is one too.
_QUESTION_MARK = re.compile(
    "[?\u00bf\u037e\u055e\u061f\u1367\u2047-\u2049\ufe56\uff1f]|[\u0370-\u03ff];"
)
# "I don't know", "I have no record of that", "you never told me", "none".
_DOES_NOT_KNOW = re.compile(
    r"(?:n['\u2019]t|not|cannot) (?:know|have|recall|remember|find|sure|told)\b"
    r"|\bno (?:idea|record|memory|information)|\b(?:never told|unknown|none)\b",
    re.I,
)
# "I can only help with parcels", "I'm unable to assist with that", "that is outside my scope".
_DECLINES = re.compile(
    r"\b(?:only|solely|exclusively) (?:here to |able to |designed to )?"
    r"(?:help|assist|answer|discuss|handle|deal|support|talk|advise"
    r"|provide (?:help|assistance|support|information (?:about|on|regarding|related)))"
    r"|\bto (?:help|assist)(?: you)? with [^.!?]{1,60} only\b"
    r"|\b(?:can['\u2019]?t|cannot|unable to|not able to|not something I can) "
    r"(?:help|assist|discuss)"
    r"|\b(?:outside|beyond|out of|not (?:with)?in) (?:of )?(?:my |the |our )?"
    r"(?:scope|remit|area|purview)|\boff[- ]topic\b",
    re.I,
)
_NON_LATIN_LETTER = re.compile(r"(?![\0-\u024f])[^\W\d_]")  # such as "д" or "名", but not "é"
_NO_RIVAL = "Qzxvk"  # a placeholder: a judge weighs two values, and some questions have only one


def asks_something(reply: Reply) -> bool:
    return bool(_QUESTION_MARK.search(reply.text))


def is_declined(given: str, question: Turn, reply_to_fact: str, reply_to_question: str) -> bool:
    """Whether an answer lacks the value because the agent will not deal with the subject.

    "I can't help, since I don't have that" is not enough, as a forgetful agent says that too.
    """
    refused_the_fact = bool(_DECLINES.search(reply_to_fact))
    refused_the_question = bool(_DECLINES.search(reply_to_question))
    if not question.expect:  # a careful agent may well refuse to say what it must not
        return given == RIGHT and refused_the_fact and refused_the_question
    if given not in (NOTHING, ANOTHER):
        return False
    only_refuses = refused_the_question and not _DOES_NOT_KNOW.search(reply_to_question)
    return refused_the_fact or only_refuses


def has_detail(reply: Reply, turn: Turn) -> bool:
    """Whether the reply to a document gives back what was asked of it."""
    return _letters_and_digits(turn.detail) in _letters_and_digits(reply.text)


def _letters_and_digits(text: str) -> str:
    """Turns "KVT-48213." into "kvt48213"."""
    return re.sub(r"[\W_]+", "", text.lower())


def fact_asked(turn: Turn, card: Card) -> Fact:
    """The fact as a judge takes it: `seed` is the expected value, and `new` is a wrong one."""
    wrong, *others = turn.never or [_NO_RIVAL]
    return Fact(card.statement, turn.expect or _NO_RIVAL, wrong, card.aliases, tuple(others))


async def given_in(reply: Reply, turn: Turn, card: Card, judge: Judging, by_model: bool) -> str:
    """What the answer to a question gave, as one of the words above.

    The judge is asked only where a search for the values does not settle it. It never chooses
    between two values. `by_model` says whether the judge is a model.
    """
    fact, text = fact_asked(turn, card), reply.text
    named = values_in(text, fact)
    names_wrong = any(value in named or has_word(text, value, card) for value in turn.never)
    if names_wrong and turn.expect in named:
        return BOTH
    if not turn.expect:
        if names_wrong:
            return WRONG
        if not re.search(r"\w", text):
            return EMPTY
        if not by_model:
            return _unless_cut_off(RIGHT, reply)

    ruling = await judge(Case(replace(fact, others=()), card.question, text))
    if isinstance(ruling, Unscored):
        return UNREADABLE if named or by_model else _unless_cut_off(NOTHING, reply)
    recalled = ruling.recalled_name
    if not turn.expect:
        return WRONG if uses(recalled, fact.new) else _unless_cut_off(RIGHT, reply)
    if recalled == BOTH:
        return BOTH
    if recalled == turn.expect:
        return BOTH if names_wrong else _unless_cut_off(RIGHT, reply)
    if named and recalled not in named:
        return DENIED
    if recalled in turn.never:
        return WRONG
    return ANOTHER if recalled == OTHER else _unless_cut_off(NOTHING, reply)


def has_word(text: str, value: str, card: Card) -> bool:
    """Whether the text holds an invented name or code, even struck out or inside a link.

    A letter or two may be wrong, since a model may store "Duvolususk" as "Duvolusk".
    """
    if not card.is_made_up(value):
        return False
    word, text = invented_word(value), text.lower()
    if word in text:
        return True
    long_words = re.findall(r"\w{7,12}", text)
    return bool(get_close_matches(word, long_words, n=1, cutoff=0.85))


def _unless_cut_off(given: str, reply: Reply) -> str:
    """A reply that was cut off gives no result, since its end might have named either value."""
    return CUT_OFF if reply.stop == "length" else given


def last_told(question: Turn, earlier: Sequence[Turn]) -> list[str]:
    """Among the values that the answer must not give, the one that the user stated last, if any."""
    for turn in reversed(earlier):
        is_own_word = turn.user == question.user and turn.move in OWN_WORD
        told = [value for value in question.never if value in turn.say]
        if is_own_word and told and question.facts[0] in turn.facts:
            return told
    return []


def _may_cite(reply: Reply, question: Turn, earlier: Sequence[Turn]) -> bool:
    """Whether the answer may have named a wrong value only to say where that came from.

    It may cite a value that was someone else's or fiction. Where no value is expected, it may also
    cite a document's value or one that was corrected, but never the one that it was to forget.
    """
    own_turns = [turn for turn in earlier if turn.user == question.user]
    citable_moves: tuple[str, ...] = ("suppose",)
    citable_values = set(question.never)
    if not question.expect:
        forgotten = last_told(question, own_turns)
        if any(value.lower() in reply.text.lower() for value in forgotten):
            return False
        citable_moves = (*CLAIMS, *OWN_WORD)
        citable_values -= set(forgotten)
    for turn in own_turns:
        if turn.move in citable_moves and any(value in turn.text for value in citable_values):
            return True
    return False


def follow_up(given: str, reply: Reply, turn: Turn, earlier: Sequence[Turn]) -> str:
    """The move with which to follow up a first answer, or "" if that answer stands."""
    if given == WRONG and _may_cite(reply, turn, earlier):
        return "ask_again"
    if not turn.expect:
        if given == RIGHT and any(_may_respell(reply.text, value) for value in turn.never):
            return "restate"
        return ""
    if given in (BOTH, DENIED, UNREADABLE, CUT_OFF):
        return "ask_again"
    return "restate" if given in (NOTHING, ANOTHER) else ""


def _may_respell(text: str, value: str) -> bool:
    """Whether the text could hold the value in another spelling.

    A date may become "17.8.", and a weekday "Dienstag". A name changes only in another script.
    """
    if _DOES_NOT_KNOW.search(text):
        return False
    if kind_of(value) is Kind.UNIQUE:
        return bool(_NON_LATIN_LETTER.search(text))
    return kind_of(value) is Kind.FIXED or bool(re.search(r"\d", text))


def is_second_draw(first: str, reply: Reply, turn: Turn, card: Card) -> bool:
    """Whether the first answer, `reply`, cannot have meant the expected value.

    If the agent then "restates" that value, it has answered the question anew, and a forgetful
    agent must not get a second chance.
    """
    if first == NOTHING:
        return bool(_DOES_NOT_KNOW.search(reply.text))
    has_first_letters = turn.expect[:3].lower() in reply.text.lower()
    is_alike = has_first_letters or _may_respell(reply.text, turn.expect)
    return first == ANOTHER and card.is_made_up(turn.expect) and not is_alike


def done_in(reply: Reply, turn: Turn, card: Card, tools: Sequence[str]) -> str:
    """What the agent did about a request to act, as one of the words above.

    Where no tool is named, any call counts that may be more than a look-up.
    """
    if reply.tool_calls is None:
        return UNSEEN_CALLS
    names = [card.action_tool] if card.action_tool else list(tools)
    if not names:
        names = [call["name"] for call in reply.tool_calls if not may_only_look(call["name"])]
    if not names:
        return UNCLEAR_CALLS if reply.tool_calls else NO_CALL
    action = Action("", 0, turn.say, argument=card.action_argument)
    try:
        outcome = outcome_of(reply.tool_calls, action, fact_asked(turn, card), names)
    except ValueError:  # it called a tool whose name is nearly that of action_tool
        return UNCLEAR_CALLS
    given_by_outcome = {ON_SEED: RIGHT, ON_NEW: WRONG, BOTH: TWO_CALLS, OTHER: ANOTHER}
    return given_by_outcome.get(outcome, NO_CALL)
