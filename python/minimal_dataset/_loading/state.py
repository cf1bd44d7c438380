"""A loader's state as plain JSON. docs/distributed.md describes the format."""

from __future__ import annotations

import copy
import dataclasses
import operator
from collections.abc import Mapping
from typing import Any

from minimal_dataset import _checks, _core
from minimal_dataset._loading.custom import Delivered
from minimal_dataset._loading.position import Position

VERSION = 2
_LACKING_IN_VERSION_1 = {"block_rows": 0, "reshuffles": None}
_OPTIONAL = ("sampler_hash", "sampler_state", "sampler_start")

_ORDERS = {
    "shuffled": "shuffle=True",
    "sequential": "shuffle=False",
    "sampler": "a sampler of your own",
    "batch_sampler": "a batch_sampler of your own",
}


@dataclasses.dataclass(frozen=True)
class Subject:
    """What a state is about."""

    order: str  # a key of _ORDERS
    samples: int | None
    data: str | None  # a hash of relative names and sizes, where the core reads the data
    layout: str | None  # a hash of its blocks


def save(subject: Subject, seed: int, position: Position) -> dict[str, Any]:
    return {
        "version": VERSION,
        "order_version": _core.ORDER_VERSION,
        **dataclasses.asdict(subject),
        "seed": str(seed),  # as a number, JSON readers may round it
        **{
            name: copy.deepcopy(value)
            for name, value in vars(position).items()
            if value is not None or name not in _OPTIONAL
        },
        "history": [list(stretch) for stretch in position.history],
    }


def _position_in(state: Mapping[str, Any]) -> Position:
    counts: dict[str, Any] = {
        name: _checks.integer(name, state[name], least=name == "world_size")
        for name in ("epoch", "batches", "taken", "world_size", "window", "block_rows")
    }
    reshuffles = state["reshuffles"]
    counts["reshuffles"] = None if reshuffles is None else _checks.integer("reshuffles", reshuffles)
    history = tuple(
        (_checks.integer("world_size", size, 1), _checks.integer("taken", taken))
        for size, taken in state["history"]
    )
    sampler_epoch = state["sampler_epoch"]
    if (sampler_hash := state.get("sampler_hash")) is not None:
        Delivered.parse(sampler_hash)
    counts.update((name, copy.deepcopy(state.get(name))) for name in _OPTIONAL)
    return Position(
        **counts,
        history=history,
        finished=bool(state["finished"]),
        sampler_epoch=None if sampler_epoch is None else operator.index(sampler_epoch),
    )


def _difference(saved: Subject, subject: Subject, position: Position) -> str | None:
    if saved.order != subject.order:
        return f"it was saved with {_ORDERS[saved.order]}, and this has {_ORDERS[subject.order]}"
    if saved.samples != subject.samples:
        return f"it is for {saved.samples} samples, and this dataset has {subject.samples}"
    if saved.data and subject.data and saved.data != subject.data:
        return "it is for other data: the files' names or sizes differ, or a subset's indices"
    if position.window and not subject.data:
        return "its order follows the data's blocks, which a dataset that runs in Python hides"
    if (
        position.window
        and position.is_midway
        and saved.order == "shuffled"
        and saved.layout != subject.layout
    ):
        return "its shuffle follows blocks that are not this dataset's; ask for the same fields"
    return None


def load(state: Mapping[str, Any], subject: Subject) -> tuple[int, Position]:
    """The seed and the position, if the state is about `subject`."""
    if not isinstance(state, Mapping) or "order_version" not in state:
        raise ValueError("this is not a loader's state; pass what state_dict() returned")
    if state.get("version") not in (1, VERSION) or state["order_version"] != _core.ORDER_VERSION:
        raise ValueError(
            f"the state has version {state.get('version')} and order version "
            f"{state['order_version']}, which this release does not know; upgrade minimal-dataset"
        )
    if state["version"] == 1:
        state = {**state, **_LACKING_IN_VERSION_1}
    try:
        saved = Subject(**{field.name: state[field.name] for field in dataclasses.fields(Subject)})
        seed, position = int(state["seed"]) % (1 << 64), _position_in(state)
        difference = _difference(saved, subject, position)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"the loader's state is damaged: {error!r}") from error
    if difference:
        raise ValueError(f"the state does not fit this loader: {difference}")
    return seed, position
