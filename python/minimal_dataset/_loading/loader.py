"""DataLoader."""

from __future__ import annotations

import dataclasses
import inspect
import os
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeVar

import torch

from minimal_dataset import _machine
from minimal_dataset._data.resolve import Resolver
from minimal_dataset._errors import tell_no_gain
from minimal_dataset._loading import composition, frameworks, state
from minimal_dataset._loading.explain import explain, why_no_gain
from minimal_dataset._loading.groups import Grouping
from minimal_dataset._loading.iterator import BatchIterator
from minimal_dataset._loading.options import ASSIGNABLE, Options, check_as_torch_does, is_iterable
from minimal_dataset._loading.plan import Plan
from minimal_dataset._loading.runner import Runner
from minimal_dataset._loading.sampler import (
    GroupBatchSampler,
    LockFreeSampler,
    ShardedSampler,
    is_ours,
    schedule_of,
    unwrap,
    wrap_for_ranks,
)
from minimal_dataset._loading.user_sampler import UserSampler
from minimal_dataset._metrics.report import deferred_text
from minimal_dataset._metrics.tracker import MetricsTracker

_Sample = TypeVar("_Sample", covariant=True)


class DataLoader(torch.utils.data.DataLoader[_Sample]):
    """Batches from a dataset, with `torch.utils.data.DataLoader`'s arguments.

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
        group_by: An integer for each sample, or a field's name. Each batch holds one group, and at
            each step all ranks have the same.
        thread_safe: Run your Python code on threads.
        defer_images: In worker processes, let the core do Pillow's work, with the same pixels.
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
    _iterator = None  # these three are torch's, which its `len` and some programs read
    _dataset_kind = 0
    _IterableDataset_len_called = None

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
        group_by: Any = None,
        thread_safe: bool = False,
        defer_images: bool = True,
        on_error: Literal["raise", "replace"] = "raise",
        max_errors: int | None = 1000,
        memory_budget: int = 1 << 30,
        shuffle_window: int | Literal["auto"] | None = "auto",
        memory_format: torch.memory_format = torch.contiguous_format,
        device: torch.device | str | int | None = None,
        metrics_dir: str | os.PathLike[str] | None = None,
        trace: str | os.PathLike[str] | None = None,
    ) -> None:
        arguments = dict(locals())
        checked = check_as_torch_does(arguments)
        arguments["multiprocessing_context"] = checked.multiprocessing_context
        arguments["collate_fn"] = collate_fn or checked.collate_fn
        self._show_arguments(arguments)

        order = {"seed": seed, "distributed": distributed, "rank": rank, "world_size": world_size}
        own, size, _ = unwrap(sampler, batch_sampler)
        draws = generator or torch.default_generator
        undrawn = draws.get_state()
        if is_iterable(dataset):
            self._dataset_kind, sampler, shuffle = checked._dataset_kind, checked.sampler, False
            arguments["thread_safe"] = False
        if not (size and is_ours(own) and own.data_source is dataset):
            passed = {name: arguments[name] for name in (*order, "generator", "pad", "drop_last")}
            own = LockFreeSampler(dataset, bool(shuffle), **passed)
        elif any(value is not None for value in order.values()) or not pad:
            raise ValueError(f"give {', '.join(order)} and pad to the LockFreeSampler instead")
        self._schedule = schedule_of(own)
        are_ranks_open = self._schedule.ranks.are_open
        # Whether it is left to a framework. The copy that Accelerate shards has False.
        self.needs_sharding = are_ranks_open and sampler is None and batch_sampler is None
        if not (are_ranks_open or is_iterable(dataset)):
            sampler, batch_sampler = wrap_for_ranks(sampler, batch_sampler, self._schedule)
        self.sampler: Any = own if sampler is None else sampler
        self.batch_size = batch_size if batch_sampler is None else None
        if self.batch_size is not None:
            batch_sampler = torch.utils.data.BatchSampler(self.sampler, self.batch_size, drop_last)
        self.batch_sampler: Any = batch_sampler

        arguments["is_batched"] = batch_sampler is not None
        self._options = Options(*(arguments[field.name] for field in dataclasses.fields(Options)))
        self._resolver = Resolver(dataset)
        self._grouping = Grouping(dataset, group_by, is_batched=batch_sampler is not None)
        size = unwrap(self.sampler, batch_sampler)[1] or 1
        self._schedule.attach(self._resolver, self._options, size, self._grouping)
        self._runner = Runner()
        self._iterators: weakref.WeakSet[BatchIterator] = weakref.WeakSet()
        plan = self._refresh()
        if self.batch_size is not None and not plan.user and self._schedule.has_groups:
            self.batch_sampler = GroupBatchSampler(self.sampler, self.batch_size, drop_last)
        if plan.uses_processes:
            self.check_worker_number_rationality()
        if not (self._schedule.shuffle or (plan.native and plan.native.is_random)):
            draws.set_state(undrawn)  # so that all later draws are as under torch
        self.metrics = MetricsTracker(metrics_dir, trace)
        frameworks.register(self, self._schedule)
        self.__initialized = True  # as torch's class names it

    def _show_arguments(self, arguments: dict[str, Any]) -> None:
        """As attributes: torch's, and ours that were given, from which Lightning makes a loader."""
        for name in ("dataset", "drop_last", "pin_memory_device", *ASSIGNABLE):
            setattr(self, name, arguments[name])
        for name, parameter in inspect.signature(DataLoader.__init__).parameters.items():
            is_keyword = parameter.kind is parameter.KEYWORD_ONLY
            if is_keyword and arguments[name] is not parameter.default:
                vars(self).setdefault(name, arguments[name])

    @property
    def num_workers(self) -> int:
        return self._assigned_options().workers(self._resolver.native is not None)

    @num_workers.setter
    def num_workers(self, num_workers: int | None) -> None:
        vars(self)["num_workers"] = num_workers

    @property
    def _is_accelerate_prepared(self) -> bool:
        """Accelerate asks this first, and leaves such a loader as it is."""
        frameworks.register(self, self._schedule)
        if self._schedule.ranks.are_open:
            frameworks.note_preparing(self)
        return not self._schedule.ranks.are_open

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, _: bool) -> None:
        pass

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_iterators": None}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, _iterators=weakref.WeakSet())

    def __len__(self) -> int:
        """The batches of a whole epoch on this rank."""
        if is_iterable(self.dataset):
            return super().__len__()
        if self._schedule.has_groups and not self._user_sampler():
            mixture = self._schedule.mixture
            if mixture and mixture.epochs_differ and frameworks.is_lightning_measuring():
                raise TypeError("the steps differ from epoch to epoch")
            return self._schedule.count_steps()
        return len(self.sampler if self.batch_sampler is None else self.batch_sampler)

    def __iter__(self) -> BatchIterator:  # type: ignore[override]
        plan = self._refresh()
        frameworks.use_directly(self)
        if self.needs_sharding and _machine.group_size() > 1:
            message = (
                f"all {_machine.group_size()} ranks would load every sample. Pass distributed=True "
                "to give each its share, or distributed=False if that is what you want"
            )
            if self._schedule.shuffle:
                raise ValueError(message)
            self._runner.warnings.once("ranks", message)
        if reason := why_no_gain(plan, self._resolver.python_reason):
            tell_no_gain(f"the loader of {type(self.dataset).__name__}", reason, "no speed")
        iterator = BatchIterator(plan, self._runner, self.metrics.recorder, self.__len__)
        self._iterators.add(iterator)
        return iterator

    def set_epoch(self, epoch: int) -> None:
        """Names the next pass's epoch, to a sampler of your own or an iterable dataset too."""
        if (prepared := frameworks.prepared(self)) is not None:
            prepared.set_epoch(epoch)
        user = self._user_sampler()
        self._schedule.set_epoch(epoch)
        if user and (sampler := user.having("set_epoch")) is not None:
            sampler.set_epoch(epoch)
        if is_iterable(self.dataset) and hasattr(self.dataset, "set_epoch"):
            self.dataset.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Where the loader stands after the batches that it has delivered, as plain JSON, but for
        what your own sampler or iterable dataset puts in."""
        if (prepared := frameworks.prepared(self)) is not None:
            return dict(prepared.state_dict())
        plan = self._plan()
        self._refuse_if_replaced()
        try:
            return state.save(plan, self._runner.user_cursor)
        except TypeError:
            if plan.is_iterable and frameworks.is_lightning_calling():  # which asks every loader
                return {}
            raise

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Makes the next pass go on from a saved state, with its seed."""
        if (prepared := frameworks.prepared(self)) is not None:
            prepared.load_state_dict(state_dict)
            return
        self._refuse_if_replaced()
        plan = self._refresh()
        # Lightning loads it unasked, and under torch's loader would go on from any checkpoint.
        is_offered = self._schedule.ranks.are_open and frameworks.is_lightning_calling()
        if is_offered and plan.is_iterable and not state_dict:
            return
        try:
            position = state.load(plan, state_dict, is_offered)
        except ValueError as error:
            if not is_offered:
                raise
            self._runner.warnings.once("state", f"the epoch's order begins anew, since {error}")
        else:
            self._runner.note_loaded(plan, position)

    def explain(self) -> str:
        """Says what runs in C and what in Python, and the order, threads and memory in use."""
        deferred = deferred_text(self.metrics.summary()["deferred"])
        return explain(self._refresh(), self._resolver.python_reason, deferred)

    def close(self) -> None:
        """Stops the threads and frees the memory. The loader can be used again."""
        for iterator in list(self._iterators):
            iterator.close()
        self._runner.close()
        self._resolver.forget()

    def _refuse_if_replaced(self) -> None:
        if is_iterable(self.dataset) and frameworks.is_replaced(self):
            raise TypeError(
                "Accelerate reads an iterable dataset with torch's loader, so this one has no "
                "position; pass distributed=False, which makes it leave this loader as it is"
            )

    def _assigned_options(self) -> Options:
        assigned = {name: getattr(self, name) for name in ASSIGNABLE if name != "num_workers"}
        assigned["num_workers"] = vars(self)["num_workers"]
        is_batched = self.batch_sampler is not None
        return dataclasses.replace(self._options, is_batched=is_batched, **assigned)

    def _refresh(self) -> Plan:
        """Reads the loader's attributes and the dataset's again."""
        self._options = self._assigned_options()
        self._resolver.is_padded = self._options.padding is not None
        self._resolver.resolve(self._options.shows_samples, self._user_sampler() is not None)
        plan = self._plan()
        composition.check(plan, self._grouping, self._resolver, self._runner.warnings)
        if plan.native and not plan.user and plan.native.is_random:
            plan.schedule.require_seed("a random transform")
        return plan

    def _shows_schedule(self, sampler: Any) -> bool:
        return is_ours(sampler) and schedule_of(sampler) is self._schedule

    def _user_sampler(self) -> UserSampler | None:
        """None while the order is the schedule's own, or an iterable dataset's."""
        if is_iterable(self.dataset):
            return None
        batch_sampler, _ = frameworks.without_skip(self.batch_sampler)
        sampler, size, drop_last = unwrap(self.sampler, batch_sampler)
        if size and self._shows_schedule(sampler):
            return None
        if self._shows_schedule(self.sampler) and not isinstance(sampler, ShardedSampler):
            self._schedule = self._schedule.detach()  # another sampler may wrap ours
            frameworks.register(self, self._schedule)
        return UserSampler(sampler, size, drop_last, self._schedule)

    def _plan(self) -> Plan:
        """With the samplers as they are now, and the rest as it was last read."""
        batch_sampler, skipped = frameworks.without_skip(self.batch_sampler)
        _, size, drop_last = unwrap(self.sampler, batch_sampler)
        dataset, native, user = self.dataset, self._resolver.native, self._user_sampler()
        batching = (size, drop_last, skipped, self._IterableDataset_len_called)
        return Plan(dataset, native, self._options, self._schedule, user, *batching)
