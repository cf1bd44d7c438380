"""The Python half of a batch: steps after the core's, datasets written in Python, and collation."""

from __future__ import annotations

import bisect
import dataclasses
import functools
import random
import reprlib
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ParamSpec, TypeVar

import torch
from torch.utils.data import ConcatDataset, Subset

from minimal_dataset import _core, _generators
from minimal_dataset._data.part import Filler, Part
from minimal_dataset._data.resolve import Native
from minimal_dataset._errors import SampleError
from minimal_dataset._loading import pinning
from minimal_dataset._loading.engine import END, POLL_SECONDS, RETRIED, Made
from minimal_dataset._loading.nested import map_leaves

_MOST_STAND_INS = 1000
_COLLATION_KEY = 0x9E3779B97F4A7C15  # added to that of a batch's first sample
_INDICES = reprlib.Repr()
_INDICES.maxlist = 32
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def _never_stopping(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """The training loop would take a StopIteration for the end of the epoch."""

    @functools.wraps(function)
    def guarded(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        try:
            return function(*arguments, **options)
        except StopIteration as error:
            notes = getattr(error, "__notes__", ())
            raise RuntimeError("; ".join(["your code raised StopIteration", *notes])) from error

    return guarded


def _to_channels_last(leaf: Any) -> Any:
    is_images = isinstance(leaf, torch.Tensor) and leaf.dim() == 4
    return leaf.contiguous(memory_format=torch.channels_last) if is_images else leaf


@dataclasses.dataclass(frozen=True)
class Collation:
    collate_fn: Callable[[Any], Any] | None
    is_batched: bool
    channels_last: bool
    wants_pins: bool

    @property
    def pins(self) -> bool:
        return self.wants_pins and pinning.is_available()

    @property
    def shows_samples(self) -> bool:
        """Whether the user's code sees samples one by one."""
        return self.collate_fn is not None or not self.is_batched

    def collate(self, samples: list[Any]) -> Any:
        data = torch.utils.data
        default: Any = data.default_collate if self.is_batched else data.default_convert
        batch = (self.collate_fn or default)(samples if self.is_batched else samples[0])
        return map_leaves(_to_channels_last, batch) if self.channels_last else batch


@dataclasses.dataclass(frozen=True)
class Work:
    """What Python adds to each batch of a source. Any thread may make these calls.

    `make` and `collate` may run in another process, on what `needs` gives. They can be repeated.
    """

    dataset: Any
    collation: Collation
    is_seeded: bool

    @property
    def divides(self) -> bool:
        """Whether a batch may be made a few slots at a time."""
        return True

    def needs(self, value: Any) -> Any:
        """The part of a source's value that they read."""
        return value

    @_never_stopping
    def make(self, made: Made, slots: Iterable[int]) -> Any:
        """A list of those samples."""
        samples = []
        for slot in slots:
            if self.is_seeded:
                _generators.seed(made.keys[slot])
            samples.append(self._sample(made, slot))
        return samples

    @_never_stopping
    def collate(self, made: Made, samples: list[Any]) -> tuple[Any, list[_core.BadSample]]:
        """And the faults behind their stand-ins."""
        if self.is_seeded:
            _generators.seed((made.keys[0] + _COLLATION_KEY) % (1 << 64))
        try:
            return self._collate(samples)
        except Exception as error:
            error.add_note(f"raised in collating the samples {_INDICES.repr(list(made.indices))}")
            raise

    def deliver(self, made: Made, value: Any, faults: list[_core.BadSample]) -> Made:
        """Takes what `collate` gave."""
        value = pinning.pin(value) if self.collation.pins else value
        return Made(made.size, value, None, [*made.bad_samples, *faults])

    def finish(self, made: Made, samples: list[Any]) -> Made:
        return self.deliver(made, *self.collate(made, samples))

    def _sample(self, made: Made, slot: int) -> Any:
        raise NotImplementedError

    def _collate(self, samples: list[Any]) -> tuple[Any, list[_core.BadSample]]:
        return self.collation.collate(samples), []


@dataclasses.dataclass(frozen=True)
class StepWork(Work):
    """On the core's columns, of which those that it needs are not stacked."""

    seen: Native

    @property
    def part(self) -> Part:
        return self.seen.parts[0]

    @functools.cached_property
    def columns(self) -> list[int]:
        part = self.part
        return sorted(range(part.width) if self.collation.shows_samples else part.python_steps)

    @property
    def unstacked(self) -> bytes:
        return bytes(i in self.columns for i in range(len(self.part.reader.outputs)))

    def needs(self, value: list[Any]) -> list[Any]:
        width = self.part.width
        return [each if i in self.columns or i >= width else None for i, each in enumerate(value)]

    def deliver(self, made: Made, value: Any, faults: list[_core.BadSample]) -> Made:
        if not self.collation.shows_samples:
            collated = dict(zip(self.columns, value, strict=True))
            value = [collated.get(i, made.value[i]) for i in range(self.part.width)]
        return super().deliver(made, value, faults)

    def _sample(self, made: Made, slot: int) -> tuple[Any, ...]:
        number, index = self.seen.view.locate(made.indices[slot])
        part, row = self.seen.parts[number], [c and c[slot] for c in self.needs(made.value)]
        if made.is_repeat:
            pairs = zip(row, part.row(index, made.keys[slot], True), strict=True)
            row = [new if isinstance(old, torch.Tensor | list) else old for old, new in pairs]
        try:
            return part.sample(row, self.columns)
        except Exception as error:
            part.reader.blame(index, error)
            raise

    def _collate(self, samples: list[Any]) -> tuple[Any, list[_core.BadSample]]:
        if self.collation.shows_samples:
            return super()._collate(samples)
        return [self.collation.collate(list(each)) for each in zip(*samples, strict=True)], []


class IndexSource:
    """An engine whose batches have only indices and keys. `batches` gives None for one to come."""

    def __init__(self, batches: Iterator[Made | None]) -> None:
        self._batches = batches

    def take(self, seconds: float) -> Made | None:
        if (made := next(self._batches, END)) is None:
            time.sleep(min(seconds, POLL_SECONDS))
        return made

    def close(self) -> None:
        self._batches = iter(())


def _get(dataset: Any, index: Any) -> Any:
    """`dataset[index]`, where a Filler stays one through subsets and concatenations."""
    while isinstance(index, Filler) and type(dataset) in (Subset, ConcatDataset):
        if type(dataset) is Subset:
            dataset, index = dataset.dataset, Filler(dataset.indices[index])
        else:
            starts = [0, *dataset.cumulative_sizes]
            member = bisect.bisect(starts, index) - 1
            dataset, index = dataset.datasets[member], Filler(index - starts[member])
    return dataset[index]


@dataclasses.dataclass(frozen=True)
class DatasetWork(Work):
    """On indices into a dataset written in Python.

    A source's value lists the indices that may stand in for a bad one; None allows any.
    """

    replaces: bool
    seed: int

    @property
    def divides(self) -> bool:
        """What `__getitems__` returns need not be a list of samples. A Subset only passes it on."""
        dataset = self.dataset
        while type(dataset) is Subset:
            dataset = dataset.dataset
        is_bulk = self.collation.is_batched and getattr(dataset, "__getitems__", None)
        return self.replaces or not is_bulk

    def needs(self, value: Any) -> Any:
        return value if self.replaces else None

    @_never_stopping
    def make(self, made: Made, slots: Iterable[int]) -> Any:
        if self.divides:
            return super().make(made, slots)
        if self.is_seeded:
            _generators.seed(made.keys[0])
        try:
            return self.dataset.__getitems__(made.indices)
        except Exception as error:
            error.add_note(f"raised for one of the samples {_INDICES.repr(made.indices)}")
            raise

    def _sample(self, made: Made, slot: int) -> Any:
        """Where it `replaces`, with its fault or None."""
        index = made.indices[slot]
        try:
            sample = _get(self.dataset, index)
        except Exception as error:
            if self.replaces and not isinstance(error, RETRIED):
                return self._stand_in(index, made.value, error), self._describe(index, error)
            error.add_note(f"raised for sample {index} of {type(self.dataset).__name__}")
            raise
        return (sample, None) if self.replaces else sample

    def _describe(self, index: Any, error: Exception) -> _core.BadSample:
        number = int(index) if hasattr(index, "__index__") else -1
        if isinstance(error, SampleError) and error.key is not None and error.file is not None:
            return number, error.key, error.file, error.cause
        return number, str(index), type(self.dataset).__name__, f"{type(error).__name__}: {error}"

    def _stand_in(self, index: Any, others: Any, error: Exception) -> Any:
        others = others or range(len(self.dataset))
        draw = random.Random(f"{self.seed} {index}")
        for other in draw.sample(others, min(len(others), _MOST_STAND_INS)):
            try:
                return _get(self.dataset, Filler(other) if hasattr(other, "__index__") else other)
            except RETRIED:
                raise
            except Exception:
                continue
        raise error

    def _collate(self, samples: list[Any]) -> tuple[Any, list[_core.BadSample]]:
        if not self.replaces:
            return super()._collate(samples)
        faults = [fault for _, fault in samples if fault]
        return self.collation.collate([sample for sample, _ in samples]), faults
