"""The engines that run Python code for each sample: on the calling thread, or on threads."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import dataclasses
import itertools
import math
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

import torch

from minimal_dataset import _generators
from minimal_dataset._loading.engines import pinning
from minimal_dataset._loading.engines.base import (
    END,
    WAIT_SECONDS,
    BatchResult,
    Engine,
    Outcome,
    retry,
)
from minimal_dataset._loading.engines.work import Work
from minimal_dataset._loading.plan import Plan
from minimal_dataset._metrics.record import PassRecord

_STOP_SECONDS = 0.25
_EXIT_SECONDS = 10
_LARGEST_TASK = 16
_BATCHES_AHEAD = 3


class InlineEngine:
    def __init__(self, source: Engine, work: Work, record: PassRecord) -> None:
        self._source = source
        self._work = work
        self._record = record
        self._batch: BatchResult | None = None  # kept until it is used up, as through Ctrl-C

    def take(self, seconds: float) -> BatchResult | None:
        batch = self._batch or self._source.take(seconds)
        if batch is None or not batch.is_ready:
            return batch
        self._batch, start = batch._replace(is_repeat=True), time.perf_counter_ns()
        try:
            with _generators.preserved() if self._work.is_seeded else contextlib.nullcontext():
                result = self._work.finish(batch, self._work.make(batch, range(batch.size)))
        except Exception as error:
            result = batch.failed(error)
        self._record.add_python(0, batch.size, time.perf_counter_ns() - start)
        if result.outcome is not Outcome.RETRY:
            self._batch = None
        return result

    def close(self) -> None:
        self._batch = None
        self._source.close()


@dataclasses.dataclass
class _Job:
    batch: BatchResult
    samples: list[Any]
    unclaimed: int  # the first slot that no thread has begun
    unfinished: int
    failure: tuple[int, BaseException] | None = None  # that of the lowest slot
    result: BatchResult | None = None

    @classmethod
    def of(cls, batch: BatchResult) -> _Job:
        size = batch.size if batch.is_ready else 0
        return cls(batch, [None] * size, 0, size, result=None if size else batch)


def _compute_on_one_thread() -> None:
    """As in torch's workers. torch.set_num_threads would change it for the model too."""
    torch.get_num_threads()  # torch sets up each thread at its first such call
    with contextlib.suppress(AttributeError, OSError):
        ctypes.CDLL(None).omp_set_num_threads(1)


