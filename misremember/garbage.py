"""Python's collector, slowed down for work that keeps many objects alive."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collecting_every(objects: int) -> Iterator[None]:
    before = gc.get_threshold()
    gc.set_threshold(objects)
    try:
        yield
    finally:
        gc.set_threshold(*before)
