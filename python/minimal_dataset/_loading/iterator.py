"""One pass over a loader: waiting for batches, and keeping count of them."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from minimal_dataset._errors import SampleError
from minimal_dataset._loading.engine import END, WAIT_SECONDS, Engine, Made
from minimal_dataset._loading.position import Position
from minimal_dataset._loading.runner import Plan
from minimal_dataset._metrics.record import PassRecord

if TYPE_CHECKING:
    from minimal_dataset._loading.loader import DataLoader


class BatchIterator:
    """It begins at its first `next`, so that `iter` alone changes nothing.

    After an error it can go on: past a batch that is at fault, or with the same batch again where
    storage failed.
    """

    _engine: Engine | None = None
    _position: Position
    _record: PassRecord

    def __init__(self, loader: DataLoader[Any], plan: Plan) -> None:
        self._loader = loader
        self._plan = plan
        self._settings = plan.settings
        self._is_over = False
        self._is_closed = False
        self._is_claimed = False
        self._skipped = 0  # the size of a failed batch, which counts once the caller goes on
        self._replaced = 0
        self._turn = threading.RLock()  # threads may share an iterator

    def __iter__(self) -> BatchIterator:
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __del__(self, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_exiting():
            self.close()

    def close(self) -> None:
        engine, self._engine, self._is_closed = self._engine, None, True
        if engine is not None and self._process == os.getpid():
            engine.close()
            self._loader.metrics._finish(self._record)

    def _begin(self, now: int) -> Engine:
        self._process = os.getpid()
        self._position = self._loader._begin_pass(self._plan)
        probe = self._loader._guard.begin(self._plan, self._position)
        self._draw = self._plan.sampling.draw(self._position, self._settings.sampler_ahead, probe)
        self._engine, self._record = self._loader._runner.start(
            self._plan, self._position, self._draw
        )
        self._loader.metrics._begin(self._record, now)
        return self._engine

    def _wait(self, engine: Engine) -> Made:
        timeout, start = self._settings.timeout, time.perf_counter_ns()
        while (made := engine.take(min(timeout or WAIT_SECONDS, WAIT_SECONDS))) is None:
            if timeout and time.perf_counter_ns() - start > timeout * 1e9:
                raise RuntimeError(f"DataLoader timed out after {timeout} seconds")
            if self._is_closed:
                return END
        return made

    def _claim(self) -> None:
        if not self._is_claimed:
            self._is_claimed = True
            self._plan.sampling.sampler._epochs.claim(self._position)
            self._loader._draw = self._draw

    def _advance(self, size: int) -> None:
        self._claim()
        self._draw.advance(size)

    def _check(self, made: Made) -> None:
        self._record.add_bad_samples(made.bad_samples)
        if made.error:
            raise made.error
        limit = self._settings.max_errors
        for index, key, file, cause in made.bad_samples:
            self._replaced += 1
            fault = f"{file}: sample {index} ({key}): {cause}"
            if limit is not None and self._replaced > limit:
                message = f"more than max_errors={limit} samples were bad; the last was {fault}"
                raise SampleError(message, index, key, file, cause)
            self._loader._guard.warnings.once(
                "bad sample",
                f"{fault}; it was replaced. loader.metrics lists any others, without a warning",
            )

    def _next(self, engine: Engine) -> Any:
        if self._skipped:
            self._advance(self._skipped)
        self._skipped = 0
        self._draw.read_ahead()
        made = self._wait(engine)
        if made is END:
            if not self._is_closed:
                self._claim()
                self._position.finished = self._is_over = True
                self.close()
            return END
        self._skipped = made.size
        self._check(made)
        self._skipped = 0
        self._advance(made.size)
        self._record.add_batch(made.size, is_last=self._position.finished)
        return made.value

    def __next__(self) -> Any:
        if self._engine is not None and self._process != os.getpid():
            raise RuntimeError("this iterator belongs to the parent process; call iter() again")
        with self._turn:
            return self._take_turn(time.perf_counter_ns())

    def _take_turn(self, start: int) -> Any:
        if not self._is_closed:
            engine = self._engine or self._begin(start)
            self._record.begin_wait(start)
            try:
                if (value := self._next(engine)) is not END:
                    return value
            finally:
                self._record.end_wait()
        if not self._is_over:
            raise RuntimeError("the loader was closed in the middle of this pass")
        raise StopIteration
