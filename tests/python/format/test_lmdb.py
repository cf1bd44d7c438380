"""LMDBs as they are published, against the libraries that write them."""

import hashlib
import io
import os
import pickle
import shutil
import struct
import subprocess
from collections import OrderedDict

import lmdb
import msgpack
import numpy as np
import pytest
import torch
from PIL import Image

import minimal_dataset as md
from support.records import encoded_image, samples_of, write_lmdb

IMAGES = [encoded_image(number) for number in range(12)]
PAIRS = [(image, number * 50 - 1) for number, image in enumerate(IMAGES)]


def stored(source, **options):
    return samples_of(md.open(source, decode=False, **options))


def pillow_pixels(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB")).transpose(2, 0, 1)


def numbered(values):
    return {str(number): value for number, value in enumerate(values)}


@pytest.mark.parametrize("version", [0, 1])
def test_bare_webp_images_under_hashes_as_in_lsun(tmp_path, version):
    images = [encoded_image(number, "WEBP") for number in range(20)]
    items = {hashlib.sha1(image).hexdigest(): image for image in images}
    path = write_lmdb(tmp_path / "bedroom_train_lmdb", items, lib_version=version)
    assert stored(path, fields=["__key__", "image"]) == sorted(items.items())
    (image,) = md.open(path)[0]
    assert np.array_equal(image, pillow_pixels(items[min(items)]))


@pytest.mark.parametrize(
    "options",
    [{"lib_version": 0}, {"lib_version": 1}, {"lib_version": 1, "subdir": False}],
    ids=str,
)
def test_a_deep_tree_that_was_edited_gives_its_latest_commit(tmp_path, options):
    random = np.random.default_rng(0)
    keys = [
        b"k" + random.bytes(int(size)).hex().encode()[1:] for size in random.integers(8, 99, 2500)
    ]
    path = tmp_path / "edited"
    for share in (keys[:1500], keys[1000:]):
        sizes = random.choice([0, 1, 77, 1900, 2030, 4080, 9000], len(share))
        write_lmdb(path, dict(zip(share, map(random.bytes, sizes), strict=True)), **options)
    for start in range(2):  # each meta page is the latest once
        with lmdb.open(str(path), map_size=1 << 28, **options) as environment:
            with environment.begin(write=True) as transaction:
                for key in keys[start::7]:
                    transaction.delete(key)
                expected = [(key.decode(), value) for key, value in transaction.cursor()]
            assert environment.stat()["depth"] >= 3
        dataset = md.open(path, fields=["__key__", "value"])
        assert samples_of(dataset) == expected
    loader = md.DataLoader(dataset, batch_size=500, shuffle=True, seed=0, shuffle_window=1 << 23)
    assert sorted(sample for batch in loader for sample in zip(*batch, strict=True)) == expected


def test_blocks_of_half_empty_pages_give_every_value(tmp_path):
    random = np.random.default_rng(0)
    sizes = [*random.integers(1400, 2600, 3000), 600_000, *random.integers(1400, 2600, 500)]
    values = [b"\xc1" + random.bytes(int(size)) for size in sizes]
    path = write_lmdb(tmp_path / "sparse", numbered(values))
    loader = md.DataLoader(md.open(path, fields=["value"]), 500)
    assert [value for (batch,) in loader for value in batch] == values
    assert loader.metrics.summary()["storage"]["requests"] < 100


@pytest.mark.skipif(not shutil.which("mdb_load"), reason="lmdb-utils is not installed")
def test_what_the_system_liblmdb_writes(tmp_path):
    lines = ["VERSION=3", "format=bytevalue", "type=btree", "mapsize=16777216", "HEADER=END"]
    pairs = PAIRS * 30
    for key, value in numbered(map(msgpack.packb, pairs)).items():
        lines += [f" {key.encode().hex()}", f" {value.hex()}"]
    dump = "\n".join([*lines, "DATA=END", ""])
    subprocess.run(["mdb_load", tmp_path], input=dump, text=True, check=True)
    assert stored(tmp_path) == pairs


PACKERS = {
    "msgpack": msgpack.packb,
    "old msgpack": lambda value: msgpack.packb(value, use_bin_type=False),
    **{f"pickle {n}": lambda value, n=n: pickle.dumps(value, n) for n in range(2, 6)},
}


@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
def test_pairs_follow_their_list_of_keys(tmp_path, pack):
    keys = [f"{name}.png".encode() for name in "qwertyuiopas"]
    items = dict(zip(keys, map(pack, PAIRS), strict=True))
    path = write_lmdb(tmp_path, {**items, "__keys__": pack(keys), "__len__": pack(len(keys))})
    assert stored(path) == PAIRS
    assert md.LmdbDataset(path).targets == [label for _, label in PAIRS]


def test_a_listed_key_that_is_missing_is_refused(tmp_path):
    write_lmdb(tmp_path, {"a": IMAGES[0], "__keys__": pickle.dumps([b"a", b"b"])})
    with pytest.raises(md.FormatError, match=r'data\.mdb: __keys__ lists "b"'):
        md.open(tmp_path)


@pytest.mark.parametrize("form", ["{}", "{:08}", "img_{}.jpg", "{}_cat"])
def test_numbered_keys_are_in_the_order_of_their_numbers(tmp_path, form):
    items = {form.format(number): image for number, image in enumerate(IMAGES)}
    write_lmdb(tmp_path, {**items, "length": b"12"})
    assert stored(tmp_path, fields=["__key__", "image"]) == list(items.items())


def test_integer_keys_of_a_named_database(tmp_path):
    items = {struct.pack("N", 100 * number): image for number, image in enumerate(IMAGES)}
    write_lmdb(tmp_path, items, b"train", integerkey=True)
    expected = [(str(100 * number), image) for number, image in enumerate(IMAGES)]
    assert stored(tmp_path, fields=["__key__", "image"]) == expected


def paired(labels):
    items = {"num-samples": b"12"}
    for number, (image, label) in enumerate(zip(IMAGES, labels, strict=True), 1):
        items[f"image-{number:09}"] = image
        if label is not None:
            items[f"label-{number:09}"] = str(label).encode()
    return items


def test_images_beside_their_labels(tmp_path):
    assert stored(write_lmdb(tmp_path, paired(label for _, label in PAIRS))) == PAIRS


def test_text_beside_images_and_a_label_that_is_missing(tmp_path):
    words = ["007", "12", "Straße", None, *"abcdefgh"]
    classes = sorted(filter(None, words))
    dataset = md.open(write_lmdb(tmp_path, paired(words)), classes=classes)
    assert dataset.targets == [word and classes.index(word) for word in words]
    with pytest.raises(md.SampleError, match="image-000000004"):
        dataset[3]


def datum(*fields):
    """Protocol Buffers, from pairs of a field's number and its value."""

    def varint(number):
        number %= 1 << 64
        return (
            bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)
        )

    def field(number, value):
        if isinstance(value, bytes):
            return varint(number * 8 + 2) + varint(len(value)) + value
        if isinstance(value, float):
            return varint(number * 8 + 5) + struct.pack("<f", value)
        return varint(number * 8) + varint(value)

    return b"".join(field(*pair) for pair in fields)


