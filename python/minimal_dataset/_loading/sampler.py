"""The loader's own order."""

from __future__ import annotations

import copy
import operator
from array import array
from collections.abc import Iterator, Sized
from typing import Any, Protocol

import torch
from torch.utils import data

from minimal_dataset import _checks, _core
from minimal_dataset._data.part import Filler
from minimal_dataset._loading.position import Epochs, Position
from minimal_dataset._machine import Ranks

_PAD, _DROP, _UNEVEN = range(3)  # md_remainder
_INDICES_AT_A_TIME = 4096


class Layout(Protocol):
    """How a loader's samples lie."""

    def blocks(self, position: Position) -> object | None: ...

    def choose_shuffle(self) -> tuple[int, int]: ...


def seed_from(seed: Any, generator: torch.Generator | None) -> int:
    if seed is None:
        device = "cpu" if generator is None else generator.device
        return int(torch.empty((), dtype=torch.int64, device=device).random_(generator=generator))
    try:
        return operator.index(seed) % (1 << 64)
    except TypeError:
        raise TypeError(f"seed must be an integer or None, not {seed!r}") from None


def draws(order: object, start: int, stop: int) -> tuple[list[int], list[int]]:
    """The indices and the keys at those positions."""
    indices, keys = _core.order_draws(order, start, stop)
    return [index if index >= 0 else Filler(~index) for index in indices], keys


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
        self.data_source = data_source
        self.shuffle = bool(shuffle)
        self.pad = bool(pad)
        self.drop_last = bool(drop_last)
        self._ranks = Ranks(distributed, rank, world_size)
        self._was_given_seed = self._has_own_seed = seed is not None  # a loaded state brings one
        if self.shuffle:
            self._require_seed("a shuffle")
        self._seed = seed_from(seed, generator)
        self._generator: torch.Generator | None = None
        self._epochs = Epochs()
        self._layout: Layout | None = None  # set by a loader
        if type(self) is LockFreeSampler:  # frameworks tell by torch's classes what is left to do
            unsharded = _Random if self.shuffle else _Sequential
            self.__class__ = unsharded if self._ranks.are_open else _Distributed

    def _detached(self) -> LockFreeSampler:
        """A copy that counts its own epochs."""
        other = copy.copy(self)
        other._seed, other._generator, other._epochs = self.seed, None, Epochs()
        return other

    @property
    def seed(self) -> int:
        return self._seed if self._generator is None else self._generator.initial_seed()

    @seed.setter
    def seed(self, seed: int) -> None:
        self._seed = seed
        if self._generator is not None:
            self._generator.manual_seed(seed)

    @property
    def _shared_seed(self) -> int:
        return self.seed if self._was_given_seed else 0

    def _require_seed(self, reason: str) -> None:
        if self._ranks.shards and not self._has_own_seed:
            raise ValueError(
                f"distributed loading with {reason} needs a seed that all ranks share; pass seed="
            )

    @property
    def rank(self) -> int:
        return self._ranks.resolve()[0]

    @property
    def world_size(self) -> int:
        return self._ranks.resolve()[1]

    @property
    def epoch(self) -> int:
        """Of the pass in progress or the last one, unless the next has been named."""
        return self._epochs.to_save().epoch

    def set_epoch(self, epoch: int) -> None:
        """Names the next pass's epoch. A loaded position is kept if this is its epoch."""
        self._epochs.name(_checks.integer("epoch", epoch))

    def _share(self, samples: int, rank: int) -> int:
        even, extra = divmod(samples, self.world_size)
        if self.drop_last:
            return even
        return even + (extra > 0 if self.pad else rank < extra)

    def __len__(self) -> int:
        return self._share(len(self.data_source), self.rank)

    def _fit(self, position: Position) -> Position:
        """The position as the present ranks and data have it."""
        position = position.for_world(self.world_size)
        if not position.is_begun:
            layout = self._layout
            position.window, position.block_rows = layout.choose_shuffle() if layout else (0, 0)
        return position

    def _longest_share(self, position: Position) -> int:
        return self._share(position.shared_out(len(self.data_source)), rank=0)

    def _order(self, position: Position) -> object:
        return _core.order_new(
            length=len(self.data_source),
            shuffle=self.shuffle,
            seed=self.seed,
            epoch=position.epoch,
            rank=self.rank,
            world_size=position.world_size,
            remainder=_DROP if self.drop_last else _PAD if self.pad else _UNEVEN,
            window=position.window,
            history=array("q", (number for stretch in position.history for number in stretch)),
            view=self._layout.blocks(position) if self._layout else None,
            reshuffles=position.reshuffles or 0,
            starts_full=position.block_rows > 0,
        )

    def __iter__(self) -> Iterator[int]:
        position = self._fit(self._epochs.upcoming())
        if self._layout is None:
            self._epochs.claim(position)
        order = self._order(position)
        end = 0 if position.finished else _core.order_length(order)
        for start in range(position.taken, end, _INDICES_AT_A_TIME):
            yield from draws(order, start, start + _INDICES_AT_A_TIME)[0]


class _Sequential(LockFreeSampler, data.SequentialSampler):
    pass


class _Random(LockFreeSampler, data.RandomSampler):
    replacement = False
    _num_samples = None

    @property
    def generator(self) -> torch.Generator:
        """It only holds the seed. Accelerate gives every rank the state of the first's."""
        if self._generator is None:
            self._generator = torch.Generator().manual_seed(self._seed)
        return self._generator

    @generator.setter
    def generator(self, generator: torch.Generator) -> None:
        self._generator = generator


class _Distributed(LockFreeSampler, data.DistributedSampler[int]):  # type: ignore[override]
    @property
    def num_replicas(self) -> int:  # type: ignore[override]
        return self.world_size


def is_ours(sampler: object) -> bool:
    """And no subclass of the user's."""
    return type(sampler) in (_Sequential, _Random, _Distributed)
