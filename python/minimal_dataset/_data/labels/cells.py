"""What the cells of a CSV column mean: booleans, integers, real numbers or words."""

import re
from collections import Counter
from collections.abc import Mapping

from minimal_dataset._data.labels import Label
from minimal_dataset._data.labels.csv import CsvRow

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


def meanings(rows: list[CsvRow], column: int, separator: str) -> Mapping[str, Label]:
    """Each distinct cell's value. Those that hold none are left out."""
    counts = Counter(row.cell(column) for row in rows)
    lines = {row.cell(column): row.line for row in reversed(rows)}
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
        for cell in filter(_CONTROL.search, cells):
            raise ValueError(f"line {lines[cell]}: the label {cell!r} has a control character")
        return {cell: cell for cell in cells}
    if all(map(_INTEGER.fullmatch, spellings.values())):
        return {cell: int(text) for cell, text in spellings.items()}
    return _read_reals(spellings, lines, separator)


def _read_reals(
    spellings: dict[str, str], lines: dict[str, int], separator: str
) -> dict[str, float]:
    # A spreadsheet that writes 0,5 separates with something else, and may write 1.000 for 1000.
    has_commas = separator != "," and not any("." in text for text in spellings.values())
    fractions = [cell for cell, text in spellings.items() if not _INTEGER.fullmatch(text)]
    may_be_thousands = all(_THOUSANDS.fullmatch(spellings[cell]) for cell in fractions)
    if may_be_thousands and (has_commas or separator == ";"):
        raise ValueError(
            f"line {lines[fractions[0]]}: {fractions[0]!r} could be a fraction or thousands; "
            "write numbers with no thousands separator, or with a fourth decimal"
        )
    reals = {}
    for cell, text in spellings.items():
        text = text.replace(",", ".") if has_commas else text
        if not _REAL.fullmatch(text):
            raise ValueError(
                f"line {lines[cell]}: {cell!r} is not a plain number, in a column of numbers; "
                "correct it, or pass a mapping to have the labels taken as text"
            )
        reals[cell] = float(text)
    return reals
