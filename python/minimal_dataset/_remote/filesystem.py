"""What the core asks of a store, in fsspec's terms. Each function takes an instance and a path."""

from __future__ import annotations

import contextlib
import datetime
import errno
import hashlib
import os
import posixpath
import uuid
import weakref
from collections.abc import Mapping
from typing import Any, NamedTuple

from minimal_dataset._remote import jobs

# Drivers' names for what changes with a file: first those that surely do.
_TAGS = ("etag", "ETag", "md5Hash", "sha", "checksum")
_TIMES = ("mtime", "LastModified", "last_modified", "modificationTime", "modify", "created")
_pins: weakref.WeakKeyDictionary[Any, bool] = weakref.WeakKeyDictionary()


class Entry(NamedTuple):
    """md_driver_entry."""

    name: bytes
    is_folder: bool
    size: int
    version: int
    second: int


class Span(NamedTuple):
    offset: int
    size: int
    is_whole: bool


def _hash(*facts: Any) -> int:
    """It has its top bit set, and no generation does."""
    return int.from_bytes(hashlib.blake2b(repr(facts).encode(), digest_size=8).digest()) | 1 << 63


def _second(time: Any) -> int:
    """Of a time that may be good to a second alone; else 0."""
    if isinstance(time, str) and len(time) == len("YYYYMMDDhhmmss") and time.isdecimal():  # FTP's
        time = datetime.datetime.strptime(f"{time}Z", "%Y%m%d%H%M%S%z")
    time = time.timestamp() if isinstance(time, datetime.datetime) else time
    return int(time) if isinstance(time, int | float) and time % 1 == 0 and 0 < time < 2**32 else 0


def _entry(name: str, info: Mapping[str, Any], place: str) -> Entry:
    is_folder = info["type"] == "directory"
    if info.get("size") is None and not is_folder:
        raise OSError(errno.ENOTSUP, "the driver does not say how large it is")
    if info.get("generation") and not is_folder:
        version = _hash(place) ^ int(info["generation"])
        return Entry(os.fsencode(name), False, int(info["size"]), version, 0)
    tag = next((info[key] for key in _TAGS if info.get(key)), None)
    time = None if tag else next((info[key] for key in _TIMES if info.get(key)), None)
    version = _hash(place, str(tag or time).strip('"'), info.get("size"))
    size = 0 if is_folder else int(info["size"])
    return Entry(os.fsencode(name), is_folder, size, version if tag or time else 0, _second(time))


def stat(system: Any, path: str, place: str) -> list[Entry]:
    """`place` tells apart the stores that one URL may stand for."""
    system.invalidate_cache()
    return [_entry("", system.info(path), place)]


def names(system: Any, path: str, place: str) -> list[Entry]:
    system.invalidate_cache()
    entries = []
    for info in system.ls(path, detail=True):
        inner = info["name"].rstrip("/")
        if inner.lstrip("/") == path.lstrip("/"):  # a file lists itself, and so may a folder
            if info["type"] == "file" and info["size"]:
                raise NotADirectoryError(errno.ENOTDIR, "it is no folder")
            continue
        name = posixpath.basename(inner)
        if info["type"] not in ("file", "directory"):
            with contextlib.suppress(FileNotFoundError):  # a broken link is missed when it is read
                info = system.info(posixpath.join(path, name))
        entries.append(_entry(name, info, place))
    return entries


def _has_own(system: Any, method: str) -> bool:
    """And not fsspec's stand-in."""
    return str(getattr(getattr(system, method), "__module__", "")) != "fsspec.spec"


def _can_pin(system: Any, path: str) -> bool:
    """Whether the driver and the store both honour a generation, and so refuse a wrong one."""
    if system not in _pins:
        try:
            _pins[system] = not system.cat_file(path, 0, 1, generation="1")
        except FileNotFoundError:
            _pins[system] = True
    return _pins[system]


def read(system: Any, path: str, span: Span, version: int, place: str) -> tuple[bytes, bool]:
    """And whether it is surely of that version."""
    offset, size, is_whole = span
    if _has_own(system, "cat_file"):
        options: dict[str, Any] = {} if is_whole else {"start": offset, "end": offset + size}
        if version and "gs" in system.protocol and _can_pin(system, path):
            options["generation"] = str(version ^ _hash(place))
        if system.async_impl and not hasattr(system, "fs"):  # a wrapper claims that of any other
            data = jobs.wait_for(system._cat_file(path, **options), system.loop)
        else:
            data = system.cat_file(path, **options)
        return bytes(data), "generation" in options
    # The stand-in would read megabytes ahead.
    with system.open(path, "rb", cache_type="none") as file:
        if hasattr(file, "readv") and not is_whole:  # paramiko's `read` waits for each 32 KB
            return b"".join(file.readv([(offset, size)])), False
        file.seek(offset)
        return bytes(file.read(size + is_whole)), False


def put(system: Any, path: str, descriptor: int) -> None:
    """It appears whole: in an object store by itself, and elsewhere by a rename."""
    folder = posixpath.dirname(path)
    renames = _has_own(system, "mv") and "gs" not in system.protocol  # gcsfs's mv copies
    target = posixpath.join(folder, f".packing-{uuid.uuid4().hex}") if renames else path
    source = f"/proc/self/fd/{descriptor}"
    try:
        try:
            system.put_file(source, target)
        except FileNotFoundError:
            system.makedirs(folder, exist_ok=True)
            system.put_file(source, target)
        if renames:
            system.mv(target, path)
    except BaseException:
        with contextlib.suppress(Exception):
            if renames:
                system.rm_file(target)
        raise


def remove(system: Any, path: str, is_folder: bool) -> None:
    """A folder only if it is empty, as none is in an object store."""
    system.invalidate_cache()
    if not is_folder:
        system.rm_file(path)
    elif _has_own(system, "mv") and not system.ls(path):
        system.rmdir(path)
