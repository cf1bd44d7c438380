"""The engine that runs Python code in worker processes, which are those of torch's own loader."""

from __future__ import annotations

import ctypes
import dataclasses
import functools
import time
from collections import deque
from typing import Any

import torch
from torch.utils.data import DataLoader as TorchLoader

from minimal_dataset._loading.engines.base import END, BatchResult, Engine, retry, stop_error
from minimal_dataset._loading.engines.work import Work
from minimal_dataset._loading.nested import map_leaves
from minimal_dataset._loading.options import FOR_PROCESSES
from minimal_dataset._metrics.record import PassRecord

_ALIGNMENT = 8


def _view(start: int, dtype: torch.dtype, shape: torch.Size, memory: torch.Tensor) -> torch.Tensor:
    return memory[start : start + shape.numel() * dtype.itemsize].view(dtype).view(shape)


class _Task:
    """A batch on its way to a worker. torch would take a file for each of its tensors."""

    def __init__(self, batch: BatchResult, memory: Any) -> None:
        """Uses that memory again if it is large enough: fresh pages cost more than the copy."""
        copies, size = [], 0

        def reserve(leaf: Any) -> Any:
            """A tensor becomes a function that finds it in the memory."""
            nonlocal size
            if not isinstance(leaf, torch.Tensor):
                return leaf
            copies.append((functools.partial(_view, size, leaf.dtype, leaf.shape), leaf))
            size += leaf.nbytes + -leaf.nbytes % _ALIGNMENT
            return copies[-1][0]

        self._batch = batch._replace(value=map_leaves(reserve, batch.value))
        if copies and (memory is None or len(memory) < size):
            storage = torch.UntypedStorage._new_shared(size + 1)  # type: ignore[no-untyped-call]
            memory = torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage)
        for view, tensor in copies:  # `copy_` would set torch's threads against the core's
            ctypes.memmove(view(memory).data_ptr(), tensor.data_ptr(), tensor.nbytes)
        self.memory: torch.Tensor | None = memory if copies else None

    def unpack(self) -> BatchResult:
        def find(leaf: Any) -> Any:
            return leaf(self.memory).clone() if isinstance(leaf, functools.partial) else leaf

        return self._batch._replace(value=map_leaves(find, self._batch.value))


@dataclasses.dataclass(frozen=True)
class _Worker:
    """The dataset that torch's loader sees. Its indices are tasks."""

    work: Work

    def __getitem__(self, task: _Task) -> Any:
        start, batch = time.perf_counter_ns(), task.unpack()
        try:
            value, faults = self.work.collate(batch, self.work.make(batch, range(batch.size)))
        except StopIteration as stop:
            raise stop_error(stop) from stop
        worker = getattr(torch.utils.data.get_worker_info(), "id", 0)
        return value, faults, (worker, batch.size, start, time.perf_counter_ns() - start)


def _start_worker(number: int) -> None:
    info: Any = torch.utils.data.get_worker_info()
    work = info.dataset.work
    object.__setattr__(info, "dataset", work.dataset)  # as the user's code expects
    if work.options.worker_init_fn:
        work.options.worker_init_fn(number)


def _as_it_is(result: Any) -> Any:
    return result


class _Feed(deque[_Task]):
    """The sampler that torch's loader sees. It may have more after it has run dry."""

    def __iter__(self) -> _Feed:
        return self

    def __next__(self) -> _Task:
        if not self:
            raise StopIteration
        return self.popleft()


class ProcessPool:
    """It lasts from pass to pass, as persistent workers must."""

    def __init__(self, work: Work) -> None:
        self.work = work
        self.feed = _Feed()
        self.passes = 0
        options = work.options
        arguments = {name: getattr(options, name) for name in FOR_PROCESSES}
        arguments["worker_init_fn"] = _start_worker
        worker: Any = _Worker(work)
        self.loader = TorchLoader(
            worker,
            batch_size=None,
            sampler=self.feed,
            num_workers=options.num_workers or 0,
            collate_fn=_as_it_is,
            pin_memory=options.pins,
            prefetch_factor=options.batches_per_process,
            **arguments,
        )


@dataclasses.dataclass
class _ProcessJob:
    batch: BatchResult
    result: BatchResult | None = None
    is_sent: bool = False


class ProcessEngine:
    """Workers get the batches in turn, as under torch. The wait for one is torch's too, and
    ignores the time limit of `take`."""

    def __init__(
        self, source: Engine, pool: ProcessPool, seeds: torch.Generator | None, record: PassRecord
    ) -> None:
        self._source = source
        self._pool = pool
        self._record = record
        self._jobs: deque[_ProcessJob] = deque()
        # With their memory, in the order of their answers, which a retry changes.
        self._sent: deque[tuple[_ProcessJob, torch.Tensor | None]] = deque()
        self._spare: torch.Tensor | None = None
        self._pass = pool.passes = pool.passes + 1
        pool.loader.generator = seeds
        self._iterator: Any = iter(pool.loader)
        record.watch_processes(self._iterator)

    def _send(self, job: _ProcessJob) -> None:
        needed = job.batch._replace(value=self._pool.work.needs(job.batch.value), bad_samples=())
        try:
            task = _Task(needed, self._spare)
        except RuntimeError as error:  # shared memory is full
            job.result = retry(error)
            return
        job.is_sent, self._spare = True, None
        self._sent.append((job, task.memory))
        self._pool.feed.append(task)
        self._iterator._try_put_index()

    def _feed(self, seconds: float) -> None:
        jobs, depth = self._jobs, self._pool.work.options.batches_ahead
        while len(jobs) < depth and not (jobs and jobs[-1].batch.halts):
            try:
                batch = self._source.take(seconds)
            except Exception as error:
                batch = retry(error)
            if batch is None:
                return
            jobs.append(job := _ProcessJob(batch, None if batch.is_ready else batch))
            if job.result is None:
                self._send(job)

    def _receive(self) -> None:
        job, received = self._sent[0][0], self._iterator._rcvd_idx
        try:
            value, faults, span = next(self._iterator)
            self._record.add_process(*span)
            job.result = self._pool.work.deliver(job.batch, value, faults)
        except Exception as error:
            if self._iterator._rcvd_idx == received:  # a timeout, or a dead worker
                raise
            job.result = job.batch.failed(error)
        self._spare = self._sent.popleft()[1]

    def take(self, seconds: float) -> BatchResult | None:
        if self._pool.loader.persistent_workers and self._pass != self._pool.passes:
            raise RuntimeError("a later pass has taken this one's persistent workers")
        if self._jobs and not (self._jobs[0].result or self._jobs[0].is_sent):
            self._send(self._jobs[0])
        self._feed(seconds)
        if not self._jobs:
            return None
        job = self._jobs[0]
        while job.result is None:
            self._receive()
        result = job.result
        if job.batch.is_ready and result.is_retry:
            job.result, job.is_sent = None, False
        elif result is not END:
            self._jobs.popleft()
            if not result.halts:
                self._feed(0)
        return result

    def close(self) -> None:
        self._iterator = self._spare = None  # torch stops its workers with their iterator
        self._jobs.clear()
        self._sent.clear()
        self._source.close()
