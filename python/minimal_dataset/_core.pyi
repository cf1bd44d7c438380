"""The extension module, which follows include/minimal_dataset.h.

A handle is a type with methods, whose keywords are the members of its options. A struct is a named
tuple or a dict, and an enum's values are names. What is left out or None is zero.
"""

from array import array
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

VERSION: str
ORDER_VERSION: int
HALF_OF_FREE_SPACE: int
PIXELS_MARGIN: int
MAX_BLUR_SIGMA: int
NARROWEST_CONVOLUTION: int
FORMATS: list[str]
LIMITS: list[str]
INTERPOLATIONS: list[str]
PADDING_MODES: list[str]
QUEUES: list[str]

_Collation: TypeAlias = Literal["stack", "channels_last", "list"]
_Pairs: TypeAlias = Sequence[tuple[str, bytes]]
_Storage: TypeAlias = dict[str, Any]  # md_storage_options
_Steps: TypeAlias = Sequence[dict[str, Any]]
_Progress: TypeAlias = object  # a _progress.Progress

def cpu_name() -> str: ...
def limit(name: str, value: int = 0, /) -> int:
    """Sets it, unless the value is 0, and gives it."""

def glob(pattern: bytes, storage: _Storage, progress: _Progress, /) -> list[bytes]: ...
def set_credentials_source(source: Callable[[int], _Pairs], /) -> None: ...
def image_kind(data: bytes, /) -> str | None: ...
def apply_steps(
    steps: _Steps,
    pixels: bytearray,
    is_float: bool,
    shape: tuple[int, int, int],
    is_tensor: bool,
    key: int,
    /,
) -> Array: ...
def regular_jpeg(data: bytes, /) -> tuple[str, tuple[int, int]] | None:
    """Pillow's mode and size."""

def deferring_transform(exif_rotate: bool, /) -> Transform: ...
def render(
    image: bytes | bytearray,
    size: tuple[int, int],
    steps: _Steps,
    target: Any,
    layout: Literal["chw", "hwc", "pixels"],
    fourth: int,
    /,
) -> None:
    """The size is width and height, or zeros for an encoded image."""

def edit_pixels(
    edit: str,
    size: tuple[int, int],
    pixels: bytearray,
    other: bytearray = ...,
    amount: float = 0,
    /,
) -> None: ...
def convolve(
    input: memoryview,
    width: int,
    step: int,
    kernel: memoryview,
    kernel_width: int,
    output: memoryview,
    /,
) -> None: ...
def start_fallback_decoder(
    decode: Callable[[str, bytes, bool, bool, int], tuple[int, int, bytes]], /
) -> None: ...
def stop_callbacks() -> None: ...

class Buffer:
    def __buffer__(self, flags: int, /) -> memoryview: ...

class Array(NamedTuple):
    buffer: Buffer
    type: str
    shape: list[int]

class Column(NamedTuple):
    output: int
    is_member: bool
    collation: _Collation
    values: Any  # an Array; or a list of each sample's Array, number, text, bytes or None

class BadSample(NamedTuple):
    index: int  # type: ignore[assignment]
    key: str
    file: str
    cause: str

class Batch(NamedTuple):
    length: int
    columns: list[Column]  # none if there is an error
    error: Exception | None
    bad_samples: list[BadSample]
    indices: bytes
    keys: bytes

class Field(NamedTuple):
    name: str
    type: str
    is_list: bool = ...
    is_image: bool = ...
    exif_rotate: bool = ...
    reason: str | None = ...
    classes: list[str] = ...

class File(NamedTuple):
    url: str
    size: int
    rows: int
    wrapper: str | None

class Output(NamedTuple):
    field: str | None = ...
    kind: str | None = ...
    mode: str | None = ...
    classes: Sequence[str] | None = ...
    given: array[Any] | None = ...
    is_given: bytes | None = ...
    given_type: str | None = ...
    allows_null: bool | None = ...

class ViewInfo(NamedTuple):
    length: int
    blocks: int
    bytes: int
    packed_bytes: int
    remote_bytes: int
    largest_block: int
    layout: int
    packed_key: int
    is_unversioned: bool

class Event(NamedTuple):
    kind: str
    who: int
    start: int
    duration: int
    count: int  # type: ignore[assignment]

class Table:
    def __new__(cls, *sources: bytes, **options: Any) -> Table: ...
    @staticmethod
    def of_files(paths: list[bytes], labels: array[int] | None, /) -> Table: ...
    def describe(self) -> tuple[str, int, int, list[Field]]:
        """Its format, length, identity and fields."""
    def files(self) -> list[File]: ...
    def check(self) -> None: ...

class Transform:
    def __new__(cls, steps: _Steps, exif_rotate: bool, /) -> Transform: ...
    def apply(self, data: bytes, key: int, channels_last: bool, /) -> Array: ...

class Dataset:
    def __new__(cls, table: Table, outputs: Sequence[Output], length: int, /) -> Dataset: ...
    def agrees(self, other: Dataset, /) -> bool: ...
    def get(self, index: int, transform: Transform, key: int, /) -> Batch: ...
    def name(self, index: int, /) -> Batch: ...
    def scan(self, first: int, count: int, /) -> Batch: ...

class View:
    def __new__(cls, **options: Any) -> View: ...
    def describe(self) -> ViewInfo: ...
    def choose_window(self, memory_budget: int, /) -> int: ...
    def is_grouped(self, labels: Sequence[Dataset | None], progress: _Progress, /) -> bool: ...
    def leap_bytes(self, indices: array[int], /) -> int: ...

class Order:
    def __new__(cls, indices: array[int] = ..., offset: int = 0, /, **options: Any) -> Order: ...
    def length(self) -> int: ...
    def draws(self, start: int, stop: int, /) -> tuple[list[int], list[int]]:
        """The indices and the keys. Padding comes as ~index."""

class Metrics:
    def __new__(cls, workers: int, is_traced: bool = False, /) -> Metrics: ...
    def start(self) -> None: ...
    def stop(self) -> None: ...
    def record_wait(self, duration: int, /) -> None: ...
    def record_python(self, worker: int, samples: int, duration: int, start: int = ..., /) -> None:
        """With a `start`, it was the work of another process."""
    def set_batches(self, size: int, capacity: int, /) -> None: ...
    def take_events(self) -> list[Event]:
        """Some of them."""
    def snapshot(self) -> dict[str, Any]: ...
    def workers(self) -> list[dict[str, int]]: ...

class Loader:
    def __new__(cls, view: View, /) -> Loader: ...
    def forget(self) -> None: ...
    def copy(self, folder: bytes, memory_budget: int, progress: _Progress, /) -> None: ...

class Pass:
    def __new__(cls, loader: Loader, /, **options: Any) -> Pass: ...
    def remaining(self) -> int: ...
    def prefetch(self) -> int: ...
    def is_idle(self) -> bool: ...
    def next(self, timeout: int, /) -> Batch | None: ...
    def lend(self, address: int, size: int, /) -> None: ...
    def stop(self, timeout: int, /) -> bool: ...

class Writer:
    def __new__(cls, dest: bytes, storage: _Storage, /, **options: Any) -> Writer:
        """`context` is the md_lmdb_put_fn, which the caller keeps alive."""
    def declare(self, fields: Sequence[Field], /) -> None: ...
    def store(
        self, key: bytes, values: Sequence[tuple[str, tuple[int, ...], bytes] | None], /
    ) -> None: ...
    def store_next(self, source: Pass, timeout: int, /) -> Batch | None:
        """Its outputs are the fields, and then the key. Gives a batch that has failed."""
    def finish(self) -> None: ...
    def discard(self) -> None: ...
