"""The engine for data that the core reads, and the chaining of its passes."""

from __future__ import annotations

import bisect
import contextlib
import dataclasses
import functools
import os
import time
import weakref
from array import array
from collections.abc import Iterator
from typing import Any

from minimal_dataset import _core
from minimal_dataset._data.outputs import error_of, outputs_of
from minimal_dataset._data.resolve import NativeDataset
from minimal_dataset._data.shapes import arrange
from minimal_dataset._errors import SampleError, StorageError
from minimal_dataset._loading.cursor import Cursor
from minimal_dataset._loading.engines import pinning
from minimal_dataset._loading.engines.base import END, POLL_SECONDS, BatchResult, Outcome, retry
from minimal_dataset._loading.groups import has_buckets
from minimal_dataset._loading.options import Options
from minimal_dataset._loading.plan import Plan
from minimal_dataset._loading.schedule import Position, Segment
from minimal_dataset._metrics.recorder import Recorder

_SPECULATIVE_BATCHES = 2  # as in the core
_STOP_NANOSECONDS = 250_000_000
_BUCKETS_ADVICE = (
    "With ResizeToBucket, a random step has changed a sample's bucket, or its second image has "
    "another; or an image was edited since its size was read, for which `minimal-dataset cache "
    "--clear` and a new loader are the remedy"
)
# Passes with a thread that is stuck in a read, and the memory that it may yet write to.
_abandoned: dict[_core.Pass, pinning.Lender] = {}


def _free_abandoned() -> None:
    for handle in list(_abandoned):
        if handle.stop(0):
            _abandoned.pop(handle, None)


def _stop(handle: _core.Pass, lender: pinning.Lender | None) -> None:
    _free_abandoned()
    if not handle.stop(_STOP_NANOSECONDS) and lender:
        _abandoned[handle] = lender


def _collations(native: NativeDataset, options: Options) -> Iterator[tuple[str, Any]]:
    """For each output, with its padding."""
    reader, pad = native.view.readers[0], options.padding
    for i, output in enumerate(reader.outputs):
        fill = pad.fill_for(output.kind) if pad else None
        padding = (pad.multiple, fill) if pad and fill is not None else None
        if i in native.python_columns or i in reader.image_lists:
            yield "list", None
        else:
            yield (
                "channels_last" if options.channels_last and i in reader.images else "stack",
                padding,
            )


