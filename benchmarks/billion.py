"""One rank of 1,024, over a billion photographs in 200,000 shards on the slow server.

The server generates the pack: it lists one real shard under every name.
"""

from __future__ import annotations

import functools
import itertools
import json
import tempfile
from pathlib import Path

import inputs
from contenders import our_dataset, our_loader
from harness import in_new_process, own_memory, timing, touch_free_memory
from servers import serving
from slow_server import Request, totals
from tables import print_header, print_row

_SHARDS, _SHARD_SAMPLES = 200_000, 5000
_RANK, _RANKS = 777, 1024
_BUDGET = 1 << 30
_FORMATS = ("parquet", "tar")


def _write_pack(photos: Path, folder: Path, format: str) -> list[int]:
    """Returns the labels in a shard."""
    import minimal_dataset as md

    md.pack(photos, folder, format, shard_size=1 << 40, shuffle=True)
    labels = list(md.open(folder).targets)
    manifest = json.loads((folder / "_MANIFEST").read_text())
    (shard,) = manifest["files"]
    manifest["files"] = [shard | {"name": f"part-{n:05}.{format}"} for n in range(_SHARDS)]
    (folder / "_MANIFEST").write_text(json.dumps(manifest))
    return labels


def _respond(format: str, request: Request) -> None:
    request.send_file(f"part-00000.{format}" if request.name.endswith(format) else None)


def _measure(url: str, cache: Path, labels: list[int], batches: int | None) -> list[str]:
    import torch

    import minimal_dataset  # noqa: F401, whose import is no part of opening

    right, seen = torch.tensor(labels), []
    before, watch = own_memory("VmRSS"), timing.Stopwatch()
    fields = ["image", "label", "__index__"]
    dataset = our_dataset(f"{url}/", fields=fields, cache_dir=cache, cache_size=0)
    opened, requests, held = watch.seconds, totals(url)["requests"], own_memory("VmRSS") - before
    loader = our_loader(
        dataset, rank=_RANK, world_size=_RANKS, seed=0, pad=False, memory_budget=_BUDGET
    )
    first = 0.0
    for _, found, indices in itertools.islice(loader, batches):
        first = first or watch.seconds
        seen.append(indices.clone())
        if not torch.equal(found, right[indices % _SHARD_SAMPLES]):
            raise RuntimeError("a batch has wrong labels")
    seconds, beyond = watch.seconds, own_memory("VmHWM") - before - _BUDGET
    count = sum(map(len, seen))
    if len(torch.cat(seen).unique()) != count or not (batches or count >= len(dataset) // _RANKS):
        raise RuntimeError("the epoch lacks or repeats a sample")
    opening = f"{len(dataset):,}", f"{requests}", f"{opened:.2f}", f"{held >> 20:,}"
    return [*opening, f"{first:.2f}", f"{count:,}", f"{count / seconds:,.0f}", f"{beyond >> 20:,}"]


def main() -> None:
    parser = inputs.argument_parser(__doc__)
    parser.add_argument("--formats", nargs="+", choices=_FORMATS, default=_FORMATS)
    parser.add_argument("--batches", type=int, help="by default, the rank's whole epoch")
    arguments = parser.parse_args()
    photos = inputs.photos(arguments.images, arguments.scratch, _SHARD_SAMPLES)
    print_header(
        "Format | Samples | Requests to open | Open, s | Open, MB | First batch, s | Samples read "
        "| Samples/s | Peak beyond the budget, MB"
    )
    for format in arguments.formats:
        with tempfile.TemporaryDirectory(dir=arguments.scratch) as temporary:
            pack, cache = Path(temporary, "pack"), Path(temporary, "cache")
            labels = _write_pack(photos, pack, format)
            touch_free_memory(2 * _BUDGET)
            with serving(pack, respond=functools.partial(_respond, format)) as url:
                print_row(format, *in_new_process(_measure, url, cache, labels, arguments.batches))


if __name__ == "__main__":
    main()
