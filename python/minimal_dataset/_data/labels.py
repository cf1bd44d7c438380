"""The `labels=` argument: a CSV file or a mapping, matched to the samples' keys."""

import math
import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .label_file import choose_label_column, read_sheet
from .label_names import pair_names

Label = int | float | str | None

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


def match_labels(
    labels: str | os.PathLike[str] | Mapping[Any, Any], keys: Sequence[str]
) -> list[int | float | str | None]:
    """The label of each key, or None where it has none. All labels are of one type.

    Whatever would have to be guessed is a ValueError that names the file and the cause.
    """
    if not isinstance(labels, str | os.PathLike | Mapping):
        raise TypeError(
            "labels must be the path of a CSV file, or a mapping from key to label, "
            f"not {type(labels).__name__}"
        )
    if not keys:
        return []
    try:
        if isinstance(labels, Mapping):
            return _from_mapping(labels, keys)
        if "://" in os.fspath(labels):
            raise ValueError("labels are read from a local file; download it first")
        return _from_file(Path(labels).expanduser().read_bytes(), keys)
    except ValueError as error:
        # What follows the ? of a URL may be a secret.
        source = "labels" if isinstance(labels, Mapping) else os.fspath(labels)
        source = source.partition("?")[0] if "://" in source else source
        raise ValueError(f"{source}: {error}") from None


def _from_mapping(mapping: Mapping[Any, Any], keys: Sequence[str]) -> list[Label]:
    names = [
        os.fsdecode(name) if isinstance(name, bytes | os.PathLike) else str(_unwrap(name))
        for name in mapping
    ]
    owners = _find_owners(names, keys)
    given = list(mapping.values())
    labels = [_plain_label(names[entry], given[entry]) for entry in owners]
    examples = {type(label): label for label in labels if label is not None}
    if str in examples and len(examples) > 1:
        raise ValueError(f"it mixes text and numbers: {', '.join(map(repr, examples.values()))}")
    if float in examples:
        labels = [None if label is None else float(label) for label in labels]
    return _by_key(owners, labels, keys, lambda entry: f"under {names[entry]!r}")


def _unwrap(value: Any) -> Any:
    """A scalar of NumPy or torch as Python's own."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def _plain_label(name: str, value: Any) -> Label:
    value = _unwrap(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return None if math.isnan(value) else float(value)
    if value is None or isinstance(value, str):
        return None if value is None else str.__str__(value)
    raise ValueError(f"the label of {name!r} is {type(value).__name__}, not a number or text")


def _from_file(data: bytes, keys: Sequence[str]) -> list[Label]:
    sheet = read_sheet(data, keys)
    owners = _find_owners([row.cell(sheet.name_column) for row in sheet.rows], keys)
    rows = [sheet.rows[entry] for entry in owners]
    column = choose_label_column(sheet, rows)
    lines = {row.cell(column): row.line for row in reversed(rows)}
    meanings = _interpret(Counter(row.cell(column) for row in rows), lines, sheet.separator)
    labels = [meanings.get(row.cell(column)) for row in rows]
    return _by_key(owners, labels, keys, lambda entry: f"on line {sheet.rows[entry].line}")


def _interpret(counts: Counter[str], lines: dict[str, int], separator: str) -> Mapping[str, Label]:
    """What each cell of a column means. Those that hold no label are left out."""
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
    if (has_commas or separator == ";") and all(
        _THOUSANDS.fullmatch(spellings[cell]) for cell in fractions
    ):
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


def _find_owners(names: list[str], keys: Sequence[str]) -> dict[int, str]:
    """The key of the sample that each entry names, in the entries' order."""
    key_of = {name: key for key, name in pair_names(names, keys)}
    if not key_of:
        example = next((f", but it has {name!r}" for name in names if name), "")
        raise ValueError(f"it names none of the samples: they have keys like {keys[0]!r}{example}")
    named = set(key_of.values())
    if len(set(keys)) < len(keys):
        for key, count in Counter(keys).items():
            if count > 1 and key in named:
                raise ValueError(f"{count} samples have the key {key!r}, so it names none of them")
    is_counted_from_one = "0" not in named and str(len(keys)) in names
    if is_counted_from_one and all(key == str(index) for index, key in enumerate(keys)):
        raise ValueError(f"it counts the samples from 1 to {len(keys)}, but they count from 0")
    return {entry: key_of[name] for entry, name in enumerate(names) if name in key_of}


def _by_key(
    owners: dict[int, str], labels: list[Label], keys: Sequence[str], place: Callable[[int], str]
) -> list[Label]:
    """`labels` has one for each of `owners`, and `place` says where an entry stands."""
    found: dict[str, Label] = {}
    for (entry, key), label in zip(owners.items(), labels, strict=True):
        if isinstance(label, int) and not -(2**63) <= label < 2**63:
            raise ValueError(f"the label {label} {place(entry)} does not fit in 64 bits")
        if label is not None and found.setdefault(key, label) != label:
            first = next(other for other, owner in owners.items() if owner == key)
            raise ValueError(
                f"the sample {key!r} has the label {found[key]!r} {place(first)}, "
                f"and {label!r} {place(entry)}"
            )
    if not found:
        raise ValueError("every sample's label is empty")
    return [found.get(key) for key in keys]
