"""The benchmark's pipelines give torch's batches, bit for bit."""

import inputs
import pipelines
import pytest
import torch
from torch.utils import data
from torch.utils._pytree import tree_flatten

import minimal_dataset as md
from support.pictures import draw

NAMES = [name for name in pipelines.PIPELINES if name not in ("albumentations", "no-images")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    photos = tmp_path_factory.mktemp("photos")
    for seed in range(6):
        draw(300 + 9 * seed, 260, seed).save(photos / f"{seed}.jpg", subsampling=seed % 3)
    return inputs.usual_forms(photos, tmp_path_factory.mktemp("inputs"), 24)


@pytest.mark.parametrize("name", NAMES)
def test_batches_are_torchs(folder, name):
    def run(kind):
        def make(dataset, batch_size, shuffle=False, **options):
            sampler = data.RandomSampler(dataset) if shuffle else None
            return kind(dataset, batch_size and 5, sampler=sampler, num_workers=2, **options)

        torch.manual_seed(0)
        loader = pipelines.PIPELINES[name](folder, make)
        return loader, *tree_flatten([*loader, *loader])

    (ours, tensors, shape), (_, expected, expected_shape) = map(
        run, (md.DataLoader, data.DataLoader)
    )
    assert shape == expected_shape
    torch.testing.assert_close(tensors, expected, rtol=0, atol=0, check_stride=True)
    assert ours.metrics.summary()["deferred"]["images"] == 24
