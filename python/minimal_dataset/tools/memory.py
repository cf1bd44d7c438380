"""The memory that processes use, from /proc. Like `timing`, it needs only the standard library."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

_PAGE = os.sysconf("SC_PAGE_SIZE")
_SHARED = "/dev/shm"  # where torch's workers put their batches
_OURS = "memfd:minimal-dataset"  # and where ours do
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def _lines(path: str) -> list[str]:
    try:
        return Path(path).read_text().splitlines()
    except OSError:  # a process may end at any time
        return []


def proc_bytes(file: str, *names: str) -> int:
    """The sum of some figures in a file such as "self/status"."""
    pairs = (line.split(":") for line in _lines(f"/proc/{file}"))
    return sum(int(pair[1].split()[0]) << 10 for pair in pairs if pair[0] in names)


def _shared_bytes(pids: Iterable[int]) -> int:
    maps = (line.split() for pid in pids for line in _lines(f"/proc/{pid}/maps") if _OURS in line)
    spans = {inode: span.split("-") for span, _, _, _, inode, *_ in maps}
    total = sum(int(end, 16) - int(start, 16) for start, end in spans.values())
    with contextlib.suppress(OSError):
        total += shutil.disk_usage(_SHARED).used
    return total


def rough_bytes(pids: Collection[int]) -> int:
    """Cheap to ask for. It counts a page once for each process, so only its changes tell."""
    sizes = (line.split() for pid in pids for line in _lines(f"/proc/{pid}/statm"))
    return sum(int(size[1]) - int(size[2]) for size in sizes) * _PAGE + _shared_bytes(pids)


def exact_bytes(pids: Collection[int]) -> int:
    """The memory that no file backs, where a page that a fork shares counts once. Slow."""
    return sum(proc_bytes(f"{pid}/smaps_rollup", "Pss_Anon") for pid in pids) + _shared_bytes(pids)


def free_bytes(is_shared: bool) -> float:
    limits = [int(line) for path in _CGROUP_LIMITS for line in _lines(path) if line.isdecimal()]
    limits.append(proc_bytes("meminfo", "MemAvailable"))
    with contextlib.suppress(OSError):
        limits += [shutil.disk_usage(_SHARED).free] * is_shared
    return min(filter(None, limits), default=float("inf"))
