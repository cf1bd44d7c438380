"""One pass over an order: its indices on their way to an engine, and the count of its batches."""

from __future__ import annotations

import dataclasses
from array import array
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from minimal_dataset import _core
from minimal_dataset._data.part import PaddingIndex
from minimal_dataset._loading import user_sampler
from minimal_dataset._loading.plan import Plan
from minimal_dataset._loading.schedule import Position, Segment, read_order
from minimal_dataset._loading.user_sampler import IndexHash, Iteration, UserSampler

# Is shown so many of an order's indices before their samples are read, on the calling thread.
Probe = Callable[[Sequence[Any]], None]
_PROBED_INDICES = 256


class OwnCursor:
    """Over the schedule's own order, which any thread can work out."""

    def __init__(self, plan: Plan, position: Position, probe: Probe) -> None:
        self.position = position
        self._batch_size, schedule = plan.batch_size or 1, plan.schedule
        left = len(schedule.data_source) - sum(p.world_size * p.taken for p in position.history)
        longest_share = schedule.share(max(left, 0), rank=0)
        self._last_start = longest_share - (self._batch_size if plan.drop_last else 1)
        self.segment = segment = None if position.finished else schedule.rest(position)
        if segment and segment.batch_ends is not None:
            self._last_start = (segment.order.steps() - 1) * self._batch_size
            self.segment = segment if segment.batch_ends else None
        elif segment and not (schedule.is_composed or (position.window and schedule.shuffle)):
            probe(read_order(segment.order, segment.start, segment.start + _PROBED_INDICES)[0])

    def segments(self) -> Iterator[Segment]:
        return iter([self.segment] if self.segment else [])

    def read_ahead(self) -> None:
        """There is nothing to ask."""

    def advance(self, size: int) -> None:
        position = self.position
        position.batches += 1
        position.taken += self._batch_size
        position.finished = position.taken > self._last_start


def _checked(indices: Sequence[Any], length: int | None) -> Sequence[Any]:
    """As the core takes them. A dataset that it does not read has no `length`, and takes any."""
    if length is None:
        return indices
    try:
        numbers = array("q", indices)
    except (TypeError, OverflowError) as error:
        raise TypeError(f"the sampler must give integer indices: {error}") from None
    least, most = min(numbers, default=0), max(numbers, default=-1)
    if least < -length or most >= length:
        wrong = most if most >= length else least
        raise IndexError(f"the sampler gave {wrong}, which is out of range for {length} samples")
    if least >= 0 and type(indices[-1] if numbers else 0) is not PaddingIndex:  # padding comes last
        return numbers
    return [
        ~i if type(i) is PaddingIndex else n % length for i, n in zip(indices, numbers, strict=True)
    ]


class _Undelivered(NamedTuple):
    """A batch that was drawn."""

    hash: IndexHash  # with it
    state: Any  # the sampler's, before it


