"""The raw counts of one pass: the core's, and those that only Python sees."""

from __future__ import annotations

import bisect
import dataclasses
import functools
import itertools
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from minimal_dataset import _core, _machine
from minimal_dataset._metrics.processes import cpu_time, queued_time, worker_pids
from minimal_dataset._metrics.timeline import Mark, Timeline

MOST_BAD_SAMPLES = 10_000


def queue_area(counters: dict[str, Any], queue: str) -> float:
    """Its mean size times the nanoseconds for which it was watched."""
    return float(counters["queues"][queue]["mean"] * counters["elapsed"])


@dataclasses.dataclass(eq=False)
class PassRecord:
    """Any thread may read it. Times are nanoseconds of `time.perf_counter_ns`."""

    counters: _core.Metrics = dataclasses.field(default_factory=lambda: _core.Metrics(0))
    epoch: int = 0
    rank: int = 0
    workers: int | None = 0  # None for a foreign loader that does not say how many it has
    memory_budget: int | None = None
    is_python_alone: bool = False  # the core reads nothing
    is_python_inline: bool = False  # it runs on the calling thread
    is_foreign: bool = False  # the loader is not ours

    def __post_init__(self) -> None:
        self.samples = 0
        self.batches = 0
        self.first_wait = 0
        self.bad_samples: list[_core.BadSample] = []
        self.bad_sample_count = 0
        self.python_workers: list[list[int]] = []  # samples and busy time
        self.processes: dict[int, int] = {}  # by pid, the CPU time of earlier passes
        self._queued: dict[int, list[int]] = {}  # by pid, at the start and at the latest look
        self.process_handles: list[Any] = []
        self.deferred: Counter[tuple[str, str]] = Counter()  # the workers' tallies
        self.source_samples: list[int] = []  # of a mixture
        self.timeline = Timeline()
        self.after_batch: Callable[[], None] | None = None
        self._final: dict[str, Any] | None = None  # the core's counters at the end
        # The time waited, and since when it waits now. They are read together, so they are one.
        self._waits = (0, 0)
        self._started = self._last_wait_end = self._ended = 0
        self._is_last = False

    @functools.cached_property
    def cores(self) -> int:
        return _machine.cpu_share()

    def expect_python(self) -> None:
        self.python_workers = [[0, 0] for _ in range(self.workers or 1)]

    def expect_sources(self, lengths: list[int]) -> None:
        self.source_samples = [0] * len(lengths)
        self._source_ends = list(itertools.accumulate(lengths))

    def add_sources(self, indices: Sequence[int]) -> None:
        """Of a batch that is delivered."""
        if self.source_samples:
            ascending, before = sorted(indices), 0
            for source, end in enumerate(self._source_ends):
                count = bisect.bisect_left(ascending, end)
                self.source_samples[source] += count - before
                before = count

    def watch_processes(self, iterator: object) -> None:
        """Those of torch's iterator, if it has any."""
        if pids := worker_pids(iterator):
            self.process_handles = vars(iterator)["_workers"]
            self.workers = len(pids)
            self.expect_python()
            self.processes = {pid: cpu_time(pid) for pid in pids}
            self._queued = {pid: [queued_time(pid)] * 2 for pid in pids}

    def queued(self) -> int:
        """How long the worker processes have waited for a core, in all."""
        for pid, times in self._queued.items() if not self._final else ():
            times[1] = max(times[1], queued_time(pid))
        return sum(latest - first for first, latest in self._queued.values())

    def _read_processes(self) -> None:
        """Their busy time is their CPU time. One that has ended keeps what was last seen."""
        for worker, (pid, before) in zip(self.python_workers, self.processes.items(), strict=False):
            worker[1] = max(worker[1], cpu_time(pid) - before)

    def begin(self, now: int) -> None:
        self._started = self._last_wait_end = now
        self.counters.start()

    def begin_wait(self, now: int) -> None:
        self._waits, self._ended = (self._waits[0], now), 0

    def end_wait(self) -> None:
        waited, since = self._waits
        if not since:
            return
        self._last_wait_end = now = time.perf_counter_ns()
        self._waits = (waited + now - since, 0)
        if self._is_last:  # some training loops never ask for the end
            self._ended = now
        self.counters.record_wait(now - since)

    def add_batch(self, size: int, is_last: bool) -> None:
        """Called during the wait for it, so that what this costs counts as waiting."""
        elapsed, waited = self.times()
        if self.processes and self.is_foreign:  # torch gives its workers batches in turn
            self.python_workers[self.batches % len(self.python_workers)][0] += size
        if self.batches == 0:
            self.first_wait = waited
        self.samples += size
        self.batches += 1
        self._is_last = is_last
        if elapsed >= self.timeline.due:
            self.timeline.add(self.mark(self.read_counters()))
            self.queued()  # while they live
        if is_last:  # they may be gone when the pass ends
            self._read_processes()
        if self.after_batch:
            self.after_batch()

    def add_bad_samples(self, bad_samples: Sequence[_core.BadSample]) -> None:
        if bad_samples:
            self.bad_sample_count += len(bad_samples)
            self.bad_samples += bad_samples[: MOST_BAD_SAMPLES - len(self.bad_samples)]

    def add_python(self, worker: int, samples: int, duration: int) -> None:
        """For that worker's thread alone."""
        self.python_workers[worker][0] += samples
        self.python_workers[worker][1] += duration
        self.counters.record_python(worker, samples, duration)

    def add_process(
        self, worker: int, samples: int, start: int, duration: int, tally: Mapping[Any, int]
    ) -> None:
        self.python_workers[worker][0] += samples
        self._read_processes()  # a worker may end before the pass does
        self.deferred = self.deferred + Counter(tally) if tally else self.deferred
        self.counters.record_python(worker, samples, duration, start)

    def set_ready(self, size: int, capacity: int) -> None:
        """The batch queue, where Python threads fill it."""
        self.counters.set_batches(size, capacity)

    def end(self) -> None:
        self.end_wait()
        self._ended = self._last_wait_end
        self.counters.stop()
        self._final = self.read_counters()
        self.process_handles = []  # each holds descriptors

    def read_counters(self) -> dict[str, Any]:
        if self._final:
            return self._final
        self._read_processes()
        return self.counters.snapshot() | {"workers": self.counters.workers()}

    def times(self) -> tuple[int, int]:
        """The pass's length so far, and how much of it the consumer waited."""
        if not self._started:
            return 0, 0
        waited, since = self._waits
        now = self._ended or time.perf_counter_ns()
        elapsed = now - self._started
        return elapsed, min(waited + (max(now - since, 0) if since else 0), elapsed)

    def mark(self, counters: dict[str, Any]) -> Mark:
        elapsed, waited = self.times()
        areas = (queue_area(counters, queue) for queue in ("staging", "batch"))
        return Mark(elapsed, self.samples, waited, *areas)
