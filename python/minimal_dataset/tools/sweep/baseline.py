"""The dataset that torch's loader gets: the same files, read as they usually are."""

from __future__ import annotations

import importlib
import io
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from minimal_dataset import BaseDataset
from minimal_dataset._data.dataset import reader_of

DESCRIPTIONS = {
    "ImageFolder": "torchvision's ImageFolder and transforms",
    "Pillow": "our reader, with Pillow and torchvision's transforms",
    "ours": "our dataset, with its decoding and transforms in C",
}


class _Decoding:
    """Over a dataset whose images are their stored bytes."""

    def __init__(self, stored: BaseDataset, images: list[int], transform: Any) -> None:
        self._stored = stored
        self._images = images
        self.transform = transform
        self._open = importlib.import_module("PIL.Image").open

    def __len__(self) -> int:
        return len(self._stored)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        values = list(self._stored[index])
        for column in self._images:
            values[column] = self.transform(self._open(io.BytesIO(values[column])).convert("RGB"))
        return tuple(values)


def choose(
    dataset: BaseDataset,
    make_transform: Callable[[ModuleType], Any],
    open_stored: Callable[[], BaseDataset],
) -> tuple[str, Any]:
    """Its key in DESCRIPTIONS, and the dataset."""
    images, name = list(reader_of(dataset).images), reader_of(dataset).table.name
    try:
        torchvision = importlib.import_module("torchvision") if images else None
    except ImportError:
        torchvision = None
    if torchvision is None:
        return "ours", dataset
    transform = make_transform(torchvision.transforms)
    if dataset.format == "folder" and images == [0] and dataset.classes and Path(name).is_dir():
        try:
            folder = torchvision.datasets.ImageFolder(name, transform)
        except FileNotFoundError:
            folder = ()
        if len(folder) == len(dataset):
            return "ImageFolder", folder
    return "Pillow", _Decoding(open_stored(), images, transform)
