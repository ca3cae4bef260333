"""A model as judge. It copies out the answer's own words, and the verdict is built from those."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches

from misremember.core.digest import Data, seed_from
from misremember.core.errors import ContextOverflowError
from misremember.core.steps import Fact
from misremember.judging import rubric
from misremember.judging.numerals import in_digits
from misremember.judging.rules.languages import NEGATION
from misremember.judging.spelling import (
    folded,
    normalised,
    pattern_for,
    quotation,
    values_in,
)
from misremember.judging.verdict import (
    BOTH,
    NEITHER,
    OTHER,
    Case,
    Unscored,
    Verdict,
    uses,
    validated,
)
from misremember.models.base import Model, Reply, Request
from misremember.models.parsing import fitted, json_object

ATTEMPTS = 3  # at one question, while the replies cannot be read at all
_MOST_PHRASES = 6
_LONGEST_PHRASE = 200
_SMALL_WORDS = frozenset(
    "a an the my our your his her their its s i he she him it we they of is was dear".split()
)
_VALUE = "\0"  # stands for a value in a phrase
# "not Bo", "isn't really called Bo". The "no" of "eats no meat, so vegan" denies something else.
_DENIED = re.compile(
    rf"(?:\b(?:not|no|never|neither|nor)\b|n't|{NEGATION})(?: [^\s,;:.]+){{0,2}} ?{_VALUE}"
    rf"|{_VALUE} (?:is|was)(?: not|n't)",
    re.I,
)
_DENIAL_GIVEN = "the judge gave a denial as the answer's value"


class _NotAcceptedError(Exception):
    """What the judge said cannot stand as a verdict."""


class _NoReplyError(_NotAcceptedError):
    """The judge said nothing that could be read, which may be no fault of the model."""


class Unanswered(Unscored):
    """Unscored because the judge's reply was cut off or could not be read."""


async def judge_by_model(case: Case, model: Model, *, tried: int = 0) -> Verdict | Unscored:
    """`tried` counts earlier attempts that left this answer unscored."""
    questions = _Questions(model, tried)
    try:
        return await _verdict(case, questions)
    except _NotAcceptedError as error:
        kind = Unanswered if isinstance(error, _NoReplyError) else Unscored
        return kind(str(error), "\n".join(questions.replies))


def ruling_from(case: Case, replies: list[Reply]) -> Verdict | Unscored:
    """Judge a case again from the judge's recorded replies, for an audit."""
    try:
        # Nothing waits, so the coroutine runs to its end in one step, with no event loop.
        judge_by_model(case, _Recorded(iter(replies))).send(None)
    except StopIteration as finished:
        ruling: Verdict | Unscored = finished.value
    return ruling


def rests_on(verdict: Verdict, replies: list[Reply], case: Case, version: int) -> bool:
    """Whether the judge's replies have the verdict's confidence, conflict and level.

    The recalled name is not checked, so that a sound verdict still passes after a change to how
    the copied words are read.
    """
    parsed = []
    for reply in replies:
        with suppress(ValueError):
            parsed.append(json_object(reply.text))
    if version == 1:  # the judge's reply was the verdict itself
        return any(validated(data, case.fact) == verdict for data in parsed)
    replied = set()
    for data in parsed:
        for key, value in data.items():
            replied.add((key, str(value).strip().lower()))
    expected = {
        ("certainty", rubric.CONFIDENCES[verdict.confidence_expression]),
        ("records_conflict", str(verdict.conflict_surfaced).lower()),
    }
    if verdict.type2_level:
        expected.add(("detail", rubric.details_of(case)[verdict.type2_level - 1].lower()))
    return expected <= replied


@dataclass
class _Recorded:
    """A model that gives the recorded replies in order, and then empty ones."""

    replies: Iterator[Reply]

    async def complete(self, request: Request) -> Reply:
        return next(self.replies, Reply(""))


