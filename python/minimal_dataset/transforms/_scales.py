"""Resizing and zooming by chance, as detection and segmentation do."""

from __future__ import annotations

import operator
from array import array
from collections.abc import Sequence
from typing import Any

from minimal_dataset.transforms import _arguments
from minimal_dataset.transforms._arguments import Fill, InterpolationMode
from minimal_dataset.transforms._base import NativeTransform
from minimal_dataset.transforms._chain import Chain, Library, translates
from minimal_dataset.transforms._sizes import resampling


class _Resizing(NativeTransform):
    def __init__(self, interpolation: Any, antialias: bool | None) -> None:
        super().__init__()
        self.interpolation = InterpolationMode(interpolation)
        self.antialias = antialias


class RandomResize(_Resizing):
    """Resizes the shorter side to a random length, from `min_size` to below `max_size`."""

    def __init__(
        self,
        min_size: int,
        max_size: int,
        interpolation: Any = InterpolationMode.BILINEAR,
        antialias: bool | None = True,
    ) -> None:
        super().__init__(interpolation, antialias)
        _arguments.resize_size(operator.index(min_size), max_size)
        self.min_size = min_size
        self.max_size = max_size


@translates("RandomResize")
def _random_resize(transform: Any, library: Library, chain: Chain) -> None:
    low, high = map(operator.index, (transform.min_size, transform.max_size))
    chain.is_random |= high > low + 1
    chain.add(
        "random_resize", short_side=low, max_size=high, **resampling(transform, library, chain)
    )


def _short_sides(sizes: Any, max_size: Any) -> list[int]:
    sides = list(map(operator.index, sizes if isinstance(sizes, Sequence) else [sizes]))
    if min(sides, default=0) < 1 or (max_size is not None and operator.index(max_size) < 1):
        raise ValueError(f"min_size and max_size must be positive: {sizes!r}, {max_size!r}")
    return sides


class RandomShortestSize(_Resizing):
    """Resizes the shorter side to one of `min_size`, or less, to keep the longer in `max_size`."""

    def __init__(
        self,
        min_size: int | Sequence[int],
        max_size: int | None = None,
        interpolation: Any = InterpolationMode.BILINEAR,
        antialias: bool | None = True,
    ) -> None:
        super().__init__(interpolation, antialias)
        self.min_size = _short_sides(min_size, max_size)
        self.max_size = max_size


@translates("RandomShortestSize")
def _random_shortest_size(transform: Any, library: Library, chain: Chain) -> None:
    sides = _short_sides(transform.min_size, transform.max_size)
    chain.is_random |= len(sides) > 1
    chain.add(
        "random_shortest_size",
        sizes=array("i", (min(side, 1 << 30) for side in sides)).tobytes(),
        max_size=transform.max_size or 0,
        **resampling(transform, library, chain),
    )


class ScaleJitter(_Resizing):
    """Resizes to fit `target_size`, which is (width, height), times a random factor."""

    def __init__(
        self,
        target_size: Sequence[int],
        scale_range: Sequence[float] = (0.1, 2.0),
        interpolation: Any = InterpolationMode.BILINEAR,
        antialias: bool | None = True,
    ) -> None:
        super().__init__(interpolation, antialias)
        self.target_size = _arguments.crop_size(target_size, "target_size")
        self.scale_range = _arguments.interval(scale_range, "scale_range", may_be_zero=False)


@translates("ScaleJitter")
def _scale_jitter(transform: Any, library: Library, chain: Chain) -> None:
    width, height = map(operator.index, transform.target_size)
    scale = _arguments.interval(transform.scale_range, "scale_range", may_be_zero=False)
    chain.is_random |= scale[0] < scale[1]
    settings = resampling(transform, library, chain)
    chain.add("scale_jitter", width=width, height=height, scale=scale, **settings)


class RandomZoomOut(NativeTransform):
    """With probability `p`, puts the image anywhere on a canvas `side_range` times its size."""

    def __init__(
        self, fill: Fill = 0, side_range: Sequence[float] = (1.0, 4.0), p: float = 0.5
    ) -> None:
        super().__init__()
        _arguments.per_channel(_arguments.fill(fill), "fill")
        self.fill = fill
        self.side_range = _arguments.interval(side_range, "side_range", may_be_zero=False)
        if self.side_range[0] < 1:
            raise ValueError(f"side_range must not begin below 1: {side_range!r}")
        self.p = _arguments.probability(p)


@translates("RandomZoomOut")
def _random_zoom_out(transform: Any, library: Library, chain: Chain) -> None:
    scale = _arguments.pair(transform.side_range, "side_range")
    with chain.with_chance(transform.p):
        chain.add("random_zoom_out", scale=scale, **chain.fill_of(transform, library))
