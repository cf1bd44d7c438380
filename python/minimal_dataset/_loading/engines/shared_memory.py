"""Batches from a worker process, in blocks of shared memory that are used again.

A block is a memfd, so /dev/shm has no part in it. Its descriptor is sent once, and neither side
keeps one open. Its last byte says whether the receiver has done with it.
"""

from __future__ import annotations

import copyreg
import ctypes
import io
import itertools
import mmap
import os
import pickle
import weakref
from multiprocessing.reduction import DupFd, ForkingPickler
from typing import Any

import torch

from minimal_dataset._memory import memory_at, memory_of

SMALL_BYTES = 32 << 10  # up to which a tensor is pickled, so that to keep labels keeps no block
_SIZES_IN_OCTAVE = 8
_MOST_WASTE = 4  # a block may be so many times the size that is needed
_FREE, _TAKEN = 0, 1

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_ssize_t
_libc.mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long)
_libc.munmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t)


class _Block:
    """A mapping. Python's own would keep a descriptor for each batch that a program keeps."""

    def __init__(self, descriptor: int, size: int, flags: int = 0) -> None:
        access = mmap.PROT_READ | mmap.PROT_WRITE
        self.address = _libc.mmap(None, size, access, mmap.MAP_SHARED | flags, descriptor, 0)
        if self.address == -1:
            raise MemoryError(f"{size:,} bytes of shared memory: {os.strerror(ctypes.get_errno())}")
        weakref.finalize(self, _libc.munmap, self.address, size).atexit = False
        self.memory = memory_at(self.address, size)

    def free(self, forks: int) -> None:
        """Unless a fork has since made a process that may still read it."""
        if forks == _forks:
            self.memory[-1] = _FREE


class _OwnBlock(_Block):
    def __init__(self, number: int, least: int) -> None:
        unit = max((1 << least.bit_length()) // (2 * _SIZES_IN_OCTAVE), mmap.PAGESIZE)
        size = (least // unit + 1) * unit
        self.number, self.last_batch = number, 0
        self.is_held = False  # by a tensor of this process
        self.file = io.FileIO(os.memfd_create("minimal-dataset batch"), "r+")  # until it is sent
        self.file.truncate(size)
        super().__init__(self.file.fileno(), size, mmap.MAP_POPULATE)


def _storage_over(memory: memoryview | bytearray) -> torch.UntypedStorage:
    if not memory:
        return torch.UntypedStorage(0, device="cpu")  # type: ignore[no-untyped-call]
    storage = torch.frombuffer(memory, dtype=torch.uint8).untyped_storage()
    vars(storage)["memory"] = memory  # `share_memory_` moves it, and leaves NumPy's views behind
    return storage


def _storage_in_block(place: int) -> torch.UntypedStorage:
    """A name for pickles, which `_Unpickler` gives its meaning."""
    raise pickle.UnpicklingError(f"block {place} belongs to a message")


def as_it_is(value: Any) -> Any:
    return value


def is_dense(value: Any) -> bool:
    """An ordinary tensor on the CPU, whatever its strides."""
    is_strided = isinstance(value, torch.Tensor) and value.layout is torch.strided
    return is_strided and value.is_cpu and not (value.is_nested or value.is_quantized)


def _is_small_part(tensor: torch.Tensor) -> bool:
    """Of a large storage, such as a row of a dataset that is one tensor."""
    if not is_dense(tensor) or tensor.requires_grad:
        return False
    storage: Any = tensor.untyped_storage()
    return storage.nbytes() > max(2 * tensor.nbytes, SMALL_BYTES) and not storage.is_shared()


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, sender: Sender) -> None:
        self.dispatch_table = copyreg.dispatch_table | ForkingPickler._extra_reducers  # type: ignore[attr-defined]
        super().__init__(file)
        self._sender = sender
        self.used: list[tuple[_OwnBlock, int]] = []  # with the bytes of each

    def place(self, memory: memoryview, address: int = 0) -> int:
        block = self._sender.holding(address)
        if block is None:
            block = self._sender.free_block(len(memory))
            block.memory[: len(memory)] = memory
        block.memory[-1] = _TAKEN
        self.used.append((block, len(memory)))
        return len(self.used) - 1

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor) and _is_small_part(value):
            part = value.clone()
            vars(part).update(vars(value))
            return as_it_is, (part,)
        if type(value) is not torch.UntypedStorage or value.device.type != "cpu":
            return NotImplemented
        if value.is_shared():  # by torch's own means, which carry it for nothing
            return NotImplemented
        if value.nbytes() <= SMALL_BYTES:
            return _storage_over, (bytearray(memory_of(value)),)
        return _storage_in_block, (self.place(memory_of(value), value.data_ptr()),)


