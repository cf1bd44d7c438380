"""Small datasets to store, in each format."""

import random

import pytest

import minimal_dataset as md
from support.archives import picture

FORMATS = ["parquet", "tar", "zip", "lmdb", "msgpack", "folder"]
CLASSES = ["dog", "cat", "a fox"]

every_format = pytest.mark.parametrize("format", FORMATS)
every_container = pytest.mark.parametrize("format", FORMATS[:-1])


def pets(count, seed=0, padding=0):
    """(image, label) pairs, in no order of their labels."""
    draw, png = random.Random(seed), picture(seed)
    return [(png + draw.randbytes(8 + padding), draw.randrange(3)) for _ in range(count)]


def store(dest, format, rows, **options):
    with md.Writer(dest, format, classes=CLASSES, **options) as writer:
        for image, label in rows:
            writer.write({"image": image, "label": label})
    return dest


def snapshot(folder):
    """Every name under it, with each file's bytes."""
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


def plain(value):
    """Comparable, with a tensor's type and shape."""
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return (value.dtype, value.shape, value.tolist()) if hasattr(value, "dtype") else value
