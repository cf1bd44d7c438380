"""RandAugment, TrivialAugmentWide and AutoAugment: the same images as torchvision, as often."""

import collections
import random

import pytest
import torch
from torchvision.transforms.autoaugment import _apply_op

from minimal_dataset import transforms as T
from support.distributions import assert_same_outcomes
from support.pictures import (
    draw,
    encode,
    in_c,
    levels_apart,
    modes,
    on_form,
    pillow_decode,
    reference_for,
    to_tensor,
    v1,
    v2,
)

SMALL = draw(37, 21)


def fingerprint(image):
    return hash(to_tensor(image).numpy().tobytes())


class Operations:
    """One operation at a time, by the tables and the code of a transform of torchvision's."""

    def __init__(self, transform, image, bins):
        self.transform = transform
        size = v2.functional.get_size(image)
        if isinstance(transform, v2.Transform):
            tables = transform._AUGMENTATION_SPACE.items()
            self.space = {name: (ramp(bins, *size), signed) for name, (ramp, signed) in tables}
            self.apply, self.fill = transform._apply_image_or_video_transform, transform._fill
        else:
            is_wide = isinstance(transform, v1.TrivialAugmentWide)
            self.space = transform._augmentation_space(bins, *([] if is_wide else [size]))
            self.apply, self.fill = _apply_op, transform.fill

    def results(self, image, name, index):
        """Equally likely ones. With no index, those of every bin."""
        ramp, is_signed = self.space[name]
        sizes = [0.0] if ramp is None or ramp.dim() == 0 else ramp.tolist()
        sizes = sizes if index is None or len(sizes) == 1 else [sizes[index]]
        sizes += [-size for size in sizes] if is_signed else []
        mode = self.transform.interpolation
        return [self.apply(image, name, size, mode, self.fill) for size in sizes]


def all_results(transform, image, bins, index=None):
    """What one random operation can give, and the chance of each."""
    operations = Operations(transform, image, bins)
    for name in operations.space:
        results = operations.results(image, name, index)
        yield from ((result, 1 / len(operations.space) / len(results)) for result in results)


def all_learned_results(transform, policy, image):
    operations = Operations(transform, image, 10)
    for pair in policy:
        so_far = [(image, 1 / len(policy))]
        for name, p, index in pair:
            so_far = [(before, chance * (1 - p)) for before, chance in so_far] + [
                (after, chance * p / len(results))
                for before, chance in so_far
                for results in [operations.results(before, name, index)]
                for after in results
            ]
        yield from ((result, chance) for result, chance in so_far if chance)


def assert_draws_from(results, images):
    chances = collections.Counter()
    for image, chance in results:
        chances[fingerprint(image)] += chance
    ours, outcomes = list(map(fingerprint, images)), list(chances)
    assert {key for key in outcomes if chances[key] * len(ours) > 8} <= set(ours) <= set(outcomes)
    assert_same_outcomes(ours, random.choices(outcomes, chances.values(), k=len(ours)))


@pytest.mark.parametrize(
    ("mode", "fill", "bins"),
    [("nearest", None, 31), ("bilinear", [9, 99, 199], 4), ("bicubic", 128, 2)],
)
def test_trivial_augment_wide(library, mode, fill, bins):
    def make(L):
        return L.TrivialAugmentWide(bins, getattr(modes(L), mode), fill)

    augment, png = in_c(make(library)), encode(SMALL)
    results = all_results(make(reference_for(library)), SMALL, bins)
    assert_draws_from(results, (augment(png, key) for key in range(300 * bins)))


@pytest.mark.parametrize(
    ("index", "bins", "width"), [(9, 31, 37), (30, 31, 37), (-2, 7, 37), (9, 31, 331)]
)
def test_rand_augment(library, index, bins, width):
    image = draw(width, 21)
    augment, png = in_c(library.RandAugment(1, index, bins)), encode(image)
    results = all_results(reference_for(library).RandAugment(), image, bins, index)
    assert_draws_from(results, (augment(png, key) for key in range(300)))


@pytest.mark.parametrize("count", [0, 2, 3])
def test_rand_augment_draws_each_operation_afresh(library, count):
    several = in_c(library.RandAugment(count))
    singles = in_c(T.Compose([library.RandAugment(1)] * count))
    png = encode(SMALL)
    assert all(torch.equal(several(png, key), singles(png, key)) for key in range(30))


@pytest.mark.parametrize(
    ("library", "form"), [(v1, "uint8"), (v2, "uint8"), (v2, "float32")], ids=["v1", "v2", "float"]
)
def test_each_operation_on_a_tensor(library, form):
    transform = library.TrivialAugmentWide(3, library.InterpolationMode.BILINEAR)
    results = list(all_results(transform, on_form(library, form)(SMALL), 3))
    augment, png = in_c(on_form(library, form, transform)), encode(SMALL)
    expected = torch.stack([image for image, _ in results])
    matched = torch.zeros(len(results), dtype=torch.bool)
    for image in {
        fingerprint(image): image for image in (augment(png, key) for key in range(600))
    }.values():
        is_close = levels_apart(image.expand_as(expected), expected).flatten(1).amax(1) <= 1
        assert is_close.any()
        matched |= is_close
    assert matched.all()


@pytest.mark.parametrize("policy", ["IMAGENET", "CIFAR10", "SVHN"])
def test_auto_augment(library, policy):
    reference = reference_for(library).AutoAugment(v1.AutoAugmentPolicy[policy])
    pairs = reference.policies if library is v1 else reference._policies
    transform = library.AutoAugment(reference.policy)
    if library is T:
        assert transform._policies == pairs
    augment, png = in_c(transform), encode(SMALL)
    results = all_learned_results(reference, pairs, SMALL)
    assert_draws_from(results, (augment(png, key) for key in range(1000)))


def test_a_policy_of_the_users_own():
    transform = v1.AutoAugment()
    transform.policies = [(("Invert", 1.0, None), ("Posterize", 1.0, 9))]
    assert fingerprint(in_c(transform)(encode(SMALL))) == fingerprint(transform(SMALL))


def test_called_from_python_it_follows_torchs_seed():
    expected = {fingerprint(image) for image, _ in all_results(v2.RandAugment(), SMALL, 31, 9)}
    runs = []
    for _ in range(2):
        torch.default_generator.manual_seed(5)
        runs.append([fingerprint(T.RandAugment(1)(SMALL)) for _ in range(30)])
    assert runs[0] == runs[1]
    assert len(set(runs[0])) > 10
    assert set(runs[0]) <= expected


def test_the_photos(photos):
    augment = in_c(v2.Compose([v2.Resize(96), v2.RandAugment(1, 17)]))
    for data in photos[::60]:
        image = v2.Resize(96)(pillow_decode(data))
        expected = {
            fingerprint(result) for result, _ in all_results(v2.RandAugment(), image, 31, 17)
        }
        assert {fingerprint(augment(data, key)) for key in range(12)} <= expected
