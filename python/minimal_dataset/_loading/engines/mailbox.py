"""Large values for a worker process, in memory that it has had since it started."""

from __future__ import annotations

import functools
import os
import pickle
import weakref
from multiprocessing.reduction import DupFd
from typing import Any

import torch

from minimal_dataset._loading.nested import map_leaves
from minimal_dataset._memory import memory_of

_SHORT_BYTES = 1 << 10


def _read_tensor(dtype: torch.dtype, shape: torch.Size, start: int, file: int) -> torch.Tensor:
    tensor = torch.empty(shape, dtype=dtype, device="cpu")
    rest = memory_of(tensor)
    while rest:
        count = os.preadv(file, [rest], start)
        rest, start = rest[count:], start + count
    return tensor


def _read_bytes(size: int, start: int, file: int) -> bytes:
    tensor = _read_tensor(torch.uint8, torch.Size([size]), start, file)
    return bytes(memory_of(tensor))


def _reopen(descriptor: Any) -> Mailbox:
    return Mailbox(descriptor.detach())


class Mailbox:
    """It holds one value at a time, in the same pages: fresh ones cost more than the copy."""

    def __init__(self, file: int | None = None) -> None:
        self._file = os.memfd_create("minimal-dataset task") if file is None else file
        weakref.finalize(self, os.close, self._file)

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (DupFd(self._file),)

    def _write(self, rest: memoryview, start: int) -> int:
        while rest:
            count = os.pwrite(self._file, rest, start)
            rest, start = rest[count:], start + count
        return start

    def put(self, value: Any) -> Any:
        """Gives a small copy, in which each tensor and long `bytes` is a way to read it."""
        end = 0

        def stash(leaf: Any) -> Any:
            nonlocal end
            reader: Any
            if isinstance(leaf, torch.Tensor):
                rest = memory_of(leaf)
                reader = functools.partial(_read_tensor, leaf.dtype, leaf.shape, end)
            elif type(leaf) is bytes and len(leaf) > _SHORT_BYTES:
                rest, reader = memoryview(leaf), functools.partial(_read_bytes, len(leaf), end)
            else:
                return leaf
            end = self._write(rest, end)
            return reader

        return map_leaves(stash, value)

    def get(self, copy: Any) -> Any:
        return map_leaves(lambda at: at(self._file) if type(at) is functools.partial else at, copy)

    def put_whole(self, value: Any) -> None:
        """For `get_whole`, where no copy can be handed on."""
        self._write(memoryview(pickle.dumps(value)), 0)

    def get_whole(self) -> Any:
        return pickle.loads(_read_bytes(os.fstat(self._file).st_size, 0, self._file))
