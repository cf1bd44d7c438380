"""Arrow's files, and the datasets of Hugging Face."""

import datetime
import pickle

import datasets
import pandas
import polars
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import torch
from torch.utils.data import ConcatDataset, Subset

import minimal_dataset as md
from support.archives import make_tree, picture
from support.values import check_columns, column_of

NAMES = ["dog", "cat", "fox"]


def test_every_flat_type(tmp_path):
    kinds = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    numbers = {kind: pa.array([1, None, 127], kind) for kind in kinds}
    reals = {kind: pa.array([0.5, None, -2.0], kind) for kind in ("float16", "float32", "float64")}
    texts = ["", None, "longer than twelve bytes"]
    kinds = pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.binary_view()
    table = pa.table(
        numbers
        | reals
        | {str(kind): pa.array(texts, kind) for kind in kinds}
        | {
            "null": pa.nulls(3),
            "fixed": pa.array([b"ab", None, b"cd"], pa.binary(2)),
            "words": pa.array(texts).dictionary_encode(),
            "large": pa.array([[True], None, []], pa.large_list(pa.bool_())),
            "at": pa.array([datetime.datetime(2020, 1, 1), None, None], pa.timestamp("us", "UTC")),
        }
    )
    pa.feather.write_feather(table, tmp_path / "a.feather")
    check_columns(tmp_path / "a.feather", table)
    check_columns(table, table)
    polars.from_arrow(table).write_ipc_stream(tmp_path / "no extension")
    check_columns(tmp_path / "no extension", table)


def test_a_type_that_is_not_read_matters_only_when_it_is_asked_for(tmp_path):
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1]), pa.array(["a"])])
    runs, views = (
        pa.RunEndEncodedArray.from_arrays([1], [7]),
        pa.array([[1]], pa.list_view(pa.int8())),
    )
    table = pa.table({"a union": union, "run-end": runs, "a list view": views, "last": [7]})
    pa.feather.write_feather(table, tmp_path / "a.arrow")
    assert md.open(tmp_path, fields=["last"])[0] == (7,)
    for name in table.column_names[:-1]:
        with pytest.raises(ValueError, match=f'"{name}".*{name}'):
            md.open(tmp_path, fields=[name])
    with pytest.raises(ValueError, match=r"would lack a union.*fields="):
        md.pack(tmp_path / "a.arrow", tmp_path.parent / "copy")


def test_each_batch_has_the_dictionary_before_it(tmp_path):
    batches = [
        pa.record_batch({"w": pa.array(words).dictionary_encode()}) for words in ("ab", "ca")
    ]
    with pa.ipc.new_stream(tmp_path / "a.arrow", batches[0].schema) as writer:
        writer.write_table(pa.Table.from_batches(batches))
    assert column_of(tmp_path, "w") == list("abca")


@pytest.mark.parametrize("new", [pa.ipc.new_stream, pa.ipc.new_file])
def test_a_file_that_is_cut_short_is_refused(tmp_path, new):
    table, path = pa.table({"text": ["a" * 500] * 8}), tmp_path / "a.arrow"
    with new(path, table.schema) as writer:
        writer.write_table(table, 4)
    whole = path.read_bytes()
    for size in (3, 50, 1000, len(whole) - 20):
        path.write_bytes(whole[:size])
        with pytest.raises(md.FormatError, match=r"a\.arrow: truncated"):
            md.open(path)


@pytest.fixture
def theirs(tmp_path):
    """Some of its images are paths, and the others bytes."""
    make_tree(tmp_path / "files", {f"{i}.png": picture(i) for i in range(12)})
    images = [str(tmp_path / f"files/{i}.png") if i % 3 else picture(i) for i in range(12)]
    features = {"image": datasets.Image(), "label": datasets.ClassLabel(names=NAMES)}
    rows = {"image": images, "label": [i % 3 for i in range(12)]}
    return datasets.Dataset.from_dict(rows, datasets.Features(features))


def check_dataset(source, theirs):
    expected = [(row["image"].getpixel((0, 0))[0], row["label"], i) for i, row in enumerate(theirs)]
    ours = md.open(source, fields=["image", "label", "__index__"])
    assert (ours.classes, ours.targets) == (NAMES, list(theirs["label"]))
    copy = pickle.loads(pickle.dumps(ours))
    assert [
        (int(image.max()), *rest) for image, *rest in map(copy.__getitem__, range(len(copy)))
    ] == expected
    joined = Subset(ConcatDataset([ours, ours]), range(1, len(ours) + 1))
    for dataset in (ours, joined):
        ((images, labels, indices),) = md.DataLoader(dataset, 100, shuffle=True)
        found = zip(images.amax((1, 2, 3)).tolist(), labels.tolist(), indices.tolist(), strict=True)
        assert sorted(found, key=lambda row: row[2]) == expected


def test_a_dataset_with_its_shuffle_filter_or_selection(theirs, tmp_path):
    theirs.save_to_disk(tmp_path / "saved", num_shards=2)
    for whole in (theirs, datasets.load_from_disk(tmp_path / "saved")):
        renamed = (
            whole.rename_column("label", "y").add_column("n", range(12)).rename_column("y", "label")
        )
        odd = whole.filter(lambda label: label != 1, input_columns="label")
        for each in (
            whole,
            renamed,
            whole.shuffle(seed=1),
            odd,
            whole.select([5, 5, 0]),
            whole.select(range(2, 9)),
        ):
            check_dataset(each, each)


