"""No sample gets another's label, and no class another's number."""

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import minimal_dataset as md
from minimal_dataset.tools.cli import main
from support.archives import make_tar, make_tree, make_zip, picture
from support.records import write_lmdb

PNG = picture(0)
ENDS = ("png", "cls")


def images(*names):
    return dict.fromkeys(names, PNG)


def parquet(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)
    return path


def csv_file(path, *prefixes):
    """Labels 0.png and 1.png under the first prefix 0 and 1, under the next 10 and 11."""
    rows = [f"{p}{i}.png,{10 * n + i}\n" for n, p in enumerate(prefixes) for i in range(2)]
    path.write_text("file,label\n" + "".join(rows))
    return path


@pytest.fixture
def root(tmp_path):
    names = (f"{split}/images/{i}.png" for split in ("train", "val", "fold1") for i in range(2))
    return make_tree(tmp_path / "set", images(*names))


@pytest.mark.parametrize(
    "form",
    [
        "{}/images/",
        "./{}/images/",
        "../set/{}/images/",
        "SET\\{}\\Images\\",
        "ROOT/{}/images/",
        "/kaggle/input/old/{}/images/",
        "../input/old/{}/images/",
        "D:\\{}\\images\\",
    ],
)
def test_a_label_file_serves_each_split_its_own_rows(root, form):
    train, val = (form.replace("ROOT", str(root)).format(split) for split in ("train", "val"))
    both = csv_file(root / "both.csv", train, val)
    assert md.open(root / "train/images", labels=both).targets == [0, 1]
    assert md.open(root / "val/images", labels=both).targets == [10, 11]
    assert md.open(root / "val", labels=both).targets == [10, 11]
    joined = md.open([root / "val/images", root / "train/images"], labels=both)
    assert joined.targets == [10, 11, 0, 1]
    mapping = {f"{train}0.png": 5, f"{val}1.png": 6}
    assert md.open(root / "val/images", labels=mapping).targets == [None, 6]
    for other in ("val/images", "val", "fold1/images"):
        with pytest.raises(ValueError, match=r"train\.csv: it names none"):
            md.open(root / other, labels=csv_file(root / "train.csv", train))


@pytest.mark.parametrize(("folder", "prefix"), [("train", "images/"), ("train/images", "")])
def test_names_of_files_beside_the_label_file_are_no_other_splits(root, folder, prefix):
    own = csv_file(root / folder / "labels.csv", prefix)
    copy = make_tree(root / "train_small/images", images("0.png", "1.png"))
    for source in (root / "train/images", copy):
        assert md.open(source, labels=own).targets == [0, 1]
    with pytest.raises(ValueError, match="names none"):
        md.open(root / "val/images", labels=own)


@pytest.mark.parametrize("name", ["train.csv", "trainLabels.csv"])
def test_bare_names_are_those_of_the_split_that_the_file_is_named_for(root, name):
    (path := root / name).write_text("id,label\n0,5\n1,6\n7,8\n")
    assert md.open(root / "train/images", labels=path).targets == [5, 6]
    for other in (root / "val/images", make_zip(root / "test.zip", images("0.png"))):
        with pytest.raises(ValueError, match="another split's"):
            md.open(other, labels=path)
    moved = make_tree(root / "valid/images", images("7.png"))
    assert md.open(moved, labels=path).targets == [8]


def test_a_column_of_splits_says_whose_a_row_is(root):
    rows = "file,Split,label\n0.png,train,1\n1.png,train,2\n"
    (path := root / "all.csv").write_text(rows)
    with pytest.raises(ValueError, match="all of another split: train"):
        md.open(root / "val/images", labels=path)
    path.write_text(rows + "0.png,Validation,3\n")
    assert md.open(root / "train/images", labels=path).targets == [1, 2]
    assert md.open(root / "val/images", labels=path).targets == [3, None]


def test_folders_are_resolved_through_links_and_into_archives(root):
    (root / "link").symlink_to("val/images")
    both = csv_file(root / "both.csv", "train/images/", "val/images/")
    assert md.open(root / "link", labels=both).targets == [10, 11]
    assert md.open(root / "val/images", labels=csv_file(root / "l.csv", "link/")).targets == [0, 1]
    for name, folder in (("a", "val/images/"), ("val", "images/"), ("val-000", "images/")):
        archive = make_zip(root / f"{name}.zip", images(f"{folder}0.png", f"{folder}1.png"))
        assert md.open(archive, labels=both).targets == [10, 11]


@pytest.fixture
def numbered(tmp_path):
    """Its rows are 0.png, 1.png, 10.png, 11.png, 2.png and so on."""
    return make_tree(tmp_path / "numbered", images(*(f"{i}.png" for i in range(12))))


BY_NAME = [0, 1, 10, 11, *range(2, 10)]


