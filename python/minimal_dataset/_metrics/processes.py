"""The worker processes of torch's loader, seen from outside."""

from __future__ import annotations

import time


def cpu_time(pid: int) -> int:
    """Of any process, in nanoseconds. 0 once it is gone."""
    try:
        return time.clock_gettime_ns(~pid << 3 | 2)  # the clock that clock_getcpuclockid(3) gives
    except OSError:
        return 0


def queued_time(pid: int) -> int:
    """The nanoseconds for which it was ready to run, and had no core. 0 once it is gone."""
    try:
        with open(f"/proc/{pid}/schedstat", "rb") as file:
            return int(file.read().split()[1])
    except OSError:
        return 0


def worker_pids(iterator: object) -> list[int]:
    """Empty for an iterator that is not torch's, or has no workers."""
    workers = getattr(iterator, "_workers", None)
    pids = [getattr(worker, "pid", None) for worker in workers] if type(workers) is list else []
    return [pid for pid in pids if type(pid) is int]
