"""One pass over a user's sampler, from any place in its epoch."""

from __future__ import annotations

import dataclasses
import itertools
from array import array
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from minimal_dataset import _core
from minimal_dataset._data.part import Filler
from minimal_dataset._loading import custom
from minimal_dataset._loading.custom import Cursor, CustomSampler, Delivered
from minimal_dataset._loading.engine import Made
from minimal_dataset._loading.native import Stretch
from minimal_dataset._loading.position import Position

# Is shown so many of an order's indices before their samples are read, on the calling thread.
Probe = Callable[[Sequence[Any]], None]
PROBED_INDICES = 256


def _checked(indices: Sequence[Any], length: int) -> Sequence[int]:
    try:
        numbers = array("q", indices)
    except (TypeError, OverflowError) as error:
        raise TypeError(f"the sampler must give integer indices: {error}") from None
    least, most = min(numbers, default=0), max(numbers, default=0)
    if least < -length or most >= length:
        wrong = most if most >= length else least
        raise IndexError(f"the sampler gave {wrong}, which is out of range for {length} samples")
    if least >= 0 and type(indices[-1] if numbers else 0) is not Filler:  # padding comes last
        return numbers
    return [~i if type(i) is Filler else n % length for i, n in zip(indices, numbers, strict=True)]


class _Mark(NamedTuple):
    """Of a batch that was drawn."""

    delivered: Delivered  # with it
    state: Any  # the sampler's, before it


class _List(NamedTuple):
    indices: list[Any]
    offset: int  # of the first, in the epoch
    bounds: list[int]  # of the batches that are yet to be made


class CustomDraw:
    """`key` is the seed, the epoch and the rank, and `rank` is the sampler's.

    A sampler that may react to training is read on the calling thread alone, and up to `ahead`
    batches beyond the one that is due.
    """

    _opened: Cursor | None = None
    _cursor: Cursor | None = None  # the same, once other threads may use it

    def __init__(
        self,
        sampler: CustomSampler,
        position: Position,
        key: tuple[int, int, int],
        rank: int,
        ahead: int,
        probe: Probe,
    ) -> None:
        self.position = position
        self._sampler = sampler
        self._key = key
        self._rank = rank
        self._ahead = ahead
        self._probe = probe
        self._latest: deque[Any] = deque(maxlen=PROBED_INDICES)
        self._drawn = Delivered(rank)
        self._waiting: deque[list[Any] | Exception] = deque()  # for an engine to take
        self._marks: deque[_Mark] = deque()  # until their batches are delivered
        self._is_drained = False
        self._has_ended = False  # without an error

    def _draw(self, cursor: Cursor) -> None:
        try:
            state = self._sampler.state() if self._ahead and not cursor.is_settled else None
            batch = next(cursor.batches, None)
        except Exception as error:  # it is raised when it is due
            self._waiting.append(error)
            self._is_drained = True
            return
        if batch is None:
            self._is_drained = self._has_ended = True
            return
        self._drawn = self._drawn.after(batch)
        self._marks.append(_Mark(self._drawn, state))
        self._waiting.append(batch)
        self._latest.extend(batch)

    def _open(self) -> Cursor:
        cursor = self._sampler.open(self.position, self._rank)
        self._drawn, self._is_drained, self._has_ended = cursor.delivered, False, False
        self._draw(cursor)  # here, since a sampler may seed itself from a global generator
        return cursor

    def read_ahead(self) -> None:
        """For the calling thread, before it waits for a batch."""
        if (cursor := self._opened) is None:
            position, cursor = self.position, self._open()
            # The state that a sampler saves after an epoch may leave it at that epoch's end.
            if self._has_ended and not position.is_begun and position.sampler_start is not None:
                cursor = self._open()
            self._opened = cursor
        if cursor.is_settled and self._cursor:
            return
        while not self._is_drained and (
            len(self._latest) < PROBED_INDICES
            if cursor.is_settled
            else len(self._marks) <= self._ahead
        ):
            self._draw(cursor)
        self._probe(self._latest)
        self._cursor = cursor

    def advance(self, size: int) -> None:
        position = self.position
        position.batches += 1
        position.taken += size if self._sampler.batch_size else 0
        position.sampler_hash = str(self._marks.popleft().delivered)
        position.finished = self._has_ended and not self._marks

    def to_save(self) -> Position:
        position, cursor = self.position, self._cursor
        state = self._marks[0].state if self._marks else None
        state = self._sampler.state() if state is None else state
        is_open = cursor and not (self._marks or self._is_drained)
        if cursor and is_open and self._sampler.may_have_ended(position):
            self._draw(cursor)
            position.finished = self._has_ended
        return dataclasses.replace(
            position,
            sampler_state=self._sampler.state() if position.finished else state,
            sampler_start=None if position.finished else position.sampler_start,
        )

    def _take(self, cursor: Cursor) -> list[Any] | None:
        """Looks one ahead where it may, to know the last."""
        while cursor.is_settled and not self._is_drained and len(self._waiting) < 2:
            self._draw(cursor)
        batch = self._waiting.popleft() if self._waiting else None
        if isinstance(batch, Exception):
            raise batch
        return batch

    def _lists(self, check: Callable[[Sequence[Any]], Sequence[Any]]) -> Iterator[_List | None]:
        """Gives None while the calling thread has yet to draw more."""
        while (cursor := self._cursor) is None:
            yield None
        indices, end = list(check(cursor.recent)), cursor.delivered.indices
        while not self._is_drained or self._waiting:
            bounds, failure = [len(indices)], None
            try:
                while batch := self._take(cursor):
                    indices += check(batch)
                    bounds.append(len(indices))
                    if not cursor.is_settled or len(indices) >= custom.STRETCH_INDICES:
                        break
            except Exception as error:  # the batches before it are good
                failure = error
            end += bounds[-1] - bounds[0]
            yield _List(indices, end - len(indices), bounds) if len(bounds) > 1 else None
            if failure:
                raise failure
            indices = custom.kept(indices, cursor.is_settled)

    def index_batches(self) -> Iterator[Made | None]:
        for each in self._lists(list):
            if each is None:
                yield None
                continue
            indices, offset, bounds = each
            order = _core.order_from_list(array("q", [0]) * len(indices), offset, 1, *self._key)
            for start, stop in itertools.pairwise(bounds):
                near = indices[max(start - custom.NEAR_INDICES, 0) : stop + custom.NEAR_INDICES]
                keys = _core.order_draws(order, start, stop)[1]
                yield Made(stop - start, near, indices=indices[start:stop], keys=keys)

    def stretches(self, length: int) -> Iterator[Stretch | None]:
        for each in self._lists(lambda batch: _checked(batch, length)):
            if each is None:
                yield None
                continue
            order = _core.order_from_list(array("q", each.indices), each.offset, length, *self._key)
            yield Stretch(order, each.bounds[0], array("q", each.bounds[1:]))