def test_caffe_datums_of_encoded_images(tmp_path):
    values = [datum((4, image), (5, label), (7, 1)) for image, label in PAIRS]
    assert stored(write_lmdb(tmp_path, numbered(values))) == PAIRS


@pytest.mark.parametrize("shape", [(1, 28, 27), (3, 5, 7), (3, 200, 150)])
def test_caffe_datums_of_raw_pixels_are_bgr(tmp_path, shape):
    planes = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
    write_lmdb(tmp_path, {"0": datum(*enumerate(shape, 1), (4, planes.tobytes()), (5, 9))})
    image, label = md.open(tmp_path)[0]
    assert np.array_equal(image, np.broadcast_to(planes[::-1], (3, *shape[1:])))
    assert label == 9
    assert np.array_equal(pillow_pixels(stored(tmp_path)[0][0]), image)


def test_caffe_datums_of_floats(tmp_path):
    write_lmdb(tmp_path, {"0": datum((1, 2), (2, 1), (3, 1), (5, 4), (6, 0.5), (6, -2.0))})
    features, label = md.open(tmp_path, fields=["float_data", "label"])[0]
    assert (features.tolist(), label) == ([[[0.5]], [[-2.0]]], 4)


@pytest.mark.parametrize("protocol", range(2, 6))
def test_pickled_values_are_those_of_pickle(tmp_path, protocol):
    shared = [1, -(2**40), 2**62]
    record = OrderedDict(
        image=bytearray(IMAGES[1]), empty=b"", text="é😀", flag=True, real=-0.1, a=shared, b=shared,
        box={"w": np.float32(0.5), "label": np.int16(-3)}, long=list(range(2500)),
        array=np.arange(6, dtype=">f4").reshape(2, 3), mask=np.array([True, False]),
    )  # fmt: skip
    write_lmdb(tmp_path, {"0": pickle.dumps(record, protocol)})
    expected = {**record, "box.w": 0.5, "box.label": -3}
    del expected["box"]
    (sample,) = stored(tmp_path, fields=list(expected))
    for value, wanted in zip(sample, expected.values(), strict=True):
        assert np.array_equal(value, wanted) if torch.is_tensor(value) else value == wanted


