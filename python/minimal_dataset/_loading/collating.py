"""Collating samples that have annotations, or images of unequal sizes."""

from __future__ import annotations

import dataclasses
import dis
import types
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils.data import default_collate

from minimal_dataset import _checks
from minimal_dataset._data.outputs import Output
from minimal_dataset._data.shapes import Shape
from minimal_dataset.transforms._samples import tv_name

_LONGEST_MULTIPLE = 1 << 20


@dataclasses.dataclass(frozen=True)
class PadCollate:
    """A `collate_fn` that pads images and masks at the bottom and right, to the batch's largest.

    Boxes, keypoints, objects' masks and labels batch to lists. Where the core makes the images, it
    pads them too.

    Args:
        multiple: The height and width are rounded up to a multiple of it.
        fill: For images, as they are after their transform.
        mask_fill: For masks of class numbers. Those of objects are padded with 0.
    """

    multiple: int = 1
    fill: float = 0
    mask_fill: int = 255

    def __post_init__(self) -> None:
        if _checks.integer("multiple", self.multiple, 1) > _LONGEST_MULTIPLE:
            raise ValueError(f"multiple can be at most {_LONGEST_MULTIPLE}, not {self.multiple}")
        for name in ("fill", "mask_fill"):
            if not isinstance(getattr(self, name), int | float):
                raise TypeError(f"{name} must be one number, not {getattr(self, name)!r}")

    def __call__(self, samples: Sequence[Any]) -> Any:
        return collate(samples, self)

    def fill_for(self, kind: str | None) -> float | None:
        """By the kind of an output. None for one that is not padded."""
        fills = {"image": self.fill, "pixels": self.fill, "mask": self.mask_fill, "instances": 0}
        return fills.get(kind or "")


def _padded(values: Sequence[torch.Tensor], multiple: int, fill: float, stacks: bool) -> Any:
    size = [-(-max(v.shape[axis] for v in values) // multiple) * multiple for axis in (-2, -1)]
    first = values[0].as_subclass(torch.Tensor)
    if not first.is_floating_point() and torch.tensor(fill).to(first.dtype).item() != fill:
        raise ValueError(f"{str(first.dtype).removeprefix('torch.')} cannot be padded with {fill}")
    results: Any = (
        first.new_full((len(values), *first.shape[:-2], *size), fill)
        if stacks
        else [first.new_full((*value.shape[:-2], *size), fill) for value in values]
    )
    for result, value in zip(results, values, strict=True):
        if (result.shape[:-2], result.dtype) != (value.shape[:-2], value.dtype):
            raise RuntimeError(
                "images or masks of different channels or types cannot share a batch"
            )
        result[..., : value.shape[-2], : value.shape[-1]] = value
    return results


def _are_coordinates(value: Any) -> bool:
    if tv_name(value) or not isinstance(value, torch.Tensor):
        return tv_name(value) in ("BoundingBoxes", "KeyPoints")
    return value.is_floating_point() and (value.dim(), *value.shape[-1:]) in ((2, 4), (3, 2))


def _image_in(value: Any) -> torch.Tensor | None:
    if isinstance(value, Mapping | tuple | list):
        members = value.values() if isinstance(value, Mapping) else value
        return next((image for each in members if (image := _image_in(each)) is not None), None)
    is_image = isinstance(value, torch.Tensor) and value.dim() == 3 and tv_name(value) != "Mask"
    return value if is_image and not _are_coordinates(value) else None


@dataclasses.dataclass(frozen=True)
class _Collation:
    images: list[Any]  # each sample's first
    padding: PadCollate | None
    outputs: Sequence[Output]

    def _guess(self, values: Sequence[Any], objects: Sequence[Any] | None) -> Output:
        """What values of no known field are. `objects` are the coordinates beside them."""
        first, image = values[0], self.images[0]
        if not isinstance(first, torch.Tensor):
            return Output(per_object=(objects is not None and isinstance(first, list)) or None)
        if _are_coordinates(first):
            return Output(kind="boxes")
        pairs = zip(values, self.images, strict=True)
        if image is not None and all(v.shape[-2:] == own.shape[-2:] for v, own in pairs):
            is_alike = first.shape == image.shape and first.dtype == image.dtype
            if (
                first is image
                or tv_name(first) == "Image"
                or (is_alike and first.is_floating_point())
            ):
                return Output(kind="image")
            is_one = first.dim() == 2 or (objects is None and {len(v) for v in values} == {1})
            return Output(kind="mask" if is_one else "instances")
        lengths = [value.shape[:1] for value in values]
        return Output(per_object=lengths == [each.shape[:1] for each in objects or ()] or None)

    def _of_leaves(self, values: Sequence[Any], output: Output) -> Any:
        fill = self.padding.fill_for(output.kind) if self.padding else None
        if self.padding and fill is not None and isinstance(values[0], torch.Tensor):
            return _padded(values, self.padding.multiple, fill, not output.is_ragged)
        is_nested = output.field and not isinstance(values[0], torch.Tensor | int | float)
        return list(values) if output.is_ragged or is_nested else default_collate(list(values))

    def __call__(self, values: Sequence[Any], shape: Shape | None, objects: Any = None) -> Any:
        first = values[0]
        if isinstance(shape, int):
            return self._of_leaves(values, self.outputs[shape])
        if not isinstance(first, Mapping | tuple | list) or (objects and isinstance(first, list)):
            return self._of_leaves(values, self._guess(values, objects))
        keys = list(first) if isinstance(first, Mapping) else range(len(first))
        if any(len(value) != len(first) for value in values):
            raise RuntimeError(f"the samples of a batch must all have the same fields, as {keys}")
        columns = {key: [value[key] for value in values] for key in keys}
        objects = next((each for each in columns.values() if _are_coordinates(each[0])), None)
        is_same = isinstance(shape, list) and keys == range(len(shape))
        parts = (
            shape
            if isinstance(shape, dict)
            else dict(enumerate(shape))
            if shape and is_same
            else {}
        )
        results = {key: self(each, parts.get(key), objects) for key, each in columns.items()}
        return results if isinstance(first, Mapping) else list(results.values())


def collate(
    samples: Sequence[Any],
    padding: PadCollate | None,
    shape: Shape | None = None,
    outputs: Sequence[Output] = (),
) -> Any:
    """As the core would, as far as the samples still have that shape of those outputs."""
    return _Collation(list(map(_image_in, samples)), padding, outputs)(samples, shape)


def _instructions(function: Any) -> list[tuple[str, Any]]:
    steps = dis.get_instructions(function)
    return [(step.opname, step.arg if "FAST" in step.opname else step.argval) for step in steps]


_TRANSPOSING = [
    _instructions(function)
    for function in (
        lambda batch: tuple(zip(*batch)),  # noqa: B905
        lambda batch: tuple(zip(*batch, strict=True)),
        lambda batch: tuple(zip(*batch, strict=False)),
        lambda batch: list(zip(*batch)),  # noqa: B905
    )
]


def only_transposes(function: object) -> bool:
    """Whether it is the usual `tuple(zip(*batch))`, which can run anywhere and touches no value."""
    return (
        type(function) is types.FunctionType
        and function.__globals__.keys().isdisjoint(function.__code__.co_names)
        and _instructions(function) in _TRANSPOSING
    )
