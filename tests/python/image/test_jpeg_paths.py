import os

import pytest
import torch
from PIL import Image
from torchvision.transforms.functional import pil_to_tensor

import minimal_dataset as md
from minimal_dataset import _core


@pytest.mark.skipif(
    "MD_JPEG" in os.environ or _core.cpu_name() == "c", reason="the default path is not in use"
)
@pytest.mark.parametrize("workers", [0, 2])
def test_metrics_count_the_images_that_took_each_path(tmp_path, workers):
    (tmp_path / "class").mkdir()
    picture = Image.effect_mandelbrot((70, 50), (-2, -1, 1, 1), 30).convert("RGB")
    for sampling in range(3):
        picture.save(tmp_path / "class" / f"a{sampling}.jpg", subsampling=sampling)
    picture.save(tmp_path / "class" / "b.jpg", progressive=True)
    picture.save(tmp_path / "class" / "c.png")
    picture.save(tmp_path / "class" / "d.jpg", keep_rgb=True)

    loader = md.DataLoader(md.open(tmp_path), batch_size=6, num_workers=workers)
    [(images, _)] = loader

    files = sorted((tmp_path / "class").iterdir())
    assert torch.equal(images, torch.stack([pil_to_tensor(Image.open(file)) for file in files]))
    assert loader.metrics.summary()["jpeg"] == {"own": 4, "libjpeg": 1}
    assert "4 by our decoder, 1 by libjpeg-turbo" in loader.metrics.report()
