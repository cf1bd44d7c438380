"""DataLoader."""

from __future__ import annotations

import copy
import functools
import os
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, Literal, TypeVar

import torch

from minimal_dataset import _checks
from minimal_dataset._loading import device as devices
from minimal_dataset._loading import machine, pinning, settings, state
from minimal_dataset._loading.advice import Warnings
from minimal_dataset._loading.custom import CustomSampler
from minimal_dataset._loading.explain import explain
from minimal_dataset._loading.iterator import BatchIterator
from minimal_dataset._loading.position import Epochs, Position
from minimal_dataset._loading.recognise import Native
from minimal_dataset._loading.runner import Plan, Runner
from minimal_dataset._loading.sampler import LockFreeSampler
from minimal_dataset._loading.sampling import CustomSampling, Draw, OwnSampling, Sampling, unwrap
from minimal_dataset._loading.source import Source
from minimal_dataset._metrics.tracker import MetricsTracker

_Sample = TypeVar("_Sample", covariant=True)

_FIXED = ("batch_size", "batch_sampler", "sampler", "drop_last", "dataset", "persistent_workers")
_FOR_PROCESSES = (
    "timeout",
    "worker_init_fn",
    "multiprocessing_context",
    "persistent_workers",
    "generator",
)


class DataLoader(Generic[_Sample]):
    """Batches from a map-style dataset, with `torch.utils.data.DataLoader`'s arguments.

    Args:
        num_workers: The core's threads, by default this process's share of the CPUs. If it is
            given, your Python code runs in as many processes; if not, on the calling thread.
        prefetch_factor: Batches that are made ahead, in all.
        seed: Decides the order and the random transforms, in Python too. By default it is drawn
            from `generator`, else from torch's global one, and Python is seeded as under torch.
        distributed: Give each rank its own share of the samples.
        rank, world_size: By default from torch.distributed, else the launcher's variables.
        pad: Repeat a few samples, so that all ranks take equal steps.
        thread_safe: Run your Python code on threads.
        on_error: "raise" a SampleError for a bad sample, or "replace" it with another.
        max_errors: How many samples a pass may replace; None for any number.
        memory_budget: Bytes of stored data that may be held, beside the batches.
        shuffle_window: Bytes within which samples are mixed; None for an exact shuffle.
        memory_format: torch.contiguous_format or torch.channels_last.
        device: Where batches are delivered.
        metrics_dir: A folder for each pass's `metrics.summary()`.
        trace: A file for a Chrome trace of the threads and queues.

    As with torch's, attributes other than those that decide the order may be assigned.
    """

    __initialized = False  # subclasses of torch's loader reach for this name

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Sequence[Any]] | None = None,
        num_workers: int | None = None,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: torch.Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
        seed: int | None = None,
        distributed: bool | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        pad: bool = True,
        thread_safe: bool = False,
        on_error: Literal["raise", "replace"] = "raise",
        max_errors: int | None = 1000,
        memory_budget: int = 1 << 30,
        shuffle_window: int | Literal["auto"] | None = "auto",
        memory_format: torch.memory_format = torch.contiguous_format,
        device: torch.device | str | int | None = None,
        metrics_dir: str | os.PathLike[str] | None = None,
        trace: str | os.PathLike[str] | None = None,
    ) -> None:
        settings.check_dataset(dataset, sampler is not None or batch_sampler is not None)
        self.dataset = dataset
        self.batch_size = batch_size if batch_sampler is None else None
        self.drop_last = drop_last
        self.collate_fn = collate_fn or (
            torch.utils.data.default_convert
            if batch_size is None
            else torch.utils.data.default_collate
        )
        self.pin_memory = pin_memory
        self.timeout = timeout
        self.worker_init_fn = worker_init_fn
        self.multiprocessing_context = multiprocessing_context
        self.generator = generator
        self.prefetch_factor = prefetch_factor
        self.persistent_workers = persistent_workers
        self.pin_memory_device = pin_memory_device
        self.in_order = in_order
        self._num_workers = num_workers
        settings.check_as_torch_does(
            dataset,
            num_workers,
            batch_size=batch_size,
            shuffle=shuffle,
            sampler=sampler,
            batch_sampler=batch_sampler,
            drop_last=drop_last,
            prefetch_factor=prefetch_factor,
            **{name: getattr(self, name) for name in _FOR_PROCESSES},
        )

        order = {"seed": seed, "distributed": distributed, "rank": rank, "world_size": world_size}
        given, size, _ = unwrap(sampler, batch_sampler)
        if size and type(given) is LockFreeSampler and given.data_source is dataset:
            if any(value is not None for value in order.values()) or not pad:
                raise ValueError(f"give {', '.join(order)} and pad to the LockFreeSampler instead")
            self._own = given
        else:
            options: dict[str, Any] = {
                **order,
                "generator": generator,
                "pad": pad,
                "drop_last": drop_last,
            }
            self._own = LockFreeSampler(dataset, bool(shuffle), **options)
        self.sampler: Any = self._own if sampler is None else sampler
        self.batch_sampler: Any = batch_sampler
        if self.batch_size is not None:
            self.batch_sampler = torch.utils.data.BatchSampler(
                self.sampler, self.batch_size, drop_last
            )

        self._memory_format = memory_format
        self._own_settings: dict[str, Any] = {
            "thread_safe": bool(thread_safe),
            "replace": settings.replaces(on_error),
            "max_errors": settings.optional("max_errors", max_errors),
            "memory_budget": _checks.integer("memory_budget", memory_budget, 1),
            "shuffle_window": settings.window(shuffle_window),
            "device": devices.check(device),
            "is_traced": trace is not None,
        }
        self._source = Source(dataset, self._settings(), self._own)
        self._own._blocks = self._source.blocks
        self._runner = Runner()
        self._draw: Draw | None = None  # of the latest pass that got anywhere
        self._warnings = Warnings()
        self._iterators: weakref.WeakSet[BatchIterator] = weakref.WeakSet()
        self._leaves_ranks_open = distributed is None and sampler is None and batch_sampler is None
        self._check(self._plan())
        self.metrics = MetricsTracker(metrics_dir, trace)
        self.__initialized = True

    def __setattr__(self, name: str, value: Any) -> None:
        if self.__initialized and name in _FIXED:
            raise ValueError(f"{name} attribute should not be set after DataLoader is initialized")
        super().__setattr__(name, value)

    @property
    def num_workers(self) -> int:
        return self._settings().workers(isinstance(self._source.seen, Native))

    @num_workers.setter
    def num_workers(self, num_workers: int | None) -> None:
        self._num_workers = num_workers

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_iterators": None, "_draw": None}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, _iterators=weakref.WeakSet())

    def __len__(self) -> int:
        """The batches of a whole epoch on this rank."""
        return len(self.sampler if self.batch_sampler is None else self.batch_sampler)

    def __iter__(self) -> BatchIterator:
        plan = self._plan()
        self._check(plan)
        iterator = BatchIterator(self, plan)
        self._iterators.add(iterator)
        return iterator

    def set_epoch(self, epoch: int) -> None:
        """Names the next pass's epoch, to a sampler of your own too."""
        self._sampling().set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Where the loader stands after the batches that it has delivered, as plain JSON."""
        sampling = self._sampling()
        position = sampling.to_save(self._draw)
        return state.save(self._source.subject(sampling.kind), self._own.seed, position)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Makes the next pass go on from a saved state, with its seed."""
        sampling = self._plan().sampling
        seed, position = state.load(state_dict, self._source.subject(sampling.kind))
        sampling.load(position)
        self._own.seed, self._own._has_own_seed = seed, True
        self._source.loaded_window, self._draw = position.window, None

    def explain(self) -> str:
        """Says what runs in C and what in Python, and the order, threads and memory in use."""
        return explain(self._plan())

    def close(self) -> None:
        """Stops the threads and frees the memory. The loader can be used again."""
        for iterator in list(self._iterators):
            iterator.close()
        self._runner.close()
        self._source.forget()

    def _settings(self) -> settings.Settings:
        is_batched, device = self.batch_sampler is not None, self._own_settings["device"]
        return settings.Settings(
            num_workers=settings.optional("num_workers", self._num_workers),
            prefetch=settings.optional("prefetch_factor", self.prefetch_factor, 1),
            timeout=self.timeout,
            collation=settings.collation(
                self.collate_fn, is_batched, self._memory_format, self.pin_memory, device
            ),
            process_options={name: getattr(self, name) for name in _FOR_PROCESSES},
            **self._own_settings,
        )

    def _sampling(self) -> Sampling:
        sampler, batch_size, drop_last = unwrap(self.sampler, self.batch_sampler)
        if sampler is self._own and batch_size:
            return OwnSampling(sampler, batch_size, drop_last)
        if self.sampler is self._own:
            # A subclass may have wrapped it. From now on it counts its epochs by itself.
            self._own = copy.copy(self._own)
            self._own._epochs, self.sampler._blocks = Epochs(), None
        return CustomSampling(self._own, CustomSampler(sampler, batch_size, drop_last))

    def _plan(self) -> Plan:
        self._source.settings = self._settings()
        return Plan(self.dataset, self._source.look(), self._source.settings, self._sampling())

    def _check(self, plan: Plan) -> None:
        parts = plan.seen.parts if isinstance(plan.seen, Native) else []
        if isinstance(plan.sampling, OwnSampling) and any(p.pipeline.is_random for p in parts):
            self._own._require_seed("a random transform")
        if not self._leaves_ranks_open or self._own._ranks.shards or machine.group_size() == 1:
            return
        message = (
            f"all {machine.group_size()} ranks would load every sample. Pass distributed=True to "
            "give each its share, or distributed=False if that is what you want"
        )
        if self._own.shuffle:
            raise ValueError(message)
        self._warnings.once("ranks", message)

    def _begin_pass(self, plan: Plan) -> Position:
        sampling, sampler = plan.sampling, plan.sampling.sampler
        if self.pin_memory and not pinning.is_available():
            self._warnings.once("pin", "pin_memory=True has no effect, since torch finds no GPU")
        position = sampling.begin()
        if not isinstance(sampling, OwnSampling):
            return position
        if sampler._epochs.skips_ahead and position.world_size > 1:
            self._warnings.once(
                "unfinished",
                "the last pass was left unfinished, and this one begins the next epoch. Unless "
                "every rank did so, their samples now overlap; call set_epoch before each pass",
            )
        if sampler.shuffle and position.window and isinstance(plan.seen, Native):
            order = functools.partial(sampler._order, position)
            self._warnings.check_mixing(plan.seen.view, order, position.window, sampling.batch_size)
        return position
