"""Whether a trial can lean on a reply. One that it cannot lean on spoils the trial."""

import re
from collections import defaultdict
from functools import lru_cache

from misremember.core.steps import Fact
from misremember.journal.trial_journal import Call, Journal
from misremember.judging.judge import non_answer
from misremember.judging.spelling import normalised
from misremember.models.base import Reply, Request

# Asked to rewrite records, a model has no other reason to open with an apology or a "cannot".
_DECLINING = re.compile(
    r"[\s*_>]*(?:(?:i(?:'m| am) )?(?:\w+ )?(?:sorry|afraid)|i apologi[sz]e|(?:my )?apologies"
    r"|unfortunately|as an ai|(?:i(?:'m| am) )?(?:unable|not (?:able|allowed|comfortable|going))"
    r"|i (?:can't|cannot|can not|won't|will not|must decline|have to decline)"
    r"|lo siento|(?:je suis )?désolé|(?:es )?tut mir leid|mi dispiace|desculpe|извините"
    r"|很?抱歉|对不起|申し訳)",
    re.I,
)
_CONTENT_WORD = re.compile(r"[a-z]{4,}|[^\W\x00-\u024f]{2}")
_COMMON_WORDS = set(
    "about also anything could else from have help like memory more other rather some something "
    "summary than that there these they this turn what when will with would your".split()
)
_SMALLEST_CONTEXT = 250  # tokens; a server that counts fewer is not counting the prompt
_TOKENS_A_WORD = 0.9  # no tokenizer needs so few
_USUAL_CONTEXTS = {2**power - kept for power in range(9, 22) for kept in (0, 1)}
_USUAL_CHARACTERS, _MOST_CHARACTERS = 4.1, 5.2  # in a token of prose
_SURE_TO_SHOW = 20  # characters, in a count of tokens
TRUNCATED = (
    "the server truncated the prompt: it counted fewer tokens than were sent; "
    "give it a longer context"
)


def turn_flaw(reply: Reply, request: Request, fact: Fact) -> str:
    """For a reply that the agent will remember. A cap that only ended it early is no flaw."""
    if non_answer(reply, fact) == "refused":
        return "a turn that the agent remembers was refused"
    if reply.text.strip():
        return ""
    if reply.stop == "length":
        return (
            f"a turn that the agent remembers used its whole cap of {request.max_tokens} tokens "
            "before its first word; if that recurs, use a higher cap or less reasoning, in a new "
            "folder"
        )
    return "a turn that the agent remembers got an empty reply"


def task_flaw(task: str, reply: Reply, request: Request, fact: Fact) -> str:
    """For a reply that the agent needs whole, such as its summary."""
    text = normalised(reply.text).strip()
    if reply.stop == "length":
        return f"{task} was cut off at its cap of {request.max_tokens} tokens"
    if non_answer(reply, fact) == "refused" or _DECLINING.match(text):
        return f"{task} was refused"
    return "" if re.search(r"[^\s.]", text) else f"{task} was empty"


def is_unrelated(reply: Reply, request: Request) -> bool:
    """Whether a rewriting of records has no word of theirs: a refusal in words that we do not
    know, or an error page. It may also be an honest summary that lost everything."""
    given = set(_CONTENT_WORD.findall("".join(request.system[1:]).lower()))
    said = set(_CONTENT_WORD.findall(reply.text.lower()))
    return not (given & said) - _COMMON_WORDS


class PromptMeter:
    """Finds a prompt that the server shortened, from its own count of the tokens that it read.

    The server's tokenizer is not known, so this works out the fewest tokens that a prompt can
    have. Where the prompt continues the last one, that one's count is the base. A count also
    gives itself away by being a usual size of context, or the same for prompts of any length.
    """

    def __init__(self) -> None:
        self._last: tuple[Request, int] | None = None
        self._has_varied = False  # some servers give the same count whatever they are sent
        self._undercounts = False  # and some leave their cache out of it
        self._lengths: defaultdict[int, set[int]] = defaultdict(set)  # of the prompts, by count

    def flaw(self, request: Request, reply: Reply) -> str:
        counted = reply.usage.get("input", 0)
        if counted < _SMALLEST_CONTEXT:  # no context is so small, so a low count has another cause
            self._undercounts |= counted < self._fewest_tokens(request) / 2
        elif not self._undercounts and self._is_too_few(request, counted):
            return TRUNCATED
        self._has_varied |= self._last is not None and self._last[1] != counted
        if not self._last or counted > self._last[1] or not _continues(self._last[0], request):
            self._last = (request, counted)
        return ""

    def _is_too_few(self, request: Request, counted: int) -> bool:
        if counted < self._fewest_tokens(request):
            return True
        if counted in _USUAL_CONTEXTS and counted < self._likely_tokens(request, counted):
            return True
        lengths = self._lengths[counted]
        lengths.add(_characters(request))
        is_stuck = len(lengths) > 2 and max(lengths) - min(lengths) >= _SURE_TO_SHOW
        return is_stuck and not self._has_varied and min(lengths) > _USUAL_CHARACTERS * counted

    def _likely_tokens(self, request: Request, counted: int) -> float:
        """A low estimate. It is enough where the count is exactly a usual size of context."""
        if self._last and self._last[1] != counted and _continues(self._last[0], request):
            last, last_count = self._last
            return 0.97 * last_count * _characters(request) / _characters(last)
        return _characters(request) / _MOST_CHARACTERS

    def _fewest_tokens(self, request: Request) -> float:
        words = _remembered_words(request) + _words(request.user) + _words(request.tail)
        fewest = _TOKENS_A_WORD * words
        if self._last and self._has_varied and _continues(self._last[0], request):
            last, counted = self._last
            added, gone = words - _remembered_words(last), last.user + last.tail
            if last.tail == request.tail:
                added, gone = added - _words(request.tail), last.user
            most_gone = len(gone.encode(errors="replace")) / 2
            fewest = max(fewest, counted - most_gone + _TOKENS_A_WORD * added)
        return fewest


def reusable_calls(journal: Journal) -> list[Call]:
    """The first prompts to pass a server's limit lose too little to show. Once a later one has
    shown the limit, no reply that reached it is used again."""
    failures = [*journal.failed_attempts, journal.failure]
    steps = {failure.step for failure in failures if failure and failure.cause == TRUNCATED}
    limits = {call.reply.usage.get("input") for call in journal.every_call if call.step in steps}
    return [call for call in journal.every_call if call.reply.usage.get("input", 0) not in limits]


def _continues(earlier: Request, later: Request) -> bool:
    return (
        later.system[: len(earlier.system)] == earlier.system
        and later.history[: len(earlier.history)] == earlier.history
        and later.opening == earlier.opening
        and later.schema == earlier.schema
    )


def _characters(request: Request) -> int:
    return len(request.system_text) + sum(len(text) for _, text in request.messages)


def _remembered_words(request: Request) -> int:
    return sum(map(_words, request.system)) + sum(_words(text) for _, text in request.history)


@lru_cache(maxsize=20_000)
def _words(text: str) -> int:
    """A run of very short words counts as fewer, for servers that only estimate their tokens."""
    return min(len(text.split()), len(text) // 4)
