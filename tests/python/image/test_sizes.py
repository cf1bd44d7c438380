"""Resizing, cropping, padding and flipping, against torchvision."""

import itertools

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.transforms import v2

import minimal_dataset as md
from minimal_dataset import transforms as T
from support.loading import start_python
from support.pictures import (
    MEAN,
    STD,
    assert_equal,
    assert_within,
    encode,
    in_c,
    modes,
    on_form,
    pillow_decode,
    reference_for,
    to_tensor,
)

LEVELS = {"nearest": 0, "bilinear": 1, "bicubic": 2}
PADDING_MODES = ["constant", "edge", "reflect", "symmetric"]


@pytest.mark.parametrize("mode", LEVELS)
def test_resize(results, form, mode):
    sizes = [
        (20, 33),
        (100, 90),
        (9, 130),
        (130, 9),
        (47, 20),
        (20, 61),
        (47, 61),
        (1, 1),
        30,
        [64],
    ]
    for size, antialias in itertools.product(sizes, [True] if form == "pillow" else [True, False]):
        ways, expected = results(
            lambda L, size=size, antialias=antialias: L.Resize(
                size, getattr(modes(L), mode), antialias=antialias
            )
        )
        for actual in ways:
            assert_within(actual, expected, LEVELS[mode])


@pytest.mark.parametrize(("size", "max_size"), [(30, 35), (30, 200), (None, 40), (None, 99)])
def test_resize_with_max_size(picture, size, max_size):
    for image in (picture, picture.transpose(Image.Transpose.TRANSPOSE)):
        expected = v2.Resize(size, max_size=max_size)(image)
        for library in (T, v2):
            assert_within(in_c(library.Resize(size, max_size=max_size))(encode(image)), expected, 1)
        assert T.Resize(size, max_size=max_size)(image) == expected


@pytest.mark.parametrize("mode", ["lanczos", "box", "hamming"])
def test_pillows_other_filters_resize_in_c(picture, library, mode):
    for size in [(20, 33), (100, 90), (9, 130), (47, 20), (1, 1)]:
        expected = picture.resize(size[::-1], Image.Resampling[mode.upper()])
        step = library.Resize(size, getattr(modes(library), mode))
        assert_equal(in_c(step)(encode(picture)), expected)


def test_torchvisions_classes_resize_as_an_older_pillow_does_and_ours_do_not(
    picture, tmp_path, oldest_pillow
):
    """It goes across first, even where many more rows are dropped."""
    (tmp_path / "a").mkdir()
    picture.save(tmp_path / "a/0.png")
    program = """
        import sys, PIL.Image, minimal_dataset as md, torchvision.transforms.v2 as v2
        from torchvision import transforms as v1
        picture = PIL.Image.open(f"{sys.argv[1]}/a/0.png")
        for L in (v1, v2, md.transforms):
            step = L.Resize((9, 60), L.InterpolationMode.BICUBIC)
            image = md.open(sys.argv[1], step)[0][0]
            print(image.equal(v2.functional.pil_to_tensor(step(picture))))
    """
    output = start_python(program, tmp_path, env=oldest_pillow).communicate(timeout=60)[0]
    assert output.split() == ["True", "True", "False"]


def test_fine_stripes_are_antialiased():
    stripes = np.tile(np.array([0, 0, 255], dtype=np.uint8), (300, 100))
    small = in_c(T.Resize(33))(encode(Image.fromarray(stripes)))
    assert (small[..., 1:-1].float() - 85).abs().max() <= 2


def test_center_crop(results):
    for size in [20, 21, (46, 58), (1, 1), (47, 61), (50, 30), (30, 64), (52, 66)]:
        ways, expected = results(lambda L, size=size: L.CenterCrop(size))
        for actual in ways:
            assert_equal(actual, expected)


@pytest.mark.parametrize("mode", PADDING_MODES)
def test_pad(results, form, mode):
    for padding, fill in [(0, 0), (3, 0), ([4], 1), ((2, 5), 200), ((1, 0, 40, 9), 77.6)]:
        ways, expected = results(lambda L, p=padding, f=fill: L.Pad(p, f, mode))
        for actual in ways:
            assert_equal(actual, expected)


def test_pad_with_a_colour(picture, png, form):
    expected = on_form(v2, form, v2.Pad(4, (9, 130, 255)))(picture)
    for library in (T, v2):
        assert_equal(in_c(on_form(library, form, library.Pad(4, (9, 130, 255))))(png), expected)


@pytest.mark.parametrize("mode", PADDING_MODES)
def test_padding_wider_than_the_image(picture, png, mode):
    assert_equal(in_c(T.Pad(130, 5, mode))(png), v2.Pad(130, 5, mode)(picture))


