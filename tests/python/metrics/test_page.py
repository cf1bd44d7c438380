import pytest
import torch
from torchvision.transforms.functional import normalize, pil_to_tensor

import minimal_dataset as md
from support.profiling import Page, train


@pytest.fixture
def metrics(dataset):
    loader = md.DataLoader(dataset, 8, num_workers=2)
    train(loader, 0.003)
    return loader.metrics


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    "prepare",
    [
        lambda images: images,
        lambda images: (images / 255).contiguous(memory_format=torch.channels_last),
        lambda images: normalize(images / 255, [0.4], [0.2]),
    ],
)
def test_the_sheet_shows_the_pixels(metrics, channels, prepare):
    generator = torch.Generator().manual_seed(0)
    images = torch.randint(256, (30, channels, 9, 14), dtype=torch.uint8, generator=generator)
    page = Page(metrics.html(prepare(images), torch.arange(100, 130)))
    assert torch.equal(torch.stack([pil_to_tensor(image) for image in page.images]), images[:24])
    assert "123" in page.texts


def test_it_has_each_part_and_needs_nothing_else(metrics):
    text = metrics.html(torch.full((1, 3, 1000, 10), float("nan")), ["<script>é\udcff\n"])
    page = Page(text)
    assert text.isascii()
    assert metrics.report().splitlines()[0] in page.texts
    assert {"Time by stage", "Staging queue", "Batch queue", "Workers"} <= set(page.texts)
    assert "<script>é\\udcff\\n" in page.texts
    assert not page.tags & {"script", "link"}
    assert page.images[0].size == (3, 256)


def test_before_a_batch_and_for_a_foreign_loader():
    loader = md.monitor([1, 2])
    assert "No batch has been delivered yet." in Page(loader.metrics.html()).texts
    train(loader)
    assert "Training waits" in Page(loader.metrics.html()).texts


def test_what_is_no_batch_of_images_is_refused(metrics):
    with pytest.raises(ValueError, match=r"not \(3, 8, 8\)"):
        metrics.html(torch.zeros(3, 8, 8))
    with pytest.raises(TypeError, match="not list"):
        metrics.html([torch.zeros(1, 3, 8, 8)])
