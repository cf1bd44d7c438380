"""Batches in page-locked memory.

It comes from torch's allocator, a piece for each batch. That allocator knows of copies to the GPU
that are still queued, and does not hand a piece out again until they end.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from typing import Any

import torch

from minimal_dataset import _core
from minimal_dataset._loading.nested import map_leaves


def is_available() -> bool:
    return torch.cuda.is_available()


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
    """Lends a pass pinned memory, so that workers write straight into it."""

    def __init__(self, handle: object) -> None:
        self._handle = handle
        self._lent: dict[int, tuple[Hashable, torch.Tensor]] = {}  # by address, with its column
        self._counts: Counter[Hashable] = Counter()

    def pinned(self, column: Hashable, stack: torch.Tensor, wanted: int) -> torch.Tensor:
        """The stack as a view of the piece that it lies in, if any. Lends up to `wanted` more."""
        size = stack.numel() * stack.element_size()
        if lent := self._lent.pop(stack.data_ptr(), None):
            self._counts[lent[0]] -= 1
            stack = lent[1].view(stack.dtype).view(stack.shape)
        while size and self._counts[column] < wanted:
            piece = allocate(size)
            self._lent[piece.data_ptr()] = (column, piece)
            self._counts[column] += 1
            _core.pass_lend(self._handle, piece.data_ptr(), size)
        return stack
