"""Where a loader's indices come from: our sampler, or the user's."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch

from minimal_dataset._loading import machine
from minimal_dataset._loading.drawing import CustomDraw, batched
from minimal_dataset._loading.native import Stretch
from minimal_dataset._loading.position import Position
from minimal_dataset._loading.sampler import LockFreeSampler

_DEEPEST_NESTING = 4


def unwrap(sampler: Any, batch_sampler: Any) -> tuple[Any, int | None, bool]:
    """What to iterate over, the batch size unless that gives batches, and `drop_last`."""
    if batch_sampler is None:
        return sampler, 1, False
    if type(batch_sampler) is torch.utils.data.BatchSampler:
        return batch_sampler.sampler, batch_sampler.batch_size, batch_sampler.drop_last
    return batch_sampler, None, False


class OwnDraw:
    """One pass over our sampler."""

    def __init__(self, sampling: OwnSampling, position: Position) -> None:
        self._sampling = sampling
        self._position = position
        self._start = dataclasses.replace(position)
        needed = sampling.batch_size if sampling.drop_last else 1
        self._last_start = sampling.sampler._longest_share(position) - needed

    def advance(self, size: int) -> None:
        position = self._position
        position.batches += 1
        position.taken += self._sampling.batch_size
        position.finished = position.taken > self._last_start

    def index_batches(self) -> Iterator[Sequence[Any]]:
        sampling = self._sampling
        indices = sampling.sampler._indices(self._start)
        return batched(indices, sampling.batch_size, sampling.drop_last)

    def stretches(self, length: int) -> Iterator[Stretch]:
        if not self._start.finished:
            yield Stretch(self._sampling.sampler._order(self._start), self._start.taken)


@dataclasses.dataclass(frozen=True)
class OwnSampling:
    sampler: LockFreeSampler
    batch_size: int
    drop_last: bool

    @property
    def kind(self) -> str:
        return "shuffled" if self.sampler.shuffle else "sequential"

    def ranks(self) -> tuple[int, int]:
        return self.sampler._ranks.resolve()

    def fit(self, position: Position) -> Position:
        return self.sampler._fit(position)

    def begin(self) -> Position:
        return self.fit(self.sampler._epochs.upcoming())

    def draw(self, position: Position) -> OwnDraw:
        return OwnDraw(self, position)

    def set_epoch(self, epoch: int) -> None:
        self.sampler.set_epoch(epoch)

    def load(self, position: Position) -> None:
        self.sampler._epochs.load(position)


@dataclasses.dataclass(frozen=True)
class CustomSampling:
    sampler: LockFreeSampler  # only for its seed, ranks and epochs
    custom: Iterable[Any]
    batch_size: int | None
    drop_last: bool

    @property
    def kind(self) -> str:
        return "sampler" if self.batch_size else "batch_sampler"

    def ranks(self) -> tuple[int, int]:
        ranks = self.sampler._ranks
        return ranks.resolve() if ranks.shards else machine.launched_as()

    def _with_epochs(self) -> Any:
        """The user's sampler, or one inside it, that has `set_epoch`; else None."""
        sampler: Any = self.custom
        for _ in range(_DEEPEST_NESTING):
            if hasattr(sampler, "set_epoch"):
                return sampler
            sampler = getattr(sampler, "sampler", None)
        return None

    def _custom_epoch(self) -> int | None:
        sampler = self._with_epochs()
        if isinstance(sampler, LockFreeSampler):
            return sampler._epochs.upcoming().epoch
        epoch = getattr(sampler, "epoch", None)
        return epoch if type(epoch) is int else None

    def fit(self, position: Position) -> Position:
        if position.is_begun:
            return position
        return Position(
            position.epoch, world_size=self.ranks()[1], sampler_epoch=self._custom_epoch()
        )

    def begin(self) -> Position:
        position = self.fit(self.sampler._epochs.upcoming())
        if position.sampler_epoch != self._custom_epoch():  # it was moved on to another epoch
            return self.fit(Position(position.epoch + 1))
        if position.world_size != self.ranks()[1] and not position.finished:
            raise ValueError(
                f"the state was saved in mid-epoch by {position.world_size} ranks, and what your "
                "sampler left cannot be shared out anew; call set_epoch with the next epoch"
            )
        return position

    def draw(self, position: Position) -> CustomDraw:
        key = (self.sampler.seed, position.epoch, self.ranks()[0])
        return CustomDraw(self.custom, self.batch_size, self.drop_last, position, key)

    def set_epoch(self, epoch: int) -> None:
        self.sampler.set_epoch(epoch)
        if (sampler := self._with_epochs()) is not None:
            sampler.set_epoch(epoch)

    def load(self, position: Position) -> None:
        self.sampler._epochs.load(position)
        sampler = self._with_epochs()
        if sampler is not None and position.sampler_epoch is not None:
            moves_on = position.finished and isinstance(sampler, LockFreeSampler)
            sampler.set_epoch(position.sampler_epoch + moves_on)


Sampling = OwnSampling | CustomSampling
Draw = OwnDraw | CustomDraw
