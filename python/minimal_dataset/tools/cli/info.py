"""Describe a dataset: its format, samples, fields, classes and size.

It shows the first samples, and the call that opens them. It adds advice where the layout makes
loading slow.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import reprlib
import warnings
from collections.abc import Iterator
from typing import Any

import torch

from minimal_dataset import BaseDataset, FormatError, SampleError, StorageError, _core
from minimal_dataset._data.dataset import reader_of
from minimal_dataset._data.labels.folders import ANNOTATIONS
from minimal_dataset._data.sources import is_url, without_secrets
from minimal_dataset._data.table import Field, Table, shown_name
from minimal_dataset._data.view import View
from minimal_dataset._metrics.units import count_text, printable, size_text
from minimal_dataset.tools.cli import _arguments
from minimal_dataset.tools.cli._result import Result, table_text

_CLASSES_SHOWN = 8
_SAMPLES_SHOWN = 3
_MANY_IMAGE_FILES = 10_000
_MANY_SHARDS, _SMALL_SHARD = 100, 4 << 20
_LARGE_BLOCK = 256 << 20
_LARGE_IMAGE = 1 << 20
_PACK = "`minimal-dataset pack SOURCE DEST"

add_arguments = _arguments.add_source


def _type_text(field: Field) -> str:
    if not field.is_supported:
        return f"cannot be read: {field.reason}"
    if field.type == "nested":
        kind = "image" if field.is_image else field.item_type
        return {
            "dict": "struct" if field.is_redundant else "list of struct",
            "unsupported": "nested",
        }.get(str(kind), f"nested list of {kind}")
    if field.shape:
        return f"array of {field.type} {field.shape}"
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


def _advice_on_samples(layout: _core.ViewInfo, has_images: bool) -> Iterator[str]:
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


class _Brief(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxstring, self.maxtuple, self.maxlist = 60, 12, 4

    def repr_bytes(self, data: bytes, level: int) -> str:
        return f"<{_core.image_kind(data) or 'bytes'}, {size_text(len(data))}>"

    def repr_Tensor(self, tensor: torch.Tensor, level: int) -> str:
        kind = f"{str(tensor.dtype).removeprefix('torch.')} {list(tensor.shape)}"
        return self.repr1(tensor.tolist(), level) if tensor.numel() <= self.maxlist else f"<{kind}>"


def _sample_text(dataset: BaseDataset, index: int) -> str:
    try:
        return _Brief().repr(dataset[index])
    except (SampleError, FormatError) as error:
        return f"bad: {getattr(error, 'cause', error)}"


def _call(arguments: argparse.Namespace, options: dict[str, Any]) -> str:
    """With no secret, since it may be pasted anywhere."""

    def text(value: Any) -> str:
        shown = list(map(without_secrets, value)) if isinstance(value, list) else value
        return (
            "..."
            if isinstance(value, dict)
            else repr(without_secrets(shown) if isinstance(shown, str) else shown)
        )

    named = (f"{name}={text(value)}" for name, value in options.items() if value not in (None, {}))
    return f"md.open({', '.join([text(_arguments.source(arguments)), *named])})"


def _remedies(table: Table) -> Iterator[dict[str, Any]]:
    """Arguments that may settle what the defaults could not."""
    for name in () if table.metadata or table.format != "folder" else table.tables:
        yield {"labels": os.path.join(table.name, name)}
        yield {"metadata": os.path.join(table.name, name)}
    folders = table.folder_label.classes if table.folder_label else []
    if parts := [name for name in folders if ANNOTATIONS.fullmatch(name)]:
        yield {"fields": ["image", *parts]}
    names = [
        shown_name(field.name)
        for field in table.own_fields
        if field.is_supported and field is not table.folder_label
    ]
    yield {
        "fields": [name for name in names if not (name.endswith(".path") and name[:-5] in names)]
    }


def _open(arguments: argparse.Namespace) -> tuple[BaseDataset | None, dict[str, Any], list[str]]:
    """The dataset, any further arguments that it took, and what was wrong without those."""
    try:
        return _arguments.open_source(arguments, decode=False), {}, []
    except ValueError as error:
        # Whoever must choose among the fields needs to see them.
        if isinstance(error, FormatError) or arguments.fields or arguments.labels:
            raise
        advice = [str(error)]
    with warnings.catch_warnings(action="ignore"):
        for remedy in _remedies(_arguments.open_table(arguments)):
            with contextlib.suppress(ValueError, StorageError):
                return _arguments.open_source(arguments, decode=False, **remedy), remedy, advice
    return None, {}, advice


def _describe(arguments: argparse.Namespace) -> dict[str, Any]:
    dataset, remedy, advice = _open(arguments)
    with warnings.catch_warnings(action="ignore"):
        table = _arguments.open_table(argparse.Namespace(**vars(arguments) | remedy))
    advice += _advice_on_files(table)
    fields = {name: field for name, field in table.fields.items() if table.find(name) is field}
    facts = {
        "format": table.format,
        "samples": table.length,
        "files": table.length if table.format == "folder" else len(table.files),
        "bytes": sum(file.size for file in table.files),
        "fields": {
            shown_name(name) if f.type == "bytes" else name: _type_text(f)
            for name, f in fields.items()
        },
        "sample": None,
        "classes": [],
        "first_samples": [],
        "open": None,
        "advice": advice,
    }
    if dataset is None:
        return facts
    try:
        with warnings.catch_warnings(action="ignore"):
            _arguments.open_source(arguments, **remedy)
    except ValueError as error:  # as for a mask
        advice.append(str(error))
        remedy["decode"] = False
    reader = reader_of(dataset)
    has_images = any(output.kind == "file" for output in reader.outputs)
    advice += _advice_on_samples(View([reader], None).info, has_images)
    return facts | {
        "samples": len(dataset),
        "sample": list(dataset.fields),
        "classes": dataset.classes,
        "first_samples": [
            _sample_text(dataset, i) for i in range(min(len(dataset), _SAMPLES_SHOWN))
        ],
        "open": _call(arguments, _arguments.open_options(arguments) | remedy),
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
    rows += [(f"Sample {i}", printable(text)) for i, text in enumerate(facts["first_samples"])]
    if facts["open"]:
        rows.append(("Open with", facts["open"]))
    rows += [("Advice", text) for text in facts["advice"]]
    return Result(facts, table_text(rows, text_columns=2))
