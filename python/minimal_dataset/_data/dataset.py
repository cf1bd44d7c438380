"""The dataset that all formats share."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, SupportsIndex

import torch

from minimal_dataset import _checks, transforms
from minimal_dataset._data import annotations as annotating
from minimal_dataset._data import masks, shapes
from minimal_dataset._data.chosen import Chosen
from minimal_dataset._data.column import read_column
from minimal_dataset._data.composing import ColumnValues, Composable, checked_index
from minimal_dataset._data.fields import FIELDS_ADVICE, Choice, choose, measured_image, output_for
from minimal_dataset._data.images import check_crop, decoded, own_pipelines, with_leading
from minimal_dataset._data.joint import JointSteps
from minimal_dataset._data.labels import Labels, splits
from minimal_dataset._data.labels import classes as class_names
from minimal_dataset._data.labels.folders import doubt_about_folders
from minimal_dataset._data.locating import Request
from minimal_dataset._data.outputs import VIRTUAL, Output, glimpse, scan
from minimal_dataset._data.part import OnlyPythonError, PaddingIndex, Part, Reader
from minimal_dataset._data.sizes import sizes_of
from minimal_dataset._data.sources import Path, Source, folder_url
from minimal_dataset._data.table import Table
from minimal_dataset._errors import warn
from minimal_dataset._remote.options import sorted_out
from minimal_dataset.transforms._chain import Chain
from minimal_dataset.transforms._compile import compile_transform


def _resizing(image_size: Any, transform: object) -> transforms.Compose:
    if transform is not None:
        raise ValueError("give image_size or transform, not both: put a Resize in the transform")
    sides = tuple(image_size) if isinstance(image_size, Sequence) else (image_size, image_size)
    if len(sides) != 2:
        raise ValueError(f"image_size must be (height, width), not {image_size!r}")
    height, width = (_checks.integer("image_size", side, 1) for side in sides)
    return transforms.Compose([transforms.Resize((height, width)), transforms.ToTensor()])


class _Opening(NamedTuple):
    """What opens a dataset's table again. Another process does not get it: it may hold a frame."""

    source: Any
    request: Request
    options: dict[str, Any]

    def __repr__(self) -> str:
        return "..."  # its URLs and options may hold secrets

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()

    def __deepcopy__(self, memo: object) -> _Opening:
        return self


def _has_same_rows(table: Table, other: Table) -> bool:
    def keys(of: Table) -> list[Any]:
        return glimpse(of, [Output("__key__")], spread=True)

    return table.length == other.length and keys(table) == keys(other)


