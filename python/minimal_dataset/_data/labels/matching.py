"""Matching a table's rows to the samples; and `labels=`, which is one column of them."""

import itertools
import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from minimal_dataset._data.labels import Label, Labels
from minimal_dataset._data.labels.folders import has_twin, is_other_split, roots_of
from minimal_dataset._data.labels.names import SampleKeys, as_numbers, pair_names
from minimal_dataset._data.labels.splits import splits_in
from minimal_dataset._data.metadata import titles
from minimal_dataset._data.metadata.columns import BadValueError
from minimal_dataset._data.metadata.readers import TableFile
from minimal_dataset._data.metadata.sheet import Sheet
from minimal_dataset._data.outputs import Output, scan
from minimal_dataset._data.table import Table
from minimal_dataset._errors import Error

_FEW_LABELS = 20
_NEARLY_ALL = 0.9


def samples_of(table: Table) -> SampleKeys:
    roots = [roots_of(file, table.format == "folder") for file in table.files]
    return SampleKeys(scan(table, Output("__key__"), table.length), list(table.by_row(roots)))


def are_captions(distinct: int, count: int) -> bool:
    """Whether labels that are text are nearly all different."""
    return count >= _FEW_LABELS and distinct >= _NEARLY_ALL * count


def match_labels(
    labels: Labels | TableFile,
    samples: SampleKeys,
    length: int,
    classes: Sequence[str] = (),
    key: str | None = None,
) -> list[Label]:
    """The label of each sample, or None where it has none. All labels are of one type.

    A list may stop after the first `length`. Whatever would have to be guessed is a ValueError that
    names the file and the cause.
    """
    is_file = isinstance(labels, TableFile)
    is_list = isinstance(labels, Sequence) and not isinstance(labels, bytes)
    if not (is_file or is_list or isinstance(labels, Mapping) or hasattr(labels, "__array__")):
        raise TypeError(
            "labels must be the path of a CSV file, a mapping from key to label, or a list, "
            f"not {type(labels).__name__}"
        )
    given: Any = labels
    if not samples.keys:
        return []
    try:
        if is_file:
            return _from_file(given, samples, classes, key)
        # A pandas series is a mapping once it has an index of its own.
        pairs = list(given.items()) if hasattr(given, "items") else None
        if pairs is not None and (
            isinstance(given, Mapping) or [name for name, _ in pairs] != list(range(len(pairs)))
        ):
            return _from_mapping(pairs, samples)
        values = given.tolist() if hasattr(given, "tolist") else list(given)
        return _from_list(values, samples, length)
    except Error:
        raise
    except ValueError as error:
        raise ValueError(f"{given.name if is_file else 'labels'}: {error}") from None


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
    owners = _owners(names, rows_of(names, samples, None))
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


def _is_fold(sheet: Sheet, column: int, word: str, samples: SampleKeys, base: str) -> bool:
    """Whether that split has no folder of its own, and was drawn from these training samples."""
    roots = set(samples.roots)
    if any(is_other_split("train", at, base) or has_twin(word, "", at, base) for at in roots):
        return False
    theirs = set(itertools.compress(sheet.names(), map(word.__eq__, sheet.names(column))))
    rest = itertools.compress(sheet.names(), map(word.__ne__, sheet.names(column)))
    return theirs.isdisjoint(rest) and all(map(samples.test(), theirs))


def drop_other_splits(sheet: Sheet, samples: SampleKeys, base: str | None) -> None:
    if (column := titles.split_column(sheet.titles)) is None:
        return
    words, roots = set(sheet.names(column)), set(samples.roots)
    others = {word for word in words if all(is_other_split(word, at, base or "") for at in roots)}
    others -= {word for word in others if _is_fold(sheet, column, word, samples, base or "")}
    if others == words:
        raise ValueError(
            f"its rows are all of another split: {', '.join(sorted(others))}; if they are these "
            f"samples', drop its column {sheet.title(column)!r}"
        )
    sheet.keep(bytes(word not in others for word in sheet.names(column)))


