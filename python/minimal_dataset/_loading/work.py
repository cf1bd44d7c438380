"""The Python half of a batch: steps after the core's, datasets written in Python, and collation."""

from __future__ import annotations

import dataclasses
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch

from minimal_dataset import _core
from minimal_dataset._data.part import Filler
from minimal_dataset._errors import FormatError, SampleError, StorageError
from minimal_dataset._loading import pinning
from minimal_dataset._loading.engine import END, Made
from minimal_dataset._loading.nested import map_leaves

_MOST_STAND_INS = 1000


def _to_channels_last(leaf: Any) -> Any:
    is_images = isinstance(leaf, torch.Tensor) and leaf.dim() == 4
    return leaf.contiguous(memory_format=torch.channels_last) if is_images else leaf


@dataclasses.dataclass(frozen=True)
class Collation:
    collate_fn: Callable[[Any], Any] | None
    is_batched: bool
    channels_last: bool
    pins: bool

    @property
    def shows_samples(self) -> bool:
        """Whether the user's code sees samples one by one."""
        return self.collate_fn is not None or not self.is_batched

    def collate(self, samples: list[Any]) -> Any:
        data = torch.utils.data
        default: Any = data.default_collate if self.is_batched else data.default_convert
        return (self.collate_fn or default)(samples if self.is_batched else samples[0])

    def lay_out(self, batch: Any) -> Any:
        if self.channels_last:
            batch = map_leaves(_to_channels_last, batch)
        return pinning.pin(batch) if self.pins else batch


@dataclasses.dataclass(frozen=True)
class StepWork:
    """On the core's columns, of which those that it needs are not stacked."""

    steps: dict[int, Callable[[Any], Any]]
    collation: Collation

    def _columns(self, width: int) -> Sequence[int]:
        return range(width) if self.collation.shows_samples else list(self.steps)

    def unstacked(self, width: int) -> bytes:
        return bytes(column in self._columns(width) for column in range(width))

    def make(self, source: list[Any], slots: range) -> list[Any]:
        columns = [(source[i], self.steps.get(i)) for i in self._columns(len(source))]
        return [
            tuple(step(items[slot]) if step else items[slot] for items, step in columns)
            for slot in slots
        ]

    def finish(self, made: Made, samples: list[Any]) -> Made:
        if self.collation.shows_samples:
            batch = self.collation.collate(samples)
        else:
            batch = list(made.value)
            for place, column in enumerate(self.steps):
                batch[column] = self.collation.collate([sample[place] for sample in samples])
        return made._replace(value=self.collation.lay_out(batch))


class IndexSource:
    """An engine whose batches are lists of indices."""

    def __init__(self, batches: Iterator[Sequence[Any]]) -> None:
        self._batches = batches
        # A sampler may seed itself from a global generator, which is for the calling thread to do.
        self._first = [next(batches, None)]

    def take(self, seconds: float) -> Made:
        indices = self._first.pop() if self._first else next(self._batches, None)
        return END if indices is None else Made(len(indices), indices)

    def close(self) -> None:
        self._batches = iter(())


class Guarded(NamedTuple):
    sample: Any
    fault: _core.BadSample | None


@dataclasses.dataclass(frozen=True)
class Replacing:
    """A dataset whose samples are Guarded: one that raises gives way to another."""

    dataset: Any
    seed: int

    def __getitem__(self, index: Any) -> Guarded:
        try:
            return Guarded(self.dataset[index], None)
        except (StorageError, FormatError, MemoryError):
            raise
        except Exception as error:
            return Guarded(self._stand_in(index, error), self._describe(index, error))

    def _describe(self, index: Any, error: Exception) -> _core.BadSample:
        number = int(index) if hasattr(index, "__index__") else -1
        if isinstance(error, SampleError) and error.key is not None and error.file is not None:
            return number, error.key, error.file, error.cause
        return number, str(index), type(self.dataset).__name__, f"{type(error).__name__}: {error}"

    def _stand_in(self, index: Any, error: Exception) -> Any:
        length = len(self.dataset)
        draw = random.Random(f"{self.seed} {index}")
        for other in draw.sample(range(length), min(length, _MOST_STAND_INS)):
            try:
                return self.dataset[Filler(other)]
            except (StorageError, FormatError, MemoryError):
                raise
            except Exception:
                continue
        raise error


@dataclasses.dataclass(frozen=True)
class GuardedCollate:
    """Gives the batch, and the faults behind its stand-ins."""

    collation: Collation

    def __call__(self, guarded: list[Guarded]) -> tuple[Any, list[_core.BadSample]]:
        faults = [fault for _, fault in guarded if fault]
        return self.collation.collate([sample for sample, _ in guarded]), faults


@dataclasses.dataclass(frozen=True)
class DatasetWork:
    """On lists of indices into a dataset written in Python."""

    dataset: Any
    collation: Collation

    def make(self, source: Sequence[Any], slots: range) -> list[Any]:
        indices = source[slots.start : slots.stop]
        if self.collation.is_batched and getattr(self.dataset, "__getitems__", None):
            return list(self.dataset.__getitems__(indices))
        return [self.dataset[index] for index in indices]

    def finish(self, made: Made, samples: list[Any]) -> Made:
        if not isinstance(self.dataset, Replacing):
            return made._replace(value=self.collation.lay_out(self.collation.collate(samples)))
        batch, faults = GuardedCollate(self.collation)(samples)
        return Made(made.size, self.collation.lay_out(batch), None, faults)
