"""Other libraries read what we write, and we read what they write in the same way."""

import io
import random
import subprocess
import zipfile

import datasets
import duckdb
import lmdb
import msgpack
import pyarrow.parquet as pq
import pytest
import torch
import torchvision
import webdataset
from PIL import Image
from usual_files import READERS, WRITERS

import minimal_dataset as md
from support.archives import make_tree, picture, samples
from support.stores import CLASSES, every_format, pets, plain, store

ROWS = pets(9)


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    draw, files = random.Random(0), {}
    for number in range(24):
        size, stream = (draw.randint(20, 60), draw.randint(20, 60)), io.BytesIO()
        Image.frombytes("RGB", size, draw.randbytes(3 * size[0] * size[1])).save(stream, "JPEG")
        files[f"{CLASSES[number % 3]}/{number}.jpg"] = stream.getvalue()
    return make_tree(tmp_path_factory.mktemp("drawn"), files)


@pytest.fixture(scope="module")
def photos(tmp_path_factory, shared_data):
    paths = sorted((shared_data / "photos").glob("*/*"))[::12]
    files = {f"{path.parent.name}/{path.name}": path.read_bytes() for path in paths}
    return make_tree(tmp_path_factory.mktemp("photos"), files)


def batches(source):
    loader = md.DataLoader(md.open(source, image_size=(24, 32)), batch_size=10)
    return [tensor for batch in loader for tensor in batch]


@every_format
@pytest.mark.parametrize("images", ["drawn", "photos"])
def test_their_files_and_ours_give_identical_batches(tmp_path, request, format, images):
    folder = request.getfixturevalue(images)
    (tmp_path / "theirs").mkdir()
    WRITERS[format](folder, tmp_path / "theirs")
    md.pack(folder, tmp_path / "ours", format, shard_size=20_000)
    expected = batches(folder)
    assert len(expected) == 6
    for source in (tmp_path / "theirs", tmp_path / "ours"):
        assert md.open(source).format == format
        assert all(torch.equal(a, b) for a, b in zip(batches(source), expected, strict=True))


@every_format
def test_the_benchmarks_peers_read_every_sample(tmp_path, drawn, format):
    WRITERS[format](drawn, tmp_path)
    loader = torch.utils.data.DataLoader(READERS[format](tmp_path), batch_size=5, collate_fn=list)
    assert sorted(tuple(row) for batch in loader for row in batch) == sorted(samples(drawn))


def test_parquet_opens_as_an_image_dataset(tmp_path):
    dest = store(tmp_path / "data", "parquet", ROWS, shard_size=400)
    rows = pq.read_table(dest, page_checksum_verification=True).to_pylist()
    assert [(row["image"]["bytes"], row["label"]) for row in rows] == ROWS
    assert duckdb.sql(f"SELECT image.bytes, label FROM '{dest}/*.parquet'").fetchall() == ROWS
    theirs = datasets.load_dataset(str(dest), split="train", cache_dir=str(tmp_path / "cache"))
    assert theirs.features["label"].names == CLASSES
    assert [(row["image"].size, row["label"]) for row in theirs] == [((4, 4), n) for _, n in ROWS]


def test_webdataset_decodes_a_tar(tmp_path):
    values = {"caption": "猫", "count": -3, "score": 0.5, "ids": [1, 2], "json": '{"a": 1}'}
    with md.Writer(tmp_path, "tar", classes=CLASSES) as writer:
        for key in ("dog/a.JPEG", "dog/a.JPEG", "é" * 200 + ".JPEG"):
            writer.write({"__key__": key, "image": picture(9, "JPEG"), "label": 1, **values})
    shard = tmp_path / "part-00000.tar"
    rows = list(webdataset.WebDataset(str(shard), shardshuffle=False).decode("pil"))
    assert [row["__key__"] for row in rows] == ["dog/a", "dog/a%~1", "é" * 200]
    for row in rows:
        assert (row["jpg"].size, row["cls"], row["json"]) == ((4, 4), 1, {"a": 1})
        assert (row["caption.txt"], row["count.id"], row["score.npy"]) == ("猫", -3, 0.5)
        assert row["ids.npy"].tolist() == [1, 2]
    listed = subprocess.run(["tar", "-tf", shard], capture_output=True, check=True)
    assert (len(listed.stdout.splitlines()), listed.stderr) == (3 * 7 + 3, b"")


def test_zipfile_reads_a_zip_with_more_members_than_16_bits_count(tmp_path):
    row = {f"f{number}": number for number in range(660)}
    with md.Writer(tmp_path, "zip") as writer:
        for _ in range(100):
            writer.write(row)
    with zipfile.ZipFile(tmp_path / "part-00000.zip") as archive:
        members = archive.infolist()
        assert len(members) == 66_001
        assert [archive.read(member) for member in members[-661:-1]] == [
            b"%d" % n for n in range(660)
        ]
    assert md.open(tmp_path)[99] == tuple(row.values())


def test_msgpack_and_lmdb_read_their_records(tmp_path):
    with (store(tmp_path / "msgpack", "msgpack", ROWS) / "part-00000.msgpack").open("rb") as file:
        stream = list(msgpack.Unpacker(file))
    path = str(store(tmp_path / "lmdb", "lmdb", ROWS))
    with lmdb.open(path, readonly=True, lock=False) as database, database.begin() as work:
        *stored, classes = (msgpack.unpackb(value) for _, value in work.cursor())
    for records in (stream, stored):
        assert [(record["image"], record["label"]) for record in records] == ROWS
    assert stream[0]["__classes__"] == classes == {"version": 1, "names": CLASSES}
    assert stream[0]["__len__"] == len(ROWS)


def test_msgpack_reads_every_width_of_value(tmp_path):
    numbers = [sign * 2**bits + step for sign in (1, -1) for bits in range(63) for step in (-1, 0)]
    rows = [
        {"ids": numbers[:size], "text": "a" * size, "blob": bytes(size)}
        for size in (1, 15, 16, 31, 32, 255, 256, 65_535, 65_536)
    ]
    with md.Writer(tmp_path, "msgpack") as writer:
        for row in rows:
            writer.write(row)
    with (tmp_path / "part-00000.msgpack").open("rb") as file:
        assert [{name: r[name] for name in rows[0]} for r in msgpack.Unpacker(file)] == rows


def test_torchvision_reads_a_folder(tmp_path, drawn):
    md.pack(drawn, tmp_path, "folder")
    theirs, original = (
        torchvision.datasets.ImageFolder(root, torchvision.transforms.PILToTensor())
        for root in (tmp_path, drawn)
    )
    assert theirs.classes == original.classes
    assert plain(list(theirs)) == plain(list(original))
