"""Racing loaders: each in a process of its own, in turns, with the results as ratios."""

from __future__ import annotations

import contextlib
import dataclasses
import gc
import multiprocessing
import os
import resource
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import psutil

CORES = len(os.sched_getaffinity(0))
_TUNING_SECONDS = 3
_MEMORY_INTERVAL = 0.1


@dataclasses.dataclass(frozen=True)
class Contender:
    """`make(workers)` gives a new loader whose batches begin with the images. It must pickle."""

    name: str
    make: Callable[[int], Iterable[Any]]
    workers: Sequence[int] = (CORES, CORES + 1, 2 * CORES)  # the best of these is used
    environment: Mapping[str, str] = dataclasses.field(default_factory=dict)


class Epoch(NamedTuple):
    samples: int
    seconds: float
    cpu_seconds: float
    first_batch_seconds: float

    @property
    def rate(self) -> float:
        return self.samples / self.seconds


@dataclasses.dataclass
class Result:
    name: str
    workers: int
    peak_bytes: int
    epochs: list[Epoch] = dataclasses.field(default_factory=list)

    def median(self, figure: Callable[[Epoch], float]) -> float:
        return statistics.median(map(figure, self.epochs))


def _cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def first_epoch(loader: Iterable[Any], most_seconds: float | None) -> Epoch:
    cpu, start = _cpu_seconds(), time.perf_counter()
    samples, first, seconds = 0, 0.0, 0.0
    for batch in loader:
        samples += len(batch[-1])
        seconds = time.perf_counter() - start
        first = first or seconds
        if most_seconds and seconds > most_seconds:
            break
    getattr(loader, "close", lambda: None)()
    return Epoch(samples, seconds, _cpu_seconds() - cpu, first)  # workers count once they end


def _serve(contender: Contender, connection: Connection) -> None:
    os.environ.update(contender.environment)
    multiprocessing.set_start_method("fork", force=True)  # for torch's workers, as is its default
    while request := connection.recv():
        workers, most_seconds = request
        epoch = first_epoch(contender.make(workers), most_seconds)
        gc.collect()
        connection.send(epoch)


def _own_bytes(process: psutil.Process) -> int:
    """Its share of the memory that no file backs, so that pages shared by a fork count once."""
    try:
        lines = Path(f"/proc/{process.pid}/smaps_rollup").read_text().splitlines()
    except OSError:
        return 0
    return sum(int(line.split()[1]) << 10 for line in lines if line.startswith(("Pss_A", "Pss_S")))


class _Runner:
    def __init__(self, contender: Contender) -> None:
        self.contender = contender
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(contender, theirs))
        self._process.start()
        theirs.close()

    def run(self, workers: int, most_seconds: float | None = None) -> Epoch:
        self._connection.send((workers, most_seconds))
        return Epoch(*self._connection.recv())

    def _peak_bytes(self, workers: int) -> int:
        """In a run that is not timed, since looking takes CPU time."""
        self._connection.send((workers, _TUNING_SECONDS))
        process, peak = psutil.Process(self._process.pid), 0
        while not self._connection.poll(_MEMORY_INTERVAL):
            peak = max(peak, sum(map(_own_bytes, [process, *process.children(recursive=True)])))
        self._connection.recv()
        return peak

    def warm_up(self) -> Result:
        workers, *others = counts = sorted(set(self.contender.workers))
        self.run(workers, _TUNING_SECONDS)
        if others:
            workers = max(counts, key=lambda count: self.run(count, _TUNING_SECONDS).rate)
        return Result(self.contender.name, workers, self._peak_bytes(workers))

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._connection.send(None)
        self._process.join()


def race(contenders: Sequence[Contender], rounds: int) -> list[Result]:
    """Times a new loader's first epoch, from `iter` to the last batch, for each in turn."""
    with contextlib.ExitStack() as stack:
        runners, results = [], []
        for contender in contenders:
            runners.append(stack.enter_context(contextlib.closing(_Runner(contender))))
            results.append(runners[-1].warm_up())
        for _ in range(rounds):
            for runner, result in zip(runners, results, strict=True):
                result.epochs.append(runner.run(result.workers))
    counts = {result.name: {epoch.samples for epoch in result.epochs} for result in results}
    if len(set().union(*counts.values())) > 1:
        raise RuntimeError(f"the contenders did not deliver the same number of samples: {counts}")
    return results


def table(results: Sequence[Result]) -> str:
    """Markdown. A ratio is the first result's speed over the row's, taken round by round."""
    lines = [
        "| Loader | Workers | Samples/s | Ours is faster by | CPU µs a sample | Peak MB "
        "| First batch, ms |",
        "| --- |" + " ---: |" * 6,
    ]
    for result in results:
        ratios = [a.rate / b.rate for a, b in zip(results[0].epochs, result.epochs, strict=True)]
        ratio = f"{statistics.median(ratios):.2f}× ({min(ratios):.2f}–{max(ratios):.2f})"
        cells = (
            result.name,
            str(result.workers),
            f"{result.median(lambda epoch: epoch.rate):,.0f}",
            "" if result is results[0] else ratio,
            f"{result.median(lambda epoch: epoch.cpu_seconds / epoch.samples) * 1e6:,.0f}",
            f"{result.peak_bytes / 2**20:,.0f}",
            f"{result.median(lambda epoch: epoch.first_batch_seconds) * 1e3:,.0f}",
        )
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
