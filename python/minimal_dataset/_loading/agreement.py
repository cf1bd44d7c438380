"""Checks that the ranks agree, through the store of torch.distributed's default group.

No rank has to take part, so nothing hangs if one makes another loader or pass than the rest.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import sys
import time
import traceback
from array import array
from collections import Counter
from collections.abc import Sequence, Sized
from typing import Any

import torch

from minimal_dataset import _machine
from minimal_dataset._data.resolve import unwrap_subsets
from minimal_dataset._loading.plan import Plan
from minimal_dataset._loading.sampler import ShardedSampler
from minimal_dataset._loading.schedule import Position

_PATIENCE_SECONDS = 3.0
_POLL_SECONDS = 0.02
_TELLING_INDICES = 16  # which different draws do not share by chance
_loaders_made: Counter[str] = Counter()


def _digest(value: object) -> str:
    return hashlib.blake2b(repr(value).encode(), digest_size=12).hexdigest()


def _bytes_of(indices: Any) -> bytes:
    return array("q", indices.tolist() if hasattr(indices, "tolist") else indices).tobytes()


def _data_of(plan: Plan) -> list[object]:
    """Of a dataset that is written in Python, no more than lengths and indices can be seen."""
    if plan.native:
        return [plan.native.view.identity]
    dataset, subsets = unwrap_subsets(plan.dataset)
    return [*map(_bytes_of, subsets), len(dataset) if isinstance(dataset, Sized) else None]


def _is_comparable(plan: Plan) -> bool:
    """Ranks that are not the group's own may well differ, as those of a pipeline do."""
    return 1 < _machine.group_size() == plan.schedule.ranks.world_size


class Agreement:
    """Loaders are compared if the same calls made them, for the same time."""

    def __init__(self) -> None:
        frames = traceback.walk_stack(sys._getframe())
        calls = _digest([(frame.f_code.co_name, line) for frame, line in frames])
        _loaders_made[calls] += 1
        self.round = 0  # each topic is settled once in a round, and a loaded state begins another
        self._name = f"{calls}/{_loaders_made[calls]}"
        self._told: dict[str, str] = {}
        self._answers: dict[str, tuple[int, int]] = {}  # from every rank
        self._has_waited = False

    def check_order(self, plan: Plan, position: Position) -> None:
        """Raises unless the ranks share out one order, where it is the loader that shards."""
        if not _is_comparable(plan):
            return
        schedule, data = (
            plan.schedule,
            [*_data_of(plan), plan.composition, plan.mixture and len(plan.mixture)],
        )
        if not plan.user:
            seed = schedule.seed if schedule.shuffle else None
        elif isinstance(plan.user.sampler, ShardedSampler):
            seed, plain = schedule.given_seed, plan.user.sampler.__wrapped__
            data += [len(plain), _bytes_of(getattr(plain, "indices", ()))]
        else:
            return
        shuffle: list[object] = [(window > 0, rows) for window, rows in position.shuffles]
        shuffle += (position.shuffles, position.batch_size) if plan.groups else ()
        values_by_remedy = {
            "different data; give all the same dataset, sampler, subset and groups, or pass "
            "distributed=False if each has its own share already": data,
            "different seeds; pass the same seed= to all, without adding the rank": seed,
            "different kinds of shuffle; give all the same batch_size, memory_budget and "
            "shuffle_window, and the same kind of storage": shuffle,
        }
        for number, value in enumerate(values_by_remedy.values()):
            self._tell(f"{self.round}/{number}", value)
        for number, remedy in enumerate(values_by_remedy):
            told, alike = self._ask(f"{self.round}/{number}")
            if alike < told:
                raise ValueError(f"the ranks' samples would overlap, since they have {remedy}")

    def check_indices(self, plan: Plan, indices: Sequence[Any]) -> None:
        """Raises if a user's sampler, which should shard, gives every rank the same."""
        user, topic = plan.user, f"{self.round}/indices"
        if not user or len(indices) < _TELLING_INDICES or not _is_comparable(plan):
            return
        if user.having("rank") is not None or isinstance(user.sampler, ShardedSampler):
            return
        if topic not in self._told:
            self._tell(topic, (_data_of(plan), indices))
        if self._ask(topic)[1] == _machine.group_size():
            raise ValueError(
                f"your {user.name} gives every rank the same indices, and "
                "distributed=True shards only torch's own samplers. Shard it yourself, or "
                "leave distributed= out, so that Lightning or Accelerate does"
            )

    def _count(self, key: str, more: int) -> int:
        attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "")  # the store may outlive one
        store = torch.distributed.distributed_c10d._get_default_store()
        return int(store.add(f"minimal-dataset/{attempt}/{self._name}/{key}", more))

    def _tell(self, topic: str, value: object) -> None:
        """Only the first value on a topic counts."""
        if topic not in self._told:
            self._told[topic] = _digest(value)
            with contextlib.suppress(RuntimeError):  # the rank with the store has ended
                self._count(f"{topic}/{self._told[topic]}", 1)
                self._count(topic, 1)

    def _ask(self, topic: str) -> tuple[int, int]:
        """How many ranks have told, and how many of them as this one did. Once in its life, it
        waits a little for the rest, so that they can all raise the same error."""
        if topic in self._answers:
            return self._answers[topic]
        deadline = time.monotonic() + (0 if self._has_waited else _PATIENCE_SECONDS)
        with contextlib.suppress(RuntimeError):
            while (told := self._count(topic, 0)) < _machine.group_size():
                if time.monotonic() >= deadline:
                    self._has_waited = True
                    break
                time.sleep(_POLL_SECONDS)
            answer = told, self._count(f"{topic}/{self._told[topic]}", 0)
            if told == _machine.group_size():
                self._answers[topic] = answer
            return answer
        return 0, 0
