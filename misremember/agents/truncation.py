"""Finds a prompt that the server shortened, from its own count of the tokens that it read."""

from collections import defaultdict
from functools import lru_cache

from misremember.journal.trial_journal import Call, Journal
from misremember.models.base import Reply, Request

_SMALLEST_CONTEXT = 250  # tokens; a server that counts fewer is not counting the prompt
_TOKENS_A_WORD = 0.9  # no tokenizer needs so few
_USUAL_CONTEXTS = {2**power - kept for power in range(9, 22) for kept in (0, 1)}
_USUAL_CHARACTERS, _MOST_CHARACTERS = 4.1, 5.2  # in a token of prose
_SURE_TO_SHOW = 20  # characters, in a count of tokens
TRUNCATED = (
    "the server truncated the prompt: it counted fewer tokens than were sent; "
    "give it a longer context"
)


class PromptMeter:
    """Sees one caller's requests in one trial.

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
