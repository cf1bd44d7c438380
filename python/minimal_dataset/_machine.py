"""This process among others: its rank, and its share of the CPUs."""

from __future__ import annotations

import contextlib
import math
import os
from pathlib import Path

import torch

from minimal_dataset import _checks

# The variables for the rank, the world size and the ranks on this node, by launcher: torchrun,
# Open MPI, and Slurm's srun.
_LAUNCHERS = (
    ("RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE"),
)
_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")


def _number(variable: str) -> int:
    text = os.environ[variable]
    if not text.strip().isdecimal():
        raise ValueError(f"the variable {variable} should be a number, and is {text!r}")
    return int(text)


def group_size() -> int:
    """Of torch.distributed's default group; 1 where there is none."""
    return torch.distributed.get_world_size() if _has_group() else 1


def _has_group() -> bool:
    return torch.distributed.is_available() and torch.distributed.is_initialized()


def launched_as() -> tuple[int, int]:
    """The rank and the world size."""
    if _has_group():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    for rank, world_size, _ in _LAUNCHERS:
        if rank in os.environ and world_size in os.environ:
            return _number(rank), _number(world_size)
    return 0, 1


class Ranks:
    """What was asked for. It is resolved at each use, since a group may be made after a loader."""

    def __init__(self, distributed: bool | None, rank: int | None, world_size: int | None) -> None:
        self._rank = None if rank is None else _checks.integer("rank", rank)
        self._size = None if world_size is None else _checks.integer("world_size", world_size, 1)
        self.shards = bool(distributed) or rank is not None or world_size is not None
        self.are_open = distributed is None and not self.shards  # so a framework may shard
        if distributed is not None and not distributed and self.shards:
            raise ValueError("rank and world_size shard the data, which distributed=False forbids")
        if rank is not None and world_size is not None:
            self.resolve()

    @property
    def rank(self) -> int:
        return self.resolve()[0]

    @property
    def world_size(self) -> int:
        return self.resolve()[1]

    def resolve(self) -> tuple[int, int]:
        """The rank and the world size to shard by."""
        if not self.shards:
            return 0, 1
        rank, world_size = self._rank, self._size
        if rank is None or world_size is None:
            launched = launched_as()
            if rank is None and world_size not in (None, 1, launched[1]):
                raise ValueError(f"world_size={world_size} is not the launcher's; give rank too")
            world_size = launched[1] if world_size is None else world_size
            rank = launched[0] % world_size if rank is None else rank
        if rank >= world_size:
            raise ValueError(f"rank {rank} is out of range for a world size of {world_size}")
        return rank, world_size


def _quota_in(folder: Path) -> float:
    for names in (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us")):  # v2, then v1
        try:
            quota, period = map(int, " ".join((folder / n).read_text() for n in names).split())
        except (OSError, ValueError):
            continue
        if quota > 0 and period > 0:
            return quota / period
    return math.inf


def _cgroups(controller: str) -> list[Path]:
    """This process's folders for that controller and those above them, innermost first."""
    try:
        entries = [line.split(":", 2) for line in _OWN_CGROUPS.read_text().splitlines()]
    except OSError:
        entries = []
    folders: list[Path] = []
    for _, controllers, path in entries:
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            folders += (_CGROUPS / controllers / part for part in (group, *group.parents))
    return [*folders, _CGROUPS, _CGROUPS / controller]


def _cpus_in(folder: Path) -> int:
    for name in ("cpuset.cpus.effective", "cpuset.effective_cpus"):  # v2, then v1
        with contextlib.suppress(OSError, ValueError):
            runs = [run.split("-") for run in (folder / name).read_text().split(",")]  # 0-3,8
            return sum(int(run[-1]) - int(run[0]) + 1 for run in runs)
    return 0


def _ranks_on_node() -> tuple[int, bool]:
    """And whether their launcher may put each in a cpuset of its own."""
    world_size = launched_as()[1]
    for number, (_, world, variable) in enumerate(_LAUNCHERS):
        count = os.environ.get(variable, "").split("(")[0].split(",")[0]  # Slurm writes 4(x2),3
        # One task of a launcher may have started several ranks itself.
        started_all = world not in os.environ or _number(world) >= world_size
        if count.isdecimal() and int(count) > 0 and started_all:
            return int(count), number > 0
    # Lightning and torch.multiprocessing.spawn do not say; they start a rank for each GPU.
    return min(world_size, torch.cuda.device_count() or world_size) if world_size > 1 else 1, False


def cpu_share() -> int:
    """A launcher may have narrowed this rank's affinity already, so that is not divided again."""
    allowed = len(os.sched_getaffinity(0))
    ranks, confines = _ranks_on_node()
    cpusets = () if confines else map(_cpus_in, _cgroups("cpuset"))
    shared = next((cpus for cpus in cpusets if cpus >= allowed), os.cpu_count() or allowed)
    quota = min(map(_quota_in, _cgroups("cpu")))
    return max(math.ceil(min(allowed, shared // ranks, quota / ranks)), 1)
