"""A dataset that is being written."""

from __future__ import annotations

import errno
import functools
import os
from collections.abc import Mapping
from typing import Any

from minimal_dataset import _checks, _core
from minimal_dataset._data.sources import Path, locate, without_secrets
from minimal_dataset._errors import StorageError
from minimal_dataset._remote.options import Access

SHARD_SIZE = 512 << 20
WRITTEN_FORMATS = [name for name in _core.FORMATS if name != "arrow"]

_LMDB_SPARE_BYTES = 64 << 20
_NO_LMDB = "writing an LMDB needs the lmdb package: pip install lmdb, or choose another format"


def location(dest: Path) -> str:
    if not isinstance(dest, str | bytes | os.PathLike):
        raise TypeError(f"dest must be a path or a URL, not {type(dest).__name__}")
    return locate(os.fsdecode(dest))


def _put_in_lmdb(lmdb: Any, dest: str, path: bytes, records: list[tuple[bytes, bytes]]) -> None:
    """md_lmdb_put_fn. Mapping the file anew each time keeps the process small."""
    room = sum(len(value) for _, value in records) * 4 + len(records) * 256 + _LMDB_SPARE_BYTES
    room += os.path.getsize(path) if os.path.exists(path) else 0
    options = {"subdir": False, "lock": False, "sync": False, "mode": 0o777}
    try:
        with (
            lmdb.open(os.fsdecode(path), map_size=room, **options) as database,
            database.begin(write=True) as transaction,
        ):
            transaction.cursor().putmulti(records, append=True)
    except lmdb.Error as error:
        # LMDB reports a write that was cut short as an I/O error.
        code = errno.ENOSPC if isinstance(error, lmdb.DiskError) else errno.EIO
        raise StorageError(code, f"{dest}: cannot write; is the disk full? {error}") from error


class PendingDataset:
    """A context manager, which publishes the dataset if its block ends well."""

    def __init__(
        self,
        dest: Path,
        format: str,
        shard_size: int,
        overwrite: bool,
        storage_options: Mapping[str, Any] | None,
    ) -> None:
        if not isinstance(format, str):
            raise TypeError(f"format must be a name such as 'parquet', not {format!r}")
        url = location(dest)
        self.dest = without_secrets(url)
        self._access = Access(storage_options, url)
        lmdb = _checks.package("lmdb", _NO_LMDB) if format == "lmdb" else None
        self._put = functools.partial(_put_in_lmdb, lmdb, self.dest)
        self.handle = _core.Writer(
            os.fsencode(url),
            self._access.for_core([url]),
            format=format,
            shard_size=_checks.integer("shard_size", shard_size, 1),
            overwrite=overwrite,
            context=self._put,
        )

    def __enter__(self) -> PendingDataset:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                self.handle.finish()
        finally:
            self.handle.discard()
