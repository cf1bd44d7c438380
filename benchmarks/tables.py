"""Results as Markdown tables. A run is anything with a `rate`."""

import statistics
from collections.abc import Sequence
from typing import Any


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(titles: str, text_columns: int = 1) -> None:
    """`titles` are joined with " | "."""
    print_row(titles)
    print_row(*("---" if i < text_columns else "---:" for i in range(titles.count("|") + 1)))


def median_rate(runs: Sequence[Any]) -> float:
    return statistics.median(run.rate for run in runs)


def ratio(runs: Sequence[Any], others: Sequence[Any]) -> str:
    """Of their rates, taken round by round: the median and the range."""
    ratios = [run.rate / other.rate for run, other in zip(runs, others, strict=True)]
    return f"{statistics.median(ratios):.2f}× ({min(ratios):.2f}–{max(ratios):.2f})"
