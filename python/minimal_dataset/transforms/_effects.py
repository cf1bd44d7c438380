"""Colour, blur and erasure."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

from minimal_dataset.transforms import _arguments, _eager
from minimal_dataset.transforms._base import NativeTransform
from minimal_dataset.transforms._chain import Chain, Library, area_of, library_name, translates

_JITTERS = ("brightness", "contrast", "saturation", "hue")
_BITS = range(9)

Jitter = float | Sequence[float] | None


def add_effect(chain: Chain, library: Library, kind: str, **settings: Any) -> None:
    """Refuses what the library would refuse of the image that the chain gives."""
    amounts, white = settings.get("amounts", ()), chain.white
    if library is Library.V1 and white == 1 and kind in ("posterize", "equalize"):
        raise TypeError(f"torchvision's v1 cannot {kind} a float tensor")
    if kind == "solarize" and chain.is_tensor and max(amounts) > white:
        raise ValueError(f"the threshold is over {white}, the white of a {chain.dtype} image")
    if kind == "posterize" and not set(amounts) <= set(_BITS if chain.is_tensor else _BITS[1:]):
        raise ValueError("bits is not from 1 to 8")
    chain.add(kind, v1=chain.is_tensor and library is Library.V1, **settings)


def _jitter_range(value: Any, name: str) -> tuple[float, float] | None:
    """None where it changes nothing."""
    neutral, lowest, highest = (0, -0.5, 0.5) if name == "hue" else (1, 0, math.inf)
    if value is None:
        return None
    if isinstance(value, Real):
        spread = _arguments.spread(value, name)
        value = (neutral - spread if name == "hue" else max(neutral - spread, 0), neutral + spread)
    low, high = _arguments.pair(value, name)
    if not lowest <= low <= high <= highest:
        raise ValueError(f"{name} must be (min, max), from {lowest} to {highest}: {value!r}")
    return None if low == high == neutral else (low, high)


class ColorJitter(NativeTransform):
    """Changes brightness, contrast, saturation and hue by random amounts, in a random order."""

    def __init__(
        self,
        brightness: Jitter = None,
        contrast: Jitter = None,
        saturation: Jitter = None,
        hue: Jitter = None,
    ) -> None:
        super().__init__()
        self.brightness = _jitter_range(brightness, "brightness")
        self.contrast = _jitter_range(contrast, "contrast")
        self.saturation = _jitter_range(saturation, "saturation")
        self.hue = _jitter_range(hue, "hue")


@translates("ColorJitter")
def _color_jitter(transform: Any, library: Library, chain: Chain) -> None:
    with chain.group("random_order"):
        for name in _JITTERS:
            if (ends := getattr(transform, name)) is not None:
                add_effect(chain, library, name, range=_arguments.pair(ends, name))


class RandomPhotometricDistort(NativeTransform):
    """Changes each of these, and the order of the channels, with probability `p`."""

    def __init__(
        self,
        brightness: Sequence[float] = (0.875, 1.125),
        contrast: Sequence[float] = (0.5, 1.5),
        saturation: Sequence[float] = (0.5, 1.5),
        hue: Sequence[float] = (-0.05, 0.05),
        p: float = 0.5,
    ) -> None:
        super().__init__()
        for name, ends in zip(_JITTERS, (brightness, contrast, saturation, hue), strict=True):
            setattr(self, name, _arguments.pair(ends, name))
            _jitter_range(ends, name)
        self.p = _arguments.probability(p)


@translates("RandomChannelPermutation")
def _permute_channels(transform: Any, library: Library, chain: Chain) -> None:
    add_effect(chain, library, "permute_channels", amounts=range(6))


@translates("RandomPhotometricDistort")
def _photometric_distort(transform: Any, library: Library, chain: Chain) -> None:
    def add(*names: str) -> None:
        for name in names:
            with chain.with_chance(transform.p):
                ends = _arguments.pair(getattr(transform, name), name)
                add_effect(chain, library, name, range=ends)

    add("brightness")
    with chain.group("random_choice"):
        for names in (("contrast", "saturation", "hue"), ("saturation", "hue", "contrast")):
            with chain.with_chance(1):
                add(*names)
    with chain.with_chance(transform.p):
        _permute_channels(transform, library, chain)


def _grey_channels(count: Any) -> int:
    if count not in (1, 3):
        raise ValueError(f"num_output_channels must be 1 or 3: {count!r}")
    return int(count)


class Grayscale(NativeTransform):
    """Makes the image grey, with 1 channel or 3 equal ones."""

    def __init__(self, num_output_channels: int = 1) -> None:
        super().__init__()
        self.num_output_channels = _grey_channels(num_output_channels)


@translates("Grayscale")
def _grayscale(transform: Any, library: Library, chain: Chain) -> None:
    channels = _grey_channels(transform.num_output_channels)
    if library is Library.V1 and chain.is_tensor and chain.channels == 1:
        return  # it then never adds channels
    chain.channels = channels
    add_effect(chain, library, "grayscale", channels=chain.channels)


@translates("RGB")
def _rgb(transform: Any, library: Library, chain: Chain) -> None:
    if chain.channels == 1:
        chain.channels = 3
        add_effect(chain, library, "grayscale", channels=3)


class RandomGrayscale(NativeTransform):
    """With probability `p`, makes the image grey, and keeps its number of channels."""

    def __init__(self, p: float = 0.1) -> None:
        super().__init__()
        self.p = _arguments.probability(p)


class RandomSolarize(NativeTransform):
    """With probability `p`, inverts the values that are at or above `threshold`."""

    def __init__(self, threshold: float, p: float = 0.5) -> None:
        super().__init__()
        _arguments.number(threshold, "threshold")
        self.threshold = threshold
        self.p = _arguments.probability(p)


# Each class's step, and the attribute that holds its amount.
_BY_CHANCE = {
    "RandomAdjustSharpness": ("sharpness", "sharpness_factor"),
    "RandomAutocontrast": ("autocontrast", None),
    "RandomEqualize": ("equalize", None),
    "RandomGrayscale": ("grayscale", None),
    "RandomInvert": ("invert", None),
    "RandomPosterize": ("posterize", "bits"),
    "RandomSolarize": ("solarize", "threshold"),
}


@translates(*_BY_CHANCE)
def _by_chance(transform: Any, library: Library, chain: Chain) -> None:
    kind, name = _BY_CHANCE[library_name(transform)]
    amounts = (_arguments.number(getattr(transform, name), name),) if name else ()
    with chain.with_chance(transform.p):
        add_effect(chain, library, kind, amounts=amounts)


def _kernel_size(size: Any) -> tuple[int, int]:
    """(width, height), unlike torchvision's other sizes."""
    sides = _arguments.crop_size(size, "kernel_size")
    if not all(side % 2 for side in sides):
        raise ValueError(f"kernel_size must be odd: {size!r}")
    return sides


