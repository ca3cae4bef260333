"""Claude's cache marks, which are the same on Anthropic's API and through OpenRouter."""

from misremember.core.digest import Data
from misremember.models.base import Request

_CACHED = {"type": "ephemeral"}


def marked_system(request: Request) -> list[Data]:
    """A block for each record, marked on the last: one growing string would never hit the cache."""
    # The API refuses a blank block.
    blocks: list[Data] = [{"type": "text", "text": t} for t in request.system if t.strip()]
    if blocks:  # writing to the cache costs extra, so what will not recur is left unmarked
        blocks[-1 if request.cacheable else 0]["cache_control"] = _CACHED
    if request.tail.strip():
        blocks.append({"type": "text", "text": request.tail})
    return blocks


def marked_messages(request: Request) -> list[Data]:
    """The end of the history is marked too, since the next request will repeat it."""
    messages: list[Data] = [{"role": role, "content": text} for role, text in request.messages]
    if request.history and request.cacheable:
        text = request.history[-1].text
        messages[-2]["content"] = [{"type": "text", "text": text, "cache_control": _CACHED}]
    return messages
