"""DataLoader."""

from __future__ import annotations

import math
import os
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, Literal, TypeVar

import torch

from minimal_dataset import _checks
from minimal_dataset._loading import device as devices
from minimal_dataset._loading import machine, settings, state
from minimal_dataset._loading.advice import Warnings
from minimal_dataset._loading.explain import explain
from minimal_dataset._loading.iterator import BatchIterator
from minimal_dataset._loading.position import Position
from minimal_dataset._loading.recognise import Native
from minimal_dataset._loading.runner import Runner
from minimal_dataset._loading.sampler import LockFreeSampler
from minimal_dataset._loading.source import Source
from minimal_dataset._metrics.tracker import MetricsTracker

_Sample = TypeVar("_Sample", covariant=True)


class DataLoader(Generic[_Sample]):
    """Batches from a map-style dataset, with `torch.utils.data.DataLoader`'s arguments.

    Args:
        num_workers: Threads. By default, this process's share of the CPUs.
        prefetch_factor: Batches that are made ahead, in all.
        seed: Decides the order and the random transforms. By default it is drawn from `generator`,
            else from torch's global one.
        distributed: Give each rank its own share of the samples.
        rank, world_size: By default from torch.distributed, else the launcher's variables.
        pad: Repeat a few samples, so that all ranks take equal steps.
        thread_safe: Run a dataset that is written in Python on threads, not in processes.
        on_error: "raise" a SampleError for a bad sample, or "replace" it with another.
        max_errors: How many samples a pass may replace; None for any number.
        memory_budget: Bytes of stored data that may be held, beside the batches.
        shuffle_window: Bytes within which samples are mixed; None for an exact shuffle.
        memory_format: torch.contiguous_format or torch.channels_last.
        device: Where batches are delivered.
        metrics_dir: A folder for each pass's `metrics.summary()`.
        trace: A file for a Chrome trace of the threads and queues.

    Its attributes cannot be changed, since that would have no effect.
    """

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
        process_options = {
            "timeout": timeout,
            "worker_init_fn": worker_init_fn,
            "multiprocessing_context": multiprocessing_context,
            "persistent_workers": persistent_workers,
            "generator": generator,
        }
        settings.check_as_torch_does(
            dataset,
            num_workers,
            batch_size=batch_size,
            shuffle=shuffle,
            sampler=sampler,
            batch_sampler=batch_sampler,
            drop_last=drop_last,
            prefetch_factor=prefetch_factor,
            **process_options,
        )
        is_batched = batch_size is not None
        checked = settings.Settings(
            batch_size=batch_size or 1,
            drop_last=drop_last,
            num_workers=settings.optional("num_workers", num_workers),
            prefetch=settings.optional("prefetch_factor", prefetch_factor, 1),
            timeout=timeout,
            thread_safe=bool(thread_safe),
            replace=settings.replaces(on_error),
            max_errors=settings.optional("max_errors", max_errors),
            memory_budget=_checks.integer("memory_budget", memory_budget, 1),
            shuffle_window=settings.window(shuffle_window),
            collation=settings.collation(collate_fn, is_batched, memory_format, pin_memory, device),
            device=devices.check(device),
            is_traced=trace is not None,
            process_options=process_options,
        )

        custom = sampler if batch_sampler is None else batch_sampler
        if type(sampler) is LockFreeSampler and sampler.data_source is dataset:
            own, custom = sampler, None
        else:
            own = LockFreeSampler(
                dataset,
                bool(shuffle),
                seed=seed,
                generator=generator,
                distributed=distributed,
                rank=rank,
                world_size=world_size,
                pad=pad,
                drop_last=drop_last,
            )
        source = Source(dataset, checked, own)
        own._blocks = source.blocks
        self._runner = Runner(source, checked, own, custom, batch_sampler is not None)
        self._warnings = Warnings(checked)
        self._iterators: weakref.WeakSet[BatchIterator] = weakref.WeakSet()
        self._leaves_ranks_open = distributed is None and sampler is None and batch_sampler is None
        self._check_ranks(source.look())

        self.dataset = dataset
        self.batch_size = batch_size if batch_sampler is None else None
        self.sampler: Any = own if sampler is None else sampler
        self.batch_sampler: Any = batch_sampler
        if self.batch_size is not None:
            self.batch_sampler = torch.utils.data.BatchSampler(
                self.sampler, self.batch_size, drop_last
            )
        self.num_workers = source.workers(source.seen)
        self.collate_fn = collate_fn or (
            torch.utils.data.default_collate if is_batched else torch.utils.data.default_convert
        )
        self.pin_memory = pin_memory
        self.drop_last = drop_last
        self.timeout = timeout
        self.worker_init_fn = worker_init_fn
        self.multiprocessing_context = multiprocessing_context
        self.generator = generator
        self.prefetch_factor = prefetch_factor
        self.persistent_workers = persistent_workers
        self.pin_memory_device = pin_memory_device
        self.in_order = in_order
        self.metrics = MetricsTracker(metrics_dir, trace)
        self._fixed = frozenset(name for name in vars(self) if not name.startswith("_"))

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self).get("_fixed", ()) and value is not getattr(self, name):
            raise ValueError(f"{name} attribute should not be set after DataLoader is initialized")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_iterators": None}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, _iterators=weakref.WeakSet())

    def __len__(self) -> int:
        """The batches of a whole epoch on this rank."""
        return len(self.sampler if self.batch_sampler is None else self.batch_sampler)

    def __iter__(self) -> BatchIterator:
        seen = self._runner.source.look()
        self._check_ranks(seen)
        iterator = BatchIterator(self, seen)
        self._iterators.add(iterator)
        return iterator

    def set_epoch(self, epoch: int) -> None:
        """Names the next pass's epoch, to a sampler of your own too."""
        self._runner.sampler.set_epoch(epoch)
        for sampler in self._custom_samplers():
            if hasattr(sampler, "set_epoch"):
                sampler.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Where the loader stands after the batches that it has delivered, as plain JSON."""
        runner = self._runner
        position = self._fit(runner.sampler._epochs.to_save())
        subject = runner.source.subject(runner.custom is not None)
        return state.save(subject, runner.sampler.seed, position)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Makes the next pass go on from a saved state, with its seed."""
        runner = self._runner
        runner.source.look()
        seed, position = state.load(state_dict, runner.source.subject(runner.custom is not None))
        runner.sampler.seed, runner.sampler._has_own_seed = seed, True
        runner.sampler._epochs.load(position)
        runner.source.loaded_window = position.window

    def explain(self) -> str:
        """Says what runs in C and what in Python, and the order, threads and memory in use."""
        return explain(self._runner)

    def close(self) -> None:
        """Stops the threads and frees the memory. The loader can be used again."""
        for iterator in list(self._iterators):
            iterator.close()
        self._runner.close()

    def _check_ranks(self, seen: Native | str) -> None:
        sampler = self._runner.sampler
        is_random = isinstance(seen, Native) and any(part.pipeline.is_random for part in seen.parts)
        if is_random and self._runner.custom is None:
            sampler._require_seed("a random transform")
        if not self._leaves_ranks_open or sampler._ranks.shards or machine.group_size() == 1:
            return
        message = (
            f"all {machine.group_size()} ranks would load every sample. Pass distributed=True to "
            "give each its share, or distributed=False if that is what you want"
        )
        if sampler.shuffle:
            raise ValueError(message)
        self._warnings.once("ranks", message)

    def _custom_samplers(self) -> list[Any]:
        custom = self._runner.custom
        return [] if custom is None else [custom, getattr(custom, "sampler", None)]

    def _fit(self, position: Position) -> Position:
        """The position as the present ranks, data and sampler have it."""
        runner = self._runner
        if runner.custom is None:
            return runner.sampler._fit(position)
        if not position.is_begun:
            position.world_size = runner.ranks()[1]
            position.sampler_epoch = self._custom_epoch()
        return position

    def _custom_epoch(self) -> int | None:
        epochs = (getattr(sampler, "epoch", None) for sampler in self._custom_samplers())
        return next((epoch for epoch in epochs if type(epoch) is int), None)

    def _resume_custom(self, position: Position) -> Position:
        if position.sampler_epoch != self._custom_epoch():  # it was moved on to another epoch
            return self._fit(Position(position.epoch + 1))
        if position.world_size != self._runner.ranks()[1] and not position.finished:
            raise ValueError(
                f"the state was saved in mid-epoch by {position.world_size} ranks, and what your "
                "sampler left cannot be shared out anew; call set_epoch with the next epoch"
            )
        return position

    def _begin_pass(self, seen: Native | str) -> Position:
        runner, sampler = self._runner, self._runner.sampler
        if sampler._epochs.skips_ahead and runner.custom is None and sampler.world_size > 1:
            self._warnings.once(
                "unfinished",
                "the last pass was left unfinished, and this one begins the next epoch. Unless "
                "every rank did so, their samples now overlap; call set_epoch before each pass",
            )
        position = self._fit(sampler._epochs.upcoming())
        if runner.custom is not None:
            return self._resume_custom(position)
        if sampler.shuffle and position.window and isinstance(seen, Native):
            self._warnings.check_mixing(seen, lambda: sampler._order(position), position.window)
        return position

    def _advance(self, position: Position, size: int) -> None:
        runner = self._runner
        position.batches += 1
        if runner.custom is not None:
            position.taken += size
            position.finished = position.batches >= self._length_or_endless()
            return
        position.taken += runner.settings.batch_size
        needed = runner.settings.batch_size if runner.settings.drop_last else 1
        position.finished = runner.sampler._longest_share(position) - position.taken < needed

    def _length_or_endless(self) -> float:
        try:
            return len(self)
        except (TypeError, NotImplementedError):
            return math.inf
