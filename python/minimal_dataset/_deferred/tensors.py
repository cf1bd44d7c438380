"""The two slow steps on torchvision's way from a Pillow image to normalised floats."""

from __future__ import annotations

import contextlib
import functools
import sys
import types
from collections.abc import Callable
from typing import Any

import torch

from minimal_dataset._deferred.hooks import contents_of, is_own, wrap
from minimal_dataset._deferred.proxy import enabled, is_worth_copying, takes, tally
from minimal_dataset._deferred.recipe import Recipe, recipe_of
from minimal_dataset._memory import memory_of

V1, V2 = "torchvision.transforms.functional", "torchvision.transforms.v2.functional"
_V1_KERNELS = "torchvision.transforms._functional_tensor"
_LEAST_STD = 1e-30  # torchvision refuses one that rounds to 0
_TO_FLOATS = {"kind": "to_dtype", "type": "float32", "rescale": True, "v1": True}


def _recipe_for(image: Any) -> Recipe | None:
    is_pillows = type(image).__module__.startswith("PIL.") and getattr(image, "mode", "") == "RGB"
    if not is_pillows or min(image.size) < 2 or torch.get_default_dtype() is not torch.float32:
        return None
    try:
        image.load()
    except AttributeError:  # of a closed file, before Pillow 12. NumPy turns it into another
        return None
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
def _spread(values: tuple[float, ...], width: int) -> torch.Tensor:
    """Over planes if the width is 0, or else along a row of pixels."""
    with torch.inference_mode(False):
        tensor = torch.tensor(values, dtype=torch.float32, device="cpu")
        return tensor.repeat(width) if width else tensor.view(3, 1, 1)


def _is_triple(values: Any) -> bool:
    return type(values) in (list, tuple) and [*map(type, values)] == [float] * 3


def is_eager() -> bool:
    """Whether torch's calls are simply run, and not traced, compiled or mapped."""
    is_mapped = torch._C._are_functorch_transforms_active()
    return not (torch.compiler.is_compiling() or is_mapped or torch._C._get_tracing_state())


def _normalized(image: Any, mean: Any, std: Any) -> torch.Tensor | None:
    is_usual = is_eager() and type(image) is torch.Tensor and image.dtype is torch.float32
    if not (is_usual and image.is_cpu and image.dim() == 3 and not image.requires_grad):
        return None
    (channels, height, width), strides = image.shape, image.stride()
    is_usual = _is_triple(mean) and _is_triple(std) and channels == 3 and min(height, width) > 1
    if not is_usual or min(std) < _LEAST_STD:
        return None
    if strides == (height * width, width, 1) and takes("normalize"):
        return torch.sub(image, _spread(tuple(mean), 0)).div_(_spread(tuple(std), 0))
    if strides != (1, 3 * width, 3) or not takes("normalize"):
        return None
    # `ToImage` leaves a pixel's channels side by side, and torch would take three at a time.
    result = torch.empty_like(image)
    before, after = (t.as_strided((height, 3 * width), (3 * width, 1)) for t in (image, result))
    torch.sub(before, _spread(tuple(mean), width), out=after).div_(_spread(tuple(std), width))
    return result


def _normalize_v1(
    normalize: Callable[..., Any], tensor: Any, mean: Any, std: Any, inplace: bool = False
) -> Any:
    result = None if inplace else _normalized(tensor, mean, std)
    return normalize(tensor, mean, std, inplace) if result is None else result


def _normalize_v2(
    normalize: Callable[..., Any], image: Any, mean: Any, std: Any, inplace: bool = False
) -> Any:
    kind = sys.modules["torchvision.tv_tensors"].Image
    if type(image) is not kind:
        return _normalize_v1(normalize, image, mean, std, inplace)
    result = None if inplace else _normalized(image.as_subclass(torch.Tensor), mean, std)
    return normalize(image, mean, std, inplace) if result is None else result.as_subclass(kind)


def _diverted(pic: Any, *, hook: Callable[[Any], Any]) -> Any:
    return hook(pic)


def _divert(function: Any, hook: Callable[..., Any], undo: contextlib.ExitStack) -> None:
    """It stays the same object, since programs import it by its name and pickle it."""
    if function.__code__.co_argcount != 1 or function.__kwdefaults__ or function.__closure__:
        return
    original = types.FunctionType(function.__code__, function.__globals__)
    undo.callback(setattr, function, "__code__", function.__code__)
    undo.callback(setattr, function, "__kwdefaults__", None)
    function.__kwdefaults__ = {"hook": functools.partial(hook, original)}
    function.__code__ = _diverted.__code__


def install(undo: contextlib.ExitStack) -> None:
    """In what has been imported, and is torchvision's own."""
    if is_own(to_tensor := getattr(sys.modules.get(V1), "to_tensor", None), V1):
        _divert(to_tensor, _to_tensor, undo)
    if is_own(getattr(sys.modules.get(_V1_KERNELS), "normalize", None), _V1_KERNELS):
        wrap(sys.modules[_V1_KERNELS], "normalize", _normalize_v1, undo)
    registries = getattr(sys.modules.get(f"{V2}._utils"), "_KERNEL_REGISTRY", {})
    kernels = registries.get(getattr(sys.modules.get(V2), "normalize", None), {})
    undo.callback(kernels.update, dict(kernels))
    for kind, kernel in list(kernels.items()):
        if getattr(kernel, "__name__", "") == "normalize_image" and kernel.__module__.startswith(
            V2
        ):
            kernels[kind] = functools.partial(_normalize_v2, kernel)