class _Message:
    """What goes through the queue. It is unpickled as the value that it holds."""

    def __init__(self, *arguments: Any) -> None:
        self._arguments = arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return _receive, self._arguments


class Sender:
    """For one thread of a worker. It lets go of a block that `patience` batches have not used."""

    def __init__(self, receiver: int, patience: int) -> None:
        self._receiver = receiver
        self._patience = patience
        self._blocks: list[_OwnBlock] = []
        self._numbers = itertools.count(os.getpid() << 32)
        self._batches = 0

    def holding(self, address: int) -> _OwnBlock | None:
        """The block that `empty` gave there, unless it has been sent."""
        unsent = (block for block in self._blocks if block.is_held and block.memory[-1] == _FREE)
        return next((block for block in unsent if block.address == address), None)

    def free_block(self, size: int) -> _OwnBlock:
        free = (block for block in self._blocks if not block.is_held and block.memory[-1] == _FREE)
        fitting = (block for block in free if size < len(block.memory) <= size * _MOST_WASTE)
        if (block := min(fitting, key=lambda each: len(each.memory), default=None)) is None:
            self._blocks.append(block := _OwnBlock(next(self._numbers), size))
        block.last_batch = self._batches
        return block

    def empty(self, shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
        """A tensor that will be sent without a copy."""
        size = torch.Size(shape).numel() * dtype.itemsize
        if size <= SMALL_BYTES:
            return torch.empty(shape, dtype=dtype, device="cpu")
        block = self.free_block(size)
        memory, block.is_held = block.memory[:size], True
        weakref.finalize(memory, setattr, block, "is_held", False).atexit = False
        tensor = torch.empty(0, dtype=dtype, device="cpu")
        return tensor.set_(_storage_over(memory)).resize_(shape)

    def pack(self, value: Any) -> _Message:
        pickler = _Pickler(file := io.BytesIO(), self)
        try:
            pickler.dump(value)
            is_long = file.tell() > SMALL_BYTES  # and so would fill the pipe
            pickled = pickler.place(file.getbuffer()) if is_long else file.getvalue()
        except BaseException:
            for block, _ in pickler.used:
                block.memory[-1] = _FREE
            raise
        new = {}
        for block, _ in pickler.used:
            block.last_batch = self._batches
            if not block.file.closed:
                with block.file:
                    new[block.number] = DupFd(block.file.fileno())
        self._batches += 1
        oldest = self._batches - self._patience
        dropped = [block.number for block in self._blocks if block.last_batch < oldest]
        self._blocks = [block for block in self._blocks if block.last_batch >= oldest]
        used = [(block.number, size) for block, size in pickler.used]
        return _Message(self._receiver, new, dropped, used, pickled)


class Receiver:
    """Keeps the blocks of some workers mapped, since to map one again costs its page faults."""

    def __init__(self) -> None:
        self.blocks: dict[int, _Block] = {}
        _receivers[id(self)] = self


class _Unpickler(pickle.Unpickler):
    memories: list[memoryview]

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _storage_in_block.__name__):
            memories = self.memories  # to hold `self` would be a cycle, which keeps the blocks
            return lambda place: _storage_over(memories[place])
        return super().find_class(module, name)


def _receive(
    receiver: int,
    new: dict[int, Any],
    dropped: list[int],
    used: list[tuple[int, int]],
    pickled: bytes | int,
) -> Any:
    blocks, memories = _receivers[receiver].blocks, []
    for number, descriptor in new.items():
        with io.FileIO(descriptor.detach(), "r+") as file:
            blocks[number] = _Block(file.fileno(), os.fstat(file.fileno()).st_size)
    for number, size in used:
        memories.append(blocks[number].memory[:size])
        weakref.finalize(memories[-1], blocks[number].free, _forks).atexit = False
    for number in dropped:
        blocks.pop(number, None)
    unpickler = _Unpickler(io.BytesIO(memories.pop() if isinstance(pickled, int) else pickled))
    unpickler.memories = memories
    return unpickler.load()


def _count_fork() -> None:
    global _forks
    _forks += 1


def _forget_blocks() -> None:
    for receiver in list(_receivers.values()):
        receiver.blocks.clear()


_forks = 0
_receivers: weakref.WeakValueDictionary[int, Receiver] = weakref.WeakValueDictionary()
os.register_at_fork(before=_count_fork, after_in_child=_forget_blocks)
