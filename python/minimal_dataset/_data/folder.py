"""ImageFolder: the dataset, with what torchvision's class of that name has besides."""

from __future__ import annotations

import errno
import numbers
import os
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex

from minimal_dataset import _checks
from minimal_dataset._data.dataset import BaseDataset
from minimal_dataset._data.locating import Request
from minimal_dataset._data.outputs import Output, scan
from minimal_dataset._data.part import OnlyPythonError, PaddingIndex, Part, Reader
from minimal_dataset._data.shapes import arrange
from minimal_dataset._data.sources import Source, expand, is_url
from minimal_dataset._data.table import Table
from minimal_dataset._errors import MissingFileError

Samples = Sequence[tuple[Any, Any]]

IMAGE_AND_LABEL = (Output("image", "image"), Output("label"))

# As in the core, whose walk lists only images, while `is_valid_file` may take any file.
_IGNORED = frozenset({"__MACOSX", "__pycache__", "@eaDir", "lost+found", "$RECYCLE.BIN"})


def read_samples(samples: Samples, outputs: Sequence[Output] = IMAGE_AND_LABEL) -> Reader:
    """A reader of (path, label) pairs. It may raise OnlyPythonError."""
    try:
        if not all(issubclass(kind, numbers.Integral) for kind in {type(s[1]) for s in samples}):
            raise OnlyPythonError("not every label in its samples is an integer")
        table = Table.of_images(samples)
    except (TypeError, ValueError, OverflowError, LookupError):
        raise OnlyPythonError("its samples are not all pairs of a path and an integer") from None
    return Reader(table, outputs, len(samples))


def same_samples(first: Samples | None, second: Samples) -> bool:
    """False too where a pair could have been changed in place, or does not compare."""
    try:
        return first == list(second) and set(map(type, second)) <= {tuple}
    except (RuntimeError, ValueError):  # labels that are arrays
        return False


def _apply(step: Callable[[Any], Any] | None, value: Any) -> Any:
    return value if step is None else step(value)


def _is_ignored(folder: str) -> bool:
    return folder.startswith(".") or folder in _IGNORED


def _files_under(folder: str) -> list[str]:
    walk = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not _is_ignored(name)]
        walk.append((parent, sorted(files)))
    return [os.path.join(parent, name) for parent, files in sorted(walk) for name in files]


