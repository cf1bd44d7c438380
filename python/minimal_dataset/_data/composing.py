"""`select`, `map` and `column`, and the datasets that the first two give."""

from __future__ import annotations

import bisect
import copy
import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex, TypeAlias

import torch
from torch.utils.data import ConcatDataset, Dataset, Subset

from minimal_dataset._data.chosen import Chosen, gathered, integers, mask_or_indices
from minimal_dataset._data.part import PaddingIndex
from minimal_dataset.transforms._chain import name_of

ColumnValues: TypeAlias = torch.Tensor | list[Any]

_SETTINGS = ("transform", "target_transform", "exif_rotate")
_SHOWN = (*_SETTINGS, "classes", "class_to_idx", "fields", "format")


def checked_index(index: SupportsIndex, length: int) -> int:
    """From 0. A PaddingIndex stays one."""
    number = operator.index(index)
    if not -length <= number < length:
        raise IndexError(f"index {number} is out of range for {length} samples")
    return like(index, number % length)


def like(index: object, number: int) -> int:
    return PaddingIndex(number) if isinstance(index, PaddingIndex) else number


class Composable(Dataset[Any]):
    """What all our datasets have."""

    def __len__(self) -> int:
        raise NotImplementedError

    def column(self, name: str) -> ColumnValues:
        """One field of every sample, as a tensor or a list, with no image decoded."""
        return self._column(name, None)

    def _column(self, name: str, chosen: Chosen | None) -> ColumnValues:
        raise NotImplementedError

    def select(self, which: Any) -> Composable:
        """The samples at some indices, or under a boolean mask. Nothing is read or rewritten."""
        return Selection(self, Chosen(mask_or_indices(which, len(self)), len(self)))

    def map(self, function: Callable[[Any], Any]) -> Composable:
        """Gives what `function` makes of each sample, after its transform."""
        if not callable(function):
            raise TypeError(f"map takes a function, not {type(function).__name__}")
        return Mapped(self, function)


class _Wrapper(Composable):
    """It has a copy of its dataset, so that it can be given a transform of its own."""

    def __init__(self, dataset: Composable) -> None:
        self.dataset = copy.copy(dataset)

    def __copy__(self) -> _Wrapper:
        other = object.__new__(type(self))
        vars(other).update(vars(self), dataset=copy.copy(self.dataset))
        return other

    def __getattr__(self, name: str) -> Any:
        if name not in (*_SHOWN, "targets"):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self.dataset, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _SETTINGS:
            setattr(self.dataset, name, value)
        else:
            super().__setattr__(name, value)


class Selection(_Wrapper):
    def __init__(self, dataset: Composable, chosen: Chosen) -> None:
        super().__init__(dataset)
        self.chosen = chosen

    def __len__(self) -> int:
        return self.chosen.length

    def __getitem__(self, index: SupportsIndex) -> Any:
        return self.dataset[like(index, self.chosen[checked_index(index, len(self))])]

    def column(self, name: str) -> ColumnValues:
        return self.dataset._column(name, self.chosen)  # noqa: SLF001

    def select(self, which: Any) -> Composable:
        indices = self.chosen.indices()[mask_or_indices(which, len(self))]
        return Selection(self.dataset, Chosen(indices, self.chosen.limit))

    @functools.cached_property
    def targets(self) -> list[Any]:
        return list(gathered(super().__getattr__("targets"), self.chosen.indices()))

    def __repr__(self) -> str:
        return f"{self.dataset!r}.select({len(self):,} samples)"


class Mapped(_Wrapper):
    def __init__(self, dataset: Composable, function: Callable[[Any], Any]) -> None:
        super().__init__(dataset)
        self.function = function

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: SupportsIndex) -> Any:
        return self.function(self.dataset[index])

    @property
    def __getitems__(self) -> Callable[[Sequence[int]], list[Any]] | None:
        inner = getattr(self.dataset, "__getitems__", None)
        return inner and (lambda indices: list(map(self.function, inner(indices))))

    def column(self, name: str) -> ColumnValues:
        return self.dataset.column(name)

    def select(self, which: Any) -> Composable:
        return Mapped(self.dataset.select(which), self.function)

    def __repr__(self) -> str:
        return f"{self.dataset!r}.map({name_of(self.function)})"


def without_maps(dataset: Any) -> tuple[Any, tuple[Callable[[Any], Any], ...]]:
    """What lies inside, and the functions in the order in which they are applied."""
    functions: tuple[Callable[[Any], Any], ...] = ()
    while type(dataset) is Mapped:
        dataset, functions = dataset.dataset, (dataset.function, *functions)
    return dataset, functions


def get_item(dataset: Any, index: Any) -> Any:
    """`dataset[index]`, where a PaddingIndex stays one through subsets and concatenations."""
    while isinstance(index, PaddingIndex) and type(dataset) in (Subset, ConcatDataset):
        if type(dataset) is Subset:
            dataset, index = dataset.dataset, PaddingIndex(dataset.indices[index])
        else:
            starts = [0, *dataset.cumulative_sizes]
            member = bisect.bisect(starts, index) - 1
            dataset, index = dataset.datasets[member], PaddingIndex(index - starts[member])
    return dataset[index]


def classes_of(dataset: Any) -> list[str]:
    while type(dataset) is Subset:
        dataset = dataset.dataset
    return list(getattr(dataset, "classes", ()))


def joined(columns: Sequence[ColumnValues]) -> ColumnValues:
    columns = [each for each in columns if len(each)] or columns[:1]
    tensors = [each for each in columns if isinstance(each, torch.Tensor)]
    if len(tensors) == len(columns) and len({each.shape[1:] for each in tensors}) == 1:
        return torch.cat(tensors)
    return list(itertools.chain.from_iterable(columns))


def column_of(dataset: Any, name: str) -> ColumnValues:
    """Also through torch's subsets and concatenations."""
    if isinstance(dataset, Composable):
        return dataset.column(name)
    if type(dataset) not in (Subset, ConcatDataset):
        raise TypeError(f'{type(dataset).__name__} is not from md.open, and has no column "{name}"')
    members: list[Any] = dataset.datasets if type(dataset) is ConcatDataset else [dataset.dataset]
    if any(hasattr(without_maps(each)[0], "shares") for each in members):
        raise TypeError(f"a mixture inside a {type(dataset).__name__} has no columns")
    if type(dataset) is ConcatDataset:
        return joined([column_of(each, name) for each in members])
    indices = integers(dataset.indices, "a Subset") % max(len(members[0]), 1)
    if isinstance(members[0], Composable):  # which reads no more than it has to
        chosen, indices = torch.unique(indices, return_inverse=True)
        members = [members[0].select(chosen)]
    subset: ColumnValues = gathered(column_of(members[0], name), indices)
    return subset
