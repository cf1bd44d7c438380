"""Putting together the engines of one pass."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
import os
from typing import Any, NamedTuple

import torch

from minimal_dataset import _core, _machine
from minimal_dataset._data.resolve import Native
from minimal_dataset._loading import pinning
from minimal_dataset._loading.device import DeviceEngine
from minimal_dataset._loading.engine import Engine
from minimal_dataset._loading.native import EARLY_BATCHES, NativeEngine, Pass, Recipe, Stretch
from minimal_dataset._loading.position import Position
from minimal_dataset._loading.processes import ProcessEngine, Processes
from minimal_dataset._loading.sampler import seed_from
from minimal_dataset._loading.sampling import Draw, OwnSampling, Sampling
from minimal_dataset._loading.settings import Settings
from minimal_dataset._loading.threads import InlineEngine, ThreadEngine
from minimal_dataset._loading.work import DatasetWork, IndexSource, StepWork, Work
from minimal_dataset._metrics.record import PassRecord

_PYTHON_DEPTH = 3


class Plan(NamedTuple):
    """A loader as it stands at `iter()`."""

    dataset: Any
    seen: Native | str  # or why only Python can read the dataset
    settings: Settings
    sampling: Sampling

    @property
    def workers(self) -> int:
        return self.settings.workers(isinstance(self.seen, Native))

    @property
    def uses_threads(self) -> bool:
        """For the user's Python. Threads share their generators, so they cannot repeat a draw."""
        shares_draws = isinstance(self.seen, Native) and self.seen.parts[0].shares_draws
        return self.settings.thread_safe and not shares_draws and self.workers > 0

    @property
    def python_workers(self) -> int:
        """Threads or processes; 0 for the calling thread."""
        return self.workers if self.uses_threads else self.settings.num_workers or 0

    @property
    def is_seeded(self) -> bool:
        """Whether Python's generators are seeded for each sample."""
        return self.sampling.sampler._was_given_seed and not self.uses_threads


def _counters(plan: Plan, workers: int) -> object:
    return _core.metrics_new(workers, plan.settings.is_traced)


def _record(plan: Plan, position: Position, counters: object) -> PassRecord:
    rank = _machine.launched_as()[0] or plan.sampling.ranks()[0]
    return PassRecord(counters, position.epoch, rank, plan.workers, plan.settings.memory_budget)


def _seeds(plan: Plan, record: PassRecord) -> torch.Generator | None:
    """What torch draws its workers' seeds from. None is the global generator."""
    generator: torch.Generator | None = plan.settings.process_options["generator"]
    if generator is None and plan.is_seeded:
        return torch.Generator().manual_seed(
            hash((plan.sampling.sampler.seed, record.epoch, record.rank))
        )
    return generator


def _early_key(plan: Plan, recipe: Recipe, position: Position) -> object:
    """All that a pass's first batches depend on; None if that cannot be known."""
    sampler = plan.sampling.sampler
    order = (sampler.seed, sampler.shuffle, sampler.rank, sampler.pad, sampler.drop_last)
    versions = recipe.view.versions(sampler._order(position), EARLY_BATCHES * recipe.batch_size)
    if versions is None:
        return None
    if position.world_size == 1:  # whose order it does not change
        position = dataclasses.replace(position, reshuffles=0)
    return plan.sampling.kind, recipe, position, order, versions, os.getpid()


