"""Following a user's sampler, from any place in its epoch."""

from __future__ import annotations

import bisect
import itertools
from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from minimal_dataset import _core
from minimal_dataset._loading.native import Stretch

# Indices are drawn this far ahead, so that reads can be too, and an endless sampler still works.
STRETCH_INDICES = 1 << 16


def batched(indices: Iterable[Any], size: int, drop_last: bool) -> Iterator[Sequence[Any]]:
    source = iter(indices)
    while (batch := list(itertools.islice(source, size))) and (len(batch) == size or not drop_last):
        yield batch


def as_lists(batches: Iterable[Any]) -> Iterator[Sequence[Any]]:
    for batch in batches:
        if not (indices := batch.tolist() if hasattr(batch, "tolist") else list(batch)):
            raise ValueError("the batch_sampler gave an empty batch")
        yield indices


def after(batches: Iterator[Sequence[Any]], skipped: int) -> Iterator[Sequence[Any]]:
    """Without their first `skipped` indices."""
    for batch in batches:
        if skipped < len(batch):
            yield batch[skipped:]
        skipped = max(skipped - len(batch), 0)


def _checked(indices: Sequence[Any], length: int) -> array[int]:
    try:
        numbers = array("q", indices)
    except (TypeError, OverflowError) as error:
        raise TypeError(f"the sampler must give integer indices: {error}") from None
    least, most = min(numbers), max(numbers)
    if least < -length or most >= length:
        wrong = most if most >= length else least
        raise IndexError(f"the sampler gave {wrong}, which is out of range for {length} samples")
    return array("q", (number % length for number in numbers)) if least < 0 else numbers


def stretches(
    batches: Iterator[Sequence[Any]],
    offset: int,
    start: int,
    length: int,
    key: tuple[int, int, int],
) -> Iterator[Stretch]:
    """The batches from position `start` on, where the first of them lies at `offset`.

    `key` is the seed, the epoch and the rank. Where a stretch begins does not depend on `start`,
    since stand-ins are drawn from within one.
    """
    while True:
        indices, ends = array("q"), array("q")
        failure = None
        try:
            while len(indices) < STRETCH_INDICES and (batch := next(batches, None)):
                indices += _checked(batch, length)
                ends.append(len(indices))
        except Exception as error:  # the batches before it are good
            failure = error
        if start < offset + len(indices):
            first = max(start - offset, 0)
            order = _core.order_from_list(indices, offset, length, *key)
            yield Stretch(order, first, ends[bisect.bisect(ends, first) :])
        if failure:
            raise failure
        if len(indices) < STRETCH_INDICES:
            return
        offset += len(indices)