@pytest.mark.parametrize("protocol", [2, 5])
@pytest.mark.parametrize(
    "array", [np.ones((2, 3), order="F"), np.array([{}]), np.array(["a"])], ids=["F", "O", "U"]
)
def test_a_pickled_array_of_another_kind_is_no_obstacle(tmp_path, array, protocol):
    write_lmdb(tmp_path, {"0": pickle.dumps({"image": IMAGES[0], "odd": array}, protocol)})
    assert stored(tmp_path) == [(IMAGES[0],)]
    with pytest.raises(ValueError, match=r"odd.*NumPy"):
        md.open(tmp_path, fields=["odd"])


def test_a_pickle_is_never_executed(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    call = pickle.dumps((IMAGES[0], MakesAFolder()))
    with pytest.raises(md.FormatError, match=r"posix\.mkdir, but pickles are never executed"):
        md.open(write_lmdb(tmp_path / "all", {"0": call}))
    dataset = md.open(write_lmdb(tmp_path / "one", numbered([call, *map(pickle.dumps, PAIRS)])))
    with pytest.raises(md.SampleError, match=r"posix\.mkdir"):
        dataset[0]
    assert dataset[1][1] == PAIRS[0][1]
    assert not (tmp_path / "made").exists()


def test_what_is_not_one_list_of_samples_is_refused(tmp_path):
    write_lmdb(tmp_path / "two", {"a": IMAGES[0]}, b"train")
    with pytest.raises(md.FormatError, match=r'several databases \("train", "val"\)'):
        md.open(write_lmdb(tmp_path / "two", {"a": IMAGES[0]}, b"val"))
    with pytest.raises(md.FormatError, match="dupsort"):
        md.open(write_lmdb(tmp_path / "dup", [("a", b"1"), ("a", b"2")], b"x", dupsort=True))


def test_reading_writes_nothing_and_notices_changes(tmp_path):
    write_lmdb(tmp_path, numbered(IMAGES), lock=False)
    dataset = md.open(tmp_path)
    assert os.listdir(tmp_path) == ["data.mdb"]
    write_lmdb(tmp_path, {"12": IMAGES[0]})
    with pytest.raises(md.StorageError, match=r"data\.mdb"):
        dataset[0]
    assert len(md.open(tmp_path)) == 13
    os.truncate(tmp_path / "data.mdb", 5 * 4096)
    with pytest.raises(md.FormatError, match=r"data\.mdb: truncated or damaged: page \d+"):
        md.open(tmp_path)
