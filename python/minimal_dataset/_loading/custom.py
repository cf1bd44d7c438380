"""A user's sampler: its batches, its own state, and finding its place in an epoch again."""

from __future__ import annotations

import copy
import dataclasses
import gc
import itertools
import sys
import zlib
from array import array
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, NamedTuple

from minimal_dataset._loading.nested import map_leaves
from minimal_dataset._loading.position import Position
from minimal_dataset._loading.sampler import LockFreeSampler
from minimal_dataset._loading.share import RANDOM_SAMPLERS, Share

# A sampler that cannot react to training is read this far ahead, so that reads can be too.
STRETCH_INDICES = 1 << 16
# Stand-ins come from at least this far around a batch, as far as its stretch goes.
NEAR_INDICES = 256
_DEEPEST_NESTING = 4
_SEQUENCE_ITERATORS: tuple[type, ...] = (type(iter([])), type(iter(())), type(iter(range(0))))
_SETTLED = (*RANDOM_SAMPLERS, LockFreeSampler, Share)


class Delivered(NamedTuple):
    """A hash of the indices that one rank has had in an epoch, whatever their batches."""

    rank: int
    indices: int = 0
    crc: int = 0

    @classmethod
    def parse(cls, text: str) -> Delivered:
        rank, indices, crc = map(int, str.split(text, ":"))
        return cls(rank, indices, crc)

    def __str__(self) -> str:
        """One value, since a distributed checkpoint may take each from another rank."""
        return ":".join(map(str, self))

    def after(self, batch: Sequence[Any]) -> Delivered:
        try:
            text = array("q", batch).tobytes()
        except (TypeError, OverflowError):
            text = "".join(map(repr, batch)).encode()
        return Delivered(self.rank, self.indices + len(batch), zlib.crc32(text, self.crc))


def _batched(indices: Iterator[Any], size: int, drop_last: bool) -> Iterator[list[Any]]:
    while (batch := list(itertools.islice(indices, size))) and not (
        drop_last and len(batch) < size
    ):
        yield batch


def _as_lists(batches: Iterable[Any]) -> Iterator[list[Any]]:
    for batch in batches:
        if not (indices := batch.tolist() if hasattr(batch, "tolist") else list(batch)):
            raise ValueError("the batch_sampler gave an empty batch")
        yield indices


def _holders(iterator: Iterator[Any]) -> list[int]:
    return [sys.getrefcount(each) for each in gc.get_referents(iterator) if type(each) is list]


def _is_settled(sampler: Any, iterator: Iterator[Any]) -> bool:
    """Whether nothing that happens in training can change what the iterator has yet to give."""
    if type(iterator) in _SEQUENCE_ITERATORS:  # unless its list is kept, and so may be edited
        return isinstance(sampler, list) or _holders(iterator) <= _holders(iter([0]))
    method = getattr(type(sampler), "__iter__", None)
    return hasattr(sampler, "__array__") or any(method is kind.__iter__ for kind in _SETTLED)


def kept(indices: list[Any], is_settled: bool) -> list[Any]:
    """Those that the next stretch begins with. So resuming changes no stretch, and no stand-in."""
    if is_settled:
        return indices if len(indices) < STRETCH_INDICES else []
    return indices[-NEAR_INDICES:]


def _text(state: Any) -> str:
    return repr(map_leaves(lambda leaf: leaf.tolist() if hasattr(leaf, "tolist") else leaf, state))


class Cursor(NamedTuple):
    """A sampler that has been started."""

    batches: Iterator[list[Any]]
    is_settled: bool
    delivered: Delivered
    recent: list[Any]  # the last of the indices that were skipped


