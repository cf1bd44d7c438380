"""Views, and whole recipes through the loader."""

import itertools
import pickle

import pytest
import torch
from PIL import Image
from torch.utils.data import ConcatDataset, default_collate

import minimal_dataset as md
from minimal_dataset import transforms as T
from support.distributions import assert_same_numbers
from support.pictures import MEAN, STD, assert_equal, draw, to_tensor, v1, v2

LENGTH = 12


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("pictures")
    for index in range(LENGTH):
        (root / str(index // 4)).mkdir(exist_ok=True)
        draw(50 + index, 60 - index, index).save(root / str(index // 4) / f"{index:02}.jpg")
    return root


def pictures_in(folder):
    return [Image.open(path).convert("RGB") for path in sorted(folder.glob("*/*"))]


def augmented(size):
    return T.Compose(
        [
            T.RandomResizedCrop(size),
            T.RandomHorizontalFlip(),
            T.RandomApply([T.ColorJitter(0.8, 0.8, 0.8, 0.2)], 0.8),
            T.RandomChoice([T.TrivialAugmentWide(), T.GaussianBlur(5), T.RandomGrayscale(1)]),
            T.ToTensor(),
            T.Normalize(MEAN, STD),
            T.RandomErasing(value="random"),
        ]
    )


MULTI_CROP = T.Views(*[augmented(32)] * 2, *[augmented(16)] * 8)


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def fixed_views(L):
    return [
        L.Compose([L.Resize((20, 24)), L.ToTensor()]),
        L.CenterCrop(9),
        L.Compose([L.RandomHorizontalFlip(1), L.Grayscale(), L.CenterCrop((40, 17))]),
    ]


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("library", [T, v1], ids=["ours", "v1"])
def test_each_view_is_what_its_transform_gives(folder, library, layout):
    dataset = md.ImageFolder(folder, T.Views(*fixed_views(library)))
    loader = md.DataLoader(dataset, LENGTH, memory_format=layout)
    assert "Python" not in loader.explain()
    ((views, labels),) = loader
    assert type(views) is list
    assert labels.tolist() == dataset.targets
    images = pictures_in(folder)
    for view, alone, reference in zip(views, dataset[5][0], fixed_views(v1), strict=True):
        assert view.is_contiguous(memory_format=layout)
        assert_equal(view, torch.stack([to_tensor(reference(image)) for image in images]))
        assert_equal(alone, view[5])


def test_ten_views_take_one_decode(folder):
    loader = md.DataLoader(md.ImageFolder(folder, MULTI_CROP), LENGTH, seed=0)
    assert "Views(10 of [RandomResizedCrop," in loader.explain()
    ((views, _),) = loader
    assert [view.shape[-1] for view in views] == [32] * 2 + [16] * 8
    images = [image for view in views for image in view if image[0].std() > 0.01]  # not all fill
    assert len({image.numpy().tobytes() for image in images}) == len(images) > 9 * LENGTH
    assert loader.metrics.summary()["stages"]["decode"]["count"] == LENGTH


def test_one_view_is_still_a_list(folder):
    (view,), _ = md.ImageFolder(folder, T.Views(T.CenterCrop(4)))[0]
    assert view.shape == (3, 4, 4)


def test_views_share_the_choices_before_them_and_no_others(tmp_path):
    (tmp_path / "class").mkdir()
    Image.linear_gradient("L").resize((1, 256)).save(tmp_path / "class" / "ramp.png")
    crop = T.RandomCrop(1)
    transform = T.Compose([T.RandomCrop((100, 1)), T.Views(T.Compose([]), crop, crop)])
    loader = md.DataLoader(md.ImageFolder(tmp_path, transform), 2000, sampler=[0] * 2000, seed=0)
    ((views, _),) = loader
    top, first, second = (view[:, 0, 0, 0].double() for view in views)
    choices = torch.stack([top, first - top, second - top])
    expected = torch.stack([torch.randint(high, (2000,)) for high in (157, 100, 100)])
    assert_same_numbers(choices.T.numpy(), expected.T.numpy())
    assert (choices.corrcoef() - torch.eye(3)).abs().max() < 0.09


@pytest.mark.parametrize(
    ("make", "in_python"),
    [
        (
            lambda f: T.Views(T.CenterCrop(9), T.Compose([T.CenterCrop(8), f, T.ToTensor()])),
            "turn, ToTensor",
        ),
        (
            lambda f: T.Compose(
                [T.CenterCrop(9), T.Views(T.Pad(1), T.Pad(2)), lambda v: [f(v[1])]]
            ),
            "<lambda>",
        ),
        (lambda f: T.Compose([T.CenterCrop(9), f, T.Views(T.Pad(1), T.ToTensor())]), "turn, Views"),
        (lambda f: T.Views(T.CenterCrop(9), T.Views(T.CenterCrop(8), T.CenterCrop(7))), "Views"),
    ],
    ids=["in a view", "after", "before", "nested"],
)
def test_python_steps_around_views(folder, make, in_python):
    def turn(image):
        return image.rotate(90)

    def tensors(value):
        return list(map(tensors, value)) if isinstance(value, list) else to_tensor(value)

    dataset = md.ImageFolder(folder, make(turn))
    loader = md.DataLoader(dataset, LENGTH, num_workers=2)
    assert f"In Python: {in_python} (" in loader.explain()
    expected = [tensors(dataset.transform(image)) for image in pictures_in(folder)]
    assert_same(next(iter(loader))[0], default_collate(expected))
    assert_same(dataset[3][0], expected[3])


def test_a_step_in_place_does_not_reach_the_other_views():
    views = T.Views(T.Normalize([1.0], [1.0], inplace=True), T.Compose([]))(torch.ones(3, 2, 2))
    assert [view.mean().item() for view in views] == [0, 1]


def test_a_collate_fn_and_torchs_loader_see_lists(folder):
    dataset = pickle.loads(pickle.dumps(md.ImageFolder(folder, T.Views(*fixed_views(T)))))
    expected = list(md.DataLoader(dataset, 5))
    assert_same(list(md.DataLoader(dataset, 5, collate_fn=default_collate)), expected)
    assert_same(list(torch.utils.data.DataLoader(dataset, 5)), expected)


def test_a_bad_sample_is_replaced_in_every_view(tmp_path):
    (tmp_path / "class").mkdir()
    draw().save(tmp_path / "class" / "good.png")
    draw(30, 30).save(tmp_path / "class" / "too small for the last view.png")
    dataset = md.ImageFolder(tmp_path, T.Views(T.CenterCrop(9), T.RandomCrop((47, 61))))
    with pytest.warns(md.DataWarning, match="too small"):
        ((views, _),) = md.DataLoader(dataset, 2, on_error="replace")
    assert all(torch.equal(view[0], view[1]) for view in views)


def test_a_view_of_varying_size_says_what_to_do(folder):
    dataset = md.ImageFolder(folder, T.Views(T.CenterCrop(9), T.Pad(1)))
    with pytest.raises(RuntimeError, match="images of different sizes"):
        list(md.DataLoader(dataset, 4))


def test_parts_with_different_numbers_of_views(folder):
    crop = T.CenterCrop(9)
    parts = [md.ImageFolder(folder, T.Views(*[crop] * count)) for count in (1, 2)]
    assert [len(views) for views, _ in md.DataLoader(ConcatDataset(parts), LENGTH)] == [1, 2]


def test_views_needs_transforms():
    with pytest.raises(ValueError, match="at least one"):
        T.Views()
    with pytest.raises(TypeError, match="callables"):
        T.Views([T.ToTensor(), T.ToTensor()])


@pytest.mark.parametrize("transform", [augmented(24), MULTI_CROP], ids=["one", "ten"])
def test_batches_repeat_with_any_workers_and_across_a_resume(folder, transform):
    def loader(workers):
        dataset = md.ImageFolder(folder, transform)
        return md.DataLoader(dataset, 4, shuffle=True, num_workers=workers, seed=7)

    unbroken = loader(0)
    expected = [*unbroken, *unbroken]
    for workers in (1, 2, 32):
        stopped, resumed = loader(workers), loader(3)
        before = list(itertools.islice(stopped, 2))
        resumed.load_state_dict(stopped.state_dict())
        assert_same([*before, *resumed, *resumed], expected)


@pytest.mark.parametrize("mix", [v2.MixUp, v2.CutMix])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_mixup_and_cutmix(folder, mix, layout):
    mix = mix(num_classes=3)
    dataset = md.ImageFolder(folder, image_size=(16, 16))

    def mixed(*batch):
        torch.default_generator.manual_seed(1)
        return list(mix(*batch))

    expected = mixed(*default_collate([dataset[i] for i in range(LENGTH)]))
    assert 0 < expected[1][4, 0] < 1
    (batch,) = md.DataLoader(dataset, LENGTH, memory_format=layout)
    torch.testing.assert_close(mixed(*batch), expected)
    (batch,) = md.DataLoader(
        dataset, LENGTH, collate_fn=lambda s: mixed(*default_collate(s)), memory_format=layout
    )
    torch.testing.assert_close(batch, expected)
