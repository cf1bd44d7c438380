"""Comparing the batches of two loaders."""

from __future__ import annotations

import contextlib
import itertools
import math
import pickle
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from minimal_dataset import _pillow
from minimal_dataset._loading.nested import map_leaves

MOST_LEVELS = 4  # resizing may be off by 2, and a level is estimated from one picture's range
_ROUNDING = 0.01
_DEEPEST = 4  # objects within objects
_LIBRARIES = ("minimal_dataset.transforms", "torchvision.transforms.v2", "torchvision.transforms")
_RANDOM = ("Rand", "ColorJitter", "GaussianBlur", "AutoAugment", "TrivialAugment", "ScaleJitter")


def _without_random(step: Any) -> list[Any]:
    kind = type(step)
    library: Any = next((sys.modules[n] for n in _LIBRARIES if kind.__module__.startswith(n)), None)
    if library and kind.__name__ == "Compose":
        kept = [inner for each in step.transforms for inner in _without_random(each)]
        return [library.Compose(kept)] if kept else []
    if library and kind.__name__ == "RandomResizedCrop":
        return [library.Resize(step.size, step.interpolation)]
    if library and kind.__name__ == "RandomCrop":
        return [library.CenterCrop(step.size)]
    return [] if library and kind.__name__.startswith(_RANDOM) else [step]


def remove_random_steps(dataset: Any) -> None:
    for name in ("transform", "transforms"):
        if callable(step := getattr(dataset, name, None)):
            setattr(dataset, name, next(iter(_without_random(step)), None))


def _leaves(value: Any, depth: int = 0) -> Iterator[Any]:
    """Tensors for arrays and images, and the attributes of any other object that has some."""
    leaves: list[Any] = []
    map_leaves(leaves.append, value)
    for leaf in leaves:
        leaf = _pillow.to_tensor(leaf) if _pillow.is_image(leaf) else leaf
        if hasattr(leaf, "__array__") and not torch.is_tensor(leaf):
            with contextlib.suppress(TypeError):
                leaf = torch.tensor(leaf.__array__().copy())
        if torch.is_tensor(leaf):
            yield leaf
        elif getattr(leaf, "__dict__", None) and depth < _DEEPEST:
            yield from _leaves(vars(leaf), depth + 1)
        else:
            yield pickle.dumps(leaf)


def _is_picture(tensor: torch.Tensor) -> bool:
    """And no mask or boxes."""
    if tensor.dim() < 3 or not (tensor.is_floating_point() or tensor.dtype is torch.uint8):
        return False
    return 3 in (tensor.shape[-3], tensor.shape[-1]) or (
        tensor.shape[-3] == 1 and tensor.is_floating_point() and min(tensor.shape[-2:]) > 4
    )


def _levels(one: Any, other: Any) -> float:
    if not (torch.is_tensor(one) and torch.is_tensor(other)):
        return 0 if type(one) is type(other) and one == other else math.inf
    if (one.shape, one.dtype) != (other.shape, other.dtype):
        return math.inf
    if torch.equal(a := one.double().nan_to_num(), b := other.double().nan_to_num()):
        return 0
    if not _is_picture(one):
        return _ROUNDING if one.is_floating_point() and torch.allclose(a, b, 1e-5) else math.inf
    span = 255 if one.dtype is torch.uint8 else max(float(a.max() - a.min()), 1)
    return float((a - b).abs().max()) * 255 / span


def difference(one: Iterable[Any], other: Iterable[Any]) -> float:
    """The largest in any picture, in 255ths of its range; infinite for any other kind."""
    batches = itertools.zip_longest(one, other)
    pairs = (pair for both in batches for pair in itertools.zip_longest(*map(_leaves, both)))
    return max(itertools.starmap(_levels, pairs), default=0)