def test_a_saved_dataset_is_its_latest_shards(theirs, tmp_path):
    theirs.save_to_disk(tmp_path / "saved", num_shards=3)
    theirs.select(range(7)).save_to_disk(tmp_path / "saved", num_shards=2)
    loaded = datasets.load_from_disk(tmp_path / "saved")
    loaded.shuffle(seed=0)  # which leaves its indices there
    assert len(list(tmp_path.glob("saved/*.arrow"))) == 6
    check_dataset(tmp_path / "saved", loaded)


def test_what_holds_no_one_table_is_refused(theirs, tmp_path):
    splits = datasets.DatasetDict(train=theirs, test=theirs)
    splits.save_to_disk(tmp_path / "saved")
    for source, cause in [
        (splits, "open one of train, test"),
        (tmp_path / "saved", r"several splits \(test, train\)"),
        (theirs.to_iterable_dataset(), "md.DataLoader"),
        (theirs.with_transform(dict), "has a transform"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            md.open(source)


def test_under_the_loader_a_dataset_keeps_its_own_meaning(theirs):
    doubled = theirs.with_transform(lambda batch: {"twice": [2 * y for y in batch["label"]]})
    (batch,) = md.DataLoader(doubled, 12)
    assert torch.equal(
        batch["twice"], next(iter(torch.utils.data.DataLoader(doubled, 12)))["twice"]
    )


def test_a_pack_holds_the_images_that_were_paths(theirs, tmp_path):
    md.pack(chosen := theirs.select([4, 0, 7]), tmp_path / "copy")
    assert [row["image"]["bytes"] for row in pq.read_table(tmp_path / "copy").to_pylist()] == [
        picture(4),
        picture(0),
        picture(7),
    ]
    check_dataset(tmp_path / "copy", chosen)


@pytest.mark.parametrize("write", [pq.write_table, pa.feather.write_feather])
def test_a_file_cannot_lead_out_of_its_folder(tmp_path, write):
    make_tree(tmp_path, {"data/sub/in.png": picture(1), "data2/out.png": picture(2)})
    (tmp_path / "data/link").symlink_to(tmp_path / "data2")
    inside = ["sub/in.png", "sub/../sub/in.png", str(tmp_path / "data/sub/in.png")]
    outside = ["../data2/out.png", str(tmp_path / "data2/out.png"), "link/out.png"]
    outside += [f"{tmp_path}/data/../data2/out.png", "http://127.0.0.1:9/out.png"]
    kind = pa.struct({"bytes": pa.binary(), "path": pa.string()})
    images = pa.array([{"path": path} for path in inside + outside], kind)
    write(
        pa.table({"image": images, "list": pa.ListArray.from_arrays(range(9), images)}),
        path := tmp_path / "data/a",
    )
    for field in ("image", md.Image("list")):
        dataset = md.open(path, fields=[field])
        assert [int(dataset[i][0][0].max()) for i in range(3)] == [1, 1, 1]
        for index in range(3, 8):
            with pytest.raises(md.SampleError, match=r"does not lie under .*data/; .*image_root="):
                dataset[index]
    assert int(md.open(path, image_root=tmp_path)[4][0].max()) == 2


def test_a_lost_image_is_a_bad_sample_and_a_lost_image_root_a_storage_error(tmp_path):
    pq.write_table(pa.table({"image": ["1.png"]}), path := tmp_path / "a.parquet")
    (root := tmp_path / "mounted").mkdir()
    dataset = md.open(path, fields=[md.Image("image")], image_root=root)
    with pytest.raises(md.SampleError, match=r"mounted/1\.png"):
        dataset[0]
    root.rmdir()
    with pytest.raises(md.StorageError, match=r"mounted/1\.png"):
        dataset[0]


def test_the_links_of_the_hubs_cache_are_followed(tmp_path):
    make_tree(tmp_path, {"blobs/1": picture(1), "snapshot/.keep": b""})
    pq.write_table(
        pa.table(
            {
                "image": pa.array(
                    [{"path": "a.png"}], pa.struct({"bytes": pa.binary(), "path": pa.string()})
                )
            }
        ),
        tmp_path / "blobs/2",
    )
    for name, blob in (("a.png", 1), ("a.parquet", 2)):
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/{blob}")
    assert int(md.open(tmp_path / "snapshot/a.parquet")[0][0].max()) == 1


def test_lists_of_classes_are_never_numbered_two_ways(tmp_path):
    for number, names in enumerate((NAMES, NAMES[::-1])):
        features = datasets.Features({"labels": datasets.List(datasets.ClassLabel(names=names))})
        theirs = datasets.Dataset.from_dict({"labels": [[0, 2]]}, features)
        theirs.to_parquet(tmp_path / f"{number}.parquet")
    for classes in (None, names):
        ours = md.open(theirs, classes=classes)
        assert (ours.classes, ours[0][0].tolist()) == (names, [0, 2])
    with pytest.raises(ValueError, match="are not renumbered"):
        md.open(theirs, classes=NAMES)
    with pytest.raises(ValueError, match="its files have different class names"):
        md.open(tmp_path, fields=["labels"])


def test_a_state_is_refused_for_other_data_in_memory(theirs):
    def loader(seed):
        return md.DataLoader(md.open(theirs.shuffle(seed=seed).flatten_indices()), 2)

    state = loader(0).state_dict()
    loader(0).load_state_dict(state)
    with pytest.raises(ValueError, match="data"):
        loader(1).load_state_dict(state)


def test_a_shuffled_frame_has_the_same_fields():
    assert md.open(pandas.DataFrame({"a": [1, 2, 3]}).iloc[[2, 0, 1]])[0] == (3,)
