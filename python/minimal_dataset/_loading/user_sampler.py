"""A user's sampler: its batches, its own state, and finding its position in an epoch again."""

from __future__ import annotations

import copy
import dataclasses
import gc
import itertools
import sys
import zlib
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from typing import Any, NamedTuple

from torch.utils.data import BatchSampler, DistributedSampler, SequentialSampler

from minimal_dataset import _machine
from minimal_dataset._loading.nested import map_leaves
from minimal_dataset._loading.sampler import (
    RANDOM_SAMPLERS,
    LockFreeSampler,
    ShardedSampler,
    schedule_of,
)
from minimal_dataset._loading.schedule import Position, Schedule

# A sampler that cannot react to training is read this far ahead, so that reads can be too.
SEGMENT_INDICES = 1 << 16
# Replacements come from at least this far around a batch, as far as its segment goes.
NEAR_INDICES = 256
_DEEPEST_NESTING = 4
_SEQUENCE_ITERATORS: tuple[type, ...] = (type(iter([])), type(iter(())), type(iter(range(0))))
_FIXED_SAMPLERS = (
    *RANDOM_SAMPLERS,
    LockFreeSampler,
    ShardedSampler,
    SequentialSampler,
    DistributedSampler,
)
ACCELERATE = "accelerate.data_loader"  # whose samplers only deal out another's batches, or seed


class IndexHash(NamedTuple):
    """Of the indices that one rank has had in an epoch, whatever their batches."""

    rank: int
    length: int = 0
    crc: int = 0

    @classmethod
    def parse(cls, text: str) -> IndexHash:
        rank, length, crc = map(int, str.split(text, ":"))
        return cls(rank, length, crc)

    def __str__(self) -> str:
        """One value, since a distributed checkpoint may take each from another rank."""
        return ":".join(map(str, self))

    def after(self, batch: Sequence[Any]) -> IndexHash:
        try:
            text = array("q", batch).tobytes()
        except (TypeError, OverflowError):
            text = "".join(map(repr, batch)).encode()
        return IndexHash(self.rank, self.length + len(batch), zlib.crc32(text, self.crc))


def _batched(indices: Iterator[Any], size: int, drop_last: bool) -> Iterator[list[Any]]:
    while len(batch := list(itertools.islice(indices, size))) >= (size if drop_last else 1):
        yield batch


def _as_lists(batches: Iterable[Any]) -> Iterator[list[Any]]:
    for batch in batches:
        if not (indices := batch.tolist() if hasattr(batch, "tolist") else list(batch)):
            raise ValueError("the batch_sampler gave an empty batch")
        yield indices


def _refcounts(iterator: Iterator[Any]) -> list[int]:
    return [sys.getrefcount(each) for each in gc.get_referents(iterator) if type(each) is list]


@dataclasses.dataclass(frozen=True)
class Relay:
    """A sampler that hides all of another but what it gives."""

    start: Callable[[], Iterator[Any]] = ().__iter__
    is_fixed: bool = False

    def __iter__(self) -> Iterator[Any]:
        return self.start()


def is_of_fixed_kind(sampler: Any) -> bool:
    """Whether its class shows that training cannot change what it has yet to give."""
    method = getattr(type(sampler), "__iter__", None)
    if method is BatchSampler.__iter__:
        return is_of_fixed_kind(sampler.sampler)
    if type(sampler).__module__ == ACCELERATE:
        return is_of_fixed_kind(getattr(sampler, "batch_sampler", ()))
    if type(sampler) is Relay:
        return sampler.is_fixed
    is_data = isinstance(sampler, list | tuple | range) or hasattr(sampler, "__array__")
    return is_data or any(method is kind.__iter__ for kind in _FIXED_SAMPLERS)


def _is_fixed(sampler: Any, iterator: Iterator[Any]) -> bool:
    """Whether nothing that happens in training can change what the iterator has yet to give."""
    if type(iterator) in _SEQUENCE_ITERATORS:  # unless its list is kept, and so may be edited
        return isinstance(sampler, list) or _refcounts(iterator) <= _refcounts(iter([0]))
    return is_of_fixed_kind(sampler)