class Runner:
    """Holds what lasts from one pass to the next."""

    def __init__(self) -> None:
        self._early: tuple[object, Pass] | None = None
        self._processes: tuple[object, Processes] | None = None
        self._pinned: tuple[object, pinning.Sizes] = (None, {})

    def __reduce__(self) -> tuple[Any, ...]:
        return Runner, ()

    def close(self) -> None:
        self._take_early(None)
        self._processes = None

    def start(self, plan: Plan, position: Position, draw: Draw) -> tuple[Engine, PassRecord]:
        if isinstance(plan.seen, Native):
            engine, record = self._start_native(plan, plan.seen, position, draw)
        else:
            engine, record = self._start_python(plan, position, draw)
        device = plan.settings.device
        return (engine if device is None else DeviceEngine(engine, device)), record

    def _start_python(
        self, plan: Plan, position: Position, draw: Draw
    ) -> tuple[Engine, PassRecord]:
        self._take_early(None)
        settings, seed = plan.settings, plan.sampling.sampler.seed
        work = DatasetWork(plan.dataset, settings.collation, plan.is_seeded, settings.replace, seed)
        record = _record(plan, position, _counters(plan, 0))
        return self._with_python(plan, IndexSource(draw.index_batches()), work, record), record

    def _with_python(self, plan: Plan, source: Engine, work: Work, record: PassRecord) -> Engine:
        settings, workers = plan.settings, plan.python_workers
        record.expect_python(is_alone=not isinstance(plan.seen, Native))
        if plan.uses_threads:
            size = plan.sampling.batch_size or workers
            busy = math.ceil(workers / size) if work.divides else workers
            depth = max(settings.prefetch or _PYTHON_DEPTH, busy)
            gpu = pinning.gpu_for(settings.device)
            return ThreadEngine(source, work, record, workers, depth, gpu)
        if workers == 0:
            seed_from(None, _seeds(plan, record))  # torch makes this draw even so
            record.is_python_inline = True
            return InlineEngine(source, work, record)
        if self._processes is None or self._processes[0] != (settings, work):
            self._processes = ((settings, work), Processes(work, settings))
        return ProcessEngine(source, self._processes[1], _seeds(plan, record), record)

    def _recipe(self, plan: Plan, seen: Native, work: StepWork, position: Position) -> Recipe:
        settings, transforms = plan.settings, tuple(part.pipeline.native for part in seen.parts)
        if self._pinned[0] != (shapes := (transforms, plan.sampling.batch_size)):
            self._pinned = (shapes, {})
        return Recipe(
            view=seen.view.cut(position.block_rows),
            transforms=transforms,
            batch_size=plan.sampling.batch_size or 1,
            drop_last=plan.sampling.drop_last,
            unstacked=work.unstacked,
            channels_last=settings.collation.channels_last,
            replace=settings.replace,
            workers=plan.workers,
            prefetch=settings.prefetch or 0,
            memory_budget=settings.memory_budget,
            pinned_sizes=self._pinned[1] if settings.collation.pins else None,
        )

    def _start_early(self, plan: Plan, recipe: Recipe, last: Position) -> None:
        """A failure here is left for the pass to meet, if it is ever asked for."""
        with contextlib.suppress(Exception):
            is_named = plan.sampling.sampler._epochs.was_named
            position = plan.sampling.fit(Position(last.epoch + 1) if is_named else last.following())
            has_same_blocks = position.block_rows == last.block_rows
            if has_same_blocks and (key := _early_key(plan, recipe, position)):
                recipe.view.refresh()
                stretch = Stretch(plan.sampling.sampler._order(position), 0)
                counters = _counters(plan, recipe.workers)
                self._early = (key, Pass(recipe, stretch, counters, is_early=True))

    def _take_early(self, key: object) -> Pass | None:
        early, self._early = self._early, None
        if early and early[0] != key:
            early[1].close()
            return None
        return early[1] if early else None

    def _start_native(
        self, plan: Plan, seen: Native, position: Position, draw: Draw
    ) -> tuple[Engine, PassRecord]:
        work = StepWork(plan.dataset, plan.settings.collation, plan.is_seeded, seen)
        recipe = self._recipe(plan, seen, work, position)
        recipe.view.refresh()
        early = self._take_early(self._early and _early_key(plan, recipe, position))
        counters = early.metrics if early else _counters(plan, recipe.workers)
        record = _record(plan, position, counters)
        when_idle = None
        if isinstance(plan.sampling, OwnSampling) and recipe.workers:
            when_idle = functools.partial(self._start_early, plan, recipe, position)
        stretches = iter(()) if early else draw.stretches(seen.view.info.length)
        engine: Engine = NativeEngine(recipe, counters, stretches, early, when_idle)
        if any(recipe.unstacked):
            engine = self._with_python(plan, engine, work, record)
        return engine, record
