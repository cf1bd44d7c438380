"""A loader's dataset: who reads it, and in what kind of order."""

from __future__ import annotations

from collections.abc import Sized
from typing import Any

from minimal_dataset import _core
from minimal_dataset._loading import machine
from minimal_dataset._loading.recognise import Native, Recogniser
from minimal_dataset._loading.sampler import LockFreeSampler
from minimal_dataset._loading.settings import Settings
from minimal_dataset._loading.state import Subject

_IN_RUNS = 1  # any window makes an unshuffled order give each rank a contiguous run


class Source:
    def __init__(self, dataset: Any, settings: Settings, sampler: LockFreeSampler) -> None:
        self.dataset = dataset
        self.loaded_window: int | None = None
        self._settings = settings
        self._shuffles = sampler.shuffle
        self._ranks = sampler._ranks
        self._recogniser = Recogniser(settings.collation.shows_samples)
        self._seen: Native | str | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_seen": None}

    def look(self) -> Native | str:
        """Reads the dataset's attributes again. Text says why only Python can read it."""
        self._seen = self._recogniser.recognise(self.dataset)
        return self._seen

    @property
    def seen(self) -> Native | str:
        return self._seen or self.look()

    def forget(self) -> None:
        """Lets go of the memory that is kept between passes."""
        self._recogniser = Recogniser(self._settings.collation.shows_samples)
        self._seen = None

    def workers(self, seen: Native | str) -> int:
        if self._settings.num_workers is not None:
            return self._settings.num_workers
        # Processes are not started unasked: a script must be written to survive them.
        return machine.cpu_share() if isinstance(seen, Native) or self._settings.thread_safe else 0

    def blocks(self) -> tuple[object | None, int]:
        """The view whose blocks an order follows, and the window for a new epoch."""
        seen, window = self.seen, self._settings.shuffle_window
        if isinstance(seen, str):
            return None, 0
        view = seen.view
        if window is None and self.loaded_window is not None:
            window = self.loaded_window
        elif not self._shuffles:
            in_blocks = window != 0 and view.info.packed_bytes + view.info.remote_bytes > 0
            window = _IN_RUNS if in_blocks or self._ranks.resolve()[1] == 1 else 0
        elif window is None:
            window = _core.view_choose_window(view.handle, self._settings.memory_budget)
        return view.handle, window

    def subject(self, is_custom: bool) -> Subject:
        order = "custom" if is_custom else "shuffled" if self._shuffles else "sequential"
        samples = len(self.dataset) if isinstance(self.dataset, Sized) else None
        if isinstance(seen := self.seen, str):
            return Subject(order, samples, None, None)
        return Subject(order, samples, seen.view.identity, f"{seen.view.info.layout:016x}")
