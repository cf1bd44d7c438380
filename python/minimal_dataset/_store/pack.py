"""`pack`: copying samples into a new dataset."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from torch.utils.data import Dataset

from minimal_dataset import _checks, _core
from minimal_dataset._data.outputs import outputs_of
from minimal_dataset._data.sources import Path, Source, is_url, without_secrets
from minimal_dataset._data.table import Field
from minimal_dataset._data.view import Cuts
from minimal_dataset._progress import Progress
from minimal_dataset._remote.options import sorted_out
from minimal_dataset._store.contents import Contents, contents_of
from minimal_dataset._store.output import SHARD_SIZE, PendingDataset, location

# Reading ahead of the writer needs little. A shuffle of data that lies in blocks needs much.
_COPY_BYTES = 64 << 20
_SHUFFLE_BYTES = 1 << 30
_BATCH_BYTES = 4 << 20
_BATCH_SAMPLES = 1024
_WAIT_NANOSECONDS = 50_000_000
_PASSWORD_OR_QUERY = re.compile(r"(://[^/:]*):[^/]*(@)|[?#].*")
_IN_ORDER = 1  # any window makes an unshuffled order read whole blocks


def _as_folder(name: str) -> str:
    """With no secret. A user's name stays, since it may be that of a container."""
    plain = _PASSWORD_OR_QUERY.sub(r"\1\2", name) if is_url(name) else os.path.realpath(name)
    return plain.rstrip("/") + "/"


def _check_apart(contents: Contents, dest: str) -> None:
    folder, dest = _as_folder(dest), without_secrets(dest)
    tables = [reader.table for reader in contents.view.readers]
    for source in (name for table in tables for name in table.sources):
        if folder.startswith(_as_folder(source)):
            name = without_secrets(source)
            raise ValueError(f"{dest}: it is, or lies in, the source {name}; choose another folder")
    for name in (file.url for table in tables for file in table.files):
        if _as_folder(name).startswith(folder):
            raise ValueError(f"{dest}: it holds the source {name}; choose another folder")


def _columns(contents: Contents, format: str) -> list[Field]:
    """Records keep class names under one field name alone."""
    columns, label = list(contents.columns), contents.label
    is_free = all(column.name != "label" for column in columns)
    if format in ("lmdb", "msgpack") and label is not None and columns[label].classes and is_free:
        columns[label] = columns[label]._replace(name="label")
    return columns


def _copy(contents: Contents, output: PendingDataset, shuffle: bool, seed: int) -> None:
    view = contents.view.cut(Cuts(opens_all=shuffle))  # so that blocks of all shards are mixed
    window = view.handle.choose_window(_SHUFFLE_BYTES) if shuffle else _IN_ORDER
    length = view.info.length
    size = 1 + min(_BATCH_BYTES // (1 + view.info.bytes // (length + 1)), _BATCH_SAMPLES)
    source = _core.Pass(
        _core.Loader(view.handle),
        order=_core.Order(
            length=length, shuffle=shuffle, seed=seed, window=window, view=view.handle
        ),
        batch_size=size,
        collations=["list"] * len(view.readers[0].outputs),
        workers=1,
        memory_budget=_SHUFFLE_BYTES if shuffle and window else _COPY_BYTES,
    )
    try:
        with Progress() as progress:
            while left := source.remaining():
                progress.update("packing", max(length - left * size, 0), length)
                if failed := output.handle.store_next(source, _WAIT_NANOSECONDS):
                    outputs_of(failed)
    finally:
        source.stop(5 * _WAIT_NANOSECONDS)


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
        dest: A folder: here, on S3, or in any store that fsspec can write to.
        format: "parquet", "tar", "zip", "lmdb", "msgpack" or "folder".
        shard_size: About the most bytes in one file. An LMDB and a folder have no shards.
        shuffle: Store the samples in a random order, which `seed` decides.
        overwrite: Replace a dataset that `pack` or a `Writer` left in `dest`.
        storage_options: Credentials and settings for remote storage, for the source and `dest`.
    """
    seed = _checks.integer("seed", seed)
    dest = location(dest)
    storage_options = sorted_out(storage_options, source, dest)
    contents = contents_of(source, storage_options)
    if dest:
        _check_apart(contents, dest)
    with PendingDataset(dest, format, shard_size, overwrite, storage_options) as output:
        output.handle.declare(_columns(contents, format))
        _copy(contents, output, bool(shuffle), seed)