class _Pass:
    """A running md_pass. It stops when it is dropped, or the interpreter exits.

    A speculative one makes only its first batches until one of them is asked for.
    """

    def __init__(
        self,
        plan: Plan,
        native: NativeDataset,
        pinned_sizes: pinning.Sizes,
        segment: Segment,
        counters: _core.Metrics,
        is_speculative: bool,
    ) -> None:
        _free_abandoned()
        options = plan.options
        self.counters = counters
        self.is_speculative = is_speculative
        self.taken = 0
        self.is_sound = True  # so that it can try a failed batch again by itself
        self._segment = segment
        self._position = segment.start
        collations, paddings = zip(*_collations(native, options), strict=True)
        self._has_buckets = has_buckets(native)
        self._is_final = not native.python_columns
        self._shape = native.parts[0].shape if self._is_final else None
        self._handle = _core.Pass(
            native.view.loader,
            order=segment.order,
            metrics=counters,
            start=segment.start,
            batch_size=plan.batch_size or 1,
            drop_last=plan.drop_last,
            batch_ends=segment.batch_ends,
            transforms=native.transforms,
            collations=collations,
            paddings=paddings,
            replace_bad_samples=options.replaces,
            is_speculative=is_speculative,
            workers=plan.workers,
            prefetch=options.prefetch_factor,
            memory_budget=options.memory_budget,
        )
        self._lender = pinning.Lender(self._handle, pinned_sizes) if options.pins else None
        self.close = weakref.finalize(self, _stop, self._handle, self._lender)
        if self._lender:
            self._lender.lend(_SPECULATIVE_BATCHES if is_speculative else self.prefetch)

    @property
    def prefetch(self) -> int:
        return self._handle.prefetch()

    @property
    def remaining(self) -> int:
        return self._handle.remaining()

    @property
    def is_idle(self) -> bool:
        return self.remaining <= self.prefetch and self._handle.is_idle()

    @property
    def rest(self) -> Segment:
        """The batches that it has not given."""
        order, _, ends, _ = self._segment
        return Segment(order, self._position, ends and ends[bisect.bisect(ends, self._position) :])

    def take(self, seconds: float) -> BatchResult | None:
        """A batch's value is what `outputs_of` gives; in the shape of a sample, if it is final."""
        if lender := self._lender:
            lender.lend(self.prefetch + 1)  # workers begin a batch as soon as another is taken
        if (batch := self._handle.next(int(seconds * 1e9))) is None:
            return None
        size, error, bad = batch.length, error_of(batch), batch.bad_samples
        if type(error) is RuntimeError and self._has_buckets:  # its shapes differ
            error.add_note(_BUCKETS_ADVICE)
        if isinstance(error, SampleError | RuntimeError):
            result = BatchResult(Outcome.SKIP, size, None, error, bad)
        elif error:
            self.is_sound = isinstance(error, StorageError) and not size
            return retry(error)
        else:
            try:
                value = outputs_of(batch, lender.pinned) if lender else outputs_of(batch)
                if lender and self._is_final:
                    value = pinning.pin(value)  # what is in no lent memory, like the first batches
                value = arrange(self._shape, value, list)
            except (MemoryError, RuntimeError) as failure:
                self.is_sound = False
                return retry(failure)
            samples = array("q", batch.indices), array("Q", batch.keys)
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
    the last it begins the next epoch's. A pass that cannot go on is begun again where it was."""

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
        self._native = dataclasses.replace(native, view=native.view.cut(position.cuts))
        self._carryover = carryover
        self._recorder = recorder
        pinned_sizes = carryover.pinned_sizes((native.transforms, plan.batch_size))
        self._start = functools.partial(_Pass, plan, self._native, pinned_sizes)
        self._native.view.refresh()
        self._segments = cursor.segments()
        first = None if plan.user else next(self._segments, None)
        begun = carryover.take(carryover.speculative and first and self._key(position, first.order))
        self._current = begun or first
        self.counters = begun.counters if begun else recorder.new_counters(plan.workers)

    def _key(self, position: Position, order: _core.Order) -> object:
        """All that the first batches from there depend on; None if that cannot be known."""
        plan, native, schedule = self._plan, self._native, self._plan.schedule
        versions = native.view.versions(order, _SPECULATIVE_BATCHES * (plan.batch_size or 1))
        if versions is None:
            return None
        if position.world_size == 1 or schedule.is_composed:  # whose order it does not change
            position = dataclasses.replace(position, reshuffles=0)
        data = (native.view, native.transforms, native.python_columns, versions)
        order_of = (plan.composition, native.view.is_copied)
        epoch = (position, schedule.seed, schedule.shuffle, schedule.pad, schedule.drop_last)
        batching = (plan.options, plan.batch_size, plan.drop_last, plan.workers, plan.ranks())
        return data, order_of, epoch, batching, os.getpid()

    def _speculate(self) -> None:
        """A failure here is left for the next epoch to meet, if it is ever asked for."""
        schedule, last = self._plan.schedule, self._position
        with contextlib.suppress(Exception):
            if (position := schedule.predict(last)).cuts != last.cuts:
                return
            segment = schedule.rest(position)
            if key := self._key(position, segment.order):
                self._native.view.refresh()
                counters = self._recorder.new_counters(self._plan.workers)
                self._carryover.speculative = (key, self._start(segment, counters, True))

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
        if batch.is_retry:
            if not current.is_sound:
                current.close()
                self._current = current.rest
            # A speculative pass may have met its fault long ago.
            is_stale = current.is_speculative and current.taken < current.prefetch
            current.is_speculative = False
            return None if is_stale else batch
        if self._following is None and not self._is_drained and current.is_idle:
            self._look_ahead()
        return batch

    def close(self) -> None:
        for running in (self._current, self._following):
            if isinstance(running, _Pass):
                running.close()
        self._current = self._following = None
        self._is_drained = True
