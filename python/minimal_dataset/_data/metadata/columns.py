"""Python's values as the core's columns. They come in chunks, so no object is kept for each."""

from __future__ import annotations

import itertools
import operator
from array import array
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from minimal_dataset._data import nesting
from minimal_dataset._data.table import Column, Field

Chunks = Callable[[], Iterable[list[Any]]]  # which may be gone through again

_CODES = {"bool": "B", "int64": "q", "float32": "f", "float64": "d"}
_PLAIN = frozenset({type(None), bool, int, float, str, bytes, list, tuple, dict})
_DEEPEST = 64


class BadValueError(ValueError):
    """Its text lacks the place, which is that of `row`."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


def plain(values: list[Any]) -> list[Any]:
    return values if set(map(type, values)) <= _PLAIN else list(map(nesting.plain, values))


def _number_type(kinds: set[type]) -> str | None:
    if not kinds <= {bool, int, float}:
        return None
    return "float64" if float in kinds else "bool" if kinds == {bool} else "int64"


def _kinds(chunks: Chunks) -> set[type]:
    kinds: set[type] = set()
    for chunk in chunks():
        kinds.update(map(type, chunk))
    return kinds


def _items(chunks: Chunks) -> Chunks:
    """Of the lists among them."""
    return lambda: (
        plain([item for value in chunk if type(value) in (list, tuple) for item in value])
        for chunk in chunks()
    )


def _check_one_kind(chunks: Chunks) -> None:
    def kind_of(value: Any) -> str:
        kind = type(value)
        return (
            "a number"
            if kind in (bool, int, float)
            else "text"
            if kind is str
            else f"a {kind.__name__}"
        )

    first = None
    for row, value in enumerate(itertools.chain.from_iterable(chunks())):
        if value is not None and (first := first or kind_of(value)) != kind_of(value):
            raise BadValueError(row, f"{value!r:.80} is {kind_of(value)}, and those above are not")


def _field_of(name: str, chunks: Chunks, kinds: set[type]) -> Field:
    if type_name := _number_type(kinds):
        return Field(name, type_name)
    if kinds in ({str}, {bytes}):
        return Field(name, "text" if str in kinds else "bytes")
    if not kinds <= {list, tuple}:
        _check_one_kind(chunks)
        return Field(name, "nested", is_redundant=True)
    for depth in range(_DEEPEST):
        kinds = _kinds(chunks := _items(chunks))
        if depth == 0 and (type_name := _number_type(kinds)):
            return Field(name, type_name, is_list=True)
        if not kinds & {list, tuple}:
            break
    kinds.discard(type(None))
    return Field(name, "nested", item_type="text" if kinds == {str} else _number_type(kinds))


def _encoder(field: Field) -> Callable[[Any], bytes]:
    if field.is_list:
        return lambda items: array(_CODES[field.type], plain(items)).tobytes()
    if field.type == "text":
        return operator.methodcaller("encode", errors="surrogateescape")
    return bytes if field.type == "bytes" else nesting.encode


def _fill(field: Field, chunks: Chunks) -> Column:
    is_number = field.type in _CODES and not field.is_list
    data, ends, states, encode = bytearray(), array("q"), bytearray(), _encoder(field)

    def add(chunk: list[Any]) -> None:
        present = bytes(map(operator.is_not, chunk, itertools.repeat(None)))
        if is_number:
            numbers = [0 if value is None else value for value in chunk] if 0 in present else chunk
            data.extend(array(_CODES[field.type], numbers))
        else:
            parts = [b"" if value is None else encode(value) for value in chunk]
            ends.extend(
                itertools.islice(itertools.accumulate(map(len, parts), initial=len(data)), 1, None)
            )
            data.extend(b"".join(parts))
        states.extend(present)

    for chunk in chunks():
        try:
            add(chunk)
        except (TypeError, ValueError, OverflowError, RecursionError):
            for value in chunk:  # to find the row
                try:
                    add([value])
                except (TypeError, ValueError, OverflowError, RecursionError) as error:
                    cause = (
                        f"{value!r:.80} does not fit in 64 bits"
                        if type(error) is OverflowError
                        else str(error)
                    )
                    raise BadValueError(len(states), cause) from None
    return Column(field, data, None if is_number else ends, states if 0 in states else None)


def _without_nan(chunks: Chunks) -> Chunks:
    return lambda: ([None if value != value else value for value in chunk] for chunk in chunks())


def column_of(
    name: str, chunks: Chunks, is_float32: bool = False, keeps_nan: bool = True
) -> Column:
    """The values are `plain`. Beside what is no number, a NaN is a null, as in pandas."""
    kinds = _kinds(chunks) - {type(None)}
    if float in kinds and not (keeps_nan and _number_type(kinds)):
        kinds = _kinds(chunks := _without_nan(chunks)) - {type(None)}
    field = _field_of(name, chunks, kinds)
    return _fill(
        field._replace(type="float32") if is_float32 and field.type == "float64" else field, chunks
    )


def members_of(chunks: Chunks) -> Iterator[tuple[str, Chunks]]:
    """Of a column of dicts."""
    keys = dict.fromkeys(
        key for chunk in chunks() for value in chunk if type(value) is dict for key in value
    )

    def member(key: Any) -> Chunks:
        return lambda: (
            plain([value.get(key) if type(value) is dict else None for value in chunk])
            for chunk in chunks()
        )

    return ((str(key), member(key)) for key in keys)
