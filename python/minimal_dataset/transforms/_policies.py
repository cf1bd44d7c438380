"""RandAugment, TrivialAugmentWide and AutoAugment: random choices among the same operations."""

from __future__ import annotations

import functools
import operator
from typing import Any, NamedTuple

import torch

from minimal_dataset.transforms._arguments import Fill, InterpolationMode
from minimal_dataset.transforms._autoaugment import AutoAugmentPolicy, Policy, learned_policy
from minimal_dataset.transforms._chain import Chain, Library, translates
from minimal_dataset.transforms._effects import add_effect
from minimal_dataset.transforms._warps import Warping, warp_settings

# torchvision's name for each operation, in its order, and the kind of step that it is.
_WARPS = {
    "ShearX": "shear_x",
    "ShearY": "shear_y",
    "TranslateX": "translate_x",
    "TranslateY": "translate_y",
    "Rotate": "rotate",
}
_FACTORS = {
    "Brightness": "brightness",
    "Color": "saturation",
    "Contrast": "contrast",
    "Sharpness": "sharpness",
}
_UNSIGNED = ("Posterize", "Solarize", "AutoContrast", "Equalize")
_RANDOM_OPERATIONS = ("Identity", *_WARPS, *_FACTORS, *_UNSIGNED)
_LEARNED_OPERATIONS = (*_WARPS, *_FACTORS, *_UNSIGNED, "Invert")
_LEARNED_BINS = 10


class _Strongest(NamedTuple):
    """The magnitudes of the last bin."""

    shear: float
    translation: float
    is_relative: bool  # the translation is a share of the side
    rotation: float
    factor: float
    dropped_bits: int


_USUAL = _Strongest(0.3, 150 / 331, True, 30, 0.9, 4)
_WIDE = _Strongest(0.99, 32, False, 135, 0.99, 6)


@functools.lru_cache(maxsize=32)
def _magnitudes(space: _Strongest, bins: int, white: int, is_v1: bool) -> dict[str, list[float]]:
    """From torch.linspace, as torchvision's are: their last bit can decide a threshold."""

    def ramp(start: float, end: float, dtype: torch.dtype = torch.float32) -> list[float]:
        return torch.linspace(start, end, bins, dtype=dtype, device="cpu").tolist()

    shifts = ramp(0, space.translation, torch.float64 if space.is_relative else torch.float32)
    dropped = torch.arange(bins, device="cpu") / ((bins - 1) / space.dropped_bits)
    return {
        **dict.fromkeys(("ShearX", "ShearY"), ramp(0, space.shear)),
        **dict.fromkeys(("TranslateX", "TranslateY"), shifts),
        **dict.fromkeys(_FACTORS, ramp(0, space.factor)),
        "Rotate": ramp(0, space.rotation),
        "Posterize": (8 - dropped.round() if is_v1 else (8 - dropped).round()).tolist(),
        "Solarize": ramp(255, 0) if is_v1 else [white * share for share in ramp(1, 0)],
    }


def _bins(count: Any) -> int:
    if operator.index(count) < 2:
        raise ValueError(f"num_magnitude_bins must be at least 2: {count!r}")
    return operator.index(count)


def _bin(index: Any, bins: int) -> int:
    if not -bins <= operator.index(index) < bins:
        raise ValueError(f"magnitude must be below num_magnitude_bins = {bins}: {index!r}")
    return operator.index(index)


