"""Starting a pass: its checks, its cursor and its stack of engines."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

from minimal_dataset import _core, _machine, _pillow
from minimal_dataset._errors import Warnings
from minimal_dataset._loading import random_access
from minimal_dataset._loading.agreement import Agreement
from minimal_dataset._loading.cursor import Cursor, OwnCursor, UserCursor
from minimal_dataset._loading.engines.base import Engine, IndexEngine
from minimal_dataset._loading.engines.device import DeviceEngine
from minimal_dataset._loading.engines.native import Carryover, NativeEngine
from minimal_dataset._loading.engines.pool import Pool
from minimal_dataset._loading.engines.processes import ProcessEngine, task_pool
from minimal_dataset._loading.engines.streams import StreamEngine, StreamWork, stream_pool
from minimal_dataset._loading.engines.threads import InlineEngine, ThreadEngine
from minimal_dataset._loading.engines.work import DatasetWork, StepWork, Work
from minimal_dataset._loading.plan import Plan
from minimal_dataset._loading.schedule import Position, seed_from
from minimal_dataset._loading.stream_cursor import StreamCursor
from minimal_dataset._metrics.record import PassRecord
from minimal_dataset._metrics.recorder import Recorder

_Work = TypeVar("_Work", bound=Work)


def _seeds(plan: Plan, record: PassRecord) -> torch.Generator | None:
    """Of torch's workers. None is the global generator."""
    if plan.options.generator is None and plan.is_seeded:
        return torch.Generator().manual_seed(hash((plan.schedule.seed, record.epoch, record.rank)))
    return plan.options.generator


def _new_record(plan: Plan, position: Position, counters: _core.Metrics) -> PassRecord:
    rank, budget = _machine.launched_as()[0] or plan.ranks()[0], plan.options.memory_budget
    record = PassRecord(counters, position.epoch, rank, plan.workers, budget, not plan.native)
    if mixture := plan.mixture:
        lengths = [0] * len(mixture.datasets)
        for share in mixture.shares:
            lengths[share.source] += share.length
        record.expect_sources(lengths)
    return record


class Runner:
    """Holds what lasts from one of a loader's passes to the next, apart from its schedule."""

    def __init__(self) -> None:
        self.warnings = Warnings()
        # Of the latest pass that got anywhere.
        self.user_cursor: UserCursor | StreamCursor | None = None
        self._agreement = Agreement()
        self._carryover = Carryover()
        self._pool: Pool | None = None  # of persistent workers

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "user_cursor": None, "_carryover": Carryover(), "_pool": None}

    def close(self) -> None:
        self._carryover.take(None)
        self._pool = None

    def note_loaded(self, plan: Plan, position: Position) -> None:
        self.user_cursor = StreamCursor.loaded(plan, position) if plan.is_iterable else None
        self._agreement.round += 1
        has_old_window = position.reshuffles is None and position.window  # of version 1
        if has_old_window and plan.chooses_shuffle and plan.native and plan.native.view.is_grouped:
            self.warnings.once(
                "mixing",
                "this state goes on with its shuffle within a window, which mixes badly data that "
                "is stored in class order, as this is; pass shuffle_window=None",
            )

    def start(
        self, plan: Plan, recorder: Recorder
    ) -> tuple[Cursor | StreamCursor, Engine, PassRecord]:
        if plan.options.pin_memory and not torch.cuda.is_available():
            self.warnings.once("pin", "pin_memory=True has no effect, since torch finds no GPU")
        start = self._start_stream if plan.is_iterable else self._start_indexed
        cursor, engine, record = start(plan, recorder)
        if plan.options.device is not None:
            engine = DeviceEngine(engine, plan.options.device)
        return cursor, engine, record

    def _start_stream(
        self, plan: Plan, recorder: Recorder
    ) -> tuple[StreamCursor, Engine, PassRecord]:
        last = self.user_cursor if isinstance(self.user_cursor, StreamCursor) else None
        cursor = StreamCursor(plan, plan.begin(), last)
        record = _new_record(plan, cursor.position, recorder.new_counters(0))
        record.expect_python()
        record.is_python_inline = not plan.python_workers
        batching = (plan.batch_size or 1, plan.drop_last)
        work = StreamWork(plan.dataset, plan.options, plan.is_seeded, *batching)
        pool = self._pool_for(work, stream_pool)
        return cursor, StreamEngine(cursor, pool, _seeds(plan, record), record), record

    def _start_indexed(self, plan: Plan, recorder: Recorder) -> tuple[Cursor, Engine, PassRecord]:
        native, options, cursor = plan.native, plan.options, self._cursor(plan)
        engine: Engine
        work: Work | None = None
        if native:
            deferring = dataclasses.replace(native, defers_images=plan.defers_images)
            engine = NativeEngine(plan, deferring, cursor, self._carryover, recorder)
            counters = engine.counters
            if native.python_columns:
                work = StepWork(plan.dataset, options, plan.is_seeded, native)
            if plan.uses_processes and any(part.pipeline.shows_metadata for part in native.parts):
                _pillow.preload()
        else:
            self._carryover.take(None)
            engine, counters = IndexEngine(plan, cursor), recorder.new_counters(0)
            work = DatasetWork(
                plan.dataset, options, plan.is_seeded, plan.schedule.seed, plan.mixture
            )
        record = _new_record(plan, cursor.position, counters)
        return cursor, self._add_python(plan, engine, work, record) if work else engine, record

    def _cursor(self, plan: Plan) -> Cursor:
        # The probe must not hold the runner, or a dropped loader would wait for the collector.
        agreement, warnings, has_room = self._agreement, self.warnings, True

        def probe(indices: Sequence[Any]) -> None:
            nonlocal has_room
            agreement.check_indices(plan, indices)
            has_room = has_room and random_access.prepare(plan, indices, warnings)

        position = plan.begin()
        agreement.check_order(plan, position)
        if plan.user:
            return UserCursor(plan, plan.user, position, probe)
        cursor = OwnCursor(plan, position, probe)
        if cursor.segment and plan.schedule.is_composed:
            random_access.prepare_composed(plan, position, cursor.segment.order, warnings)
        return cursor

    def _add_python(self, plan: Plan, source: Engine, work: Work, record: PassRecord) -> Engine:
        record.expect_python()
        if plan.uses_threads:
            return ThreadEngine(plan, source, work, record)
        seeds = _seeds(plan, record)
        if plan.python_workers == 0:
            seed_from(None, seeds)  # torch makes this draw even so
            record.is_python_inline = True
            return InlineEngine(source, work, record)
        return ProcessEngine(source, self._pool_for(work, task_pool), seeds, record)

    def _pool_for(self, work: _Work, make: Callable[[_Work], Pool]) -> Pool:
        pool = self._pool if self._pool and self._pool.can_do(work) else make(work)
        self._pool = pool if pool.loader.persistent_workers else None
        return pool
