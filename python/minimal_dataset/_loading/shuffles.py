"""Choosing the kind of shuffle that suits the way that data is stored, and the memory at hand."""

from __future__ import annotations

import dataclasses
import math
from typing import NamedTuple

from minimal_dataset._data.mixture import Mixture
from minimal_dataset._data.view import View
from minimal_dataset._loading.options import Options

_IN_RUNS = 1  # any window makes an unshuffled order give each rank a contiguous run
# A batch of n from w blocks of one class each loses up to n / 2w of its classes.
_BLOCKS_PER_SAMPLE = 16
_FEWEST_BLOCKS = 2048
_FEWEST_MIXED = 4  # blocks in a source's window; with less room, its samples are read alone
_SMALL_BYTES = 16 << 20  # so little is read sooner than its labels are looked at
_READ_AHEAD_SHARE = 8  # as in md_view_choose_window


class Shuffle(NamedTuple):
    """0 and 0 is the exact shuffle."""

    window: int = 0  # md_order_options.window
    block_rows: int = 0  # md_part_options.block_rows


def _divided(room: int, views: list[View], flows: list[float]) -> list[int]:
    """In proportion to the bytes that each gives, but what one cannot use goes to the others."""
    rooms, total = [0] * len(views), sum(flows)
    for i in sorted(range(len(views)), key=lambda i: views[i].info.bytes / (flows[i] or math.inf)):
        if flows[i]:
            rooms[i] = min(int(room * flows[i] / max(total, flows[i])), views[i].info.bytes)
            room, total = max(room - rooms[i], 0), total - flows[i]
    return rooms


def _usable(view: View, window: int, is_packed: bool) -> int:
    """0 where the exact shuffle does better."""
    info = view.info
    if window >= info.bytes:
        return window if info.is_remote else 0  # local pages that all fit are read once and kept
    return window if is_packed or window >= _FEWEST_MIXED * info.bytes // info.blocks else 0


@dataclasses.dataclass(frozen=True)
class ShuffleChooser:
    options: Options
    shuffles: bool
    world_size: int
    batch_size: int

    def for_data(self, view: View, resumed: Shuffle | None, has_groups: bool) -> Shuffle:
        asked, budget = self.options.shuffle_window, self.options.memory_budget
        if asked == "auto" and resumed:
            return self._mixing(view, resumed.window, resumed.block_rows > 0, view.length)
        if self.shuffles:
            window = view.handle.choose_window(budget) if asked == "auto" else asked or 0
            return self._within(view, window, view.length)
        in_blocks = asked is not None and view.info.packed_bytes + view.info.remote_bytes > 0
        if has_groups:  # whose waiting samples the window bounds
            return Shuffle(budget - budget // _READ_AHEAD_SHARE if in_blocks else 0)
        return Shuffle(_IN_RUNS if in_blocks or self.world_size == 1 else 0)

    def for_mixture(self, mixture: Mixture, views: list[View]) -> list[Shuffle]:
        asked, budget = self.options.shuffle_window, self.options.memory_budget
        if asked is None:
            return [Shuffle()] * len(views)
        # One that is read in pages needs room for a page. Where not all have that, they get a copy.
        pages = [view.info.largest_block * bool(view.info.packed_bytes) for view in views]
        ahead = max(budget // _READ_AHEAD_SHARE, *(view.info.largest_block for view in views))
        flows = [
            float(share.weight) * view.info.bytes / view.length
            if (sum(pages) + ahead <= budget if page else view.info.remote_bytes)
            else 0
            for share, view, page in zip(mixture.shares, views, pages, strict=True)
        ]
        pages = [page if flow else 0 for page, flow in zip(pages, flows, strict=True)]
        room = (budget - ahead if asked == "auto" else asked) - sum(pages)
        rooms, shuffles = _divided(max(room, 0), views, flows), []
        for share, view, page, own in zip(mixture.shares, views, pages, rooms, strict=True):
            window = (
                _usable(view, own + page, is_packed=page > 0) if asked == "auto" else own + page
            )
            drawn = math.ceil(share.weight * len(mixture))
            shuffles.append(self._within(view, window, drawn) if self.shuffles else Shuffle(window))
        return shuffles

    def _within(self, view: View, window: int, drawn: int) -> Shuffle:
        """For an epoch that has so many of its samples."""
        if not window or self.options.shuffle_window != "auto":
            return Shuffle(window)
        is_small = self._has_all(view, min(window, _SMALL_BYTES), drawn)
        return self._mixing(view, window, is_small or view.is_grouped, drawn)

    def _has_all(self, view: View, window: int, drawn: int) -> bool:
        return self.world_size == 1 and view.info.bytes <= window and drawn >= view.length

    def _mixing(self, view: View, window: int, is_in_class_order: bool, drawn: int) -> Shuffle:
        if not is_in_class_order:
            return Shuffle(window)
        if self._has_all(view, window, drawn):  # so the window begins with every block
            return Shuffle(window, view.length)
        info = view.info
        mixed = min(window * info.length // info.bytes, min(drawn, info.length) // self.world_size)
        rows = mixed // max(_BLOCKS_PER_SAMPLE * self.batch_size, _FEWEST_BLOCKS)
        return Shuffle(window, rows) if rows > 1 and not info.packed_bytes else Shuffle()
