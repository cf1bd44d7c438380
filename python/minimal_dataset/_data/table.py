"""Opened files: rows with named fields."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import os
import re
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from minimal_dataset import _checks, _core
from minimal_dataset._data import sources
from minimal_dataset._errors import StorageError
from minimal_dataset._progress import Progress
from minimal_dataset._remote import cache, copies
from minimal_dataset._remote.options import Access

_Value = TypeVar("_Value")
_NO_TEXT = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")  # other surrogates stand for bytes


def shown_name(name: str) -> str:
    """As users write it: an image's bytes go by the name of their struct."""
    return name.removesuffix(".bytes")


def tables_of(file: _core.File) -> list[str]:
    return (file.tables or "").split("\n")[:-1]


def check_names(names: Iterable[str], source: str) -> None:
    """Of fields or classes, which the core takes as C strings."""
    for name in filter(_NO_TEXT.search, names):
        raise ValueError(f"{source}: the name {name!a:.80} has a character that is no text")


class Field(_core.Field):
    @property
    def is_integer(self) -> bool:
        return "int" in self.type and not self.is_list

    @property
    def is_supported(self) -> bool:
        return self.type != "unsupported"


class Column(NamedTuple):
    """md_given_column. All but the field are buffers."""

    field: Field
    data: Any = None
    ends: Any = None
    states: Any = None
    owner: _core.Buffer | None = None  # which holds the three, so that they are not copied

    @property
    def parts(self) -> tuple[Any, Any, Any]:
        return self.data, self.ends, self.states


class Join(NamedTuple):
    """What is made of a table beside the files."""

    rows: Any  # a buffer of int64, or None for all
    columns: Sequence[Column] = ()
    labels: Sequence[str] = ()  # the columns that could be the label
    listing: Any = None  # of a folder that cannot be listed
    annotations: str | None = None  # as a Table's, like the next
    categories: Sequence[str] = ()


@dataclasses.dataclass(frozen=True)
class Containers:
    """Files to open, and md_open_options."""

    urls: list[str] = dataclasses.field(repr=False)  # they may be signed
    format: str | None = None
    cache_dir: str | None = None
    cache_size: int | None = None
    access: Access = dataclasses.field(default_factory=lambda: Access(None))
    images: str = "in_classes"
    index: str | None = dataclasses.field(default=None, repr=False)
    listed: int = 0
    has_sidecars: bool = False
    listing: bytes | None = dataclasses.field(default=None, repr=False)

    @classmethod
    def of(
        cls,
        source: sources.Source,
        format: str | None = None,
        cache_dir: sources.Path | None = None,
        cache_size: int | None = None,
        storage_options: Mapping[str, Any] | None = None,
        images: str = "in_classes",
        index: sources.Path | None = None,
    ) -> Containers:
        if not isinstance(format, str | None):
            raise TypeError(f"format must be a name such as 'parquet', not {format!r}")
        access = Access(storage_options, source, index)
        urls, listed = sources.expand(source, access)
        saved = None if index is None else sources.absolute(index)
        folder = None if cache_dir is None else os.fsdecode(cache_dir)
        size = None if cache_size is None else _checks.integer("cache_size", cache_size)
        return cls(urls, format, folder, size, access, images, saved, listed)

    @property
    def cache_folder(self) -> str | None:
        return cache.folder(self.cache_dir)

    def __call__(self, notices: list[str] | None = None) -> _core.Table:
        folder = self.cache_folder
        with Progress(notices) as progress:
            return _core.Table(
                *map(os.fsencode, self.urls),
                format=self.format,
                cache_dir=os.fsencode(folder) if folder else None,
                cache_size=cache.capacity(self.cache_dir, self.cache_size),
                index=self.index and os.fsencode(self.index),
                listed=self.listed,
                storage=self.access.for_core([*self.urls, self.index or ""]),
                context=progress,
                images=self.images,
                has_sidecars=self.has_sidecars,
                listing=self.listing,
            )


def _open_images(paths: bytes, labels: array[int]) -> _core.Table:
    """The paths are joined with zero bytes, so that no object is kept for each."""
    return _core.Table.of_files(paths.split(b"\0") if paths else [], labels)


@dataclasses.dataclass(frozen=True)
class _Joined:
    base: Table
    rows: Any
    columns: Sequence[Column]

    def __call__(self) -> _core.Table:
        return self.base.handle.join(self.rows, self.columns)

    def __reduce__(self) -> tuple[Any, ...]:
        def copied(buffer: Any) -> bytes | None:
            return None if buffer is None else bytes(buffer)

        columns = [
            Column(field, copied(data), copied(ends), copied(states))
            for field, data, ends, states, _ in self.columns
        ]
        return _Joined, (self.base, copied(self.rows), columns)


