"""What a release has packed must open in every later one.

`packed/VERSION` holds what that release made of ROWS, and `packed/many-shards-VERSION.tar.xz` its
packs of many shards with loaders' states. Never change those files. For a new release, add
them with: python -m pytest THIS_FILE, and MD_ADD_FIXTURES=1.
"""

import itertools
import json
import os
import struct
import tarfile
import tempfile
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


SHARDED = ("parquet", "tar", "zip", "msgpack")


def numbers(folder, format):
    return md.open(folder / format, fields=["id"], storage_options={"remote": True})


def loaders(folder):
    """Each kind of order that a state can stand in."""
    tar, zip = numbers(folder, "tar"), numbers(folder, "zip")
    ranks = {"shuffle": True, "seed": 0, "rank": 1, "world_size": 2}
    found = {format: md.DataLoader(numbers(folder, format), 4, **ranks) for format in SHARDED}
    sampler = torch.utils.data.DistributedSampler(tar, 2, 1, shuffle=False)
    return found | {
        "exact": md.DataLoader(tar, 4, shuffle_window=None, **ranks),
        "selection": md.DataLoader(tar.select(slice(0, 200, 3)), 4, **ranks),
        "mixture": md.DataLoader(md.mix([tar, zip], [3, 1], 90), 4, **ranks),
        "groups": md.DataLoader(tar, 4, group_by=torch.arange(200) % 3, **ranks),
        "sampler": md.DataLoader(tar, 4, sampler=sampler),
    }


def add_many_shards(folder):
    for format in SHARDED:
        with md.Writer(folder / format, format, shard_size=1) as writer:
            for number in range(200):
                writer.write({"id": number})
    saved = {}
    for name, loader in loaders(folder).items():
        loader.set_epoch(3)
        list(itertools.islice(batches := iter(loader), 2))
        state = loader.state_dict()
        saved[name] = {"state": state, "epochs": [column(batches, 0), column(loader, 0)]}
    (folder / "states.json").write_text(json.dumps(saved))
    with tarfile.open(PACKED / f"many-shards-{md.__version__}.tar.xz", "x:xz") as archive:
        for path in sorted(folder.iterdir()):
            archive.add(path, path.name)


if os.environ.get("MD_ADD_FIXTURES"):
    with tempfile.TemporaryDirectory() as temporary:
        add_many_shards(Path(temporary))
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


@pytest.mark.parametrize("name", sorted(path.name for path in PACKED.glob("many-shards-*")))
def test_many_shards_open_and_their_states_resume(tmp_path, name):
    """That release packed the numbers to 200, and then went on from these states."""
    with tarfile.open(PACKED / name) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).parent.mkdir(exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    for format in SHARDED:
        assert column(md.DataLoader(numbers(tmp_path, format), 50), 0) == list(range(200))
    states = json.loads((tmp_path / "states.json").read_text())
    for _ in range(2):  # and so does a state that is saved after that
        made = loaders(tmp_path)
        for kind, saved in states.items():
            made[kind].load_state_dict(saved["state"])
            saved["state"] = made[kind].state_dict()
            assert [column(made[kind], 0), column(made[kind], 0)] == saved["epochs"], kind
