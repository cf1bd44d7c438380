"""The rows of img2dataset's Parquet files that stand for images which it did not get."""

from __future__ import annotations

import itertools
from array import array

from minimal_dataset._data.metadata.cache import cached
from minimal_dataset._data.outputs import Output, scan_chunks
from minimal_dataset._data.table import Join, Table

_FAILURES = frozenset({"failed_to_download", "failed_to_resize"})


def _successes(table: Table) -> Join:
    statuses = itertools.chain.from_iterable(
        scan_chunks(table, Output.as_stored("status"), table.length)
    )
    rows = array("q", (row for row, status in enumerate(statuses) if status not in _FAILURES))
    return Join(rows)


def without_failures(table: Table) -> Table:
    types = [table.fields[name].type for name in ("status", "key") if name in table.fields]
    if table.format != "parquet" or types != ["text", "text"]:
        return table
    join = cached(
        table.cache_folder, (table.name, "status"), table.identity, lambda: _successes(table)
    )
    return table if memoryview(join.rows).nbytes == 8 * table.length else table.join(join.rows)
