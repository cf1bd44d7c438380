"""Labels as numbers, and the class names behind them."""

from __future__ import annotations

import gc
import os
import unicodedata
import weakref
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from minimal_dataset._data.labels import Labels
from minimal_dataset._data.labels.matching import are_captions, match_labels, samples_of
from minimal_dataset._data.metadata.cache import cached
from minimal_dataset._data.metadata.columns import column_of
from minimal_dataset._data.metadata.readers import TableFile
from minimal_dataset._data.outputs import Output, scan
from minimal_dataset._data.table import Column, Field, Join, Table, check_names

_UNLABELLED = "labels= has no label for it, or one that is not among classes="


class _Numbering(NamedTuple):
    source: str
    identity: int
    classes: list[str]
    is_inferred: bool


_open: weakref.WeakKeyDictionary[Table, _Numbering] = weakref.WeakKeyDictionary()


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


def _clash(new: _Numbering, are_given: bool) -> tuple[_Numbering, _Numbering] | None:
    """One with inferred classes, and another that has them all with other numbers. To open the same
    data again with `classes` is the remedy, and no clash."""
    others = [o for o in list(_open.values()) if not (are_given and o.identity == new.identity)]
    for part, whole in (pair for other in others for pair in ((new, other), (other, new))):
        is_misnumbered = part.is_inferred and part.classes != whole.classes[: len(part.classes)]
        if is_misnumbered and set(part.classes) <= set(whole.classes):
            return part, whole
    return None


def register(table: Table, classes: list[str], are_given: bool, is_inferred: bool) -> None:
    """Compares a dataset's classes with those of the others that are open."""
    new = _Numbering(table.name, table.identity, list(classes), is_inferred)
    if _clash(new, are_given):
        gc.collect()  # the other may be waiting for that
        if clash := _clash(new, are_given):
            part, whole = clash
            lacked = set(whole.classes) - set(part.classes)
            fault = f'lacks the class "{min(lacked)}"' if lacked else "sorts the classes"
            raise ValueError(
                f"{part.source} {fault} of {whole.source}, so they would number their classes "
                "differently; open it with classes= set to the other's classes, or to its own if "
                "the two are unrelated"
            )
    _open[table] = new


def _inferred(labels: Sequence[Any], source: str) -> list[str] | None:
    """None if nearly all are different, as captions are."""
    distinct, count = set(labels) - {None}, len(labels) - labels.count(None)
    if are_captions(len(distinct), count):
        return None
    classes = sorted(
        label if isinstance(label, str) else label.decode(errors="surrogateescape")
        for label in distinct
    )
    check_names(classes, source)
    return classes


def stored_label(
    table: Table, field: Field, classes: list[str] | None, is_named: bool
) -> tuple[Output, list[str]]:
    """The label's output, and the dataset's classes. `is_named` if `fields` asks for it."""
    if classes is None and field.type in ("text", "bytes"):
        # Of the whole table, so that `max_samples` changes no label.
        output = Output.as_stored(field.name)
        classes = field.classes or _inferred(scan(table, output, table.length), table.name)
        if classes and table.metadata and field.name in table.given and "." in table.metadata:
            _check_spellings(classes, table.metadata)
        if classes is None and not is_named:
            raise ValueError(
                f'{table.name}: nearly every "{field.name}" is different, so they are no classes; '
                "name it in fields= to get its text, or pass classes= to number them"
            )
    if classes and field.is_list and field.classes not in ([], classes):
        raise ValueError(
            f'{table.name}: the lists of "{field.name}" have class names of their own, and are not '
            "renumbered; leave out classes="
        )
    if classes and field.is_integer and field.name in table.given and _are_numbers(classes):
        _check_positions(scan(table, Output(field.name), table.length), classes, table.metadata)
    if classes is None or (field.is_integer and classes == field.classes):
        return Output(field.name), field.classes
    return Output(field.name, classes=tuple(classes)), classes


def _are_numbers(classes: list[str]) -> bool:
    return any(name.isdecimal() and int(name) != at for at, name in enumerate(classes))


def _check_positions(labels: Sequence[Any], classes: list[str], source: str | None) -> None:
    """Of a table, where the name of a class such as "10" has become a number."""
    named = {int(name): at for at, name in enumerate(classes) if name.isdecimal()}
    found = set(labels) - {None, -1}
    if found <= named.keys() and (moved := [label for label in found if named[label] != label]):
        raise ValueError(
            f"{source}: the label {moved[0]} could be the class of that name, which is number "
            f"{named[moved[0]]}; to mean names, pass the labels as text, in a frame or a mapping; "
            "to mean numbers, leave out classes="
        )


def _check_spellings(classes: list[str], source: str) -> None:
    """Of a file, which people type."""
    spellings: dict[str, str] = {}
    for name in classes:
        folded = unicodedata.normalize("NFKC", name).casefold().strip().rstrip(".")
        if (other := spellings.setdefault(folded, name)) != name:
            raise ValueError(
                f"{source}: {other!a} and {name!a} may be one class; spell it one way, or pass "
                "classes= if they are two"
            )


def _given_column(
    table: Table, length: int, labels: Any, classes: list[str] | None, key: str | None
) -> Column:
    values: list[Any] = match_labels(labels, samples_of(table), length, classes or (), key)
    if str in set(map(type, values)):
        source = labels.name if isinstance(labels, TableFile) else "labels"
        if classes is None:
            if (classes := _inferred(values, source)) is None:
                raise ValueError(
                    f"{source}: nearly every label is different, so they are no classes; check the "
                    "column, or pass classes= to number them"
                )
            _check_spellings(classes if isinstance(labels, TableFile) else [], source)
        values = list(map({name: i for i, name in enumerate(classes)}.get, values))
    elif classes and isinstance(labels, TableFile):
        _check_positions(values, classes, labels.name)
    column = column_of("label", lambda: [values])
    return column._replace(field=column.field._replace(classes=classes or [], reason=_UNLABELLED))


def with_labels(
    table: Table, length: int, labels: Labels, classes: list[str] | None, key: str | None
) -> Table:
    """With `labels=` as its field "label", which has the classes. A list may stop at `length`."""
    file = (
        TableFile.named(labels, table.containers.access)
        if isinstance(labels, str | os.PathLike)
        else None
    )
    version = file and file.version()
    join = cached(
        table.cache_folder,
        (file and file.name, table.name, key),
        (version, table.identity, classes) if version else None,
        lambda: Join(None, [_given_column(table, length, file or labels, classes, key)]),
    )
    return table.join(None, join.columns)
