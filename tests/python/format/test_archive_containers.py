"""Compression, large archives, and damage."""

import gzip
import random
import subprocess
import warnings
import zipfile

import pytest

import minimal_dataset as md
from support.archives import keys, make_tar, make_tree, make_zip, named, samples

FILES = {f"{i}.bin": random.Random(i).randbytes(50_000) + bytes(200_000) for i in range(5)}
EXPECTED = [(data,) for data in FILES.values()]


def test_a_gzipped_tar_is_unpacked_once(tmp_path):
    path, cache = make_tar(tmp_path / "a.tar.gz", FILES, "w:gz"), tmp_path / "cache"
    with pytest.warns(UserWarning, match="unpacked once"):
        assert samples(path, cache_dir=cache) == EXPECTED
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert samples(path, cache_dir=cache) == EXPECTED
    (copy,) = cache.glob("index/*.data")
    copy.write_bytes(b"spoilt")
    with pytest.warns(UserWarning, match="unpacked once"):
        assert samples(path, cache_dir=cache) == EXPECTED
    make_tar(path, {"new.bin": b"new"}, "w:gz")
    with pytest.warns(UserWarning, match="unpacked once"):
        assert samples(path, cache_dir=cache) == [(b"new",)]
    assert list(cache.glob("index/*.data")) == [copy]


def test_gzip_in_several_members_needs_no_cache_nor_name(tmp_path):
    plain = make_tar(tmp_path / "plain", FILES).read_bytes()
    path = tmp_path / "a.tar"
    path.write_bytes(gzip.compress(plain[:700]) + gzip.compress(plain[700:]) + bytes(9))
    with pytest.warns(UserWarning, match="no writable cache"):
        assert samples(path, cache_dir=tmp_path / "plain/cache") == EXPECTED


@pytest.mark.filterwarnings("ignore:.*unpacked once")
@pytest.mark.parametrize("kind", ["tar", "gzip", "zip"])
def test_a_truncated_archive_is_never_a_shorter_dataset(tmp_path, kind):
    path = tmp_path / "whole"
    if kind == "zip":
        inner = make_zip(tmp_path / "inner", {"inner.bin": b""}).read_bytes()
        whole = make_zip(path, {"a.zip": inner, **FILES}).read_bytes()
        cuts = [len(inner) + 100, len(whole) - 1]
    else:
        whole = make_tar(path, FILES, "w:gz" if kind == "gzip" else "w").read_bytes()
        cuts = [len(whole) - 1] if kind == "gzip" else [512, 512 + 250_368]
    for cut in cuts + random.Random(0).sample(range(600, len(whole) - 11_000), 5):
        (tmp_path / "cut").write_bytes(whole[:cut])
        with pytest.raises(md.FormatError, match="cut: truncated"):
            md.open(tmp_path / "cut", cache_dir=tmp_path / "cache")
    assert list((tmp_path / "cache/index").iterdir()) == []


@pytest.mark.parametrize("header", [b"\0" * 512, b"x" * 512])
def test_a_bad_tar_header_is_placed(tmp_path, header):
    path = make_tar(tmp_path / "a.tar", {"a.bin": b"", "b.bin": b"", "c.bin": b""})
    whole = path.read_bytes()
    path.write_bytes(whole[:512] + header + whole[1024:])
    with pytest.raises(md.FormatError, match=r"a\.tar: damaged.* at byte \d+, after a\.bin"):
        md.open(path)


@pytest.mark.parametrize("make", [make_tar, make_zip])
def test_a_shard_rewritten_while_open_is_an_error(tmp_path, make):
    dataset = md.open(make(tmp_path / "a", FILES))
    make(tmp_path / "a", dict.fromkeys(FILES, bytes(250_000)))
    with pytest.raises(md.StorageError, match="changed"):
        dataset[1]


def test_other_tar_compression_is_refused_by_name(tmp_path):
    for ending, name in [("xz", "xz"), ("bz2", "bzip2")]:
        with pytest.raises(md.FormatError, match=f"run {name} -d"):
            md.open(make_tar(tmp_path / f"a.tar.{ending}", {"a.bin": b""}, f"w:{ending}"))


@pytest.mark.parametrize("flavour", ["gnu", "posix"])
def test_a_sparse_member_is_refused(tmp_path, flavour):
    with (tmp_path / "a.bin").open("wb") as file:
        file.truncate(1 << 20)
    subprocess.run(
        ["tar", f"--format={flavour}", "-Scf", "a.tar", "a.bin"], cwd=tmp_path, check=True
    )
    with pytest.raises(md.FormatError, match="sparse"):
        md.open(tmp_path / "a.tar")


