"""Samples that the core can read, and the Python steps that follow its work."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from minimal_dataset import _core, _generators
from minimal_dataset._data.outputs import Output, outputs_of
from minimal_dataset._data.table import Table
from minimal_dataset.transforms._compile import Pipeline


class OnlyPythonError(Exception):
    """Its text says why the core cannot read a dataset."""


class PaddingIndex(int):
    """An index that is only there as padding, or as a replacement. Its `__valid__` is false."""


class Reader:
    """Some outputs of a table's first rows. It never changes."""

    def __init__(self, table: Table, outputs: Sequence[Output], length: int) -> None:
        self.table = table
        self.outputs = list(outputs)
        self.length = length
        self.handle = _core.Dataset(table.handle, self.outputs, length)
        self.images = [i for i, output in enumerate(outputs) if output.kind == "image"]

    def __reduce__(self) -> tuple[Any, ...]:
        return Reader, (self.table, self.outputs, self.length)

    def __deepcopy__(self, memo: object) -> Reader:
        return self

    def name(self, index: int) -> tuple[str, str]:
        """A sample's key and file."""
        outputs_of(batch := self.handle.name(index))
        return batch.bad_samples[0].key, batch.bad_samples[0].file

    @functools.cached_property
    def with_stored_images(self) -> Reader:
        """The same outputs, followed by each image's bytes."""
        stored = [self.outputs[i]._replace(kind="bytes") for i in self.images]
        return Reader(self.table, self.outputs + stored, self.length)


@dataclasses.dataclass
class Part:
    """A dataset as it stands at one moment."""

    reader: Reader
    pipeline: Pipeline
    target: int | None  # the column that `target_transform` takes
    target_transform: Callable[[Any], Any] | None

    def __post_init__(self) -> None:
        self.width = len(self.reader.outputs)  # of a sample; any later columns are stored images
        if self.pipeline.shows_metadata:
            self.reader = self.reader.with_stored_images

    @functools.cached_property
    def python_steps(self) -> dict[int, Callable[..., Any]]:
        """For each column that has one."""
        tail = self.pipeline.python_tail
        steps: dict[int, Callable[..., Any]] = {}
        if tail is not None:
            steps.update(dict.fromkeys(self.reader.images, tail))
        if self.target_transform is not None and self.target is not None:
            steps[self.target] = self.target_transform
        return steps

    @property
    def shares_draws(self) -> bool:
        """Whether Python steps have to repeat their random choices, for a sample's other images."""
        return self.pipeline.python_tail is not None and len(self.reader.images) > 1

    def sample(self, index: int, row: list[Any], wanted: Iterable[int]) -> tuple[Any, ...]:
        """Some of one sample's values, after their Python steps. An error names the sample."""
        steps, images, values, bookmark = self.python_steps, self.reader.images, [], None
        try:
            for column in wanted:
                value = row[column]
                if self.shares_draws and column in images:
                    bookmark = bookmark or _generators.Bookmark(steps[column])
                    bookmark.rewind()
                if self.pipeline.shows_metadata and column in images:
                    value = steps[column](value, row[self.width + images.index(column)])
                elif column in steps:
                    value = steps[column](value)
                values.append(value)
        except Exception as error:
            key, file = self.reader.name(index)
            error.add_note(f"{file}: sample {index} ({key}): raised by a Python step")
            raise
        return tuple(values)

    def row(self, index: int, key: int, is_valid: bool) -> list[Any]:
        """One sample as the core leaves it."""
        batch = self.reader.handle.get(index, self.pipeline.native, key)
        return [
            is_valid if output.field == "__valid__" else items[0]
            for output, items in zip(self.reader.outputs, outputs_of(batch), strict=True)
        ]

    def get(self, index: int, is_valid: bool) -> tuple[Any, ...]:
        key = int(torch.empty((), dtype=torch.int64, device="cpu").random_())
        return self.sample(index, self.row(index, key, is_valid), range(self.width))
