"""Makes a reply of whatever the user's agent gives back: text, blocks, or an SDK's objects."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from misremember.core.digest import Data
from misremember.core.escape import well_formed
from misremember.core.secrets import quoted
from misremember.models.base import Reply
from misremember.models.parsing import without_reasoning

LONGEST_REPLY = 200_000  # characters
_TEXT_BLOCKS = (None, "text", "output_text")
_CALL_BLOCKS = ("tool_use", "tool_call", "tool-call", "function_call")


@dataclass(frozen=True)
class Answer:
    """What an agent's `say` may return in place of text, to show the tools that it called.

    Each call is `{"name": ..., "arguments": {...}}`, or an object of the agent's SDK.
    """

    text: Any
    tool_calls: list[Any] | None = None


def reply_of(given: object, error_text: str = "", *, needs_text: bool = False) -> Reply:
    """Raises ValueError for what is no answer."""
    answer = given if isinstance(given, Answer) else Answer(given)
    text, calls = _text_and_calls(answer.text)
    if answer.tool_calls is not None:
        calls = answer.tool_calls
    if text is None and not calls:
        raise ValueError(f"expected text as its reply; got {quoted(repr(answer.text), 200)}")
    whole = well_formed(text or "")
    if len(whole) > LONGEST_REPLY:
        raise ValueError(f"its reply was longer than the limit of {LONGEST_REPLY:,} characters")
    plain_calls = None if calls is None else _tool_calls(calls)
    reply = without_reasoning(Reply(whole, tool_calls=plain_calls))
    if not reply.text.strip() and (needs_text or not calls):
        if calls:
            raise ValueError("its reply had only tool calls")
        if whole.strip():
            raise ValueError("its reply had only its thinking")
        raise ValueError("its reply was empty")
    if error_text and re.search(error_text, reply.text.strip()):
        raise ValueError(f"its reply matches error_text: {quoted(reply.text, 200)}")
    return reply if reply.text == whole else replace(reply, with_thinking=whole)


def text_in(content: object) -> str | None:
    return _text_and_calls(content)[0]


def _text_and_calls(content: object) -> tuple[str | None, list[Any] | None]:
    """Of text, a message, or a list of blocks. Blocks of thinking and of pictures are left out."""
    if isinstance(content, str):
        return content, None
    if not isinstance(content, list | tuple):
        message = _fields(content)
        if "content" not in message and "parts" not in message:
            return None, None
        text, calls = _text_and_calls(message.get("content") or message.get("parts"))
        return text, message.get("tool_calls") or calls
    if all(isinstance(piece, str) for piece in content):  # as a generator streams them
        return "".join(content), None
    texts, made = [], []
    for item in content:
        block = {"text": item} if isinstance(item, str) else _fields(item)
        if call := block.get("function_call") or block.get("functionCall"):
            made.append(call)
        elif block.get("type") in _CALL_BLOCKS:
            made.append(block)
        elif _is_spoken(block):
            texts.append(block["text"])
    text = "\n".join(texts) if texts else None
    return text, made or None


def _is_spoken(block: Data) -> bool:
    is_text = block.get("type") in _TEXT_BLOCKS and isinstance(block.get("text"), str)
    return is_text and not block.get("thought")  # which is how Gemini marks its thinking


def _fields(value: Any) -> Data:
    if hasattr(value, "model_dump"):  # every SDK's objects are pydantic's
        return dict(value.model_dump())
    return value if isinstance(value, dict) else dict(getattr(value, "__dict__", {}))


def _tool_calls(given: Any) -> list[Data]:
    """As plain JSON, each with a name and arguments."""
    try:
        calls = [_tool_call(item) for item in given]
        as_json = json.dumps(calls, default=str, ensure_ascii=False)
    except (LookupError, TypeError, ValueError):
        raise ValueError(
            "expected a list of tool calls, each with a name and arguments; "
            f"got {quoted(repr(given), 200)}"
        ) from None
    plain: list[Data] = json.loads(well_formed(as_json))
    return plain


def _tool_call(item: Any) -> Data:
    """It may come as OpenAI, Anthropic, Gemini, LangChain or the Vercel AI SDK gives it."""
    call = _fields(item)
    call = _fields(call.get("function") or call.get("raw_item") or call)
    arguments = call.get("arguments", call.get("args", call.get("input", {})))
    if isinstance(arguments, str):
        with suppress(ValueError):  # a model's broken JSON stays text
            arguments = json.loads(arguments)
    name = call.get("toolName") or call.get("tool_name") or call["name"]
    if not isinstance(name, str):
        raise TypeError
    return {"name": name, "arguments": arguments}
