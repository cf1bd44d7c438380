"""The random generators that Python code draws from: `random`'s, torch's and NumPy's."""

from __future__ import annotations

import contextlib
import functools
import gc
import random
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch

_MOST_SEARCHED = 10_000


def seed(key: int) -> None:
    """All three are Mersenne twisters, so equal seeds would give them equal draws."""
    random.seed(key)
    torch.default_generator.manual_seed(key)  # its low half; torch.manual_seed would seed GPUs too
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(key >> 32)


def _rewinder(each: Any) -> Callable[[], object] | None:
    """What puts a generator back as it is now. None if it is no generator with a state."""
    numpy = sys.modules.get("numpy.random")
    is_pythons = each is random or isinstance(each, random.Random)
    is_numpys = numpy and (each is numpy or isinstance(each, numpy.RandomState))
    if is_pythons and not isinstance(each, random.SystemRandom):
        return functools.partial(each.setstate, each.getstate())
    if is_numpys or type(each) is torch.Generator:
        return functools.partial(each.set_state, each.get_state())
    if numpy and isinstance(each, numpy.BitGenerator):
        return functools.partial(setattr, each, "state", each.state)
    return None


class Bookmark:
    """The states of the global generators, and of those that a step holds or names, as
    Albumentations' steps hold theirs. The nearest are found first."""

    def __init__(self, step: object = None) -> None:
        numpy = sys.modules.get("numpy")
        queue = [random, torch.default_generator, numpy and numpy.random, step]
        self._rewinders, seen = [], set(map(id, queue))
        for each in queue:
            if rewinder := _rewinder(each):
                self._rewinders.append(rewinder)
            elif not isinstance(each, type | types.ModuleType):
                held = gc.get_referents(each)
                if isinstance(each, types.FunctionType):
                    named = map(each.__globals__.get, each.__code__.co_names)
                    held = [each.__closure__, each.__defaults__, *named]
                for other in held[: _MOST_SEARCHED - len(queue)]:
                    if id(other) not in seen:
                        seen.add(id(other))
                        queue.append(other)

    def rewind(self) -> None:
        for rewinder in self._rewinders:
            rewinder()


@contextlib.contextmanager
def seeded(key: int | None, restores: bool) -> Iterator[None]:
    """With no key, it leaves the generators alone."""
    bookmark = Bookmark() if restores and key is not None else None
    if key is not None:
        seed(key)
    try:
        yield
    finally:
        if bookmark:
            bookmark.rewind()
