"""Epoch after epoch from a faulty server, by HTTP and through fsspec, with abandoned iterators,
forks and Python workers.

It fails if an epoch lacks or repeats a sample, if a pixel is wrong, or if memory, threads or
descriptors grow. It ends with a loader still running.
"""

from __future__ import annotations

import argparse
import gc
import io
import itertools
import multiprocessing
import random
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import torch
from PIL import Image
from servers import BUCKET, bucket_options, send, serving
from slow_server import Request
from tables import print_header, print_row
from torchvision.transforms.functional import pil_to_tensor

import minimal_dataset as md
from minimal_dataset import transforms as T

_SAMPLES = 2000
_FORMATS = ("parquet", "tar", "zip", "msgpack")
_SHARD_SIZE = 256 << 10  # small, so that an epoch makes many requests
_PARTS = 5
_REST_SECONDS = 35  # aiohttp looks every 15 s for connections that have been idle for as long
_MOST_CONNECTIONS = 8  # or idle ones would grow with the busiest moment
_ALLOWED_GROWTH = (16 << 20, 2, 4)  # as in _Usage; the spares of pools come and go


class _Usage(NamedTuple):
    memory: int
    threads: int
    descriptors: int  # other than connections


def _misbehave(request: Request) -> None:
    fault = random.randrange(100)
    if fault < 3:
        request.answer(503)
    elif fault < 6:
        send(request, random.random())
    elif fault < 8:
        request.close_connection = True
    elif fault < 9:
        time.sleep(1.5)  # past the timeout
        request.close_connection = True
    else:
        send(request)


def _write(folder: Path) -> None:
    draw = random.Random(0)
    with md.Writer(folder / "parquet", shard_size=_SHARD_SIZE) as writer:
        for number in range(_SAMPLES):
            file = io.BytesIO()
            noise = Image.frombytes("RGB", (24, 24), draw.randbytes(24 * 24 * 3))
            noise.resize((160, 120)).save(file, "JPEG")
            writer.write({"image": file.getvalue(), "label": number})
    for format in _FORMATS[1:]:
        md.pack(folder / "parquet", folder / format, format, shard_size=_SHARD_SIZE)


def _open(source: Path | str, **options: Any) -> md.BaseDataset:
    return md.open(source, T.Compose([T.Resize((16, 16)), T.PILToTensor()]), **options)


def _decode(sample: tuple[bytes, int]) -> tuple[torch.Tensor, int]:
    image = Image.open(io.BytesIO(sample[0])).convert("RGB")
    return pil_to_tensor(image.resize((16, 16), Image.BILINEAR)), sample[1]


def _with_python_steps(source: str, **options: Any) -> Any:
    return md.open(source, decode=False, **options).map(_decode)


class _InPython:
    """Its worker processes make the requests themselves, one at a time, so it is short."""

    def __init__(self, source: str, **options: Any) -> None:
        self._samples = _with_python_steps(source, **options)

    def __len__(self) -> int:
        return _SAMPLES // 20

    def __getitem__(self, index: int) -> Any:
        return self._samples[index]


def _loader(dataset: Any, **options: Any) -> md.DataLoader:
    options |= {"shuffle": True, "num_workers": 2, "memory_budget": 8 << 20}
    return md.DataLoader(dataset, 50, **options)


def _check_epoch(loader: md.DataLoader, right: torch.Tensor) -> int:
    """Returns the number of requests that were retried."""
    seen = []
    for images, numbers in loader:
        if not torch.equal(images, right[numbers]):
            raise SystemExit("a batch has wrong pixels")
        seen += numbers.tolist()
    if sorted(seen) != list(range(len(loader.dataset))):
        raise SystemExit("an epoch lacks or repeats a sample")
    return int(loader.metrics.summary()["storage"]["retries"])


def _fork_in_mid_epoch(loader: md.DataLoader, right: torch.Tensor) -> None:
    batches = iter(loader)
    seen = next(batches)[1].tolist()
    child = multiprocessing.get_context("fork").Process(target=_check_epoch, args=(loader, right))
    child.start()
    seen += [number for _, numbers in batches for number in numbers.tolist()]
    child.join(120)
    if child.exitcode != 0 or sorted(seen) != list(range(len(loader.dataset))):
        child.kill()
        raise SystemExit(f"an epoch went wrong across a fork; the child gave {child.exitcode}")
    child.close()


