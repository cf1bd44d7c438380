"""A fast data loader for PyTorch that reads the files you already have."""

from minimal_dataset import transforms
from minimal_dataset._core import VERSION
from minimal_dataset._data.dataset import BaseDataset
from minimal_dataset._data.folder import ImageFolder
from minimal_dataset._data.opening import (
    LmdbDataset,
    MsgpackDataset,
    ParquetDataset,
    TarDataset,
    ZipDataset,
    open,
)
from minimal_dataset._errors import DataWarning, Error, FormatError, SampleError, StorageError

__version__ = VERSION

__all__ = [
    "BaseDataset",
    "DataWarning",
    "Error",
    "FormatError",
    "ImageFolder",
    "LmdbDataset",
    "MsgpackDataset",
    "ParquetDataset",
    "SampleError",
    "StorageError",
    "TarDataset",
    "ZipDataset",
    "open",
    "transforms",
]
