"""The owner of the epoch: its seed, its number, its kind of shuffle, and the position in it."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Sized
from typing import Any

import torch

from minimal_dataset import _checks, _core
from minimal_dataset._data.part import PaddingIndex
from minimal_dataset._data.resolve import Resolver
from minimal_dataset._loading.options import Options
from minimal_dataset._machine import Ranks

_IN_RUNS = 1  # any window makes an unshuffled order give each rank a contiguous run
# A batch of n from w blocks of one class each loses up to n / 2w of its classes.
_BLOCKS_PER_SAMPLE = 16
_FEWEST_BLOCKS = 2048
_SMALL_BYTES = 16 << 20  # so little is read sooner than its labels are looked at


def seed_from(seed: Any, generator: torch.Generator | None) -> int:
    """Without a seed, it draws one as torch's loader does. None is the global generator."""
    if seed is None:
        device = "cpu" if generator is None else generator.device
        return int(torch.empty((), dtype=torch.int64, device=device).random_(generator=generator))
    try:
        return operator.index(seed) % (1 << 64)
    except TypeError:
        raise TypeError(f"seed must be an integer or None, not {seed!r}") from None


def read_order(order: _core.Order, start: int, stop: int) -> tuple[list[int], list[int]]:
    """The indices and the random keys at those positions."""
    indices, keys = order.draws(start, stop)
    return [index if index >= 0 else PaddingIndex(~index) for index in indices], keys


@dataclasses.dataclass
class Position:
    """How far an epoch has got. With our sampler, it is the same on every rank that is in step."""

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
    early: tuple[int, ...] = ()  # later batches that were delivered too, with `in_order=False`
    sampler_epoch: int | None = None  # the `epoch` attribute of a user's sampler
    sampler_hash: str | None = None  # an IndexHash
    # What its own `state_dict` gave, here and before the epoch; or an iterable dataset's.
    sampler_state: Any = dataclasses.field(default=None, compare=False)
    sampler_start: Any = dataclasses.field(default=None, compare=False)

    @property
    def is_begun(self) -> bool:
        return bool(self.batches or self.early or self.history or self.finished)

    @property
    def is_midway(self) -> bool:
        return self.is_begun and not self.finished

    def following(self) -> Position:
        """Unless it is named. A rank may get there alone, so it keeps its samples."""
        reshuffles = None if self.reshuffles is None else self.reshuffles + 1
        return Position(self.epoch + 1, reshuffles=reshuffles)


