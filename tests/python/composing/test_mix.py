import copy
import itertools
import pickle

import pyarrow as pa
import pytest
import torch
import torchvision
from torch.utils.data import ConcatDataset, DistributedSampler, Subset, WeightedRandomSampler

import minimal_dataset as md
from minimal_dataset import transforms as T
from support.archives import make_tree
from support.loading import column, epoch_of, jpeg, plain, write_blocks, write_folder

FIELDS = ["image", "__index__", "__source__", "__valid__"]


def numbers(first, count):
    return md.open(pa.table({"id": range(first, first + count)}), fields=["id", "__source__"])


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "folder", 12)


@pytest.fixture
def pages(tmp_path):
    return write_blocks(tmp_path / "pages.parquet", 6)


def test_indices_give_the_unshuffled_epoch_under_any_loader():
    mixture = md.mix([numbers(0, 6), numbers(100, 2)], [0.7, 0.3], 10)
    samples = list(mixture)
    assert [i for i, source in samples if source == 0] == [0, 1, 2, 3, 4, 5, 0]
    assert [i for i, source in samples if source == 1] == [100, 101, 100]
    theirs = epoch_of(torch.utils.data.DataLoader(mixture, 4))
    assert epoch_of(md.DataLoader(mixture, 4)) == theirs
    for dataset in (Subset(mixture, range(10)), ConcatDataset([mixture])):
        with pytest.warns(md.DataWarning, match="two splits of it may have the same sample"):
            assert epoch_of(md.DataLoader(dataset, 4)) == theirs
    assert mixture[-1] == samples[9]


def test_by_default_indices_are_those_of_the_columns():
    mixture = md.mix([numbers(0, 6), numbers(100, 2)])
    assert [i for i, _ in mixture] == mixture.column("id").tolist()
    weights = mixture.column("__source__")
    assert set(column(md.DataLoader(mixture, sampler=WeightedRandomSampler(weights, 50)), 0)) == {
        100,
        101,
    }
    with pytest.raises(ValueError, match="WeightedRandomSampler numbers a mixture's samples"):
        md.DataLoader(
            md.mix(mixture.datasets, [1, 1], 12), sampler=WeightedRandomSampler(weights, 9)
        )


def test_the_outermost_mixture_numbers_the_sources():
    mixture = md.mix([numbers(0, 1), Subset(md.mix([numbers(1, 1), numbers(2, 1)]), [0, 1])])
    assert list(mixture) == [(0, 0), (1, 1), (2, 1)]
    assert sorted((int(i), int(source)) for i, source in md.DataLoader(mixture)) == list(mixture)