class GaussianBlur(NativeTransform):
    """Blurs with a sigma that is drawn from `sigma`. `kernel_size` is a side or (width, height)."""

    def __init__(
        self, kernel_size: int | Sequence[int], sigma: float | Sequence[float] = (0.1, 2.0)
    ) -> None:
        super().__init__()
        self.kernel_size = _kernel_size(kernel_size)
        ends = _arguments.numbers(sigma, "sigma")
        ends = ends * 2 if len(ends) == 1 else ends
        self.sigma = _arguments.interval(ends, "sigma", may_be_zero=False)


@translates("GaussianBlur")
def _gaussian_blur(transform: Any, library: Library, chain: Chain) -> None:
    width, height = _kernel_size(transform.kernel_size)
    sigma = _arguments.interval(transform.sigma, "sigma", may_be_zero=False)
    chain.add("gaussian_blur", height=height, width=width, range=sigma)


class RandomErasing(NativeTransform):
    """With probability `p`, fills a random rectangle with `value`; "random" is normal noise."""

    def __init__(
        self,
        p: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: float | str | Sequence[float] = 0.0,
        inplace: bool = False,
    ) -> None:
        super().__init__()
        self.p = _arguments.probability(p)
        self.scale = _arguments.interval(scale, "scale", may_be_zero=True)
        if self.scale[1] > 1:
            raise ValueError(f"scale must be from 0 to 1: {scale!r}")
        self.ratio = _arguments.interval(ratio, "ratio", may_be_zero=False)
        if not isinstance(value, str):
            _arguments.per_channel(value, "value")
        elif value != "random":
            raise ValueError(f'value must be numbers, or "random": {value!r}')
        self.value = value
        self.inplace = inplace

    def forward(self, image: Any) -> Any:
        erased = super().forward(image)
        return image.copy_(erased) if self.inplace and _eager.is_tensor(image) else erased


@translates("RandomErasing")
def _random_erasing(transform: Any, library: Library, chain: Chain) -> None:
    if library is Library.V1 and not chain.is_tensor:
        raise TypeError("it takes a tensor, and would be given a Pillow image")
    is_noise = transform.value is None or isinstance(transform.value, str)
    values = _arguments.numbers(0 if is_noise else transform.value, "value")
    fill = chain.per_channel(values, "value")
    with chain.with_chance(transform.p):
        chain.add("random_erasing", fill=fill, no_fill=is_noise, **area_of(transform, library))
