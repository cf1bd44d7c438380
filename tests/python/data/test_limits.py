"""Input past a limit is refused by name, before the memory for it is asked for."""

import gzip
import io
import os
import resource
import struct
import subprocess
import sys
import tarfile
import zipfile
import zlib

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import minimal_dataset as md
from minimal_dataset import transforms as T
from support.archives import make_tar, make_tree, make_zip, picture
from support.pictures import encode
from support.records import write_lmdb, write_msgpack

DEFAULTS = {
    "pixels": 1 << 28,
    "value_bytes": 1 << 30,
    "page_bytes": 1 << 31,
    "nesting": 64,
    "expansion": 1000,
}
ZEROS = 80 << 20  # past the size to which anything may expand
DEEP = 100_000
PILLOWS_OWN_LIMIT = r"bad BMP: .* exceeds limit of \d+ pixels"


@pytest.fixture(autouse=True)
def _restored_limits(monkeypatch):
    monkeypatch.setenv("MD_LIMITS", "")
    yield
    md.set_limits(**DEFAULTS)


def read_all(source, **options):
    dataset = md.open(source, **options)
    return [dataset[index] for index in range(len(dataset))]


def wide_png(folder):
    data = bytearray(picture(0))
    data[16:24] = struct.pack(">II", 100_000, 100_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return make_tree(folder, {"a/wide.png": data}), {}


def wide_jpeg(folder):
    data = bytearray(picture(0, "JPEG"))
    at = data.index(b"\xff\xc0") + 5
    data[at : at + 4] = struct.pack(">HH", 65_000, 65_000)
    return make_tree(folder, {"a/wide.jpg": data}), {}


def wide_bmp(folder):
    data = bytearray(picture(0, "BMP"))
    data[18:26] = struct.pack("<II", 50_000, 50_000)
    return make_tree(folder, {"a/wide.bmp": data}), {}


def thin_image_that_a_resize_stretches(folder):
    files = {"a/thin.png": encode(Image.new("RGB", (1, 1000)))}
    return make_tree(folder, files), {"transform": T.Resize(1000)}


def large_file(folder):
    make_tree(folder, {"a/large.jpg": picture(0, "JPEG")})
    os.truncate(folder / "a/large.jpg", 3 << 30)
    return folder, {}


def large_tar_member(folder):
    member = tarfile.TarInfo("0.jpg")
    member.size = 3 << 30
    (folder / "a.tar").write_bytes(member.tobuf())
    os.truncate(folder / "a.tar", 512 + member.size + 1024)
    return folder / "a.tar", {}


def large_msgpack_value(folder):
    (folder / "a.msgpack").write_bytes(b"\x81\xa1x\xc6" + struct.pack(">I", 3 << 30))
    os.truncate(folder / "a.msgpack", 8 + (3 << 30))
    return folder / "a.msgpack", {}


def large_parquet_footer(folder):
    with open(folder / "a.parquet", "wb") as file:
        file.write(b"PAR1")
        file.seek(3 << 30)
        file.write(struct.pack("<I", (3 << 30) - 100) + b"PAR1")
    return folder / "a.parquet", {}


def deep_json(folder):
    files = {"0.json": b'{"a":1}', "1.json": b'{"a":' * DEEP + b"1" + b"}" * DEEP}
    return make_tar(folder / "a.tar", files), {"fields": ["json.a"]}


def deep_msgpack(folder):
    (folder / "a.msgpack").write_bytes(b"\x81\xa1a" * DEEP + b"\x01")
    return folder / "a.msgpack", {}


def deep_parquet(folder):
    value = 1
    for _ in range(70):
        value = {"a": value}
    pq.write_table(pa.table({"a": [value]}), folder / "a.parquet", store_schema=False)
    return folder / "a.parquet", {}


def deep_folders(folder):
    return make_tree(folder, {"a/" * 70 + "0.png": picture(0)}), {}


def zip_bomb(folder):
    return make_zip(folder / "a.zip", {"0.bin": bytes(ZEROS)}, zipfile.ZIP_DEFLATED), {}


def gzip_bomb(folder):
    plain = make_tar(folder / "a.tar", {"0.bin": bytes(ZEROS)})
    (folder / "a.tar.gz").write_bytes(gzip.compress(plain.read_bytes()))
    return folder / "a.tar.gz", {}


def parquet_bomb(folder):
    table = pa.table({"bin": [bytes(ZEROS)]})
    pq.write_table(table, folder / "a.parquet", compression="zstd", write_statistics=False)
    return folder / "a.parquet", {}


PAST_THE_DEFAULTS = {
    wide_png: "pixels",
    wide_jpeg: "pixels",
    wide_bmp: "pixels",
    thin_image_that_a_resize_stretches: "pixels",
    large_file: "value_bytes",
    large_tar_member: "value_bytes",
    large_msgpack_value: "value_bytes",
    large_parquet_footer: "page_bytes",
    deep_json: "nesting",
    deep_msgpack: "nesting",
    deep_parquet: "nesting",
    deep_folders: "nesting",
    zip_bomb: "expansion",
    gzip_bomb: "expansion",
    parquet_bomb: "expansion",
}


@pytest.fixture(params=PAST_THE_DEFAULTS, ids=lambda make: make.__name__)
def hostile(request, tmp_path):
    """Made before the cap is set. The cap is on top of what torch has mapped."""
    source, options = request.param(tmp_path)
    before = resource.getrlimit(resource.RLIMIT_AS)
    cap = psutil.Process().memory_info().vms + (2 << 30)
    resource.setrlimit(resource.RLIMIT_AS, (cap, before[1]))
    yield source, options, PAST_THE_DEFAULTS[request.param]
    resource.setrlimit(resource.RLIMIT_AS, before)


def test_input_past_a_limit_is_refused_under_a_memory_cap(hostile):
    source, options, limit = hostile
    with pytest.raises(md.Error, match=f"the {limit} limit|{PILLOWS_OWN_LIMIT}") as raised:
        read_all(source, **options)
    assert str(source) in str(raised.value)


@pytest.mark.filterwarnings("ignore:.*gzip has no random access")
@pytest.mark.parametrize("make", [zip_bomb, gzip_bomb, parquet_bomb])
def test_a_higher_expansion_limit_lets_real_zeros_through(make, tmp_path):
    source, _ = make(tmp_path)
    md.set_limits(expansion=1_000_000)
    assert read_all(source, fields=["bin"]) == [(bytes(ZEROS),)]


def test_the_pixel_limit_is_the_last_size_that_passes(tmp_path):
    make_tree(tmp_path, {"a/0.png": picture(7)})
    md.set_limits(pixels=15)
    with pytest.raises(md.SampleError, match="the pixels limit"):
        read_all(tmp_path)
    md.set_limits(pixels=16)
    assert read_all(tmp_path)[0][0].tolist() == [[[7] * 4] * 4] * 3


def noise():
    file = io.BytesIO()
    Image.effect_noise((100, 100), 64).save(file, "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    "make",
    [
        lambda folder, image: make_tree(folder, {"a/0.png": image}),
        lambda folder, image: make_tar(folder / "a.tar", {"0.png": image}),
        lambda folder, image: make_zip(folder / "a.zip", {"0.png": image}),
        lambda folder, image: write_lmdb(folder / "a.lmdb", {"0": image}),
        lambda folder, image: write_msgpack(folder / "a.msgpack", [{"image": image}]),
    ],
    ids=["folder", "tar", "zip", "lmdb", "msgpack"],
)
def test_an_index_made_under_a_low_limit_does_not_outlast_it(make, tmp_path):
    image = noise()
    source = make(tmp_path, image)
    md.set_limits(value_bytes=len(image) // 2)
    with pytest.raises(md.Error, match="the value_bytes limit"):
        read_all(source, decode=False)
    md.set_limits(**DEFAULTS)
    assert read_all(source, decode=False)[0][0] == image


def test_limits_start_as_documented_and_reach_new_processes():
    assert md.get_limits() == DEFAULTS
    md.set_limits(pixels=1234)
    program = "import minimal_dataset as md; print(md.get_limits())"
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.strip() == str({**DEFAULTS, "pixels": 1234})


@pytest.mark.parametrize("wrong", [0, -1, 1.5, "9", 1001])
def test_a_wrong_limit_changes_nothing(wrong):
    with pytest.raises((TypeError, ValueError), match="nesting"):
        md.set_limits(pixels=5, nesting=wrong)
    assert md.get_limits() == DEFAULTS