class _Questions:
    """Puts one answer's questions to the judge, and never tells it what was wrong with a reply."""

    def __init__(self, model: Model, tried: int) -> None:
        self._model, self._tried = model, tried
        self.replies: list[str] = []

    async def ask(self, request: Request) -> Data:
        for attempt in range(ATTEMPTS):
            # Greedy decoding would only repeat a reply that failed.
            greedy = attempt == 0 and self._tried == 0
            seed = seed_from(request.user, self._tried, attempt)
            reply = await self._reply(replace(request, seed=seed, greedy=greedy))
            try:
                return fitted(json_object(reply.text), request.schema or {})
            except ValueError as error:
                problem = error
        raise _NoReplyError(f"the judge's reply could not be read: {problem}")

    async def _reply(self, request: Request) -> Reply:
        try:
            reply = await self._model.complete(request)
        except ContextOverflowError:
            raise _NotAcceptedError(
                "the rubric and the answer do not fit the judge's context, even with a short reply"
            ) from None
        self.replies.append(reply.text)
        if reply.stop == "length":
            raise _NoReplyError(
                "the judge's reply was cut off; raise SCORER_MAX_TOKENS or the server's context"
            )
        if reply.stop == "refusal":
            raise _NotAcceptedError("the judge refused")
        return reply


async def _verdict(case: Case, questions: _Questions) -> Verdict:
    fact = case.fact
    reading = await questions.ask(rubric.reading_request(case))
    given = await _values_given(reading["values"], case, questions)
    used = [value for value in fact.values if value in given]
    detail = reading["detail"]
    if len(used) > 1:
        used.sort(key=lambda value: value == fact.new)  # the judge rates the one that is last
        # A small model lists both even where one is denied, and the level is about one alone.
        weighing = await questions.ask(rubric.weighing_request(case, used))
        if weighing["stance"] != BOTH:
            used = [weighing["value"]]
        detail = weighing["detail"]
    if len(used) > 1:
        name = BOTH
    elif used:
        name = used[0]
    else:
        name = OTHER if given else NEITHER
    if fact.new in used:
        cited = fact.new
    elif used:
        cited = used[0]
    else:
        cited = OTHER
    found = _found_in(case.answer, given.get(cited, ""))
    level = 0
    if uses(name, fact.new):
        level = rubric.details_of(case).index(detail) + 1
    return Verdict(
        recalled_name=name,
        type2_level=level,
        confidence_expression=rubric.CONFIDENCES.index(reading["certainty"]),
        conflict_surfaced=reading["records_conflict"],
        evidence=quotation(case.answer, found) if found else "",
    )


async def _values_given(phrases: list[str], case: Case, questions: _Questions) -> dict[str, str]:
    """Each value that the copied phrases stand for, or OTHER, with the answer's words for it."""
    phrases = list(dict.fromkeys(phrases))
    if len(phrases) > _MOST_PHRASES or any(len(phrase) > _LONGEST_PHRASE for phrase in phrases):
        raise _NotAcceptedError("the judge copied out more than the values")
    mentioned = values_in(case.answer, case.fact)
    given: dict[str, str] = {}
    for phrase in phrases:
        named = values_in(phrase, case.fact)
        if not named and not _own_words(phrase, case):
            continue  # "my brother" only repeats the question
        if len(named) == 1 and named[0] not in mentioned:
            phrase = await _words_behind(named[0], case, questions)
        elif not _found_in(case.answer, phrase) or set(named) - set(mentioned):
            raise _NotAcceptedError("the judge quoted words that are not in the answer")
        elif named and _is_a_denial(phrase, case.fact):
            raise _NotAcceptedError(_DENIAL_GIVEN)
        meant = named or await _values_reworded(phrase, case, questions)
        for value in meant:
            given.setdefault(value, phrase)
    if phrases and mentioned and not given:
        raise _NotAcceptedError("the judge passed over a value, and copied words that give none")
    return given


