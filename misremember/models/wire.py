"""What the three HTTP protocols share: reading a body, and naming a failure."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from misremember.core.digest import Data
from misremember.core.errors import (
    ContextOverflowError,
    ModelDownError,
    RateLimitError,
    RefusedError,
    RunError,
    SuspectRefusalError,
    TransientError,
)
from misremember.core.escape import one_line, well_formed
from misremember.models.base import Reply
from misremember.models.waits import limit_reset, retry_after

Parsed = TypeVar("Parsed")
Headers = Mapping[str, str]
Classify = Callable[[int, Any, Headers], RunError]

_NO_REPLY = "the server answered 200 with something that is no reply"
_OVERFLOW = re.compile(
    r"context[ _](length|size|window|limit)|prompt is too long|input token count|too many tokens"
    r"|max_model_len|max_new_tokens` must be|tokens'? is too large",
    re.I,
)
_LASTING = {401: "the key was refused", 410: "the model is gone"}
_SUSPECT = {402: "the account is out of credit", 404: "the model or address is unknown"}
_STATUS_OF_TYPE = {
    "authentication_error": 401,
    "invalid_api_key": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "model_not_found": 404,
    "insufficient_quota": 429,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "invalid_request_error": 400,
}


def error_object(body: Any) -> Data:
    inner = body.get("error", body) if isinstance(body, dict) else body
    return inner if isinstance(inner, dict) else {"message": inner}


def failure(
    status: int, error: Data, headers: Headers, *, lasting: str = "", wait: float | None = None
) -> RunError:
    """Sort an HTTP error by what can be done about it. `lasting` is a cause the adapter knows."""
    said = f"HTTP {status}: {one_line(well_formed(str(error.get('message') or error)))}"
    if lasting := lasting or _LASTING.get(status, ""):
        return ModelDownError(f"{lasting} ({said})")
    if status in _SUSPECT:
        return SuspectRefusalError(f"{_SUSPECT[status]} ({said})")
    if status == 413 or (status in (400, 422) and _OVERFLOW.search(str(error))):
        return ContextOverflowError(f"the request does not fit the model's context ({said})")
    advice = headers.get("x-should-retry")
    if advice == "true" or (advice != "false" and (status in (408, 409, 429) or status >= 500)):
        wait = wait or retry_after(headers)
        if status in (429, 529):
            return RateLimitError(said, limit_reset(headers) if wait is None else wait)
        return TransientError(said, wait)
    return RefusedError(f"the request was refused ({said})")


def merged(body: Data, options: Data) -> Data:
    """A request's fields with the user's further ones, also inside a table that both have."""
    both = body | options
    for name, value in options.items():
        if isinstance(value, dict) and isinstance(body.get(name), dict):
            both[name] = merged(body[name], value)
    return both


def decoded(raw: bytes | str) -> Any:
    """A body as JSON, else as text. A cap can split a character, which must not cost the reply."""
    text = raw if isinstance(raw, str) else raw.decode("utf-8", "replace")
    try:
        return json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return text


def read_body(raw: bytes | str, parse: Callable[[Data], Parsed], classify: Classify) -> Parsed:
    """Read a 200. Proxies put errors, web pages and half a body under that status."""
    body = decoded(raw)
    with suppress(LookupError, TypeError, AttributeError):
        if body.get("error"):
            raise classify(_inner_status(error_object(body)), body, {})
        return parse(body)
    raise TransientError(_NO_REPLY)


def read_reply(raw: bytes | str, parse: Callable[[Data], Reply], classify: Classify) -> Reply:
    reply = read_body(raw, parse, classify)
    if not (reply.text or reply.stop_detail):  # the model never finished a turn
        raise TransientError(_NO_REPLY)
    return reply


def _inner_status(error: Data) -> int:
    code = str(error.get("code"))
    if code.isdecimal() and 400 <= int(code) < 600:
        return int(code)
    return _STATUS_OF_TYPE.get(code) or _STATUS_OF_TYPE.get(str(error.get("type")), 500)


def count(usage: Any, *path: str) -> int | None:
    """A token count at a path. A reply is worth keeping whatever shape its usage has."""
    for key in path:
        usage = usage.get(key) if isinstance(usage, dict) else None
    return usage if type(usage) is int and usage >= 0 else None


def known(**counts: int | None) -> dict[str, int]:
    return {name: value for name, value in counts.items() if value is not None}
