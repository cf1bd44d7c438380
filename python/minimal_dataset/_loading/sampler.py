"""The samplers that a loader shows: its own order, and a rank's share of one of torch's."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterator, Sized
from typing import Any

import torch
from torch.utils import data

from minimal_dataset._data.part import PaddingIndex
from minimal_dataset._loading.schedule import Schedule, read_order
from minimal_dataset._machine import Ranks

RANDOM_SAMPLERS = (data.RandomSampler, data.SubsetRandomSampler, data.WeightedRandomSampler)
_PLAIN_SAMPLERS = (*RANDOM_SAMPLERS, data.SequentialSampler)  # which know nothing of ranks
_IN_SCHEDULE = ("data_source", "shuffle", "pad", "drop_last")
_INDICES_AT_A_TIME = 4096
GROUPS_NEED_OUR_ORDER = (
    "group_by= and ResizeToBucket need the loader's own order, and it has been given a sampler; "
    "leave that out. For several ranks, under Lightning or Accelerate too, pass distributed=True"
)


class LockFreeSampler(data.Sampler[int]):
    """An order that is a pure function of seed, epoch and position.

    The arguments are `DataLoader`'s. Iterating over a loader's sampler shows the indices of its
    next pass, and changes nothing. A sampler on its own, as under torch's loader, shuffles exactly
    and moves to the next epoch each time.
    """

    def __init__(
        self,
        data_source: Sized,
        shuffle: bool = True,
        *,
        seed: int | None = None,
        generator: torch.Generator | None = None,
        distributed: bool | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        pad: bool = True,
        drop_last: bool = False,
    ) -> None:
        ranks = Ranks(distributed, rank, world_size)
        self.data_source = data_source
        self.shuffle, self.pad, self.drop_last = bool(shuffle), bool(pad), bool(drop_last)
        # Under a name that no subclass is likely to use.
        self._md_schedule = Schedule(data_source, shuffle, pad, drop_last, ranks, seed, generator)
        if type(self) is LockFreeSampler:  # frameworks tell by torch's classes what is left to do
            unsharded = _Random if shuffle else _Sequential
            self.__class__ = unsharded if ranks.are_open else _Distributed

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in _IN_SCHEDULE and "_md_schedule" in vars(self):
            setattr(self._md_schedule, name, value)

    def __copy__(self) -> LockFreeSampler:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _md_schedule=copy.copy(self._md_schedule))
        return other

    @property
    def seed(self) -> int:
        return self._md_schedule.seed

    @seed.setter
    def seed(self, seed: int) -> None:
        self._md_schedule.seed = seed

    @property
    def rank(self) -> int:
        return self._md_schedule.ranks.rank

    @property
    def world_size(self) -> int:
        return self._md_schedule.ranks.world_size

    @property
    def epoch(self) -> int:
        """Of the pass in progress or the last one, unless the next has been named."""
        return self._md_schedule.latest().epoch

    def set_epoch(self, epoch: int) -> None:
        """Names the next pass's epoch. A loaded position is kept if this is its epoch."""
        self._md_schedule.set_epoch(epoch)

    def _with_own_ranks(self) -> Schedule:
        """A copy of the schedule, since a subclass may override `rank`, `world_size` and `seed`."""
        schedule = copy.copy(self._md_schedule)
        schedule.ranks = Ranks(True, self.rank, self.world_size)
        return schedule

    def __len__(self) -> int:
        schedule = self._with_own_ranks()
        if schedule.has_groups:
            return schedule.order(schedule.fit(schedule.upcoming())).length()
        return schedule.share(len(self.data_source), self.rank)

    def __iter__(self) -> Iterator[int]:
        schedule = self._with_own_ranks()
        schedule.generator, schedule.seed = None, self.seed
        position = schedule.fit(schedule.upcoming())
        if schedule.resolver is None:
            self._md_schedule.claim(position)
        order, first, *_ = schedule.rest(position)
        end = 0 if position.finished else order.length()
        for start in range(first, end, _INDICES_AT_A_TIME):
            yield from read_order(order, start, start + _INDICES_AT_A_TIME)[0]


class _Sequential(LockFreeSampler, data.SequentialSampler):
    pass


class _Random(LockFreeSampler, data.RandomSampler):
    replacement = False
    _num_samples = None

    @property
    def generator(self) -> torch.Generator:
        """Accelerate gives every rank the state of the first's."""
        if self._md_schedule.generator is None:
            self._md_schedule.generator = torch.Generator().manual_seed(self.seed)
        return self._md_schedule.generator

    @generator.setter
    def generator(self, generator: torch.Generator) -> None:
        self._md_schedule.generator = generator


class _Distributed(LockFreeSampler, data.DistributedSampler[int]):  # type: ignore[override]
    @property
    def num_replicas(self) -> int:  # type: ignore[override]
        return self.world_size


