"""The package's exceptions and warnings."""

from __future__ import annotations

import errno
import functools
import logging
import os
import sys
import warnings

_PACKAGE = os.path.dirname(__file__) + os.sep


class Error(Exception):
    """The base of the errors that data or storage can cause."""


class StorageError(Error, OSError):
    """Bytes could not be read or written."""

    def __str__(self) -> str:
        return str(self.args[-1]) if self.args else ""


class FormatError(Error, ValueError):
    """A container is damaged, or is not one that can be read."""


class SampleError(Error):
    """One sample is bad. The others may be fine."""

    def __init__(
        self,
        message: str,
        index: int | None = None,
        key: str | None = None,
        file: str | None = None,
        cause: str | None = None,
    ) -> None:
        super().__init__(message)
        self.index = index
        self.key = key
        self.file = file
        self.cause = message if cause is None else cause


class DataWarning(UserWarning):
    """Loading goes on, but perhaps not as was meant."""


class MissingFileError(StorageError, FileNotFoundError):
    """Caught by code that was written for torchvision's datasets too."""


class TakenPathError(StorageError, FileExistsError):
    """A dataset cannot be written where something else lies."""


_FOR_STATUS: dict[str, type[Exception]] = {
    "argument": ValueError,
    "memory": MemoryError,
    "storage": StorageError,
    "format": FormatError,
    "sample": SampleError,
    "shape": RuntimeError,
}


def from_core(status: str, message: str, code: int) -> Exception:
    """The exception for an md_error."""
    kind = _FOR_STATUS.get(status, Error)
    if kind is StorageError and code:
        special = {errno.ENOENT: MissingFileError, errno.EEXIST: TakenPathError}
        return special.get(code, StorageError)(code, message)
    return kind(message)


def warn(message: str) -> None:
    """A DataWarning that points at the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DataWarning, stacklevel=level)


@functools.cache
def tell_no_gain(loader: str, reason: str, gain: str = "nothing") -> None:
    """Once, and on one rank. It is logged, since a program may turn warnings into errors."""
    if os.environ.get("RANK", "0") == "0":
        message = f"minimal-dataset: {loader} gains {gain}, since {reason}"
        logging.getLogger("minimal_dataset").warning(message)


class Warnings:
    """Gives one on each topic."""

    def __init__(self) -> None:
        self._given: set[str] = set()

    def once(self, topic: str, message: str) -> None:
        if topic not in self._given:
            self._given.add(topic)
            warn(message)
