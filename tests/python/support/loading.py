"""Small datasets for the loader's tests, and ways to compare batches."""

import io
import random
import subprocess
import sys
import textwrap

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from PIL import Image

import minimal_dataset as md
from minimal_dataset import transforms as T

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def jpeg(seed, size=(40, 32)):
    data = io.BytesIO()
    noise = Image.frombytes("RGB", (8, 8), random.Random(seed).randbytes(8 * 8 * 3))
    noise.resize(size).save(data, "JPEG")
    return data.getvalue()


def write_folder(root, count, classes=3):
    """Sample i is the file i.jpg, and its label is i * classes // count."""
    for i in range(count):
        path = root / f"class{i * classes // count}" / f"{i:04}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(jpeg(i))
    return root


def write_blocks(path, count, group_rows=16, classes=3):
    """The same samples, in compressed pages that must be read whole."""
    labels = [i * classes // count for i in range(count)]
    table = pa.table({"image": [jpeg(i) for i in range(count)], "label": labels})
    pq.write_table(table, path, row_group_size=group_rows)
    return path


def write_wide_rows(path, labels, row_bytes, group_rows):
    """Rows that are large once they are decompressed, and cheap to make: (id, label, blob)."""
    blob = pa.array([bytes(row_bytes)] * group_rows)
    schema = pa.schema({"id": pa.int64(), "label": pa.int64(), "blob": pa.binary()})
    with pq.ParquetWriter(path, schema, use_dictionary=False, write_statistics=False) as writer:
        for first in range(0, len(labels), group_rows):
            own = labels[first : first + group_rows]
            columns = [range(first, first + len(own)), own, blob[: len(own)]]
            writer.write_table(pa.table(columns, schema=schema))
    return path


def cropping():
    return T.Compose([T.RandomResizedCrop(8), T.RandomHorizontalFlip(), T.ToTensor()])


def open_cropped(source, **options):
    """Samples are (image, index, valid)."""
    return md.open(source, cropping(), fields=("image", "__index__", "__valid__"), **options)


def describe(sample):
    """For `map`, and importable by a spawned worker."""
    image, label, index, _ = sample
    return {"sum": image.sum(), "label": label, "index": index, "draw": random.random()}


def plain(value):
    """Tensors as values that == compares exactly."""
    if isinstance(value, torch.Tensor):
        return (value.dtype, tuple(value.shape), value.flatten().tolist())
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(plain, value))
    return value


def epoch_of(loader):
    return [plain(batch) for batch in loader]


def column(batches, place):
    return [value for batch in batches for value in batch[place].tolist()]


def start_python(program, *arguments, **options):
    command = [sys.executable, "-c", textwrap.dedent(program), *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
