"""Colour, blur, warps and erasure with their random choices fixed, against torchvision."""

import itertools

import numpy as np
import pytest
import torch
from PIL import Image

import minimal_dataset as md
from minimal_dataset import transforms as T
from support.pictures import (
    MEAN,
    STD,
    assert_equal,
    assert_within,
    draw,
    encode,
    in_c,
    levels_apart,
    modes,
    on_form,
    pillow_decode,
    to_tensor,
    v1,
    v2,
)

FLOAT_LEVELS = 0.01


def jitter(name, amount):
    return lambda L: L.ColorJitter(**{name: (amount, amount)})


def rotation(degrees, mode="nearest", **options):
    return lambda L: L.RandomRotation((degrees, degrees), getattr(modes(L), mode), **options)


def affine(degrees, scale, shear, mode="nearest", **options):
    shears = [angle for angle in shear for _ in "xy"]
    return lambda L: L.RandomAffine(
        (degrees, degrees), None, (scale, scale), shears, getattr(modes(L), mode), **options
    )


COLOURS = {
    **{
        f"{name} {factor}": jitter(name, factor)
        for name in ("brightness", "contrast", "saturation")
        for factor in (0, 0.37, 1.5, 4.1)
    },
    **{f"hue {turn}": jitter("hue", turn) for turn in (-0.5, -0.13, 0.001, 0.29, 0.5)},
    "grey": lambda L: L.Grayscale(),
    "three greys": lambda L: L.Grayscale(3),
    "random grey": lambda L: L.RandomGrayscale(1),
    "never grey": lambda L: L.RandomGrayscale(0),
}

# Classes that we recognise, and do not have.
OTHERS = {
    "invert": lambda L: L.RandomInvert(1),
    "autocontrast": lambda L: L.RandomAutocontrast(1),
    "equalize": lambda L: L.RandomEqualize(1),
    **{f"posterize {n}": lambda L, n=n: L.RandomPosterize(n, 1) for n in (1, 5, 8)},
    **{f"sharpness {f}": lambda L, f=f: L.RandomAdjustSharpness(f, 1) for f in (0, 0.3, 1.9)},
}


def warps(mode):
    yield from (rotation(degrees, mode) for degrees in (0, 17.3, -100.9, 180, 400.7))
    for degrees in (31.1, -75.5, 90, 180, 270):
        yield rotation(degrees, mode, expand=True, fill=1)
    yield rotation(22.2, mode, center=(5, 30.5), fill=(1, 0, 1))
    yield rotation(22.2, mode, center=(0, 0), expand=True, fill=None)
    yield affine(0, 1.37, (0, 0), mode)
    yield affine(33.3, 0.71, (12.5, 0), mode, fill=1)
    yield affine(-8.2, 1.9, (-20.1, 31.7), mode, center=(50, 3))


def assert_as_documented(actual, expected, form):
    if form == "pillow":
        assert_equal(actual, expected)
    else:
        assert_within(actual, expected, 1 if form == "uint8" else FLOAT_LEVELS)


def test_colours(results, form):
    for make in COLOURS.values():
        ways, expected = results(make)
        for actual in ways:
            assert_as_documented(actual, expected, form)


@pytest.mark.parametrize("library", [v1, v2], ids=["v1", "v2"])
def test_torchvisions_other_effects(library, form):
    flat = Image.new("RGB", (40, 20), (9, 200, 77))
    for (name, make), image in itertools.product(
        OTHERS.items(), [draw(), flat, draw(2, 7), draw(3, 3)]
    ):
        if (library, form) != (v1, "float32") or not name.startswith(("posterize", "equalize")):
            transform = on_form(library, form, make(library))
            assert_as_documented(in_c(transform)(encode(image)), transform(image), form)


def test_solarize(results, form):
    for level in (0, 100, 100.000001, 127.5, 255):
        threshold = level / 255 if form == "float32" else level
        ways, expected = results(lambda L, t=threshold: L.RandomSolarize(t, 1))
        for actual in ways:
            assert_equal(actual, expected)


def test_hue_and_grey_of_every_colour_near_a_rounding():
    """Every colour whose blue is one of 16 levels; by symmetry those meet each kind of tie."""
    red, green, blue = np.mgrid[:256, :256, :256:17].astype(np.uint8)
    image = Image.fromarray(np.stack([red, green, blue], -1).reshape(1024, 1024, 3))
    for make in (jitter("hue", 0.11), COLOURS["grey"]):
        assert make(T)(image) == make(v2)(image)


def test_effects_on_one_channel(results, form):
    for make in [*COLOURS.values(), rotation(17.3, "bilinear")]:
        ways, expected = results(lambda L, make=make: L.Compose([L.Grayscale(), make(L)]))
        for actual in ways:
            assert_as_documented(actual, expected, form)


def test_one_channel_to_the_end(picture, png):
    def make(L):
        return L.Compose(
            [L.Grayscale(), L.Resize(20), L.Pad(2, 9), L.ToTensor(), L.Normalize([0.5], [0.3])]
        )

    assert_equal(in_c(make(T))(png), make(v1)(picture))
    back = v2.Compose([v2.Grayscale(), v2.RGB()])
    assert_equal(in_c(back)(png), back(picture))


def test_gaussian_blur(results, form):
    for size, sigma in [(1, 1.0), (3, 0.1), (23, 0.6), (23, 2.0), ((5, 9), 30.0), ((121, 3), 20.0)]:
        ways, expected = results(lambda L, size=size, sigma=sigma: L.GaussianBlur(size, sigma))
        for actual in ways:
            assert_within(actual, expected, FLOAT_LEVELS if form == "float32" else 1, mean=0.002)