def test_numbers_that_could_be_rows_or_files_are_refused_where_that_matters(numbered, tmp_path):
    def csv(header):
        (tmp_path / "l.csv").write_text(header + "".join(f"{i},{i}\n" for i in range(12)))
        return tmp_path / "l.csv"

    for labels in ({i: i for i in range(12)}, {np.int64(3): 0}):
        with pytest.raises(ValueError, match="files or of rows"):
            md.open(numbered, labels=labels)
    for header in ("", "index,label\n", ",label\n"):
        with pytest.raises(ValueError, match=r"l\.csv: .*files or of rows"):
            md.open(numbered, labels=csv(header))
    assert md.open(numbered, labels=csv("file,label\n")).targets == BY_NAME
    assert md.open(numbered, labels={str(i): i for i in range(12)}).targets == BY_NAME
    assert md.open(numbered, labels=dict.fromkeys(range(12), 7)).targets == [7] * 12
    (numbered / "0.png").unlink()  # 11 is no row now
    assert md.open(numbered, labels={i: i for i in range(1, 12)}).targets == BY_NAME[1:]
    padded = make_tar(tmp_path / "a.tar", images(*(f"{i:03}.png" for i in range(12))))
    assert md.open(padded, labels={i: -i for i in range(12)}).targets == [-i for i in range(12)]


@pytest.mark.parametrize("kind", [list, tuple, np.array, torch.tensor, pd.Series, pa.array])
def test_a_list_or_an_array_gives_labels_by_row(numbered, kind):
    assert md.open(numbered, labels=kind(range(12))).targets == list(range(12))
    assert md.open(numbered, labels=kind([0.5, 2]), max_samples=2).targets == [0.5, 2.0]
    with pytest.raises(ValueError, match="11 labels, for 12 samples"):
        md.open(numbered, labels=kind(range(11)))


def test_a_series_with_names_is_a_mapping(numbered):
    labels = pd.Series(range(12), index=[f"{i}.png" for i in range(12)])
    assert md.open(numbered, labels=labels).targets == BY_NAME


def test_text_that_is_nearly_all_different_is_no_classes(tmp_path):
    words = [f"word {i}" for i in range(39)] + ["word 0"]
    path = parquet(tmp_path / "a.parquet", image=[PNG] * 40, label=words)
    pairs = {f"image-{i}": PNG for i in range(40)}
    pairs |= {f"label-{i}": word.encode() for i, word in enumerate(words)}
    for source in (path, write_lmdb(tmp_path / "ocr", pairs)):
        with pytest.raises(ValueError, match=r"nearly every.*fields=.*classes="):
            md.open(source)
        assert md.open(source, fields=["image", "label"]).targets == words
        assert md.open(source, classes=words[:39]).targets == [*range(39), 0]
    with pytest.raises(ValueError, match=r"nearly every.*classes="):
        md.open(path, labels=words)
    one_each = make_tree(tmp_path / "tree", images(*(f"{i:02}/a.png" for i in range(40))))
    assert md.open(one_each).targets == list(range(40))


@pytest.mark.parametrize("other", ["Caf\xe9", "cafe\u0301", "caf\xe9."])
def test_a_class_that_is_typed_two_ways_is_not_two_in_silence(numbered, tmp_path, other):
    (path := tmp_path / "l.csv").write_text(f"0.png,caf\xe9\n1.png,{other}\n", encoding="utf-8")
    with pytest.raises(ValueError, match=r"l\.csv: .*may be one class"):
        md.open(numbered, labels=path)
    assert md.open(numbered, labels=path, classes=["caf\xe9", other]).targets[:2] == [0, 1]


@pytest.fixture(params=["column", "folder", "ImageFolder", "zip", "labels="])
def open_with(request, tmp_path):
    def open_with(*names, **options):
        path, files = tmp_path / "-".join(names), images(*(f"{name}/0.png" for name in names))
        if request.param == "column":
            return md.open(parquet(path, image=[PNG] * len(names), label=names), **options)
        if request.param == "labels=":
            return md.open(parquet(path, image=[PNG] * len(names)), labels=names, **options)
        source = (make_zip if request.param == "zip" else make_tree)(path, files)
        return (md.ImageFolder if request.param == "ImageFolder" else md.open)(source, **options)

    return open_with


def test_a_split_that_lacks_a_class_is_not_numbered_differently(open_with):
    train = open_with("ant", "bee", "cow")
    with pytest.raises(ValueError, match=r'ant-cow lacks the class "bee".*classes='):
        open_with("ant", "cow")
    assert open_with("ant", "cow", classes=train.classes).targets == [0, 2]
    assert open_with("ant", "cow", classes=["ant", "cow"]).targets == [0, 1]
    assert open_with("ant", "bee").targets == open_with("bee", "eel").targets == [0, 1]
    train.cycle = train
    del train
    val = open_with("ant", "cow")
    with pytest.raises(ValueError, match="ant-cow lacks"):
        open_with("ant", "bee", "cow")
    assert val.targets == [0, 1]


def test_given_classes_are_compared_with_inferred_ones_whichever_come_first(open_with):
    val = open_with("ant", "cow")
    with pytest.raises(ValueError, match="ant-cow lacks"):
        open_with("ant", "bee", "cow", classes=["ant", "bee", "cow"])
    with pytest.raises(ValueError, match="ant-cow sorts"):
        open_with("cow", classes=["cow", "ant"])
    assert val.targets == [0, 1]


