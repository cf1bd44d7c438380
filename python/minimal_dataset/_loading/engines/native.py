"""The engine for data that the core reads, and the chaining of its passes."""

from __future__ import annotations

import bisect
import contextlib
import dataclasses
import os
import time
import weakref
from array import array
from typing import Any

import torch

from minimal_dataset import _core
from minimal_dataset._data.outputs import detailed, holds_views, to_tensor, to_value
from minimal_dataset._data.resolve import NativeDataset
from minimal_dataset._errors import SampleError
from minimal_dataset._loading.cursor import Cursor, Segment
from minimal_dataset._loading.engines import pinning
from minimal_dataset._loading.engines.base import END, POLL_SECONDS, BatchResult, Outcome, retry
from minimal_dataset._loading.plan import Plan
from minimal_dataset._loading.schedule import Position
from minimal_dataset._metrics.recorder import Recorder

_SPECULATIVE_BATCHES = 2  # as in the core
_STOP_NANOSECONDS = 250_000_000
# Passes with a thread that is stuck in a read, and the memory that it may yet write to.
_abandoned: dict[object, pinning.Lender] = {}


def _free_abandoned() -> None:
    for handle in list(_abandoned):
        if _core.pass_stop(handle, 0):
            _abandoned.pop(handle, None)


def _stop(handle: object, lender: pinning.Lender | None) -> None:
    _free_abandoned()
    if not _core.pass_stop(handle, _STOP_NANOSECONDS) and lender:
        _abandoned[handle] = lender


class _Pass:
    """A running md_pass. It stops when it is dropped, or the interpreter exits.

    A speculative one makes only its first batches until one of them is asked for.
    """

    def __init__(
        self,
        plan: Plan,
        native: NativeDataset,
        segment: Segment,
        counters: object,
        pinned_sizes: pinning.Sizes,
        is_speculative: bool,
    ) -> None:
        _free_abandoned()
        options, reader = plan.options, native.view.readers[0]
        self.counters = counters
        self.is_speculative = is_speculative
        self.taken = 0
        self._segment = segment
        self._position = segment.start
        self._permuted = reader.images if options.channels_last else ()
        self._is_final = not native.python_columns
        self._handle = _core.pass_start(
            loader=native.view.loader,
            order=segment.order,
            metrics=counters,
            start=segment.start,
            batch_size=plan.batch_size or 1,
            drop_last=plan.drop_last,
            batch_ends=segment.batch_ends,
            transforms=native.transforms,
            unstacked=bytes(i in native.python_columns for i in range(len(reader.outputs))),
            channels_last=options.channels_last,
            replace=options.replaces,
            is_early=is_speculative,
            workers=plan.workers,
            prefetch=options.prefetch_factor or 0,
            memory_budget=options.memory_budget,
        )
        self.prefetch = _core.pass_prefetch(self._handle)
        self._lender = pinning.Lender(self._handle, pinned_sizes) if options.pins else None
        self.close = weakref.finalize(self, _stop, self._handle, self._lender)
        self._lend(_SPECULATIVE_BATCHES if is_speculative else self.prefetch)

    def _lend(self, pieces: int) -> None:
        if self._lender:
            self._lender.lend(min(pieces, self.remaining))

    @property
    def remaining(self) -> int:
        return _core.pass_remaining(self._handle)

    @property
    def is_idle(self) -> bool:
        return self.remaining <= self.prefetch and _core.pass_is_idle(self._handle)

    @property
    def rest(self) -> Segment:
        """The batches that it has not given."""
        order, _, ends, _ = self._segment
        return Segment(order, self._position, ends and ends[bisect.bisect(ends, self._position) :])

    def _stack(self, column: int, stored: _core.Array, view: int = 0) -> torch.Tensor:
        stack = to_tensor(stored)
        if self._lender:
            stack = self._lender.pinned((column, view), stack, is_last=not self.remaining)
        return stack.permute(0, 3, 1, 2) if column in self._permuted else stack

    def _column(self, column: int, stored: Any) -> Any:
        if type(stored) is not tuple:
            return list(map(to_value, stored)) if tuple in set(map(type, stored)) else stored
        if holds_views(stored):
            return [self._stack(column, each, view) for view, each in enumerate(stored)]
        return self._stack(column, stored)

    def take(self, seconds: float) -> BatchResult | None:
        """A batch's value is a list of columns, each a tensor or a list."""
        # One to spare: workers begin a batch as soon as another is taken.
        self._lend(self.prefetch + 1)
        if (batch := _core.pass_next(self._handle, int(seconds * 1e9))) is None:
            return None
        (size, columns, bad), indices, keys = batch
        if isinstance(columns, SampleError | RuntimeError):
            result = BatchResult(Outcome.SKIP, size, None, detailed(columns, bad), bad)
        elif isinstance(columns, Exception):
            return retry(columns)
        else:
            try:
                value = [self._column(i, column) for i, column in enumerate(columns)]
                if self._lender and self._is_final:
                    value = pinning.pin(value)  # what is in no lent memory, like the first batches
            except (MemoryError, RuntimeError) as error:
                return retry(error)
            samples = array("q", indices), array("Q", keys)
            result = BatchResult(Outcome.READY, size, value, None, bad, *samples)
        self._position += size
        self.taken += 1
        return result


