"""Samples that the core can read, and the Python steps that follow its work."""

from __future__ import annotations

import contextvars
import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from minimal_dataset import _core, _generators
from minimal_dataset._data.outputs import MEASURES, Output, outputs_of
from minimal_dataset._data.shapes import Shape, arrange
from minimal_dataset._data.table import Table
from minimal_dataset.transforms._compile import Pipeline

_MOST_VARIANTS = 8

# For "__source__", while a mixture gets a sample. The outermost decides.
source_of_sample = contextvars.ContextVar[int]("source_of_sample")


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
        self.images = [i for i, output in enumerate(outputs) if output.kind in ("image", "pixels")]
        self.image_lists = [
            i for i in self.images if table.fields[str(outputs[i].field)].type == "nested"
        ]
        self._variants: list[Reader] = []

    def __reduce__(self) -> tuple[Any, ...]:
        outputs = [output._replace(transform=None) for output in self.outputs]  # as in a Pipeline
        return Reader, (self.table, outputs, self.length)

    def __deepcopy__(self, memo: object) -> Reader:
        return self

    def name(self, index: int) -> tuple[str, str]:
        """A sample's key and file."""
        outputs_of(batch := self.handle.name(index))
        return batch.bad_samples[0].key, batch.bad_samples[0].file

    def with_outputs(self, outputs: list[Output]) -> Reader:
        """The same one for as long as they are the same."""
        if outputs == self.outputs:
            return self
        variant = next((each for each in self._variants if each.outputs == outputs), None)
        if variant is None:
            variant = Reader(self.table, outputs, self.length)
            self._variants = [variant, *self._variants][:_MOST_VARIANTS]
        return variant


