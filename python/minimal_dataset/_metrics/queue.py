"""A queue that knows how full it has been."""

from __future__ import annotations

import dataclasses
import queue
import time
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

_Item = TypeVar("_Item")


@dataclasses.dataclass(frozen=True)
class Level:
    """A queue's size over time. Times are seconds."""

    capacity: int = 0
    size: int = 0
    peak: int = 0
    area: float = 0.0  # size times time
    time_full: float = 0.0
    time_empty: float = 0.0
    started: float = 0.0
    elapsed: float = 0.0

    def then(self, size: int) -> Level:
        """The same history up to now, with a new size from now on."""
        elapsed = time.perf_counter() - self.started
        held = elapsed - self.elapsed
        return Level(
            self.capacity,
            size,
            max(self.peak, size),
            self.area + self.size * held,
            self.time_full + held * (0 < self.capacity <= self.size),
            self.time_empty + held * (self.size == 0),
            self.started,
            elapsed,
        )

    def stats(self) -> dict[str, Any]:
        mean = self.area / self.elapsed if self.elapsed else 0.0
        return queue_stats(
            self.size, self.capacity, self.peak, mean, self.time_full, self.time_empty
        )


def queue_stats(
    size: int, capacity: int, peak: int, mean: float, time_full: float, time_empty: float
) -> dict[str, Any]:
    return {
        "size": size,
        "capacity": capacity,
        "occupancy": mean,
        "peak": peak,
        "time_full": time_full,
        "time_empty": time_empty,
    }


class MonitoredQueue(queue.Queue[_Item]):
    """`queue.Queue`, with `stats()`."""

    def __init__(self, maxsize: int = 0, name: str = "queue") -> None:
        super().__init__(maxsize)
        self.name = name
        self._level = Level(max(maxsize, 0), started=time.perf_counter())

    def _put(self, item: _Item) -> None:
        super()._put(item)
        self._level = self._level.then(self._qsize())

    def _get(self) -> _Item:
        item = super()._get()
        self._level = self._level.then(self._qsize())
        return item

    def stats(self) -> dict[str, Any]:
        """Its size, capacity, mean occupancy and peak, and its seconds full and empty."""
        level = self._level
        return level.then(level.size).stats()


class LoaderQueue(MonitoredQueue[Any]):
    """One of a loader's queues, which can only be watched."""

    def __init__(self, name: str, read: Callable[[], dict[str, Any]]) -> None:
        self._read = read
        super().__init__(name=name)

    @property
    def maxsize(self) -> int:
        return int(self._read()["capacity"])

    @maxsize.setter
    def maxsize(self, _: int) -> None:
        """Each pass chooses its own."""

    def _qsize(self) -> int:
        return int(self._read()["size"])

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise RuntimeError(f"the {self.name} queue is the loader's own; iterate over the loader")

    put = get = _refuse

    def stats(self) -> dict[str, Any]:
        return self._read()