def _ways(url: str, cache: Path) -> dict[str, dict[str, Any]]:
    """The options for each address of the server."""
    limits = {"timeout": 1, "max_connections": _MOST_CONNECTIONS}
    ways = {url: limits, BUCKET: limits | bucket_options(url)}
    return {root: {"storage_options": own, "cache_dir": cache} for root, own in ways.items()}


def _lasting(ways: dict[str, dict[str, Any]]) -> list[md.DataLoader]:
    loaders = [_loader(_open(f"{root}/parquet", cache_size=0, **ways[root])) for root in ways]
    in_python = _InPython(f"{BUCKET}/tar", cache_size=0, **ways[BUCKET])
    return [*loaders, _loader(in_python, persistent_workers=True)]


def _rounds(
    ways: dict[str, dict[str, Any]], lasting: list[md.DataLoader], right: torch.Tensor
) -> Iterator[int]:
    """Some loaders last throughout. The others come and go, and their cache is too small."""
    kinds = itertools.product(_FORMATS, ways, (_open, _with_python_steps, _InPython))
    for format, root, make in itertools.cycle(kinds):
        old = random.choice(lasting)
        retries = _check_epoch(old, right)
        new = _loader(make(f"{root}/{format}", cache_size=6 << 20, **ways[root]))
        for loader in (old, new):
            list(itertools.islice(loader, random.randrange(10)))
        retries += _check_epoch(new, right)
        _fork_in_mid_epoch(random.choice((old, new)), right)
        del new, loader
        yield retries


def _usage_at_rest(lasting: list[md.DataLoader]) -> tuple[_Usage, int]:
    """And the connections. Ours stay open unless a request was cut short, so any number up to the
    limit is right."""
    for loader in lasting:
        next(iter(loader))  # after a whole epoch, it would hold the threads of the next
    gc.collect()
    time.sleep(_REST_SECONDS)
    process = psutil.Process()
    memory = process.memory_info()  # the pages of libraries come and go
    connections = len(process.net_connections("tcp"))
    descriptors = process.num_fds() - connections
    return _Usage(memory.rss - memory.shared, process.num_threads(), descriptors), connections


def _soak(ways: dict[str, dict[str, Any]], right: torch.Tensor, minutes: float) -> None:
    lasting = _lasting(ways)
    rounds = _rounds(ways, lasting, right)
    print_header("Minutes | Rounds | Retries | Memory, MB | Threads | Descriptors | Connections", 0)
    usages = []
    for part in range(1, _PARTS + 1):
        end = time.monotonic() + minutes * 60 / _PARTS
        retries = [next(rounds)]
        while time.monotonic() < end:
            retries.append(next(rounds))
        usage, connections = _usage_at_rest(lasting)
        usages.append(usage)
        figures = f"{usage.memory / 2**20:.0f}", usage.threads, usage.descriptors, connections
        print_row(f"{minutes * part / _PARTS:g}", len(retries), sum(retries), *figures)
        if connections > _MOST_CONNECTIONS:
            raise SystemExit(f"{connections} connections are open")
    for name, warm, last, allowed in zip(
        _Usage._fields, usages[1], usages[-1], _ALLOWED_GROWTH, strict=True
    ):
        if last > warm + allowed:
            raise SystemExit(f"{name} grew from {warm:,} to {last:,}")


def main() -> Iterator[Any]:
    """Returns an iterator in mid-epoch."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", md.DataWarning)  # labels are in order, and the window is small
    torch.set_num_threads(1)  # OpenMP does not survive a fork
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        site = Path(temporary, "site")
        _write(site)
        right = torch.stack([image for image, _ in _open(site / "parquet")])
        with serving(site, 2, 1000, _misbehave) as url:
            _soak(_ways(url, Path(temporary, "cache")), right, arguments.minutes)
            batches = iter(_loader(_open(f"{url}/parquet")))
            next(batches)
            return batches


if __name__ == "__main__":
    left_running = main()
