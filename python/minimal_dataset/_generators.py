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


def _putting_back(each: Any) -> Callable[[], object] | None:
    """None if it is no generator with a state."""
    numpy = sys.modules.get("numpy.random")
    if isinstance(each, random.Random) and not isinstance(each, random.SystemRandom):
        return functools.partial(each.setstate, each.getstate())
    if type(each) is torch.Generator or (numpy and isinstance(each, numpy.RandomState)):
        return functools.partial(each.set_state, each.get_state())
    if numpy and isinstance(each, numpy.BitGenerator):
        return functools.partial(setattr, each, "state", each.state)
    return None


def _put_backs_within(step: object) -> list[Callable[[], object]]:
    """For those that it holds or names, as Albumentations' steps hold theirs. The nearest first."""
    found, queue, seen = [], [step], {id(step)}
    for each in queue:
        if put_back := _putting_back(each):
            found.append(put_back)
        elif not isinstance(each, type | types.ModuleType):
            held = gc.get_referents(each)
            if isinstance(each, types.FunctionType):
                named = map(each.__globals__.get, each.__code__.co_names)
                held = [each.__closure__, each.__defaults__, *named]
            for other in held[: _MOST_SEARCHED - len(queue)]:
                if id(other) not in seen:
                    seen.add(id(other))
                    queue.append(other)
    return found


def bookmark(step: object = None) -> Callable[[], None]:
    """A function that puts the global ones, and those of that step, back as they are now."""
    numpy = sys.modules.get("numpy")
    states = random.getstate(), torch.get_rng_state(), numpy and numpy.random.get_state()
    rest = _put_backs_within(step)

    def rewind() -> None:
        random.setstate(states[0])
        torch.set_rng_state(states[1])
        if numpy:
            numpy.random.set_state(states[2])
        for put_back in rest:
            put_back()

    return rewind


@contextlib.contextmanager
def preserved() -> Iterator[None]:
    rewind = bookmark()
    try:
        yield
    finally:
        rewind()
