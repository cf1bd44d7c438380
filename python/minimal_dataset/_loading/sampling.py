"""Where a loader's indices come from: our sampler, or the user's."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

import torch

from minimal_dataset import _core, _machine
from minimal_dataset._loading.custom import CustomSampler, Delivered
from minimal_dataset._loading.drawing import PROBED_INDICES, CustomDraw, Probe
from minimal_dataset._loading.engine import Made
from minimal_dataset._loading.native import Stretch
from minimal_dataset._loading.position import Position
from minimal_dataset._loading.sampler import LockFreeSampler, draws
from minimal_dataset._loading.share import Settled


def unwrap(sampler: Any, batch_sampler: Any) -> tuple[Any, int | None, bool]:
    """What to iterate over, the batch size unless that gives batches, and `drop_last`."""
    size, drop_last = 1, False
    if type(batch_sampler) is torch.utils.data.BatchSampler:
        sampler, size = batch_sampler.sampler, batch_sampler.batch_size
        drop_last = batch_sampler.drop_last
    elif batch_sampler is not None:
        return batch_sampler, None, False
    return sampler._sampler if type(sampler) is Settled else sampler, size, drop_last


class OwnDraw:
    """One pass over our sampler."""

    def __init__(self, sampling: OwnSampling, position: Position) -> None:
        self._sampling = sampling
        self._position = position
        self._start = dataclasses.replace(position)
        needed = sampling.batch_size if sampling.drop_last else 1
        self._last_start = sampling.sampler._longest_share(position) - needed

    def read_ahead(self) -> None:
        """There is nothing to ask: any thread can work this order out."""

    def advance(self, size: int) -> None:
        position = self._position
        position.batches += 1
        position.taken += self._sampling.batch_size
        position.finished = position.taken > self._last_start

    def index_batches(self) -> Iterator[Made]:
        size = self._sampling.batch_size
        for order, first, _ in self.stretches(0):
            end = _core.order_length(order) - (size - 1 if self._sampling.drop_last else 0)
            for start in range(first, end, size):
                indices, keys = draws(order, start, start + size)
                yield Made(len(indices), indices=indices, keys=keys)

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

    def draw(self, position: Position, ahead: int, probe: Probe) -> OwnDraw:
        if not (position.finished or (position.window and self.sampler.shuffle)):
            order = self.sampler._order(position)
            probe(draws(order, position.taken, position.taken + PROBED_INDICES)[0])
        return OwnDraw(self, position)

    def to_save(self, draw: Draw | None) -> Position:
        return self.fit(self.sampler._epochs.to_save())

    def set_epoch(self, epoch: int) -> None:
        self.sampler.set_epoch(epoch)

    def load(self, position: Position, is_offered: bool) -> None:
        self.sampler._epochs.load(position)


@dataclasses.dataclass(frozen=True)
class CustomSampling:
    sampler: LockFreeSampler  # only for its seed, ranks and epochs
    custom: CustomSampler

    @property
    def batch_size(self) -> int | None:
        return self.custom.batch_size

    @property
    def drop_last(self) -> bool:
        return self.custom.drop_last

    @property
    def kind(self) -> str:
        return "sampler" if self.batch_size else "batch_sampler"

    def ranks(self) -> tuple[int, int]:
        ranks = self.sampler._ranks
        return ranks.resolve() if ranks.shards else _machine.launched_as()

    def _custom_rank(self) -> int:
        rank = getattr(self.custom.having("rank"), "rank", None)
        return rank if type(rank) is int else self.ranks()[0]

    def _custom_epoch(self) -> int | None:
        sampler = self.custom.having("set_epoch")
        if isinstance(sampler, LockFreeSampler):
            return sampler._epochs.upcoming().epoch
        epoch = getattr(sampler, "epoch", None)
        return epoch if type(epoch) is int else None

    def fit(self, position: Position) -> Position:
        if position.is_begun:
            return position
        return Position(
            position.epoch,
            world_size=self.ranks()[1],
            reshuffles=position.reshuffles or 0,
            sampler_epoch=self._custom_epoch(),
            sampler_hash=str(Delivered(self._custom_rank())),
        )

    def begin(self) -> Position:
        position = self.fit(self.sampler._epochs.upcoming())
        if position.sampler_epoch != self._custom_epoch():  # it was moved on to another epoch
            return self.fit(Position(position.epoch + 1))
        self._check_world(position)
        return position

    def _check_world(self, position: Position) -> None:
        if position.world_size != self.ranks()[1] and not position.finished:
            raise ValueError(
                f"the state was saved in mid-epoch by {position.world_size} ranks, and what your "
                "sampler left cannot be shared out anew; call set_epoch with the next epoch"
            )

    def draw(self, position: Position, ahead: int, probe: Probe) -> CustomDraw:
        key = (self.sampler.seed, position.epoch, self.ranks()[0])
        return CustomDraw(self.custom, position, key, self._custom_rank(), ahead, probe)

    def to_save(self, draw: Draw | None) -> Position:
        """`draw` is the latest pass's."""
        epochs = self.sampler._epochs
        if isinstance(draw, CustomDraw) and draw.position == epochs.to_save():
            return draw.to_save()
        position = self.fit(epochs.to_save())
        if not position.is_midway:
            position.sampler_state = self.custom.state()
        return position

    def set_epoch(self, epoch: int) -> None:
        self.sampler.set_epoch(epoch)
        if (sampler := self.custom.having("set_epoch")) is not None:
            sampler.set_epoch(epoch)

    def _check_rank(self, position: Position) -> None:
        """A sampler's own state may be common to all ranks, or be what tells them apart."""
        keeper = self.custom.having("load_state_dict")
        if keeper is None or position.sampler_state is None or not position.sampler_hash:
            return
        rank = Delivered.parse(position.sampler_hash).rank
        if rank != self._custom_rank() and not isinstance(
            keeper, torch.utils.data.DistributedSampler
        ):
            raise ValueError(
                f"the state holds that of rank {rank}'s sampler, and this is rank "
                f"{self._custom_rank()}; where a sampler has a state_dict, save each rank's loader"
            )

    def load(self, position: Position, is_offered: bool) -> None:
        """Where it `is_offered`, a sampler that draws anew still gives the rest of the steps."""
        self._check_rank(position)
        if is_offered and position.is_midway:
            self._check_world(position)
            position.sampler_hash = position.sampler_hash if position.sampler_state else None
        self.sampler._epochs.load(position)
        sampler = self.custom.having("set_epoch")
        if sampler is not None and position.sampler_epoch is not None:
            moves_on = position.finished and isinstance(sampler, LockFreeSampler)
            sampler.set_epoch(position.sampler_epoch + moves_on)
        if not position.is_midway:  # or else it is loaded if that epoch goes on
            self.custom.load(position.sampler_state)


Sampling = OwnSampling | CustomSampling
Draw = OwnDraw | CustomDraw
