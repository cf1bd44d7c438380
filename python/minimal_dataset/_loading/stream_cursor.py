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


class Start(NamedTuple):
    """What the workers need to know of a pass."""

    key: tuple[int, ...]  # of its random draws
    turn: int  # the worker that gives the first batch
    progresses: list[Progress]
    loads: bool  # False for the empty rest of an epoch, which leaves the dataset alone
    follows_resume: bool  # so a dataset may still be at the end that was loaded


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
            _checks.integer("batches", each["batches"]),
            bool(each["has_ended"]),
            None if each["state"] is None else pickle.dumps(each["state"]),
        )
        for each in saved["workers"]
    ]


def check_saved(plan: Plan, position: Position, is_offered: bool) -> str | None:
    """Why this loader cannot go on from there. A framework offers one rank's state to all."""
    saved, place = position.sampler_state, _place(plan)
    if saved is None and not position.is_midway:
        return None
    _checks.integer("turn", saved["turn"])
    if len(_progresses_in(saved)) != max(saved["num_workers"], 1):
        raise ValueError("it lacks a worker")
    for name, value in place.items() if position.is_midway else ():
        if saved[name] != value:
            return f"it was saved with {name} {saved[name]}, and this has {value}"
    if is_offered and position.is_midway and place["world_size"] > 1:
        return "each rank of an iterable dataset needs its own"
    return why_not_resumable(plan.dataset)


class StreamCursor:
    """Between epochs, it has the states that a dataset which outlives its passes ended with."""

    _is_loaded = False  # the dataset has yet to be given its states
    _resumes = False

    def __init__(self, plan: Plan, position: Position, last: StreamCursor | None) -> None:
        self.position = position
        self._dataset, self._place = plan.dataset, _place(plan)
        self._outlives = plan.options.persistent_workers or not plan.python_workers
        # torch's warning would count the answers that only tell a state.
        self.claimed_length = plan.claimed_length if why_not_resumable(plan.dataset) else None
        self._turn, self._progresses = 0, [Progress()] * max(plan.python_workers, 1)
        self._undelivered: deque[tuple[int, Progress, bool]] = deque()
        if last and last._is_loaded and last._place["num_workers"] == plan.python_workers:
            if position.is_midway or not last.position.is_midway:
                self._turn, self._progresses = last._turn, list(last._progresses)
                self._is_loaded = position.finished
        elif position.is_midway:  # once more, after a look at its first batch
            self._take_saved()
        if not position.is_midway:
            self._turn = 0
            self._progresses = [Progress(0, position.finished, p.state) for p in self._progresses]
        epoch = getattr(plan.dataset, "epoch", None) if hasattr(plan.dataset, "set_epoch") else None
        position.sampler_epoch = epoch if type(epoch) is int else None
        key = (plan.schedule.seed, position.epoch, self._place["rank"])
        follows_resume = bool(last and last._resumes and self._outlives)
        self._resumes = position.is_midway
        self.start = Start(key, self._turn, self._progresses, not position.finished, follows_resume)

    @classmethod
    def loaded(cls, plan: Plan, position: Position) -> StreamCursor:
        if position.is_midway and position.sampler_epoch is not None:
            plan.dataset.set_epoch(position.sampler_epoch)  # or it may ignore its state
        cursor = cls(plan, dataclasses.replace(position), None)
        cursor.position, cursor._is_loaded = position, True
        if position.sampler_state is not None:
            cursor._take_saved()
        return cursor

    def _take_saved(self) -> None:
        saved = self.position.sampler_state
        self._turn, self._progresses = saved["turn"], _progresses_in(saved)
        self._place = {name: saved[name] for name in self._place}

    def read_ahead(self) -> None:
        """There is nothing to ask."""

    def expect(self, worker: int, progress: Progress, is_batch: bool) -> None:
        self._undelivered.append((worker, progress, is_batch))
        self._settle()

    def _note(self) -> int:
        worker, progress, _ = self._undelivered.popleft()
        if progress.state is None and isinstance(reason := self._progresses[worker].state, str):
            progress = progress._replace(state=reason)
        self._progresses[worker] = progress
        return worker

    def _settle(self) -> None:
        while self._undelivered and not self._undelivered[0][2]:
            self._note()

    def advance(self, size: int) -> None:
        self._turn = (self._note() + 1) % len(self._progresses)
        self.position.batches += 1
        self._settle()

    def _saved(self, progress: Progress) -> dict[str, Any]:
        state = progress.state or (snapshot(self._dataset) if progress.batches else None)
        if isinstance(state, str):
            raise refusal(self._dataset, state)
        return {**progress._asdict(), "state": state and pickle.loads(state)}

    def to_save(self, position: Position) -> Position:
        """That is its own, or else the start of another epoch."""
        is_between = not self.position.is_midway and (self._outlives or self._is_loaded)
        if not (position.is_midway or is_between):
            return dataclasses.replace(position, sampler_state=None)
        workers = [*map(self._saved, self._progresses)]
        if not (position.is_midway or any(each["state"] is not None for each in workers)):
            return position
        saved = {**self._place, "turn": self._turn, "workers": workers}
        return dataclasses.replace(position, sampler_state=saved)
