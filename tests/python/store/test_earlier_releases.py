"""What a release has packed must open in every later one.

`packed/VERSION` holds what that release made of ROWS. Never change those files. When a stored form
changes, add a folder with: python -m pytest THIS_FILE, and MD_ADD_FIXTURES=1.
"""

import json
import os
import struct
import tarfile
import zlib
from pathlib import Path

import pytest
import torch

import minimal_dataset as md
from support.archives import samples
from support.loading import column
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


@pytest.mark.parametrize("format", ["parquet", "tar", "zip", "msgpack"])
def test_many_shards_open_and_their_states_resume(tmp_path, format):
    """The first release packed the numbers to 200, and then went on from these states."""
    with tarfile.open(PACKED / "many-shards-0.1.0.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).parent.mkdir(exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    dataset = md.open(tmp_path / format, fields=["id"], storage_options={"remote": True})
    assert column(md.DataLoader(dataset, 50), 0) == list(range(200))
    saved = json.loads((tmp_path / "states.json").read_text())[format]
    state = saved["state"]
    for _ in range(2):  # and so does a state that is saved after that
        loader = md.DataLoader(dataset, 4, shuffle=True, seed=0, rank=1, world_size=2)
        loader.load_state_dict(state)
        state = loader.state_dict()
        assert [column(loader, 0), column(loader, 0)] == saved["epochs"]
