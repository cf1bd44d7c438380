"""What the core makes of each field of a sample, and its values as Python sees them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch

from minimal_dataset import _core
from minimal_dataset._data.table import Table
from minimal_dataset._errors import SampleError
from minimal_dataset._progress import Progress

# What is said of an image, and the decoders that say it.
MEASURES = {"__size__": "size", "__crop__": "crop"}
VIRTUAL = ("__index__", "__key__", "__valid__", "__source__", "__shape__", *MEASURES)

_SCAN_ROWS = 1 << 16
_GLIMPSED_ROWS = 8


class Output(_core.Output):
    @classmethod
    def as_stored(cls, field: str) -> Output:
        return cls(field, allows_null=True)

    @property
    def is_virtual(self) -> bool:
        return self.field in VIRTUAL or self.kind in MEASURES.values()

    @property
    def is_ragged(self) -> bool:
        """It batches to a list."""
        is_listed = self.is_listed or self.per_object
        return bool(is_listed) or self.kind in ("boxes", "keypoints", "instances")

    @property
    def is_annotation(self) -> bool:
        return self.is_ragged or self.kind == "mask"

    def read_as(self, kind: str | None) -> Output:
        """The same values for another decoder, which knows of no transform and no annotation."""
        plain = Output(self.field, kind, allows_null=self.allows_null, member=self.member)
        return plain._replace(fallback=self.fallback, root=self.root)

    @property
    def is_label(self) -> bool:
        """A label is the one output that may not be null and names no decoder."""
        return not (self.kind or self.allows_null or self.field in VIRTUAL)


def to_tensor(stored: _core.Array) -> torch.Tensor:
    """Shares the memory, which is reused only after the last view of the tensor has died."""
    buffer, type_name, shape = stored
    dtype = getattr(torch, type_name)
    if 0 in shape:
        return torch.empty(shape, dtype=dtype, device="cpu")
    return torch.frombuffer(buffer, dtype=dtype).resize_(shape)  # not a view, so detach_ works


def error_of(batch: _core.Batch) -> Exception | None:
    """With the sample that caused it."""
    if isinstance(batch.error, SampleError) and batch.bad_samples:
        return SampleError(str(batch.error), *batch.bad_samples[-1])
    return batch.error


_HOLDERS = frozenset({_core.Array, list, tuple, dict})


def _with_tensors(value: Any) -> Any:
    if (kind := type(value)) is _core.Array:
        return to_tensor(value)
    if kind is dict:
        return dict(zip(value, _with_tensors(list(value.values())), strict=True))
    if kind not in _HOLDERS or _HOLDERS.isdisjoint(map(type, value)):
        return value
    return kind(map(_with_tensors, value))


def outputs_of(
    batch: _core.Batch, stacked: Callable[[int, torch.Tensor], torch.Tensor] = lambda _, t: t
) -> list[Any]:
    """For each output, a tensor, a list of tensors, or a list of the samples' values. It raises the
    batch's error. `stacked` sees each column that is a tensor, with its number."""
    if error := error_of(batch):
        raise error
    outputs: list[Any] = []
    for number, column in enumerate(batch.columns):
        is_list = column.collation == "list"
        value: Any = (
            _with_tensors(column.values) if is_list else stacked(number, to_tensor(column.values))
        )
        if column.collation == "channels_last":
            value = value.permute(0, 3, 1, 2)
        if not column.is_member:
            outputs.append(value)
        elif column.output == len(outputs):  # the first member of a list, such as Views gives
            outputs.append([[each] for each in value] if is_list else [value])
        elif is_list:  # where each sample has its own list
            for members, each in zip(outputs[-1], value, strict=True):
                members.append(each)
        else:
            outputs[-1].append(value)
    return outputs


def glimpse(table: Table, outputs: Sequence[Output], spread: bool) -> list[list[Any]]:
    """Each output's values, other than nulls, in the first few rows or in a few from all over."""
    dataset = _core.Dataset(table.handle, outputs, table.length)
    count = min(table.length, _GLIMPSED_ROWS)
    runs = [((table.length - 1) * (i + 1) // count, 1) for i in range(count)]
    values: list[list[Any]] = [[] for _ in outputs]
    for first, size in runs if spread else [(0, count)]:
        columns = outputs_of(dataset.scan(first, size))
        for found, column in zip(values, columns, strict=True):
            found += (value for value in column if value is not None)
    return values


def innermost(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, list):
            yield from innermost(value)
        elif value is not None:
            yield value


def scan_chunks(table: Table, output: Output, length: int) -> Iterator[list[Any]]:
    """One output of the first `length` samples, with None for each bad one."""
    dataset = _core.Dataset(table.handle, [output], length)
    activity = "reading keys" if output.field == "__key__" else "reading labels"
    with Progress() as progress:
        for first in range(0, length, _SCAN_ROWS):
            progress.update(activity, first, length)
            yield outputs_of(dataset.scan(first, min(_SCAN_ROWS, length - first)))[0]


def scan(table: Table, output: Output, length: int) -> list[Any]:
    return list(itertools.chain.from_iterable(scan_chunks(table, output, length)))
