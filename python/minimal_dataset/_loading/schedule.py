"""The owner of the epoch: its seed, its number, its kind of shuffle, and the position in it."""

from __future__ import annotations

import dataclasses
import operator
from array import array
from collections.abc import Sequence, Sized
from typing import Any, NamedTuple

import torch

from minimal_dataset import _checks, _core
from minimal_dataset._data.mixture import Mixture
from minimal_dataset._data.part import PaddingIndex
from minimal_dataset._data.resolve import Resolver
from minimal_dataset._data.view import Cuts
from minimal_dataset._loading.groups import Grouping, Groups
from minimal_dataset._loading.options import Options
from minimal_dataset._loading.shuffles import Shuffle, ShuffleChooser
from minimal_dataset._machine import Ranks
from minimal_dataset._memory import memory_of

_KEPT_ORDERS = 2  # with groups, which take long to make: this epoch's and the next's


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


class Phase(NamedTuple):
    """md_epoch_phase."""

    world_size: int
    taken: int
    batch_size: int = 0


class Segment(NamedTuple):
    """Consecutive batches of one order."""

    order: _core.Order
    start: int
    batch_ends: array[int] | None = None  # or else batches of the plan's size
    indices: Sequence[Any] = ()  # in place of the order's, since a Python dataset takes any key


