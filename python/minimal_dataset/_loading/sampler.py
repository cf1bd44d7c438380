"""The loader's own order."""

from __future__ import annotations

import operator
from array import array
from collections.abc import Callable, Iterator, Sized
from typing import Any

import torch

from minimal_dataset import _checks, _core
from minimal_dataset._data.part import Filler
from minimal_dataset._loading.machine import Ranks
from minimal_dataset._loading.position import Epochs, Position

_PAD, _DROP, _UNEVEN = range(3)  # md_remainder
_INDICES_AT_A_TIME = 4096

# Gives the view whose blocks an order follows, or None, and the window for a new epoch.
Blocks = Callable[[], tuple[object | None, int]]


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


class LockFreeSampler(torch.utils.data.Sampler[int]):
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
        self.seed = seed_from(seed, generator)
        self._epochs = Epochs()
        self._blocks: Blocks | None = None  # set by a loader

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
            position.window = self._blocks()[1] if self._blocks else 0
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
            view=self._blocks()[0] if self._blocks and position.window else None,
        )

    def __iter__(self) -> Iterator[int]:
        position = self._fit(self._epochs.upcoming())
        if self._blocks is None:
            self._epochs.claim(position)
        order = self._order(position)
        end = 0 if position.finished else _core.order_length(order)
        for start in range(position.taken, end, _INDICES_AT_A_TIME):
            yield from draws(order, start, start + _INDICES_AT_A_TIME)[0]