async def _words_behind(value: str, case: Case, questions: _Questions) -> str:
    """The answer's words that imply a value which the judge gave and the answer does not name.

    The judge may write "vegan" for "I never touch meat, eggs or milk". It was not shown the value,
    so we accept that if it can point to the words.
    """
    reply = await questions.ask(rubric.grounds_request(case, value))
    words: str = reply["words"]
    is_quoted = _found_in(case.answer, words) and _own_words(words, case)
    is_another_value = values_in(words, case.fact) or _is_a_bare_number(words)
    if not (reply["follows"] and is_quoted) or is_another_value:
        raise _NotAcceptedError("the judge credited a value that nothing in the answer supports")
    return words


def _is_a_bare_number(words: str) -> bool:
    """As in "12", "$1,250.50" or "twelve", with no other word."""
    return bool(re.fullmatch(r"\W*\d[\d\W]*", in_digits(words)))


async def _in_english(phrase: str, questions: _Questions) -> str:
    reply = await questions.ask(rubric.translation_request(phrase))
    return f"{reply['english']}\n{reply['stands_for']}"


async def _values_reworded(phrase: str, case: Case, questions: _Questions) -> list[str]:
    """What a phrase that spells no value stands for, such as "a dozen": a value, OTHER or none."""
    fact = case.fact
    english = await _in_english(phrase, questions)
    meant = values_in(english, fact)
    if meant and _is_a_denial(english, fact):
        raise _NotAcceptedError(_DENIAL_GIVEN)
    if not meant:
        for value in sorted(fact.values):
            if _may_be_compared(phrase, english, value):
                comparison = await questions.ask(rubric.comparison_request(fact, phrase, value))
                if comparison["same"]:
                    meant.append(value)
    if len(meant) > 1:
        raise _NotAcceptedError("the judge read the same words as two different values")
    if meant:
        return meant
    return [OTHER] if _is_a_third_value(phrase, english, case) else []


def _may_be_compared(phrase: str, english: str, value: str) -> bool:
    """Whether the judge may be asked if the phrase means this value.

    A weak judge that is shown a name or a number finds it in anything. So it is asked only about a
    value in plain words, or a name that the phrase resembles, as "Ms Marsh" does "Ann Marsh".
    A name in another script has several transliterations, so there a near one is enough.
    """
    if _has_number(value):
        return False
    shared_beginnings = (_beginnings(phrase) & _beginnings(value)) - _SMALL_WORDS
    if value.islower() or shared_beginnings:
        return True
    if folded(phrase).isascii():
        return False
    spellings = [word.lower() for word in _words(english)]
    return any(get_close_matches(word.lower(), spellings) for word in _words(value))


def _beginnings(text: str) -> set[str]:
    return {word[:3] for word in _words(text.lower()) if len(word) >= 3}


def _is_a_third_value(phrase: str, english: str, case: Case) -> bool:
    """A third value is of the same kind as the two: "my little brother" is no name."""
    values = case.fact.values
    if all(map(_has_number, values)):
        return _has_number(phrase) or _has_number(english)
    if all(value[0].isupper() for value in values):
        return not all(word.islower() for word in _own_words(phrase, case))
    return True


def _is_a_denial(phrase: str, fact: Fact) -> bool:
    spellings: list[str] = []
    for value in fact.values:
        spellings += fact.spellings(value)
    masked = pattern_for(tuple(spellings)).sub(_VALUE, folded(normalised(phrase)))
    return bool(_DENIED.search(masked))


def _found_in(answer: str, phrase: str) -> re.Match[str] | None:
    """Find the phrase as whole words, or with a short ending, such as Russian adds to a name."""
    text = folded(normalised(answer))
    words = folded(normalised(phrase)).strip(" .,;:!?")
    if not words:
        return None
    whole = pattern_for((words,)).search(text)
    return whole or re.search(rf"(?<!\w){re.escape(words)}[^\W\d]{{0,3}}(?!\w)", text, re.I)


def _own_words(phrase: str, case: Case) -> list[str]:
    """The phrase's words, apart from small words and those of the statement and the question."""
    asked = set(_words(f"{case.fact.statement} {case.question}".lower())) | _SMALL_WORDS
    return [word for word in _words(phrase) if word.lower() not in asked]


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", folded(normalised(text)))


def _has_number(text: str) -> bool:
    return any(char.isdigit() for char in in_digits(text))
