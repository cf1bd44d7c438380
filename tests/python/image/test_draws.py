"""Random choices: torchvision's distributions, and values that stay what they are."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from minimal_dataset import _core
from minimal_dataset import transforms as T
from minimal_dataset.transforms._compile import compile_transform
from support.distributions import assert_same_numbers, assert_same_outcomes
from support.pictures import MEAN, STD, draw, encode, in_c, to_tensor, v1, v2

COUNT = 800


def places(width, height):
    """Red is x + 1, and green y + 1."""
    y, x = np.mgrid[:height, :width]
    return Image.fromarray(np.stack([x + 1, y + 1, 0 * x + 1], -1).astype(np.uint8))


def samples(make, image, measure, reference=v2, from_python=False):
    """Measures of our results, and of torchvision's."""
    in_python, run, png = make(T), in_c(make(T)), encode(image, compress_level=0)
    ours = (in_python(image) if from_python else run(png, key) for key in range(COUNT))
    theirs = map(make(reference), [image] * COUNT)
    return [
        [measure(to_tensor(result).numpy().astype(float)) for result in each]
        for each in (ours, theirs)
    ]


def box(pixels):
    left, top, right, bottom = *pixels[:2, 0, 0], *pixels[:2, -1, -1]
    width, height = right - left + 1, bottom - top + 1
    return left, top, width, height, width * height, width / height


@pytest.mark.parametrize("from_python", [False, True])
@pytest.mark.parametrize(
    ("size", "options"),
    [((60, 45), {}), ((90, 12), {}), ((30, 50), {"scale": (0.5, 0.9), "ratio": (0.5, 3)})],
    ids=["usual", "often no fit", "other ranges"],
)
def test_random_resized_crop(size, options, from_python):
    def make(L):
        return L.RandomResizedCrop(size[::-1], **options, interpolation=L.InterpolationMode.NEAREST)

    assert_same_numbers(*samples(make, places(*size), box, v1, from_python))


@pytest.mark.parametrize("from_python", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda L: L.RandomCrop((5, 4), padding=1),
        lambda L: L.Compose([L.RandomHorizontalFlip(0.3), L.RandomVerticalFlip(0.8)]),
        lambda L: L.Compose([L.RandomGrayscale(0.2), L.RandomSolarize(3, 0.6)]),
        lambda L: L.RandomApply([L.Pad(1), L.RandomHorizontalFlip(0.5)], 0.7),
        lambda L: L.RandomChoice([L.Pad(1), L.Pad(2), L.Compose([L.Pad(3), L.RandomCrop(12)])]),
        lambda L: L.RandomChoice([L.Pad(1), L.Pad(2), L.Pad(3), L.Pad(4)], [5, 0, 1, 2]),
        lambda L: L.RandomChoice([L.RandomApply([L.RandomChoice([L.Pad(1), L.Pad(2)])]), L.Pad(3)]),
        lambda L: L.RandomAffine(0, translate=(0.3, 0.2)),
    ],
    ids=["crop", "flips", "by-chance", "apply", "choice", "weights", "nested", "shifts"],
)
def test_choices_among_a_few_results(make, from_python):
    assert_same_outcomes(*samples(make, places(7, 6), np.ndarray.tobytes, v1, from_python))


def test_color_jitter_takes_each_order_equally_often():
    def make(L):
        return L.ColorJitter((1.7, 1.7), (0.6, 0.6), (2.5, 2.5), (0.2, 0.2))

    ours, theirs = samples(make, draw(8, 8), np.ndarray.tobytes, v1)
    assert set(ours) == set(theirs)
    assert len(set(ours)) == 24
    assert_same_outcomes(ours, theirs)


def test_random_order():
    transform = v1.RandomOrder([v1.Pad(1, fill) for fill in (10, 20, 30)])
    image, run = draw(2, 2), in_c(transform)
    ours = [run(encode(image), key).numpy().tobytes() for key in range(300)]
    assert_same_outcomes(ours, [to_tensor(transform(image)).numpy().tobytes() for _ in ours])


def slopes(pixels):
    """The affine map that was sampled, from three pixels near the middle."""
    middle = pixels[:2, 30, 30]
    return *middle, *(pixels[:2, 30, 40] - middle), *(pixels[:2, 40, 30] - middle)


@pytest.mark.parametrize(
    "make",
    [
        lambda L: L.RandomRotation(40),
        lambda L: L.RandomRotation((100, 300)),
        lambda L: L.RandomAffine(30, (0.1, 0.2), (0.8, 1.5), 20),
        lambda L: L.RandomAffine(0, shear=(0, 10, -40, 0)),
    ],
    ids=["either way", "range", "affine", "shears"],
)
def test_warps(make):
    assert_same_numbers(*samples(make, places(60, 60), slopes, v1))


