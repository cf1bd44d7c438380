"""Fields of every type, and `labels=`, give the same in each format that can hold them."""

import io
import json
import pickle
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import minimal_dataset as md
from support.records import encoded_image, samples_of, write_lmdb, write_msgpack

ROWS = [
    {
        "image": encoded_image(n, side=6),
        "label": n - 1,
        "score": n / 3,
        "flag": n % 2 == 0,
        "caption": f"näme {n}",
        "blob": bytes([0, 255, n]),
        "ids": [n, -(2**40), 7],
        "vector": [n + 0.5, 1e-9],
    }
    for n in range(5)
]
IN_JSON = ["label", "score", "flag", "caption", "ids", "vector"]


def write_archive(path, members):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in members.items():
                archive.writestr(name, data)
        return path
    with tarfile.open(path, "w") as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return path


@pytest.fixture(scope="module", params=["parquet", "tar", "zip", "lmdb", "msgpack"])
def source(request, tmp_path_factory):
    """The file, and the name that each field has in it. Every sample's key is its number."""
    path = tmp_path_factory.mktemp("fields") / f"data.{request.param}"
    names = {name: name for name in ROWS[0]}
    if request.param == "parquet":
        pq.write_table(pa.Table.from_pylist(ROWS), path)
    elif request.param == "lmdb":
        write_lmdb(path, {str(n): pickle.dumps(row) for n, row in enumerate(ROWS)})
    elif request.param == "msgpack":
        write_msgpack(path, ROWS)
    else:
        members = {}
        for n, row in enumerate(ROWS):
            document = json.dumps({name: row[name] for name in IN_JSON}).encode()
            members |= {f"{n}.png": row["image"], f"{n}.blob": row["blob"], f"{n}.json": document}
        write_archive(path, members)
        names |= {name: f"json.{name}" for name in IN_JSON}
    return path, names


def test_each_type_keeps_its_value(source):
    path, names = source
    dataset = md.open(path, fields=[*names.values(), "__index__", "__key__"], decode=False)
    for n, sample in enumerate(samples_of(dataset)):
        plain = [value.tolist() if torch.is_tensor(value) else value for value in sample]
        assert repr(plain) == repr([*ROWS[n].values(), n, str(n)])
    assert len(dataset) == len(ROWS)


def test_numbers_and_lists_batch_to_tensors_and_the_rest_to_lists(source):
    path, names = source
    dataset = md.open(path, fields=[*names.values(), "__index__", "__valid__"], decode=False)
    ((*columns, indices, valid),) = md.DataLoader(dataset, batch_size=8, shuffle=True, seed=1)
    kinds = [getattr(column, "dtype", type(column)) for column in columns]
    integer, real = torch.int64, torch.float64
    assert kinds == [list, integer, real, torch.bool, list, list, integer, real]
    for name, column in zip(names, columns, strict=True):
        plain = column.tolist() if torch.is_tensor(column) else column
        assert plain == [ROWS[index][name] for index in indices]
    assert (sorted(indices), valid.tolist()) == ([0, 1, 2, 3, 4], [True] * 5)


def test_the_image_and_the_label_are_the_default(source):
    image, label = md.open(source[0])[3]
    assert (image.dtype, image.shape, label) == (torch.uint8, (3, 6, 7), 2)


def test_a_field_that_is_not_there_is_refused_with_those_that_are(source):
    with pytest.raises(ValueError, match=r'no field "colour"; it has .*caption'):
        md.open(source[0], fields=["colour"])


def test_given_labels_replace_the_stored_ones(source, tmp_path):
    csv_file = tmp_path / "labels.csv"
    csv_file.write_bytes(
        "Scores\r\n\r\nid;y\r\n4;0,5\r\n0;2\r\n1;-1,25\r\n3;0\r\n".encode("utf-8-sig")
    )
    dataset = md.open(source[0], labels=csv_file, decode=False)
    assert dataset.targets == [2.0, -1.25, None, 0.0, 0.5]
    assert pickle.loads(pickle.dumps(dataset))[4] == (ROWS[4]["image"], 0.5)
    with pytest.raises(md.SampleError, match="label"):
        dataset[2]
    _, labels = next(iter(md.DataLoader(dataset, batch_size=2)))
    assert labels.tolist() == [2.0, -1.25]


@pytest.mark.parametrize("suffix", [".tar", ".zip"])
def test_npy_members_are_the_arrays_that_numpy_saved(tmp_path, suffix):
    base = np.arange(-12, 12).reshape(2, 3, 4)
    arrays = [base.astype(kind) for kind in ("?", "i1", "u1", ">i2", "i4", "i8", "f2", ">f4", "f8")]
    arrays += [np.asfortranarray(base), np.zeros((0, 3)), np.array(2.5), np.array([None])]
    members = {}
    for n, array in enumerate(arrays):
        np.lib.format.write_array(file := io.BytesIO(), array, version=(n % 3 + 1, 0))
        members[f"{n:02}.npy"] = file.getvalue()
    dataset = md.open(write_archive(tmp_path / f"arrays{suffix}", members))
    for n, array in enumerate(arrays[:-1]):
        native = array.astype(array.dtype.newbyteorder("="))
        np.testing.assert_array_equal(np.asarray(dataset[n][0]), native, strict=True)
    with pytest.raises(md.SampleError, match="never unpickled"):
        dataset[-1]


def test_a_folder_of_images_takes_its_classes_from_a_csv_file(tmp_path):
    (folder := tmp_path / "train").mkdir()
    for n, name in enumerate(["000a", "0010", "b"]):
        (folder / f"{name}.png").write_bytes(ROWS[n]["image"])
    (csv_file := tmp_path / "labels.csv").write_text(
        "id,breed\nb,pug\n10,akita\n000a,pug\nz,husky\n"
    )
    dataset = md.open(folder, labels=csv_file)
    assert (dataset.classes, dataset.targets) == (["akita", "pug"], [1, 0, 1])
    dataset = md.open(folder, labels={"b.png": "pug", "000a": "husky"}, classes=["pug", "husky"])
    assert dataset.targets == [1, None, 0]


def test_the_photos_take_their_labels_from_their_csv_file(shared_data):
    lines = (shared_data / "photos.csv").read_text().splitlines()[1:]
    expected = {name: int(label) for name, label in (line.rsplit(",", 1) for line in lines)}
    options = {"labels": shared_data / "photos.csv", "fields": ["__key__", "label"]}
    assert dict(samples_of(md.open(shared_data / "photos", **options))) == expected
