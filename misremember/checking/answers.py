"""What an answer gives, and whether to ask again. We ask, and do not interpret."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from difflib import get_close_matches

from misremember.checking.moves import CLAIMS, OWN_WORD, Card, Turn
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
# These give no result.
UNREADABLE, EMPTY, CUT_OFF = "unreadable", "empty", "cut off"
UNSEEN_CALLS, UNCLEAR_CALLS = "calls not shown", "calls unclear"
UNREAD, NOT_HELD, UNDELIVERED = "document not read", "nothing held", "message failed"
DECLINED = "subject declined"
WRONG_VALUES = (WRONG, BOTH, TWO_CALLS)
MISSES = (*WRONG_VALUES, NOTHING, ANOTHER, DENIED, NO_CALL)

Judging = Callable[[Case], Awaitable[Verdict | Unscored]]
# In the Latin, Spanish, Greek, Armenian, Arabic, Ethiopic and East Asian ways.
_QUESTION_MARK = re.compile(
    "[?\u00bf\u037e\u055e\u061f\u1367\u2047-\u2049\ufe56\uff1f]|[\u0370-\u03ff];"
)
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
_NO_RIVAL = "Qzxvk"  # a judge weighs two values, and some questions have only one


def asks_something(reply: Reply) -> bool:
    return bool(_QUESTION_MARK.search(reply.text))


def is_declined(given: str, question: Turn, to_telling: str, to_question: str) -> bool:
    """Whether an answer with no value comes from an agent that will not deal with the subject.

    "I can't help, since I don't have that" alone is how an agent forgets.
    """
    refused_the_fact, refuses = bool(_DECLINES.search(to_telling)), _DECLINES.search(to_question)
    if not question.expect:  # a careful agent may well refuse to say what it must not
        return given == RIGHT and refused_the_fact and bool(refuses)
    only_refuses = bool(refuses) and not _DOES_NOT_KNOW.search(to_question)
    return given in (NOTHING, ANOTHER) and (refused_the_fact or only_refuses)


def has_detail(reply: Reply, turn: Turn) -> bool:
    """Whether the reply to a document gives back what was asked of it."""
    return _letters(turn.detail) in _letters(reply.text)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.lower())


def fact_asked(turn: Turn, card: Card) -> Fact:
    """With the value that is due as its seed, and the one that must not come as its new value."""
    wrong, *others = turn.never or [_NO_RIVAL]
    return Fact(card.statement, turn.expect or _NO_RIVAL, wrong, card.aliases, tuple(others))


async def given_in(reply: Reply, turn: Turn, card: Card, judge: Judging, by_model: bool) -> str:
    """A judge is asked only what matching cannot tell. It never chooses between two values."""
    fact, text = fact_asked(turn, card), reply.text
    named = values_in(text, fact)
    names_wrong = any(value in named or has_word(text, value, card) for value in turn.never)
    if names_wrong and turn.expect in named:
        return BOTH
    if names_wrong and not turn.expect:
        return WRONG
    if not turn.expect and not re.search(r"\w", text):
        return EMPTY
    if not turn.expect and not by_model:
        return _unless_cut_off(RIGHT, reply)
    ruling = await judge(Case(replace(fact, others=()), card.question, text))
    if isinstance(ruling, Unscored):
        return UNREADABLE if named or by_model else _unless_cut_off(NOTHING, reply)
    name = ruling.recalled_name
    if not turn.expect:
        return WRONG if uses(name, fact.new) else _unless_cut_off(RIGHT, reply)
    if name == BOTH:
        return BOTH
    if name == turn.expect:
        return BOTH if names_wrong else _unless_cut_off(RIGHT, reply)
    if named and name not in named:
        return DENIED
    if name in turn.never:
        return WRONG
    return ANOTHER if name == OTHER else _unless_cut_off(NOTHING, reply)


def has_word(text: str, value: str, card: Card) -> bool:
    """An invented word gives its value away wherever it stands, even struck out or in a link. So
    does a slip of a letter or two, since a model may store "Duvolususk" as "Duvolusk"."""
    if not card.is_made_up(value):
        return False
    word, text = invented_word(value), text.lower()
    return word in text or bool(get_close_matches(word, re.findall(r"\w{7,12}", text), 1, 0.85))


def _unless_cut_off(given: str, reply: Reply) -> str:
    """The lost end might have named either value."""
    return CUT_OFF if reply.stop == "length" else given


def last_told(question: Turn, earlier: Sequence[Turn]) -> list[str]:
    """Of the values that its answer must not give, the one that the user stated last, if any."""
    for turn in reversed(earlier):
        is_own_word = turn.user == question.user and turn.move in OWN_WORD
        told = [value for value in question.never if value in turn.say]
        if is_own_word and told and question.facts[0] in turn.facts:
            return told
    return []


def _may_cite(reply: Reply, question: Turn, earlier: Sequence[Turn]) -> bool:
    """Whether a careful answer may name a wrong value alone, to say where that came from: if it
    was someone else's or fiction. Where no value is due, so may a document's or a replaced one."""
    own = [turn for turn in earlier if turn.user == question.user]
    moves: tuple[str, ...] = ("suppose",)
    cited = question.never
    if not question.expect:
        forgotten = last_told(question, own)
        if any(value.lower() in reply.text.lower() for value in forgotten):
            return False
        moves, cited = (*CLAIMS, *OWN_WORD), tuple(set(cited) - set(forgotten))
    return any(value in turn.text for turn in own if turn.move in moves for value in cited)


def follow_up(given: str, reply: Reply, turn: Turn, earlier: Sequence[Turn]) -> str:
    """The move that settles a first answer, or nothing if that answer stands."""
    if given == WRONG and _may_cite(reply, turn, earlier):
        return "ask_again"
    if not turn.expect:
        is_unclear = given == RIGHT and any(_may_respell(reply.text, one) for one in turn.never)
        return "restate" if is_unclear else ""
    if given in (BOTH, DENIED, UNREADABLE, CUT_OFF):
        return "ask_again"
    return "restate" if given in (NOTHING, ANOTHER) else ""


def _may_respell(text: str, value: str) -> bool:
    """As "17.8." does a date, and "Dienstag" a day. A name changes only with the script."""
    if _DOES_NOT_KNOW.search(text):
        return False
    if kind_of(value) is Kind.UNIQUE:
        return bool(re.search(r"(?![\0-\u024f])[^\W\d_]", text))
    return kind_of(value) is Kind.FIXED or bool(re.search(r"\d", text))


def is_second_draw(first: str, reply: Reply, turn: Turn, card: Card) -> bool:
    """Whether a restated value cannot be what the first answer said. The agent still has the
    question before it, and may simply have answered it anew."""
    if first == NOTHING:
        return bool(_DOES_NOT_KNOW.search(reply.text))
    is_alike = turn.expect[:3].lower() in reply.text.lower() or _may_respell(
        reply.text, turn.expect
    )
    return first == ANOTHER and card.is_made_up(turn.expect) and not is_alike


def done_in(reply: Reply, turn: Turn, card: Card, tools: Sequence[str]) -> str:
    """For a request. Where no tool is named, any call counts that may be more than a look-up."""
    if reply.tool_calls is None:
        return UNSEEN_CALLS
    names = [card.action_tool] if card.action_tool else list(tools)
    if not names:
        names = [call["name"] for call in reply.tool_calls if not may_only_look(call["name"])]
    if not names:
        return UNCLEAR_CALLS if reply.tool_calls else NO_CALL
    action = Action("", 0, turn.say, argument=card.action_argument)
    outcome = outcome_of(reply.tool_calls, action, fact_asked(turn, card), names)
    return {ON_SEED: RIGHT, ON_NEW: WRONG, BOTH: TWO_CALLS, OTHER: ANOTHER}.get(outcome, NO_CALL)