@pytest.mark.parametrize("mode", PADDING_MODES)
@pytest.mark.parametrize(
    "options",
    [
        {"size": (46, 59)},
        {"size": (51, 64), "padding": (1, 2, 3, 4), "fill": 9},
        {"size": (49, 62), "pad_if_needed": True},
        {"size": (53, 65), "padding": (1, 2), "pad_if_needed": True},
    ],
    ids=["inside", "padded", "if needed", "both"],
)
def test_random_crop_gives_the_crops_that_torchvision_does(
    library, form, picture, png, mode, options
):
    def make(L):
        return L.RandomCrop(**options, padding_mode=mode)

    def distinct(images):
        return {to_tensor(image).numpy().tobytes() for image in images}

    start = on_form(library, form)(picture)
    expected = distinct(map(make(reference_for(library)), [start] * 70))
    crop = in_c(on_form(library, form, make(library)))
    assert distinct(crop(png, key) for key in range(100)) == expected
    if library is T:
        assert distinct(map(make(T), [start] * 10)) <= expected


def test_a_crop_larger_than_the_image_says_what_to_do(picture, png):
    with pytest.raises(md.SampleError, match=r"61x47.*pad_if_needed"):
        in_c(T.RandomCrop(50))(png)
    with pytest.raises(ValueError, match=r"61x47.*pad_if_needed"):
        T.RandomCrop(50)(picture)


@pytest.mark.parametrize("mode", LEVELS)
@pytest.mark.parametrize("ratio", [0.4, 3.0])
def test_random_resized_crop_where_no_try_fits(results, mode, ratio):
    ways, expected = results(
        lambda L: L.RandomResizedCrop((24, 30), (1, 1), (ratio, ratio), getattr(modes(L), mode))
    )
    for actual in ways:
        assert_within(actual, expected, LEVELS[mode])


def test_random_resized_crop_resizes_the_crop_alone(picture, png):
    """No pixel from outside the crop is mixed in."""
    crops = [picture.crop((x, y, x + 46, y + 46)) for x in range(16) for y in range(2)]
    expected = torch.stack([to_tensor(v2.Resize(20)(crop)) for crop in crops]).int()
    share = 46 * 46 / (61 * 47)
    crop = in_c(T.RandomResizedCrop(20, (share, share), (1, 1)))
    for key in range(20):
        assert (expected - crop(png, key)).abs().flatten(1).amax(1).min() <= 1


@pytest.mark.parametrize("name", ["RandomHorizontalFlip", "RandomVerticalFlip"])
@pytest.mark.parametrize("p", [0, 1])
def test_flips(results, name, p):
    ways, expected = results(lambda L: getattr(L, name)(p))
    for actual in ways:
        assert_equal(actual, expected)


def test_steps_after_flips(results):
    ways, expected = results(
        lambda L: L.Compose(
            [
                L.RandomHorizontalFlip(1),
                L.RandomVerticalFlip(1),
                L.Pad((1, 2, 3, 4), padding_mode="reflect"),
                L.RandomHorizontalFlip(1),
                L.Resize((40, 50)),
                L.RandomHorizontalFlip(1),
                L.CenterCrop((31, 35)),
            ]
        )
    )
    for actual in ways:
        assert_within(actual, expected, 1)


@pytest.mark.parametrize(
    ("make", "levels"),
    [
        (lambda L: [L.Resize(256), L.CenterCrop(224)], 1),
        (lambda L: [L.Resize((64, 64), L.InterpolationMode.BICUBIC)], 2),
        (lambda L: [L.PILToTensor(), L.Resize(232), L.CenterCrop(224)], 1),
    ],
    ids=["eval", "bicubic", "tensor"],
)
def test_the_photos(photos, make, levels):
    transform, reference = in_c(T.Compose(make(T))), v2.Compose(make(v2))
    for data in photos[levels::5]:
        assert_within(transform(data), reference(pillow_decode(data)), levels)


def test_the_photos_through_the_loader(shared_data):
    def make(L):
        return [
            L.Resize(256),
            L.CenterCrop(224),
            L.ToImage(),
            L.ToDtype(torch.float32, True),
            L.Normalize(MEAN, STD),
        ]

    dataset = md.ImageFolder(shared_data / "photos", T.Compose(make(T)), max_samples=24)
    ((images, _),) = md.DataLoader(dataset, 24, num_workers=2)
    scale = torch.tensor(STD).view(3, 1, 1)
    for image, (path, _) in zip(images, dataset.samples, strict=True):
        expected = v2.Compose(make(v2))(Image.open(path).convert("RGB"))
        assert_within(image * scale, expected * scale, 1.001)
