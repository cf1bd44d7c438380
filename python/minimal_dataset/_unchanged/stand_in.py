"""Our loader in the place of one of torch's: with its settings, its sampler and its draws."""

from __future__ import annotations

import contextlib
import copy
import dis
import itertools
import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.data import DataLoader as TorchLoader

from minimal_dataset._data.resolve import unwrap_subsets
from minimal_dataset._errors import Error, SampleError
from minimal_dataset._loading.engines.base import RAISED_STOP
from minimal_dataset._loading.engines.work import FirstIndex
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
    assigns = code and any(each.opname == "STORE_ATTR" for each in dis.get_instructions(code))
    return bool(code and (assigns or "dataset" in code.co_names))


class StandIn(DataLoader[Any]):
    """It sees the sampler only through a relay, so it neither shards nor keeps a position."""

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
        is_persistent = loader.persistent_workers and loader.num_workers
        if not (has_workers := is_persistent and loader._iterator is not None):
            self._runner.close()
        batches: Iterator[Any]
        if is_iterable(self.dataset):
            self.generator = loader.generator
            batches = iter(self)
        else:
            indices = iter(loader._index_sampler)
            if not has_workers:
                self._draw_seed(loader.generator or torch.default_generator)
                indices = iter(loader._index_sampler) if loader.num_workers else indices
            batches = _Pass(loader, self, indices, self._resolver.native is not None)
        loader._iterator = batches if is_persistent else None
        return batches

    def _draw_seed(self, source: torch.Generator) -> None:
        """Worker processes make the same draw again, from a copy."""
        self.generator = torch.Generator().set_state(source.get_state())
        self._schedule.seed = seed_from(None, source)
        self._schedule.set_epoch(0)

    def over(self, relay: Relay) -> BatchIterator:
        vars(self)["batch_sampler" if self._auto_collation else "sampler"] = relay
        return iter(self)

    def outline(self) -> list[Any]:
        """It changes with the dataset's attributes, their lists and its transforms' settings."""
        datasets = (self.dataset, *self._resolver.members)
        values = [value for each in datasets for value in vars(each).values()]
        return [
            value if type(value) is list else repr(value) if callable(value) else id(value)
            for value in (*values, *unwrap_subsets(self.dataset)[1])
        ]


def _with_its_kind(batch: Any) -> list[Any]:
    indices = list(batch)
    with contextlib.suppress(TypeError, IndexError):
        if type(batch) is not list:
            indices[0] = FirstIndex(operator.index(indices[0]))
            indices[0].batch = batch
    return indices


class _Pass(Iterator[Any]):
    """It knows each batch's indices, so torch's code can make one that ours cannot. It must not
    hold the loader, which may hold it."""

    _batches: BatchIterator | None = None
    _is_shut = False

    def __init__(
        self, loader: Any, stand_in: StandIn, indices: Iterator[Any], is_native: bool
    ) -> None:
        self._stand_in, self._is_native, self._sampler = stand_in, is_native, loader._index_sampler
        self._is_batched: bool = loader._auto_collation
        fetcher: Any = torch.utils.data._utils.fetch._MapDatasetFetcher
        self._in_python = fetcher(loader.dataset, self._is_batched, loader.collate_fn, False).fetch
        listed = _with_its_kind if hasattr(loader.dataset, "__getitems__") else list
        (self._due,) = itertools.tee(map(listed, indices) if self._is_batched else indices, 1)
        self._sees_changes = not loader.num_workers  # at once, as torch would
        if loader.num_workers:
            next(self._upcoming(), None)
        self._start()

    def __len__(self) -> int:
        return len(self._sampler)

    @property
    def _workers(self) -> list[Any]:
        return self._batches._workers if self._batches is not None else []

    def _shutdown_workers(self) -> None:
        self._is_shut = True
        self._stop()
        self._stand_in._runner.close()

    def _stop(self) -> None:
        if self._batches is not None:
            self._batches.close()
        self._batches = None

    def _upcoming(self) -> Iterator[Any]:
        return itertools.tee(self._due)[1]

    def _start(self) -> BatchIterator:
        self._stop()
        due, keep = self._due, len if self._is_batched else lambda _: True
        relay = Relay(lambda: filter(keep, itertools.tee(due)[1]), is_of_fixed_kind(self._sampler))
        self._batches = self._stand_in.over(relay)
        self._outline = self._sees_changes and list(map(copy.copy, self._stand_in.outline()))
        return self._batches

    def _is_outdated(self) -> bool:
        try:
            return self._sees_changes and self._outline != self._stand_in.outline()
        except (ValueError, RuntimeError):  # one array was put in another's place
            return True

    def _take(self) -> Any:
        batches = self._start() if self._batches is None or self._is_outdated() else self._batches
        try:
            return next(batches)
        except BaseException as error:
            if isinstance(error, RuntimeError) and RAISED_STOP in str(error):
                raise StopIteration from error
            if self._is_native and not isinstance(error, SampleError | StopIteration):
                self._stop()  # ours might try the same batch again
            raise

    def __next__(self) -> Any:
        if self._is_shut:
            raise StopIteration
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
