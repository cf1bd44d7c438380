"""The engines that run Python code for each sample: on the calling thread, or on threads."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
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
from minimal_dataset._loading.engines.base import END, WAIT_SECONDS, BatchResult, Engine, retry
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
        bookmark = _generators.Bookmark() if self._work.is_seeded else None
        try:
            result = self._work.finish(batch, self._work.make(batch, range(batch.size)))
        except Exception as error:
            result = batch.failed(error)
        finally:
            if bookmark:
                bookmark.rewind()
        self._record.add_python(0, batch.size, time.perf_counter_ns() - start)
        if not result.is_retry:
            self._batch = None
        return result

    def close(self) -> None:
        self._batch = None
        self._source.close()


class _ThreadJob:
    def __init__(self, batch: BatchResult) -> None:
        self.batch = batch
        self.result = None if batch.is_ready else batch
        self.samples: list[Any] = [None] * batch.size
        self.unclaimed = 0  # the first slot that no thread has begun
        self.unfinished = batch.size
        self.errors: dict[int, BaseException] = {}  # by slot; the lowest is raised


def _compute_on_one_thread() -> None:
    """As in torch's workers. torch.set_num_threads would change it for the model too."""
    torch.get_num_threads()  # torch sets up each thread at its first such call
    with contextlib.suppress(AttributeError, OSError):
        ctypes.CDLL(None).omp_set_num_threads(1)


class ThreadEngine:
    """Threads that share each batch. They run from the first `take` until `close`."""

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
        self._jobs: deque[_ThreadJob] = deque()
        self._retry: BatchResult | None = None  # it comes first, if the consumer goes on
        self._is_feeding = False
        self._is_stopping = False
        self._threads: list[threading.Thread] = []
        self._gpu = pinning.gpu_for(plan.options.device)
        _engines.add(self)

    def _unlocked(self, call: Callable[[], Any]) -> tuple[Any, BaseException | None]:
        """Makes the call with the lock released, and gives its value or its error."""
        self._lock.release()
        try:
            return call(), None
        except BaseException as error:
            return None, error
        finally:
            self._lock.acquire()

    def _feed(self) -> None:
        self._is_feeding = True
        batch, error = self._unlocked(lambda: self._source.take(WAIT_SECONDS))
        self._is_feeding = False
        if self._is_stopping:
            self._source.close()
        elif error is not None or batch is not None:
            self._jobs.append(_ThreadJob(batch if error is None else retry(error)))
            self._can_work.notify_all()
            self._has_batch.notify()

    def _fill(self, job: _ThreadJob, worker: int) -> None:
        size, work = job.batch.size, self._work
        share = min(max(size // (2 * self._workers), 1), _LARGEST_TASK) if work.divides else size
        slots = range(job.unclaimed, min(job.unclaimed + share, size))
        job.unclaimed = slots.stop
        start = time.perf_counter_ns()
        wanted = itertools.takewhile(lambda _: not self._is_stopping, slots)
        samples, error = self._unlocked(lambda: work.make(job.batch, wanted))
        if self._is_stopping:
            return
        if error is not None:
            job.errors[slots.start] = error
        elif work.divides:
            job.samples[slots.start : slots.stop] = samples
        else:
            job.samples = samples
        job.unfinished -= len(slots)
        if job.unfinished == 0:
            if job.errors:
                error = job.errors[min(job.errors)]
            else:
                result, error = self._unlocked(lambda: work.finish(job.batch, job.samples))
            job.result = result if error is None else job.batch.failed(error)
            job.samples = []
            self._has_batch.notify()
            self._report()
        self._record.add_python(worker, len(slots), time.perf_counter_ns() - start)

    def _step(self, worker: int) -> None:
        jobs = self._jobs
        unclaimed = (job for job in jobs if not job.result and job.unclaimed < job.batch.size)
        if job := next(unclaimed, None):
            self._fill(job, worker)
        elif self._is_feeding or len(jobs) >= self._depth or (jobs and jobs[-1].batch.halts):
            self._can_work.wait()
        else:
            self._feed()

    def _run(self, worker: int) -> None:
        _compute_on_one_thread()
        if self._gpu is not None:
            torch.cuda.set_device(self._gpu)  # or pinning would make a context on the first GPU
        with self._lock:
            while not self._is_stopping:
                self._step(worker)

    def _report(self) -> None:
        self._record.set_ready(sum(bool(job.result) for job in self._jobs), self._depth)

    def take(self, seconds: float) -> BatchResult | None:
        for worker in range(len(self._threads), self._workers):
            thread = threading.Thread(target=self._run, args=[worker], name="md-python")
            thread.daemon = True
            thread.start()
            self._threads.append(thread)
        with self._lock:
            jobs = self._jobs
            if self._retry:
                jobs.appendleft(_ThreadJob(self._retry))
                self._retry = None
                self._can_work.notify_all()
            self._has_batch.wait_for(
                lambda: self._is_stopping or (jobs and jobs[0].result), seconds
            )
            result = jobs[0].result if jobs else None
            if result is None or result is END:
                return result
            batch = jobs.popleft().batch
            if batch.is_ready and result.is_retry:
                self._retry = batch._replace(is_repeat=True)
            self._can_work.notify()
            self._report()
            return result

    def close(self, seconds: float = _STOP_SECONDS) -> None:
        if os.getpid() != self._process:
            return  # a fork copied no thread, and perhaps a held lock
        if threading.current_thread() in self._threads:  # the collector ran, maybe under the lock
            threading.Thread(target=self.close, daemon=True).start()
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


_engines: weakref.WeakSet[ThreadEngine] = weakref.WeakSet()


@atexit.register
def _wait_for_threads() -> None:
    """A thread that is inside torch when the interpreter ends would abort the process."""
    deadline = time.monotonic() + _EXIT_SECONDS
    for engine in list(_engines):
        engine.close(deadline - time.monotonic())
