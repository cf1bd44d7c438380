"""Epoch after epoch from a faulty server, with abandoned iterators and forks.

It fails if an epoch lacks or repeats a sample, if a pixel is wrong, or if memory, threads or
descriptors grow. It ends with a loader still running.
"""

from __future__ import annotations

import argparse
import io
import itertools
import multiprocessing
import random
import statistics
import tempfile
import time
import warnings
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import harness  # noqa: F401, which puts slow_server on the path
import psutil
import torch
from PIL import Image
from slow_server import Request, Server
from tables import print_header, print_row

import minimal_dataset as md
from minimal_dataset import transforms as T

_SAMPLES = 2000
_FORMATS = ("parquet", "tar", "zip", "msgpack")
_SHARD_SIZE = 256 << 10  # small, so that an epoch makes many requests
_PARTS = 5
_ALLOWED_GROWTH = (16 << 20, 2, 4)  # as in _Usage; the spares of pools come and go


class _Usage(NamedTuple):
    memory: float
    threads: float
    descriptors: float


def _misbehave(request: Request) -> None:
    fault = random.randrange(100)
    if fault < 3:
        request.answer(503)
    elif fault < 6:
        request.send_file(share=random.random())
    elif fault < 8:
        request.close_connection = True
    elif fault < 9:
        time.sleep(1.5)  # past the timeout
        request.close_connection = True
    else:
        request.send_file()


def _serve(folder: Path, connection: Connection) -> None:
    with Server(folder, delay=0.002) as server:
        server.respond = _misbehave
        connection.send(server.url)
        connection.poll(None)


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


def _loader(dataset: md.BaseDataset) -> md.DataLoader:
    return md.DataLoader(dataset, 50, shuffle=True, num_workers=2, memory_budget=8 << 20)


def _check_epoch(loader: md.DataLoader, right: torch.Tensor) -> int:
    """Returns the number of requests that were retried."""
    seen = []
    for images, numbers in loader:
        if not torch.equal(images, right[numbers]):
            raise SystemExit("a batch has wrong pixels")
        seen += numbers.tolist()
    if sorted(seen) != list(range(_SAMPLES)):
        raise SystemExit("an epoch lacks or repeats a sample")
    return int(loader.metrics.summary()["storage"]["retries"])


def _fork_in_mid_epoch(loader: md.DataLoader, right: torch.Tensor) -> None:
    batches = iter(loader)
    seen = next(batches)[1].tolist()
    child = multiprocessing.get_context("fork").Process(target=_check_epoch, args=(loader, right))
    child.start()
    seen += [number for _, numbers in batches for number in numbers.tolist()]
    child.join(120)
    if child.exitcode != 0 or sorted(seen) != list(range(_SAMPLES)):
        child.kill()
        raise SystemExit(f"an epoch went wrong across a fork; the child gave {child.exitcode}")
    child.close()


def _rounds(url: str, cache: Path, right: torch.Tensor) -> Iterator[int]:
    """One loader lasts throughout. The others come and go, and their cache is too small."""
    options = {"storage_options": {"timeout": 1}, "cache_dir": cache}
    lasting = _loader(_open(f"{url}/parquet", cache_size=0, **options))
    for format in itertools.cycle(_FORMATS):
        retries = _check_epoch(lasting, right)
        passing = _loader(_open(f"{url}/{format}", cache_size=6 << 20, **options))
        for loader in (lasting, passing):
            list(itertools.islice(loader, random.randrange(10)))
        retries += _check_epoch(passing, right)
        _fork_in_mid_epoch(random.choice((lasting, passing)), right)
        del passing, loader
        yield retries


def _usage() -> _Usage:
    process = psutil.Process()
    return _Usage(process.memory_info().rss, process.num_threads(), process.num_fds())


def _soak(rounds: Iterator[int], minutes: float) -> None:
    print_header("Minutes | Rounds | Retries | Memory, MB | Threads | Descriptors", 0)
    start, medians = time.monotonic(), []
    for part in range(1, _PARTS + 1):
        usages, retries = [], 0
        while not usages or time.monotonic() - start < minutes * 60 * part / _PARTS:
            retries += next(rounds)
            usages.append(_usage())
        medians.append(usage := _Usage(*map(statistics.median, zip(*usages, strict=True))))
        figures = f"{usage.memory / 2**20:.0f}", f"{usage.threads:g}", f"{usage.descriptors:g}"
        print_row(f"{minutes * part / _PARTS:g}", len(usages), retries, *figures)
    for name, warm, last, allowed in zip(
        _Usage._fields, medians[1], medians[-1], _ALLOWED_GROWTH, strict=True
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
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        context.Process(target=_serve, args=(site, theirs), daemon=True).start()
        url = ours.recv()
        _soak(_rounds(url, Path(temporary, "cache"), right), arguments.minutes)
        batches = iter(_loader(_open(f"{url}/parquet")))
        next(batches)
        return batches


if __name__ == "__main__":
    left_running = main()
