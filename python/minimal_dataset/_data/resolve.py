"""Seeing through a user's dataset to parts that the core can read."""

from __future__ import annotations

import dataclasses
import itertools
import sys
from array import array
from typing import Any, NamedTuple

from torch.utils.data import ConcatDataset, Subset

from minimal_dataset import _core
from minimal_dataset._data.dataset import BaseDataset
from minimal_dataset._data.folder import IMAGE_AND_LABEL, ImageFolder, read_samples, same_samples
from minimal_dataset._data.part import Part, Reader
from minimal_dataset._data.view import View
from minimal_dataset.transforms._compile import compile_transform

_TENSOR_STEPS = frozenset({"ToTensor", "ToImage", "PILToTensor"})
_AS_PILLOW = (IMAGE_AND_LABEL[0]._replace(clips_16_bits=True), IMAGE_AND_LABEL[1])


class _OnlyPythonError(Exception):
    """Its text says why the core cannot read a dataset."""


@dataclasses.dataclass(frozen=True)
class Native:
    """A dataset that the core reads, as it stands at one moment."""

    view: View
    parts: list[Part]  # all with the same Python steps


class _Flat(NamedTuple):
    parts: list[Part]
    indices: array[int] | None

    @property
    def total(self) -> int:
        return sum(part.reader.length for part in self.parts)

    @property
    def places(self) -> array[int] | range:
        return range(self.total) if self.indices is None else self.indices


def _name(dataset: object) -> str:
    return type(dataset).__name__


def _is_plain(dataset: BaseDataset) -> bool:
    base = ImageFolder if isinstance(dataset, ImageFolder) else BaseDataset
    kind = type(dataset)
    return all(
        getattr(kind, method, None) is getattr(base, method, None)
        for method in ("__getitem__", "__getitems__", "__len__")
    )


def _check_torchvision(dataset: Any, module: Any) -> None:
    if type(dataset) not in (module.ImageFolder, module.DatasetFolder):
        raise _OnlyPythonError(f"{_name(dataset)} is a subclass, and may behave differently")
    is_pillow = sys.modules["torchvision"].get_image_backend() == "PIL"
    if dataset.loader is not module.pil_loader and not (
        dataset.loader is module.default_loader and is_pillow
    ):
        raise _OnlyPythonError("it has a loader of its own")
    code = (module.pil_loader, module.default_loader, type(dataset).__getitem__)
    if any(getattr(function, "__module__", None) != module.__name__ for function in code):
        raise _OnlyPythonError("torchvision's loading code has been replaced")
    if getattr(sys.modules.get("PIL.ImageFile"), "LOAD_TRUNCATED_IMAGES", False):
        raise _OnlyPythonError("Pillow is set to load truncated images, which the core refuses")


def _kinds(reader: Reader) -> list[tuple[bool, str]]:
    """Equal for readers whose samples can share a batch."""
    return _core.dataset_describe(reader.handle)


class Recogniser:
    """Keeps what it made for as long as the dataset stays the same."""

    def __init__(self) -> None:
        self._shows_samples = False
        self._folders: dict[int, tuple[list[Any], Reader | str]] = {}
        self._view: View | None = None

    def recognise(self, dataset: object, shows_samples: bool) -> Native | str:
        """Or why only Python can read it. `shows_samples` if user code gets them one by one."""
        self._shows_samples = shows_samples
        try:
            parts, indices = self._flatten(dataset)
        except _OnlyPythonError as reason:
            return str(reason)
        if any(_kinds(part.reader) != _kinds(parts[0].reader) for part in parts[1:]):
            return "its parts have different fields"
        if any(
            (part.python_steps, part.width) != (parts[0].python_steps, parts[0].width)
            for part in parts[1:]
        ):
            return "its parts have different Python steps"
        if any(part.pipeline.views != parts[0].pipeline.views for part in parts[1:]):
            return "its parts have different numbers of views"
        readers = [part.reader for part in parts]
        if not self._view or (self._view.readers, self._view.indices) != (readers, indices):
            self._view = View(readers, indices)
        return Native(self._view, parts)

    def _flatten(self, dataset: Any) -> _Flat:
        module = sys.modules.get("torchvision.datasets.folder")
        if type(dataset) is Subset:
            return self._subset(dataset)
        if type(dataset) is ConcatDataset:
            return self._concatenation(dataset)
        if module and isinstance(dataset, module.DatasetFolder):
            _check_torchvision(dataset, module)
            return _Flat([self._torchvision_part(dataset)], None)
        if not isinstance(dataset, BaseDataset):
            raise _OnlyPythonError(f"{_name(dataset)} is written in Python")
        if not _is_plain(dataset):
            raise _OnlyPythonError(f"{_name(dataset)} is a subclass that gets samples its own way")
        part = dataset._part()
        if isinstance(part, str):
            raise _OnlyPythonError(part)
        return _Flat([part], None)

    def _subset(self, dataset: Subset[Any]) -> _Flat:
        inner = self._flatten(dataset.dataset)
        places, chosen = inner.places, dataset.indices
        chosen = chosen.tolist() if hasattr(chosen, "tolist") else chosen
        try:
            return _Flat(inner.parts, array("q", map(places.__getitem__, chosen)))
        except IndexError:
            raise IndexError(
                f"a Subset has an index out of range for {len(places)} samples"
            ) from None

    def _concatenation(self, dataset: ConcatDataset[Any]) -> _Flat:
        members = [self._flatten(member) for member in dataset.datasets]
        ends = list(itertools.accumulate(len(member.places) for member in members))
        if ends != list(dataset.cumulative_sizes):
            raise _OnlyPythonError("its parts have changed their lengths since they were joined")
        parts = [part for member in members for part in member.parts]
        if all(member.indices is None for member in members):
            return _Flat(parts, None)
        indices, offset = array("q"), 0
        for member in members:
            indices.extend(place + offset for place in member.places)
            offset += member.total
        return _Flat(parts, indices)

    def _torchvision_part(self, dataset: Any) -> Part:
        pipeline = compile_transform(dataset.transform, exif_rotate=False)
        steps = (*pipeline.native_steps, *pipeline.python_steps)
        if self._shows_samples and _TENSOR_STEPS.isdisjoint(steps):
            raise _OnlyPythonError("its samples may be Pillow images, which your code would expect")
        samples = list(dataset.samples)
        known = self._folders.get(id(dataset))
        if not known or not same_samples(known[0], samples):
            known = self._folders[id(dataset)] = (samples, read_samples(samples, _AS_PILLOW))
        if isinstance(known[1], str):
            raise _OnlyPythonError(known[1])
        return Part.of(known[1], pipeline, 1, dataset.target_transform)
