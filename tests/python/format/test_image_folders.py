import multiprocessing
import os
import random
from pathlib import Path

import pytest
import torchvision

import minimal_dataset as md
from support.archives import keys, make_tree, named, samples


def torchvision_samples(root):
    theirs = torchvision.datasets.ImageFolder(root, allow_empty=True)
    rows = [(os.path.relpath(p, root), Path(p).read_bytes(), n) for p, n in theirs.samples]
    return theirs.classes, rows


@pytest.mark.parametrize("seed", range(5))
def test_order_and_classes_are_torchvisions(tmp_path, seed):
    draw = random.Random(seed)
    parts = ["a", "a-b", "a b", "a.b", "A", "_x", "10", "9", "é", "猫", "x.jpg.d"]
    endings = [".jpg", ".JPEG", ".Png", ".webp", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".svg"]
    names = [
        "/".join(draw.choices(parts, k=draw.randint(2, 4))) + draw.choice([*endings, ".txt"])
        for _ in range(150)
    ]
    root = make_tree(tmp_path / "tree", named(*names, "a/.hidden.jpg"))
    (root / "empty").mkdir()
    (root / "linked").symlink_to(make_tree(tmp_path / "elsewhere", named("1.jpg")))
    classes, expected = torchvision_samples(root)
    assert md.open(root).classes == classes
    assert samples(root, "__key__", "image", "label") == expected


def test_the_photos_match_torchvision(shared_data):
    _, expected = torchvision_samples(shared_data / "photos")
    assert samples(shared_data / "photos", "__key__", "image", "label") == expected


def test_ignored_pipes_and_loops_are_ignored(tmp_path):
    ignored = [".ipynb_checkpoints/1.jpg", "cat/.ipynb_checkpoints/1.jpg", "__MACOSX/cat/1.jpg"]
    make_tree(tmp_path, named("cat/1.jpg", "dog/2.jpg", "cat/._1.jpg", ".DS_Store", *ignored))
    os.mkfifo(tmp_path / "cat/pipe.jpg")
    (tmp_path / "dog/up").symlink_to("..")
    (tmp_path / "dog/itself").symlink_to("itself")
    assert md.open(tmp_path).classes == ["cat", "dog"]
    assert keys(tmp_path) == ["cat/1.jpg", "dog/2.jpg"]


def test_folders_that_all_link_to_each_other_are_refused(tmp_path):
    make_tree(tmp_path, named(*(f"{i}/1.jpg" for i in range(12))))
    for i in range(12):
        for j in range(12):
            (tmp_path / f"{i}/to{j}").symlink_to(f"../{j}")
    with pytest.raises(md.FormatError, match="remove the links"):
        md.open(tmp_path)


def test_classes_keep_labels_aligned_where_a_split_lacks_one(tmp_path):
    make_tree(tmp_path, named("ant/1.jpg", "cat/2.jpg"))
    assert samples(tmp_path, classes=["ant", "bee", "cat"]) == [
        (b"ant/1.jpg", 0),
        (b"cat/2.jpg", 2),
    ]


def test_a_broken_link_is_a_sample_that_fails(tmp_path):
    make_tree(tmp_path, named("cat/1.jpg"))
    (tmp_path / "cat/2.jpg").symlink_to("gone")
    dataset = md.open(tmp_path, decode=False)
    assert len(dataset) == 2
    with pytest.raises(md.SampleError, match=r"cat/2\.jpg"):
        dataset[1]


def test_a_flat_folder_has_no_label(tmp_path):
    make_tree(tmp_path, named("2.jpg", "1.jpg", "notes/readme.txt"))
    assert samples(tmp_path) == [(b"1.jpg",), (b"2.jpg",)]


def test_loose_images_are_left_out_with_a_notice_on_every_open(tmp_path):
    make_tree(tmp_path, named("cover.jpg", "cat/1.jpg"))
    for _ in range(2):
        with pytest.warns(UserWarning, match=r"cover\.jpg"):
            assert keys(tmp_path) == ["cat/1.jpg"]


def test_named_images_are_classed_by_their_folders(tmp_path):
    make_tree(tmp_path, named("dog/1.jpg", "cat/2.jpg", "cat/3.jpg", "cat/4.png"))
    assert samples(f"{tmp_path}/*/*.jpg", "__key__", "label") == [
        ("cat/2.jpg", 0),
        ("cat/3.jpg", 0),
        ("dog/1.jpg", 1),
    ]
    assert samples(f"{tmp_path}/cat/*.jpg") == [(b"cat/2.jpg",), (b"cat/3.jpg",)]


def test_another_process_reuses_the_index_until_the_tree_changes(tmp_path):
    root, cache = make_tree(tmp_path / "tree", named("cat/old/1.jpg")), tmp_path / "cache"
    opener = multiprocessing.get_context("fork").Process(
        target=md.open, args=[root], kwargs={"cache_dir": cache}
    )
    opener.start()
    opener.join()
    (index,) = (cache / "index").iterdir()
    written = index.stat().st_mtime_ns
    assert keys(root, cache_dir=cache) == ["cat/old/1.jpg"]
    assert index.stat().st_mtime_ns == written
    (root / "cat/old/1.jpg").rename(root / "cat/old/2.jpg")
    assert keys(root, cache_dir=cache) == ["cat/old/2.jpg"]
