"""Splitting a transform into the steps that C runs, and the rest, which Python runs."""

from __future__ import annotations

import atexit
import dataclasses
import functools
import sys
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import torch

from minimal_dataset import _core, _pillow
from minimal_dataset._steps import TRANSLATORS, Chain, Form, Library, Step

Transform = Callable[[Any], Any]

# Methods that change what a transform does when they are set on the object.
_METHODS = frozenset({"forward", "transform", "make_params", "get_params", "_call_impl"})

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


def _library(kind: type) -> Library | None:
    """Goes by the names, so that torchvision need not be imported."""
    if kind.__module__ == "minimal_dataset.transforms":
        return Library.OURS
    if kind.__module__ == "torchvision.transforms.transforms":
        return Library.V1
    if kind.__module__.startswith("torchvision.transforms.v2._") or kind is torch.nn.Identity:
        return Library.V2
    return None


def _is_altered(transform: object) -> bool:
    if not _METHODS.isdisjoint(vars(transform)):
        return True
    hooks = torch.nn.modules.module
    return isinstance(transform, torch.nn.Module) and bool(
        transform._forward_hooks
        or transform._forward_pre_hooks
        or hooks._global_forward_hooks
        or hooks._global_forward_pre_hooks
    )


def _flatten(transform: Any) -> Iterator[Transform]:
    kind = type(transform)
    is_compose = kind.__qualname__ == "Compose" and _library(kind) is not None
    if (is_compose or kind is torch.nn.Sequential) and not _is_altered(transform):
        for member in transform.transforms if is_compose else transform:
            yield from _flatten(member)
    elif callable(transform):
        yield transform
    else:
        advice = "; put the steps in a Compose" if isinstance(transform, list | tuple) else ""
        raise TypeError(f"a transform must be callable, and {transform!r} is not{advice}")


def _name(transform: Transform) -> str:
    return str(getattr(transform, "__name__", type(transform).__name__))


def _translate(transform: Transform, chain: Chain) -> str | None:
    """Adds the transform to the chain, or returns the reason why not."""
    kind = type(transform)
    library = _library(kind)
    if library is None:
        for base in kind.__mro__:
            if _library(base) and base.__qualname__ in (*TRANSLATORS, "Compose"):
                return f"it is a subclass of {base.__qualname__}, and may behave differently"
        return "it is Python code"
    if _is_altered(transform):
        return "it has a hook, or a replaced method"
    if kind.__qualname__ not in TRANSLATORS:
        return "it is not implemented in C"
    try:
        TRANSLATORS[kind.__qualname__](transform, library, chain)
    except (TypeError, ValueError) as reason:
        return str(reason)
    except AttributeError as error:
        return f"this version of it is not known: {error}"
    if chain.form is Form.TV_IMAGE and library is not Library.V2:
        chain.form = Form.TENSOR  # only v2 keeps the wrapper
    return None


@functools.lru_cache(maxsize=64)
def _native(steps: tuple[Step, ...], exif_rotate: bool) -> object:
    return _core.transform_new(steps, exif_rotate)


def _is_random(step: Step) -> bool:
    return step.kind in ("random_crop", "random_resized_crop") or 0 < step.probability < 1


def compile_transform(transform: Transform | None, exif_rotate: bool) -> Pipeline:
    """Reads the transform's attributes as they are now. Cheap enough to call for each sample."""
    transforms = () if transform is None else tuple(_flatten(transform))
    chain, count, reason = Chain(), 0, None
    while count < len(transforms) and (reason := _translate(transforms[count], chain)) is None:
        count += 1
    signature = (tuple(chain.steps), bool(exif_rotate))
    names = tuple(map(_name, transforms))
    return Pipeline(
        native=_native(*signature),
        signature=signature,
        native_steps=names[:count],
        is_random=any(map(_is_random, chain.steps)),
        python_tail=None if reason is None else _Tail(chain.form, transforms[count:]),
        python_steps=names[count:],
        python_reason=reason,
    )
