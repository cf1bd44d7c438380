"""A loader's arguments, checked."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sized
from typing import Any

import torch
from torch.utils.data import DataLoader as TorchLoader  # a program may put ours in its place

from minimal_dataset import _checks, _machine
from minimal_dataset._loading.work import Collation


@dataclasses.dataclass(frozen=True)
class Settings:
    num_workers: int | None
    prefetch: int | None
    timeout: float
    thread_safe: bool
    replace: bool
    max_errors: int | None
    memory_budget: int
    shuffle_window: int | None  # None chooses, and 0 is the exact shuffle
    collation: Collation
    device: torch.device | None
    is_traced: bool
    process_options: dict[str, Any]  # for torch's loader, where it has workers

    def workers(self, is_native: bool) -> int:
        if self.num_workers is not None:
            return self.num_workers
        # Processes are not started unasked: a script must be written to survive them.
        return _machine.cpu_share() if is_native or self.thread_safe else 0

    @property
    def batches_a_process(self) -> int:
        """As torch counts `prefetch_factor`."""
        return math.ceil(self.prefetch / (self.num_workers or 1)) if self.prefetch else 2

    @property
    def sampler_ahead(self) -> int:
        """The batches that torch would have drawn, beyond the one that it gives."""
        return (self.num_workers or bool(self.prefetch)) * self.batches_a_process


def check_dataset(dataset: Any, has_sampler: bool) -> None:
    is_iterable = isinstance(dataset, torch.utils.data.IterableDataset)
    if is_iterable or not hasattr(dataset, "__getitem__"):
        raise TypeError(
            f"{type(dataset).__name__} is not a map-style dataset, and only those can be shuffled, "
            "sharded and resumed. Open its files with md.open(), or keep torch's DataLoader for it"
        )
    if isinstance(dataset, str | bytes):
        raise TypeError("a loader takes a dataset, not a path; pass md.open(path)")
    if not has_sampler and not isinstance(dataset, Sized):
        raise TypeError(f"{type(dataset).__name__} has no __len__; add one, or pass a sampler")


def check_as_torch_does(dataset: Any, num_workers: int | None, **arguments: Any) -> Any:
    """Raises torch's own errors, by making a loader that is never run."""
    # No more than one, or torch would warn of too many processes.
    workers = min(num_workers, 1) if isinstance(num_workers, int) else 1
    stand_in: Any = range(len(dataset)) if isinstance(dataset, Sized) else dataset
    return TorchLoader(stand_in, num_workers=workers, **arguments)


def optional(name: str, value: Any, least: int = 0) -> int | None:
    return None if value is None else _checks.integer(name, value, least)


def replaces(on_error: Any) -> bool:
    if on_error not in ("raise", "replace"):
        raise ValueError(f'on_error must be "raise" or "replace", not {on_error!r}')
    return bool(on_error == "replace")


def window(shuffle_window: Any) -> int | None:
    if isinstance(shuffle_window, str):
        if shuffle_window != "auto":
            raise ValueError(
                f'shuffle_window must be "auto", None or bytes, not {shuffle_window!r}'
            )
        return None
    return optional("shuffle_window", shuffle_window, 1) or 0


def collation(
    collate_fn: Callable[[Any], Any] | None,
    is_batched: bool,
    memory_format: Any,
    pin_memory: bool,
    device: torch.device | None,
) -> Collation:
    _checks.function("collate_fn", collate_fn)
    if memory_format not in (torch.contiguous_format, torch.channels_last):
        raise ValueError(
            "memory_format must be torch.contiguous_format or torch.channels_last, "
            f"not {memory_format!r}"
        )
    wants_pins = bool(pin_memory or (device is not None and device.type == "cuda"))
    data = torch.utils.data
    is_default = collate_fn is (data.default_collate if is_batched else data.default_convert)
    return Collation(
        None if is_default else collate_fn,
        is_batched,
        memory_format == torch.channels_last,
        wants_pins,
    )
