"""What the engines have in common, and the simplest of them."""

from __future__ import annotations

import enum
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from minimal_dataset import _core
from minimal_dataset._errors import FormatError, StorageError
from minimal_dataset._loading.cursor import Cursor
from minimal_dataset._loading.plan import Plan
from minimal_dataset._loading.schedule import read_order
from minimal_dataset._loading.user_sampler import NEAR_INDICES

# No wait is longer, so that Ctrl-C, a timeout or a request to stop is noticed.
WAIT_SECONDS = 0.05
# Between looks for a batch of indices that the calling thread has yet to draw.
POLL_SECONDS = 0.001
# No sample is at fault for these, so none is skipped or replaced.
RETRIED = (StorageError, FormatError, MemoryError)
RAISED_STOP = "your code raised StopIteration"


class Outcome(enum.Enum):
    READY = enum.auto()
    SKIP = enum.auto()  # the batch is at fault, and the pass can go on after it
    RETRY = enum.auto()  # something else is, so the same batch is due again
    END = enum.auto()


class BatchResult(NamedTuple):
    """A batch, or the error that comes instead."""

    outcome: Outcome
    size: int = 0  # the positions that it uses up; none for RETRY and END
    value: Any = None
    error: BaseException | None = None
    bad_samples: Sequence[_core.BadSample] = ()
    # Where Python has work to do: its samples, and the keys of their random choices.
    indices: Sequence[Any] = ()
    keys: Sequence[int] = ()
    is_repeat: bool = False  # Python has had it before, and may have changed its tensors in place
    number: int | None = None  # in its pass, from an engine that may change their order

    @property
    def is_ready(self) -> bool:
        return self.outcome is Outcome.READY

    @property
    def is_retry(self) -> bool:
        return self.outcome is Outcome.RETRY

    @property
    def halts(self) -> bool:
        """Nothing follows the end, and it is the consumer who decides on another try."""
        return self.outcome in (Outcome.RETRY, Outcome.END)

    def failed(self, error: BaseException) -> BatchResult:
        """For an error of the Python work on this batch."""
        if isinstance(error, RETRIED):
            return retry(error)
        error = stop_error(error) if isinstance(error, StopIteration) else error
        return BatchResult(Outcome.SKIP, self.size, None, error, self.bad_samples)


END = BatchResult(Outcome.END)


def retry(error: BaseException) -> BatchResult:
    return BatchResult(Outcome.RETRY, error=error)


def stop_error(stop: StopIteration) -> RuntimeError:
    """To raise instead, since the training loop would take that for the end of the epoch."""
    notes = getattr(stop, "__notes__", ())
    error = RuntimeError("; ".join([RAISED_STOP, *notes]))
    error.__cause__ = stop
    return error


class Engine(Protocol):
    """The batches of one pass, in order unless they have numbers, for one thread at a time."""

    def take(self, seconds: float) -> BatchResult | None:
        """None if nothing is ready in time, and END after the last."""

    def close(self) -> None: ...


def _index_batches(plan: Plan, cursor: Cursor) -> Iterator[BatchResult | None]:
    size, has_groups = plan.batch_size or 1, plan.groups is not None
    for segment in cursor.segments():
        if segment is None:
            yield None
            continue
        order, start, ends, given = segment
        spare = given if plan.options.replaces else ()
        limit = order.length() + (1 if plan.drop_last else size)
        for stop in ends or range(start + size, limit, size):
            indices, keys = read_order(order, start, stop)
            near = spare[max(start - NEAR_INDICES, 0) : stop + NEAR_INDICES]
            batch = given[start:stop] or indices
            near = indices if has_groups and plan.options.replaces else near
            yield BatchResult(Outcome.READY, len(batch), near, indices=batch, keys=keys)
            start = stop


class IndexEngine:
    """For a Python dataset. A batch's value is the indices that may replace a bad one; if it is
    empty, any may."""

    def __init__(self, plan: Plan, cursor: Cursor) -> None:
        self._batches = _index_batches(plan, cursor)

    def take(self, seconds: float) -> BatchResult | None:
        if (batch := next(self._batches, END)) is None:
            time.sleep(min(seconds, POLL_SECONDS))
        return batch

    def close(self) -> None:
        self._batches = iter(())
