"""The images' sizes, of which each is read once and then kept in the cache."""

from __future__ import annotations

import hashlib

import torch

from minimal_dataset._data.chosen import Chosen, as_tensor
from minimal_dataset._data.column import read_column
from minimal_dataset._data.metadata import cache
from minimal_dataset._data.outputs import Output
from minimal_dataset._data.part import Reader
from minimal_dataset._data.table import Join, Table
from minimal_dataset._data.view import file_version
from minimal_dataset._memory import memory_of
from minimal_dataset.transforms._compile import compile_transform

_CHECKED_FILES = 4096  # since to look at each of a million takes minutes on a network's disk


def _version(table: Table) -> str | None:
    """None where a change would go unnoticed."""
    table.handle.confirm()
    versions: list[object] = [file.version for file in table.files]
    if table.format == "folder" and not table.is_remote:
        reader = Reader(table, [Output("__key__")], table.length)
        rows = range(0, table.length, table.length // _CHECKED_FILES + 1)
        versions = [file_version(reader.name(row)[1]) for row in rows]
    elif table.format != "folder" and not all(versions):
        return None
    return hashlib.blake2b(repr(versions).encode(), digest_size=16).hexdigest()


def sizes_of(
    table: Table, image: Output, exif_rotate: bool, length: int, chosen: Chosen | None
) -> torch.Tensor:
    """A height and a width for each sample, which are 0 where its image is bad."""
    if table.fields[str(image.field)].type == "nested":
        raise ValueError(f'{table.name}: "{image.field}" holds lists, which have no one size')
    subject = (table.name, table.identity, image.field, image.root, exif_rotate, "sizes")
    version, folder = _version(table), table.cache_folder
    path = cache.path_of(folder, subject) if folder and version else None
    with cache.alone(path):
        if saved := path and cache.load(path, version):
            table.sizes[subject, version] = as_tensor(bytearray(saved.rows), torch.int32).view(
                -1, 2
            )
        elif (subject, version) not in table.sizes:
            table.sizes[subject, version] = torch.zeros(table.length, 2, dtype=torch.int32)
        known: torch.Tensor = table.sizes[subject, version]
        rows = chosen.indices() if chosen else slice(length)
        is_wanted = torch.zeros(table.length, dtype=torch.bool)
        is_wanted[rows] = True
        is_wanted &= known[:, 0] == 0
        if is_wanted.any():
            upright = compile_transform(None, exif_rotate).native
            output = image.read_as("size")._replace(transform=upright)
            found = read_column(table, output, table.length, Chosen(is_wanted, table.length))
            known[is_wanted] = sizes = torch.as_tensor(found, dtype=torch.int32)
            if path and sizes.any():
                cache.save(path, version, Join(memory_of(known)))
        return known[rows].long()
