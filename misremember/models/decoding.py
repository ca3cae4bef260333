"""Token-level work for local models: loading, prefix reuse and batched sampling."""

import os
from dataclasses import dataclass, field
from typing import Any

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import jinja2
import torch
import transformers
from torch.nn.functional import pad
from transformers.cache_utils import DynamicCache, DynamicLayer

from misremember.errors import InputError, RunError
from misremember.escape import one_line
from misremember.plain import Data

Layers = list[tuple[torch.Tensor, torch.Tensor]]
_PREFIX_BYTES = 4 << 30
_OWN_TOKENS = 128  # an older prompt with no more than this of its own is not worth its memory


@dataclass
class Job:
    prompt: list[int]
    max_tokens: int
    seed: int
    output: list[int] = field(default_factory=list)
    ended: bool = False
    cached: int = 0


class Prefixes:
    """Keys and values of recent prompts. A trace's next prompt repeats most of its last one."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._entries: list[tuple[list[int], Layers]] = []

    def longest(self, tokens: list[int]) -> tuple[int, Layers]:
        best: tuple[int, Layers] = (0, [])
        for held, layers in self._entries:
            if (shared := _shared_length(held, tokens)) > best[0]:
                best = (shared, layers)
        length, layers = best
        return length, [(k[:, :, :length], v[:, :, :length]) for k, v in layers]

    def add(self, tokens: list[int], layers: Layers) -> None:
        self._entries = [
            entry
            for entry in self._entries
            if len(entry[0]) - _shared_length(entry[0], tokens) > _OWN_TOKENS
        ]
        self._entries.append((tokens, layers))
        while len(self._entries) > 1 and (
            len(self._entries) > self._capacity or self._bytes() > _PREFIX_BYTES
        ):
            del self._entries[0]

    def _bytes(self) -> int:
        return sum(2 * len(layers) * layers[0][0].nbytes for _, layers in self._entries)


def _shared_length(a: list[int], b: list[int]) -> int:
    differences = (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differences, min(len(a), len(b)))


class Decoder:
    def __init__(
        self, name: str, dtype: str | None, batch_size: int, temperature: float, top_p: float = 1.0
    ) -> None:
        self._temperature, self._top_p = temperature, top_p
        self._tokenizer, self._model = _load(name, dtype)
        config = self._model.config
        self.context: int = getattr(config.get_text_config(), "max_position_embeddings", 1 << 20)
        self.provenance: Data = {
            "dtype": str(self._model.dtype).removeprefix("torch."),
            "device": self._model.device.type,
        }
        # all_special_tokens alone leaves out the turn markers of many models.
        added = self._tokenizer.added_tokens_decoder.values()
        self._markers = sorted(
            {token.content for token in added if token.special}
            | set(self._tokenizer.all_special_tokens)
        )
        ends = self._model.generation_config.eos_token_id
        self._ends = {*(ends if isinstance(ends, list) else [ends]), self._tokenizer.eos_token_id}
        # Sliding-window and recurrent layers cannot be cut or padded, so such models go one by one.
        layers = DynamicCache(config=config).layers
        self._sliceable = all(type(layer) is DynamicLayer for layer in layers)
        self.batch_size = batch_size if self._sliceable else 1
        self._prefixes = Prefixes(3 * batch_size)
        self.stopped = False

    def encode(self, system: str, user: str) -> list[int]:
        for token in self._markers:  # remembered text must not end a turn
            inert = f"{token[0]} {token[1:]}"
            system, user = system.replace(token, inert), user.replace(token, inert)
        try:
            text = self._chat(system=system, user=user)
        except jinja2.TemplateError:  # the template knows no system role
            text = self._chat(user=f"{system}\n\n{user}")
        return list(self._tokenizer(text, add_special_tokens=False).input_ids)

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True))

    @torch.inference_mode()
    def generate(self, jobs: list[Job]) -> None:
        started = [self._prefill(job) for job in jobs]
        logits = torch.cat([logits for logits, _ in started])
        cache = started[0][1] if len(jobs) == 1 else _stacked([cache for _, cache in started])
        width = max(len(job.prompt) for job in jobs)
        mask = self._tensor([[0] * (width - len(j.prompt)) + [1] * len(j.prompt) for j in jobs])
        # Each job draws from its own generator, whichever jobs share its batch.
        rows = [(job, torch.Generator().manual_seed(job.seed)) for job in jobs]
        while True:
            if self.stopped:
                raise RunError("the model was closed in the middle of a reply")
            if not logits.amax(-1).isfinite().all():  # argmax would still pick a token
                raise ArithmeticError("the model's scores are not finite; try LOCAL_DTYPE=float32")
            for (job, dice), scores in zip(rows, logits, strict=True):
                job.output.append(self._sample(scores, dice))
                job.ended = job.output[-1] in self._ends
            going = [
                i for i, (j, _) in enumerate(rows) if not j.ended and len(j.output) < j.max_tokens
            ]
            if not going:
                return
            if len(going) < len(rows):
                cache.batch_select_indices(self._tensor(going))
                rows, mask = [rows[i] for i in going], mask[going]
            mask = pad(mask, (0, 1), value=1)
            logits = self._model(
                input_ids=self._tensor([job.output[-1:] for job, _ in rows]),
                attention_mask=mask,
                position_ids=mask.sum(1, keepdim=True) - 1,
                cache=cache,
            ).logits[:, -1]

    def _prefill(self, job: Job) -> tuple[torch.Tensor, Any]:
        job.cached, layers = self._prefixes.longest(job.prompt[:-1])
        result = self._model(
            input_ids=self._tensor([job.prompt[job.cached :]]),
            cache=_cache(layers) if layers else None,
            use_cache=True,
            logits_to_keep=1,
        )
        if self._sliceable:
            self._prefixes.add(job.prompt, _layers(result.cache))
        return result.logits[:, -1], result.cache

    def _sample(self, scores: torch.Tensor, dice: torch.Generator) -> int:
        if self._temperature == 0:
            return int(scores.argmax())
        chances = torch.softmax(scores.float().cpu() / self._temperature, -1)
        if self._top_p < 1:
            ranked, order = chances.sort(descending=True)
            chances[order[ranked.cumsum(0) - ranked >= self._top_p]] = 0
        return int(torch.multinomial(chances, 1, generator=dice))

    def _chat(self, **turns: str) -> str:
        messages = [{"role": role, "content": content} for role, content in turns.items()]
        return str(
            self._tokenizer.apply_chat_template(
                messages,
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,  # a model that can think aloud would spend its cap on it
            )
        )

    def _tensor(self, values: list[Any]) -> torch.Tensor:
        return torch.tensor(values, device=self._model.device)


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


def _layers(cache: Any) -> Layers:
    return [(layer.keys, layer.values) for layer in cache.layers]


def _cache(layers: Layers) -> DynamicCache:
    cache = DynamicCache()
    for index, (keys, values) in enumerate(layers):
        cache.update(keys, values, index)
    return cache


def _stacked(caches: list[Any]) -> DynamicCache:
    """One cache for a batch, each row padded on the left to the longest."""
    width = max(cache.get_seq_length() for cache in caches)

    def stack(rows: tuple[torch.Tensor, ...]) -> torch.Tensor:
        return torch.cat([pad(row, (0, 0, width - row.shape[2], 0)) for row in rows])

    by_layer = (zip(*rows, strict=True) for rows in zip(*map(_layers, caches), strict=True))
    return _cache([(stack(keys), stack(values)) for keys, values in by_layer])
