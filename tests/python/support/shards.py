"""One set of samples in every format, each written by that format's own library."""

import io
import os
import random
import tarfile
import zipfile

import lmdb
import msgpack
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

import minimal_dataset as md

CLASSES = 4


def make_samples(count, seed=0, side=48):
    """(PNG bytes, label), in class order. Noise does not compress, so sizes are known."""
    noise = random.Random(seed)
    samples = []
    for i in range(count):
        file = io.BytesIO()
        image = Image.frombytes("RGB", (side, side), noise.randbytes(3 * side * side))
        image.save(file, "PNG", compress_level=0)
        samples.append((file.getvalue(), i * CLASSES // count))
    return samples


def members(samples, first):
    for i, (image, label) in enumerate(samples, first):
        yield f"{i:05}.png", image
        yield f"{i:05}.cls", str(label).encode()


def write_tar(path, samples, first=0):
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as archive:
        for name, data in members(samples, first):
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))


def write_zip(path, samples, first=0):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members(samples, first):
            archive.writestr(name, data)


def write_parquet(path, samples, first=0, rows_per_group=100):
    images, labels = zip(*samples, strict=True)
    table = pa.table({"image": list(images), "label": list(labels)})
    pq.write_table(table, path, row_group_size=rows_per_group)


def write_msgpack(path, samples, first=0):
    path.write_bytes(b"".join(msgpack.packb({"image": i, "label": n}) for i, n in samples))


def write_lmdb(path, samples, first=0):
    with (
        lmdb.open(str(path), 1 << 30, subdir=False, lock=False) as file,
        file.begin(write=True) as change,
    ):
        for i, sample in enumerate(samples, first):
            change.put(b"%05d" % i, msgpack.packb(sample))


WRITERS = {
    "parquet": write_parquet,
    "tar": write_tar,
    "zip": write_zip,
    "msgpack": write_msgpack,
    "lmdb": write_lmdb,
}


def write_shards(folder, format, samples, count):
    """FOLDER/part-0.FORMAT and so on."""
    folder.mkdir(parents=True, exist_ok=True)
    size = len(samples) // count
    for i in range(count):
        path = folder / f"part-{i}.{format}"
        WRITERS[format](path, samples[i * size : (i + 1) * size], i * size)
        os.utime(path, (1e9, 1e9))  # nginx's ETag for a file of this second is not yet trusted


def write_tree(folder, samples):
    for i, (image, label) in enumerate(samples):
        (folder / f"class {label}").mkdir(parents=True, exist_ok=True)
        (folder / f"class {label}" / f"{i:05}.png").write_bytes(image)


def open_raw(source, storage_options=None, **options):
    return md.open(source, decode=False, storage_options=storage_options, **options)


def drain(loader):
    return [pair for images, labels in loader for pair in zip(images, labels.tolist(), strict=True)]


def epoch(dataset, **options):
    """Its samples, and the storage metrics."""
    loader = md.DataLoader(dataset, batch_size=32, seed=0, **options)
    try:
        return drain(loader), loader.metrics.summary()["storage"]
    finally:
        loader.close()


def read_all(source, storage_options=None, **options):
    return epoch(open_raw(source, storage_options, **options))[0]
