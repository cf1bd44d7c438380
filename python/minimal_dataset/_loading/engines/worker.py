"""The inside of a worker process, which torch starts and stops."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import multiprocessing
import os
import threading
import time
from typing import Any, NamedTuple

import torch

from minimal_dataset._deferred import checks
from minimal_dataset._loading.engines.shared_memory import Sender
from minimal_dataset._loading.engines.stacking import Stacker, StackingMode, has_large_tensor
from minimal_dataset._loading.engines.work import Work
from minimal_dataset._metrics.record import PassRecord

_MMAP_MAX, _TRIM_THRESHOLD = -4, -1  # of mallopt(3)
_KEPT_HEAP = 1 << 30
_WATCH_SECONDS = 1
_SPARE_PATIENCE = 8


class Answer(NamedTuple):
    """A batch, and what it took to make."""

    value: Any
    size: int
    extra: Any  # a task's number and bad samples, or a stream's Progress
    worker: int
    start: int
    duration: int
    tally: dict[tuple[str, str], int]

    def add_to(self, record: PassRecord) -> None:
        record.add_process(self.worker, self.size, self.start, self.duration, self.tally)


def _keep_freed_memory() -> None:
    """glibc would give back a batch's samples to the system, and fault them in for the next."""
    is_tuned = any(name.startswith(("MALLOC_MMAP", "MALLOC_TRIM")) for name in os.environ)
    if not is_tuned and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_MMAP_MAX, 0)
        mallopt(_TRIM_THRESHOLD, _KEPT_HEAP)


def _end_with_parent(parent: Any, parent_pid: int) -> None:
    """torch looks only between batches, and under forkserver at the wrong process."""
    while parent.is_alive() and os.getppid() == parent_pid:
        parent.join(_WATCH_SECONDS)
    os._exit(1)


class Worker:
    """The dataset that torch's loader sees. The user's code sees its own."""

    _sender: Sender | None = None

    def __init__(self, work: Work, receiver: int) -> None:
        self.work = work
        self._receiver = receiver

    def __repr__(self) -> str:
        return str(self.work.dataset)

    def start(self, number: int) -> None:
        options = self.work.options
        watch = (multiprocessing.parent_process(), os.getppid())
        threading.Thread(target=_end_with_parent, args=watch, daemon=True).start()
        gc.freeze()  # to look at what was inherited would copy its pages
        _keep_freed_memory()
        self._sender = Sender(self._receiver, 2 * options.batches_per_process + _SPARE_PATIENCE)
        object.__setattr__(torch.utils.data.get_worker_info(), "dataset", self.work.dataset)
        if options.worker_init_fn:
            options.worker_init_fn(number)
        self._stacker = Stacker(self._sender)

    def begin_batch(self, size: int = 0) -> int:
        if self._sender:
            self._stacker.begin(size)
            if self.work.options.defer_images:
                checks.enable()
        return time.perf_counter_ns()

    def keep(self, samples: list[Any]) -> None:
        """Is shown a batch's samples each time that there is one more."""
        if self._sender and self.work.collates_by_default:
            self._stacker.take(samples)

    def collating(self, samples: Any) -> contextlib.AbstractContextManager[Any]:
        is_users = self.work.options.collate_fn and type(samples) is list and samples
        if self._sender and is_users and has_large_tensor(samples[0]):
            return StackingMode(self._sender)
        return contextlib.nullcontext()

    def answer(self, start: int, value: Any, size: int, extra: Any) -> Any:
        """An Answer, or in a worker what will arrive as one."""
        duration = time.perf_counter_ns() - start
        if self._sender is None:
            return Answer(value, size, extra, 0, start, duration, {})
        self._stacker.begin(0)
        number = getattr(torch.utils.data.get_worker_info(), "id", 0)
        answer = Answer(value, size, extra, number, start, duration, checks.take_tally())
        return self._sender.pack(answer)
