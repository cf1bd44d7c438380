"""What only one thread can do at a time, and the ceiling that this puts on many cores.

It is worked out from this machine's cores, and says nothing of memory bandwidth.
"""

from __future__ import annotations

import ctypes
import os
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any
from unittest import mock

import contenders
import inputs
import psutil
from harness import CORES, first_epoch, in_new_process
from tables import print_header, print_row
from workloads import WORKLOADS

_MANY = 64  # as in lock_timer.c
_READY = 20
# Allowed for each hold, since a mutex and what it guards must come from another core's cache.
_HANDOVER_SECONDS = 0.5e-6


def _loader(name: str, folder: Path, batch_size: int, workers: int, **options: Any) -> Any:
    dataset = contenders.our_dataset(folder, WORKLOADS[name])
    return contenders.our_loader(dataset, workers, batch_size=batch_size, **options)


def _cpu_seconds(*job: Any) -> float:
    """For a sample."""
    epochs = [first_epoch(_loader(*job, CORES)) for _ in range(5)]
    return min(epoch.cpu_seconds / epoch.samples for epoch in epochs)


def _consumer_seconds(*job: Any) -> float:
    """For a batch that is ready, as each is where the consumer is the limit."""
    batches, times = iter(_loader(*job, 1, prefetch_factor=_READY)), []
    next(batches)
    while psutil.Process().cpu_percent(interval=0.2) > 10:
        pass
    for _ in range(_READY):
        start = time.thread_time()
        next(batches)
        times.append(time.thread_time() - start)
    return statistics.median(times)


def _mutex_use(*job: Any) -> tuple[float, float]:
    """The seconds and the holds of the busiest one, for a sample."""
    loader = _loader(*job, _MANY)
    take_busiest, figures = ctypes.CDLL(None).take_busiest, (ctypes.c_int64 * 2)()
    for _ in range(2):  # the first warms up
        samples = sum(len(labels) for _, labels in loader)
        take_busiest(figures)
    return figures[0] / 1e9 / samples, figures[1] / samples


def main() -> None:
    parser = inputs.argument_parser(__doc__)
    parser.add_argument("--batch-sizes", nargs="+", type=int, default=[128])
    arguments = parser.parse_args()
    source, timer = Path(__file__).with_name("lock_timer.c"), arguments.scratch / "lock_timer.so"
    timer.parent.mkdir(parents=True, exist_ok=True)
    flags = ["-O2", "-shared", "-fPIC", "-D_GNU_SOURCE"]
    subprocess.run(["cc", *flags, source, "-o", timer, "-ldl"], check=True)

    print_header(
        "Workload | Batch | CPU µs a sample | Holds a sample | Held, µs a sample "
        "| Consumer, µs a batch | Cores that the mutex allows | That the consumer allows"
    )
    for name in ("train", "tiny"):
        folder = getattr(inputs, WORKLOADS[name].inputs)(arguments.images, arguments.scratch)
        for batch_size in arguments.batch_sizes:
            cpu = in_new_process(_cpu_seconds, name, folder, batch_size)
            consumer = in_new_process(_consumer_seconds, name, folder, batch_size)
            with mock.patch.dict(os.environ, LD_PRELOAD=str(timer.resolve())):
                held, holds = in_new_process(_mutex_use, name, folder, batch_size)
            print_row(
                f"`{name}`",
                batch_size,
                f"{cpu * 1e6:,.0f}",
                f"{holds:.2f}",
                f"{held * 1e6:.2f}",
                f"{consumer * 1e6:,.0f}",
                f"{cpu / (held + holds * _HANDOVER_SECONDS):,.0f}",
                f"{cpu * batch_size / consumer:,.0f}",
            )


if __name__ == "__main__":
    main()
