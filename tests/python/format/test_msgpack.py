"""MessagePack files, against the msgpack package."""

import os

import msgpack
import numpy as np
import pytest

import minimal_dataset as md
from support.records import encoded_image, samples_of, write_msgpack

PAIRS = [(encoded_image(number), number - 1) for number in range(7)]
MAPS = [{"image": image, "label": label} for image, label in PAIRS]
LAYOUTS = {
    "maps": MAPS,
    "maps with keys of bytes": [{b"label": label, b"jpg": image} for image, label in PAIRS],
    "tuples": PAIRS,
    "one array of maps": [MAPS],
    "arrays of tuples": [PAIRS[:3], [], PAIRS[3:]],
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "samples.msgpack"


@pytest.mark.parametrize("use_bin_type", [True, False])
@pytest.mark.parametrize("records", LAYOUTS.values(), ids=LAYOUTS)
def test_samples_are_found_by_content_and_read_in_any_order(tmp_path, records, use_bin_type):
    path = write_msgpack(tmp_path / "part", records, use_bin_type=use_bin_type)
    dataset = md.open(path, decode=False)
    assert (dataset.format, len(dataset)) == ("msgpack", len(PAIRS))
    assert [dataset[index] for index in (5, 0, 6, 3)] == [PAIRS[index] for index in (5, 0, 6, 3)]


def test_every_width_of_every_type(path):
    edges = [0, 15, 16, 31, 32, 127, 128, 255, 256, 65535, 65536]
    records = [
        {
            "up": min(size**4, 2**63 - 1),
            "down": -(size**3) - 1,
            "huge": 2**64 - 1 - size,
            "real": size / 3,
            "flag": size % 2 == 0,
            "text": "x" * size,
            "bytes": b"\0" * size,
            "ids": list(range(size)),
            "extension": msgpack.ExtType(1, b"\1" * (size % 17 if size < 200 else size)),
            "wide": dict.fromkeys(range(size)),
        }
        for size in edges
    ]
    names = list(records[0])[:8]
    dataset = md.open(write_msgpack(path, records), fields=names)
    for (*values, ids), record in zip(samples_of(dataset), records, strict=True):
        assert repr([*values, ids.tolist()]) == repr([record[name] for name in names])
    with pytest.raises(ValueError, match="MessagePack extension"):
        md.open(path, fields=["extension"])


def test_the_arrays_and_scalars_of_msgpack_numpy(path):
    array = np.arange(6, dtype="<i2").reshape(2, 3)
    record = {
        "x": {
            b"nd": True,
            b"type": "<i2",
            b"kind": b"",
            b"shape": (2, 3),
            b"data": array.tobytes(),
        },
        "y": {b"nd": False, b"type": "<i8", b"data": np.int64(-5).tobytes()},
    }
    x, y = md.open(write_msgpack(path, [record]))[0]
    assert (x.numpy().dtype, x.tolist(), y) == (array.dtype, array.tolist(), -5)


def test_records_larger_than_a_read_and_labels_on_either_side(path):
    random = np.random.default_rng(0)
    images = [b"\xff\xd8\xff" + random.bytes(size) for size in (5, 3 << 20, 40000, 700000, 900000)]
    records = [
        {"label": n, "image": image, "weight": n / 2, "__key__": f"k{n}", "note": "é" * 300 * n}
        for n, image in enumerate(images)
    ]
    write_msgpack(path, records)
    for names in (["image", "label"], ["weight", "__key__"], ["note"]):
        expected = [tuple(record[name] for name in names) for record in records]
        assert samples_of(md.open(path, fields=names, decode=False)) == expected


def test_an_odd_record_is_one_bad_sample(path):
    odd = [{"image": PAIRS[0][0], "label": "cat"}, {"image": PAIRS[0][0]}, {"label": 3}]
    dataset = md.open(write_msgpack(path, [*odd, *MAPS]), decode=False)
    assert dataset.targets == [None, None, 3, *(label for _, label in PAIRS)]
    for index, cause in enumerate(["it is text, where other samples have int64", "label", "image"]):
        with pytest.raises(md.SampleError, match=cause):
            dataset[index]
    assert dataset[3] == PAIRS[0]


def test_shards_are_scanned_once_and_again_when_they_change(tmp_path):
    (folder := tmp_path / "data").mkdir()
    write_msgpack(folder / "0.msgpack", MAPS[:3])
    write_msgpack(folder / "1.msgpack", MAPS[3:])

    def indexes():
        dataset = md.open(folder, decode=False, cache_dir=tmp_path / "cache")
        files = sorted((tmp_path / "cache").rglob("*.index"))
        return samples_of(dataset), [
            (file.stat().st_ino, file.stat().st_mtime_ns) for file in files
        ]

    samples, first = indexes()
    assert (samples, len(first)) == (PAIRS, 2)
    assert indexes() == (PAIRS, first)
    write_msgpack(folder / "1.msgpack", MAPS[:2:-1])
    assert indexes()[0] == PAIRS[:3] + PAIRS[:2:-1]


def test_a_file_that_is_cut_is_refused(path):
    dataset = md.open(write_msgpack(path, MAPS))
    os.truncate(path, path.stat().st_size - 1)
    with pytest.raises(md.StorageError, match=r"samples\.msgpack"):
        dataset[0]
    with pytest.raises(md.FormatError, match=r"samples\.msgpack: truncated.* at sample 6, byte"):
        md.open(path)
    with pytest.raises(md.FormatError, match="written with 8 samples"):
        md.open(write_msgpack(path, [{**MAPS[0], "__len__": 8}, *MAPS[1:]]))


@pytest.mark.parametrize("tail", [b"\0" * 9, b"\xc1", b"\xdf\xff\xff\xff\xff", b"\xc6\x7f\0\0\0"])
def test_bytes_that_are_no_record_are_refused(path, tail):
    path.write_bytes(write_msgpack(path, MAPS).read_bytes() + tail)
    with pytest.raises(md.FormatError, match="damaged at sample 7"):
        md.open(path)


def test_class_names_have_a_version(path):
    names = {"version": 1, "names": ["cat", "dög"]}
    dataset = md.open(write_msgpack(path, [{**MAPS[1], "__classes__": names}, MAPS[2]]))
    assert (dataset.classes, dataset.fields) == (["cat", "dög"], ("image", "label"))
    with pytest.raises(md.FormatError, match="version 2"):
        md.open(write_msgpack(path, [{**MAPS[1], "__classes__": {**names, "version": 2}}]))
