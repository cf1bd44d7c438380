"""From what `metadata=` or `labels=` names to a sheet."""

from __future__ import annotations

import dataclasses
import errno
import functools
import itertools
import json
import os
import pickle
from array import array
from collections.abc import Iterator, Sequence
from typing import Any

from minimal_dataset import _core
from minimal_dataset._data import img2dataset, sources
from minimal_dataset._data.metadata import columns, csv
from minimal_dataset._data.metadata.sheet import CHUNK_ROWS, MOST_COLUMNS, Sheet
from minimal_dataset._data.metadata.titles import FILE_NAME, SampleTest, find_name_column
from minimal_dataset._data.outputs import Output, scan_chunks
from minimal_dataset._data.table import Column, Containers, Field, Table
from minimal_dataset._errors import FormatError, SampleError, StorageError
from minimal_dataset._progress import Progress
from minimal_dataset._remote.options import Access

_COLUMNAR = (".parquet", ".parq", ".pq", ".arrow", ".feather")
_JSON = (".jsonl", ".ndjson", ".json")
TABLE_ENDINGS = (".csv", ".tsv", ".txt", *_JSON, *_COLUMNAR)
_HEAD_BYTES = 1 << 16


@dataclasses.dataclass(frozen=True)
class TableFile:
    url: str = dataclasses.field(repr=False)  # it may be signed
    access: Access

    @classmethod
    def named(cls, name: sources.Path, access: Access) -> TableFile:
        url = sources.locate(os.fsdecode(name))
        return cls(
            url if sources.is_url(url) else os.path.join(os.getcwd(), url.removeprefix("./")),
            access,
        )

    @property
    def name(self) -> str:
        return sources.without_secrets(self.url)

    def call(self, function: Any, progress: Progress | None = None, *more: Any) -> Any:
        """One of the core's functions of a URL."""
        return function(os.fsencode(self.url), self.access.for_core([self.url]), progress, *more)

    def version(self) -> int:
        return int(self.call(_core.file_version))

    def exists(self) -> bool:
        try:
            self.version()
        except StorageError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.EACCES):
                raise
            return False
        return True

    def contents(self) -> memoryview:
        try:
            return memoryview(self.call(_core.read_file).buffer)
        except SampleError as error:  # which is one of the limit
            raise FormatError(str(error)) from None

    def is_like_hugging_face(self) -> bool:
        """Whether it begins with the title of a column that `datasets` would take for its files."""
        if self.name.lower().endswith(_COLUMNAR):
            return any(name.endswith(FILE_NAME) for name in self._stored().fields)
        return FILE_NAME.encode() in bytes(self.contents()[:_HEAD_BYTES]).lower()

    def _stored(self) -> Table:
        return Table(Containers([self.url], access=self.access))

    def read(self, is_sample: SampleTest, key: str | None, has_values: bool) -> Sheet:
        """`has_values` if a name alone makes no row. A ValueError's message lacks the file."""
        if self.name.lower().endswith(_COLUMNAR):
            return with_name_column(
                _StoredSheet(img2dataset.without_failures(self._stored())), is_sample, key
            )
        data = bytes(self.contents())
        if self.name.lower().endswith(_JSON):
            return with_name_column(read_json(data, Sheet()), is_sample, key)
        return csv.read_csv(data, is_sample, key, has_values)


def with_name_column(sheet: Sheet, is_sample: SampleTest, key: str | None) -> Sheet:
    if not len(sheet):
        raise ValueError("it has no rows")
    sheet.name_column = find_name_column(sheet.titles, csv.head_of(sheet), is_sample, key)
    return sheet


class _StoredSheet(Sheet):
    """Over a table of the core's, which makes its columns."""

    def __init__(self, table: Table) -> None:
        super().__init__(list(table.fields))
        self._table = table
        self._lines = array("q", range(table.length))
        self.place = "row"

    def chunks(self, column: int) -> Iterator[list[Any]]:
        output = Output.as_stored(self.titles[column])
        return map(columns.plain, scan_chunks(self._table, output, len(self)))

    def names(self, column: int | None = None) -> Iterator[str]:
        """Only what can be a name is read."""
        field = self._table.fields[self.titles[self.name_column if column is None else column]]
        return (
            super().names(column)
            if field.type == "text" or field.is_integer
            else itertools.repeat("", len(self))
        )

    def _keep_values(self, mask: bytes) -> None:
        self._table = self._table.join(array("q", itertools.compress(itertools.count(), mask)))

    def columns(self, column: int, name: str, is_label: bool) -> list[Column]:
        table = self._table
        field = table.fields[self.titles[column]]
        if not field.is_supported:
            return [Column(field._replace(name=name))]
        try:
            parts = _core.Dataset(table.handle, [Output.as_stored(field.name)], len(self)).column()
        except SampleError as error:
            return [Column(Field(name, "unsupported", reason=str(error)))]
        data, ends, states = (memoryview(part.buffer) for part in parts)
        return [Column(field._replace(name=name), data, ends or None, states)]


