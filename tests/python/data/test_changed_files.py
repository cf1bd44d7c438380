"""Nothing that has been rewritten is served from memory, or from an index."""

import os
import pickle
import time

import msgpack
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import minimal_dataset as md
from support.archives import make_tar, make_tree, make_zip, picture
from support.loading import column
from support.records import write_lmdb

ROWS = 64

pytestmark = pytest.mark.filterwarnings("ignore:.*gzip has no random access")


def contents(path, kind, label):
    members = {f"{i}.cls": b"%d" % label for i in range(ROWS)}
    if kind == "parquet":
        pq.write_table(pa.table({"label": [label] * ROWS}), path)
    elif kind == "msgpack":
        path.write_bytes(msgpack.packb({"label": label}) * ROWS)
    elif kind == "lmdb":
        records = {f"{i}": pickle.dumps({"label": label}) for i in range(ROWS)}
        write_lmdb(path, records, subdir=False, lock=False)
    elif kind == "zip":
        make_zip(path, members)
    else:
        make_tar(path, members, "w:gz" if kind == "tar.gz" else "w")
    data = path.read_bytes()
    path.unlink()
    return data


@pytest.fixture(params=["parquet", "tar", "tar.gz", "zip", "lmdb", "msgpack"])
def write(request, tmp_path):
    def write(label, how="in place"):
        """Always with the same time, as after `cp -p` or `tar -x`."""
        time.sleep(0.02)  # a kernel's clock ticks
        path = tmp_path / f"a.{request.param}"
        target = tmp_path / "new" if how == "replaced" else path
        target.write_bytes(contents(tmp_path / "scratch", request.param, label))
        os.utime(target, (0, 0))
        return target.replace(path) if how == "replaced" else path

    return write


@pytest.mark.parametrize("how", ["in place", "replaced"])
@pytest.mark.parametrize("options", [{"shuffle": True}, {"sampler": range(ROWS)}], ids=str)
def test_a_rewritten_container_is_an_error_until_it_is_opened_again(write, how, options):
    dataset = md.open(path := write(1))
    loader = md.DataLoader(dataset, 48, **options)
    assert (column(loader, 0), dataset[0]) == ([1] * ROWS, (1,))
    write(2, how)
    for read in (lambda: next(iter(loader)), lambda: dataset[0]):
        with pytest.raises(md.StorageError, match=f"{path.name}: the file changed"):
            read()
    assert md.open(path).targets == [2] * ROWS


def test_permissions_links_and_deletion_change_no_sample(write, tmp_path):
    loader = md.DataLoader(md.open(path := write(1)), 48, memory_budget=1)
    for change in (lambda: path.chmod(0o400), lambda: os.link(path, tmp_path / "b"), path.unlink):
        time.sleep(0.02)
        change()
        assert column(loader, 0) == [1] * ROWS


@pytest.mark.parametrize("how", ["rewritten", "swapped"])
def test_image_files_that_change_between_passes_are_read_anew(tmp_path, how):
    def write(name, shade):
        return make_tree(tmp_path / name, {f"a/{i}.png": picture(shade) for i in range(12)})

    older, root = write("older", 9), write("data", 5)
    loader = md.DataLoader(md.open(root), 4, shuffle=True)
    assert {int(images.max()) for images, _ in loader} == {5}
    time.sleep(0.1)  # for the next pass to make its first batches
    if how == "rewritten":
        write("data", 9)
    else:
        root.rename(tmp_path / "away")
        older.rename(root)
    assert {int(images.min()) for images, _ in loader} == {9}
