"""What a subcommand returns, and plain tables for its text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from minimal_dataset._metrics.units import printable


class Result(NamedTuple):
    facts: Any  # plain JSON, for programs
    text: str  # the same, for a person
    status: int = 0  # 1 where the data is at fault


def table_text(rows: Sequence[Sequence[object]], text_columns: int = 1) -> str:
    """The first columns are aligned to the left, and the others to the right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if i < text_columns else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )
