"""DataLoader."""

from __future__ import annotations

import copy
import inspect
import os
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeVar

import torch

from minimal_dataset import _checks, _machine
from minimal_dataset._data.resolve import Native
from minimal_dataset._loading import device as devices
from minimal_dataset._loading import frameworks, pinning, settings, share, state
from minimal_dataset._loading.custom import CustomSampler
from minimal_dataset._loading.explain import explain
from minimal_dataset._loading.guard import Guard
from minimal_dataset._loading.iterator import BatchIterator
from minimal_dataset._loading.position import Position
from minimal_dataset._loading.runner import Plan, Runner
from minimal_dataset._loading.sampler import LockFreeSampler, is_ours
from minimal_dataset._loading.sampling import CustomSampling, Draw, OwnSampling, Sampling, unwrap
from minimal_dataset._loading.source import Source
from minimal_dataset._metrics.tracker import MetricsTracker

_Sample = TypeVar("_Sample", covariant=True)

_FOR_PROCESSES = (
    "timeout",
    "worker_init_fn",
    "multiprocessing_context",
    "persistent_workers",
    "generator",
)


class DataLoader(torch.utils.data.DataLoader[_Sample]):
    """Batches from a map-style dataset, with `torch.utils.data.DataLoader`'s arguments.

    Args:
        num_workers: The core's threads, by default this process's share of the CPUs. If it is
            given, your Python code runs in as many processes; if not, on the calling thread.
        prefetch_factor: Batches that are made ahead, in all.
        seed: Decides the order and the random transforms, in Python too. By default it is drawn
            from `generator`, else from torch's global one, and Python is seeded as under torch.
        distributed: Give each rank its own share of the samples. Without it, Lightning and
            Accelerate shard this loader as they do torch's.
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

    multiprocessing_context: Any = None  # torch's property needs worker processes
    _wrapped: LockFreeSampler | None = None  # our sampler, once another has been put around it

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
        self._show_arguments(locals())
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
        self.num_workers = num_workers
        checked = settings.check_as_torch_does(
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
        self.multiprocessing_context = checked.multiprocessing_context

        order = {"seed": seed, "distributed": distributed, "rank": rank, "world_size": world_size}
        given, size, _ = unwrap(sampler, batch_sampler)
        if size and is_ours(given) and given.data_source is dataset:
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
        self._is_left_whole = (
            sampler is None and batch_sampler is None and self._own._ranks.are_open
        )
        if not self._own._ranks.are_open:
            sampler, batch_sampler = share.for_ranks(sampler, batch_sampler, self._own)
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
        self._source = Source(dataset, self._settings(), self._own, size or batch_size or 1)
        self._own._layout = self._source
        self._runner = Runner()
        self._draw: Draw | None = None  # of the latest pass that got anywhere
        self._guard = Guard()
        self._iterators: weakref.WeakSet[BatchIterator] = weakref.WeakSet()
        self._plan()
        self.metrics = MetricsTracker(metrics_dir, trace)
        frameworks.register(self)
        self.__initialized = True  # as torch's class names it

    def _show_arguments(self, arguments: dict[str, Any]) -> None:
        """Lightning makes a loader again from those attributes that are named as its arguments."""
        for name, parameter in inspect.signature(DataLoader.__init__).parameters.items():
            if (
                parameter.kind is parameter.KEYWORD_ONLY
                and arguments[name] is not parameter.default
            ):
                vars(self).setdefault(name, arguments[name])

    @property
    def num_workers(self) -> int:
        return self._settings().workers(isinstance(self._source.seen, Native))

    @num_workers.setter
    def num_workers(self, num_workers: int | None) -> None:
        vars(self)["num_workers"] = num_workers

    @property
    def _is_accelerate_prepared(self) -> bool:
        """Accelerate asks this first, and leaves such a loader as it is."""
        frameworks.register(self)
        return not self._own._ranks.are_open

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, _: bool) -> None:
        pass

    def _with_batches(self, batch_sampler: Any) -> DataLoader[_Sample]:
        """For Accelerate: the same loader, under a batch sampler that wraps this one's."""
        other = copy.copy(self)
        vars(other).update(batch_sampler=batch_sampler, batch_size=None, _is_left_whole=False)
        return other

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_iterators": None, "_draw": None}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, _iterators=weakref.WeakSet())

    def __len__(self) -> int:
        """The batches of a whole epoch on this rank."""
        return len(self.sampler if self.batch_sampler is None else self.batch_sampler)

    def __iter__(self) -> BatchIterator:  # type: ignore[override]
        plan = self._plan()
        frameworks.use_directly(self)
        if self._is_left_whole and _machine.group_size() > 1:
            self._guard.object_to_whole(self._own.shuffle)
        iterator = BatchIterator(self, plan)
        self._iterators.add(iterator)
        return iterator

    def set_epoch(self, epoch: int) -> None:
        """Names the next pass's epoch, to a sampler of your own too."""
        if (prepared := frameworks.prepared(self)) is not None:
            prepared.set_epoch(epoch)
        self._sampling().set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Where the loader stands after the batches that it has delivered, as plain JSON."""
        if (prepared := frameworks.prepared(self)) is not None:
            return dict(prepared.state_dict())
        sampling = self._sampling()
        position = sampling.to_save(self._draw)
        return state.save(self._source.subject(sampling.kind), self._own.seed, position)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Makes the next pass go on from a saved state, with its seed."""
        if (prepared := frameworks.prepared(self)) is not None:
            prepared.load_state_dict(state_dict)
            return
        plan = self._plan()
        sampling = plan.sampling
        # Lightning loads it unasked, and under torch's loader would go on from any checkpoint.
        is_offered = self._own._ranks.are_open and frameworks.is_lightning_calling()
        try:
            seed, position = state.load(state_dict, self._source.subject(sampling.kind))
            sampling.load(position, is_offered)
        except ValueError as error:
            if not is_offered:
                raise
            self._guard.warnings.once("state", f"the epoch's order begins anew, since {error}")
            return
        self._own.seed, self._own._has_own_seed = seed, True
        if self._wrapped is not None:
            self._wrapped.seed = seed
        self._source.loaded, self._draw = position, None
        self._guard.note_loaded_state(plan, position)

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
            num_workers=settings.optional("num_workers", vars(self)["num_workers"]),
            prefetch=settings.optional("prefetch_factor", self.prefetch_factor, 1),
            timeout=self.timeout,
            collation=settings.collation(
                self.collate_fn, is_batched, self._memory_format, self.pin_memory, device
            ),
            process_options={name: getattr(self, name) for name in _FOR_PROCESSES},
            **self._own_settings,
        )

    def _sampling(self) -> Sampling:
        batch_sampler = frameworks.without_skip(self.batch_sampler)[0]
        sampler, batch_size, drop_last = unwrap(self.sampler, batch_sampler)
        if sampler is self._own and batch_size:
            return OwnSampling(sampler, batch_size, drop_last)
        if self.sampler is self._own and not isinstance(sampler, share.Share):
            # A subclass or Accelerate may have wrapped it. From now on it counts its own epochs.
            self._wrapped, self._own = self._own, self._own._detached()
            self._wrapped._layout = None
        return CustomSampling(self._own, CustomSampler(sampler, batch_size, drop_last))

    def _plan(self) -> Plan:
        self._source.settings = self._settings()
        plan = Plan(self.dataset, self._source.look(), self._source.settings, self._sampling())
        parts = plan.seen.parts if isinstance(plan.seen, Native) else []
        if isinstance(plan.sampling, OwnSampling) and any(p.pipeline.is_random for p in parts):
            self._own._require_seed("a random transform")
        return plan

    def _begin_pass(self, plan: Plan) -> Position:
        if self.pin_memory and not pinning.is_available():
            message = "pin_memory=True has no effect, since torch finds no GPU"
            self._guard.warnings.once("pin", message)
        skipped = frameworks.without_skip(self.batch_sampler)[1]
        return plan.sampling.begin().skipping(skipped, plan.sampling.batch_size)
