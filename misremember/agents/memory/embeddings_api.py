"""An OpenAI-compatible embeddings endpoint, under the same retry policy as a model."""

from collections.abc import Sequence
from functools import partial

import httpx2
import openai

from misremember.core.digest import Data
from misremember.core.errors import InputError, ModelDownError, TransientError, TrialError
from misremember.core.trial import ModelSpec
from misremember.models import wire
from misremember.models.access import access_for, making_client
from misremember.models.base import Transport
from misremember.models.gate import Gate
from misremember.models.openai_api import classify
from misremember.models.providers import Environment
from misremember.models.retry import RetryPolicy


class Endpoint:
    def __init__(
        self, name: str, base_url: str | None, api_key_env: str | None, env: Environment
    ) -> None:
        if not name.strip():
            raise InputError("embeddings needs a name after openai/")
        spec = ModelSpec("openai", name, base_url=base_url, api_key_env=api_key_env)
        access, transport = access_for(spec, env), Transport()
        self._name = name
        self._policy = RetryPolicy(spec, access, Gate(transport.concurrency), transport)
        with making_client(spec):
            self._client = openai.AsyncOpenAI(
                api_key=access.key,
                base_url=access.base_url,
                timeout=transport.timeout,
                max_retries=0,
                # No connection is kept, since nobody closes an embedder.
                http_client=openai.DefaultAsyncHttpxClient(
                    limits=httpx2.Limits(max_keepalive_connections=0)
                ),
            )

    async def compute(self, texts: Sequence[str]) -> list[list[float]]:
        send, ping = partial(self._send, list(texts)), partial(self._send, ["OK"])
        try:
            return await self._policy.call(send, ping)
        except ModelDownError as error:  # no evidence about the agent's model
            raise TrialError(f"the embeddings {error}") from None

    async def _send(self, texts: list[str]) -> list[list[float]]:
        try:
            response = await self._client.embeddings.with_raw_response.create(
                model=self._name, input=texts, encoding_format="float"
            )
        except openai.APIStatusError as error:
            raise classify(error.status_code, error.body, error.response.headers) from None
        except openai.APIConnectionError as error:
            raise TransientError(error.message) from None
        raw = response.http_response.content
        return wire.read_body(raw, lambda body: _vectors(body, len(texts)), classify)


def _vectors(body: Data, count: int) -> list[list[float]]:
    placed = {item.get("index", i): item["embedding"] for i, item in enumerate(body["data"])}
    vectors = [placed[index] for index in range(count)]
    for vector in vectors:
        if not all(type(number) in (int, float) for number in vector):
            raise TransientError("the server's embeddings are not lists of numbers")
    return vectors
