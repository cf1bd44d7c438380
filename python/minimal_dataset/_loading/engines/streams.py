"""The engine for an iterable dataset. Each worker makes batches of its own copy, as under torch."""

from __future__ import annotations

import dataclasses
import pickle
from collections.abc import Iterator
from typing import Any

import torch

from minimal_dataset import _generators
from minimal_dataset._loading.engines.base import END, BatchResult, Outcome, stop_error
from minimal_dataset._loading.engines.pool import Pool
from minimal_dataset._loading.engines.work import Work
from minimal_dataset._loading.engines.worker import Answer, Worker
from minimal_dataset._loading.stream_cursor import (
    Progress,
    Start,
    StreamCursor,
    snapshot,
    why_not_resumable,
)
from minimal_dataset._metrics.record import PassRecord


@dataclasses.dataclass(frozen=True)
class StreamWork(Work):
    batch_size: int
    drop_last: bool

    def batch_of(self, samples: list[Any]) -> Any:
        try:
            return self._collate(samples)
        except StopIteration as stop:
            raise stop_error(stop) from stop


class _Stream(Iterator[Any]):
    """One worker's pass. Unlike a generator, it can go on after an error.

    Where the dataset outlives the pass, its state is also told before and after the batches.
    """

    def __init__(self, worker: Worker, work: StreamWork, start: Start, number: int) -> None:
        self._worker, self._work, self._key = worker, work, (*start.key, number)
        options, progress = work.options, start.progresses[number]
        self._batches, self._has_ended = progress.batches, progress.has_ended
        self._is_loaded = isinstance(progress.state, bytes) and start.loads
        if isinstance(progress.state, bytes) and start.loads:
            work.dataset.load_state_dict(pickle.loads(progress.state))
        outlives = options.persistent_workers or not options.num_workers
        self._tells_ends = outlives and start.loads and not why_not_resumable(work.dataset)
        # On the calling thread, the cursor can ask the dataset when it has to.
        self._saves = bool(options.num_workers or options.device)
        self._preface: list[Any] = [None] * (number < start.turn)  # waits for its turn
        now = worker.begin_batch()
        if self._tells_ends and not self._is_loaded:
            self._preface.append(self._answer(now, None, 0, saves=True))
        self._is_loaded |= start.follows_resume
        with self._seeded(-1):
            self._samples = iter(work.dataset)

    def _seeded(self, number: int) -> Any:
        key = hash((*self._key, number)) % (1 << 64) if self._work.is_seeded else None
        return _generators.seeded(key, restores=not self._work.options.num_workers)

    def _answer(self, start: int, value: Any, size: int, saves: bool) -> Any:
        state = snapshot(self._work.dataset) if saves else None
        self._saves &= not isinstance(state, str)
        progress = Progress(self._batches, self._has_ended, state)
        return self._worker.answer(start, value, size, progress)

    def _read(self) -> list[Any]:
        samples: list[Any] = []
        while not self._has_ended and len(samples) < self._work.batch_size:
            try:
                samples.append(next(self._samples))
            except StopIteration:
                self._has_ended = True
            else:
                self._worker.keep(samples)
        return samples

    def _read_after_load(self) -> list[Any]:
        is_new = not (self._batches or self._has_ended)
        samples, self._is_loaded = self._read(), False
        if hasattr(dataset := self._work.dataset, "_starting_state_dict"):
            dataset._starting_state_dict = None  # or `datasets` would begin every epoch there
        if samples or not is_new:
            return samples
        self._samples, self._has_ended = iter(dataset), False  # it was the last epoch's end
        return self._read()

    def __next__(self) -> Any:
        if self._preface:
            return self._preface.pop()
        work, start = self._work, self._worker.begin_batch(self._work.batch_size)
        with self._seeded(self._batches):
            samples = self._read_after_load() if self._is_loaded else self._read()
            is_batch = bool(samples) and not (self._has_ended and work.drop_last)
            with self._worker.collating(samples):
                value = work.batch_of(samples) if is_batch else None
        if is_batch:
            self._batches += 1
            return self._answer(start, value, len(samples), self._saves)
        if not self._tells_ends:
            raise StopIteration
        self._tells_ends = False
        return self._answer(start, None, 0, saves=True)


class _StreamWorker(Worker, torch.utils.data.IterableDataset[Any]):
    def __init__(self, pool: Pool, work: StreamWork) -> None:
        super().__init__(work, id(pool.receiver))
        self._work, self._mailbox = work, pool.mailboxes[0]

    def __iter__(self) -> _Stream:
        """The pass is described in the mailbox, since a persistent worker gets no other word."""
        info = torch.utils.data.get_worker_info() if self._work.options.num_workers else None
        return _Stream(self, self._work, self._mailbox.get_whole(), info.id if info else 0)


class _PipeWorker(_StreamWorker, torch.utils.data.IterDataPipe[Any]):
    """For torch to seed and shard the DataPipes that it finds inside."""

    def __init__(self, pool: Pool, work: StreamWork) -> None:
        super().__init__(pool, work)
        self.source = work.dataset


def stream_pool(work: StreamWork) -> Pool:
    pool, is_pipe = Pool(work, 1), isinstance(work.dataset, torch.utils.data.IterDataPipe)
    pool.make_loader((_PipeWorker if is_pipe else _StreamWorker)(pool, work))
    return pool


class StreamEngine:
    """The wait for a batch is torch's, and ignores the time limit of `take`."""

    def __init__(
        self, cursor: StreamCursor, pool: Pool, seeds: torch.Generator | None, record: PassRecord
    ) -> None:
        self._cursor = cursor
        self._pool = pool
        self._record = record
        pool.mailboxes[0].put_whole(cursor.start)
        vars(pool.loader)["_IterableDataset_len_called"] = cursor.claimed_length  # for its warning
        self._iterator, self._pass = pool.begin(seeds, record)

    def take(self, seconds: float) -> BatchResult | None:
        self._pool.check(self._pass)
        try:
            answer: Answer | None = next(self._iterator)
        except StopIteration:
            return END
        except Exception as error:
            return BatchResult(Outcome.SKIP, error=error)
        if answer is None:
            return None
        if self._pool.loader.num_workers:
            answer.add_to(self._record)
        elif answer.size:
            self._record.add_python(0, answer.size, answer.duration)
        self._cursor.expect(answer.worker, answer.extra, is_batch=answer.size > 0)
        return BatchResult(Outcome.READY, answer.size, answer.value) if answer.size else None

    def close(self) -> None:
        self._pool.end(self._iterator)
        self._iterator = None
