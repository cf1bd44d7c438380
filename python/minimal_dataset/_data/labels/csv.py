"""Finds the names and the labels in a CSV file, however it was saved.

The samples' keys are the guide: the right separator and column are those that give their names.
"""

import csv
import io
import re
from collections.abc import Sequence
from typing import NamedTuple

from minimal_dataset._data.labels.names import fingerprint

_SEPARATORS = "\t;|, "
_HEADER_SEARCH_ROWS = 100
_SAVE = 'save the file as "CSV UTF-8"'
_NAME_TITLES = re.compile(
    r"(image|img|file|sample|photo)?(name|path|file|id|key|index|idx)?|fname|relativepath"
)
_SPLIT_TITLES = ("split", "set", "subset", "dataset", "partition", "phase", "usage")
_FILE_TITLE = re.compile(r"file|name|path|key|image|img|photo")
# The first of these that a column's title fits decides.
_LABEL_TITLES = (
    re.compile(r"labels?"),
    re.compile(r"(label|class|category)(es|name|id|idx|index)?|targets?|cls|y"),
)
_BLANKS = " \0\t\r\n\xa0\u2009\u202f\u3000\u200b\ufeff\x1a"


class CsvRow(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class CsvTable(NamedTuple):
    """The rows below the header. Some may be notes, or name the samples of another split."""

    rows: list[CsvRow]
    titles: list[str]  # empty where there is no header
    name_column: int
    separator: str

    @property
    def split_column(self) -> int | None:
        titles = map(_squeeze, self.titles)
        return next((i for i, title in enumerate(titles) if title in _SPLIT_TITLES), None)

    @property
    def names_files(self) -> bool:
        """Whether its title says so. Numbers under any other may be those of rows."""
        return bool(_FILE_TITLE.search(CsvRow(0, self.titles).cell(self.name_column).lower()))


def _decode(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8; {_SAVE}") from None


def _tidy(cell: str) -> str:
    cell = cell.strip(_BLANKS)
    # ="007" is how a spreadsheet is told to keep the zeros.
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell


def _read_rows(text: str, separator: str) -> list[CsvRow]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
    try:
        for raw in reader:
            cells = [_tidy(cell) for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append(CsvRow(line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line} has an unclosed quote, or is not CSV: {error}") from None
    return rows


def _samples_named(rows: list[CsvRow], known: set[str]) -> list[int]:
    """For each column, about how many samples it names."""
    columns: list[set[str]] = [set() for _ in range(max((len(r.cells) for r in rows), default=1))]
    for row in rows:
        for column, cell in zip(columns, row.cells, strict=False):
            column.add(cell)
    return [sum(c in known or fingerprint(c) in known for c in column) for column in columns]


def _squeeze(title: str) -> str:
    return re.sub(r"[\W_]", "", title.lower())


def _is_name_title(title: str) -> bool:
    return bool(_squeeze(title) and _NAME_TITLES.fullmatch(_squeeze(title)))


def _is_label_title(title: str) -> bool:
    return any(pattern.fullmatch(_squeeze(title)) for pattern in _LABEL_TITLES)


def _is_row_number_title(title: str) -> bool:
    """As pandas and R write it."""
    return not title or title.startswith("Unnamed: ")


def _find_header(rows: list[CsvRow], known: set[str]) -> int:
    """The header's position, or -1: the row above the data with the most usual titles."""
    header, best, is_past_a_sample = -1, (0, 0), False
    for position, (_, cells) in enumerate(rows[:_HEADER_SEARCH_ROWS]):
        usual = sum(_is_name_title(cell) or _is_label_title(cell) for cell in cells)
        is_past_a_sample |= any(fingerprint(cell) in known for cell in cells)
        # A number in a title can look like a sample, but then the header has to be unmistakable.
        if is_past_a_sample and (usual < 2 or best[0] >= 2):
            continue
        filled = sum(map(bool, cells))
        if filled > 1 and (usual, filled) > best and (usual or not any(map(str.isdigit, cells))):
            header, best = position, (usual, filled)
    return header


def _choose_name_column(rows: list[CsvRow], titles: list[str], counts: list[int]) -> int:
    """Labels and row numbers look like names too, where the samples' keys are numbers."""
    header, top = CsvRow(0, titles), rows[:_HEADER_SEARCH_ROWS]

    def rank(column: int) -> tuple[bool, bool, bool]:
        title = header.cell(column)
        is_text = any(row.cell(column).strip("0123456789.-") for row in top)
        return is_text, _is_name_title(title), not _is_row_number_title(title)

    def may_hold_names(column: int) -> bool:
        """Plain numbers may only where no earlier column is text, and none has a name's title."""
        has_rival = any(rank(i)[0] for i in range(column)) or any(map(_is_name_title, titles))
        return not _is_label_title(header.cell(column)) and (any(rank(column)[:2]) or not has_rival)

    counts = [count if may_hold_names(column) else 0 for column, count in enumerate(counts)]
    likely = [column for column, count in enumerate(counts) if 2 * count >= max(counts)]
    best = max(likely, key=lambda column: (rank(column), counts[column]))
    for other in likely:
        is_rival = rank(other) == rank(best) and not rank(best)[0] and counts[other] > 0
        if titles and is_rival and any(row.cell(other) != row.cell(best) for row in rows):
            raise ValueError(
                f"both column {min(best, other) + 1} and column {max(best, other) + 1} could "
                "number the samples; remove one, or call the labels' column 'label'"
            )
    return best


def _check_quotes(rows: list[CsvRow], separator: str, known: set[str]) -> None:
    for row in rows:
        for cell in row.cells:
            for swallowed in cell.split("\n")[1:] if "\n" in cell else ():
                parts = swallowed.split(separator)
                if len(parts) > 1 and any(fingerprint(_tidy(part)) in known for part in parts):
                    raise ValueError(f"line {row.line} opens a quote that takes in the next rows")


def read_csv(data: bytes, keys: Sequence[str]) -> CsvTable:
    text = _decode(data)
    if not text.strip(_BLANKS):
        raise ValueError("it is empty")
    if "\0" in text.rstrip(_BLANKS):
        raise ValueError(f"it has zero bytes, and so is no text; {_SAVE}")
    known = {*keys, *map(fingerprint, keys)} - {""}
    readings: list[tuple[int, str, list[CsvRow], list[int]]] = []
    for separator in sorted(_SEPARATORS, key=lambda s: (s == " ", -text.count(s))):
        if text.count(separator) >= max((found[0] for found in readings), default=1):
            rows = [row for row in _read_rows(text, separator) if len(row.cells) > 1]
            counts = _samples_named(rows, known)
            if rows:
                readings.append((max(counts), separator, rows, counts))
    if not readings:
        raise ValueError("it has one column; each row needs a sample's name and its label")
    _, separator, rows, counts = max(readings, key=lambda t: (t[0], -_SEPARATORS.index(t[1])))
    if '"' in text:
        _check_quotes(rows, separator, known)
    header = _find_header(rows, known)
    titles, rows = rows[header].cells if header >= 0 else [], rows[header + 1 :]
    if not rows:
        raise ValueError(f"it has no row with a name and a label below {separator.join(titles)!r}")
    return CsvTable(rows, titles, _choose_name_column(rows, titles, counts), separator)


def choose_label_column(table: CsvTable, rows: list[CsvRow]) -> int:
    """`rows` are those of the table that name a sample."""
    widest = max(rows, key=lambda row: len(row.cells))
    if 0 < len(table.titles) < len(widest.cells):
        raise ValueError(
            f"line {widest.line} has {len(widest.cells)} values under {len(table.titles)} titles; "
            f"give each column a title, and put quotes around a value with {table.separator!r}"
        )
    titles = {i: title for i, title in enumerate(table.titles) if i != table.name_column}
    others = [
        column
        for column in range(len(widest.cells))
        if column != table.name_column
        and any(row.cell(column) for row in rows)
        and not (column < table.name_column and _is_row_number_title(titles.get(column, "none")))
    ]
    titled = (
        [column for column, title in titles.items() if pattern.fullmatch(_squeeze(title))]
        for pattern in _LABEL_TITLES
    )
    found = next(filter(None, titled), others)
    if len(found) == 1:
        return found[0]
    if not found:
        raise ValueError("it has the samples' names, but no column of labels")
    listed = ", ".join(repr(titles.get(column) or widest.cell(column)) for column in found)
    raise ValueError(f"the labels could be under any of {listed}; give one the title 'label'")
