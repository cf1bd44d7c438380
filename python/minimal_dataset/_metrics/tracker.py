"""A loader's metrics, as its user sees them."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any

from minimal_dataset import _core
from minimal_dataset._errors import StorageError, warn
from minimal_dataset._metrics.queue import LoaderQueue, MonitoredQueue
from minimal_dataset._metrics.record import PassRecord
from minimal_dataset._metrics.report import report
from minimal_dataset._metrics.summary import WorkerMetrics, summarise


def _writable_folder(name: str | os.PathLike[str]) -> Path:
    folder = Path(name).expanduser().absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        message = f"{folder}: metrics cannot be written there: {error.strerror}"
        raise StorageError(error.errno, message) from None
    return folder


class MetricsTracker:
    """Describes the pass in progress, or else the last one. Any thread may read it."""

    def __init__(
        self,
        metrics_dir: str | os.PathLike[str] | None = None,
        trace: str | os.PathLike[str] | None = None,
    ) -> None:
        if trace is not None:
            raise NotImplementedError("trace= is not available in this version")
        self._folder = None if metrics_dir is None else _writable_folder(metrics_dir)
        self._record = PassRecord(_core.metrics_new(0))
        self._has_warned = False

    def __reduce__(self) -> tuple[Any, ...]:
        return MetricsTracker, (self._folder,)

    def summary(self) -> dict[str, Any]:
        """Plain JSON. Times are seconds."""
        return summarise(self._record)

    def report(self) -> str:
        """Text for a person, which opens with the verdict."""
        return report(self.summary())

    @property
    def workers(self) -> list[WorkerMetrics]:
        return [WorkerMetrics(**worker) for worker in self.summary()["workers"]]

    @property
    def queues(self) -> dict[str, MonitoredQueue[Any]]:
        """The "staging" queue of samples that were read, and the "batch" queue."""
        return {name: self._queue(name) for name in ("staging", "batch")}

    def _queue(self, name: str) -> LoaderQueue:
        return LoaderQueue(name, lambda: dict(self.summary()["queues"][name]))

    def _begin(self, record: PassRecord) -> None:
        self._record = record

    def _finish(self, record: PassRecord) -> None:
        record.end()
        if self._folder is None or not record.batches:
            return
        path = self._folder / f"epoch-{record.epoch:04}-rank-{record.rank:04}.json"
        draft = path.with_suffix(f".{os.getpid()}.tmp")
        try:
            draft.write_text(json.dumps(summarise(record), indent=1) + "\n")
            draft.replace(path)
        except OSError as error:
            with contextlib.suppress(OSError):
                draft.unlink()
            if not self._has_warned:
                self._has_warned = True
                warn(f"{path}: metrics could not be written, and loading goes on: {error.strerror}")
