"""The inside of a worker process, which torch starts and stops."""

from __future__ import annotations

import ctypes
import gc
import multiprocessing
import os
import threading
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch.utils.data._utils import collate

from minimal_dataset._deferred import checks
from minimal_dataset._loading.engines.shared_memory import Sender
from minimal_dataset._loading.engines.work import Work

_MMAP_MAX, _TRIM_THRESHOLD = -4, -1  # of mallopt(3)
_KEPT_HEAP = 1 << 30
_WATCH_SECONDS = 1
_SPARE_PATIENCE = 8


class Answer(NamedTuple):
    """A batch, and what it took to make."""

    value: Any
    size: int
    more: Any  # for its engine
    worker: int
    start: int
    duration: int
    tally: dict[tuple[str, str], int]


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
        if collate.default_collate_fn_map.get(torch.Tensor) is collate.collate_tensor_fn:
            collate.default_collate_fn_map[torch.Tensor] = self._stack
        object.__setattr__(torch.utils.data.get_worker_info(), "dataset", self.work.dataset)
        if options.worker_init_fn:
            options.worker_init_fn(number)

    def _stack(self, samples: Sequence[Any], **options: Any) -> Any:
        """torch's would use fresh memory in /dev/shm."""
        first = samples[0]
        is_dense = first.layout is torch.strided and not (first.is_nested or first.is_quantized)
        is_main = threading.current_thread() is threading.main_thread()
        if not (self._sender and is_main and is_dense and first.is_cpu):
            return collate.collate_tensor_fn(samples, **options)
        out = self._sender.empty((len(samples), *first.shape), first.dtype)
        if type(first) is not torch.Tensor:  # whose `new` decides the type of the batch
            out = first.new(out._typed_storage()).resize_(out.shape)  # type: ignore[no-untyped-call]
        return torch.stack(samples, 0, out=out)  # type: ignore[arg-type]

    def begin_batch(self) -> int:
        if self._sender and self.work.options.defer_images:
            checks.enable()
        return time.perf_counter_ns()

    def answer(self, start: int, value: Any, size: int, more: Any) -> Any:
        """An Answer, or in a worker what will arrive as one."""
        duration = time.perf_counter_ns() - start
        if self._sender is None:
            return Answer(value, size, more, 0, start, duration, {})
        number = getattr(torch.utils.data.get_worker_info(), "id", 0)
        answer = Answer(value, size, more, number, start, duration, checks.take_tally())
        return self._sender.pack(answer)
