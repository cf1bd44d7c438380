"""Folders for copies of data that has no random access. src/loader/copy.h says what they hold.

Each process that uses one has a shared lock on it, and no other removes it meanwhile.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
from multiprocessing.util import Finalize
from pathlib import Path
from typing import NamedTuple

from minimal_dataset._errors import StorageError

_USERS = "users"
_SPARE_BYTES = 1 << 30  # are left free, or a twentieth of a smaller disk


class Location(NamedTuple):
    root: Path
    is_temporary: bool  # so that a copy goes with its last user
    capacity: int | None = None  # for all of its copies


def temporary() -> Location:
    """Not /tmp, which is often memory."""
    return Location(Path(os.environ.get("TMPDIR") or "/var/tmp").absolute(), True)


def in_cache(cache: str, capacity: int | None = None) -> Location:
    return Location(Path(cache, "copies"), False, capacity)


def _name(key: str) -> str:
    return f"minimal-dataset-copy1-{os.getuid()}-{key}"


def _size(folder: Path) -> int:
    total = 0
    for path in folder.glob("[0-9]*"):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def sizes(location: Location) -> dict[Path, int]:
    """Of this user's folders, from the one that was used longest ago on."""
    found = []
    for path in location.root.glob(_name("[0-9a-f]" * 16)):
        with contextlib.suppress(FileNotFoundError):
            if (info := path.lstat()).st_uid == os.getuid() and not path.is_symlink():
                found.append((info.st_mtime_ns, path))
    return {path: _size(path) for _, path in sorted(found)}


def remove(folder: Path) -> bool:
    """Unless it is in use."""
    try:
        with open(folder / _USERS, "ab") as users:
            fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for path in sorted(folder.iterdir(), key=lambda path: path.name == _USERS):
                path.unlink()
        folder.rmdir()
    except OSError:
        return False
    return True


def _join(folder: Path) -> int:
    while True:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):  # it is being removed
            if folder.lstat().st_uid != os.getuid() or folder.is_symlink():
                raise PermissionError(f"{folder} is someone else's")
            with open(folder / _USERS, "a+b") as users:
                fcntl.flock(users, fcntl.LOCK_SH)
                if os.path.samestat(os.fstat(users.fileno()), os.stat(users.name)):
                    os.utime(folder)
                    return os.dup(users.fileno())


def _leave(folder: Path, users: int, removes: bool) -> None:
    fcntl.flock(users, fcntl.LOCK_UN)  # for forked workers too
    os.close(users)
    if removes:
        remove(folder)


class Copy:
    """This process's use of a folder with room for `needed` bytes. Raises OSError."""

    def __init__(self, location: Location, key: int, needed: int, may_be_stale: bool) -> None:
        self.folder = location.root / _name(f"{key:016x}")
        if may_be_stale:
            remove(self.folder)
        users = _join(self.folder)
        # Unlike weakref's, this runs in a process of multiprocessing, and not in a forked worker.
        self._leave = Finalize(self, _leave, (self.folder, users, location.is_temporary), None, 0)
        try:
            self._make_room(location, needed)
        except OSError:
            self.discard()
            raise

    def _make_room(self, location: Location, needed: int) -> None:
        others = sizes(location)
        disk = shutil.disk_usage(self.folder)
        done = others.pop(self.folder, 0)
        room = max(disk.free - min(_SPARE_BYTES, disk.total // 20), 0) + done + sum(others.values())
        room = room if location.capacity is None else min(room, location.capacity)
        target = min(room, location.capacity or room / 2) - needed
        for folder in list(others):
            is_in_the_way = needed <= room and sum(others.values()) > target
            # Those in a temporary folder were left by killed jobs.
            if (is_in_the_way or location.is_temporary) and remove(folder):
                del others[folder]
        if needed > (room := max(room - sum(others.values()), 0)):
            raise StorageError(f"it has room for {room / 1e6:,.0f} MB")

    def discard(self) -> None:
        self._leave()
        remove(self.folder)
