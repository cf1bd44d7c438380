"""The Python half of a batch: steps after the core's, datasets written in Python, and collation."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch

from minimal_dataset import _core
from minimal_dataset._data.part import Part
from minimal_dataset._loading import pinning
from minimal_dataset._loading.engine import END, Made
from minimal_dataset._loading.nested import map_leaves
from minimal_dataset._loading.wrappers import Guarded, Replacing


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


class StepWork:
    """On the core's columns, of which those that it needs are not stacked."""

    divides = True

    def __init__(self, part: Part, collation: Collation) -> None:
        self._part = part
        self._collation = collation
        self._columns = list(range(part.width) if collation.shows_samples else part.python_steps)
        self.unstacked = bytes(i in self._columns for i in range(len(part.reader.outputs)))

    def make(self, source: list[Any], slots: Iterable[int]) -> list[Any]:
        return [self._part.sample(source, slot, self._columns) for slot in slots]

    def finish(self, made: Made, samples: list[Any]) -> Made:
        if self._collation.shows_samples:
            batch = self._collation.collate(samples)
        else:
            batch = made.value[: self._part.width]
            for place, column in enumerate(self._columns):
                batch[column] = self._collation.collate([sample[place] for sample in samples])
        return made._replace(value=self._collation.lay_out(batch))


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

    @property
    def divides(self) -> bool:
        """What `__getitems__` returns need not be a list of samples. A Subset only passes it on."""
        dataset = self.dataset
        while type(dataset) is torch.utils.data.Subset:
            dataset = dataset.dataset
        return not (self.collation.is_batched and getattr(dataset, "__getitems__", None))

    def make(self, source: Sequence[Any], slots: Iterable[int]) -> Any:
        if self.divides:
            return [self.dataset[source[slot]] for slot in slots]
        return self.dataset.__getitems__(source)

    def finish(self, made: Made, samples: list[Any]) -> Made:
        if not isinstance(self.dataset, Replacing):
            return made._replace(value=self.collation.lay_out(self.collation.collate(samples)))
        batch, faults = GuardedCollate(self.collation)(samples)
        return Made(made.size, self.collation.lay_out(batch), None, faults)