def carried_over(indices: list[Any], is_fixed: bool) -> list[Any]:
    """Those that the next segment begins with. So resuming changes no segment or replacement."""
    if is_fixed:
        return indices if len(indices) < SEGMENT_INDICES else []
    return indices[-NEAR_INDICES:]


def _text(state: Any) -> str:
    return repr(map_leaves(lambda leaf: leaf.tolist() if hasattr(leaf, "tolist") else leaf, state))


class Iteration(NamedTuple):
    """A sampler that has been started."""

    batches: Iterator[list[Any]]
    is_fixed: bool
    skipped: IndexHash
    recent: list[Any]  # the last of the indices that were skipped


@dataclasses.dataclass(frozen=True)
class UserSampler:
    """Keeps a sampler in step with the loader's schedule, and has no state of its own.

    With no `batch_size` it gives batches. Their sizes may differ between ranks, so only their
    number is counted.
    """

    sampler: Iterable[Any]
    batch_size: int | None
    drop_last: bool
    schedule: Schedule

    def having(self, attribute: str) -> Any:
        """The sampler, or one inside it, that has that; else None."""
        sampler: Any = self.sampler
        for _ in range(_DEEPEST_NESTING):
            if hasattr(sampler, attribute):
                return sampler
            sampler = getattr(sampler, "sampler", getattr(sampler, "batch_sampler", None))
        return None

    @property
    def name(self) -> str:
        given = self.sampler
        return type(given.__wrapped__ if isinstance(given, ShardedSampler) else given).__name__

    def ranks(self) -> tuple[int, int]:
        """The rank and the world size. Unless the loader shards, the sampler is taken to."""
        ranks = self.schedule.ranks
        return ranks.resolve() if ranks.shards else _machine.launched_as()

    @property
    def rank(self) -> int:
        """The sampler's own, if it has one."""
        rank = getattr(self.having("rank"), "rank", None)
        return rank if type(rank) is int else self.ranks()[0]

    @property
    def epoch(self) -> int | None:
        sampler = self.having("set_epoch")
        if isinstance(sampler, LockFreeSampler):
            return schedule_of(sampler).upcoming().epoch
        epoch = getattr(sampler, "epoch", None)
        return epoch if type(epoch) is int else None

    def state(self) -> Any:
        """None if it keeps none."""
        keeper = self.having("load_state_dict")
        return copy.deepcopy(keeper.state_dict()) if hasattr(keeper, "state_dict") else None

    def _restore(self, state: Any) -> None:
        if state is not None and (keeper := self.having("load_state_dict")) is not None:
            keeper.load_state_dict(copy.deepcopy(state))

    def fit(self, position: Position) -> Position:
        if position.is_begun:
            return position
        return Position(
            position.epoch,
            world_size=self.ranks()[1],
            reshuffles=position.reshuffles or 0,
            sampler_epoch=self.epoch,
            sampler_hash=str(IndexHash(self.rank)),
        )

    def begin(self) -> Position:
        position = self.fit(self.schedule.upcoming())
        if position.sampler_epoch != self.epoch:  # it was moved on to another epoch
            return self.fit(Position(position.epoch + 1))
        self._check_world_size(position)
        return position

    def _check_world_size(self, position: Position) -> None:
        if position.world_size != self.ranks()[1] and not position.finished:
            raise ValueError(
                f"the state was saved in mid-epoch by {position.world_size} ranks, and what your "
                "sampler left cannot be shared out anew; call set_epoch with the next epoch"
            )

    def load(self, seed: int, position: Position, is_offered: bool) -> None:
        """Where it `is_offered`, a sampler that draws anew still gives the rest of the steps."""
        keeper = self.having("load_state_dict")
        # A sampler's own state may be common to all ranks, or be what tells them apart.
        if keeper is not None and position.sampler_state is not None and position.sampler_hash:
            rank = IndexHash.parse(position.sampler_hash).rank
            if rank != self.rank and not isinstance(keeper, DistributedSampler):
                raise ValueError(
                    f"the state holds that of rank {rank}'s sampler, and this is rank "
                    f"{self.rank}; where a sampler has a state_dict, save each rank's loader"
                )
        if is_offered and position.is_midway:
            self._check_world_size(position)
            position.sampler_hash = position.sampler_hash if position.sampler_state else None
        self.schedule.load(seed, position)
        sampler = self.having("set_epoch")
        if sampler is not None and position.sampler_epoch is not None:
            moves_on = position.finished and isinstance(sampler, LockFreeSampler)
            sampler.set_epoch(position.sampler_epoch + moves_on)
        if not position.is_midway:  # or else it is restored if that epoch goes on
            self._restore(position.sampler_state)

    def may_have_ended(self, position: Position) -> bool:
        """By its `len`, which may be wrong."""
        try:
            length = len(self.sampler) if isinstance(self.sampler, Sized) else -1
        except (TypeError, NotImplementedError):
            return False
        if self.batch_size is None:
            return position.batches == length
        return 0 <= length - position.taken < (self.batch_size if self.drop_last else 1)

    def _start(self, position: Position, skipped: IndexHash, state: Any = None) -> Iteration:
        """From that state of its own, skipping as much as the position has counted."""
        self._restore(state)
        source, size = iter(self.sampler), self.batch_size
        is_fixed = _is_fixed(self.sampler, source)
        done: Iterator[list[Any]]
        if size is None:
            batches = _as_lists(source)
            done = itertools.islice(batches, position.batches)
        else:
            odd = position.taken % size  # where the batch size has changed
            skipped = skipped.after(list(itertools.islice(source, odd)))
            batches = _batched(source, size, self.drop_last)
            done = _batched(itertools.islice(source, position.taken - odd), size, False)
        recent: list[Any] = []
        for batch in done:
            skipped = skipped.after(batch)
            recent += batch
            recent = carried_over(recent, is_fixed)
        return Iteration(batches, is_fixed, skipped, recent)

    def _replay(self, position: Position, rank: int, state: Any) -> Iteration | None:
        """None unless it gives the delivered indices again. Another rank's cannot be compared."""
        iteration = self._start(position, IndexHash(rank), state)
        saved = IndexHash.parse(position.sampler_hash or str(iteration.skipped))
        return iteration if saved.rank != rank or saved == iteration.skipped else None

    def _counts_its_draws(self, state: Any) -> bool:
        """Whether that state holds a position in the epoch, and not only the way to begin it."""
        batches = itertools.islice(self._start(Position(0), IndexHash(0), state).batches, 2)
        states = [_text(self.state()) for _ in batches]
        return len(states) < 2 or states[0] != states[1]

    def _resume(self, position: Position, rank: int) -> Iteration | None:
        start, state = position.sampler_start, position.sampler_state
        if state is None or self.having("load_state_dict") is None:
            return self._replay(position, rank, None)
        # A replay is preferred even to a position of its own, as the hash proves it right.
        if self._counts_its_draws(state):
            for beginning in (start, None):  # the start may hold the count of the epoch before
                iteration = self._replay(position, rank, beginning)
                if _text(self.state()) == _text(state):
                    return iteration  # None if other indices led to that state, as to a mere count
            saved = IndexHash.parse(position.sampler_hash or "0:0:0")
            return self._start(Position(0), saved._replace(rank=rank), state)
        if iteration := self._replay(position, rank, start):
            self._restore(state)  # with what it has learnt since
            return iteration
        return self._replay(position, rank, state)

    def open(self, position: Position, rank: int) -> Iteration:
        if position.finished:
            return Iteration(iter(()), True, IndexHash(rank), [])
        if not position.is_begun:
            position.sampler_start = self.state()
            return self._start(position, IndexHash(rank))
        if iteration := self._resume(position, rank):
            return iteration
        raise ValueError(
            f"epoch {position.epoch} cannot be resumed: your sampler, {self.name}, "
            "gives other indices than before the state was saved. "
            "Seed it by the epoch or give it state_dict and load_state_dict; or call "
            f"loader.set_epoch({position.epoch + 1}) to go on with the next epoch"
        )
