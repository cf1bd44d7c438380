"""Tables that are in memory already: Hugging Face's datasets, and anything else in Arrow's form."""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
import sys
import zlib
from array import array
from collections.abc import Callable
from typing import Any

import torch

from minimal_dataset import _core
from minimal_dataset._data import nesting
from minimal_dataset._data.outputs import Output, glimpse, innermost
from minimal_dataset._data.table import Table
from minimal_dataset._errors import FormatError

_NUMBERS = 64
_ROW_NUMBERS = re.compile(r"__index_level_\d+__")  # which pandas adds once they are out of order


def _open_arrow(source: Any, name: str) -> _core.Table:
    return _core.Table.of_arrow(source.__arrow_c_stream__(), name)


def _open_dataset(dataset: Any, name: str) -> _core.Table:
    """It pickles as the names of its files, which its Arrow table would not."""
    columns = dataset.data.table.replace_schema_metadata(dataset.features.arrow_schema.metadata)
    return _open_arrow(columns, name)


def _table_of(opener: Callable[[Any, str], _core.Table], source: Any) -> Table:
    """Its name has a checksum of some rows, by which a loader's state tells it from other data."""
    kind, checksum = type(source).__name__, 0
    table = Table(functools.partial(opener, source, kind))
    for field, spread in itertools.product(table.own_fields, (False, True)):
        with contextlib.suppress(FormatError):
            for value in innermost(glimpse(table, [Output.as_stored(field.name)], spread)):
                part = value.flatten()[:_NUMBERS] if isinstance(value, torch.Tensor) else value
                checksum = zlib.crc32(nesting.encode(part), checksum)
    table = Table(functools.partial(opener, source, f"{kind} {checksum:08x}"))
    for name in filter(_ROW_NUMBERS.fullmatch, table.fields):
        table.fields[name] = table.fields[name]._replace(is_redundant=True)
    return table


def _of_dataset(dataset: Any) -> Table:
    if dataset.format["type"] == "custom":
        raise ValueError(
            "this Dataset has a transform, which md.open would not run; give the Dataset to "
            "md.DataLoader as it is, or open dataset.with_format(None)"
        )
    table = _table_of(_open_dataset, dataset)
    if (indices := dataset._indices) is None:  # noqa: SLF001, as nothing public gives them
        return table
    rows = array("q")
    for chunk in indices.column(0).chunks:
        rows.extend(chunk.to_pylist())
    return table.join(rows)


def open_in_memory(source: Any) -> Table | None:
    """None if it is no such table."""
    # Users have modules of their own called `datasets`.
    datasets = sys.modules["datasets"] if "datasets.arrow_dataset" in sys.modules else None
    if datasets and isinstance(source, datasets.DatasetDict):
        raise TypeError(f"a DatasetDict holds several splits; open one of {', '.join(source)}")
    if datasets and isinstance(source, datasets.IterableDataset):
        raise TypeError("an IterableDataset has no rows to read; give it to md.DataLoader as it is")
    if datasets and isinstance(source, datasets.Dataset):
        table = _of_dataset(source)
    elif hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns"):  # and is no series
        table = _table_of(_open_arrow, source)
    else:
        return None
    table.image_root = ""  # the user has made it, so its paths are the user's own
    return table
