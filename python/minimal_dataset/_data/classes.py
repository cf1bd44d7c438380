"""Labels as numbers, and the class names behind them."""

from __future__ import annotations

import os
from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from minimal_dataset._data.labels import match_labels
from minimal_dataset._data.outputs import Kind, Output, encode, scan
from minimal_dataset._data.table import Field, Table
from minimal_dataset._errors import warn


def check(classes: Any) -> list[str] | None:
    if classes is None:
        return None
    if isinstance(classes, str | bytes | set | frozenset | Mapping):
        raise TypeError(
            f"classes must be a list of names in the order of their labels, "
            f"not a {type(classes).__name__}"
        )
    names = [name if isinstance(name, str) else str(name) for name in classes]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f'classes has "{repeated[0]}" twice')
    return names


def _warn_of_sorted_names(where: str, classes: list[str]) -> None:
    warn(
        f"{where}: text labels were numbered by their {len(classes)} sorted names, so a split "
        "that lacks a class would be numbered differently; pass classes= to fix the numbers"
    )


def _names_in(table: Table, field: Field) -> list[str]:
    """Of the whole table, so that `max_samples` changes no label."""
    names = field.classes
    if not names:
        output = Output(Kind.VALUE, encode(field.name))
        values = set(scan(table, output, table.length, "reading labels")) - {None}
        names = sorted(
            value if isinstance(value, str) else value.decode(errors="surrogateescape")
            for value in values
        )
    are_folders = table.format in ("folder", "tar", "zip") and field.name == "label"
    if not (are_folders and field.classes):
        _warn_of_sorted_names(table.name, names)
    return names


def stored_label(table: Table, field: Field, classes: list[str] | None) -> tuple[Output, list[str]]:
    """The label's output, and the dataset's classes."""
    if classes is None and field.type in ("text", "bytes"):
        classes = _names_in(table, field)
    if classes is None or (field.is_integer and classes == field.classes):
        return Output(Kind.LABEL, encode(field.name)), field.classes
    return Output(Kind.LABEL, encode(field.name), list(map(encode, classes))), classes


def given_label(
    table: Table,
    length: int,
    labels: str | os.PathLike[str] | Mapping[Any, Any],
    classes: list[str] | None,
) -> tuple[Output, list[str]]:
    """The same for `labels=`."""
    keys = scan(table, Output(Kind.KEY), table.length, "reading keys")
    values: Sequence[Any] = match_labels(labels, keys)
    kinds = set(map(type, values))
    if str in kinds and classes is None:
        classes = sorted(set(values) - {None})
        _warn_of_sorted_names("labels=" if isinstance(labels, Mapping) else str(labels), classes)
    values = values[:length]
    if str in kinds:
        values = list(map({name: i for i, name in enumerate(classes or ())}.get, values))
    is_real = float in kinds
    output = Output(
        Kind.GIVEN,
        given=array("d" if is_real else "q", (value or 0 for value in values)),
        given_is_real=is_real,
        is_given=bytes(value is not None for value in values),
    )
    return output, classes or []
