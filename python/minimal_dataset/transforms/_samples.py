"""Calling our transforms on whole samples, with `tv_tensors` in them. torchvision does the work."""

from __future__ import annotations

import enum
import importlib
import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from minimal_dataset.transforms._arguments import TYPE_NAMES, type_name
from minimal_dataset.transforms._chain import library_name

_ANNOTATIONS = frozenset({"Mask", "BoundingBoxes", "KeyPoints"})


def tv_name(value: object) -> str | None:
    """That of its class, if it is one of the `tv_tensors`."""
    kind = type(value)
    return kind.__name__ if kind.__module__.startswith("torchvision.tv_tensors") else None


def _has_annotation(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_has_annotation, value))
    return isinstance(value, Mapping) or tv_name(value) in _ANNOTATIONS


def is_sample(inputs: tuple[Any, ...]) -> bool:
    return len(inputs) > 1 or _has_annotation(inputs)


def torchvision(module: str) -> Any:
    try:
        return importlib.import_module(f"torchvision.{module}")
    except ImportError as error:
        raise ImportError(
            "a transform that runs in Python on boxes, masks or keypoints needs torchvision's "
            "tv_tensors; run `pip install torchvision`"
        ) from error


def _argument(argument: str, value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return getattr(torchvision("transforms"), type(value).__name__)(value.value)
    if argument != "fill" and not isinstance(value, Mapping):
        return value
    given = {"others": None, **value} if isinstance(value, Mapping) else {"others": value}
    types, by_type = torchvision("tv_tensors"), dict(given)
    for key, each in given.items():
        if name := TYPE_NAMES.get(type_name(key)):
            by_type.setdefault(getattr(types, name), each)
        if name == "Image":
            by_type.setdefault(importlib.import_module("PIL.Image").Image, each)
    if isinstance(given["others"], Sequence):  # a colour
        by_type.setdefault(types.Mask, 0)
    return by_type


def as_v2(transform: Any) -> Any:
    """torchvision's transform of the same name and arguments."""
    kind = getattr(torchvision("transforms.v2"), name := library_name(transform), None)
    if kind is None:
        raise TypeError(f"{name} takes annotations only in C; put it before any Python step")
    names = inspect.signature(kind).parameters.keys() & vars(transform).keys()
    return kind(**{name: _argument(name, getattr(transform, name)) for name in names})