class BaseDataset(Composable):
    """Samples from files, read in place and only when they are needed.

    Args:
        source: A path or URL, a folder, a glob, a brace range, or a list of them. Or a
            `datasets.Dataset`, or an Arrow table.
        transform: Applied to each image; in C as far as it consists of known steps.
        format: "parquet", "arrow", "tar", "zip", "lmdb", "msgpack" or "folder". Else detected.
        fields: The shape of a sample: names, `Image`s, `Mask`s, `Boxes`, `Keypoints` and `Stack`s,
            in lists and dicts. By default the image and the label.
        metadata: A CSV, JSON Lines or Parquet file, or a frame, whose rows are the samples and
            whose columns are fields. By default a folder's own `metadata` file; False for none.
            Or a COCO JSON file, or a folder of YOLO labels.
        crowds: False leaves out the objects that COCO marks as crowds.
        key: The column of `metadata` or `labels` that names the files.
        image_root: The folder that images' paths start from, and must lie under.
        target_transform: Applied to the label, in Python.
        image_size: Short for a transform of `Resize((height, width))` and `ToTensor()`.
        max_samples: Take only the first samples.
        classes: The class names, in the order of their labels.
        labels: For data that holds none: a CSV file, a mapping from key to label, or a list.
        decode: False gives images as their stored bytes.
        exif_rotate: Turn images upright by their EXIF orientation. By default, those that
            Hugging Face `datasets` wrote.
        annotated: Whether annotations lie on such an image as it is "stored", and so turn with it,
            or on the "upright" one.
        cache_dir: Where indexes and fetched data are kept.
        cache_size: How many bytes of fetched data are kept.
        index: Where `minimal-dataset index` saved the source's indexes, to spare a scan.
        storage_options: Credentials and settings for remote storage.
    """

    _FORMAT: ClassVar[str | None] = None

    def __init__(
        self,
        source: Source | Any,
        transform: Callable[[Any], Any] | None = None,
        *,
        format: str | None = None,
        fields: shapes.Fields | None = None,
        metadata: Any = None,
        crowds: bool = True,
        key: str | None = None,
        image_root: Path | None = None,
        target_transform: Callable[[Any], Any] | None = None,
        image_size: int | Sequence[int] | None = None,
        max_samples: int | None = None,
        classes: Sequence[str] | None = None,
        labels: Labels | None = None,
        decode: bool = True,
        exif_rotate: bool | None = None,
        annotated: Literal["stored", "upright"] | None = None,
        cache_dir: Path | None = None,
        cache_size: int | None = None,
        index: Path | None = None,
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

        self._shape: shapes.Shape | None
        leaves, self._shape = (None, None) if fields is None else shapes.flatten(fields)
        asked = [
            name for name in shapes.names_in(leaves or []) if labels is None or name != "label"
        ]
        if metadata is None and labels is not None:
            metadata = False
        if not isinstance(key, str | None):
            raise TypeError(f"key must be the title of a column, not {key!r}")

        if annotated not in (None, "stored", "upright"):
            raise ValueError(f'annotated must be "stored" or "upright", not {annotated!r}')

        beside = (each for each in (metadata, labels) if not isinstance(each, list | tuple))
        places = (source, index, image_root, *beside)
        files = {
            "format": format or self._FORMAT,
            "cache_dir": cache_dir,
            "cache_size": cache_size,
            "index": index,
            "storage_options": sorted_out(storage_options, *places),
        }
        self._opening: _Opening | None
        self._opening = _Opening(source, Request(metadata, key, asked, bool(crowds)), files)
        table = self._open(source, self._opening.request, **files)
        if self._FORMAT != "folder":  # which keeps torchvision's rules
            splits.check(table, source, names)
        if image_root is not None:
            table.image_root = folder_url(image_root)
        length = table.length if limit is None else min(table.length, limit)
        if labels is not None:
            table = class_names.with_labels(
                table, length, labels, names, None if table.metadata else key
            )
        if leaves is None and labels is None and table.annotations:
            leaves, self._shape = shapes.flatten(annotating.default_fields(table, decode))
        choice = choose(table, leaves, labels is not None, names is not None)
        choice = annotating.annotate(table, choice, leaves or (), self._shape)
        self.fields = tuple(choice.names)
        self.exif_rotate = exif_rotate
        self._annotated = annotated
        self._label = choice.label
        self._take_images(table, choice, leaves, decode)
        self.classes: list[str] = names or []
        is_inferred = self._take_label(table, choice, names, labels is not None, fields is not None)
        self._reader = Reader(table, choice.outputs, length)
        self._part_of(self._reader)  # so that a wrong transform fails here
        class_names.register(table, self.classes, names is not None, is_inferred)
        self.classes = self.classes or annotating.object_classes(table, choice.outputs)
        self.class_to_idx = {name: i for i, name in enumerate(self.classes)}

    def _open(self, source: Source, request: Request, **options: Any) -> Table:
        return request.open(source, **options)

    def _take_images(
        self, table: Table, choice: Choice, leaves: list[shapes.Leaf] | None, decode: bool
    ) -> None:
        outputs = choice.outputs
        stored = {
            i: table.fields[str(each.field)]
            for i, each in enumerate(outputs)
            if each.kind == "file"
        }
        images = [each.field for each in outputs if each.kind in ("file", "size", "crop")]
        self._data_rotates = any(table.fields[str(name)].exif_rotate for name in images)
        self._images = {
            i: leaf for i, leaf in enumerate(leaves or ()) if isinstance(leaf, shapes.Image)
        }
        if decode:
            masks.check(table, [outputs[i] for i in stored], [outputs[i] for i in self._images])
            for i, field in stored.items():
                outputs[i] = decoded(outputs[i], i, self._images.get(i, shapes.Image(field.name)))
        self._leading = annotating.annotated_image(table, outputs)
        if self._leading is not None:
            outputs[self._leading] = outputs[self._leading]._replace(annotated="unknown")
        self._data_rotates |= self._annotated == "upright"

    def _take_label(
        self, table: Table, choice: Choice, names: list[str] | None, is_given: bool, is_named: bool
    ) -> bool:
        """Whether the classes were inferred."""
        if choice.label is None or (name := choice.outputs[choice.label].field) is None:
            return names is None
        field = table.fields[name]
        if is_given:
            choice.outputs[choice.label], self.classes = Output(name), field.classes
            return names is None
        if field is table.folder_label and names is None and (doubt := doubt_about_folders(table)):
            if self._FORMAT != "folder":
                raise ValueError(
                    f'{table.name}: {doubt}. For the images alone, pass fields=["image"]'
                )
            warn(f"{table.name}: {doubt}")
        choice.outputs[choice.label], self.classes = class_names.stored_label(
            table, field, names, is_named
        )
        if names is None and field.is_integer:  # which only a pack can have inferred
            return field.classes == sorted(field.classes) and table.is_packed
        return names is None

    def _part_of(self, reader: Reader) -> Part:
        if self.transform is not None and not reader.images:
            raise ValueError(
                f"{reader.table.name}: a transform needs a decoded image, and there is none among "
                f"{', '.join(self.fields)}; check fields= and decode=, or use a collate_fn"
            )
        target = self._label
        if target is None and self.target_transform is not None:
            values = [i for i, output in enumerate(reader.outputs) if output.allows_null]
            if not values or any(output.is_annotation for output in reader.outputs):
                raise ValueError(
                    f"{reader.table.name}: there is no label for target_transform; use map"
                )
            target = values[0]
        kinds = (output.kind for output in reader.outputs if output.is_annotation and output.kind)
        start = Chain(annotations=frozenset("mask" if k == "instances" else k for k in kinds))
        pipeline = compile_transform(
            self.transform, self.exif_rotate, self._data_rotates, start=start
        )
        own = {}
        if self._images or reader.image_lists:
            own = own_pipelines(
                reader, self._images, self.transform, pipeline, start, self._leading
            )
        if "__crop__" in self.fields and reader.images:
            check_crop(reader.table, own.get(reader.images[0], pipeline))
        joint = None
        if self._leading is not None:
            leading = own.get(self._leading, pipeline)
            reader = with_leading(reader, self._leading, leading, self._annotated, self.exif_rotate)
            shape = shapes.spelled_out(self._shape, len(reader.outputs))
            joint = JointSteps(reader.outputs, shape, leading) if leading.python_steps else None
        return Part(reader, pipeline, target, self.target_transform, self._shape, own, joint=joint)

    def _part(self) -> Part:
        """As the loader should see it now. It may raise OnlyPythonError."""
        return self._part_of(self._reader)

    def _checked(self, index: SupportsIndex) -> int:
        return checked_index(index, self._length())

    def _length(self) -> int:
        return self._reader.length

    def __len__(self) -> int:
        return self._length()

    def __getitem__(self, index: SupportsIndex) -> Any:
        is_valid = not isinstance(index, PaddingIndex)
        return self._part_of(self._reader).get(self._checked(index), is_valid)

    def _column(self, name: str, chosen: Chosen | None) -> ColumnValues:
        with contextlib.suppress(OnlyPythonError):
            self._part()  # which brings the reader up to date
        table, outputs, length = self._reader.table, self._reader.outputs, self._reader.length
        if not isinstance(name, str | shapes.Stack):
            raise TypeError(f"column takes a field's name, not {name!r}")
        if name in ("__crop__", "__shape__"):
            raise ValueError(f'"{name}" may differ from pass to pass, and so is no column')
        if name == "__size__":
            image = measured_image(table, outputs)
            by_data = self._data_rotates or table.fields[str(image.field)].exif_rotate
            rotates = bool(by_data if self.exif_rotate is None else self.exif_rotate)
            return sizes_of(table, image, rotates, length, chosen)
        is_label = self._label is not None and name == self.fields[self._label]
        table = table if is_label else self._table_with(shapes.names_in([name]))
        try:
            output = outputs[self._label or 0] if is_label else output_for(table, name)
        except ValueError as error:
            raise ValueError(str(error).removesuffix(FIELDS_ADVICE)) from None
        return read_column(table, output, length, chosen)

    def _table_with(self, names: list[str]) -> Table:
        """Of a table or files beside images, only the fields that were asked for have been read."""
        table = self._reader.table
        fields = [table.find(name) for name in names if name not in VIRTUAL]
        is_lazy = table.metadata or table.format == "folder"
        if not (self._opening and is_lazy) or all(each and each.is_supported for each in fields):
            return table
        source, request, options = self._opening
        request = dataclasses.replace(request, fields=[*(request.fields or ()), *names])
        other = self._open(source, request, **options)
        if not _has_same_rows(table, other):
            raise ValueError(
                f"{table.metadata or table.name}: it no longer has this dataset's samples; open it "
                f"again, with {names[0]} among fields="
            )
        return other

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
