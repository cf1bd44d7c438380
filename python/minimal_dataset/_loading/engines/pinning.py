"""Batches in page-locked memory.

It comes from torch's allocator, a piece for each batch. That allocator knows of copies to the GPU
that are still queued, and does not hand a piece out again until they end.
"""

from __future__ import annotations

from typing import Any

import torch

from minimal_dataset import _core
from minimal_dataset._loading.nested import map_leaves

# The bytes of each stacked column; 0 once they have varied.
Sizes = dict[int, int]


def require_gpu(device: torch.device) -> None:
    if not torch.cuda.is_available():
        raise ValueError(f"device={str(device)!r} needs a GPU, and torch finds none that works")


def gpu_for(device: torch.device | None) -> int | None:
    """The GPU that threads which may pin should select, so as not to start a context on another."""
    if device is not None and device.type == "cuda" and device.index is not None:
        return device.index
    return torch.cuda.current_device() if torch.cuda.is_initialized() else None  # type: ignore[no-untyped-call]


def allocate(size: int) -> torch.Tensor:
    return torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=True)


def _pin_leaf(leaf: Any) -> Any:
    if isinstance(leaf, torch.Tensor):
        return leaf.pin_memory() if leaf.is_cpu else leaf
    return leaf.pin_memory() if hasattr(leaf, "pin_memory") else leaf


def pin(batch: Any) -> Any:
    """Copies the tensors that are not pinned yet."""
    return map_leaves(_pin_leaf, batch, whole="pin_memory")


class Lender:
    """Lends a pass pinned memory, so that workers write straight into it.

    Only for columns that keep their size: a piece that fits no batch would lie idle, and torch
    never returns one to the system.
    """

    def __init__(self, handle: _core.Pass, sizes: Sizes) -> None:
        self._handle = handle
        self._sizes = sizes
        self._lent: dict[int, tuple[int, torch.Tensor]] = {}  # by address, with its column

    def lend(self, wanted: int) -> None:
        """Until the pass has that many pieces for each column, or enough for all its batches."""
        wanted, held = min(wanted, self._handle.remaining()), [c for c, _ in self._lent.values()]
        for column, size in list(self._sizes.items()):
            for _ in range(held.count(column), wanted if size else 0):
                piece = allocate(size)
                self._lent[piece.data_ptr()] = (column, piece)
                self._handle.lend(piece.data_ptr(), size)

    def pinned(self, column: int, stack: torch.Tensor) -> torch.Tensor:
        """The stack as a view of the piece that it lies in, if any."""
        is_last = not self._handle.remaining()  # and so may be short
        if not is_last and self._sizes.setdefault(column, stack.nbytes) != stack.nbytes:
            self._sizes[column] = 0
        if lent := self._lent.pop(stack.data_ptr(), None):
            return lent[1].view(stack.dtype).view(stack.shape).detach()
        return stack
