"""The raw counts of one pass: the core's, and those that only Python sees."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from minimal_dataset import _core
from minimal_dataset._metrics.queue import Level

STAGES = ("fetch", "decode", "transform", "python", "wait")  # md_stage
MOST_BAD_SAMPLES = 10_000


class PassRecord:
    """Any thread may read it. Times are nanoseconds of `time.perf_counter_ns`."""

    def __init__(self, counters: object, epoch: int = 0, rank: int = 0) -> None:
        self.counters = counters
        self.epoch = epoch
        self.rank = rank
        self.samples = 0
        self.batches = 0
        self.first_wait = 0
        self.bad_samples: list[_core.BadSample] = []
        self.bad_sample_count = 0
        self.python_workers: list[list[int]] = []  # samples and busy time
        self.is_python_alone = False  # the core reads nothing
        self.ready: Level | None = None  # the batch queue, where Python threads fill it
        self.final: dict[str, Any] | None = None  # the core's counters at the end
        self._waited = 0
        self._started = self._waiting_since = self._last_wait_end = self._ended = 0

    def expect_python(self, workers: int, is_alone: bool) -> None:
        self.python_workers = [[0, 0] for _ in range(max(workers, 1))]
        self.is_python_alone = is_alone

    def begin(self, now: int) -> None:
        self._started = self._last_wait_end = now
        _core.metrics_start(self.counters)

    def begin_wait(self, now: int) -> None:
        self._waiting_since, self._ended = now, 0

    def end_wait(self) -> None:
        now = time.perf_counter_ns()
        duration, self._waiting_since = now - self._waiting_since, 0
        self._waited += duration
        self._last_wait_end = now
        if self.batches == 0:
            self.first_wait = self._waited
        _core.metrics_record(self.counters, STAGES.index("wait"), duration)

    def add_batch(self, size: int, is_last: bool) -> None:
        self.samples += size
        self.batches += 1
        if is_last:  # some training loops never ask for the end
            self._ended = self._last_wait_end

    def add_bad_samples(self, bad_samples: Sequence[_core.BadSample]) -> None:
        self.bad_sample_count += len(bad_samples)
        self.bad_samples += bad_samples[: MOST_BAD_SAMPLES - len(self.bad_samples)]

    def add_python(self, worker: int, samples: int, duration: int) -> None:
        """For that worker's thread alone."""
        self.python_workers[worker][0] += samples
        self.python_workers[worker][1] += duration
        _core.metrics_record(self.counters, STAGES.index("python"), duration // samples, samples)

    def set_ready(self, size: int, capacity: int) -> None:
        self.ready = (self.ready or Level(capacity)).then(size)

    def end(self) -> None:
        self._ended = self._last_wait_end
        _core.metrics_stop(self.counters)
        self.final = _core.metrics_read(self.counters)

    def read_counters(self) -> dict[str, Any]:
        return self.final or _core.metrics_read(self.counters)

    def times(self) -> tuple[int, int]:
        """The pass's length so far, and how much of it the consumer waited."""
        waited, since = self._waited, self._waiting_since
        now = self._ended or time.perf_counter_ns()
        if not self._started:
            return 0, 0
        return now - self._started, waited + (now - since if since else 0)
