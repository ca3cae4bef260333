"""Anthropic's messages API."""

import os
import re
from typing import Any

import anthropic

from misremember.core.digest import Data
from misremember.core.errors import ContextOverflowError, InputError, RunError, TransientError
from misremember.core.trial import ModelSpec
from misremember.models import wire
from misremember.models.access import Access
from misremember.models.base import Reply, Request, Stop
from misremember.models.cache_marks import marked_messages, marked_system

# By status, because an ordinary rate limit may also speak of usage limits.
_NO_CREDIT = {
    400: re.compile(r"spend.limit|credit balance|usage limits", re.I),
    429: re.compile(r"spend_limit_reached"),
}
_THINKING_TYPES = ("adaptive", "disabled", "between_tools")  # any other word is an effort
_BEFORE_ADAPTIVE = re.compile(r"claude-(?:3|[a-z]+-4(?:-[0-5])?(?:-\d{8})?$)")  # it came with 4.6
# Sampling settings left the API with its version 2026-10-21. One model is reported to take them
# under the version before.
_TAKES_SAMPLING = "claude-sonnet-4-6"
_OLDER_VERSION = {"anthropic-version": "2023-06-01"}
_STOPS: dict[str, Stop] = {"max_tokens": "length", "pause_turn": "length", "refusal": "refusal"}


class AnthropicModel:
    def __init__(self, spec: ModelSpec, access: Access, timeout: float) -> None:
        if spec.sampling and not spec.name.startswith(_TAKES_SAMPLING):
            asked = " and ".join(spec.sampling)
            raise InputError(f"{spec.label}: Anthropic's API refuses {asked}; leave it unset")
        os.environ.setdefault("ANTHROPIC_OPEN_TELEMETRY", "false")
        self._name = spec.name
        self._settings = wire.merged(spec.sampling | _reasoning(spec), spec.options)
        self._client = anthropic.AsyncAnthropic(
            api_key=access.key,
            base_url=access.base_url,
            timeout=timeout,
            max_retries=0,
            default_headers=_OLDER_VERSION if spec.sampling else None,
        )

    async def complete(self, request: Request) -> Reply:
        settings = self._settings
        sent: Data = {"max_tokens": request.max_tokens} | settings
        if request.schema:
            output_format = {"type": "json_schema", "schema": request.schema}
            settings = wire.merged({"output_config": {"format": output_format}}, settings)
            sent = wire.merged({"output_config": {"format": "json_schema"}}, sent)
        system: Any = marked_system(request) or anthropic.omit
        messages: Any = marked_messages(request)
        try:
            response = await self._client.messages.with_raw_response.create(
                model=self._name,
                system=system,
                messages=messages,
                max_tokens=request.max_tokens,
                extra_body=settings,
            )
        except anthropic.APIStatusError as error:
            raise _classify(error.status_code, error.body, error.response.headers) from None
        except anthropic.APITimeoutError:
            raise TimeoutError from None
        except anthropic.APIConnectionError as error:
            raise TransientError(error.message) from None
        raw = await response.http_response.aread()
        return wire.read_reply(raw, lambda body: _reply(body, sent), _classify)

    async def close(self) -> None:
        await self._client.close()


def _reasoning(spec: ModelSpec) -> Data:
    """An effort alone makes no model think that does not think by default."""
    if not spec.reasoning:
        return {}
    if spec.reasoning in _THINKING_TYPES:
        return {"thinking": {"type": spec.reasoning}}
    effort = {"output_config": {"effort": spec.reasoning}}
    return (
        effort if _BEFORE_ADAPTIVE.match(spec.name) else effort | {"thinking": {"type": "adaptive"}}
    )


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
        speed=str(usage.get("speed") or "") if isinstance(usage, dict) else "",
    )
