"""OpenAI's chat completions, and the servers that speak the same protocol."""

import re
from typing import Any

import openai

from misremember.core.digest import Data
from misremember.core.errors import ContextOverflowError, RunError, TransientError
from misremember.core.trial import ModelSpec
from misremember.models import wire
from misremember.models.access import Access
from misremember.models.base import Reply, Request, Stop
from misremember.models.cache_marks import marked_messages, marked_system

_OPENAI_NAME = re.compile(r"(?:ft:)?(?:gpt-(\d+)(?:\.(\d+))?|o\d|chatgpt)")
_NO_CREDIT = re.compile(r"insufficient_quota|credit_balance|(spend|usage)_limit")
_BLOCKED = ("content_filter", "content_policy_violation", "invalid_prompt")
_STOPS: dict[str, Stop] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "content_filter": "refusal",
}
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")
_CAPS = ("max_completion_tokens", "max_tokens")
_DIALECT_STATUSES = (400, 422, 500, 501)
_FORMAT_REFUSED = re.compile(r"response.format|json.(schema|object|mode)|structured.output", re.I)


class OpenAIModel:
    def __init__(self, spec: ModelSpec, access: Access, timeout: float) -> None:
        self._spec = spec
        self._client = openai.AsyncOpenAI(
            api_key=access.key, base_url=access.base_url, timeout=timeout, max_retries=0
        )
        own = _OPENAI_NAME.match(spec.name)
        self._breakpoints = bool(own and (int(own[1] or 0), int(own[2] or 0)) >= (5, 6))
        # Some compatible servers ignore the new name of the cap; OpenAI refuses the old one.
        self._caps: tuple[str, ...] = _CAPS[:1] if own else _CAPS
        self._formats = ["json_schema", "json_object"]  # less those that the server has refused
        self._may_be_greedy = not own and not spec.sampling
        self._is_openrouter = access.address == "openrouter.ai"

    async def complete(self, request: Request) -> Reply:
        sent = self._settings(request)
        arguments = dict(sent)
        if sent.get("response_format") == "json_schema":
            schema = {"name": "verdict", "strict": True, "schema": request.schema}
            arguments["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif "response_format" in sent:
            arguments["response_format"] = {"type": "json_object"}
        try:
            response = await self._client.chat.completions.with_raw_response.create(
                model=self._spec.name,
                messages=[],
                # The SDK walks the types of each named argument, most of a call's CPU time.
                extra_body=arguments | {"messages": self._messages(request)},
            )
        except openai.APIStatusError as error:
            return await self._refused(error, request, sent)
        except openai.APITimeoutError:
            raise TimeoutError from None
        except openai.APIConnectionError as error:
            raise TransientError(error.message) from None
        return wire.read_reply(response.http_response.content, lambda b: _reply(b, sent), classify)

    async def close(self) -> None:
        await self._client.close()

    def _settings(self, request: Request) -> Data:
        sent: Data = dict.fromkeys(self._caps, request.max_tokens) | self._spec.sampling
        if request.greedy and self._may_be_greedy:
            sent["temperature"] = 0
        formats = [name for name in self._formats if request.schema or name == "json_object"]
        if request.wants_json and formats:
            sent["response_format"] = formats[0]
        if self._breakpoints:
            sent["prompt_cache_options"] = {"mode": "explicit"}
        if effort := self._spec.reasoning:
            if self._is_openrouter:
                sent["reasoning"] = {"effort": effort}
            else:
                sent["reasoning_effort"] = effort
        return wire.merged(sent, self._spec.options)

    def _messages(self, request: Request) -> list[Data]:
        if self._spec.name.startswith("anthropic/"):  # as OpenRouter and its like name Claude
            blocks = marked_system(request)
            return [{"role": "system", "content": blocks or ""}, *marked_messages(request)]
        system: Any = request.system_text
        if self._breakpoints:
            # From GPT-5.6 a cache matches only at a breakpoint, so earlier ones stay in place.
            recurring = len(request.system) if request.cacheable else 1
            system = [_with_breakpoint(block) for block in request.system[:recurring] if block]
            if rest := "".join(request.system[recurring:]) + request.tail:
                system.append({"type": "text", "text": rest})
        messages = [{"role": "system", "content": system}]
        for role, text in request.messages:
            marked = self._breakpoints and request.cacheable and role == "assistant"
            messages.append({"role": role, "content": [_with_breakpoint(text)] if marked else text})
        return messages

    async def _refused(self, error: openai.APIStatusError, request: Request, sent: Data) -> Reply:
        """Some errors are really answers, and some only ask for the server's own dialect."""
        body = wire.error_object(error.body)
        said = str(body)
        if error.status_code == 400 and body.get("code") in _BLOCKED:
            return Reply("", "refusal", sent=sent, stop_detail=body["code"])
        if error.status_code == 400 and "output limit was reached" in said:
            return Reply("", "length", sent=sent, stop_detail="output_limit")
        failure = classify(error.status_code, body, error.response.headers)
        if error.status_code in _DIALECT_STATUSES and not isinstance(failure, ContextOverflowError):
            if "response_format" in sent and _FORMAT_REFUSED.search(said):
                self._formats = [name for name in self._formats if name != sent["response_format"]]
                return await self.complete(request)
            if "temperature" in sent and "temperature" in said and not self._spec.sampling:
                self._may_be_greedy = False
                return await self.complete(request)
            named = re.search("|".join(_CAPS), f"{body.get('param')} {said}")
            if named and all(cap in sent for cap in _CAPS):
                self._caps = tuple(cap for cap in _CAPS if cap != named[0])
                return await self.complete(request)
        raise failure from None


def _with_breakpoint(text: str) -> Data:
    return {"type": "text", "text": text, "prompt_cache_breakpoint": {"mode": "explicit"}}


def classify(status: int, body: Any, headers: wire.Headers) -> RunError:
    error = wire.error_object(body)
    spent = _NO_CREDIT.search(f"{error.get('type')} {error.get('code')}")
    return wire.failure(status, error, headers, lasting="the quota is spent" if spent else "")


def _reply(body: Data, sent: Data) -> Reply:
    choice = body["choices"][0]
    message, reason = choice["message"], str(choice.get("finish_reason") or "")
    if reason in _BROKEN_OFF or choice.get("error"):
        raise TransientError("the server broke off its reply")
    content = message.get("content") or ""
    if not isinstance(content, str):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    refusal = message.get("refusal")
    usage = body.get("usage")
    return Reply(
        text=content or str(refusal or ""),
        stop="refusal" if refusal else _STOPS.get(reason, "end"),
        model=str(body.get("model") or ""),
        usage=wire.known(
            input=wire.count(usage, "prompt_tokens"),
            cached=wire.count(usage, "prompt_tokens_details", "cached_tokens"),
            cache_write=wire.count(usage, "prompt_tokens_details", "cache_write_tokens"),
            output=wire.count(usage, "completion_tokens"),
            reasoning=wire.count(usage, "completion_tokens_details", "reasoning_tokens"),
        ),
        sent=sent,
        stop_detail=reason,
        tier=str(body.get("service_tier") or ""),
    )
