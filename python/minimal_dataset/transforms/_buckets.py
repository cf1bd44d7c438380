"""Aspect buckets: a few sizes of about one area, so that images keep their shapes in a batch."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from typing import Any, Literal

from minimal_dataset import _checks
from minimal_dataset.transforms import _eager
from minimal_dataset.transforms._arguments import InterpolationMode
from minimal_dataset.transforms._base import Transform
from minimal_dataset.transforms._chain import Chain, Library, translates

Sizes = tuple[tuple[int, int], ...]
_LONGEST_SIDE = 1 << 20


def bucket_sizes(area: int, step: int = 64, max_ratio: float = 4) -> list[tuple[int, int]]:
    """The usual (height, width) pairs for `ResizeToBucket`, from the tallest to the widest.

    Args:
        area: The most pixels of one, such as `1024 * 1024`.
        step: Each side is a multiple of it.
        max_ratio: Of the longer side to the shorter.
    """
    area, step = _checks.integer("area", area, 1), _checks.integer("step", step, 1)
    sizes: set[tuple[int, int]] = set()
    for side in range(step, min(area // step, _LONGEST_SIDE) + 1, step):
        other = area // side // step * step
        if max(side, other) <= max_ratio * min(side, other):
            sizes |= {(side, other), (other, side)}
    if not sizes:
        raise ValueError(
            f"no size in steps of {step} has an area of up to {area} and a ratio of up to "
            f"{max_ratio}; the area is in pixels, such as 512 * 512"
        )
    return sorted(sizes, key=lambda size: (size[1] / size[0], size))


def checked_sizes(sizes: Any) -> Sizes:
    try:
        pairs = [(height, width) for height, width in sizes]
    except (TypeError, ValueError):
        pairs = []
    if not pairs:
        raise ValueError(f"sizes must be a list of (height, width) pairs, not {sizes!r}")
    return tuple(
        (_checks.integer("height", h, 1), _checks.integer("width", w, 1)) for h, w in pairs
    )


def nearest(sizes: Sizes, height: int, width: int) -> tuple[int, int]:
    def factor(size: tuple[int, int]) -> float:
        products = width * size[0], height * size[1]
        return max(products) / min(products)

    return min(sizes, key=factor)


def _is_central(crop: object) -> bool:
    if crop not in ("random", "center"):
        raise ValueError(f'crop must be "random" or "center", not {crop!r}')
    return crop == "center"


class ResizeToBucket(Transform):
    """Resizes just to cover the (height, width) that is nearest in aspect, and crops to it.

    Our loader makes each batch of one such size.
    """

    def __init__(
        self,
        sizes: Sequence[Sequence[int]],
        interpolation: Any = InterpolationMode.BILINEAR,
        crop: Literal["random", "center"] = "random",
    ) -> None:
        super().__init__()
        _is_central(crop)
        self.sizes = list(checked_sizes(sizes))
        self.interpolation = InterpolationMode(interpolation)
        self.crop = crop

    def forward(self, image: Any) -> Any:
        height, width = _eager.size(image)
        rows, columns = nearest(checked_sizes(self.sizes), height, width)
        cover = (
            max((2 * height * columns + width) // (2 * width), rows),
            max((2 * width * rows + height) // (2 * height), columns),
        )
        image = _eager.resize(image, cover, InterpolationMode(self.interpolation), antialias=True)
        top, left = (
            round(room / 2) if _is_central(self.crop) or not room else _eager.draw_offset(room)
            for room in (cover[0] - rows, cover[1] - columns)
        )
        return _eager.crop(image, top, left, rows, columns)


@translates("ResizeToBucket")
def _resize_to_bucket(transform: Any, library: Library, chain: Chain) -> None:
    sides = [min(side, _LONGEST_SIDE + 1) for s in checked_sizes(transform.sizes) for side in s]
    is_central = _is_central(transform.crop)
    chain.is_random |= not is_central
    chain.add(
        "resize_to_bucket",
        sizes=array("i", sides).tobytes(),
        interpolation=chain.interpolation_of(transform, library),
        is_central=is_central,
    )
