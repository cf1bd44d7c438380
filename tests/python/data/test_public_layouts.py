"""The layouts of public datasets, in miniature."""

import gzip
import json

import datasets
import pandas as pd
import polars
import pytest

import minimal_dataset as md
from support.archives import make_tree, make_zip, picture, samples


def images(root, *names):
    return make_tree(root, {name: picture(number) for number, name in enumerate(names)})


def table(path, text):
    path.write_text(text)
    return path


@pytest.mark.parametrize("argument", ["metadata", "labels"])
def test_gtsrb_has_numbers_for_class_names(tmp_path, argument):
    root, classes = images(tmp_path / "x", "a.png", "b.png"), sorted(map(str, range(12)))
    options = {argument: table(tmp_path / "t.csv", "file,label\na.png,2\nb.png,10\n")}
    with pytest.raises(ValueError, match=r"t\.csv: the label \d+ could be the class of that name"):
        md.open(root, classes=classes, **options)
    assert md.open(root, classes=range(12), **options).targets == [2, 10]
    as_text = {"file": ["a.png", "b.png"], "label": ["2", "10"]}
    assert md.open(root, classes=classes, metadata=as_text).targets == [4, 2]


def test_a_fold_of_the_training_folder(tmp_path):
    root = images(tmp_path, "train/a.png", "train/b.png", "test/a.png") / "train"
    frame = pd.DataFrame({"id": ["a", "b"], "label": [5, 6], "split": ["train", "val"]})
    assert md.open(root, metadata=frame).targets == [5, 6]
    assert md.open(root, metadata=frame[frame.split == "val"]).targets == [6]
    images(tmp_path, "val/b.png")
    assert md.open(root, metadata=frame).targets == [5]


def test_the_categories_of_a_fold_are_its_classes(tmp_path):
    root, names = images(tmp_path, "a.png", "b.png"), ["low", "high", "mid"]
    columns = {"id": ["a", "b"], "label": ["mid", "low"]}
    for frame in (
        pd.DataFrame(columns).astype({"label": pd.CategoricalDtype(names)}),
        polars.DataFrame(columns).cast({"label": polars.Enum(names)}),
    ):
        dataset = md.open(root, metadata=frame)
        assert (dataset.classes, dataset.targets) == (names, [2, 0])


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_a_table_in_each_folder(tmp_path, ending):
    root = images(tmp_path / "set", *(f"{part}/{i}.png" for part in "ab" for i in range(3)))
    for part, label in (("a", 7), ("b", 8)):
        rows = {"file_name": ["2.png", "0.png"], "label": [label, 9], "m_file_name": ["1.png"] * 2}
        write = getattr(polars.DataFrame(rows), f"write_{ending.replace('jsonl', 'ndjson')}")
        write(root / part / f"metadata.{ending}")
    theirs = datasets.load_dataset("imagefolder", data_dir=root, cache_dir=tmp_path / "cache")
    rows = [(2, 7), (0, 9), (5, 8), (3, 9)]
    assert {(row["image"].getpixel((0, 0))[0], row["label"]) for row in theirs["train"]} == {*rows}
    expected = [(picture(shade), label) for shade, label in rows]
    assert samples(root) == samples([root / "a", root / "b"]) == expected
    assert samples(root, "m") == [(picture(shade),) for shade in (1, 1, 4, 4)]
    (root / "b/0.png").unlink()
    with pytest.raises(FileNotFoundError, match=rf"of b/metadata\.{ending}: there is no image"):
        md.open(root)
    (root / "b").rename(root / "test"), (root / "a").rename(root / "train")
    with pytest.raises(ValueError, match="several splits"):
        md.open(root)


def test_a_table_in_an_archive_is_not_passed_over(tmp_path):
    files = {"a/0.png": picture(0), "b/1.png": picture(1), "metadata.csv": b"file_name,label"}
    with pytest.raises(ValueError, match=r"metadata\.csv is not read inside an archive"):
        md.open(make_zip(tmp_path / "a.zip", files))
    assert md.open(tmp_path / "a.zip", metadata=False).targets == [0, 1]


def test_controlnet_has_two_columns_of_paths(tmp_path):
    images(tmp_path, "images/0.png", "conditioning_images/0.png")
    row = {"conditioning_image": "conditioning_images/0.png", "image": "images/0.png"}
    source = table(tmp_path / "train.jsonl", json.dumps(row))
    assert samples(source, "image", md.Image("conditioning_image")) == [(picture(0), picture(1))]
    with pytest.raises(ValueError, match="'image' names other files than 'conditioning_image'"):
        md.open(source, key="conditioning_image")


@pytest.mark.parametrize(
    "folders",
    [
        ("train", "train_masks"),
        ("images", "conditioning_images"),
        ("source", "target"),
        ("Images", "Ground-truths"),
        ("ISIC_Training_Input", "ISIC_Training_GroundTruth"),
        ("HAM_images_part_1", "HAM_images_part_2"),
    ],
)
def test_folders_that_are_no_classes(tmp_path, folders):
    table(images(tmp_path, *(f"{name}/0.png" for name in folders)) / "about.csv", "")
    with pytest.raises(ValueError, match=r"not like classes|have no classes"):
        md.open(tmp_path)


@pytest.mark.parametrize("argument", ["metadata", "labels"])
@pytest.mark.parametrize(
    ("text", "classes"),
    [
        ('01 Boeing\n02 Lockheed "Martin" Corp\n', ["Boeing", 'Lockheed "Martin" Corp']),
        ("01.png n01 0 1 2 3\n02.png n02 4 5 6 7\n", ["n01", "n02"]),
        ("#Image CLASS\n#ID: 1:37\n01 cat\n02 dog\n", ["cat", "dog"]),
    ],
    ids=["aircraft", "tiny-imagenet", "pets"],
)
def test_a_list_with_spaces(tmp_path, argument, text, classes):
    root = images(tmp_path / "x", "01.png", "02.png")
    dataset = md.open(root, **{argument: table(tmp_path / "t.txt", text)})
    assert (dataset.classes, dataset.targets) == (classes, [0, 1])


def test_the_ids_of_cub_are_no_labels(tmp_path):
    names = [f"{i // 4}.Bird/{i}.png" for i in range(8)]
    path = table(tmp_path / "t.txt", "".join(f"{i} {n}\n" for i, n in enumerate(names, 1)))
    assert md.open(images(tmp_path / "x", *names), metadata=path).targets == [0] * 4 + [1] * 4
    with pytest.raises(ValueError, match="no column of labels"):
        md.open(tmp_path / "x", labels=path)


def test_a_first_row_with_no_file_is_no_header(tmp_path):
    root = images(tmp_path / "x", "ISIC_01.png")
    with pytest.raises(FileNotFoundError, match="line 1: there is no image 'ISIC_00'"):
        md.open(root, metadata=table(tmp_path / "t.csv", "ISIC_00,mel\nISIC_01,nevus\n"))


def test_a_compressed_table_is_named(tmp_path):
    (path := tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"a.png,1"))
    with pytest.raises(ValueError, match=r"t\.csv\.gz: it is compressed"):
        md.open(images(tmp_path / "x", "a.png"), metadata=path)
