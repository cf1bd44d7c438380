"""Our loader in the place of one of torch's: with its settings, its sampler and its draws."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils.data import DataLoader as TorchLoader

from minimal_dataset._errors import Error, SampleError
from minimal_dataset._loading.engines.base import RAISED_STOP
from minimal_dataset._loading.explain import steps
from minimal_dataset._loading.iterator import BatchIterator
from minimal_dataset._loading.loader import DataLoader
from minimal_dataset._loading.options import FOR_PROCESSES, is_iterable
from minimal_dataset._loading.plan import Plan
from minimal_dataset._loading.schedule import seed_from
from minimal_dataset._loading.user_sampler import Relay, is_of_fixed_kind

_USUAL_PREFETCH = 2
_END: Any = object()


def obstacle(loader: Any) -> str:
    """Why ours cannot stand in for it, whatever its dataset is; or nothing."""
    if getattr(loader._get_iterator, "__func__", None) is not TorchLoader._get_iterator:
        return f"{type(loader).__name__} has an iterator of its own"
    if torch.get_default_device().type != "cpu":
        return "torch's default device is not the CPU"
    return ""


def _may_change_dataset(worker_init_fn: Any) -> bool:
    function = getattr(worker_init_fn, "func", worker_init_fn)  # of a partial
    code = getattr(function, "__code__", getattr(type(function).__call__, "__code__", None))
    return bool(code and {"get_worker_info", "dataset"} <= set(code.co_names))


class StandIn(DataLoader[Any]):
    """It sees the sampler only through a relay, so it neither shards nor keeps a position."""

    _has_workers = False  # persistent ones, which torch seeds once

    def __init__(self, loader: Any) -> None:
        order: dict[str, Any] = {"batch_sampler": Relay()}
        if is_iterable(loader.dataset):
            order = {"batch_size": loader.batch_size, "drop_last": loader.drop_last}
        elif not loader._auto_collation:
            order = {"batch_size": None, "sampler": Relay()}
        unused = torch.Generator()
        super().__init__(loader.dataset, **order, distributed=False, generator=unused)

    def check_worker_number_rationality(self) -> None:
        """torch's loader has given that warning."""

    def fits(self, loader: Any) -> bool:
        is_alike = self._auto_collation == loader._auto_collation
        return self.dataset is loader.dataset and is_alike

    def follow(self, loader: Any) -> tuple[Plan, str]:
        """Takes its settings as they are now. Gives the plan, and any reason for Python."""
        workers, prefetch = loader.num_workers, loader.prefetch_factor
        vars(self).update(
            {name: getattr(loader, name) for name in (*FOR_PROCESSES, "collate_fn")},
            num_workers=workers or None,
            prefetch_factor=prefetch * workers
            if prefetch and prefetch != _USUAL_PREFETCH
            else None,
            pin_memory=loader.pin_memory and torch.cuda.is_available(),
        )
        is_changed = workers and _may_change_dataset(loader.worker_init_fn)
        self._resolver.refusal = "your worker_init_fn may change it" if is_changed else ""
        plan = self._refresh()
        self.in_order = bool(plan.native) or getattr(loader, "in_order", True)
        return plan, self._resolver.python_reason

    def steps(self) -> list[tuple[str, str]]:
        return steps(self._plan(), self._resolver.python_reason)

    def begin(self, loader: Any) -> Iterator[Any]:
        """It calls the sampler and draws from the generator just as torch's iterator would."""
        if is_iterable(self.dataset):
            self.generator = loader.generator
            return iter(self)
        indices = iter(loader._index_sampler)
        if not self._has_workers:
            source = loader.generator or torch.default_generator
            self.generator = torch.Generator().set_state(source.get_state())
            self._schedule.seed = seed_from(None, source)
            self._schedule.set_epoch(0)
            indices = iter(loader._index_sampler) if loader.num_workers else indices
        self._has_workers = bool(loader.persistent_workers and loader.num_workers)
        return _Pass(loader, self, indices, self._resolver.native is not None)

    def over(self, relay: Relay) -> BatchIterator:
        vars(self)["batch_sampler" if self._auto_collation else "sampler"] = relay
        return iter(self)

    def outline(self) -> list[Any]:
        """It changes when an attribute of the dataset is assigned, or a transform is edited."""
        datasets = (self.dataset, *self._resolver.members)
        values = (value for each in datasets for value in vars(each).values())
        return [repr(value) if callable(value) else id(value) for value in values]


class _Pass(Iterator[Any]):
    """It knows each batch's indices, so torch's code can make one that ours cannot."""

    def __init__(
        self, loader: Any, stand_in: StandIn, indices: Iterator[Any], is_native: bool
    ) -> None:
        self._loader, self._stand_in, self._is_native = loader, stand_in, is_native
        self._is_batched: bool = loader._auto_collation
        (self._due,) = itertools.tee(map(list, indices) if self._is_batched else indices, 1)
        # Without workers, torch would see a change to the dataset at once.
        self._outline: Callable[[], Any] = list if loader.num_workers else stand_in.outline
        if loader.num_workers:
            next(self._upcoming(), None)
        self._batches: BatchIterator | None = self._start()

    def __len__(self) -> int:
        return len(self._loader._index_sampler)

    @property
    def _workers(self) -> list[Any]:
        return self._batches._workers if self._batches is not None else []

    def _shutdown_workers(self) -> None:
        if self._batches is not None:
            self._batches.close()
        self._batches = None

    def _upcoming(self) -> Iterator[Any]:
        return itertools.tee(self._due)[1]

    def _start(self) -> BatchIterator:
        due, is_fixed = self._due, is_of_fixed_kind(self._loader._index_sampler)
        keep = len if self._is_batched else lambda _: True
        relay = Relay(lambda: filter(keep, itertools.tee(due)[1]), is_fixed)
        batches = self._stand_in.over(relay)
        self._last_outline = self._outline()
        return batches

    def _in_python(self, indices: Any) -> Any:
        loader = self._loader
        arguments = loader.dataset, self._is_batched, loader.collate_fn, loader.drop_last
        fetcher: Any = torch.utils.data._utils.fetch._MapDatasetFetcher
        return fetcher(*arguments).fetch(indices)

    def _take(self) -> Any:
        if self._batches is None or self._last_outline != self._outline():
            self._shutdown_workers()
            self._batches = self._start()
        try:
            return next(self._batches)
        except BaseException as error:
            if isinstance(error, RuntimeError) and RAISED_STOP in str(error):
                raise StopIteration from error
            if self._is_native and not isinstance(error, SampleError | StopIteration):
                self._shutdown_workers()  # ours might try the same batch again
            raise

    def __next__(self) -> Any:
        indices = next(self._upcoming(), _END)
        try:
            if indices is _END or not self._is_batched or indices:
                return self._take()
        except Error:
            if not self._is_native or indices is _END:
                raise
        finally:
            next(self._due, None)
        return self._in_python(indices)
