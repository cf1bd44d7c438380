"""A table beside the files: its rows are the samples, and its columns are fields."""

import csv
import io
import json
import pickle
import sys

import datasets
import duckdb
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import minimal_dataset as md
from minimal_dataset._data.metadata.readers import TableFile
from support.archives import make_tar, make_tree, make_zip, picture, samples
from support.values import listed

IMAGES = {f"images/{i}.png": picture(i) for i in range(5)}
TABLE = {
    "file_name": ["images/3.png", "images/0.png", "images/3.png", "images/1.png"],
    "label": ["pug", "akita", "pug", "corgi"],
    "age": [3, 11, 2, 7],
    "weight": [8.5, 30.25, 7.0, 12.0],
    "text": ['a "pug", asleep', "two\nlines", "naïve", "007 the dog"],
}
FIELDS = ["image", *list(TABLE)[1:]]
EXPECTED = list(
    zip(map(picture, (3, 0, 3, 1)), (2, 0, 2, 1), *list(TABLE.values())[2:], strict=True)
)


@pytest.fixture
def root(tmp_path):
    return make_tree(tmp_path / "pets", IMAGES)


def saved(path, text):
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def as_csv(table=TABLE, **options):
    file = io.StringIO()
    csv.writer(file, **options).writerows([list(table), *zip(*table.values(), strict=True)])
    return file.getvalue()


def by_duckdb(path):
    duckdb.from_arrow(pa.table(TABLE)).write_csv(str(path))


