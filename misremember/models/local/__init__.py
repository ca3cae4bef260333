"""A Hugging Face chat model in this process. Calls that wait together are decoded together."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from misremember.core.errors import ContextOverflowError, ModelDownError, RunError
from misremember.core.escape import one_line
from misremember.core.trial import ModelSpec
from misremember.models.base import Reply, Request
from misremember.models.local.decoding import Decoder, Job, ProbabilityJob
from misremember.models.parsing import without_reasoning

DEFAULT_TEMPERATURE = 0.7


class LocalModel:
    def __init__(self, spec: ModelSpec, batch_size: int, check_in: Callable[[], None]) -> None:
        self._spec = spec
        top_p = spec.sampling.get("top_p", 1.0)
        self._decoder = Decoder(spec.name, spec.dtype, batch_size, top_p)
        self._check_in = check_in
        self._thread = ThreadPoolExecutor(1)
        self._waiting: list[tuple[Job | ProbabilityJob, asyncio.Future[None]]] = []
        self._worker: asyncio.Task[None] | None = None

    async def complete(self, request: Request) -> Reply:
        system = request.system_text
        if request.schema:
            system += f"\n\nReply with JSON that fits this schema: {json.dumps(request.schema)}"
        if request.opening:
            return await self._read_probabilities(request)
        prompt = self._decoder.encode(system, request.messages)
        self._check_fit(len(prompt), request.max_tokens)
        is_greedy = request.greedy and not self._spec.sampling
        sampling = {"temperature": 0 if is_greedy else DEFAULT_TEMPERATURE} | self._spec.sampling
        job = Job(prompt, request.max_tokens, request.seed, sampling["temperature"])
        await self._run(job)
        reply = Reply(
            text=self._decoder.decode(job.output),
            stop="end" if job.ended else "length",
            model=self._spec.name,
            usage={"input": len(prompt), "cached": job.cached, "output": len(job.output)},
            sent={"max_tokens": request.max_tokens} | sampling | self._decoder.provenance,
        )
        return reply if request.wants_json else without_reasoning(reply)

    async def close(self) -> None:
        self._decoder.stopped = True
        self._thread.shutdown(cancel_futures=True)

    async def _read_probabilities(self, request: Request) -> Reply:
        reading = self._decoder.reading(
            request.system_text, request.messages, request.opening, request.choices
        )
        longest_ending = max(len(ending) for ending in reading.endings.values())
        self._check_fit(len(reading.prompt), longest_ending)
        await self._run(reading)
        return Reply(
            text="",
            model=self._spec.name,
            usage={"input": len(reading.prompt), "cached": reading.cached, "output": 0},
            sent=dict(self._decoder.provenance),
            logprobs={choice: reading.logprobs[choice] for choice in request.choices},
        )

    def _check_fit(self, prompt_tokens: int, reply_tokens: int) -> None:
        context = self._decoder.context
        if prompt_tokens + reply_tokens > context:
            raise ContextOverflowError(
                f"{self._spec.label}: the request does not fit the model's context "
                f"({prompt_tokens} tokens and a reply of {reply_tokens}, in {context})"
            ).because(f"the context of {self._spec.label}")

    async def _run(self, job: Job | ProbabilityJob) -> None:
        done = asyncio.get_running_loop().create_future()
        self._waiting.append((job, done))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        await done

    async def _work(self) -> None:
        while self._waiting:
            # Trials that were just answered ask again at once, so wait for them to join the batch.
            await asyncio.sleep(0.005)
            size = self._decoder.batch_size
            batch, self._waiting = self._waiting[:size], self._waiting[size:]
            failure = await self._compute_in_thread([job for job, _ in batch])
            for _, done in batch:
                if done.cancelled():
                    continue
                if failure:
                    done.set_exception(failure)
                else:
                    done.set_result(None)

    def _compute(self, batch: list[Job | ProbabilityJob]) -> None:
        for reading in batch:
            if isinstance(reading, ProbabilityJob):
                self._decoder.read(reading)
        if jobs := [job for job in batch if isinstance(job, Job)]:
            self._decoder.generate(jobs)

    async def _compute_in_thread(self, jobs: list[Job | ProbabilityJob]) -> RunError | None:
        """An error is returned and not raised, so that every waiting call can be given it."""
        try:
            self._check_in()
            await asyncio.wrap_future(self._thread.submit(self._compute, jobs))
        except RunError as error:
            return error
        except Exception as error:  # torch's errors have no base class of their own
            return ModelDownError(f"{self._spec.label}: {one_line(str(error))}")
        return None
