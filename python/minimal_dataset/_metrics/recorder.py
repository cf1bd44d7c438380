"""Beginning and ending the records of a loader's passes, and writing them to its files."""

from __future__ import annotations

import atexit
import functools
import json
import os
import sys
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from minimal_dataset import _core
from minimal_dataset._errors import StorageError, Warnings
from minimal_dataset._metrics.files import replace_file
from minimal_dataset._metrics.record import PassRecord
from minimal_dataset._metrics.summary import summarise
from minimal_dataset._metrics.trace import Trace

_Batch = TypeVar("_Batch")
_unfinished: dict[PassRecord, Recorder] = {}
# The loader of this process that last wrote each folder's files for a rank.
_writers: weakref.WeakValueDictionary[tuple[Path, int], Recorder] = weakref.WeakValueDictionary()


class Recorder:
    def __init__(self, folder: Path | None, trace_path: Path | None) -> None:
        self._folder = folder
        self._trace_path = trace_path
        self._trace: Trace | None = None
        self._warnings = Warnings()
        self.on_finish: Callable[[PassRecord], None] | None = None
        self.record = PassRecord()  # of the pass in progress, or else the last one

    def __reduce__(self) -> tuple[Any, ...]:
        return Recorder, (self._folder, self._trace_path)

    def new_counters(self, workers: int) -> _core.Metrics:
        return _core.Metrics(workers, self._trace_path is not None)

    def begin(self, record: PassRecord, now: int) -> None:
        record.begin(now)
        self.record = record
        _unfinished[record] = self
        if self._trace_path is None:
            return
        if self._trace is None or self._trace.owner != (os.getpid(), record.rank):
            self._trace = Trace(self._trace_path, record.rank)
        self._trace.begin(record.epoch, now)
        record.after_batch = functools.partial(self._trace.write, record.counters)

    def finish(self, record: PassRecord) -> None:
        if _unfinished.pop(record, None) is None:
            return
        record.end()
        if record.after_batch:
            record.after_batch()
        if self.on_finish:
            self.on_finish(record)
        if self._folder and record.batches:
            self._write_summary(self._folder, record)

    def _write_summary(self, folder: Path, record: PassRecord) -> None:
        path = folder / f"epoch-{record.epoch:04}-rank-{record.rank:04}.json"
        is_anothers = _writers.get((folder, record.rank), self) is not self and os.path.exists(path)
        _writers[folder, record.rank] = self
        try:
            replace_file(path, f"{json.dumps(summarise(record))}\n".encode())
        except StorageError as error:
            self._warnings.once("disk", f"{error}. Loading goes on, without this pass's metrics")
        if is_anothers:
            message = "another loader's summary was replaced; give each its own metrics_dir"
            self._warnings.once("shared", f"{path}: {message}")


class RecordedIterator(Iterator[_Batch]):
    """A pass over a loader, whose `close` finishes its record."""

    def __init__(self, recorder: Recorder, length: Callable[[], int]) -> None:
        self._recorder = recorder
        self._length = length

    def __len__(self) -> int:
        return self._length()

    def __del__(self, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_exiting():
            self.close()

    def close(self) -> None:
        raise NotImplementedError


os.register_at_fork(after_in_child=_unfinished.clear)


@atexit.register
def finish_all() -> None:
    """An iterator's `__del__` may come too late, when modules have been emptied."""
    for record, recorder in list(_unfinished.items()):
        recorder.finish(record)
