"""One pass over a loader: waiting for batches, and keeping count of them."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from typing import Any

from minimal_dataset._errors import SampleError
from minimal_dataset._loading.cursor import OwnCursor
from minimal_dataset._loading.engines.base import END, WAIT_SECONDS, BatchResult, Engine
from minimal_dataset._loading.plan import Plan
from minimal_dataset._loading.runner import Runner
from minimal_dataset._metrics.recorder import RecordedIterator, Recorder


class BatchIterator(RecordedIterator[Any]):
    """It counts from its first `next`, so that `iter` alone does not move the epoch on. A Python
    dataset's workers start and its seed is drawn at once, as under torch.

    After an error it can go on: past a batch that is at fault, or with the same batch again where
    storage failed.
    """

    _engine: Engine | None = None
    _is_begun = False
    _is_over = False
    _is_closed = False
    _is_claimed = False
    _skipped = (0, 0)  # the size and number of a failed batch, which counts once the caller goes on
    _replaced = 0

    def __init__(
        self, plan: Plan, runner: Runner, recorder: Recorder, length: Callable[[], int]
    ) -> None:
        super().__init__(recorder, length)
        self._plan = plan
        self._runner = runner
        self._lock = threading.RLock()  # threads may share an iterator
        self._workers: list[Any] = []  # as on torch's iterators, once the pass has begun
        self._early: dict[int, int] = {}  # by number, the sizes of batches that overtook others
        # A sampler's own state would be saved ahead of the loader's.
        keeps_state = plan.user and plan.user.having("load_state_dict") is not None
        if plan.native is None and not (plan.uses_threads or keeps_state):
            self._start()
            if plan.uses_processes:
                self._cursor.read_ahead()

    def close(self) -> None:
        engine, self._engine, self._is_closed = self._engine, None, True
        if engine is not None and self._process == os.getpid():
            engine.close()
            self._recorder.finish(self._record)

    _shutdown_workers = close  # which programs call on torch's

    def _start(self) -> Engine:
        self._process, self._expected = os.getpid(), self._outset()
        self._cursor, self._engine, self._record = self._runner.start(self._plan, self._recorder)
        self._workers[:] = self._record.process_handles
        self._first = self._cursor.position.batches
        return self._engine

    def _outset(self) -> object:
        """What `set_epoch`, a loaded state or another pass would change."""
        return self._plan.schedule.changes, self._plan.user and self._plan.user.epoch

    def _begin(self, now: int) -> Engine:
        if self._engine and self._expected != self._outset():
            self._engine.close()
            self._engine = None
        engine = self._engine or self._start()
        self._is_begun = True
        self._recorder.begin(self._record, now)
        return engine

    def _wait(self, engine: Engine) -> BatchResult:
        timeout, start = self._plan.options.timeout, time.perf_counter_ns()
        while (batch := engine.take(min(timeout or WAIT_SECONDS, WAIT_SECONDS))) is None:
            if timeout and time.perf_counter_ns() - start > timeout * 1e9:
                raise RuntimeError(f"DataLoader timed out after {timeout} seconds")
            if self._is_closed:
                return END
        return batch

    def _claim(self) -> None:
        if not self._is_claimed:
            self._is_claimed = True
            self._plan.schedule.claim(self._cursor.position)
            if not isinstance(self._cursor, OwnCursor):
                self._runner.user_cursor = self._cursor

    def _number(self, batch: BatchResult) -> int:
        """In its epoch."""
        return self._cursor.position.batches if batch.number is None else self._first + batch.number

    def _advance(self, size: int, number: int) -> None:
        """The cursor goes as far as no batch is missing."""
        self._claim()
        self._skipped, position, early = (0, 0), self._cursor.position, self._early
        early[number] = size
        while position.batches in early:
            self._cursor.advance(early.pop(position.batches))
        if early or position.early:
            numbers = sorted({*early, *position.early})
            position.early = tuple(each for each in numbers if each >= position.batches)

    def _check(self, batch: BatchResult) -> None:
        self._record.add_bad_samples(batch.bad_samples)
        if batch.error is not None:
            raise batch.error
        limit = self._plan.options.max_errors
        for index, key, file, cause in batch.bad_samples:
            self._replaced += 1
            fault = f"{file}: sample {index} ({key}): {cause}"
            if limit is not None and self._replaced > limit:
                message = f"more than max_errors={limit} samples were bad; the last was {fault}"
                raise SampleError(message, index, key, file, cause)
            self._runner.warnings.once(
                "bad sample",
                f"{fault}; it was replaced. loader.metrics lists any others, without a warning",
            )

    def _take(self, engine: Engine) -> BatchResult:
        if self._skipped[0]:
            self._advance(*self._skipped)
        while True:
            self._cursor.read_ahead()
            batch = self._wait(engine)
            if not batch.size or self._number(batch) not in self._cursor.position.early:
                break
            self._advance(batch.size, self._number(batch))  # it was delivered before a resume
        if batch is not END:
            self._skipped = (batch.size, self._number(batch))
            self._check(batch)
            self._advance(*self._skipped)
            self._record.add_sources(batch.indices)
            self._record.add_batch(batch.size, is_last=self._cursor.position.finished)
        elif not self._is_closed:
            self._claim()
            self._cursor.position.finished = self._is_over = True
            self.close()
        return batch

    def __next__(self) -> Any:
        if self._engine is not None and self._process != os.getpid():
            raise RuntimeError("this iterator belongs to the parent process; call iter() again")
        with self._lock:
            if not self._is_closed:
                start = time.perf_counter_ns()
                engine = self._engine if self._engine and self._is_begun else self._begin(start)
                self._record.begin_wait(start)
                try:
                    if (batch := self._take(engine)) is not END:
                        return batch.value
                finally:
                    self._record.end_wait()
            if not self._is_over:
                raise RuntimeError("the loader was closed in the middle of this pass")
            raise StopIteration
