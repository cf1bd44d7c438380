"""What the different ways of making batches have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from minimal_dataset import _core

# No wait is longer, so that Ctrl-C, a timeout or a request to stop is noticed.
WAIT_SECONDS = 0.05


class Made(NamedTuple):
    """A batch, or the error that stands in its place."""

    size: int  # the positions that it used up; 0 for an error after which they are tried again
    value: Any = None
    error: BaseException | None = None
    bad_samples: Sequence[_core.BadSample] = ()


END = Made(0)


class Engine(Protocol):
    """The batches of one pass, in order, for one thread at a time."""

    def take(self, seconds: float) -> Made | None:
        """None if nothing is ready in time, and END after the last."""

    def close(self) -> None: ...
