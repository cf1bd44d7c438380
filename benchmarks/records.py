"""The size of the index of an LMDB and of a MessagePack file, and the time to open them.

python benchmarks/records.py FOLDER    # writes its files there, unless they are there already
"""

import argparse
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import lmdb
import msgpack

import minimal_dataset as md

# An index does not depend on the size of the images, so these are stubs.
IMAGE = b"\xff\xd8\xff" + bytes(61)


def maps(count: int) -> Iterator[bytes]:
    return (msgpack.packb({"image": IMAGE, "label": n % 1000}) for n in range(count))


def paired(count: int) -> Iterator[tuple[bytes, bytes]]:
    yield from ((b"image-%09d" % n, IMAGE) for n in range(count))
    yield from ((b"label-%09d" % n, b"%d" % (n % 1000)) for n in range(count))


def write_lmdb(path: Path, items: Iterable[tuple[bytes, bytes]]) -> None:
    with lmdb.open(str(path), map_size=1 << 40) as opened, opened.begin(write=True) as transaction:
        transaction.cursor().putmulti(items)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--samples", type=int, default=1_000_000)
    arguments = parser.parse_args()
    count, folder = arguments.samples, arguments.folder / str(arguments.samples)
    if not folder.exists():
        folder.mkdir(parents=True)
        (folder / "maps.msgpack").write_bytes(b"".join(maps(count)))
        write_lmdb(folder / "maps.lmdb", ((b"%d" % n, map) for n, map in enumerate(maps(count))))
        write_lmdb(folder / "paired.lmdb", paired(count))
    for source in sorted(folder.iterdir()):
        with tempfile.TemporaryDirectory() as cache:
            seconds = []
            for _ in range(2):
                start = time.perf_counter()
                length = len(md.open(source, cache_dir=cache))
                seconds.append(time.perf_counter() - start)
            size = sum(file.stat().st_size for file in Path(cache).rglob("*.index"))
        print(
            f"{source.name}: {length:,} samples, {size / length:.1f} bytes each; "
            f"first open {seconds[0]:.2f} s, second {seconds[1]:.3f} s"
        )


if __name__ == "__main__":
    main()
