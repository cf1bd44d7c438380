"""What a dataset that runs in Python needs for `on_error="replace"` and `__valid__`."""

from __future__ import annotations

import bisect
import random
from collections.abc import Iterator
from typing import Any, NamedTuple

from torch.utils.data import ConcatDataset, Subset

from minimal_dataset import _core
from minimal_dataset._data.dataset import BaseDataset
from minimal_dataset._data.part import Filler
from minimal_dataset._errors import FormatError, SampleError, StorageError

_MOST_STAND_INS = 1000


def _leaves(dataset: Any) -> Iterator[Any]:
    if type(dataset) is Subset:
        yield from _leaves(dataset.dataset)
    elif type(dataset) is ConcatDataset:
        for member in dataset.datasets:
            yield from _leaves(member)
    else:
        yield dataset


def _get(dataset: Any, index: Any) -> Any:
    """`dataset[index]`, where a Filler stays one through subsets and concatenations."""
    while isinstance(index, Filler) and type(dataset) in (Subset, ConcatDataset):
        if type(dataset) is Subset:
            dataset, index = dataset.dataset, Filler(dataset.indices[index])
        else:
            starts = [0, *dataset.cumulative_sizes]
            member = bisect.bisect(starts, index) - 1
            dataset, index = dataset.datasets[member], Filler(index - starts[member])
    return dataset[index]


class _Wrapper:
    """Its attributes are the dataset's, which a `worker_init_fn` may read and set."""

    def __init__(self, dataset: Any, seed: int) -> None:
        vars(self).update(_dataset=dataset, _seed=seed)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._dataset, self._seed)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._dataset, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._dataset, name, value)

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, index: Any) -> Any:
        return _get(self._dataset, index)


class Guarded(NamedTuple):
    sample: Any
    fault: _core.BadSample | None


class Replacing(_Wrapper):
    """Its samples are Guarded: one that raises gives way to another."""

    def __getitem__(self, index: Any) -> Guarded:
        try:
            return Guarded(_get(self._dataset, index), None)
        except (StorageError, FormatError, MemoryError):
            raise
        except Exception as error:
            return Guarded(self._stand_in(index, error), self._describe(index, error))

    def _describe(self, index: Any, error: Exception) -> _core.BadSample:
        number = int(index) if hasattr(index, "__index__") else -1
        if isinstance(error, SampleError) and error.key is not None and error.file is not None:
            return number, error.key, error.file, error.cause
        return number, str(index), type(self._dataset).__name__, f"{type(error).__name__}: {error}"

    def _stand_in(self, index: Any, error: Exception) -> Any:
        draw = random.Random(f"{self._seed} {index}")
        for other in draw.sample(range(len(self)), min(len(self), _MOST_STAND_INS)):
            try:
                return _get(self._dataset, Filler(other))
            except (StorageError, FormatError, MemoryError):
                raise
            except Exception:
                continue
        raise error


def wrap(dataset: Any, replaces: bool, seed: int) -> Any:
    """The dataset itself, unless it needs more."""
    if replaces:
        return Replacing(dataset, seed)
    hides_fillers = any(
        leaf is not dataset and isinstance(leaf, BaseDataset) and "__valid__" in leaf.fields
        for leaf in _leaves(dataset)
    )
    return _Wrapper(dataset, seed) if hides_fillers else dataset
