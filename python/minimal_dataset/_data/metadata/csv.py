"""Reads a CSV file, however it was saved.

The samples' keys are the guide: the right separator and column are those that give their names.
"""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from minimal_dataset._data.labels.names import IMAGE_EXTENSIONS, is_image_name
from minimal_dataset._data.metadata import titles
from minimal_dataset._data.metadata.sheet import CHUNK_ROWS, Sheet
from minimal_dataset._data.metadata.titles import Row, SampleTest

_ONE_COLUMN = "\x1f"  # a separator that no file has
_SEPARATORS = "\t;|, " + _ONE_COLUMN
_HEADER_SEARCH_ROWS = 100
_HEAD_ROWS = 2000
# A longer file is judged by its start, and by so many pieces from all over.
_HEAD_BYTES, _PIECES, _PIECE_BYTES = 1 << 19, 64, 1 << 12
_SAVE = 'save the file as "CSV UTF-8"'
_BLANKS = " \0\t\r\n\xa0\u2009\u202f\u3000\u200b\ufeff\x1a"
_SPACED_PATH = re.compile(rf'\A\s*([^"\s][^"]*?{IMAGE_EXTENSIONS})(?= +\S)', re.IGNORECASE)
_PHRASE = re.compile(r'\A(\s*(?:"[^"]*"|\S+) +)([^"\s].*)')
_DIGITS = re.compile(r"\d+")
_PACKED = (b"\x1f\x8b", b"PK\3\4")


class _Dialect(NamedTuple):
    separator: str
    has_spaced_paths: bool = False  # which begin its lines, and end at their extensions
    has_phrases: bool = False  # all that follows a line's first word is one cell


def lines_of(data: bytes) -> io.TextIOWrapper:
    try:
        data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8; {_SAVE}") from None
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig")


def _tidy(cell: str) -> str:
    cell = cell.strip(_BLANKS)
    # ="007" is how a spreadsheet is told to keep the zeros.
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell


def _quoted(phrase: re.Match[str]) -> str:
    return '{}"{}"'.format(phrase[1], phrase[2].replace('"', '""'))


def _chunks(text: Iterable[str], dialect: _Dialect) -> Iterator[tuple[list[int], list[list[str]]]]:
    """The first line of each row, and its cells as they stand."""
    if dialect.has_spaced_paths:
        text = (_SPACED_PATH.sub(r'"\1"', line) for line in text)
    if dialect.has_phrases:
        text = (_PHRASE.sub(_quoted, line) for line in text)
    reader = csv.reader(text, delimiter=dialect.separator, skipinitialspace=True)
    line = 1
    while True:
        lines, rows = [], []
        try:
            for cells in itertools.islice(reader, CHUNK_ROWS):
                lines.append(line)
                rows.append(cells)
                line = reader.line_num + 1
        except csv.Error as error:
            raise ValueError(f"line {line} has an unclosed quote, or is not CSV: {error}") from None
        if not rows:
            return
        yield lines, rows


def _rows(text: str, dialect: _Dialect) -> list[Row]:
    rows = []
    for lines, chunk in _chunks(io.StringIO(text, newline=None), dialect):
        for line, raw in zip(lines, chunk, strict=True):
            cells = list(map(_tidy, raw))
            while cells and not cells[-1]:
                cells.pop()
            if len(cells) > (dialect.separator != _ONE_COLUMN):
                rows.append(Row(line, cells))
    return rows


