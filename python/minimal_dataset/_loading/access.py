"""Random access to blocks that can only be read whole, by a copy on disk."""

from __future__ import annotations

import contextlib
import os
from array import array
from collections.abc import Sequence
from typing import Any

from minimal_dataset import _core
from minimal_dataset._data.view import View
from minimal_dataset._errors import StorageError
from minimal_dataset._progress import Progress
from minimal_dataset._remote.copies import Copy

_MOST_READS = 2  # of all the data in an epoch, beyond which a copy costs less


def outgrows(view: View, memory_budget: int) -> bool:
    """Whether its blocks that can only be read whole are too many to keep in memory."""
    return (
        view.info.packed_bytes > 0
        and 0 < _core.view_choose_window(view.handle, memory_budget) < view.info.packed_bytes
    )


def is_scattered(view: View, indices: Sequence[Any], epoch_length: int) -> bool:
    """Whether an epoch that goes on like those indices would read each block many times."""
    with contextlib.suppress(TypeError, OverflowError, IndexError):  # the pass reports those
        numbers = array("q", indices)
        leaps = _core.view_leap_bytes(view.handle, numbers) - 2 * view.info.largest_block
        if leaps * epoch_length <= _MOST_READS * view.info.packed_bytes * len(numbers):
            return False
        places = [number if view.indices is None else view.indices[number] for number in numbers]
        return sorted(places) != places  # in stored order, no block is read twice
    return False


def copy(view: View, memory_budget: int) -> str | None:
    """Says why not, if there is no place for it."""
    info, table, refusals = view.info, view.readers[0].table, []
    for place in table.copy_places[-1 if info.is_unversioned else 0 :]:
        try:
            made = Copy(place, info.packed_key, info.packed_bytes, info.is_unversioned)
        except OSError as error:
            refusals.append(f"{place.root}: {error}")
            continue
        try:
            with Progress() as progress:
                _core.loader_copy(view.loader, os.fsencode(made.folder), memory_budget, progress)
        except StorageError as error:
            if not str(error).startswith(str(made.folder)):  # the source's, which may pass
                table.copies[made.folder] = made
                raise
            made.discard()
            refusals.append(str(error))
            continue
        table.copies[made.folder], view.is_copied = made, True
        return None
    return (
        f"there is no place for a copy of {info.packed_bytes / 1e6:,.0f} MB that has random access "
        f"({'; '.join(refusals)}). Point cache_dir= or $TMPDIR at a disk with room, raise "
        "memory_budget above that size, or store the data once with md.pack"
    )
