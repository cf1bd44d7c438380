"""Lists, structs and maps, as the library that wrote them reads them back."""

import datetime
import decimal
import json
import pickle

import datasets
import duckdb
import lmdb
import msgpack
import numpy as np
import polars
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import torch
from torchvision.transforms import v2

import minimal_dataset as md
from support.archives import make_tar, make_tree, picture
from support.stores import every_container
from support.values import check_columns, column_of, listed, nested_table


def parquet(**options):
    return lambda table, path: pq.write_table(table, path, **options)


def arrow(new=pa.ipc.new_stream, **options):
    def write(table, path):
        with new(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
            writer.write_table(table, 25)

    return write


def with_duckdb(table, path):
    with duckdb.connect() as database:
        database.register("data", table)
        database.execute(f"copy data to '{path}' (format parquet)")


WRITERS = {
    "parquet": parquet(),
    "parquet-pages": parquet(data_page_size=1, write_batch_size=3, compression="brotli"),
    "parquet-v2": parquet(data_page_version="2.0", use_dictionary=False, compression="none"),
    "parquet-old": parquet(use_compliant_nested_type=False, store_decimal_as_integer=True),
    "parquet-polars": lambda table, path: polars.from_arrow(table).write_parquet(path),
    "parquet-duckdb": with_duckdb,
    "arrow-stream": arrow(),
    "arrow-file": arrow(pa.ipc.new_file, compression="lz4"),
    "arrow-zstd": arrow(compression="zstd"),
    "arrow-old": arrow(use_legacy_format=True),
    "arrow-polars": lambda table, path: polars.from_arrow(table).write_ipc(path),
}
both_formats = pytest.mark.parametrize("form", ["parquet", "arrow-stream"])


def written(folder, form, table):
    path = folder / f"data.{form.partition('-')[0]}"
    WRITERS[form](pa.table(table), path)
    return path


@pytest.mark.parametrize("form", WRITERS)
def test_random_types(tmp_path, form):
    path = written(tmp_path, form, nested_table(seed=list(WRITERS).index(form)))
    read = pq.read_table if "parquet" in form else pa.feather.read_table
    is_stream = form in ("arrow-stream", "arrow-zstd", "arrow-old")
    check_columns(path, pa.ipc.open_stream(path).read_all() if is_stream else read(path))


def test_random_types_in_memory():
    table = pa.concat_tables([nested_table(seed=20).slice(3, 30), nested_table(seed=20).slice(13)])
    check_columns(table, table)


@pytest.mark.parametrize("form", ["parquet", "parquet-polars", "arrow-polars"])
def test_a_row_group_of_many_blocks(tmp_path, form):
    rows = range(9000)
    objects = [
        [{"name": f"{row} {i}" * 40, "box": [row, i]} for i in range(row % 7)] for row in rows
    ]
    path = written(
        tmp_path,
        form,
        {"objects": objects, "gaps": [[row, row % 999 or None] * 40 for row in rows]},
    )
    assert column_of(path, "objects") == objects
    assert column_of(path, "gaps") == [[row, row % 999 or None] * 40 for row in rows]


@both_formats
def test_numbers_are_tensors_and_batch_to_a_list(tmp_path, form):
    boxes = [[[1.0, 2.0, 3.0, 4.0], [2.0, 3.0, 4.0, 5.0]], [], [[0.0], [1.0, 2.0]]]
    objects = pa.array(
        [{"bbox": each} for each in boxes], pa.struct({"bbox": pa.list_(pa.list_(pa.float32()))})
    )
    captions = [["a cat", "a pet"], [], ["a dog"]]
    path = written(
        tmp_path, form, {"image": [picture(0)] * 3, "objects": objects, "caption": captions}
    )
    assert md.open(path).fields == ("image",)
    ((_, found, texts),) = md.DataLoader(
        md.open(path, fields=["image", "objects.bbox", "caption"]), 3
    )
    assert (listed(found), texts) == (boxes, captions)
    assert [(each.dtype, each.shape) for each in found[:2]] == [
        (torch.float32, (2, 4)),
        (torch.float32, (0,)),
    ]


@both_formats
def test_a_null_in_a_list_of_numbers_cannot_be_stacked(tmp_path, form):
    dataset = md.open(written(tmp_path, form, {"tokens": [[1, 2], [2, None]]}))
    assert dataset[1] == ([2, None],)
    with pytest.raises(md.SampleError, match=r'sample 1.*"tokens" has a null in it'):
        list(md.DataLoader(dataset, 2))


@both_formats
def test_tensors_keep_their_shape(tmp_path, form):
    array = np.arange(24, dtype=np.int16).reshape(4, 2, 3)
    fixed = pa.array(array.tolist(), pa.list_(pa.list_(pa.int16(), 3), 2))
    turned = pa.FixedShapeTensorArray.from_numpy_ndarray(array.transpose(0, 2, 1))
    path = written(
        tmp_path,
        form,
        {"a": pa.FixedShapeTensorArray.from_numpy_ndarray(array), "b": fixed, "c": turned},
    )
    for column in next(iter(md.DataLoader(md.open(path, fields=["a", "b"]), 4))):
        assert torch.equal(column, torch.from_numpy(array))
    with pytest.raises(ValueError, match="axes are stored in another order"):
        md.open(path, fields=["c"])


def test_the_arrays_of_datasets(tmp_path):
    values = {"grid": [[[1, 2], [3, 4]]] * 2, "rows": [[[1.0, 2.0]], [[3.0, 4.0], [5.0, 6.0]]]}
    features = {
        "grid": datasets.Array2D((2, 2), "uint8"),
        "rows": datasets.Array2D((None, 2), "float32"),
    }
    theirs = datasets.Dataset.from_dict(values, datasets.Features(features))
    theirs.to_parquet(tmp_path / "a.parquet")
    for source in (theirs, tmp_path / "a.parquet"):
        ((grids,),) = md.DataLoader(md.open(source, fields=["grid"]), 2)
        assert (grids.dtype, grids.tolist()) == (torch.uint8, values["grid"])
        assert column_of(source, "rows") == values["rows"]


@pytest.mark.parametrize("form", ["parquet", "parquet-old", "parquet-duckdb", "arrow-stream"])
def test_a_decimal_is_the_nearest_number(tmp_path, form):
    texts = ["-0.1", "12345678901234567890.123456789012345678", "0.000000000000000001"]
    table = {
        "wide": pa.array(map(decimal.Decimal, texts), pa.decimal128(38, 18)),
        "narrow": pa.array(map(decimal.Decimal, ["1.1", "-2.7", "0.3"]), pa.decimal128(4, 1)),
        "whole": pa.array([2**63 - 1, -(2**63), 0], pa.decimal128(38, 0)),
        "huge": pa.array(map(decimal.Decimal, [1, 2**63, 1]), pa.decimal128(38, 0)),
    }
    path = written(tmp_path, form, table)
    check_columns(path, pa.table(table).drop_columns("huge"))
    with pytest.raises(md.FormatError, match=r'"huge".*does not fit in int64'):
        md.open(path, fields=["huge"])[1]


def test_int96_is_nanoseconds_as_far_as_they_reach(tmp_path):
    times = [datetime.datetime(1969, 12, 31, 23, 59, 59, 5), datetime.datetime(9999, 1, 1), None]
    pq.write_table(
        pa.table({"at": times}), tmp_path / "a.parquet", use_deprecated_int96_timestamps=True
    )
    assert column_of(tmp_path / "a.parquet", "at") == [-999_995_000, 2**63 - 1, None]


def shades(images):
    return [image if image is None else int(image.max()) for image in images]


@both_formats
@pytest.mark.parametrize("in_python", [False, True])
def test_a_list_of_images(tmp_path, form, in_python):
    make_tree(tmp_path, {"7.png": picture(7)})
    rows = [[{"bytes": picture(3), "path": None}, None, {"bytes": None, "path": "7.png"}], []]
    path = written(
        tmp_path, form, {"images": rows, "bare": [[picture(1), picture(2)], [picture(4)]]}
    )
    steps = v2.Compose(
        [*[v2.Lambda(lambda image: image)] * in_python, v2.Resize((2, 3)), v2.PILToTensor()]
    )
    dataset = md.open(path, steps, fields=["images", "bare"])
    ((images, bare),) = md.DataLoader(dataset, 2)
    assert (list(map(shades, images)), list(map(shades, bare))) == (
        [[3, None, 7], []],
        [[1, 2], [4]],
    )
    assert dataset[1][1][0].shape == (3, 2, 3)
    assert md.open(path, fields=["images"], decode=False)[0] == ([picture(3), None, picture(7)],)


def test_each_image_of_a_list_has_its_views(tmp_path):
    path = written(tmp_path, "parquet", {"images": [[picture(1), picture(2)]]})
    views = md.transforms.Views(md.transforms.Resize(2), md.transforms.Resize(3))
    (images,) = md.open(path, views, fields=["images"])[0]
    assert [[(int(view.max()), view.shape[1]) for view in image] for image in images] == [
        [(1, 2), (1, 3)],
        [(2, 2), (2, 3)],
    ]


DOCUMENTS = [
    {
        "tags": ["a", None],
        "objects": [{"box": [1, 2.5], "id": 1}, {"box": [3, 4]}],
        "m": {"n": [1, None]},
    },
    {"tags": [], "objects": [], "m": {"n": [2]}},
    {"tags": ["b"], "objects": [{"box": [5, 6], "id": 2}], "m": {"n": [3]}},
]


def documents(folder, form):
    """The source, and what its fields' names begin with."""
    if form in ("tar", "folder"):
        files = {f"{i}.json": json.dumps(each).encode() for i, each in enumerate(DOCUMENTS)}
        files |= {f"{i}.png": picture(i) for i in range(3)}
        return (make_tar if form == "tar" else make_tree)(folder / "a.tar", files), "json."
    if form == "jsonl":
        lines = (json.dumps({"file_name": "a.png", **each}) for each in DOCUMENTS)
        return make_tree(
            folder, {"a.png": picture(0), "metadata.jsonl": "\n".join(lines).encode()}
        ), ""
    if form == "msgpack":
        return make_tree(folder, {"a.msgpack": b"".join(map(msgpack.packb, DOCUMENTS))}), ""
    with lmdb.open(str(folder)) as database, database.begin(write=True) as transaction:
        for number, each in enumerate(DOCUMENTS):
            transaction.put(b"%d" % number, pickle.dumps(each))
    return folder, ""


@pytest.mark.parametrize("form", ["tar", "folder", "jsonl", "msgpack", "lmdb"])
def test_json_and_records(tmp_path, form):
    source, prefix = documents(tmp_path, form)
    for name in ("tags", "objects", "m"):
        assert column_of(source, prefix + name) == [each[name] for each in DOCUMENTS]
    assert column_of(source, f"{prefix}m.n") == [[1, None], [2], [3]]
    assert column_of(source, f"{prefix}objects.id") == [[1, None], [], [2]]
    ((boxes,),) = md.DataLoader(md.open(source, fields=[f"{prefix}objects.box"]), 3)
    assert [(box.dtype, box.tolist()) for box in boxes] == [
        (torch.float64, each) for each in ([[1, 2.5], [3, 4]], [], [[5, 6]])
    ]
    with pytest.raises(ValueError, match=r'no field ".*objects.bbox".* has box, id'):
        md.open(source, fields=[f"{prefix}objects.bbox"])


@every_container
def test_nested_values_are_packed_and_written(tmp_path, format):
    table = {
        "tags": [["a", None], [], None],
        "objects": [[{"box": [1.0, 2.5], "id": 1}], [], [{"box": [], "id": None}]],
        "boxes": [[], [], [[1, 2], [3, 4]]],
        "counts": pa.array([[(1, 2)], [], [(3, 4), (3, 5)]], pa.map_(pa.int8(), pa.int8())),
        "images": [[picture(1), picture(2)], [], [picture(3)]],
        "grid": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((3, 2, 2), np.uint8)),
    }
    source = written(tmp_path, "arrow-stream", table)
    md.pack(source, tmp_path / "copy", format)
    for name in [*table, "objects.box"]:
        assert column_of(tmp_path / "copy", name) == column_of(source, name), name
    assert shades(md.open(tmp_path / "copy", fields=["images"])[0][0]) == [1, 2]
    with md.Writer(tmp_path / "written", format) as writer:
        for each in DOCUMENTS:
            writer.write(each)
    for name in DOCUMENTS[0]:
        assert column_of(tmp_path / "written", name) == [each[name] for each in DOCUMENTS]


