"""Keeping the columns of a long table between runs: a line of JSON, and then their bytes."""

from __future__ import annotations

import contextlib
import fcntl
import gc
import hashlib
import json
import os
import pathlib
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from minimal_dataset import _core
from minimal_dataset._data.table import Column, Field, Join

_LEAST_ROWS = 50_000  # fewer are read again about as quickly
_LEAST_SECONDS = 1.0  # or however few they are, since other ranks may be waiting their turn
_ALIGNMENT = 8


def _buffers(join: Join) -> list[Any]:
    return [join.rows, join.listing, *(part for column in join.columns for part in column.parts)]


def _checksum(buffers: list[Any]) -> int:
    checksum = 0
    for buffer in buffers:
        checksum = zlib.crc32(buffer or b"", checksum)
    return checksum


def path_of(folder: str, subject: object) -> str:
    name = hashlib.blake2b(ascii(subject).encode(), digest_size=16).hexdigest()
    return os.path.join(folder, "index", f"{name}.table1.index")


def save(path: str, version: object, join: Join) -> None:
    with contextlib.suppress(OSError):
        _write(path, ascii(version), join)


def _write(path: str, version: str, join: Join) -> None:
    buffers = _buffers(join)
    facts = {
        "sizes": [None if each is None else memoryview(each).nbytes for each in buffers],
        "fields": [column.field for column in join.columns],
        "labels": join.labels,
        "annotations": [join.annotations, join.categories],
    }
    header = (
        json.dumps([version, _checksum([json.dumps(facts).encode(), *buffers]), facts]).encode()
        + b"\n"
    )
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile(
        prefix=path.removesuffix("index") + "part-", delete=False
    ) as file:
        try:
            for buffer in filter(None, (header, *buffers)):
                file.write(buffer)
                file.write(bytes(-file.tell() % _ALIGNMENT))
            file.close()
            os.replace(file.name, path)
        except BaseException:
            os.unlink(file.name)
            raise


def load(path: str, version: object) -> Join | None:
    try:
        with open(path, "rb") as file:
            found, checksum, facts = json.loads(file.readline())
            at = file.tell()
        if found != ascii(version):
            return None
        mapped = _core.map_file(os.fsencode(path)).buffer
        whole = memoryview(mapped).toreadonly()

        def cut() -> Iterator[Any]:
            nonlocal at
            for size in facts["sizes"]:
                at += -at % _ALIGNMENT
                yield None if size is None else whole[at : (at := at + size)]

        rows, listing, *parts = buffers = list(cut())
        if checksum != _checksum([json.dumps(facts).encode(), *buffers]):
            return None
        columns = [
            Column(Field(*field), *parts[3 * i : 3 * i + 3])._replace(owner=mapped)
            for i, field in enumerate(facts["fields"])
        ]
        return Join(rows, columns, facts["labels"], listing, *facts.get("annotations", ()))
    except (OSError, ValueError, TypeError, LookupError):
        return None


@contextlib.contextmanager
def alone(path: str | None) -> Iterator[None]:
    """So that one of a machine's ranks reads for all, where the cache can be locked."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            if path:
                lock = pathlib.Path(path).with_suffix(".lock")
                lock.parent.mkdir(0o700, parents=True, exist_ok=True)
                fcntl.flock(stack.enter_context(lock.open("ab")), fcntl.LOCK_EX)
                stack.callback(lock.unlink, missing_ok=True)
        yield


def _without_collecting(make: Callable[[], Join]) -> Join:
    """Each row is a list for a moment, which has the collector walk every key again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        return make()
    finally:
        if was_enabled:
            gc.enable()


def cached(folder: str | None, subject: object, version: object, make: Callable[[], Join]) -> Join:
    """What `make` gives, as long as the `repr` of `version` stays the same. None keeps nothing."""
    if folder is None or version is None:
        return make()
    path = path_of(folder, subject)
    if (join := load(path, version)) is not None:
        return join
    with alone(path):
        if (join := load(path, version)) is not None:
            return join
        start = time.monotonic()
        join = _without_collecting(make)
        size = sum(memoryview(each).nbytes for each in filter(None, _buffers(join)))
        if size >= _LEAST_ROWS * 8 or time.monotonic() - start >= _LEAST_SECONDS:
            save(path, version, join)
    return load(path, version) or join
