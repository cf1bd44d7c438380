"""Seeing through a user's dataset, and torch's Subset and ConcatDataset, to what it is made of."""

from __future__ import annotations

import bisect
import dataclasses
import itertools
import sys
from array import array
from collections.abc import Sequence
from typing import Any

from torch.utils.data import ConcatDataset, Subset

from minimal_dataset import _core
from minimal_dataset._data.dataset import BaseDataset, part_of
from minimal_dataset._data.folder import IMAGE_AND_LABEL, ImageFolder, read_samples, same_samples
from minimal_dataset._data.part import OnlyPythonError, PaddingIndex, Part, Reader
from minimal_dataset._data.view import View
from minimal_dataset.transforms._compile import compile_transform

_AS_PILLOW = (IMAGE_AND_LABEL[0]._replace(mode="clipped"), IMAGE_AND_LABEL[1])


@dataclasses.dataclass(frozen=True)
class NativeDataset:
    """A dataset that the core reads, as it stands at one moment."""

    view: View
    parts: list[Part]  # all with the same Python steps
    python_columns: list[int]  # those that Python code gets, sample by sample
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


def _chosen(indices: Sequence[int], subset: Any) -> array[int]:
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


def _check_torchvision(dataset: Any, module: Any) -> None:
    if type(dataset) not in (module.ImageFolder, module.DatasetFolder):
        raise OnlyPythonError(f"{type(dataset).__name__} is a subclass, and may behave differently")
    is_pillow = sys.modules["torchvision"].get_image_backend() == "PIL"
    if dataset.loader is not module.pil_loader and not (
        dataset.loader is module.default_loader and is_pillow
    ):
        raise OnlyPythonError("it has a loader of its own")
    code = (module.pil_loader, module.default_loader, type(dataset).__getitem__)
    if any(getattr(function, "__module__", None) != module.__name__ for function in code):
        raise OnlyPythonError("torchvision's loading code has been replaced")
    if getattr(sys.modules.get("PIL.ImageFile"), "LOAD_TRUNCATED_IMAGES", False):
        raise OnlyPythonError("Pillow is set to load truncated images, which the core refuses")


def _check_alike(parts: list[Part]) -> None:
    """That their samples can share a batch."""
    first, *others = parts
    if not all(
        part.reader.handle.agrees(first.reader.handle) and part.shape == first.shape
        for part in others
    ):
        raise OnlyPythonError("its parts have different fields")
    if any((part.python_steps, part.width) != (first.python_steps, first.width) for part in others):
        raise OnlyPythonError("its parts have different Python steps")
    if len({tuple(each.views for each in part.pipelines.values()) for part in parts}) > 1:
        raise OnlyPythonError("its parts have different numbers of views")


class Resolver:
    """Finds out whether the core can read a dataset. It keeps what it made for as long as the
    dataset stays the same. `shows_samples` is whether the user's code gets them one by one."""

    def __init__(self, dataset: object, shows_samples: bool = False) -> None:
        self._dataset = dataset
        self._shows_samples = shows_samples
        self.forget()

    def __reduce__(self) -> tuple[Any, ...]:
        return Resolver, (self._dataset, self._shows_samples)

    def forget(self) -> None:
        self.python_reason = ""  # why only Python can read it
        self.members: list[Any] = []  # the datasets inside its subsets and concatenations
        self._native: NativeDataset | None = None
        self._folders: dict[int, tuple[list[Any], Reader]] = {}
        self._view: View | None = None

    @property
    def native(self) -> NativeDataset | None:
        """As it was last resolved. None if only Python can read it."""
        if not (self._native or self.python_reason):
            self.resolve(self._shows_samples)
        return self._native

    def resolve(self, shows_samples: bool) -> None:
        """Reads the dataset's attributes again."""
        self._shows_samples, self.members = shows_samples, []
        parts: list[Part] = []
        try:
            samples = self._flatten(self._dataset, parts, ends=[0])
            _check_alike(parts)
        except OnlyPythonError as reason:
            self._native, self.python_reason = None, str(reason)
            return
        readers = [part.reader for part in parts]
        indices = None if isinstance(samples, range) else samples
        if not self._view or (self._view.readers, self._view.indices) != (readers, indices):
            self._view = View(readers, indices)
        columns = sorted(range(parts[0].width) if shows_samples else parts[0].python_steps)
        self._native, self.python_reason = NativeDataset(self._view, parts, columns), ""

    def _flatten(self, dataset: Any, parts: list[Part], ends: list[int]) -> range | array[int]:
        """Appends its parts and their ends, and gives its samples' indices in all parts joined."""
        if type(dataset) is Subset:
            return _chosen(self._flatten(dataset.dataset, parts, ends), dataset.indices)
        if type(dataset) is ConcatDataset:
            start, members = ends[-1], [self._flatten(m, parts, ends) for m in dataset.datasets]
            if list(itertools.accumulate(map(len, members))) != list(dataset.cumulative_sizes):
                raise OnlyPythonError("its parts have changed their lengths since they were joined")
            if all(isinstance(member, range) for member in members):
                return range(start, ends[-1])
            return array("q", itertools.chain(*members))
        self.members.append(dataset)
        parts.append(self._part_of(dataset))
        ends.append(ends[-1] + parts[-1].reader.length)
        return range(*ends[-2:])

    def _part_of(self, dataset: Any) -> Part:
        module, name = sys.modules.get("torchvision.datasets.folder"), type(dataset).__name__
        if module and isinstance(dataset, module.DatasetFolder):
            _check_torchvision(dataset, module)
            return self._torchvision_part(dataset)
        if not isinstance(dataset, BaseDataset):
            raise OnlyPythonError(f"{name} is written in Python")
        if not _is_plain(dataset):
            raise OnlyPythonError(f"{name} is a subclass that gets samples its own way")
        return part_of(dataset)

    def _torchvision_part(self, dataset: Any) -> Part:
        pipeline = compile_transform(dataset.transform, False, keeps_pillow=self._shows_samples)
        if self._shows_samples and pipeline.ends_as_pillow:
            raise OnlyPythonError("its samples are Pillow images, which your code would expect")
        samples = list(dataset.samples)
        known = self._folders.get(id(dataset))
        if not known or not same_samples(known[0], samples):
            known = self._folders[id(dataset)] = (samples, read_samples(samples, _AS_PILLOW))
        return Part(known[1], pipeline, 1, dataset.target_transform)
