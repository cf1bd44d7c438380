"""One pass over a user's sampler, from any place in its epoch."""

from __future__ import annotations

import itertools
from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from minimal_dataset import _core
from minimal_dataset._loading.native import Stretch
from minimal_dataset._loading.position import Position

# Indices are drawn this far ahead, so that reads can be too, and an endless sampler still works.
STRETCH_INDICES = 1 << 16


def batched(indices: Iterable[Any], size: int, drop_last: bool) -> Iterator[Sequence[Any]]:
    source = iter(indices)
    while (batch := list(itertools.islice(source, size))) and (len(batch) == size or not drop_last):
        yield batch


def _as_lists(batches: Iterable[Any]) -> Iterator[Sequence[Any]]:
    for batch in batches:
        if not (indices := batch.tolist() if hasattr(batch, "tolist") else list(batch)):
            raise ValueError("the batch_sampler gave an empty batch")
        yield indices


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


class CustomDraw:
    """With no `batch_size` the sampler gives batches. Their sizes may differ between ranks, so
    only their number is counted. `key` is the seed, the epoch and the rank."""

    def __init__(
        self,
        sampler: Iterable[Any],
        batch_size: int | None,
        drop_last: bool,
        position: Position,
        key: tuple[int, int, int],
    ) -> None:
        self._position = position
        self._key = key
        self._counts_indices = batch_size is not None
        self._last: int | None = None  # `position.batches` at the end, once the sampler has run out
        self._before = position.batches
        sampler = () if position.finished else sampler
        if batch_size is None:
            self._skipped, self._offset = position.batches, 0
            self._batches = _as_lists(sampler)
        else:
            # There is an offset where the batch size has changed.
            self._skipped, self._offset = divmod(position.taken, batch_size)
            indices = itertools.islice(sampler, self._offset, None)
            self._batches = batched(indices, batch_size, drop_last)

    def advance(self, size: int) -> None:
        position = self._position
        position.batches += 1
        position.taken += size if self._counts_indices else 0
        position.finished = position.batches == self._last

    def _all_batches(self) -> Iterator[Sequence[Any]]:
        """Looks one ahead to know the last: a sampler's `len` may be wrong, slow or harmful."""
        batch, count = next(self._batches, None), 1
        while batch is not None:
            try:
                following = next(self._batches, None)
            except Exception:
                yield batch
                raise
            if following is None:
                self._last = self._before + count - self._skipped
            yield batch
            batch, count = following, count + 1

    def index_batches(self) -> Iterator[Sequence[Any]]:
        return itertools.islice(self._all_batches(), self._skipped, None)

    def stretches(self, length: int) -> Iterator[Stretch]:
        """Resuming does not move where one begins, since stand-ins are drawn from within it."""
        batches, offset, skipped = self._all_batches(), self._offset, self._skipped
        while True:
            indices, ends, failure = array("q"), array("q", [0]), None
            try:
                while len(indices) < STRETCH_INDICES and (batch := next(batches, None)):
                    indices += _checked(batch, length)
                    ends.append(len(indices))
            except Exception as error:  # the batches before it are good
                failure = error
            if skipped < len(ends) - 1:
                order = _core.order_from_list(indices, offset, length, *self._key)
                yield Stretch(order, ends[skipped], ends[skipped + 1 :])
            if failure:
                raise failure
            if len(indices) < STRETCH_INDICES:
                return
            offset, skipped = offset + len(indices), max(skipped - (len(ends) - 1), 0)
