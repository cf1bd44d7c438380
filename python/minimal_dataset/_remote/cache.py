"""Where the cache is, what it holds, and clearing it. src/storage/cache/cache.h has its layout."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
from collections.abc import Iterable

from minimal_dataset import _core
from minimal_dataset._remote import copies

_DATA = "data1"
_GROUP = re.compile(r"[0-9a-f]{16}")
_ENTRY = re.compile(r"[0-9a-f]{16}-[0-9a-f]{16}")
_INDEX = re.compile(r"[0-9a-f]{32}\.[\w-]+\.(index|data|part[-\d]*)")


def folder(cache_dir: str | None) -> str | None:
    """None where the user has no home folder."""
    if named := cache_dir or os.environ.get("MD_CACHE_DIR"):
        return os.path.abspath(os.path.expanduser(named))
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(base, "minimal-dataset") if os.path.isabs(base) else None


def capacity(cache_dir: str | None, cache_size: int | None) -> int:
    """Fetched data is kept only on request, since home folders have quotas."""
    if cache_size is not None:
        return cache_size
    return _core.HALF_OF_FREE_SPACE if cache_dir or os.environ.get("MD_CACHE_DIR") else 0


def _ours(path: str, pattern: re.Pattern[str], *, folders: bool = False) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(path) as entries:
            return [
                entry
                for entry in entries
                if pattern.fullmatch(entry.name)
                and (entry.is_dir if folders else entry.is_file)(follow_symlinks=False)
            ]
    except FileNotFoundError:
        return []


def _measure(entries: Iterable[os.DirEntry[str]], remove: bool) -> list[int]:
    sizes = []
    for entry in entries:
        with contextlib.suppress(FileNotFoundError):  # a job has evicted it meanwhile
            sizes.append(entry.stat().st_size)
            if remove:
                os.unlink(entry)
    return sizes


def contents(root: str, remove: bool = False) -> dict[str, list[int]]:
    """The size of each file of "data", each of the "indexes" and unpacked archives, and each of the
    "copies", those in the temporary folder too. A copy that is in use is not removed."""
    groups = _ours(os.path.join(root, _DATA), _GROUP, folders=True)
    data = _measure((entry for group in groups for entry in _ours(group.path, _ENTRY)), remove)
    for group in groups if remove else ():
        with contextlib.suppress(OSError):  # someone else's file is in it
            os.rmdir(group)
    indexes = _measure(_ours(os.path.join(root, "index"), _INDEX), remove)
    found = copies.sizes(copies.in_cache(root)) | copies.sizes(copies.temporary())
    copied = [size for copy, size in found.items() if not remove or copies.remove(copy)]
    return {"data": data, "indexes": indexes, "copies": copied}


def clear(root: str) -> dict[str, list[int]]:
    """Removes the cache's own files and no others, and says what they were."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(FileNotFoundError):
            usage_file = stack.enter_context(open(os.path.join(root, _DATA, "ledger"), "r+b"))
            fcntl.flock(usage_file, fcntl.LOCK_EX)
            usage_file.truncate(0)  # so that the next writer counts afresh
        return contents(root, remove=True)
