"""The user's agent as an HTTP service."""

import asyncio
import re
from dataclasses import dataclass
from pathlib import Path

import httpx2

from misremember.agents.base import Resources
from misremember.agents.user.base import Connection, Target
from misremember.agents.user.bodies import LARGEST_BODY, TOO_LARGE, Body
from misremember.agents.user.exchanges import ScriptConnection
from misremember.agents.user.http_request import REQUEST_KEYS, HttpRequest, read_request
from misremember.agents.user.pace import NotProcessedError
from misremember.agents.user.placeholders import (
    Values,
    as_text,
    filled_text,
    literal_parts,
    placeholders_in,
    written_out,
)
from misremember.agents.user.script import SCRIPT_KEYS, Exchange, Script, read_script
from misremember.agents.user.streams import CUT_OFF, body_of, stream_of
from misremember.agents.user.tls import TLS_KEYS, read_tls, tls_context, tls_problem
from misremember.core.digest import Data, digest
from misremember.core.errors import InputError, ModelDownError
from misremember.core.secrets import (
    HIDDEN,
    hide_field,
    hide_header,
    hide_url,
    is_secret_name,
    quoted,
)
from misremember.core.trial import UserAgentSpec
from misremember.models.access import Access, check_network_variables
from misremember.models.waits import limit_reset, retry_after

KEYS = (*REQUEST_KEYS, *SCRIPT_KEYS, *TLS_KEYS)
_PUBLIC_HEADERS = (
    "a2a-version accept accept-encoding accept-language content-type user-agent".split()
)
_LINES = re.compile("ndjson|jsonl|json-?lines")  # as in application/x-ndjson
_DONE = re.compile(rb"(?m)^data: ?\[DONE\]\s*\Z")  # how OpenAI's streams end


@dataclass(frozen=True)
class Service(Target):
    script: Script[HttpRequest]
    tls: dict[str, str]
    beside: Path

    def code(self, version: str) -> str:
        """Headers are left out, as they may be secrets. So is the url, if a version is stated."""

        def seen(request: HttpRequest) -> list[object]:
            return ["" if version else request.url, request.body]

        message = self.script.message
        paths = [" ".join(message.reply), message.tool_calls]
        return digest([*seen(message.request), *paths, *self.script.identity(seen)])

    def connect(self, spec: UserAgentSpec, resources: Resources) -> Connection:
        return _ServiceConnection(spec, resources, self)


def read(table: Data, beside: Path) -> Target:
    if "reply" not in table:
        raise InputError("reply: missing; expected a path, such as choices.0.message.content")

    def read_one(own: Data, occasion: str) -> HttpRequest:
        """Each request has the file's headers, and may add to them or replace some."""
        inherited, added = table.get("headers", {}), own.get("headers", {})
        if not (isinstance(inherited, dict) and isinstance(added, dict)):
            return read_request({"headers": inherited} | own)  # which says what is wrong
        replaced = {name.lower() for name in added}
        kept = {name: text for name, text in inherited.items() if name.lower() not in replaced}
        return read_request(own | {"headers": kept | added})

    return Service(read_script(table, REQUEST_KEYS, read_one), read_tls(table), beside.absolute())


