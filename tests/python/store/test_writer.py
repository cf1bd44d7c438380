import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from PIL import Image

import minimal_dataset as md
from support.archives import keys, picture, samples
from support.stores import CLASSES, every_container, every_format, pets, plain, store

SAMPLE = {
    "image": picture(1),
    "mask": picture(2, "WEBP"),
    "label": -1,
    "count": -(2**63),
    "Score (raw)": 0.1,
    "weight": torch.tensor(0.1),
    "ok": True,
    "caption": '猫 "says"\n\0',
    "json": "[]",
    "jpg.raw": b"\xff\0",
    "null": b"",
    "tokens": [1, -200, 2**40],
    "embedding": torch.tensor([0.1, float("inf")]),
    "small": torch.tensor([-3, 4], dtype=torch.int16),
    "halves": torch.tensor([0.1, 6e-8], dtype=torch.float16),
    "flags": [True, False],
    "matrix": torch.arange(6, dtype=torch.uint8).view(2, 3).T,
}


def write(dest, format, rows, **options):
    with md.Writer(dest, format, **options) as writer:
        for row in rows:
            writer.write(row)
    return dest


@every_container
def test_every_kind_of_value_comes_back_under_its_name(tmp_path, format):
    texts = {name: None for name in SAMPLE if name not in ("image", "mask", "label")}
    rows = [SAMPLE, {**SAMPLE, **texts}, SAMPLE]
    expected = [
        [torch.tensor(value) if isinstance(value, list) else value for value in row.values()]
        for row in rows
    ]
    write(tmp_path / "a", format, rows)
    assert plain(samples(tmp_path / "a", *SAMPLE)) == plain(expected)
    md.pack(tmp_path / "a", tmp_path / "copy", format)
    assert plain(samples(tmp_path / "copy", *SAMPLE)) == plain(expected)


@every_container
def test_a_type_is_taken_from_the_first_value_that_has_one(tmp_path, format):
    rows = [{"a": None, "b": []}, {}, {"a": 0.5, "b": [0.5]}, {"a": 2, "b": [2]}]
    floats = [torch.tensor(items, dtype=torch.float64) for items in ([], [0.5], [2])]
    expected = [(None, floats[0]), (None, None), (0.5, floats[1]), (2.0, floats[2])]
    assert plain(samples(write(tmp_path / "a", format, rows), "a", "b")) == plain(expected)


def test_values_of_other_libraries_are_copied_when_they_are_given(tmp_path):
    (tmp_path / "file").write_bytes(picture(3))
    array = np.arange(4, dtype=">i4").reshape(2, 2)[::-1]
    with md.Writer(tmp_path / "a") as writer:
        row = {"image": Image.new("RGB", (2, 1), (1, 2, 3)), "file": tmp_path / "file"}
        row |= {"array": array, "n": np.uint8(200), "b": torch.ones(1, dtype=torch.bfloat16)}
        writer.write({**row, "later": None})
        array[:] = 0
    image, *others = md.open(tmp_path / "a", fields=["image", "array", "n", "b"])[0]
    assert image.tolist() == [[[1, 1]], [[2, 2]], [[3, 3]]]
    expected = [torch.tensor([[2, 3], [0, 1]], dtype=torch.int32), 200, torch.ones(1)]
    assert plain(others) == plain(expected)
    assert samples(tmp_path / "a", "file") == [(picture(3),)]


@every_format
def test_classes_keep_their_order_and_take_names_or_numbers(tmp_path, format):
    rows = [{"image": picture(1), "label": label} for label in ("a fox", 0, -1, torch.tensor(2))]
    dataset = md.open(write(tmp_path / "a", format, rows, classes=CLASSES))
    assert (dataset.format, dataset.classes, dataset.targets) == (format, CLASSES, [2, 0, -1, 2])


@every_format
@pytest.mark.filterwarnings("ignore:.*text labels were numbered")
@pytest.mark.parametrize(
    ("labels", "classes", "targets"),
    [([10, 2, 10], [], [10, 2, 10]), (["z", "", "a/b"], ["", "a/b", "z"], [2, 0, 1])],
)
def test_labels_need_no_classes(tmp_path, format, labels, classes, targets):
    rows = [{"label": label, "image": picture(1)} for label in labels]
    dataset = md.open(write(tmp_path / "a", format, rows))
    assert (dataset.classes, dataset.targets) == (classes, targets)


@every_format
def test_images_need_no_label(tmp_path, format):
    images = [(image,) for image, _ in pets(3)]
    assert samples(write(tmp_path / "a", format, ({"image": i} for (i,) in images))) == images


@every_container
@pytest.mark.parametrize("first", ["a/b.JPEG", "plain"])
def test_any_key_comes_back(tmp_path, format, first):
    draw = random.Random(0)
    pieces = [
        ".",
        "..",
        "/",
        "%",
        "%2E",
        "%~",
        "%$",
        "é",
        " ",
        "\n",
        "\0",
        "__",
        ".JPEG",
        "a",
        "\\",
    ]
    if format in ("lmdb", "msgpack"):  # which show a key with a control character as hex digits
        pieces.remove("\0")
    names = [first, first, "x" * 1024, "." * 1024, "__index__", "__fields__", "README.md"]
    names += ["".join(draw.choices(pieces, k=draw.randint(1, 5))) for _ in range(300)]
    rows = [{"__key__": name, "image": b"", "n": n} for n, name in enumerate(names)]
    expected = [(name, n) for n, name in enumerate(names)]
    assert samples(write(tmp_path / "a", format, rows), "__key__", "n") == expected


