"""What the different ways of making batches have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from minimal_dataset import _core
from minimal_dataset._errors import FormatError, StorageError

# No wait is longer, so that Ctrl-C, a timeout or a request to stop is noticed.
WAIT_SECONDS = 0.05
# Between looks for a batch of indices that the calling thread has yet to draw.
POLL_SECONDS = 0.001
# No sample is at fault for these, so none is skipped or replaced.
RETRIED = (StorageError, FormatError, MemoryError)


class Made(NamedTuple):
    """A batch, or the error that stands in its place."""

    size: int  # the positions that it used up; 0 for an error after which they are tried again
    value: Any = None
    error: BaseException | None = None
    bad_samples: Sequence[_core.BadSample] = ()
    # Where Python has work to do: its samples, and the keys of their random choices.
    indices: Sequence[Any] = ()
    keys: Sequence[int] = ()
    is_repeat: bool = False  # Python has had it before, and may have changed its tensors in place

    def failed(self, error: BaseException) -> Made:
        if isinstance(error, RETRIED):
            return Made(0, error=error)
        return Made(self.size, None, error, self.bad_samples)


END = Made(0)


class Engine(Protocol):
    """The batches of one pass, in order, for one thread at a time."""

    def take(self, seconds: float) -> Made | None:
        """None if nothing is ready in time, and END after the last."""

    def close(self) -> None: ...
