"""A class for each container format, and `open`, which detects it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from minimal_dataset._data.dataset import BaseDataset
from minimal_dataset._data.sources import Source


class ParquetDataset(BaseDataset):
    """Parquet files, a sample to a row."""

    _FORMAT = "parquet"


class TarDataset(BaseDataset):
    """WebDataset shards, or tars of class folders."""

    _FORMAT = "tar"


class ZipDataset(BaseDataset):
    """Zips of class folders, or of WebDataset samples."""

    _FORMAT = "zip"


class LmdbDataset(BaseDataset):
    """LMDB databases."""

    _FORMAT = "lmdb"


class MsgpackDataset(BaseDataset):
    """Files of MessagePack records, one after another."""

    _FORMAT = "msgpack"


def open(
    source: Source | Any, transform: Callable[[Any], Any] | None = None, **options: Any
) -> BaseDataset:
    """Opens a dataset in any format. See `BaseDataset` for the arguments."""
    return BaseDataset(source, transform, **options)
