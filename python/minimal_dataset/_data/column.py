"""Reading one field of many samples, on several threads."""

from __future__ import annotations

import math
from array import array
from typing import Any

import torch

from minimal_dataset._data.chosen import Chosen
from minimal_dataset._data.outputs import Output, outputs_of, to_tensor
from minimal_dataset._data.part import Reader
from minimal_dataset._data.table import Table
from minimal_dataset._data.view import Place, View
from minimal_dataset._progress import Progress

_CHUNK_ROWS = 1 << 17
_EXACT_IN_FLOAT64 = 1 << 53


def _numbers(view: View, progress: Progress, marks_nulls: bool) -> torch.Tensor | list[Any]:
    values, is_null = map(to_tensor, view.handle.numbers(progress))
    if not (marks_nulls and is_null.any()):
        return values
    if not values.is_floating_point() and values.double().abs().max() >= _EXACT_IN_FLOAT64:
        return [
            None if null else n for n, null in zip(values.tolist(), is_null.tolist(), strict=True)
        ]
    return (values if values.is_floating_point() else values.double()).masked_fill_(
        is_null, math.nan
    )


def _objects(view: View, progress: Progress) -> torch.Tensor | list[Any]:
    values: list[Any] = [None] * view.length
    for first in range(0, view.length, _CHUNK_ROWS):
        batch = view.handle.scan(first, min(_CHUNK_ROWS, view.length - first), progress)
        for index, value in zip(array("q", batch.indices), outputs_of(batch)[0], strict=True):
            values[index] = value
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
    with Progress() as progress:
        if output.kind == "size" or _is_number(table, output):
            return _numbers(view, progress, marks_nulls=output.kind != "size")
        return _objects(view, progress)
