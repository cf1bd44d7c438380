"""What `pack` copies: the samples, and the fields that they will have."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from torch.utils.data import Dataset

from minimal_dataset._data import fields
from minimal_dataset._data.labels import splits
from minimal_dataset._data.labels.names import is_image_name
from minimal_dataset._data.locating import Request
from minimal_dataset._data.outputs import VIRTUAL, Output
from minimal_dataset._data.part import Reader
from minimal_dataset._data.resolve import Resolver
from minimal_dataset._data.table import Field, Table, shown_name
from minimal_dataset._data.view import View

_ARCHIVES = ("tar", "zip")


class Contents(NamedTuple):
    view: View  # whose outputs are the columns, and then the key
    columns: list[Field]
    label: int | None  # its number among the columns


def _column(field: Field, is_image: bool) -> Field:
    name = shown_name(field.name) if is_image else field.name
    classes = field.classes if field.is_integer else []
    if field.shape:
        return Field(name, "npy")
    if is_image and field.type != "nested":  # which may have been a path
        return Field(name, "bytes", is_image=True, exif_rotate=field.exif_rotate)
    return Field(name, field.type, field.is_list, exif_rotate=field.exif_rotate, classes=classes)


def _reader(table: Table, outputs: list[Output], length: int) -> Reader:
    return Reader(table, [*outputs, Output("__key__")], length)


def _repeats_another(table: Table, field: Field, images: set[str]) -> bool:
    """Whether it shows what is copied under another name, or as the key."""
    stem, _, last = field.name.rpartition(".")
    if (
        field is table.folder_label
        or field.name in VIRTUAL
        or (last == "path" and f"{stem}.bytes" in images)
    ):
        return True
    if not table.is_tree:
        return False
    if field.is_image and "image" in images and table.fields["image"].is_image:
        return is_image_name(f".{field.name}")
    parts = field.name.split(".")
    return any(
        part in ("json", "jsn") and ".".join(parts[:end]) in table.fields
        for end, part in enumerate(parts[:-1], 1)
    )


def _of_table(table: Table) -> Contents:
    images = {field.name for field in table.own_fields if fields.is_image(table, field)}
    labels = fields.label_candidates(table)
    label = labels[0] if len(labels) == 1 and labels[0].is_supported else None
    kept = [f for f in table.own_fields if f is label or not _repeats_another(table, f, images)]
    if left_out := [f"{field.name} ({field.reason})" for field in kept if not field.is_supported]:
        raise ValueError(
            f"{table.name}: the copy would lack {', '.join(left_out)}, which cannot be read; pack "
            "md.open(source, fields=[...]) to copy some fields alone"
        )
    kept.sort(key=lambda field: field.name not in images)
    columns = [_column(field, field.name in images) for field in kept]
    outputs = [
        fields.image_output(table, f)._replace(allows_null=len(images) > 1 or f.type == "nested")
        if f.name in images
        else Output.as_stored(f.name)
        for f in kept
    ]
    number = kept.index(label) if label else None
    if label and number is not None:
        if label.classes and not label.is_integer:
            outputs[number] = Output(label.name, classes=label.classes)
            columns[number] = Field(label.name, "int64", classes=label.classes)
        if table.format in _ARCHIVES and label.name not in table.given:
            columns[number] = columns[number]._replace(name="label")
    view = View([_reader(table, outputs, table.length)], None)
    return Contents(view, columns, number)


def _stored(table: Table, output: Output, classes: list[str]) -> list[tuple[Output, Field]]:
    if output.field is None:
        return [
            (Output.as_stored(name), _column(table.fields[name], False))
            for name in output.stacked or ()
        ]
    field = table.fields[output.field]
    if output.member:
        field = field._replace(name=f"{field.name}.{output.member}")
    if output.is_ragged:
        return [(output.read_as(None)._replace(allows_null=True), _column(field, False))]
    if output.kind:  # a decoder, which the copy does without
        return [(output.read_as("file"), _column(field, True))]
    if output.is_label and (field.is_integer or output.classes is not None):
        return [(output, Field(field.name, "int64", classes=classes))]
    return [(output, _column(field, is_image=False))]


def _of_dataset(dataset: Dataset[Any]) -> Contents:
    resolver = Resolver(dataset, is_indexed=True)
    if (native := resolver.native) is None:
        reason = f"{resolver.python_reason}; store its samples with md.Writer"
        raise TypeError(f"this dataset cannot be packed: {reason}")
    if any(part.maps for part in native.parts):
        raise TypeError(
            "pack copies what is stored, and so would leave out the map; pack the dataset without "
            "it, or store its samples with md.Writer"
        )
    classes, *others = (list(getattr(member, "classes", ())) for member in resolver.members)
    if any(other != classes for other in others):
        raise ValueError("the joined datasets have different classes; give them the same classes=")
    readers = []
    for part in native.parts:
        reader, table = part.reader, part.reader.table
        kept = [output for output in reader.outputs[: part.width] if not output.is_virtual]
        every = (pair for output in kept for pair in _stored(table, output, classes))
        pairs = list({pair[1].name: pair for pair in every}.values())  # a sample may repeat a field
        readers.append(_reader(table, [output for output, _ in pairs], reader.length))
    label = next((i for i, (out, _) in enumerate(pairs) if out.is_label), None)
    columns = [column for _, column in pairs]
    return Contents(View(readers, native.view.indices, native.view.places), columns, label)


def contents_of(source: Any, storage_options: Mapping[str, Any] | None) -> Contents:
    if isinstance(source, Dataset):
        return _of_dataset(source)
    if isinstance(source, Table):
        return _of_table(source)
    splits.check(table := Request().open(source, storage_options=storage_options), source)
    return _of_table(table)
