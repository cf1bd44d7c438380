"""What Accelerate and Lightning need, beyond a subclass of torch's loader. Neither is imported."""

from __future__ import annotations

import copy
import functools
import sys
import traceback
import weakref
from typing import Any

from minimal_dataset._loading.schedule import Schedule
from minimal_dataset._loading.user_sampler import ACCELERATE

_FABRICS = ("lightning.fabric.wrappers", "lightning_fabric.wrappers")
# Our loaders, each with a weak proxy of its schedule.
_loaders: weakref.WeakKeyDictionary[Any, Schedule] = weakref.WeakKeyDictionary()
# Of each loader that Accelerate made from one of the user's, the latter; and of that, the wrapper.
_origins: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
_wrappers: weakref.WeakKeyDictionary[Any, weakref.ref[Any]] = weakref.WeakKeyDictionary()
_prepared: weakref.WeakSet[Any] = weakref.WeakSet()


def is_lightning_calling() -> bool:
    frames = traceback.walk_stack(sys._getframe())
    names = (frame.f_globals.get("__name__", "") for frame, _ in frames)
    return any(name.endswith("utilities.combined_loader") and "lightning" in name for name in names)


def is_lightning_measuring() -> bool:
    """It takes a loader's length once for all epochs, or else runs each until it ends."""
    return any(
        frame.f_code.co_name == "sized_len" and "lightning" in frame.f_globals.get("__name__", "")
        for frame, _ in traceback.walk_stack(sys._getframe())
    )


def _origin(dataset: Any, batch_sampler: Any) -> Any:
    """The loader of ours whose batch sampler that is or wraps, or None."""
    while batch_sampler is not None:
        for loader in list(_loaders):
            if loader.batch_sampler is batch_sampler and loader.dataset is dataset:
                return loader
        batch_sampler = getattr(batch_sampler, "batch_sampler", None)
    return None


def without_skip(batch_sampler: Any) -> tuple[Any, int]:
    """And the batches that Accelerate's `skip_first_batches` leaves out, which resuming does."""
    kind = getattr(sys.modules.get(ACCELERATE), "SkipBatchSampler", None)
    if type(batch_sampler) is not kind:
        return batch_sampler, 0
    inner, skipped = without_skip(batch_sampler.batch_sampler)
    return inner, skipped + batch_sampler.skip_batches


class _Rebuilder(type):
    """Takes the place of torch's class inside Accelerate, and is that for all but our loaders."""

    original: Any

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, cls.original)

    def __call__(cls, dataset: Any, *arguments: Any, **options: Any) -> Any:
        if (origin := _origin(dataset, options.get("batch_sampler"))) is None:
            return cls.original(dataset, *arguments, **options)
        loader, batches = copy.copy(origin), options["batch_sampler"]
        vars(loader).update(batch_sampler=batches, batch_size=None, needs_sharding=False)
        _loaders[loader], _origins[loader] = _loaders[origin], _origins.get(origin, origin)
        return loader


def prepared(loader: Any) -> Any:
    """What Accelerate iterates over in its place, and so has its state; or None."""
    return _wrappers[loader]() if loader in _wrappers else None


def note_preparing(loader: Any) -> None:
    _prepared.add(loader)


def is_replaced(loader: Any) -> bool:
    """Whether Accelerate has made torch's loader of it, as it does for an iterable dataset."""
    return loader in _prepared and loader not in _wrappers


def use_directly(loader: Any) -> None:
    _prepared.discard(loader)
    _wrappers.pop(loader, None)


def _note_wrapper(adapter: Any) -> None:
    if adapter.base_dataloader in _origins:
        _wrappers[_origins[adapter.base_dataloader]] = weakref.ref(adapter)


def _share_epochs(adapter_class: Any) -> None:
    """It names an epoch before each pass, and knows nothing of a state or an unfinished pass."""
    make, set_epoch = adapter_class.__init__, adapter_class.set_epoch
    iterate = adapter_class.__iter__

    @functools.wraps(make)
    def make_and_note(adapter: Any, *arguments: Any, **options: Any) -> None:
        make(adapter, *arguments, **options)
        _note_wrapper(adapter)

    def set_epoch_of_both(adapter: Any, epoch: int) -> None:
        set_epoch(adapter, epoch)
        if adapter.base_dataloader in _loaders:
            adapter.base_dataloader.set_epoch(epoch)

    def iterate_from_ours(adapter: Any) -> Any:
        if adapter.base_dataloader in _loaders:
            upcoming = _loaders[adapter.base_dataloader].upcoming()
            adapter.iteration = max(adapter.iteration, upcoming.epoch)
            _note_wrapper(adapter)
        return iterate(adapter)

    adapter_class.set_epoch, adapter_class.__iter__ = set_epoch_of_both, iterate_from_ours
    adapter_class.__init__ = make_and_note


def _show_through(wrapper_class: Any) -> None:
    """Fabric's wrapper hides the loader's methods, and names epochs by its own count from 0."""
    iterate = wrapper_class.__iter__

    def attribute(wrapper: Any, name: str) -> Any:
        if vars(wrapper).get("_dataloader") not in _loaders or name.startswith("_"):
            raise AttributeError(name)
        return getattr(wrapper._dataloader, name)

    def iterate_from_ours(wrapper: Any) -> Any:
        if wrapper._dataloader in _loaders:
            wrapper._num_iter_calls = _loaders[wrapper._dataloader].upcoming().epoch
        return iterate(wrapper)

    wrapper_class.__getattr__, wrapper_class.__iter__ = attribute, iterate_from_ours


def register(loader: Any, schedule: Schedule) -> None:
    """Accelerate makes a new loader from the parts of the one that it prepares. That would be
    torch's, without the core's threads, its reading of blocks, or our arguments."""
    _loaders[loader] = weakref.proxy(schedule)
    module: Any = sys.modules.get(ACCELERATE)
    if hasattr(module, "DataLoaderAdapter") and not isinstance(module.DataLoader, _Rebuilder):
        module.DataLoader = _Rebuilder("DataLoader", (), {"original": module.DataLoader})
        _share_epochs(module.DataLoaderShard)
        _share_epochs(module.DataLoaderDispatcher)
    for name in _FABRICS:
        wrapper_class = getattr(sys.modules.get(name), "_FabricDataLoader", None)
        if wrapper_class and not hasattr(wrapper_class, "__getattr__"):
            _show_through(wrapper_class)