class _ThreadPool:
    """Threads that share each batch. They hold this, and never the engine, so it can be dropped."""

    def __init__(self, plan: Plan, source: Engine, work: Work, record: PassRecord) -> None:
        self._source = source
        self._work = work
        self._record = record
        self._workers = workers = plan.workers
        busy = math.ceil(workers / (plan.batch_size or workers)) if work.divides else workers
        self._depth = max(plan.options.prefetch_factor or _BATCHES_AHEAD, busy)
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._can_work = threading.Condition(self._lock)
        self._has_batch = threading.Condition(self._lock)
        self._jobs: deque[_Job] = deque()
        self._retry: BatchResult | None = None  # it comes first, if the consumer goes on
        self._is_feeding = False
        self._is_stopping = False
        self._threads: list[threading.Thread] = []

    def start(self, gpu: int | None) -> None:
        _pools.add(self)
        for number in range(self._workers):
            thread = threading.Thread(
                target=self._run, args=(number, gpu), name="md-python", daemon=True
            )
            thread.start()
            self._threads.append(thread)

    def _may_feed(self) -> bool:
        is_blocked = bool(self._jobs) and self._jobs[-1].batch.halts
        return not self._is_feeding and not is_blocked and len(self._jobs) < self._depth

    def _feed(self) -> None:
        self._is_feeding = True
        self._lock.release()
        try:
            batch = self._source.take(WAIT_SECONDS)
        except BaseException as error:
            batch = retry(error)
        self._lock.acquire()
        self._is_feeding = False
        if self._is_stopping:
            self._source.close()
        elif batch is not None:
            self._jobs.append(_Job.of(batch))
            self._can_work.notify_all()
            self._has_batch.notify()

    def _attempt(self, job: _Job, slot: int, call: Callable[[], Any]) -> Any:
        """Makes the call with the lock released."""
        self._lock.release()
        try:
            return call()
        except BaseException as error:
            with self._lock:
                if job.failure is None or slot < job.failure[0]:
                    job.failure = (slot, error)
        finally:
            self._lock.acquire()
        return None

    def _fill(self, job: _Job, worker: int) -> None:
        size, work = job.batch.size, self._work
        share = min(max(size // (2 * self._workers), 1), _LARGEST_TASK) if work.divides else size
        slots = range(job.unclaimed, min(job.unclaimed + share, size))
        job.unclaimed = slots.stop
        start = time.perf_counter_ns()
        wanted = itertools.takewhile(lambda _: not self._is_stopping, slots)
        samples = self._attempt(job, slots.start, lambda: work.make(job.batch, wanted))
        if self._is_stopping:
            return
        if not work.divides:
            job.samples = samples
        elif samples is not None:
            job.samples[slots.start : slots.stop] = samples
        job.unfinished -= len(slots)
        if job.unfinished == 0:
            if job.failure is None:
                job.result = self._attempt(job, 0, lambda: work.finish(job.batch, job.samples))
            if job.failure is not None:
                job.result = job.batch.failed(job.failure[1])
            job.samples = []
            self._has_batch.notify()
            self._report()
        self._record.add_python(worker, len(slots), time.perf_counter_ns() - start)

    def _step(self, worker: int) -> None:
        job = next(
            (job for job in self._jobs if not job.result and job.unclaimed < job.batch.size), None
        )
        if job:
            self._fill(job, worker)
        elif self._may_feed():
            self._feed()
        else:
            self._can_work.wait()

    def _run(self, worker: int, gpu: int | None) -> None:
        _compute_on_one_thread()
        if gpu is not None:
            torch.cuda.set_device(gpu)  # or pinning would make a context on the first GPU
        with self._lock:
            while not self._is_stopping:
                self._step(worker)

    def _report(self) -> None:
        self._record.set_ready(sum(bool(job.result) for job in self._jobs), self._depth)

    def take(self, seconds: float) -> BatchResult | None:
        with self._lock:
            jobs = self._jobs
            if self._retry:
                jobs.appendleft(_Job.of(self._retry))
                self._retry = None
                self._can_work.notify_all()
            self._has_batch.wait_for(
                lambda: self._is_stopping or (jobs and jobs[0].result), seconds
            )
            result = jobs[0].result if jobs else None
            if result is None or result is END:
                return result
            batch = jobs.popleft().batch
            if batch.is_ready and result.outcome is Outcome.RETRY:
                self._retry = batch._replace(is_repeat=True)
            self._can_work.notify()
            self._report()
            return result

    def stop(self, seconds: float = _STOP_SECONDS) -> None:
        if os.getpid() != self._process:
            return  # a fork copied no thread, and perhaps a held lock
        if threading.current_thread() in self._threads:  # the collector ran, maybe under the lock
            threading.Thread(target=self.stop, daemon=True).start()
            return
        with self._lock:
            self._is_stopping = True
            self._jobs.clear()
            self._retry = None
            self._can_work.notify_all()
            if not self._is_feeding:
                self._source.close()
        deadline = time.monotonic() + seconds
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))


_pools: weakref.WeakSet[_ThreadPool] = weakref.WeakSet()


@atexit.register
def _wait_for_pools() -> None:
    """A thread that is inside torch when the interpreter ends would abort the process."""
    deadline = time.monotonic() + _EXIT_SECONDS
    for pool in list(_pools):
        pool.stop(deadline - time.monotonic())


class ThreadEngine:
    def __init__(self, plan: Plan, source: Engine, work: Work, record: PassRecord) -> None:
        self._pool = _ThreadPool(plan, source, work, record)
        self._stop = weakref.finalize(self, self._pool.stop)
        self._pool.start(pinning.gpu_for(plan.options.device))

    def take(self, seconds: float) -> BatchResult | None:
        return self._pool.take(seconds)

    def close(self) -> None:
        self._stop()
