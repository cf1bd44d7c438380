"""Captions, documents and masks that lie beside a folder's images."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torchvision

import minimal_dataset as md
from support.archives import keys, make_tar, make_tree, make_zip, picture, samples


def test_they_are_fields_as_in_a_tar(tmp_path):
    files = {}
    for number, key in enumerate(["cat/a", "cat/b 1.5", "dog/a"]):
        files |= {f"{key}.png": picture(number), f"{key}.TXT": b"caption %d" % number}
        files |= {f"{key}.json": json.dumps({"n": number}).encode()}
    del files["dog/a.TXT"]
    fields = "image", "label", "txt", "json.n"
    found = samples(root := make_tree(tmp_path / "a", files), *fields)
    assert found == [
        (picture(0), 0, "caption 0", 0),
        (picture(1), 0, "caption 1", 1),
        (picture(2), 1, None, 2),
    ]
    assert found == samples(make_tar(tmp_path / "a.tar", files), *fields)
    assert md.open(root).fields == ("image", "label")
    md.pack(root, tmp_path / "copy")
    assert samples(tmp_path / "copy", *fields[:3]) == [row[:3] for row in found]
    make_tree(root, {"cat/a.TXT": b"edited", "dog/a.png.txt": b"added"})
    assert samples(root, "txt") == [("edited",), ("caption 1",), ("added",)]
    with pytest.raises(ValueError, match=r'no field "caption"; it has image, label, .*txt'):
        md.open(root, fields=["caption"])


@pytest.mark.parametrize("ending", [".png", "_mask.gif"])
def test_masks_in_a_sister_folder(tmp_path, ending):
    files = {f"images/x/{i}.jpg": picture(i) for i in (1, 2, 3)}
    make_tree(tmp_path, files | {f"masks/x/{i}{ending}": picture(10 * i) for i in (1, 2)})
    for source, image in [
        (tmp_path, "image"),
        (tmp_path, "images"),
        (tmp_path / "images", "image"),
    ]:
        dataset = md.open(source, fields=[image, "masks"], decode=False)
        assert [dataset[0], dataset[1]] == [(picture(1), picture(10)), (picture(2), picture(20))]
        with pytest.raises(md.SampleError, match='no file in "masks"'):
            dataset[2]
    with pytest.raises(ValueError, match=r'not like classes; pass fields=\["image", "masks"\]'):
        md.open(tmp_path)


def test_masks_that_are_named_like_their_images(tmp_path):
    make_tree(tmp_path, {"a.png": picture(1), "a_mask.png": picture(2), "a.txt": b"a"})
    assert samples(tmp_path, "image", "mask.png", "txt") == [(picture(1), picture(2), "a")]


def test_every_kind_of_image_is_a_sample(tmp_path):
    kinds = {"a/0.avif": "AVIF", "a/1.GIF": "GIF", "b/2.jp2": "JPEG2000", "b/3.png": "PNG"}
    files = {name: picture(80, kind) for name, kind in kinds.items()}
    root = make_tree(tmp_path / "tree", files | {"a/4.png": picture(80)})
    for source in (root, make_zip(tmp_path / "a.zip", files), root / "*/*"):
        assert {(int(image.max()), label) for image, label in md.open(source)} == {(80, 0), (80, 1)}
    assert len(md.open(root)) == 5
    assert md.ImageFolder(root).samples == torchvision.datasets.ImageFolder(root).samples


STATUSES = ["success", "failed_to_download", "success", "failed_to_resize"]


def test_rows_that_img2dataset_did_not_get_are_no_samples(tmp_path):
    for shard in range(2):
        images = [picture(i) if status == "success" else None for i, status in enumerate(STATUSES)]
        table = {"key": [f"{shard}{i}" for i in range(4)], "status": STATUSES, "jpg": images}
        pq.write_table(pa.table(table), tmp_path / f"0000{shard}.parquet")
    ((images, indices),) = md.DataLoader(md.open(tmp_path, fields=["jpg", "__index__"]), 8)
    assert (images.amax((1, 2, 3)).tolist(), indices.tolist()) == ([0, 2, 0, 2], [0, 1, 2, 3])
    assert keys(tmp_path) == ["00", "02", "10", "12"]
    assert md.open(tmp_path, labels={"02": 5, "10": 6}).targets == [None, 5, 6, None]


def test_the_files_of_img2dataset(tmp_path):
    for shard in ("00000", "00001"):
        names = [f"{shard}{i:04}" for i in range(4)]
        for name in names[::2]:
            files = {"jpg": picture(1, "JPEG"), "txt": name.encode(), "json": b'{"width": 4}'}
            make_tree(tmp_path / shard, {f"{name}.{ending}": files[ending] for ending in files})
        pq.write_table(pa.table({"key": names, "status": STATUSES}), tmp_path / f"{shard}.parquet")
        make_tree(tmp_path, {f"{shard}_stats.json": b"{}"})
    assert md.open(tmp_path).fields == ("image",)
    assert samples(tmp_path, "txt", "json.width")[1:3] == [("000000002", 4), ("000010000", 4)]
    assert samples(tmp_path, "jpg") == [(picture(1, "JPEG"),)] * 4
    assert len(md.open(tmp_path, metadata=tmp_path / "00001.parquet")) == 2