def test_samples_are_numbered_and_bytes_of_a_key_escaped(tmp_path):
    rows = [{"n": 0}, {"n": 1, "__key__": b"caf\xe9"}, {"n": 2, "__key__": 7}]
    assert keys(write(tmp_path / "a", "tar", rows)) == ["000000000", "caf%E9", "7"]


@pytest.mark.parametrize("format", ["parquet", "tar", "zip", "msgpack"])
def test_shards_keep_to_their_size(tmp_path, format):
    rows = pets(40, padding=10_000)
    store(tmp_path, format, [*rows[:20], *pets(1, padding=200_000), *rows[20:]], shard_size=100_000)
    sizes = sorted(path.stat().st_size for path in tmp_path.glob("part-*"))
    assert 5 <= len(sizes) <= 7
    assert 85_000 < sizes[-2] < 105_000
    assert sizes[-1] < 210_000
    assert [row for row in samples(tmp_path) if len(row[0]) < 200_000] == rows


@every_container
def test_a_refused_sample_harms_no_other(tmp_path, format):
    good = {"image": picture(1), "label": 1, "n": 1}
    with md.Writer(tmp_path / "a", format, classes=CLASSES) as writer:
        writer.write(good)
        for change, kind, cause in [
            ({"n": 0.5}, ValueError, 'its "n" is float64, but that field holds int64'),
            ({"n": [1]}, ValueError, "an array of int64"),
            ({"n": 2**63}, ValueError, "does not fit in int64"),
            ({"n": [2**63]}, ValueError, '"n": '),
            ({"n": set()}, TypeError, "a set cannot be stored"),
            ({"n": ["a"]}, ValueError, 'its "n" is nested'),
            ({"n": ["a", set()]}, TypeError, "a set is no number"),
            ({"m": 1}, ValueError, '"m" is a new field'),
            ({"label": 3}, ValueError, "3 classes"),
            ({"label": "cow"}, ValueError, "not among classes="),
            ({"label": 1.0}, TypeError, "name or number"),
            ({"image": "cat.jpg"}, ValueError, 'its "image" is text'),
            ({"__key__": "k" * 1025}, ValueError, "longer than 1024"),
        ]:
            with pytest.raises(kind, match=f"sample 1.*{cause}"):
                writer.write({**good, **change})
        writer.write(good)
    assert samples(tmp_path / "a", *good) == [tuple(good.values())] * 2


def test_a_sample_that_is_refused_late_stops_the_writer(tmp_path):
    writer = md.Writer(tmp_path / "a")
    writer.write({"n": 1, "later": None})
    writer.write({"n": "one", "later": None})
    with pytest.raises(ValueError, match=r'sample 1 .*"n" is text'):
        writer.write({"n": 1, "later": 1})
    with pytest.raises(ValueError, match="has failed"):
        writer.close()
    assert list(tmp_path.iterdir()) == []


def test_mistakes_say_what_to_do_and_leave_nothing(tmp_path, monkeypatch):
    dest = tmp_path / "a"
    for format, rows, cause in [
        ("hdf5", [], "unknown format"),
        ("parquet", [], "no samples were written"),
        ("parquet", [{}], "at least one field"),
        ("parquet", [{"__index__": 1}], "cannot be called"),
        ("parquet", [{"text": "\udce9"}], "not UTF-8"),
        ("folder", [{"image": b"", "label": 1, "caption": ""}], 'no place for "caption"'),
        ("folder", [{"image": b"", "label": 1}, {"image": b""}], 'no "label"'),
    ]:
        with pytest.raises(ValueError, match=cause):
            write(dest, format, rows)
    with pytest.raises(ValueError, match='no "label" for classes='):
        write(dest, "tar", [{"image": b""}], classes=CLASSES)
    with pytest.raises(ValueError, match="shard_size"):
        md.Writer(dest, shard_size=0)
    with pytest.raises(ValueError, match="cannot be written to"):
        md.Writer("http://127.0.0.1:9/data")
    monkeypatch.setitem(sys.modules, "lmdb", None)
    with pytest.raises(ImportError, match="pip install lmdb"):
        md.Writer(dest, "lmdb")
    assert list(tmp_path.iterdir()) == []


def test_a_writer_that_is_dropped_says_so_and_one_that_is_closed_refuses(tmp_path):
    writer = md.Writer(tmp_path / "a")
    writer.write({"n": 1})
    with pytest.warns(md.DataWarning, match="never closed"):
        del writer
    assert list(tmp_path.iterdir()) == []
    writer = md.Writer(tmp_path / "a")
    writer.write({"n": 1})
    writer.close()
    writer.close()
    with pytest.raises(ValueError, match="closed"):
        writer.write({"n": 2})
    assert samples(tmp_path / "a") == [(1,)]


def test_threads_may_share_a_writer(tmp_path):
    with md.Writer(tmp_path, "tar", shard_size=50_000) as writer, ThreadPoolExecutor(8) as pool:
        list(pool.map(writer.write, ({"n": n} for n in range(500))))
    assert sorted(samples(tmp_path)) == [(n,) for n in range(500)]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_and_a_change_of_directory_do_no_harm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with md.Writer("deep/down") as writer:
        writer.write({"n": 1})
        if (child := os.fork()) == 0:
            try:
                writer.close()
            except ValueError:
                os._exit(0)
            os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
        os.chdir("/")
        writer.write({"n": 2})
    assert samples(tmp_path / "deep/down") == [(1,), (2,)]
