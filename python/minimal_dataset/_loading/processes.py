"""The engine for a Python dataset that is not known to be thread-safe: torch's own loader."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from minimal_dataset._loading.engine import END, Made
from minimal_dataset._loading.work import Collation, GuardedCollate
from minimal_dataset._loading.wrappers import Replacing
from minimal_dataset._metrics.record import PassRecord


class _Feed:
    """The sampler that torch's loader sees. Each pass gives it new batches."""

    def __init__(self, is_batched: bool) -> None:
        self.is_batched = is_batched
        self.batches: Iterator[Sequence[Any]] = iter(())
        self.sizes: deque[int] = deque()  # of the batches that torch has taken and not yet given

    def _draw(self, batches: Iterator[Sequence[Any]], sizes: deque[int]) -> Iterator[Any]:
        for indices in batches:
            sizes.append(len(indices))
            yield indices if self.is_batched else indices[0]

    def __iter__(self) -> Iterator[Any]:
        return self._draw(self.batches, self.sizes)


class TorchLoader:
    """It lasts from pass to pass, as persistent workers must."""

    def __init__(self, dataset: Any, collation: Collation, **options: Any) -> None:
        self.collation = collation
        self.is_guarded = isinstance(dataset, Replacing)
        self.feed = _Feed(collation.is_batched or self.is_guarded)
        sampling: dict[str, Any] = {"sampler": self.feed, "batch_size": None}
        self.loader = torch.utils.data.DataLoader(
            dataset,
            collate_fn=GuardedCollate(collation) if self.is_guarded else collation.collate_fn,
            pin_memory=collation.pins,
            **({"batch_sampler": self.feed} if self.feed.is_batched else sampling),
            **options,
        )


class TorchEngine:
    """Its waits are torch's, so `take` ignores its time limit."""

    def __init__(
        self, inner: TorchLoader, batches: Iterator[Sequence[Any]], record: PassRecord
    ) -> None:
        self._inner = inner
        self._record = record
        self._sizes: deque[int] = deque()
        inner.feed.batches, inner.feed.sizes = batches, self._sizes
        self._iterator: Iterator[Any] = iter(inner.loader)
        record.watch_processes(self._iterator)

    def _has_given(self) -> int:
        """How many batches torch's iterator is done with, failed ones included."""
        return int(getattr(self._iterator, "_rcvd_idx", -1))

    def take(self, seconds: float) -> Made:
        start, given = time.perf_counter_ns(), self._has_given()
        try:
            value = next(self._iterator)
        except StopIteration:
            return END
        except Exception as error:
            # A timeout or a dead worker uses up no batch; a dataset's own error does.
            is_used = bool(self._sizes) and (given < 0 or self._has_given() > given)
            return Made(self._sizes.popleft() if is_used else 0, error=error)
        size = self._sizes.popleft()
        if self._inner.loader.num_workers == 0:
            self._record.add_python(0, size, time.perf_counter_ns() - start)
        value, faults = value if self._inner.is_guarded else (value, [])
        if self._inner.collation.channels_last:
            value = self._inner.collation.lay_out(value)
        return Made(size, value, None, [tuple(fault) for fault in faults])

    def close(self) -> None:
        self._iterator = iter(())  # torch stops its workers when their iterator is dropped