@dataclasses.dataclass
class Position:
    """How far an epoch has got. With our sampler, it is the same on every rank that is in step."""

    epoch: int
    batches: int = 0
    taken: int = 0  # positions of each rank's order; a short last batch counts as a whole one
    world_size: int = 1
    history: tuple[Phase, ...] = ()  # before each change of the world size, or of `batch_size`
    window: int = 0  # with `block_rows`, a Shuffle
    block_rows: int = 0
    opens_all: bool | None = None  # as in Cuts; only after a state of version 1
    sources: tuple[Shuffle, ...] | None = None  # of a mixture's shares; `window` is then their sum
    batch_size: int | None = None  # with groups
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

    @property
    def shuffles(self) -> tuple[Shuffle, ...]:
        """For each share of a mixture, or for the data."""
        return self.sources or (Shuffle(self.window, self.block_rows),)

    @property
    def cuts(self) -> Cuts:
        return Cuts(tuple(shuffle.block_rows for shuffle in self.shuffles), bool(self.opens_all))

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
    _outset: Position | None = None  # of the current pass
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

    def attach(
        self, resolver: Resolver, options: Options, batch_size: int, grouping: Grouping
    ) -> None:
        """To a loader. From now on the shuffle suits the way that its data is stored."""
        self.resolver, self._options, self._batch_size = resolver, options, batch_size
        self._resumed: Position | None = None  # whose kind of shuffle goes on
        self.grouping = grouping
        self._orders: dict[object, _core.Order] = {}
        self._steps: tuple[object, int] = (None, 0)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_orders": {}}

    def __copy__(self) -> Schedule:
        other = object.__new__(Schedule)
        vars(other).update(vars(self))
        return other

    @property
    def mixture(self) -> Mixture | None:
        return self.resolver.mixture if self.resolver else None

    @property
    def has_groups(self) -> bool:
        return bool(self.resolver and self.grouping.applies(self.resolver))

    @property
    def groups(self) -> Groups | None:
        """The first call may read the images' sizes."""
        return self.grouping.groups(self.resolver) if self.resolver else None

    @property
    def is_composed(self) -> bool:
        return self.mixture is not None or self.has_groups

    @property
    def remainder(self) -> str:
        return "drop" if self.drop_last else "pad" if self.pad else "uneven"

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
        self._outset = dataclasses.replace(position)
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
        last, outset = loaded or self._current, None if loaded else self._outset
        # These cannot keep each rank's samples, so one that has only peeked stays with the rest.
        is_peek = last and outset and is_left and last.batches <= outset.batches + 1
        if outset and is_peek and outset.world_size > 1 and self.is_composed:
            return dataclasses.replace(outset)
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
        batch_size = self._batch_size if self.has_groups else None
        if (world_size, batch_size) != (position.world_size, position.batch_size):
            if position.taken:
                position.history += (
                    Phase(position.world_size, position.taken, position.batch_size or 0),
                )
            position.taken, position.early = 0, ()
            position.world_size, position.batch_size = world_size, batch_size
        if not position.is_begun:
            self._choose_shuffle(position)
        elif self.mixture and not position.sources:  # as when Python read it
            position.sources = (Shuffle(),) * len(self.mixture.shares)
        return position

    def _choose_shuffle(self, position: Position) -> None:
        """For a new epoch."""
        if not (native := self.resolver and self.resolver.native):
            position.window, position.block_rows, position.sources = 0, 0, None
            return
        chooser = ShuffleChooser(self._options, self.shuffle, position.world_size, self._batch_size)
        resumed = self._resumed
        if not (mixture := self.mixture):
            shuffle = resumed.shuffles[0] if resumed else None
            position.opens_all = resumed.opens_all if resumed else None
            position.window, position.block_rows = chooser.for_data(
                native.view, shuffle, self.has_groups
            )
            return
        # A source's walk follows its kind of shuffle, and goes on from one epoch to the next.
        sources = resumed and resumed.sources
        position.sources = sources or tuple(chooser.for_mixture(mixture, native.view.shares))
        position.window = sum(each.window for each in position.sources)

    def share(self, samples: int, rank: int) -> int:
        """The positions that a rank has, when so many samples are shared out."""
        even, extra = divmod(samples, self.ranks.world_size)
        if self.drop_last:
            return even
        return even + (extra > 0 if self.pad else rank < extra)

    def _sources(self, mixture: Mixture, position: Position) -> Sequence[tuple[int, ...]]:
        """As md_mix_source."""
        native, sources = self.resolver and self.resolver.native, []
        for number, (length, cycle, offset, draws) in enumerate(mixture.stretches(position.epoch)):
            window, block_rows = position.sources[number] if position.sources else Shuffle()
            fits = bool(window and native and native.view.shares[number].info.bytes <= window)
            is_kept = fits and offset + draws > length
            sources.append((length, cycle, offset, draws, window, block_rows > 0, is_kept))
        return sources

    def order(self, position: Position) -> _core.Order:
        """This rank's, for the epoch of a position that was fitted."""
        native = self.resolver.native if self.resolver and position.window else None
        mixture, groups = self.mixture, self.groups
        options: dict[str, Any] = {
            "length": len(self.data_source),
            "shuffle": self.shuffle,
            "seed": self.seed,
            "epoch": position.epoch,
            "rank": self.ranks.rank,
            "world_size": position.world_size,
            "remainder": self.remainder,
            "window": position.window,
            "history": position.history,
            "starts_full": position.block_rows > 0,
            "sources": self._sources(mixture, position) if mixture else None,
        }
        view = native.view.cut(position.cuts).handle if native else None
        if not groups:
            return _core.Order(**options, view=view, reshuffles=position.reshuffles or 0)
        budget = self._options.memory_budget
        room = view.choose_window(budget) or budget if view else 0  # without the reads ahead
        options.update(batch_size=position.batch_size, memory_budget=room)
        if (key := (view, repr(options), groups.identity)) not in self._orders:
            order = _core.Order(**options, view=view, groups=memory_of(groups.numbers))
            self._orders = dict([*self._orders.items(), (key, order)][-_KEPT_ORDERS:])
        return self._orders[key]

    def rest(self, position: Position) -> Segment:
        """What is left of an epoch."""
        order = self.order(position)
        if position.batch_size is None:
            return Segment(order, position.taken)
        ends, done = array("q", order.batch_ends()), position.taken // position.batch_size
        return Segment(order, max(ends[:done], default=0), ends[done:])

    def count_steps(self) -> int:
        """With groups, in the whole of the epoch that is under way, or else of the next."""
        latest, groups = self.latest(), self.groups
        epoch = (self.upcoming() if latest.finished else latest).epoch
        draws = self.mixture and (epoch, self.seed)  # which decide a mixture's samples
        key = (draws, groups and groups.identity, self.ranks.resolve(), self.remainder)
        if self._steps[0] != key:
            self._steps = key, len(self.rest(self.fit(Position(epoch))).batch_ends or ())
        return self._steps[1]
