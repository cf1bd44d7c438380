"""The samples that the core reads for a loader, and how they lie."""

from __future__ import annotations

import bisect
import functools
import hashlib
import itertools
import os
from array import array
from typing import Any, NamedTuple

from minimal_dataset import _core
from minimal_dataset._data.chosen import Chosen, as_tensor
from minimal_dataset._data.fields import label_candidates
from minimal_dataset._data.outputs import Output
from minimal_dataset._data.part import Reader
from minimal_dataset._memory import memory_of
from minimal_dataset._progress import Progress


def file_version(path: str) -> object:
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


class Place(NamedTuple):
    """How a reader takes part in a view."""

    chosen: Chosen | None = None
    source: int = 0
    share: int = 0  # of a mixture


class Cuts(NamedTuple):
    """How a view's blocks are cut, for an order to follow them."""

    block_rows: tuple[int, ...] = ()  # for each share, the most where that can be; 0 cuts none
    opens_all: bool = False  # as in md_view_options


class View:
    """Readers end to end, or some of their samples. Its handles are made when first needed."""

    def __init__(
        self,
        readers: list[Reader],
        indices: array[int] | None,
        places: list[Place] | None = None,
        cuts: Cuts | None = None,
    ) -> None:
        self.readers = readers
        self.indices = indices
        self.places = places or [Place()] * len(readers)
        self.is_copied = False
        self.cuts = cuts or Cuts()
        self._cut: View | None = None
        pairs = zip(readers, self.places, strict=True)
        lengths = ((place.chosen or reader).length for reader, place in pairs)
        self._starts = [0, *itertools.accumulate(lengths)]
        self.length = self._starts[-1] if indices is None else len(indices)

    def __reduce__(self) -> tuple[Any, ...]:
        return View, (self.readers, self.indices, self.places)

    def cut(self, cuts: Cuts) -> View:
        """The same samples, in other blocks."""
        shares = zip(cuts.block_rows, self.shares, strict=False)
        block_rows = tuple(
            rows if rows < sum(r.length for r in view.readers) else 0 for rows, view in shares
        )
        if not (any(block_rows) or cuts.opens_all):
            return self
        cuts = Cuts(block_rows if any(block_rows) else (), cuts.opens_all)
        if self._cut is None or self._cut.cuts != cuts:
            self._cut = View(self.readers, self.indices, self.places, cuts)
        return self._cut

    @property
    def shares(self) -> list[View]:
        """A view of each share of a mixture; or else itself."""
        return self._shares if self.places[-1].share else [self]

    @functools.cached_property
    def _shares(self) -> list[View]:
        views, numbers = [], [place.share for place in self.places]
        for share in range(numbers[-1] + 1):
            first, end = bisect.bisect_left(numbers, share), bisect.bisect(numbers, share)
            indices = None
            if self.indices is not None:
                own = as_tensor(self.indices) - self._starts[first]
                own = own[(own >= 0) & (own < self._starts[end] - self._starts[first])]
                indices = array("q", bytes(memory_of(own)))
            places = [Place(place.chosen) for place in self.places[first:end]]
            views.append(View(self.readers[first:end], indices, places))
        return views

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
        index, chosen = joined - self._starts[number], self.places[number].chosen
        return number, chosen[index] if chosen else index

    @functools.cached_property
    def handle(self) -> _core.View:
        with Progress() as progress:
            parts = [reader.handle for reader in self.readers]
            options = [
                (
                    chosen and chosen.handle,
                    source,
                    self.cuts.block_rows[share] if self.cuts.block_rows else 0,
                )
                for chosen, source, share in self.places
            ]
            return _core.View(
                parts=parts,
                part_options=options,
                indices=self.indices,
                opens_all=self.cuts.opens_all,
                context=progress,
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
        return [file_version(self.readers[number].name(index)[1]) for number, index in samples]

    @functools.cached_property
    def info(self) -> _core.ViewInfo:
        return self.handle.describe()

    @functools.cached_property
    def identity(self) -> str:
        facts = [(reader.table.identity, reader.length) for reader in self.readers]
        digest = hashlib.blake2b(repr(facts).encode(), digest_size=8)
        digest.update(self.indices or b"")
        for number, place in enumerate(self.places):
            digest.update(f"{number}:{place.chosen.identity}".encode() if place.chosen else b"")
        return digest.hexdigest()
