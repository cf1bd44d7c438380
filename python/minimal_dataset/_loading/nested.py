"""Reaching the tensors inside a batch of any shape."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any


def map_leaves(function: Callable[[Any], Any], value: Any, whole: str | None = None) -> Any:
    """A copy with the same containers. One that has the method `whole` counts as a leaf."""
    if whole and hasattr(value, whole):
        return function(value)
    if isinstance(value, Mapping):
        items = {key: map_leaves(function, item, whole) for key, item in value.items()}
        if not isinstance(value, MutableMapping):
            return items
        result = copy.copy(value)
        result.update(items)
        return result
    if isinstance(value, list | tuple):
        members = [map_leaves(function, item, whole) for item in value]
        return getattr(type(value), "_make", type(value))(members)  # _make is a named tuple's
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        twin = copy.copy(value)
        for field in dataclasses.fields(value):
            mapped = map_leaves(function, getattr(value, field.name), whole)
            object.__setattr__(twin, field.name, mapped)
        return twin
    return function(value)
