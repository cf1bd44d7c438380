"""An image folder's samples in each format, written and read by that format's usual library."""

from __future__ import annotations

import io
import json
import os
import random
import shutil
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import lmdb
import msgpack
import pyarrow as pa
import pyarrow.parquet as pq
import torch
import torchvision
import webdataset

_SHARDS = 8
_SHUFFLE_BUFFER = 1000  # samples, for the libraries that can only stream
_ROW_GROUP = 100  # what Hugging Face `datasets` gives images


def _listed(folder: Path) -> torchvision.datasets.ImageFolder:
    return torchvision.datasets.ImageFolder(folder, loader=lambda path: Path(path).read_bytes())


def _shards(count: int) -> Iterator[tuple[int, range]]:
    for number in range(_SHARDS):
        yield number, range(count * number // _SHARDS, count * (number + 1) // _SHARDS)


def _write_parquet(folder: Path, dest: Path) -> None:
    images = _listed(folder)
    label = {"names": images.classes, "_type": "ClassLabel"}
    features = json.dumps({"info": {"features": {"image": {"_type": "Image"}, "label": label}}})
    for number, indices in _shards(len(images)):
        rows = [images[index] for index in indices]
        table = pa.Table.from_pylist(
            [{"image": {"bytes": data, "path": ""}, "label": label} for data, label in rows],
            metadata={"huggingface": features},
        )
        pq.write_table(table, dest / f"{number}.parquet", row_group_size=_ROW_GROUP)


def _write_tar(folder: Path, dest: Path) -> None:
    images = _listed(folder)
    for number, indices in _shards(len(images)):
        with (dest / f"{number}.tar").open("wb") as file, webdataset.TarWriter(file) as writer:
            for index in indices:
                data, label = images[index]
                writer.write({"__key__": f"{index:08}", "jpg": data, "cls": label})


def _write_zip(folder: Path, dest: Path) -> None:
    with zipfile.ZipFile(dest / "images.zip", "w") as archive:
        for path, _ in _listed(folder).samples:
            archive.write(path, os.path.relpath(path, folder))


def _records(folder: Path) -> Iterator[bytes]:
    return (msgpack.packb({"image": data, "label": label}) for data, label in _listed(folder))


def _write_lmdb(folder: Path, dest: Path) -> None:
    with lmdb.open(str(dest), map_size=1 << 40) as database, database.begin(write=True) as work:
        for index, record in enumerate(_records(folder)):
            work.put(b"%08d" % index, record, append=True)


def _write_msgpack(folder: Path, dest: Path) -> None:
    with (dest / "images.msgpack").open("wb") as file:
        file.writelines(_records(folder))


def _write_folder(folder: Path, dest: Path) -> None:
    shutil.copytree(folder, dest, dirs_exist_ok=True)


# Each fills the empty folder `dest` from an image folder.
WRITERS: dict[str, Callable[[Path, Path], None]] = {
    "parquet": _write_parquet,
    "tar": _write_tar,
    "zip": _write_zip,
    "lmdb": _write_lmdb,
    "msgpack": _write_msgpack,
    "folder": _write_folder,
}


class _ParquetRows(torch.utils.data.IterableDataset):
    """pyarrow reads no single row, so it shuffles the row groups, and then the rows of several."""

    def __init__(self, folder: Path) -> None:
        self._paths = sorted(folder.glob("*.parquet"))

    def __iter__(self) -> Iterator[tuple[bytes, int]]:
        worker = torch.utils.data.get_worker_info()
        paths = self._paths[worker.id :: worker.num_workers] if worker else self._paths
        for file in map(pq.ParquetFile, random.sample(paths, len(paths))):
            groups = random.sample(range(file.num_row_groups), file.num_row_groups)
            for first in range(0, len(groups), _SHUFFLE_BUFFER // _ROW_GROUP):
                chosen = groups[first : first + _SHUFFLE_BUFFER // _ROW_GROUP]
                table = file.read_row_groups(chosen, ["image.bytes", "label"], use_threads=False)
                rows = list(zip(*(column.to_pylist() for column in table.flatten()), strict=True))
                random.shuffle(rows)
                yield from rows


class _OpenedInEachWorker(torch.utils.data.Dataset):
    def __init__(self, count: int, opener: Callable[[], Any], read: Callable[..., Any]) -> None:
        self._count, self._opener, self._read = count, opener, read
        self._handle, self._process = None, 0

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> tuple[bytes, int]:
        if self._process != os.getpid():  # a handle from before a fork shares its position
            self._handle = None  # lmdb refuses to open a file that is still open
            self._handle, self._process = self._opener(), os.getpid()
        return self._read(self._handle, index)


def _unpacked(record: bytes) -> tuple[bytes, int]:
    sample = msgpack.unpackb(record)
    return sample["image"], sample["label"]


def _read_tar(folder: Path) -> torch.utils.data.Dataset:
    """It has no random access, so it shuffles its shards and a buffer of samples."""
    shards = sorted(map(str, folder.glob("*.tar")))
    samples = webdataset.WebDataset(shards, shardshuffle=_SHARDS).shuffle(_SHUFFLE_BUFFER)
    return samples.to_tuple("jpg", "cls").map_tuple(None, int)


def _read_zip(folder: Path) -> torch.utils.data.Dataset:
    path = folder / "images.zip"
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    names = [member.filename.partition("/")[0] for member in members]
    labels = {name: label for label, name in enumerate(sorted(set(names)))}
    return _OpenedInEachWorker(
        len(members),
        lambda: zipfile.ZipFile(path),
        lambda archive, index: (archive.read(members[index]), labels[names[index]]),
    )


def _read_lmdb(folder: Path) -> torch.utils.data.Dataset:
    def opened() -> lmdb.Environment:
        return lmdb.open(str(folder), readonly=True, lock=False, readahead=False)

    with opened() as database:
        count = database.stat()["entries"]
    return _OpenedInEachWorker(
        count, lambda: opened().begin(), lambda work, index: _unpacked(work.get(b"%08d" % index))
    )


def _read_msgpack(folder: Path) -> torch.utils.data.Dataset:
    path, ends = folder / "images.msgpack", [0]
    with path.open("rb") as file:
        records = msgpack.Unpacker(file)
        ends += (records.tell() for _ in records)

    def read(file: io.FileIO, index: int) -> tuple[bytes, int]:
        return _unpacked(os.pread(file.fileno(), ends[index + 1] - ends[index], ends[index]))

    return _OpenedInEachWorker(len(ends) - 1, lambda: io.FileIO(path), read)


# Each gives a dataset of (stored bytes, label) over what the writer of its name made.
READERS: dict[str, Callable[[Path], torch.utils.data.Dataset]] = {
    "parquet": _ParquetRows,
    "tar": _read_tar,
    "zip": _read_zip,
    "lmdb": _read_lmdb,
    "msgpack": _read_msgpack,
    "folder": _listed,
}
