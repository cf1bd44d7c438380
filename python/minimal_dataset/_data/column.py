"""Reading one field of many samples, on several threads."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch

from minimal_dataset._data.chosen import Chosen, as_tensor
from minimal_dataset._data.outputs import Output, outputs_of
from minimal_dataset._data.part import Reader
from minimal_dataset._data.table import Table
from minimal_dataset._data.view import Place, View
from minimal_dataset._progress import Progress

_CHUNK_ROWS = 1 << 17


def _chunks(view: View, stacks: bool) -> Iterator[tuple[torch.Tensor, Any]]:
    """Indices, which are ~index for a bad value, and those samples' values."""
    with Progress() as progress:
        for first in range(0, view.length, _CHUNK_ROWS):
            count = min(_CHUNK_ROWS, view.length - first)
            batch = view.handle.scan(first, count, stacks, progress)
            yield as_tensor(bytearray(batch.indices)), outputs_of(batch)[0]


def _numbers(view: View, marks_nulls: bool) -> torch.Tensor:
    values = torch.empty(0, dtype=torch.int64, device="cpu")
    for indices, chunk in _chunks(view, stacks=True):
        if not len(values):
            values = chunk.new_empty(view.length, *chunk.shape[1:])
        is_null = indices < 0
        if marks_nulls and is_null.any():
            values = values if values.is_floating_point() else values.double()
            chunk = chunk.to(values.dtype).masked_fill(is_null, torch.nan)
        indices = torch.where(is_null, ~indices, indices)
        if values.dtype is torch.uint64:  # at which torch cannot assign
            values.view(torch.int64)[indices] = chunk.view(torch.int64)
        else:
            values[indices] = chunk.to(values.dtype)
    return values


def _objects(view: View) -> torch.Tensor | list[Any]:
    values: list[Any] = [None] * view.length
    for indices, chunk in _chunks(view, stacks=False):
        for index, value in zip(indices.tolist(), chunk, strict=True):
            values[max(index, ~index)] = value
    forms = {(v.shape, v.dtype) if isinstance(v, torch.Tensor) else None for v in values}
    return torch.stack(values) if len(forms) == 1 and None not in forms else values


def _is_number(table: Table, output: Output) -> bool:
    if output.field in ("__index__", "__valid__", "__source__") or output.classes is not None:
        return True
    field = table.fields.get(output.field or "")
    is_numeric = field and field.type not in ("text", "bytes", "npy", "nested")
    return bool(field and is_numeric and not field.is_list)


def read_column(
    table: Table, output: Output, length: int, chosen: Chosen | None
) -> torch.Tensor | list[Any]:
    """Of the first `length` rows, or those of them that are chosen. A null or bad value is NaN
    among numbers, zeros among sizes, and otherwise None."""
    view = View([Reader(table, [output], length)], None, [Place(chosen)])
    if output.kind == "size":
        return _numbers(view, marks_nulls=False).view(-1, 2)
    return _numbers(view, marks_nulls=True) if _is_number(table, output) else _objects(view)