class ImageFolder(BaseDataset):
    """Images in a folder for each class, as `torchvision.datasets.ImageFolder` reads them.

    It takes `BaseDataset`'s keywords too. With a `loader`, samples are read in Python.
    """

    _FORMAT = "folder"

    def __init__(
        self,
        root: Source,
        transform: Callable[[Any], Any] | None = None,
        target_transform: Callable[[Any], Any] | None = None,
        loader: Callable[[str], Any] | None = None,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
        **options: Any,
    ) -> None:
        _checks.function("loader", loader)
        _checks.function("is_valid_file", is_valid_file)
        self.root = os.path.expanduser(root) if isinstance(root, str) else root
        self.loader = loader
        self._is_valid_file = is_valid_file
        self._samples: Samples | None = None  # until they are asked for
        self._read_samples: Samples | None = None  # what `_reader` holds
        self._paths: list[str] | None = None
        self._named_classes = options.get("classes")
        super().__init__(root, transform, target_transform=target_transform, **options)
        if is_valid_file is not None:  # which need not pickle
            self._is_valid_file = self._opening = None
        if loader is not None and self.fields != ("image", "label"):
            raise ValueError("with a loader, a sample is (image, label); leave out fields=")
        if not allow_empty and not options.keys() & {
            "classes",
            "labels",
            "metadata",
            "max_samples",
        }:
            self._refuse_empty_classes()

    def _open(self, source: Source, request: Request, **options: Any) -> Table:
        if self._is_valid_file is None:
            return request.open(source, images="torchvision", **options)
        if request.has_metadata:
            raise ValueError("give metadata or is_valid_file, not both")
        root, *others = expand(source).urls
        if others or not os.path.isdir(root):
            name = "a URL" if is_url(root) else root  # which may hold a secret
            raise MissingFileError(errno.ENOENT, f"{name}: is_valid_file needs one local folder")
        entries = [entry for entry in os.scandir(root) if entry.is_dir()]
        classes = sorted(entry.name for entry in entries if not _is_ignored(entry.name))
        labels = {name: i for i, name in enumerate(self._named_classes or classes)}
        if unknown := [name for name in classes if name not in labels]:
            raise ValueError(f'{root}: the class "{unknown[0]}" is not among classes=')
        samples = [
            (path, labels[name])
            for name in classes
            for path in filter(self._is_valid_file, _files_under(os.path.join(root, name)))
        ]
        self._paths = [path for path, _ in samples]
        table = Table.of_images(samples)
        table.fields["label"] = table.fields["label"]._replace(classes=list(labels))
        return table

    def _refuse_empty_classes(self) -> None:
        if self._label is None:
            return
        reader = self._reader
        found = set(scan(reader.table, reader.outputs[self._label], reader.length))
        if empty := [name for i, name in enumerate(self.classes) if i not in found]:
            raise MissingFileError(
                errno.ENOENT,
                f"{reader.table.name}: found no image for the classes {', '.join(empty[:20])}; "
                "remove their folders, or pass allow_empty=True",
            )

    @property
    def samples(self) -> Samples:
        """(path, label) pairs. They may be changed or replaced, as torchvision's may."""
        if self._samples is None:
            table, length = self._reader.table, self._reader.length
            folders = table.by_row([file.url for file in table.files])
            paths = self._paths or map(
                os.path.join, folders, scan(table, Output("__key__"), length)
            )
            labels = [None] * length if self._label is None else self.targets
            self._samples = list(zip(paths, labels, strict=False))
            self._read_samples = list(self._samples)
        return self._samples

    @samples.setter
    def samples(self, samples: Samples) -> None:
        self._samples = samples

    imgs = samples

    def _reader_of(self, samples: Samples) -> Reader:
        """Their labels are final, so no class is looked up again."""
        outputs = list(self._reader.outputs)
        if self._label is None:
            return read_samples([(path, 0) for path, _ in samples], outputs)
        outputs[self._label] = IMAGE_AND_LABEL[1]
        return read_samples(samples, outputs)

    def _part(self) -> Part:
        if self.loader is not None:
            raise OnlyPythonError("it has a loader of its own")
        if self._samples is not None and not same_samples(self._read_samples, self._samples):
            self._reader, self._read_samples = self._reader_of(self._samples), list(self._samples)
        return super()._part()

    def _length(self) -> int:
        return super()._length() if self._samples is None else len(self._samples)

    def __getitem__(self, index: SupportsIndex) -> Any:
        is_valid, index = not isinstance(index, PaddingIndex), self._checked(index)
        if self.loader is not None:
            path, label = self.samples[index]
            return _apply(self.transform, self.loader(path)), _apply(self.target_transform, label)
        read = (self._read_samples or [])[index : index + 1]
        if self._samples is None or same_samples(read, [self._samples[index]]):
            return self._part_of(self._reader).get(index, is_valid)
        path, label = self._samples[index]
        try:
            reader = self._reader_of([(path, 0)])
        except OnlyPythonError:
            wrong = f"samples[{index}] should be a path and a label, not {(path, label)!r}"
            raise TypeError(wrong) from None
        part = self._part_of(reader)
        part.target_transform = part.shape = None  # it gets the real label, below
        values = list(part.get(0, is_valid))
        for column, name in enumerate(self.fields):
            if column == self._label:
                values[column] = _apply(self.target_transform, label)
            elif name == "__index__":
                values[column] = index
        return arrange(self._shape, values, tuple)