class Schedule:
    """Decides where each pass begins, and makes its order.

    Positions are handed out as copies. A pass advances its own, and `claim` makes that one count.
    """

    # It only holds the seed, for a framework that shares seeds by copying a generator's state.
    generator: torch.Generator | None = None
    inner: Schedule | None = None  # see `detach`
    resolver: Resolver | None = None  # of the loader's dataset; None for a sampler on its own
    changes = 0  # to where the next pass begins
    _current: Position | None = None
    _loaded: Position | None = None  # until a pass claims it
    _peeked: Position | None = None  # as it was loaded, if an unnamed pass then took it
    _named: int | None = None  # by `set_epoch`, for the next pass
    _named_at = 0  # the current pass's batches then
    _was_named = False  # the current pass's epoch

    def __init__(
        self,
        data_source: Sized,
        shuffle: bool,
        pad: bool,
        drop_last: bool,
        ranks: Ranks,
        seed: int | None,
        generator: torch.Generator | None = None,
    ) -> None:
        self.data_source = data_source
        self.shuffle, self.pad, self.drop_last = bool(shuffle), bool(pad), bool(drop_last)
        self.ranks = ranks
        self.is_seed_given = self._is_seed_common = seed is not None  # a loaded state's is common
        if self.shuffle:
            self.require_seed("a shuffle")
        self._seed = seed_from(seed, generator)

    def attach(self, resolver: Resolver, options: Options, batch_size: int) -> None:
        """To a loader. From now on the shuffle suits the way that its data is stored."""
        self.resolver, self._options, self._batch_size = resolver, options, batch_size
        self._resumed: Position | None = None  # whose kind of shuffle goes on

    def detach(self) -> Schedule:
        """For when another sampler has been put around ours, which then counts its own epochs.
        Gives a schedule for the loader's count, which passes a loaded seed on to this one."""
        arguments = (self.data_source, self.shuffle, self.pad, self.drop_last, self.ranks)
        outer = Schedule(*arguments, self.seed)
        outer.is_seed_given, outer.inner, self.resolver = self.is_seed_given, self, None
        return outer

    @property
    def seed(self) -> int:
        return self._seed if self.generator is None else self.generator.initial_seed()

    @seed.setter
    def seed(self, seed: int) -> None:
        self._seed = seed
        if self.generator is not None:
            self.generator.manual_seed(seed)

    @property
    def given_seed(self) -> int:
        """0 unless there was one, so that all ranks have the same."""
        return self.seed if self.is_seed_given else 0

    def require_seed(self, reason: str) -> None:
        if self.ranks.shards and not self._is_seed_common:
            raise ValueError(
                f"distributed loading with {reason} needs a seed that all ranks share; pass seed="
            )

    def set_epoch(self, epoch: int) -> None:
        self.changes += epoch != self.upcoming().epoch
        self._named = _checks.integer("epoch", epoch)
        self._named_at = self._current.batches if self._current else 0

    def load(self, seed: int, position: Position) -> None:
        self.changes += 1
        self._loaded, self._peeked, self._named = position, None, None
        self.seed, self._is_seed_common, self._resumed = seed, True, position
        if self.inner:
            self.inner.seed = seed

    def claim(self, position: Position) -> None:
        self.changes += 1
        self._was_named = self._named is not None
        self._peeked = None if self._was_named else self._loaded or self._peeked
        self._current, self._loaded, self._named = position, None, None

    def upcoming(self) -> Position:
        """Where the next pass begins."""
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

    def latest(self) -> Position:
        """What a state holds: where the last pass stands, unless the next has been named."""
        last = self._loaded or self._current
        goes_on = last is self._current and last and last.batches > self._named_at
        if last and (self._named is None or goes_on):
            return dataclasses.replace(last)
        return self.upcoming()

    def predict(self, last: Position) -> Position:
        """Where the pass after that one will begin, if the program goes on as it has."""
        return self.fit(Position(last.epoch + 1) if self._was_named else last.following())

    def fit(self, position: Position) -> Position:
        """Changes it to suit the present ranks and data."""
        world_size = self.ranks.world_size
        if world_size != position.world_size and position.taken:
            position.history += ((position.world_size, position.taken),)
            position.taken = 0
        if world_size != position.world_size:
            position.world_size, position.early = world_size, ()
        if not position.is_begun:
            position.window, position.block_rows = self._choose_shuffle(world_size)
        return position

    def _choose_shuffle(self, world_size: int) -> tuple[int, int]:
        """The window and the rows of a block, for a new epoch. 0 and 0 is the exact shuffle."""
        if not (native := self.resolver and self.resolver.native):
            return 0, 0
        view, info, asked = native.view, native.view.info, self._options.shuffle_window
        if asked == "auto" and self._resumed:
            window, is_grouped = self._resumed.window, self._resumed.block_rows > 0
        elif not self.shuffle:
            in_blocks = asked is not None and info.packed_bytes + info.remote_bytes > 0
            window, is_grouped = _IN_RUNS if in_blocks or world_size == 1 else 0, False
        elif asked == "auto":
            window = view.handle.choose_window(self._options.memory_budget)
            is_small = world_size == 1 and info.bytes <= min(window, _SMALL_BYTES)
            is_grouped = window > 0 and (is_small or view.is_grouped)
        else:
            window, is_grouped = asked or 0, False
        if not is_grouped:
            return window, 0
        if world_size == 1 and info.bytes <= window:  # which then begins with every block
            return window, info.length
        mixed = min(window * info.length // info.bytes, info.length // world_size)
        rows = mixed // max(_BLOCKS_PER_SAMPLE * self._batch_size, _FEWEST_BLOCKS)
        return (window, rows) if rows > 1 and not info.packed_bytes else (0, 0)

    def share(self, samples: int, rank: int) -> int:
        """The positions that a rank has, when so many samples are shared out."""
        even, extra = divmod(samples, self.ranks.world_size)
        if self.drop_last:
            return even
        return even + (extra > 0 if self.pad else rank < extra)

    def order(self, position: Position) -> _core.Order:
        """This rank's, for the epoch of a position that was fitted."""
        native = self.resolver.native if self.resolver and position.window else None
        return _core.Order(
            length=len(self.data_source),
            shuffle=self.shuffle,
            seed=self.seed,
            epoch=position.epoch,
            rank=self.ranks.rank,
            world_size=position.world_size,
            remainder="drop" if self.drop_last else "pad" if self.pad else "uneven",
            window=position.window,
            history=position.history,
            view=native.view.cut(position.block_rows).handle if native else None,
            reshuffles=position.reshuffles or 0,
            starts_full=position.block_rows > 0,
        )
