"""A loader's arguments, checked."""

from __future__ import annotations

import dataclasses
import math
import os
from collections.abc import Callable, Mapping, Sized
from typing import Any, Literal

import torch
from torch.utils.data import DataLoader as TorchLoader  # a program may put ours in its place

from minimal_dataset import _checks, _machine
from minimal_dataset._loading.collating import PadCollate
from minimal_dataset._loading.engines import pinning

# Of torch's arguments: those for its worker processes, those that are read again at each pass, and
# those that decide the batches.
FOR_PROCESSES = ("timeout", "worker_init_fn", "multiprocessing_context", "persistent_workers")
ASSIGNABLE = (
    *FOR_PROCESSES,
    "num_workers",
    "prefetch_factor",
    "collate_fn",
    "pin_memory",
    "in_order",
    "generator",
)
_BATCHING = ("batch_size", "shuffle", "sampler", "batch_sampler", "drop_last")


def is_iterable(dataset: Any) -> bool:
    return isinstance(dataset, torch.utils.data.IterableDataset)


def _check_for_iterable(arguments: Mapping[str, Any]) -> None:
    name = type(arguments["dataset"]).__name__
    if arguments["distributed"] or (arguments["world_size"] or 1) > 1:
        raise ValueError(
            f"{name} is an iterable dataset, which a loader cannot shard; split it between the "
            "ranks as its library says and leave distributed= out, or use md.open() on its files"
        )
    if arguments["group_by"] is not None:
        raise ValueError(
            f"{name} is an iterable dataset, whose order group_by= cannot change; use md.open() on "
            "its files"
        )
    if arguments["on_error"] == "replace":
        raise ValueError(
            f'{name} is an iterable dataset, which has no other sample for on_error="replace" to '
            "take; catch the error inside it"
        )


def check_as_torch_does(arguments: Mapping[str, Any]) -> TorchLoader[Any]:
    """Raises torch's own errors, by making a loader that is never run."""
    dataset, workers = arguments["dataset"], arguments["num_workers"]
    if isinstance(dataset, str | bytes | os.PathLike):
        raise TypeError("a loader takes a dataset, not a path; pass md.open(path)")
    if is_iterable(dataset):
        _check_for_iterable(arguments)
    elif not hasattr(dataset, "__getitem__"):
        raise TypeError(
            f"{type(dataset).__name__} is no dataset: it has no __getitem__, and is not a subclass "
            "of torch.utils.data.IterableDataset"
        )
    elif isinstance(dataset, Sized):
        dataset = range(len(dataset))
    elif arguments["sampler"] is None and arguments["batch_sampler"] is None:
        raise TypeError(f"{type(dataset).__name__} has no __len__; add one, or pass a sampler")
    names = (*_BATCHING, *FOR_PROCESSES, "prefetch_factor", "generator")
    workers = min(workers, 1) if isinstance(workers, int) else 1  # or torch warns of too many
    return TorchLoader(dataset, num_workers=workers, **{name: arguments[name] for name in names})


def _optional(name: str, value: Any, least: int = 0) -> int | None:
    return None if value is None else _checks.integer(name, value, least)


@dataclasses.dataclass
class Options:
    """The arguments, but for the sampler's. They are replaced as a whole and never changed, so a
    pass keeps those that it began with."""

    is_batched: bool
    num_workers: int | None
    prefetch_factor: int | None
    collate_fn: Callable[[Any], Any] | None  # None for torch's default
    pin_memory: bool
    timeout: float
    worker_init_fn: Callable[[int], None] | None
    multiprocessing_context: Any
    persistent_workers: bool
    generator: torch.Generator | None
    in_order: bool
    thread_safe: bool
    defer_images: bool
    on_error: Literal["raise", "replace"]
    max_errors: int | None
    memory_budget: int
    shuffle_window: int | Literal["auto"] | None
    memory_format: torch.memory_format
    device: torch.device | None

    def __post_init__(self) -> None:
        if self.on_error not in ("raise", "replace"):
            raise ValueError(f'on_error must be "raise" or "replace", not {self.on_error!r}')
        self.max_errors = _optional("max_errors", self.max_errors)
        self.memory_budget = _checks.integer("memory_budget", self.memory_budget, 1)
        if not isinstance(window := self.shuffle_window, str):
            self.shuffle_window = _optional("shuffle_window", window, 1)
        elif window != "auto":
            raise ValueError(f'shuffle_window must be "auto", None or bytes, not {window!r}')
        if self.device is not None:
            self.device = torch.device(self.device)
            if self.device.type == "cuda" and not torch.cuda.device_count():  # it spoils no fork
                pinning.require_gpu(self.device)
        self.num_workers = _optional("num_workers", self.num_workers)
        self.prefetch_factor = _optional("prefetch_factor", self.prefetch_factor, 1)
        _checks.function("collate_fn", self.collate_fn)
        if self.collate_fn is default_collate_fn(self.is_batched):
            self.collate_fn = None
        if self.memory_format not in (torch.contiguous_format, torch.channels_last):
            raise ValueError(
                "memory_format must be torch.contiguous_format or torch.channels_last, "
                f"not {self.memory_format!r}"
            )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "generator": None}  # a worker process must not get a GPU's

    def workers(self, is_native: bool) -> int:
        if self.num_workers is not None:
            return self.num_workers
        # Processes are not started unasked: a script must be written to survive them.
        return _machine.cpu_share() if is_native or self.thread_safe else 0

    @property
    def batches_per_process(self) -> int:
        """As torch counts `prefetch_factor`."""
        prefetch = self.prefetch_factor
        return math.ceil(prefetch / (self.num_workers or 1)) if prefetch else 2

    @property
    def batches_ahead(self) -> int:
        """Those that torch would have drawn from a sampler, beyond the one that it gives."""
        return (self.num_workers or bool(self.prefetch_factor)) * self.batches_per_process

    @property
    def replaces(self) -> bool:
        return self.on_error == "replace"

    @property
    def channels_last(self) -> bool:
        return self.memory_format == torch.channels_last

    @property
    def pins(self) -> bool:
        """For when a pass begins, as in torch: no later fork of this process can use CUDA."""
        is_for_gpu = self.device is not None and self.device.type == "cuda"
        return bool(self.pin_memory or is_for_gpu) and torch.cuda.is_available()

    @property
    def padding(self) -> PadCollate | None:
        return self.collate_fn if self.is_batched and type(self.collate_fn) is PadCollate else None

    @property
    def shows_samples(self) -> bool:
        """Whether the user's code sees samples one by one."""
        return not (self.is_batched and (self.collate_fn is None or self.padding))


def default_collate_fn(is_batched: bool) -> Callable[[Any], Any]:
    return torch.utils.data.default_collate if is_batched else torch.utils.data.default_convert