class _ServiceConnection(ScriptConnection[HttpRequest]):
    def __init__(self, spec: UserAgentSpec, resources: Resources, service: Service) -> None:
        super().__init__(spec, resources, service.script)
        self.read_variables(self.script.placeholders | placeholders_in(service.tls))
        for exchange in self.script.on():
            self._check(exchange)
            self._hide_secrets(exchange.request)
        check_network_variables()
        files = {}
        for key, path in service.tls.items():
            files[key] = service.beside / Path(filled_text(path, self.variables)).expanduser()
        self._client = httpx2.AsyncClient(
            timeout=None, limits=httpx2.Limits(), verify=tls_context(files) if files else True
        )
        resources.cleanup.push_async_callback(self._client.aclose)
        self._have_an_end: set[str] = set()  # the occasions whose streams are known to mark it

    def _check(self, exchange: Exchange[HttpRequest]) -> None:
        filled = exchange.request.filled(self.for_anyone(with_secrets=True))
        cause = ""
        for name, value in filled.headers.items():
            if not (value.isascii() and value.isprintable()):
                cause = f"the header {name} holds a character that no header can"
        if not _is_a_url(filled.url):
            cause = "url must be such as http://127.0.0.1:8000/chat"
        if cause:
            raise InputError(f"{self.spec.name}: {exchange.about(cause)}")

    def _hide_secrets(self, request: HttpRequest) -> None:
        filled = request.filled(self.for_anyone(with_secrets=True))
        hide_url(filled.url)
        for name, text in written_out(request.body):
            hide_field(name, text)
        for name, value in request.headers.items():
            if name.lower() not in _PUBLIC_HEADERS:
                for part in (filled.headers[name], *literal_parts(value)):
                    hide_header(part)

    def whereabouts(self) -> str:
        """Its address and body with the variables filled in. A new key makes no new agent."""
        filled = self.script.message.request.filled(self.for_anyone(with_secrets=False))
        url = httpx2.URL(filled.url)
        query = [item for item in url.params.multi_items() if not is_secret_name(item[0])]
        return digest([url.scheme, url.host, url.port, url.path, query, filled.body])

    async def send(self, exchange: Exchange[HttpRequest], values: Values) -> Body:
        request = exchange.request.filled(values)
        if trace := self.resources.trace:
            trace(_shown(exchange.request.filled({**values, **self.unfilled_variables()})))
        try:
            async with asyncio.timeout(self.resources.transport.timeout):
                response = await self._client.send(request.built(), stream=True)
                content = await self._content(response)
        except TimeoutError:
            raise self.timed_out(exchange.about("its reply")) from None
        except httpx2.HTTPError as error:
            raise self._undelivered(exchange, request, error) from None
        text = content.decode(response.encoding or "utf-8", "replace").removeprefix("\ufeff")
        status, headers = response.status_code, response.headers
        if trace:
            self.hide_secrets_in(text, exchange)
            trace(f"<- HTTP {status} {headers.get('content-type', '')}\n{text}")
        if response.is_success:
            try:
                return self._body(exchange.occasion, response, content, text)
            except ValueError as problem:
                raise self.failure(exchange.about(str(problem))) from None
        cause = exchange.about(f"HTTP {status}: {Body(text)}")
        if status == 429:
            raise NotProcessedError(cause, retry_after(headers) or limit_reset(headers))
        raise self.failure(cause, wait=retry_after(headers), is_overload=status in (409, 503, 504))

    async def _content(self, response: httpx2.Response) -> bytes:
        content = bytearray()
        try:
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > LARGEST_BODY:
                    raise self.failure(TOO_LARGE)
                if _DONE.search(content[-32:]):  # some servers then keep the connection open
                    break
        finally:
            await response.aclose()
        return bytes(content)

    def _body(self, occasion: str, response: httpx2.Response, content: bytes, text: str) -> Body:
        kind = response.headers.get("content-type", "").lower()
        is_sse = kind.startswith("text/event-stream") or text.startswith(("data:", "event:"))
        if not is_sse:
            return body_of(text, is_lines=bool(_LINES.search(kind)))
        has_done = bool(_DONE.search(content[-32:]))
        if not (has_done or text.endswith(("\n", "\r", "}", "]"))):
            raise ValueError(CUT_OFF)
        whole = httpx2.Response(
            200,
            headers={"content-type": "text/event-stream"},
            content=f"{text}\n\n".encode(),  # or the parser would drop an unfinished last event
            request=response.request,
        )
        events = httpx2.EventSource(whole, max_event_size=None)
        body = stream_of([(event.event, event.data) for event in events if event.data != "[DONE]"])
        # A stream that ends by closing its connection may have been cut between two events.
        if has_done or body.says_that_it_ends():
            self._have_an_end.add(occasion)
        elif occasion in self._have_an_end:
            raise ValueError(CUT_OFF)
        return body

    def _undelivered(
        self, exchange: Exchange[HttpRequest], request: HttpRequest, error: httpx2.HTTPError
    ) -> Exception:
        access = Access(request.url, "")
        said = quoted(f"{type(error).__name__}: {error}")
        cause = exchange.about(f"no whole reply from {access.address}{access.detour} ({said})")
        if problem := tls_problem(error):
            return ModelDownError(f"{self.spec.name}: {problem} ({said})")
        if isinstance(error, httpx2.ConnectError):
            cause = exchange.about(f"cannot connect to {access.address}{access.detour} ({said})")
            return NotProcessedError(cause, was_reached=False)
        if request.url.startswith("https") and not self.pace.has_answered:
            cause += "; if it wants a client certificate, name one in client_certificate"
        return self.failure(cause)


def _shown(request: HttpRequest) -> str:
    lines = [f"-> {request.method} {request.url.replace('%7B', '{').replace('%7D', '}')}"]
    for name, value in request.headers.items():
        lines.append(f"{name}: {value if name.lower() in _PUBLIC_HEADERS else HIDDEN}")
    if request.body is not None:
        lines.append(as_text(request.body))
    return "\n".join(lines)


def _is_a_url(text: str) -> bool:
    try:
        url = httpx2.URL(text)
    except httpx2.InvalidURL:
        return False
    return url.scheme in ("http", "https") and bool(url.host) and 0 < (url.port or 80) < 2**16
