"""A loader's state as plain JSON. docs/internals/stored-formats.md describes it."""

from __future__ import annotations

import copy
import operator
from collections.abc import Mapping, Sized
from typing import Any, NamedTuple

from minimal_dataset import _checks, _core
from minimal_dataset._data.view import Cuts
from minimal_dataset._loading import stream_cursor
from minimal_dataset._loading.cursor import UserCursor
from minimal_dataset._loading.plan import Plan
from minimal_dataset._loading.schedule import Phase, Position
from minimal_dataset._loading.shuffles import Shuffle
from minimal_dataset._loading.user_sampler import IndexHash

VERSION = 2
_LACKING_IN_VERSION_1 = {"block_rows": 0, "reshuffles": None}
_OPTIONAL = ("sampler_hash", "sampler_state", "sampler_start", "sources", "batch_size", "opens_all")

_ORDERS = {
    "shuffled": "shuffle=True",
    "sequential": "shuffle=False",
    "sampler": "a sampler of your own",
    "batch_sampler": "a batch_sampler of your own",
    "iterable": "an iterable dataset",
}


class _Fingerprint(NamedTuple):
    """What a state is about."""

    order: str  # a key of _ORDERS
    samples: int | None
    data: str | None = None  # a hash of relative names and sizes, where the core reads the data
    layout: str | None = None  # a hash of its blocks
    composition: str | None = None


def _fingerprint(plan: Plan, opens_all: bool = False) -> _Fingerprint:
    if plan.is_iterable:
        return _Fingerprint("iterable", None)
    if plan.user:
        order = "sampler" if plan.batch_size else "batch_sampler"
    else:
        order = "shuffled" if plan.schedule.shuffle else "sequential"
    samples = len(plan.dataset) if isinstance(plan.dataset, Sized) else None
    if plan.native is None:
        return _Fingerprint(order, samples, composition=plan.composition)
    view = plan.native.view
    layout = (view.cut(Cuts(opens_all=True)) if opens_all else view).info.layout
    return _Fingerprint(order, samples, view.identity, f"{layout:016x}", plan.composition)


def save(plan: Plan, cursor: UserCursor | stream_cursor.StreamCursor | None) -> dict[str, Any]:
    """`cursor` is that of the latest pass over a user's sampler or an iterable dataset."""
    position = plan.schedule.latest()
    if plan.is_iterable and (reason := stream_cursor.why_not_resumable(plan.dataset)):
        raise stream_cursor.refusal(plan.dataset, reason)
    if isinstance(cursor, stream_cursor.StreamCursor):
        position = cursor.to_save(position)
    elif cursor and cursor.position == position:
        position = cursor.to_save()
    elif not plan.user:
        position = plan.schedule.fit(position)
    elif not (position := plan.user.fit(position)).is_midway:
        position.sampler_state = plan.user.state()
    fingerprint = _fingerprint(plan, bool(position.opens_all))
    return {
        "version": VERSION,
        "order_version": _core.ORDER_VERSION,
        **{k: v for k, v in fingerprint._asdict().items() if v or k != "composition"},
        "seed": str(plan.schedule.seed),  # as a number, JSON readers may round it
        **{
            name: copy.deepcopy(value)
            for name, value in vars(position).items()
            if name != "early" and (value is not None or name not in _OPTIONAL)
        },
        **({"early": list(position.early)} if position.early else {}),
        "history": [list(phase if phase.batch_size else phase[:2]) for phase in position.history],
        **({"sources": list(map(list, position.sources))} if position.sources else {}),
    }


def _position_in(state: Mapping[str, Any]) -> Position:
    counts: dict[str, Any] = {
        name: _checks.integer(name, state[name], least=name == "world_size")
        for name in ("epoch", "batches", "taken", "world_size", "window", "block_rows")
    }
    reshuffles = state["reshuffles"]
    counts["reshuffles"] = None if reshuffles is None else _checks.integer("reshuffles", reshuffles)
    history = tuple(
        Phase(
            _checks.integer("world_size", size, 1), *(_checks.integer("history", n) for n in rest)
        )
        for size, *rest in state["history"]
    )
    sampler_epoch = state["sampler_epoch"]
    if (sampler_hash := state.get("sampler_hash")) is not None:
        IndexHash.parse(sampler_hash)
    counts.update((name, copy.deepcopy(state.get(name))) for name in _OPTIONAL)
    if counts["batch_size"] is not None:
        counts["batch_size"] = _checks.integer("batch_size", counts["batch_size"], 1)
    if counts["sources"] is not None:
        counts["sources"] = tuple(
            Shuffle(_checks.integer("window", window), _checks.integer("block_rows", rows))
            for window, rows in counts["sources"]
        )
    return Position(
        **counts,
        history=history,
        early=tuple(_checks.integer("early", number) for number in state.get("early", ())),
        finished=bool(state["finished"]),
        sampler_epoch=None if sampler_epoch is None else operator.index(sampler_epoch),
    )


def _difference(saved: _Fingerprint, own: _Fingerprint, position: Position) -> str | None:
    if saved.order != own.order:
        return f"it was saved with {_ORDERS[saved.order]}, and this has {_ORDERS[own.order]}"
    if saved.samples != own.samples:
        return f"it is for {saved.samples} samples, and this dataset has {own.samples}"
    if saved.data and own.data and saved.data != own.data:
        return "it is for other data: the files' names or sizes differ, or a subset's indices"
    if saved.composition != own.composition:
        return "it is for other weights or groups, or with groups for another drop_last or pad"
    if position.window and not own.data:
        return "its order follows the data's blocks, which a dataset that runs in Python hides"
    goes_on = position.is_midway or position.sources is not None
    follows_blocks = position.window and (saved.order == "shuffled" or position.batch_size)
    if goes_on and follows_blocks and saved.layout != own.layout:
        return "its shuffle follows blocks that are not this dataset's; ask for the same fields"
    return None


def load(plan: Plan, state: Mapping[str, Any], is_offered: bool) -> Position:
    """Gives its seed and position to the schedule. ValueError if it is about another loader."""
    if not isinstance(state, Mapping) or "order_version" not in state:
        raise ValueError("this is not a loader's state; pass what state_dict() returned")
    if state.get("version") not in (1, VERSION) or state["order_version"] != _core.ORDER_VERSION:
        raise ValueError(
            f"the state has version {state.get('version')} and order version "
            f"{state['order_version']}, which this release does not know; upgrade minimal-dataset"
        )
    state = {"composition": None, **state}
    if state["version"] == 1:
        state = {**state, **_LACKING_IN_VERSION_1}
        if state.get("window") and state.get("order") == "shuffled" and plan.native:
            state["opens_all"] = plan.native.view.info.is_by_shard or None
    own = _fingerprint(plan, bool(state.get("opens_all")))
    try:
        saved = _Fingerprint(*(state[name] for name in own._fields))
        seed, position = int(state["seed"]) % (1 << 64), _position_in(state)
        difference = _difference(saved, own, position)
        if plan.is_iterable and not difference:
            difference = stream_cursor.check_saved(plan, position, is_offered)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"the loader's state is damaged: {error!r}") from error
    if difference:
        raise ValueError(f"the state does not fit this loader: {difference}")
    if plan.user:
        plan.user.load(seed, position, is_offered)
    else:
        plan.schedule.load(seed, position)
    return position
