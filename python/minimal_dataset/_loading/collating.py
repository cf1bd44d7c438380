"""Collating samples that have annotations, or images of unequal sizes."""

from __future__ import annotations

import dataclasses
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

    def _guess(self, values: Sequence[Any], objects: Any, is_beside_image: bool) -> Output:
        """What values of no known field are. `objects` are the coordinates beside them."""
        first, image = values[0], self.images[0]
        if not isinstance(first, torch.Tensor):
            return Output(is_listed=bool(objects) and isinstance(first, list))
        if _are_coordinates(first):
            return Output(kind="boxes")
        pairs = zip(values, self.images, strict=True)
        if image is not None and all(v.shape[-2:] == own.shape[-2:] for v, own in pairs):
            if first is image or tv_name(first) == "Image":
                return Output(kind="image")
            if first.dim() > 2 and (objects or not is_beside_image):
                return Output(kind="instances")
            is_image = first.shape == image.shape and tv_name(first) != "Mask"
            return Output(kind="image" if is_image and first.dtype == image.dtype else "mask")
        lengths = [value.shape[:1] for value in values]
        return Output(is_listed=lengths == [each.shape[:1] for each in objects or ()])

    def _of_leaves(self, values: Sequence[Any], output: Output) -> Any:
        fill = self.padding.fill_for(output.kind) if self.padding else None
        if self.padding and fill is not None:
            return _padded(values, self.padding.multiple, fill, not output.is_ragged)
        return list(values) if output.is_ragged else default_collate(list(values))

    def __call__(
        self, values: Sequence[Any], shape: Shape | None, beside: Sequence[Any] = ()
    ) -> Any:
        """`beside` are all the columns of the tuple or dict that they lie in."""
        first, output = values[0], self.outputs[shape] if isinstance(shape, int) else None
        if output and (isinstance(first, torch.Tensor) or (output.is_listed and not output.kind)):
            return self._of_leaves(values, output)
        if output and output.kind in ("image", "pixels") and isinstance(first, list):
            return list(values)
        objects = next((each for each in beside if _are_coordinates(each[0])), None)
        if not isinstance(first, Mapping | tuple | list) or (objects and isinstance(first, list)):
            is_beside_image = any(each[0] is self.images[0] for each in beside)
            return self._of_leaves(values, self._guess(values, objects, is_beside_image))
        keys = list(first) if isinstance(first, Mapping) else range(len(first))
        if any(len(value) != len(first) for value in values):
            raise RuntimeError(f"the samples of a batch must all have the same fields, as {keys}")
        columns = {key: [value[key] for value in values] for key in keys}
        parts = shape if isinstance(shape, dict) else {}
        if isinstance(shape, list) and keys == range(len(shape)):
            parts = dict(enumerate(shape))
        beside = list(columns.values())
        results = {key: self(each, parts.get(key), beside) for key, each in columns.items()}
        return results if isinstance(first, Mapping) else list(results.values())


def collate(
    samples: Sequence[Any],
    padding: PadCollate | None,
    shape: Shape | None = None,
    outputs: Sequence[Output] = (),
) -> Any:
    """As the core would, as far as the samples still have that shape of those outputs."""
    return _Collation(list(map(_image_in, samples)), padding, outputs)(samples, shape)
