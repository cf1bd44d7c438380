"""Describe a dataset: its format, samples, fields, classes and size.

It adds advice where the layout makes loading slow. No image is read.
"""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Iterator
from typing import Any

from minimal_dataset import BaseDataset, FormatError
from minimal_dataset._core import ViewInfo
from minimal_dataset._data.dataset import reader_of
from minimal_dataset._data.sources import is_url
from minimal_dataset._data.table import Field, Table
from minimal_dataset._data.view import View
from minimal_dataset._metrics.units import count_text, size_text
from minimal_dataset.tools.cli import _arguments
from minimal_dataset.tools.cli._result import Result, table_text

_CLASSES_SHOWN = 8
_MANY_IMAGE_FILES = 10_000
_MANY_SHARDS, _SMALL_SHARD = 100, 4 << 20
_LARGE_BLOCK = 256 << 20
_LARGE_IMAGE = 1 << 20
_PACK = "`minimal-dataset pack SOURCE DEST"

add_arguments = _arguments.add_source


def _type_text(field: Field) -> str:
    if not field.is_supported:
        return f"cannot be read: {field.reason}"
    kind = "image" if field.is_image else "array" if field.type == "npy" else field.type
    return f"list of {kind}" if field.is_list else kind


def _advice_on_files(table: Table) -> Iterator[str]:
    files = table.files
    if table.format == "folder":
        if is_url(table.name):
            yield f"Each image is a request of its own. {_PACK}` makes a few large files of them."
        elif table.length >= _MANY_IMAGE_FILES:
            yield (
                "Each image is a file of its own, which is slow on a network file system or a "
                f"cold disk. {_PACK}` makes a few large files of them."
            )
    elif len(files) >= _MANY_SHARDS and sum(f.size for f in files) < len(files) * _SMALL_SHARD:
        yield f"Its {len(files):,} files are small, and each must be opened. {_PACK}` joins them."
    if table.name.endswith((".gz", ".tgz")):
        yield f"A .tar.gz is unpacked into the cache before it is read. {_PACK}` avoids that."


def _advice_on_samples(layout: ViewInfo, has_images: bool) -> Iterator[str]:
    if has_images and layout.packed_bytes * 2 > layout.bytes:
        yield (
            "Its images lie in pages that can only be read whole, so a shuffle mixes them within a "
            f"window, or takes a copy on disk if they are in class order. {_PACK}` makes each "
            "sample one read, and the shuffle exact."
        )
    if layout.largest_block >= _LARGE_BLOCK:
        yield (
            f"Reading its largest block takes {size_text(layout.largest_block)} of memory. "
            f"{_PACK}` makes small ones."
        )
    if has_images and layout.bytes >= max(layout.length, 1) * _LARGE_IMAGE:
        yield (
            f"Its images average {size_text(layout.bytes / layout.length)}. Decoding time follows "
            "that size, so store smaller copies if training does not use the detail."
        )


def _describe(arguments: argparse.Namespace) -> dict[str, Any]:
    dataset: BaseDataset | None = None
    try:
        dataset = _arguments.open_source(arguments, decode=False)
        table, advice = reader_of(dataset).table, []
    except ValueError as error:
        # Whoever must choose among the fields needs to see them.
        if isinstance(error, FormatError) or arguments.fields or arguments.labels:
            raise
        with warnings.catch_warnings(action="ignore"):
            table = _arguments.open_table(arguments)
        advice = [str(error)]
    advice += _advice_on_files(table)
    if dataset is not None:
        has_images = any(output.kind == "bytes" for output in reader_of(dataset).outputs)
        advice += _advice_on_samples(View([reader_of(dataset)], None).info, has_images)
    return {
        "format": table.format,
        "samples": table.length if dataset is None else len(dataset),
        "files": table.length if table.format == "folder" else len(table.files),
        "bytes": sum(file.size for file in table.files),
        "fields": {name.removesuffix(".bytes"): _type_text(f) for name, f in table.fields.items()},
        "sample": None if dataset is None else list(dataset.fields),
        "classes": [] if dataset is None else dataset.classes,
        "advice": advice,
    }


def run(arguments: argparse.Namespace) -> Result:
    facts = _describe(arguments)
    classes = facts["classes"]
    rows = [
        ("Format", facts["format"]),
        ("Samples", f"{facts['samples']:,}"),
        ("Size", f"{size_text(facts['bytes'])} in {count_text(facts['files'], 'file')}"),
    ]
    for i, (name, kind) in enumerate(facts["fields"].items()):
        rows.append(("" if i else "Fields", f"{name}: {kind}"))
    if facts["sample"]:
        rows.append(("A sample", f"({', '.join(facts['sample'])})"))
    shown = ", ".join(classes[:_CLASSES_SHOWN] + ["..."] * (len(classes) > _CLASSES_SHOWN))
    rows.append(("Classes", f"{len(classes):,}: {shown}" if classes else "none are named"))
    rows += [("Advice", text) for text in facts["advice"]]
    return Result(facts, table_text(rows, text_columns=2))
