"""Splitting a transform into the steps that C runs, and the rest, which Python runs."""

from __future__ import annotations

import atexit
import dataclasses
import functools
import sys
from collections.abc import Callable, Hashable
from typing import Any

import torch

from minimal_dataset import _core, _pillow
from minimal_dataset.transforms._chain import Chain, Form, Step, flatten, name_of, translate

Transform = Callable[[Any], Any]

_core.start_fallback_decoder(_pillow.decode)
atexit.register(_core.stop_callbacks)


@dataclasses.dataclass(frozen=True)
class Pipeline:
    """A transform as it was when it was compiled."""

    native: object  # the capsule of an md_transform
    signature: Hashable  # equal where `native` behaves the same
    native_steps: tuple[str, ...]
    is_random: bool  # `native` uses its key
    python_tail: Callable[[torch.Tensor], Any] | None  # takes the CHW tensor that `native` gives
    python_steps: tuple[str, ...]
    python_reason: str | None  # why the first of those is not in C


@dataclasses.dataclass(frozen=True)
class _Tail:
    form: Form
    transforms: tuple[Transform, ...]

    def __call__(self, tensor: torch.Tensor) -> Any:
        image: Any = tensor
        if self.form is Form.PILLOW:
            image = _pillow.from_tensor(tensor)
        elif self.form is Form.TV_IMAGE:
            image = sys.modules["torchvision.tv_tensors"].Image(tensor)
        for transform in self.transforms:
            image = transform(image)
        return _pillow.to_tensor(image) if _pillow.is_image(image) else image


@functools.lru_cache(maxsize=64)
def _native(steps: tuple[Step, ...], exif_rotate: bool) -> object:
    """A capsule; or where the library refuses a step, a str that says why."""
    try:
        return _core.transform_new(steps, exif_rotate)
    except OverflowError:
        return "a size is too large"
    except ValueError as error:
        if not steps:
            raise
        return str(error).partition(": ")[2]


def _split(transforms: tuple[Transform, ...], exif_rotate: bool) -> tuple[Chain, int, str | None]:
    """The chain of as many transforms as C can run, their number, and why the next is left out."""
    chains, reason = [Chain()], None
    for transform in transforms:
        chain = dataclasses.replace(chains[-1], steps=list(chains[-1].steps))
        if reason := translate(transform, chain):
            break
        chains.append(chain)
    while isinstance(refusal := _native(tuple(chains[-1].steps), exif_rotate), str):
        reason = refusal
        chains.pop()
    return chains[-1], len(chains) - 1, reason


def compile_transform(transform: Transform | None, exif_rotate: bool) -> Pipeline:
    """Reads the transform's attributes as they are now. Cheap enough to call for each sample."""
    transforms = () if transform is None else tuple(flatten(transform))
    chain, count, reason = _split(transforms, bool(exif_rotate))
    signature = (tuple(chain.steps), bool(exif_rotate))
    names = tuple(map(name_of, transforms))
    return Pipeline(
        native=_native(*signature),
        signature=signature,
        native_steps=names[:count],
        is_random=any(step.is_random for step in chain.steps),
        python_tail=None if reason is None else _Tail(chain.form, transforms[count:]),
        python_steps=names[count:],
        python_reason=reason,
    )
