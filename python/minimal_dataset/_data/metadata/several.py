"""Tables end to end, each of which names the files of its own folder."""

from __future__ import annotations

import dataclasses
import itertools
import os
from typing import Any

from minimal_dataset._data.metadata.columns import BadValueError
from minimal_dataset._data.metadata.readers import TableFile
from minimal_dataset._data.metadata.sheet import Sheet
from minimal_dataset._data.metadata.titles import FILE_NAME, MORE_IMAGES, SampleTest
from minimal_dataset._errors import Error


def _under(folder: str, name: Any) -> Any:
    if isinstance(name, list):
        return [_under(folder, each) for each in name]
    return os.path.join(folder, name) if name and isinstance(name, str) else name


class _JoinedSheet(Sheet):
    """Its lines are the numbers of its rows, as they were added."""

    def __init__(self) -> None:
        super().__init__([FILE_NAME])
        self._parts: list[tuple[int, str, Sheet]] = []

    def where(self, row: int) -> str:
        row = self._lines[row]
        first, name, sheet = next(part for part in reversed(self._parts) if part[0] <= row)
        return f"{sheet.where(row - first)} of {name}"

    def extend(self, sheet: Sheet, name: str, folder: str) -> None:
        own = [FILE_NAME if i == sheet.name_column else t for i, t in enumerate(sheet.titles)]
        self.titles = list(dict.fromkeys([*self.titles, *own]))
        self._parts.append((len(self), name, sheet))
        try:
            typed = [sheet.typed(column, False)() for column in range(len(own))]
        except BadValueError as error:
            raise ValueError(f"{sheet.where(error.row)}: {error}") from None
        for chunk in zip(*typed, strict=True):
            named = dict(zip(own, chunk, strict=True))
            for title in itertools.chain([FILE_NAME], filter(MORE_IMAGES.fullmatch, own)):
                named[title] = _under(folder, named[title])
            rows = range(len(self), len(self) + len(chunk[0]))
            self.add([named.get(title, [None] * len(rows)) for title in self.titles], rows)


@dataclasses.dataclass(frozen=True)
class TableFiles:
    """It serves as one TableFile."""

    files: list[TableFile]
    root: str  # with its slash, which is taken off their folders

    @property
    def name(self) -> str:
        return self.root or self.files[0].name

    def version(self) -> object:
        versions = [file.version() for file in self.files]
        return all(versions) and versions

    def is_like_hugging_face(self) -> bool:
        return all(file.is_like_hugging_face() for file in self.files)

    def read(self, is_sample: SampleTest, key: str | None, has_values: bool) -> Sheet:
        joined = _JoinedSheet()
        for file in self.files:
            name = file.name.removeprefix(self.root)
            try:
                joined.extend(file.read(is_sample, key, has_values), name, os.path.dirname(name))
            except Error:
                raise
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        return joined
