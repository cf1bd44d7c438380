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
from minimal_dataset._loading.streams import Progress, StreamCursor, snapshot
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
    """One worker's pass. Unlike a generator, it can go on after an error."""

    def __init__(
        self, worker: Worker, work: StreamWork, progress: Progress, key: Any, waits: bool
    ) -> None:
        self._worker, self._work, self._key, self._waits = worker, work, key, waits
        self._batches, self._has_ended = progress.batches, progress.has_ended
        # On the calling thread, the cursor can ask the dataset when it has to.
        self._saves = bool(work.options.num_workers or work.options.device)
        if isinstance(progress.state, bytes):
            work.dataset.load_state_dict(pickle.loads(progress.state))
        worker.begin_batch()
        with self._seeded(-1):
            self._samples = iter(work.dataset)

    def _seeded(self, number: int) -> Any:
        key = hash((*self._key, number)) % (1 << 64) if self._work.is_seeded else None
        return _generators.seeded(key, restores=not self._work.options.num_workers)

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

    def __next__(self) -> Any:
        if self._waits:  # for its turn, after a resume
            self._waits = False
            return None
        work, start = self._work, self._worker.begin_batch(self._work.batch_size)
        with self._seeded(self._batches):
            samples = self._read()
            is_batch = bool(samples) and not (self._has_ended and work.drop_last)
            with self._worker.collating(samples):
                value = work.batch_of(samples) if is_batch else None
        if not is_batch:
            raise StopIteration
        self._batches += 1
        state = snapshot(work.dataset) if self._saves else None
        self._saves = isinstance(state, bytes)
        progress = Progress(self._batches, self._has_ended, state)
        return self._worker.answer(start, value, len(samples), progress)


class _StreamWorker(Worker, torch.utils.data.IterableDataset[Any]):
    def __init__(self, pool: Pool, work: StreamWork) -> None:
        super().__init__(work, id(pool.receiver))
        self._work, self._mailbox = work, pool.mailboxes[0]

    def __iter__(self) -> _Stream:
        """The pass is described in the mailbox, since a persistent worker gets no other word."""
        key, turn, progresses = self._mailbox.get_whole()
        info = torch.utils.data.get_worker_info() if self._work.options.num_workers else None
        number = info.id if info else 0
        return _Stream(self, self._work, progresses[number], (*key, number), number < turn)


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
        pool.mailboxes[0].put_whole((cursor.key, cursor.turn, cursor.progresses))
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
            self._record.add_process(*answer[3:], answer.size)
        else:
            self._record.add_python(0, answer.size, answer.duration)
        self._cursor.expect(answer.worker, answer.more)
        return BatchResult(Outcome.READY, answer.size, answer.value)

    def close(self) -> None:
        self._pool.end(self._iterator)
        self._iterator = None
