"""Comparing the batches of two loaders."""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Iterable
from typing import Any

import torch

from minimal_dataset import _pillow
from minimal_dataset._loading.nested import map_leaves

MOST_LEVELS = 2.5  # bicubic resizing may be off by 2, and a level is only estimated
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
    return [] if library and kind.__name__.startswith(_RANDOM) else [step]


def remove_random_steps(dataset: Any) -> None:
    for name in ("transform", "transforms"):
        if callable(step := vars(dataset).get(name) or getattr(dataset, name, None)):
            setattr(dataset, name, next(iter(_without_random(step)), None))


def _leaves(batch: Any) -> list[Any]:
    leaves: list[Any] = []
    map_leaves(leaves.append, batch)
    leaves = [_pillow.to_tensor(leaf) if _pillow.is_image(leaf) else leaf for leaf in leaves]
    return [
        leaf if torch.is_tensor(leaf) else getattr(leaf, "tolist", leaf.__repr__)()
        for leaf in leaves
    ]


def difference(one: Iterable[Any], other: Iterable[Any]) -> float:
    """The largest in any image, in 255ths of the images' range; infinite for any other kind."""
    largest, low, high = 0.0, math.inf, -math.inf
    for batches in itertools.zip_longest(one, other):
        for a, b in itertools.zip_longest(*map(_leaves, batches)):
            if not (torch.is_tensor(a) and torch.is_tensor(b)):
                if type(a) is not type(b) or repr(a) != repr(b):
                    return math.inf
            elif (a.shape, a.dtype) != (b.shape, b.dtype):
                return math.inf
            elif a.dim() >= 3 and a.numel():
                a, b = a.double().nan_to_num(), b.double().nan_to_num()
                largest = max(largest, float((a - b).abs().max()))
                low, high = min(low, float(a.min())), max(high, float(a.max()))
            elif not torch.allclose(a, b, rtol=1e-5 * a.is_floating_point(), equal_nan=True):
                return math.inf
    return largest and (largest * 255 / (high - low) if high > low else math.inf)
