"""The Python half of a batch: steps after the core's, datasets written in Python, and collation."""

from __future__ import annotations

import contextlib
import dataclasses
import random
import reprlib
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch

from minimal_dataset import _core, _generators
from minimal_dataset._data.composing import get_item
from minimal_dataset._data.mixture import Mixture, get_sample, mixture_in
from minimal_dataset._data.part import PaddingIndex
from minimal_dataset._data.resolve import NativeDataset, unwrap_subsets
from minimal_dataset._data.shapes import arrange, spelled_out
from minimal_dataset._errors import SampleError
from minimal_dataset._loading import collating
from minimal_dataset._loading.engines import pinning
from minimal_dataset._loading.engines.base import RETRIED, BatchResult, Outcome
from minimal_dataset._loading.nested import map_leaves
from minimal_dataset._loading.options import Options, default_collate_fn

Keep = Callable[[list[Any]], None]

_MOST_REPLACEMENTS = 1000
_COLLATION_KEY = 0x9E3779B97F4A7C15  # added to that of a batch's first sample
_INDICES = reprlib.Repr()
_INDICES.maxlist = 32


def _to_channels_last(leaf: Any) -> Any:
    is_images = isinstance(leaf, torch.Tensor) and leaf.dim() == 4
    return leaf.contiguous(memory_format=torch.channels_last) if is_images else leaf


def _cloned(leaf: Any) -> Any:
    return leaf.clone() if isinstance(leaf, torch.Tensor) else leaf


class FirstIndex(int):
    """Of a batch that is no list, which `__getitems__` must get as it is."""

    batch: Any


class _Replaced(NamedTuple):
    sample: Any
    fault: _core.BadSample


@dataclasses.dataclass(frozen=True)
class Work:
    """What Python adds to each batch of another engine. Any thread may make these calls.

    `make` and `collate` may run in another process, on what `needs` gives. They can be repeated.
    """

    dataset: Any
    options: Options
    is_seeded: bool

    @property
    def divides(self) -> bool:
        """Whether a batch may be made a few slots at a time."""
        return True

    @property
    def collates_by_default(self) -> bool:
        return self.options.is_batched and self.options.collate_fn is None

    def needs(self, value: Any) -> Any:
        """The part of a batch's value that they read."""
        return value

    def make(self, batch: BatchResult, slots: Iterable[int], keep: Keep | None = None) -> Any:
        """A list of those samples. `keep` is shown it as it grows."""
        samples = []
        for slot in slots:
            if self.is_seeded:
                _generators.seed(batch.keys[slot])
            samples.append(self._sample(batch, slot))
            if keep:
                keep(samples)
        return samples

    def collate(self, batch: BatchResult, samples: list[Any]) -> tuple[Any, list[_core.BadSample]]:
        """And the faults of those that were replaced."""
        if self.is_seeded:
            _generators.seed((batch.keys[0] + _COLLATION_KEY) % (1 << 64))
        faults = []
        if self.options.replaces:
            faults = [each.fault for each in samples if type(each) is _Replaced]
            samples = [each.sample if type(each) is _Replaced else each for each in samples]
        try:
            return self._collate(samples), faults
        except Exception as error:
            error.add_note(f"raised in collating the samples {_INDICES.repr(list(batch.indices))}")
            raise

    def deliver(self, batch: BatchResult, value: Any, faults: list[_core.BadSample]) -> BatchResult:
        """Takes what `collate` gave."""
        value = pinning.pin(value) if self.options.pins else value
        bad_samples = [*batch.bad_samples, *faults]
        return BatchResult(Outcome.READY, batch.size, value, None, bad_samples, batch.indices)

    def finish(self, batch: BatchResult, samples: list[Any]) -> BatchResult:
        return self.deliver(batch, *self.collate(batch, samples))

    def _sample(self, batch: BatchResult, slot: int) -> Any:
        raise NotImplementedError

    def _collate(self, samples: list[Any], instead: Callable[[Any], Any] | None = None) -> Any:
        options = self.options
        collate_fn = instead or options.collate_fn or default_collate_fn(options.is_batched)
        value = collate_fn(samples if options.is_batched else samples[0])
        return map_leaves(_to_channels_last, value) if options.channels_last else value