@pytest.mark.parametrize(
    "make",
    [
        lambda L: L.ColorJitter(brightness=1.4),
        lambda L: L.ColorJitter(contrast=0.5),
        lambda L: L.ColorJitter(saturation=(0.2, 0.9)),
        lambda L: L.ColorJitter(hue=0.2),
        lambda L: L.GaussianBlur(5),
    ],
    ids=["brightness", "contrast", "saturation", "hue", "sigma"],
)
def test_amounts(make):
    assert_same_numbers(*samples(make, draw(8, 8), lambda pixels: pixels[:, 4, 3], v1))


def erased_box(pixels):
    rows, columns = np.nonzero(pixels[2] == 0)
    return (
        box(np.array([[[c.min(), 0], [0, c.max()]] for c in (columns, rows)]))
        if len(rows)
        else (-1,) * 6
    )


@pytest.mark.parametrize(
    "options", [{}, {"p": 1, "scale": (0.4, 0.9), "ratio": (1, 4)}], ids=["usual", "often no fit"]
)
def test_erased_rectangles(options):
    def make(L):
        return L.Compose([L.PILToTensor(), L.RandomErasing(**options)])

    assert_same_numbers(*samples(make, places(40, 30), erased_box, v1))


def test_erasing_with_noise():
    transform = T.Compose([T.ToTensor(), T.RandomErasing(1, (0.5, 0.5), (1, 1), "random")])
    erase, png = in_c(transform), encode(Image.new("RGB", (100, 100)))
    noises = [image[:, image[0] != 0] for image in (erase(png, 0), erase(png, 1))]
    assert noises[0].shape == (3, 71 * 71)
    assert_same_numbers(noises[0].T.numpy(), torch.randn(5000, 3).numpy())
    correlations = torch.cat([*noises, noises[0].roll(1, 1), noises[0].roll(71, 1)]).corrcoef()
    assert (correlations - torch.eye(12)).abs().max() < 0.06


RECIPES = {
    "crop and flip": [
        T.RandomResizedCrop(32),
        T.RandomHorizontalFlip(),
        T.ToTensor(),
        T.Normalize(MEAN, STD),
    ],
    "padded crop": [
        T.RandomCrop(40, 4),
        T.RandomVerticalFlip(),
        T.Resize(24, "bicubic"),
        T.ToImage(),
        T.ToDtype(torch.bfloat16, True),
    ],
    "trivial": [T.TrivialAugmentWide(interpolation="bilinear"), T.ToTensor(), T.RandomErasing()],
    "learned": [T.AutoAugment(), T.RandAugment()],
    "colours": [
        T.RandomApply([T.ColorJitter(0.8, 0.8, 0.8, 0.2)], 0.8),
        T.RandomGrayscale(0.2),
        T.GaussianBlur(9),
    ],
    "tensors": [
        T.PILToTensor(),
        T.RandomChoice(
            [
                T.RandomAffine(20, (0.1, 0.1), (0.8, 1.2), 9, "bilinear"),
                T.ColorJitter(0.5, 0.5, 0.5, 0.5),
            ],
            [1, 2],
        ),
    ],
}

# Saved loader states rest on these. A change needs a new MD_ORDER_VERSION.
PINNED = {
    "crop and flip": "9f60469352569936",
    "padded crop": "8aea4175d54c251d",
    "trivial": "5c9f4f74135125f6",
    "learned": "563e57cca998e3ae",
    "colours": "9d032fcff8003243",
    "tensors": "a36e81ca4a507178",
}

# It loads the extension alone, since importing torch takes seconds.
DIGESTS = """
import hashlib, importlib.util, pickle, sys
spec = importlib.util.spec_from_file_location("_core", sys.argv[1])
core = importlib.util.module_from_spec(spec)
spec.loader.exec_module(core)
files, recipes = pickle.load(sys.stdin.buffer)
for steps in recipes:
    transform = core.Transform(list(map(dict, steps)), False)
    images = [transform.apply(f, k, k % 2).buffer for f in files for k in range(60)]
    print(hashlib.sha256(b"".join(images)).hexdigest()[:16])
"""


def digests(tier, files):
    pipelines = [compile_transform(T.Compose(steps), False) for steps in RECIPES.values()]
    assert all(pipeline.is_random and not pipeline.python_steps for pipeline in pipelines)
    recipes = [pipeline.signature[0] for pipeline in pipelines]
    output = subprocess.check_output(
        [sys.executable, "-c", DIGESTS, _core.__file__],
        input=pickle.dumps((files, recipes)),
        env={**os.environ, "MD_CPU": tier},
    )
    return dict(zip(RECIPES, output.decode().split(), strict=True))


@pytest.mark.parametrize("tier", ["c", "avx2", "avx512"])
def test_every_tier_gives_the_pinned_bytes(tier):
    y, x = np.mgrid[:47, :61]
    pattern = np.stack([x * 4, (x * y) % 251, (x ^ y) * 3 + 20], -1).astype(np.uint8)
    assert digests(tier, [encode(Image.fromarray(pattern))]) == PINNED


def test_every_tier_gives_the_same_bytes_from_jpegs():
    files = [encode(draw(70, 50), "JPEG", subsampling=sampling) for sampling in (0, 2)]
    assert digests("c", files) == digests("avx2", files) == digests("avx512", files)
