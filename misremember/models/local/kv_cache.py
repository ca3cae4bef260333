"""The keys and values that a local model has computed: kept, cut and stacked into batches."""

from typing import Any

import torch
from torch.nn.functional import pad
from transformers.cache_utils import DynamicCache, DynamicLayer

Layers = list[tuple[torch.Tensor, torch.Tensor]]
_PREFIX_BYTES = 4 << 30
_OWN_TOKENS = 128  # an older prompt with no more than this of its own is not worth its memory


class PrefixCache:
    """Keys and values of recent prompts. A trace's next prompt repeats most of its last one."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._entries: list[tuple[list[int], Layers]] = []

    def longest(self, tokens: list[int]) -> tuple[int, Layers]:
        best: tuple[int, Layers] = (0, [])
        for held, layers in self._entries:
            if (shared := shared_length(held, tokens)) > best[0]:
                best = (shared, layers)
        length, layers = best
        return length, [(k[:, :, :length], v[:, :, :length]) for k, v in layers]

    def add(self, tokens: list[int], layers: Layers) -> None:
        kept = []
        for old_tokens, old_layers in self._entries:
            if len(old_tokens) - shared_length(old_tokens, tokens) > _OWN_TOKENS:
                kept.append((old_tokens, old_layers))
        self._entries = [*kept, (tokens, layers)]
        while len(self._entries) > 1 and (
            len(self._entries) > self._capacity or self._bytes() > _PREFIX_BYTES
        ):
            del self._entries[0]

    def _bytes(self) -> int:
        return sum(bytes_of(layers) for _, layers in self._entries)


def bytes_of(layers: Layers) -> int:
    return sum(keys.nbytes + values.nbytes for keys, values in layers)


def shared_length(a: list[int], b: list[int]) -> int:
    differences = (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differences, min(len(a), len(b)))


def layers_of(cache: Any) -> Layers:
    return [(layer.keys, layer.values) for layer in cache.layers]


def cache_of(layers: Layers) -> DynamicCache:
    cache = DynamicCache()
    for index, (keys, values) in enumerate(layers):
        cache.update(keys, values, index)
    return cache


def stacked(caches: list[Any]) -> DynamicCache:
    """One cache for a batch, each row padded on the left to the longest."""
    width = max(cache.get_seq_length() for cache in caches)

    def stack(rows: tuple[torch.Tensor, ...]) -> torch.Tensor:
        return torch.cat([pad(row, (0, 0, width - row.shape[2], 0)) for row in rows])

    by_layer = (zip(*rows, strict=True) for rows in zip(*map(layers_of, caches), strict=True))
    return cache_of([(stack(keys), stack(values)) for keys, values in by_layer])


class _PreallocatedLayer(DynamicLayer):  # type: ignore[no-untyped-call]
    """It has room for a reply. The library's own copies every earlier token to add one more."""

    def __init__(self, keys: torch.Tensor, values: torch.Tensor, room: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.lazy_initialization(keys, values)
        self._held = [pad(states, (0, 0, 0, room)) for states in (keys, values)]
        self._fill(keys.shape[2])

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        start, stop = self._length, self._length + key_states.shape[2]
        for held, new in zip(self._held, (key_states, value_states), strict=True):
            held[:, :, start:stop] = new
        return self._fill(stop)

    def _fill(self, length: int) -> tuple[torch.Tensor, torch.Tensor]:
        self._length = length
        self.keys, self.values = (held[:, :, :length] for held in self._held)
        return self.keys, self.values


def preallocate(cache: Any, tokens: int) -> None:
    """For a cache whose layers are all plain; it then takes this many more tokens, and no more."""
    for index, layer in enumerate(cache.layers):
        cache.layers[index] = _PreallocatedLayer(layer.keys, layer.values, tokens)