WRITERS = {
    "pandas.csv": lambda path: pd.DataFrame(TABLE).to_csv(path),
    "polars.csv": lambda path: polars.DataFrame(TABLE).write_csv(path),
    "duckdb.csv": by_duckdb,
    "german.csv": lambda path: pd.DataFrame(TABLE).to_csv(
        path, sep=";", decimal=",", encoding="utf-8-sig"
    ),
    "titled.tsv": lambda path: saved(
        path, "My pets\t\t\n\n" + as_csv(delimiter="\t") + "\t\t\nTotal\t\t23\n"
    ),
    "upper.CSV": lambda path: saved(path, as_csv({title.upper(): TABLE[title] for title in TABLE})),
    "pandas.jsonl": lambda path: pd.DataFrame(TABLE).to_json(path, orient="records", lines=True),
    "pandas.json": lambda path: pd.DataFrame(TABLE).to_json(path, orient="records", indent=1),
    "pandas.parquet": lambda path: (
        pd.DataFrame(TABLE).astype({"label": "category"}).to_parquet(path)
    ),
    "polars.parquet": lambda path: polars.DataFrame(TABLE).write_parquet(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_as_each_tool_saves_it(root, tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    assert samples(root, *FIELDS, metadata=path) == EXPECTED
    assert samples(root, metadata=path) == [row[:2] for row in EXPECTED]
    assert md.open(root, labels=path, fields=["label"]).targets == [0, 1, None, 2, None]


@pytest.mark.parametrize("make", [dict, pd.DataFrame, polars.DataFrame, pa.table])
def test_a_frame(root, make):
    dataset = md.open(root, metadata=make(TABLE), fields=FIELDS, decode=False)
    assert dataset.classes == ["akita", "corgi", "pug"]
    assert list(pickle.loads(pickle.dumps(dataset))) == EXPECTED
    ((_, labels, ages, weights, texts),) = md.DataLoader(dataset, 4)
    assert (labels.tolist(), ages.tolist(), weights.tolist(), texts) == (
        [2, 0, 2, 1],
        *list(TABLE.values())[2:],
    )


def test_a_frame_that_was_filtered_and_has_gaps(root):
    frame = pd.DataFrame(TABLE).astype({"age": "Int64", "weight": "float32"}).iloc[[3, 1, 0]]
    frame.loc[1, ["age", "text"]] = None
    frame["vector"] = list(torch.eye(3).numpy())
    found = samples(root, "age", "text", "weight", "vector", metadata=frame.set_index("file_name"))
    assert listed(found[:2]) == [(7, "007 the dog", 12, [1, 0, 0]), (None, None, 30.25, [0, 1, 0])]
    assert {found[0][2].dtype, found[0][3].dtype} == {torch.float32}


@pytest.mark.parametrize("name", ["pandas.jsonl", "polars.csv", "polars.parquet"])
def test_a_folders_own_is_used_as_datasets_uses_it(root, tmp_path, name):
    WRITERS[name](root / f"metadata.{name.partition('.')[2]}")
    make_tree(root, {"cover.png": picture(9)})
    theirs = datasets.load_dataset("imagefolder", data_dir=root, cache_dir=tmp_path / "cache")[
        "train"
    ]
    ours = md.open(root, fields=["image", "age", "text"])
    assert [(int(image.max()), *rest) for image, *rest in ours] == [
        (row["image"].getpixel((0, 0))[0], row["age"], row["text"]) for row in theirs
    ]
    assert md.open(root).targets == [2, 0, 2, 1]
    with pytest.warns(md.DataWarning, match="left out 1 image"):
        assert len(md.open(root, metadata=False, fields=["image"])) == 5


def test_another_kind_of_metadata_leaves_class_folders_alone(tmp_path):
    files = {
        "cat/1.png": picture(1),
        "dog/2.png": picture(2),
        "metadata.csv": b"class,count\ncat,1\n",
    }
    assert md.open(make_tree(tmp_path, files)).targets == [0, 1]


def test_a_list_of_files_keeps_their_folders_labels(tmp_path):
    root = make_tree(
        tmp_path / "a", {f"{name}/{name}.png": picture(0) for name in ("cat", "dog", "elk")}
    )
    for text in ("elk/elk.png\ncat/cat.png\n", "path\nelk\ncat\n"):
        assert md.open(root, metadata=saved(tmp_path / "fold.txt", text)).targets == [2, 0]
    assert md.open(root, metadata={"id": ["elk"], "age": [1]}).fields == ("image",)


def test_the_column_that_names_the_files(root):
    ids = {
        "row": [0, 1],
        "id": ["4", "2"],
        "path": [str(root / "images/4.png"), root / "images/2.png"],
    }
    assert samples(root, metadata=ids) == [(picture(4),), (picture(2),)]
    pairs = {"before": ["images/0.png"], "after": ["images/1.png"]}
    with pytest.raises(ValueError, match=r"both 'before' and 'after' name files; pass key="):
        md.open(root, metadata=pairs)
    assert samples(root, "image", md.Image("before"), metadata=pairs, key="after") == [
        (picture(1), picture(0))
    ]
    with pytest.raises(ValueError, match='no column "during" for key=; it has before, after'):
        md.open(root, metadata=pairs, key="during")


def test_further_images_as_datasets_names_them(root):
    row = {
        "file_name": "images/0.png",
        "edges_file_name": "images/1.png",
        "views_file_names": ["images/2.png"],
    }
    rows = [row, row | {"edges_file_name": "../secret.png"}]
    saved(root / "metadata.jsonl", "\n".join(map(json.dumps, rows)))
    dataset = md.open(root, fields=["image", "edges", "views"], decode=False)
    assert dataset[0] == (picture(0), picture(1), [picture(2)])
    with pytest.raises(md.SampleError, match="does not lie under"):
        dataset[1]


@pytest.mark.parametrize("make", [make_zip, make_tar])
def test_the_files_may_lie_in_a_container(tmp_path, make):
    assert samples(make(tmp_path / "pets", IMAGES), *FIELDS, metadata=TABLE) == EXPECTED


def test_rows_of_packed_blocks_are_shuffled_in_any_window(tmp_path):
    count = 600
    images = [picture(i % 256) + bytes(30_000) for i in range(count)]
    pq.write_table(
        pa.table({"key": list(map(str, range(count))), "image": images}),
        tmp_path / "a.parquet",
        row_group_size=50,
    )
    chosen = [i * 7 % count for i in range(400)] * 2
    table = {"file_name": chosen, "n": chosen, "label": sorted(chosen)}
    dataset = md.open(tmp_path, metadata=table, fields=["image", "n", "label", "__index__"])
    for options in ({}, {"memory_budget": 8 << 20}, {"shuffle_window": 8 << 20}):
        ((images, numbers, _, indices),) = md.DataLoader(dataset, 800, shuffle=True, **options)
        assert torch.equal(images.amax((1, 2, 3)), (numbers % 256).byte())
        assert numbers[indices.argsort()].tolist() == chosen


def test_a_table_is_a_source_too(root):
    assert samples(saved(root / "pets.csv", as_csv()), *FIELDS) == EXPECTED


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (
            "a.csv",
            "file,age\n0.png,1\n\n9.png,2\n8.png,3\n",
            "line 4: there is no image '9.png' in .*1 more",
        ),
        ("a.csv", "file,age\n0.png,1\n,2\n1.png,3\n", "line 3: it names no file"),
        ("a.csv", "file,age\n0.png,1\n1.png,two\n2.png,3\n", "line 3: 'two' is not a plain number"),
        ("a.csv", "file,age\n0.png,1\n1.png,2,3\n", "line 3 has 3 values under 2 titles"),
        ("a.csv", 'file,age\n0.png,"1\n1.png,2\n', "line 2 opens a quote"),
        (
            "a.csv",
            "file,age\n0.png,1\n1.png,99999999999999999999\n",
            "line 3: .* does not fit in 64 bits",
        ),
        ("a.csv", "file,age,age\n0.png,1,2\n", "2 columns called 'age'"),
        ("a.csv", b"file,age\n0.png,\xe9\n", "line 2 is not UTF-8"),
        (
            "a.jsonl",
            '{"file": "0.png", "age": 1}\n\n{"file": "1.png", "ag',
            "line 3 is not a whole JSON",
        ),
        ("a.jsonl", '{"file": "0.png", "age": 1}\n7\n', "line 2 is not a JSON object"),
        (
            "a.jsonl",
            '{"file": "0.png", "age": 1}\n{"file": "1.png", "age": "old"}',
            "line 2: 'old' is text",
        ),
        ("a.jsonl", '{"a": ' * 100_000, "line 1 is nested too deeply"),
        ("a.jsonl", "\n", "it has no rows"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_row_is_an_error_with_its_file_and_line(root, tmp_path, name, text, cause):
    with pytest.raises((ValueError, FileNotFoundError), match=f"{name}: .*{cause}"):
        md.open(root, metadata=saved(tmp_path / name, text), fields=["image", "age"])


def test_a_bad_column_matters_only_when_it_is_asked_for(root, tmp_path):
    path = saved(tmp_path / "a.csv", "file,age,tags,label\n0.png,1,3 7,\n1.png,12%,5,1\n")
    dataset = md.open(root, metadata=path, fields=["tags", "label"])
    assert dataset[1] == ("5", 1)
    with pytest.raises(md.SampleError, match=r'a\.csv: its "label" is empty'):
        dataset[0]


def test_a_table_over_the_limit_is_refused(root, tmp_path):
    limits = md.get_limits()
    md.set_limits(value_bytes=100)
    try:
        with pytest.raises(md.FormatError, match=r"a\.csv.*value_bytes"):
            md.open(root, metadata=saved(tmp_path / "a.csv", as_csv()))
    finally:
        md.set_limits(**limits)


def test_several_labels_as_celeba_lists_them(root, tmp_path):
    path = saved(
        tmp_path / "list_attr.txt", "2\nBald Young Smiling\n1.png -1  1  1\n0.png  1 -1  1\n"
    )
    dataset = md.open(root, metadata=path, fields=["image", md.Stack(["Smiling", "Bald"])])
    assert listed(dataset.targets) == [[1, -1], [1, 1]]


def test_a_long_table_keeps_no_object_for_a_row_and_is_read_once(root, tmp_path, monkeypatch):
    count = 60_000
    rows = "".join(f"images/{i % 5}.png,c{i % 7},text {i}\n" for i in range(count))
    path = saved(tmp_path / "long.csv", f"file_name,label,text\n{rows}")

    def open_it():
        return md.open(
            root,
            metadata=path,
            fields=["image", "label", "text"],
            decode=False,
            cache_dir=tmp_path / "cache",
        )

    before = sys.getallocatedblocks()
    first = open_it()
    assert sys.getallocatedblocks() - before < count / 10
    with monkeypatch.context() as patch:
        patch.delattr(TableFile, "read")
        again = pickle.loads(pickle.dumps(open_it()))
    assert first[-1] == again[-1] == (picture(4), (count - 1) % 7, f"text {count - 1}")
    (cached,) = tmp_path.glob("cache/index/*.table1.index")
    saved(tmp_path / "bad", cached.read_bytes().replace(b"text 59999", b"text 00000")).replace(
        cached
    )
    assert open_it()[-1] == first[-1]
    saved(path, path.read_text().replace("text 59999", "changed!!!"))
    assert open_it()[-1][2] == "changed!!!"
    (root / "images/4.png").unlink()
    with pytest.raises(FileNotFoundError, match="line 6"):
        open_it()


def test_a_pack_has_the_rows_and_the_columns(root, tmp_path):
    saved(root / "metadata.csv", as_csv())
    md.pack(root, tmp_path / "copy", "tar")
    assert samples(tmp_path / "copy", *FIELDS) == EXPECTED
    assert md.open(tmp_path / "copy").classes == ["akita", "corgi", "pug"]


def test_tiny_imagenets_validation_folder(root):
    path = saved(
        root / "val_annotations.txt",
        "".join(f"{i}.png\tn0{i % 3}\t0\t{i}\t40\t62\n" for i in range(5)),
    )
    assert md.open(root, labels=path).targets == [0, 1, 2, 0, 1]
    assert md.open(root, labels=path, classes=["n02", "n01", "n00"]).targets == [2, 1, 0, 2, 1]
    archive = make_zip(
        root.parent / "val.zip", {f"val/{name}": b"" for name in [*IMAGES, path.name]}
    )
    for source in (root, archive):
        with pytest.raises(ValueError, match=r"no classes, and val_annotations\.txt lies beside"):
            md.open(source)
    with pytest.warns(md.DataWarning, match="val_annotations"):
        assert md.ImageFolder(root).targets == [0] * 5
    assert len(md.open(root, fields=["image"])) == 5


def test_a_list_whose_paths_hold_spaces(tmp_path):
    names = ["a.png", "c (1).png", "my photos/at 1.png"]
    root = make_tree(tmp_path / "x", {f"all/{name}": picture(0) for name in names})
    path = saved(
        tmp_path / "list.txt", "".join(f"all/{name} {y}\n" for y, name in enumerate(names))
    )
    assert md.open(root, labels=path).targets == md.open(root, metadata=path).targets == [0, 1, 2]


@pytest.mark.parametrize(
    ("rows", "argument", "cause"),
    [
        ([{"label": "a\0"}], "metadata", "is no text"),
        ([{"label": "a\ud800"}], "labels", "is no text"),
        ([{"a\0": 1}], "metadata", "is no text"),
        ([{"label": "cat"}, {"label": " cat"}], "metadata", "may be one class"),
    ],
)
def test_an_odd_name_in_json_is_an_error_with_its_file(tmp_path, rows, argument, cause):
    lines = "\n".join(json.dumps({"file_name": "a.png", **row}) for row in rows)
    make_tree(tmp_path, {"x/a.png": picture(0), "t.jsonl": lines.encode()})
    with pytest.raises(ValueError, match=rf"t\.jsonl: .*{cause}"):
        md.open(tmp_path / "x", **{argument: tmp_path / "t.jsonl"})
