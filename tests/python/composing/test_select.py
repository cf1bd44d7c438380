import math
import pickle
import random

import numpy
import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from torch.utils.data import ConcatDataset, Subset

import minimal_dataset as md
from minimal_dataset import transforms as T
from support import shards
from support.archives import make_tar
from support.loading import column, describe, epoch_of, jpeg, plain, write_folder

ROWS = 40
COLUMNS = {
    "image": [jpeg(i) for i in range(ROWS)],
    "label": ["cat", "dog"] * (ROWS // 2),
    "width": pa.array(range(ROWS), pa.int16()),
    "score": pa.array([None if i == 3 else i / 64 for i in range(ROWS)], pa.float32()),
    "year": [None if i == 3 else 2000 + i for i in range(ROWS)],
    "hash": pa.array([2**64 - 1 - i for i in range(ROWS)], pa.uint64()),
    "safe": [i % 3 == 0 for i in range(ROWS)],
    "caption": [None if i == 3 else f"photo {i}" for i in range(ROWS)],
    "embedding": [[i, -i] for i in range(ROWS)],
    "tokens": [list(range(i % 3)) for i in range(ROWS)],
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("select") / "data.parquet"
    pq.write_table(pa.table(COLUMNS), path, row_group_size=7)
    return path


@pytest.fixture
def data(path):
    return md.open(path, fields=["image", "label", "__index__", "__key__"], image_size=4)


@pytest.mark.parametrize("which", [slice(None), [5, 3, 39, 5], slice(2, 30, 3), []])
def test_a_column_is_pyarrows(path, data, which):
    rows = range(ROWS)[which] if isinstance(which, slice) else which
    chosen = data if which == slice(None) else data.select(which)
    table = pq.read_table(path).take(pa.array(rows, pa.int64()))
    for name in ("width", "score", "year", "hash", "safe"):  # NumPy's has NaN for a null too
        numpy.testing.assert_array_equal(chosen.column(name).numpy(), table[name].to_numpy())
    for name in ("caption", "image"):
        assert chosen.column(name) == table[name].to_pylist()
    for name in ("embedding", "tokens"):
        assert [each.tolist() for each in chosen.column(name)] == table[name].to_pylist()
    assert chosen.column("label").tolist() == chosen.targets == [i % 2 for i in rows]
    assert chosen.column("__index__").tolist() == list(rows)


def test_columns_are_tensors_where_they_can_be(data):
    kinds = {
        "width": torch.int64,
        "score": torch.float32,
        "year": torch.float64,
        "safe": torch.bool,
    }
    assert {name: data.column(name).dtype for name in kinds} == kinds
    assert data.column("embedding").shape == (ROWS, 2)
    with pytest.raises(ValueError, match=r'data\.parquet: no field "height"; it has image, label'):
        data.column("height")


def test_large_integers_beside_a_null_stay_exact():
    ids = [2**60 + 1, None, 2**60 + 2]
    assert md.open(pa.table({"id": ids})).column("id") == ids


def test_a_column_of_json_is_nan_where_a_sample_lacks_it_or_is_damaged(tmp_path):
    documents = [b'{"s": 0.5}', b"{}", b'{"s": 1}', b'{"s": ']
    files = {f"{i}.json": text for i, text in enumerate(documents)}
    values = md.open(make_tar(tmp_path / "a.tar", files)).column("json.s").tolist()
    assert [None if math.isnan(value) else value for value in values] == [0.5, None, 1, None]


def test_a_column_may_be_any_of_a_table_beside_the_files(tmp_path):
    write_folder(tmp_path / "images", 4, classes=1)
    (tmp_path / "t.csv").write_text("file,breed,fold\n0003.jpg,a,1\n0000.jpg,b,0\n0002.jpg,a,1\n")
    data = md.open(tmp_path / "images", metadata=tmp_path / "t.csv", fields=["__key__", "breed"])
    fold = data.select(data.column("fold") == 1)
    assert epoch_of(md.DataLoader(fold, 2)) == [[["class0/0003.jpg", "class0/0002.jpg"], ["a"] * 2]]
    (tmp_path / "t.csv").write_text("file,breed,fold\n0000.jpg,a,1\n0003.jpg,b,0\n0002.jpg,a,1\n")
    with pytest.raises(ValueError, match="no longer has this dataset's samples"):
        data.column("fold")


def test_a_column_may_be_a_file_beside_each_image(tmp_path):
    (write_folder(tmp_path, 2, classes=1) / "class0/0001.txt").write_text("a cat")
    assert md.open(tmp_path).column("txt") == [None, "a cat"]


@pytest.mark.parametrize("density", [0, 0.002, 0.3, 1])
def test_a_long_mask_selects_what_numpy_does(density):
    data = md.open(pa.table({"id": numpy.arange(5003)}))
    mask = numpy.random.default_rng(0).random(5003) < density
    for which in (mask, mask.nonzero()[0]):
        chosen, expected = data.select(which), numpy.arange(5003)[mask].tolist()
        assert [chosen[i][0] for i in range(len(chosen))] == expected
        assert column(md.DataLoader(chosen, 100), 0) == expected
        assert pickle.loads(pickle.dumps(chosen.chosen)).identity == chosen.chosen.identity


def test_any_array_of_indices_or_booleans_selects(data):
    mask, backwards = [i in (1, 38) for i in range(ROWS)], numpy.array([38, 1], "int32")[::-1]
    series = pandas.Series(mask, index=range(100, 100 + ROWS))
    for which in (mask, torch.tensor(mask), series, backwards, (1, -2), range(1, 39, 37)):
        assert plain(list(data.select(which))) == plain([data[1], data[38]])


@pytest.mark.parametrize(
    ("which", "error", "message"),
    [
        ([True] * 39, ValueError, "the mask has 39 values for 40 samples"),
        ([40], IndexError, "index 40 is out of range for 40"),
        ([-41], IndexError, "index -41 is out of range for 40"),
        ([0.5], TypeError, "integers or booleans, not float32"),
        ([[1]], TypeError, r"of shape \[1, 1\]"),
        ("label", TypeError, "select takes a list"),
        ([0, 1] * 20, TypeError, "a 0 or 1 for each sample; for a mask"),
    ],
)
def test_what_selects_nothing_clear_is_refused(data, which, error, message):
    with pytest.raises(error, match=message):
        data.select(which)


def test_each_split_has_a_transform_of_its_own(data):
    train, validation = data.select(range(30)), data.select(range(30, 40))
    validation.transform = T.Resize((2, 2))
    shapes = [next(iter(md.DataLoader(each)))[0].shape[-1] for each in (data, train, validation)]
    assert shapes == [4, 4, 2]
    assert (train.classes, train.fields) == (["cat", "dog"], data.fields)


@pytest.mark.parametrize("format", shards.WRITERS)
def test_a_selection_packs_its_samples_alone(tmp_path, format):
    samples = shards.make_samples(30, side=4)
    shards.write_shards(tmp_path / "all", format, samples, 3)
    picks = random.Random(0).sample(range(30), 12)
    data = md.open(tmp_path / "all")
    md.pack(data.select(picks).select([True, False] * 6), tmp_path / "some")
    assert shards.read_all(tmp_path / "some") == [samples[i] for i in picks[::2]]


def test_a_state_fits_the_same_selection_alone(data):
    state = md.DataLoader(data.select([1, 2, 3])).state_dict()
    md.DataLoader(data.select([i in (1, 2, 3) for i in range(ROWS)])).load_state_dict(state)
    with pytest.raises(ValueError, match="it is for other data"):
        md.DataLoader(data.select([1, 2, 4])).load_state_dict(state)


@pytest.mark.parametrize(
    "options",
    [{}, {"num_workers": 2}, {"num_workers": 1, "multiprocessing_context": "spawn"}],
)
def test_map_gives_what_torchs_loader_does_and_is_seeded(data, options):
    mapped = ConcatDataset([data.select(range(9)).map(describe), Subset(data.map(describe), [20])])
    loader = md.DataLoader(mapped, 4, seed=0, **options)
    assert "In Python: map: describe" in loader.explain()
    ours, theirs = epoch_of(loader), epoch_of(torch.utils.data.DataLoader(mapped, 4))
    assert ours == epoch_of(md.DataLoader(mapped, 4, seed=0))
    assert [{**batch, "draw": 0} for batch in ours] == [{**batch, "draw": 0} for batch in theirs]


def test_maps_apply_in_order_and_their_errors_name_the_sample(data, tmp_path):
    indices = data.map(lambda sample: sample[2]).select([4, 7]).map(lambda i: 1 / (i - 7))
    assert indices.targets == [0, 1]
    batches = iter(md.DataLoader(indices, thread_safe=True))
    assert next(batches).tolist() == [1 / -3]
    with pytest.raises(ZeroDivisionError, match=r"data\.parquet: sample 7 .* given to map"):
        next(batches)
    with pytest.raises(TypeError, match="would leave out the map"):
        md.pack(indices, tmp_path / "packed")


def _shout(sample):
    return sample[0].add_(1), sample[1].upper(), *sample[2:]


@pytest.mark.parametrize("workers", [None, 1])
def test_a_sample_that_a_map_fails_on_is_replaced_from_its_batch(tmp_path, workers):
    for number in range(6):
        (tmp_path / f"{number}.jpg").write_bytes(jpeg(number))
        if number not in (2, 3):
            (tmp_path / f"{number}.txt").write_text("abcdef"[number])
    dataset = md.open(tmp_path, fields=["image", "txt", "__valid__"]).map(_shout)
    loader = md.DataLoader(dataset, 3, num_workers=workers, on_error="replace")
    with pytest.warns(md.DataWarning, match=r"2\.jpg.*AttributeError"):
        images, texts, valid = zip(*loader, strict=True)
    assert ["".join(each) for each in texts] == ["ABA", "EEF"]
    assert torch.cat(valid).tolist() == [True, True, False, False, True, True]
    assert torch.equal(torch.cat(images), torch.stack([dataset[i][0] for i in (0, 1, 0, 4, 4, 5)]))
    with pytest.raises(AttributeError, match=r"2\.jpg: sample 2"):
        list(md.DataLoader(dataset, on_error="replace"))
