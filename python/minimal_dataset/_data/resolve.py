"""Seeing through a user's dataset, and torch's Subset and ConcatDataset, to what it is made of."""

from __future__ import annotations

import dataclasses
import itertools
from array import array
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

from torch.utils.data import ConcatDataset, Subset

from minimal_dataset import _core
from minimal_dataset._data.composing import Mapped, Selection, without_maps
from minimal_dataset._data.dataset import BaseDataset, part_of
from minimal_dataset._data.folder import ImageFolder
from minimal_dataset._data.mixture import Mixture, mixture_in
from minimal_dataset._data.part import OnlyPythonError, Part
from minimal_dataset._data.stock import Readers, stock_part
from minimal_dataset._data.view import Place, View

_MOST_LISTED = 10**8  # of a mixture's positions
_LISTED_AT_ONCE = 1 << 16


@dataclasses.dataclass(frozen=True)
class NativeDataset:
    """A dataset that the core reads, as it stands at one moment."""

    view: View
    parts: list[Part]
    python_columns: list[int]  # those that Python code gets, sample by sample
    shows_samples: bool  # it gets them whole
    defers_images: bool = False

    @property
    def is_random(self) -> bool:
        return any(
            each.is_random for part in self.parts for each in (part.pipeline, *part.own.values())
        )

    @property
    def transforms(self) -> list[_core.Transform]:
        pipelines = (part.pipeline for part in self.parts)
        return [each.deferring if self.defers_images else each.native for each in pipelines]


def unwrap_subsets(dataset: Any) -> tuple[Any, list[Any]]:
    """The dataset inside any subsets, and their indices, the outermost first."""
    subsets = []
    while type(dataset) is Subset:
        subsets.append(dataset.indices)
        dataset = dataset.dataset
    return dataset, subsets


@dataclasses.dataclass(frozen=True)
class _FirstEpoch:
    """What `mixture[i]` gives, among the samples of all parts. There may be too many to list."""

    mixture: Mixture
    samples: _Indices

    def __len__(self) -> int:
        return len(self.mixture)

    def __getitem__(self, index: int) -> int:
        position = range(len(self))[index]
        return self.samples[self.mixture.samples_at(position, position + 1)[0]]

    def __iter__(self) -> Iterator[int]:
        if len(self) > _MOST_LISTED:
            raise ValueError(
                f"a mixture of {len(self):,} samples is too long to be joined, packed or given to "
                f"a sampler, which takes up to {_MOST_LISTED:,}"
            )
        for start in range(0, len(self), _LISTED_AT_ONCE):
            positions = self.mixture.samples_at(start, start + _LISTED_AT_ONCE)
            yield from map(self.samples.__getitem__, positions)


_Indices: TypeAlias = "range | array[int] | _FirstEpoch"


class _Around(NamedTuple):
    """What the datasets around one add to it."""

    maps: tuple[Callable[[Any], Any], ...] = ()
    place: Place | None = None  # in the outermost mixture


def _chosen(indices: _Indices, subset: Any) -> array[int]:
    subset = subset.tolist() if hasattr(subset, "tolist") else subset
    try:
        return array("q", map(indices.__getitem__, subset))
    except IndexError:
        raise IndexError(f"a Subset has an index out of range for {len(indices)} samples") from None


def _is_plain(dataset: BaseDataset) -> bool:
    base = ImageFolder if isinstance(dataset, ImageFolder) else BaseDataset
    kind = type(dataset)
    return all(
        getattr(kind, method, None) is getattr(base, method, None)
        for method in ("__getitem__", "__getitems__", "__len__")
    )


def _check_alike(parts: list[Part], is_mixed: bool) -> None:
    """That their samples can share a batch."""
    first, *others = parts
    if not all(part.agrees_with(first) for part in others):
        raise OnlyPythonError("its parts have different fields")
    steps = (first.python_steps, first.shown)
    if not is_mixed and any((part.python_steps, part.shown) != steps for part in others):
        raise OnlyPythonError("its parts have different Python steps")
    if len({tuple(each.views for each in part.pipelines.values()) for part in parts}) > 1:
        raise OnlyPythonError("its parts have different numbers of views")