@dataclasses.dataclass
class Part:
    """A dataset as it stands at one moment."""

    reader: Reader
    pipeline: Pipeline
    target: int | None  # the column that `target_transform` takes
    target_transform: Callable[[Any], Any] | None
    shape: Shape | None = None
    own: dict[int, Pipeline] = dataclasses.field(default_factory=dict)  # in place of `pipeline`
    maps: tuple[Callable[[Any], Any], ...] = ()  # which a loader applies to whole samples
    # Makes the sample of an index and its values, in place of `shape`, before the maps.
    joint: Callable[[int, Sequence[Any]], Any] | None = None

    def __post_init__(self) -> None:
        outputs = list(self.reader.outputs)
        self.width = len(outputs)  # of a sample; any later columns are stored images
        self.pipelines = {i: self.own.get(i, self.pipeline) for i in self.reader.images}
        for column in self.own:
            outputs[column] = outputs[column]._replace(transform=self.own[column].native)
        # That of the image which annotations follow.
        self.leading = next((p for i, p in self.pipelines.items() if outputs[i].annotated), None)
        for column, output in enumerate(outputs):
            if output.kind in MEASURES.values() and self.pipelines:
                image = outputs[min(self.pipelines)]
                outputs[column] = output._replace(transform=image.transform, salt=image.salt)
            elif output.kind in ("mask", "instances") and self.leading:
                outputs[column] = output._replace(item_type=self.leading.chain.mask_type)
            elif output.given and self.joint:  # whose steps take pixels
                outputs[column] = output._replace(given=(output.given[0], False))
        self.reader = self.reader.with_outputs(outputs)
        self.shown = [
            i for i, each in self.pipelines.items() if each.shows_metadata and i not in self.own
        ]
        self.store(self.shown)

    def store(self, images: list[int]) -> None:
        """Gives those images' bytes as the later columns. They must include those in `shown`,
        whose Python steps take them."""
        outputs = self.reader.outputs[: self.width]
        self._stored = {column: self.width + images.index(column) for column in self.shown}
        stored = [outputs[column].read_as("file") for column in images]
        self.reader = self.reader.with_outputs(outputs + stored)

    def has_shape_of(self, other: Part) -> bool:
        return (self.shape, self.width) == (other.shape, other.width)

    def agrees_with(self, other: Part) -> bool:
        """Whether the core can put their samples in one batch, given the same later columns."""
        first, second = (p.reader.with_outputs(p.reader.outputs[: p.width]) for p in (self, other))
        return self.has_shape_of(other) and first.handle.agrees(second.handle)

    @functools.cached_property
    def python_steps(self) -> dict[int, Callable[..., Any]]:
        """For each column that has one."""
        steps = {i: each.python_tail for i, each in self.pipelines.items() if each.python_tail}
        if self.target_transform is not None and self.target is not None:
            steps[self.target] = self.target_transform
        return steps

    @functools.cached_property
    def _sharing(self) -> list[int]:
        """The columns whose Python steps make the same random choices."""
        outputs = self.reader.outputs
        columns = [
            i for i, each in self.pipelines.items() if each.python_tail and not outputs[i].salt
        ]
        return columns if len(columns) > 1 or set(columns) & set(self.reader.image_lists) else []

    @property
    def shares_draws(self) -> bool:
        """Whether Python steps have to repeat their random choices, for a sample's other images."""
        return bool(self._sharing)

    def _apply(
        self, column: int, value: Any, row: list[Any], bookmark: _generators.Bookmark | None
    ) -> Any:
        if column in self.reader.image_lists:
            is_views = self.pipelines[column].views and value and isinstance(value[0], torch.Tensor)
            if value is None or (isinstance(value, list) and not is_views):
                return value and [self._apply(column, each, row, bookmark) for each in value]
        if bookmark:
            bookmark.rewind()
        stored = [row[self._stored[column]]] if column in self._stored else []
        return self.python_steps[column](value, *stored)

    def sample(self, index: int, row: list[Any], wanted: Iterable[int]) -> tuple[Any, ...]:
        """Some of one sample's values, after their Python steps. An error names the sample."""
        steps, values = self.python_steps, {column: row[column] for column in wanted}
        try:
            bookmark = _generators.Bookmark(steps[self._sharing[0]]) if self._sharing else None
            for column in self._sharing:
                values[column] = self._apply(column, row[column], row, bookmark)
            for column in values:
                if column in steps and column not in self._sharing:
                    values[column] = self._apply(column, row[column], row, None)
        except Exception as error:
            self._blame(index, error, "a Python step")
            raise
        return tuple(values.values())

    @property
    def runs_user_code(self) -> bool:
        return bool(self.python_steps or self.maps or (self.leading and self.leading.joint_steps))

    def whole(self, index: int, values: Sequence[Any]) -> Any:
        """The sample, of all its values after their own Python steps."""
        try:
            return self.joint(index, values) if self.joint else arrange(self.shape, values, tuple)
        except Exception as error:
            self._blame(index, error, "a Python step, which gets the whole sample as in v2")
            raise

    def mapped(self, index: int, sample: Any) -> Any:
        try:
            for function in self.maps:
                sample = function(sample)
        except Exception as error:
            self._blame(index, error, "the function given to map")
            raise
        return sample

    def _blame(self, index: int, error: Exception, culprit: str) -> None:
        key, file = self.reader.name(index)
        error.add_note(f"{file}: sample {index} ({key}): raised by {culprit}")

    def row(self, index: int, key: int, is_valid: bool) -> list[Any]:
        """One sample as the core leaves it."""
        batch = self.reader.handle.get(index, self.pipeline.native, key)
        known: dict[str | None, Any] = {
            "__valid__": is_valid,
            "__source__": source_of_sample.get(0),
        }
        return [
            known.get(output.field, items[0])
            for output, items in zip(self.reader.outputs, outputs_of(batch), strict=True)
        ]

    def get(self, index: int, is_valid: bool) -> Any:
        key = int(torch.empty((), dtype=torch.int64, device="cpu").random_())
        values = self.sample(index, self.row(index, key, is_valid), range(self.width))
        return self.whole(index, values)
