"""The engine for data that the core reads."""

from __future__ import annotations

import bisect
import dataclasses
import weakref
from array import array
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch

from minimal_dataset import _core
from minimal_dataset._data.outputs import detailed, holds_views, to_tensor, to_value
from minimal_dataset._errors import SampleError
from minimal_dataset._loading import pinning
from minimal_dataset._loading.engine import END, Made
from minimal_dataset._loading.recognise import View

_STOP_NANOSECONDS = 250_000_000
# Memory that a thread which is stuck in a read may yet write to.
_abandoned: list[object] = []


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


def _stop(handle: object, lender: object) -> None:
    if not _core.pass_stop(handle, _STOP_NANOSECONDS):
        _abandoned.append(lender)


class Pass:
    """A running md_pass. It stops when it is dropped, or the interpreter exits."""

    def __init__(self, recipe: Recipe, stretch: Stretch, metrics: object, is_early: bool) -> None:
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
        self._lend()

    def _lend(self) -> None:
        if self._lender:  # one to spare: workers begin a batch as soon as another is taken
            self._lender.lend(min(self.prefetch + 1, self.remaining))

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
        batch = _core.pass_next(self._handle, int(seconds * 1e9))
        if batch is None:
            return None
        size, columns, bad_samples = batch
        if isinstance(columns, Exception):
            if not isinstance(columns, SampleError | RuntimeError):  # the batch is not at fault
                return Made(0, error=columns)
            self._position += size
            return Made(size, error=detailed(columns, bad_samples), bad_samples=bad_samples)
        try:
            values = [self._column(i, column) for i, column in enumerate(columns)]
            self._lend()
            if self._lender and not any(self._recipe.unstacked):
                values = pinning.pin(values)  # what lies in no lent memory, as the first batches do
        except (MemoryError, RuntimeError) as error:
            return Made(0, error=error)
        self._position += size
        return Made(size, values, None, bad_samples)


def _to_values(items: list[Any]) -> list[Any]:
    return list(map(to_value, items)) if tuple in set(map(type, items)) else items


class NativeEngine:
    """Runs stretches one after another, and begins each once the one before has no work left.

    `first` is a pass that is already running, and `when_idle` is called once after the last
    stretch's work is done.
    """

    def __init__(
        self,
        recipe: Recipe,
        metrics: object,
        stretches: Iterator[Stretch],
        first: Pass | None = None,
        when_idle: Callable[[], None] | None = None,
    ) -> None:
        self._recipe = recipe
        self._metrics = metrics
        self._stretches = stretches
        self._when_idle = when_idle
        self._has_looked_ahead = False
        self._following: Pass | Exception | None = None
        self._retry: Stretch | None = None
        self._taken = 0
        self._pass = first or self._start(next(stretches, None), is_early=False)

    def _start(self, stretch: Stretch | None, is_early: bool) -> Pass | None:
        return stretch and Pass(self._recipe, stretch, self._metrics, is_early)

    def _look_ahead(self) -> None:
        self._has_looked_ahead = True
        try:
            self._following = self._start(next(self._stretches, None), is_early=True)
        except Exception as error:  # the sampler's, to be raised when it is due
            self._following = error
        if self._following is None and self._when_idle:
            self._when_idle()

    def _move_on(self, finished: Pass) -> None:
        if not self._has_looked_ahead:
            self._look_ahead()
        finished.close()
        following, self._following, self._pass = self._following, None, None
        self._has_looked_ahead, self._taken = False, 0
        if isinstance(following, Exception):
            raise following
        self._pass = following

    def take(self, seconds: float) -> Made | None:
        if self._retry:
            self._pass, self._retry = self._start(self._retry, is_early=False), None
        while self._pass and not self._pass.remaining:
            self._move_on(self._pass)
        current = self._pass
        if current is None:
            return END
        made = current.take(seconds)
        if made is None:
            return None
        if made.size == 0:
            current.close()
            self._retry = current.rest
            # An early pass may have met its fault long ago.
            return None if current.is_early and self._taken < current.prefetch else made
        self._taken += 1
        if not self._has_looked_ahead and current.is_idle:
            self._look_ahead()
        return made

    def close(self) -> None:
        for running in (self._pass, self._following):
            if isinstance(running, Pass):
                running.close()
        self._pass = self._following = self._retry = None
