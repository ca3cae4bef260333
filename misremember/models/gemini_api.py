"""Google's Gemini API."""

import re
from typing import Any

import httpx2
from google import genai
from google.genai import types
from pydantic import ValidationError
from pydantic.alias_generators import to_snake

from misremember.core.digest import Data
from misremember.core.errors import InputError, ModelDownError, RunError, TransientError
from misremember.core.trial import ModelSpec
from misremember.models import wire
from misremember.models.access import Access
from misremember.models.base import Reply, Request, Stop
from misremember.models.waits import seconds

_LASTING = {
    "the key was refused": re.compile(r"API_KEY_INVALID"),
    "the daily quota is spent": re.compile(r"'quotaId': '[^']*PerDay"),
    "the account has no quota for this model": re.compile(r"limit: 0\b|'quotaValue': '?0\b"),
}
_RETRY_DELAY = re.compile(r"'retryDelay': '([\d.]+)s'")
# Every other reason is some filter's, and Google adds new ones.
_STOPS: dict[str, Stop] = {
    "": "end",
    "FINISH_REASON_UNSPECIFIED": "end",
    "STOP": "end",
    "MAX_TOKENS": "length",
    "CONTINUATION": "length",
}


class GeminiModel:
    def __init__(self, spec: ModelSpec, access: Access, timeout: float) -> None:
        self._name = spec.name
        self._settings, self._further = _settings(spec)
        # With a client of ours the SDK cannot switch to aiohttp, which retries on its own.
        self._http = httpx2.AsyncClient(
            limits=httpx2.Limits(max_connections=None), event_hooks={"response": [_check]}
        )
        options = types.HttpOptions(
            base_url=access.base_url,
            timeout=round(timeout * 1000),
            retry_options=types.HttpRetryOptions(attempts=1),
            httpx_async_client=self._http,
            extra_body=self._further or None,
        )
        self._client = genai.Client(vertexai=False, api_key=access.key, http_options=options)

    async def complete(self, request: Request) -> Reply:
        sent: Data = {"max_output_tokens": request.max_tokens} | self._settings
        if request.wants_json:
            sent["response_mime_type"] = "application/json"
        config = types.GenerateContentConfig(
            system_instruction=request.system_text or None,
            response_json_schema=request.schema,
            automatic_continuation=False,  # it would bill more requests, past the cap
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
            should_return_http_response=True,  # the parsed form drops an error sent as a 200
            **sent,
        )
        try:
            response = await self._client.aio.models.generate_content(
                model=self._name, contents=_contents(request), config=config
            )
        except httpx2.TimeoutException:
            raise TimeoutError from None
        except httpx2.RequestError as error:
            raise TransientError(f"Connection error: {type(error).__name__}") from None
        raw = response.sdk_http_response.body if response.sdk_http_response else None
        return wire.read_reply(
            raw or "", lambda body: _reply(body, sent | self._further), _classify
        )

    async def close(self) -> None:
        await self._client.aio.aclose()
        await self._http.aclose()


def _settings(spec: ModelSpec) -> tuple[Data, Data]:
    """Those that the SDK knows and puts in their place, and the rest, which go as they are."""
    known: Data = dict(spec.sampling)
    further = {}
    if spec.reasoning:
        known["thinking_config"] = {"thinking_level": spec.reasoning}
    for name, value in spec.options.items():
        if to_snake(name) in types.GenerateContentConfig.model_fields:
            known = wire.merged(known, {to_snake(name): value})
        else:
            further[name] = value
    try:
        types.GenerateContentConfig(**known)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{spec.label}: options.{first['loc'][0]}: {first['msg']}") from None
    return known, further


def _contents(request: Request) -> Any:
    contents = []
    for role, text in request.messages:
        speaker = "model" if role == "assistant" else role
        contents.append(types.Content(role=speaker, parts=[types.Part(text=text)]))
    return contents


async def _check(response: httpx2.Response) -> None:
    """Reads errors before the SDK, which itself fails on a body of an unexpected shape."""
    if response.status_code != 200:
        raise _classify(
            response.status_code, wire.decoded(await response.aread()), response.headers
        )


def _classify(status: int, body: Any, headers: wire.Headers) -> RunError:
    error = wire.error_object(body[0] if isinstance(body, list) and body else body)
    said = str(error)
    lasting = next((cause for cause, pattern in _LASTING.items() if pattern.search(said)), "")
    delay = _RETRY_DELAY.search(said)
    wait = seconds(delay[1]) if delay else None
    return wire.failure(status, error, headers, lasting=lasting, wait=wait)


def _reply(body: Data, sent: Data) -> Reply:
    blocked = (body.get("promptFeedback") or {}).get("blockReason")
    candidate = {"finishReason": blocked} if blocked else body["candidates"][0]
    reason = str(candidate.get("finishReason") or "")
    if reason == "PUP_LIMITED_DISABLED":
        raise ModelDownError(f"the account is restricted ({reason})")
    if reason == "MALFORMED_RESPONSE":
        raise TransientError("the server broke off its reply")
    parts = (candidate.get("content") or {}).get("parts") or []
    usage = body.get("usageMetadata")
    visible = wire.count(usage, "candidatesTokenCount")
    thoughts = wire.count(usage, "thoughtsTokenCount")
    return Reply(
        text="".join(part.get("text", "") for part in parts if not part.get("thought")),
        stop=_STOPS.get(reason, "refusal"),
        model=str(body.get("modelVersion") or ""),
        usage=wire.known(
            input=wire.count(usage, "promptTokenCount"),
            cached=wire.count(usage, "cachedContentTokenCount"),
            output=thoughts if visible is None else visible + (thoughts or 0),
            reasoning=thoughts,
        ),
        sent=sent,
        stop_detail=reason,
        tier=str(usage.get("serviceTier") or "") if isinstance(usage, dict) else "",
    )