def _excerpt(data: bytes) -> str:
    if len(data) > 2 * _HEAD_BYTES:
        starts = range(_HEAD_BYTES, len(data), len(data) // _PIECES)
        pieces = (data[at : at + _PIECE_BYTES].splitlines(True)[1:-1] for at in starts)
        spread = (line for piece in pieces for line in piece if line.count(b'"') % 2 == 0)
        data = b"".join((*data[:_HEAD_BYTES].splitlines(True)[:-1], *spread))
    return data.decode("utf-8-sig")


def _find_dialect(text: str, is_sample: SampleTest, has_values: bool) -> tuple[_Dialect, list[Row]]:
    likeliest = sorted(_SEPARATORS[:-1], key=lambda s: (s == " ", -text.count(s)))
    dialects = [_Dialect(separator) for separator in likeliest if separator in text]
    # Numbers before the first space are a column, and no part of a path.
    if any(
        not word.isdigit()
        for word in re.findall(
            rf"(?im)^ *(\S+) .*{IMAGE_EXTENSIONS} +\S", text[: _PIECE_BYTES * _PIECES]
        )
    ):
        dialects.append(_Dialect(" ", has_spaced_paths=True))
    readings: list[tuple[int, int, bool, _Dialect, list[Row]]] = []
    for dialect in dialects if has_values else [*dialects, _Dialect(_ONE_COLUMN)]:
        separator, most = dialect.separator, max((found[0] for found in readings), default=0)
        if (separator == _ONE_COLUMN or text.count(separator) >= most) and (
            rows := _rows(text, dialect)
        ):
            count = max(titles.samples_named(rows, is_sample))
            readings.append(
                (count, -_SEPARATORS.index(separator), dialect.has_spaced_paths, dialect, rows)
            )
    if not readings:
        raise ValueError("it has one column; each row needs a sample's name and its label")
    return max(readings)[-2:]


def _find_header(rows: list[Row], is_sample: SampleTest, key: str | None) -> int:
    """The header's position, or -1: the row above the data with the most usual titles."""
    header, best, is_past_a_sample = -1, (0, 0), False
    least = min(max(len(row.cells) for row in rows), 2)
    for position, (_, cells) in enumerate(rows[:_HEADER_SEARCH_ROWS]):
        below = rows[position + 1].cells if position + 1 < len(rows) else []
        usual = sum(titles.is_name_title(c) or titles.is_label_title(c) or c == key for c in cells)
        is_past_a_sample |= any(map(is_sample, cells)) or (least == 1 and is_image_name(cells[0]))
        # A number in a title can look like a sample, but then the header has to be unmistakable.
        if is_past_a_sample and (usual < 2 or best[0] >= 2):
            continue
        filled = sum(map(bool, cells))
        is_data = any(cell.isdigit() or is_image_name(cell) for cell in cells) or any(
            _DIGITS.search(cell) and _DIGITS.sub("0", cell) == _DIGITS.sub("0", other)
            for cell, other in zip(cells, below, strict=False)
        )
        if filled >= least and (usual, filled) > best and (usual or not is_data):
            header, best = position, (usual, filled)
    return header


def _check_quotes(
    lines: list[int], rows: list[list[str]], separator: str, is_sample: SampleTest
) -> None:
    for line, cells in zip(lines, rows, strict=True):
        for swallowed in (rest for cell in cells for rest in cell.split("\n")[1:]):
            parts = swallowed.split(separator)
            if len(parts) > 1 and any(map(is_sample, map(_tidy, parts))):
                raise ValueError(f"line {line} opens a quote that takes in the next rows")


def _fill(
    sheet: Sheet,
    text: Iterable[str],
    dialect: _Dialect,
    first_line: int,
    least: int,
    is_sample: SampleTest,
) -> None:
    """With the rows that have something in the column `least` or after it."""
    for lines, rows in _chunks(text, dialect):
        if lines[-1] - lines[0] >= len(lines) or "\n" in "".join(rows[-1]):
            _check_quotes(lines, rows, dialect.separator, is_sample)
        columns = [
            list(map(_tidy, cells))
            if '="' in "".join(cells)
            else list(map(str.strip, cells, itertools.repeat(_BLANKS)))
            for cells in itertools.zip_longest(*rows, fillvalue="")
        ]
        while columns and not any(columns[-1]):
            columns.pop()
        if len(columns) <= least:
            continue
        if lines[0] < first_line or "" in columns[-1]:
            filled = map(any, zip(*columns[least:], strict=True))
            mask = [
                is_filled and line >= first_line
                for line, is_filled in zip(lines, filled, strict=True)
            ]
            lines = list(itertools.compress(lines, mask))
            columns = [list(itertools.compress(cells, mask)) for cells in columns]
        if lines:
            sheet.add(columns, lines)


def _have_phrases(rows: list[Row], is_sample: SampleTest) -> bool:
    """Whether each is a name and then some words, more in one than in another."""
    named = [row.cells[1:] for row in rows if is_sample(row.cells[0])]
    has_words = all(named) and any(words[0].isalpha() for words in named)
    return has_words and len(set(map(len, named))) > 1


def read_csv(data: bytes, is_sample: SampleTest, key: str | None, has_values: bool) -> Sheet:
    """Some of its rows may be notes, or name the samples of another split."""
    if data.startswith(_PACKED):
        raise ValueError(f"it is compressed, or is a workbook; unpack it, or {_SAVE}")
    lines, text = lines_of(data), _excerpt(data)
    if not text.strip(_BLANKS):
        raise ValueError("it is empty")
    if b"\0" in data.rstrip(b"\0\r\n\x1a "):
        raise ValueError(f"it has zero bytes, and so is no text; {_SAVE}")
    dialect, rows = _find_dialect(text, is_sample, has_values)
    header = _find_header(rows, is_sample, key)
    names, rows, first_line = (
        (rows[header].cells, rows[header + 1 :], rows[header].line + 1)
        if header >= 0
        else ([], rows, 1)
    )
    while rows and rows[0].cells[0].startswith("#") and not any(map(is_sample, rows[0].cells)):
        first_line, rows = rows[0].line + 1, rows[1:]  # a comment
    if dialect.separator == " " and not names and _have_phrases(rows, is_sample):
        dialect = dialect._replace(has_phrases=True)
    if (
        len(names) > 2
        and rows
        and all(len(row.cells) == len(names) + 1 and is_image_name(row.cells[0]) for row in rows)
    ):
        names = (
            names if any(map(titles.is_name_title, names)) else ["", *names]
        )  # as R and CelebA have it
    sheet = Sheet(names, dialect.separator)
    _fill(sheet, lines, dialect, first_line, has_values, is_sample)
    if not rows:
        wanted = "a name and a label" if has_values else "a name and its values"
        raise ValueError(f"it has no row with {wanted} below {dialect.separator.join(names)!r}")
    sheet.name_column = titles.find_name_column(names, rows, is_sample, key)
    return sheet


def head_of(sheet: Sheet) -> list[Row]:
    """Its first rows, as text."""
    columns = (itertools.islice(sheet.names(i), _HEAD_ROWS) for i in range(sheet.width))
    return [Row(0, list(cells)) for cells in zip(*columns, strict=True)]
