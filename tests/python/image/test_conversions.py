"""Types, normalisation and layouts, which are exact."""

import numpy as np
import pytest
import torch
from PIL import Image

import minimal_dataset as md
from minimal_dataset import transforms as T
from support.pictures import MEAN, STD, assert_equal, assert_within, draw, encode, in_c, v1, v2

FLOATS = [torch.float32, torch.float16, torch.bfloat16]

pytestmark = pytest.mark.filterwarnings("ignore:The transform `ToTensor")


def ramp(width):
    """Every level in every channel."""
    levels = np.arange(-(-256 // width) * width).reshape(-1, width)
    return Image.fromarray(np.stack([levels, levels + 85, -levels], -1).astype(np.uint8))


def assert_matches(transform, reference):
    for image in map(ramp, [1, 15, 16, 37, 64]):
        expected = reference(image)
        assert_equal(in_c(transform)(encode(image)), expected)
        assert_equal(in_c(transform, channels_last=True)(encode(image)).permute(2, 0, 1), expected)
        if isinstance(transform, T.Compose):
            assert_equal(transform(image), expected)


@pytest.mark.parametrize(
    ("mean", "std"), [(None, None), (MEAN, STD), ([0.5], [0.25]), ([-3.0], [-1e-3])]
)
def test_to_tensor(library, mean, std):
    def make(L):
        return L.Compose([L.ToTensor(), *([L.Normalize(mean, std)] if mean else [])])

    assert_matches(make(library), make(v2 if library is T else library))


@pytest.mark.parametrize("library", [T, v2])
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "steps",
    [
        lambda L, dtype: [],
        lambda L, dtype: [L.ToDtype(dtype)],
        lambda L, dtype: [L.ToDtype(dtype, scale=True)],
        lambda L, dtype: [L.ToDtype(dtype, scale=True), L.Normalize(MEAN, STD)],
        lambda L, dtype: [L.ToDtype(dtype), L.Normalize([123.7, 116.3, 103.5], [58.4, 57.1, 57.4])],
        lambda L, dtype: [L.ToDtype(torch.float32, True), L.Normalize(MEAN, STD), L.ToDtype(dtype)],
        lambda L, dtype: [L.ToDtype(dtype, True), L.Normalize(MEAN, STD), L.Normalize(STD, MEAN)],
        lambda L, dtype: [L.ToDtype(dtype), L.Normalize([9.0], [1e-3]), L.ToDtype(torch.float32)],
        lambda L, dtype: [L.ToDtype(dtype, True), L.Normalize([0.5], [1e4])],
        lambda L, dtype: [L.ToDtype(dtype, True), L.Pad(1, 0.3), L.Normalize(MEAN, STD)],
    ],
    ids=[
        "none",
        "unscaled",
        "scaled",
        "normalised",
        "by-level",
        "late",
        "twice",
        "overflow",
        "subnormal",
        "padded",
    ],
)
def test_to_dtype(library, dtype, steps):
    def make(L):
        return L.Compose([L.ToImage(), *steps(L, dtype)])

    assert_matches(make(library), make(v2))


@pytest.mark.parametrize("library", [v1, v2])
@pytest.mark.parametrize("dtype", FLOATS)
def test_convert_image_dtype(library, dtype):
    transform = library.Compose([library.PILToTensor(), library.ConvertImageDtype(dtype)])
    assert_matches(transform, transform)


def test_to_dtype_leaves_a_pillow_image_alone():
    assert_matches(T.Compose([T.ToDtype(torch.float32), T.PILToTensor()]), v2.PILToTensor())


def test_resizing_after_normalising(picture, png):
    def make(L):
        return L.Compose([L.ToTensor(), L.Normalize(MEAN, STD), L.Resize(20), L.CenterCrop(24)])

    assert_within(in_c(make(T))(png), make(v1)(picture), 0.01)


@pytest.mark.parametrize("dtype", [torch.uint8, *FLOATS])
@pytest.mark.parametrize("channels", [1, 3])
def test_channels_last_batches_hold_the_same_values(tmp_path, dtype, channels):
    (tmp_path / "class").mkdir()
    for seed in range(5):
        draw(seed=seed).save(tmp_path / "class" / f"{seed}.png")

    def make(L):
        grey = [L.Grayscale()] if channels == 1 else []
        return L.Compose([L.CenterCrop((20, 32)), *grey, L.ToImage(), L.ToDtype(dtype, scale=True)])

    expected = torch.stack([make(v2)(draw(seed=seed)) for seed in range(5)])
    for layout in (torch.contiguous_format, torch.channels_last):
        ((images, _),) = md.DataLoader(md.ImageFolder(tmp_path, make(T)), 5, memory_format=layout)
        assert images.is_contiguous(memory_format=layout)
        assert_equal(images, expected)
