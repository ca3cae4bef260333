"""The keys and values that a local model has computed: kept, cut and stacked into batches."""

from typing import Any

import torch
from torch.nn.functional import pad
from transformers.cache_utils import DynamicCache, DynamicLayer

from misremember.core.prefixes import common_prefix_length

# Each layer's keys and values. Their dimensions are batch, head, token and feature.
Layers = list[tuple[torch.Tensor, torch.Tensor]]
_PREFIX_BYTES = 4 * 1024**3
# An older prompt is dropped to save memory if the newest one repeats all but this many tokens.
_FEW_TOKENS = 128


class PrefixCache:
    """Keys and values of recent prompts. A trace's next prompt repeats most of its last one."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._entries: list[tuple[list[int], Layers]] = []

    def longest(self, tokens: list[int]) -> tuple[int, Layers]:
        """The longest cached prefix of these tokens: its length, and its keys and values."""
        length = 0
        best_layers: Layers = []
        for cached_tokens, layers in self._entries:
            shared = common_prefix_length(cached_tokens, tokens)
            if shared > length:
                length, best_layers = shared, layers
        prefix = [(keys[:, :, :length], values[:, :, :length]) for keys, values in best_layers]
        return length, prefix

    def add(self, tokens: list[int], layers: Layers) -> None:
        kept = []
        for old_tokens, old_layers in self._entries:
            if len(old_tokens) - common_prefix_length(old_tokens, tokens) > _FEW_TOKENS:
                kept.append((old_tokens, old_layers))
        self._entries = [*kept, (tokens, layers)]
        while len(self._entries) > 1 and self._is_overfull():
            del self._entries[0]

    def _is_overfull(self) -> bool:
        if len(self._entries) > self._capacity:
            return True
        return sum(bytes_of(layers) for _, layers in self._entries) > _PREFIX_BYTES


def bytes_of(layers: Layers) -> int:
    return sum(keys.nbytes + values.nbytes for keys, values in layers)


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

    def stack(rows: list[torch.Tensor]) -> torch.Tensor:
        return torch.cat([pad(row, (0, 0, width - row.shape[2], 0)) for row in rows])

    layers: Layers = []
    for index in range(len(caches[0].layers)):
        keys = stack([cache.layers[index].keys for cache in caches])
        values = stack([cache.layers[index].values for cache in caches])
        layers.append((keys, values))
    return cache_of(layers)


class _PreallocatedLayer(DynamicLayer):  # type: ignore[no-untyped-call]
    """A layer with room for a whole reply. DynamicLayer copies every earlier token to add one."""

    def __init__(self, keys: torch.Tensor, values: torch.Tensor, room: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.lazy_initialization(keys, values)
        self._key_buffer = pad(keys, (0, 0, 0, room))
        self._value_buffer = pad(values, (0, 0, 0, room))
        self._set_length(keys.shape[2])

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        start, stop = self._length, self._length + key_states.shape[2]
        self._key_buffer[:, :, start:stop] = key_states
        self._value_buffer[:, :, start:stop] = value_states
        return self._set_length(stop)

    def _set_length(self, length: int) -> tuple[torch.Tensor, torch.Tensor]:
        self._length = length
        self.keys = self._key_buffer[:, :, :length]
        self.values = self._value_buffer[:, :, :length]
        return self.keys, self.values


def preallocate(cache: Any, tokens: int) -> None:
    """Make room for exactly this many more tokens. Every layer must be a plain DynamicLayer."""
    for index, layer in enumerate(cache.layers):
        cache.layers[index] = _PreallocatedLayer(layer.keys, layer.values, tokens)
