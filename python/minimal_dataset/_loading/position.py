"""How far a loader has got, and where its next pass begins."""

from __future__ import annotations

import dataclasses
from typing import Any


@dataclasses.dataclass
class Position:
    """A place in an epoch. With our sampler, it is the same on every rank that is in step."""

    epoch: int
    batches: int = 0
    taken: int = 0  # positions of each rank's order; a short last batch counts as a whole one
    world_size: int = 1
    history: tuple[tuple[int, int], ...] = ()  # world size and `taken`, before each change of size
    window: int = 0  # md_order_options.window
    block_rows: int = 0  # md_view_options.block_rows
    # md_order_options.reshuffles. None where each pass deals anew, as after a state of version 1.
    reshuffles: int | None = 0
    finished: bool = False
    sampler_epoch: int | None = None  # the `epoch` attribute of a user's sampler
    sampler_hash: str | None = None  # see custom.Delivered
    # What its own `state_dict` gave: here, and before the epoch.
    sampler_state: Any = dataclasses.field(default=None, compare=False)
    sampler_start: Any = dataclasses.field(default=None, compare=False)

    @property
    def is_begun(self) -> bool:
        return bool(self.batches or self.history or self.finished)

    @property
    def is_midway(self) -> bool:
        return self.is_begun and not self.finished

    def following(self) -> Position:
        """Unless it is named. A rank may get there alone, so it keeps its samples."""
        reshuffles = None if self.reshuffles is None else self.reshuffles + 1
        return Position(self.epoch + 1, reshuffles=reshuffles)

    def skipping(self, batches: int, batch_size: int | None) -> Position:
        """So many batches into its epoch, unless it is in it already."""
        if self.is_begun or not batches:
            return self
        taken = batches * (batch_size or 0)
        return dataclasses.replace(self, batches=batches, taken=taken, sampler_hash=None)

    def for_world(self, world_size: int) -> Position:
        """A copy, from which that many ranks go on."""
        if world_size == self.world_size or not self.taken:
            return dataclasses.replace(self, world_size=world_size)
        history = (*self.history, (self.world_size, self.taken))
        return dataclasses.replace(self, world_size=world_size, taken=0, history=history)

    def shared_out(self, length: int) -> int:
        """How many of an epoch's `length` samples the present ranks began with."""
        return max(length - sum(size * taken for size, taken in self.history), 0)


class Epochs:
    """Decides which epoch comes next. A pass advances its own Position, once it has claimed it."""

    def __init__(self) -> None:
        self._current: Position | None = None
        self._loaded: Position | None = None
        self._peeked: Position | None = None  # as it was loaded, if an unnamed pass then took it
        self._named: int | None = None
        self.was_named = False  # the epoch of the latest pass
        self._named_at = 0  # the current pass's batches then

    def name(self, epoch: int) -> None:
        self._named, self._named_at = epoch, self._current.batches if self._current else 0

    def load(self, position: Position) -> None:
        self._loaded, self._peeked, self._named = position, None, None

    def claim(self, position: Position) -> None:
        self.was_named = self._named is not None
        self._peeked = None if self.was_named else self._loaded or self._peeked
        self._current, self._loaded, self._named = position, None, None

    def upcoming(self) -> Position:
        loaded, named = self._loaded, self._named
        if loaded and (named == loaded.epoch or (named is None and not loaded.finished)):
            return dataclasses.replace(loaded)
        peeked, is_left = self._peeked, self._current and not self._current.finished
        if peeked and is_left and peeked.epoch == named:  # it goes on where the other ranks do
            return dataclasses.replace(peeked)
        if named is not None:
            return Position(named)
        last = loaded or self._current
        return last.following() if last else Position(0)

    def to_save(self) -> Position:
        last = self._loaded or self._current
        goes_on = last is self._current and last and last.batches > self._named_at
        if last and (self._named is None or goes_on):
            return dataclasses.replace(last)
        return self.upcoming()