def test_a_blur_kernel_that_cannot_be_reflected_says_what_to_do(picture, png):
    with pytest.raises(md.SampleError, match=r"61x47.*smaller kernel"):
        in_c(T.GaussianBlur(95))(png)
    with pytest.raises(ValueError, match=r"61x47.*smaller kernel"):
        T.GaussianBlur(95)(picture)


@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
def test_warps(results, form, mode):
    for make in warps(mode):
        ways, expected = results(make)
        for actual in ways:
            if mode == "nearest" and form != "pillow":
                assert (levels_apart(actual, expected).amax(0) > 0).float().mean() < 0.002
            else:
                assert_as_documented(actual, expected, form)


@pytest.mark.parametrize("form", ["pillow"])
def test_bicubic_warps_and_those_that_fall_between_pixels(results):
    ties = [rotation(90), rotation(45), affine(0, 1.5, (0, 0)), affine(0, 0.5, (45, 0))]
    for make in [*warps("bicubic"), *ties]:
        ways, expected = results(make)
        for actual in ways:
            assert_equal(actual, expected)


def test_a_warp_too_long_for_fixed_point():
    image = draw(40000, 3)
    assert_equal(to_tensor(rotation(0.01)(T)(image)), rotation(0.01)(v2)(image))


def test_effects_between_a_flip_and_a_crop(results, form):
    """The picture is then held mirrored, and only a part of it is made."""
    blur = lambda L: L.GaussianBlur(7, 1.5)  # noqa: E731
    for make in [COLOURS["contrast 1.5"], COLOURS["hue 0.29"], rotation(17.3, "bilinear"), blur]:
        ways, expected = results(
            lambda L, make=make: L.Compose(
                [
                    L.RandomHorizontalFlip(1),
                    L.RandomVerticalFlip(1),
                    make(L),
                    L.CenterCrop((20, 32)),
                ]
            )
        )
        for actual in ways:
            assert_within(actual, expected, FLOAT_LEVELS if form == "float32" else 1)


@pytest.mark.parametrize(
    "steps",
    [
        lambda L, erase: [L.ToTensor(), L.Normalize(MEAN, STD), erase(0)],
        lambda L, erase: [L.ToTensor(), erase((0.1, 0.2, 0.3)), L.Normalize(MEAN, STD)],
        lambda L, erase: [L.PILToTensor(), erase(200.7)],
        lambda L, erase: [L.RandomHorizontalFlip(1), L.PILToTensor(), erase(9), L.Pad(1)],
        lambda L, erase: [L.ToTensor(), erase(-1), L.RandomHorizontalFlip(1), L.CenterCrop(44)],
        lambda L, erase: [L.Grayscale(), L.ToTensor(), erase(2)],
    ],
    ids=["last", "before normalising", "bytes", "before a pad", "before a flip", "grey"],
)
@pytest.mark.parametrize("library", [T, v1], ids=["ours", "v1"])
def test_erasing_gives_the_results_that_torchvision_does(library, picture, png, steps):
    def make(L):
        share, ratio = 45 * 60 / (47 * 61), 45 / 60  # which has 6 places
        return L.Compose(steps(L, lambda v: L.RandomErasing(1, (share, share), (ratio, ratio), v)))

    expected = {make(v1)(picture).numpy().tobytes() for _ in range(50)}
    erase = in_c(make(library))
    assert {erase(png, key).numpy().tobytes() for key in range(60)} == expected
    last = in_c(make(library), channels_last=True)
    assert_equal(last(png, 1).permute(2, 0, 1), erase(png, 1))
    assert make(library)(picture).numpy().tobytes() in expected


def test_the_photos(photos):
    """Each effect on another photo, at its own size."""
    exact = [*COLOURS.values(), *OTHERS.values(), lambda L: L.RandomSolarize(128, 1)]
    exact += [*warps("nearest"), *warps("bilinear"), affine(9.9, 1.1, (5, 5), "bicubic")]
    for make, data in zip(exact, photos[::4], strict=False):
        assert torch.equal(in_c(make(v2))(data), to_tensor(make(v2)(pillow_decode(data))))
    blur = v2.Compose([v2.Resize(224), v2.GaussianBlur(23, 1.3)])
    for data in photos[1::60]:
        assert_within(in_c(blur)(data), blur(pillow_decode(data)), 1, mean=0.002)


def test_called_on_a_batch_every_image_gets_the_same_choices(picture):
    batch = to_tensor(picture).expand(2, 3, -1, -1, -1)
    turned = T.RandomRotation(90, expand=True)(batch)
    assert turned.shape[:3] == (2, 3, 3)
    assert turned.shape != batch.shape
    assert (turned == turned[0, 0]).all()


@pytest.mark.parametrize("dtype", [torch.float16, torch.float64])
def test_called_on_other_floats_the_type_is_kept(picture, dtype):
    image, make = v1.ToTensor()(picture).to(dtype), COLOURS["saturation 1.5"]
    torch.testing.assert_close(make(T)(image), make(v2)(image), atol=2e-3, rtol=0)


def test_erasing_in_place():
    image = torch.ones(3, 20, 20)
    assert T.RandomErasing(1)(image).min() == 0
    assert image.min() == 1
    assert T.RandomErasing(1, inplace=True)(image) is image
    assert image.min() == 0


@pytest.mark.parametrize(
    "image",
    [draw().convert("RGBA"), torch.zeros(4, 5, 5), torch.zeros(3, 5, 5).int(), "text"],
    ids=range(4),
)
def test_called_on_what_it_cannot_take(image):
    with pytest.raises(TypeError, match="takes a"):
        T.ColorJitter(0.5)(image)
