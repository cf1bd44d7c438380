"""Random access to blocks that can only be read whole, by a copy on disk."""

from __future__ import annotations

import contextlib
import os
from array import array
from collections.abc import Sequence
from typing import Any

from minimal_dataset import _core
from minimal_dataset._data.view import View
from minimal_dataset._errors import StorageError, Warnings
from minimal_dataset._loading.plan import Plan
from minimal_dataset._loading.schedule import Position
from minimal_dataset._progress import Progress
from minimal_dataset._remote.copies import Copy

_MOST_READS = 2  # of all the data in an epoch, beyond which a copy costs less


def outgrows(view: View, memory_budget: int) -> bool:
    """Whether its blocks that can only be read whole are too many to keep in memory."""
    packed = view.info.packed_bytes
    return packed > 0 and 0 < view.handle.choose_window(memory_budget) < packed


def _is_scattered(view: View, indices: Sequence[Any], epoch_length: int) -> bool:
    """Whether an epoch that goes on like those indices would read each block many times."""
    with contextlib.suppress(TypeError, OverflowError, IndexError):  # the pass reports those
        numbers = array("q", indices)
        leaps = view.handle.leap_bytes(numbers) - 2 * view.info.largest_block
        if leaps * epoch_length <= _MOST_READS * view.info.packed_bytes * len(numbers):
            return False
        stored = list(map(view.locate, numbers))
        return sorted(stored) != stored  # in stored order, no block is read twice
    return False


def prepare(plan: Plan, indices: Sequence[Any], warnings: Warnings) -> bool:
    """Makes the copy, if an epoch like those indices needs one. False if there is no room."""
    view, budget = plan.native.view if plan.native else None, plan.options.memory_budget
    if view is None or view.is_copied or not outgrows(view, budget):
        return True
    if not _is_scattered(view, indices, view.info.length // plan.ranks()[1]):
        return True
    return _copy(plan, view, view.info.packed_bytes, None, warnings)


def scattered_shares(plan: Plan, position: Position, order: _core.Order) -> list[int]:
    """Of a mixture, or of data in groups: those that need the copy."""
    views = plan.native.view.shares if plan.native else []
    room, scattered = plan.options.memory_budget, []
    for number, (view, (window, _)) in enumerate(zip(views, position.shuffles, strict=False)):
        if window and order.follows_blocks() and (plan.schedule.shuffle or view.info.is_in_order):
            room -= window
        elif view.info.packed_bytes:
            scattered.append(number)
    is_needed = sum(views[number].info.packed_bytes for number in scattered) > room
    return scattered if is_needed else []


def prepare_composed(
    plan: Plan, position: Position, order: _core.Order, warnings: Warnings
) -> None:
    if plan.native and (shares := scattered_shares(plan, position, order)):
        view = plan.native.view.cut(position.cuts)
        size = sum(plan.native.view.shares[number].info.packed_bytes for number in shares)
        if not view.is_copied:
            _copy(plan, view, size, [place.share not in shares for place in view.places], warnings)


def _copy(plan: Plan, view: View, size: int, skips: list[bool] | None, warnings: Warnings) -> bool:
    table = view.readers[skips.index(False) if skips else 0].table
    info, budget, refusals = view.info, plan.options.memory_budget, []
    for location in table.copy_locations[-1 if info.is_unversioned else 0 :]:
        try:
            copy = Copy(location, info.packed_key, size, info.is_unversioned)
        except OSError as error:
            refusals.append(f"{location.root}: {error}")
            continue
        try:
            with Progress() as progress:
                view.loader.copy(os.fsencode(copy.folder), budget, skips, progress)
        except StorageError as error:
            if not str(error).startswith(str(copy.folder)):  # the source's, which may pass
                table.copies[copy.folder] = copy
                raise
            copy.discard()
            refusals.append(str(error))
            continue
        table.copies[copy.folder], view.is_copied = copy, True
        return True
    refusal = (
        f"there is no place for a copy of {size / 1e6:,.0f} MB that has random access "
        f"({'; '.join(refusals)}). Point cache_dir= or $TMPDIR at a disk with room, raise "
        "memory_budget above that size, or store the data once with md.pack"
    )
    if plan.chooses_shuffle and plan.schedule.is_composed:
        raise StorageError(f"{table.name}: its blocks can only be read whole, and {refusal}")
    if plan.chooses_shuffle:
        raise StorageError(
            f"{table.name}: it is stored in class order, in blocks that can only be read whole, "
            f"and {refusal}. Or pass shuffle_window= to accept a poor shuffle within so many bytes"
        )
    warnings.once(
        "reads",
        f"{table.name}: this order reads a whole block for each sample, since {refusal}. Or let "
        "the loader shuffle: with no sampler, and with distributed=True if there are several ranks",
    )
    return False
