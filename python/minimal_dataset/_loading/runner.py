"""Putting together the engines of one pass."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from minimal_dataset import _core
from minimal_dataset._loading import drawing, machine
from minimal_dataset._loading.device import DeviceEngine
from minimal_dataset._loading.engine import Engine
from minimal_dataset._loading.native import NativeEngine, Pass, Recipe, Stretch
from minimal_dataset._loading.position import Position
from minimal_dataset._loading.processes import TorchEngine, TorchLoader
from minimal_dataset._loading.recognise import Native
from minimal_dataset._loading.sampler import LockFreeSampler
from minimal_dataset._loading.settings import Settings
from minimal_dataset._loading.source import Source
from minimal_dataset._loading.threads import InlineEngine, ThreadEngine, Work
from minimal_dataset._loading.work import DatasetWork, IndexSource, Replacing, StepWork
from minimal_dataset._metrics.record import PassRecord

_PYTHON_DEPTH = 3


class Runner:
    """`sampler` holds the seed and the ranks, and gives the order unless there is a `custom` one:
    a user's sampler, or with `gives_batches` a batch sampler."""

    def __init__(
        self,
        source: Source,
        settings: Settings,
        sampler: LockFreeSampler,
        custom: Iterable[Any] | None,
        gives_batches: bool,
    ) -> None:
        self.source = source
        self.settings = settings
        self.sampler = sampler
        self.custom = custom
        self._gives_batches = gives_batches
        self._early: tuple[object, Pass] | None = None
        self._torch_loader: TorchLoader | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_early": None, "_torch_loader": None}

    def close(self) -> None:
        if self._early:
            self._early[1].close()
        self._early = self._torch_loader = None
        self.source.forget()

    def ranks(self) -> tuple[int, int]:
        """The rank and world size that the order is for."""
        ranks = self.sampler._ranks
        return (
            machine.launched_as()
            if self.custom is not None and not ranks.shards
            else ranks.resolve()
        )

    def start(self, seen: Native | str, position: Position) -> tuple[Engine, PassRecord]:
        workers = self.source.workers(seen)
        if isinstance(seen, Native):
            engine, record = self._start_native(seen, position, workers)
        else:
            engine, record = self._start_python(position, workers)
        device = self.settings.device
        return (engine if device is None else DeviceEngine(engine, device)), record

    def _counters(self, workers: int) -> object:
        return _core.metrics_new(workers, self.settings.is_traced)

    def _record(self, position: Position, counters: object, workers: int) -> PassRecord:
        rank = machine.launched_as()[0] or self.ranks()[0]
        return PassRecord(counters, position.epoch, rank, workers, self.settings.memory_budget)

    def _custom_batches(self, position: Position) -> tuple[Iterator[Sequence[Any]], int]:
        """From about the start of the epoch, and the position of the first."""
        custom = () if self.custom is None or position.finished else self.custom
        if self._gives_batches:
            return drawing.as_lists(custom), 0
        size = self.settings.batch_size
        offset = position.taken % size  # not 0 where the batch size has changed
        indices = itertools.islice(custom, offset, None)
        return drawing.batched(indices, size, self.settings.drop_last), offset

    def _index_batches(self, position: Position) -> Iterator[Sequence[Any]]:
        if self.custom is not None:
            batches, offset = self._custom_batches(position)
            return drawing.after(batches, position.taken - offset)
        indices = self.sampler._indices(position.for_world(position.world_size))
        return drawing.batched(indices, self.settings.batch_size, self.settings.drop_last)

    def _with_python(self, engine: Engine, work: Work, record: PassRecord, workers: int) -> Engine:
        if workers == 0:
            return InlineEngine(engine, work, record)
        busy = 0 if self._gives_batches else math.ceil(workers / self.settings.batch_size)
        depth = max(self.settings.prefetch or _PYTHON_DEPTH, busy)
        return ThreadEngine(engine, work, record, workers, depth)

    def _start_python(self, position: Position, workers: int) -> tuple[Engine, PassRecord]:
        settings, dataset = self.settings, self.source.dataset
        if settings.replace:
            dataset = Replacing(dataset, self.sampler.seed)
        record = self._record(position, self._counters(0), workers)
        record.expect_python(is_alone=True)
        batches = self._index_batches(position)
        if settings.thread_safe:
            work = DatasetWork(dataset, settings.collation)
            return self._with_python(IndexSource(batches), work, record, workers), record
        if self._torch_loader is None:
            options = dict(settings.process_options) if workers else {}
            if workers and settings.prefetch:
                options["prefetch_factor"] = math.ceil(settings.prefetch / workers)
            options["generator"] = settings.process_options["generator"]
            self._torch_loader = TorchLoader(
                dataset, settings.collation, num_workers=workers, **options
            )
        return TorchEngine(self._torch_loader, batches, record), record

    def _recipe(self, seen: Native, work: StepWork, workers: int) -> Recipe:
        settings = self.settings
        return Recipe(
            view=seen.view,
            transforms=tuple(part.pipeline.native for part in seen.parts),
            batch_size=settings.batch_size,
            drop_last=settings.drop_last,
            unstacked=work.unstacked(len(seen.view.readers[0].outputs)),
            channels_last=settings.collation.channels_last,
            replace=settings.replace,
            pins=settings.collation.pins,
            workers=workers,
            prefetch=settings.prefetch or 0,
            memory_budget=settings.memory_budget,
        )

    def _early_key(self, recipe: Recipe, position: Position) -> object:
        sampler = self.sampler
        order = (sampler.seed, sampler.shuffle, sampler.rank, sampler.pad, sampler.drop_last)
        return recipe, position, order, os.getpid()

    def _start_early(self, recipe: Recipe, epoch: int) -> None:
        """A failure here is left for the pass to meet, if it is ever asked for."""
        with contextlib.suppress(Exception):
            position = self.sampler._fit(Position(epoch))
            stretch = Stretch(self.sampler._order(position), 0)
            early = Pass(recipe, stretch, self._counters(recipe.workers), is_early=True)
            self._early = (self._early_key(recipe, position), early)

    def _take_early(self, recipe: Recipe, position: Position) -> Pass | None:
        early, self._early = self._early, None
        if early and early[0] != self._early_key(recipe, position):
            early[1].close()
            return None
        return early[1] if early else None

    def _stretches(self, seen: Native, position: Position) -> Iterator[Stretch]:
        if self.custom is not None:
            batches, offset = self._custom_batches(position)
            key = (self.sampler.seed, position.epoch, self.ranks()[0])
            return drawing.stretches(batches, offset, position.taken, seen.view.info.length, key)
        if position.finished:
            return iter(())
        return iter([Stretch(self.sampler._order(position), position.taken)])

    def _start_native(
        self, seen: Native, position: Position, workers: int
    ) -> tuple[Engine, PassRecord]:
        work = StepWork(seen.parts[0].python_steps, self.settings.collation)
        recipe = self._recipe(seen, work, workers)
        early = self._take_early(recipe, position)
        counters = early.metrics if early else self._counters(workers)
        record = self._record(position, counters, workers)
        when_idle = None
        if self.custom is None and workers:
            when_idle = functools.partial(self._start_early, recipe, position.epoch + 1)
        stretches = iter(()) if early else self._stretches(seen, position)
        engine: Engine = NativeEngine(recipe, counters, stretches, early, when_idle)
        if any(recipe.unstacked):
            record.expect_python(is_alone=False)
            engine = self._with_python(engine, work, record, workers)
        return engine, record
