"""The worker processes of torch's loader, seen from outside."""

from __future__ import annotations

import contextlib
import time


def cpu_time(pid: int) -> int:
    """Of any process, in nanoseconds. OSError once it is gone."""
    return time.clock_gettime_ns(~pid << 3 | 2)  # the clock that clock_getcpuclockid(3) gives


def worker_pids(iterator: object) -> list[int]:
    """Empty for an iterator that is not torch's, or has no workers."""
    workers = getattr(iterator, "_workers", None)
    pids = [getattr(worker, "pid", None) for worker in workers] if type(workers) is list else []
    return [pid for pid in pids if type(pid) is int]


class Processes:
    """They may end at any time, so each keeps the CPU time that was last seen."""

    def __init__(self, pids: list[int]) -> None:
        self._pids = pids
        self._seen = [0] * len(pids)
        self._before = list(self._seen)
        self._before = self.cpu_times()  # persistent workers have worked on earlier passes

    def cpu_times(self) -> list[int]:
        for number, pid in enumerate(self._pids):
            with contextlib.suppress(OSError):
                self._seen[number] = max(self._seen[number], cpu_time(pid))
        return [seen - before for seen, before in zip(self._seen, self._before, strict=True)]

    def stop(self) -> None:
        """From now on the times stay as they are."""
        self.cpu_times()
        self._pids = []
