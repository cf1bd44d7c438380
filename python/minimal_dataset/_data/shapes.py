"""The `fields=` argument: the shape of a sample, and what says more of a field than its name."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from minimal_dataset import _checks
from minimal_dataset.transforms._boxes import box_format

_MODES = ("RGB", "RGBA", "L", "L16")


@dataclasses.dataclass(frozen=True)
class Named:
    name: str

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise TypeError(f"md.{type(self).__name__} takes a field's name, not {self.name!r}")


@dataclasses.dataclass(frozen=True)
class Image(Named):
    """In `fields`: an image, a list of them, or their paths.

    Args:
        mode: "RGB", "RGBA", "L" for grey, or "L16" for all 16 bits of it.
        transform: In place of the dataset's, and with random choices of its own.
    """

    mode: str = "RGB"
    transform: Callable[[Any], Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mode not in _MODES:
            raise ValueError(f"mode must be one of {', '.join(_MODES)}, not {self.mode!r}")
        _checks.function("transform", self.transform)


@dataclasses.dataclass(frozen=True)
class Mask(Named):
    """In `fields`: an image of class numbers, as `[H, W]`; or objects' polygons or run lengths,
    as `[N, H, W]`. It follows the sample's image through its transform."""


@dataclasses.dataclass(frozen=True)
class Boxes(Named):
    """In `fields`: boxes as `float32 [N, 4]`, which follow the sample's image.

    Args:
        format: "xyxy", "xywh" or "cxcywh".
        normalized: They are shares of the image's sides, and not pixels.
        stored_format, stored_normalized: By default as COCO and YOLO have them, and in any other
            source the same as those two.
    """

    format: str = "xyxy"
    normalized: bool = False
    _: dataclasses.KW_ONLY
    stored_format: str | None = None
    stored_normalized: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "format", box_format(self.format))
        if self.stored_format is not None:
            object.__setattr__(self, "stored_format", box_format(self.stored_format))


@dataclasses.dataclass(frozen=True)
class Keypoints(Named):
    """In `fields`: each object's points as `float32 [N, K, 2]`, which follow the sample's image.

    Args:
        normalized: They are shares of the image's sides, and not pixels.
        dims: The numbers that are stored for a point, 2 or 3, where their count allows both.
        visibility: Adds a third number: the stored one or 1, and 0 once a step cuts the point off.
    """

    _: dataclasses.KW_ONLY
    normalized: bool = False
    dims: int | None = None
    visibility: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dims not in (None, 2, 3):
            raise ValueError(f"dims must be 2 or 3, not {self.dims!r}")


@dataclasses.dataclass(frozen=True)
class Stack:
    """In `fields`: several fields of single numbers as one tensor, as for several labels."""

    names: Sequence[str]

    def __post_init__(self) -> None:
        names = () if isinstance(self.names, str) else tuple(self.names)
        if not names or not all(isinstance(name, str) for name in names):
            raise TypeError(f"md.Stack takes a list of fields' names, not {self.names!r}")
        object.__setattr__(self, "names", names)


Leaf: TypeAlias = str | Named | Stack
Fields: TypeAlias = Leaf | Sequence["Fields"] | Mapping[Any, "Fields"]
Shape: TypeAlias = int | list["Shape"] | dict[Any, "Shape"]  # of the numbers of leaves


def flatten(fields: Fields) -> tuple[list[Leaf], Shape | None]:
    """The shape is None for a plain tuple."""
    leaves: list[Leaf] = []

    def shape_of(part: Any) -> Shape:
        if isinstance(part, Leaf):
            leaves.append(part)
            return len(leaves) - 1
        if isinstance(part, Mapping):
            return {key: shape_of(value) for key, value in part.items()}
        if not isinstance(part, Sequence) or isinstance(part, bytes):
            raise TypeError(
                f"fields must be a list or tuple of names, or a dict of them, not {fields!r}"
            )
        return list(map(shape_of, part))

    shape = shape_of([fields] if isinstance(fields, Leaf) else fields)
    return leaves, None if shape == list(range(len(leaves))) else shape


def spelled_out(shape: Shape | None, width: int) -> Shape:
    return [*range(width)] if shape is None else shape


def names_in(leaves: Sequence[Leaf]) -> list[str]:
    return [
        name
        for leaf in leaves
        for name in (
            leaf.names
            if isinstance(leaf, Stack)
            else [leaf.name if isinstance(leaf, Named) else leaf]
        )
    ]


def arrange(shape: Shape | None, values: Sequence[Any], sequence: Callable[[Any], Any]) -> Any:
    """A sample has tuples, and a batch lists, as torch collates them."""
    if shape is None:
        return sequence(values)
    if isinstance(shape, int):
        return values[shape]
    if isinstance(shape, dict):
        return {key: arrange(part, values, sequence) for key, part in shape.items()}
    return sequence(arrange(part, values, sequence) for part in shape)
