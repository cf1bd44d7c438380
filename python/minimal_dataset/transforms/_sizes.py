"""Resizing, cropping, padding and flipping."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch

from minimal_dataset import _pillow
from minimal_dataset.transforms import _arguments, _eager
from minimal_dataset.transforms._arguments import Fill, InterpolationMode
from minimal_dataset.transforms._base import Transform
from minimal_dataset.transforms._chain import Chain, Library, area_of, library_name, translates

_RESIZED_CROP_TRIES = 10


def _crop_size(transform: Any) -> dict[str, int]:
    height, width = _arguments.crop_size(transform.size)
    return {"height": height, "width": width}


def resampling(transform: Any, library: Library, chain: Chain) -> dict[str, Any]:
    mode = chain.interpolation_of(transform, library)
    is_exact = InterpolationMode(transform.interpolation) is InterpolationMode.NEAREST_EXACT
    is_smooth = chain.is_tensor and mode != "nearest"
    return {
        "interpolation": mode,
        "across_first": library is not Library.OURS and _pillow.resizes_across_first(),
        "exact_masks": is_exact and "mask" in chain.annotations,
        "no_antialias": is_smooth and not transform.antialias,
        "v1": is_smooth and library is Library.V1 and chain.dtype == torch.uint8,
    }


def _padding(
    transform: Any, library: Library, chain: Chain, padding: tuple[int, ...]
) -> dict[str, Any]:
    if min(padding) < 0:
        raise ValueError("negative padding is not implemented in C")
    mode = _arguments.padding_mode(transform.padding_mode)
    fill = chain.fill_of(transform, library) if mode == "constant" else {}
    return {"padding": padding, "padding_mode": mode, **fill}


class Resize(Transform):
    """Resizes to `size`: (height, width), or the shorter side, the longer at most `max_size`."""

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


@translates("Resize")
def _resize(transform: Any, library: Library, chain: Chain) -> None:
    sides = _arguments.resize_size(transform.size, transform.max_size)
    names = ("height", "width") if len(sides) == 2 else ("short_side",)
    sizes = dict(zip(names, sides, strict=False), max_size=int(transform.max_size or 0))
    chain.add("resize", **sizes, **resampling(transform, library, chain))


class CenterCrop(Transform):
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


@translates("CenterCrop")
def _center_crop(transform: Any, library: Library, chain: Chain) -> None:
    chain.add("center_crop", **_crop_size(transform))


class Pad(Transform):
    """Pads all sides, or (left and right, top and bottom), or (left, top, right, bottom)."""

    def __init__(
        self,
        padding: int | Sequence[int],
        fill: Fill = 0,
        padding_mode: str = "constant",
    ) -> None:
        super().__init__()
        _arguments.padding(padding)
        _arguments.fill(fill)
        self.padding = padding
        self.fill = fill
        self.padding_mode = _arguments.padding_mode(padding_mode)

    def forward(self, image: Any) -> Any:
        padding = _arguments.padding(self.padding)
        return _eager.pad(image, padding, self.padding_mode, _arguments.fill(self.fill))


@translates("Pad")
def _pad(transform: Any, library: Library, chain: Chain) -> None:
    chain.add("pad", **_padding(transform, library, chain, _arguments.padding(transform.padding)))


class RandomCrop(Transform):
    """Pads, and then crops at a random place."""

    def __init__(
        self,
        size: int | Sequence[int],
        padding: int | Sequence[int] | None = None,
        pad_if_needed: bool = False,
        fill: Fill = 0,
        padding_mode: str = "constant",
    ) -> None:
        super().__init__()
        _arguments.padding(padding or 0)
        _arguments.fill(fill)
        self.size = _arguments.crop_size(size)
        self.padding = padding
        self.pad_if_needed = pad_if_needed
        self.fill = fill
        self.padding_mode = _arguments.padding_mode(padding_mode)

    def forward(self, image: Any) -> Any:
        rows, columns = _arguments.crop_size(self.size)
        left, top, right, bottom = _arguments.padding(self.padding or 0)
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
        top, left = (_eager.draw_offset(room) if room else 0 for room in rooms)
        return _eager.crop(image, top, left, rows, columns)


@translates("RandomCrop")
def _random_crop(transform: Any, library: Library, chain: Chain) -> None:
    padding = _arguments.padding(transform.padding or 0)
    if library is Library.V2:  # which stores left, right, top, bottom
        padding = (padding[0], padding[2], padding[1], padding[3])
    if_needed = bool(transform.pad_if_needed)
    settings = _padding(transform, library, chain, padding) if any(padding) or if_needed else {}
    pads_twice = library is Library.V1 and any(padding) and if_needed
    v1 = pads_twice and transform.padding_mode in ("reflect", "symmetric")
    chain.add("random_crop", v1=v1, pad_if_needed=if_needed, **settings, **_crop_size(transform))


class RandomResizedCrop(Transform):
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
            area = height * width * _eager.draw_between(*self.scale)
            ratio = math.exp(_eager.draw_between(math.log(narrowest), math.log(widest)))
            rows, columns = round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))
            if 0 < rows <= height and 0 < columns <= width:
                top, left = _eager.draw_offset(height - rows), _eager.draw_offset(width - columns)
                return top, left, rows, columns
        # The largest central crop of an allowed shape.
        rows = min(height, max(round(width / narrowest), 1))
        columns = min(width, max(round(height * widest), 1))
        return (height - rows) // 2, (width - columns) // 2, rows, columns

    def forward(self, image: Any) -> Any:
        image = _eager.crop(image, *self._draw_box(*_eager.size(image)))
        mode = InterpolationMode(self.interpolation)
        return _eager.resize(image, _arguments.crop_size(self.size), mode, bool(self.antialias))


@translates("RandomResizedCrop")
def _random_resized_crop(transform: Any, library: Library, chain: Chain) -> None:
    settings = area_of(transform, library) | resampling(transform, library, chain)
    settings["exact_masks"] = False  # as in torchvision
    chain.add("random_resized_crop", **settings, **_crop_size(transform))


class _RandomFlip(Transform):
    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = _arguments.probability(p)

    def forward(self, image: Any) -> Any:
        is_vertical = isinstance(self, RandomVerticalFlip)
        return _eager.flip(image, vertical=is_vertical) if torch.rand(1) < self.p else image


class RandomHorizontalFlip(_RandomFlip):
    """Swaps left and right, with probability `p`."""


class RandomVerticalFlip(_RandomFlip):
    """Swaps top and bottom, with probability `p`."""


@translates("RandomHorizontalFlip", "RandomVerticalFlip")
def _flip(transform: Any, library: Library, chain: Chain) -> None:
    axis = "vertical" if library_name(transform) == "RandomVerticalFlip" else "horizontal"
    chain.add(f"random_{axis}_flip", probability=_arguments.probability(transform.p))
