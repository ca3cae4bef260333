"""The user's agent as an HTTP service."""

import asyncio
import json
from typing import Any
from uuid import uuid4

import httpx2

from misremember import __version__
from misremember.agents.base import Resources
from misremember.agents.user.base import Answer, Connection, User
from misremember.agents.user.placeholders import (
    ENV,
    PROMPT,
    SESSION_ID,
    USER_ID,
    HttpRequest,
    Service,
    literal_parts,
    written_out,
)
from misremember.core.digest import digest
from misremember.core.errors import InputError
from misremember.core.secrets import hide, hide_field, hide_header, hide_url, is_secret_name, quoted
from misremember.core.trial import UserAgentSpec
from misremember.models.access import Access, check_network_variables
from misremember.models.base import Reply, Request
from misremember.models.providers import variable
from misremember.models.waits import retry_after
from misremember.models.wire import decoded

_MISSING = object()
_PUBLIC_HEADERS = ("accept", "accept-encoding", "accept-language", "content-type", "user-agent")


class ServiceConnection(Connection):
    def __init__(self, spec: UserAgentSpec, resources: Resources) -> None:
        super().__init__(spec, resources)
        self.service: Service = spec.target
        self.has_one_memory = not self.service.has_users
        self.has_sessions = self.service.has_sessions
        self.the_one_memory = asyncio.Lock()
        requests = list(filter(None, [self.service.request, self.service.reset]))
        self._variables: dict[str, str] = {}
        for request in requests:
            self._read_variables(request)
            self._check(request)
            self._hide_secrets(request)
        check_network_variables()
        self._client = httpx2.AsyncClient(timeout=None, limits=httpx2.Limits())
        resources.cleanup.push_async_callback(self._client.aclose)

    def _read_variables(self, request: HttpRequest) -> None:
        for placeholder in sorted(request.placeholders):
            if placeholder.startswith(ENV):
                name = placeholder.removeprefix(ENV)
                if not (value := variable(self.resources.env, name)):
                    raise InputError(f"{self.spec.name} needs the variable {name}; set it")
                self._variables[placeholder] = value

    def _check(self, request: HttpRequest) -> None:
        filled = self._for_anyone(request)
        for name, value in filled.headers.items():
            if not (value.isascii() and value.isprintable()):
                raise InputError(
                    f"{self.spec.name}: the header {name} holds a character that no header can"
                )
        if not _is_a_url(filled.url):
            raise InputError(f"{self.spec.name}: url must be such as http://127.0.0.1:8000/chat")

    def _for_anyone(self, request: HttpRequest) -> HttpRequest:
        return request.filled(self._variables | dict.fromkeys((PROMPT, USER_ID, SESSION_ID), "x"))

    def _hide_secrets(self, request: HttpRequest) -> None:
        for value in self._variables.values():
            hide(value)
        filled = self._for_anyone(request)
        hide_url(filled.url)
        for name, text in written_out(request.body):
            hide_field(name, text)
        for name, value in request.headers.items():
            if name.lower() not in _PUBLIC_HEADERS:
                for part in (filled.headers[name], *literal_parts(value)):
                    hide_header(part)

    def whereabouts(self) -> str:
        """Its address and body with the variables filled in. A new key makes no new agent."""
        variables = dict.fromkeys((PROMPT, USER_ID, SESSION_ID), "x")
        for placeholder, value in self._variables.items():
            is_secret = is_secret_name(placeholder) and "://" not in value
            variables[placeholder] = "x" if is_secret else value
        filled = self.service.request.filled(variables)
        url = httpx2.URL(filled.url)
        query = [item for item in url.params.multi_items() if not is_secret_name(item[0])]
        return digest([url.scheme, url.host, url.port, url.path, query, filled.body])

    async def new_user(self) -> User:
        return _ServiceUser(self)

    async def send(self, template: HttpRequest, values: dict[str, str]) -> Any:
        """Returns the body of a 2xx reply. Nothing is ever sent twice."""
        filled = template.filled(self._variables | values)
        seconds = self.resources.transport.timeout
        headers = httpx2.Headers({"user-agent": f"misremember/{__version__}"})
        headers.update({name: value.strip() for name, value in filled.headers.items()})
        # Not built by the client, which would pass one user's cookies on to the next.
        request = httpx2.Request(filled.method, filled.url, headers=headers, json=filled.body)
        access = Access(filled.url, "")
        try:
            async with asyncio.timeout(seconds):
                response = await self._client.send(request)
        except TimeoutError:
            cause = f"no reply came within {seconds:g} seconds; REQUEST_TIMEOUT sets the limit"
            raise self.failure(cause) from None
        except httpx2.HTTPError as error:
            said = _shown(f"{type(error).__name__}: {error}")
            raise self.failure(f"no reply from {access.address}{access.detour} ({said})") from None
        body = decoded(response.content)
        if not response.is_success:
            cause = f"HTTP {response.status_code}: {_shown(body)}"
            raise self.failure(cause, retry_after(response.headers))
        return body


class _ServiceUser(User):
    _connection: ServiceConnection

    def __init__(self, connection: ServiceConnection) -> None:
        super().__init__(connection)
        self._is_open = False

    async def complete(self, request: Request) -> Reply:
        if not self._is_open:
            await self._open()
        return await super().complete(request)

    async def _open(self) -> None:
        connection = self._connection
        if connection.has_one_memory:
            await connection.the_one_memory.acquire()
        self._is_open = True
        if reset := connection.service.reset:
            await connection.send(reset, self._ids())
            await self.settle()

    def _ids(self) -> dict[str, str]:
        return {USER_ID: self.id, SESSION_ID: self.session}

    async def _reply(self, text: str) -> Reply:
        connection, service = self._connection, self._connection.service
        body = await connection.send(service.request, self._ids() | {PROMPT: text})
        reply, calls = _at(service.reply, body), None
        if service.tool_calls:
            found = _at(service.tool_calls, body)  # many services leave it out where there are none
            calls = [] if found is _MISSING or found is None else found
        if calls and reply in (None, _MISSING):
            reply = ""
        if not isinstance(reply, str):
            raise connection.failure(f"no text at {service.reply} in {_shown(body)}")
        return self.reply_of(Answer(reply, calls))

    async def new_session(self) -> bool:
        if has_sessions := self._connection.service.has_sessions:
            self.session = str(uuid4())
        return has_sessions

    async def close(self) -> None:
        if self._is_open and self._connection.has_one_memory:
            self._connection.the_one_memory.release()
        self._is_open = False


def _shown(body: Any) -> str:
    text = body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)
    return quoted(text) or "an empty body"


def _is_a_url(text: str) -> bool:
    try:
        url = httpx2.URL(text)
    except httpx2.InvalidURL:
        return False
    return url.scheme in ("http", "https") and bool(url.host) and 0 < (url.port or 80) < 2**16


def _at(path: str, body: Any) -> Any:
    for key in path.split("."):
        try:
            body = body[int(key)] if isinstance(body, list) else body[key]
        except (LookupError, TypeError, ValueError):
            return _MISSING
    return body
