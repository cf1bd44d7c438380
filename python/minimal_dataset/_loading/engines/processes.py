"""The engine that runs Python code on another engine's batches, in worker processes."""

from __future__ import annotations

import dataclasses
from collections import deque
from typing import Any, NamedTuple

import torch

from minimal_dataset._loading.engines.base import END, BatchResult, Engine, retry, stop_error
from minimal_dataset._loading.engines.mailbox import Mailbox
from minimal_dataset._loading.engines.pool import Pool
from minimal_dataset._loading.engines.work import StepWork, Work
from minimal_dataset._loading.engines.worker import Answer, Worker
from minimal_dataset._metrics.record import PassRecord


class _Task(NamedTuple):
    batch: BatchResult
    number: int  # as torch counts what it sends
    mailbox: int  # which has the batch's value, where the pool has any


class _TaskWorker(Worker):
    """Its indices are tasks."""

    def __init__(self, pool: Pool) -> None:
        super().__init__(pool.work, id(pool.receiver))
        self._mailboxes: list[Mailbox] = pool.mailboxes

    def __getitem__(self, task: _Task) -> Any:
        start, (batch, number, mailbox) = self.begin_batch(task.batch.size), task
        if self._mailboxes:
            batch = batch._replace(value=self._mailboxes[mailbox].get(batch.value))
        try:
            samples = self.work.make(batch, range(batch.size), self.keep)
            with self.collating(samples):
                value, faults = self.work.collate(batch, samples)
        except StopIteration as stop:
            raise stop_error(stop) from stop
        del samples
        return self.answer(start, value, batch.size, (number, faults))


class _Feed(deque[_Task]):
    """The sampler that torch's loader sees. It may have more after it has run dry."""

    def __iter__(self) -> _Feed:
        return self

    def __next__(self) -> _Task:
        if not self:
            raise StopIteration
        return self.popleft()


def task_pool(work: Work) -> Pool:
    pool = Pool(work, work.options.batches_ahead if isinstance(work, StepWork) else 0)
    pool.make_loader(_TaskWorker(pool), sampler=_Feed())
    return pool


@dataclasses.dataclass(eq=False)
class _ProcessJob:
    batch: BatchResult
    number: int
    result: BatchResult | None = None
    mailbox: int = 0
    is_sent: bool = False


class ProcessEngine:
    """Workers get the batches in turn, as under torch. The wait for one is torch's too, and
    ignores the time limit of `take`."""

    def __init__(
        self, source: Engine, pool: Pool, seeds: torch.Generator | None, record: PassRecord
    ) -> None:
        self._source = source
        self._pool = pool
        self._record = record
        self._jobs: deque[_ProcessJob] = deque()
        self._sent: dict[int, _ProcessJob] = {}  # by torch's number, which a retry changes
        self._spare_mailboxes = [*range(pool.work.options.batches_ahead)]
        self._batches = 0
        self._iterator, self._pass = pool.begin(seeds, record)

    def _send(self, job: _ProcessJob) -> None:
        pool, value = self._pool, self._pool.work.needs(job.batch.value)
        try:
            value = (
                pool.mailboxes[self._spare_mailboxes[-1]].put(value) if pool.mailboxes else value
            )
        except OSError as error:  # memory is full
            job.result = retry(error)
            return
        job.mailbox, number = self._spare_mailboxes.pop(), self._iterator._send_idx
        self._sent[number], job.is_sent = job, True
        feed: Any = pool.loader.sampler
        feed.append(_Task(job.batch._replace(value=value, bad_samples=()), number, job.mailbox))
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
            jobs.append(job := _ProcessJob(batch, self._batches, None if batch.is_ready else batch))
            self._batches += not batch.halts
            if job.result is None:
                self._send(job)

    def _recall(self, number: int) -> _ProcessJob:
        job = self._sent.pop(number)
        self._spare_mailboxes.append(job.mailbox)
        job.is_sent = False
        return job

    def _unawaited(self) -> list[int]:
        return [number for number in self._sent if number not in self._iterator._task_info]

    def _receive(self) -> None:
        if not all(self._iterator._workers_status):  # torch would go on without its batches
            raise RuntimeError("a DataLoader worker exited unexpectedly; begin another pass")
        if lost := self._unawaited():  # as when Ctrl-C comes with an answer
            self._send(self._recall(lost[0]))
            return
        try:
            answer: Answer = next(self._iterator)
        except Exception as error:
            if not (failed := self._unawaited()):  # a timeout, or a dead worker
                raise
            job = self._recall(failed[0])
            job.result = job.batch.failed(error)
            return
        number, faults = answer.extra
        answer.add_to(self._record)
        job = self._recall(number)
        try:
            job.result = self._pool.work.deliver(job.batch, answer.value, faults)
        except Exception as error:
            job.result = job.batch.failed(error)

    def _due(self) -> _ProcessJob | None:
        if self._jobs[0].result or self._pool.work.options.in_order:
            return self._jobs[0] if self._jobs[0].result else None
        return next((job for job in self._jobs if job.result and not job.result.halts), None)

    def take(self, seconds: float) -> BatchResult | None:
        self._pool.check(self._pass)
        self._feed(seconds)
        if not self._jobs:
            return None
        while (job := self._due()) is None or (result := job.result) is None:
            if not self._jobs[0].is_sent:  # it is to be tried again
                self._send(self._jobs[0])
            else:
                self._receive()
        if job.batch.is_ready and result.is_retry:
            job.result = None
        elif result is not END:
            self._jobs.remove(job)
            if not result.halts:
                self._feed(0)
        return result if result.halts else result._replace(number=job.number)

    def close(self) -> None:
        self._pool.end(self._iterator)
        self._iterator = None
        self._jobs.clear()
        self._sent.clear()
        self._source.close()