def test_a_mixture_of_mixtures_multiplies_their_weights():
    inner = md.mix([numbers(0, 5), numbers(100, 5)], [3, 1]).map(lambda s: (s[0] + 1000, s[1]))
    loader = md.DataLoader(md.mix([inner, numbers(200, 5)], [1, 1], 80), 8, True)
    for ids, sources in loader:
        assert sorted((ids // 100).tolist()) == [2] * 4 + [10] * 3 + [11]
        assert sources.tolist() == (ids < 1000).tolist()


def test_column_and_select_number_the_sources_samples():
    mixture = md.mix(
        [numbers(0, 4), Subset(numbers(100, 9), [8, 7]), numbers(200, 1)], [1, 1, 0], 8
    )
    assert mixture.column("id").tolist() == [0, 1, 2, 3, 108, 107, 200]
    assert mixture.column("__source__").tolist() == [0, 0, 0, 0, 1, 1, 2]
    odd = mixture.select(mixture.column("id") % 2 == 1)
    assert sorted(column(md.DataLoader(odd, 8, True), 0)) == [1, 1, 3, 3, 107, 107, 107, 107]
    with pytest.raises(ValueError, match="source 1 of the mixture has a weight, and no samples"):
        mixture.select([0])


@pytest.mark.parametrize("workers", [None, 2])
def test_each_source_has_its_own_transform_in_c_or_in_python(folder, pages, workers):
    white = T.Compose([lambda image: image.resize((4, 4)).point(lambda _: 255), T.ToTensor()])
    black = T.Compose([T.Resize((4, 4)), T.ToTensor(), torch.zeros_like])
    sources = [md.open(folder, each, fields=FIELDS) for each in (white, black)]
    sources.append(md.open(pages, image_size=4, fields=FIELDS))
    loader = md.DataLoader(md.mix(sources), 5, True, num_workers=workers)
    assert "In C:" in loader.explain()
    for images, indices, origins, _ in loader:
        for image, index, source in zip(images, indices, origins, strict=True):
            assert torch.equal(image, sources[source][index][0])
    assert [each["samples"] for each in loader.metrics.summary()["sources"]] == [12, 12, 6]
    assert "Source 2:      6 samples, 20.0%; workers waited" in loader.metrics.report()


def test_sources_of_other_shapes_mix_once_a_map_makes_them_alike(folder):
    theirs = torchvision.datasets.ImageFolder(folder, lambda _: 7)
    mixture = md.mix([numbers(100, 4).map(lambda s: (s[0], 0)), theirs, [(5, 5)]], [1, 1, 2], 8)
    assert sorted(column(md.DataLoader(mixture, 4, True), 0))[:6] == [5] * 4 + [7] * 2


@pytest.mark.parametrize("fields", [["image"], ["image", "__key__"], {"x": "image", "y": "label"}])
def test_sources_that_cannot_share_a_batch_are_refused_at_once(folder, pages, fields):
    with pytest.raises(ValueError, match=r"source 0 .*folder.* source 1 .*pages.* share a batch"):
        md.mix([md.open(folder), md.open(pages, fields=fields)])


def test_images_of_other_sizes_need_a_source_to_a_batch(folder):
    mixture = md.mix([md.open(folder, image_size=side) for side in (4, 6)])
    with pytest.raises(ValueError, match=r"source 0 gives float32 \[3, 4, 4\], and source 1"):
        md.DataLoader(mixture, 4)
    loader = md.DataLoader(mixture, 4, True, group_by="__source__")
    assert sorted(images.shape[-1] for images, _ in loader) == [4, 4, 4, 6, 6, 6]


def test_a_class_must_have_one_label(tmp_path):
    for name, classes in (("a", ["cat", "dog"]), ("b", ["dog", "fox"]), ("c", ["bus"])):
        make_tree(tmp_path / name, {f"{each}/0.jpg": jpeg(0) for each in classes})
    with pytest.raises(ValueError, match='"dog" has the label 1 in source 0, and 0 in source 1'):
        md.mix([ConcatDataset([md.open(tmp_path / name)]) for name in "ab"])
    with pytest.warns(md.DataWarning, match='the label 0 is "cat" in source 0, and "bus" in'):
        md.mix([md.open(tmp_path / name) for name in "ac"])
    classes = ["cat", "dog", "fox"]
    assert md.mix([md.open(tmp_path / name, classes=classes) for name in "ab"]).classes == classes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": [1]}, "one number for each of the 2 sources"),
        ({"weights": [1, -1]}, "not negative"),
        ({"weights": [1, float("nan")]}, "finite numbers"),
        ({"weights": [0, 0]}, "a weight above 0"),
        ({"length": 0}, "length should be a positive integer"),
        ({"length": 2**61}, r"up to 2\*\*60"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        md.mix([numbers(0, 2), numbers(2, 2)], **arguments)


def test_what_is_no_list_of_datasets_is_refused():
    for datasets in (numbers(0, 2), ["shard.tar"], [iter([1])]):
        with pytest.raises(TypeError, match="dataset"):
            md.mix(datasets)


@pytest.mark.parametrize("in_python", [False, True])
def test_a_bad_sample_is_replaced_from_its_own_source(folder, pages, in_python):
    (folder / "class0/0001.jpg").write_bytes(b"no image")
    sources = [md.open(each, image_size=4, fields=FIELDS) for each in (folder, pages)]
    mixture = md.mix([*sources, [None]] if in_python else sources, [1, 9, 0][: 2 + in_python], 120)
    with pytest.warns(md.DataWarning, match="0001.jpg: sample 1 "):
        batches = list(md.DataLoader(mixture, 10, True, on_error="replace"))
    assert all(batch[2].sum() == 9 for batch in batches)
    assert column(batches, 3).count(False) == 1


def test_a_sampler_is_followed_unless_it_would_hide_part_of_a_source():
    whole = md.mix([numbers(0, 6), numbers(100, 2)], [1, 1], 12)
    sampler = DistributedSampler(whole, 2, 1)
    theirs = torch.utils.data.DataLoader(whole, 2, sampler=sampler)
    assert epoch_of(md.DataLoader(whole, 2, sampler=sampler)) == epoch_of(theirs)
    part = md.mix(whole.datasets, [1, 1])
    with pytest.raises(ValueError, match=r"the same 4 of the 6 samples of source 0.*distributed="):
        md.DataLoader(part, 2, sampler=DistributedSampler(part, 2, 1))


def test_passes_go_on_through_the_sources_but_a_peek_keeps_a_rank_with_the_rest():
    mixture = md.mix([numbers(0, 12), numbers(100, 2)], [1, 1], 8)
    loaders = [md.DataLoader(mixture, 2, True, seed=0, rank=r, world_size=2) for r in (0, 1)]
    ids = []
    for _ in range(3):
        next(iter(loaders[0]))
        ids += (i for loader in loaders for i in column(loader, 0) if i < 100)
    assert sorted(ids) == list(range(12))


def test_a_state_fits_the_same_weights_alone_and_a_loader_can_be_copied(folder, pages):
    sources = [md.open(each, image_size=4) for each in (folder, pages)]
    loader = md.DataLoader(md.mix(sources, [1, 2]), 2, True, group_by="__source__")
    list(itertools.islice(loader, 3))
    state = loader.state_dict()
    copies = [pickle.loads(pickle.dumps(loader)), copy.deepcopy(loader)]
    for each in (loader, *copies):
        each.load_state_dict(state)
    assert epoch_of(copies[0]) == epoch_of(copies[1]) == plain(list(loader))
    with pytest.raises(ValueError, match="other weights or groups"):
        md.DataLoader(md.mix(sources, [1, 3]), 2, True, group_by="__source__").load_state_dict(
            state
        )
