"""Each sample's group: from `group_by=`, and from the bucket that its image will be resized to."""

from __future__ import annotations

import hashlib
from typing import Any, NamedTuple

import torch

from minimal_dataset._data.chosen import as_tensor, integers
from minimal_dataset._data.composing import column_of
from minimal_dataset._data.mixture import mixture_in
from minimal_dataset._data.part import Part
from minimal_dataset._data.resolve import NativeDataset, Resolver
from minimal_dataset._data.sizes import sizes_of
from minimal_dataset._data.view import Place
from minimal_dataset._errors import SampleError
from minimal_dataset._memory import memory_of

_ANY_SIDE = 1024


class Groups(NamedTuple):
    numbers: torch.Tensor  # from 0, for each sample
    group_count: int
    identity: str


def _numbered(keys: torch.Tensor) -> torch.Tensor:
    numbers: torch.Tensor = torch.unique(keys, return_inverse=True)[1]
    return numbers


def _given_keys(dataset: Any, group_by: Any) -> torch.Tensor:
    name = (
        f'group_by, whose "{group_by}" must have no nulls,'
        if isinstance(group_by, str)
        else "group_by"
    )
    group_by = column_of(dataset, group_by) if isinstance(group_by, str) else group_by
    if isinstance(group_by, list) and all(isinstance(each, str | None) for each in group_by):
        numbers: dict[str | None, int] = {}
        group_by = [numbers.setdefault(each, len(numbers)) for each in group_by]
    keys, mixture = integers(group_by, name), mixture_in(dataset)
    if len(keys) != (samples := mixture.starts[-1] if mixture else len(dataset)):
        which = " of the mixture's sources, end to end, as its column() has them" * bool(mixture)
        raise ValueError(f"group_by has {len(keys):,} keys for the {samples:,} samples{which}")
    return _numbered(keys.long())


def _bucketed_image(part: Part) -> int | None:
    return next((i for i, each in part.pipelines.items() if each.has_buckets), None)


def _result_key(part: Part, column: int, height: int, width: int) -> int:
    try:
        height, width = part.pipelines[column].result_size(height, width)
    except SampleError:
        return 0
    return height << 32 | width


def _bucket_keys(part: Part, place: Place) -> torch.Tensor:
    reader, chosen = part.reader, place.chosen
    if (column := _bucketed_image(part)) is None:
        key = _result_key(part, reader.images[0], _ANY_SIDE, _ANY_SIDE)
        return torch.full([chosen.length if chosen else reader.length], key, device="cpu")
    rotates = part.pipelines[column].exif_rotate
    sizes = sizes_of(reader.table, reader.outputs[column], rotates, reader.length, chosen)
    distinct, numbers = torch.unique(sizes[:, 0] << 32 | sizes[:, 1], return_inverse=True)
    of_distinct = [_result_key(part, column, *divmod(size, 1 << 32)) for size in distinct.tolist()]
    keys = torch.tensor(of_distinct, dtype=torch.int64, device="cpu")[numbers]
    if (is_known := keys > 0).any():  # a bad image is found when its batch is due, as any other is
        keys[~is_known] = keys[is_known].mode().values
    return keys


def has_buckets(native: NativeDataset | None) -> bool:
    return bool(native and any(_bucketed_image(part) is not None for part in native.parts))


class Grouping:
    """A loader's. It keeps its groups for as long as the data and the transforms stay the same."""

    _made: tuple[object, Groups] | None = None

    def __init__(self, dataset: Any, group_by: Any, is_batched: bool) -> None:
        self.keys = None if group_by is None else _given_keys(dataset, group_by)
        self._is_batched = is_batched

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_made": None}

    def applies(self, resolver: Resolver) -> bool:
        return self.keys is not None or (self._is_batched and has_buckets(resolver.native))

    def groups(self, resolver: Resolver) -> Groups | None:
        if not self.applies(resolver):
            return None
        native = resolver.native
        native = native if self._is_batched and has_buckets(native) else None
        pipelines = (
            [each for part in native.parts for each in part.pipelines.values()] if native else []
        )
        subject = native and native.view, [(p.signature, p.python_buckets) for p in pipelines]
        if not self._made or self._made[0] != subject:
            numbers = self._numbers(native)
            identity = hashlib.blake2b(memory_of(numbers), digest_size=8).hexdigest()
            self._made = subject, Groups(numbers, len(numbers) and int(numbers.max()) + 1, identity)
        return self._made[1]

    def _numbers(self, bucketed: NativeDataset | None) -> torch.Tensor:
        numbers = self.keys
        if bucketed:
            view = bucketed.view
            keys = torch.cat(list(map(_bucket_keys, bucketed.parts, view.places)))
            keys = _numbered(keys if view.indices is None else keys[as_tensor(view.indices)])
            numbers = keys if numbers is None else _numbered(numbers * len(keys) + keys)
        assert numbers is not None
        return numbers
