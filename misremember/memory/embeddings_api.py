"""An OpenAI-compatible embeddings endpoint, dressed as a model so that the one policy retries."""

import json
from collections.abc import Sequence

import httpx2
import openai

from misremember.errors import InputError
from misremember.memory.embeddings import Compute
from misremember.models import wire
from misremember.models.access import Access, Environment, access_for
from misremember.models.base import ModelSpec, PassingError, Reply, Request
from misremember.models.gate import Gate
from misremember.models.openai_api import classify
from misremember.models.pool import Transport
from misremember.models.retry import Retrying
from misremember.plain import Data


def endpoint(name: str, base_url: str | None, api_key_env: str | None, env: Environment) -> Compute:
    if not name.strip():
        raise InputError("embeddings needs a name after openai/")
    spec = ModelSpec("openai", name, base_url=base_url, api_key_env=api_key_env)
    access, usual = access_for(spec, env), Transport()
    model = Retrying(
        _Endpoint(name, access, usual.timeout),
        spec,
        access,
        Gate(usual.concurrency),
        usual.attempts,
        usual.timeout,
        log=lambda line: None,
        check_in=lambda: None,
    )

    async def compute(texts: Sequence[str]) -> list[list[float]]:
        reply = await model.complete(Request(tuple(texts), "", 0))
        vectors: list[list[float]] = json.loads(reply.text)
        return vectors

    return compute


class _Endpoint:
    """The request's blocks are the texts, and the reply is their vectors as JSON."""

    def __init__(self, name: str, access: Access, timeout: float) -> None:
        self._name = name
        self._client = openai.AsyncOpenAI(
            api_key=access.key,
            base_url=access.base_url,
            timeout=timeout,
            max_retries=0,
            # No connection is kept, since nobody closes an embedder.
            http_client=openai.DefaultAsyncHttpxClient(
                limits=httpx2.Limits(max_keepalive_connections=0)
            ),
        )

    async def complete(self, request: Request) -> Reply:
        texts = list(request.system)
        try:
            response = await self._client.embeddings.with_raw_response.create(
                model=self._name, input=texts, encoding_format="float"
            )
        except openai.APIStatusError as error:
            raise classify(error.status_code, error.body, error.response.headers) from None
        except openai.APIConnectionError as error:
            raise PassingError(error.message) from None
        raw = response.http_response.content
        return wire.read_reply(raw, lambda body: _vectors(body, len(texts)), classify)

    async def close(self) -> None:
        await self._client.close()


def _vectors(body: Data, count: int) -> Reply:
    placed = {item.get("index", i): item["embedding"] for i, item in enumerate(body["data"])}
    vectors = [placed[index] for index in range(count)]
    if not all(type(number) in (int, float) for vector in vectors for number in vector):
        raise PassingError("the server's embeddings are not lists of numbers")
    return Reply(json.dumps(vectors))
