"""A loader's dataset: who reads it, and in what kind of order."""

from __future__ import annotations

from collections.abc import Sized
from typing import Any

from minimal_dataset import _core
from minimal_dataset._data.resolve import Native, Recogniser
from minimal_dataset._loading.position import Position
from minimal_dataset._loading.sampler import LockFreeSampler
from minimal_dataset._loading.settings import Settings
from minimal_dataset._loading.state import Subject

_IN_RUNS = 1  # any window makes an unshuffled order give each rank a contiguous run
# A batch of n from w blocks of one class each loses up to n / 2w of its classes.
_BLOCKS_A_SAMPLE = 16
_FEWEST_BLOCKS = 2048
_PROBED_BYTES = 16 << 20  # so little is read sooner than its labels are looked at


class Source:
    def __init__(
        self, dataset: Any, settings: Settings, sampler: LockFreeSampler, batch_size: int
    ) -> None:
        self.dataset = dataset
        self.settings = settings
        self.loaded: Position | None = None  # whose kind of shuffle goes on
        self._batch_size = batch_size
        self._shuffles = sampler.shuffle
        self._ranks = sampler._ranks
        self._recogniser = Recogniser()
        self._seen: Native | str | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_recogniser": Recogniser(), "_seen": None}

    def forget(self) -> None:
        """Lets go of the memory that is kept between passes."""
        self._recogniser, self._seen = Recogniser(), None

    def look(self) -> Native | str:
        """Reads the dataset's attributes again. Text says why only Python can read it."""
        self._seen = self._recogniser.recognise(self.dataset, self.settings.collation.shows_samples)
        return self._seen

    @property
    def seen(self) -> Native | str:
        return self._seen or self.look()

    def blocks(self, position: Position) -> object | None:
        """The view whose blocks its order follows."""
        if isinstance(seen := self.seen, str) or not position.window:
            return None
        return seen.view.cut(position.block_rows).handle

    def choose_shuffle(self) -> tuple[int, int]:
        """The window and the rows of a block, for a new epoch."""
        if isinstance(seen := self.seen, str):
            return 0, 0
        view, window, world_size = seen.view, self.settings.shuffle_window, self._ranks.resolve()[1]
        info = view.info
        if window is None and self.loaded:
            window, is_grouped = self.loaded.window, self.loaded.block_rows > 0
        elif not self._shuffles:
            in_blocks = window != 0 and info.packed_bytes + info.remote_bytes > 0
            window, is_grouped = _IN_RUNS if in_blocks or world_size == 1 else 0, False
        elif window is None:
            window = _core.view_choose_window(view.handle, self.settings.memory_budget)
            is_small = world_size == 1 and info.bytes <= min(window, _PROBED_BYTES)
            is_grouped = window > 0 and (is_small or view.is_grouped)
        else:
            is_grouped = False
        if not is_grouped:
            return window, 0
        if world_size == 1 and info.bytes <= window:  # which then begins with every block
            return window, info.length
        mixed = min(window * info.length // info.bytes, info.length // world_size)
        rows = mixed // max(_BLOCKS_A_SAMPLE * self._batch_size, _FEWEST_BLOCKS)
        return (window, rows) if rows > 1 and not info.packed_bytes else (0, 0)

    def subject(self, order: str) -> Subject:
        samples = len(self.dataset) if isinstance(self.dataset, Sized) else None
        if isinstance(seen := self.seen, str):
            return Subject(order, samples, None, None)
        return Subject(order, samples, seen.view.identity, f"{seen.view.info.layout:016x}")
