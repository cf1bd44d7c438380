"""Metrics for a loader that is not ours, from what can be seen outside it."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from typing import Any, Generic, TypeVar

import torch

from minimal_dataset import _machine
from minimal_dataset._metrics.record import PassRecord
from minimal_dataset._metrics.recorder import RecordedIterator, Recorder
from minimal_dataset._metrics.tracker import MetricsTracker

_Batch = TypeVar("_Batch")
_SAMPLERS_OF_ONE = (
    torch.utils.data.SequentialSampler,
    torch.utils.data.RandomSampler,
    torch.utils.data.DistributedSampler,
)


def count_samples(batch: Any) -> int | None:
    """The length of the first tensor or array in it, or of the first list of plain values."""
    if shape := getattr(batch, "shape", None):
        return int(shape[0])
    if not isinstance(batch, Mapping | list | tuple):
        return None
    members = list(batch.values() if isinstance(batch, Mapping) else batch)
    if members and not isinstance(batch, Mapping) and isinstance(members[0], str | bytes | int):
        return len(members)
    return next((count for count in map(count_samples, members) if count is not None), None)


class MonitoredIterator(RecordedIterator[_Batch]):
    """The time of the other loader's `iter` counts towards the first wait."""

    _record: PassRecord | None = None
    _batches: int | None = None  # of the whole pass, where the loader says
    _is_over = False

    def __init__(
        self,
        loader: Any,
        recorder: Recorder,
        next_epoch: Callable[[], int],
        iterate: Callable[[Any], Any] = iter,
    ) -> None:
        super().__init__(recorder, lambda: len(loader))
        self._loader = loader
        self._is_torch = isinstance(loader, torch.utils.data.DataLoader)
        self._next_epoch = next_epoch
        start = time.perf_counter_ns()
        self._iterator: Iterator[_Batch] = iterate(loader)
        self._set_up = time.perf_counter_ns() - start

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "_iterator" not in vars(self):
            raise AttributeError(name)
        return getattr(self._iterator, name)

    def close(self) -> None:
        self._is_over = True
        if self._record:
            self._recorder.finish(self._record)

    def _begin(self, now: int) -> PassRecord:
        dataset = self._loader.dataset if self._is_torch else None
        if not isinstance(dataset, torch.utils.data.IterableDataset):  # which may scan its data
            with contextlib.suppress(Exception):
                self._batches = len(self._loader)
        counters, rank = self._recorder.new_counters(0), _machine.launched_as()[0]
        workers = 0 if self._is_torch and self._loader.num_workers == 0 else None
        record = PassRecord(counters, self._next_epoch(), rank, workers)
        record.is_foreign = record.is_python_alone = True
        if workers == 0:
            record.expect_python()
        record.watch_processes(self._iterator)
        self._recorder.begin(record, now)
        return record

    def _size(self, batch: Any, record: PassRecord) -> int:
        """A shape can mislead, as where time comes first, so torch's settings go before it."""
        loader = self._loader
        if self._batches is None or not self._is_torch:
            return count_samples(batch) or 1
        if loader.batch_size and isinstance(loader.sampler, Sized):
            return int(max(min(loader.batch_size, len(loader.sampler) - record.samples), 1))
        is_single = loader.batch_sampler is None and isinstance(loader.sampler, _SAMPLERS_OF_ONE)
        return 1 if is_single else count_samples(batch) or 1

    def __next__(self) -> _Batch:
        if self._is_over:
            return next(self._iterator)
        start = asked = time.perf_counter_ns()
        if (record := self._record) is None:
            start -= self._set_up
            record = self._record = self._begin(start)
        record.begin_wait(start)
        try:
            batch = next(self._iterator)
            size = self._size(batch, record)
            if record.workers == 0:
                record.add_python(0, size, time.perf_counter_ns() - asked)
            record.add_batch(size, is_last=record.batches + 1 == self._batches)
            return batch
        except StopIteration:
            self.close()
            raise
        finally:
            record.end_wait()


class Monitor(Generic[_Batch]):
    """Gives the loader's batches, length and attributes, and has `metrics`."""

    _loader: Any
    _epoch: int  # of the latest pass
    metrics: MetricsTracker

    def __init__(self, loader: Iterable[_Batch], metrics: MetricsTracker) -> None:
        vars(self).update(_loader=loader, _epoch=-1, metrics=metrics)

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
        return MonitoredIterator(self._loader, self.metrics.recorder, self._next_epoch)

    def _next_epoch(self) -> int:
        named = getattr(getattr(self._loader, "sampler", None), "epoch", None)
        self._epoch = max(self._epoch + 1, named if type(named) is int else 0)
        return self._epoch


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
