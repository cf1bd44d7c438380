"""A table that was read, whatever form it had, before its columns get their types."""

from __future__ import annotations

import itertools
import pickle
from array import array
from collections.abc import Iterator, Sequence
from typing import Any

from minimal_dataset._data.metadata import cells
from minimal_dataset._data.metadata.columns import BadValueError, Chunks, column_of, members_of
from minimal_dataset._data.metadata.titles import is_row_number_title
from minimal_dataset._data.table import Column, Field, Join

CHUNK_ROWS = 4096
MOST_COLUMNS = 1 << 15
_DEEPEST = 8
_BOX_NUMBERS = 4
_COUNTED_ROWS = 5


class Sheet:
    """Its columns are numbered. It holds them in pickled chunks, and no object for each row."""

    def __init__(self, titles: Sequence[str] = (), separator: str | None = None) -> None:
        self.titles = list(titles)  # fewer than the columns where a CSV file has no header
        self.separator = separator  # None unless its values are the text of cells
        self.name_column = 0
        self.float32: set[int] = set()
        self.categories: dict[int, list[str]] = {}
        self.width = len(self.titles)
        self.place = "line"
        self.needed: Sequence[str] = ()  # the fields that are made even if not asked for
        self._lines = array("q")
        self._chunks: list[tuple[int, list[bytes]]] = []

    def __len__(self) -> int:
        return len(self._lines)

    def add(self, chunk: Sequence[Sequence[Any]], lines: Sequence[int]) -> None:
        """The first columns of some more rows."""
        if len(chunk) > MOST_COLUMNS:
            raise ValueError(
                f"it has over {MOST_COLUMNS:,} columns, from {self.place} {lines[0]} on"
            )
        self._chunks.append((len(lines), [pickle.dumps(list(values)) for values in chunk]))
        self._lines.extend(lines)
        self.width = max(self.width, len(chunk))

    def chunks(self, column: int) -> Iterator[list[Any]]:
        blank = None if self.separator is None else ""
        for rows, stored in self._chunks:
            yield pickle.loads(stored[column]) if column < len(stored) else [blank] * rows

    def values(self, column: int) -> Iterator[Any]:
        return itertools.chain.from_iterable(self.chunks(column))

    def names(self, column: int | None = None) -> Iterator[str]:
        """The values as text."""
        values = self.values(self.name_column if column is None else column)
        return values if self.separator else map(text_of, values)

    def title(self, column: int) -> str:
        return self.titles[column] if column < len(self.titles) else ""

    def counts_rows(self, column: int) -> bool:
        """Whether it only numbers them, before their names."""
        if column >= self.name_column or self.titles:
            return column < self.name_column and is_row_number_title(self.title(column))
        if next(self.names(), "").isdigit():  # and either could be that
            return False
        head = list(itertools.islice(self.names(column), _COUNTED_ROWS))
        return any(head == [str(first + i) for i in range(_COUNTED_ROWS)] for first in (0, 1))

    def untitled_label(self) -> list[int]:
        """With no header: the one other column; or as in Tiny ImageNet, a word before a box."""
        others = [i for i in range(self.width) if i != self.name_column and not self.counts_rows(i)]
        if self.titles or len(others) not in (1, 1 + _BOX_NUMBERS):
            return []
        words = [i for i in others if not "".join(self.names(i)).isdigit()]
        return others[:1] if len(others) == 1 or words == others[:1] else []

    def where(self, row: int) -> str:
        return f"{self.place} {self._lines[row]}"

    def keep(self, mask: bytes) -> None:
        """Drops the rows that are zero there."""
        if 0 in mask:
            self._lines = array("q", itertools.compress(self._lines, mask))
            self._keep_values(mask)

    def _keep_values(self, mask: bytes) -> None:
        start = 0
        for number, (rows, stored) in enumerate(self._chunks):
            part, start = mask[start : start + rows], start + rows
            if 0 in part:
                kept = [list(itertools.compress(pickle.loads(each), part)) for each in stored]
                self._chunks[number] = (rows - part.count(0), list(map(pickle.dumps, kept)))

    def typed(self, column: int, is_label: bool) -> Chunks:
        """Its values, with the meaning of any cells. It may raise BadValueError."""

        def stored() -> Iterator[list[Any]]:
            return self.chunks(column)

        if self.separator is None or (column == self.name_column and not is_label):
            return stored
        convert = cells.converter(stored, self.separator, is_label)
        return lambda: map(convert, stored())

    def columns(self, column: int, name: str, is_label: bool) -> list[Column]:
        """One, and then those of any members. A bad value makes one that cannot be read."""
        try:
            chunks = self.typed(column, is_label)
        except BadValueError as error:
            return [self._unreadable(name, error)]
        return self._with_members(name, chunks, column in self.float32, is_label)

    def completed(self, join: Join) -> Join:
        """With whatever it holds beside its columns."""
        return join

    def _unreadable(self, name: str, error: BadValueError) -> Column:
        return Column(Field(name, "unsupported", reason=f"{self.where(error.row)}: {error}"))

    def _with_members(
        self, name: str, chunks: Chunks, is_float32: bool, is_label: bool
    ) -> list[Column]:
        try:
            made = [column_of(name, chunks, is_float32, keeps_nan=not is_label)]
        except BadValueError as error:
            return [self._unreadable(name, error)]
        if made[0].field.is_redundant and name.count(".") < _DEEPEST:
            for key, member in itertools.islice(members_of(chunks), MOST_COLUMNS // 32):
                made += self._with_members(f"{name}.{key}", member, False, False)
        return made


def text_of(name: Any) -> str:
    return "" if name is None or name != name else str(name)  # NaN is not itself
