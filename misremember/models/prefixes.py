"""The keys and values that a local model has computed: kept, cut and stacked into batches."""

from typing import Any

import torch
from torch.nn.functional import pad
from transformers.cache_utils import DynamicCache

Layers = list[tuple[torch.Tensor, torch.Tensor]]
_PREFIX_BYTES = 4 << 30
_OWN_TOKENS = 128  # an older prompt with no more than this of its own is not worth its memory


class Prefixes:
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
        self._entries = [
            entry
            for entry in self._entries
            if len(entry[0]) - shared_length(entry[0], tokens) > _OWN_TOKENS
        ]
        self._entries.append((tokens, layers))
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
