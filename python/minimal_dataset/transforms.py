"""Image transforms with torchvision's names, arguments and results.

Given to a dataset, they describe steps that run in C. Called on a Pillow image or a tensor, they
run in Python, and draw from torch's global generator.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from minimal_dataset import _arguments, _eager
from minimal_dataset._arguments import InterpolationMode

__all__ = [
    "CenterCrop",
    "Compose",
    "InterpolationMode",
    "Normalize",
    "PILToTensor",
    "RandomCrop",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "RandomVerticalFlip",
    "Resize",
    "ToDtype",
    "ToImage",
    "ToTensor",
]

_RESIZED_CROP_TRIES = 10


class _Transform(torch.nn.Module):
    def extra_repr(self) -> str:
        settings = (item for item in vars(self).items() if item[0][0] != "_")
        return ", ".join(
            f"{name}={value if isinstance(value, InterpolationMode) else repr(value)}"
            for name, value in settings
            if name != "training"
        )


class Compose(_Transform):
    """Applies transforms, or any functions of one argument, in order."""

    def __init__(self, transforms: Sequence[Callable[[Any], Any]]) -> None:
        super().__init__()
        if not isinstance(transforms, Sequence) or not all(map(callable, transforms)):
            raise TypeError(f"transforms must be a sequence of callables: {transforms!r}")
        self.transforms = transforms

    def forward(self, image: Any) -> Any:
        for transform in self.transforms:
            image = transform(image)
        return image

    def extra_repr(self) -> str:
        return "\n".join(map(repr, self.transforms))


class Resize(_Transform):
    """Resizes to `size`: (height, width), or the shorter side, with the longer at most `max_size`."""

    def __init__(
        self,
        size: int | Sequence[int] | None,
        interpolation: Any = InterpolationMode.BILINEAR,
        max_size: int | None = None,
        antialias: bool | None = True,
    ) -> None:
        super().__init__()
        _arguments.resize_size(size, max_size)
        self.size = size
        self.interpolation = InterpolationMode(interpolation)
        self.max_size = max_size
        self.antialias = antialias

    def _target(self, height: int, width: int) -> tuple[int, int]:
        sides = _arguments.resize_size(self.size, self.max_size)
        if len(sides) == 2:
            return sides[0], sides[1]
        short, long = sorted((height, width))
        if sides:
            short, long = sides[0], sides[0] * long // short
        if self.max_size is not None and (long > self.max_size or not sides):
            short, long = self.max_size * short // long, self.max_size
        return (long, short) if width <= height else (short, long)

    def forward(self, image: Any) -> Any:
        mode = InterpolationMode(self.interpolation)
        return _eager.resize(image, self._target(*_eager.size(image)), mode, bool(self.antialias))


class CenterCrop(_Transform):
    """Crops the middle, after padding a smaller image with zeros."""

    def __init__(self, size: int | Sequence[int]) -> None:
        super().__init__()
        self.size = _arguments.crop_size(size)

    def forward(self, image: Any) -> Any:
        rows, columns = _arguments.crop_size(self.size)
        height, width = _eager.size(image)
        down, across = max(rows - height, 0), max(columns - width, 0)
        image = _eager.pad(image, (across // 2, down // 2, (across + 1) // 2, (down + 1) // 2))
        top, left = round((height + down - rows) / 2), round((width + across - columns) / 2)
        return _eager.crop(image, top, left, rows, columns)


def _draw_offset(room: int) -> int:
    return int(torch.randint(0, room + 1, ()))


def _draw_between(low: float, high: float) -> float:
    return torch.empty(1).uniform_(low, high).item()


class RandomCrop(_Transform):
    """Pads, and then crops at a random place."""

    def __init__(
        self,
        size: int | Sequence[int],
        padding: int | Sequence[int] | None = None,
        pad_if_needed: bool = False,
        fill: float | Sequence[float] | None = 0,
        padding_mode: str = "constant",
    ) -> None:
        super().__init__()
        _arguments.padding(padding)
        _arguments.fill(fill)
        self.size = _arguments.crop_size(size)
        self.padding = padding
        self.pad_if_needed = pad_if_needed
        self.fill = fill
        self.padding_mode = _arguments.padding_mode(padding_mode)

    def forward(self, image: Any) -> Any:
        rows, columns = _arguments.crop_size(self.size)
        left, top, right, bottom = _arguments.padding(self.padding)
        height, width = _eager.size(image)
        height, width = top + height + bottom, left + width + right
        down, across = max(rows - height, 0), max(columns - width, 0)
        if (down or across) and not self.pad_if_needed:
            raise ValueError(
                f"a random crop of {columns}x{rows} pixels is larger than the image, "
                f"{width}x{height} with any padding; resize it first, or set pad_if_needed"
            )
        padding = (left + across, top + down, right + across, bottom + down)
        image = _eager.pad(image, padding, self.padding_mode, _arguments.fill(self.fill))
        rooms = (height + 2 * down - rows, width + 2 * across - columns)
        top, left = (_draw_offset(room) if room else 0 for room in rooms)
        return _eager.crop(image, top, left, rows, columns)


class RandomResizedCrop(_Transform):
    """Crops a random share of the area, of a random shape, and resizes that to `size`."""

    def __init__(
        self,
        size: int | Sequence[int],
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: Any = InterpolationMode.BILINEAR,
        antialias: bool | None = True,
    ) -> None:
        super().__init__()
        self.size = _arguments.crop_size(size)
        self.scale = _arguments.interval(scale, "scale", may_be_zero=True)
        self.ratio = _arguments.interval(ratio, "ratio", may_be_zero=False)
        self.interpolation = InterpolationMode(interpolation)
        self.antialias = antialias

    def _draw_box(self, height: int, width: int) -> tuple[int, int, int, int]:
        narrowest, widest = self.ratio
        for _ in range(_RESIZED_CROP_TRIES):
            area = height * width * _draw_between(*self.scale)
            ratio = math.exp(_draw_between(math.log(narrowest), math.log(widest)))
            rows, columns = round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))
            if 0 < rows <= height and 0 < columns <= width:
                return _draw_offset(height - rows), _draw_offset(width - columns), rows, columns
        # The largest central crop of an allowed shape.
        rows = min(height, max(round(width / narrowest), 1))
        columns = min(width, max(round(height * widest), 1))
        return (height - rows) // 2, (width - columns) // 2, rows, columns

    def forward(self, image: Any) -> Any:
        image = _eager.crop(image, *self._draw_box(*_eager.size(image)))
        mode = InterpolationMode(self.interpolation)
        return _eager.resize(image, _arguments.crop_size(self.size), mode, bool(self.antialias))


class _RandomFlip(_Transform):
    _vertical: bool

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = _arguments.probability(p)

    def forward(self, image: Any) -> Any:
        return _eager.flip(image, vertical=self._vertical) if torch.rand(1) < self.p else image


class RandomHorizontalFlip(_RandomFlip):
    """Swaps left and right, with probability `p`."""

    _vertical = False


class RandomVerticalFlip(_RandomFlip):
    """Swaps top and bottom, with probability `p`."""

    _vertical = True


class PILToTensor(_Transform):
    """Makes a Pillow image a uint8 CHW tensor. A tensor passes through."""

    def forward(self, image: Any) -> Any:
        return image if isinstance(image, torch.Tensor) else _eager.to_tensor(image)


class ToImage(PILToTensor):
    """The same as PILToTensor: the result is a plain tensor, with no wrapper type."""


class ToTensor(_Transform):
    """Makes a Pillow image a float CHW tensor, from 0 to 1. A tensor passes through."""

    def forward(self, image: Any) -> Any:
        if isinstance(image, torch.Tensor):
            return image
        tensor = _eager.to_tensor(image).contiguous()
        if tensor.dtype != torch.uint8:
            return tensor
        return tensor.to(torch.get_default_dtype()).div_(255)


class ToDtype(_Transform):
    """Converts a tensor's type, and with `scale` its range too. A Pillow image passes through."""

    def __init__(self, dtype: torch.dtype, scale: bool = False) -> None:
        super().__init__()
        if not isinstance(dtype, torch.dtype):
            raise ValueError(f"dtype must be a torch.dtype: {dtype!r}")
        self.dtype = dtype
        self.scale = scale

    def forward(self, image: Any) -> Any:
        if not _eager.is_tensor(image):
            return image
        return _eager.rescale(image, self.dtype) if self.scale else image.to(self.dtype)


class Normalize(_Transform):
    """Gives (value - mean) / std for each channel of a float tensor."""

    def __init__(self, mean: Sequence[float], std: Sequence[float], inplace: bool = False) -> None:
        super().__init__()
        self.mean = list(_arguments.numbers(mean, "mean"))
        self.std = list(_arguments.std(std))
        self.inplace = inplace

    def forward(self, image: Any) -> Any:
        if not _eager.is_tensor(image) or not image.is_floating_point():
            raise TypeError(
                "Normalize takes a float tensor; put ToTensor(), or ToImage() and "
                "ToDtype(torch.float32, scale=True), before it"
            )
        mean, std = (
            torch.as_tensor(values, dtype=image.dtype, device=image.device).view(-1, 1, 1)
            for values in (self.mean, self.std)
        )
        return (image.sub_(mean) if self.inplace else image.sub(mean)).div_(std)