def test_packing_hides_no_missing_class(tmp_path):
    for name, classes in (("a", "xyz"), ("b", "xz")):
        tree = make_tree(tmp_path / name, images(*(f"{each}/0.png" for each in classes)))
        md.pack(tree, tmp_path / f"packed-{name}")
    train = md.open(tmp_path / "packed-a")
    with pytest.raises(ValueError, match='lacks the class "y"'):
        md.open(tmp_path / "packed-b")
    assert md.open(tmp_path / "packed-b", classes=train.classes).targets == [0, 2]


def test_declared_numbers_are_nobodys_guess(tmp_path):
    kept = []
    for names in (["ant", "bee", "cow"], ["ant", "cow"]):
        rows = datasets.Dataset.from_dict({"label": [1]})
        rows.cast_column("label", datasets.ClassLabel(names=names)).to_parquet(
            path := tmp_path / f"{len(names)}.parquet"
        )
        kept.append(md.open(path))
    assert [dataset.classes[dataset.targets[0]] for dataset in kept] == ["bee", "cow"]


@pytest.mark.parametrize(
    ("train", "other"),
    [
        ("train-0", "test-0"),
        ("net-train-00", "net-val-00"),
        ("train2017", "valid2017"),
        ("data/train-00000-of-00001-5f3a", "data/validation-00000-of-00001-9bc1"),
        ("Training/0", "Testing/0"),
        ("split=train/part-0", "split=dev/part-0"),
        ("my_test_set_train", "my_test_set_val"),
        ("trainA", "testA"),
    ],
)
def test_shards_of_several_splits_are_not_joined(tmp_path, train, other, capsys):
    folder = tmp_path / "data"
    paths = [parquet(folder / f"{n}.parquet", image=[PNG] * i) for i, n in ((2, train), (1, other))]
    with pytest.raises(ValueError, match="several splits") as caught:
        md.open(folder)
    assert len(md.open(str(caught.value).split('"')[1])) == 2
    for source in (paths, [folder], f"{folder}/**/*.parquet"):
        assert len(md.open(source)) == 3
    with pytest.raises(ValueError, match="several splits"):
        md.pack(folder, tmp_path / "copy")
    assert main(["pack", str(folder), str(tmp_path / "copy")]) != 0
    assert "several splits" in capsys.readouterr().err


@pytest.mark.parametrize(
    "names",
    [
        ("train-0-5f3a", "test-0-9bc1", "extra-0-77de"),
        ("train_images", "test", "sample_submission"),
        ("train", "test_public", "extra"),
        ("train", "holdout"),
        ("train", "trainval", "val"),
    ],
)
def test_a_name_with_no_split_in_it_hides_none_of_the_others(tmp_path, names):
    for name in names:
        make_tar(tmp_path / f"shards/{name}.tar", images("0.png"))
    files = {f"{name}/0.{end}": PNG if end == "png" else b"1" for name in names for end in ENDS}
    for source in (tmp_path / "shards", make_tree(tmp_path / "tree", files)):
        with pytest.raises(ValueError, match="several splits") as caught:
            md.open(source)
        assert len(md.open(str(caught.value).split('"')[1])) == 1
    with pytest.raises(ValueError, match="several splits"):
        md.open(make_tar(tmp_path / "all.tar", files))


@pytest.mark.parametrize("form", ["{}/cat", "{}", "seg_{}/cat", "set/images/{}/cat", "cat/{}"])
def test_splits_are_not_classes(tmp_path, form):
    files = images(*(f"{form.format(split)}/0.png" for split in ("train", "test")), "docs/a.png")
    folder = make_tree(tmp_path / "data", files)
    with pytest.raises(ValueError, match=r"several splits \(test, train\)") as caught:
        md.open(folder)
    assert len(md.open(str(caught.value).split('"')[1])) == 1
    with pytest.raises(ValueError, match=r"several splits.*unpack"):
        md.open(make_zip(tmp_path / "a.zip", files))
    theirs = md.ImageFolder(folder)
    assert md.open(folder, classes=theirs.classes).targets == theirs.targets


@pytest.mark.parametrize(
    "names",
    [("bus", "train"), ("bullet_train", "test_tube", "cat"), ("contest", "training", "valve")],
)
def test_a_train_may_be_a_class(tmp_path, names):
    files = images(*(f"{name}/0.png" for name in names))
    assert md.open(make_tree(tmp_path / "tree", files)).classes == sorted(names)
    for name in names:
        make_tar(tmp_path / f"shards/{name}.tar", images("0.png"))
    assert len(md.open(tmp_path / "shards")) == len(names)


@pytest.mark.parametrize("make", [make_tree, make_zip])
def test_most_of_a_folders_images_are_not_left_out_for_one_subfolder(tmp_path, make):
    source = make(tmp_path / "photos", images("0.png", "1.png", "thumbs/0.png"))
    with pytest.raises(ValueError, match="would have left out 2 images"):
        md.open(source)
    with pytest.warns(md.DataWarning, match="left out 2 images"):
        assert len(md.open(source, format="zip" if make is make_zip else "folder")) == 1
