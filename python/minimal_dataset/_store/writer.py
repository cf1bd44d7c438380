"""`Writer`: storing a user's samples as a new dataset."""

from __future__ import annotations

import operator
import os
import struct
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from minimal_dataset._data.labels import classes as class_names
from minimal_dataset._data.sources import Path
from minimal_dataset._data.table import Field
from minimal_dataset._errors import warn
from minimal_dataset._store import values
from minimal_dataset._store.output import SHARD_SIZE, PendingDataset

# How long samples wait for a field that has only been None to show its type.
_MOST_WAITING_SAMPLES = 10_000
_MOST_WAITING_BYTES = 64 << 20


class _StoredSample(NamedTuple):
    key: bytes
    values: dict[str, values.Stored | None]


def _key(key: Any) -> bytes:
    if key is None or isinstance(key, str | bytes | os.PathLike):
        return os.fsencode(key or "")
    return b"%d" % operator.index(key)


class Writer:
    """Stores samples as a new dataset, which appears in `dest` when the `with` block ends well.

    Args:
        dest: A folder, or an S3 prefix.
        format: "parquet", "tar", "zip", "lmdb", "msgpack" or "folder".
        classes: The class names, in the order of their labels. A sample's "label" is then one of
            them, or its number.
        shard_size: About the most bytes in one file. An LMDB and a folder have no shards.
        overwrite: Replace a dataset that `pack` or a `Writer` left in `dest`.
        storage_options: Credentials and settings for remote storage.
    """

    def __init__(
        self,
        dest: Path,
        format: str = "parquet",
        *,
        classes: Sequence[str] | None = None,
        shard_size: int = SHARD_SIZE,
        overwrite: bool = False,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        self._classes = class_names.check(classes) or []
        self._labels = {name: i for i, name in enumerate(self._classes)}
        self._lock = threading.Lock()
        self._columns: dict[str, Field] | None = None
        self._waiting: list[_StoredSample] = []
        self._waiting_bytes = 0
        self._untyped: dict[str, bool] = {}
        self._count = 0
        self._output = PendingDataset(dest, format, shard_size, overwrite, storage_options)
        self._process = os.getpid()
        self._is_open = True

    def __enter__(self) -> Writer:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
            return
        with self._lock:
            self._is_open = False
            self._output.handle.discard()

    def __del__(self) -> None:
        if getattr(self, "_is_open", False) and self._count and self._process == os.getpid():
            warn(f"{self._output.dest}: its Writer was never closed, so nothing was stored")

    def write(self, sample: Mapping[str, Any]) -> None:
        """Stores one sample: a mapping from field names to values, and from "__key__" to its name.

        The first sample decides the fields and their types. Later ones may leave fields out, or
        give None. A sample that is refused with a TypeError or ValueError harms no other.
        """
        if not isinstance(sample, Mapping):
            raise TypeError(f"a sample is a dict from names to values, not {type(sample).__name__}")
        with self._lock:
            if not self._is_open:
                raise ValueError(f"{self._output.dest}: its Writer is closed")
            converted = self._convert(sample)
            if self._columns is None:
                self._wait(converted)
            else:
                self._store(converted, self._columns)
            self._count += 1

    def close(self) -> None:
        """Publishes the dataset, as the end of a `with` block does."""
        with self._lock:
            if not self._is_open:
                return
            self._is_open = False
            with self._output:
                if self._waiting:
                    self._declare()

    def _refusal(self, cause: str) -> str:
        return f"{self._output.dest}: sample {self._count}: {cause}"

    def _convert(self, sample: Mapping[str, Any]) -> _StoredSample:
        key, stored = b"", {}
        for name, value in sample.items():
            try:
                if not isinstance(name, str):
                    raise TypeError("a field's name must be text")
                if name == "__key__":
                    key = _key(value)
                elif name == "label" and self._classes:
                    stored[name] = self._label(value)
                else:
                    stored[name] = values.convert(value)
            except (TypeError, ValueError, OverflowError) as error:
                kind = TypeError if isinstance(error, TypeError) else ValueError
                raise kind(self._refusal(f'"{name}": {error}')) from None
        return _StoredSample(key, stored)

    def _label(self, value: Any) -> values.Stored | None:
        if isinstance(value, str):
            if value not in self._labels:
                raise ValueError(f'"{value}" is not among classes=')
            return values.integer(self._labels[value])
        label = values.convert(value)
        if label and (label.type, label.shape) != ("int64", ()):
            raise TypeError("with classes=, a label is one class's name or number")
        if label and not -1 <= struct.unpack("q", label.data)[0] < len(self._classes):
            raise ValueError(f"{value} is not -1, nor a number for {len(self._classes)} classes")
        return label

    def _wait(self, sample: _StoredSample) -> None:
        if self._classes and not self._waiting and "label" not in sample.values:
            raise ValueError(self._refusal('it has no "label" for classes= to name'))
        self._waiting.append(sample)
        for name, value in sample.values.items():
            self._untyped[name] = self._untyped.get(name, True) and not values.tells_type(value)
            self._waiting_bytes += len(value.data) if value else 0
        if (
            not any(self._untyped.values())
            or len(self._waiting) >= _MOST_WAITING_SAMPLES
            or self._waiting_bytes >= _MOST_WAITING_BYTES
        ):
            self._declare()

    def _declare(self) -> None:
        waiting, names = self._waiting, list(self._untyped)
        self._waiting, self._untyped = [], {}
        columns = {
            name: values.column_for(name, [sample.values.get(name) for sample in waiting])
            for name in names
        }
        if self._classes:
            columns["label"] = Field("label", "int64", classes=self._classes)
        try:
            self._output.handle.declare(list(columns.values()))
            self._columns = columns
            for sample in waiting:
                self._store(sample, columns)
        except BaseException:
            if len(waiting) > 1:  # samples that were accepted are lost, so nothing may be published
                self._output.handle.discard()
            raise

    def _store(self, sample: _StoredSample, columns: dict[str, Field]) -> None:
        if not sample.values.keys() <= columns.keys():
            name = next(name for name in sample.values if name not in columns)
            raise ValueError(
                self._refusal(f'"{name}" is a new field; give it in the first sample too, as None')
            )
        row = tuple(values.fit(sample.values.get(name), column) for name, column in columns.items())
        self._output.handle.store(sample.key, row)
