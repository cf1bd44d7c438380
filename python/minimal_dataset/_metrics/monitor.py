"""Metrics for a loader that is not ours, from what can be seen outside it."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from typing import Any, Generic, TypeVar

import torch

from minimal_dataset import _core, _machine
from minimal_dataset._metrics.record import PassRecord
from minimal_dataset._metrics.tracker import MetricsTracker

_Batch = TypeVar("_Batch")
_SAMPLERS_OF_ONE = (
    torch.utils.data.SequentialSampler,
    torch.utils.data.RandomSampler,
    torch.utils.data.DistributedSampler,
)


def _count(batch: Any) -> int | None:
    """The length of the first tensor or array in it, or of the first list of plain values."""
    if shape := getattr(batch, "shape", None):
        return int(shape[0])
    if not isinstance(batch, Mapping | list | tuple):
        return None
    members = list(batch.values() if isinstance(batch, Mapping) else batch)
    if members and not isinstance(batch, Mapping) and isinstance(members[0], str | bytes | int):
        return len(members)
    return next((count for count in map(_count, members) if count is not None), None)


class _Pass(Generic[_Batch]):
    """One pass. The time of the other loader's `iter` counts towards the first wait."""

    _record: PassRecord | None = None

    def __init__(self, monitor: Monitor[_Batch]) -> None:
        self._monitor = monitor
        start = time.perf_counter_ns()
        self._iterator: Iterator[_Batch] = iter(monitor._loader)
        self._set_up = time.perf_counter_ns() - start
        self._is_over = False

    def __iter__(self) -> _Pass[_Batch]:
        return self

    def __len__(self) -> int:
        return len(self._monitor)

    def __del__(self, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_exiting():
            self._finish()

    def _finish(self) -> None:
        self._is_over = True
        if self._record:
            self._monitor.metrics._finish(self._record)

    def __next__(self) -> _Batch:
        if self._is_over:
            return next(self._iterator)
        start = asked = time.perf_counter_ns()
        if self._record is None:
            start -= self._set_up
            self._record = self._monitor._begin(self._iterator, start)
        record = self._record
        record.begin_wait(start)
        try:
            batch = next(self._iterator)
            size = self._monitor._size(batch, record)
            if record.workers == 0:
                record.add_python(0, size, time.perf_counter_ns() - asked)
            record.add_batch(size, is_last=record.batches + 1 == self._monitor._length)
            return batch
        except StopIteration:
            self._finish()
            raise
        finally:
            record.end_wait()


class Monitor(Generic[_Batch]):
    """Gives the loader's batches, length and attributes, and has `metrics`."""

    _loader: Any
    _epoch: int
    _length: int | None
    metrics: MetricsTracker

    def __init__(self, loader: Iterable[_Batch], metrics: MetricsTracker) -> None:
        vars(self).update(_loader=loader, _epoch=0, _length=None, metrics=metrics)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "_loader" not in vars(self):  # as while it is unpickled
            raise AttributeError(name)
        return getattr(self._loader, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self):
            vars(self)[name] = value
        else:
            setattr(self._loader, name, value)

    def __len__(self) -> int:
        return len(self._loader)

    def __bool__(self) -> bool:
        return True  # or it would ask for a length, which the loader may lack

    def __iter__(self) -> Iterator[_Batch]:
        return _Pass(self)

    def _size(self, batch: Any, record: PassRecord) -> int:
        """A shape can mislead, as where time comes first, so torch's settings go before it."""
        loader = self._loader
        if self._length is None or not isinstance(loader, torch.utils.data.DataLoader):
            return _count(batch) or 1
        sampler: Any = loader.sampler
        if loader.batch_size and isinstance(sampler, Sized):
            return max(min(loader.batch_size, len(sampler) - record.samples), 1)
        is_single = loader.batch_sampler is None and isinstance(sampler, _SAMPLERS_OF_ONE)
        return 1 if is_single else _count(batch) or 1

    def _begin(self, iterator: Iterator[_Batch], now: int) -> PassRecord:
        loader = self._loader
        try:
            self._length = len(loader)
        except (TypeError, NotImplementedError):
            self._length = None
        epoch = getattr(getattr(loader, "sampler", None), "epoch", None)
        epoch = max(epoch, self._epoch) if type(epoch) is int else self._epoch
        self._epoch = epoch + 1
        counters = _core.metrics_new(0, self.metrics._trace_path is not None)
        is_inline = isinstance(loader, torch.utils.data.DataLoader) and loader.num_workers == 0
        record = PassRecord(counters, epoch, _machine.launched_as()[0], 0 if is_inline else None)
        record.is_foreign = record.is_python_alone = True
        if is_inline:
            record.expect_python(is_alone=True)
        record.watch_processes(iterator)
        self.metrics._begin(record, now)
        return record


def monitor(
    loader: Iterable[_Batch],
    *,
    metrics_dir: str | os.PathLike[str] | None = None,
    trace: str | os.PathLike[str] | None = None,
) -> Monitor[_Batch]:
    """Wraps any loader, to show in `metrics` how long training waits for it."""
    if not isinstance(loader, Iterable):
        raise TypeError(f"monitor takes a loader or another iterable, not {type(loader).__name__}")
    return Monitor(loader, MetricsTracker(metrics_dir, trace))
