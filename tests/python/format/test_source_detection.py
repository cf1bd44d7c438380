import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import minimal_dataset as md
from support.archives import keys, make_tar, make_tree, make_zip, named, samples

TREE = named("cat/1.jpg", "dog/2.jpg")


def shard(key):
    return {f"{key}.jpg": b"image", f"{key}.cls": b"1"}


def make_parquet(path, number):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"number": [number]}), path)


@pytest.mark.parametrize("make", [make_tar, make_zip])
@pytest.mark.parametrize("name", ["shard", "shard.bin", "shard.parquet"])
def test_a_file_is_known_by_its_contents(tmp_path, make, name):
    assert keys(make(tmp_path / name, shard("a"))) == ["a"]


def test_shards_are_found_at_any_depth_among_ignored(tmp_path):
    for key, name in enumerate(["b.tar", "data/_day=1/a.tar", "data/z.tar"]):
        make_tar(tmp_path / name, shard(key))
    for name in ["_temporary/a.tar", ".staging/a.tar", ".a.tar", "_a.tar", "._b.tar"]:
        make_tar(tmp_path / name, shard("hidden"))
    make_tree(tmp_path, named("README.md", "LICENSE", "_SUCCESS", "b.tar.crc", "assets/logo.png"))
    (tmp_path / "data/loop").symlink_to("..")
    assert keys(tmp_path) == ["0", "1", "2"]


@pytest.mark.parametrize("stem", ["part-0000", "00000"])
def test_part_files_need_no_extension(tmp_path, stem):
    for number in range(2):
        make_parquet(tmp_path / f"{stem}{number}", number)
    make_tree(tmp_path, named("_SUCCESS", "_metadata", f".{stem}0.crc", "README"))
    assert samples(tmp_path) == [(0,), (1,)]


def test_img2datasets_tars_win_over_their_parquet(tmp_path):
    for number in range(2):
        make_tar(tmp_path / f"{number}.tar", shard(number))
        make_parquet(tmp_path / f"{number}.parquet", number)
        (tmp_path / f"{number}_stats.json").write_text("{}")
    assert keys(tmp_path) == ["0", "1"]
    assert samples(tmp_path, format="parquet") == [(0,), (1,)]


def test_a_stray_zip_does_not_hide_a_tree(tmp_path):
    make_zip(make_tree(tmp_path, TREE) / "download.zip", shard("a"))
    with pytest.warns(UserWarning, match=r"download\.zip"):
        assert keys(tmp_path) == list(TREE)
    assert keys(tmp_path, format="zip") == ["a"]


def test_a_tree_beside_shards_asks_for_the_format(tmp_path):
    make_parquet(make_tree(tmp_path, TREE) / "train.parquet", 7)
    with pytest.raises(ValueError, match='format="folder" or format="parquet"'):
        md.open(tmp_path)
    assert keys(tmp_path, format="folder") == list(TREE)


def test_a_trees_metadata_is_not_a_shard(tmp_path):
    make_parquet(make_tree(tmp_path, TREE) / "metadata.parquet", 7)
    assert keys(tmp_path) == list(TREE)


def test_mixed_formats_are_named(tmp_path):
    paths = [make_tar(tmp_path / "a.tar", shard("a")), make_zip(tmp_path / "b.zip", shard("b"))]
    for source in (tmp_path, paths):
        with pytest.raises(ValueError, match=r"a\.tar is tar, but .*b\.zip is zip"):
            md.open(source)


@pytest.mark.parametrize("spoil", [lambda p: p.write_text("<html>"), lambda p: p.symlink_to("no")])
def test_a_stranger_among_shards_is_refused(tmp_path, spoil):
    make_tar(tmp_path / "a.tar", shard("a"))
    spoil(tmp_path / "b.tar")
    with pytest.raises(md.Error, match=r"b\.tar"):
        md.open(tmp_path)


@pytest.mark.parametrize("format", [None, "folder"])
def test_an_unfinished_pack_is_refused(tmp_path, format):
    make_tree(tmp_path, {**TREE, "_INCOMPLETE": b""})
    with pytest.raises(md.FormatError, match="has not finished"):
        md.open(tmp_path, format=format)


def test_mistakes_say_what_to_do(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing"):
        md.open(tmp_path / "missing")
    for format in (None, "folder", "tar"):
        with pytest.raises(ValueError, match="in it or below it; "):
            md.open(tmp_path, format=format)
    with pytest.raises(ValueError, match=r'unknown format "tfrecord"; pass one of .*zip'):
        md.open(tmp_path, format="tfrecord")
    (tmp_path / "notes.txt").write_text("plain text")
    with pytest.raises(md.FormatError, match="not an image, nor a Parquet"):
        md.open(tmp_path / "notes.txt")
    os.mkfifo(tmp_path / "pipe.tar")
    with pytest.raises(ValueError, match="save it to a file"):
        md.open(tmp_path / "pipe.tar")