class Carryover:
    """What one epoch's engine leaves for the next."""

    # A pass over the next epoch, after a key of all that its first batches depend on.
    speculative: tuple[object, _Pass] | None = None
    _pinned: tuple[object, pinning.Sizes] = (None, {})

    def take(self, key: object) -> _Pass | None:
        """The speculative pass, if it has that key. Otherwise it is stopped."""
        speculative, self.speculative = self.speculative, None
        if speculative and speculative[0] != key:
            speculative[1].close()
            return None
        return speculative[1] if speculative else None

    def pinned_sizes(self, key: object) -> pinning.Sizes:
        """They are forgotten when the key changes."""
        if self._pinned[0] != key:
            self._pinned = (key, {})
        return self._pinned[1]


class NativeEngine:
    """Runs a pass for each segment, and begins each once the one before has no work left. After
    the last it begins the next epoch's. A pass whose storage fails is begun again where it was."""

    # A segment is yet to be started. An exception is the sampler's, and is raised when due.
    _current: _Pass | Segment | Exception | None
    _following: _Pass | Segment | Exception | None = None
    _is_drained = False

    def __init__(
        self,
        plan: Plan,
        native: NativeDataset,
        cursor: Cursor,
        carryover: Carryover,
        recorder: Recorder,
    ) -> None:
        self._plan = plan
        self._position = position = cursor.position
        self._native = dataclasses.replace(native, view=native.view.cut(position.block_rows))
        self._carryover = carryover
        self._recorder = recorder
        self._pinned_sizes = carryover.pinned_sizes((native.transforms, plan.batch_size))
        self._native.view.refresh()
        self._segments = cursor.segments()
        first = None if plan.user else next(self._segments, None)
        begun = carryover.take(carryover.speculative and first and self._key(position, first.order))
        self._current = begun or first
        self.counters = begun.counters if begun else recorder.new_counters(plan.workers)

    def _start(self, segment: Segment, counters: object, is_speculative: bool) -> _Pass:
        sizes = self._pinned_sizes
        return _Pass(self._plan, self._native, segment, counters, sizes, is_speculative)

    def _key(self, position: Position, order: object) -> object:
        """All that the first batches from there depend on; None if that cannot be known."""
        plan, native, schedule = self._plan, self._native, self._plan.schedule
        versions = native.view.versions(order, _SPECULATIVE_BATCHES * (plan.batch_size or 1))
        if versions is None:
            return None
        if position.world_size == 1:  # whose order it does not change
            position = dataclasses.replace(position, reshuffles=0)
        data = (native.view, native.transforms, native.python_columns, versions)
        epoch = (position, schedule.seed, schedule.shuffle, schedule.pad, schedule.drop_last)
        batching = (plan.options, plan.batch_size, plan.drop_last, plan.workers, plan.ranks())
        return data, epoch, batching, os.getpid()

    def _speculate(self) -> None:
        """A failure here is left for the next epoch to meet, if it is ever asked for."""
        schedule, last = self._plan.schedule, self._position
        with contextlib.suppress(Exception):
            if (position := schedule.predict(last)).block_rows != last.block_rows:
                return
            if key := self._key(position, order := schedule.order(position)):
                self._native.view.refresh()
                counters = self._recorder.new_counters(self._plan.workers)
                self._carryover.speculative = (key, self._start(Segment(order, 0), counters, True))

    def _next_segment(self) -> Segment | Exception | None:
        try:
            return None if self._is_drained else next(self._segments)
        except StopIteration:
            self._is_drained = True
            if self._plan.workers and not self._plan.user:
                self._speculate()
            return None
        except Exception as error:
            return error

    def _look_ahead(self) -> None:
        self._following = segment = self._next_segment()
        if isinstance(segment, Segment):
            is_long = len(segment.batch_ends or ()) != 1
            with contextlib.suppress(MemoryError):  # it is tried again when it is due
                self._following = self._start(segment, self.counters, is_speculative=is_long)

    def _running(self) -> _Pass | None:
        """The pass that has the next batch."""
        while True:
            if isinstance(current := self._current, Segment):
                self._current = current = self._start(current, self.counters, is_speculative=False)
            if isinstance(current, Exception):
                self._current = None
                raise current
            if current and current.remaining:
                return current
            if current:
                current.close()
            self._current, self._following = self._following or self._next_segment(), None
            if self._current is None:
                return None

    def take(self, seconds: float) -> BatchResult | None:
        if (current := self._running()) is None:
            if self._is_drained:
                return END
            time.sleep(min(seconds, POLL_SECONDS))
            return None
        if (batch := current.take(seconds)) is None:
            return None
        if batch.outcome is Outcome.RETRY:
            current.close()
            self._current = current.rest
            # A speculative pass may have met its fault long ago.
            return None if current.is_speculative and current.taken < current.prefetch else batch
        if self._following is None and not self._is_drained and current.is_idle:
            self._look_ahead()
        return batch

    def close(self) -> None:
        for running in (self._current, self._following):
            if isinstance(running, _Pass):
                running.close()
        self._current = self._following = None
        self._is_drained = True
