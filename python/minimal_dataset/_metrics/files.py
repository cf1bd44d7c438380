"""The files that metrics go to: checked at once, and never a reason to stop training later."""

from __future__ import annotations

import contextlib
import errno
import os
import tempfile
from pathlib import Path

from minimal_dataset._errors import StorageError


def _probe_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        file.write(b"\n")  # a full disk still makes empty files


def _probe_file(path: Path) -> None:
    if path.is_dir():
        raise OSError(errno.EISDIR, "it is a folder; name a file")
    if path.exists() and not path.is_file():
        raise OSError(errno.EINVAL, "it is not a regular file")
    _probe_folder(path.parent)
    if path.exists():
        os.close(os.open(path, os.O_WRONLY))


def writable(name: str | os.PathLike[str], what: str, *, is_folder: bool = False) -> Path:
    """The absolute path, once `what` can be written there. A file that is there stays as it is."""
    text = os.fsdecode(name)
    if not text or "://" in text:
        raise ValueError(f"{what} can only be written to a local path, not to {text!r}")
    path = Path(text).expanduser().absolute()
    try:
        (_probe_folder if is_folder else _probe_file)(path)
    except OSError as error:
        is_blocked = error.errno in (errno.EEXIST, errno.ENOTDIR)
        cause = "a file is in the way" if is_blocked else error.strerror
        message = f"{path}: {what} cannot be written there: {cause}"
        raise StorageError(error.errno, message) from None
    return path


def replace_file(path: Path, data: bytes, *, is_durable: bool = False) -> None:
    """A reader sees the old file or the new one, whole; with `is_durable`, after a crash too."""
    temporary = path.with_name(f".{os.getpid()}-{path.name}"[:200])
    try:
        with temporary.open("wb") as file:
            file.write(data)
            if is_durable:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            temporary.unlink()
        raise StorageError(error.errno, f"{path}: it cannot be written: {error.strerror}") from None
