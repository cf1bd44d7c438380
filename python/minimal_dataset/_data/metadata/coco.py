"""A COCO file as a sheet: its images are the rows, and the core makes columns of their objects."""

from __future__ import annotations

import itertools
import json
import re
from array import array
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from minimal_dataset import _core
from minimal_dataset._data.metadata import objects
from minimal_dataset._data.metadata.readers import TableFile, read_json, with_name_column
from minimal_dataset._data.metadata.sheet import Sheet
from minimal_dataset._data.metadata.titles import FILE_NAME, SampleTest
from minimal_dataset._data.table import Column, Join
from minimal_dataset._errors import FormatError

_SMALL_ID = re.compile(r"(0|[1-9][0-9]{0,4})(\.0)?")
_GAP = "N/A"  # as in torchvision's lists of COCO's classes


class _CocoSheet(Sheet):
    def __init__(self, columns: Sequence[Column], category_names: list[str]) -> None:
        super().__init__()
        self.needed = (FILE_NAME, "image_id", "width", "height")
        self._objects = columns
        self._category_names = category_names

    def where(self, row: int) -> str:
        return f'{super().where(row)} of "images"'

    def _keep_values(self, mask: bytes) -> None:
        super()._keep_values(mask)
        self._objects = [_kept(each, mask) if each.owner else each for each in self._objects]

    def completed(self, join: Join) -> Join:
        return join._replace(
            columns=[*join.columns, *self._objects],
            annotations="coco",
            categories=self._category_names,
        )


def _kept(column: Column, mask: bytes) -> Column:
    data, ends = memoryview(column.data), memoryview(column.ends).cast("q")
    spans = itertools.compress(itertools.pairwise([0, *ends]), mask)
    values = [data[start:end] for start, end in spans]
    new_ends = array("q", itertools.accumulate(map(len, values)))
    return Column(column.field, b"".join(values), new_ends)


def _category_names(categories: Any) -> list[str]:
    """By id; or none, unless each has a name and a small integer."""
    names = {}
    for each in categories if isinstance(categories, list) else ():
        is_named = isinstance(each, dict) and each.get("name") is not None
        if not (is_named and (found := _SMALL_ID.fullmatch(str(each.get("id"))))):
            return []
        names[int(found[1])] = str(each["name"])
    return [names.get(number, _GAP) for number in range(max(names, default=-1) + 1)]


def _titles(keys: Iterable[str]) -> list[str]:
    """An image's `id` is what its annotations call it, even where it has an `image_id` too."""
    return [{"id": "image_id", "image_id": "images.image_id"}.get(key, key) for key in keys]


def read(
    file: TableFile,
    is_sample: SampleTest,
    key: str | None,
    wanted: Collection[str] | None,
    crowds: bool,
) -> Sheet:
    """Any other JSON is read as `TableFile.read` does."""
    data = file.contents()
    try:
        if wanted is None:
            listed = objects.columns_of(_core.read_coco(data, [], not crowds))
            wanted = [column.field.name for column in listed]
        given = _core.read_coco(data, list(objects.keys_in(wanted)), not crowds)
    except FormatError as error:
        raise FormatError(f"{file.name}: {error}") from None
    if not given:
        return with_name_column(read_json(bytes(data), Sheet()), is_sample, key)
    del data
    images, categories, *columns = objects.columns_of(given)
    sheet = _CocoSheet(columns, _category_names(json.loads(bytes(categories.data))))
    with_name_column(read_json(bytes(images.data), sheet), is_sample, key)
    sheet.titles = _titles(sheet.titles)
    return sheet
