"""The timing harness of the commands and the benchmarks.

It imports only the standard library, so that a benchmark's peers need not load this package.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

_T = TypeVar("_T")


class Timing(NamedTuple):
    samples: int
    seconds: float  # until the batches had run out
    cpu_seconds: float
    first_batch_seconds: float
    last_batch_seconds: float

    @property
    def rate(self) -> float:
        return self.samples / self.seconds


class Stopwatch:
    """Runs from when it is made. It is over after `limit` seconds."""

    def __init__(
        self, limit: float = math.inf, cpu_clock: Callable[[], float] = time.process_time
    ) -> None:
        self.restart(limit, cpu_clock)

    def restart(self, limit: float, cpu_clock: Callable[[], float]) -> None:
        self._limit, self._cpu_clock = limit, cpu_clock
        self._cpu_start, self._start = cpu_clock(), time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._start

    @property
    def cpu_seconds(self) -> float:
        return self._cpu_clock() - self._cpu_start

    @property
    def is_over(self) -> bool:
        return self.seconds > self._limit

    def until_over(self, items: Iterable[_T]) -> Iterator[_T]:
        """At least one. None is asked for once the time is over."""
        for item in items:
            yield item
            if self.is_over:
                return

    def time(self, batches: Iterable[Any], size_of: Callable[[Any], int]) -> Timing:
        """Takes all the batches."""
        samples, first, last = 0, 0.0, 0.0
        for batch in batches:
            samples += size_of(batch)
            last = self.seconds
            first = first or last
        return Timing(samples, self.seconds, self.cpu_seconds, first, last)


def take_turns(measures: Sequence[Callable[[], _T]], rounds: int) -> list[list[_T]]:
    """Each one's results. In turns, so that a change in the machine's speed touches all alike."""
    turns = [[measure() for measure in measures] for _ in range(rounds)]
    return [[turn[number] for turn in turns] for number in range(len(measures))]