def test_what_cannot_be_stored_is_named(tmp_path):
    source = written(
        tmp_path, "parquet", {"image": [picture(1)], "n": [[1, None]], "tags": [["a"]]}
    )
    for fields, format, cause in [
        (["n"], "parquet", '"n" has a null in it'),
        (["image", "tags"], "folder", '"tags"'),
        (["image"], "arrow", "Arrow is read, but not written"),
    ]:
        with pytest.raises(ValueError, match=cause):
            md.pack(md.open(source, fields=fields), tmp_path / "copy", format)
    assert not (tmp_path / "copy").exists()


def test_a_list_of_the_arrays_of_datasets_keeps_its_axes():
    values = [[[[1, 2], [3, 4]], [[5, 6], [7, 8]]]]
    features = datasets.Features({"grids": [datasets.Array2D((None, 2), "int32")]})
    assert column_of(datasets.Dataset.from_dict({"grids": values}, features), "grids") == values


@every_container
def test_an_array_in_a_dict_keeps_its_type(tmp_path, format):
    arrays = [torch.ones(0, 4), torch.eye(2, dtype=torch.uint8), torch.tensor([True, False])]
    with md.Writer(tmp_path, format) as writer:
        writer.write({"t": {"arrays": arrays, "n": np.arange(2, dtype=">i2")}})
    (found,) = md.open(tmp_path, fields=["t"])[0]
    assert repr(found) == repr({"arrays": arrays, "n": torch.arange(2, dtype=torch.int16)})


@every_container
def test_optional_images_are_packed(tmp_path, format):
    columns = {"image": [picture(1), None], "photo": [None, picture(2)]}
    md.pack(pa.table(columns), tmp_path / "a", format)
    md.pack(tmp_path / "a", tmp_path / "b")
    rows = pq.read_table(tmp_path / "b").to_pydict()
    assert {name: [row and row["bytes"] for row in rows[name]] for name in columns} == columns


def test_a_pickle_of_shared_lists_is_refused(tmp_path):
    value = ["a"]
    for _ in range(40):
        value = [value, value]
    with lmdb.open(str(tmp_path)) as database, database.begin(write=True) as transaction:
        transaction.put(b"0", pickle.dumps({"x": value}))
    with pytest.raises(md.SampleError, match="over 4194304 items"):
        md.open(tmp_path, fields=["x"])[0]