@dataclasses.dataclass(frozen=True)
class StepWork(Work):
    """On the core's columns, of which those that it needs are not stacked."""

    native: NativeDataset

    @property
    def collates_by_default(self) -> bool:
        return super().collates_by_default and not self._keeps_lists

    @property
    def _keeps_lists(self) -> bool:
        """Whether it collates whole samples of ours, of which some fields batch to lists."""
        leading = self.native.parts[0].leading
        is_ours = leading is not None and not leading.chain.is_stock
        return is_ours and self.native.shows_samples and not self.options.shows_samples

    def needs(self, value: list[Any]) -> list[Any]:
        columns, width = self.native.python_columns, self.native.parts[0].width
        return [each if i in columns or i >= width else None for i, each in enumerate(value)]

    def deliver(self, batch: BatchResult, value: Any, faults: list[_core.BadSample]) -> BatchResult:
        if not self.native.shows_samples:
            collated = dict(zip(self.native.python_columns, value, strict=True))
            part = self.native.parts[0]
            value = arrange(
                part.shape, [collated.get(i, batch.value[i]) for i in range(part.width)], list
            )
        return super().deliver(batch, value, faults)

    def _sample(self, batch: BatchResult, slot: int) -> Any:
        """One that fails under `map` is replaced from its own batch, whose data is at hand."""
        try:
            return self._made(batch, slot, is_valid=True)
        except Exception as error:
            number, index = self.native.view.locate(batch.indices[slot])
            if not self._replaces or isinstance(error, RETRIED):
                raise
            key, file = self.native.parts[number].reader.name(index)
            fault = _core.BadSample(index, key, file, f"{type(error).__name__}: {error}")
            for other in (*range(slot + 1, batch.size), *range(slot)):
                with contextlib.suppress(Exception):
                    return _Replaced(self._made(batch, other, is_valid=False), fault)
            raise

    @property
    def _replaces(self) -> bool:
        return self.options.replaces and any(part.maps for part in self.native.parts)

    def _made(self, batch: BatchResult, slot: int, is_valid: bool) -> Any:
        number, index = self.native.view.locate(batch.indices[slot])
        part, row = self.native.parts[number], [c and c[slot] for c in self.needs(batch.value)]
        if self._replaces:  # so it may be used again, whatever the user's code does to it
            row = map_leaves(_cloned, row)
            for column, output in enumerate(part.reader.outputs):
                if output.field == "__valid__" and not is_valid:
                    row[column] = False
        if batch.is_repeat:
            pairs = zip(row, part.row(index, batch.keys[slot], True), strict=True)
            row = [
                new if isinstance(old, torch.Tensor | list | dict) else old for old, new in pairs
            ]
        values = part.sample(index, row, self.native.python_columns)
        if not self.native.shows_samples:
            return values
        return part.mapped(index, part.whole(index, values))

    def _collate(self, samples: list[Any], instead: Callable[[Any], Any] | None = None) -> Any:
        collate, options, part = super()._collate, self.options, self.native.parts[0]
        if self._keeps_lists:
            known = (options.padding, spelled_out(part.shape, part.width), part.reader.outputs)
            return collate(samples, lambda each: collating.collate(each, *known))
        if self.native.shows_samples:
            return collate(samples)
        columns = zip(self.native.python_columns, zip(*samples, strict=True), strict=True)
        lists = self.native.parts[0].reader.image_lists
        return [list(values) if i in lists else collate(list(values)) for i, values in columns]


@dataclasses.dataclass(frozen=True)
class DatasetWork(Work):
    """On the batches of an IndexEngine."""

    seed: int
    mixture: Mixture | None  # whose samples the indices are

    @property
    def divides(self) -> bool:
        """What `__getitems__` returns need not be a list of samples. A Subset only passes it on."""
        inner = unwrap_subsets(self.dataset)[0]
        has_getitems = mixture_in(inner) is None and getattr(inner, "__getitems__", None)
        return self.options.replaces or not (self.options.is_batched and has_getitems)

    def make(self, batch: BatchResult, slots: Iterable[int], keep: Keep | None = None) -> Any:
        if self.divides:
            return super().make(batch, slots, keep)
        if self.is_seeded:
            _generators.seed(batch.keys[0])
        try:
            return self.dataset.__getitems__(getattr(batch.indices[0], "batch", batch.indices))
        except Exception as error:
            error.add_note(f"raised for one of the samples {_INDICES.repr(batch.indices)}")
            raise

    def _get(self, index: Any) -> Any:
        return (get_sample if self.mixture else get_item)(self.dataset, index)

    def _sample(self, batch: BatchResult, slot: int) -> Any:
        index = batch.indices[slot]
        try:
            return self._get(index)
        except Exception as error:
            if self.options.replaces and not isinstance(error, RETRIED):
                sample = self._replacement(index, batch.value, error)
                return _Replaced(sample, self._describe(index, error))
            error.add_note(f"raised for sample {index} of {type(self.dataset).__name__}")
            raise

    def _describe(self, index: Any, error: Exception) -> _core.BadSample:
        number = int(index) if hasattr(index, "__index__") else -1
        if isinstance(error, SampleError) and error.key is not None and error.file is not None:
            return _core.BadSample(number, error.key, error.file, error.cause)
        cause = f"{type(error).__name__}: {error}"
        return _core.BadSample(number, str(index), type(self.dataset).__name__, cause)

    def _replacement(self, index: Any, others: Any, error: Exception) -> Any:
        if self.mixture and not others:
            share = self.mixture.share_of(index)
            others = range(*self.mixture.starts[share : share + 2])
        others = others or range(len(self.dataset))
        draw = random.Random(f"{self.seed} {index}")
        for other in draw.sample(others, min(len(others), _MOST_REPLACEMENTS)):
            try:
                marked = PaddingIndex(other) if hasattr(other, "__index__") else other
                return self._get(marked)
            except RETRIED:
                raise
            except Exception:
                continue
        raise error
