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
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import torch

from minimal_dataset._loading.loader import DataLoader
from minimal_dataset._metrics.processes import cpu_time, worker_pids
from minimal_dataset.tools.sweep import usage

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


class _Window:
    """The time for which new batches are asked for. It runs once the workers have started."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._end = float("inf")

    def open(self) -> None:
        self._end = time.perf_counter() + self._seconds

    @property
    def is_over(self) -> bool:
        return time.perf_counter() > self._end


# Makes the batches, and gives them with the processes that work on them.
Starter = Callable[[Any, Setting, _Window], tuple[Iterable[Any], list[int]]]


def start_ours(dataset: Any, setting: Setting, window: _Window) -> tuple[Iterable[Any], list[int]]:
    """Workers share the batch that is due, so little is in flight when it stops."""
    loader: DataLoader[Any] = DataLoader(
        dataset, setting.batch_size, shuffle=True, num_workers=setting.workers
    )

    def batches() -> Iterator[Any]:
        for batch in itertools.chain.from_iterable(itertools.repeat(loader)):
            yield batch
            if window.is_over:
                return

    return batches(), []


class _TimedBatches:
    def __init__(self, dataset: Any, batch_size: int, window: _Window) -> None:
        self._epoch = torch.utils.data.BatchSampler(
            torch.utils.data.RandomSampler(dataset), batch_size, drop_last=False
        )
        self._window = window

    def __iter__(self) -> Iterator[list[int]]:
        endless = itertools.chain.from_iterable(itertools.repeat(self._epoch))
        return itertools.takewhile(lambda _: not self._window.is_over, endless)


def start_torch(dataset: Any, setting: Setting, window: _Window) -> tuple[Iterable[Any], list[int]]:
    """With no pause between epochs, and without the time that its processes take to start."""
    loader = torch.utils.data.DataLoader(
        dataset,
        batch_sampler=_TimedBatches(dataset, setting.batch_size, window),
        num_workers=setting.workers,
        persistent_workers=True,
        multiprocessing_context="fork",
    )
    iterator = iter(loader)
    return iterator, worker_pids(iterator)


def _run(start: Starter, dataset: Any, setting: Setting, seconds: float, pipe: Connection) -> None:
    # On Ctrl-C the sweep ends this process, which ends torch's workers as it leaves.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    warnings.simplefilter("ignore")  # such as torch's, of more workers than cores
    parent = os.getppid()
    torch.set_num_threads(1)
    torch.seed()  # or each trial would read what the one before has left in the page cache
    try:
        window, asked = _Window(seconds), time.perf_counter()
        batches, workers = start(dataset, setting, window)
        pids = [os.getpid(), *workers]
        pipe.send(pids)
        cpu, began, samples, first = sum(map(cpu_time, pids)), time.perf_counter(), 0, 0.0
        window.open()
        for batch in batches:
            samples += len(batch[0])
            first = first or time.perf_counter() - asked
        elapsed, cpu = time.perf_counter() - began, sum(map(cpu_time, pids)) - cpu
        pipe.send(Figures(samples / elapsed, cpu / 1e3 / samples, 0, first * 1e3))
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
            peak = max(peak, usage.rough_bytes(pids))
        try:
            message = pipe.recv() if pipe.poll() else None
        except (EOFError, ConnectionError):
            message = None
        if message is None:
            raise TrialError("its process was killed, perhaps for want of memory")
        if isinstance(message, TrialError):
            raise message
        if isinstance(message, Figures):
            return message, usage.exact_bytes(pids) + max(peak - usage.rough_bytes(pids), 0)
        pids += message


def measure(start: Starter, dataset: Any, setting: Setting, seconds: float) -> Figures:
    """Its memory is what the trial adds to this process's."""
    context, pids = multiprocessing.get_context("fork"), [os.getpid()]
    pipe, theirs = context.Pipe()
    idle = usage.exact_bytes(pids)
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
