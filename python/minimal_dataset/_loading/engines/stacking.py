"""Collating straight into the memory that a worker sends."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils.data._utils import collate

from minimal_dataset._loading.engines.shared_memory import SMALL_BYTES, Sender, is_dense


def _references(holder: Any, key: Any) -> int:
    return sys.getrefcount(holder[key])


_SOLE = _references([[]], 0)  # what it gives where nothing else holds the item


def _is_large(value: Any) -> bool:
    """And so plain that its values are all that `torch.stack` takes from it."""
    is_plain = type(value) is torch.Tensor and is_dense(value) and not value.requires_grad
    return is_plain and value.nbytes > SMALL_BYTES


class Stacker:
    """For `default_collate`, which would use fresh memory in /dev/shm."""

    def __init__(self, sender: Sender) -> None:
        self._sender = sender
        self._stacks: dict[tuple[Any, ...], torch.Tensor] = {}  # by their place in a sample
        self._size = 0
        self._functions: Any = collate.default_collate_fn_map
        self._moves = self._functions.get(torch.Tensor) is collate.collate_tensor_fn
        if self._moves:
            self._functions[torch.Tensor] = self._stack
        # Other rules may look at more than values.
        homes = {getattr(each, "__module__", None) for each in self._functions.values()}
        self._moves &= homes == {__name__, collate.__name__}

    def begin(self, size: int) -> None:
        self._stacks, self._size = {}, size

    def take(self, samples: list[Any]) -> None:
        """Moves the last one's large tensors to their slots, while they are in the CPU's cache.
        The next sample then gets their memory."""
        if self._moves and (self._stacks or len(samples) == 1):
            self._move(samples, len(samples) - 1, (), len(samples) - 1)

    def _move(self, holder: Any, key: Any, path: tuple[Any, ...], slot: int) -> None:
        """Only what the dataset no longer holds, since it might change that later."""
        kind = type(holder[key])
        is_container = kind in (tuple, list, dict)
        if not (is_container or issubclass(kind, torch.Tensor)) or _references(holder, key) > _SOLE:
            return
        if not is_container:
            self._move_tensor(holder, key, path, slot)
            return
        members = holder[key] = list(holder[key]) if kind is tuple else holder[key]  # as in a batch
        for inner in members if kind is dict else range(len(members)):
            self._move(members, inner, (*path, inner), slot)

    def _move_tensor(self, holder: Any, key: Any, path: tuple[Any, ...], slot: int) -> None:
        tensor = holder[key]
        if type(tensor).__module__.startswith("torchvision.tv_tensors."):
            tensor = tensor.as_subclass(torch.Tensor)
            if slot == 0 and type(holder[key].new(0)) is not torch.Tensor:
                return
        if not _is_large(tensor) or not tensor.untyped_storage().resizable():  # NumPy may own it
            return
        if slot == 0:
            self._stacks[path] = self._sender.empty((self._size, *tensor.shape), tensor.dtype)
        stack = self._stacks.get(path)
        if stack is None or (stack.shape[1:], stack.dtype) != (tensor.shape, tensor.dtype):
            return
        memory, empty = StorageWeakRef(tensor.untyped_storage()), tensor.new_empty(0)  # type: ignore[no-untyped-call]
        layout = (tensor.storage_offset(), tensor.shape, tensor.stride())
        holder[key] = stack[slot].copy_(tensor)
        del tensor
        storages: Any = torch.UntypedStorage
        if (shared := storages._new_with_weak_ptr(memory.cdata)) is not None:  # with another view
            holder[key], self._moves = empty.set_(shared, *layout), False

    def _stack(self, samples: Sequence[Any], **options: Any) -> Any:
        first = samples[0]
        if not is_dense(first) or threading.current_thread() is not threading.main_thread():
            return collate.collate_tensor_fn(samples, **options)
        for path, stack in self._stacks.items():
            if len(samples) == len(stack) and all(_is_in(each, stack) for each in samples):
                return self._stacks.pop(path)
        out: Any = self._sender.empty((len(samples), *first.shape), first.dtype)
        if type(first) is not torch.Tensor:  # whose `new` decides the type of the batch
            out = first.new(out._typed_storage()).resize_(out.shape)
        return torch.stack(samples, 0, out=out)  # type: ignore[arg-type]


def _is_in(sample: Any, stack: torch.Tensor) -> bool:
    return type(sample) is torch.Tensor and sample._base is stack


class StackingMode(torch.overrides.TorchFunctionMode):
    """For the `torch.stack` in a user's `collate_fn`."""

    def __init__(self, sender: Sender) -> None:
        super().__init__()
        self._sender = sender

    def __torch_function__(
        self, function: Callable[..., Any], _: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        if function is torch.stack and len(arguments) == 1 and options in (None, {}, {"dim": 0}):
            tensors = arguments[0]
            if tensors and all(_is_large(each) and each.is_contiguous() for each in tensors):
                first, *others = {(each.shape, each.dtype) for each in tensors}
                if not others:
                    options = {"out": self._sender.empty((len(tensors), *first[0]), first[1])}
        return function(*arguments, **options or {})


def has_large_tensor(value: Any) -> bool:
    members = value.values() if type(value) is dict else value
    return (
        any(map(has_large_tensor, members))
        if type(value) in (tuple, list, dict)
        else _is_large(value)
    )