class Resolver:
    """Finds out whether the core can read a dataset. It keeps what it made for as long as the
    dataset stays the same. `shows_samples` is whether the user's code gets them one by one.
    Where a dataset `is_indexed`, as by a sampler, a mixture is no more than its `[i]`."""

    is_padded = False  # by a PadCollate
    refusal = ""  # a reason from outside why only Python may read it

    def __init__(
        self, dataset: object, shows_samples: bool = False, is_indexed: bool = False
    ) -> None:
        self._dataset = dataset
        self._shows_samples, self._is_indexed = shows_samples, is_indexed
        self.forget()

    def __reduce__(self) -> tuple[Any, ...]:
        return Resolver, (self._dataset, self._shows_samples, self._is_indexed)

    def forget(self) -> None:
        self.python_reason = ""  # why only Python can read it
        self.members: list[Any] = []  # the datasets inside its subsets and concatenations
        self.inner_mixtures: list[Mixture] = []  # the mixtures among those
        self._native: NativeDataset | None = None
        self._readers: Readers = {}
        self._view: View | None = None

    @property
    def native(self) -> NativeDataset | None:
        """As it was last resolved. None if only Python can read it."""
        if not (self._native or self.python_reason):
            self.resolve(self._shows_samples, self._is_indexed)
        return self._native

    @property
    def mixture(self) -> Mixture | None:
        """The one that decides the order, whose samples the view then has."""
        return None if self._is_indexed else mixture_in(self._dataset)

    def resolve(self, shows_samples: bool, is_indexed: bool = False) -> None:
        """Reads the dataset's attributes again."""
        self._shows_samples, self._is_indexed, self.members = shows_samples, is_indexed, []
        self.inner_mixtures = []
        self._parts: list[Part] = []
        self._places: list[Place] = []
        self._end, self._is_mixed = 0, False
        try:
            if self.refusal:
                raise OnlyPythonError(self.refusal)
            samples = self._flatten(self._dataset, _Around())
            _check_alike(parts := self._parts, self._is_mixed)
        except OnlyPythonError as reason:
            self._native, self.python_reason = None, str(reason)
            return
        if isinstance(samples, _FirstEpoch):
            samples = samples.samples if self.mixture else array("q", samples)
        shown = sorted({column for part in parts for column in part.shown})
        for part in parts:
            part.store(shown)
        indices = samples if isinstance(samples, array) else None
        view, made_of = self._view, ([part.reader for part in parts], indices, self._places)
        if not view or (view.readers, view.indices, view.places) != made_of:
            self._view = view = View(*made_of)
        shows_samples |= any(part.maps or part.joint for part in parts)
        with_steps = {column for part in parts for column in part.python_steps}
        columns = sorted(range(parts[0].width) if shows_samples else with_steps)
        self._native, self.python_reason = NativeDataset(view, parts, columns, shows_samples), ""

    def _flatten(self, dataset: Any, around: _Around) -> _Indices:
        """Adds its parts, and gives its samples' indices in all parts joined."""
        if type(dataset) is Mapped:
            inner, maps = without_maps(dataset)
            return self._flatten(inner, around._replace(maps=maps + around.maps))
        if type(dataset) is Subset:
            return _chosen(self._flatten(dataset.dataset, around), dataset.indices)
        if type(dataset) is ConcatDataset:
            members = [(member, around) for member in dataset.datasets]
            return self._joined(members, dataset.cumulative_sizes)
        if type(dataset) is Mixture:
            return _FirstEpoch(dataset, self._mixed(dataset, around))
        chosen = None
        if type(dataset) is Selection:
            dataset, chosen = dataset.dataset, dataset.chosen
        self.members.append(dataset)
        part = self._part_of(dataset, self._shows_samples or bool(around.maps))
        part.maps = around.maps
        self._parts.append(part)
        self._places.append((around.place or Place())._replace(chosen=chosen))
        start, self._end = self._end, self._end + (chosen or part.reader).length
        return range(start, self._end)

    def _mixed(self, mixture: Mixture, around: _Around) -> _Indices:
        self._is_mixed, members = True, []
        if mixture is not mixture_in(self._dataset):
            self.inner_mixtures.append(mixture)
        for number, share in enumerate(mixture.shares):
            place = around.place or Place(None, share.source, number * (mixture is self.mixture))
            members.append((share.dataset, around._replace(place=place)))
        return self._joined(members, mixture.starts[1:])

    def _joined(self, datasets: list[tuple[Any, _Around]], ends: list[int]) -> _Indices:
        start, members = self._end, list(itertools.starmap(self._flatten, datasets))
        if list(itertools.accumulate(map(len, members))) != list(ends):
            raise OnlyPythonError("its parts have changed their lengths since they were joined")
        if all(isinstance(member, range) for member in members):
            return range(start, self._end)
        return array("q", itertools.chain(*members))

    def _part_of(self, dataset: Any, is_shown: bool) -> Part:
        if part := stock_part(dataset, is_shown, self.is_padded, self._readers):
            return part
        name = type(dataset).__name__
        if not isinstance(dataset, BaseDataset):
            raise OnlyPythonError(f"{name} is written in Python")
        if not _is_plain(dataset):
            raise OnlyPythonError(f"{name} is a subclass that gets samples its own way")
        return part_of(dataset)
