"""A queue that knows how full it has been."""

from __future__ import annotations

import queue
import time
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

_Item = TypeVar("_Item")
STATS = ("size", "capacity", "occupancy", "peak", "time_full", "time_empty")


class MonitoredQueue(queue.Queue[_Item]):
    """`queue.Queue`, with `stats()`."""

    def __init__(self, maxsize: int = 0, name: str = "queue") -> None:
        super().__init__(maxsize)
        self.name = name
        self._capacity, self._peak = max(maxsize, 0), 0
        self._started = self._counted = time.perf_counter()
        self._area = self._time_full = self._time_empty = 0.0  # the area is size times time

    def _count_time(self) -> None:
        """Under the mutex, and before each change of size."""
        now, size = time.perf_counter(), self._qsize()
        held, self._counted = now - self._counted, now
        self._peak = max(self._peak, size)
        self._area += size * held
        self._time_full += held * (0 < self._capacity <= size)
        self._time_empty += held * (size == 0)

    def _put(self, item: _Item) -> None:
        self._count_time()
        super()._put(item)

    def _get(self) -> _Item:
        self._count_time()
        return super()._get()

    def stats(self) -> dict[str, Any]:
        """Its size, capacity, mean occupancy and peak, and its seconds full and empty."""
        with self.mutex:
            self._count_time()
            mean = self._area / (self._counted - self._started or 1)
            sizes = (self._qsize(), self._capacity, mean, self._peak)
            return dict(zip(STATS, (*sizes, self._time_full, self._time_empty), strict=True))


class LoaderQueue(MonitoredQueue[Any]):
    """One of a loader's queues, which can only be watched."""

    def __init__(self, name: str, summary: Callable[[], dict[str, Any]]) -> None:
        super().__init__(name=name)
        self._summary = summary

    def stats(self) -> dict[str, Any]:
        return dict(self._summary()["queues"][self.name])

    @property
    def maxsize(self) -> int:
        return int(self.stats()["capacity"])

    @maxsize.setter
    def maxsize(self, _: int) -> None:
        """Each pass chooses its own."""

    def _qsize(self) -> int:
        return int(self.stats()["size"])

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise RuntimeError(f"the {self.name} queue is the loader's own; iterate over the loader")

    put = get = _refuse
