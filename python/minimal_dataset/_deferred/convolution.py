"""The convolution under torchvision's blur, for which torch pads 3 channels to 8 or 16."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

import torch

from minimal_dataset import _core
from minimal_dataset._deferred.hooks import wrap
from minimal_dataset._deferred.proxy import takes
from minimal_dataset._deferred.tensors import is_eager
from minimal_dataset._memory import memory_of

CALLERS = (
    "torchvision.transforms._functional_tensor",
    "torchvision.transforms.v2.functional._misc",
)
_WIDEST = 1 << 14

_Form = tuple[torch.Size, torch.Size, torch.memory_format]  # of the image and the kernel


def _convolve(image: torch.Tensor, kernel: torch.Tensor, layout: torch.memory_format) -> Any:
    (height, width), (down, across) = image.shape[2:], kernel.shape
    shape = (1, 3, height - down + 1, width - across + 1)
    result = torch.empty(shape, dtype=torch.float32, device="cpu", memory_format=layout)
    step = image.stride(3)
    for before, after in zip(image[0], result[0], strict=True) if step == 1 else [(image, result)]:
        inputs = (memory_of(before), width * step, step, memory_of(kernel), across)
        _core.convolve(*inputs, memory_of(after))
    return result


def _agrees(form: _Form) -> bool:
    """torch chooses its code by the shapes, so each is tried."""
    draws = torch.Generator().manual_seed(0)
    image, kernel = (torch.rand(s, generator=draws, dtype=torch.float32) for s in form[:2])
    image = image.contiguous(memory_format=form[2])
    theirs = torch.conv2d(image, kernel.expand(3, 1, *kernel.shape), groups=3)
    ours = _convolve(image, kernel, form[2])
    return ours.stride() == theirs.stride() and torch.equal(ours, theirs)


@functools.lru_cache(maxsize=64)
def _verdicts(form: _Form, *settings: object) -> list[bool]:
    """The last counts. The first is no, since a shape that comes only once is not worth a trial."""
    return []


def _form_of(image: Any, kernel: Any) -> _Form | None:
    for each in (image, kernel):
        is_usual = type(each) is torch.Tensor and each.dtype is torch.float32 and each.is_cpu
        if not is_usual or each.requires_grad or each.dim() != 4:
            return None
    rows, columns = (image.shape[i] - kernel.shape[i] + 1 for i in (2, 3))
    is_one_kernel = (
        kernel.shape[:2] == (3, 1) and not kernel.stride(0) and kernel[0].is_contiguous()
    )
    if not is_one_kernel or image.shape[:2] != (1, 3) or rows < 2 or image.shape[3] > _WIDEST:
        return None
    for layout, step in ((torch.contiguous_format, 1), (torch.channels_last, 3)):
        if image.is_contiguous(memory_format=layout):
            is_wide = columns * step >= _core.NARROWEST_CONVOLUTION
            return (image.shape, kernel.shape[2:], layout) if is_wide else None
    return None


def _conv2d(conv2d: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    is_blur = len(arguments) == 2 and options == {"groups": 3} and is_eager()
    if is_blur and not torch._C._is_any_autocast_enabled() and (form := _form_of(*arguments)):
        verdicts = _verdicts(form, arguments[0].stride(), torch.backends.mkldnn.enabled)
        if len(verdicts) < 2:
            verdicts.append(bool(verdicts) and _agrees(form))
        if verdicts[-1] and takes("conv2d"):
            return _convolve(arguments[0], arguments[1][0, 0], form[2])
    return conv2d(*arguments, **options)


def install(undo: contextlib.ExitStack) -> None:
    for module in map(sys.modules.get, CALLERS):
        if module and getattr(module, "conv2d", None) is torch.conv2d:
            wrap(module, "conv2d", _conv2d, undo)
            torch.jit._builtins._register_builtin(module.conv2d, "aten::conv2d")
