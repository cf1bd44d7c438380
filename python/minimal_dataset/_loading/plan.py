"""A loader as it stands at one moment, which is all that a pass knows of it."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
from typing import Any

from minimal_dataset._data.mixture import Mixture
from minimal_dataset._data.resolve import NativeDataset
from minimal_dataset._loading.groups import Groups
from minimal_dataset._loading.options import Options, is_iterable
from minimal_dataset._loading.schedule import Position, Schedule
from minimal_dataset._loading.transposing import only_transposes
from minimal_dataset._loading.user_sampler import UserSampler


@dataclasses.dataclass(frozen=True)
class Plan:
    dataset: Any
    native: NativeDataset | None  # None where only Python can read the dataset
    options: Options
    schedule: Schedule
    user: UserSampler | None  # None where the order is the schedule's own
    batch_size: int | None  # None for a user's batch sampler
    drop_last: bool
    skipped_batches: int  # that a framework leaves out at the start of an epoch
    claimed_length: int | None  # what an iterable dataset last told `len(loader)`

    @functools.cached_property
    def workers(self) -> int:
        return self.options.workers(self.native is not None)

    @property
    def is_iterable(self) -> bool:
        return is_iterable(self.dataset)

    @property
    def mixture(self) -> Mixture | None:
        """If it decides the order, whose indices are then its samples."""
        return None if self.user else self.schedule.mixture

    @property
    def groups(self) -> Groups | None:
        return None if self.user else self.schedule.groups

    @property
    def composition(self) -> str | None:
        """A hash of what a mixture and groups add to the order."""
        mixture, groups = self.mixture, self.groups
        shares = mixture and [(share.length, share.weight) for share in mixture.shares]
        facts = repr([shares, groups and (groups.identity, self.schedule.remainder)])
        return (
            hashlib.blake2b(facts.encode(), digest_size=8).hexdigest() if shares or groups else None
        )

    @property
    def uses_processes(self) -> bool:
        has_python = self.native is None or bool(self.native.python_columns)
        return has_python and self.python_workers > 0 and not self.uses_threads

    @property
    def defers_images(self) -> bool:
        return self.options.defer_images and self.uses_processes

    @property
    def uses_threads(self) -> bool:
        """For the user's Python. Threads share their generators, so they cannot repeat a draw."""
        shares_draws = self.native and any(part.shares_draws for part in self.native.parts)
        return self.options.thread_safe and not shares_draws and self.workers > 0

    @property
    def python_workers(self) -> int:
        """Threads or processes; 0 for the calling thread."""
        if self.uses_threads:
            return self.workers
        return 0 if self.only_arranges else self.options.num_workers or 0

    @functools.cached_property
    def only_arranges(self) -> bool:
        """Whether Python has so little to do that sending it the images would cost far more."""
        native, options = self.native, self.options
        if not (native and native.python_columns and options.is_batched):
            return False
        is_light = not options.shows_samples or only_transposes(options.collate_fn)
        return is_light and not any(part.runs_user_code for part in native.parts)

    @property
    def is_seeded(self) -> bool:
        """Whether Python's generators are seeded for each sample."""
        return self.schedule.is_seed_given and not (self.uses_threads or self.only_arranges)

    @property
    def chooses_shuffle(self) -> bool:
        """Whether the loader does, and not the user."""
        return not self.user and self.schedule.shuffle and self.options.shuffle_window == "auto"

    def ranks(self) -> tuple[int, int]:
        return self.user.ranks() if self.user else self.schedule.ranks.resolve()

    def begin(self) -> Position:
        """Where a pass begins now."""
        position = self.user.begin() if self.user else self.schedule.fit(self.schedule.upcoming())
        if self.skipped_batches and not position.is_begun:
            position.batches, position.sampler_hash = self.skipped_batches, None
            position.taken = self.skipped_batches * (self.batch_size or 0)
        return position