@dataclasses.dataclass(frozen=True)
class CustomSampler:
    """With no `batch_size` it gives batches. Their sizes may differ between ranks, so only their
    number is counted."""

    sampler: Iterable[Any]
    batch_size: int | None
    drop_last: bool

    def having(self, attribute: str) -> Any:
        """The sampler, or one inside it, that has that; else None."""
        sampler: Any = self.sampler
        for _ in range(_DEEPEST_NESTING):
            if hasattr(sampler, attribute):
                return sampler
            sampler = getattr(sampler, "sampler", getattr(sampler, "batch_sampler", None))
        return None

    def state(self) -> Any:
        """None if it keeps none."""
        keeper = self.having("load_state_dict")
        return copy.deepcopy(keeper.state_dict()) if hasattr(keeper, "state_dict") else None

    def load(self, state: Any) -> None:
        if state is not None and (keeper := self.having("load_state_dict")) is not None:
            keeper.load_state_dict(copy.deepcopy(state))

    def may_have_ended(self, position: Position) -> bool:
        """By its `len`, which may be wrong."""
        try:
            length = len(self.sampler) if isinstance(self.sampler, Sized) else -1
        except (TypeError, NotImplementedError):
            return False
        if self.batch_size is None:
            return position.batches == length
        return 0 <= length - position.taken < (self.batch_size if self.drop_last else 1)

    def _start(self, position: Position, delivered: Delivered) -> Cursor:
        """Skips as much as the position has counted."""
        source, size = iter(self.sampler), self.batch_size
        is_settled = _is_settled(self.sampler, source)
        skipped: Iterator[list[Any]]
        if size is None:
            batches = _as_lists(source)
            skipped = itertools.islice(batches, position.batches)
        else:
            odd = position.taken % size  # where the batch size has changed
            delivered = delivered.after(list(itertools.islice(source, odd)))
            batches = _batched(source, size, self.drop_last)
            skipped = _batched(itertools.islice(source, position.taken - odd), size, False)
        recent: list[Any] = []
        for batch in skipped:
            delivered = delivered.after(batch)
            recent += batch
            recent = kept(recent, is_settled)
        return Cursor(batches, is_settled, delivered, recent)

    def _replay(self, position: Position, rank: int, state: Any) -> Cursor | None:
        """None unless it gives the delivered indices again. Another rank's cannot be compared."""
        self.load(state)
        cursor = self._start(position, Delivered(rank))
        saved = Delivered.parse(position.sampler_hash or str(cursor.delivered))
        return cursor if saved.rank != rank or saved == cursor.delivered else None

    def _counts_its_draws(self, state: Any) -> bool:
        """Whether that state holds a place in the epoch, and not only the way to begin it."""
        self.load(state)
        batches = itertools.islice(self._start(Position(0), Delivered(0)).batches, 2)
        states = [_text(self.state()) for _ in batches]
        return len(states) < 2 or states[0] != states[1]

    def _resume(self, position: Position, rank: int) -> Cursor | None:
        start, state = position.sampler_start, position.sampler_state
        if state is None or self.having("load_state_dict") is None:
            return self._replay(position, rank, None)
        # A replay is preferred even to a place of its own, as the hash proves it right.
        if self._counts_its_draws(state):
            for beginning in (start, None):  # the start may hold the count of the epoch before
                cursor = self._replay(position, rank, beginning)
                if _text(self.state()) == _text(state):
                    return cursor  # None if other indices led to that state, as to a mere count
            self.load(state)
            saved = Delivered.parse(position.sampler_hash or "0:0:0")
            return self._start(Position(0), saved._replace(rank=rank))
        if cursor := self._replay(position, rank, start):
            self.load(state)  # with what it has learnt since
            return cursor
        return self._replay(position, rank, state)

    def open(self, position: Position, rank: int) -> Cursor:
        if position.finished:
            return Cursor(iter(()), True, Delivered(rank), [])
        if not position.is_begun:
            position.sampler_start = self.state()
            return self._start(position, Delivered(rank))
        if cursor := self._resume(position, rank):
            return cursor
        raise ValueError(
            f"epoch {position.epoch} cannot be resumed: your sampler, "
            f"{type(self.sampler).__name__}, gives other indices than before the state was saved. "
            "Seed it by the epoch or give it state_dict and load_state_dict; or call "
            f"loader.set_epoch({position.epoch + 1}) to go on with the next epoch"
        )
