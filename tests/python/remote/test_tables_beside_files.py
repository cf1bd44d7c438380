import threading
import time

import pyarrow as pa
import pyarrow.feather
import pytest

import minimal_dataset as md
from support.annotated import TARGET, Coco, assert_same
from support.archives import make_tree, picture, samples

FILES = {"a b/1.png": picture(1), "2.png": picture(2), "2.txt": b"two"}
TABLE = b"file_name,label\n2.png,5\n./a b/1.png,6\n2.png,7\n"
EXPECTED = [(picture(2), 5), (picture(1), 6), (picture(2), 7)]


def test_a_table_lists_a_web_servers_files(tmp_path, scratch_server):
    make_tree(tmp_path / "served/set", FILES | {"metadata.csv": TABLE, "fold.csv": TABLE})
    url = f"{scratch_server.url}/set"
    for source, table in [
        (url, None),
        (f"{url}/", None),
        (url, f"{url}/fold.csv"),
        (url, "fold.csv"),
    ]:
        assert samples(source, metadata=table) == EXPECTED
    dataset = md.open(url, metadata={"path": [f"{url}/2.png", "gone.png"]}, decode=False)
    assert dataset[0] == (picture(2),)
    with pytest.raises(md.SampleError, match=r"gone\.png"):
        dataset[1]
    for name in ("../other.png", "http://127.0.0.1:9/a.png", "/a.png"):
        with pytest.raises(FileNotFoundError, match="row 1: there is no image"):
            md.open(url, metadata={"path": ["2.png", name]})


def test_a_tables_secrets_are_not_shown(tmp_path, scratch_server):
    make_tree(tmp_path / "served", {"a.csv": b"file,label\n9.png,1\n"})
    root = make_tree(tmp_path / "local", {"1.png": b""})
    for argument in ("metadata", "labels"):
        with pytest.raises(ValueError, match=r"/a\.csv: it names none") as raised:
            md.open(root, **{argument: f"{scratch_server.url}/a.csv?token=hunter2"})
        assert "hunter2" not in str(raised.value)


def test_on_s3(tmp_path, minio):
    root = make_tree(tmp_path / "site/set", FILES | {"metadata.csv": TABLE}).parent
    make_tree(root / "parts", {"a/2.png": picture(2), "a/metadata.csv": b"file_name,y\n2.png,4"})
    images = pa.array(
        [{"bytes": picture(9)}, {"path": "set/2.png"}],
        pa.struct({"bytes": pa.binary(), "path": pa.string()}),
    )
    pa.feather.write_feather(pa.table({"image": images}), root / "a.arrow", "uncompressed")
    url, options = f"s3://{minio.new_bucket(root)}", {"storage_options": minio.options}
    assert samples(f"{url}/set", **options) == EXPECTED
    assert samples(f"{url}/set", "txt", **options) == [("two",), (None,), ("two",)]
    assert samples(f"{url}/parts", **options) == [(picture(2), 4)]
    assert samples(f"{url}/a.arrow", **options) == [(picture(9),), (picture(2),)]
    with pytest.raises(FileNotFoundError, match=r"row 1: there is no image '3\.png'"):
        md.open(f"{url}/set", metadata={"file_name": ["2.png", "3.png"]}, **options)


def test_annotations_and_a_folder_of_masks_on_s3(tmp_path, minio):
    coco, fields = Coco(tmp_path / "coco", count=3), ["image", TARGET, md.Mask("masks")]
    url = f"s3://{minio.new_bucket(coco.root)}"
    options = {"metadata": f"{url}/coco.json", "storage_options": minio.options}
    remote = md.open(f"{url}/images", fields=fields, **options)
    assert_same(list(md.DataLoader(remote, None)), list(coco.open(fields=fields)))


def test_masks_are_fetched_ahead_of_the_worker_that_decodes_them(tmp_path, scratch_server):
    coco, masks_in_flight = Coco(tmp_path / "served"), threading.Semaphore(0)
    table = {"file_name": [f"images/{i}.png" for i in range(8)] * 4}
    table["mask"] = [name.replace("images", "masks") for name in table["file_name"]]
    fields, met = ["image", md.Mask("mask")], []

    def respond(request):
        """A mask's answer waits a little for another's request, which one thread could not send."""
        if "masks" in request.name:
            met.append(masks_in_flight.acquire(blocking=False))
            masks_in_flight.release()
            time.sleep(0.05)
            masks_in_flight.acquire(blocking=False)
        request.send_file()

    scratch_server.respond = respond
    remote = md.open(scratch_server.url, metadata=table, fields=fields)
    local = md.open(coco.root, metadata=table, fields=fields)
    assert_same(list(md.DataLoader(remote, None, num_workers=1)), list(local))
    assert len(met) == 32
    assert any(met)
