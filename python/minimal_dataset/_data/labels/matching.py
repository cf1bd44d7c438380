"""The `labels=` argument: a CSV file, a mapping or a list, matched to the samples."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from minimal_dataset._data.labels import Label, Labels, cells
from minimal_dataset._data.labels.csv import CsvTable, choose_label_column, read_csv
from minimal_dataset._data.labels.folders import has_twin, is_other_split
from minimal_dataset._data.labels.names import SampleKeys, as_numbers, pair_names
from minimal_dataset._data.labels.splits import splits_in


def match_labels(labels: Labels, samples: SampleKeys, length: int) -> list[Label]:
    """The label of each sample, or None where it has none. All labels are of one type.

    A list may stop after the first `length`. Whatever would have to be guessed is a ValueError that
    names the file and the cause.
    """
    is_file = isinstance(labels, str | os.PathLike)
    is_list = isinstance(labels, Sequence) and not isinstance(labels, bytes)
    if not (is_file or is_list or isinstance(labels, Mapping) or hasattr(labels, "__array__")):
        raise TypeError(
            "labels must be the path of a CSV file, a mapping from key to label, or a list, "
            f"not {type(labels).__name__}"
        )
    given: Any = labels
    if is_file and "://" in os.fspath(given):  # a URL may hold a secret, and is not shown
        raise ValueError("labels are read from a local file, and not from a URL; download it first")
    if not samples.keys:
        return []
    try:
        if is_file:
            return _from_file(Path(given).expanduser().absolute(), samples)
        # A pandas series is a mapping once it has an index of its own.
        pairs = list(given.items()) if hasattr(given, "items") else None
        if pairs is not None and (
            isinstance(given, Mapping) or [name for name, _ in pairs] != list(range(len(pairs)))
        ):
            return _from_mapping(pairs, samples)
        values = given.tolist() if hasattr(given, "tolist") else list(given)
        return _from_list(values, samples, length)
    except ValueError as error:
        raise ValueError(f"{os.fspath(given) if is_file else 'labels'}: {error}") from None


def _of_one_type(named: list[tuple[str, Any]]) -> list[Label]:
    labels = [_plain_label(name, value) for name, value in named]
    examples = {type(label): label for label in labels if label is not None}
    if str in examples and len(examples) > 1:
        raise ValueError(f"it mixes text and numbers: {', '.join(map(repr, examples.values()))}")
    if float in examples:
        return [None if label is None else float(label) for label in labels]
    return labels


def _from_list(values: list[Any], samples: SampleKeys, length: int) -> list[Label]:
    if len(values) not in (length, len(samples.keys)):
        raise ValueError(f"it has {len(values)} labels, for {len(samples.keys)} samples")
    labels = _of_one_type(list(zip(samples.keys, values, strict=False)))
    rows = {row: row for row in range(len(values))}
    return _by_row(rows, labels, samples.keys, lambda entry: f"at {entry}")


def _from_mapping(pairs: list[tuple[Any, Any]], samples: SampleKeys) -> list[Label]:
    is_text = [isinstance(name, str | bytes | os.PathLike) for name, _ in pairs]
    names = [
        os.fsdecode(name) if text else str(_unwrap(name))
        for (name, _), text in zip(pairs, is_text, strict=True)
    ]
    owners = _find_owners(names, samples, None)
    labels = _of_one_type([(names[entry], pairs[entry][1]) for entry in owners])
    found = _by_row(owners, labels, samples.keys, lambda entry: f"under {names[entry]!r}")
    if not any(is_text):
        remedy = "make them text to mean files, or pass a list to mean rows"
        _check_numbers(names, owners, found, samples.keys, remedy)
    return found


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


def _without_other_splits(table: CsvTable, samples: SampleKeys, base: str) -> CsvTable:
    if (column := table.split_column) is None:
        return table
    words, roots = {row.cell(column) for row in table.rows}, set(samples.roots)
    others = {word for word in words if all(is_other_split(word, at, base) for at in roots)}
    if others == words:
        raise ValueError(f"its rows are all of another split: {', '.join(sorted(others))}")
    return table._replace(rows=[row for row in table.rows if row.cell(column) not in others])


def _check_split(path: Path, names: list[str], owners: dict[int, int], samples: SampleKeys) -> None:
    """In train.csv, a name that says nothing of its split is that of a training sample."""
    base, roots = str(path.parent), samples.roots
    others = {at for at in set(roots) if is_other_split(path.stem, at, base)}
    named = ((names[entry], row) for entry, row in owners.items() if roots[row] in others)
    bare = {roots[row]: (name, row) for name, row in named if not splits_in(name)}
    for at, (name, row) in bare.items():
        if has_twin(path.stem, samples.keys[row], at, base):
            raise ValueError(
                f"by its name it is another split's, whose {name!r} need not be this one's; put "
                "each name's folder before it, or rename the file if it is this split's"
            )


def _from_file(path: Path, samples: SampleKeys) -> list[Label]:
    base = str(path.parent)
    table = _without_other_splits(read_csv(path.read_bytes(), samples.keys), samples, base)
    names = [row.cell(table.name_column) for row in table.rows]
    owners = _find_owners(names, samples, base)
    if table.split_column is None and splits_in(path.stem):
        _check_split(path, names, owners, samples)
    rows = [table.rows[entry] for entry in owners]
    column = choose_label_column(table, rows)
    meanings = cells.meanings(rows, column, table.separator)
    labels = [meanings.get(row.cell(column)) for row in rows]
    found = _by_row(owners, labels, samples.keys, lambda entry: f"on line {table.rows[entry].line}")
    if not table.names_files:
        remedy = "give their column the title 'file' to mean files, or pass a list to mean rows"
        _check_numbers(names, owners, found, samples.keys, remedy)
    return found


def _find_owners(names: list[str], samples: SampleKeys, base: str | None) -> dict[int, int]:
    """The row of the sample that each entry names, in the entries' order."""
    keys, row_of = samples.keys, pair_names(names, samples, base)
    if not row_of:
        example = next((f", but it has {name!r}" for name in names if name), "")
        raise ValueError(
            f"it names none of the samples: they have keys like {keys[0]!r}{example}. A name must "
            f"lead to {samples.roots[0][0]}, and not to another folder or to a file of another "
            "split beside the labels; to label by row, pass a list"
        )
    is_counted_from_one = 0 not in row_of.values() and str(len(keys)) in names
    if is_counted_from_one and all(key == str(index) for index, key in enumerate(keys)):
        raise ValueError(f"it counts the samples from 1 to {len(keys)}, but they count from 0")
    return {entry: row_of[name] for entry, name in enumerate(names) if name in row_of}


