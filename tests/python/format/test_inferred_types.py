"""JSON, LMDB and MessagePack have no schema. What is inferred must not depend on the order."""

import json
import pickle
import tarfile

import msgpack
import pytest

import minimal_dataset as md
from support.archives import make_tar, make_zip
from support.records import write_lmdb, write_msgpack
from support.stores import plain

COUNT = 1000


def documents(records):
    return {f"{i}.json": json.dumps(record).encode() for i, record in enumerate(records)}


def packed(path, records, format):
    with md.Writer(path, format) as writer:
        for record in records:
            writer.write({"json": json.dumps(record)})
    return path


WRITERS = {
    "tar": lambda path, records: make_tar(path, documents(records)),
    "zip": lambda path, records: make_zip(path, documents(records)),
    "our tar": lambda path, records: packed(path, records, "tar"),
    "our zip": lambda path, records: packed(path, records, "zip"),
    "msgpack": write_msgpack,
    "lmdb": lambda path, rows: write_lmdb(
        path, {f"{i}": msgpack.packb(r) for i, r in enumerate(rows)}
    ),
    "pickles": lambda path, rows: write_lmdb(
        path, {f"{i}": pickle.dumps(r) for i, r in enumerate(rows)}
    ),
}


def values_of(source):
    name = "json.m.v" if md.open(source).format in ("tar", "zip") else "m.v"
    dataset, values = md.open(source, fields=[name]), []
    for index in range(len(dataset)):
        try:
            values.append(repr(plain(dataset[index][0])))
        except md.SampleError:
            values.append("bad")
    return values


def records_of(values):
    return [{"id": 0, "m": {} if value is None else {"v": value}} for value in values]


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize(
    ("usual", "rare", "expected"),
    [
        (None, "x", ("None", "'x'")),
        (5, 5.5, ("5.0", "5.5")),
        (5, "N/A", ("5", "bad")),
        ([], [0.5], ("float64, torch.Size([0])", "[0.5]")),
        ([1], [0.5], ("[1.0]", "[0.5]")),
    ],
    ids=str,
)
def test_one_sample_counts_wherever_it_lies(tmp_path, kind, usual, rare, expected):
    for place in (0, 777):
        values = [rare if i == place else usual for i in range(COUNT)]
        found = values_of(WRITERS[kind](tmp_path / f"{place}.{kind[-3:]}", records_of(values)))
        assert expected[1] in found.pop(place)
        (others,) = set(found)
        assert expected[0] in others


@pytest.mark.parametrize("kind", ["tar", "msgpack"])
def test_shards_have_the_lists_that_one_file_would(tmp_path, kind):
    parts = [[[]], [[1, 2]], [[0.5]]]
    paths = [WRITERS[kind](tmp_path / f"{i}.{kind}", records_of(p)) for i, p in enumerate(parts)]
    whole = WRITERS[kind](tmp_path / f"all.{kind}", records_of([p[0] for p in parts]))
    assert values_of(paths) == values_of(whole) == values_of(paths[::-1])[::-1]


def test_our_list_of_keys_is_not_trusted_once_the_tar_is_added_to(tmp_path):
    path = packed(tmp_path / "a", records_of([1]), "tar") / "part-00000.tar"
    more = make_tar(tmp_path / "more.tar", {"x.json": b'{"m": {"v": 0.5}}'})
    with tarfile.open(path, "a") as archive, tarfile.open(more) as source:
        archive.addfile(source.getmember("x.json"), source.extractfile("x.json"))
    assert values_of(path) == ["1.0", "0.5"]
