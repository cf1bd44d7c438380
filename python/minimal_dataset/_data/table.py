"""Opened files: rows with named fields."""

from __future__ import annotations

import dataclasses
import functools
import os
from array import array
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from minimal_dataset import _checks, _core
from minimal_dataset._data import sources
from minimal_dataset._errors import StorageError
from minimal_dataset._progress import Progress
from minimal_dataset._remote import cache, copies
from minimal_dataset._remote.options import Access


class Field(_core.Field):
    @property
    def is_integer(self) -> bool:
        return "int" in self.type and not self.is_list

    @property
    def is_supported(self) -> bool:
        return self.type != "unsupported"


@dataclasses.dataclass(frozen=True)
class _Containers:
    urls: list[str] = dataclasses.field(repr=False)  # they may be signed
    format: str | None
    cache_dir: str | None
    cache_size: int | None
    access: Access

    def __call__(self) -> _core.Table:
        folder = cache.folder(self.cache_dir)
        with Progress() as progress:
            return _core.Table(
                *map(os.fsencode, self.urls),
                format=self.format,
                cache_dir=os.fsencode(folder) if folder else None,
                cache_size=cache.capacity(self.cache_dir, self.cache_size),
                storage=self.access.for_core(self.urls),
                context=progress,
            )


def _open_images(paths: bytes, labels: array[int]) -> _core.Table:
    """The paths are joined with zero bytes, so that no object is kept for each."""
    return _core.Table.of_files(paths.split(b"\0") if paths else [], labels)


class Table:
    """It pickles as the way to open it again."""

    def __init__(self, opener: Callable[[], _core.Table], identity: int | None = None) -> None:
        self._opener = opener
        self.handle = opener()
        self.copies: dict[object, copies.Copy] = {}  # which last as long as it does
        self.format, self.length, self.identity, fields = self.handle.describe()
        self.fields = {field.name: Field(*field) for field in fields}
        if identity not in (None, self.identity):
            raise StorageError(f"{self.name}: the data has changed since the dataset was made")

    @classmethod
    def open(
        cls,
        source: sources.Source,
        format: str | None = None,
        cache_dir: sources.Path | None = None,
        cache_size: int | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> Table:
        if not isinstance(format, str | None):
            raise TypeError(f"format must be a name such as 'parquet', not {format!r}")
        access = Access(storage_options)
        urls = sources.expand(source, access)
        folder = None if cache_dir is None else os.fsdecode(cache_dir)
        size = None if cache_size is None else _checks.integer("cache_size", cache_size)
        return cls(_Containers(urls, format, folder, size, access))

    @classmethod
    def of_images(cls, samples: Sequence[tuple[sources.Path, int]]) -> Table:
        paths = b"\0".join(os.fsencode(path) for path, _ in samples)
        if paths.count(0) > max(len(samples) - 1, 0):
            raise ValueError("a path holds a zero byte")
        labels = array("q", (label for _, label in samples))
        return cls(functools.partial(_open_images, paths, labels))

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self._opener, self.identity)

    @property
    def sources(self) -> list[str]:
        """The files and folders that were named."""
        return self._opener.urls if isinstance(self._opener, _Containers) else []

    @property
    def copy_locations(self) -> list[copies.Location]:
        """The cache is one only if it is to keep data."""
        opener, locations = self._opener, [copies.temporary()]
        if isinstance(opener, _Containers) and cache.capacity(opener.cache_dir, opener.cache_size):
            folder = cache.folder(opener.cache_dir)
            locations[:0] = [copies.in_cache(folder, opener.cache_size)] if folder else []
        return locations

    @property
    def files(self) -> list[_core.File]:
        return self.handle.files()

    @property
    def is_remote(self) -> bool:
        return any(map(sources.is_url, self.sources))

    @property
    def is_packed(self) -> bool:
        """Whether it lies here, in a folder that `pack` or a `Writer` made."""
        name = self.name
        folder = name if self.format == "folder" else os.path.dirname(name)
        return os.path.exists(os.path.join(folder, "_MANIFEST"))

    @property
    def is_tree(self) -> bool:
        """Whether its samples are files, which may lie in folders."""
        return self.format in ("folder", "tar", "zip")

    @property
    def folder_label(self) -> Field | None:
        """The field that class folders give."""
        label = self.fields.get("label")
        return label if self.is_tree and label and label.type == "text" and label.classes else None

    @property
    def name(self) -> str:
        """For messages: its first file."""
        return self.files[0].url
