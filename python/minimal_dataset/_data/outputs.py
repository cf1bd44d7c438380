"""What the core makes of each field of a sample, and its values as Python sees them."""

from __future__ import annotations

import enum
from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from minimal_dataset import _core
from minimal_dataset._data.table import Table
from minimal_dataset._errors import SampleError
from minimal_dataset._progress import Progress

_SCAN_ROWS = 1 << 16
_GLIMPSED_ROWS = 8


class Kind(enum.IntEnum):
    """md_output_kind."""

    VALUE = 0
    BYTES = 1
    IMAGE = 2
    LABEL = 3
    GIVEN = 4
    INDEX = 5
    KEY = 6
    VALID = 7


class Output(NamedTuple):
    """md_output."""

    kind: Kind
    field: bytes | None = None
    classes: list[bytes] | None = None
    given: array[Any] | None = None
    given_is_real: bool = False
    is_given: bytes = b""
    clips_16_bits: bool = False


def encode(text: str) -> bytes:
    """The bytes that the core made this text of."""
    return text.encode(errors="surrogateescape")


def to_tensor(stored: _core.Array) -> torch.Tensor:
    """Shares the memory, which is reused only after the last view of the tensor has died."""
    buffer, type_name, shape = stored
    dtype = getattr(torch, type_name)
    if 0 in shape:
        return torch.empty(shape, dtype=dtype, device="cpu")
    return torch.frombuffer(buffer, dtype=dtype).resize_(shape)  # not a view, so detach_ works


def holds_views(stored: tuple[Any, ...]) -> bool:
    """Whether it is a tuple of Arrays, and not one Array."""
    return type(stored[0]) is tuple


def to_value(item: Any) -> Any:
    if type(item) is not tuple:
        return item
    return list(map(to_tensor, item)) if holds_views(item) else to_tensor(item)


def detailed(error: Exception, bad_samples: list[_core.BadSample]) -> Exception:
    """A batch's error, with the sample that caused it."""
    if isinstance(error, SampleError) and bad_samples:
        return SampleError(str(error), *bad_samples[-1])
    return error


def columns_of(batch: _core.Batch) -> list[Any]:
    """Raises the batch's error, if it has one."""
    _, columns, bad_samples = batch
    if isinstance(columns, Exception):
        raise detailed(columns, bad_samples)
    return columns


def glimpse(table: Table, fields: Sequence[str], spread: bool) -> list[list[Any]]:
    """Each field's values, other than nulls, in the first few rows or in a few from all over."""
    outputs = [Output(Kind.VALUE, encode(name)) for name in fields]
    dataset = _core.dataset_new(table.handle, outputs, table.length)
    count = min(table.length, _GLIMPSED_ROWS)
    runs = [((table.length - 1) * (i + 1) // count, 1) for i in range(count)]
    values: list[list[Any]] = [[] for _ in fields]
    for first, size in runs if spread else [(0, count)]:
        columns = columns_of(_core.dataset_scan(dataset, first, size))
        for found, column in zip(values, columns, strict=True):
            found += (value for value in column if value is not None)
    return values


def scan(table: Table, output: Output, length: int, activity: str) -> list[Any]:
    """One output of the first `length` samples, with None for each bad one."""
    dataset = _core.dataset_new(table.handle, [output], length)
    values: list[Any] = []
    with Progress() as progress:
        for first in range(0, length, _SCAN_ROWS):
            progress.update(activity, first, length)
            batch = _core.dataset_scan(dataset, first, min(_SCAN_ROWS, length - first))
            values += map(to_value, columns_of(batch)[0])
    return values
