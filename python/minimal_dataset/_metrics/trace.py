"""The core's events as a file in Chrome's Trace Event Format, which Perfetto opens."""

from __future__ import annotations

import contextlib
import itertools
import os
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path

from minimal_dataset import _core
from minimal_dataset._errors import warn
from minimal_dataset._metrics.units import size_text

LARGEST_FILE = 256 << 20  # a browser opens little more
_HEAD = b'{"otherData":{"format":"minimal-dataset trace","version":1},"traceEvents":['
_TAIL = b"\n]}\n"
_QUEUES = {
    "staging": "staging queue",
    "batch": "batch queue",
    "starved": "workers waiting for reads",
}
# For each kind of span: its name, what it counts, and its threads' name and order in the list.
_SPANS = {
    "wait": ("wait", "batches", "training loop", 0),
    "python": ("python", "samples", "python", 1),
    "work": ("decode and transform", "samples", "worker", 2),
    "read": ("fetch", "reads", "fetch", 3),
}
_THREADS_OF_A_KIND = 10_000
_LOADERS_OF_A_RANK = 1000


class _File:
    """Whole JSON after every write, so that it can be opened while the job runs, or was killed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.loaders = itertools.count(1)
        self.has_stopped = False
        self._lock = threading.Lock()
        self._descriptor = -1
        self._end = 0  # of the last event

    def _put(self, data: bytes) -> None:
        if self._descriptor < 0:
            self._descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
            weakref.finalize(self, os.close, self._descriptor)
        rest, offset = memoryview(data + _TAIL), self._end
        while rest:
            written = os.pwrite(self._descriptor, rest, offset)
            rest, offset = rest[written:], offset + written
        self._end += len(data)

    def _stop(self, reason: str) -> None:
        self.has_stopped = True
        with contextlib.suppress(OSError):
            os.ftruncate(self._descriptor, self._end + len(_TAIL))
            os.pwrite(self._descriptor, _TAIL, self._end)
        warn(f"{self.path}: the trace ends here, and loading goes on: {reason}")

    def add(self, events: list[str]) -> None:
        with self._lock:
            if self.has_stopped or not events:
                return
            data = (b",\n" if self._end else _HEAD + b"\n") + ",\n".join(events).encode()
            if self._end + len(data) > LARGEST_FILE:
                self._stop(f"it has reached {size_text(LARGEST_FILE)}")
                return
            try:
                self._put(data)
            except OSError as error:
                self._stop(str(error.strerror))


# Loaders of one process that name the same path share the file.
_files: weakref.WeakValueDictionary[tuple[int, Path], _File] = weakref.WeakValueDictionary()


def _time(nanoseconds: int) -> str:
    return f"{nanoseconds // 1000}.{nanoseconds % 1000:03}"


class Trace:
    """One loader's passes on one rank. Threads keep their rows from pass to pass."""

    def __init__(self, path: Path, rank: int) -> None:
        if rank:
            path = path.with_name(f"{path.stem}-rank-{rank:04}{path.suffix}")
        self.owner = (os.getpid(), rank)
        self._file = _files.setdefault((os.getpid(), path), _File(path))
        loader = next(self._file.loaders)
        self._pid = rank * _LOADERS_OF_A_RANK + loader
        self._named: set[int] = set()
        self._fetchers: dict[int, int] = {}
        name = f"rank {rank}" + (f", loader {loader}" if loader > 1 else "")
        self._pending = [self._name("process_name", 0, name)]

    def _name(self, of: str, thread: int, name: str) -> str:
        ids = f'"pid":{self._pid},"tid":{thread}'
        return f'{{"ph":"M","name":"{of}",{ids},"args":{{"name":"{name}"}}}}'

    def _instant(self, name: str, time: int) -> str:
        return f'{{"ph":"i","s":"p","name":"{name}","pid":{self._pid},"ts":{_time(time)}}}'

    def _span(self, kind: str, who: int, start: int, duration: int, count: int) -> Iterator[str]:
        name, unit, thread_name, order = _SPANS[kind]
        if kind == "read":
            who = self._fetchers.setdefault(who, len(self._fetchers))
        thread = (order + 1) * _THREADS_OF_A_KIND + who % _THREADS_OF_A_KIND
        if thread not in self._named:
            self._named.add(thread)
            yield self._name("thread_name", thread, thread_name + f" {who}" * (kind != "wait"))
        yield (
            f'{{"ph":"X","name":"{name}","pid":{self._pid},"tid":{thread},"ts":{_time(start)},'
            f'"dur":{_time(duration)},"args":{{"{unit}":{count}}}}}'
        )

    def _lines(self, events: list[_core.Event]) -> Iterator[str]:
        for kind, who, start, duration, count in events:
            if kind == "queue":
                name = _QUEUES[_core.QUEUES[who]]
                yield (
                    f'{{"ph":"C","name":"{name}","pid":{self._pid},"ts":{_time(start)},'
                    f'"args":{{"size":{count}}}}}'
                )
            elif kind == "lost":
                yield self._instant(f"{count} events were lost", start)
            else:
                yield from self._span(kind, who, start, duration, count)

    def begin(self, epoch: int, now: int) -> None:
        self._fetchers = {}
        self._pending.append(self._instant(f"epoch {epoch}", now))

    def write(self, counters: _core.Metrics) -> None:
        """Moves the events so far into the file."""
        while not self._file.has_stopped and (events := counters.take_events()):
            lines, self._pending = [*self._pending, *self._lines(events)], []
            self._file.add(lines)
