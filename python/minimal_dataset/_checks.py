"""Checks of arguments, and for optional packages."""

from __future__ import annotations

import importlib
import operator
from typing import Any

_LARGEST = (1 << 63) - 1


def integer(name: str, value: Any, least: int = 0) -> int:
    """`value` as an int that fits the core's int64."""
    try:
        number = None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        number = None
    if number is None or not least <= number <= _LARGEST:
        wanted = {0: "a non-negative integer", 1: "a positive integer"}
        raise ValueError(
            f"{name} should be {wanted.get(least, f'an integer from {least}')} value, "
            f"but got {name}={value!r}"
        )
    return number


def function(name: str, value: Any) -> None:
    if value is not None and not callable(value):
        raise TypeError(f"{name} must be callable or None, not {type(value).__name__}")


def package(name: str, advice: str) -> Any:
    """Imports an optional one. `advice` is the error's message where it is missing."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(advice) from error
