"""What the cells of a CSV column mean: booleans, integers, real numbers or words."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from minimal_dataset._data.metadata.columns import BadValueError, Chunks

_INTEGER = re.compile(r"[+-]?\d+")
_REAL = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf)", re.IGNORECASE)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
# Such as 12%, $5, 1 234, (7) and the list 3,5,8: no class names, and no plain numbers.
_DRESSED_NUMBER = re.compile(r"['(\[+\-$€£\s]*\d[\d.,;|'\u2019\s]*[%$€£)\]-]?")
_CONTROL = re.compile(r"[\x00-\x1f]")
_BOOLEANS = {"false": 0, "true": 1}
# Among words these may be class names, so they mean "no label" only among numbers.
_MISSING = {"na", "n/a", "nan", "null", "none", "-", "?", "\\n", "<na>"}
_FORMULA_ERROR = re.compile(r"#(N/A|NULL!|DIV/0!|VALUE!|REF!|NAME\?|NUM!)")
_INTEGERS = re.compile(r"(?:-?[0-9]{1,18}\n|\n)*+")
_REALS = re.compile(r"(?:-?[0-9]++(?:\.[0-9]++)?+(?:[eE][+-]?[0-9]++)?+\n|\n)*+")
_INTEGER_LIST = re.compile(r"\[?\d+([,;| ]+\d+)*\]?|\[\]")
_MOST_JUDGED = 1 << 16  # distinct cells, which show well enough that a column is one of text


class _BadCellError(Exception):
    """Its arguments are the cell and the cause."""


def _all_match(lines: re.Pattern[str], chunks: Chunks) -> bool:
    """A quick look at cells that a program wrote."""
    texts = (("\n".join(chunk) + "\n", len(chunk)) for chunk in chunks() if chunk)
    return all(text.count("\n") == rows and lines.fullmatch(text) for text, rows in texts)


def converter(chunks: Chunks, separator: str, is_label: bool) -> Callable[[list[str]], list[Any]]:
    """From some of a column's cells to their values, which all have one type or are None."""
    if _all_match(_INTEGERS, chunks):
        return lambda cells: [int(cell) if cell else None for cell in cells]
    has_point = separator != ";" and any("." in "".join(chunk) for chunk in chunks())
    if has_point and _all_match(_REALS, chunks):
        return lambda cells: [float(cell) if cell else None for cell in cells]
    counts: Counter[str] = Counter()
    for chunk in chunks():
        counts.update(chunk)
        if len(counts) > _MOST_JUDGED and not is_label and not any(map(_REAL.fullmatch, chunk)):
            return _as_text
    try:
        meanings = _meanings(counts, separator, is_label)
    except _BadCellError as error:
        cell, cause = error.args
        are_lists = (_INTEGER_LIST.fullmatch(each) for each in counts if each)
        if not is_label and not _THOUSANDS.fullmatch(cell) and all(are_lists):
            return _as_text
        cells = itertools.chain.from_iterable(chunks())
        raise BadValueError(
            next(i for i, each in enumerate(cells) if each == cell), cause
        ) from None
    return lambda cells: list(map(meanings.get, cells))


def _as_text(cells: list[str]) -> list[Any]:
    return [cell or None for cell in cells]


def _meanings(counts: Counter[str], separator: str, is_label: bool) -> Mapping[str, Any]:
    """Each distinct cell's value. Those that hold none are left out."""
    cells = [cell for cell in counts if cell and not _FORMULA_ERROR.fullmatch(cell)]
    filled = [cell for cell in cells if cell.lower() not in _MISSING]
    if filled and all(cell.lower() in _BOOLEANS for cell in filled):
        return {cell: _BOOLEANS[cell.lower()] for cell in filled}
    spellings = {cell: cell.replace("\u2212", "-") for cell in filled}
    words = [
        cell
        for cell, text in spellings.items()
        if not (_REAL.fullmatch(text.replace(",", ".")) or _DRESSED_NUMBER.fullmatch(text))
    ]
    if 2 * sum(counts[cell] for cell in words) > sum(counts[cell] for cell in filled):
        for cell in filter(_CONTROL.search, cells if is_label else ()):
            raise _BadCellError(cell, f"the label {cell!r} has a control character")
        return {cell: cell for cell in cells}
    if all(map(_INTEGER.fullmatch, spellings.values())):
        return {cell: int(text) for cell, text in spellings.items()}
    return _read_reals(spellings, separator)


def _read_reals(spellings: dict[str, str], separator: str) -> dict[str, float]:
    # A spreadsheet that writes 0,5 separates with something else, and may write 1.000 for 1000.
    has_commas = separator != "," and not any("." in text for text in spellings.values())
    fractions = [cell for cell, text in spellings.items() if not _INTEGER.fullmatch(text)]
    may_be_thousands = all(_THOUSANDS.fullmatch(spellings[cell]) for cell in fractions)
    if may_be_thousands and (has_commas or separator == ";"):
        raise _BadCellError(
            fractions[0],
            f"{fractions[0]!r} could be a fraction or thousands; "
            "write numbers with no thousands separator, or with a fourth decimal",
        )
    reals = {}
    for cell, text in spellings.items():
        text = text.replace(",", ".") if has_commas else text
        if not _REAL.fullmatch(text):
            raise _BadCellError(
                cell,
                f"{cell!r} is not a plain number, in a column of numbers; "
                "correct it, or pass a mapping to have the column taken as text",
            )
        reals[cell] = float(text)
    return reals