def test_70000_zip_members_on_16_threads(tmp_path):
    path = tmp_path / "a.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for i in range(70_000):
            method = zipfile.ZIP_STORED if i % 7 else zipfile.ZIP_DEFLATED
            archive.writestr(f"{i}.txt", f"{i}," * 9, method)
    dataset = md.open(path, fields=["__key__", "txt"])
    loader = md.DataLoader(dataset, batch_size=5000, shuffle=True, num_workers=16)
    read = {key: text for batch in loader for key, text in zip(*batch, strict=True)}
    assert read == {str(i): f"{i}," * 9 for i in range(70_000)}


def test_zip64_sizes_and_offsets(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    path = make_zip(tmp_path / "a.zip", {**FILES, "e.bin": b""}, zipfile.ZIP_DEFLATED)
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = b"comment" * 9000
    assert samples(path) == [*EXPECTED, (b"",)]


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_wrong_crc_spoils_its_sample_alone(tmp_path, method):
    path = make_zip(tmp_path / "a.zip", FILES, method)
    spoilt = bytearray(path.read_bytes())
    spoilt[20_000] ^= 1
    path.write_bytes(spoilt)
    dataset = md.open(path)
    with pytest.raises(md.SampleError, match="at byte 0 is damaged"):
        dataset[0]
    assert dataset[1] == EXPECTED[1]


def test_other_zip_methods_and_encryption_are_refused_by_name(tmp_path):
    for method, name in [(zipfile.ZIP_BZIP2, "bzip2"), (zipfile.ZIP_LZMA, "LZMA")]:
        with pytest.raises(md.FormatError, match=rf"a\.bin is compressed with {name}"):
            md.open(make_zip(tmp_path / f"{name}.zip", {"a.bin": b"a"}, method))
    locked = bytearray(make_zip(tmp_path / "a.zip", {"a.bin": b"a"}).read_bytes())
    locked[locked.index(b"PK\1\2") + 8] |= 1
    with pytest.raises(md.FormatError, match=r"a\.bin is encrypted"):
        md.open(make_tree(tmp_path, {"locked.zip": locked}) / "locked.zip")


def test_zip_names_from_old_windows_programs(tmp_path):
    high = bytes(range(128, 256))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        info = zipfile.ZipInfo("cat\\" + "?" * 128 + ".jpg")
        info.create_system = 0
        archive.writestr(info, b"image")
    (tmp_path / "a.zip").write_bytes((tmp_path / "a.zip").read_bytes().replace(b"?" * 128, high))
    assert keys(tmp_path / "a.zip") == [f"cat/{high.decode('cp437')}.jpg"]
    assert samples(tmp_path / "a.zip") == [(b"image", 0)]


@pytest.mark.parametrize(
    ("start", "end"), [(0, None), (40, None), (40.5, None), (370, None), (40, 80), (40, 44)]
)
def test_a_tar_that_was_only_partly_downloaded_is_refused(tmp_path, start, end):
    """Its writer left zeros for what it did not fetch: the end, or one of several parts."""
    path = make_tar(tmp_path / "a.tar", named(*(f"{i}.txt" for i in range(400))))
    data = bytearray(path.read_bytes())
    hole = slice(int(start * 1024), end and end * 1024)
    data[hole] = bytes(len(data[hole]))
    path.write_bytes(data)
    with pytest.raises(md.FormatError, match=r"a\.tar.*partly downloaded"):
        md.open(path)


@pytest.mark.parametrize("limit", [1, zipfile.ZIP64_LIMIT], ids=["zip64", "plain"])
def test_a_zip_may_have_leading_bytes(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", limit)
    path = make_zip(tmp_path / "a.zip", {"cat/1.jpg": b"one", "dog/2.jpg": b"two"})
    path.write_bytes(b"#!/bin/sh\n" * 99 + path.read_bytes())
    with zipfile.ZipFile(path) as theirs:
        assert samples(path, "image") == [(theirs.read(name),) for name in theirs.namelist()]


@pytest.mark.parametrize("size", [1, 512, 5000])
def test_a_tar_may_have_trailing_bytes(tmp_path, size):
    path = make_tar(tmp_path / "a.tar", {"1.bin": b"one" * 300, "2.bin": b"two" * 900})
    whole = path.read_bytes()
    path.write_bytes(whole + b"signature"[:size].ljust(size, b"!"))
    assert samples(path) == [(b"one" * 300,), (b"two" * 900,)]
    path.write_bytes(whole[:1536] + bytes(1024) + whole[2560:])  # which only looks like its end
    with pytest.raises(md.FormatError, match="damaged"):
        md.open(path)
