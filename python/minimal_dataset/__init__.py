"""A fast data loader for PyTorch that reads the files you already have."""

import warnings as _warnings

# torch says this as it is imported, and we need no NumPy.
_warnings.filterwarnings("ignore", "Failed to initialize NumPy: No module named 'numpy'")

from minimal_dataset import _core, transforms
from minimal_dataset._data.dataset import BaseDataset
from minimal_dataset._data.folder import ImageFolder
from minimal_dataset._data.mixing import mix
from minimal_dataset._data.opening import (
    LmdbDataset,
    MsgpackDataset,
    ParquetDataset,
    TarDataset,
    ZipDataset,
    open,
)
from minimal_dataset._data.reading import read_image
from minimal_dataset._data.shapes import Boxes, Image, Keypoints, Mask, Stack
from minimal_dataset._errors import DataWarning, Error, FormatError, SampleError, StorageError
from minimal_dataset._limits import get_limits, set_limits
from minimal_dataset._loading.collating import PadCollate
from minimal_dataset._loading.loader import DataLoader
from minimal_dataset._loading.sampler import LockFreeSampler
from minimal_dataset._metrics.monitor import monitor
from minimal_dataset._metrics.queue import MonitoredQueue
from minimal_dataset._metrics.tracker import MetricsTracker, WorkerMetrics
from minimal_dataset._store.pack import pack
from minimal_dataset._store.writer import Writer
from minimal_dataset._unchanged.hook import install
from minimal_dataset.tools.simulator.model import DummyModel

__version__ = _core.VERSION

__all__ = [
    "BaseDataset",
    "Boxes",
    "DataLoader",
    "DataWarning",
    "DummyModel",
    "Error",
    "FormatError",
    "Image",
    "ImageFolder",
    "Keypoints",
    "LmdbDataset",
    "LockFreeSampler",
    "Mask",
    "MetricsTracker",
    "MonitoredQueue",
    "MsgpackDataset",
    "PadCollate",
    "ParquetDataset",
    "SampleError",
    "Stack",
    "StorageError",
    "TarDataset",
    "WorkerMetrics",
    "Writer",
    "ZipDataset",
    "get_limits",
    "install",
    "mix",
    "monitor",
    "open",
    "pack",
    "read_image",
    "set_limits",
    "transforms",
]
