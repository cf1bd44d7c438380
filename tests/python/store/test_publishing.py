"""A dataset appears whole or not at all, and nothing else is harmed."""

import errno
import json
import os
import resource
import signal
import tarfile
import zipfile
from pathlib import Path

import pytest

import minimal_dataset as md
from support.archives import make_tar, make_tree, named, picture, samples
from support.stores import CLASSES, every_format, pets, snapshot, store

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

OLD, NEW = pets(4, seed=1), pets(12, seed=2, padding=30_000)


def in_a_child(work):
    """Its exit code, or minus the signal that ended it."""
    if (child := os.fork()) == 0:
        try:
            os._exit(work() or 0)
        finally:
            os._exit(255)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def then_killed(rows):
    yield from rows
    os.kill(os.getpid(), signal.SIGKILL)


@every_format
@pytest.mark.parametrize("before", ["nothing", "an empty folder", "a dataset"])
def test_a_killed_pack_changes_nothing_and_the_next_clears_up(tmp_path, format, before):
    dest = tmp_path / "data"
    if before == "an empty folder":
        dest.mkdir()
    earlier = snapshot(store(dest, "tar", OLD)) if before == "a dataset" else None
    options = {"overwrite": bool(earlier), "shard_size": 100_000}
    assert in_a_child(lambda: store(dest, format, then_killed(NEW), **options)) == -signal.SIGKILL

    (unfinished,) = tmp_path.rglob("_INCOMPLETE")
    with pytest.raises(md.FormatError, match="has not finished"):
        md.open(unfinished.parent)
    if earlier:
        assert snapshot(dest) == earlier
        assert samples(tmp_path) == OLD
    else:
        for source in (dest, tmp_path):
            with pytest.raises((FileNotFoundError, ValueError), match=r"exists|no images"):
                md.open(source)

    assert samples(store(dest, format, NEW, **options)) == NEW
    assert list(tmp_path.iterdir()) == [dest]
    assert list(dest.glob(".*")) == []


@every_format
def test_a_write_that_fails_leaves_the_earlier_dataset(tmp_path, format):
    source, dest = store(tmp_path / "source", "tar", NEW), store(tmp_path / "data", format, OLD)
    before = snapshot(tmp_path)

    def pack_within_a_limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        with pytest.raises(md.StorageError, match=f"{dest}.*cannot write") as caught:
            md.pack(source, dest, format, overwrite=True)
        return caught.value.errno

    assert in_a_child(pack_within_a_limit) in (errno.EFBIG, errno.EIO)
    assert snapshot(tmp_path) == before


def test_a_writer_that_failed_publishes_nothing_though_the_error_was_caught(tmp_path):
    def write_within_a_limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, resource.RLIM_INFINITY))
        writer = md.Writer(tmp_path / "data", "tar")
        with pytest.raises(md.StorageError):
            writer.write({"blob": bytes(100_000)})
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        with pytest.raises(ValueError, match="has failed"):
            writer.close()

    assert in_a_child(write_within_a_limit) == 0
    assert list(tmp_path.iterdir()) == []


def test_an_exception_in_the_block_publishes_nothing(tmp_path):
    def interrupted():
        yield from NEW
        raise KeyboardInterrupt

    before = snapshot(store(tmp_path / "data", "zip", OLD).parent)
    with pytest.raises(KeyboardInterrupt):
        store(tmp_path / "data", "zip", interrupted(), overwrite=True)
    assert snapshot(tmp_path) == before


@every_format
@pytest.mark.parametrize("kept", ["README.md", ".git/config"])
def test_overwrite_replaces_the_earlier_pack_alone(tmp_path, format, kept):
    dest = store(tmp_path / "data", format, NEW, shard_size=100_000)
    make_tree(dest, named(kept)).chmod(0o750)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        store(dest, "tar", OLD)
    (tmp_path / "link").symlink_to(dest)
    assert samples(store(tmp_path / "link", "tar", OLD, overwrite=True)) == OLD
    assert {path.name for path in dest.iterdir()} == {
        "_MANIFEST",
        "part-00000.tar",
        kept.split("/")[0],
    }
    assert (dest / kept).read_text() == kept
    assert dest.stat().st_mode & 0o777 == 0o750
    assert {path.name for path in tmp_path.iterdir()} == {"data", "link"}


def test_the_working_directory_outlives_an_overwrite(tmp_path, monkeypatch):
    monkeypatch.chdir(store(tmp_path, "tar", OLD))
    assert samples(store(".", "zip", NEW, overwrite=True)) == NEW
    assert sorted(os.listdir()) == ["_MANIFEST", "part-00000.zip"]


@pytest.mark.parametrize("name", ["mine.parquet", "photo.jpg", "cats/1.jpg", "_MANIFEST"])
def test_data_that_no_pack_wrote_is_never_replaced(tmp_path, name):
    before = snapshot(make_tree(tmp_path, named(name)))
    for overwrite in (False, True):
        with pytest.raises(FileExistsError, match=name.split("/")[0]):
            store(tmp_path, "tar", OLD, overwrite=overwrite)
    with pytest.raises(md.StorageError, match="written to a folder"):
        store(tmp_path / name, "tar", OLD, overwrite=True)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("before", [None, OLD])
