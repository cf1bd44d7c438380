"""Starting a pass: its checks, its cursor and its stack of engines."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from minimal_dataset import _machine
from minimal_dataset._errors import Warnings
from minimal_dataset._loading import random_access
from minimal_dataset._loading.agreement import Agreement
from minimal_dataset._loading.cursor import Cursor, OwnCursor, UserCursor
from minimal_dataset._loading.engines.base import Engine, IndexEngine
from minimal_dataset._loading.engines.device import DeviceEngine
from minimal_dataset._loading.engines.native import Carryover, NativeEngine
from minimal_dataset._loading.engines.processes import ProcessEngine, ProcessPool
from minimal_dataset._loading.engines.threads import InlineEngine, ThreadEngine
from minimal_dataset._loading.engines.work import DatasetWork, StepWork, Work
from minimal_dataset._loading.plan import Plan
from minimal_dataset._loading.schedule import Position, seed_from
from minimal_dataset._metrics.record import PassRecord
from minimal_dataset._metrics.recorder import Recorder


class Runner:
    """Holds what lasts from one of a loader's passes to the next, apart from its schedule."""

    def __init__(self) -> None:
        self.warnings = Warnings()
        self.user_cursor: UserCursor | None = None  # of the latest pass that got anywhere
        self._agreement = Agreement()
        self._carryover = Carryover()
        self._pool: ProcessPool | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "user_cursor": None, "_carryover": Carryover(), "_pool": None}

    def close(self) -> None:
        self._carryover.take(None)
        self._pool = None

    def note_loaded(self, plan: Plan, position: Position) -> None:
        self.user_cursor = None
        self._agreement.round += 1
        has_old_window = position.reshuffles is None and position.window  # of version 1
        if has_old_window and plan.chooses_shuffle and plan.native and plan.native.view.is_grouped:
            self.warnings.once(
                "mixing",
                "this state goes on with its shuffle within a window, which mixes badly data that "
                "is stored in class order, as this is; pass shuffle_window=None",
            )

    def start(self, plan: Plan, recorder: Recorder) -> tuple[Cursor, Engine, PassRecord]:
        native, options, cursor = plan.native, plan.options, self._cursor(plan)
        engine: Engine
        work: Work | None = None
        if native:
            engine = NativeEngine(plan, native, cursor, self._carryover, recorder)
            counters = engine.counters
            if native.python_columns:
                work = StepWork(plan.dataset, options, plan.is_seeded, native)
        else:
            self._carryover.take(None)
            engine, counters = IndexEngine(plan, cursor), recorder.new_counters(0)
            work = DatasetWork(plan.dataset, options, plan.is_seeded, plan.schedule.seed)
        epoch, rank = cursor.position.epoch, _machine.launched_as()[0] or plan.ranks()[0]
        record = PassRecord(counters, epoch, rank, plan.workers, options.memory_budget, not native)
        if work:
            engine = self._add_python(plan, engine, work, record)
        if options.device is not None:
            engine = DeviceEngine(engine, options.device)
        return cursor, engine, record

    def _cursor(self, plan: Plan) -> Cursor:
        # The probe must not hold the runner, or a dropped loader would wait for the collector.
        agreement, warnings, has_room = self._agreement, self.warnings, True

        def probe(indices: Sequence[Any]) -> None:
            nonlocal has_room
            agreement.check_indices(plan, indices)
            has_room = has_room and random_access.prepare(plan, indices, warnings)

        if plan.options.pin_memory and not torch.cuda.is_available():
            warnings.once("pin", "pin_memory=True has no effect, since torch finds no GPU")
        position = plan.begin()
        agreement.check_order(plan, position)
        if plan.user:
            return UserCursor(plan, plan.user, position, probe)
        return OwnCursor(plan, position, probe)

    def _add_python(self, plan: Plan, source: Engine, work: Work, record: PassRecord) -> Engine:
        record.expect_python()
        if plan.uses_threads:
            return ThreadEngine(plan, source, work, record)
        seeds = plan.options.generator  # of torch's workers; None is the global generator
        if seeds is None and plan.is_seeded:
            key = hash((plan.schedule.seed, record.epoch, record.rank))
            seeds = torch.Generator().manual_seed(key)
        if plan.python_workers == 0:
            seed_from(None, seeds)  # torch makes this draw even so
            record.is_python_inline = True
            return InlineEngine(source, work, record)
        if self._pool is None or self._pool.work != work:
            self._pool = ProcessPool(work)
        return ProcessEngine(source, self._pool, seeds, record)
