"""Where a pass over an iterable dataset stands: with the dataset's own state in each worker."""

from __future__ import annotations

import dataclasses
import pickle
from collections import deque
from typing import Any, NamedTuple

from minimal_dataset import _checks, _machine
from minimal_dataset._loading.plan import Plan
from minimal_dataset._loading.schedule import Position


class Progress(NamedTuple):
    """One worker's, after its latest batch."""

    batches: int = 0
    has_ended: bool = False
    state: bytes | str | None = None  # pickled, or why there is none, or None if it was not asked


def why_not_resumable(dataset: Any) -> str | None:
    if all(callable(getattr(dataset, name, None)) for name in ("state_dict", "load_state_dict")):
        return None
    return "it has no state_dict() and load_state_dict()"


def snapshot(dataset: Any) -> bytes | str:
    """A failure matters only to a program that saves."""
    try:
        return why_not_resumable(dataset) or pickle.dumps(dataset.state_dict())
    except Exception as error:
        return f"its state_dict() raised {error!r}"


def refusal(dataset: Any, reason: str) -> TypeError:
    return TypeError(
        f"{type(dataset).__name__} is an iterable dataset that cannot be resumed, since {reason}; "
        "save the epoch's number instead, or open its files with md.open()"
    )


def _place(plan: Plan) -> dict[str, int]:
    """What decides a worker's share of the dataset."""
    rank, world_size = _machine.launched_as()
    return {"num_workers": plan.python_workers, "rank": rank, "world_size": world_size}


def _progresses_in(saved: dict[str, Any]) -> list[Progress]:
    return [
        Progress(
            batches := _checks.integer("batches", each["batches"]),
            bool(each["has_ended"]),
            pickle.dumps(each["state"]) if batches else None,
        )
        for each in saved["workers"]
    ]


def check_saved(plan: Plan, position: Position, is_offered: bool) -> str | None:
    """Why this loader cannot go on from there. A framework offers one rank's state to all."""
    if not position.is_midway:
        return None
    saved, place = position.sampler_state, _place(plan)
    _checks.integer("turn", saved["turn"])
    for name, value in place.items():
        if saved[name] != value:
            return f"it was saved with {name} {saved[name]}, and this has {value}"
    if len(_progresses_in(saved)) != max(plan.python_workers, 1):
        raise ValueError("it lacks a worker")
    if is_offered and place["world_size"] > 1:
        return "each rank of an iterable dataset needs its own"
    return why_not_resumable(plan.dataset)


class StreamCursor:
    def __init__(self, plan: Plan, position: Position) -> None:
        self.position = position
        self.claimed_length = plan.claimed_length
        self._dataset, self._place = plan.dataset, _place(plan)
        self.key = (plan.schedule.seed, position.epoch, self._place["rank"])
        self.progresses = [Progress(has_ended=position.finished)] * max(plan.python_workers, 1)
        self.turn = 0  # the worker that gives the next batch
        if position.is_midway:
            saved = position.sampler_state
            self.progresses, self.turn = _progresses_in(saved), saved["turn"]
        position.sampler_state = None
        self._undelivered: deque[tuple[int, Progress]] = deque()

    def read_ahead(self) -> None:
        """There is nothing to ask."""

    def expect(self, worker: int, progress: Progress) -> None:
        self._undelivered.append((worker, progress))

    def advance(self, size: int) -> None:
        worker, progress = self._undelivered.popleft()
        if progress.state is None and isinstance(reason := self.progresses[worker].state, str):
            progress = progress._replace(state=reason)
        self.progresses[worker] = progress
        self.turn = (worker + 1) % len(self.progresses)
        self.position.batches += 1

    def _saved(self, progress: Progress) -> dict[str, Any]:
        state = progress.state or (snapshot(self._dataset) if progress.batches else None)
        if isinstance(state, str):
            raise refusal(self._dataset, state)
        return {**progress._asdict(), "state": state and pickle.loads(state)}

    def to_save(self) -> Position:
        if not self.position.is_midway:
            return self.position
        saved = {**self._place, "turn": self.turn, "workers": [*map(self._saved, self.progresses)]}
        return dataclasses.replace(self.position, sampler_state=saved)
