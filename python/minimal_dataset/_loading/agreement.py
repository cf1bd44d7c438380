"""Comparing ranks through the store of torch.distributed's default group.

No rank has to take part, so nothing hangs if one makes another loader or pass than the rest.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import sys
import time
import traceback
from collections import Counter

import torch

from minimal_dataset import _machine

_PATIENCE_SECONDS = 3.0
_POLL_SECONDS = 0.02
_made: Counter[str] = Counter()


def _digest(value: object) -> str:
    return hashlib.blake2b(repr(value).encode(), digest_size=12).hexdigest()


class Agreement:
    """Loaders are compared if the same calls made them, for the same time."""

    def __init__(self) -> None:
        frames = traceback.walk_stack(sys._getframe())
        calls = _digest([(frame.f_code.co_name, line) for frame, line in frames])
        _made[calls] += 1
        self._name = f"{calls}/{_made[calls]}"
        self._told: dict[str, str] = {}
        self._answers: dict[str, tuple[int, int]] = {}  # from every rank
        self._has_waited = False

    def _count(self, key: str, more: int) -> int:
        attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "")  # the store may outlive one
        store = torch.distributed.distributed_c10d._get_default_store()
        return int(store.add(f"minimal-dataset/{attempt}/{self._name}/{key}", more))

    def tell(self, topic: str, value: object) -> None:
        """Only the first value on a topic counts."""
        if topic not in self._told:
            self._told[topic] = _digest(value)
            with contextlib.suppress(RuntimeError):  # the rank with the store has ended
                self._count(f"{topic}/{self._told[topic]}", 1)
                self._count(topic, 1)

    def has_told(self, topic: str) -> bool:
        return topic in self._told

    def ask(self, topic: str) -> tuple[int, int]:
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
            return (
                self._answers.setdefault(topic, answer) if told == _machine.group_size() else answer
            )
        return 0, 0