class _Operations:
    """Adds a policy transform's operations to a chain."""

    def __init__(
        self, transform: Any, library: Library, chain: Chain, space: _Strongest, bins: int
    ) -> None:
        if library is Library.V2:
            self._check_space(transform)
        self.library, self.chain, self.space, self.bins = library, chain, space, bins
        self.warp = warp_settings(transform, library, chain)
        self.magnitudes = _magnitudes(space, bins, chain.white, library is Library.V1)

    @staticmethod
    def _check_space(transform: Any) -> None:
        """Programs edit this table of v2's, to leave operations out."""
        space = transform._AUGMENTATION_SPACE
        names = _LEARNED_OPERATIONS if hasattr(transform, "policy") else _RANDOM_OPERATIONS
        if tuple(space) != names or not all(
            function.__module__ == type(transform).__module__
            and function.__qualname__.startswith(type(transform).__qualname__)
            and is_signed == (name in _WARPS or name in _FACTORS)
            for name, (function, is_signed) in space.items()
        ):
            raise ValueError("its table of operations was changed")

    def add(self, name: str, index: int | None) -> None:
        """Adds one member, with the magnitude of that bin, or else of a random one."""
        sizes = self.magnitudes.get(name, [])
        if sizes and index is not None:
            sizes = [sizes[_bin(index, self.bins)]]
        signed = (*sizes, *(-size for size in sizes))
        if name in _WARPS:
            is_relative = self.space.is_relative and name.startswith("Translate")
            self.chain.add(_WARPS[name], amounts=signed, is_relative=is_relative, **self.warp)
        elif name in _FACTORS:
            factors = tuple(1 + size for size in signed)
            add_effect(self.chain, self.library, _FACTORS[name], amounts=factors)
        elif name in _LEARNED_OPERATIONS:
            add_effect(self.chain, self.library, name.lower(), amounts=tuple(sizes))
        elif name == "Identity":
            self.chain.add("random_apply")  # with no members
        else:
            raise ValueError(f"{name!r} is not an operation")

    def add_any(self, index: int | None) -> None:
        with self.chain.group("random_choice"):
            for name in _RANDOM_OPERATIONS:
                self.add(name, index)


def _operation_count(count: Any) -> int:
    if not isinstance(count, int) or count < 0:
        raise ValueError(f"num_ops must be an integer that is not negative: {count!r}")
    return count


class RandAugment(Warping):
    """Applies `num_ops` random operations, at one magnitude."""

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: Any = InterpolationMode.NEAREST,
        fill: Fill = None,
    ) -> None:
        super().__init__(interpolation, fill)
        self.num_ops = _operation_count(num_ops)
        self.magnitude = _bin(magnitude, _bins(num_magnitude_bins))
        self.num_magnitude_bins = num_magnitude_bins


@translates("RandAugment")
def _rand_augment(transform: Any, library: Library, chain: Chain) -> None:
    operations = _Operations(transform, library, chain, _USUAL, _bins(transform.num_magnitude_bins))
    for _ in range(_operation_count(transform.num_ops)):
        operations.add_any(operator.index(transform.magnitude))


class TrivialAugmentWide(Warping):
    """Applies one random operation, at a random magnitude."""

    def __init__(
        self,
        num_magnitude_bins: int = 31,
        interpolation: Any = InterpolationMode.NEAREST,
        fill: Fill = None,
    ) -> None:
        super().__init__(interpolation, fill)
        self.num_magnitude_bins = _bins(num_magnitude_bins)


@translates("TrivialAugmentWide")
def _trivial_augment(transform: Any, library: Library, chain: Chain) -> None:
    _Operations(transform, library, chain, _WIDE, _bins(transform.num_magnitude_bins)).add_any(None)


class AutoAugment(Warping):
    """Applies one of a learned policy's 25 pairs of operations."""

    def __init__(
        self,
        policy: Any = AutoAugmentPolicy.IMAGENET,
        interpolation: Any = InterpolationMode.NEAREST,
        fill: Fill = None,
    ) -> None:
        super().__init__(interpolation, fill)
        self.policy = AutoAugmentPolicy(policy)
        self._policies = learned_policy(self.policy)


@translates("AutoAugment")
def _auto_augment(transform: Any, library: Library, chain: Chain) -> None:
    policy: Policy = transform.policies if library is Library.V1 else transform._policies
    operations = _Operations(transform, library, chain, _USUAL, _LEARNED_BINS)
    with chain.group("random_choice"):
        for pair in policy:
            with chain.with_chance(1):
                for name, probability, index in pair:
                    if index is None and name in operations.magnitudes:
                        raise ValueError(f"its policy gives {name} no magnitude")
                    with chain.with_chance(probability):
                        operations.add(name, index)
