"""How a pass went over time, in constant memory."""

from __future__ import annotations

import itertools
from typing import NamedTuple

_MOST_MARKS = 128
_FIRST_INTERVAL = 10_000_000


class Mark(NamedTuple):
    """Sums from the start of the pass. Times are nanoseconds, and areas are sizes times those."""

    elapsed: int = 0
    samples: int = 0
    waited: int = 0
    staging_area: float = 0.0
    batch_area: float = 0.0


class Timeline:
    """When it is full, it drops every other mark and asks for new ones half as often."""

    def __init__(self) -> None:
        self._marks: tuple[Mark, ...] = (Mark(),)
        self._interval = self.due = _FIRST_INTERVAL

    def add(self, mark: Mark) -> None:
        marks = (*self._marks, mark)
        if len(marks) > _MOST_MARKS:
            marks = marks[::2]
            self._interval = mark.elapsed // len(marks)
        self._marks, self.due = marks, mark.elapsed + self._interval

    def intervals(self, now: Mark) -> dict[str, list[float]]:
        """Each interval's end in seconds, and its means. Any thread may call this."""
        marks = [mark for mark in self._marks if mark.elapsed < now.elapsed]
        if len(marks) > 1 and now.elapsed - marks[-1].elapsed < self._interval // 2:
            marks.pop()  # a sliver at the end would show only noise
        pairs = list(itertools.pairwise([*marks, now]))

        def means(field: str, scale: float = 1.0) -> list[float]:
            rises = (
                (getattr(b, field) - getattr(a, field), b.elapsed - a.elapsed) for a, b in pairs
            )
            return [round(max(rise, 0) * scale / length, 3) for rise, length in rises]

        return {
            "seconds": [end.elapsed / 1e9 for _, end in pairs],
            "samples_per_second": means("samples", 1e9),
            "wait_fraction": means("waited"),
            "staging": means("staging_area"),
            "batch": means("batch_area"),
        }
