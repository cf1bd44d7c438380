"""The fields that files of annotations give, such as "objects.bbox", and their other names."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from minimal_dataset._data.table import Column, Field

_PREFIX = "objects."
_PREFIXES = (_PREFIX, "annotations.", "")


def columns_of(given: Iterable[tuple[Any, ...]]) -> list[Column]:
    """From what the core's readers give."""
    return [Column(Field(*field), *parts) for field, *parts in given]


def keys_in(names: Iterable[str]) -> set[str]:
    """The keys of an annotation that these names of fields may stand for, or be members of."""
    keys = {name.removeprefix(prefix) for name in names for prefix in _PREFIXES}
    return keys | {key.partition(".")[0] for key in keys}


def aliases(fields: Sequence[str]) -> dict[str, str]:
    """A field of the images comes before any of these."""
    keys = {name.removeprefix(_PREFIX): name for name in fields if name.startswith(_PREFIX)}
    keys["category_id"] = keys["category"]
    found = {prefix + key: name for key, name in keys.items() for prefix in _PREFIXES}
    return found | ({"id": "image_id"} if "image_id" in fields else {})
