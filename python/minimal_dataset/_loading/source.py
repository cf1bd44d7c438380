"""A loader's dataset: who reads it, and in what kind of order."""

from __future__ import annotations

from collections.abc import Sized
from typing import Any

from minimal_dataset import _core
from minimal_dataset._loading.recognise import Native, Recogniser
from minimal_dataset._loading.sampler import LockFreeSampler
from minimal_dataset._loading.settings import Settings
from minimal_dataset._loading.state import Subject

_IN_RUNS = 1  # any window makes an unshuffled order give each rank a contiguous run


class Source:
    def __init__(self, dataset: Any, settings: Settings, sampler: LockFreeSampler) -> None:
        self.dataset = dataset
        self.settings = settings
        self.loaded_window: int | None = None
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

    def blocks(self) -> tuple[object | None, int]:
        """The view whose blocks an order follows, and the window for a new epoch."""
        seen, window = self.seen, self.settings.shuffle_window
        if isinstance(seen, str):
            return None, 0
        view = seen.view
        if window is None and self.loaded_window is not None:
            window = self.loaded_window
        elif not self._shuffles:
            in_blocks = window != 0 and view.info.packed_bytes + view.info.remote_bytes > 0
            window = _IN_RUNS if in_blocks or self._ranks.resolve()[1] == 1 else 0
        elif window is None:
            window = _core.view_choose_window(view.handle, self.settings.memory_budget)
        return view.handle, window

    def subject(self, order: str) -> Subject:
        samples = len(self.dataset) if isinstance(self.dataset, Sized) else None
        if isinstance(seen := self.seen, str):
            return Subject(order, samples, None, None)
        return Subject(order, samples, seen.view.identity, f"{seen.view.info.layout:016x}")
