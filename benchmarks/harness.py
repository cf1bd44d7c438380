"""What the benchmarks share: timing loaders in turns, and in processes of their own.

Importing it puts examples/ on the path, for `slow_server`.
"""

from __future__ import annotations

import contextlib
import dataclasses
import gc
import math
import mmap
import multiprocessing
import os
import resource
import statistics
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil
from tables import median_rate, print_header, print_row, ratio

# The tools are not imported through the package, or every peer's memory would include ours.
sys.path.insert(0, str(Path(__file__).parents[1] / "python/minimal_dataset/tools"))
sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
import timing
from memory import proc_bytes

CORES = len(os.sched_getaffinity(0))
_TUNING_SECONDS = 3
_MEMORY_INTERVAL = 0.1


def own_memory(name: str) -> int:
    """Bytes of this process: "VmRSS" now, or "VmHWM" at its peak."""
    return proc_bytes("self/status", name)


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """For a peak of its own, with nothing cached."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


@dataclasses.dataclass(frozen=True)
class Contender:
    """`make(workers)` gives a new loader whose batches begin with the images. It must pickle."""

    name: str
    make: Callable[[int], Iterable[Any]]
    workers: Sequence[int] = (CORES, CORES + 1, 2 * CORES)  # the best of these is used
    environment: Mapping[str, str] = dataclasses.field(default_factory=dict)
    column: str = ""  # the title of its own column of ratios, if it has one


def _cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def batch_size(batch: Sequence[Any]) -> int:
    return len(batch[-1])  # the images may be a list of views


def first_epoch(loader: Iterable[Any], most_seconds: float = math.inf) -> timing.Timing:
    """From `iter` to the last batch. Then the loader is closed."""
    watch = timing.Stopwatch(most_seconds, _cpu_seconds)
    epoch = watch.time(watch.until_over(loader), batch_size)
    getattr(loader, "close", lambda: None)()  # workers' CPU time counts once they end
    return epoch._replace(seconds=epoch.last_batch_seconds, cpu_seconds=watch.cpu_seconds)


def whole_epochs(
    measures: Sequence[Callable[[], timing.Timing]], rounds: int
) -> list[list[timing.Timing]]:
    """In turns. All must deliver the same number of samples."""
    results = timing.take_turns(measures, rounds)
    counts = [{epoch.samples for epoch in epochs} for epochs in results]
    if len(set().union(*counts)) > 1:
        raise RuntimeError(f"the loaders did not deliver the same number of samples: {counts}")
    return results


def _serve(contender: Contender, connection: Connection) -> None:
    os.environ.update(contender.environment)
    multiprocessing.set_start_method("fork", force=True)  # for torch's workers, as is its default
    while request := connection.recv():
        workers, most_seconds = request
        epoch = first_epoch(contender.make(workers), most_seconds)
        gc.collect()
        connection.send(epoch)


def _share_of_memory(process: psutil.Process) -> int:
    """Of what no file backs, so that pages shared by a fork count once."""
    return proc_bytes(f"{process.pid}/smaps_rollup", "Pss_Anon", "Pss_Shmem")


def touch_free_memory(size: int) -> None:
    """A virtual machine may give its idle pages to the host, and is slow to get them back. That
    would fall on whichever loader does not follow one that has just freed as much."""
    with mmap.mmap(-1, size + 1, mmap.MAP_PRIVATE) as memory:
        with contextlib.suppress(OSError):
            memory.madvise(mmap.MADV_HUGEPAGE)
        memory[:: mmap.PAGESIZE] = bytes(size // mmap.PAGESIZE + 1)


class _Runner:
    """A contender in a process of its own."""

    def __init__(self, contender: Contender) -> None:
        self.contender = contender
        self.workers, self.peak_bytes = min(contender.workers), 0
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(contender, theirs))
        self._process.start()
        theirs.close()

    def run(self, workers: int | None = None, most_seconds: float = math.inf) -> timing.Timing:
        touch_free_memory(self.peak_bytes)
        self._connection.send((self.workers if workers is None else workers, most_seconds))
        return self._connection.recv()

    def warm_up(self) -> None:
        """Finds the best number of workers. Memory is taken here, since looking takes CPU time."""
        self.run(most_seconds=_TUNING_SECONDS)
        if len(counts := sorted(set(self.contender.workers))) > 1:
            self.workers = max(counts, key=lambda count: self.run(count, _TUNING_SECONDS).rate)
        self._connection.send((self.workers, _TUNING_SECONDS))
        process = psutil.Process(self._process.pid)
        while not self._connection.poll(_MEMORY_INTERVAL):
            family = [process, *process.children(recursive=True)]
            self.peak_bytes = max(self.peak_bytes, sum(map(_share_of_memory, family)))
        self._connection.recv()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._connection.send(None)
        self._process.join()


def race(contenders: Sequence[Contender], rounds: int) -> list[list[timing.Timing]]:
    """Prints a table of first epochs. A ratio is the first contender's speed over the row's."""
    with contextlib.ExitStack() as stack:
        runners = []
        for contender in contenders:
            runners.append(stack.enter_context(contextlib.closing(_Runner(contender))))
            runners[-1].warm_up()
        results = whole_epochs([runner.run for runner in runners], rounds)
    compared = {"Ours is faster by": results[0]}
    compared |= {each.column: results[i] for i, each in enumerate(contenders) if each.column}
    print_header(
        f"Loader | Workers | Samples/s | {' | '.join(compared)} | CPU µs a sample | Peak MB "
        "| First batch, ms"
    )
    for runner, epochs in zip(runners, results, strict=True):
        print_row(
            runner.contender.name,
            runner.workers,
            f"{median_rate(epochs):,.0f}",
            *("" if epochs is ours else ratio(ours, epochs) for ours in compared.values()),
            f"{statistics.median(e.cpu_seconds / e.samples for e in epochs) * 1e6:,.0f}",
            f"{runner.peak_bytes / 2**20:,.0f}",
            f"{statistics.median(e.first_batch_seconds for e in epochs) * 1e3:,.0f}",
        )
    return results
