import copy
import pickle

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import torchvision

import minimal_dataset as md
from minimal_dataset import transforms as T
from support.loading import cropping, epoch_of, jpeg, plain, write_blocks, write_folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("folder"), 12)


def parquet(tmp_path, **columns):
    pq.write_table(pa.table(columns), tmp_path / "data.parquet")
    return tmp_path / "data.parquet"


def test_an_image_folder_has_torchvisions_attributes(folder):
    for options in ({}, {"is_valid_file": lambda path: int(path[-6:-4]) % 2 == 0}):
        ours = md.ImageFolder(str(folder), target_transform=str, **options)
        theirs = torchvision.datasets.ImageFolder(str(folder), T.PILToTensor(), str, **options)
        for name in ("root", "classes", "class_to_idx", "targets", "samples", "imgs"):
            assert getattr(ours, name) == getattr(theirs, name)
        assert plain(list(ours)) == plain(list(theirs))
        assert plain(pickle.loads(pickle.dumps(ours))[-1]) == plain(theirs[-1])


def test_an_empty_class_is_refused_as_torchvision_does(tmp_path):
    (write_folder(tmp_path, 3) / "empty").mkdir()
    with pytest.raises(FileNotFoundError, match=r"empty.*allow_empty=True"):
        md.ImageFolder(tmp_path)
    assert md.ImageFolder(tmp_path, allow_empty=True).classes[-1] == "empty"


def test_a_missing_path_and_an_empty_folder_say_so(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere") as caught:
        md.open(tmp_path / "nowhere")
    assert isinstance(caught.value, md.StorageError)
    with pytest.raises(md.StorageError, match=r"\*\.parquet: no file matches"):
        md.open(tmp_path / "*.parquet")
    for make in (md.open, md.ImageFolder, md.ParquetDataset):
        with pytest.raises(ValueError, match=tmp_path.name):
            make(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "hdf5"}, "parquet"),
        ({"fields": ["picture"]}, "it has image, label"),
        ({"fields": []}, "at least one field"),
        ({"fields": {"image"}}, "list or tuple"),
        ({"image_size": (8, 8), "transform": T.ToTensor()}, "not both"),
        ({"image_size": (8, 8, 3)}, "height, width"),
        ({"image_size": 0}, "image_size"),
        ({"max_samples": -1}, "max_samples"),
        ({"classes": "cat"}, "list of names"),
        ({"classes": ["a", "a"]}, "twice"),
        ({"transform": [T.ToTensor()]}, "Compose"),
        ({"transform": T.ToTensor(), "decode": False}, "decoded image"),
        ({"target_transform": abs, "fields": ["image"]}, "no label"),
        ({"cache_size": "1G"}, "cache_size"),
    ],
)
def test_a_wrong_argument_says_what_to_do(folder, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        md.open(folder, **options)


def test_sources_may_be_globs_ranges_and_lists(tmp_path, monkeypatch):
    for number in (8, 9, 10):
        pq.write_table(pa.table({"n": [number]}), tmp_path / f"part-{number:02}.parquet")
    pq.write_table(pa.table({"n": [0]}), tmp_path / "[odd]{1..2}.parquet")
    monkeypatch.chdir(tmp_path)
    for source, expected in [
        ("part-*.parquet", [8, 9, 10]),
        ("part-{08..10}.parquet", [8, 9, 10]),
        ("part-{10,08}.parquet", [10, 8]),
        ([tmp_path / "part-10.parquet", b"part-0?.parquet"], [10, 8, 9]),
        ((tmp_path / "part-09.parquet").as_uri(), [9]),
        ("[odd]{1..2}.parquet", [0]),
    ]:
        assert [n for (n,) in md.open(source)] == expected
    pickled = pickle.dumps(md.open("part-08.parquet"))
    monkeypatch.chdir("/")
    assert pickle.loads(pickled)[0] == (8,)


def test_fields_are_found_by_name_or_content(tmp_path):
    images = [jpeg(0), jpeg(1)]
    assert md.open(parquet(tmp_path, id=[0, 1], img=images, fine_label=[7, -1])).targets == [7, -1]
    assert md.open(parquet(tmp_path, hash=[b"x", b"y"], scan=images)).fields == ("scan",)
    path = parquet(tmp_path, img=images, fine_label=[1, 2], coarse_label=[3, 4])
    with pytest.raises(ValueError, match="label: fine_label, coarse_label; pass fields="):
        md.open(path)
    assert md.open(path, fields=("coarse_label", "img"), decode=False)[1] == (4, images[1])
    with pytest.raises(ValueError, match="image: left, right"):
        md.open(parquet(tmp_path, left=images, right=images))


def test_text_labels_index_classes_and_other_text_stays_text(tmp_path):
    path = parquet(
        tmp_path, image=[jpeg(0)] * 3, label=["dog", "cat", None], caption=["a", "b", "c"]
    )
    dataset = md.open(path, max_samples=1)
    assert (dataset.classes, dataset.targets) == (["cat", "dog"], [1])
    assert md.open(path, fields=("image", "caption"), target_transform=str.upper)[1][1] == "B"
    dataset = md.open(path, classes=["ant", "dog"])
    assert dataset.targets == [1, None, None]
    with pytest.raises(md.SampleError, match='"cat" is not among classes'):
        dataset[1]
    with pytest.raises(md.SampleError, match="null"):
        dataset[2]


def test_files_with_different_fields_are_joined_by_name(tmp_path):
    pq.write_table(pa.table({"a": pa.array([1], pa.int8()), "b": [1]}), tmp_path / "0.parquet")
    pq.write_table(pa.table({"c": ["x"], "b": [0.5], "a": [300]}), tmp_path / "1.parquet")
    assert list(md.open(tmp_path)) == [(1, 1.0, None), (300, 0.5, "x")]


def test_indexing_draws_from_torchs_generator(folder):
    dataset = md.open(folder, cropping())
    torch.manual_seed(0)
    first, second = plain(dataset[0]), plain(dataset[0])
    torch.manual_seed(0)
    assert plain(dataset[torch.tensor(-12)]) == first != second
    with pytest.raises(IndexError):
        dataset[12]


def test_a_copy_has_its_own_transform(folder):
    dataset = md.open(folder, image_size=(4, 6))
    twin = copy.deepcopy(dataset)
    twin.transform = None
    assert (dataset[0][0].shape, dataset[0][0].dtype) == ((3, 4, 6), torch.float32)
    assert (twin[0][0].shape, twin[0][0].dtype) == ((3, 32, 40), torch.uint8)


def test_a_pickle_notices_that_its_data_has_changed(tmp_path):
    pickled = pickle.dumps(md.open(write_blocks(tmp_path / "data.parquet", 4)))
    write_blocks(tmp_path / "data.parquet", 5)
    with pytest.raises(md.StorageError, match="has changed"):
        pickle.loads(pickled)


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_datasets_work_under_torchs_loader(folder, tmp_path, context):
    parts = [md.ImageFolder(folder), md.open(write_blocks(tmp_path / "data.parquet", 12))]
    dataset = torch.utils.data.ConcatDataset(parts)
    expected = epoch_of(md.DataLoader(dataset, 5))
    theirs = torch.utils.data.DataLoader(dataset, 5, num_workers=1, multiprocessing_context=context)
    assert epoch_of(theirs) == expected