class GroupBatchSampler(data.BatchSampler):
    """Shows the batches of a loader that has groups."""

    def _schedule(self) -> Schedule:
        sampler: Any = self.sampler
        if not (is_ours(sampler) and schedule_of(sampler).resolver):
            raise ValueError(GROUPS_NEED_OUR_ORDER)
        return schedule_of(sampler)

    def __len__(self) -> int:
        schedule = self._schedule()
        return schedule.count_steps() if schedule.has_groups else super().__len__()

    def __iter__(self) -> Iterator[list[int]]:
        schedule = self._schedule()
        position = schedule.fit(schedule.upcoming())
        order, start, ends, _ = schedule.rest(position)
        if ends is None or position.finished:
            return super().__iter__()
        return (read_order(order, *span)[0] for span in itertools.pairwise([start, *ends]))


def schedule_of(sampler: LockFreeSampler) -> Schedule:
    return sampler._md_schedule


def is_ours(sampler: Any) -> bool:
    """False for a subclass of the user's."""
    return type(sampler) in (_Sequential, _Random, _Distributed)


class DistributedProxy(data.DistributedSampler[Any]):
    """Stands for a sampler whose loader was told its ranks. Lightning shards any other class."""

    __wrapped__: Any

    def __init__(self, sampler: Any) -> None:
        vars(self)["__wrapped__"] = sampler

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.__wrapped__, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.__wrapped__, name, value)

    def __iter__(self) -> Any:
        return iter(self.__wrapped__)

    def __len__(self) -> int:
        return len(self.__wrapped__)

    def set_epoch(self, epoch: int) -> None:
        if hasattr(self.__wrapped__, "set_epoch"):
            self.__wrapped__.set_epoch(epoch)


class ShardedSampler(DistributedProxy):
    """Every rank makes the same draw from a plain sampler, and they take turns at it."""

    _schedule: Schedule

    def __init__(self, sampler: Any, schedule: Schedule) -> None:
        vars(self).update(__wrapped__=sampler, _schedule=schedule)

    def __len__(self) -> int:
        return self._schedule.share(len(self.__wrapped__), self._schedule.ranks.rank)

    def set_epoch(self, epoch: int) -> None:
        self._schedule.set_epoch(epoch)

    def _generator(self, epoch: int) -> torch.Generator:
        return torch.Generator().manual_seed(hash((self._schedule.given_seed, epoch)))

    def __iter__(self) -> Any:
        sampler, ranks = copy.copy(self.__wrapped__), self._schedule.ranks
        position, is_random = self._schedule.upcoming(), type(sampler) in RANDOM_SAMPLERS
        # The epoch of a state of version 1 was begun whole, and so it ends.
        if ranks.world_size == 1 or (position.reshuffles is None and position.is_midway):
            return super().__iter__()
        # A draw with replacement has no samples to keep for each rank, and must not freeze them.
        is_new = getattr(sampler, "replacement", False)
        reshuffles = 0 if is_new else position.reshuffles or 0
        if is_random:
            sampler.generator = self._generator(position.epoch - reshuffles)
        indices = list(itertools.islice(sampler, ranks.rank, None, ranks.world_size))
        if is_random and reshuffles:
            shuffled = torch.randperm(len(indices), generator=self._generator(position.epoch))
            indices = [indices[i] for i in shuffled.tolist()]
        if len(indices) < len(self):
            indices.append(PaddingIndex(indices[-1] if indices else next(iter(sampler))))
        return iter(indices[: len(self)])


def wrap_for_ranks(sampler: Any, batch_sampler: Any, schedule: Schedule) -> tuple[Any, Any]:
    """The same two arguments, for a loader that was told its ranks."""
    if schedule.ranks.shards and type(sampler) in _PLAIN_SAMPLERS:
        return ShardedSampler(sampler, schedule), batch_sampler
    is_usual = type(batch_sampler) is data.BatchSampler
    if schedule.ranks.shards and is_usual and type(batch_sampler.sampler) in _PLAIN_SAMPLERS:
        batch_sampler = copy.copy(batch_sampler)
        batch_sampler.sampler = ShardedSampler(batch_sampler.sampler, schedule)
    is_marked = sampler is None or isinstance(sampler, data.DistributedSampler)
    return sampler if is_marked else DistributedProxy(sampler), batch_sampler


def unwrap(sampler: Any, batch_sampler: Any) -> tuple[Any, int | None, bool]:
    """What to iterate over, the batch size unless that gives batches, and `drop_last`."""
    size, drop_last = 1, False
    if type(batch_sampler) in (data.BatchSampler, GroupBatchSampler):
        sampler, size = batch_sampler.sampler, batch_sampler.batch_size
        drop_last = batch_sampler.drop_last
    elif batch_sampler is not None:
        return batch_sampler, None, False
    return sampler.__wrapped__ if type(sampler) is DistributedProxy else sampler, size, drop_last
