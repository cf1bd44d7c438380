"""Knowing the usual `collate_fn` of detection by its bytecode."""

from __future__ import annotations

import dis
import types
from typing import Any


def _instructions(function: Any) -> list[tuple[str, Any]]:
    steps = dis.get_instructions(function)
    return [(step.opname, step.arg if "FAST" in step.opname else step.argval) for step in steps]


_TRANSPOSING = [
    _instructions(function)
    for function in (
        lambda batch: tuple(zip(*batch)),  # noqa: B905
        lambda batch: tuple(zip(*batch, strict=True)),
        lambda batch: tuple(zip(*batch, strict=False)),
        lambda batch: list(zip(*batch)),  # noqa: B905
    )
]


def only_transposes(function: object) -> bool:
    """Whether it is the usual `tuple(zip(*batch))`, which can run anywhere and touches no value."""
    return (
        type(function) is types.FunctionType
        and function.__globals__.keys().isdisjoint(function.__code__.co_names)
        and _instructions(function) in _TRANSPOSING
    )