class Table:
    """It pickles as the way to open it again."""

    def __init__(
        self, opener: Callable[[], _core.Table], handle: _core.Table | None = None
    ) -> None:
        self._opener = opener
        self.handle = handle or opener()
        self.copies: dict[object, copies.Copy] = {}  # which last as long as it does
        self.sizes: dict[object, Any] = {}  # of its images, as far as they have been read
        self.format, self.length, self.identity, fields = self.handle.describe()
        self.fields = {field.name: Field(*field) for field in fields}
        self.containers = opener if isinstance(opener, Containers) else Containers([])
        self.aliases: dict[str, str] = {}  # other names for fields
        self.image_root: str | None = None  # as in md_output
        self.metadata: str | None = None  # the name of the table that its rows are
        self.annotations: str | None = None  # "coco" or "yolo", if that is one of those
        self.categories: list[str] = []  # COCO's names, by id
        self.labels: Sequence[str] = ()  # the fields that this says could be the label
        self.given: frozenset[str] = frozenset()  # the fields that no file of its own holds

    @classmethod
    def of_images(cls, samples: Sequence[tuple[sources.Path, int]]) -> Table:
        paths = b"\0".join(os.fsencode(path) for path, _ in samples)
        if paths.count(0) > max(len(samples) - 1, 0):
            raise ValueError("a path holds a zero byte")
        labels = array("q", (label for _, label in samples))
        return cls(functools.partial(_open_images, paths, labels))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "handle": None, "copies": {}, "sizes": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, handle=state["_opener"]())
        if self.handle.describe()[2] != self.identity:
            raise StorageError(f"{self.name}: the data has changed since the dataset was made")

    def reopened(self, **changes: Any) -> Table:
        """With other options. Its notices have been given."""
        containers = dataclasses.replace(self.containers, **changes)
        return Table(containers, containers(notices=[]))

    def join(self, rows: Any, columns: Sequence[Column] = ()) -> Table:
        """As md_table_join."""
        joined = Table(_Joined(self, rows, columns))
        for name in ("containers", "image_root", "metadata", "annotations", "categories", "labels"):
            setattr(joined, name, getattr(self, name))
        joined.aliases = dict(self.aliases)
        given = {column.field.name: joined.fields[column.field.name] for column in columns}
        joined.fields = self.fields | given
        joined.given = self.given.union(given)
        return joined

    def find(self, name: str) -> Field | None:
        """The field that a user's name stands for."""
        stored = self.fields.get(f"{name}.bytes")
        if (
            stored
            and stored.type == "bytes"
            and (name not in self.fields or self.fields[name].is_redundant)
        ):
            return stored
        alias = self.aliases.get(name) or self.aliases.get(re.sub(r"[\W_]", "", name.lower()), "")
        return self.fields.get(name) or self.fields.get(alias)

    def by_row(self, of_files: Sequence[_Value]) -> Iterable[_Value]:
        """For each row, what its file has."""
        if len(of_files) == 1 or not isinstance(opener := self._opener, _Joined):
            counts = [self.length] if len(of_files) == 1 else [file.rows for file in self.files]
            return itertools.chain.from_iterable(map(itertools.repeat, of_files, counts))
        values = list(opener.base.by_row(of_files))
        return (
            values
            if opener.rows is None
            else map(values.__getitem__, memoryview(opener.rows).cast("B").cast("q"))
        )

    @property
    def own_fields(self) -> list[Field]:
        """Those that hold each value once."""
        return [field for field in self.fields.values() if not field.is_redundant]

    @property
    def sources(self) -> list[str]:
        """The files and folders that were named."""
        return self.containers.urls

    @property
    def cache_folder(self) -> str | None:
        return self.containers.cache_folder

    @property
    def copy_locations(self) -> list[copies.Location]:
        """The cache is one only if it is to keep data."""
        files, locations = self.containers, [copies.temporary()]
        if files.urls and cache.capacity(files.cache_dir, files.cache_size) and files.cache_folder:
            locations.insert(0, copies.in_cache(files.cache_folder, files.cache_size))
        return locations

    @property
    def files(self) -> list[_core.File]:
        return self.handle.files()

    @property
    def tables(self) -> list[str]:
        """The files among its images that may describe them, the likeliest first."""
        names = tables_of(self.handle.files(1)[0]) if self.is_tree else []
        return sorted(names, key=lambda name: (not name.endswith(".csv"), name))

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
        label = None if "label" in self.given else self.fields.get("label")
        return label if self.is_tree and label and label.type == "text" and label.classes else None

    @property
    def name(self) -> str:
        """For messages: its first file."""
        return self.handle.files(1)[0].url
