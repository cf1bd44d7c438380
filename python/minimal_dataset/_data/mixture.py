"""The dataset that `mix` gives.

Its *samples* are those of its sources, end to end. A *position* is a place in an epoch.
"""

from __future__ import annotations

import bisect
import functools
import itertools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple, SupportsIndex

import torch
from torch.utils.data import Subset

from minimal_dataset import _core
from minimal_dataset._data import composing
from minimal_dataset._data.chosen import mask_or_indices
from minimal_dataset._data.composing import ColumnValues, Composable, Mapped, like, without_maps
from minimal_dataset._data.part import source_of_sample


class Share(NamedTuple):
    """A source that is no mixture. One that is has a share for each of its own."""

    dataset: Any
    length: int
    weight: Fraction  # all add up to 1
    source: int


class Stretch(NamedTuple):
    """What an epoch has of a share's walk, as in md_mix_source."""

    length: int
    cycle: int
    offset: int
    draws: int


def mixture_in(dataset: Any) -> Mixture | None:
    inner = without_maps(dataset)[0]
    return inner if type(inner) is Mixture else None


def _shares_of(dataset: Any, weight: Fraction, source: int) -> list[Share]:
    if (inner := mixture_in(dataset)) is None:
        return [Share(dataset, len(dataset), weight, source)]
    functions = without_maps(dataset)[1]
    return [
        Share(functools.reduce(Mapped, functions, each), length, own * weight, source)
        for each, length, own, _ in inner.shares
    ]


class Mixture(Composable):
    """Its arguments are `mix`'s, checked."""

    def __init__(
        self, datasets: Sequence[Any], weights: Sequence[Fraction] | None, length: int | None
    ) -> None:
        self.datasets = tuple(datasets)
        self._given = weights, length
        weights = weights or [Fraction(len(each)) for each in datasets]
        for number, (each, weight) in enumerate(zip(datasets, weights, strict=True)):
            if weight and not len(each):
                raise ValueError(f"source {number} of the mixture has a weight, and no samples")
        if not (total := sum(weights)):
            raise ValueError("a mixture needs a source that has samples, and a weight above 0")
        self.weights = tuple(float(weight / total) for weight in weights)
        self.shares = [
            share
            for number, (each, weight) in enumerate(zip(datasets, weights, strict=True))
            for share in _shares_of(each, weight / total, number)
        ]
        self.starts = [0, *itertools.accumulate(share.length for share in self.shares)]
        self._length = sum(map(len, datasets)) if length is None else length
        if self._length > _core.LONGEST_MIX:
            raise ValueError(f"a mixture's length can be up to 2**60, not {self._length:,}")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_unshuffled"}

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("transform", "target_transform", "weights") and "_length" in vars(self):
            raise AttributeError(f"a mixture's {name} cannot be set; make it anew from its sources")
        super().__setattr__(name, value)

    def _draws_before(self, position: int) -> list[int]:
        """Of each share, from the first epoch on. Rounding one at a time makes none go back."""
        counts, rest = [], Fraction(1)
        for share in self.shares:
            counts.append(rest and math.floor(position * share.weight / rest + Fraction(1, 2)))
            position, rest = position - int(counts[-1]), rest - share.weight
        return list(map(int, counts))

    def stretches(self, epoch: int) -> list[Stretch]:
        firsts, ends = (self._draws_before(each * self._length) for each in (epoch, epoch + 1))
        return [
            Stretch(share.length, *divmod(first, share.length or 1), end - first)
            for share, first, end in zip(self.shares, firsts, ends, strict=True)
        ]

    @functools.cached_property
    def has_each_once(self) -> bool:
        return all(share.weight * self._length == share.length for share in self.shares)

    @property
    def epochs_differ(self) -> bool:
        """In their samples."""
        return any(s.weight and s.weight * self._length % s.length for s in self.shares)

    def flaw_of_one_epoch(self) -> str | None:
        """What is lost where `[i]` is all that is read of it."""
        for share, stretch in zip(self.shares, self.stretches(0), strict=True):
            if share.weight and stretch.draws < share.length:
                return (
                    f"every epoch would have the same {stretch.draws:,} of the {share.length:,} "
                    f"samples of source {share.source}"
                )
        return None

    @functools.cached_property
    def _unshuffled(self) -> _core.Order:
        sources = [(*stretch, 0, False, False) for stretch in self.stretches(0)]
        return _core.Order(length=self._length, sources=sources)

    def samples_at(self, start: int, stop: int) -> list[int]:
        """Those that `[i]` gives."""
        if self.has_each_once:
            return list(range(self._length)[start:stop])
        return self._unshuffled.draws(start, stop)[0]

    def share_of(self, sample: int) -> int:
        return bisect.bisect(self.starts, sample) - 1

    def sample(self, sample: int) -> Any:
        number = self.share_of(sample)
        share, index = self.shares[number], like(sample, sample - self.starts[number])
        token = source_of_sample.set(source_of_sample.get(share.source))
        try:
            return composing.get_item(share.dataset, index)
        finally:
            source_of_sample.reset(token)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: SupportsIndex) -> Any:
        position = composing.checked_index(index, self._length)
        return self.sample(like(index, self.samples_at(position, position + 1)[0]))

    def __getitems__(self, indices: Sequence[SupportsIndex]) -> list[Any]:
        """torch's loader calls this, and names no epoch."""
        if flaw := self.flaw_of_one_epoch():
            raise ValueError(
                f"under torch's loader, {flaw}; use md.DataLoader with no sampler. If one epoch "
                "is all that you want, pass ConcatDataset([mixture])"
            )
        return [self[index] for index in indices]

    def column(self, name: str) -> ColumnValues:
        """Of its sources' samples, end to end, since each epoch draws others."""
        if name != "__source__":
            return composing.joined([composing.column_of(each, name) for each in self.datasets])
        return torch.cat([torch.full([s.length], s.source, device="cpu") for s in self.shares])

    def select(self, which: Any) -> Composable:
        """From its sources' samples, as `column` numbers them."""
        try:
            chosen, start = mask_or_indices(which, self.starts[-1]), 0
        except (IndexError, ValueError) as error:
            raise type(error)(f"{error} of the mixture's sources, end to end") from None
        datasets: list[Any] = []
        for number, dataset in enumerate(self.datasets):
            end = start + sum(share.length for share in self.shares if share.source == number)
            if chosen.dtype is torch.bool:
                own = chosen[start:end]
            else:
                own = chosen[(chosen >= start) & (chosen < end)] - start
            if isinstance(dataset, Composable):
                datasets.append(dataset.select(own))
            else:
                datasets.append(Subset(dataset, torch.arange(end - start)[own].tolist()))
            start = end
        return Mixture(datasets, *self._given)

    @property
    def classes(self) -> list[str]:
        first, *others = (composing.classes_of(each) for each in self.datasets)
        if any(each != first for each in others):
            raise AttributeError("the mixture's sources have different classes")
        return first

    def __repr__(self) -> str:
        weights = ", ".join(f"{weight:.3g}" for weight in self.weights)
        return f"mix({list(self.datasets)}, weights=[{weights}], length={self._length})"


def get_sample(dataset: Any, sample: int) -> Any:
    """Of a mixture, with any maps around it."""
    mixture, functions = without_maps(dataset)
    return functools.reduce(lambda value, apply: apply(value), functions, mixture.sample(sample))
