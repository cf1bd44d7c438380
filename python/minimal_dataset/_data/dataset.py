"""The dataset that all formats share."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, SupportsIndex

import torch

from minimal_dataset import _checks, transforms
from minimal_dataset._data import masks
from minimal_dataset._data.fields import Choice, choose
from minimal_dataset._data.labels import Labels, splits
from minimal_dataset._data.labels import classes as class_names
from minimal_dataset._data.outputs import VIRTUAL, Output, scan
from minimal_dataset._data.part import PaddingIndex, Part, Reader
from minimal_dataset._data.sources import Path, Source
from minimal_dataset._data.table import Table
from minimal_dataset.transforms._compile import compile_transform


def _resizing(image_size: Any, transform: object) -> transforms.Compose:
    if transform is not None:
        raise ValueError("give image_size or transform, not both: put a Resize in the transform")
    sides = tuple(image_size) if isinstance(image_size, Sequence) else (image_size, image_size)
    if len(sides) != 2:
        raise ValueError(f"image_size must be (height, width), not {image_size!r}")
    height, width = (_checks.integer("image_size", side, 1) for side in sides)
    return transforms.Compose([transforms.Resize((height, width)), transforms.ToTensor()])


def _plain_output(choice: Choice, column: int, decode: bool) -> Output:
    name = choice.names[column]
    if name in VIRTUAL:
        return Output(name)
    if column in choice.images:
        return Output(name, "image" if decode else "bytes")
    return Output.as_stored(name)


class BaseDataset(torch.utils.data.Dataset[tuple[Any, ...]]):
    """Samples from files, read in place and only when they are needed.

    Args:
        source: A path or URL, a folder, a glob, a brace range, or a list of them.
        transform: Applied to each image; in C as far as it consists of known steps.
        format: "parquet", "tar", "zip", "lmdb", "msgpack" or "folder". Detected by default.
        fields: The names of the tuple that a sample is. By default the image and the label.
        target_transform: Applied to the label, in Python.
        image_size: Short for a transform of `Resize((height, width))` and `ToTensor()`.
        max_samples: Take only the first samples.
        classes: The class names, in the order of their labels.
        labels: For data that holds none: a CSV file, a mapping from key to label, or a list.
        decode: False gives images as their stored bytes.
        exif_rotate: Turn images upright by their EXIF orientation. By default, those that
            Hugging Face `datasets` wrote.
        cache_dir: Where indexes and fetched data are kept.
        cache_size: How many bytes of fetched data are kept.
        storage_options: Credentials and settings for remote storage.
    """

    _FORMAT: ClassVar[str | None] = None

    def __init__(
        self,
        source: Source,
        transform: Callable[[Any], Any] | None = None,
        *,
        format: str | None = None,
        fields: Sequence[str] | None = None,
        target_transform: Callable[[Any], Any] | None = None,
        image_size: int | Sequence[int] | None = None,
        max_samples: int | None = None,
        classes: Sequence[str] | None = None,
        labels: Labels | None = None,
        decode: bool = True,
        exif_rotate: bool | None = None,
        cache_dir: Path | None = None,
        cache_size: int | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        if self._FORMAT and format not in (None, self._FORMAT):
            raise ValueError(
                f"{type(self).__name__} reads {self._FORMAT}; for {format}, use open()"
            )
        _checks.function("target_transform", target_transform)
        self.transform = transform if image_size is None else _resizing(image_size, transform)
        self.target_transform = target_transform
        names = class_names.check(classes)
        limit = None if max_samples is None else _checks.integer("max_samples", max_samples)

        table = self._open(source, format or self._FORMAT, cache_dir, cache_size, storage_options)
        if self._FORMAT != "folder":  # which keeps torchvision's rules
            splits.check(table, source, names)
        length = table.length if limit is None else min(table.length, limit)
        choice = choose(table, fields, labels is not None, names is not None)
        outputs = [_plain_output(choice, i, decode) for i in range(len(choice.names))]
        images = [table.fields[choice.names[column]] for column in choice.images]
        masks.check(table, [image.name for image in images if decode])
        self.exif_rotate = exif_rotate
        self._data_rotates = any(image.exif_rotate for image in images)
        self.classes: list[str] = names or []
        self._label = label = choice.label
        is_inferred = names is None
        if label is not None and labels is not None:
            outputs[label], self.classes = class_names.given_label(table, length, labels, names)
        elif label is not None:
            field, is_named = table.fields[choice.names[label]], fields is not None
            outputs[label], self.classes = class_names.stored_label(table, field, names, is_named)
            if is_inferred and field.is_integer:  # which only a pack can have inferred
                is_inferred = field.classes == sorted(field.classes) and table.is_packed
        self.class_to_idx = {name: i for i, name in enumerate(self.classes)}
        self.fields = tuple(name.removesuffix(".bytes") for name in choice.names)
        self._reader = Reader(table, outputs, length)
        self._part_of(self._reader)  # so that a wrong transform fails here
        class_names.register(table, self.classes, names is not None, is_inferred)

    def _open(self, source: Source, *options: Any) -> Table:
        return Table.open(source, *options)

    def _part_of(self, reader: Reader) -> Part:
        if self.transform is not None and not reader.images:
            raise ValueError(
                f"{reader.table.name}: a transform needs a decoded image, and there is none among "
                f"{', '.join(self.fields)}; check fields= and decode=, or use a collate_fn"
            )
        target = self._label
        if target is None and self.target_transform is not None:
            values = [i for i, output in enumerate(reader.outputs) if output.allows_null]
            if not values:
                raise ValueError(f"{reader.table.name}: there is no label for target_transform")
            target = values[0]
        pipeline = compile_transform(self.transform, self.exif_rotate, self._data_rotates)
        return Part(reader, pipeline, target, self.target_transform)

    def _part(self) -> Part:
        """As the loader should see it now. It may raise OnlyPythonError."""
        return self._part_of(self._reader)

    def _checked(self, index: SupportsIndex) -> int:
        number, length = operator.index(index), self._length()
        if not -length <= number < length:
            raise IndexError(f"index {number} is out of range for {length} samples")
        return number % length

    def _length(self) -> int:
        return self._reader.length

    def __len__(self) -> int:
        return self._length()

    def __getitem__(self, index: SupportsIndex) -> tuple[Any, ...]:
        is_valid = not isinstance(index, PaddingIndex)
        return self._part_of(self._reader).get(self._checked(index), is_valid)

    @property
    def format(self) -> str:
        return self._reader.table.format

    @functools.cached_property
    def targets(self) -> list[Any]:
        """Each sample's label before `target_transform`, or None where it is bad."""
        reader = self._reader
        if self._label is None:
            raise AttributeError(f"{reader.table.name} has no label, and so no targets")
        labels = scan(reader.table, reader.outputs[self._label], reader.length)
        return [
            label.item() if isinstance(label, torch.Tensor) and label.dim() == 0 else label
            for label in labels
        ]

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self._reader.table.name!r}, {self._length():,} samples, "
            f"fields={self.fields}, {len(self.classes)} classes)"
        )


# What the rest of the package may know of a dataset. Subclasses are the user's, so its own
# attributes have private names.


def part_of(dataset: BaseDataset) -> Part:
    return dataset._part()


def reader_of(dataset: BaseDataset) -> Reader:
    return dataset._reader


def label_of(dataset: BaseDataset) -> int | None:
    """Its number among the fields."""
    return dataset._label
