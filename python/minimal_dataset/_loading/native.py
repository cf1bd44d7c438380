"""The engine for data that the core reads."""

from __future__ import annotations

import bisect
import contextlib
import dataclasses
import time
import weakref
from array import array
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch

from minimal_dataset import _core
from minimal_dataset._data.outputs import detailed, holds_views, to_tensor, to_value
from minimal_dataset._data.view import View
from minimal_dataset._errors import SampleError
from minimal_dataset._loading import pinning
from minimal_dataset._loading.engine import END, POLL_SECONDS, Made

EARLY_BATCHES = 2  # as in pass.c
_STOP_NANOSECONDS = 250_000_000
# Passes with a thread that is stuck in a read, and the memory that it may yet write to.
_abandoned: dict[object, pinning.Lender] = {}


class Stretch(NamedTuple):
    """Consecutive batches of one order."""

    order: object
    start: int
    batch_ends: array[int] | None = None  # or else batches of the recipe's size


@dataclasses.dataclass(frozen=True)
class Recipe:
    """All that decides a batch, beside its order."""

    view: View
    transforms: tuple[object, ...]
    batch_size: int
    drop_last: bool
    unstacked: bytes
    channels_last: bool
    replace: bool
    workers: int
    prefetch: int
    memory_budget: int
    pinned_sizes: pinning.Sizes | None  # None where batches are not pinned


def _free_abandoned() -> None:
    for handle in list(_abandoned):
        if _core.pass_stop(handle, 0):
            _abandoned.pop(handle, None)


def _stop(handle: object, lender: pinning.Lender | None) -> None:
    _free_abandoned()
    if not _core.pass_stop(handle, _STOP_NANOSECONDS) and lender:
        _abandoned[handle] = lender


class Pass:
    """A running md_pass. It stops when it is dropped, or the interpreter exits."""

    def __init__(self, recipe: Recipe, stretch: Stretch, metrics: object, is_early: bool) -> None:
        _free_abandoned()
        self.metrics = metrics
        self.is_early = is_early
        self._recipe = recipe
        self._stretch = stretch
        self._position = stretch.start
        self._handle = _core.pass_start(
            loader=recipe.view.loader,
            order=stretch.order,
            metrics=metrics,
            start=stretch.start,
            batch_size=recipe.batch_size,
            drop_last=recipe.drop_last,
            batch_ends=stretch.batch_ends,
            transforms=list(recipe.transforms),
            unstacked=recipe.unstacked,
            channels_last=recipe.channels_last,
            replace=recipe.replace,
            is_early=is_early,
            workers=recipe.workers,
            prefetch=recipe.prefetch,
            memory_budget=recipe.memory_budget,
        )
        self.prefetch = _core.pass_prefetch(self._handle)
        sizes = recipe.pinned_sizes
        self._lender = None if sizes is None else pinning.Lender(self._handle, sizes)
        self.close = weakref.finalize(self, _stop, self._handle, self._lender)
        self._lend(EARLY_BATCHES if is_early else self.prefetch)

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
    def rest(self) -> Stretch:
        """The batches that it has not given."""
        order, _, ends = self._stretch
        return Stretch(order, self._position, ends and ends[bisect.bisect(ends, self._position) :])

    def _stack(self, column: int, stored: _core.Array, view: int = 0) -> torch.Tensor:
        stack = to_tensor(stored)
        if self._lender:
            stack = self._lender.pinned((column, view), stack, is_last=not self.remaining)
        is_permuted = self._recipe.channels_last and column in self._recipe.view.readers[0].images
        return stack.permute(0, 3, 1, 2) if is_permuted else stack

    def _column(self, column: int, stored: Any) -> Any:
        if type(stored) is not tuple:
            return _to_values(stored)
        if holds_views(stored):
            return [self._stack(column, each, view) for view, each in enumerate(stored)]
        return self._stack(column, stored)

    def take(self, seconds: float) -> Made | None:
        """A batch's value is a list of columns, each a tensor or a list."""
        # One to spare: workers begin a batch as soon as another is taken.
        self._lend(self.prefetch + 1)
        batch = _core.pass_next(self._handle, int(seconds * 1e9))
        if batch is None:
            return None
        (size, columns, bad_samples), indices, keys = batch
        if isinstance(columns, Exception):
            if not isinstance(columns, SampleError | RuntimeError):  # the batch is not at fault
                return Made(0, error=columns)
            self._position += size
            return Made(size, error=detailed(columns, bad_samples), bad_samples=bad_samples)
        try:
            values = [self._column(i, column) for i, column in enumerate(columns)]
            if self._lender and not any(self._recipe.unstacked):
                values = pinning.pin(values)  # what lies in no lent memory, as the first batches do
        except (MemoryError, RuntimeError) as error:
            return Made(0, error=error)
        self._position += size
        return Made(size, values, None, bad_samples, array("q", indices), array("Q", keys))


def _to_values(items: list[Any]) -> list[Any]:
    return list(map(to_value, items)) if tuple in set(map(type, items)) else items


class NativeEngine:
    """Runs stretches one after another, and begins each once the one before has no work left.

    `stretches` gives None while the next is not drawn yet. `first` is a pass that is already
    running, and `when_idle` is called once after the last stretch's work is done.
    """

    def __init__(
        self,
        recipe: Recipe,
        metrics: object,
        stretches: Iterator[Stretch | None],
        first: Pass | None = None,
        when_idle: Callable[[], None] | None = None,
    ) -> None:
        self._recipe = recipe
        self._metrics = metrics
        self._stretches = stretches
        self._when_idle = when_idle
        self._is_drained = False
        # A stretch is yet to be started. An exception is the sampler's, and is raised when due.
        self._current: Pass | Stretch | Exception | None = first
        self._following: Pass | Stretch | Exception | None = None
        self._taken = 0

    def _draw(self) -> Stretch | Exception | None:
        try:
            return None if self._is_drained else next(self._stretches)
        except StopIteration:
            self._is_drained = True
            if self._when_idle:
                self._when_idle()
            return None
        except Exception as error:
            return error

    def _look_ahead(self) -> None:
        self._following = stretch = self._draw()
        if isinstance(stretch, Stretch):
            is_long = len(stretch.batch_ends or ()) != 1
            with contextlib.suppress(MemoryError):  # it is tried again when it is due
                self._following = Pass(self._recipe, stretch, self._metrics, is_early=is_long)

    def _running(self) -> Pass | None:
        """The pass that has the next batch."""
        while True:
            if isinstance(current := self._current, Stretch):
                self._current = current = Pass(self._recipe, current, self._metrics, is_early=False)
            if isinstance(current, Exception):
                self._current = None
                raise current
            if current and current.remaining:
                return current
            if current:
                current.close()
            self._current, self._following = self._following or self._draw(), None
            self._taken = 0
            if self._current is None:
                return None

    def take(self, seconds: float) -> Made | None:
        current = self._running()
        if current is None:
            if self._is_drained:
                return END
            time.sleep(min(seconds, POLL_SECONDS))
            return None
        made = current.take(seconds)
        if made is None:
            return None
        if made.size == 0:
            current.close()
            self._current = current.rest
            # An early pass may have met its fault long ago.
            return None if current.is_early and self._taken < current.prefetch else made
        self._taken += 1
        if self._following is None and not self._is_drained and current.is_idle:
            self._look_ahead()
        return made

    def close(self) -> None:
        for running in (self._current, self._following):
            if isinstance(running, Pass):
                running.close()
        self._current = self._following = None
        self._is_drained = True
