"""The size of a batch, whose first column may be a list of views or whatever a transform made."""

from __future__ import annotations

from typing import Any

import torch

from minimal_dataset._loading.nested import map_leaves
from minimal_dataset._metrics.monitor import count_samples


def batch_length(batch: Any) -> int:
    return count_samples(batch) or len(batch[0])  # which is then a list that begins with a null


def batch_bytes(batch: Any) -> int:
    """Of its tensors."""
    leaves: list[Any] = []
    map_leaves(leaves.append, batch)
    return sum(leaf.nbytes for leaf in leaves if isinstance(leaf, torch.Tensor))
