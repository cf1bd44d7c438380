"""Operations on one Pillow image or tensor, for transforms that are called from Python.

Pillow and torch do the work, so that any mode, type and device is taken, and gradients pass.
"""

from __future__ import annotations

from typing import Any

import torch

from minimal_dataset import _pillow
from minimal_dataset.transforms._arguments import PILLOW_FILTERS, InterpolationMode

# Pillow's Image.Transpose.
_FLIP_LEFT_RIGHT = 0
_FLIP_TOP_BOTTOM = 1

_SMOOTH_MODES = (InterpolationMode.BILINEAR, InterpolationMode.BICUBIC, InterpolationMode.LANCZOS)


def is_tensor(image: Any) -> bool:
    """False for a Pillow image, and an error for anything else."""
    if isinstance(image, torch.Tensor) or _pillow.is_image(image):
        return isinstance(image, torch.Tensor)
    raise TypeError(f"a transform takes a Pillow image or a tensor, not {type(image).__name__}")


def size(image: Any) -> tuple[int, int]:
    """(height, width)."""
    height, width = image.shape[-2:] if is_tensor(image) else image.size[::-1]
    return height, width


def draw_offset(room: int) -> int:
    return int(torch.randint(0, room + 1, ()))


def draw_between(low: float, high: float) -> float:
    return torch.empty(1).uniform_(low, high).item()


def crop(image: Any, top: int, left: int, height: int, width: int) -> Any:
    if is_tensor(image):
        return image[..., top : top + height, left : left + width]
    return image.crop((left, top, left + width, top + height))


def flip(image: Any, *, vertical: bool) -> Any:
    if is_tensor(image):
        return image.flip(-2 if vertical else -1)
    return image.transpose(_FLIP_TOP_BOTTOM if vertical else _FLIP_LEFT_RIGHT)


def resize(image: Any, target: tuple[int, int], mode: InterpolationMode, antialias: bool) -> Any:
    if size(image) == target:
        return image
    if not is_tensor(image):
        return image.resize(target[::-1], PILLOW_FILTERS[mode])
    batch = image.reshape(-1, *image.shape[-3:])
    is_native = image.dtype == torch.float64 or (image.dtype == torch.uint8 and image.is_cpu)
    batch = torch.nn.functional.interpolate(
        batch if is_native else batch.float(),
        size=target,
        mode=mode.value,
        antialias=antialias and mode in _SMOOTH_MODES,
    )
    if not is_native and not image.is_floating_point():
        limits = torch.iinfo(image.dtype)
        batch = batch.round().clamp(limits.min, limits.max)
    return batch.to(image.dtype).reshape(*image.shape[:-2], *target)


def _padded_indices(length: int, before: int, after: int, mode: str) -> torch.Tensor:
    indices = torch.arange(-before, length + after)
    if mode in ("constant", "edge") or length == 1:
        return indices.clamp(0, length - 1)
    repeats_edge = mode == "symmetric"
    period = 2 * length if repeats_edge else 2 * length - 2
    phase = indices % period
    return torch.where(phase < length, phase, period - phase - int(repeats_edge))


def _pad_tensor(
    image: torch.Tensor, padding: tuple[int, ...], mode: str, fill: tuple[float, ...]
) -> torch.Tensor:
    left, top, right, bottom = padding
    height, width = size(image)
    if mode != "constant":
        rows = _padded_indices(height, top, bottom, mode)
        return image[..., rows[:, None], _padded_indices(width, left, right, mode)]
    padded = image.new_empty(*image.shape[:-2], top + height + bottom, left + width + right)
    padded[...] = torch.tensor(fill, dtype=torch.float64).to(padded).view(-1, 1, 1)
    padded[..., top : top + height, left : left + width] = image
    return padded


def pad(
    image: Any, padding: tuple[int, ...], mode: str = "constant", fill: tuple[float, ...] = (0,)
) -> Any:
    """`padding` is (left, top, right, bottom). Where it is negative, it crops."""
    if min(padding) < 0:
        left, top, right, bottom = (max(-side, 0) for side in padding)
        height, width = size(image)
        image = crop(image, top, left, height - top - bottom, width - left - right)
        padding = tuple(max(side, 0) for side in padding)
    if not any(padding):
        return image
    if is_tensor(image):
        return _pad_tensor(image, padding, mode, fill)
    pixels = _pad_tensor(_pillow.to_tensor(image), padding, mode, fill)
    padded = _pillow.from_tensor(pixels, image.mode)
    if image.mode == "P":
        padded.putpalette(image.getpalette())
    return padded


def to_tensor(image: Any) -> torch.Tensor:
    """A Pillow image, or an HWC array such as NumPy's, as a CHW tensor of the same elements."""
    if _pillow.is_image(image):
        return _pillow.to_tensor(image)
    if not hasattr(image, "__array_interface__"):
        raise TypeError(f"expected a Pillow image or an array, not {type(image).__name__}")
    pixels = torch.as_tensor(image.copy())
    return pixels[None] if pixels.dim() == 2 else pixels.permute(2, 0, 1)


def rescale(image: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Converts the type, and takes the whole range of one to that of the other."""
    if image.dtype == dtype or (image.is_floating_point() and dtype.is_floating_point):
        return image.to(dtype)
    if dtype.is_floating_point:
        return image.to(dtype).mul_(1 / torch.iinfo(image.dtype).max)
    levels = torch.iinfo(dtype).max + 1
    if image.is_floating_point():
        if torch.iinfo(dtype).bits >= max(torch.finfo(image.dtype).bits, 32):
            raise RuntimeError(f"{image.dtype} is too coarse to be scaled to {dtype} safely")
        # Just under `levels`, so that each level gets an equal share, and 1.0 gets the last.
        return image.mul(levels - 1e-3).to(dtype)
    old_levels = torch.iinfo(image.dtype).max + 1
    if old_levels > levels:
        return (image.long() // (old_levels // levels)).to(dtype)
    return (image.long() * (levels // old_levels)).to(dtype)