def _records(data: bytes) -> Iterator[tuple[int, Any]]:
    """Each with its line; or in one JSON array, with its number from 1."""
    text, line = csv.lines_of(data), 0
    try:
        if data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"["):
            yield from enumerate(json.load(text), 1)
        for line, row in enumerate(text, 1):
            if row.strip():
                yield line, json.loads(row)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"line {line or error.lineno} is not a whole JSON object: {error.msg}"
        ) from None
    except RecursionError:
        raise ValueError(f"line {line or 1} is nested too deeply") from None


def read_json(data: bytes, sheet: Sheet) -> Sheet:
    """Into an empty sheet."""
    records = _records(data)
    sheet.place = "item" if data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[") else "line"
    while chunk := list(itertools.islice(records, CHUNK_ROWS)):
        titles = dict.fromkeys(sheet.titles)
        for line, record in chunk:
            if type(record) is not dict:
                raise ValueError(f"{sheet.place} {line} is not a JSON object, as each row must be")
            titles |= record
            if len(titles) > MOST_COLUMNS // 32:
                raise ValueError(
                    f"up to {sheet.place} {line} it has over {MOST_COLUMNS // 32:,} keys"
                )
        sheet.titles = list(titles)
        sheet.add(
            [[record.get(title) for _, record in chunk] for title in titles],
            [line for line, _ in chunk],
        )
    return sheet


def is_frame(value: Any) -> bool:
    return hasattr(value, "keys") or hasattr(value, "columns")


def _as_list(values: Any) -> list[Any]:
    methods = (getattr(values, name, None) for name in ("tolist", "to_list", "to_pylist"))
    return columns.plain(next(filter(None, methods), functools.partial(list, values))())


def read_frame(frame: Any, is_sample: SampleTest, key: str | None) -> Sheet:
    """A mapping of columns, or a frame of pandas, Polars or pyarrow."""
    if getattr(getattr(frame, "index", None), "name", None) and frame.index.name not in frame:
        frame = frame.reset_index()
    titles = list(getattr(frame, "column_names", getattr(frame, "columns", frame)))
    given: list[Sequence[Any]] = [getattr(frame[title], "iloc", frame[title]) for title in titles]
    sheet = Sheet(list(map(str, titles)))
    sheet.place = "row"
    if len(set(titles)) < len(titles):
        raise ValueError("two of its columns have one name")
    for title in titles:
        if isinstance(frame[title], str | bytes) or not hasattr(frame[title], "__len__"):
            raise TypeError(f"metadata: {title!r} should be a column, not {frame[title]!r:.80}")
    if len(lengths := {len(frame[title]) for title in titles}) > 1:
        raise ValueError(f"its columns have from {min(lengths):,} to {max(lengths):,} values")
    length = max(lengths, default=0)
    for number, title in enumerate(titles if length else ()):
        kinds = (getattr(each, "dtype", "") for each in (frame[title], given[number][0]))
        if "float32" in " ".join(map(str, kinds)).lower():
            sheet.float32.add(number)
        kind = getattr(frame[title], "dtype", None)
        if type(kind).__name__ in ("CategoricalDtype", "Enum"):  # of pandas and of Polars
            sheet.categories[number] = list(map(str, getattr(kind, "categories", ())))
    for first in range(0, length, CHUNK_ROWS):
        end = min(first + CHUNK_ROWS, length)
        try:
            sheet.add([_as_list(values[first:end]) for values in given], range(first, end))
        except (AttributeError, pickle.PicklingError) as error:
            raise TypeError(f"metadata: a value is no plain data: {error}") from None
    return with_name_column(sheet, is_sample, key)
