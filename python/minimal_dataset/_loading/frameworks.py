"""What Accelerate and Lightning need, beyond a subclass of torch's loader. Neither is imported."""

from __future__ import annotations

import sys
import traceback
import weakref
from typing import Any

_ACCELERATE = "accelerate.data_loader"
_loaders: weakref.WeakSet[Any] = weakref.WeakSet()


def is_lightning_calling() -> bool:
    frames = traceback.walk_stack(sys._getframe())
    names = (frame.f_globals.get("__name__", "") for frame, _ in frames)
    return any(name.endswith("utilities.combined_loader") and "lightning" in name for name in names)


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
    kind = getattr(sys.modules.get(_ACCELERATE), "SkipBatchSampler", None)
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
        _loaders.add(loader := origin._with_batches(options["batch_sampler"]))
        return loader


def _share_epochs(adapter_class: Any) -> None:
    """It names an epoch before each pass, and knows nothing of a state or an unfinished pass."""
    set_epoch, iterate = adapter_class.set_epoch, adapter_class.__iter__

    def set_epoch_of_both(adapter: Any, epoch: int) -> None:
        set_epoch(adapter, epoch)
        if adapter.base_dataloader in _loaders:
            adapter.base_dataloader.set_epoch(epoch)

    def iterate_from_ours(adapter: Any) -> Any:
        if adapter.base_dataloader in _loaders:
            upcoming = adapter.base_dataloader._own._epochs.upcoming()
            adapter.iteration = max(adapter.iteration, upcoming.epoch)
        return iterate(adapter)

    adapter_class.set_epoch, adapter_class.__iter__ = set_epoch_of_both, iterate_from_ours


def register(loader: Any) -> None:
    """Accelerate makes a new loader from the parts of the one that it prepares. That would be
    torch's, without the core's threads, its reading of blocks, or our arguments."""
    _loaders.add(loader)
    module: Any = sys.modules.get(_ACCELERATE)
    if hasattr(module, "DataLoaderAdapter") and not isinstance(module.DataLoader, _Rebuilder):
        module.DataLoader = _Rebuilder("DataLoader", (), {"original": module.DataLoader})
        _share_epochs(module.DataLoaderShard)
        _share_epochs(module.DataLoaderDispatcher)
