"""A rank's share of a user's sampler."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.utils import data

from minimal_dataset._data.part import Filler
from minimal_dataset._loading.sampler import LockFreeSampler

RANDOM_SAMPLERS = (data.RandomSampler, data.SubsetRandomSampler, data.WeightedRandomSampler)


def _is_plain(sampler: object) -> bool:
    """Whether it is one of torch's that know nothing of ranks."""
    return type(sampler) in (*RANDOM_SAMPLERS, data.SequentialSampler)


class Settled(data.DistributedSampler[Any]):
    """Stands for a sampler whose loader was told its ranks. Lightning shards any other class."""

    _sampler: Any

    def __init__(self, sampler: Any) -> None:
        vars(self)["_sampler"] = sampler

    def __getattr__(self, name: str) -> Any:
        if name == "_sampler" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._sampler, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._sampler, name, value)

    def __iter__(self) -> Iterator[Any]:
        sampler: Iterable[Any] = self._sampler
        return iter(sampler)

    def __len__(self) -> int:
        return len(self._sampler)

    def set_epoch(self, epoch: int) -> None:
        if hasattr(self._sampler, "set_epoch"):
            self._sampler.set_epoch(epoch)


class Share(Settled):
    """Every rank makes the same draw from a plain sampler, and they take turns at it.

    The loader's own sampler, `order`, has the seed, the ranks and the epochs.
    """

    _order: LockFreeSampler

    def __init__(self, sampler: Any, order: LockFreeSampler) -> None:
        vars(self).update(_sampler=sampler, _order=order)

    def __len__(self) -> int:
        return self._order._share(len(self._sampler), self._order.rank)

    def set_epoch(self, epoch: int) -> None:
        self._order.set_epoch(epoch)

    def _generator(self, epoch: int) -> torch.Generator:
        return torch.Generator().manual_seed(hash((self._order._shared_seed, epoch)))

    def __iter__(self) -> Iterator[int]:
        order, sampler = self._order, copy.copy(self._sampler)
        position, is_random = order._epochs.upcoming(), type(sampler) in RANDOM_SAMPLERS
        # The epoch of a state of version 1 was begun whole, and so it ends.
        if order.world_size == 1 or (position.reshuffles is None and position.is_midway):
            return super().__iter__()
        # A draw with replacement has no samples to keep for each rank, and must not freeze them.
        is_new = getattr(sampler, "replacement", False)
        reshuffles = 0 if is_new else position.reshuffles or 0
        if is_random:
            sampler.generator = self._generator(position.epoch - reshuffles)
        indices = list(itertools.islice(sampler, order.rank, None, order.world_size))
        if is_random and reshuffles:
            places = torch.randperm(len(indices), generator=self._generator(position.epoch))
            indices = [indices[place] for place in places.tolist()]
        if len(indices) < len(self):
            indices.append(Filler(indices[-1] if indices else next(iter(sampler))))
        return iter(indices[: len(self)])


def for_ranks(sampler: Any, batch_sampler: Any, order: LockFreeSampler) -> tuple[Any, Any]:
    """The same two arguments, for a loader that was told its ranks."""
    if order._ranks.shards and _is_plain(sampler):
        return Share(sampler, order), batch_sampler
    is_usual = type(batch_sampler) is data.BatchSampler
    if order._ranks.shards and is_usual and _is_plain(batch_sampler.sampler):
        batch_sampler = copy.copy(batch_sampler)
        batch_sampler.sampler = Share(batch_sampler.sampler, order)
    is_marked = sampler is None or isinstance(sampler, data.DistributedSampler)
    return sampler if is_marked else Settled(sampler), batch_sampler