class UserCursor:
    """Over a user's sampler. One that may react to training is read on the calling thread alone,
    and no further ahead than torch would read it."""

    _iteration: Iteration | None = None
    _is_probed = False  # so that other threads may use the iteration
    _is_drained = False
    _has_ended = False  # without an error

    def __init__(self, plan: Plan, user: UserSampler, position: Position, probe: Probe) -> None:
        self.position = position
        self._user = user
        self._probe = probe
        self._ahead = plan.options.batches_ahead
        self._length = plan.native.view.info.length if plan.native else None
        self._key = {"seed": plan.schedule.seed, "epoch": position.epoch, "rank": user.ranks()[0]}
        self._hash = IndexHash(user.rank)  # of all that was drawn
        self._latest: deque[Any] = deque(maxlen=_PROBED_INDICES)
        self._waiting: deque[list[Any] | Exception] = deque()  # for an engine to take
        self._undelivered: deque[_Undelivered] = deque()

    def _draw(self, iteration: Iteration) -> None:
        try:
            state = self._user.state() if self._ahead and not iteration.is_fixed else None
            batch = next(iteration.batches, None)
        except Exception as error:  # it is raised when it is due
            self._waiting.append(error)
            self._is_drained = True
            return
        if batch is None:
            self._is_drained = self._has_ended = True
            return
        self._hash = self._hash.after(batch)
        self._undelivered.append(_Undelivered(self._hash, state))
        self._waiting.append(batch)
        self._latest.extend(batch)

    def _open(self) -> Iteration:
        iteration = self._user.open(self.position, self._hash.rank)
        self._hash, self._is_drained, self._has_ended = iteration.skipped, False, False
        self._draw(iteration)  # here, since a sampler may seed itself from a global generator
        return iteration

    def read_ahead(self) -> None:
        """For the calling thread, before it waits for a batch."""
        if (iteration := self._iteration) is None:
            position, iteration = self.position, self._open()
            # The state that a sampler saves after an epoch may leave it at that epoch's end.
            if self._has_ended and not position.is_begun and position.sampler_start is not None:
                iteration = self._open()
            self._iteration = iteration
        if iteration.is_fixed and self._is_probed:
            return
        while not self._is_drained and (
            len(self._latest) < _PROBED_INDICES
            if iteration.is_fixed
            else len(self._undelivered) - len(self.position.early) <= self._ahead
        ):
            self._draw(iteration)
        self._probe(self._latest)
        self._is_probed = True

    def advance(self, size: int) -> None:
        position = self.position
        position.batches += 1
        position.taken += size if self._user.batch_size else 0
        position.sampler_hash = str(self._undelivered.popleft().hash)
        position.finished = self._has_ended and not self._undelivered

    def to_save(self) -> Position:
        """With the sampler's own state, as it was after the batches that were delivered."""
        position, iteration = self.position, self._iteration
        state = self._undelivered[0].state if self._undelivered else None
        state = self._user.state() if state is None else state
        is_open = self._is_probed and not (self._undelivered or self._is_drained)
        if iteration and is_open and self._user.may_have_ended(position):
            self._draw(iteration)
            position.finished = self._has_ended
        return dataclasses.replace(
            position,
            sampler_state=self._user.state() if position.finished else state,
            sampler_start=None if position.finished else position.sampler_start,
        )

    def _take(self, iteration: Iteration) -> list[Any] | None:
        """Looks one ahead where it may, to know the last."""
        while iteration.is_fixed and not self._is_drained and len(self._waiting) < 2:
            self._draw(iteration)
        batch = self._waiting.popleft() if self._waiting else None
        if isinstance(batch, Exception):
            raise batch
        return batch

    def _segment(self, indices: list[Any], end: int, bounds: list[int]) -> Segment:
        """`end` is where the indices end in the epoch, and `bounds` are those of their batches."""
        offset, ends = end - len(indices), array("q", bounds[1:])
        if self._length is None:  # the order only gives the random keys
            order = _core.Order(array("q", [0]) * len(indices), offset, length=1, **self._key)
            return Segment(order, bounds[0], ends, indices)
        order = _core.Order(array("q", indices), offset, length=self._length, **self._key)
        return Segment(order, bounds[0], ends)

    def segments(self) -> Iterator[Segment | None]:
        """Gives None while the calling thread has yet to draw more."""
        while not self._is_probed or (iteration := self._iteration) is None:
            yield None
        indices, end = list(_checked(iteration.recent, self._length)), iteration.skipped.length
        while not self._is_drained or self._waiting:
            bounds, failure = [len(indices)], None
            try:
                while batch := self._take(iteration):
                    indices += _checked(batch, self._length)
                    bounds.append(len(indices))
                    if not iteration.is_fixed or len(indices) >= user_sampler.SEGMENT_INDICES:
                        break
            except Exception as error:  # the batches before it are good
                failure = error
            end += bounds[-1] - bounds[0]
            yield self._segment(indices, end, bounds) if len(bounds) > 1 else None
            if failure:
                raise failure
            indices = user_sampler.carried_over(indices, iteration.is_fixed)


Cursor = OwnCursor | UserCursor
