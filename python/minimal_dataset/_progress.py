"""Progress of long work, shown where standard error is a terminal."""

from __future__ import annotations

import sys
import time

from minimal_dataset._errors import warn

_QUIET_SECONDS = 0.5
_CLEAR_LINE = "\r\x1b[K"


class Progress:
    """A context manager. Notices become warnings at its end, when the work can no longer suffer;
    or else they are added to `held`."""

    def __init__(self, held: list[str] | None = None) -> None:
        self._give = warn if held is None else held.append
        self._start = time.monotonic()
        self._is_shown = False
        self._notices: list[str] = []

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._is_shown:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
        for text in () if kind else dict.fromkeys(self._notices):
            self._give(text)

    def update(self, activity: str, done: int, total: int) -> None:
        """`total` is 0 where it is unknown."""
        seconds = time.monotonic() - self._start
        if seconds < _QUIET_SECONDS or not (sys.stderr and sys.stderr.isatty()):
            return
        amount = f" {min(done / total, 1):.0%}" if total else f" {done:,}" if done else ""
        line = f"{_CLEAR_LINE}minimal-dataset: {activity}{amount} ({seconds:.0f} s)"
        print(line, end="", file=sys.stderr, flush=True)
        self._is_shown = True

    def notice(self, text: str) -> None:
        self._notices.append(text)
