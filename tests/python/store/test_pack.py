import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import torchvision
from torch.utils.data import ConcatDataset, Subset

import minimal_dataset as md
from support.archives import keys, make_tar, make_tree, named, picture, samples
from support.stores import CLASSES, FORMATS, every_format, pets, snapshot, store

TREE = named("dog/a.b.png", "dog/c.JPEG", "cat/1.jpg", "é/x y.webp")


@pytest.fixture
def tree(tmp_path):
    return make_tree(tmp_path / "tree", TREE)


def test_samples_keys_and_classes_survive_every_format_in_turn(tmp_path, tree):
    (tree / "empty").mkdir()
    expected, source = samples(tree, "image", "label", "__key__"), tree
    for format in FORMATS:
        md.pack(source, source := tmp_path / format, format, shard_size=40)
        assert samples(source, "image", "label", "__key__") == expected
        assert md.open(source).classes == ["cat", "dog", "empty", "é"]


@every_format
def test_a_shuffle_follows_its_seed_and_keeps_labels_with_images(tmp_path, format):
    source = store(tmp_path / "source", "tar", rows := pets(50))
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        md.pack(source, tmp_path / name, format, shuffle=True, seed=seed)
    first, other = samples(tmp_path / "a"), samples(tmp_path / "c")
    assert rows != first != other
    assert sorted(first) == sorted(other) == sorted(rows)
    assert snapshot(tmp_path / "a") == snapshot(tmp_path / "b")


def test_files_are_copied_with_all_their_fields_once(tmp_path):
    members = {"a.jpg": picture(1), "a.cls": b"4", "a.txt": b"t", "a.json": b'{"w": 1}'}
    source = make_tar(tmp_path / "a.tar", {**members, "b.png": picture(2), "b.cls": b"5"})
    md.pack(source, tmp_path / "copy")
    names = ["image", "label", "txt", "json", "__key__"]
    assert pq.read_table(tmp_path / "copy").column_names == names
    assert samples(tmp_path / "copy", *names) == [
        (picture(1), 4, "t", '{"w": 1}', "a"),
        (picture(2), 5, None, None, "b"),
    ]


def test_fields_that_need_a_choice_are_all_kept(tmp_path):
    columns = {"img": [picture(1)], "fine_label": [7], "coarse_label": [1]}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    md.pack(tmp_path / "a.parquet", tmp_path / "copy", "zip")
    assert samples(tmp_path / "copy", "img", "fine_label", "coarse_label") == [(picture(1), 7, 1)]


@every_format
def test_a_dataset_is_copied_with_its_labels_and_without_its_transform(tmp_path, tree, format):
    labels = dict(zip(TREE, ["dog", "a fox", "cat", "dog"], strict=True))
    dataset = md.open(tree, labels=labels, classes=CLASSES, image_size=(2, 2), max_samples=3)
    md.pack(ConcatDataset([Subset(dataset, [2, 0]), dataset]), tmp_path / "copy", format)
    rows = [(b"cat/1.jpg", 1), (b"dog/a.b.png", 0), (b"dog/c.JPEG", 2)]
    assert samples(tmp_path / "copy") == [rows[2], rows[0], *rows]
    assert md.open(tmp_path / "copy").classes == CLASSES


def test_torchvisions_folder_is_copied_and_other_datasets_are_refused(tmp_path, tree):
    md.pack(torchvision.datasets.ImageFolder(tree), tmp_path / "copy")
    assert samples(tmp_path / "copy") == samples(tree)
    assert md.open(tmp_path / "copy").classes == ["cat", "dog", "é"]
    with pytest.raises(TypeError, match=r"md\.Writer"):
        md.pack(torch.utils.data.TensorDataset(torch.ones(1)), tmp_path / "other")
    joined = ConcatDataset([md.open(tree), md.open(tree, classes=["é", "dog", "cat"])])
    with pytest.raises(ValueError, match="different classes"):
        md.pack(joined, tmp_path / "other")


def test_a_sample_that_cannot_be_read_stops_the_pack(tmp_path, tree):
    (tree / "cat/2.jpg").symlink_to("gone")
    with pytest.raises(md.SampleError) as caught:
        md.pack(tree, tmp_path / "copy")
    assert (caught.value.index, caught.value.key) == (1, "cat/2.jpg")
    assert list(tmp_path.iterdir()) == [tree]


@pytest.mark.parametrize("format", ["tar", "folder"])
def test_the_source_is_never_written_to(tmp_path, format):
    source = store(tmp_path / "data/source", format, pets(3))
    (tmp_path / "link").symlink_to(source)
    before = snapshot(tmp_path)
    for dest in (
        source,
        source / "copy",
        tmp_path / "link",
        tmp_path / "data",
        f"{source}/../source",
    ):
        for given in (source, md.open(source)):
            with pytest.raises(ValueError, match="the source"):
                md.pack(given, dest, overwrite=True)
    assert snapshot(tmp_path) == before
    md.pack(source, tmp_path / "data/source-2")
    assert len(keys(tmp_path / "data/source-2")) == 3


@pytest.mark.parametrize("theirs", [False, True])
def test_a_transform_that_begins_in_python_adds_nothing_to_the_copy(tmp_path, theirs):
    root = make_tree(tmp_path / "tree", {f"{i}/a.png": picture(i) for i in range(3)})
    dataset = (torchvision.datasets.ImageFolder if theirs else md.open)(root, lambda image: image)
    md.pack(dataset, tmp_path / "copy")
    assert samples(tmp_path / "copy") == [(picture(i), i) for i in range(3)]


@pytest.mark.parametrize("name", ["__key__", "__index__", "__valid__"])
def test_stored_bytes_under_a_virtual_name_are_no_image(tmp_path, name):
    image = picture(7)
    pq.write_table(pa.table({name: [b"a"], "data": [image], "label": [3]}), tmp_path / "a.parquet")
    md.pack(tmp_path / "a.parquet", tmp_path / "copy")
    for source in ("a.parquet", "copy"):
        assert md.open(tmp_path / source, decode=False)[0] == (image, 3)
