"""The user's agent as an HTTP service."""

import asyncio
import json
import re
from collections.abc import Iterator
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
    with_texts,
)
from misremember.core.errors import InputError, TrialError
from misremember.core.escape import one_line, shortened, well_formed
from misremember.core.steps import Fact
from misremember.core.trial import UserAgentSpec
from misremember.models.access import Access, check_proxies, redacted
from misremember.models.base import Reply, Request
from misremember.models.providers import variable
from misremember.models.waits import retry_after
from misremember.models.wire import decoded

_MISSING = object()
_SHORTEST_IN_ERRORS, _SHORTEST_IN_REPLIES = 4, 8  # a short header value may be a plain word
_SECRET_PARAMETER = re.compile(
    r"[?&][\w-]*(?:key|token|secret|auth|sig|pass|code)[\w-]*=([^&]+)", re.I
)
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
        self._secrets = sorted(set(self._secrets_of(requests)), key=len, reverse=True)
        check_proxies()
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
        filled = request.filled(self._variables | dict.fromkeys((PROMPT, USER_ID, SESSION_ID), "x"))
        for name, value in filled.headers.items():
            if not (value.isascii() and value.isprintable()):
                raise InputError(
                    f"{self.spec.name}: the header {name} holds a character that no header can"
                )
        if not _is_a_url(filled.url):
            raise InputError(f"{self.spec.name}: url must be such as http://127.0.0.1:8000/chat")

    def _secrets_of(self, requests: list[HttpRequest]) -> Iterator[str]:
        yield from self._variables.values()
        for request in requests:
            for value in _SECRET_PARAMETER.findall(request.url):
                yield from literal_parts(value)
            for name, value in request.headers.items():
                if name.lower() not in _PUBLIC_HEADERS:
                    for part in literal_parts(value):
                        yield from (word for word in part.split() if word.lower() != "bearer")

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
            said = self.shown(f"{type(error).__name__}: {error}")
            raise self.failure(f"no reply from {access.address}{access.detour} ({said})") from None
        body = decoded(response.content)
        if not response.is_success:
            cause = f"HTTP {response.status_code}: {self.shown(body)}"
            raise self.failure(cause, retry_after(response.headers))
        return body

    def check_blanking(self, fact: Fact) -> None:
        for value in fact.values:
            if self.without_secrets(value, _SHORTEST_IN_REPLIES) != value:
                raise TrialError(
                    "a value of its fact is also in a header, the URL or a variable, so it would "
                    "be blanked in the agent's answers; choose another value"
                )

    def without_secrets(self, value: Any, shortest: int) -> Any:
        return with_texts(value, lambda text: redacted(text, self._secrets, shortest))

    def shown(self, body: Any) -> str:
        body = self.without_secrets(body, _SHORTEST_IN_ERRORS)
        text = body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)
        return shortened(one_line(well_formed(text)).strip(), 400) or "an empty body"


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

    async def _say(self, text: str) -> Answer:
        connection, service = self._connection, self._connection.service
        body = await connection.send(service.request, self._ids() | {PROMPT: text})
        reply, calls = _at(service.reply, body), None
        if service.tool_calls:
            found = _at(service.tool_calls, body)  # many services leave it out where there are none
            calls = [] if found is _MISSING or found is None else found
        if calls and reply in (None, _MISSING):
            reply = ""
        if not isinstance(reply, str):
            raise connection.failure(f"no text at {service.reply} in {connection.shown(body)}")
        return Answer(*connection.without_secrets([reply, calls], _SHORTEST_IN_REPLIES))

    async def new_session(self) -> bool:
        if has_sessions := self._connection.service.has_sessions:
            self.session = str(uuid4())
        return has_sessions

    async def close(self) -> None:
        if self._is_open and self._connection.has_one_memory:
            self._connection.the_one_memory.release()
        self._is_open = False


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
