"""What a release has packed must open in every later one.

`packed/VERSION` holds what that release made of ROWS. Never change those files. When a stored form
changes, add a folder with: python -m pytest THIS_FILE, and MD_ADD_FIXTURES=1.
"""

import os
import struct
import zlib
from pathlib import Path

import pytest
import torch

import minimal_dataset as md
from support.archives import samples
from support.stores import CLASSES, FORMATS, every_format, plain

PACKED = Path(__file__).parent / "packed"


def pixel(shade):
    """A PNG of one pixel, in bytes that depend on no library's version."""
    line = bytes([0, shade, shade, shade])
    stored = b"\x78\x01\x01\x04\x00\xfb\xff" + line + struct.pack(">I", zlib.adler32(line))
    chunks = (b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 8, 2, 0, 0, 0), b"IDAT" + stored, b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


ROWS = [
    {
        "__key__": key,
        "image": pixel(100 + number),
        "label": 2 - number,
        "caption": caption,
        "score": number / 4,
        "tokens": torch.arange(number + 1, dtype=torch.int32),
        "box": torch.full((2, 2), number / 2),
    }
    for number, (key, caption) in enumerate(
        [("a fox/1.png", "猫"), ("cat/2.b.png", None), ("dog/3.png", "")]
    )
]


def rows_for(format):
    return [dict(list(row.items())[: 3 if format == "folder" else None]) for row in ROWS]


if os.environ.get("MD_ADD_FIXTURES"):
    for name in FORMATS:
        with md.Writer(PACKED / md.__version__ / name, name, classes=CLASSES) as writer:
            for sample in rows_for(name):
                writer.write(sample)


@every_format
@pytest.mark.parametrize("release", sorted(path.name for path in PACKED.glob("[0-9]*")))
def test_it_opens(release, format):
    folder, rows = PACKED / release / format, rows_for(format)
    assert plain(samples(folder, *rows[0])) == plain([list(row.values()) for row in rows])
    dataset = md.open(folder)
    assert (dataset.format, dataset.classes) == (format, CLASSES)
    assert dataset[2][0].tolist() == [[[102]]] * 3
