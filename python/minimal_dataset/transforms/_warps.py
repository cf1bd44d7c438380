"""Rotation, other affine maps, and perspective."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import Any

from minimal_dataset.transforms import _arguments
from minimal_dataset.transforms._arguments import Fill, InterpolationMode
from minimal_dataset.transforms._base import NativeTransform
from minimal_dataset.transforms._chain import Chain, Library, translates

_MODES = ("nearest", "nearest-exact", "bilinear", "bicubic")


class Warping(NativeTransform):
    """A transform that may sample between pixels, and fills where it finds none."""

    def __init__(self, interpolation: Any, fill: Fill) -> None:
        super().__init__()
        self.interpolation = InterpolationMode(interpolation)
        if self.interpolation.value not in _MODES:
            raise ValueError(f"interpolation must be one of {', '.join(_MODES)}: {interpolation!r}")
        _arguments.per_channel(_arguments.fill(fill), "fill")
        self.fill = fill


def warp_settings(transform: Any, library: Library, chain: Chain) -> dict[str, Any]:
    mode = chain.interpolation_of(transform, library)
    return {"v1": library is Library.V1, "interpolation": mode, **chain.fill_of(transform, library)}


def _angles(value: Any, name: str, lengths: tuple[int, ...] = (2,)) -> list[float]:
    """One range or two, end to end."""
    if isinstance(value, Real):
        return [-_arguments.spread(value, name), float(value)]
    angles = _arguments.sequence(value, name, lengths)
    if any(low > high for low, high in zip(angles[::2], angles[1::2], strict=True)):
        raise ValueError(f"{name} must be (min, max): {value!r}")
    return list(angles)


def _center(center: Any) -> tuple[float, float] | None:
    return None if center is None else _arguments.pair(center, "center")


def _turning(transform: Any, library: Library, chain: Chain) -> dict[str, Any]:
    center = _center(transform.center)
    return warp_settings(transform, library, chain) | {
        "range": _arguments.pair(transform.degrees, "degrees"),
        "has_center": center is not None,
        "center": center or (0, 0),
    }


class RandomRotation(Warping):
    """Turns anticlockwise by a random angle: from `degrees`, or from (-degrees, degrees)."""

    def __init__(
        self,
        degrees: float | Sequence[float],
        interpolation: Any = InterpolationMode.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill: Fill = 0,
    ) -> None:
        super().__init__(interpolation, fill)
        self.degrees = _angles(degrees, "degrees")
        self.expand = expand
        self.center = _center(center)


@translates("RandomRotation")
def _random_rotation(transform: Any, library: Library, chain: Chain) -> None:
    chain.add("rotate", expand=bool(transform.expand), **_turning(transform, library, chain))


class RandomAffine(Warping):
    """Turns clockwise, shifts, zooms and shears by random amounts, and keeps the size."""

    def __init__(
        self,
        degrees: float | Sequence[float],
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: float | Sequence[float] | None = None,
        interpolation: Any = InterpolationMode.NEAREST,
        fill: Fill = 0,
        center: Sequence[float] | None = None,
    ) -> None:
        super().__init__(interpolation, fill)
        self.degrees = _angles(degrees, "degrees")
        self.translate = None if translate is None else _arguments.pair(translate, "translate")
        if not all(0 <= share <= 1 for share in self.translate or ()):
            raise ValueError(f"translate must be from 0 to 1: {translate!r}")
        self.scale = (
            None if scale is None else _arguments.interval(scale, "scale", may_be_zero=False)
        )
        self.shear = None if shear is None else _angles(shear, "shear", (2, 4))
        self.center = _center(center)


@translates("RandomAffine")
def _random_affine(transform: Any, library: Library, chain: Chain) -> None:
    shear = _arguments.sequence(transform.shear or (0, 0), "shear", (2, 4))
    chain.add(
        "random_affine",
        translate=_arguments.pair(transform.translate or (0, 0), "translate"),
        scale=_arguments.pair(transform.scale or (1, 1), "scale"),
        shear=(*shear, 0, 0)[:4],
        **_turning(transform, library, chain),
    )


class RandomPerspective(Warping):
    """With probability `p`, moves each corner in by up to `distortion_scale` of half a side."""

    def __init__(
        self,
        distortion_scale: float = 0.5,
        p: float = 0.5,
        interpolation: Any = InterpolationMode.BILINEAR,
        fill: Fill = 0,
    ) -> None:
        super().__init__(interpolation, fill)
        if not 0 <= _arguments.number(distortion_scale, "distortion_scale") <= 1:
            raise ValueError(f"distortion_scale must be from 0 to 1: {distortion_scale!r}")
        self.distortion_scale = distortion_scale
        self.p = _arguments.probability(p)


@translates("RandomPerspective")
def _random_perspective(transform: Any, library: Library, chain: Chain) -> None:
    amounts = [_arguments.number(transform.distortion_scale, "distortion_scale")]
    with chain.with_chance(transform.p):
        chain.add("random_perspective", amounts=amounts, **warp_settings(transform, library, chain))
