"""`pack`: copying samples into a new dataset."""

from __future__ import annotations

import os
from array import array
from collections.abc import Mapping
from typing import Any

from torch.utils.data import Dataset

from minimal_dataset import _checks, _core
from minimal_dataset._data.outputs import columns_of
from minimal_dataset._data.sources import Path, Source, is_url
from minimal_dataset._progress import Progress
from minimal_dataset._store.contents import Contents, contents_of
from minimal_dataset._store.output import SHARD_SIZE, Column, PendingDataset, location

# Reading ahead of the writer needs little. A shuffle of data that lies in blocks needs much.
_COPY_BYTES = 64 << 20
_SHUFFLE_BYTES = 1 << 30
_IN_ORDER = 1  # any window makes an unshuffled order read whole blocks


def _as_folder(name: str) -> str:
    return (name if is_url(name) else os.path.realpath(name)).rstrip("/") + "/"


def _check_apart(contents: Contents, dest: str) -> None:
    folder = _as_folder(dest)
    tables = [reader.table for reader in contents.view.readers]
    for name in (name for table in tables for name in table.sources):
        if folder.startswith(_as_folder(name)):
            raise ValueError(f"{dest}: it is, or lies in, the source {name}; choose another folder")
    for name in (file.url for table in tables for file in table.files):
        if _as_folder(name).startswith(folder):
            raise ValueError(f"{dest}: it holds the source {name}; choose another folder")


def _columns(contents: Contents, format: str) -> list[Column]:
    """Records keep class names under one field name alone."""
    columns, place = list(contents.columns), contents.label
    is_free = all(column.name != "label" for column in columns)
    if format in ("lmdb", "msgpack") and place is not None and columns[place].classes and is_free:
        columns[place] = columns[place]._replace(name="label")
    return columns


def _copy(contents: Contents, output: PendingDataset, shuffle: bool, seed: int) -> None:
    view = contents.view
    window = _core.view_choose_window(view.handle, _SHUFFLE_BYTES) if shuffle else _IN_ORDER
    order = _core.order_new(
        length=view.info.length,
        shuffle=shuffle,
        seed=seed,
        epoch=0,
        rank=0,
        world_size=1,
        remainder=0,
        window=window,
        history=array("q"),
        view=view.handle,
        reshuffles=0,
        starts_full=False,
    )
    budget = _SHUFFLE_BYTES if shuffle and window else _COPY_BYTES
    unstacked = b"\1" * len(view.readers[0].outputs)
    with Progress() as progress:
        if failed := _core.writer_copy(
            output.handle, view.handle, order, unstacked, budget, progress
        ):
            columns_of(failed)


def pack(
    source: Source | Dataset[Any],
    dest: Path,
    format: str = "parquet",
    *,
    shard_size: int = SHARD_SIZE,
    shuffle: bool = False,
    seed: int = 0,
    overwrite: bool = False,
    storage_options: Mapping[str, Any] | None = None,
) -> None:
    """Copies samples into a new dataset, with no re-encoding. It appears whole, or not at all.

    Args:
        source: What `open` takes, to copy every field. Or one of our datasets, or a Subset or
            ConcatDataset of them, to copy its fields and labels; its transforms are not applied.
        dest: A folder, or an S3 prefix.
        format: "parquet", "tar", "zip", "lmdb", "msgpack" or "folder".
        shard_size: About the most bytes in one file. An LMDB and a folder have no shards.
        shuffle: Store the samples in a random order, which `seed` decides.
        overwrite: Replace a dataset that `pack` or a `Writer` left in `dest`.
        storage_options: Credentials and settings for remote storage, for the source and `dest`.
    """
    seed = _checks.integer("seed", seed)
    dest = location(dest)
    contents = contents_of(source, storage_options)
    if dest:
        _check_apart(contents, dest)
    with PendingDataset(dest, format, shard_size, overwrite, storage_options) as output:
        output.declare(_columns(contents, format))
        _copy(contents, output, bool(shuffle), seed)
