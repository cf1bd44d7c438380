"""One loader at one setting, timed in a process of its own.

A trial asks for batches for a while, and then takes all that were asked for. So work in flight
is never left uncounted, however many batches a loader makes at once.
"""

from __future__ import annotations

import contextlib
import itertools
import multiprocessing
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import torch
from torch.utils.data import BatchSampler, RandomSampler

from minimal_dataset import DataLoader
from minimal_dataset._metrics.processes import cpu_time, worker_pids
from minimal_dataset.tools import memory
from minimal_dataset.tools.batches import batch_length
from minimal_dataset.tools.timing import Stopwatch

_MEMORY_INTERVAL = 0.1
_LONGEST_NOTE = 300


class Figures(NamedTuple):
    samples_per_second: float
    cpu_us_per_sample: float
    memory_mb: float
    first_batch_ms: float


class TrialError(Exception):
    """Its text is the reason."""


class Setting(NamedTuple):
    batch_size: int
    workers: int


# Gives the batches, which are asked for until the time is over.
Starter = Callable[[Any, Setting, Stopwatch], Iterator[Any]]


def _endless(epoch: Iterable[Any]) -> Iterator[Any]:
    return itertools.chain.from_iterable(itertools.repeat(epoch))


def start_ours(dataset: Any, setting: Setting, watch: Stopwatch) -> Iterator[Any]:
    """Workers share the batch that is due, so little is in flight when it stops."""
    batch_size, workers = setting
    loader: DataLoader[Any] = DataLoader(dataset, batch_size, shuffle=True, num_workers=workers)
    return watch.until_over(_endless(loader))


def start_torch(dataset: Any, setting: Setting, watch: Stopwatch) -> Iterator[Any]:
    """With no pause between epochs, and without the time that its processes take to start."""
    epoch = BatchSampler(RandomSampler(dataset), setting.batch_size, drop_last=False)
    loader = torch.utils.data.DataLoader(
        dataset,
        batch_sampler=itertools.takewhile(lambda _: not watch.is_over, _endless(epoch)),
        num_workers=setting.workers,
        persistent_workers=True,
        multiprocessing_context="fork",
    )
    return iter(loader)


def _run(start: Starter, dataset: Any, setting: Setting, seconds: float, pipe: Connection) -> None:
    # On Ctrl-C the sweep ends this process, which ends torch's workers as it leaves.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    warnings.simplefilter("ignore")  # such as torch's, of more workers than cores
    parent = os.getppid()
    torch.set_num_threads(1)
    torch.seed()  # or each trial would read what the one before has left in the page cache
    try:
        watch = Stopwatch()
        batches = start(dataset, setting, watch)
        pipe.send(pids := [os.getpid(), *worker_pids(batches)])
        starting = watch.seconds
        watch.restart(seconds, lambda: sum(map(cpu_time, pids)) / 1e9)
        timing = watch.time(batches, batch_length)
        first = starting + timing.first_batch_seconds
        pipe.send(Figures(timing.rate, timing.cpu_seconds * 1e6 / timing.samples, 0, first * 1e3))
    except Exception as error:
        last_line = str(error).strip().rpartition("\n")[2]  # torch adds its worker's traceback
        pipe.send(TrialError(f"{type(error).__name__}: {last_line}"[:_LONGEST_NOTE]))
    while not pipe.poll(1) and os.getppid() == parent:  # its memory is measured meanwhile
        continue


def _watch(pipe: Connection, process: Any, pids: list[int]) -> tuple[Figures, int]:
    """The trial's figures, and the peak memory of `pids`, to which it adds the trial's."""
    peak = 0
    while True:
        while not pipe.poll(_MEMORY_INTERVAL) and process.is_alive():
            peak = max(peak, memory.rough_bytes(pids))
        try:
            message = pipe.recv() if pipe.poll() else None
        except (EOFError, ConnectionError):
            message = None
        if message is None:
            raise TrialError("its process was killed, perhaps for want of memory")
        if isinstance(message, TrialError):
            raise message
        if isinstance(message, Figures):
            return message, memory.exact_bytes(pids) + max(peak - memory.rough_bytes(pids), 0)
        pids += message


def measure(start: Starter, dataset: Any, setting: Setting, seconds: float) -> Figures:
    """Its memory is what the trial adds to this process's."""
    context, pids = multiprocessing.get_context("fork"), [os.getpid()]
    pipe, theirs = context.Pipe()
    idle = memory.exact_bytes(pids)
    process = context.Process(target=_run, args=(start, dataset, setting, seconds, theirs))
    process.start()
    theirs.close()
    try:
        figures, peak = _watch(pipe, process, pids)
    except KeyboardInterrupt:
        process.terminate()
        raise
    finally:
        with contextlib.suppress(OSError):
            pipe.send(None)
        pipe.close()
        process.join()
    return figures._replace(memory_mb=max(peak - idle, 0) / 2**20)