def _check_numbers(
    names: list[str], owners: dict[int, int], found: list[Label], keys: Sequence[str], remedy: str
) -> None:
    """Refuses numbers that would give other labels if they were those of rows."""
    numbers = as_numbers(names)
    if not numbers or max(numbers.values()) >= len(keys):
        return
    named = {names[entry]: row for entry, row in owners.items()}
    for name, number in numbers.items() if named.keys() <= numbers.keys() else ():
        if name not in named or found[number] != found[named[name]]:
            raise ValueError(
                f"its numbers could be those of files or of rows: row {number} is "
                f"{keys[number]!r}; {remedy}"
            )


def _by_row(
    owners: dict[int, int], labels: list[Label], keys: Sequence[str], where: Callable[[int], str]
) -> list[Label]:
    """`labels` has one for each of `owners`, and `where` says where an entry stands."""
    found: dict[int, Label] = {}
    for (entry, row), label in zip(owners.items(), labels, strict=True):
        if isinstance(label, int) and not -(2**63) <= label < 2**63:
            raise ValueError(f"the label {label} {where(entry)} does not fit in 64 bits")
        if label is not None and found.setdefault(row, label) != label:
            first = next(other for other, owner in owners.items() if owner == row)
            raise ValueError(
                f"the sample {keys[row]!r} has the label {found[row]!r} {where(first)}, "
                f"and {label!r} {where(entry)}"
            )
    if not found:
        raise ValueError("every sample's label is empty")
    return [found.get(row) for row in range(len(keys))]
