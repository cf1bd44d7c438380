"""Putting together the engines of one pass."""

from __future__ import annotations

import contextlib
import functools
import math
import os
from typing import Any, NamedTuple

from minimal_dataset import _core
from minimal_dataset._loading import machine, pinning
from minimal_dataset._loading.device import DeviceEngine
from minimal_dataset._loading.engine import Engine
from minimal_dataset._loading.native import NativeEngine, Pass, Recipe, Stretch
from minimal_dataset._loading.position import Position
from minimal_dataset._loading.processes import TorchEngine, TorchLoader
from minimal_dataset._loading.recognise import Native
from minimal_dataset._loading.sampling import Draw, OwnSampling, Sampling
from minimal_dataset._loading.settings import Settings
from minimal_dataset._loading.threads import InlineEngine, ThreadEngine, Work
from minimal_dataset._loading.work import DatasetWork, IndexSource, StepWork
from minimal_dataset._loading.wrappers import wrap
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


def _counters(plan: Plan, workers: int) -> object:
    return _core.metrics_new(workers, plan.settings.is_traced)


def _record(plan: Plan, position: Position, counters: object) -> PassRecord:
    rank = machine.launched_as()[0] or plan.sampling.ranks()[0]
    return PassRecord(counters, position.epoch, rank, plan.workers, plan.settings.memory_budget)


def _with_python(plan: Plan, engine: Engine, work: Work, record: PassRecord) -> Engine:
    settings, workers = plan.settings, plan.workers
    if workers == 0:
        return InlineEngine(engine, work, record)
    busy = math.ceil(workers / (plan.sampling.batch_size or workers)) if work.divides else workers
    depth = max(settings.prefetch or _PYTHON_DEPTH, busy)
    return ThreadEngine(engine, work, record, workers, depth, pinning.gpu_for(settings.device))


def _early_key(plan: Plan, recipe: Recipe, position: Position) -> object:
    sampler = plan.sampling.sampler
    order = (sampler.seed, sampler.shuffle, sampler.rank, sampler.pad, sampler.drop_last)
    return plan.sampling.kind, recipe, position, order, os.getpid()


class Runner:
    """Holds what lasts from one pass to the next."""

    def __init__(self) -> None:
        self._early: tuple[object, Pass] | None = None
        self._torch_loader: tuple[Settings, TorchLoader] | None = None
        self._pinned_sizes: pinning.Sizes = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Runner, ()

    def close(self) -> None:
        self._take_early(None)
        self._torch_loader = None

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
        settings, workers = plan.settings, plan.workers
        dataset = wrap(plan.dataset, settings.replace, plan.sampling.sampler.seed)
        record = _record(plan, position, _counters(plan, 0))
        record.expect_python(is_alone=True)
        if settings.thread_safe:
            work = DatasetWork(dataset, settings.collation)
            return _with_python(plan, IndexSource(draw.index_batches()), work, record), record
        if self._torch_loader is None or self._torch_loader[0] != settings:
            options = dict(settings.process_options) if workers else {}
            if workers and settings.prefetch:
                options["prefetch_factor"] = math.ceil(settings.prefetch / workers)
            options["generator"] = settings.process_options["generator"]
            inner = TorchLoader(dataset, settings.collation, num_workers=workers, **options)
            self._torch_loader = (settings, inner)
        return TorchEngine(self._torch_loader[1], draw.index_batches(), record), record

    def _recipe(self, plan: Plan, seen: Native, work: StepWork) -> Recipe:
        settings = plan.settings
        return Recipe(
            view=seen.view,
            transforms=tuple(part.pipeline.native for part in seen.parts),
            batch_size=plan.sampling.batch_size or 1,
            drop_last=plan.sampling.drop_last,
            unstacked=work.unstacked,
            channels_last=settings.collation.channels_last,
            replace=settings.replace,
            workers=plan.workers,
            prefetch=settings.prefetch or 0,
            memory_budget=settings.memory_budget,
            pinned_sizes=self._pinned_sizes if settings.collation.pins else None,
        )

    def _start_early(self, plan: Plan, recipe: Recipe, epoch: int) -> None:
        """A failure here is left for the pass to meet, if it is ever asked for."""
        with contextlib.suppress(Exception):
            position = plan.sampling.fit(Position(epoch))
            stretch = Stretch(plan.sampling.sampler._order(position), 0)
            early = Pass(recipe, stretch, _counters(plan, recipe.workers), is_early=True)
            self._early = (_early_key(plan, recipe, position), early)

    def _take_early(self, key: object) -> Pass | None:
        early, self._early = self._early, None
        if early and early[0] != key:
            early[1].close()
            return None
        return early[1] if early else None

    def _start_native(
        self, plan: Plan, seen: Native, position: Position, draw: Draw
    ) -> tuple[Engine, PassRecord]:
        work = StepWork(seen.parts[0], plan.settings.collation)
        recipe = self._recipe(plan, seen, work)
        early = self._take_early(_early_key(plan, recipe, position))
        counters = early.metrics if early else _counters(plan, recipe.workers)
        record = _record(plan, position, counters)
        when_idle = None
        if isinstance(plan.sampling, OwnSampling) and recipe.workers:
            when_idle = functools.partial(self._start_early, plan, recipe, position.epoch + 1)
        stretches = iter(()) if early else draw.stretches(seen.view.info.length)
        engine: Engine = NativeEngine(recipe, counters, stretches, early, when_idle)
        if any(recipe.unstacked):
            record.expect_python(is_alone=False)
            engine = _with_python(plan, engine, work, record)
        return engine, record
