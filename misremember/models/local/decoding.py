"""Token-level work for local models: loading, batched sampling and exact probabilities."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from misremember.core.prefixes import common_prefix_length
from misremember.models.base import Message

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import jinja2
import torch
import transformers
from huggingface_hub import try_to_load_from_cache
from transformers.cache_utils import DynamicCache, DynamicLayer

from misremember.core.digest import Data
from misremember.core.errors import InputError, RunError
from misremember.core.escape import one_line
from misremember.models.local.kv_cache import (
    PrefixCache,
    bytes_of,
    cache_of,
    layers_of,
    preallocate,
    stacked,
)

_BATCH_BYTES = 3 * 1024**3  # the most that the keys and values of one batch may take
_NOT_FINITE = "the model's scores are not finite; try LOCAL_DTYPE=float32"


@dataclass
class Job:
    """Asks for a sampled reply to the prompt. The decoder fills in the last three fields."""

    prompt: list[int]
    max_tokens: int
    seed: int
    temperature: float
    output: list[int] = field(default_factory=list)
    ended: bool = False  # the model wrote an end token
    cached: int = 0  # how many of the prompt's tokens came from the prefix cache

    @property
    def is_finished(self) -> bool:
        return self.ended or len(self.output) >= self.max_tokens


@dataclass
class ProbabilityJob:
    """Asks for the log-probability of each ending after the prompt."""

    prompt: list[int]
    endings: dict[str, list[int]]
    logprobs: dict[str, float] = field(default_factory=dict)
    cached: int = 0


class _Sampler:
    """A logits processor that samples each job's next token, and makes transformers take that one.

    The library's sampling has one temperature and one stream of random numbers for a whole batch,
    so a reply would depend on which other calls were waiting.
    """

    def __init__(self, jobs: list[Job], top_p: float, end_tokens: set[int]) -> None:
        self._jobs = jobs
        self._top_p = top_p
        self._end_tokens = end_tokens
        self._generators = [torch.Generator().manual_seed(job.seed) for job in jobs]

    def __call__(self, tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        picked = torch.zeros_like(scores)
        for row, job in enumerate(self._jobs):
            if not job.is_finished:
                token = self._sample(scores[row], job.temperature, self._generators[row])
                job.output.append(token)
                job.ended = token in self._end_tokens
            picked[row, job.output[-1]] = 1
        return picked

    def _sample(self, scores: torch.Tensor, temperature: float, generator: torch.Generator) -> int:
        if not scores.amax().isfinite():  # argmax would still pick a token
            raise ArithmeticError(_NOT_FINITE)
        if temperature == 0:
            return int(scores.argmax())
        probabilities = torch.softmax(scores.float().cpu() / temperature, -1)
        if self._top_p < 1:
            ranked, ranked_tokens = probabilities.sort(descending=True)
            mass_of_likelier = ranked.cumsum(0) - ranked
            probabilities[ranked_tokens[mass_of_likelier >= self._top_p]] = 0
        # This draws one random number, where torch.multinomial draws one for every possible token.
        cumulative = probabilities.double().cumsum(0)
        draw = torch.rand((), generator=generator, dtype=torch.float64) * cumulative[-1]
        return int(torch.searchsorted(cumulative, draw, right=True))


class Decoder:
    def __init__(self, name: str, dtype: str | None, batch_size: int, top_p: float = 1.0) -> None:
        self._top_p = top_p
        self._tokenizer, self._model = _load(name, dtype)
        config = self._model.config
        self.context: int = getattr(config.get_text_config(), "max_position_embeddings", 1 << 20)
        self.provenance: Data = {
            "dtype": str(self._model.dtype).removeprefix("torch."),
            "device": self._model.device.type,
        } | _revision(name)
        # all_special_tokens alone leaves out the turn markers of many models.
        added = self._tokenizer.added_tokens_decoder.values()
        added_special = {token.content for token in added if token.special}
        self._special_tokens = sorted(added_special | set(self._tokenizer.all_special_tokens))
        model_ends = self._model.generation_config.eos_token_id
        if not isinstance(model_ends, list):
            model_ends = [model_ends]
        self._end_tokens = {*model_ends, self._tokenizer.eos_token_id}
        # The model's own defaults, such as a repetition penalty, would be applied unrecorded.
        no_defaults = transformers.GenerationConfig()  # type: ignore[no-untyped-call]
        self._model.generation_config = no_defaults
        # Sliding-window and recurrent layers cannot be cut or padded, so such models go one by one.
        layers = DynamicCache(config=config).layers
        self._sliceable = all(type(layer) is DynamicLayer for layer in layers)
        self.batch_size = batch_size if self._sliceable else 1
        self._prefixes = PrefixCache(3 * batch_size)
        self.stopped = False

    def encode(self, system: str, messages: Sequence[Message], opening: str = "") -> list[int]:
        system = self._escaped(system)
        turns = [{"role": role, "content": self._escaped(text)} for role, text in messages]
        try:
            text = self._chat([{"role": "system", "content": system}, *turns])
        except jinja2.TemplateError:  # the template knows no system role
            turns[0]["content"] = f"{system}\n\n{turns[0]['content']}"
            text = self._chat(turns)
        text += self._escaped(opening)
        return list(self._tokenizer(text, add_special_tokens=False).input_ids)

    def reading(
        self, system: str, messages: Sequence[Message], opening: str, choices: tuple[str, ...]
    ) -> ProbabilityJob:
        """Each choice is tokenised together with the opening, as it would have been in training.

        A token may then span the end of the opening and the start of a choice. So the prompt is cut
        back to the tokens that all choices share, and every ending is conditioned on those.
        """
        opening = opening.rstrip()
        prompt = self.encode(system, messages, opening)
        whole = {choice: self.encode(system, messages, f"{opening} {choice}") for choice in choices}
        shared = min(common_prefix_length(prompt, tokens[:-1]) for tokens in whole.values())
        endings = {choice: tokens[shared:] for choice, tokens in whole.items()}
        return ProbabilityJob(prompt[:shared], endings)

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True))

    @torch.inference_mode()
    def read(self, reading: ProbabilityJob) -> None:
        """Fill in the job's log-probabilities, with at most one forward pass for each ending.

        An ending of one token needs only the scores after the prompt, which any earlier pass has.
        """
        scores_after_prompt = None
        longest_first = sorted(reading.endings.items(), key=lambda item: -len(item[1]))
        for choice, ending in longest_first:
            if self.stopped:
                raise RunError("the model was closed in the middle of a reading")
            if scores_after_prompt is not None and len(ending) == 1:
                scores = scores_after_prompt
            else:
                cached, logits, _ = self._forward(reading.prompt + ending[:-1], len(ending))
                scores = torch.log_softmax(logits[0].float(), -1)
                if scores_after_prompt is None:
                    scores_after_prompt = scores[:1]
                    reading.cached = cached
            logprob = float(scores.gather(1, self._tensor(ending)[:, None]).sum())
            if not math.isfinite(logprob):
                raise ArithmeticError(_NOT_FINITE)
            reading.logprobs[choice] = logprob

    @torch.inference_mode()
    def generate(self, jobs: list[Job]) -> None:
        """Fill in each job's output. Jobs are split into batches that fit the machine's memory."""
        batch: list[Job] = []
        caches: list[Any] = []
        for job in jobs:
            if batch and not self._fits([*batch, job], caches[-1]):
                self._generate_batch(batch, caches)
                batch = []
            batch.append(job)
            if self._sliceable:
                # The library reads the last token itself, for the scores of the reply's first.
                job.cached, _, cache = self._forward(job.prompt[:-1], 1)
                caches.append(cache)
        self._generate_batch(batch, caches)

    def _fits(self, batch: list[Job], cache: Any) -> bool:
        """Every row is as long as the longest prompt and the longest reply together."""
        length = max(len(job.prompt) for job in batch) + max(job.max_tokens for job in batch)
        bytes_per_token = bytes_of(layers_of(cache)) / cache.get_seq_length()
        return length <= self.context and len(batch) * length * bytes_per_token <= _BATCH_BYTES

    def _generate_batch(self, jobs: list[Job], caches: list[Any]) -> None:
        """`caches` has one cache for each job, or none at all. It is left empty."""
        most_tokens = max(job.max_tokens for job in jobs)
        cache = None
        if caches:
            cache = caches[0] if len(jobs) == 1 else stacked(caches)
            caches.clear()  # so that the separate ones are freed
            preallocate(cache, most_tokens + 1)
        width = max(len(job.prompt) for job in jobs)
        prompts, masks = [], []
        for job in jobs:
            padding = [0] * (width - len(job.prompt))
            prompts.append(padding + job.prompt)
            masks.append(padding + [1] * len(job.prompt))
        sampler = _Sampler(jobs, self._top_p, self._end_tokens)
        self._model.generate(
            self._tensor(prompts),
            attention_mask=self._tensor(masks),
            cache=cache,
            max_new_tokens=most_tokens,
            logits_processor=[sampler],
            stopping_criteria=[partial(self._finished, jobs)],
        )

    def _finished(self, jobs: list[Job], *_: object, **__: object) -> torch.Tensor:
        if self.stopped:
            raise RunError("the model was closed in the middle of a reply")
        return self._tensor([job.is_finished for job in jobs])

    def _forward(self, tokens: list[int], last: int) -> tuple[int, torch.Tensor, Any]:
        """Run the model on those of the tokens that the prefix cache does not have.

        Returns how many it had, the scores after each of the `last` tokens, and the model's cache.
        """
        cached, layers = self._prefixes.longest(tokens[:-last])
        result = self._model(
            input_ids=self._tensor([tokens[cached:]]),
            cache=cache_of(layers) if layers else None,
            use_cache=True,
            logits_to_keep=last,
        )
        if self._sliceable:
            self._prefixes.add(tokens, layers_of(result.cache))
        return cached, result.logits[:, -last:], result.cache

    def _escaped(self, text: str) -> str:
        """Break up special tokens with a space, so that a remembered text cannot end a turn."""
        for token in self._special_tokens:
            text = text.replace(token, f"{token[0]} {token[1:]}")
        return text

    def _chat(self, turns: list[dict[str, str]]) -> str:
        return str(
            self._tokenizer.apply_chat_template(
                turns,
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,  # a model that can think aloud would spend its cap on it
            )
        )

    def _tensor(self, values: list[Any]) -> torch.Tensor:
        return torch.tensor(values, device=self._model.device)


def _revision(name: str) -> Data:
    """The commit of a hub model, since its name can later come to mean other weights.

    Hugging Face's cache keeps each copy in a folder that is named after its commit.
    """
    if os.path.isdir(os.path.expanduser(name)):
        return {}
    config = try_to_load_from_cache(name, "config.json")
    return {"revision": Path(config).parent.name} if isinstance(config, str) else {}


def _load(name: str, dtype: str | None) -> tuple[Any, Any]:
    source = os.path.expanduser(name)
    if (os.path.isabs(source) or source.startswith(".")) and not os.path.isdir(source):
        raise InputError(f"local model {name}: there is no such folder")
    device = torch.accelerator.current_accelerator(check_available=True)
    library: Any = transformers
    library.utils.logging.disable_progress_bar()
    try:
        tokenizer = library.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        model, loading = library.AutoModelForCausalLM.from_pretrained(
            source,
            dtype=dtype or ("auto" if device else "float32"),
            trust_remote_code=False,
            output_loading_info=True,
        )
        model = model.to(device or "cpu").eval()
    except Exception as error:  # hub, tokenizers, safetensors and torch share no base class
        reason = one_line(str(error))[:300]
        raise InputError(f"local model {name} cannot be loaded: {reason}") from None
    if missing := sorted(loading["missing_keys"]):  # transformers fills them with random numbers
        raise InputError(f"local model {name} lacks weights, among them {missing[0]}")
    if not tokenizer.chat_template:
        raise InputError(f"local model {name} has no chat template; choose an instruct model")
    return tokenizer, model
