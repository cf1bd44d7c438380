"""A loader's metrics, as its user sees them."""

from __future__ import annotations

import atexit
import functools
import os
from collections.abc import Sequence
from typing import Any

import torch

from minimal_dataset import _core
from minimal_dataset._metrics.files import SummaryFolder, writable_file
from minimal_dataset._metrics.page import page
from minimal_dataset._metrics.queue import LoaderQueue, MonitoredQueue
from minimal_dataset._metrics.record import PassRecord
from minimal_dataset._metrics.report import report
from minimal_dataset._metrics.summary import WorkerMetrics, summarise
from minimal_dataset._metrics.trace import Trace


class MetricsTracker:
    """Describes the pass in progress, or else the last one. Any thread may read it."""

    def __init__(
        self,
        metrics_dir: str | os.PathLike[str] | None = None,
        trace: str | os.PathLike[str] | None = None,
    ) -> None:
        self._folder = None if metrics_dir is None else SummaryFolder(metrics_dir)
        self._trace_path = None if trace is None else writable_file(trace, "a trace")
        self._trace: Trace | None = None
        self._record = PassRecord(_core.metrics_new(0))

    def __reduce__(self) -> tuple[Any, ...]:
        return MetricsTracker, (self._folder and self._folder.path, self._trace_path)

    def summary(self) -> dict[str, Any]:
        """Plain JSON. Times are seconds."""
        return summarise(self._record)

    def report(self) -> str:
        """Text for a person, which opens with the verdict."""
        return report(self.summary())

    def html(self, images: torch.Tensor | None = None, captions: Sequence[object] = ()) -> str:
        """The report as a self-contained page, with charts, and a sheet of a batch's images."""
        return page(self.summary(), images, captions)

    @property
    def workers(self) -> list[WorkerMetrics]:
        return [WorkerMetrics(**worker) for worker in self.summary()["workers"]]

    @property
    def queues(self) -> dict[str, MonitoredQueue[Any]]:
        """The "staging" queue of samples that were read, and the "batch" queue."""
        return {name: self._queue(name) for name in ("staging", "batch")}

    def _queue(self, name: str) -> LoaderQueue:
        return LoaderQueue(name, lambda: dict(self.summary()["queues"][name]))

    def _begin(self, record: PassRecord, now: int) -> None:
        record.begin(now)
        self._record = record
        _unfinished[record] = self
        if self._trace_path is None:
            return
        if self._trace is None or self._trace.owner != (os.getpid(), record.rank):
            self._trace = Trace(self._trace_path, record.rank)
        self._trace.begin(record, now)
        record.after_batch = functools.partial(self._trace.write, record.counters)

    def _finish(self, record: PassRecord) -> None:
        if _unfinished.pop(record, None) is None:
            return
        record.end()
        if record.after_batch:
            record.after_batch()
        if self._folder and record.batches:
            self._folder.write(summarise(record))


_unfinished: dict[PassRecord, MetricsTracker] = {}
os.register_at_fork(after_in_child=_unfinished.clear)


@atexit.register
def _finish_all() -> None:
    """An iterator's `__del__` may come too late, when modules have been emptied."""
    for record, tracker in list(_unfinished.items()):
        tracker._finish(record)
