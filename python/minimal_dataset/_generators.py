"""The global random generators that Python code draws from: `random`'s, torch's and NumPy's."""

from __future__ import annotations

import contextlib
import random
import sys
from collections.abc import Callable, Iterator

import torch


def seed(key: int) -> None:
    """All three are Mersenne twisters, so equal seeds would give them equal draws."""
    random.seed(key)
    torch.default_generator.manual_seed(key)  # its low half; torch.manual_seed would seed GPUs too
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(key >> 32)


def bookmark() -> Callable[[], None]:
    """A function that puts them back as they are now."""
    numpy = sys.modules.get("numpy")
    states = random.getstate(), torch.get_rng_state(), numpy and numpy.random.get_state()

    def rewind() -> None:
        random.setstate(states[0])
        torch.set_rng_state(states[1])
        if numpy:
            numpy.random.set_state(states[2])

    return rewind


@contextlib.contextmanager
def preserved() -> Iterator[None]:
    rewind = bookmark()
    try:
        yield
    finally:
        rewind()
