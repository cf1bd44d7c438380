"""The samples that the core reads for a loader, and how they lie."""

from __future__ import annotations

import bisect
import functools
import hashlib
import itertools
import os
from array import array
from typing import Any

from minimal_dataset import _core
from minimal_dataset._data.fields import label_candidates
from minimal_dataset._data.outputs import Output
from minimal_dataset._data.part import Reader
from minimal_dataset._progress import Progress


def _version(path: str) -> object:
    try:
        info = os.stat(path)
    except OSError:
        return None
    return info.st_ino, info.st_size, info.st_ctime_ns


def _labels(reader: Reader) -> list[_core.Dataset]:
    """A dataset for the label that is in use, and for each other field that could be one: by its
    name, or failing that, since it is asked for."""
    fields = [field for field in label_candidates(reader.table) if field.is_supported]
    used = [output for output in reader.outputs if output.is_label]
    if not (fields or used):
        asked = {output.field for output in reader.outputs}
        fields = [
            field
            for field in reader.table.fields.values()
            if field.name in asked
            and (field.is_integer or (reader.images and field.type == "text"))
        ]
    others = [Output.as_stored(f.name) for f in fields if all(f.name != o.field for o in used)]
    return [_core.Dataset(reader.table.handle, [o], reader.length) for o in used + others]


class View:
    """Readers end to end, or some of their samples. Its handles are made when first needed."""

    def __init__(
        self, readers: list[Reader], indices: array[int] | None, block_rows: int = 0
    ) -> None:
        self.readers = readers
        self.indices = indices
        self.is_copied = False
        self.block_rows = block_rows
        self._cut: View | None = None
        self._starts = [0, *itertools.accumulate(reader.length for reader in readers)]

    def __reduce__(self) -> tuple[Any, ...]:
        return View, (self.readers, self.indices)

    def cut(self, block_rows: int) -> View:
        """The same samples, in blocks of no more rows where that can be; 0 cuts none."""
        if not 0 < block_rows < self._starts[-1]:
            return self
        if self._cut is None or self._cut.block_rows != block_rows:
            self._cut = View(self.readers, self.indices, block_rows)
        return self._cut

    @functools.cached_property
    def is_grouped(self) -> bool:
        """Whether neighbours share labels, as they do in class order."""
        with Progress() as progress:
            return any(
                self.handle.is_grouped(labels, progress)
                for labels in itertools.zip_longest(*map(_labels, self.readers))
            )

    def locate(self, index: int) -> tuple[int, int]:
        """The number of a sample's reader, and its index there."""
        joined = index if self.indices is None else self.indices[index]
        number = bisect.bisect(self._starts, joined) - 1
        return number, joined - self._starts[number]

    @functools.cached_property
    def handle(self) -> _core.View:
        with Progress() as progress:
            parts = [reader.handle for reader in self.readers]
            return _core.View(
                parts=parts, indices=self.indices, block_rows=self.block_rows, context=progress
            )

    @functools.cached_property
    def loader(self) -> _core.Loader:
        return _core.Loader(self.handle)

    def refresh(self) -> None:
        """Before a pass, so that nothing which has changed since the last is served from memory."""
        for table in {reader.table for reader in self.readers}:
            table.handle.check()
        if any(reader.table.is_remote for reader in self.readers):  # whose reads are their checks
            self.loader.forget()

    def versions(self, order: _core.Order, count: int) -> list[object] | None:
        """Of the image files at the order's first positions; None if that would take requests."""
        folders = [reader.table for reader in self.readers if reader.table.format == "folder"]
        if any(table.is_remote for table in folders):
            return None
        indices = order.draws(0, count if folders else 0)[0]
        samples = (self.locate(max(index, ~index)) for index in indices)
        return [_version(self.readers[number].name(index)[1]) for number, index in samples]

    @functools.cached_property
    def info(self) -> _core.ViewInfo:
        return self.handle.describe()

    @functools.cached_property
    def identity(self) -> str:
        facts = [(reader.table.identity, reader.length) for reader in self.readers]
        digest = hashlib.blake2b(repr(facts).encode(), digest_size=8)
        digest.update(self.indices or b"")
        return digest.hexdigest()
