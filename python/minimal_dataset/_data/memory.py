"""Tables that are in memory already: Hugging Face's datasets, and anything else in Arrow's form."""

from __future__ import annotations

import functools
import sys
from array import array
from typing import Any

from minimal_dataset import _core
from minimal_dataset._data.table import Table


def _open_arrow(source: Any) -> _core.Table:
    return _core.Table.of_arrow(source.__arrow_c_stream__(), type(source).__name__)


def _open_dataset(dataset: Any) -> _core.Table:
    """It pickles as the names of its files, which its Arrow table would not."""
    columns = dataset.data.table.replace_schema_metadata(dataset.features.arrow_schema.metadata)
    return _core.Table.of_arrow(columns.__arrow_c_stream__(), "datasets.Dataset")


def _of_dataset(dataset: Any) -> Table:
    if dataset.format["type"] == "custom":
        raise ValueError(
            "this Dataset has a transform, which md.open would not run; give the Dataset to "
            "md.DataLoader as it is, or open dataset.with_format(None)"
        )
    table = Table(functools.partial(_open_dataset, dataset))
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
        table = Table(functools.partial(_open_arrow, source))
    else:
        return None
    table.image_root = ""  # the user has made it, so its paths are the user's own
    return table