def check_split(path: str, sheet: Sheet, row_of: dict[str, int], samples: SampleKeys) -> None:
    """In train.csv, a name that says nothing of its split is that of a training sample."""
    base, stem = os.path.split(os.path.splitext(path)[0])
    if titles.split_column(sheet.titles) is not None or not splits_in(stem):
        return
    roots = samples.roots
    others = {at for at in set(roots) if is_other_split(stem, at, base)}
    named = ((name, row) for name, row in row_of.items() if roots[row] in others)
    bare = {roots[row]: (name, row) for name, row in named if not splits_in(name)}
    for at, (name, row) in bare.items():
        if has_twin(stem, samples.keys[row], at, base):
            raise ValueError(
                f"by its name it is another split's, whose {name!r} need not be this one's; put "
                "each name's folder before it, or rename the file if it is this split's"
            )


def check_width(sheet: Sheet) -> None:
    for column in reversed(range(len(sheet.titles) or sheet.width, sheet.width)):
        for row in itertools.compress(itertools.count(), sheet.values(column)):
            raise ValueError(
                f"{sheet.where(row)} has {column + 1} values under {len(sheet.titles)} titles; "
                "give each column a title, and put quotes around a value with "
                f"{sheet.separator!r}"
            )


def _label_column(sheet: Sheet, classes: Sequence[str]) -> int:
    columns = [i for i in range(sheet.width) if i != sheet.name_column]
    likeliest = titles.label_titles(map(sheet.title, columns))
    found = [i for i in columns if sheet.title(i) in likeliest] or [
        column
        for column in columns
        if any(value not in ("", None) for value in sheet.values(column))
        and not sheet.counts_rows(column)
    ]
    if len(found) > 1 and not likeliest:
        named = [i for i in found if set(sheet.names(i)) - {""} <= set(classes)]
        found = named or sheet.untitled_label() or found
    if len(found) == 1:
        return found[0]
    if not found:
        raise ValueError("it has the samples' names, but no column of labels")
    listed = ", ".join(
        repr(sheet.title(i) or next(filter(None, sheet.names(i)), "")) for i in found
    )
    raise ValueError(f"the labels could be under any of {listed}; give one the title 'label'")


def _from_file(
    file: TableFile, samples: SampleKeys, classes: Sequence[str], key: str | None
) -> list[Label]:
    base = os.path.dirname(file.name)
    sheet = file.read(samples.test(), key, has_values=True)
    drop_other_splits(sheet, samples, base)
    names = list(sheet.names())
    row_of = rows_of(names, samples, base)
    check_split(file.name, sheet, row_of, samples)
    sheet.keep(bytes(map(row_of.__contains__, names)))
    check_width(sheet)
    try:
        values = itertools.chain.from_iterable(sheet.typed(_label_column(sheet, classes), True)())
    except BadValueError as error:
        raise ValueError(f"{sheet.where(error.row)}: {error}") from None
    labels = (
        list(values)
        if sheet.separator
        else _of_one_type(list(zip(sheet.names(), values, strict=True)))
    )
    found = _by_row(
        _owners(list(sheet.names()), row_of),
        labels,
        samples.keys,
        lambda entry: f"on {sheet.where(entry)}",
    )
    if not (key or titles.is_file_title(sheet.title(sheet.name_column))):
        remedy = "give their column the title 'file' to mean files, or pass a list to mean rows"
        _check_numbers(names, _owners(names, row_of), found, samples.keys, remedy)
    return found


def _owners(names: list[str], row_of: dict[str, int]) -> dict[int, int]:
    """The row of the sample that each entry names, in the entries' order."""
    return {entry: row_of[name] for entry, name in enumerate(names) if name in row_of}


def rows_of(names: list[str], samples: SampleKeys, base: str | None) -> dict[str, int]:
    """As `pair_names`, but it refuses names that are plainly wrong."""
    keys, row_of = samples.keys, pair_names(names, samples, base)
    if not row_of:
        example = next((f", but it has {name!r}" for name in names if name), "")
        raise ValueError(
            f"it names none of the samples: they have keys like {keys[0]!r}{example}. A name must "
            f"lead to {samples.roots[0][0]}, and not to another folder or to a file of another "
            "split beside the table; to label by row, pass a list as labels="
        )
    is_counted_from_one = 0 not in row_of.values() and str(len(keys)) in names
    if is_counted_from_one and all(key == str(index) for index, key in enumerate(keys)):
        raise ValueError(f"it counts the samples from 1 to {len(keys)}, but they count from 0")
    return row_of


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
