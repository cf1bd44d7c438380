"""The files that metrics go to: checked at once, and never a reason to stop training later."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import tempfile
from pathlib import Path

from minimal_dataset._errors import StorageError

SUMMARY_NAME = re.compile(r"epoch-(\d+)-rank-(\d+)\.json")


def _probe(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        file.write(b"\n")  # a full disk still makes empty files


def _refusal(path: Path, what: str, error: OSError) -> StorageError:
    cause = (
        "a file is in the way" if error.errno in (errno.EEXIST, errno.ENOTDIR) else error.strerror
    )
    return StorageError(error.errno, f"{path}: {what} cannot be written there: {cause}")


def _absolute(name: str | os.PathLike[str], what: str) -> Path:
    text = os.fsdecode(name)
    if not text or "://" in text:
        raise ValueError(f"{what} can only be written to a local path, not to {text!r}")
    return Path(text).expanduser().absolute()


def writable_folder(name: str | os.PathLike[str], what: str) -> Path:
    folder = _absolute(name, what)
    try:
        _probe(folder)
    except OSError as error:
        raise _refusal(folder, what, error) from None
    return folder


def writable_file(name: str | os.PathLike[str], what: str) -> Path:
    """A file that is there is left as it is."""
    path = _absolute(name, what)
    try:
        if path.is_dir():
            raise OSError(errno.EISDIR, "it is a folder; name a file")
        if path.exists() and not path.is_file():
            raise OSError(errno.EINVAL, "it is not a regular file")
        _probe(path.parent)
        if path.exists():
            os.close(os.open(path, os.O_WRONLY))
    except OSError as error:
        raise _refusal(path, what, error) from None
    return path


def replace_file(path: Path, data: bytes) -> None:
    """A reader sees the old file or the new one, whole."""
    draft = path.with_name(f".{os.getpid()}-{path.name}"[:200])
    try:
        draft.write_bytes(data)
        draft.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise StorageError(error.errno, f"{path}: it cannot be written: {error.strerror}") from None
