"""The two slow steps on torchvision's way from a Pillow image to normalised floats."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

import torch

from minimal_dataset._deferred.hooks import contents_of, wrap
from minimal_dataset._deferred.proxy import enabled, is_worth_copying, tally
from minimal_dataset._deferred.recipe import Recipe, recipe_of
from minimal_dataset._memory import memory_of

V1, V2 = "torchvision.transforms.functional", "torchvision.transforms.v2.functional"
_TO_FLOATS = {"kind": "to_dtype", "type": "float32", "rescale": True, "v1": True}


def _recipe_for(image: Any) -> Recipe | None:
    is_pillows = type(image).__module__.startswith("PIL.") and getattr(image, "mode", "") == "RGB"
    if not is_pillows or min(image.size) < 2 or torch.get_default_dtype() is not torch.float32:
        return None
    image.load()
    contents = contents_of(image)
    if contents is None or (contents.mode, contents.size) != (image.mode, image.size):
        return None
    if type(contents) is Recipe:
        tally["ended_by", "to_tensor"] += 1
        return contents
    return recipe_of(contents) if is_worth_copying(contents) else None


def _to_tensor(to_tensor: Callable[..., Any], pic: Any) -> Any:
    if "to_tensor" not in enabled or (recipe := _recipe_for(pic)) is None:
        return to_tensor(pic)
    tally["calls", "to_tensor"] += 1
    tensor = torch.empty((3, pic.height, pic.width), device="cpu")
    recipe.then([_TO_FLOATS], recipe.size).render(memory_of(tensor.untyped_storage()), "chw")
    return tensor


@functools.lru_cache(maxsize=16)
def _row(values: tuple[float, ...], width: int) -> torch.Tensor:
    with torch.inference_mode(False):
        return torch.tensor(values, dtype=torch.float32, device="cpu").repeat(width)


def _is_triple(values: Any) -> bool:
    return type(values) in (list, tuple) and [*map(type, values)] == [float] * 3 and all(values)


def _normalize(
    normalize: Callable[..., Any], image: Any, mean: Any, std: Any, inplace: bool = False
) -> Any:
    """`ToImage` leaves a pixel's channels side by side, and torch then takes three at a time."""
    plain = image.as_subclass(torch.Tensor)
    is_usual = plain.dim() == 3 and plain.dtype is torch.float32 and plain.is_cpu
    is_usual = is_usual and not (inplace or plain.requires_grad) and min(plain.shape) > 1
    is_usual = is_usual and len(plain) == 3 and plain.stride() == (1, 3 * plain.shape[2], 3)
    if not (is_usual and "normalize" in enabled and _is_triple(mean) and _is_triple(std)):
        return normalize(image, mean, std, inplace)
    tally["calls", "normalize"] += 1
    (_, height, width), result = plain.shape, torch.empty_like(plain)
    before, after = (t.as_strided((height, 3 * width), (3 * width, 1)) for t in (plain, result))
    torch.sub(before, _row(tuple(mean), width), out=after).div_(_row(tuple(std), width))
    is_wrapped = isinstance(image, sys.modules["torchvision.tv_tensors"].Image)
    return sys.modules["torchvision.tv_tensors"].wrap(result, like=image) if is_wrapped else result


def install(undo: contextlib.ExitStack) -> None:
    """In what has been imported, and is torchvision's own."""
    if (v1 := sys.modules.get(V1)) and v1.to_tensor.__module__ == V1:
        wrap(v1, "to_tensor", _to_tensor, undo)
    registries = getattr(sys.modules.get(f"{V2}._utils"), "_KERNEL_REGISTRY", {})
    kernels = registries.get(getattr(sys.modules.get(V2), "normalize", None), {})
    undo.callback(kernels.update, dict(kernels))
    for kind, kernel in list(kernels.items()):
        if getattr(kernel, "__name__", "") == "normalize_image" and kernel.__module__.startswith(
            V2
        ):
            kernels[kind] = functools.partial(_normalize, kernel)