def test_of_two_packs_at_once_the_first_to_finish_stands(tmp_path, before):
    dest = store(tmp_path / "data", "tar", before) if before else tmp_path / "data"

    def overtaken():
        yield OLD[0]
        store(dest, "zip", NEW, overwrite=True)

    with pytest.raises(FileExistsError, match="another pack"):
        store(dest, "tar", overtaken(), overwrite=True)
    assert samples(dest) == NEW
    assert list(tmp_path.iterdir()) == [dest]


@every_format
def test_keys_and_class_names_lead_nowhere_else(tmp_path, format):
    names = [
        "..",
        "../../up",
        str(tmp_path / "absolute"),
        "a/../../b",
        ".",
        "",
        ".hidden",
        "a\\..\\b",
    ]
    names += ["_MANIFEST", "_INCOMPLETE", "_SAMPLES", "__MACOSX", "lost+found", "é" * 300, "x", "X"]
    dest = tmp_path / "a/b/data"
    with md.Writer(dest, format, classes=names) as writer:
        for name in names * 2:
            writer.write({"__key__": name, "image": picture(1), "label": name})
    assert {path for path in tmp_path.rglob("*") if dest not in path.parents} == {
        dest,
        *dest.parents[:2],
    }
    dataset = md.open(dest)
    assert (dataset.classes, dataset.targets) == (names, [*range(len(names))] * 2)
    if format in ("tar", "zip"):
        with (tarfile.open if format == "tar" else zipfile.ZipFile)(
            *dest.glob("part-*")
        ) as archive:
            members = archive.getnames() if format == "tar" else archive.namelist()
        assert len(set(members)) == len(members)
        assert not any(Path(name).is_absolute() or ".." in Path(name).parts for name in members)


@pytest.mark.parametrize("name", ["../outside.tar", "/outside.tar", "..", ""])
def test_a_manifest_leads_nowhere_else(tmp_path, name):
    make_tar(tmp_path / "outside.tar", named("a.txt"))
    manifest = store(tmp_path / "data", "tar", OLD) / "_MANIFEST"
    manifest.write_text(manifest.read_text().replace('"part-00000.tar"', json.dumps(name)))
    before = snapshot(tmp_path)
    with pytest.raises(md.FormatError, match="_MANIFEST: damaged"):
        md.open(tmp_path / "data")
    with pytest.raises(md.FormatError, match="_MANIFEST: damaged"):
        store(tmp_path / "data", "tar", NEW, overwrite=True)
    assert snapshot(tmp_path) == before


def test_a_manifest_shows_what_has_happened_to_the_shards(tmp_path):
    first, second, *_ = sorted(store(tmp_path, "msgpack", NEW, shard_size=100_000).glob("part-*"))
    assert samples(f"{tmp_path}/*") == NEW
    with pytest.raises(ValueError, match="packed as msgpack, not tar"):
        md.TarDataset(tmp_path)
    (tmp_path / "more.msgpack").hardlink_to(first)
    with pytest.raises(md.FormatError, match=r"does not list more\.msgpack"):
        md.open(tmp_path)
    (tmp_path / "more.msgpack").rename(tmp_path / "backup.zip")
    assert samples(tmp_path) == NEW
    second.write_bytes(second.read_bytes() + b"\x80")
    with pytest.raises(md.FormatError, match=second.name):
        md.open(tmp_path)
    first.unlink()
    with pytest.raises(md.FormatError, match=f"{first.name}: missing"):
        md.open(tmp_path)
    (tmp_path / "_MANIFEST").write_text('{"minimal_dataset_manifest": 2}')
    with pytest.raises(md.FormatError, match="version 2"):
        md.open(tmp_path)


def test_a_shard_of_another_pack_is_refused(tmp_path):
    dest = store(tmp_path / "a", "zip", OLD)
    (store(tmp_path / "b", "zip", NEW) / "part-00000.zip").rename(dest / "part-00000.zip")
    with pytest.raises(md.FormatError, match="was packed with"):
        md.open(dest)


def test_a_packed_folder_may_be_edited(tmp_path):
    store(tmp_path, "folder", NEW)
    (first,) = tmp_path.glob("*/000000000.png")
    first.unlink()
    with pytest.warns(md.DataWarning, match="1 of the images that were packed are gone"):
        assert samples(tmp_path) == NEW[1:]
    (tmp_path / "cat/new.png").write_bytes(picture(1))
    with pytest.raises(md.FormatError, match=r"images were added.*another label"):
        md.open(tmp_path)
    (tmp_path / "_MANIFEST").unlink()
    dataset = md.open(tmp_path)
    assert (len(dataset), dataset.classes) == (len(NEW), sorted(CLASSES))
    md.pack(dataset, copy := tmp_path.with_suffix(".copy"), "folder")
    (copy / "cat/newer.png").write_bytes(picture(1))
    with pytest.warns(md.DataWarning, match="images were added"):
        assert sorted(md.open(copy).targets) == sorted([*dataset.targets, 1])
