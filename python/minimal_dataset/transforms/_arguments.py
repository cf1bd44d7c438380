"""Reading the arguments of transforms, in all the forms that torchvision takes.

Each function raises TypeError or ValueError for what torchvision rejects, at once or on first use.
"""

from __future__ import annotations

import enum
import math
import operator
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from minimal_dataset import _core

# One number or one for each channel; or those by type, with "others" for the rest.
Fill = float | Sequence[float] | Mapping[Any, Any] | None

# Our classes in `fields`, which may stand for these of torchvision's `tv_tensors`.
TYPE_NAMES = {
    "minimal_dataset.Image": "Image",
    "minimal_dataset.Mask": "Mask",
    "minimal_dataset.Boxes": "BoundingBoxes",
    "minimal_dataset.Keypoints": "KeyPoints",
}
IMAGE_TYPES = ("minimal_dataset.Image", "torchvision.Image", "PIL.Image", "torch.Tensor")


class InterpolationMode(enum.Enum):
    """torchvision's modes. Also made from its own enum, a mode's text, or Pillow's number."""

    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    BOX = "box"
    HAMMING = "hamming"
    LANCZOS = "lanczos"

    @classmethod
    def _missing_(cls, value: object) -> InterpolationMode | None:
        if isinstance(value, int):
            return next((mode for mode, number in PILLOW_FILTERS.items() if number == value), None)
        return cls(value.value) if isinstance(value, enum.Enum) else None


PILLOW_FILTERS = {
    InterpolationMode.NEAREST: 0,
    InterpolationMode.NEAREST_EXACT: 0,
    InterpolationMode.LANCZOS: 1,
    InterpolationMode.BILINEAR: 2,
    InterpolationMode.BICUBIC: 3,
    InterpolationMode.BOX: 4,
    InterpolationMode.HAMMING: 5,
}


def _integers(value: Any, name: str, lengths: tuple[int, ...]) -> tuple[int, ...]:
    values = value if isinstance(value, Sequence) else [value]
    if len(values) not in lengths:
        raise ValueError(f"{name} must be an integer or a sequence of {lengths} of them: {value!r}")
    try:
        return tuple(map(operator.index, values))
    except TypeError:
        raise TypeError(f"{name} must be an integer or a sequence of them: {value!r}") from None


def _sides(value: Any, name: str) -> tuple[int, ...]:
    sides = _integers(value, name, (1, 2))
    if min(sides) < 1:
        raise ValueError(f"{name} must be positive: {value!r}")
    return sides


def crop_size(size: Any, name: str = "size") -> tuple[int, int]:
    """(height, width)."""
    sides = _sides(int(size) if isinstance(size, float) else size, name)
    return sides[0], sides[-1]


def resize_size(size: Any, max_size: Any) -> tuple[int, ...]:
    """(height, width), (shorter side,), or () where max_size alone decides."""
    sides = () if size is None else _sides(size, "size")
    if max_size is None:
        if not sides:
            raise ValueError("max_size must be an integer when size is None")
    elif len(sides) == 2:
        raise ValueError("max_size can only be given where size is that of the shorter side")
    elif operator.index(max_size) <= max(sides, default=0):
        raise ValueError(f"max_size = {max_size} must be greater than size = {size}")
    return sides


def padding(value: Any) -> tuple[int, ...]:
    """(left, top, right, bottom)."""
    return (_integers(value, "padding", (1, 2, 4)) * 4)[:4]


def padding_mode(mode: Any) -> str:
    if mode not in _core.PADDING_MODES:
        raise ValueError(f"padding_mode must be one of {', '.join(_core.PADDING_MODES)}: {mode!r}")
    return str(mode)


def numbers(value: Any, name: str) -> tuple[float, ...]:
    """One number, or one for each channel."""
    values = value.tolist() if hasattr(value, "tolist") else value
    values = values if isinstance(values, Sequence) else [values]
    if not values or not all(type(v) is float or isinstance(v, Real) for v in values):
        raise TypeError(f"{name} must be a number, or one for each channel: {value!r}")
    return tuple(map(float, values))


def number(value: Any, name: str) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number: {value!r}")
    return float(value)


def spread(value: Any, name: str) -> float:
    """One number that stands for a range on both sides of some centre."""
    if not number(value, name) >= 0:
        raise ValueError(f"where {name} is one number, it must not be negative: {value!r}")
    return float(value)


def sequence(value: Any, name: str, lengths: tuple[int, ...]) -> tuple[float, ...]:
    wanted = f"{name} must be a sequence of {' or '.join(map(str, lengths))} numbers"
    if not isinstance(value, Sequence):
        raise TypeError(f"{wanted}: {value!r}")
    if len(value) not in lengths:
        raise ValueError(f"{wanted}: {value!r}")
    return tuple(number(member, f"each of {name}") for member in value)


def pair(value: Any, name: str) -> tuple[float, float]:
    first, second = sequence(value, name, (2,))
    return first, second


def shares(p: Any, count: int) -> tuple[float, ...]:
    """Weights, scaled to add up to 1."""
    weights = (1.0,) * count if p is None else sequence(p, "p", (count,))
    if min(weights, default=0) < 0 or not 0 < sum(weights) < math.inf:
        raise ValueError(f"p must not be negative, or all zero: {p!r}")
    return tuple(weight / sum(weights) for weight in weights)


def per_channel(value: Any, name: str) -> tuple[float, ...]:
    values = numbers(value, name)
    if len(values) not in (1, 3):
        raise ValueError(f"{name} must be one number, or three: {value!r}")
    return values


def type_name(key: Any) -> str:
    """With its package, so that none need be imported."""
    return f"{key.__module__.partition('.')[0]}.{key.__name__}" if isinstance(key, type) else key


def by_type(setting: Any, names: Sequence[str], default: Any = None) -> Any:
    """A setting for the first of those types that it has, if it goes by type."""
    if not isinstance(setting, Mapping):
        return setting
    values = {type_name(key): value for key, value in setting.items()}
    return next((values[name] for name in (*names, "others") if name in values), default)


def for_annotation(setting: Any, name: str, default: Any = None) -> Any:
    """`name` is that of one of our classes."""
    ours = f"minimal_dataset.{name}"
    return by_type(setting, (f"torchvision.{TYPE_NAMES[ours]}", ours), default)


def fill(value: Any) -> tuple[float, ...]:
    """An image's."""
    value = by_type(value, IMAGE_TYPES)
    return numbers(0 if value is None else value, "fill")


def std(value: Any) -> tuple[float, ...]:
    values = numbers(value, "std")
    if not all(values):
        raise ValueError(f"std must not be zero: {value!r}")
    return values


def interval(value: Any, name: str, *, may_be_zero: bool) -> tuple[float, float]:
    low, high = pair(value, name)
    if not 0 <= low <= high < math.inf or (low == 0 and not may_be_zero):
        raise ValueError(f"{name} must be (min, max), and positive: {value!r}")
    return low, high


def probability(p: Any) -> float:
    if not 0 <= p <= 1:
        raise ValueError(f"p must be from 0 to 1: {p!r}")
    return float(p)
