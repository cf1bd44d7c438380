"""What `profile` and `sweep` do to each image, and the arguments that they share."""

from __future__ import annotations

import argparse
import importlib
import math
import sys
from types import ModuleType
from typing import Any

from minimal_dataset import transforms
from minimal_dataset._data.dataset import BaseDataset
from minimal_dataset.tools.cli import _common

_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_EVAL_MARGIN = 256 / 224


def count(text: str) -> int:
    if not text.strip().isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def duration(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _common.add_source(parser)
    parser.add_argument(
        "--transform",
        default="train",
        metavar="NAME",
        help="train (random crop and flip; the default), eval (resize and centre crop), resize, "
        "flip (no resizing), or your own as MODULE:NAME",
    )
    parser.add_argument(
        "--size", type=count, default=224, metavar="N", help="the images' side (default: 224)"
    )


def _own_transform(text: str) -> Any:
    module, _, name = text.partition(":")
    if "" not in sys.path:
        sys.path.append("")  # the current folder, as under `python -m`
    found = getattr(importlib.import_module(module), name, None)
    if not callable(found) or isinstance(found, type):
        raise ValueError(f"--transform: {module} has no transform named {name!r}")
    return found


def transform(arguments: argparse.Namespace, library: ModuleType = transforms) -> Any:
    """`library` is our transforms, or torchvision's."""
    name, size = arguments.transform, arguments.size
    if name.partition(":")[0].replace(".", "_").lstrip("_").isidentifier() and ":" in name:
        return _own_transform(name)
    steps = {
        "train": [library.RandomResizedCrop(size), library.RandomHorizontalFlip()],
        "eval": [library.Resize(round(size * _EVAL_MARGIN)), library.CenterCrop(size)],
        "resize": [library.Resize((size, size))],
        "flip": [library.RandomHorizontalFlip()],
    }
    if name not in steps:
        raise ValueError(f"unknown --transform {name!r}; use {', '.join(steps)} or MODULE:NAME")
    return library.Compose([*steps[name], library.ToTensor(), library.Normalize(_MEAN, _STD)])


def open_dataset(arguments: argparse.Namespace) -> BaseDataset:
    """With the transform, if it has images."""
    steps = transform(arguments)
    dataset = _common.open_source(arguments)
    if len(dataset) == 0:
        raise ValueError(f"{dataset._reader.table.name}: there is no sample to load")
    if dataset._reader.images:
        dataset.transform = steps
    return dataset
