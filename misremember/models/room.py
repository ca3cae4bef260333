"""A cache with room for a reply. The library's own copies every earlier token to add one more."""

from typing import Any

import torch
from torch.nn.functional import pad
from transformers.cache_utils import DynamicLayer


class _RoomyLayer(DynamicLayer):  # type: ignore[no-untyped-call]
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

    def batch_select_indices(self, indices: torch.Tensor) -> None:
        self._held = [held[indices] for held in self._held]
        self._fill(self._length)

    def _fill(self, length: int) -> tuple[torch.Tensor, torch.Tensor]:
        self._length = length
        self.keys, self.values = (held[:, :, :length] for held in self._held)
        return self.keys, self.values


def make_room(cache: Any, tokens: int) -> None:
    """For a cache whose layers are all plain; it then takes this many more tokens, and no more."""
    for index, layer in enumerate(cache.layers):
        cache.layers[index] = _RoomyLayer(layer.keys, layer.values, tokens)
