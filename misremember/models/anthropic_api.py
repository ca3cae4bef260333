"""Anthropic's messages API."""

import os
import re
from typing import Any

import anthropic

from misremember.core.digest import Data
from misremember.core.errors import ContextOverflowError, InputError, RunError, TransientError
from misremember.core.trial import ModelSpec
from misremember.models import wire
from misremember.models.base import Reply, Request, Stop
from misremember.models.providers import Access

# By status, because an ordinary rate limit may also speak of usage limits.
_NO_CREDIT = {
    400: re.compile(r"spend.limit|credit balance|usage limits", re.I),
    429: re.compile(r"spend_limit_reached"),
}
_CACHED = {"type": "ephemeral"}
_STOPS: dict[str, Stop] = {"max_tokens": "length", "pause_turn": "length", "refusal": "refusal"}


class AnthropicModel:
    def __init__(self, spec: ModelSpec, access: Access, timeout: float) -> None:
        if spec.sampling:
            asked = " and ".join(spec.sampling)
            raise InputError(f"{spec.label}: Anthropic's API refuses {asked}; leave it unset")
        os.environ.setdefault("ANTHROPIC_OPEN_TELEMETRY", "false")
        self._name = spec.name
        self._client = anthropic.AsyncAnthropic(
            api_key=access.key, base_url=access.base_url, timeout=timeout, max_retries=0
        )

    async def complete(self, request: Request) -> Reply:
        sent: Data = {"max_tokens": request.max_tokens}
        arguments = dict(sent)
        if request.schema:
            sent["output_config"] = "json_schema"
            output_format = {"type": "json_schema", "schema": request.schema}
            arguments["output_config"] = {"format": output_format}
        try:
            response = await self._client.messages.with_raw_response.create(
                model=self._name,
                system=_system(request),
                messages=_messages(request),
                **arguments,
            )
        except anthropic.APIStatusError as error:
            raise _classify(error.status_code, error.body, error.response.headers) from None
        except anthropic.APIConnectionError as error:
            raise TransientError(error.message) from None
        raw = await response.http_response.aread()
        return wire.read_reply(raw, lambda body: _reply(body, sent), _classify)

    async def close(self) -> None:
        await self._client.close()


def _system(request: Request) -> Any:
    """A block for each record, marked on the last: one growing string would never hit the cache."""
    # The API refuses a blank block.
    blocks: list[Data] = [{"type": "text", "text": t} for t in request.system if t.strip()]
    if blocks:
        blocks[-1]["cache_control"] = _CACHED
    if request.tail.strip():
        blocks.append({"type": "text", "text": request.tail})
    return blocks or anthropic.omit


def _messages(request: Request) -> Any:
    """The end of the history is marked too, since the next request will repeat it."""
    messages: list[Data] = [{"role": role, "content": text} for role, text in request.messages]
    if request.history:
        text = request.history[-1].text
        messages[-2]["content"] = [{"type": "text", "text": text, "cache_control": _CACHED}]
    return messages


def _classify(status: int, body: Any, headers: wire.Headers) -> RunError:
    error = wire.error_object(body)
    spent = status in _NO_CREDIT and _NO_CREDIT[status].search(str(error))
    return wire.failure(status, error, headers, lasting="the quota is spent" if spent else "")


def _reply(body: Data, sent: Data) -> Reply:
    reason = str(body.get("stop_reason") or "")
    text = "".join(block["text"] for block in body["content"] if block["type"] == "text")
    if reason == "model_context_window_exceeded":
        if not text:
            raise ContextOverflowError("the request does not fit the model's context")
        stop: Stop = "length"
    else:
        stop = _STOPS.get(reason, "end")
    usage = body.get("usage")
    fresh = wire.count(usage, "input_tokens")
    cached = wire.count(usage, "cache_read_input_tokens")
    written = wire.count(usage, "cache_creation_input_tokens")
    return Reply(
        text="" if reason == "schema_enforcement_failed" else text,
        stop=stop,
        model=str(body.get("model") or ""),
        usage=wire.known(
            input=None if fresh is None else fresh + (cached or 0) + (written or 0),
            cached=cached,
            cache_write=written,
            output=wire.count(usage, "output_tokens"),
            reasoning=wire.count(usage, "output_tokens_details", "thinking_tokens"),
        ),
        sent=sent,
        stop_detail=reason,
    )
