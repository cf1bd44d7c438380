"""The extension module: include/minimal_dataset.h, nearly call for call. Handles are capsules."""

from array import array
from collections.abc import Callable
from typing import Any, TypeAlias

from minimal_dataset._data.outputs import Output
from minimal_dataset._progress import Progress
from minimal_dataset._remote.credentials import CoreCredentials
from minimal_dataset._remote.options import CoreOptions

VERSION: str
ORDER_VERSION: int
HALF_OF_FREE_SPACE: int

class Buffer:
    def __buffer__(self, flags: int, /) -> memoryview: ...

# Memory, the type's name, and the shape.
Array: TypeAlias = tuple[Buffer, str, list[int]]
# Index, key, file and cause.
BadSample: TypeAlias = tuple[int, str, str, str]
# The length, the columns or why there are none, and the bad samples. A column is an Array, or a
# list of each sample's Array, number, text, bytes or None. Under Views, a tuple of Arrays stands in
# the place of an image's Array.
Batch: TypeAlias = tuple[int, list[Any] | Exception, list[BadSample]]
# Name, type, is_list, is_image, the reason why it is unsupported, classes and exif_rotate.
Field: TypeAlias = tuple[str, str, bool, bool, str | None, list[str], bool]

def cpu_name() -> str: ...
def limit_get(limit: int, /) -> int: ...
def limit_set(limit: int, value: int, /) -> None: ...

# Remote storage
def glob(pattern: bytes, storage: CoreOptions, progress: Progress, /) -> list[bytes]: ...
def set_credentials_source(source: Callable[[int], CoreCredentials], /) -> None: ...

# Tables and datasets
def table_open(
    sources: list[bytes],
    format: str | None,
    cache_dir: bytes | None,
    cache_size: int,
    storage: CoreOptions,
    progress: Progress,
    /,
) -> object: ...
def table_open_files(paths: list[bytes], labels: array[int] | None, /) -> object: ...
def table_describe(table: object, /) -> tuple[str, int, int, list[Field]]: ...
def table_files(table: object, /) -> list[tuple[str, int, int, str]]: ...
def table_check(table: object, /) -> None: ...
def dataset_new(table: object, outputs: list[Output], length: int, /) -> object: ...
def dataset_describe(dataset: object, /) -> list[tuple[bool, str]]:
    """For each output, whether it is an image, and its type."""

def dataset_get(dataset: object, index: int, transform: object, key: int, /) -> Batch: ...
def dataset_name(dataset: object, index: int, /) -> Batch: ...
def dataset_scan(dataset: object, first: int, count: int, /) -> Batch: ...
def view_new(
    parts: list[object], indices: array[int] | None, block_rows: int, progress: Progress, /
) -> object: ...
def view_describe(view: object, /) -> tuple[int, int, int, int, int, int, int, int, bool]: ...
def view_is_grouped(view: object, labels: list[object | None], progress: Progress, /) -> bool: ...
def view_leap_bytes(view: object, indices: array[int], /) -> int: ...
def view_choose_window(view: object, memory_budget: int, /) -> int: ...

# Writers
def writer_open(
    dest: bytes,
    format: str,
    shard_size: int,
    overwrite: bool,
    storage: CoreOptions,
    lmdb_put: Callable[[bytes, list[tuple[bytes, bytes]]], None],
    /,
) -> object: ...
def writer_declare(
    writer: object, fields: list[tuple[bytes, str, bool, bool, list[bytes], bool]], /
) -> None: ...
def writer_write(
    writer: object, key: bytes, values: tuple[tuple[str, tuple[int, ...], bytes] | None, ...], /
) -> None: ...
def writer_copy(
    writer: object,
    view: object,
    order: object,
    unstacked: bytes,
    memory_budget: int,
    progress: Progress,
    /,
) -> Batch | None:
    """The view's outputs are the writer's fields, then the key. Returns a batch that failed."""

def writer_finish(writer: object, /) -> None: ...
def writer_close(writer: object, /) -> None: ...

# Transforms
def transform_new(steps: tuple[Any, ...], exif_rotate: bool, /) -> object: ...
def steps_apply(
    steps: tuple[Any, ...],
    pixels: bytearray,
    type: str,
    shape: tuple[int, int, int],
    is_tensor: bool,
    key: int,
    /,
) -> tuple[bytearray, str, tuple[int, int, int]]: ...
def transform_apply(
    transform: object, data: bytes, key: int, channels_last: bool, /
) -> tuple[bytearray, str, tuple[int, int, int]]: ...
def is_image(data: bytes, /) -> bool: ...
def start_fallback_decoder(
    decode: Callable[[str, bytes, bool, bool, int], tuple[int, int, bytes]], /
) -> None: ...
def stop_callbacks() -> None: ...

# Orders
def order_new(
    length: int,
    shuffle: bool,
    seed: int,
    epoch: int,
    rank: int,
    world_size: int,
    remainder: int,
    window: int,
    history: array[int],
    view: object | None,
    reshuffles: int,
    starts_full: bool,
) -> object: ...
def order_from_list(
    indices: array[int], offset: int, length: int, seed: int, epoch: int, rank: int, /
) -> object: ...
def order_length(order: object, /) -> int: ...
def order_draws(order: object, start: int, stop: int, /) -> tuple[list[int], list[int]]:
    """The indices and the keys. Padding comes as ~index."""

# Metrics
def metrics_new(workers: int, is_traced: bool = False, /) -> object: ...
def metrics_start(metrics: object, /) -> None: ...
def metrics_stop(metrics: object, /) -> None: ...
def metrics_record_wait(metrics: object, duration: int, /) -> None: ...
def metrics_record_python(metrics: object, worker: int, samples: int, duration: int, /) -> None: ...
def metrics_record_process(
    metrics: object, worker: int, samples: int, start: int, duration: int, /
) -> None: ...
def metrics_set_batches(metrics: object, size: int, capacity: int, /) -> None: ...
def metrics_take_events(metrics: object, /) -> bytes:
    """Some of them, as md_events."""

def metrics_read(metrics: object, /) -> dict[str, Any]: ...

# Loaders and passes
def loader_new(view: object, /) -> object: ...
def loader_forget(loader: object, /) -> None: ...
def loader_copy(
    loader: object, folder: bytes, memory_budget: int, progress: Progress, /
) -> None: ...
def pass_start(
    loader: object,
    order: object,
    metrics: object,
    start: int,
    batch_size: int,
    drop_last: bool,
    batch_ends: array[int] | None,
    transforms: list[object],
    unstacked: bytes,
    channels_last: bool,
    replace: bool,
    is_early: bool,
    workers: int,
    prefetch: int,
    memory_budget: int,
) -> object: ...
def pass_remaining(pass_: object, /) -> int: ...
def pass_prefetch(pass_: object, /) -> int: ...
def pass_is_idle(pass_: object, /) -> bool: ...
def pass_next(pass_: object, timeout: int, /) -> tuple[Batch, bytes, bytes] | None:
    """With its indices and its keys."""

def pass_lend(pass_: object, address: int, size: int, /) -> None: ...
def pass_stop(pass_: object, timeout: int, /) -> bool: ...
